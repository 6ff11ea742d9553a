//! A workaround: the user's whole module, with the fewest edits that keep its meaning and with which
//! a failure goes away.
//!
//! Rewriting a whole module seldom helps, and tells its author nothing. So an edit is one small
//! change at one instruction, of a kind that a person could make in the source:
//!
//! ```text
//! OpLoopMerge %end %next None      OpLoopMerge %end %next DontUnroll
//!
//! %d = OpFSub %float %a %b         %n = OpFNegate %float %b
//!                                  %d = OpFAdd %float %a %n
//! ```
//!
//! | File | Job |
//! |---|---|
//! | `kind`, `table` | The table of edits, and how a set of them is made |
//! | `hints`, `operands`, `equivalents`, `vectors`, `structure` | The edits, each with its words |
//! | `code`, `helpers` | What they write code with |
//! | `nearness` | Which of the original's instructions the reduced module points at |
//! | `fewest` | Which sets of edits are tried, and the sweep that makes one smaller |
//! | `meaning` | The interpreter's check of the result |
//! | `outcome` | What has come of it |

mod code;
mod equivalents;
mod fewest;
mod helpers;
mod hints;
mod kind;
mod meaning;
mod nearness;
mod operands;
mod outcome;
mod structure;
mod table;
#[cfg(test)]
mod tests;
mod vectors;

pub use fewest::{Reply, find_fewest};
pub use meaning::{Comparison, Reference};
pub use nearness::Menu;
pub use outcome::{Change, Check, Found, Outcome, Workaround};
pub use table::{Edit, edited};
