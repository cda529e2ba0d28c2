//! New nodes: from predecessors, or as a plan has them.

use std::collections::BTreeMap;

use serde_json::json;

use super::{
    Draft, bad_input, columns,
    edit::{self, NodeEdit},
    links,
    naming::{aliased_reference, checked_name},
    plan::{self, Request, node_types::by_frequency},
};
use crate::{
    coalesce::{Branch, Column, ColumnSource, Definition, Id, Node},
    error::Result,
    names::{self, Named},
    text::some_of,
};

/// The API's form of a node that does not exist yet. What it leaves out comes from the node's type.
fn definition_of(node: &Node) -> Definition {
    let column = |column: &Column| {
        let source = |source: &ColumnSource| {
            let references = source.references.iter().map(|(node, column)| json!({"nodeID": node, "columnID": column}));
            json!({"transform": source.transform, "columnReferences": references.collect::<Vec<_>>()})
        };
        let mut wire = columns::blank(&column.id, &column.name, 0);
        (wire["dataType"], wire["nullable"]) = (column.data_type.clone().into(), column.nullable.into());
        (wire["description"], wire["sources"]) =
            (column.description.clone().into(), column.sources.iter().map(source).collect());
        if column.is_key {
            wire["isBusinessKey"] = true.into();
        }
        for (name, value) in &column.settings {
            wire[name] = serde_json::from_str(value).unwrap_or_default();
        }
        wire
    };
    let branch = |branch: &Branch| {
        let dependencies =
            branch.dependencies.iter().map(|(location, name)| json!({"locationName": location, "nodeName": name}));
        json!({
            "name": branch.name,
            "join": {"joinCondition": branch.join},
            "dependencies": dependencies.collect::<Vec<_>>(),
            "aliases": branch.aliases.iter().cloned().collect::<BTreeMap<_, _>>(),
            "noLinkRefs": [],
            "customSQL": {"customSQL": branch.custom_sql},
        })
    };
    let mut definition = json!({
        "id": node.id,
        "name": node.name,
        "nodeType": node.node_type,
        "description": node.description,
        "isMultisource": node.is_multisource,
        "overrideSQL": node.override_sql,
        "config": node.config,
        "metadata": {
            "cteString": node.cte,
            "columns": node.columns.iter().map(column).collect::<Vec<_>>(),
            "sourceMapping": node.branches.iter().map(branch).collect::<Vec<_>>(),
        },
    });
    if let Some(kind) = &node.materialization {
        definition["materializationType"] = kind.clone().into();
    }
    Definition(definition)
}

/// Plans on the workspace as it is now, and adds the plan's nodes. `reviewed` are those that the caller was shown.
pub async fn pipeline(draft: &mut Draft, request: Request, reviewed: Option<&[Node]>) -> Result<()> {
    let plan = plan::plan(&draft.cx, &draft.scope, &draft.index, request).await?;
    if !plan.open_questions.is_empty() {
        let questions: Vec<_> = plan.open_questions.iter().map(|question| format!("\n- {question}")).collect();
        return Err(bad_input(format!(
            "Nothing is created while a question is open. Ask the user, and give the answers to plan_pipeline.{}",
            questions.concat()
        )));
    }
    let forms =
        |nodes: &[Node]| nodes.iter().map(|node| (node.location.clone(), definition_of(node))).collect::<Vec<_>>();
    if reviewed.is_some_and(|reviewed| forms(reviewed) != forms(&plan.nodes)) {
        return Err(bad_input(format!(
            "The nodes of {0} are not those that the plan was made from. Call plan_pipeline again on {0}.",
            draft.scope
        )));
    }
    plan.warnings.into_iter().for_each(|warning| draft.warn(warning));
    for node in &plan.nodes {
        let mut definition = definition_of(node);
        draft.locate(&mut definition, &node.location)?;
        links::add_unlinked(node, &mut definition);
        draft.create(definition, true)?;
    }
    Ok(())
}

/// A node that copies its predecessors' columns, with `edit` applied to it.
pub async fn from_predecessors(
    draft: &mut Draft,
    node_type: &str,
    predecessors: &[String],
    edit: &NodeEdit,
) -> Result<()> {
    let name = checked_name("node", edit.name.as_deref().ok_or_else(|| bad_input("Give the new node a `name`."))?)?;
    let node_type = known_type(draft, node_type)?;
    let ids = predecessors.iter().map(|wanted| draft.pick(wanted)).collect::<Result<Vec<_>>>()?;
    draft.read(ids.clone()).await?;
    let inputs: Vec<Node> = ids.iter().filter_map(|id| draft.node(id)).cloned().collect();
    let join = match (&edit.join, &inputs[..]) {
        (Some(join), _) => join.trim().to_owned(),
        (None, []) => String::new(),
        (None, [only]) => format!("FROM {}", aliased_reference(only)),
        (None, several) => {
            let tables: Vec<_> = several.iter().map(aliased_reference).collect();
            return Err(bad_input(format!(
                "Say how the predecessors join: join=\"FROM {} ON …\".",
                tables.join(" JOIN ")
            )));
        }
    };
    let branches = vec![Branch { name: name.clone(), join, ..Branch::default() }];
    let mut node = Node { id: Id(draft.new_id()), name, node_type, branches, ..Node::default() };
    copy_columns(draft, &inputs, &mut node);
    let mut definition = definition_of(&node);
    let location = edit.location.clone().or_else(|| usual_location(draft, &node.node_type));
    draft.locate(&mut definition, &location.ok_or_else(|| bad_input("Give the new node a `location`."))?)?;
    edit.apply(draft, &mut definition).await?;
    links::relink(draft, &Node::default(), &mut definition).await?;

    let node = definition.node()?;
    edit::check_columns(&Node::default(), &node)?;
    let is_read = |input: &&Node| node.branches[0].dependencies.contains(&(input.location.clone(), input.name.clone()));
    if let Some(unread) = inputs.iter().find(|input| !is_read(input)) {
        return Err(bad_input(format!(
            "The join does not read the predecessor {}. Name it as {}.",
            unread.label(),
            aliased_reference(unread)
        )));
    }
    if node.node_type == "Dimension" && !node.columns.iter().any(|column| column.is_key) {
        return Err(bad_input("A Dimension needs a business key: columns: [{name, business_key: true}]."));
    }
    draft.create(definition, true)
}

fn known_type(draft: &mut Draft, wanted: &str) -> Result<String> {
    let used = draft.in_use(|node| &node.node_type);
    let built_in = ["Source", "Stage", "persistentStage", "View", "Dimension", "Fact"].map(String::from);
    let found = [&used[..], &built_in].into_iter().find_map(|known| names::matches(wanted, known).pop().cloned());
    let node_type = found.unwrap_or_else(|| wanted.trim().to_owned());
    if node_type == "Source" {
        return Err(bad_input("A source is added in Coalesce's app, which reads its columns from the warehouse."));
    }
    if !used.contains(&node_type) {
        draft.warn(format!(
            "No node here has the type {node_type}, so it may not be installed. In use: {}.",
            some_of(used, 12)
        ));
    }
    Ok(node_type)
}

/// Where most nodes of the type are.
fn usual_location(draft: &Draft, node_type: &str) -> Option<String> {
    let alike = draft.nodes().filter(|node| node.node_type == node_type);
    by_frequency(alike.map(|node| node.location.as_str())).into_iter().next()
}

fn copy_columns(draft: &mut Draft, inputs: &[Node], node: &mut Node) {
    let mut repeated = Vec::new();
    for (input, column) in inputs.iter().flat_map(|input| input.columns.iter().map(move |column| (input, column))) {
        // These types make such columns themselves.
        if ["Dimension", "Fact", "persistentStage"].contains(&&*node.node_type)
            && column.settings.iter().any(|(name, _)| name.starts_with("isSystem"))
        {
            continue;
        }
        if node.columns.iter().any(|known| known.name == column.name) {
            repeated.push(format!("{}.{}", input.name, column.name));
            continue;
        }
        let references = vec![(input.id.clone(), column.id.clone())];
        node.columns.push(Column {
            id: Id(draft.new_id()),
            name: column.name.clone(),
            data_type: column.data_type.clone(),
            // An outer join makes nulls of any column.
            nullable: column.nullable || inputs.len() > 1,
            description: column.description.clone(),
            sources: vec![ColumnSource { transform: String::new(), references }],
            ..Column::default()
        });
    }
    if !repeated.is_empty() {
        draft.warn(format!("Left out, since an earlier predecessor has the name: {}.", some_of(repeated, 20)));
    }
}
