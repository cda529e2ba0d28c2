//! Databases, schemas, tables and views under their exact Snowflake names. SQLite sees only `t1.c0`.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display};

use jiff::Timestamp;
use sqlparser::ast::{Ident, ObjectName, Query};

use super::error::{SqlError, SqlResult};
use super::types::SqlType;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct FullName {
    pub database: String,
    pub schema: String,
    pub name: String,
}

impl FullName {
    pub fn quoted(&self) -> String {
        format!("{}.{}.{}", quote(&self.database), quote(&self.schema), quote(&self.name))
    }
}

impl Display for FullName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}.{}.{}", spell(&self.database), spell(&self.schema), spell(&self.name))
    }
}

pub(crate) fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// A name as error messages write it: quoted only where it has to be.
pub(super) fn spell(name: &str) -> String {
    let is_plain = name.chars().all(|letter| matches!(letter, 'A'..='Z' | '0'..='9' | '_' | '$'));
    if is_plain { name.to_owned() } else { quote(name) }
}

pub(super) fn fold(identifier: &Ident) -> String {
    if identifier.quote_style.is_some() { identifier.value.clone() } else { identifier.value.to_uppercase() }
}

pub(super) fn name_parts(name: &ObjectName) -> SqlResult<Vec<String>> {
    name.0.iter().map(|part| part.as_ident().map(fold).ok_or_else(|| SqlError::unsupported(name))).collect()
}

/// The current database and schema, which complete a short name.
#[derive(Clone, Default)]
pub(crate) struct Namespace {
    pub database: Option<String>,
    pub schema: Option<String>,
}

impl Namespace {
    pub fn containing(object: &FullName) -> Self {
        Self { database: Some(object.database.clone()), schema: Some(object.schema.clone()) }
    }

    pub(super) fn current_database(&self) -> SqlResult<String> {
        let message = "Cannot perform SELECT. This session does not have a current database. \
                       Call 'USE DATABASE', or use a qualified name.";
        self.database.clone().ok_or_else(|| SqlError::new("090105", "22000", message))
    }

    pub(super) fn complete(&self, parts: &[String]) -> SqlResult<FullName> {
        let (database, schema, name) = match parts {
            [database, schema, name] => (database.clone(), schema.clone(), name),
            [schema, name] => (self.current_database()?, schema.clone(), name),
            [name] => {
                let database = self.database.clone().ok_or_else(|| SqlError::missing("Object", spell(name)))?;
                (database, self.schema.clone().unwrap_or_else(|| "PUBLIC".into()), name)
            }
            _ => return Err(SqlError::missing("Object", parts.join("."))),
        };
        Ok(FullName { database, schema, name: name.clone() })
    }

    pub(super) fn complete_schema(&self, parts: &[String]) -> SqlResult<(String, String)> {
        match parts {
            [database, schema] => Ok((database.clone(), schema.clone())),
            [schema] => Ok((self.current_database()?, schema.clone())),
            _ => Err(SqlError::missing("Schema", parts.join("."))),
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Column {
    pub name: String,
    pub kind: SqlType,
    pub nullable: bool,
    /// These two show in the catalog, and change no value.
    pub second_digits: Option<u32>,
    pub collation: Option<String>,
    pub comment: Option<String>,
}

impl Column {
    pub fn new(name: impl Into<String>, kind: SqlType) -> Self {
        Self { name: name.into(), kind, nullable: true, second_digits: None, collation: None, comment: None }
    }
}

pub(super) enum Body {
    /// A table gets its SQLite table at its first write, so thousands of empty ones cost nothing.
    Table { has_storage: bool },
    /// A view is expanded at each use, so it goes stale as Snowflake's do.
    View { query: Box<Query> },
}

pub(super) struct Object {
    /// Counts up in the order of creation.
    pub number: usize,
    pub columns: Vec<Column>,
    pub body: Body,
    pub comment: Option<String>,
    pub altered: Timestamp,
}

impl Object {
    pub fn is_view(&self) -> bool {
        matches!(self.body, Body::View { .. })
    }

    pub fn storage(&self) -> Option<String> {
        matches!(self.body, Body::Table { has_storage: true }).then(|| format!("t{}", self.number))
    }
}

#[derive(Default)]
pub(super) struct Catalog {
    /// The schemas of each database.
    pub databases: BTreeMap<String, BTreeSet<String>>,
    pub objects: BTreeMap<FullName, Object>,
    /// They can be called, and do nothing.
    pub procedures: BTreeSet<String>,
    pub objects_created: usize,
}

impl Catalog {
    pub fn schemas(&self, database: &str) -> SqlResult<&BTreeSet<String>> {
        self.databases.get(database).ok_or_else(|| SqlError::missing("Database", spell(database)))
    }

    pub fn check_schema(&self, database: &str, schema: &str) -> SqlResult<()> {
        if self.schemas(database)?.contains(schema) {
            return Ok(());
        }
        Err(SqlError::missing("Schema", format!("{}.{}", spell(database), spell(schema))))
    }

    pub fn object(&self, name: &FullName) -> SqlResult<&Object> {
        self.check_schema(&name.database, &name.schema)?;
        self.objects.get(name).ok_or_else(|| SqlError::missing("Object", name))
    }
}
