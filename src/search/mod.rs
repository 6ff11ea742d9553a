//! Which edits to try next, and how to try several at once. Nothing here knows SPIR-V.

mod speculate;
mod sweep;

pub use speculate::{Search, speculate};
pub use sweep::Sweep;
