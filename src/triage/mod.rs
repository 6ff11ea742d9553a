//! A folder of modules in, one small reproducer for each bug out.
//!
//! Everything that costs a run of the command goes into a journal as it is learned. What is left to
//! do, and the summary, are functions of that, so a rerun carries on from anywhere.

mod baseline;
mod budget;
mod classification;
mod classify;
mod entry;
mod merge;
mod night;
mod older_state;
mod pages;
mod parts;
mod plan;
mod publish;
mod reports;
mod reproducer;
mod run;
mod scan;
mod scrub;
mod setting;
mod shard;
mod shrink;
mod state;
mod stored_cases;
mod summary;
mod upgrade;
mod verdict;

use budget::{Budget, in_turn};
pub use entry::{Entry, Source};
pub use merge::merge;
pub use night::carry_over;
pub use run::run;
pub use setting::{Captured, INPUT_TIMEOUT, Triage};
pub use shard::Shard;
pub use state::reserve_for_capture;
pub use summary::{Capture, History, InputStatus, LeftOut, Status, Summary};
