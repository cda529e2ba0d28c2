//! How long a source may go without loading, and which columns tell when it did.

use std::time::Duration;

use super::{Key, Values, values::bad_setting};
use crate::{error::Result, names::glob};

const LOAD_TIME_COLUMNS: [&str; 8] = [
    "_FIVETRAN_SYNCED",
    "_AIRBYTE_EXTRACTED_AT",
    "_AIRBYTE_EMITTED_AT",
    "_SDC_BATCHED_AT",
    "_ETL_LOADED_AT",
    "_LOADED_AT",
    "LOADED_AT",
    "LOAD_TIMESTAMP",
];

#[derive(Clone)]
pub struct Freshness {
    /// The user's own first.
    pub load_time_columns: Vec<String>,
    pub max_age: Option<Duration>,
    /// Patterns for `NAME` or `LOCATION.NAME`. No age means never stale.
    exceptions: Vec<(String, Option<Duration>)>,
}

impl Freshness {
    pub(super) fn read(values: &Values) -> Result<Self> {
        let own = values.list(Key::LoadTimeColumns).chain(LOAD_TIME_COLUMNS);
        let mut freshness = Self {
            load_time_columns: own.map(str::to_owned).collect(),
            max_age: Some(Duration::from_secs(86_400)),
            exceptions: Vec::new(),
        };
        for entry in
            values.list(Key::SourceMaxAge).flat_map(|entry| entry.split(';')).filter(|entry| !entry.trim().is_empty())
        {
            match entry.rsplit_once('=') {
                Some((pattern, _)) if pattern.trim().contains([' ', '=']) => {
                    return Err(bad_setting(
                        Key::SourceMaxAge,
                        "needs a comma between entries, and ? for a space in a name.",
                    ));
                }
                Some((pattern, text)) => freshness.exceptions.push((pattern.trim().to_owned(), age(text)?)),
                None => freshness.max_age = age(entry)?,
            }
        }
        Ok(freshness)
    }

    /// `spellings` are all the names that one source goes by.
    pub fn max_age_of(&self, spellings: &[&str]) -> Option<Duration> {
        let own = self.exceptions.iter().find(|(pattern, _)| spellings.iter().any(|name| glob(pattern, name)));
        own.map_or(self.max_age, |(_, age)| *age)
    }
}

/// A bare number is hours.
fn age(text: &str) -> Result<Option<Duration>> {
    let text = text.trim();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let unit = format!("1{}", if unit.is_empty() { "h".to_owned() } else { unit.to_lowercase() }).parse::<jiff::Span>();
    let seconds = unit
        .and_then(|unit| unit.to_duration(jiff::SpanRelativeTo::days_are_24_hours()))
        .ok()
        .zip(number.trim().parse::<f64>().ok());
    match seconds
        .and_then(|(unit, count)| Duration::try_from_secs_f64(unit.as_secs_f64() * count).ok())
        .filter(|age| !age.is_zero())
    {
        Some(age) => Ok(Some(age)),
        None if text.eq_ignore_ascii_case("never") => Ok(None),
        None => {
            Err(bad_setting(Key::SourceMaxAge, format!("holds '{text}'. Use an age such as 90m, 24h or 7d, or never.")))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_source_gets_its_own_age_or_the_general_one() {
        let read = |text| Freshness::read(&[("PLUMBLINE_SOURCE_MAX_AGE", text)].into_iter().collect());
        let freshness = read("1.5D; raw.country* = Never, EVENTS=90 Minutes").unwrap();
        let minutes = |name: &str| freshness.max_age_of(&[name, &format!("RAW.{name}")]).map(|age| age.as_secs() / 60);
        assert_eq!(["ORDERS", "COUNTRY_CODES", "EVENTS"].map(minutes), [Some(2160), None, Some(90)]);
        assert!(read("24h SRC=never").err().unwrap().message.contains("needs a comma"));
        assert!(read("soon").err().unwrap().message.contains("such as 90m"));
    }
}
