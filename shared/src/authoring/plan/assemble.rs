//! Steps as nodes.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::{
    Notes, Request,
    naming::{first_free, prefixed},
    node_types::{DISTINCT, KnownFrom, NodeType},
    options,
    rows::{Form, Origin, Slot, Step},
    script::{Script, holds_tag},
    shape::{BranchShape, Shape, Shaper},
    tables::REF,
    target::{Setting, Target, is_safe_column},
    types::{Type, UNKNOWN},
};
use crate::{
    authoring::{draft::NEW, naming::reference},
    coalesce::{Branch, Column, ColumnSource, Id, Node},
    sql::name::Quoted,
};

/// A view would compute these afresh for each of its readers.
const VOLATILE: &str = "RANDOM UUID_STRING SEQ1 SEQ2 SEQ4 SEQ8 NEXTVAL SAMPLE TABLESAMPLE";

pub struct Assembly<'a> {
    pub setting: &'a Setting<'a>,
    pub script: &'a Script,
    pub target: &'a Target,
    pub notes: &'a mut Notes,
    pub nodes: Vec<Node>,
    /// For each step, its position among the nodes.
    pub placed: HashMap<usize, usize>,
}

impl Assembly<'_> {
    /// The last step is the target's.
    pub fn build(mut self, steps: &[Step], request: &Request) -> Vec<Node> {
        let (target, needed) = (self.target, self.needed(steps));
        let [.., last] = steps else { return Vec::new() };
        for (at, step) in steps.iter().enumerate() {
            match &step.cte {
                Some(cte) if needed.contains(&at) => {
                    let read = steps.iter().flat_map(|reader| self.script.tables_in(reader.rows.stretch.clone()));
                    let readings = read.filter(|origin| *origin == Origin::Step(at)).count();
                    self.add_step(at, step, cte, readings)
                }
                Some(cte) => self.notes.warn(format!("Nothing reads the CTE {cte}, so it gets no node.")),
                None => {}
            }
        }
        // A type that merges writes its own joins and columns around the node's, so the query gets a node before it.
        let is_copy = matches!(&last.rows.form, Form::Select(clauses) if clauses.is_bare && !clauses.is_distinct && !clauses.spans_rows)
            && last.rows.fields.iter().all(|field| field.copy_of.is_some());
        let shape = if target.node_type.is_general() || is_copy {
            self.shape(last, &target.node_type, &target.materialization)
        } else {
            let prefix = target.node_type.prefix.as_ref().map(|prefix| format!("{prefix}_")).unwrap_or_default();
            let origin = Origin::Step(steps.len() - 1);
            self.add_step(steps.len() - 1, last, target.name.strip_prefix(&prefix).unwrap_or(&target.name), 1);
            Shape::copy(origin, &self.node(origin).name, self.table(origin), last.names.len())
        };
        let mut node = self.new_node(target.name.clone(), &target.node_type, &target.materialization, last, shape);
        node.description = request.goal.clone().filter(|goal| !holds_tag(goal)).unwrap_or_default();
        options::apply(&request.config, &mut node, &target.node_type, &last.rows, self.notes);
        options::mark_key(&request.business_key, &mut node, &target.node_type, self.notes);
        options::add_system_columns(&mut node, &target.node_type, self.notes);
        self.nodes.push(node);
        self.nodes
    }

    /// The steps that the last one reads, however far back.
    fn needed(&self, steps: &[Step]) -> HashSet<usize> {
        let mut needed = HashSet::from([steps.len().saturating_sub(1)]);
        for (at, step) in steps.iter().enumerate().rev() {
            if needed.contains(&at) {
                let tables = self.script.tables_in(step.rows.stretch.clone());
                needed.extend(tables.filter_map(|origin| if let Origin::Step(at) = origin { Some(at) } else { None }));
            }
        }
        needed
    }

    /// A view where the type allows one: like a CTE it stores nothing, and converts nothing to a declared type.
    fn add_step(&mut self, at: usize, step: &Step, subject: &str, readings: usize) {
        let (target, node_type) = (self.target, &self.target.step_type);
        let is_union = matches!(step.rows.form, Form::Union { .. });
        let has_null = step.rows.fields.iter().any(|field| field.value.data_type == Type::Null);
        let is_volatile = self.script.has_keyword(step.rows.stretch.clone(), VOLATILE);
        let may_change = self.script.may_change_when_stored(step.rows.stretch.clone());
        let wanted = match node_type.unions_as.first() {
            _ if is_volatile && target.materialization != "view" => "table",
            // Tables between the sources and a view would make it stale.
            Some(only)
                if is_union
                    && !has_null
                    && !may_change
                    && node_type.unions_as.len() == 1
                    && target.materialization != "view" =>
            {
                only
            }
            _ => "view",
        };
        let materialization = if node_type.can_be(wanted) { wanted } else { node_type.usual_materialization() };
        let prefix = node_type.prefix.as_deref().unwrap_or("STG");
        let choices = [prefixed(prefix, subject), prefixed(prefix, &format!("{}_{subject}", target.name))];
        let name = first_free(choices, |name| {
            name == target.name || self.setting.has_node_called(name) || self.nodes.iter().any(|node| node.name == name)
        });
        if may_change && materialization == "table" && step.cte.is_some() {
            self.notes.warn(format!(
                "The CTE {subject} is stored, so a quotient gets 12 decimal places and a collation is lost. Cast them there if later SQL depends on that."
            ));
        }
        if is_volatile && materialization == "view" && readings > 1 {
            self.notes.ask(format!(
                "The CTE {subject} gives other values each time, and as a view each of its {readings} readings would differ. Can the target be a table?"
            ));
        }
        if has_null && materialization == "table" && step.cte.is_some() {
            self.notes
                .ask(format!("The CTE {subject} has a column that is always NULL. Of which type? Write NULL::TYPE."));
        }
        let node = self.new_node(name, node_type, materialization, step, self.shape(step, node_type, materialization));
        self.placed.insert(at, self.nodes.len());
        self.nodes.push(node);
    }

    fn node(&self, origin: Origin) -> &Node {
        match origin {
            Origin::Node(at) => &self.setting.graph.nodes[at],
            Origin::Step(step) => &self.nodes[self.placed[&step]],
        }
    }

    fn column(&self, (origin, column): Slot) -> &Column {
        &self.node(origin).columns[column]
    }

    fn table(&self, origin: Origin) -> String {
        reference(self.node(origin))
    }

    fn shape(&self, step: &Step, node_type: &NodeType, materialization: &str) -> Shape {
        let has_unions = node_type.unions_as.iter().any(|known| known == materialization);
        Shaper {
            script: self.script,
            table: &|origin| self.table(origin),
            has_unions,
            has_distinct: node_type.has(DISTINCT),
        }
        .shape(step)
    }

    fn new_node(
        &mut self,
        name: String,
        node_type: &NodeType,
        materialization: &str,
        step: &Step,
        shape: Shape,
    ) -> Node {
        let id = Id(format!("{NEW}{}", self.nodes.len() + 1));
        self.review(&name, node_type, materialization, step, &shape);
        let column = |(at, name): (usize, &String)| {
            let data_type = &step.rows.fields[at].value.data_type;
            let sources: Vec<_> = shape.branches.iter().filter_map(|branch| branch.sources.get(at)).collect();
            let copied = sources.first().filter(|(transform, _)| transform.is_empty());
            let copied = copied.and_then(|(_, inputs)| inputs.first()).map(|slot| self.column(*slot));
            let source = |(transform, inputs): &&(String, BTreeSet<Slot>)| ColumnSource {
                transform: transform.clone(),
                references: inputs
                    .iter()
                    .map(|slot| (self.node(slot.0).id.clone(), self.column(*slot).id.clone()))
                    .collect(),
            };
            let declared =
                copied.map(|column| &column.data_type).filter(|declared| Type::parse(declared) == *data_type);
            Column {
                id: Id(format!("{id}:{}", at + 1)),
                name: name.clone(),
                data_type: match data_type {
                    Type::Unknown(_) if materialization == "view" => UNKNOWN.to_owned(),
                    _ => declared.cloned().unwrap_or_else(|| data_type.to_string()),
                },
                nullable: true,
                description: copied.map(|column| column.description.clone()).unwrap_or_default(),
                sources: sources.iter().map(source).collect(),
                ..Column::default()
            }
        };
        let is_multisource = shape.branches.len() > 1;
        let branch = |(number, branch): (usize, &BranchShape)| {
            let mut seen = HashSet::new();
            let reads = branch.reads.iter().filter(|origin| seen.insert(**origin)).map(|origin| self.node(*origin));
            Branch {
                name: if is_multisource { format!("{name}_{number}") } else { name.clone() },
                join: branch.join.clone(),
                dependencies: reads.map(|node| (node.location.clone(), node.name.clone())).collect(),
                aliases: branch
                    .aliases
                    .iter()
                    .map(|(alias, origin)| (alias.clone(), self.node(*origin).id.clone()))
                    .collect(),
                custom_sql: String::new(),
            }
        };
        Node {
            columns: step.names.iter().enumerate().map(column).collect(),
            branches: (1..).zip(&shape.branches).map(branch).collect(),
            config: options::needed(node_type, materialization, &shape),
            location: self.target.location.clone(),
            node_type: node_type.id.clone(),
            materialization: Some(materialization.to_owned()),
            is_multisource,
            id,
            name,
            ..Node::default()
        }
    }

    /// Notes what is unsettled about a node, or worth knowing.
    fn review(&mut self, name: &str, node_type: &NodeType, materialization: &str, step: &Step, shape: &Shape) {
        let owner = step.cte.as_ref().map_or("the result".to_owned(), |cte| format!("the CTE {cte}"));
        if step.rows.is_open && self.notes.questions.is_empty() {
            self.notes.ask(format!("Which columns does {owner} have? They depend on the data or on a function, so list them in place of the star."));
        }
        let mut texts = shape.branches.iter().flat_map(|it| it.sources.iter().map(|(text, _)| text).chain([&it.join]));
        if self.notes.questions.is_empty() && texts.any(|text| text.contains(&format!("{}.", Quoted(REF)))) {
            self.notes
                .ask(format!("A ref() in {owner} does not stand for a table. Can that name be written out in full?"));
        }
        let asked_before = self.notes.questions.clone();
        for (field, column) in step.rows.fields.iter().zip(&step.names) {
            let reason = match &field.value.data_type {
                // Answering for an earlier node answers for this one.
                Type::Unknown(Some(reason)) => {
                    Some(&**reason).filter(|it| !asked_before.iter().any(|asked| asked.contains(it)))
                }
                Type::Unknown(None) if asked_before.is_empty() => Some("nothing declares it"),
                _ => None,
            };
            if let Some(reason) = reason.filter(|_| materialization == "view") {
                self.notes.warn(format!(
                    "{column} in {owner} is declared {UNKNOWN}, since {reason}. A view stores nothing, so its values are not affected."
                ));
            } else if let Some(reason) = reason {
                self.notes.ask(format!(
                    "What is the type of {column} in {owner}? It cannot be inferred: {reason}. Cast it there, as (…)::TYPE, to a type that holds all of its values."
                ));
            }
            if !is_safe_column(column) {
                self.notes.ask(format!(
                    "Coalesce cannot quote the column name {column} of {owner}. What should it be called?"
                ));
            }
        }
        if node_type.nodes == 0 {
            let risk = match node_type.known_from {
                KnownFrom::Nothing => "Nothing is known of it: check that it is installed, and which options it needs",
                _ if node_type.is_disabled => "It may have to be enabled in the build settings first",
                _ => "Check that it is the one that your team wants",
            };
            self.notes.warn(format!(
                "No node in {} has the type {}, so it has never been used there. {risk}.",
                self.setting.place, node_type.id
            ));
        }
        if materialization.contains("dynamic") && step.cte.is_none() {
            self.notes.warn(format!("{name} is a dynamic table: check its warehouse and lag, which `config` sets."));
        }
    }
}
