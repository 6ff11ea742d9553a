//! The one engine. The command, triage and the library each describe a [`Job`], run it, and act on
//! its [`Event`]s; every check, guard and limit is in here.
//!
//! | File | Job |
//! |---|---|
//! | `job`, `setup` | From the input to the first candidate |
//! | `laps`, `schedule`, `experience`, `lessons`, `debt`, `odds` | Which candidate comes next |
//! | `gates`, `ledger` | The verdict on one candidate, and the record of all verdicts |
//! | `driver`, `history` | Runs the search, and keeps its gains |
//! | `control`, `doubts`, `checks` | When to distrust the test, and what to do then |
//! | `scrub`, `probe` | What comes before the search, and the questions that come after it |

mod api;
mod archive;
mod checks;
mod control;
mod debt;
mod doubts;
mod driver;
mod events;
mod experience;
mod findings;
mod gates;
mod history;
mod job;
mod laps;
mod ledger;
mod lessons;
mod odds;
mod options;
mod probe;
mod schedule;
mod scrub;
mod setup;

pub use api::{Error, Outcome, Progress, Validated, reduce, reduce_with_progress};
pub use events::{Conclusion, Event, Failure, PassStats, Rejection, Resumption, StartError, Stop};
pub use findings::Findings;
pub use job::Job;
pub use options::Options;
pub use probe::Prober;
pub use setup::passes_named;
