//! What is known of one process.

use rustix::process::Pid;

pub struct Process {
    pub id: Pid,
    pub parent: Pid,
    pub group: Pid,
    pub resident_bytes: u64,
}
