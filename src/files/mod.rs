//! Modules in files: the input formats, and output that is whole at every moment.

mod assembly;
mod contents;
mod destination;
mod draft;
mod embedded;
mod encoded;
mod foreign;
mod found;
mod input;
mod journal;
mod numbers;
mod output;
mod pasted;
mod pieces;
pub mod script;

pub use assembly::disassemble;
pub use contents::Contents;
pub use destination::Destination;
pub use draft::{DRAFT_PREFIX, remove_abandoned_drafts};
pub use found::Several;
pub use input::{InputFile, is_script_file, read_binary, read_module};
pub use journal::Journal;
pub use output::{Output, backups, is_archive_name, is_script_name};
pub use script::Script;
