//! Other programs: commands, the processes that run them, and the SPIRV-Tools.

mod cancel;
mod capture;
mod command;
mod digest;
mod ending;
mod environment;
pub mod lldb;
#[cfg(feature = "cli")]
mod panic;
mod process;
mod programs;
mod scratch;
mod text;
mod validator;

pub use cancel::Cancel;
pub use capture::Echo;
pub use command::{
    TOKEN, TOOL_INPUT, TOOL_OUTPUT, TestCommand, is_own_program, modules_named_in, own_program,
    replaced,
};
pub use digest::{Digest, Stamp, digest, digest_of_all, digest_of_file, digest_of_value, stamp};
pub use ending::{Culprit, Ending, Wrong, WrongKind, WrongNumber};
pub use environment::{EXCUSE_FILE, Settings, cache_switches, driver_settings, set_for_test};
#[cfg(feature = "cli")]
pub use panic::surviving_panic;
pub use process::{Child, Ran, Reading, RunLimits, execute, execute_traced, supervise};
pub use programs::{ToolError, Tools, output_of, version_of};
pub use scratch::{Scratch, nameless_file};
pub use text::{file_stem, file_stem_showing, printable};
pub use validator::{Validation, Validity};
