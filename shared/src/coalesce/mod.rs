//! Coalesce: its REST API, and a project in git. Both yield the same node type.

mod account;
mod client;
mod columns;
mod definition;
mod id;
mod item;
mod list;
mod node;
mod node_list;
pub mod node_type;
mod node_wire;
mod pager;
pub mod project;
mod raw;
mod results;
pub mod revision;
mod run;
mod salvage;
mod sample;
mod scheduler;

pub use account::{Environment, Job, Mappings, Project, Subgraph, Workspace};
pub use client::{Coalesce, Route};
pub use columns::Columns;
pub use definition::Definition;
pub use id::Id;
pub use item::ItemKind;
pub use node::{Branch, Column, ColumnSource, Node, NodeTest};
pub use node_list::{NodeHome, check_node_count};
pub use node_wire::is_set;
pub use pager::{Listing, Pager};
pub use raw::RawItem;
pub use results::{NodeResult, Stage, StagesOf};
pub use run::{Run, RunFilter};
pub use salvage::Flaws;
pub use sample::{Sample, Sampled};
pub use scheduler::{RunDetails, RunRequest};
