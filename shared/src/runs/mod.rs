//! What a run's records mean: which nodes failed, which tests did, and which runs to look at.

mod digest;
mod header;
mod moment;
mod node_lists;
pub mod outcome;
mod report;
mod search;
mod secrets;

pub use digest::{Digest, Ended, skeleton};
pub use header::{JobNames, RunHeader};
pub use moment::moment;
pub use node_lists::NodeLists;
pub use report::{Counts, FailedTest, RunReport, fetch_run};
pub use search::{RunSearch, credit_reruns};
pub use secrets::{Scrubber, changed_parameters, parameter_names};
