//! The reduction passes, one family a file, and the table that orders them.

mod blocks;
mod branches;
mod canonical;
mod chains;
mod composites;
mod constants;
mod dead;
mod debug;
mod debug_info;
mod declarations;
mod decorations;
mod flatten;
mod functions;
mod hazards;
mod literals;
mod loops;
mod malformed;
mod members;
mod models;
mod motion;
mod operands;
mod outputs;
mod parts;
mod pass;
mod renumber;
mod rewrites;
mod row;
mod scrub;
mod signatures;
mod slice;
mod stand_ins;
mod table;
#[cfg(test)]
mod tests;
mod thresholds;
mod types;
mod values;
mod variables;
mod widths;

pub use parts::{ArchivePass, DataPass, GuidedPass, Work};
use pass::{Delete, Pass, Rewrite};
pub use pass::{EditId, Edits};
pub use row::{Phase, Row, Safety, Usage};
pub use table::{PASSES, pass_named};
