//! Which columns can break a rule at all. For types, the warehouse is believed over the nodes.

use crate::{
    diagnosis::evidence::live::Live,
    lineage::{ColumnAt, Tracer},
    sql::{
        hazard::evident_kind,
        rule::{Fault, Kind, Rule, Target, text_limit},
    },
};

#[derive(Clone, Copy)]
pub struct Types<'a> {
    pub tracer: &'a Tracer<'a>,
    pub live: &'a Live,
}

/// What is known of a column's type.
enum Known<'a> {
    Live(&'a str),
    /// A view computes it as this kind.
    Computed(Kind),
    Declared(&'a str),
}

impl<'a> Types<'a> {
    /// A view's own types are as of its creation, so a copy is followed up to where its value is kept or computed.
    fn of(self, start: ColumnAt) -> Known<'a> {
        let graph = self.tracer.graph;
        let copies = std::iter::successors(Some(start), |at| {
            graph.nodes[at.node].is_view().then(|| self.tracer.copied_from(*at)).flatten()
        });
        let at = copies.take(graph.nodes.len()).last().unwrap_or(start);
        let computed = match &self.tracer.branches(at.node)[..] {
            [branch] if graph.nodes[at.node].is_view() => branch.expression_of(at.column).and_then(evident_kind),
            _ => None,
        };
        match (computed, self.live.column(graph, at)) {
            (Some(kind), _) => Known::Computed(kind),
            // It may have changed with the types of the view's inputs.
            (None, Some(live)) if graph.nodes[at.node].is_view() => Known::Declared(&live.data_type),
            (None, Some(live)) => Known::Live(&live.data_type),
            (None, None) => Known::Declared(&graph.column(at).data_type),
        }
    }

    pub fn kind_of(self, at: ColumnAt) -> Option<Kind> {
        match self.of(at) {
            Known::Computed(kind) => Some(kind),
            Known::Live(data_type) | Known::Declared(data_type) => Some(Target::of_type(data_type)?.kind),
        }
    }

    /// What a table's column demands of the values written to it.
    pub fn rule_for(self, fault: Fault, at: ColumnAt) -> Option<Rule> {
        let declared = self.tracer.graph.column(at);
        let (data_type, nullable) = self
            .live
            .column(self.tracer.graph, at)
            .map_or((&declared.data_type, declared.nullable), |live| (&live.data_type, live.nullable));
        if fault == Fault::Null { (!nullable).then_some(Rule::NotNull) } else { fault.rule_of_type(data_type) }
    }

    /// None if an operand cannot break `rule`; otherwise whether it plausibly could.
    /// `copied` is the column that the operand is, and `spells_the_value` whether it has the bad value as a literal.
    pub fn could_break(
        self,
        rule: &Rule,
        copied: Option<ColumnAt>,
        inputs: &[ColumnAt],
        spells_the_value: bool,
    ) -> Option<bool> {
        let is_safe = |data_type: &str| match rule {
            Rule::Converts(_) => Target::of_type(data_type).is_some(),
            Rule::FitsLength(limit) => text_limit(data_type).is_some_and(|own| own <= *limit),
            Rule::FitsRange(target) => Target::of_type(data_type).is_some_and(|own| own.fits_in(target)),
            Rule::NotNull | Rule::NotZero => false,
        };
        // Text does not come out of numbers and dates by chance, but length and size do come out of arithmetic.
        let decisive = match (rule, copied) {
            (_, Some(_)) => inputs,
            (Rule::Converts(_), None) if !spells_the_value => inputs,
            _ => &[],
        };
        let known: Vec<Known> = decisive.iter().map(|at| self.of(*at)).collect();
        let is_sure = |known: &Known| match known {
            Known::Live(data_type) => is_safe(data_type),
            Known::Computed(_) => matches!(rule, Rule::Converts(_)),
            Known::Declared(_) => false,
        };
        let seems_safe =
            |known: &Known| is_sure(known) || matches!(known, Known::Declared(data_type) if is_safe(data_type));
        (known.is_empty() || !known.iter().all(is_sure)).then(|| known.is_empty() || !known.iter().all(seems_safe))
    }
}
