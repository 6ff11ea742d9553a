//! Kills a child and its descendants, also those that moved to a process group of their own, as
//! `timeout` does.

use std::process::Child;
use std::time::Duration;

use rustix::process::{Pid, Signal, getpgrp, kill_process_group};
use wait_timeout::ChildExt;

/// The time that a script gets for its clean-up traps.
const GRACE: Duration = Duration::from_millis(250);

/// The child must lead its own process group.
pub(super) fn everything_under(child: &mut Child) {
    let mut groups = vec![Pid::from_child(child)];
    if matches!(child.try_wait(), Ok(None)) {
        freeze(&mut groups);
        signal(&groups, Signal::TERM);
        signal(&groups, Signal::CONT);
        if !matches!(child.wait_timeout(GRACE), Ok(Some(_))) {
            freeze(&mut groups);
        }
    }
    signal(&groups, Signal::KILL);
    _ = child.wait();
}

fn signal(groups: &[Pid], signal: Signal) {
    for &group in groups {
        // The group may be empty by now.
        _ = kill_process_group(group, signal);
    }
}

/// Stops the groups, so that they start nothing new, and adds the groups of their descendants.
fn freeze(groups: &mut Vec<Pid>) {
    let mut frozen = 0;
    while frozen < groups.len() {
        signal(&groups[frozen..], Signal::STOP);
        frozen = groups.len();
        let all = processes();
        let members: Vec<Pid> = all
            .iter()
            .filter(|process| groups.contains(&process.group))
            .map(|process| process.id)
            .collect();
        for process in all
            .iter()
            .filter(|process| members.contains(&process.parent) && process.group != getpgrp())
        {
            if !groups.contains(&process.group) {
                groups.push(process.group);
            }
        }
    }
}

struct Process {
    id: Pid,
    parent: Pid,
    group: Pid,
}

/// Empty where there is no `/proc`; only the child's own group is killed there.
fn processes() -> Vec<Process> {
    let read = |entry: std::fs::DirEntry| {
        let pid = |text: &str| Pid::from_raw(text.parse().ok().filter(|&raw| raw > 0)?);
        let id = pid(entry.file_name().to_str()?)?;
        let stat = std::fs::read(entry.path().join("stat")).ok()?;
        // The program's name can hold anything; the state, parent and group follow it.
        let stat = String::from_utf8_lossy(&stat);
        let mut fields = stat.rsplit_once(')')?.1.split_whitespace().skip(1);
        Some(Process {
            id,
            parent: pid(fields.next()?)?,
            group: pid(fields.next()?)?,
        })
    };
    std::fs::read_dir("/proc")
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(read)
        .collect()
}
