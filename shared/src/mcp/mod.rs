//! MCP, stateless, over HTTP, stdio and Lambda.

mod address;
mod admission;
mod asking;
mod cors;
mod http;
pub mod lambda;
mod prompts;
mod reply;
mod request;
mod resources;
mod server;
mod stream;
mod tasks;
mod well_known;

pub use self::{
    http::{Endpoint, Role},
    server::Server,
};
