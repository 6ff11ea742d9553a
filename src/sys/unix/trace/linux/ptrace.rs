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
    /// It is entering or leaving one.
    SystemCall,
    /// It is about to end, and still has its stack.
    Ending,
    Ended(End),
}

#[derive(Clone, Copy)]
pub struct End {
    pub killed_by: Option<c_int>,
    pub has_failed: bool,
    /// Whether it was to become a program that is missing or cannot be run.
    pub has_failed_to_start: bool,
}

#[cfg(target_arch = "x86_64")]
pub const BREAKPOINT: [u8; 1] = [0xcc];
#[cfg(target_arch = "aarch64")]
pub const BREAKPOINT: [u8; 4] = 0xd420_0000_u32.to_le_bytes();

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
    let (thread, event) = event_in(&peeked);
    // A stop is cleared by resuming the thread.
    if matches!(event, Event::Ended(_)) && thread != child {
        wait(libc::P_PID, thread.0 as libc::id_t, libc::WEXITED)?;
    }
    Some((thread, event))
}

fn event_in(peeked: &libc::siginfo_t) -> (Thread, Event) {
    const SYSTEM_CALL: c_int = libc::SIGTRAP | 0x80;
    // SAFETY: `waitid` has filled in these fields.
    let (thread, status) = unsafe { (Thread(peeked.si_pid()), peeked.si_status()) };
    // The status of a stop is `event << 8 | signal`.
    let event = match (peeked.si_code, status >> 8, status & 0xff) {
        (libc::CLD_TRAPPED, 0, SYSTEM_CALL) => Event::SystemCall,
        (libc::CLD_TRAPPED, 0, signal) => Event::Signal(signal),
        (libc::CLD_TRAPPED, libc::PTRACE_EVENT_STOP, signal) if signal != libc::SIGTRAP => {
            Event::Suspended
        }
        (libc::CLD_TRAPPED, libc::PTRACE_EVENT_EXIT, _) => Event::Ending,
        (libc::CLD_TRAPPED, ..) => Event::Other,
        (code, ..) => Event::Ended(End {
            killed_by: (code != libc::CLD_EXITED).then_some(status),
            has_failed: status != 0,
            // A script's `command -v` ends so too, but in silence.
            has_failed_to_start: matches!(status, 126 | 127) && !thread.has_written_nothing(),
        }),
    };
    (thread, event)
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
        let options = libc::PTRACE_O_TRACECLONE
            | libc::PTRACE_O_TRACEFORK
            | libc::PTRACE_O_TRACEVFORK
            | libc::PTRACE_O_TRACEEXIT
            | libc::PTRACE_O_TRACESYSGOOD;
        match request!(PTRACE_SEIZE, self, options) {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }

    /// 0 is no signal.
    pub fn resume(self, signal: c_int) {
        request!(PTRACE_CONT, self, signal);
    }

    pub fn resume_until_system_call(self, signal: c_int) {
        request!(PTRACE_SYSCALL, self, signal);
    }

    /// Asks it to stop.
    pub fn interrupt(self) {
        request!(PTRACE_INTERRUPT, self, 0);
    }

    /// Does not wait, and leaves an end for the thread's owner to collect.
    pub fn pending_event(self) -> Option<Event> {
        let flags = libc::WEXITED | libc::WNOWAIT | libc::WNOHANG;
        let (thread, event) = event_in(&wait(libc::P_PID, self.0 as libc::id_t, flags)?);
        (thread == self).then_some(event)
    }

    /// At [`Event::Ending`]: whether this is the thread that ends its process, and not with success.
    pub fn is_giving_up(self) -> bool {
        let mut status: libc::c_ulong = 0;
        // SAFETY: the request writes one `c_ulong`.
        unsafe {
            libc::ptrace(
                libc::PTRACE_GETEVENTMSG,
                self.0,
                null_mut::<c_void>(),
                &raw mut status,
            );
        }
        status != 0 && self.system_call() == Some(libc::SYS_exit_group)
    }

    fn has_written_nothing(self) -> bool {
        let counts = std::fs::read_to_string(format!("/proc/{}/io", self.0));
        counts.is_ok_and(|counts| counts.lines().any(|line| line == "wchar: 0"))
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

    fn set_registers(self, mut registers: libc::user_regs_struct) {
        let mut buffer = libc::iovec {
            iov_base: (&raw mut registers).cast(),
            iov_len: size_of_val(&registers),
        };
        let set = libc::NT_PRSTATUS as usize;
        // SAFETY: the request reads `iov_len` bytes.
        unsafe { libc::ptrace(libc::PTRACE_SETREGSET, self.0, set, &raw mut buffer) };
    }
}

#[cfg(target_arch = "x86_64")]
impl Thread {
    /// The number of the one at which it has stopped.
    pub fn system_call(self) -> Option<libc::c_long> {
        Some(self.registers()?.orig_rax as libc::c_long)
    }

    /// Where the breakpoint is, if it has stopped at one.
    pub fn breakpoint_address(self) -> Option<u64> {
        self.registers()?.rip.checked_sub(1)
    }

    pub fn go_to(self, rip: u64) {
        if let Some(registers) = self.registers() {
            self.set_registers(libc::user_regs_struct { rip, ..registers });
        }
    }
}

#[cfg(target_arch = "aarch64")]
impl Thread {
    /// The number of the one at which it has stopped.
    pub fn system_call(self) -> Option<libc::c_long> {
        Some(self.registers()?.regs[8] as libc::c_long)
    }

    /// Where the breakpoint is, if it has stopped at one.
    pub fn breakpoint_address(self) -> Option<u64> {
        Some(self.registers()?.pc)
    }

    pub fn go_to(self, pc: u64) {
        if let Some(registers) = self.registers() {
            self.set_registers(libc::user_regs_struct { pc, ..registers });
        }
    }
}
