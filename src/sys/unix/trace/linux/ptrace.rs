//! The few `ptrace` and `waitid` calls that tracing needs. Signals stay numbers, because the
//! real-time ones must be passed on too.

use std::io;
use std::mem::zeroed;
use std::ptr::null_mut;

use libc::{c_int, c_void};

/// A thread of a traced process. It can be killed at any moment, so a request may fail: the next
/// event then tells of its end.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Thread(pub libc::pid_t);

#[derive(Clone, Copy)]
pub enum Event {
    /// The thread is about to get this signal.
    Signal(c_int),
    /// Its process was stopped, as by `SIGSTOP`.
    Suspended,
    /// It has stopped for a reason that does not matter here, such as a fork.
    Other,
    Ended {
        killed_by: Option<c_int>,
        has_failed: bool,
    },
}

/// Where a signal comes from.
#[derive(Clone, Copy, PartialEq)]
pub enum Sender {
    /// A fault or a trap, with the address at fault.
    Processor(u64),
    /// The thread's own call of `raise` or `abort`.
    Raise,
    Kill,
}

/// Waits for an event among the calling thread's tracees. The end of `child` is only looked at, so
/// that its owner can still wait for it.
pub fn next_event(child: Thread) -> Option<(Thread, Event)> {
    let peeked = wait(libc::P_ALL, 0, libc::WEXITED | libc::WNOWAIT)?;
    // SAFETY: `waitid` has filled in these fields.
    let (thread, status) = unsafe { (Thread(peeked.si_pid()), peeked.si_status()) };
    if peeked.si_code == libc::CLD_TRAPPED {
        // A stop is cleared by resuming the thread. Its status is `event << 8 | signal`.
        let event = match (status >> 8, status & 0xff) {
            (0, signal) => Event::Signal(signal),
            (libc::PTRACE_EVENT_STOP, signal) if signal != libc::SIGTRAP => Event::Suspended,
            _ => Event::Other,
        };
        return Some((thread, event));
    }
    if thread != child {
        wait(libc::P_PID, thread.0 as libc::id_t, libc::WEXITED)?;
    }
    let killed_by = (peeked.si_code != libc::CLD_EXITED).then_some(status);
    Some((
        thread,
        Event::Ended {
            killed_by,
            has_failed: status != 0,
        },
    ))
}

fn wait(kind: libc::idtype_t, id: libc::id_t, flags: c_int) -> Option<libc::siginfo_t> {
    loop {
        // SAFETY: a zeroed `siginfo_t` is valid, and the call only writes to it.
        unsafe {
            let mut info = zeroed();
            if libc::waitid(
                kind,
                id,
                &mut info,
                flags | libc::__WALL | libc::__WNOTHREAD,
            ) == 0
            {
                return Some(info);
            }
        }
        if io::Error::last_os_error().kind() != io::ErrorKind::Interrupted {
            return None;
        }
    }
}

/// For the requests that take a number and touch none of our memory.
macro_rules! request {
    ($request:ident, $thread:expr, $number:expr) => {
        // SAFETY: the request reads and writes no memory of this process.
        unsafe {
            libc::ptrace(
                libc::$request,
                $thread.0,
                null_mut::<c_void>(),
                $number as usize,
            )
        }
    };
}

impl Thread {
    /// Attaches without stopping it, and to every thread and process that it will start.
    pub fn seize(self) -> io::Result<()> {
        let options =
            libc::PTRACE_O_TRACECLONE | libc::PTRACE_O_TRACEFORK | libc::PTRACE_O_TRACEVFORK;
        match request!(PTRACE_SEIZE, self, options) {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }

    /// 0 is no signal.
    pub fn resume(self, signal: c_int) {
        request!(PTRACE_CONT, self, signal);
    }

    pub fn detach(self, signal: c_int) {
        request!(PTRACE_DETACH, self, signal);
    }

    /// Leaves it suspended until a `SIGCONT` comes.
    pub fn listen(self) {
        request!(PTRACE_LISTEN, self, 0);
    }

    /// Of the crash signal at which it has stopped.
    pub fn sender(self) -> Sender {
        // SAFETY: a zeroed `siginfo_t` is valid, and the request writes one.
        let info = unsafe {
            let mut info: libc::siginfo_t = zeroed();
            let nothing = null_mut::<c_void>();
            libc::ptrace(libc::PTRACE_GETSIGINFO, self.0, nothing, &raw mut info);
            info
        };
        match info.si_code {
            // SAFETY: a crash signal from the kernel has this field.
            1.. => Sender::Processor(unsafe { info.si_addr() } as u64),
            libc::SI_TKILL => Sender::Raise,
            _ => Sender::Kill,
        }
    }

    /// `None` for a 32-bit program, whose registers have another layout.
    pub fn registers(self) -> Option<libc::user_regs_struct> {
        let size = size_of::<libc::user_regs_struct>();
        // SAFETY: zeroed registers are valid, and the request writes at most `iov_len` bytes.
        unsafe {
            let mut registers: libc::user_regs_struct = zeroed();
            let mut buffer = libc::iovec {
                iov_base: (&raw mut registers).cast(),
                iov_len: size,
            };
            let set = libc::NT_PRSTATUS as usize;
            let result = libc::ptrace(libc::PTRACE_GETREGSET, self.0, set, &raw mut buffer);
            (result == 0 && buffer.iov_len == size).then_some(registers)
        }
    }
}
