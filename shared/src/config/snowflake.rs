//! The Snowflake account and its read-only user, from their settings.

use std::sync::OnceLock;

use secrecy::SecretString;
use url::Url;

use super::{
    Key, Values,
    key_pair::KeyPair,
    pasted::without_comment,
    values::{bad_setting, secure_url},
};
use crate::error::{Error, ErrorKind, Result};

const SNOWFLAKE_DOMAIN: &str = ".snowflakecomputing.com";

pub struct SnowflakeAccount {
    pub base: Url,
    pub sign_in: SignIn,
    pub role: Option<String>,
    pub warehouse: Option<String>,
}

pub enum SignIn {
    Token(SecretString),
    KeyPair(Box<KeyPairUser>),
}

pub struct KeyPairUser {
    /// `ACCOUNT.USER`, as Snowflake wants it in a JWT.
    subject: String,
    values: Values,
    key: OnceLock<Result<KeyPair>>,
}

impl KeyPairUser {
    /// A fresh JWT. The key is opened on first use: decrypting it is slow by design.
    pub fn sign(&self) -> Result<SecretString> {
        self.key.get_or_init(|| KeyPair::read(&self.values)).as_ref().map_err(Error::clone)?.sign(&self.subject)
    }
}

impl SnowflakeAccount {
    /// The account's origin if one is set, whether or not there is a way to sign in to it.
    pub fn address(values: &Values) -> Result<Option<Url>> {
        Self::typed_address(values).map(|(key, text)| Ok(locate(key, text)?.0)).transpose()
    }

    fn typed_address(values: &Values) -> Option<(Key, &str)> {
        [Key::SnowflakeUrl, Key::SnowflakeAccount].into_iter().find_map(|key| Some((key, values.text(key)?)))
    }

    pub(super) fn read(values: &Values) -> Result<Self> {
        let sign_in_help = format!("{}, or {} with {}", Key::SnowflakeToken, Key::ReaderUser, Key::ReaderKey);
        let (key, address) = Self::typed_address(values).ok_or_else(|| {
            // Half of the settings is a fault, where none is a choice.
            let has_sign_in = [Key::SnowflakeToken, Key::ReaderKey].iter().any(|key| values.text(*key).is_some());
            if has_sign_in { ErrorKind::BadSetting } else { ErrorKind::NotConfigured }
                .because(format!("Snowflake is not set up. Set {}, and {sign_in_help}.", Key::SnowflakeUrl))
        })?;
        let (base, named) = locate(key, address)?;
        let sign_in =
            match (values.token(Key::SnowflakeToken)?, values.text(Key::ReaderUser), values.text(Key::ReaderKey)) {
                (Some(token), ..) => SignIn::Token(token),
                (None, Some(user), Some(_)) => {
                    let account = values
                        .text(Key::SnowflakeAccount)
                        .map_or(Ok(named), |name| locate(Key::SnowflakeAccount, name).map(|found| found.1))?;
                    let subject = format!("{account}.{user}").to_uppercase();
                    SignIn::KeyPair(Box::new(KeyPairUser { subject, values: values.clone(), key: OnceLock::new() }))
                }
                _ => {
                    return Err(ErrorKind::BadSetting
                        .because(format!("Snowflake has no read-only sign-in. Set {sign_in_help}.")));
                }
            };
        let stored_name = |key| {
            values.verbatim(key).map(|text| crate::sql::name::stored(without_comment(text).trim().trim_matches('\'')))
        };
        Ok(Self { base, sign_in, role: stored_name(Key::ReaderRole), warehouse: stored_name(Key::ReaderWarehouse) })
    }
}

/// The API's origin and the account's name, from an address, a host or an account identifier.
fn locate(key: Key, text: &str) -> Result<(Url, String)> {
    let mut url = secure_url(key, text.trim_start_matches("jdbc:snowflake://"))?;
    let mut host = url.host_str().unwrap_or_default().to_owned();
    if host == "app.snowflake.com" {
        return Err(bad_setting(
            key,
            format!("is a Snowsight page. Use the account URL, https://ORG-ACCOUNT{SNOWFLAKE_DOMAIN}."),
        ));
    }
    let is_region = |part: &str| part.matches('-').count() >= 2 && part.ends_with(|c: char| c.is_ascii_digit());
    // Any other host is a proxy's, and its token must not go to an account of that name.
    let is_identifier = match host.split('.').collect::<Vec<_>>()[..] {
        _ if url.domain().is_none_or(|host| host == "localhost" || host.contains("snowflakecomputing.")) => false,
        [_] => true,
        [.., last] if ["aws", "azure", "gcp", "privatelink"].contains(&last) || is_region(last) => true,
        [_, _] => !text.contains("://") && url.port().is_none(),
        _ => false,
    };
    if is_identifier {
        // `org.account` is how SQL spells it; `locator.us-east-1` and `org-account.privatelink` keep their dot.
        if let [org, account] = host.split('.').collect::<Vec<_>>()[..]
            && account != "privatelink"
            && !is_region(account)
        {
            host = format!("{org}-{account}");
        }
        host += SNOWFLAKE_DOMAIN;
    }
    let account = host.split('.').next().unwrap_or_default().to_uppercase();
    // Snowflake's certificates do not cover underscores, and it serves the hyphenated name too.
    url.set_host(Some(&host.replace('_', "-")))
        .map_err(|error| bad_setting(key, format!("is not a web address ({error}).")))?;
    url.set_path("/");
    url.set_query(None);
    url.set_fragment(None);
    Ok((url, account))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn snowflake_accounts_as_people_type_them() {
        for (typed, host, account) in [
            ("myorg-myacct", "myorg-myacct", "MYORG-MYACCT"),
            ("https://myorg-myacct", "myorg-myacct", "MYORG-MYACCT"),
            ("jdbc:snowflake://myorg-myacct.snowflakecomputing.com:443/?db=DW", "myorg-myacct", "MYORG-MYACCT"),
            ("MYORG.MYACCT", "myorg-myacct", "MYORG-MYACCT"),
            ("xy12345.us-east-2.aws", "xy12345.us-east-2.aws", "XY12345"),
            ("xy12345.eu-central-1", "xy12345.eu-central-1", "XY12345"),
            ("myorg-myacct.privatelink", "myorg-myacct.privatelink", "MYORG-MYACCT"),
            ("https://myorg-my_acct.snowflakecomputing.com/console#/", "myorg-my-acct", "MYORG-MY_ACCT"),
            ("myorg-myacct.snowflakecomputing.com", "myorg-myacct", "MYORG-MYACCT"),
        ] {
            let (url, named) = locate(Key::SnowflakeUrl, typed).unwrap();
            assert_eq!(
                (url.as_str(), named.as_str()),
                (format!("https://{host}{SNOWFLAKE_DOMAIN}/").as_str(), account)
            );
        }
        for proxy in ["127.0.0.1:8443", "localhost:8443", "snowflake.corp.example"] {
            assert_eq!(locate(Key::SnowflakeUrl, proxy).unwrap().0.as_str(), format!("https://{proxy}/"));
        }
        let page = locate(Key::SnowflakeAccount, "https://app.snowflake.com/myorg/myacct").unwrap_err();
        assert!(page.message.starts_with("SNOWFLAKE_ACCOUNT is a Snowsight page"));
    }
}
