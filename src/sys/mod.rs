//! Every call that differs between operating systems. No other part names one.

mod files;
mod kill;
mod pipes;
mod process;
mod process_table;
mod signals;
mod text;
mod trace;
mod watch;

pub use files::{
    check_writable, draft_permissions, file_identity, inherited_descriptor, is_executable,
    make_executable, shared_temporary_folders,
};
pub use pipes::wait_readable;
pub use process::{ProcessGroup, SHELL, forbid_core_files};
pub use process_table::CAN_MEASURE_MEMORY;
pub use signals::{catch_stop_signals, crash_signal, ending_signal, signal_name};
pub use text::os_string;
pub use trace::{Crash, Frame, held};
pub use watch::Writes;
