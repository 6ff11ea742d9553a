//! Which edits to try next, and how to try several at once. Nothing here knows SPIR-V.

mod speculate;
mod sweep;
mod tree;

pub use speculate::{Search, speculate};
pub use sweep::Sweep;
