//! Tables in a FROM that no condition ties to the others.

use crate::{
    lineage::{BranchSql, Tracer, holds_unknown},
    sql::{node_query::Relation, tree},
};

/// Which tables are tied together, by their positions in FROM.
struct Groups(Vec<usize>);

impl Groups {
    fn tie(&mut self, tables: &[usize]) {
        let merged: Vec<usize> = tables.iter().map(|table| self.0[*table]).collect();
        self.0.iter_mut().filter(|group| merged.contains(group)).for_each(|group| *group = merged[0]);
    }
}

/// Their aliases. Where it is unclear which table a name is from, it counts as from any.
pub fn unjoined(tracer: &Tracer, branch: &BranchSql) -> Vec<String> {
    let Ok(query) = &branch.query else { return Vec::new() };
    let (graph, relations) = (tracer.graph, query.relations());
    let position = |alias: &str| relations.iter().position(|relation| relation.alias.eq_ignore_ascii_case(alias));
    let all: Vec<usize> = (0..relations.len()).collect();
    let mut groups = Groups(all.clone());
    for condition in query.join_conditions().iter().flat_map(tree::conjuncts) {
        let tables_of = |name: &tree::ColumnName| {
            let inputs = branch.resolve(graph, name).into_iter().map(|(input, _)| branch.inputs[input].alias.as_str());
            let found: Vec<usize> = inputs.chain(name.0.as_deref()).filter_map(position).collect();
            if found.is_empty() { all.clone() } else { found }
        };
        let mut names = tree::columns_in(condition);
        if tree::has_subquery(condition) {
            // A subquery's names are those of its own tables, unless they give an alias from outside.
            let outer = tree::columns_outside_subqueries(condition);
            names = names
                .into_iter()
                .filter(|name| holds_unknown(&name.1) || name.0.as_deref().and_then(position).is_some())
                .chain(outer)
                .collect();
        }
        if names.iter().any(|(_, name)| holds_unknown(name)) {
            groups.tie(&all);
        } else if names.len() > 1 {
            groups.tie(&names.iter().flat_map(tables_of).collect::<Vec<_>>());
        }
    }
    // What follows parses the inputs too, and is seldom needed.
    if groups.0.iter().all(|group| *group == groups.0[0]) {
        return Vec::new();
    }
    let is_one_row = |relation: &Relation| {
        let input = branch.inputs.iter().find(|input| input.alias == relation.alias);
        input.is_some_and(|input| matches!(&tracer.branches(input.node)[..], [only] if makes_one_row(only)))
    };
    let needing = query.aliases_needing_a_condition();
    for (at, relation) in relations.iter().enumerate().skip(1) {
        if !needing.contains(&relation.alias) || is_one_row(relation) {
            // A table function belongs to the tables that it is given.
            let given: Vec<usize> =
                relation.arguments.iter().filter_map(|(alias, _)| position(alias.as_deref()?)).collect();
            groups.tie(&if given.is_empty() { vec![at - 1, at] } else { [given, vec![at]].concat() });
        }
    }
    if relations.len() > 1 && is_one_row(&relations[0]) {
        groups.tie(&[0, 1]);
    }
    let apart = relations.iter().zip(&groups.0).filter(|(_, group)| **group != groups.0[0]);
    apart.map(|(relation, _)| relation.alias.clone()).collect()
}

fn makes_one_row(branch: &BranchSql) -> bool {
    branch.query.as_ref().is_ok_and(|query| {
        query.table_count() == 0 || (branch.is_grouped() && !query.has_group_by() && !branch.groups_by_columns())
    })
}
