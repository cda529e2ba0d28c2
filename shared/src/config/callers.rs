//! Who may call: bearer tokens and the names that logs give them.

use aws_lc_rs::{
    constant_time::verify_slices_are_equal,
    digest::{Digest, SHA256, digest},
    hmac,
};
use base64::{Engine, prelude::BASE64_STANDARD};
use secrecy::{ExposeSecret, SecretString};

use super::{
    Key, Values,
    pasted::{token_fault, without_bearer},
    values::bad_setting,
};
use crate::error::Result;

const OAUTH: &str = "oauth";
/// The names of callers who have no token here. Jobs, confirmations and rights go by name.
const RESERVED: [&str; 3] = ["local", "digest", OAUTH];

#[derive(Debug, Clone, PartialEq)]
pub struct Caller {
    pub name: String,
    pub may_write: bool,
}

impl Caller {
    /// Whoever started the process, over stdio or on the command line.
    pub fn local() -> Self {
        Self { name: "local".to_owned(), may_write: true }
    }

    /// Splits `name:rest`, where an OAuth caller's name has a colon of its own.
    pub(super) fn split_name(text: &str) -> Option<(&str, &str)> {
        let (colon, _) = text.match_indices(':').find(|(at, _)| text[..*at] != *OAUTH)?;
        Some((&text[..colon], &text[colon + 1..]))
    }

    /// A token's name ends at its first colon, so it can never be one of these.
    /// What would split a list in a setting is escaped, as in an address.
    pub fn name_for_oauth(person: &str) -> String {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.@|+".contains(&byte);
        let spell = |byte| if is_plain(byte) { char::from(byte).to_string() } else { format!("%{byte:02X}") };
        format!("{OAUTH}:{}", person.bytes().map(spell).collect::<String>())
    }
}

/// Kept as a digest, so that comparing takes the same time whatever the lengths.
pub struct Password(Digest);

impl Password {
    pub fn of(text: impl AsRef<[u8]>) -> Self {
        Self(digest(&SHA256, text.as_ref()))
    }

    pub fn matches(&self, other: &Self) -> bool {
        verify_slices_are_equal(self.0.as_ref(), other.0.as_ref()).is_ok()
    }

    fn seal(&self, secret: &str) -> String {
        BASE64_STANDARD.encode(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()), self.0.as_ref()))
    }
}

impl From<SecretString> for Password {
    fn from(secret: SecretString) -> Self {
        Self::of(secret.expose_secret())
    }
}

/// Names go into logs and reports, so a token must never be taken for one.
fn entry_fault(name: &str, token: &str) -> Option<&'static str> {
    let is_opaque = |word: &str| word.len() >= 16 && word.contains(|c: char| c.is_ascii_digit());
    let has_two = name.contains(|c: char| c.is_whitespace() || c == ';')
        || token.split_once(';').is_some_and(|(_, rest)| rest.contains(':'));
    match token {
        "" => Some("an empty token."),
        _ if has_two => Some("a space or a semicolon, as between two entries."),
        _ if name.split(['-', '_', '.', '@']).any(is_opaque) => {
            Some("a name that looks like a token. Write name:token.")
        }
        _ => token_fault(token),
    }
}

pub struct Callers(Vec<(Password, Caller)>);

impl Callers {
    pub(super) fn read(values: &Values) -> Result<Self> {
        let mut callers = Vec::new();
        for (key, role) in [(Key::ReadTokens, "reader"), (Key::WriteTokens, "writer")] {
            for (position, entry) in (1..).zip(values.list(key)) {
                let (name, token) =
                    entry.split_once(':').map_or(("", entry), |(name, token)| (name.trim(), token.trim()));
                let token = without_bearer(token);
                if let Some(fault) = entry_fault(name, token) {
                    return Err(bad_setting(
                        key,
                        format!("has, in entry {position}, {fault} Separate entries with commas."),
                    ));
                }
                if let Some(taken) = RESERVED.iter().find(|taken| taken.eq_ignore_ascii_case(name)) {
                    let fault = format!("names entry {position} '{taken}', which is reserved. Choose another name.");
                    return Err(bad_setting(key, fault));
                }
                let is_anothers =
                    |(known, other): &(Password, Caller)| known.matches(&Password::of(token)) && other.name != name;
                if !name.is_empty() && callers.iter().any(is_anothers) {
                    return Err(bad_setting(
                        key,
                        format!("gives entry {position} another caller's token. Give each their own."),
                    ));
                }
                let name = if name.is_empty() { format!("{role}-{position}") } else { name.to_owned() };
                callers.push((Password::of(token), Caller { name, may_write: key == Key::WriteTokens }));
            }
        }
        Ok(Self(callers))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn writers(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter(|(_, caller)| caller.may_write).map(|(_, caller)| caller.name.as_str())
    }

    /// Stands for `token` where the token itself must not be kept. Without `secret` it tells nothing.
    pub fn seal(token: &str, secret: &str) -> String {
        Password::of(token).seal(secret)
    }

    /// The caller whose token made `sealed`, while that token is still accepted.
    pub fn sealer(&self, sealed: &str, secret: &str) -> Option<&Caller> {
        self.0.iter().find(|(known, _)| known.seal(secret) == sealed).map(|(_, caller)| caller)
    }

    /// Compares with every token, matched or not.
    pub fn identify(&self, token: &str) -> Option<&Caller> {
        let given = Password::of(token);
        self.0.iter().fold(None, |found, (known, caller)| if known.matches(&given) { Some(caller) } else { found })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(tokens: &str) -> Result<Callers> {
        Callers::read(&[("PLUMBLINE_READ_TOKENS", tokens)].into_iter().collect())
    }

    #[test]
    fn names_each_caller_and_no_one_else() {
        let callers = read(" ci: abc ,, def,\r\n").unwrap();
        let name = |token| callers.identify(token).map(|caller| caller.name.as_str());
        assert_eq!((name("abc"), name("def")), (Some("ci"), Some("reader-2")));
        assert_eq!(["", "ci", "ab", "abcd", "ci:abc"].map(name), [None; 5]);
    }

    #[test]
    fn a_bad_entry_is_named_by_position_only() {
        for tokens in [
            "good,ci:",
            "good,hunter2 bob:x",
            "good,ann:hunter2;bob:x",
            "good,hunter2hunter2hunter2:ann",
            "good,${hunter}",
            "good,ann:$TOKEN",
            "good,<hunter>",
            "team:hunter2,ann:hunter2",
            "good,hunter2 hunter3",
            "good,local:hunter2",
            "good, Digest :hunter2",
            "good,oauth:ann:hunter2",
        ] {
            let message = read(tokens).err().unwrap().message;
            assert!(message.contains("entry 2") && !message.contains("hunter"), "{message}");
        }
    }
}
