//! Which columns were added, removed or changed, by the warehouse's own catalog.

use serde::Serialize;

use super::{Attempt, Finding, Pair, Session, Stop, Verdict, answer::classed, catalog::missing, tally};
use crate::{snowflake::catalog::TableColumn, text::some_of};

#[derive(Serialize)]
pub struct Figures {
    tables: Vec<Compared>,
    changes: Vec<Change>,
}

#[derive(Serialize)]
struct Compared {
    table: String,
    verdict: Verdict,
}

#[derive(Serialize)]
struct Change {
    table: String,
    column: String,
    change: &'static str,
    base: Option<String>,
    current: Option<String>,
}

fn changes(table: &str, base: &[TableColumn], current: &[TableColumn]) -> Vec<Change> {
    let spelled = |column: &TableColumn| {
        let collation = column.collation.as_ref().map(|name| format!(" COLLATE '{name}'")).unwrap_or_default();
        format!("{}{collation}{}", column.data_type, if column.nullable { "" } else { " NOT NULL" })
    };
    let kept = base.iter().map(|old| (Some(old), current.iter().find(|new| new.name == old.name)));
    let added = current.iter().filter(|new| base.iter().all(|old| old.name != new.name)).map(|new| (None, Some(new)));
    let change = |(old, new): (Option<&TableColumn>, Option<&TableColumn>)| {
        let change = match (old, new) {
            (None, _) => "added",
            (_, None) => "removed",
            (Some(old), Some(new)) if old.data_type != new.data_type => "type_changed",
            (Some(old), Some(new)) if old.collation != new.collation => "collation_changed",
            (Some(old), Some(new)) if old.nullable != new.nullable => "nullability_changed",
            _ => return None,
        };
        Some(Change {
            table: table.to_owned(),
            column: old.or(new)?.name.clone(),
            change,
            base: old.map(spelled),
            current: new.map(spelled),
        })
    };
    kept.chain(added).filter_map(change).collect()
}

pub async fn compare(session: &Session<'_>, pairs: &[Pair]) -> Attempt<Figures> {
    let all: Vec<_> = pairs.iter().filter_map(|pair| pair.tables().ok()).flatten().collect();
    let (catalog, mut failure) = (session.catalog(&all).await, None);
    let mut figures = Figures { tables: Vec::new(), changes: Vec::new() };
    for pair in pairs {
        let columns = |table| match catalog.get(table) {
            Some(Ok(columns)) if !columns.is_empty() => Ok(columns),
            Some(Err(error)) => Err(Stop::Failed(error.clone())),
            // A table that has not been built has not lost its columns.
            _ => Err(Stop::Unchecked(missing(table))),
        };
        let found = pair
            .tables()
            .map_err(Stop::Unchecked)
            .and_then(|[base, current]| Ok(changes(&pair.name, columns(base)?, columns(current)?)));
        let verdict = Verdict::of(found.as_ref().is_ok_and(|found| !found.is_empty()), found.is_ok());
        figures.tables.push(Compared { table: pair.name.clone(), verdict });
        match found {
            Ok(found) => figures.changes.extend(found),
            Err(Stop::Unchecked(why)) => session.missed(&pair.name, why),
            Err(Stop::Failed(error)) => session.missed(&pair.name, classed(failure.insert(error).clone())),
        }
    }
    figures.tables.sort_by_key(|table| std::cmp::Reverse(table.verdict));
    let verdicts: Vec<_> = figures.tables.iter().map(|table| table.verdict).collect();
    if let Some(error) = failure.filter(|_| verdicts.iter().all(|verdict| *verdict == Verdict::NotChecked)) {
        return Err(error.into());
    }
    let told = figures
        .changes
        .iter()
        .map(|change| format!("{}.{} {}", change.table, change.column, change.change.replace('_', " ")));
    let words = match (figures.changes.is_empty(), pairs.len()) {
        (true, _) => tally(&verdicts, "columns and types")?,
        (false, 1) => format!("{}.", some_of(told, 5)),
        (false, _) => format!("{}. {}", some_of(told, 5), tally(&verdicts, "columns and types")?),
    };
    Ok(Finding { is_different: !figures.changes.is_empty(), words, figures })
}
