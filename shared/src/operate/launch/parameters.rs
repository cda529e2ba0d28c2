//! A new run's parameters as its preview shows them.

use serde_json::Value;

use crate::runs::Scrubber;

/// With the value of each that looks like a secret removed, at any depth.
pub fn shown(parameters: &Value) -> Vec<String> {
    fn spell(value: &Value, scrubber: &Scrubber) -> String {
        match value {
            Value::Array(items) => {
                format!("[{}]", items.iter().map(|it| spell(it, scrubber)).collect::<Vec<_>>().join(", "))
            }
            Value::Object(_) => format!("{{{}}}", pairs(value, scrubber).join(", ")),
            Value::String(text) => scrubber.value(text),
            other => scrubber.value(&other.to_string()),
        }
    }
    fn pairs(fields: &Value, scrubber: &Scrubber) -> Vec<String> {
        fields
            .as_object()
            .into_iter()
            .flatten()
            .map(|(name, value)| format!("{name}={}", spell(value, scrubber)))
            .collect()
    }
    pairs(parameters, &Scrubber::new([parameters]))
}
