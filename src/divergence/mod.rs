//! Finds the instruction at which a wrong result begins.
//!
//! "Some output is wrong" is to wrong results what "it crashed" is to crashes: any bug will do. What
//! tells one bug from another is the *culprit*, the instruction whose operands are right and whose
//! result is not.
//!
//! 1. Take the invocation that writes the first wrong number, and the instructions on which that
//!    number may depend (`flow.rs`).
//! 2. Give each a *probe*, which logs its results in a spare buffer (`probes.rs`). A branch logs
//!    where it goes.
//! 3. Run that module on the interpreter and on the suspect, a driver or a tool, and find where each
//!    instruction's two logs first differ (`log.rs`).
//! 4. Walk back from the wrong number, always to an operand that has gone wrong earlier (`walk.rs`).
//!
//! ```text
//! %a = OpLoad %x          3    3
//! %b = OpISub %a %one     2   -2     <- the culprit
//! %c = OpIMul %b %two     4   -4
//! OpStore %out %c
//! ```
//!
//! A large shader gets its probes in rounds, each near the way that the last walk has taken (`rounds.rs`).
//!
//! A probe is a use, and a use can stop the very optimization that is at fault. If the wrong number
//! goes away, the probes are added one at a time as the walk needs them, and those that hide the bug
//! are left out. The walk then ends at the nearest later value.
//!
//! A vertex stage is first put on trial alone. If it is right there, and the walk still comes to a wrong
//! input of the fragment shader, no instruction is blamed.

mod culprit;
mod flow;
mod log;
mod probes;
mod recorder;
mod rounds;
mod suspect;
mod walk;

pub use suspect::{Actual, Suspect, Trial};
pub use walk::find_culprit;
