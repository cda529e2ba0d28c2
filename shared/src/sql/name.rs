//! Snowflake's names: reading them as people type them, and quoting them.

use std::fmt;

/// A stored name as a quoted identifier. Every name in generated SQL goes through here.
pub struct Quoted<'a>(pub &'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if self.0.contains('"') {
            write!(out, "\"{}\"", self.0.replace('"', "\"\""))
        } else {
            write!(out, "\"{}\"", self.0)
        }
    }
}

/// The stored names of a table or view. It displays as SQL.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct TableName {
    pub database: String,
    pub schema: String,
    pub name: String,
}

impl fmt::Display for TableName {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}.{}.{}", Quoted(&self.database), Quoted(&self.schema), Quoted(&self.name))
    }
}

impl TableName {
    /// For people and for pasting into a query: quoted only where the spelling needs it.
    pub fn readable(&self) -> String {
        let part = |name: &String| {
            if is_plain(name) && stored(name) == *name { name.clone() } else { Quoted(name).to_string() }
        };
        [&self.database, &self.schema, &self.name].map(part).join(".")
    }
}

fn is_plain(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_$".contains(c))
}

/// The name that Snowflake stores for one typed identifier: unquoted ones fold to upper case.
pub fn stored(typed: &str) -> String {
    match unquote(typed) {
        Some(exact) => exact,
        None if is_plain(typed) => typed.to_ascii_uppercase(),
        None => typed.to_owned(),
    }
}

/// The text inside double quotes, if `typed` has them.
pub fn unquote(typed: &str) -> Option<String> {
    Some(unescaped(typed.strip_prefix('"')?.strip_suffix('"')?))
}

/// The name that stands as `inside` between double quotes.
pub(super) fn unescaped(inside: &str) -> String {
    if inside.contains('"') { inside.replace("\"\"", "\"") } else { inside.to_owned() }
}

/// Splits a dotted name at the dots outside quotes. The parts keep their quotes.
pub fn split(typed: &str) -> Vec<&str> {
    let mut quoted = false;
    let parts = typed.split(|c| {
        quoted ^= c == '"';
        c == '.' && !quoted
    });
    parts.map(str::trim).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_names_as_snowflake_does() {
        let parts: Vec<_> = split(r#"dw . "My.Schema"."a""b""#).into_iter().map(stored).collect();
        assert_eq!(parts, ["DW", "My.Schema", "a\"b"]);
    }

    #[test]
    fn quotes_survive_any_name() {
        let table = TableName { database: "DW".into(), schema: "raw".into(), name: "x\"; DROP TABLE t; --".into() };
        assert_eq!(table.to_string(), r#""DW"."raw"."x""; DROP TABLE t; --""#);
        assert_eq!(table.readable(), r#"DW."raw"."x""; DROP TABLE t; --""#);
    }
}
