//! Names as Coalesce's templates must get them.

use super::bad_input;
use crate::{coalesce::Node, error::Result, sql::name, text::clip};

/// Whether the name can go into a `ref()` and between double quotes. Coalesce escapes nothing there.
pub fn is_safe(name: &str) -> bool {
    !name.trim().is_empty() && name.len() <= 255 && !name.contains(|c: char| c.is_control() || "'\"{}\\".contains(c))
}

/// A new name as Snowflake would store it.
pub fn checked_name(what: &str, typed: &str) -> Result<String> {
    Some(name::stored(typed.trim())).filter(|name| is_safe(name)).ok_or_else(|| {
        bad_input(format!(
            "'{}' cannot be a {what}'s name. Use 1 to 255 characters, with no quote, backslash, brace or line break.",
            clip(typed, 80)
        ))
    })
}

pub fn reference(node: &Node) -> String {
    let quoted = |text: &str| if text.contains('\'') { format!("\"{text}\"") } else { format!("'{text}'") };
    format!("{{{{ ref({}, {}) }}}}", quoted(&node.location), quoted(&node.name))
}

/// The node as it stands in a FROM, under its own name.
pub fn aliased_reference(node: &Node) -> String {
    format!("{} {}", reference(node), name::Quoted(&node.name))
}

/// Whether a column's option marks it as one that its node's type makes.
pub fn is_system_flag(option: &str) -> bool {
    option.starts_with("isSystem") || option == "isSurrogateKey"
}
