//! SQL as text and as trees, with no I/O: the guard, quoting, `ref()` and a node as a query.

pub mod guard;
pub mod hazard;
mod lexical;
pub mod name;
pub mod node_query;
pub mod parse;
pub mod rename;
pub mod rule;
pub mod scan;
pub mod selector;
pub mod statement;
pub mod template;
mod time_travel;
pub mod tree;
pub mod walk;
