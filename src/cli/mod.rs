//! Arguments, progress and exit status. It builds a plan, and prints what comes of that.

mod apply;
mod apply_archive;
mod args;
mod capture;
mod has_op;
mod log;
mod main;
mod manuals;
mod narrator;
mod parse;
mod plan_args;
mod reduce;
mod reduce_input;
mod result_files;
mod result_form;
mod signals;
mod summary;
mod triage;

pub use main::main;
use signals::Signals;
