//! Which of Snowflake's privileges can change something. One that we do not know is never taken as harmless.

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Effect {
    Reads,
    Writes,
    Unknown,
}

/// By their first words.
const READING: [&str; 10] = [
    "SELECT",
    "REFERENCES",
    "REFERENCE USAGE",
    "MONITOR",
    "READ",
    "VIEW",
    "IMPORTED PRIVILEGES",
    "RESOLVE ALL",
    "USE AI",
    // PUBLIC has it by default, and it does nothing without CREATE SERVICE.
    "BIND SERVICE ENDPOINT",
];
const WRITING: [&str; 23] = [
    "OWNERSHIP",
    "ALL",
    "INSERT",
    "UPDATE",
    "DELETE",
    "TRUNCATE",
    "WRITE",
    "CREATE",
    "MODIFY",
    "OPERATE",
    "APPLY",
    "APPLYBUDGET",
    "ATTACH",
    "ADD",
    "REBUILD",
    "EVOLVE",
    "IMPERSONATE",
    "FAILOVER",
    "REPLICATE",
    "MANAGE GRANTS",
    "MANAGE WAREHOUSES",
    "EXECUTE TASK",
    "EXECUTE ALERT",
];
/// To use these is to run their owner's code, or to unload into them.
const WRITTEN_BY_USE: [&str; 6] = ["PROCEDURE", "STAGE", "STREAMLIT", "AGENT", "CORTEX AGENT", "MCP SERVER"];

/// `kind` is that of the object, as SHOW GRANTS gives it.
pub fn effect(privilege: &str, kind: &str) -> Effect {
    let [privilege, kind] = [privilege, kind].map(|text| text.to_ascii_uppercase().replace('_', " "));
    let is_among = |list: &[&str]| list.iter().any(|start| format!("{privilege} ").starts_with(&format!("{start} ")));
    match privilege.as_str() {
        "USAGE" if WRITTEN_BY_USE.contains(&kind.as_str()) => Effect::Writes,
        // One may send rows elsewhere.
        "USAGE" if kind.ends_with("FUNCTION") => Effect::Unknown,
        "USAGE" => Effect::Reads,
        _ if is_among(&WRITING) => Effect::Writes,
        _ if is_among(&READING) => Effect::Reads,
        _ => Effect::Unknown,
    }
}
