//! How nodes and columns feed one another.

mod branch;
mod columns;
mod graph;
pub mod impact;
pub mod index;
pub mod jobs;
mod order;
pub mod picture;
mod render;
mod unfold;

pub use branch::{BranchSql, Input};
pub use columns::{ColumnAt, Tracer};
pub use graph::{Direction, Graph, NodeAt};
pub use render::holds_unknown;
pub use unfold::PARTS_DATABASE;
