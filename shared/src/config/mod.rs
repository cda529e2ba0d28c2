//! Settings, from the environment and from Secrets Manager.

mod aws;
mod callers;
mod coalesce;
mod digest;
mod freshness;
mod key_pair;
mod keys;
mod oauth;
mod pasted;
mod pipeline;
mod snowflake;
mod source;
mod values;
mod writes;

use std::{path::PathBuf, time::Duration};

pub use aws::{aws_config, loopback_endpoint};
pub use callers::{Caller, Callers, Password};
pub use coalesce::CoalesceAccount;
pub use digest::{Channel, Destination, DigestSettings};
pub use freshness::Freshness;
pub use keys::Key;
pub use oauth::{OAuthSettings, PageClient, Provider, resource_at};
pub use pasted::without_bearer;
pub use pipeline::{Credentials, PipelineIdentity};
pub use snowflake::{SignIn, SnowflakeAccount};
pub use source::SettingsSource;
use url::Url;
pub use values::{Values, is_loopback};
use values::{bad_setting, secure_url};
pub use writes::{Place, PlaceKind, WriteSettings};

use crate::error::{Error, ErrorKind, Result};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Toolset {
    Runs,
    Nodes,
    Warehouse,
    Checks,
    Operate,
    Build,
    Always,
}

impl Toolset {
    const CHOICES: [(&str, Self); 6] = [
        ("runs", Self::Runs),
        ("nodes", Self::Nodes),
        ("warehouse", Self::Warehouse),
        ("checks", Self::Checks),
        ("operate", Self::Operate),
        ("build", Self::Build),
    ];

    pub fn name(self) -> &'static str {
        Self::CHOICES.iter().find(|choice| choice.1 == self).map_or("always", |choice| choice.0)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum StoreLocation {
    Folder(PathBuf),
    S3 { bucket: String, prefix: String },
}

pub struct Settings {
    // A part's fault is kept for whatever needs that part, so that it cannot take down the rest.
    coalesce: Result<CoalesceAccount>,
    snowflake: Result<SnowflakeAccount>,
    toolsets: Vec<Toolset>,
    pub freshness: Result<Freshness>,
    pub digest: Result<DigestSettings>,
    pub callers: Callers,
    pub oauth: Option<OAuthSettings>,
    pub edge_secret: Option<Password>,
    pub repo_path: Option<PathBuf>,
    pub read_only: bool,
    pub writes: WriteSettings,
    pub pipeline: PipelineIdentity,
    pub max_result_bytes: usize,
    pub max_request_bytes: usize,
    pub default_environment: Option<String>,
    pub public_url: Option<Url>,
    pub allowed_origins: Vec<url::Origin>,
    pub store: Option<StoreLocation>,
    pub retention: Duration,
    pub wait: Duration,
    pub worker_function: Option<String>,
}

impl Settings {
    pub fn read(values: &Values) -> Result<Self> {
        let bytes = |key, default, least| {
            values.number(key, default, 1..=u64::MAX).map(|bytes| bytes.clamp(least, 64 << 20) as usize)
        };
        let public_url = values.text(Key::PublicUrl).map(|text| secure_url(Key::PublicUrl, text)).transpose()?;
        let origins = values.list(Key::AllowedOrigins).map(|text| match text.contains('*') {
            true => Err(bad_setting(Key::AllowedOrigins, "takes no wildcard. List each origin.")),
            false => secure_url(Key::AllowedOrigins, text),
        });
        Ok(Self {
            coalesce: CoalesceAccount::read(values),
            snowflake: SnowflakeAccount::read(values),
            freshness: Freshness::read(values),
            digest: DigestSettings::read(values),
            toolsets: read_toolsets(values)?,
            callers: Callers::read(values)?,
            oauth: OAuthSettings::read(values, public_url.as_ref())?,
            edge_secret: values.token(Key::EdgeSecret)?.map(Password::from),
            repo_path: values.path(Key::RepoPath),
            read_only: values.flag(Key::ReadOnlyMode, true)?,
            writes: WriteSettings::read(values)?,
            pipeline: PipelineIdentity { values: values.clone() },
            max_result_bytes: bytes(Key::ResultBytes, 32_768, 2048)?,
            max_request_bytes: bytes(Key::RequestBytes, 524_288, 1)?,
            default_environment: values.text(Key::DefaultEnvironment).map(str::to_owned),
            allowed_origins: origins
                .chain(public_url.clone().map(Ok))
                .map(|url| Ok(url?.origin()))
                .collect::<Result<_>>()?,
            public_url,
            worker_function: values.text(Key::WorkerFunction).map(str::to_owned),
            store: read_store(values)?,
            retention: Duration::from_secs(values.number(Key::RetentionDays, 30, 1..=3650)? * 86_400),
            wait: Duration::from_secs(values.number(Key::WaitSeconds, 20, 1..=840)?),
        })
    }

    pub fn coalesce(&self) -> Result<&CoalesceAccount> {
        self.coalesce.as_ref().map_err(Error::clone)
    }

    pub fn snowflake(&self) -> Result<&SnowflakeAccount> {
        self.snowflake.as_ref().map_err(Error::clone)
    }

    /// True when a token is set, even if another of the account's settings is at fault.
    pub fn has_coalesce(&self) -> bool {
        !matches!(&self.coalesce, Err(error) if error.kind == ErrorKind::NotConfigured)
    }

    /// Logs each account that is set up wrongly, as opposed to not at all.
    pub fn warn_of_faults(&self) {
        let faults = [self.coalesce.as_ref().err(), self.snowflake.as_ref().err()].into_iter().flatten();
        for error in faults.filter(|error| error.kind == ErrorKind::BadSetting) {
            tracing::warn!(fault = error.message, "an account is set up wrongly");
        }
    }

    pub fn offers(&self, toolset: Toolset) -> bool {
        toolset == Toolset::Always || self.toolsets.is_empty() || self.toolsets.contains(&toolset)
    }
}

/// Empty means all.
fn read_toolsets(values: &Values) -> Result<Vec<Toolset>> {
    let names: Vec<&str> = values.list(Key::Toolsets).flat_map(str::split_whitespace).collect();
    if names.iter().any(|name| name.eq_ignore_ascii_case("all")) {
        return Ok(Vec::new());
    }
    let toolset = |name: &str| {
        Toolset::CHOICES.iter().find(|choice| choice.0.eq_ignore_ascii_case(name)).map(|choice| choice.1).ok_or_else(
            || {
                let choices = Toolset::CHOICES.map(|choice| choice.0).join(", ");
                bad_setting(Key::Toolsets, format!("names '{name}', which is no toolset. Choose from: {choices}, all."))
            },
        )
    };
    names.into_iter().map(toolset).collect()
}

fn read_store(values: &Values) -> Result<Option<StoreLocation>> {
    match values.text(Key::Store).and_then(|text| text.split_once("://")) {
        Some((scheme, rest)) => {
            let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
            if !scheme.eq_ignore_ascii_case("s3") || bucket.is_empty() {
                return Err(bad_setting(Key::Store, "must be s3://bucket/prefix or the path of a folder."));
            }
            Ok(Some(StoreLocation::S3 { bucket: bucket.to_owned(), prefix: prefix.trim_matches('/').to_owned() }))
        }
        None if values
            .text(Key::Store)
            .is_some_and(|text| ["s3:", "arn:"].iter().any(|start| text.to_lowercase().starts_with(start))) =>
        {
            Err(bad_setting(Key::Store, "must be s3://bucket/prefix, with two slashes and no ARN."))
        }
        None => Ok(values
            .path(Key::Store)
            .or_else(|| Some(dirs::data_local_dir()?.join("plumbline")))
            .map(StoreLocation::Folder)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(name: &str, value: &str) -> Result<Settings> {
        Settings::read(&[(name, value)].into_iter().collect())
    }

    #[test]
    fn only_a_clear_false_turns_writes_on() {
        let mode = |value| read("COALESCE_READONLY_MODE", value).map(|settings| settings.read_only).ok();
        assert_eq!(
            ["", "TRUE", " False\r", "\"0\"", "flase"].map(mode),
            [Some(true), Some(true), Some(false), Some(false), None]
        );
    }

    #[test]
    fn a_bad_value_names_its_setting() {
        for (name, value) in [
            ("PLUMBLINE_WAIT_SECONDS", "20s"),
            ("PLUMBLINE_RETENTION_DAYS", "0"),
            ("PLUMBLINE_TOOLSETS", "runs,nods"),
            ("PLUMBLINE_STORE", "gs://bucket"),
            ("PLUMBLINE_STORE", "s3:/bucket"),
            ("PLUMBLINE_STORE", "arn:aws:s3:::bucket"),
            ("PLUMBLINE_ALLOWED_ORIGINS", "*"),
        ] {
            assert!(read(name, value).err().unwrap().message.starts_with(name));
        }
    }
}
