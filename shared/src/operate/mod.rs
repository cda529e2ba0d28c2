//! Starting, retrying and cancelling Coalesce runs.

mod cancel;
mod launch;

pub use cancel::Cancel;
pub use launch::{FOLLOWED_BY, Launch, Options, Selection};
