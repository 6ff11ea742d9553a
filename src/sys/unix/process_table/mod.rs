//! The processes of this machine.

mod entry;
#[cfg_attr(target_os = "macos", path = "macos.rs")]
#[cfg_attr(not(target_os = "macos"), path = "proc.rs")]
mod source;

use rustix::process::{Pid, getpgrp};

use entry::Process;
pub(super) use source::list;

/// Whether [`list`] finds anything on this system.
pub const CAN_MEASURE_MEMORY: bool = cfg!(any(target_os = "linux", target_os = "macos"));

/// Adds the groups to which children of the groups' members have moved, as `timeout` does.
pub(super) fn add_child_groups(groups: &mut Vec<Pid>, processes: &[Process]) {
    let members: Vec<Pid> = processes
        .iter()
        .filter(|process| groups.contains(&process.group))
        .map(|process| process.id)
        .collect();
    for process in processes {
        let is_new = !groups.contains(&process.group) && process.group != getpgrp();
        if is_new && members.contains(&process.parent) {
            groups.push(process.group);
        }
    }
}

/// The members of a group, and all their descendants.
pub(super) fn under(group: Pid) -> Vec<Process> {
    let mut processes = list();
    let mut groups = vec![group];
    let mut searched = 0;
    while searched < groups.len() {
        searched = groups.len();
        add_child_groups(&mut groups, &processes);
    }
    processes.retain(|process| groups.contains(&process.group));
    processes
}
