//! Kills a child and its descendants, also those that moved to a process group of their own, as
//! `timeout` does. On systems other than Linux and macOS, only the child's own group is killed.

use std::process::Child;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use wait_timeout::ChildExt;

use super::process_table;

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
        process_table::add_child_groups(groups, &process_table::list());
    }
}
