//! A column that the SQL names and the warehouse no longer has.

use super::{Finding, inquiry::Inquiry, live::Live, nearest::nearest};
use crate::{
    error::{ErrorKind, Result},
    lineage::{ColumnAt, NodeAt, Tracer},
    sql::{name, tree},
};

/// A place at which the name is used, and the nodes that should supply it there.
struct Use {
    node: NodeAt,
    column: Option<ColumnAt>,
    suppliers: Vec<NodeAt>,
}

fn uses(tracer: &Tracer, nodes: &[NodeAt], alias: Option<&str>, wanted: &str) -> Vec<Use> {
    let mut found = Vec::new();
    for &node in nodes {
        for branch in tracer.branches(node).iter() {
            let in_columns = tracer.graph.columns_of(node).flat_map(|at| {
                let names = match &branch.expressions[at.column] {
                    Ok(expr) => expr.iter().flat_map(tree::columns_in).collect(),
                    // A copy whose source is gone from the node above most likely had the same name.
                    Err(_) => vec![(alias.map(str::to_owned), tracer.graph.column(at).name.clone())],
                };
                names.into_iter().map(move |name| (Some(at), name))
            });
            let in_filters = branch.query.iter().flat_map(|query| query.columns()).map(|name| (None, name));
            for (column, (used_alias, _)) in in_columns
                .chain(in_filters)
                .filter(|(_, (used_alias, name))| name == wanted && (alias.is_none() || used_alias.as_deref() == alias))
            {
                let inputs =
                    branch.inputs.iter().filter(|input| used_alias.as_ref().is_none_or(|alias| *alias == input.alias));
                found.push(Use { node, column, suppliers: inputs.map(|input| input.node).collect() });
            }
        }
    }
    found
}

fn lacks(live: &Live, node: NodeAt, wanted: &str) -> bool {
    live.columns(node).is_some_and(|columns| columns.iter().all(|column| column.name != wanted))
}

pub async fn search(inquiry: &Inquiry<'_>, subject: &str, finding: &mut Finding) -> Result<()> {
    let (graph, mut parts) = (inquiry.graph, name::split(subject).into_iter().rev().map(name::stored));
    let (wanted, alias) = (parts.next().unwrap_or_default(), parts.next());
    let uses = graph.trace(|tracer| {
        // A part passes a column on under an alias other than the one in the error.
        let (parts, nodes): (Vec<_>, Vec<_>) =
            inquiry.with_views_above().into_iter().partition(|at| graph.is_part(*at));
        let mut found = uses(tracer, &nodes, alias.as_deref(), &wanted);
        found.extend(uses(tracer, &parts, None, &wanted));
        found
    });
    let point_at = |used: &Use, finding: &mut Finding| {
        finding.trace.column = used
            .column
            .and_then(|at| graph.trace(|tracer| tracer.fed_by(inquiry.node, at)))
            .map(|at| graph.column(at).name.clone());
        finding.trace.raised_in = Some(inquiry.place(used.node, used.column));
    };
    let live = Live::read(inquiry, &inquiry.tables_read()).await.inspect_err(|_| {
        if let [only] = &uses[..] {
            point_at(only, finding);
        }
    })?;
    // The highest one is the cause: a broken view can make those below it look broken too.
    let broken = uses
        .iter()
        .filter(|used| !used.suppliers.is_empty() && used.suppliers.iter().all(|node| lacks(&live, *node, &wanted)));
    let Some(used) = broken.max_by_key(|used| {
        (uses.iter().position(|other| other.node == used.node), used.column.is_some(), std::cmp::Reverse(used.column))
    }) else {
        return in_own_table(inquiry, &live, &wanted, finding);
    };
    point_at(used, finding);
    let declared = used.suppliers.iter().find_map(|node| graph.column_named(*node, &wanted));
    let supplier = declared.map_or(used.suppliers[0], |at| at.node);
    match declared {
        Some(at) => inquiry.find_origins(&[at], finding),
        None if graph.nodes[supplier].is_source() && used.suppliers.len() == 1 => {
            finding.trace.origins = vec![format!("{}.{wanted}", inquiry.label(supplier))]
        }
        None => {}
    }
    let all = || live.columns(supplier).unwrap_or_default().iter().map(|column| &column.name);
    let new: Vec<&String> =
        all().filter(|name| graph.nodes[supplier].columns.iter().all(|known| known.name != **name)).collect();
    // A name that Coalesce does not know yet is the likeliest rename, however unlike it is.
    let renamed = nearest(&wanted, new.iter().copied())
        .or(new.first().copied().filter(|_| new.len() == 1))
        // Beside a column that Coalesce still lists, the others that it lists are no rename.
        .or_else(|| nearest(&wanted, all()).filter(|_| declared.is_none()));
    let (table, user) = (inquiry.label(supplier), finding.trace.raised_in.clone().unwrap_or_default());
    let fact = format!(
        "{table} has no column {wanted}{}",
        renamed.map(|name| format!(" (the nearest name is {name})")).unwrap_or_default()
    );
    finding.evidence.extend(live.evidence(supplier, format!("In the warehouse, {fact}.")));
    let remap = renamed.map_or("drop or replace it".to_owned(), |name| format!("if it became {name}, use that"));
    finding.fix = Some(format!("Restore {wanted} in {table}. Or resync that node's columns and, in {user}, {remap}."));
    (finding.trace.because, finding.trace.nearest_name, finding.confirmed, finding.is_edit) =
        (Some(fact), renamed.cloned(), true, true);
    Ok(())
}

/// The failed node's own table may lack a column that its definition has.
fn in_own_table(inquiry: &Inquiry, live: &Live, wanted: &str, finding: &mut Finding) -> Result<()> {
    let table = inquiry.label(inquiry.node);
    if inquiry.graph.column_named(inquiry.node, wanted).is_none() || !lacks(live, inquiry.node, wanted) {
        return Err(ErrorKind::NotFound.because(format!(
            "No table that the reader can see was found to lack {wanted} where it is used. It may be back, or be a wrong alias, or come from a template or overridden SQL."
        )));
    }
    let fact = format!("the table of {table} has no column {wanted}, though the node does");
    finding.evidence.extend(live.evidence(inquiry.node, format!("In the warehouse, {fact}.")));
    finding.fix = Some(format!(
        "The table was changed outside Coalesce, or a deploy stopped short. Add {wanted} back to it, or deploy {table} again."
    ));
    (finding.trace.column, finding.trace.because, finding.confirmed) = (Some(wanted.to_owned()), Some(fact), true);
    Ok(())
}
