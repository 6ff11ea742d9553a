//! Reads the call stack of a stopped thread.
//!
//! Optimized code keeps no frame pointers, but every module has the tables that exceptions use. For
//! each instruction they give the *canonical frame address* (the stack pointer before the call) as
//! a register plus an offset, and where the return address and the saved registers lie from there.
//! Applying that to a frame's registers gives its caller's, and so on up the stack.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use gimli::{CfaRule, RegisterRule, UnwindContext};

use super::binary::Binary;
use super::ptrace::Thread;
use crate::sys::Frame;

/// Enough to see an endless recursion go round several times.
const MAX_FRAMES: usize = 256;

#[derive(Default)]
pub struct Stack {
    /// The innermost first.
    pub calls: Vec<Call>,
    /// Whether it was followed down to the thread's start. That of a signal handler never is.
    pub is_whole: bool,
}

#[derive(Default)]
pub struct Call {
    pub frame: Frame,
    /// As the module's file states it.
    pub function_start: u64,
    /// Where it goes on in memory.
    pub resumes_at: u64,
}

impl Stack {
    pub fn frames(self) -> Vec<Frame> {
        self.calls.into_iter().map(|call| call.frame).collect()
    }
}

/// As far as it can be followed.
pub fn stack(thread: Thread) -> Stack {
    let mut stack = Stack::default();
    let (Some(mut process), Some(registers)) = (Process::open(thread), thread.registers()) else {
        return stack;
    };
    let mut registers = Registers::from(registers);
    let mut address = registers.pc;
    if process.mapping_at(address).is_none() {
        // A call through a bad pointer: the culprit is the caller.
        if registers.leave_empty_frame(&process).is_none() {
            return stack;
        }
        address = registers.pc.wrapping_sub(1);
    }
    while stack.calls.len() < MAX_FRAMES {
        let Some(mapping) = process.mapping_at(address) else {
            stack.is_whole = registers.pc == 0;
            break;
        };
        let Some((module, binary, stated)) = mapping.locate(thread, address) else {
            stack.calls.push(Call::default());
            break;
        };
        let entry = binary.entry_at(stated);
        stack.calls.push(Call {
            frame: Frame {
                module: Some(module),
                function: binary.function_at(stated),
                offset: stated,
            },
            function_start: entry.map_or(stated, |entry| entry.initial_address()),
            resumes_at: registers.pc,
        });
        match registers.of_caller(&process, &binary, stated) {
            Some(caller) => registers = caller,
            None => break,
        }
        // After a call that never returns, the return address is already in the next function.
        address = registers.pc.wrapping_sub(1);
    }
    stack
}

/// Whether a fault at this address means that the thread's stack is used up.
pub fn is_stack_overflow(thread: Thread, fault: u64) -> bool {
    const LARGEST_FRAME: u64 = 1 << 16;
    thread.registers().is_some_and(|registers| {
        let top = Registers::from(registers).values[Registers::STACK_POINTER];
        top.abs_diff(fault) < LARGEST_FRAME
    })
}

struct Process {
    memory: File,
    code: Vec<Mapping>,
}

struct Mapping {
    addresses: Range<u64>,
    file_offset: u64,
    path: String,
    /// Once it has been needed.
    binary: Option<Arc<Binary>>,
}

impl Process {
    fn open(Thread(id): Thread) -> Option<Self> {
        let maps = std::fs::read(format!("/proc/{id}/maps")).ok()?;
        let maps = String::from_utf8_lossy(&maps);
        Some(Self {
            memory: File::open(format!("/proc/{id}/mem")).ok()?,
            code: maps.lines().filter_map(Mapping::of_code).collect(),
        })
    }

    fn mapping_at(&mut self, address: u64) -> Option<&mut Mapping> {
        self.code
            .iter_mut()
            .find(|mapping| mapping.addresses.contains(&address))
    }

    fn word_at(&self, address: u64) -> Option<u64> {
        let mut word = [0; 8];
        self.memory.read_exact_at(&mut word, address).ok()?;
        Some(u64::from_ne_bytes(word))
    }
}

impl Mapping {
    /// From a line such as `7f10-7f90 r-xp 00026000 fe:00 1234    /lib/libc.so.6`.
    fn of_code(line: &str) -> Option<Self> {
        let fields: Vec<&str> = line.splitn(6, ' ').collect();
        let [addresses, permissions, file_offset, _, _, ref path @ ..] = fields[..] else {
            return None;
        };
        if !permissions.contains('x') {
            return None;
        }
        let hex = |digits| u64::from_str_radix(digits, 16).ok();
        let (start, end) = addresses.split_once('-')?;
        Some(Self {
            addresses: hex(start)?..hex(end)?,
            file_offset: hex(file_offset)?,
            path: path.concat().trim_start().into(),
            binary: None,
        })
    }

    /// The module's name, its contents, and the address as its file states it.
    fn locate(&mut self, Thread(id): Thread, address: u64) -> Option<(String, Arc<Binary>, u64)> {
        let name = self.path.strip_prefix('/')?.rsplit('/').next()?;
        if self.binary.is_none() {
            // The process may be in a container, with other files than ours.
            self.binary = Binary::open(Path::new(&format!("/proc/{id}/root{}", self.path)));
        }
        let binary = self.binary.clone()?;
        let stated = binary.address_of(address - self.addresses.start + self.file_offset)?;
        Some((name.into(), binary, stated))
    }
}

#[derive(Clone)]
struct Registers {
    pc: u64,
    /// By their DWARF numbers.
    values: Vec<u64>,
}

impl Registers {
    fn of_caller(&self, process: &Process, binary: &Binary, address: u64) -> Option<Self> {
        let mut context = UnwindContext::new();
        let rules = binary
            .entry_at(address)?
            .unwind_info_for_address(&binary.eh_frame(), &binary.bases, &mut context, address)
            .ok()?;
        let value = |register: gimli::Register| self.values.get(usize::from(register.0)).copied();
        let CfaRule::RegisterAndOffset { register, offset } = *rules.cfa() else {
            return None;
        };
        let frame_address = value(register)?.wrapping_add_signed(offset);

        let mut caller = self.clone();
        caller.values[Self::STACK_POINTER] = frame_address;
        for (register, rule) in rules.registers() {
            if let Some(restored) = caller.values.get_mut(usize::from(register.0)) {
                *restored = match *rule {
                    RegisterRule::Offset(offset) => {
                        process.word_at(frame_address.wrapping_add_signed(offset))?
                    }
                    RegisterRule::Register(other) => value(other)?,
                    // The outermost frame says so of its return address.
                    RegisterRule::Undefined => 0,
                    _ => *restored,
                };
            }
        }
        caller.pc = caller.values[Self::RETURN_ADDRESS] & Self::ADDRESS_BITS;
        Some(caller)
    }
}

#[cfg(target_arch = "x86_64")]
impl Registers {
    const STACK_POINTER: usize = 7;
    const RETURN_ADDRESS: usize = 16;
    const ADDRESS_BITS: u64 = u64::MAX;

    fn from(r: libc::user_regs_struct) -> Self {
        let low = [r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp];
        let high = [r.r8, r.r9, r.r10, r.r11, r.r12, r.r13, r.r14, r.r15];
        Self {
            pc: r.rip,
            values: [&low[..], &high, &[r.rip]].concat(),
        }
    }

    /// Returns from a function that has run no instruction yet.
    fn leave_empty_frame(&mut self, process: &Process) -> Option<()> {
        self.pc = process.word_at(self.values[Self::STACK_POINTER])?;
        self.values[Self::STACK_POINTER] += 8;
        Some(())
    }
}

#[cfg(target_arch = "aarch64")]
impl Registers {
    const STACK_POINTER: usize = 31;
    const RETURN_ADDRESS: usize = 30;
    /// The others may hold a pointer's signature.
    const ADDRESS_BITS: u64 = (1 << 48) - 1;

    fn from(r: libc::user_regs_struct) -> Self {
        Self {
            pc: r.pc,
            values: [&r.regs[..], &[r.sp]].concat(),
        }
    }

    /// Returns from a function that has run no instruction yet.
    fn leave_empty_frame(&mut self, _: &Process) -> Option<()> {
        self.pc = self.values[Self::RETURN_ADDRESS];
        Some(())
    }
}
