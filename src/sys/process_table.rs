//! The processes of this machine, from `/proc`.

use rustix::process::{Pid, getpgrp};

/// Whether [`list`] finds anything on this system.
pub const CAN_MEASURE_MEMORY: bool = cfg!(target_os = "linux");

pub(super) struct Process {
    id: Pid,
    parent: Pid,
    pub group: Pid,
    pub resident_bytes: u64,
}

/// Empty where there is no `/proc`.
pub(super) fn list() -> Vec<Process> {
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| read(&entry)).collect()
}

fn read(entry: &std::fs::DirEntry) -> Option<Process> {
    let pid = |text: &str| Pid::from_raw(text.parse().ok().filter(|&raw| raw > 0)?);
    let id = pid(entry.file_name().to_str()?)?;
    let stat = std::fs::read(entry.path().join("stat")).ok()?;
    // The program's name can hold anything. These fields follow it, from the state on.
    let stat = String::from_utf8_lossy(&stat);
    let fields = Vec::from_iter(stat.rsplit_once(')')?.1.split_whitespace());
    let resident_pages: u64 = fields.get(21)?.parse().ok()?;
    Some(Process {
        id,
        parent: pid(fields[1])?,
        group: pid(fields[2])?,
        resident_bytes: resident_pages * rustix::param::page_size() as u64,
    })
}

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

/// The memory that a group and all its descendants hold.
pub(super) fn resident_bytes(group: Pid) -> u64 {
    let processes = list();
    let mut groups = vec![group];
    let mut searched = 0;
    while searched < groups.len() {
        searched = groups.len();
        add_child_groups(&mut groups, &processes);
    }
    processes
        .iter()
        .filter(|process| groups.contains(&process.group))
        .map(|process| process.resident_bytes)
        .sum()
}
