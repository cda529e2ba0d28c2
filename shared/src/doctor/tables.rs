//! Whether the reader's role sees the tables of one environment's nodes.

use std::collections::{BTreeMap, HashSet};

use futures::{StreamExt, stream};

use super::{Check, Exam, coalesce::usual_environment, snowflake::GRANT_HELP};
use crate::{
    coalesce::NodeHome,
    error::ErrorKind,
    snowflake::catalog::Match,
    sql::name::TableName,
    text::{counted, some_of},
};

pub const NAME: &str = "snowflake.tables";
const SCHEMAS_AT_ONCE: usize = 8;

pub async fn check(exam: &Exam) -> Check {
    let nodes = async {
        let environment = usual_environment(exam).await?;
        let nodes = exam.cx.coalesce.nodes(&NodeHome::Environment(environment.id.clone()), false, None).all().await?;
        Ok((environment, nodes))
    };
    let (environment, mut nodes) = match exam.in_time(nodes).await {
        Ok(found) => found,
        Err(_) => return Check::not_checked(NAME, "Coalesce did not list the nodes whose tables it should see."),
    };
    let mut schemas = BTreeMap::<(String, String), Vec<TableName>>::new();
    for node in &mut nodes.items {
        node.place_by(environment.current_mappings.as_ref());
        if let Some(table) = node.table_name() {
            schemas.entry((table.database.clone(), table.schema.clone())).or_default().push(table);
        }
    }
    let looks = schemas.iter().map(async |((database, schema), expected)| {
        let found = exam.in_time(exam.cx.snowflake.tables(database, &Match::Name(schema.clone()), &Match::Any)).await;
        (format!("{database}.{schema}"), expected, found)
    });
    let (mut blind, mut unseen, mut unread) = (Vec::new(), Vec::new(), Vec::new());
    for (schema, expected, found) in stream::iter(looks).buffered(SCHEMAS_AT_ONCE).collect::<Vec<_>>().await {
        match found {
            Ok((found, _)) if found.is_empty() => blind.push(schema),
            Ok((found, _)) => {
                let found: HashSet<String> = found.into_iter().map(|table| table.name.name).collect();
                unseen.extend(expected.iter().filter(|table| !found.contains(&table.name)).map(TableName::readable));
            }
            Err(error) if error.kind == ErrorKind::SqlFailed && error.message.contains("not authorized") => {
                blind.push(schema)
            }
            Err(error) => unread.push(format!("{schema}: {error}")),
        }
    }
    let (place, total) = (&environment.name, schemas.values().map(Vec::len).sum::<usize>());
    if !blind.is_empty() {
        let finding = format!("The role sees nothing in {}, where {place} has nodes.", some_of(blind, 10));
        return Check::fault(
            NAME,
            finding,
            format!("Grant USAGE on the database and schema, and SELECT on what is in it. {GRANT_HELP}"),
        );
    }
    if !unseen.is_empty() {
        // Some node types make no table, a source's may have another name, and Snowflake does not tell missing from hidden.
        unread.push(format!("Hidden from the role, or not there under the node's name: {}.", some_of(unseen, 10)));
    }
    unread.extend(nodes.gaps.iter().map(|gap| format!("{}: {}", gap.what, gap.why)));
    match total {
        0 => Check::not_checked(NAME, format!("{place} has no deployed node yet.")),
        _ if unread.is_empty() => Check::ok(NAME, format!("The role sees all {} of {place}.", counted(total, "table"))),
        _ => Check::not_checked(NAME, format!("Not all {} of {place} were seen.", counted(total, "table")))
            .with_details(unread),
    }
}
