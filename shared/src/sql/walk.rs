//! The one way to walk a parsed tree. Each type of sqlparser visitor adds about a megabyte to every binary.

use std::ops::ControlFlow;

use sqlparser::ast::{Expr, ObjectName, Query, Select, Statement, TableFactor, Visit, VisitMut, Visitor, VisitorMut};

#[derive(Clone, Copy)]
pub enum Step<'a> {
    Statement,
    Query(&'a Query),
    AfterQuery,
    Select(&'a Select),
    /// Anything in FROM.
    Source(&'a TableFactor),
    AfterSource,
    Table(&'a ObjectName),
    Expr(&'a Expr),
    AfterExpr(&'a Expr),
}

/// Stops at the first error.
pub fn try_walk<E>(tree: &impl Visit, mut on: impl FnMut(Step) -> Result<(), E>) -> Result<(), E> {
    let mut outcome = Ok(());
    let _ = tree.visit(&mut Walker(&mut |step| {
        outcome = on(step);
        if outcome.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    }));
    outcome
}

pub fn walk(tree: &impl Visit, mut on: impl FnMut(Step)) {
    any(tree, |step| {
        on(step);
        false
    });
}

pub fn any(tree: &impl Visit, mut test: impl FnMut(Step) -> bool) -> bool {
    try_walk(tree, |step| if test(step) { Err(()) } else { Ok(()) }).is_err()
}

struct Walker<'a>(&'a mut dyn FnMut(Step) -> ControlFlow<()>);

impl Visitor for Walker<'_> {
    type Break = ();

    fn pre_visit_statement(&mut self, _: &Statement) -> ControlFlow<()> {
        (self.0)(Step::Statement)
    }

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<()> {
        (self.0)(Step::Query(query))
    }

    fn post_visit_query(&mut self, _: &Query) -> ControlFlow<()> {
        (self.0)(Step::AfterQuery)
    }

    fn pre_visit_select(&mut self, select: &Select) -> ControlFlow<()> {
        (self.0)(Step::Select(select))
    }

    fn pre_visit_table_factor(&mut self, source: &TableFactor) -> ControlFlow<()> {
        (self.0)(Step::Source(source))
    }

    fn post_visit_table_factor(&mut self, _: &TableFactor) -> ControlFlow<()> {
        (self.0)(Step::AfterSource)
    }

    fn pre_visit_relation(&mut self, table: &ObjectName) -> ControlFlow<()> {
        (self.0)(Step::Table(table))
    }

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<()> {
        (self.0)(Step::Expr(expr))
    }

    fn post_visit_expr(&mut self, expr: &Expr) -> ControlFlow<()> {
        (self.0)(Step::AfterExpr(expr))
    }
}

pub enum Part<'a> {
    /// Before what it holds.
    Source(&'a mut TableFactor),
    /// After its operands.
    Expr(&'a mut Expr),
}

pub fn edit(tree: &mut impl VisitMut, mut on: impl FnMut(Part)) {
    let _ = tree.visit(&mut Editor(&mut on));
}

struct Editor<'a>(&'a mut dyn FnMut(Part));

impl VisitorMut for Editor<'_> {
    type Break = ();

    fn pre_visit_table_factor(&mut self, source: &mut TableFactor) -> ControlFlow<()> {
        (self.0)(Part::Source(source));
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
        (self.0)(Part::Expr(expr));
        ControlFlow::Continue(())
    }
}
