//! Keeps the end of a child's output, in bounded memory.

use std::collections::VecDeque;
use std::io::{self, PipeReader, Read};
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

const KEPT_BYTES: usize = 4096;

/// Reads after the child's end. They cover a full pipe; a daemon that holds it open is not awaited.
const LAST_READS: usize = 32;

/// Drains `pipe` while `wait` runs, since a child that fills it would seem to hang.
pub(super) fn tail_during<T>(pipe: PipeReader, wait: impl FnOnce() -> T) -> (T, String) {
    let is_over = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let reader = scope.spawn(|| drain(pipe, &is_over));
        let result = wait();
        is_over.store(true, Ordering::Relaxed);
        (result, String::from_utf8_lossy(&reader.join().unwrap_or_default()).into_owned())
    })
}

fn drain(mut pipe: PipeReader, is_over: &AtomicBool) -> Vec<u8> {
    let (mut tail, mut buffer, mut late_reads) = (VecDeque::new(), vec![0; 1 << 16], 0);
    while late_reads < LAST_READS {
        let was_over = is_over.load(Ordering::Relaxed);
        late_reads += usize::from(was_over);
        let pause = Timespec { tv_sec: 0, tv_nsec: 20_000_000 };
        match poll(&mut [PollFd::new(&pipe, PollFlags::IN)], Some(&pause)) {
            Ok(0) if was_over => break,
            Ok(0) | Err(_) => continue,
            Ok(_) => {}
        }
        match pipe.read(&mut buffer) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Ok(0) | Err(_) => break,
            Ok(length) => tail.extend(&buffer[..length]),
        }
        tail.drain(..tail.len().saturating_sub(KEPT_BYTES));
    }
    tail.into()
}
