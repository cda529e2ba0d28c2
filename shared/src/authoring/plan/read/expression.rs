//! The columns that an expression names, and its type.

use std::collections::{BTreeSet, HashMap, HashSet};

use sqlparser::ast::{
    self, AccessExpr, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments, Ident, Query, Visit,
};

use super::{
    Reader,
    frame::{Found, Frame, READINGS, called},
};
use crate::{
    authoring::plan::{
        rows::{Field, Slot, Value},
        types::{Type, infer},
    },
    error::Result,
    names,
    sql::{name::Quoted, tree, walk},
};

/// What a part of the tree uses.
#[derive(Default)]
pub struct Uses {
    pub inputs: BTreeSet<Slot>,
    /// Names with no table that meant the SELECT's own columns, and those that meant its inputs.
    pub own_names: HashSet<String>,
    pub input_names: HashSet<String>,
    /// What each column and subquery turned out to be, by its address in the tree.
    leaves: HashMap<*const Expr, Field>,
}

struct Resolver<'r, 'a, 'f> {
    reader: &'r mut Reader<'a>,
    frame: &'r Frame<'f>,
    uses: Uses,
    /// Words that look like columns and are not.
    skipped: HashSet<*const Expr>,
    lambda_parameters: Vec<String>,
    /// The expression that was entered last, which holds any subquery that comes next.
    current: *const Expr,
    queries: usize,
}

impl Reader<'_> {
    pub(super) fn resolve(&mut self, tree: &impl Visit, frame: &Frame) -> Result<Uses> {
        let mut resolver = Resolver {
            reader: self,
            frame,
            uses: Uses::default(),
            skipped: HashSet::new(),
            lambda_parameters: Vec::new(),
            current: std::ptr::null(),
            queries: 0,
        };
        walk::try_walk(tree, |step| resolver.step(step))?;
        Ok(resolver.uses)
    }

    /// The field has a name only if `expr` is a column.
    pub(super) fn value(&mut self, expr: &Expr, frame: &Frame) -> Result<Field> {
        Ok(self.resolve(expr, frame)?.field(expr))
    }
}

impl Uses {
    pub fn field(&self, expr: &Expr) -> Field {
        let leaf = |expr: &Expr| self.leaves.get(&std::ptr::from_ref(expr));
        let data_type = infer(expr, &|expr| leaf(expr).map(|field| field.value.data_type.clone()));
        let mut bare = expr;
        while let Expr::Nested(inner) = bare {
            bare = inner;
        }
        let column = leaf(bare).filter(|_| tree::as_column(bare).is_some());
        let value = Value { data_type, inputs: self.inputs.clone() };
        Field { copy_of: column.and_then(|it| it.copy_of), ..Field::new(column.and_then(|it| it.name.clone()), value) }
    }
}

impl Resolver<'_, '_, '_> {
    fn enter(&mut self, expr: &Expr) -> Result<()> {
        self.current = expr;
        let field = match expr {
            _ if self.skipped.contains(&self.current) => return Ok(()),
            Expr::Identifier(name) => self.column(&[name])?,
            Expr::CompoundIdentifier(parts) => self.column(&parts.iter().collect::<Vec<_>>())?,
            Expr::CompoundFieldAccess { root, access_chain } => return self.access(root, access_chain),
            Expr::Function(function) => return self.call(function),
            Expr::Lambda(lambda) => {
                self.lambda_parameters.extend(lambda.params.iter().map(|parameter| tree::stored(&parameter.name)));
                return Ok(());
            }
            Expr::Value(ast::ValueWithSpan { value: ast::Value::Placeholder(name), .. }) => self.placeholder(name),
            _ => return Ok(()),
        };
        self.keep(expr, field);
        Ok(())
    }

    fn keep(&mut self, expr: *const Expr, field: Field) {
        self.uses.inputs.extend(&field.value.inputs);
        self.uses.leaves.insert(expr, field);
    }

    fn ask(&mut self, name: Option<String>, question: String) -> Field {
        self.reader.notes.ask(question);
        Field::new(name, Value::of(Type::ASKED))
    }

    /// `$1` is a column by position. Anything else is a value that no node can be given.
    fn placeholder(&mut self, name: &str) -> Field {
        let position = name.strip_prefix('$').and_then(|number| number.parse::<usize>().ok()?.checked_sub(1));
        match position.and_then(|at| self.frame.visible.get(at)) {
            Some(field) => Field::new(None, field.value.clone()),
            None => self.ask(
                None,
                format!("A node has no value for {name}. What is it? Write it out, or as '{{{{ parameters.NAME }}}}'."),
            ),
        }
    }

    /// In `t.tags[0]` the words up to the first bracket name a column.
    fn access(&mut self, root: &Expr, chain: &[AccessExpr]) -> Result<()> {
        let dotted = chain.iter().map(|access| if let AccessExpr::Dot(word) = access { Some(word) } else { None });
        self.skipped.extend(dotted.clone().flatten().map(std::ptr::from_ref));
        let words = std::iter::once(Some(root)).chain(dotted);
        let parts: Vec<_> =
            words.map_while(|word| if let Expr::Identifier(it) = word? { Some(it) } else { None }).collect();
        if !parts.is_empty() {
            self.skipped.insert(root);
            let field = self.column(&parts)?;
            self.keep(root, field);
        }
        Ok(())
    }

    fn call(&mut self, function: &Function) -> Result<()> {
        let (name, _) = tree::call(function);
        if name == "IDENTIFIER" {
            self.ask(None, format!("Which column is {function}? Write its name."));
        }
        self.skipped.extend(tree::unit_of(function).map(std::ptr::from_ref));
        let FunctionArguments::List(list) = &function.args else { return Ok(()) };
        for argument in &list.args {
            let fields = match argument {
                FunctionArg::ExprNamed { name, .. } => {
                    self.skipped.insert(name);
                    continue;
                }
                FunctionArg::Unnamed(FunctionArgExpr::QualifiedWildcard(table)) => {
                    let parts: Vec<_> = table.0.iter().filter_map(|part| part.as_ident()).collect();
                    self.reader.qualifier(&parts, self.frame)?.map_or(&[][..], |(relation, _)| &relation.fields)
                }
                FunctionArg::Unnamed(FunctionArgExpr::Wildcard | FunctionArgExpr::WildcardWithOptions(_))
                    if name != "COUNT" =>
                {
                    &self.frame.visible
                }
                _ => continue,
            };
            self.uses.inputs.extend(fields.iter().flat_map(|field| &field.value.inputs));
        }
        Ok(())
    }

    fn column(&mut self, parts: &[&Ident]) -> Result<Field> {
        let [table @ .., word] = parts else { return Err(self.reader.script.lost()) };
        let (frame, name) = (self.frame, tree::stored(word));
        let unknown = |data_type| Field::new(Some(name.clone()), Value::of(data_type));
        let (found, choices) = match table {
            [] if self.lambda_parameters.contains(&name) => return Ok(Field::new(None, Value::of(Type::variant()))),
            [] if tree::is_bare_function(word) => {
                return Ok(Field::new(None, Value::of(Type::of_bare_function(&name))));
            }
            [] => (frame.column(&name), &frame.visible),
            [.., last] if name == "NEXTVAL" && frame.relation(&tree::stored(last)).is_none() => {
                return Ok(unknown(Type::WHOLE));
            }
            _ => {
                let Some((relation, is_local)) = self.reader.qualifier(table, frame)? else {
                    return Ok(unknown(Type::ASKED));
                };
                let mut fitting = READINGS.into_iter().map(|same| called(&relation.fields, &name, same));
                let found = match fitting.find(|fields| !fields.is_empty()).as_deref() {
                    Some(&[only]) if is_local => Some(Found::Input(only)),
                    Some(&[only]) => Some(Found::Outer(only)),
                    Some(_) => Some(Found::Ambiguous(Vec::new())),
                    None => relation.is_open.then_some(Found::Hidden),
                };
                (found, &relation.fields)
            }
        };
        let written = parts.iter().map(ToString::to_string).collect::<Vec<_>>().join(".");
        let line = word.span.start.line;
        let field = match found {
            Some(Found::Input(field)) => {
                self.uses.input_names.extend(field.name.clone().filter(|_| table.is_empty()));
                field.clone()
            }
            Some(Found::Own(field)) => {
                self.uses.own_names.extend(field.name.clone());
                Field { copy_of: None, ..field.clone() }
            }
            Some(Found::Outer(field)) => Field { copy_of: None, ..field.clone() },
            Some(Found::Hidden) if !self.reader.notes.questions.is_empty() => return Ok(unknown(Type::ASKED)),
            Some(Found::Hidden) => {
                return Ok(unknown(Type::unknown(format!("nothing declares the type of {written}"))));
            }
            Some(Found::Ambiguous(tables)) => {
                let how = match tables.len() {
                    0 | 1 => "Give the columns different names where they are selected.".to_owned(),
                    _ => format!("Write its table before it: {}.", tables.join(" or ")),
                };
                return Ok(
                    self.ask(Some(name), format!("Which column is {written} on line {line}? Several fit. {how}"))
                );
            }
            None if frame.has_level && name == "LEVEL" => return Ok(unknown(Type::WHOLE)),
            None if self.reader.notes.is_full() => return Ok(unknown(Type::ASKED)),
            None => {
                let known: Vec<String> = choices.iter().filter_map(|field| field.name.clone()).collect();
                let why = names::pick("column", &name, &known).err().map(|error| error.message).unwrap_or_default();
                return Ok(self.ask(Some(name), format!("Which column is {written} on line {line}? {why}")));
            }
        };
        if let Some(exact) = field.name.as_ref().filter(|exact| **exact != name) {
            let at = self.reader.script.position(word.span)?;
            self.reader.script.replace(at..at + 1, Quoted(exact).to_string());
        }
        Ok(field)
    }

    fn subquery(&mut self, query: &Query) -> Result<()> {
        let rows = self.reader.query(query, Some(self.frame))?;
        // It may use this SELECT's own columns by name, which must then keep those names.
        for (_, name) in tree::columns_in(query).into_iter().filter(|(table, _)| table.is_none()) {
            if let Some(Found::Own(field)) = self.frame.column(&name) {
                self.uses.own_names.extend(field.name.clone());
            }
        }
        let mut value = rows.fields.first().map_or(Value::of(Type::ASKED), |field| field.value.clone());
        value.inputs.retain(|_| rows.fields.len() == 1);
        self.keep(self.current, Field::new(None, value));
        Ok(())
    }
}

impl Resolver<'_, '_, '_> {
    fn step(&mut self, step: walk::Step) -> Result<()> {
        match step {
            walk::Step::Query(query) => {
                self.queries += 1;
                if self.queries == 1 {
                    self.subquery(query)?;
                }
            }
            walk::Step::AfterQuery => self.queries -= 1,
            walk::Step::Expr(expr) if self.queries == 0 => self.enter(expr)?,
            walk::Step::AfterExpr(Expr::Lambda(lambda)) if self.queries == 0 => {
                self.lambda_parameters.truncate(self.lambda_parameters.len() - lambda.params.len());
            }
            _ => {}
        }
        Ok(())
    }
}
