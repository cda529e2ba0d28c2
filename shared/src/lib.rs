//! All of Plumbline's logic. Each group of modules may import only from the groups below it.

// Ways in and out.
pub mod digest;
pub mod doctor;
pub mod mcp;
mod pages;
pub mod worker;

// One file a tool, and the registry that lists, coerces and caps.
pub mod tools;

// What the product knows.
pub mod authoring;
pub mod checks;
pub mod context;
pub mod diagnosis;
pub mod health;
pub mod lineage;
mod operate;
pub mod report;
pub mod runs;
pub mod scope;
pub mod snapshot;
mod supervision;
mod writes;

// The outside world.
pub mod coalesce;
pub mod config;
pub mod jobs;
pub mod logging;
pub mod oauth;
pub mod snowflake;
pub mod store;
pub mod upstream;

// No I/O.
pub mod causes;
pub mod error;
mod memo;
mod names;
mod partial_json;
pub mod sql;
pub mod text;
