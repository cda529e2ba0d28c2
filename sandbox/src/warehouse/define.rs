//! CREATE and DROP.

use std::collections::HashSet;

use jiff::Timestamp;
use sqlparser::ast::{ColumnDef, ColumnOption, CreateTable, CreateView, ObjectName, ObjectType, SchemaName, Statement};

use super::catalog::{Body, Column, FullName, Namespace, Object, fold, name_parts};
use super::error::{SqlError, SqlResult};
use super::translate::{Relation, Translator};
use super::types::SqlType;
use super::{ResultSet, Session, Warehouse};

impl Warehouse {
    pub(super) fn define(&mut self, statement: &Statement, session: &Session) -> SqlResult<ResultSet> {
        match statement {
            Statement::CreateDatabase { db_name, clone: None, .. } => {
                self.catalog.databases.entry(name_parts(db_name)?.join(".")).or_default();
            }
            Statement::CreateSchema { schema_name: SchemaName::Simple(name), clone: None, .. } => {
                let (database, schema) = session.namespace.complete_schema(&name_parts(name)?)?;
                self.catalog.databases.entry(database).or_default().insert(schema);
            }
            Statement::CreateTable(table) => self.create_table(table, session)?,
            Statement::CreateView(view) => self.create_view(view, session)?,
            Statement::Drop { object_type, if_exists, names, .. } => {
                for name in names {
                    match self.drop_named(*object_type, name, session) {
                        Err(error) if *if_exists && error.code == "002003" => {}
                        outcome => outcome?,
                    }
                }
            }
            other => return Err(SqlError::unsupported(other)),
        }
        Ok(ResultSet::status("Statement executed successfully."))
    }

    /// Makes an empty table, replacing any object of that name.
    pub fn add_table(&mut self, name: &FullName, columns: Vec<Column>) -> SqlResult<()> {
        self.put(name, columns, Body::Table { has_storage: false })
    }

    /// Sets the comments of an object and, by position, of its columns.
    pub fn comment<'a>(&mut self, name: &FullName, comment: &str, column_comments: impl Iterator<Item = &'a str>) {
        let unless_empty = |text: &str| (!text.is_empty()).then(|| text.to_owned());
        if let Some(object) = self.catalog.objects.get_mut(name) {
            object.comment = unless_empty(comment);
            object
                .columns
                .iter_mut()
                .zip(column_comments)
                .for_each(|(column, text)| column.comment = unless_empty(text));
        }
    }

    /// The database and schema come into being with their first object, which keeps test set-up short.
    fn put(&mut self, name: &FullName, mut columns: Vec<Column>, body: Body) -> SqlResult<()> {
        for column in columns.iter_mut().filter(|column| column.kind == SqlType::Null) {
            column.kind = SqlType::TEXT;
        }
        self.catalog.databases.entry(name.database.clone()).or_default().insert(name.schema.clone());
        self.catalog.objects_created += 1;
        let number = self.catalog.objects_created;
        let object = Object { number, columns, body, comment: None, altered: Timestamp::now() };
        let replaced = self.catalog.objects.insert(name.clone(), object);
        self.release(replaced)
    }

    fn release(&self, object: Option<Object>) -> SqlResult<()> {
        if let Some(storage) = object.and_then(|object| object.storage()) {
            self.connection.execute(&format!("DROP TABLE {storage}"), [])?;
        }
        Ok(())
    }

    fn should_create(&self, name: &FullName, or_replace: bool, if_not_exists: bool) -> SqlResult<bool> {
        match self.catalog.objects.contains_key(name) && !or_replace {
            true if if_not_exists => Ok(false),
            true => Err(SqlError::already_exists(name)),
            false => Ok(true),
        }
    }

    fn create_table(&mut self, table: &CreateTable, session: &Session) -> SqlResult<()> {
        let name = session.namespace.complete(&name_parts(&table.name)?)?;
        if !self.should_create(&name, table.or_replace, table.if_not_exists)? {
            return Ok(());
        }
        let mut translator = Translator::new(self, session);
        let source = match (&table.query, &table.clone) {
            (Some(query), _) => Some(translator.query(query)?),
            (None, Some(original)) => Some(translator.object(&name_parts(original)?)?),
            (None, None) if table.columns.is_empty() => return Err(SqlError::unsupported(table)),
            (None, None) => None,
        };
        let declared = table.columns.iter().map(column).collect::<SqlResult<Vec<_>>>()?;
        check_names(&declared)?;
        let Some(source) = source else { return self.add_table(&name, declared) };

        // The rows are read before the table is replaced, since the query may name it.
        let columns = if declared.is_empty() { source.columns.clone() } else { declared };
        let converted = source.assigned_to(&columns)?;
        self.with_snapshot(&converted, |warehouse, snapshot: Relation| {
            warehouse.add_table(&name, columns)?;
            let storage = warehouse.storage_for_writing(&name)?;
            Ok(warehouse.connection.execute(&format!("INSERT INTO {storage} {}", snapshot.sql), []).map(drop)?)
        })
    }

    fn create_view(&mut self, view: &CreateView, session: &Session) -> SqlResult<()> {
        let name = session.namespace.complete(&name_parts(&view.name)?)?;
        if !self.should_create(&name, view.or_replace, view.if_not_exists)? {
            return Ok(());
        }
        let inside = Session { namespace: Namespace::containing(&name), ..Session::default() };
        let mut columns = Translator::new(self, &inside).query(&view.query)?.columns;
        columns.iter_mut().zip(&view.columns).for_each(|(column, declared)| column.name = fold(&declared.name));
        check_names(&columns)?;
        self.put(&name, columns, Body::View { query: view.query.clone() })
    }

    fn drop_named(&mut self, kind: ObjectType, name: &ObjectName, session: &Session) -> SqlResult<()> {
        let parts = name_parts(name)?;
        let names = self.catalog.objects.keys();
        let doomed: Vec<FullName> = match kind {
            ObjectType::Table | ObjectType::View => {
                let name = session.namespace.complete(&parts)?;
                self.catalog.object(&name).map(|_| vec![name.clone()])?
            }
            ObjectType::Schema => {
                let (database, schema) = session.namespace.complete_schema(&parts)?;
                self.catalog.check_schema(&database, &schema)?;
                self.catalog.databases.entry(database.clone()).or_default().remove(&schema);
                names.filter(|name| name.database == database && name.schema == schema).cloned().collect()
            }
            ObjectType::Database => {
                let database = parts.join(".");
                self.catalog.databases.remove(&database).ok_or_else(|| SqlError::missing("Database", &database))?;
                names.filter(|name| name.database == database).cloned().collect()
            }
            other => return Err(SqlError::unsupported(format!("DROP {other}"))),
        };
        doomed.iter().try_for_each(|name| {
            let object = self.catalog.objects.remove(name);
            self.release(object)
        })
    }
}

fn check_names(columns: &[Column]) -> SqlResult<()> {
    let mut seen = HashSet::new();
    columns.iter().find(|column| !seen.insert(&column.name)).map_or(Ok(()), |repeated| {
        Err(SqlError::compilation("002025", "42S21", format!("duplicate column name '{}'", repeated.name)))
    })
}

fn column(definition: &ColumnDef) -> SqlResult<Column> {
    let spelling = definition.data_type.to_string();
    let mut column = Column::new(fold(&definition.name), SqlType::parse(&spelling)?);
    column.second_digits = spelling.split(['(', ')']).nth(1).and_then(|digits| digits.parse().ok());
    for option in &definition.options {
        match &option.option {
            ColumnOption::NotNull => column.nullable = false,
            ColumnOption::Comment(comment) => column.comment = Some(comment.clone()),
            ColumnOption::Collation(name) => column.collation = Some(name.to_string().replace('\'', "")),
            ColumnOption::Default(_) => return Err(SqlError::unsupported("a column default")),
            _ => {}
        }
    }
    Ok(column)
}
