//! The digest's destinations and filters.

use std::time::Duration;

use secrecy::SecretString;

use super::{
    Key, Settings, Values,
    values::{bad_setting, secure_url},
};
use crate::error::Result;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Channel {
    Slack,
    Teams,
    Webhook,
    Email,
}

#[derive(Clone)]
pub struct Destination {
    pub channel: Channel,
    /// Such as "PLUMBLINE_DIGEST_SLACK_URL 2". It is all that a log may say of it.
    pub name: String,
    /// A webhook's address is its credential. One that is wrong fails alone.
    pub address: Result<SecretString>,
}

#[derive(Clone)]
pub struct DigestSettings {
    pub destinations: Vec<Destination>,
    pub environments: Vec<String>,
    pub jobs: Vec<String>,
    pub sends_all_clear: bool,
    pub budget: Duration,
}

impl DigestSettings {
    pub(super) fn read(values: &Values) -> Result<Self> {
        let mut destinations = Vec::new();
        for (key, channel) in [
            (Key::SlackUrl, Channel::Slack),
            (Key::TeamsUrl, Channel::Teams),
            (Key::WebhookUrl, Channel::Webhook),
            (Key::SnsTopic, Channel::Email),
        ] {
            let addresses = addresses(values, key);
            for (number, text) in (1..).zip(&addresses) {
                let address = match channel {
                    Channel::Email if text.starts_with("arn:") => Ok(text.clone()),
                    Channel::Email => Err(bad_setting(key, "must be a topic's ARN.")),
                    Channel::Teams if text.contains(".webhook.office.com/") => Err(bad_setting(
                        key,
                        "is a connector's address, and Teams has retired those. Make a webhook in its Workflows app.",
                    )),
                    _ => secure_url(key, text).map(String::from),
                };
                let name = if addresses.len() > 1 { format!("{key} {number}") } else { key.to_string() };
                destinations.push(Destination { channel, name, address: address.map(SecretString::from) });
            }
        }
        let list = |key| values.list(key).map(str::to_owned).collect();
        Ok(Self {
            destinations,
            environments: list(Key::DigestEnvironments),
            jobs: list(Key::DigestJobs),
            sends_all_clear: values.flag(Key::AllClear, true)?,
            budget: Duration::from_secs(values.number(Key::DigestSeconds, 600, 1..=840)?),
        })
    }

    /// The names of the environments that are covered, with the setting that gives them. No name means all.
    pub fn covered<'a>(&'a self, settings: &'a Settings) -> (&'a [String], Key) {
        let (names, key) = match &self.environments[..] {
            [] => (settings.default_environment.as_slice(), Key::DefaultEnvironment),
            named => (named, Key::DigestEnvironments),
        };
        (if names.iter().any(|name| name.eq_ignore_ascii_case("all")) { &[] } else { names }, key)
    }
}

/// A comma starts a new address only if an address follows it: one can have commas in its query.
fn addresses(values: &Values, key: Key) -> Vec<String> {
    let mut addresses: Vec<String> = Vec::new();
    for part in values.list(key) {
        match addresses.last_mut().filter(|_| !part.contains("://") && !part.starts_with("arn:")) {
            Some(last) => *last += &format!(",{part}"),
            None => addresses.extend(part.split_whitespace().map(str::to_owned)),
        }
    }
    addresses.dedup();
    addresses
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_retired_teams_address_is_named_as_such() {
        let values =
            [("PLUMBLINE_DIGEST_TEAMS_URL", "https://a.webhook.office.com/webhookb2/s3cret")].into_iter().collect();
        let fault = DigestSettings::read(&values).unwrap().destinations.remove(0).address.unwrap_err().message;
        assert!(fault.contains("Workflows") && !fault.contains("s3cret"), "{fault}");
    }

    #[test]
    fn a_comma_in_a_query_does_not_split_an_address() {
        let values =
            [("PLUMBLINE_DIGEST_WEBHOOK_URL", "https://a.example/?to=x,y, https://b.example/")].into_iter().collect();
        assert_eq!(addresses(&values, Key::WebhookUrl), ["https://a.example/?to=x,y", "https://b.example/"]);
    }
}
