//! Finds the function in which a command spins or waits, once its time is up.
//!
//! A stack at one moment does not tell. If `fold` loops for ever and calls `hash`, it is `hash`,
//! `fold`, `main` now and `fold`, `main` a moment later. So each return address on the stack gets a
//! breakpoint, and the thread runs on for a while. `hash` returns and `fold` does not, so the hang
//! is in `fold`, however little of the time is spent in its own code.

use std::fs;
use std::os::unix::fs::FileExt;
use std::time::{Duration, Instant};

use rustix::process::Pid;

use super::ptrace::{BREAKPOINT, Event, Thread};
use super::unwind::{self, Stack};
use crate::sys::Frame;

/// A call that lasts so long counts as one that never returns.
const WATCH_TIME: Duration = Duration::from_millis(150);
/// For a thread to stop, or for an earlier tracer to let go of it.
const PATIENCE: Duration = Duration::from_millis(500);
const POLL: Duration = Duration::from_millis(1);

/// The calls that do not return, the innermost first, each by the start of its function. None if
/// tracing is forbidden, or the thread is stuck in the kernel.
pub fn stack_of_hang(processes: &[Pid], childless: &[Pid]) -> Vec<Frame> {
    // In a pipe, the later programs wait for the first.
    let waiter = || {
        let mut threads = childless.iter().map(|id| Thread(id.as_raw_pid()));
        threads.find(|&thread| state_of(thread).is_some_and(|(state, _)| state != 'Z'))
    };
    let Some(thread) = spinner(processes).or_else(waiter) else {
        return Vec::new();
    };
    // Another thread must not run into a breakpoint.
    let mut others = threads_of(thread.0);
    others.retain(|&other| other != thread && stop(other));
    let mut frames = Vec::new();
    if stop(thread) {
        let stack = stack_in_a_module(thread);
        let returned = count_returns(thread, &stack).unwrap_or(0);
        frames.extend(stack.calls[returned..].iter().map(|call| Frame {
            offset: call.function_start,
            ..call.frame.clone()
        }));
    }
    for thread in others.into_iter().chain([thread]) {
        thread.detach(0);
    }
    frames
}

fn threads_of(process: i32) -> Vec<Thread> {
    let entries = fs::read_dir(format!("/proc/{process}/task"));
    let names = entries.into_iter().flatten().flatten();
    let ids = names.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    ids.map(Thread).collect()
}

/// The letter of its state, and the processor time that it has had.
fn state_of(Thread(id): Thread) -> Option<(char, u64)> {
    let stat = fs::read(format!("/proc/{id}/task/{id}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    let fields = Vec::from_iter(stat.rsplit_once(')')?.1.split_whitespace());
    let time = |index: usize| fields.get(index)?.parse::<u64>().ok();
    Some((fields.first()?.chars().next()?, time(11)? + time(12)?))
}

/// Of the threads that are running at each of several looks, the one that has run the longest.
fn spinner(processes: &[Pid]) -> Option<Thread> {
    let mut threads = Vec::from_iter(processes.iter().flat_map(|id| threads_of(id.as_raw_pid())));
    for _ in 0..4 {
        threads.retain(|&thread| matches!(state_of(thread), Some(('R', _))));
        std::thread::sleep(10 * POLL);
    }
    threads.into_iter().max_by_key(|&thread| state_of(thread))
}

fn stop(thread: Thread) -> bool {
    let start = Instant::now();
    while let Err(error) = thread.seize() {
        if error.raw_os_error() != Some(libc::EPERM) || start.elapsed() > PATIENCE {
            return false;
        }
        std::thread::sleep(POLL);
    }
    thread.interrupt();
    next_stop(thread, start + PATIENCE).is_some()
}

fn next_stop(thread: Thread, deadline: Instant) -> Option<Event> {
    while Instant::now() < deadline {
        match thread.pending_event() {
            Some(Event::Ended(_)) => return None,
            Some(event) => return Some(event),
            None => std::thread::sleep(POLL),
        }
    }
    None
}

/// No stack can be read in code that has no file, such as the kernel's clock, so the thread gets
/// some chances to leave that.
fn stack_in_a_module(thread: Thread) -> Stack {
    for _ in 0..50 {
        let stack = unwind::stack(thread);
        if stack.calls.len() > 1 {
            return stack;
        }
        thread.resume(0);
        std::thread::sleep(POLL);
        thread.interrupt();
        if next_stop(thread, Instant::now() + PATIENCE).is_none() {
            break;
        }
    }
    unwind::stack(thread)
}

/// How many of the innermost calls return. The thread is stopped before and after, and its code is
/// as it was, so that it can still clean up.
fn count_returns(thread: Thread, stack: &Stack) -> Option<usize> {
    let path = format!("/proc/{}/mem", thread.0);
    let memory = fs::File::options().read(true).write(true).open(path).ok()?;
    // Each address, with the code that it had. Recursion has one several times.
    let mut planted: Vec<(u64, [u8; BREAKPOINT.len()])> = Vec::new();
    for call in stack.calls.iter().skip(1) {
        let mut code = BREAKPOINT;
        if planted
            .iter()
            .all(|&(address, _)| address != call.resumes_at)
            && memory.read_exact_at(&mut code, call.resumes_at).is_ok()
            && memory.write_all_at(&BREAKPOINT, call.resumes_at).is_ok()
        {
            planted.push((call.resumes_at, code));
        }
    }

    let mut returned = 0;
    let mut deadline = Instant::now() + WATCH_TIME;
    let mut is_over = false;
    thread.resume(0);
    loop {
        let Some(event) = next_stop(thread, deadline) else {
            if std::mem::replace(&mut is_over, true) {
                break;
            }
            thread.interrupt();
            deadline = Instant::now() + PATIENCE;
            continue;
        };
        let hit = thread.breakpoint_address();
        if let Event::Signal(libc::SIGTRAP) = event
            && let Some((address, code)) = planted.iter().find(|it| Some(it.0) == hit)
        {
            _ = memory.write_all_at(code, *address);
            thread.go_to(*address);
            let caller = stack.calls.iter().rposition(|it| it.resumes_at == *address);
            returned = returned.max(caller.unwrap_or(0));
        }
        if is_over {
            break;
        }
        thread.resume(match event {
            Event::Signal(signal) if signal != libc::SIGTRAP => signal,
            _ => 0,
        });
    }
    for (address, code) in planted {
        _ = memory.write_all_at(&code, address);
    }
    Some(returned)
}
