//! CTEs. Each becomes a step, unless it stands where it could use the columns of an outer query.

use sqlparser::ast::{self, SetExpr, TableAlias, With};

use super::{Frame, Reader, leftmost};
use crate::{
    authoring::plan::{
        naming::distinct_names,
        rows::{Field, Form, Origin, Rows, Step},
    },
    error::Result,
    sql::{
        name,
        tree::{self, reads},
    },
};

/// A recursion can add a decimal place each round, up to Snowflake's twelve.
const ROUNDS_TO_SETTLE: usize = 14;

#[derive(Clone)]
pub struct Cte {
    pub name: String,
    pub fields: Vec<Field>,
    pub is_open: bool,
    pub step: Option<usize>,
}

impl Reader<'_> {
    /// Where the WITH starts, if it stays in the text.
    pub(super) fn with(&mut self, with: &With, outer: Option<&Frame>) -> Result<Option<usize>> {
        let (start, stays) = (self.script.position(with.with_token.0.span)?, outer.is_some() || self.is_in_recursion);
        let (first, mut end) = (self.ctes.len(), start);
        for cte in &with.cte_tables {
            let name = tree::stored(&cte.alias.name);
            end = self.script.position(cte.closing_paren_token.0.span)? + 1;
            if self.ctes[first..].iter().any(|earlier| earlier.name == name) {
                self.notes.ask(format!("Two CTEs are called {name}. What should the second be called?"));
            }
            if !stays && !self.is_named_after(end, &name) {
                self.notes.warn(format!("Nothing reads the CTE {name}, so it gets no node."));
                continue;
            }
            let rows = match self.is_recursive(with, cte, &name) {
                true => {
                    let stretch = self.script.position(cte.alias.name.span)?..end;
                    Rows { stretch, form: Form::Recursive, ..self.recursion(cte, &name, outer)? }
                }
                false => self.query(&cte.query, outer)?,
            };
            let (fields, is_open) = (self.renamed(rows.fields.clone(), Some(&cte.alias)), rows.is_open);
            let step = (!stays).then(|| self.add_step(&name, &fields, rows));
            self.ctes.push(Cte { name, fields, is_open, step });
        }
        if !stays {
            self.script.replace(start..end, String::new());
        }
        Ok(stays.then_some(start))
    }

    fn is_named_after(&self, start: usize, wanted: &str) -> bool {
        let is_it = |at| name::stored(self.script.as_written(at..at + 1)).eq_ignore_ascii_case(wanted);
        (start..self.script.find(start, |_| false)).any(|at| self.script.tokens().word(at).is_some() && is_it(at))
    }

    fn add_step(&mut self, cte: &str, fields: &[Field], mut rows: Rows) -> usize {
        let names = distinct_names(&fields.iter().map(|field| field.name.clone()).collect::<Vec<_>>());
        if matches!(rows.form, Form::Recursive) {
            rows.fields = fields.to_vec();
        }
        self.steps.push(Step { cte: Some(cte.to_owned()), rows, names });
        self.steps.len() - 1
    }

    /// Snowflake does not need the word RECURSIVE.
    fn is_recursive(&mut self, with: &With, cte: &ast::Cte, name: &str) -> bool {
        let body = &*cte.query.body;
        if !matches!(body, SetExpr::SetOperation { .. }) || !reads(body, name) || reads(leftmost(body), name) {
            return false;
        }
        let hides = self.ctes.iter().any(|it| it.name == name) || self.tables.find(&[name.to_owned()]).is_ok();
        if hides && !with.recursive {
            self.notes.ask(format!(
                "Does the CTE {name} read itself, or the table of that name? Write WITH RECURSIVE, or rename the CTE."
            ));
        }
        true
    }

    /// Reads the CTE with the types of its first part, and again until they stop widening.
    fn recursion(&mut self, cte: &ast::Cte, name: &str, outer: Option<&Frame>) -> Result<Rows> {
        let was_in_recursion = std::mem::replace(&mut self.is_in_recursion, true);
        let (notes, mut fields, mut round) = (self.notes.clone(), Vec::new(), 0);
        let rows = loop {
            self.notes = notes.clone();
            self.ctes.push(Cte { name: name.to_owned(), fields: fields.clone(), is_open: round == 0, step: None });
            let rows = self.query(&cte.query, outer)?;
            self.ctes.pop();
            let found = match &rows.form {
                Form::Union { parts, .. } if round == 0 => parts[0].fields.clone(),
                _ => rows.fields.clone(),
            };
            let is_settled = round > 0 && found.iter().map(|it| &it.value).eq(fields.iter().map(|it| &it.value));
            if is_settled || round == ROUNDS_TO_SETTLE {
                break rows;
            }
            (fields, round) = (self.renamed(found, Some(&cte.alias)), round + 1);
        };
        if !matches!(rows.form, Form::Union { .. }) {
            self.notes
                .ask(format!("The CTE {name} reads itself. Can it be a first part, UNION ALL, and a second part?"));
        }
        self.is_in_recursion = was_in_recursion;
        Ok(rows)
    }

    /// Applies the column list of `name (a, b)`.
    pub(super) fn renamed(&mut self, mut fields: Vec<Field>, alias: Option<&TableAlias>) -> Vec<Field> {
        let Some(alias) = alias.filter(|alias| !alias.columns.is_empty()) else { return fields };
        if alias.columns.len() != fields.len() && self.notes.questions.is_empty() {
            self.notes.ask(format!(
                "{} lists {} column names for {} columns. Which is right?",
                alias.name,
                alias.columns.len(),
                fields.len()
            ));
        }
        for (field, column) in fields.iter_mut().zip(&alias.columns) {
            (field.name, field.copy_of) = (Some(tree::stored(&column.name)), None);
        }
        fields
    }

    /// The innermost CTE of that name, and what stands for it in the plan.
    pub(super) fn cte(&self, name: &str) -> Option<(Cte, Option<Origin>)> {
        let cte = self.ctes.iter().rfind(|cte| cte.name == name)?;
        Some((cte.clone(), cte.step.map(Origin::Step)))
    }
}
