//! Linux, macOS and their kin.

mod files;
mod kill;
mod memory;
mod pipes;
mod process;
mod process_table;
mod programs;
mod signals;
mod text;
mod trace;

pub use files::*;
pub use memory::total_memory;
pub use pipes::wait_readable;
pub use process::{ProcessGroup, exit_at_once, quieten_crashes, with_large_stack};
pub use process_table::CAN_MEASURE_MEMORY;
pub use programs::*;
pub use signals::{
    catch_stop_signals, death_by, ending_signal, failure_to_start, passed_on_signal, signal_name,
};
pub use text::os_string;
pub use trace::held;
