//! Compares samples of Coalesce's replies with what we assume of them. It tells field names and states, never data.

use std::collections::BTreeSet;

use serde_json::Value;

use super::Check;
use crate::{
    coalesce::Sample,
    error::{Error, ErrorKind, Result},
    text::counted,
};

const REMEDY: &str = "Nothing on your side is wrong, unless a proxy alters replies. Please paste this report into a bug \
    report: answers that need these fields will be incomplete.";

/// What one check has learnt.
#[derive(Default)]
pub struct Survey {
    surprises: Vec<String>,
    pub learnt: Vec<String>,
    errors: Vec<Error>,
    seen: usize,
}

impl Survey {
    /// The sample, once its error or the flaws that our parser met are noted.
    pub fn take(&mut self, sample: Result<Sample>) -> Option<Sample> {
        let sample = sample.map_err(|error| self.errors.push(error)).ok()?;
        self.seen += sample.items.as_ref().map_or(1, Vec::len);
        for (field, items) in &sample.flaws.fields {
            self.surprises
                .push(format!("`{field}` is missing or of an unexpected type in {}.", counted(items.len(), "item")));
        }
        if !sample.flaws.lost.is_empty() {
            self.surprises.push(format!("{} could not be read at all.", counted(sample.flaws.lost.len(), "item")));
        }
        Some(sample)
    }

    pub fn take_list(&mut self, sample: Result<Sample>) -> Vec<Value> {
        let Some(sample) = self.take(sample) else { return Vec::new() };
        self.expect(sample.items.is_some(), "A list has no `data` array.");
        sample.items.unwrap_or_default()
    }

    pub fn expect(&mut self, holds: bool, otherwise: &str) {
        self.surprises.extend((!holds).then(|| otherwise.to_owned()));
    }

    /// Each of the fields, which are paths such as `runDetails.environmentID`, is in every item.
    pub fn require(&mut self, noun: &str, items: &[Value], fields: &str) {
        for field in fields.split_whitespace() {
            let lacking = items.iter().filter(|item| at(item, field).is_empty()).count();
            self.expect(
                lacking == 0,
                &format!("`{field}` is missing from {lacking} of {}.", counted(items.len(), noun)),
            );
        }
    }

    /// Each of the fields is in at least one item.
    pub fn require_some(&mut self, noun: &str, items: &[Value], fields: &str) {
        for field in fields.split_whitespace().filter(|_| !items.is_empty()) {
            let is_there = items.iter().any(|item| !at(item, field).is_empty());
            self.expect(is_there, &format!("`{field}` is in none of {}.", counted(items.len(), noun)));
        }
    }

    /// Tells the values of a field that holds a state. One that is not `known`, if any are, is a surprise.
    pub fn states(&mut self, items: &[Value], field: &str, known: &str) {
        let states: BTreeSet<String> = items.iter().flat_map(|item| at(item, field)).map(state).collect();
        for state in states.iter().filter(|_| !known.is_empty()) {
            let is_known = known.split_whitespace().any(|known| known.eq_ignore_ascii_case(state));
            self.expect(is_known, &format!("`{field}` has the unknown value {state}."));
        }
        self.learnt.extend((!states.is_empty()).then(|| format!("{field}: {}.", Vec::from_iter(states).join(", "))));
    }

    /// Only for objects whose keys are Coalesce's own.
    pub fn fields<'a>(&mut self, of: &str, items: impl IntoIterator<Item = &'a Value>) {
        let names: BTreeSet<&str> =
            items.into_iter().filter_map(Value::as_object).flat_map(|item| item.keys()).map(String::as_str).collect();
        // A reply of another shape could be keyed by ids or by the user's names.
        let is_field = |name: &&str| {
            name.starts_with(|c: char| c.is_ascii_lowercase()) && name.chars().all(|c| c.is_ascii_alphabetic())
        };
        let names: Vec<&str> = names.into_iter().filter(is_field).take(40).collect();
        self.learnt.extend((!names.is_empty()).then(|| format!("Fields of {of}: {}.", names.join(", "))));
    }

    pub fn into_check(mut self, name: &'static str, noun: &str) -> Check {
        let mut told = BTreeSet::new();
        self.surprises.retain(|surprise| told.insert(surprise.clone()));
        self.errors.sort_by_key(|error| error.kind == ErrorKind::OutOfTime);
        let check = match self.errors.first() {
            _ if !self.surprises.is_empty() => {
                Check::fault(name, format!("Replies are not as assumed. {}", self.surprises.join(" ")), REMEDY)
                    .with_details(self.errors.iter().map(Error::to_string))
            }
            Some(error) => Check::failed(name, error),
            None if self.seen == 0 => Check::not_checked(name, format!("There is no {noun} to look at yet.")),
            None => Check::ok(name, format!("{} read, and as assumed.", counted(self.seen, noun))),
        };
        check.with_details(self.learnt)
    }
}

/// The values at a dotted path, in which `[]` stands for each element. Null counts as absent.
pub fn at<'a>(item: &'a Value, path: &str) -> Vec<&'a Value> {
    path.split('.').fold(vec![item], |values, step| {
        let fields = values
            .into_iter()
            .filter_map(|value| value.get(step.trim_end_matches("[]")))
            .filter(|value| !value.is_null());
        if step.ends_with("[]") { fields.filter_map(Value::as_array).flatten().collect() } else { fields.collect() }
    })
}

/// A state is a few plain words. Anything else may be data.
pub fn state(value: &Value) -> String {
    match value {
        Value::String(text)
            if text.len() <= 24 && text.chars().all(|c| c.is_ascii_alphabetic() || " _".contains(c)) =>
        {
            text.clone()
        }
        Value::Bool(_) | Value::Null => value.to_string(),
        _ => "(not a word)".to_owned(),
    }
}
