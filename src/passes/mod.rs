//! The reduction passes, one family a file, and the table that orders them.

mod blocks;
mod branches;
mod dead;
mod debug;
mod declarations;
mod decorations;
mod functions;
mod loops;
mod members;
mod pass;
mod renumber;
mod slice;
mod table;
#[cfg(test)]
mod tests;
mod values;

use pass::{Delete, Pass};
pub use pass::{EditId, Edits};
pub use table::{PASSES, Row, Stage};
