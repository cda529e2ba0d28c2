//! The identity under which Coalesce runs nodes.

use serde::Serialize;

use super::{
    Key, Values,
    key_pair::{KeyPair, Pem},
    pasted::{is_unexpanded, without_comment},
    values::bad_setting,
    writes::{Place, PlacePattern},
};
use crate::{
    error::{ErrorKind, Result},
    sql::name::stored,
};

/// Coalesce's `userCredentials`. It goes to Coalesce and nowhere else.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Credentials {
    snowflake_auth_type: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    snowflake_username: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    snowflake_password: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    snowflake_key_pair_key: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    snowflake_key_pair_pass: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    snowflake_role: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    snowflake_warehouse: Option<String>,
}

impl Credentials {
    pub fn is_oauth(&self) -> bool {
        self.snowflake_auth_type == "OAuth"
    }

    /// Whether `text` quotes a secret, or the start of one: an upstream error may echo the request, cut short.
    pub fn is_quoted_in(&self, text: &str) -> bool {
        let key = self.snowflake_key_pair_key.iter().flat_map(|key| key.lines());
        let words = [&self.snowflake_password, &self.snowflake_key_pair_pass].into_iter().flatten();
        key.chain(words.map(String::as_str)).any(|secret| text.contains(&secret[..secret.floor_char_boundary(6)]))
            || text.contains("snowflakePassword\"")
    }
}

/// Holds secrets, so it has no `Debug`.
pub struct PipelineIdentity {
    pub(super) values: Values,
}

impl PipelineIdentity {
    /// A setting of the form `DEFAULT, PLACE=VALUE`.
    fn for_place(&self, key: Key, place: &Place) -> Option<&str> {
        // Double quotes keep one name's case. Around a list, they are an env file's.
        let text = self.values.text(key).filter(|text| text.contains(['=', ',']));
        let text = text.or(self.values.verbatim(key).map(without_comment)).unwrap_or_default();
        let entries = || text.split([',', '\n']).map(str::trim);
        let own = entries()
            .filter_map(|entry| entry.trim_matches('\'').rsplit_once('='))
            .find(|(name, _)| PlacePattern::read(name).matches(place));
        let value = own.map(|(_, value)| value).or_else(|| entries().find(|entry| !entry.contains('=')));
        value.map(|value| value.trim().trim_matches('\'')).filter(|value| !value.is_empty())
    }

    pub fn role(&self, place: &Place) -> Option<String> {
        self.for_place(Key::PipelineRole, place).map(stored)
    }

    pub fn warehouse(&self, place: &Place) -> Option<String> {
        self.for_place(Key::PipelineWarehouse, place).map(stored)
    }

    /// With neither a key nor a password, the OAuth connection that Coalesce already has.
    pub fn credentials(&self, place: &Place) -> Result<Credentials> {
        let values = &self.values;
        let needed = |key: Key| {
            let missing = || ErrorKind::NotConfigured.because(format!("To start a run, the operator must set {key}."));
            match values.text(key).ok_or_else(missing)? {
                text if is_unexpanded(text) => Err(bad_setting(key, "holds a variable that was not expanded.")),
                text => Ok(text.to_owned()),
            }
        };
        let chosen =
            self.for_place(Key::PipelineAuth, place).map(|kind| kind.to_lowercase().replace(['_', '-', '"'], ""));
        let implied = match (values.text(Key::PipelineKey), values.text(Key::PipelinePassword)) {
            (Some(_), _) => "keypair",
            (None, Some(_)) => "password",
            (None, None) => "oauth",
        };
        let base = Credentials {
            snowflake_role: self.role(place),
            snowflake_warehouse: self.warehouse(place),
            ..Credentials::default()
        };
        Ok(match chosen.as_deref().unwrap_or(implied) {
            "oauth" => Credentials { snowflake_auth_type: "OAuth", ..base },
            "password" | "basic" => {
                needed(Key::PipelinePassword)?;
                Credentials {
                    snowflake_auth_type: "Basic",
                    snowflake_username: Some(needed(Key::PipelineUser)?),
                    snowflake_password: values.verbatim(Key::PipelinePassword).map(str::to_owned),
                    ..base
                }
            }
            "keypair" => {
                needed(Key::PipelineKey)?;
                let pem = Pem::read(values, Key::PipelineKey)?;
                let (_, passphrase) = KeyPair::open(&pem, values, Key::PipelineKeyPass)?;
                Credentials {
                    snowflake_auth_type: "KeyPair",
                    snowflake_username: Some(needed(Key::PipelineUser)?),
                    snowflake_key_pair_key: Some(pem.to_text()),
                    snowflake_key_pair_pass: passphrase.map(str::to_owned),
                    ..base
                }
            }
            _ => return Err(bad_setting(Key::PipelineAuth, "must be key_pair, password or oauth.")),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::PlaceKind;

    fn role(setting: &str, kind: PlaceKind, name: &str) -> String {
        let identity = PipelineIdentity { values: [("SNOWFLAKE_ROLE", setting)].into_iter().collect() };
        identity.role(&Place { kind, id: "9".into(), name: name.into() }).unwrap()
    }

    #[test]
    fn each_place_can_have_its_own_role() {
        let roles = [(PlaceKind::Environment, "PROD"), (PlaceKind::Environment, "QA"), (PlaceKind::Workspace, "Mine")]
            .map(|(kind, name)| role("prod = etl_prod, etl, workspace:*=\"Dev Role\"\r", kind, name));
        assert_eq!(roles, ["ETL_PROD", "ETL", "Dev Role"]);
        for typed in ["\"qa=x, etl\"", "etl # for runs", "'etl'"] {
            assert_eq!(role(typed, PlaceKind::Environment, "PROD"), "ETL");
        }
    }
}
