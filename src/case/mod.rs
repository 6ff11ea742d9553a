//! What is reduced. A bug seldom needs just one module, so a test case has parts: some modules,
//! perhaps the pipelines of an archive around them, the command's arguments, and a run's inputs.
//!
//! Each kind of part brings three things. Its bytes go into the [`Subject`] that the test gets. Its
//! measure is added to the case's. And its edits, keyed by their part in [`Edit`], are in the
//! [`Offer`] of some pass. The search sees only those, so a new kind of part changes nothing above here.

mod arguments;
mod clues;
mod constraints;
mod cuts;
mod data;
mod edit;
mod features;
mod guide;
mod links;
mod measure;
mod module_part;
mod offer;
mod parts;
mod pipelines;
mod snapshot;
mod spirv_opt;
mod subject;

pub use arguments::Arguments;
pub use clues::Clues;
pub use constraints::Constraints;
pub use data::{DataWeight, count_private_words};
pub use edit::Edit;
pub use features::{Class, Feature};
pub use guide::Guide;
pub use measure::Measure;
pub use offer::Offer;
pub use parts::Case;
pub use pipelines::Pipelines;
pub use snapshot::Snapshot;
pub use subject::Subject;
