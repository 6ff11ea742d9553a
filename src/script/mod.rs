//! Plays a test script, and writes a run as one.
//!
//! Each `RUN` of a script becomes a [`ScriptRun`], which needs nothing else: its data is what the
//! earlier commands have left. So the interpreter and a device run it as they run any shader, and a
//! [`Player`] takes their outputs back into the script's buffers.

mod likeness;
mod memory;
mod needs;
mod of_case;
mod player;
mod run;
#[cfg(test)]
mod tests;
mod triangles;
mod verdict;
mod writer;

pub use needs::Needs;
pub use of_case::script_of_case;
pub use player::{Player, Tally, runs};
pub use run::ScriptRun;
pub use writer::{Writing, amber};
