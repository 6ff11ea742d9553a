//! Waiting on several pipes at once. Anonymous pipes cannot be waited for, so they are looked into.

use std::io::PipeReader;
use std::os::windows::io::AsRawHandle;
use std::ptr::null_mut;
use std::time::{Duration, Instant};

use windows_sys::Win32::System::Pipes::PeekNamedPipe;

use super::checked;

pub fn wait_readable(pipes: &[&PipeReader], patience: Duration) -> Vec<bool> {
    let start = Instant::now();
    loop {
        let are_readable = Vec::from_iter(pipes.iter().map(|pipe| is_readable(pipe)));
        if are_readable.contains(&true) || start.elapsed() >= patience {
            return are_readable;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}

fn is_readable(pipe: &PipeReader) -> bool {
    let mut bytes = 0;
    let handle = pipe.as_raw_handle();
    // SAFETY: the pipe is open, and only the count is asked for.
    let peeked =
        unsafe { PeekNamedPipe(handle, null_mut(), 0, null_mut(), &mut bytes, null_mut()) };
    // It fails once all writers have closed the pipe.
    checked(peeked).is_err() || bytes > 0
}
