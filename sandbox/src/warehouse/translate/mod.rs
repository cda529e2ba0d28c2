//! Snowflake queries as SQLite text. Names and types are resolved here, so SQLite's laxer rules never decide them.

mod expression;
mod from;
mod function;
mod narrow;
mod query;
mod scope;
mod typed;

use rusqlite::types::Value;

use self::scope::Scope;
use self::typed::Typed;
use super::catalog::{Body, Column, FullName, Namespace, Object};
use super::error::{SqlError, SqlResult};
use super::information_schema::TableNames;
use super::{Binding, Session, Warehouse};

const DEEPEST_VIEW: usize = 40;

/// A SQLite SELECT whose columns are called `c0`, `c1` and so on.
#[derive(Clone)]
pub(super) struct Relation {
    pub sql: String,
    pub columns: Vec<Column>,
}

impl Relation {
    pub fn of_table(table: &Object) -> Self {
        match table.storage() {
            Some(storage) => Self { sql: format!("SELECT * FROM {storage}"), columns: table.columns.clone() },
            None => Self::of_values(table.columns.clone(), &[]),
        }
    }

    pub fn of_values(columns: Vec<Column>, rows: &[Vec<Value>]) -> Self {
        Self::of_rows(columns, rows.iter().map(|row| list(row.iter().map(typed::literal))).collect())
    }

    fn of_rows(columns: Vec<Column>, rows: Vec<String>) -> Self {
        let sql = if rows.is_empty() {
            format!("SELECT {} WHERE 0", numbered(columns.iter().map(|_| "NULL")))
        } else {
            let names = numbered((1..=columns.len()).map(|position| format!("column{position}")));
            format!("SELECT {names} FROM (VALUES {})", list(rows.iter().map(|row| format!("({row})"))))
        };
        Self { sql, columns }
    }

    /// Casts each column to its target's type, as a write does.
    pub fn assigned_to(&self, targets: &[Column]) -> SqlResult<Self> {
        self.converted(targets, |value, target| value.cast(target.kind))
    }

    fn converted(&self, targets: &[Column], convert: fn(Typed, &Column) -> Typed) -> SqlResult<Self> {
        if targets.len() != self.columns.len() {
            let counts = format!("expecting {} but got {}", targets.len(), self.columns.len());
            return Err(SqlError::compilation(
                "002020",
                "21S01",
                format!("Value list does not match column list {counts}"),
            ));
        }
        let pairs = self.columns.iter().zip(targets).enumerate();
        let values =
            pairs.map(|(at, (source, target))| convert(Typed::new(format!("v.c{at}"), source.kind), target).sql);
        Ok(Self { sql: format!("SELECT {} FROM ({}) v", numbered(values), self.sql), columns: targets.to_vec() })
    }
}

pub(super) fn list<T: AsRef<str>>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.as_ref().to_owned()).collect::<Vec<_>>().join(", ")
}

fn numbered<T: AsRef<str>>(values: impl IntoIterator<Item = T>) -> String {
    list(values.into_iter().enumerate().map(|(at, value)| format!("{} AS c{at}", value.as_ref())))
}

pub(super) struct Translator<'a> {
    warehouse: &'a Warehouse,
    namespace: Namespace,
    bindings: &'a [Binding],
    /// Innermost last.
    scopes: Vec<Scope>,
    common_tables: Vec<(String, Relation)>,
    /// For the next object, should it be a view of INFORMATION_SCHEMA.
    asked_about: Option<TableNames>,
    view_depth: usize,
    aliases_made: usize,
    /// Lets GROUP BY ALL tell which select items aggregate.
    aggregates_seen: usize,
    expression_depth: usize,
}

impl<'a> Translator<'a> {
    pub fn new(warehouse: &'a Warehouse, session: &'a Session) -> Self {
        Self {
            warehouse,
            namespace: session.namespace.clone(),
            bindings: &session.bindings,
            scopes: vec![Scope::default()],
            common_tables: Vec::new(),
            asked_about: None,
            view_depth: 0,
            aliases_made: 0,
            aggregates_seen: 0,
            expression_depth: 0,
        }
    }

    /// A common table, table or view.
    pub fn object(&mut self, parts: &[String]) -> SqlResult<Relation> {
        let asked_about = self.asked_about.take();
        if let Some((_, relation)) = self.common_tables.iter().rfind(|(name, _)| parts == std::slice::from_ref(name)) {
            return Ok(relation.clone());
        }
        let name = self.namespace.complete(parts)?;
        if name.schema == "INFORMATION_SCHEMA" {
            return self.warehouse.information_schema(&name, asked_about.as_ref());
        }
        let object = self.warehouse.catalog.object(&name)?;
        match &object.body {
            Body::Table { .. } => Ok(Relation::of_table(object)),
            Body::View { query } => self.expand_view(&name, object, query),
        }
    }

    fn expand_view(&self, name: &FullName, view: &Object, query: &sqlparser::ast::Query) -> SqlResult<Relation> {
        if self.view_depth == DEEPEST_VIEW {
            return Err(SqlError::unsupported("views nested this deep"));
        }
        let session = Session { namespace: Namespace::containing(name), ..Session::default() };
        let mut inside = Translator { view_depth: self.view_depth + 1, ..Translator::new(self.warehouse, &session) };
        let mut relation = inside.query(query).map_err(|error| {
            let detail = format!("Failure during expansion of view '{}': {}", name.name, error.message);
            SqlError::compilation("002037", "42601", detail)
        })?;
        let (declared, produced) = (view.columns.len(), relation.columns.len());
        if declared != produced {
            let counts = format!("declared {declared} column(s), but view query produces {produced} column(s).");
            return Err(SqlError::compilation("002057", "42601", format!("View definition for '{name}' {counts}")));
        }
        relation.columns.iter_mut().zip(&view.columns).for_each(|(column, own)| column.name.clone_from(&own.name));
        Ok(relation)
    }
}
