//! The live columns of the tables that a check compares.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use futures::{StreamExt, stream};

use super::{Pair, Session, Stop, answer::cause_of, relation::Relations};
use crate::{
    causes::Cause,
    error::{ErrorKind, Result},
    snowflake::{
        MAX_ROWS, Rows,
        catalog::{TableColumn, columns_of, full_columns_statement},
    },
    sql::name::TableName,
};

const TABLES_IN_A_LOOKUP: usize = 100;

pub fn missing(table: &TableName) -> String {
    format!("{} does not exist, or the reader's role cannot see it.", table.readable())
}

impl Session<'_> {
    async fn column_rows(&self, tables: &[&TableName]) -> Result<Arc<Rows>> {
        self.look_up("Reading the columns", &full_columns_statement(tables)?, MAX_ROWS).await
    }

    /// The live columns of each table; none for one that is missing.
    pub(super) async fn catalog<'t>(
        &self,
        tables: &[&'t TableName],
    ) -> HashMap<&'t TableName, Result<Vec<TableColumn>>> {
        let mut by_database = BTreeMap::<_, Vec<_>>::new();
        tables.iter().for_each(|table| by_database.entry(&table.database).or_default().push(*table));
        let mut batches: Vec<&[&TableName]> =
            by_database.values().flat_map(|all| all.chunks(TABLES_IN_A_LOOKUP)).collect();
        let mut catalog = HashMap::new();
        while !batches.is_empty() {
            let lookups: Vec<_> =
                batches.drain(..).map(|batch| async move { (batch, self.column_rows(batch).await) }).collect();
            for (batch, found) in stream::iter(lookups).buffered(4).collect::<Vec<_>>().await {
                let columns = |table| match &found {
                    Ok(found) if found.truncated => {
                        Err(ErrorKind::TooLarge.because("It has too many columns to list."))
                    }
                    Ok(found) => Ok(columns_of(found, table)),
                    Err(error) if cause_of(error) == Some(Cause::ObjectNotFound) => Ok(Vec::new()),
                    Err(error) => Err(error.clone()),
                };
                // A list that was cut would read as columns that were dropped.
                if batch.len() > 1 && found.as_ref().is_ok_and(|found| found.truncated) {
                    batches.extend(batch.chunks(batch.len().div_ceil(4)));
                } else {
                    catalog.extend(batch.iter().map(|table| (*table, columns(table))));
                }
            }
        }
        catalog
    }

    pub(super) async fn relations(&self, pair: &Pair) -> Result<Relations, Stop> {
        let tables = pair.tables().map_err(Stop::Unchecked)?;
        let mut catalog = self.catalog(&tables).await;
        let [base, current] = tables.map(|table| match catalog.remove(table).unwrap_or(Ok(Vec::new()))? {
            columns if columns.is_empty() => Err(Stop::Unchecked(missing(table))),
            columns => Ok(columns.into_iter().map(|column| (column.name, column.data_type)).collect()),
        });
        Ok(Relations::new(tables.map(|table| self.filtered(table)), [base?, current?], false))
    }
}
