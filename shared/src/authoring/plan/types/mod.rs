//! Column types. An inferred type is never narrower than the one Snowflake computes in, so storing a value cannot
//! round or cut it.

mod existing;
mod functions;
mod operators;

use std::fmt;

pub use existing::ExistingTypes;
pub use functions::columns_of_table_function;
pub use operators::infer;

use crate::sql::rule::{split_type, text_limit};

/// What a column declares when its type is not known.
pub const UNKNOWN: &str = "UNKNOWN";
const MAX_DIGITS: u8 = 38;

/// From the one that says least about a moment to the one that says most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Zone {
    None,
    /// Plain TIMESTAMP, which an account maps to one of the others.
    Mapped,
    Local,
    Own,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Type {
    /// A bare NULL, which takes the type of whatever it meets.
    Null,
    Number {
        digits: u8,
        scale: u8,
    },
    Float,
    Text(Option<u64>),
    Boolean,
    Date,
    Time,
    Timestamp(Zone),
    /// VARIANT, ARRAY, BINARY and the like, as SQL spells them.
    Other(String),
    /// With the reason, or with none when another question already covers it.
    Unknown(Option<String>),
}

impl Type {
    pub const ASKED: Self = Self::Unknown(None);
    pub const WHOLE: Self = Self::with_scale(0);
    pub const TEXT: Self = Self::Text(None);

    const fn with_scale(scale: u8) -> Self {
        Self::Number { digits: MAX_DIGITS, scale: if scale < MAX_DIGITS { scale } else { MAX_DIGITS - 1 } }
    }

    pub fn unknown(reason: impl Into<String>) -> Self {
        Self::Unknown(Some(reason.into()))
    }

    pub fn variant() -> Self {
        Self::Other("VARIANT".to_owned())
    }

    pub fn parse(declared: &str) -> Self {
        let ((base, sizes), spelled) = (split_type(declared), declared.trim().to_uppercase());
        let size = |at: usize, default| sizes.get(at).and_then(|size| u8::try_from(*size).ok()).unwrap_or(default);
        match base.replace('_', "").as_str() {
            "" | UNKNOWN => Self::unknown("an input column has no declared type"),
            "NUMBER" | "NUMERIC" | "DECIMAL" | "DEC" | "FIXED" => {
                Self::Number { digits: size(0, MAX_DIGITS), scale: size(1, 0) }
            }
            "INT" | "INTEGER" | "BIGINT" | "SMALLINT" | "TINYINT" | "BYTEINT" => Self::WHOLE,
            "FLOAT" | "FLOAT4" | "FLOAT8" | "DOUBLE" | "REAL" => Self::Float,
            "VARCHAR" | "STRING" | "TEXT" | "CHAR" | "CHARACTER" | "NCHAR" | "NVARCHAR" | "NVARCHAR2" | "VARCHAR2" => {
                Self::Text(text_limit(declared))
            }
            "BOOLEAN" | "BOOL" => Self::Boolean,
            "DATE" => Self::Date,
            "TIME" => Self::Time,
            "TIMESTAMP" if spelled.contains("LOCAL") => Self::Timestamp(Zone::Local),
            "TIMESTAMP" if spelled.contains("WITHOUT") => Self::Timestamp(Zone::None),
            "TIMESTAMP" if spelled.contains("WITH") => Self::Timestamp(Zone::Own),
            "TIMESTAMP" => Self::Timestamp(Zone::Mapped),
            "TIMESTAMPNTZ" | "DATETIME" => Self::Timestamp(Zone::None),
            "TIMESTAMPLTZ" => Self::Timestamp(Zone::Local),
            "TIMESTAMPTZ" => Self::Timestamp(Zone::Own),
            _ => Self::Other(spelled),
        }
    }

    fn is(&self, other_type: &str) -> bool {
        matches!(self, Self::Other(name) if name.starts_with(other_type))
    }

    fn is_semi_structured(&self) -> bool {
        ["VARIANT", "ARRAY", "OBJECT"].iter().any(|name| self.is(name))
    }

    /// The type of a value that may be either, as in CASE or UNION.
    pub fn or(&self, other: &Self) -> Self {
        use Type::*;
        match (self, other) {
            (unknown @ Unknown(_), _) | (_, unknown @ Unknown(_)) => unknown.clone(),
            (Null, one) | (one, Null) => one.clone(),
            _ if self == other => self.clone(),
            (&Number { digits: a, scale: a_scale }, &Number { digits: b, scale: b_scale }) => {
                let (whole, scale) = (a.saturating_sub(a_scale).max(b.saturating_sub(b_scale)), a_scale.max(b_scale));
                Number { digits: whole.saturating_add(scale).min(MAX_DIGITS), scale }
            }
            (Number { .. }, Float) | (Float, Number { .. }) => Float,
            (Text(a), Text(b)) => Text(a.zip(*b).map(|(a, b)| a.max(b))),
            (Timestamp(a), Timestamp(b)) => Timestamp(*a.max(b)),
            (moment @ Timestamp(_), Date | Text(_)) | (Date | Text(_), moment @ Timestamp(_)) => moment.clone(),
            (moment @ (Date | Time), Text(_)) | (Text(_), moment @ (Date | Time)) => moment.clone(),
            _ if self.is_semi_structured()
                && other.is_semi_structured()
                && (self.is("VARIANT") || other.is("VARIANT")) =>
            {
                Self::variant()
            }
            _ if self.is("BINARY") && other.is("BINARY") => Other("BINARY".to_owned()),
            _ => Self::unknown(format!("it mixes {self} with {other}")),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Number { digits, scale } => return write!(out, "NUMBER({digits},{scale})"),
            Self::Text(Some(length)) => return write!(out, "VARCHAR({length})"),
            Self::Null | Self::Text(None) => "VARCHAR",
            Self::Float => "FLOAT",
            Self::Boolean => "BOOLEAN",
            Self::Date => "DATE",
            Self::Time => "TIME",
            Self::Timestamp(Zone::None) => "TIMESTAMP_NTZ(9)",
            Self::Timestamp(Zone::Mapped) => "TIMESTAMP",
            Self::Timestamp(Zone::Local) => "TIMESTAMP_LTZ(9)",
            Self::Timestamp(Zone::Own) => "TIMESTAMP_TZ(9)",
            Self::Other(name) => name,
            Self::Unknown(_) => "",
        })
    }
}
