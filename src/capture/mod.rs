//! From an application to its wrong dispatches.
//!
//! `record/` has run the application. Each distinct dispatch that it has recorded becomes an input
//! of a triage, with a script of its own (`inputs`). The test is that of `--wrong-result`, but it
//! first judges what the application's device really left, and only a dispatch that is wrong is run
//! again. What the triage has judged is then set against all that the application did (`coverage`).

mod coverage;
mod inputs;

pub use coverage::Coverage;
pub use inputs::{Judging, busiest_device, check_folder, inputs_of};
