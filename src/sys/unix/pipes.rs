//! Waiting on several pipes at once.

use std::io::PipeReader;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;

/// Waits for up to `patience`, and says of each pipe whether a read would return at once.
pub fn wait_readable(pipes: &[&PipeReader], patience: Duration) -> Vec<bool> {
    let mut polled = Vec::from_iter(pipes.iter().map(|pipe| PollFd::new(pipe, PollFlags::IN)));
    let patience = Timespec::try_from(patience).ok();
    while poll(&mut polled, patience.as_ref()) == Err(Errno::INTR) {}
    polled
        .iter()
        .map(|pipe| !pipe.revents().is_empty())
        .collect()
}
