//! The search for a smaller case, with its gates and its guards. `job/` runs it for each of its steps.
//!
//! | File | Job |
//! |---|---|
//! | `setup`, `search` | From a case to the first candidate, and the last look at the result |
//! | `schedule` | Which candidate comes next. Start here |
//! | `cursor`, `laps` | The order of the edits |
//! | `beliefs`, `priors` | The chance that a candidate passes |
//! | `rules` | The switches for measuring all that |
//! | `gates`, `ledger` | The verdict on one candidate, and the record of all verdicts |
//! | `driver`, `history` | Runs the search, and keeps its gains |
//! | `control`, `doubts`, `checks` | When to distrust the test, and what to do then |
//! | `probe` | The questions that come after the search |

mod beliefs;
mod checks;
mod control;
mod cursor;
mod doubts;
mod driver;
mod events;
mod findings;
mod gates;
mod history;
mod laps;
mod ledger;
mod priors;
mod probe;
mod rules;
mod schedule;
mod search;
mod setup;

pub use events::{Event, Failure, Observer, PassStats, Rejection, Resumption, StartError, Stop};
pub use findings::Findings;
pub use ledger::{Choice, Ledger, Owner, Side};
pub use probe::Prober;
pub use search::{Search, Searched};
pub use setup::Setup;
