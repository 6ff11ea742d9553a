//! Modules in files: the input formats, and output that is whole at every moment.

mod assembly;
mod destination;
mod foreign;
mod input;
mod numbers;
mod output;
mod pasted;

pub use assembly::disassemble;
pub use destination::Destination;
pub use input::{read_binary, read_module};
pub use output::Output;
