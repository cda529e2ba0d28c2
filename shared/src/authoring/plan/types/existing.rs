//! The types of the columns that nodes already have. Nothing holds a view to its declared types, and they are often
//! wrong, so a view's are worked out from its SQL.

use std::{
    cell::{Cell, RefCell},
    collections::HashMap,
    rc::Rc,
};

use sqlparser::ast::Expr;

use super::{Type, infer};
use crate::{
    authoring::plan::{Notes, read, rows::Field, tables::Tables},
    lineage::{ColumnAt, NodeAt, Tracer},
    sql::{name::Quoted, scan, tree},
};

const MAX_VIEWS_DEEP: usize = 60;

pub struct ExistingTypes<'a> {
    tracer: &'a Tracer<'a>,
    /// Whether a view's declared type stands when its SQL does not tell.
    believes_views: bool,
    /// Whether that would have made a difference.
    pub has_doubts: Cell<bool>,
    known: RefCell<HashMap<ColumnAt, Type>>,
    read_whole: RefCell<HashMap<NodeAt, Rc<[Field]>>>,
    depth: Cell<usize>,
}

impl<'a> ExistingTypes<'a> {
    pub fn new(tracer: &'a Tracer<'a>, believes_views: bool) -> Self {
        let (has_doubts, known, read_whole, depth) = Default::default();
        Self { tracer, believes_views, has_doubts, known, read_whole, depth }
    }

    pub fn of(&self, at: ColumnAt) -> Type {
        let graph = self.tracer.graph;
        let (node, declared) = (&graph.nodes[at.node], Type::parse(&graph.column(at).data_type));
        if !node.is_view() && !node.is_dynamic_table() {
            return declared;
        }
        if let Some(known) = self.known.borrow().get(&at) {
            return known.clone();
        }
        // What a cycle of views finds.
        self.known.borrow_mut().insert(at, Type::ASKED);
        let is_found = |found: &Type| !matches!(found, Type::Unknown(_));
        let depth = self.depth.replace(self.depth.get() + 1);
        let found = (depth < MAX_VIEWS_DEEP).then(|| {
            let by_transforms = || Some(self.by_transforms(at)).filter(is_found);
            match self.reads_only_nodes(at.node) {
                true => by_transforms().or_else(|| self.by_query(at).filter(is_found)),
                // A subquery may give an input's name to something else, so the query's own "unknown" stands.
                false => self.by_query(at).or_else(by_transforms).filter(is_found),
            }
        });
        self.depth.set(depth);
        let data_type = match (found.flatten(), declared) {
            (Some(Type::Null), Type::Unknown(_)) => Type::Null,
            (Some(Type::Null), declared) => declared,
            (Some(found), _) => found,
            (None, declared) if self.believes_views => declared,
            // These take whatever the view gives, or fail loudly.
            (None, Type::Text(_)) => Type::TEXT,
            (None, declared @ (Type::Float | Type::Other(_))) => declared,
            (None, declared) => {
                self.has_doubts.set(true);
                let column = graph.column_label(at);
                Type::unknown(format!("the view behind {column} declares '{declared}', which its SQL does not confirm"))
            }
        };
        self.known.borrow_mut().insert(at, data_type.clone());
        data_type
    }

    /// Whether each name in its SQL is a node's column, and not one that a subquery or an alias list made.
    fn reads_only_nodes(&self, at: NodeAt) -> bool {
        let node = &self.tracer.graph.nodes[at];
        node.cte.trim().is_empty()
            && node.branches.iter().all(|branch| {
                let tokens = scan::tokens(&branch.join);
                let mut aliases = scan::tables(&branch.join, &tokens).into_iter().filter_map(|table| table.alias);
                !tokens.iter().any(|token| token.is_keyword("SELECT"))
                    && !aliases.any(|at| tokens.get(at + 1).is_some_and(|next| next.is('(')))
            })
    }

    /// Works whatever templates the join has, but not through its subqueries.
    fn by_transforms(&self, at: ColumnAt) -> Type {
        let (graph, branches) = (self.tracer.graph, self.tracer.branches(at.node));
        let types = branches.iter().map(|branch| {
            let input = |expr: &Expr| {
                let inputs = branch.resolve(graph, &tree::as_column(expr)?).into_iter();
                inputs.map(|(_, input)| self.of(input)).reduce(|one, other| one.or(&other))
            };
            match &branch.expressions[at.column] {
                Ok(Some(expr)) => infer(expr, &input),
                Ok(None) => Type::Null,
                Err(_) => Type::ASKED,
            }
        });
        types.reduce(|one, other| one.or(&other)).unwrap_or(Type::ASKED)
    }

    fn by_query(&self, at: ColumnAt) -> Option<Type> {
        let graph = self.tracer.graph;
        let known = self.read_whole.borrow().get(&at.node).cloned();
        let fields = known.unwrap_or_else(|| {
            self.read_whole.borrow_mut().insert(at.node, Rc::new([]));
            let tables = Tables { graph, place: "", preferred: graph.parents(at.node) };
            let read = self.query_of(at.node).and_then(|sql| read::sql(&sql, tables, self, Notes::default()).ok());
            let fields: Rc<[Field]> = read.map(|read| read.rows.fields).unwrap_or_default().into();
            self.read_whole.borrow_mut().insert(at.node, fields.clone());
            fields
        });
        Some(fields.iter().find(|field| field.is_called(&graph.column(at).name))?.value.data_type.clone())
    }

    fn query_of(&self, at: NodeAt) -> Option<String> {
        let node = &self.tracer.graph.nodes[at];
        if node.override_sql {
            // What stands before AS names the view with templates of its own.
            let words: Vec<_> = node.branches.first()?.custom_sql.split_inclusive(char::is_whitespace).collect();
            let start = words.iter().position(|word| word.trim().eq_ignore_ascii_case("AS"))?;
            return Some(words[start + 1..].concat());
        }
        let branches = self.tracer.branches(at);
        let selects = branches.iter().zip(&node.branches).map(|(parsed, branch)| {
            let columns = parsed.expressions.iter().zip(&node.columns).map(|(expr, column)| {
                let sql = match expr {
                    Ok(expr) => expr.as_ref().map_or("NULL".to_owned(), ToString::to_string),
                    Err(_) => "UNREADABLE()".to_owned(),
                };
                format!("{sql} AS {}", Quoted(&column.name))
            });
            format!("SELECT {}\n{}\n", columns.collect::<Vec<_>>().join(", "), branch.join)
        });
        Some(format!("{}\n{}", node.cte, selects.collect::<Vec<_>>().join("UNION ALL\n")))
    }
}
