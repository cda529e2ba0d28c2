//! Settings as text, and the readings of that text that several settings share.

use std::{
    collections::{BTreeSet, HashMap},
    ops::RangeInclusive,
    path::PathBuf,
};

use secrecy::SecretString;
use url::{Host, Url};

use super::{
    Key,
    pasted::{bare, token_fault, without_bearer, without_comment},
};
use crate::error::{Error, ErrorKind, Result};

/// The settings that have a value. It holds secrets, so it has no `Debug`.
#[derive(Clone, Default, PartialEq)]
pub struct Values {
    known: HashMap<Key, String>,
    /// The names beside them, among which there may be a misspelt one.
    unknown: BTreeSet<String>,
    overruled: BTreeSet<&'static str>,
}

pub fn bad_setting(key: Key, fault: impl std::fmt::Display) -> Error {
    ErrorKind::BadSetting.because(format!("{key} {fault}"))
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// A value can run on into another program's variable, which may be a secret.
fn first_word(text: &str) -> String {
    text.split_once(char::is_whitespace).map_or(text.to_owned(), |(word, _)| format!("{word} …"))
}

impl Values {
    pub fn from_environment() -> Self {
        let text = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
        // Other programs' variables are here too, so case counts, where the system tells it apart.
        let is_named =
            |key: &Key, name: &str| name == key.name() || (cfg!(windows) && name.eq_ignore_ascii_case(key.name()));
        Self::sort(std::env::vars_os().map(|(name, value)| (text(name), text(value))), is_named)
    }

    /// Blank values are left out.
    fn sort<N: AsRef<str>>(pairs: impl Iterator<Item = (N, String)>, is_named: impl Fn(&Key, &str) -> bool) -> Self {
        let mut values = Self::default();
        for (name, value) in pairs.filter(|(_, value)| !bare(without_comment(value)).is_empty()) {
            // An env file's byte-order mark, or the spaces around its `=`, can end up in a name.
            let name = bare(name.as_ref());
            match Key::ALL.iter().find(|key| is_named(key, name)) {
                Some(key) => values.set(*key, value),
                None => values.unknown.extend([name.to_owned()]),
            }
        }
        values
    }

    pub fn unknown_names(&self) -> impl Iterator<Item = &str> {
        self.unknown.iter().map(String::as_str)
    }

    pub fn unset(&mut self, key: Key) {
        self.known.remove(&key);
    }

    pub fn set(&mut self, key: Key, value: impl Into<String>) {
        self.known.insert(key, value.into());
    }

    /// Fills what is unset here from `other`.
    pub fn fill_from(&mut self, other: Values) {
        self.unknown.extend(other.unknown);
        for (key, value) in other.known {
            if bare(self.known.entry(key).or_insert_with(|| value.clone())) != bare(&value) {
                self.overruled.insert(key.name());
            }
        }
    }

    /// The value as given, for settings in which quotes and spaces mean something.
    pub fn verbatim(&self, key: Key) -> Option<&str> {
        self.known.get(&key).map(|value| value.trim_end_matches(['\r', '\n']))
    }

    /// The value without the spaces, quotes and comment that env files and pasting leave around it.
    pub fn text(&self, key: Key) -> Option<&str> {
        self.known.get(&key).map(|value| bare(without_comment(value)))
    }

    /// Where a value runs on into another setting, as when an env file's line ends were not understood.
    pub fn run_on(&self, key: Key) -> Option<&str> {
        let value = self.known.get(&key)?;
        Key::ALL.iter().filter_map(|other| value.find(&format!("{other}="))).min().map(|at| &value[at..])
    }

    pub fn list(&self, key: Key) -> impl Iterator<Item = &str> {
        self.text(key).unwrap_or_default().split([',', '\n']).map(bare).filter(|item| !item.is_empty())
    }

    pub fn token(&self, key: Key) -> Result<Option<SecretString>> {
        // A line's end survives as two characters when it goes through JSON or `echo`.
        let token = self.text(key).map(|text| without_bearer(text).trim_end_matches("\\n").trim_end_matches("\\r"));
        match token.and_then(token_fault) {
            Some(fault) => Err(bad_setting(key, format!("holds {fault}"))),
            None => Ok(token.map(SecretString::from)),
        }
    }

    /// The settings for which a secret has another value than the one that counts.
    pub fn overruled(&self) -> impl Iterator<Item = &str> {
        self.overruled.iter().copied()
    }

    pub fn number(&self, key: Key, default: u64, range: RangeInclusive<u64>) -> Result<u64> {
        let Some(text) = self.text(key) else { return Ok(default) };
        text.parse().ok().filter(|number| range.contains(number)).ok_or_else(|| {
            bad_setting(
                key,
                format!(
                    "must be a whole number from {} to {}, not '{}'.",
                    range.start(),
                    range.end(),
                    first_word(text)
                ),
            )
        })
    }

    pub fn flag(&self, key: Key, default: bool) -> Result<bool> {
        match self.text(key).map(str::to_ascii_lowercase).as_deref() {
            None => Ok(default),
            Some("true" | "1" | "yes" | "on") => Ok(true),
            Some("false" | "0" | "no" | "off") => Ok(false),
            Some(other) => Err(bad_setting(key, format!("must be true or false, not '{}'.", first_word(other)))),
        }
    }

    pub fn path(&self, key: Key) -> Option<PathBuf> {
        let text = self.text(key)?;
        // No shell expands the values in an MCP client's configuration.
        let after_home = ["~", "$HOME", "${HOME}"].iter().find_map(|home| text.strip_prefix(home));
        let below_home = after_home.and_then(|rest| rest.strip_prefix(std::path::is_separator));
        Some(below_home.and_then(|rest| Some(dirs::home_dir()?.join(rest))).unwrap_or_else(|| text.into()))
    }
}

/// An address to which secrets may be sent: HTTPS, or plain HTTP on loopback.
pub fn secure_url(key: Key, text: &str) -> Result<Url> {
    // The parser would drop a line break, and join what follows it to the host.
    if text.contains(['\r', '\n', '\t']) {
        return Err(bad_setting(key, "holds a line break or a tab. Give the address alone."));
    }
    let url = Url::parse(&if text.contains("://") { text.to_owned() } else { format!("https://{text}") })
        .map_err(|error| bad_setting(key, format!("is not a web address ({error}).")))?;
    match url.scheme() {
        _ if !url.username().is_empty() || url.password().is_some() => {
            Err(bad_setting(key, "must not hold a user name or password."))
        }
        "https" => Ok(url),
        "http" if is_loopback(&url) => Ok(url),
        _ => Err(bad_setting(key, "must start with https://. Plain http is for loopback only.")),
    }
}

impl<N: AsRef<str>, V: Into<String>> FromIterator<(N, V)> for Values {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(pairs: I) -> Self {
        let pairs = pairs.into_iter().map(|(name, value)| (name, value.into()));
        Self::sort(pairs, |key, name| key.name().eq_ignore_ascii_case(name))
    }
}
