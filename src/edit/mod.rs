//! The editor. A pass says what is to go or change; the editor makes a valid module of that.

mod additions;
mod body;
mod carry;
mod dangling;
mod editor;
mod finish;
mod flow;
mod globals;
mod join;
mod malformed;
mod members;
mod phis;
mod ports;
mod prune;
mod retype;
mod ssa;
mod storage;

pub use editor::{Editor, Step};
pub use finish::Cascade;
pub use phis::PhiBuilder;
pub use ports::Ports;
pub use storage::Storage;
