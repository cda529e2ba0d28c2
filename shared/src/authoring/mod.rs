//! Changing a workspace: its nodes, jobs and subgraphs. All of it is worked out first, and written later.

mod apply;
mod columns;
pub mod create;
mod diff;
mod draft;
pub mod edit;
mod hazards;
mod impact;
pub mod items;
mod links;
mod naming;
mod ordinals;
pub mod plan;
mod preview;
pub mod propagate;
mod readers;
mod renames;
pub mod replace;
pub mod review;

pub use columns::ColumnEdit;
pub use draft::Draft;

use crate::error::bad_input;
