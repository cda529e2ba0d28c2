//! The Coalesce account, from its settings.

use secrecy::{ExposeSecret, SecretString};
use url::Url;

use super::{
    Key, Values,
    values::{bad_setting, secure_url},
};
use crate::{
    error::{ErrorKind, Result},
    store::hex_key,
};

pub struct CoalesceAccount {
    /// Ends in a slash; `api/` and `scheduler/` both hang from it.
    pub base: Url,
    pub token: SecretString,
    pub org_id: Option<String>,
}

impl CoalesceAccount {
    /// Tells one account's stored caches from another's. It is the token that picks the organisation.
    pub fn key(&self) -> String {
        hex_key(&[self.base.as_str(), self.token.expose_secret()])
    }

    pub(super) fn read(values: &Values) -> Result<Self> {
        let token = values.token(Key::CoalesceToken)?.or(values.token(Key::CoalesceTokenAlias)?).ok_or_else(|| {
            ErrorKind::NotConfigured.because(format!(
                "No Coalesce account is set up. Set {}, and {} if the account is not in the default region.",
                Key::CoalesceToken,
                Key::CoalesceUrl
            ))
        })?;
        let mut base =
            secure_url(Key::CoalesceUrl, values.text(Key::CoalesceUrl).unwrap_or("app.coalescesoftware.io"))?;
        if base.domain().is_some_and(|host| !host.contains('.') && host != "localhost") {
            return Err(bad_setting(
                Key::CoalesceUrl,
                "must be a whole address, such as https://app.eu.coalescesoftware.io.",
            ));
        }
        // On Coalesce's own hosts any path is a page of the app; elsewhere it may be a proxy's prefix.
        let own_host = base.host_str().is_some_and(|host| host.ends_with(".coalescesoftware.io"));
        let is_ours = |part: &str| ["api", "scheduler", "runs"].iter().any(|ours| part.eq_ignore_ascii_case(ours));
        let prefix =
            base.path().split('/').filter(|part| !part.is_empty()).take_while(|part| !own_host && !is_ours(part));
        let path = prefix.fold("/".to_owned(), |path, part| path + part + "/");
        base.set_path(&path);
        base.set_query(None);
        base.set_fragment(None);
        Ok(Self { base, token, org_id: values.text(Key::CoalesceOrg).map(str::to_owned) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn coalesce_addresses_as_people_type_them() {
        for (typed, base) in [
            ("https://app.eu.coalescesoftware.io/api/", "https://app.eu.coalescesoftware.io/"),
            (" \"app.eu.coalescesoftware.io\"\r", "https://app.eu.coalescesoftware.io/"),
            ("https://acme.app.coalescesoftware.io/runs/8?tab=1", "https://acme.app.coalescesoftware.io/"),
            ("http://127.0.0.1:9/proxy/api/v1", "http://127.0.0.1:9/proxy/"),
            ("", "https://app.coalescesoftware.io/"),
        ] {
            let values = [("COALESCE_API_TOKEN", "Bearer t"), ("COALESCE_BASE_URL", typed)].into_iter().collect();
            assert_eq!(CoalesceAccount::read(&values).unwrap().base.as_str(), base);
        }
    }

    #[test]
    fn plain_http_is_for_loopback_only() {
        for typed in
            ["http://coalesce.example", "http://localhost.example", "ftp://localhost", "https://a:b@coalesce.example"]
        {
            assert!(secure_url(Key::CoalesceUrl, typed).unwrap_err().message.starts_with("COALESCE_BASE_URL must"));
        }
    }
}
