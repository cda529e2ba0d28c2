//! Arguments as clients really send them, coerced towards the tool's schema.

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Fields, schema};
use crate::{
    error::{ErrorKind, Result},
    text::clip,
};

pub fn read<T: DeserializeOwned>(tool: &str, schema: &Fields, given: Fields) -> Result<T> {
    let invalid = |fault: String| {
        ErrorKind::BadInput.because(format!("{}. Call it as {}.", clip(&fault, 400), schema::signature(tool, schema)))
    };
    serde_path_to_error::deserialize(Value::Object(coerced(schema, given))).map_err(|error| {
        match error.path().to_string().as_str() {
            "." => invalid(format!("Bad arguments: {}", error.inner())),
            path => invalid(format!(
                "Bad argument `{}`: {}",
                clip(path, 60),
                error.inner().to_string().replace("u64", "a whole number").replace("usize", "a whole number")
            )),
        }
    })
}

pub fn coerced(schema: &Fields, given: Fields) -> Fields {
    let properties = schema.get("properties").and_then(Value::as_object);
    let bare = |name: &str| name.replace(['_', '-'], "").to_ascii_lowercase();
    let coerce_field = |(name, value): (String, Value)| {
        // Coalesce's own spelling, `runID`, is a natural slip.
        let known = properties.and_then(|known| {
            known.get_key_value(&name).or_else(|| {
                let name = bare(&name);
                known.iter().find(|(known, _)| bare(known) == name)
            })
        });
        let is_required = known.is_some_and(|(name, _)| schema::requires(schema, name));
        let is_filler = value.is_null()
            || value
                .as_str()
                .is_some_and(|text| text.trim().is_empty() || (text == "null" && !is_required && name != "transform"));
        match known {
            _ if is_filler => None,
            None => Some((name, value)),
            Some((name, property)) => {
                let value = coerce(property, value);
                // Strict clients fill an unused number with 0.
                (is_required || value != 0 || property["minimum"].as_u64().unwrap_or(0) == 0)
                    .then(|| (name.clone(), value))
            }
        }
    };
    given.into_iter().filter_map(coerce_field).collect()
}

/// A value that cannot be coerced is left for serde to name.
fn coerce(schema: &Value, value: Value) -> Value {
    match (schema["type"].as_str().unwrap_or_default(), value) {
        ("string", Value::String(text)) if schema.get("enum").is_some() => text.trim().to_lowercase().into(),
        ("string" | "integer", Value::Array(mut items)) if items.len() == 1 => coerce(schema, items.remove(0)),
        ("integer", Value::String(text)) if let Some(number) = run_number(&text) => number.into(),
        ("string", value @ (Value::Number(_) | Value::Bool(_))) => value.to_string().into(),
        // A list of names, typed as one or with commas.
        ("array", Value::String(text)) if !text.trim_start().starts_with(['[', '{']) => {
            text.split(',').map(str::trim).collect()
        }
        ("integer" | "boolean" | "array" | "object", Value::String(text)) => {
            let as_json = serde_json::from_str(text.trim()).or_else(|_| serde_json::from_str(&text.to_lowercase()));
            as_json
                .ok()
                .filter(|parsed: &Value| !parsed.is_string())
                .map_or(Value::String(text), |parsed| coerce(schema, parsed))
        }
        ("integer", Value::Number(number)) => {
            match number.as_f64().filter(|float| number.is_f64() && float.fract() == 0.0 && float.abs() < 9e15) {
                Some(whole) => (whole as i64).into(),
                None => number.into(),
            }
        }
        ("boolean", value) if value == 0 || value == 1 => (value == 1).into(),
        ("array", item @ Value::Object(_)) => coerce(schema, vec![item].into()),
        ("array", Value::Array(items)) => items.into_iter().map(|item| coerce(&schema["items"], item)).collect(),
        // An object with no declared fields is the caller's own data, in which a blank or a null means something.
        ("object", Value::Object(fields)) => {
            match schema.as_object().filter(|_| schema["additionalProperties"] != true) {
                Some(schema) => coerced(schema, fields).into(),
                None => fields.into(),
            }
        }
        (_, value) => value,
    }
}

/// From a run's address, or from words such as `Run #812`.
fn run_number(text: &str) -> Option<u64> {
    let text = text.trim().to_ascii_lowercase();
    let number = match ["/runs/", "runcounter="].iter().find_map(|before| text.split_once(before)) {
        // A UUID can start with digits, and is not the run's number.
        Some((_, rest)) => rest.split(|c: char| !c.is_alphanumeric() && c != '-').next()?,
        None => text.strip_prefix("run").unwrap_or(&text).trim_start_matches([' ', '#']),
    };
    number.parse().ok()
}

#[cfg(test)]
mod tests {
    use schemars::JsonSchema;
    use serde::Deserialize;
    use serde_json::json;

    use super::*;

    #[derive(Debug, Default, PartialEq, Deserialize, JsonSchema)]
    #[serde(deny_unknown_fields)]
    struct Args {
        text: String,
        #[schemars(range(min = 1))]
        run_id: Option<u64>,
        job: Option<String>,
        all: Option<bool>,
        keys: Option<Vec<String>>,
    }

    fn parse(given: Value) -> Result<Args> {
        read("tool", &schema::of::<Args>(), given.as_object().unwrap().clone())
    }

    #[test]
    fn values_are_coerced_towards_their_types() {
        let expected = Args {
            text: "5".into(),
            run_id: Some(812),
            job: Some("3".into()),
            all: Some(true),
            keys: Some(vec!["Id".into(), "2".into()]),
        };
        assert_eq!(
            parse(json!({"text": 5, "runID": " #812", "job": 3, "all": "True", "keys": "[\"Id\", 2]"})).unwrap(),
            expected
        );
        assert_eq!(parse(json!({"text": "x", "run_id": 812.0})).unwrap().run_id, Some(812));
    }

    #[test]
    fn fillers_mean_absent() {
        let given = json!({"text": "null", "run_id": 0, "job": "null", "all": "", "keys": null, "other": null});
        assert_eq!(parse(given).unwrap(), Args { text: "null".into(), ..Args::default() });
    }

    #[test]
    fn errors_name_the_argument_and_the_right_call() {
        for (given, fault) in [
            (json!({}), "missing field `text`"),
            (json!({"text": "x", "run_id": "soon"}), "`run_id`"),
            (json!({"text": "x", "jb": 1}), "`jb`"),
        ] {
            let message = parse(given).unwrap_err().message;
            assert!(
                message.contains(fault) && message.ends_with("tool(text, run_id?, job?, all?, keys?)."),
                "{message}"
            );
        }
    }
}
