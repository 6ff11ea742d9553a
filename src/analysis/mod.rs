//! What can be learned from a module without changing it.

mod annotations;
mod calls;
mod cfg;
mod check;
mod constructs;
mod control;
mod defined;
mod dominators;
mod effects;
mod facts;
mod interface;
mod limits;
mod liveness;
mod numbers;
mod paths;
mod propagator;
mod reaching;
mod requirements;
mod secrets;
mod sources;
mod structs;
mod types;
mod unstated;
mod usage;

pub use cfg::{Block, BlockId, Cfg};
pub use check::Faults;
pub use facts::{Facts, Function, Rules};
pub use limits::check_limits;
pub use liveness::live_instructions;
pub use propagator::{Client, Status, propagate};
pub use reaching::{Reaching, Source};
pub use requirements::Declared;
pub use secrets::FILLER;
pub use sources::DebugOp;
pub use usage::{Freedom, Usage};
