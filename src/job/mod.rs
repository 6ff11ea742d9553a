//! Runs a plan on a case. The command, triage and the library each describe a [`Job`], run it, and
//! act on its events. Its steps are, as far as the plan and the case call for them:
//!
//! 1. Choose the inputs of the run (`inputs`), among those that reach its code (`settings`).
//! 2. Test the input, and open the journal (`journal`).
//! 3. Select an archive's pipelines, which reads none of them.
//! 4. Scrub.
//! 5. Reduce.
//! 6. Make the readable form, look for a workaround (`workaround`), and write the report (`study`).
//!
//! All of them keep their answers in one journal, which outlives the last, and none draws a
//! conclusion from a test that has stopped working.

#[cfg(feature = "cli")]
mod choices;
#[cfg(feature = "cli")]
mod clean_runs;
#[cfg(feature = "cli")]
mod coverage;
mod description;
mod first_format;
#[cfg(feature = "cli")]
mod inputs;
mod journal;
#[cfg(feature = "cli")]
mod meaning_check;
#[cfg(feature = "cli")]
mod publication;
#[cfg(feature = "cli")]
mod settings;
#[cfg(feature = "cli")]
mod steering;
mod steps;
mod study;
#[cfg(feature = "cli")]
mod variation;
#[cfg(feature = "cli")]
mod workaround;

#[cfg(feature = "cli")]
pub use choices::{Part, parts_of_pipeline, parts_of_script, runs_pipelines};
pub use description::{Conclusion, Job};
#[cfg(feature = "cli")]
pub use description::{ReportOrder, runner_for};
pub use first_format::further_options;
#[cfg(feature = "cli")]
pub use settings::settings_to_try;
