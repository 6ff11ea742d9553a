//! The driver, which alone joins the passes, the search and the oracle.

mod api;
mod driver;
mod findings;
mod gates;
mod lessons;
mod measure;
mod odds;
mod schedule;
mod setup;

pub use api::{Error, Options, Outcome, PassStats, Stop, reduce};
pub use driver::Event;
pub use findings::Findings;
pub use setup::{Reduction, passes_named};
