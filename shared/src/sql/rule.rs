//! The ways in which one value can stop a statement, and the SQL that tests a value for each.

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Number,
    Date,
    Timestamp,
    Time,
    Boolean,
}

/// A type that not every text converts to.
#[derive(Debug, Clone, PartialEq)]
pub struct Target {
    pub kind: Kind,
    /// As the node spells it.
    pub name: String,
    /// How many digits fit before the point, for a fixed-point number.
    pub whole_digits: Option<u8>,
    /// The TRY_ function, and what follows the value among its arguments.
    attempt: (String, String),
}

/// Snowflake's default length, which is as good as none.
pub const UNLIMITED_TEXT: u64 = 16_777_216;

/// A type's first word in upper case, and the numbers in its brackets.
pub fn split_type(data_type: &str) -> (String, Vec<u64>) {
    let (base, size) = data_type.split_once('(').unwrap_or((data_type, ""));
    let sizes = size.split(')').next().unwrap_or_default().split(',').filter_map(|number| number.trim().parse().ok());
    (base.split_whitespace().next().unwrap_or_default().to_uppercase(), sizes.collect())
}

/// The most characters that a text type holds, if it has a limit.
pub fn text_limit(data_type: &str) -> Option<u64> {
    let (base, sizes) = split_type(data_type);
    let limit = match base.as_str() {
        "CHAR" | "CHARACTER" | "NCHAR" if !data_type.to_uppercase().contains("VARYING") => {
            sizes.first().copied().or(Some(1))
        }
        "VARCHAR" | "STRING" | "TEXT" | "NVARCHAR" | "NVARCHAR2" | "CHAR" | "CHARACTER" | "NCHAR" => {
            sizes.first().copied()
        }
        _ => None,
    };
    limit.filter(|limit| *limit < UNLIMITED_TEXT)
}

impl Target {
    /// `None` for text, variants and the other types that take any text.
    pub fn of_type(data_type: &str) -> Option<Self> {
        let ((base, sizes), mut whole_digits) = (split_type(data_type), None);
        let (kind, function, rest) = match base.as_str() {
            "NUMBER" | "NUMERIC" | "DECIMAL" | "DEC" | "FIXED" | "INT" | "INTEGER" | "BIGINT" | "SMALLINT"
            | "TINYINT" | "BYTEINT" => {
                let (precision, scale) = (sizes.first().copied().unwrap_or(38), sizes.get(1).copied().unwrap_or(0));
                whole_digits = u8::try_from(precision.saturating_sub(scale)).ok();
                (Kind::Number, "TRY_TO_NUMBER", format!(", {precision}, {scale}"))
            }
            "FLOAT" | "FLOAT4" | "FLOAT8" | "DOUBLE" | "REAL" | "DECFLOAT" => {
                (Kind::Number, "TRY_CAST", " AS DOUBLE".to_owned())
            }
            "DATE" => (Kind::Date, "TRY_TO_DATE", String::new()),
            "TIME" => (Kind::Time, "TRY_CAST", " AS TIME".to_owned()),
            "BOOLEAN" => (Kind::Boolean, "TRY_TO_BOOLEAN", String::new()),
            // All three timestamp types read the same texts.
            base if base == "DATETIME" || base.starts_with("TIMESTAMP") => {
                (Kind::Timestamp, "TRY_CAST", " AS TIMESTAMP_TZ".to_owned())
            }
            _ => return None,
        };
        Some(Self {
            kind,
            whole_digits,
            attempt: (function.to_owned(), rest),
            name: data_type.trim().to_uppercase().replace(", ", ","),
        })
    }

    /// The target of `TO_<type_name>(value, options…)`.
    pub fn of_function(type_name: &str, options: &[String]) -> Option<Self> {
        let mut target = Self::of_type(type_name)?;
        let sizes: Vec<&str> =
            options.iter().map(String::as_str).filter(|option| option.parse::<u8>().is_ok()).collect();
        if target.whole_digits.is_some() && !sizes.is_empty() {
            target = Self::of_type(&format!("NUMBER({})", sizes.join(",")))?;
        }
        if options.len() > sizes.len() {
            target.attempt =
                (format!("TRY_TO_{type_name}"), options.iter().map(|option| format!(", {option}")).collect());
        }
        Some(target)
    }

    /// What Snowflake converts to when it is left to choose.
    pub fn of_kind(kind: Kind) -> Option<Self> {
        Self::of_type(match kind {
            Kind::Number => "FLOAT",
            Kind::Date => "DATE",
            Kind::Timestamp => "TIMESTAMP",
            Kind::Time => "TIME",
            Kind::Boolean => "BOOLEAN",
        })
    }

    /// Whether every value of this type is in range for `other`. Rounding to fewer decimals can add a digit.
    pub fn fits_in(&self, other: &Self) -> bool {
        self.whole_digits.is_some() && (self.whole_digits < other.whole_digits || self.attempt == other.attempt)
    }

    /// SQL that converts `text`, or gives NULL. Snowflake's TRY_ functions take only text.
    pub fn attempt(&self, text: &str) -> String {
        format!("{}({text}{})", self.attempt.0, self.attempt.1)
    }

    /// The same as someone would write it in a transform, keeping the type that they had.
    pub fn lenient(&self, value: &str) -> String {
        if self.attempt.0 == "TRY_CAST" { format!("TRY_CAST({value} AS {})", self.name) } else { self.attempt(value) }
    }
}

/// What went wrong, as far as an error message tells.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fault {
    Unconvertible(Kind),
    TooLong,
    Overflow,
    Null,
    ZeroDivisor,
}

/// What a value at one place must satisfy.
#[derive(Debug, Clone, PartialEq)]
pub enum Rule {
    Converts(Target),
    FitsLength(u64),
    FitsRange(Target),
    NotNull,
    NotZero,
}

impl Fault {
    /// The rule of this fault that becoming a `data_type` imposes, if any.
    pub fn rule_of_type(self, data_type: &str) -> Option<Rule> {
        match self {
            Self::TooLong => text_limit(data_type).map(Rule::FitsLength),
            _ => self.rule_of_target(Target::of_type(data_type)?),
        }
    }

    pub fn rule_of_target(self, target: Target) -> Option<Rule> {
        match self {
            Self::Unconvertible(kind) if target.kind == kind => Some(Rule::Converts(target)),
            Self::Overflow if target.whole_digits.is_some() => Some(Rule::FitsRange(target)),
            _ => None,
        }
    }
}

impl Rule {
    /// A condition that holds when `text`, a value cast to VARCHAR, breaks the rule.
    pub fn broken_by(&self, text: &str) -> String {
        match self {
            Self::Converts(target) => format!("{text} IS NOT NULL AND {} IS NULL", target.attempt(text)),
            Self::FitsLength(limit) => format!("LENGTH({text}) > {limit}"),
            Self::FitsRange(target) => {
                format!("TRY_CAST({text} AS DOUBLE) IS NOT NULL AND {} IS NULL", target.attempt(text))
            }
            Self::NotNull => format!("{text} IS NULL"),
            Self::NotZero => format!("TRY_CAST({text} AS DOUBLE) = 0"),
        }
    }

    /// Completes "3 rows hold …".
    pub fn offence(&self) -> String {
        match self {
            Self::Converts(target) => format!("a value that does not convert to {}", target.name),
            Self::FitsLength(limit) => format!("text longer than {limit} characters"),
            Self::FitsRange(target) => format!("a number too large for {}", target.name),
            Self::NotNull => "NULL".to_owned(),
            Self::NotZero => "zero".to_owned(),
        }
    }
}
