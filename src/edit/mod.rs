//! The editor. A pass says what is to go or change; the editor makes a valid module of that.

mod body;
mod dangling;
mod editor;
mod finish;
mod flow;
mod globals;
mod join;
mod members;
mod prune;
mod ssa;

pub use editor::Editor;
pub use finish::Cascade;
