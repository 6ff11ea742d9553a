//! A job as a value. The command, triage and the library each build a [`Plan`], and `job/` runs it
//! on a case. Whatever stores answers does so under a [`Key`] that is derived from the plan.

mod criteria;
mod driver;
mod file_path;
mod key;
mod real_run;
mod run;
mod settings;
mod sources;
mod test;

pub use criteria::{Condition, Criteria, Goal, Pattern, Repeats};
pub use driver::Driver;
pub use file_path::FilePath;
pub use key::Key;
pub use run::RunSettings;
pub use settings::{Edits, Limits, Plan};
pub use sources::{SCRIPT_EXTENSIONS, Sources, is_packaged};
pub use test::{Rewriter, Test};
