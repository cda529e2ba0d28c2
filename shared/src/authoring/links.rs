//! Keeping a node's dependencies, aliases and column references in step with its SQL.
//! Only what an edit touched is worked out again.

use serde_json::{Value, json};

use super::{Draft, bad_input, impact::graph_of, naming::reference};
use crate::{
    coalesce::{Column, Definition, Id, Node},
    error::Result,
    lineage::{BranchSql, ColumnAt, Graph, holds_unknown},
    names::{self, Named},
    sql::{
        scan::{self, Kind, RefKind},
        template::{Reference, Template},
        tree,
    },
    text::{clip, some_of},
};

#[derive(PartialEq)]
struct Link {
    is_edge: bool,
    location: String,
    name: String,
}

impl Link {
    fn list_in<'a>(&self, branch: &'a mut Value) -> &'a mut Vec<Value> {
        Definition::list_in(branch, if self.is_edge { "dependencies" } else { "noLinkRefs" })
    }

    fn is(&self, entry: &Value) -> bool {
        entry["locationName"] == self.location && entry["nodeName"] == self.name
    }

    fn add_to(&self, branch: &mut Value) {
        let entries = self.list_in(branch);
        if !entries.iter().any(|entry| self.is(entry)) {
            entries.push(json!({"locationName": self.location, "nodeName": self.name}));
        }
    }
}

/// The SQL that Coalesce reads a branch's links from.
fn texts(node: &Node, position: usize) -> Vec<&str> {
    let Some(branch) = node.branches.get(position) else { return Vec::new() };
    let transforms = node.columns.iter().filter_map(|column| Some(&column.sources.get(position)?.transform));
    let custom = node.override_sql.then_some(&branch.custom_sql);
    [&branch.join, &node.cte].into_iter().chain(custom).chain(transforms).map(String::as_str).collect()
}

fn links(node: &Node, position: usize) -> Vec<Link> {
    let calls = texts(node, position).into_iter().flat_map(|text| scan::tables(text, &scan::tokens(text)));
    calls
        .filter_map(|table| table.call)
        .map(|call| Link {
            is_edge: call.kind != RefKind::NoLink,
            location: call.location.into(),
            name: call.name.into(),
        })
        .collect()
}

/// `before` is a blank node for one that is new.
pub async fn relink(draft: &mut Draft, before: &Node, definition: &mut Definition) -> Result<()> {
    let node = definition.node()?;
    check_side_texts(draft, before, &node)?;
    for position in (0..node.branches.len()).filter(|at| texts(before, *at) != texts(&node, *at)) {
        refuse_short_refs(&texts(&node, position))?;
        let branch = &mut definition.list_mut("sourceMapping")[position];
        set_dependencies(draft, &node, [links(before, position), links(&node, position)], branch)?;
        if before.branches.get(position).is_none_or(|old| old.join != node.branches[position].join) {
            set_aliases(draft, &node.branches[position].join, branch);
        }
    }
    let node = definition.node()?;
    let is_known =
        |column: &Column| before.columns.iter().any(|old| old.id == column.id && old.sources == column.sources);
    let is_as_it_was =
        node.branches == before.branches && node.columns.iter().all(|it| is_known(it) && !it.data_type.is_empty());
    if node.override_sql || node.is_source() || is_as_it_was {
        return Ok(());
    }
    let old_inputs = draft.read_inputs(before).await?;
    let inputs = draft.read_inputs(&node).await?;
    let graph = graph_of(inputs.iter().filter_map(|id| draft.node(id)).cloned().chain([node]));
    let lost: Vec<Id> = old_inputs.into_iter().filter(|id| !inputs.contains(id)).collect();
    graph.trace(|tracer| {
        let branches = tracer.branches(graph.nodes.len() - 1);
        let mut each = branches.iter().enumerate();
        each.try_for_each(|(position, sql)| {
            Referencing { graph: &graph, sql, position, before, lost: &lost }.set_all(draft, definition)
        })
    })
}

fn refuse_short_refs(texts: &[&str]) -> Result<()> {
    for text in texts {
        for tag in scan::tokens(text).into_iter().filter(|token| token.kind == Kind::Tag) {
            let named = Template::parse(&text[tag.at]).ok().and_then(|template| template.references().next());
            if let Some(Reference::Node { location: None, name }) = named {
                return Err(bad_input(format!(
                    "Coalesce needs the location too: write {{{{ ref('LOCATION', '{name}') }}}}."
                )));
            }
        }
    }
    Ok(())
}

fn set_dependencies(draft: &Draft, node: &Node, [old, new]: [Vec<Link>; 2], branch: &mut Value) -> Result<()> {
    for link in old.iter().filter(|link| !new.contains(link)) {
        link.list_in(branch).retain(|entry| !link.is(entry));
    }
    for link in new.iter().filter(|link| !old.contains(link)) {
        if link.is_edge && (&link.location, &link.name) == (&node.location, &node.name) {
            return Err(bad_input(format!("{} cannot depend on itself. Use {{{{ this }}}}.", node.label())));
        }
        check_is_there(draft, node, &link.location, &link.name)?;
        link.add_to(branch);
    }
    Ok(())
}

fn check_is_there(draft: &Draft, own: &Node, location: &str, name: &str) -> Result<()> {
    if (location, name) == (&own.location, &own.name) || draft.at(location, name).is_some() {
        return Ok(());
    }
    let near = names::pick(&format!("node in {}", draft.scope), &format!("{location}.{name}"), draft.nodes())?;
    Err(bad_input(format!("Coalesce matches a ref() exactly: write {}.", reference(near))))
}

/// Tests and options such as pre-SQL make no edges, but their refs must be there too.
fn check_side_texts(draft: &Draft, before: &Node, node: &Node) -> Result<()> {
    fn texts(node: &Node) -> Vec<&str> {
        node.tests
            .iter()
            .filter_map(|test| test.sql.as_deref())
            .chain(node.config.values().filter_map(Value::as_str))
            .collect()
    }
    for text in texts(node).into_iter().filter(|text| !texts(before).contains(text)) {
        refuse_short_refs(&[text])?;
        let calls = scan::tables(text, &scan::tokens(text)).into_iter().filter_map(|table| table.call);
        for call in calls.filter(|call| (call.location, call.name) != (&before.location, &before.name)) {
            check_is_there(draft, node, call.location, call.name)?;
        }
    }
    Ok(())
}

fn set_aliases(draft: &Draft, join: &str, branch: &mut Value) {
    let tokens = scan::tokens(join);
    let aliased = scan::tables(join, &tokens).into_iter().filter_map(|table| {
        let call = table.call?;
        Some((tokens[table.alias?].name()?.to_owned(), draft.at(call.location, call.name)?.id.0.clone()))
    });
    let mut aliases: serde_json::Map<_, _> = aliased.map(|(alias, id)| (alias, id.into())).collect();
    // A subquery can stand in for a node under its alias.
    let is_input = |id: &Value| {
        let mut inputs = scan::ref_calls(join).filter_map(|call| draft.at(call.location, call.name));
        inputs.any(|input| *id == *input.id)
    };
    for (alias, id) in branch["aliases"].as_object().into_iter().flatten() {
        if is_input(id) && tokens.iter().any(|token| token.name() == Some(alias)) {
            aliases.entry(alias).or_insert_with(|| id.clone());
        }
    }
    branch["aliases"] = aliases.into();
}

/// One branch of the edited node, which is the graph's last, with its inputs.
struct Referencing<'a> {
    graph: &'a Graph,
    sql: &'a BranchSql,
    position: usize,
    before: &'a Node,
    /// The nodes that it no longer reads.
    lost: &'a [Id],
}

impl Referencing<'_> {
    fn node(&self) -> &Node {
        &self.graph.nodes[self.graph.nodes.len() - 1]
    }

    fn set_all(&self, draft: &mut Draft, definition: &mut Definition) -> Result<()> {
        let (node, position) = (self.node(), self.position);
        let has_new_join =
            self.before.branches.get(position).is_none_or(|old| old.join != node.branches[position].join);
        if let Some(why) = self.sql.query.as_ref().err().filter(|_| has_new_join) {
            draft.warn(format!("The join of {} may not be valid: {why}. It is everything from FROM on.", node.name));
        }
        for (at, column) in node.columns.iter().enumerate() {
            let Some(source) = column.sources.get(position) else { continue };
            let old =
                self.before.columns.iter().find(|old| old.id == column.id).and_then(|old| old.sources.get(position));
            let is_edited = old.is_none_or(|old| old.transform != source.transform)
                || column.data_type.is_empty()
                || (source.references.is_empty() && old.is_some_and(|old| !old.references.is_empty()));
            let orphan = source.references.iter().find(|(node, _)| self.lost.contains(node));
            let inputs = match (source.transform.is_empty(), orphan) {
                (true, None) => continue,
                (true, Some(orphan)) => vec![self.successor(draft, &column.name, orphan)?],
                (false, _) if !is_edited && !has_new_join => continue,
                (false, _) => match self.inputs(draft, at, is_edited) {
                    Some(inputs) if is_edited || orphan.is_some() => inputs,
                    None if orphan.is_some() => Vec::new(),
                    _ => continue,
                },
            };
            let own = &mut definition.list_mut("columns")[at];
            let copied = self.sql.expression_of(at).and_then(|expr| self.sql.as_input(self.graph, expr));
            if let Some((_, copied)) = copied.filter(|_| column.data_type.is_empty()) {
                own["dataType"] = self.graph.column(copied).data_type.clone().into();
            }
            let reference =
                |at: &ColumnAt| json!({"nodeID": self.graph.nodes[at.node].id, "columnID": self.graph.column(*at).id});
            own["sources"][position]["columnReferences"] = inputs.iter().map(reference).collect();
        }
        Ok(())
    }

    /// The column that a plain copy reads now that its node has left the join.
    fn successor(&self, draft: &Draft, column: &str, (node, id): &(Id, Id)) -> Result<ColumnAt> {
        let old = draft.node(node).and_then(|node| node.columns.iter().find(|old| old.id == *id));
        let name = old.map_or(column, |old| &old.name);
        match self.sql.resolve(self.graph, &(None, name.to_owned()))[..] {
            [(_, only)] => Ok(only),
            _ => Err(bad_input(format!(
                "{column} copies {name} from a node that the new join does not read, and no single input has that \
                 column. Give {column} a transform, or drop it."
            ))),
        }
    }

    /// None when the transform cannot be read.
    fn inputs(&self, draft: &mut Draft, at: usize, is_edited: bool) -> Option<Vec<ColumnAt>> {
        let node = self.node();
        let label = format!("{}.{}", node.name, node.columns[at].name);
        let expr = match &self.sql.expressions[at] {
            Ok(expr) => expr.as_ref()?,
            Err(why) if is_edited => {
                let why = clip(why, 200);
                draft.warn(format!(
                    "The transform of {label} may not be valid: {why}. It is one expression, with no AS."
                ));
                return None;
            }
            Err(_) => return None,
        };
        if holds_unknown(expr) && is_edited {
            draft.gaps.add(format!("The transform of {label}"), "It holds a template that only Coalesce can render.");
        }
        let reads_only_nodes = self.sql.query.as_ref().is_ok_and(|query| query.table_count() == self.sql.inputs.len());
        if reads_only_nodes && !tree::has_subquery(expr) && !holds_unknown(expr) {
            for name in tree::columns_in(expr).iter().filter(|name| self.sql.resolve(self.graph, name).is_empty()) {
                let spelled = name.0.iter().chain([&name.1]).cloned().collect::<Vec<_>>().join(".");
                let tables = some_of(self.sql.inputs.iter().map(|input| &input.alias), 8);
                draft.warn(format!("{label} names {spelled}, which is no column of its inputs ({tables})."));
            }
        }
        let mut inputs = Vec::new();
        for (_, input) in self.sql.inputs_of(self.graph, expr) {
            inputs.extend((!inputs.contains(&input)).then_some(input));
        }
        Some(inputs)
    }
}

/// Records the `ref_no_link`s of a node whose other links are already there.
pub fn add_unlinked(node: &Node, definition: &mut Definition) {
    for (position, branch) in definition.list_mut("sourceMapping").iter_mut().enumerate() {
        links(node, position).iter().filter(|link| !link.is_edge).for_each(|link| link.add_to(branch));
    }
}
