//! Subject in, answer out: runs of the test, what they amount to, and the care that the device needs.

mod condition;
mod device;
mod generated;
mod identify;
mod judge;
mod run;
mod runner;
mod shared_files;
pub mod signature;
mod tester;
mod timeouts;
mod workers;
mod workspace;

pub use judge::{Answer, Care, Examination, InProcess, Judge, Oracle, Reply};
pub use run::Run;
pub use runner::{Counts, Runner};
pub use signature::Signature;
pub use tester::{Observation, Showing, Tester};
pub use workers::{LOST_CONNECTION, Order, Workers};
pub use workspace::would_keep_as;
