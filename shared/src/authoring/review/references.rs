//! The rules that follow what a node names: other nodes, their columns, and the tables in its join.

use super::{Found, Rule, joins};
use crate::{
    checks::change::dangling,
    lineage::{BranchSql, Graph, NodeAt, holds_unknown},
    names::Named,
    sql::tree::{self, is_in},
};

/// Words that stand where a column could.
const NOT_COLUMNS: &str = "NEXTVAL LEVEL YEAR QUARTER MONTH WEEK DAY HOUR MINUTE SECOND";

pub fn review(graph: &Graph, nodes: &[NodeAt], found: &mut Found) {
    let mut outside = Vec::new();
    let (lost, unread) = dangling(graph, nodes, graph, |tracer, at, branches| {
        let (graph, owner) = (tracer.graph, tracer.graph.owner(at));
        for (position, branch) in branches.iter().enumerate() {
            outside.extend(outside_the_join(graph, at, position, branch).into_iter().map(|name| (owner, name)));
            let hides_sql = graph.nodes[at].branches[position].join.contains("{%");
            match joins::unjoined(tracer, branch) {
                tables if hides_sql && !tables.is_empty() => found.unread.push(owner),
                tables => found.add(Rule::JoinWithoutCondition, owner, tables),
            }
            if hides_sql || has_unparsed_transform(graph, at, position, branch) {
                found.unread.push(owner);
            }
        }
    });
    lost.into_iter().chain(outside).for_each(|(at, name)| found.add(Rule::BrokenReference, at, [name]));
    found.unread.extend(unread);
}

pub fn cycles(graph: &Graph, nodes: &[NodeAt], found: &mut Found) {
    let (all, mut may_be_in_one) = (Vec::from_iter(0..graph.nodes.len()), vec![true; graph.nodes.len()]);
    for at in [graph.inputs_first(&all), graph.readers_first(&all)].concat() {
        may_be_in_one[at] = false;
    }
    for &at in nodes.iter().filter(|at| may_be_in_one[**at]) {
        found.add(Rule::Cycle, at, graph.closing_a_cycle(at).map(|parent| graph.nodes[parent].label()));
    }
}

fn has_unparsed_transform(graph: &Graph, at: NodeAt, position: usize, branch: &BranchSql) -> bool {
    let transforms = graph.nodes[at].columns.iter().map(|column| column.sources.get(position));
    let mut parsed = transforms.zip(&branch.expressions);
    parsed.any(|(source, parsed)| parsed.is_err() && source.is_some_and(|source| !source.transform.is_empty()))
}

/// What the branch uses that nothing in its FROM can supply.
fn outside_the_join(graph: &Graph, at: NodeAt, position: usize, branch: &BranchSql) -> Vec<String> {
    let node = &graph.nodes[at];
    let join = &node.branches[position].join;
    let Some(query) = branch.query.as_ref().ok().filter(|_| !join.trim().is_empty() && !join.contains("{%")) else {
        return Vec::new();
    };
    let relations = query.relations();
    if relations.len() < query.table_count() {
        return Vec::new();
    }
    let has_columns = |node: NodeAt| !graph.nodes[node].columns.is_empty();
    let knows_every_column = branch.inputs.len() == relations.len()
        && branch.inputs.iter().all(|it| has_columns(it.node))
        && !query.renames_columns();
    // A type such as a date spine brings a FROM of its own, and has an option that names its column.
    let is_configured = |name: &str| {
        let mut options = node.config.values().filter_map(|value| value.as_str());
        options.any(|option| option.trim().trim_matches('"').eq_ignore_ascii_case(name))
    };
    let is_lost = |(alias, name): &tree::ColumnName| match alias {
        _ if is_in(NOT_COLUMNS, name)
            || name.starts_with('$')
            || name.starts_with("METADATA$")
            || holds_unknown(name) =>
        {
            false
        }
        Some(alias) => !relations.iter().any(|relation| relation.alias.eq_ignore_ascii_case(alias)),
        None => {
            knows_every_column
                && !is_configured(name)
                && graph.column_named(at, name).is_none()
                && branch.resolve(graph, &(None, name.clone())).is_empty()
        }
    };
    // A subquery or a lambda brings names of its own.
    let conditions = query.conditions();
    let expressions = branch.expressions.iter().flatten().flatten().chain(&conditions);
    let mut lost = Vec::new();
    for expr in expressions {
        let names: Vec<_> = tree::columns_in(expr).into_iter().filter(is_lost).collect();
        if !names.is_empty() && !tree::has_subquery(expr) && !expr.to_string().contains("->") {
            let spelled =
                |(alias, name): tree::ColumnName| alias.map_or(name.clone(), |alias| format!("{alias}.{name}"));
            lost.extend(names.into_iter().map(spelled));
        }
    }

    let copies =
        node.columns.iter().zip(&branch.expressions).filter(|(_, parsed)| knows_every_column && parsed.is_err());
    for source in copies.filter_map(|(column, _)| column.sources.get(position)).filter(|it| it.transform.is_empty()) {
        lost.extend(
            graph.referenced(source).into_iter().map(|from| format!("{} (not in the join)", graph.column_label(from))),
        );
    }
    lost
}
