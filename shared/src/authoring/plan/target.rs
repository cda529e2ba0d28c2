//! What the last node is to be: its name, location, type and column names.

use super::{
    Notes, Request,
    naming::{distinct_names, first_free, prefixed},
    node_types::{self, KnownFrom, NodeType, Ranked, Wishes, by_frequency},
    rows::{Form, Rows},
    script::holds_tag,
    tables::object_name,
    wrapper::Wrapper,
};
use crate::{
    authoring::naming::is_safe,
    coalesce::Node,
    error::{ErrorKind, Result},
    lineage::Graph,
    names::{self, Named},
    sql::name,
    text::{clip, some_of},
};

/// A field of the node and not of its config, but callers set it with the options.
pub const MATERIALIZATION: &str = "materializationType";
const TYPES_SHOWN: usize = 4;

/// The nodes, types and locations that a plan is made among.
pub struct Setting<'a> {
    pub graph: &'a Graph,
    pub place: &'a str,
    pub types: &'a [NodeType],
    /// Those that are mapped, each with its schema. Locations that hold nodes are in the graph.
    pub locations: Vec<(String, String)>,
}

pub struct Target {
    pub name: String,
    pub location: String,
    pub node_type: NodeType,
    pub materialization: String,
    /// The type of the nodes before it.
    pub step_type: NodeType,
    pub ranking: Vec<Ranked>,
}

impl Setting<'_> {
    pub fn has_node_called(&self, name: &str) -> bool {
        self.graph.nodes.iter().any(|node| node.name.eq_ignore_ascii_case(name))
    }

    /// `subject` is what to name it after when nobody gave a name.
    pub fn target(
        &self,
        request: &Request,
        wrapper: &Wrapper,
        rows: &Rows,
        subject: &str,
        notes: &mut Notes,
    ) -> Result<Target> {
        let given: Vec<String> = match &request.target_name {
            Some(typed) => name::split(typed).into_iter().map(name::stored).collect(),
            None => wrapper.name.clone(),
        };
        let asked_as =
            request.config.get(MATERIALIZATION).map(|value| value.as_str().unwrap_or_default().to_lowercase());
        let wishes = Wishes {
            materialization: asked_as.as_deref().or(wrapper.materialization),
            has_union: matches!(rows.form, Form::Union { .. }),
            is_distinct: matches!(&rows.form, Form::Select(clauses) if clauses.is_distinct),
            has_business_key: !request.business_key.is_empty(),
            goal: request.goal.as_deref().unwrap_or_default(),
            name: given.last().map_or("", |name| name),
        };
        let ranking = node_types::ranked(self.types, &wishes);
        let node_type = match &request.node_type {
            Some(wanted) => self.node_type(wanted, wishes.materialization, notes)?,
            None => ranking.first().map(|best| best.0.clone()).unwrap_or_default(),
        };
        let materialization = wishes.materialization.unwrap_or(node_type.usual_materialization()).to_owned();
        if wishes.materialization.is_some() && !node_type.can_be(&materialization) {
            notes.ask(format!(
                "A {} node is not known to be a {}. Should it have another `node_type`, or config.{MATERIALIZATION} {}?",
                node_type.id,
                clip(&materialization, 40),
                node_type.materializations.join(" or ")
            ));
        }
        let general = node_types::ranked(self.types, &Wishes::default()).into_iter().find(|(it, _)| it.is_general());
        let is_understood = node_type.is_general() && node_type.known_from != KnownFrom::Nothing;
        let step_type = general.filter(|_| !is_understood).map_or(&node_type, |best| best.0).clone();
        let schema = [&given, &wrapper.name].into_iter().find_map(|parts| parts.iter().rev().nth(1));
        let location = self.location(request.location.as_ref(), schema, &node_type, notes);
        let named = [&given, &wrapper.name].into_iter().find_map(|parts| parts.iter().rev().nth(2));
        let mapped = self.graph.nodes.iter().find(|node| node.location == location && !node.database.is_empty());
        if let Some((named, node)) =
            named.zip(mapped).filter(|(named, node)| !node.database.eq_ignore_ascii_case(named))
        {
            notes.warn(format!(
                "The target is not built in {named}: in {}, the location {location} is {}.{}.",
                self.place, node.database, node.schema
            ));
        }
        let name = match given.last() {
            Some(name) => self.checked(name, &location, notes)?,
            None => {
                let base = prefixed(node_type.prefix.as_deref().unwrap_or("STG"), subject);
                let name = first_free([base], |name| self.has_node_called(name));
                notes.warn(format!("No `target_name` was given, so the last node is called {name}."));
                name
            }
        };
        let shown = ranking.into_iter().enumerate().filter(|(at, (it, _))| *at < TYPES_SHOWN || it.id == node_type.id);
        let ranking = shown.map(|(_, (_, ranked))| ranked).collect();
        Ok(Target { name, location, node_type, materialization, step_type, ranking })
    }

    fn node_type(&self, wanted: &str, materialization: Option<&str>, notes: &mut Notes) -> Result<NodeType> {
        if wanted.eq_ignore_ascii_case("source") {
            return Err(
                ErrorKind::BadInput.because("A Source node holds no query. Leave `node_type` out to see the choices.")
            );
        }
        let by_id = self.types.iter().find(|it| it.id == wanted);
        let why = match by_id.map_or_else(|| names::pick("node type", wanted, self.types), Ok) {
            Ok(known) => return Ok(known.clone()),
            Err(why) => why,
        };
        // The ids of a package's types and of custom ones, which no list shows until a node has them.
        if !wanted.contains(":::")
            && !wanted.bytes().all(|byte| byte.is_ascii_digit())
            && !["Hub", "Link", "Satellite"].contains(&wanted)
        {
            notes.ask(format!("Which node type is meant? {why} Give any other by its id, such as PACKAGE:::188."));
        }
        let materializations = vec![materialization.unwrap_or("table").to_owned()];
        Ok(NodeType { id: wanted.to_owned(), name: wanted.to_owned(), materializations, ..NodeType::default() })
    }

    fn location(
        &self,
        given: Option<&String>,
        schema: Option<&String>,
        node_type: &NodeType,
        notes: &mut Notes,
    ) -> String {
        let placed = self.graph.nodes.iter().map(|node| (&node.location, &node.schema));
        let places = placed.chain(self.locations.iter().map(|(location, schema)| (location, schema)));
        let known = by_frequency(places.clone().map(|(location, _)| location.as_str()));
        let usual = |is_like: &dyn Fn(&Node) -> bool| {
            by_frequency(self.graph.nodes.iter().filter(|node| is_like(node)).map(|node| node.location.as_str()))
                .into_iter()
                .next()
        };
        let question = match (given, schema) {
            (Some(given), _) => match (names::pick("location", given, &known), name::unquote(given)) {
                (Ok(found), _) => return found.clone(),
                (_, Some(insisted)) if is_safe(&insisted) => return insisted,
                (Err(why), _) => format!("{why} For one that holds no node yet, put its name in double quotes."),
            },
            (None, Some(schema)) => {
                let fitting = places
                    .filter(|(location, mapped)| [location, mapped].iter().any(|it| it.eq_ignore_ascii_case(schema)));
                match &by_frequency(fitting.map(|(location, _)| location.as_str()))[..] {
                    [only] => return only.clone(),
                    _ => format!("No one location is the schema {schema}. Set `location`: {}.", some_of(&known, 12)),
                }
            }
            (None, None) => {
                let only = known.first().filter(|_| known.len() == 1).cloned();
                let habit =
                    || usual(&|node| node.node_type == node_type.id).or_else(|| usual(&|node| !node.is_source()));
                match node_type.location.clone().or_else(habit).or(only) {
                    Some(location) => return location,
                    None => format!("Set `location`. Those known are: {}.", some_of(&known, 12)),
                }
            }
        };
        notes.ask(format!("In which storage location should the nodes go? {question}"));
        given.or(schema).cloned().unwrap_or_default()
    }

    fn checked(&self, name: &str, location: &str, notes: &mut Notes) -> Result<String> {
        if !is_safe(name) {
            return Err(ErrorKind::BadInput.because(format!(
                "'{}' cannot be a node's name. Set `target_name` to at most 255 characters, with no quotes, braces or backslashes.",
                clip(name, 60)
            )));
        }
        for node in self
            .graph
            .nodes
            .iter()
            .filter(|node| object_name(node).eq_ignore_ascii_case(name) || node.name.eq_ignore_ascii_case(name))
        {
            let is_same_schema = |other: &Node| {
                other.location == location
                    && !node.schema.is_empty()
                    && (&other.database, &other.schema) == (&node.database, &node.schema)
            };
            match node.location == location || self.graph.nodes.iter().any(is_same_schema) {
                true => notes.ask(format!(
                    "{} already has the name {name} there, and a plan only adds nodes. What should the new one be called? \
                     Set `target_name`, or change that node with edit_node.",
                    node.label()
                )),
                false => notes.warn(format!("{} has the same name in another location.", node.label())),
            }
        }
        Ok(name.to_owned())
    }
}

/// The names of the target's columns. The wrapper's list, if it has one, sets names and types.
pub fn column_names(
    rows: &mut Rows,
    wrapper: &Wrapper,
    written: impl Fn(usize) -> String,
    notes: &mut Notes,
) -> Vec<String> {
    if !wrapper.columns.is_empty() && wrapper.columns.len() != rows.fields.len() && !rows.is_open {
        let (listed, found) = (wrapper.columns.len(), rows.fields.len());
        notes.ask(format!("The statement lists {listed} column names for {found} columns. Which is right?"));
    }
    let mut names = Vec::new();
    for (at, field) in rows.fields.iter_mut().enumerate() {
        let listed = wrapper.columns.get(at);
        if let Some((_, Some(declared))) = listed {
            field.value.data_type = declared.clone();
        }
        let name = listed.map(|(name, _)| name).or(field.name.as_ref());
        match name {
            None => notes.ask(format!("What should column {}{} be called? Add AS and a name.", at + 1, written(at))),
            Some(_) if !names.contains(&name.cloned()) => {}
            Some(name) => notes.ask(format!(
                "The result has more than one column called {name}. Which should be renamed or left out? \
                 Use AS, or after a star EXCLUDE or RENAME."
            )),
        }
        names.push(name.cloned());
    }
    distinct_names(&names)
}

/// Coalesce puts a column's name between double quotes as it is.
pub fn is_safe_column(name: &str) -> bool {
    !name.is_empty() && !name.contains('"') && !holds_tag(name)
}
