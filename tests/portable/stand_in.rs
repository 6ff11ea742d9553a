//! The programs that the tests give to spvmin: `tool BEHAVIOUR [ARGUMENT...] MODULE`.

use std::fs::{self, File};
use std::hint::black_box;
use std::process::{Command, ExitCode};
use std::time::Duration;

use crate::folder::wait_until;

pub const KILL: u16 = 252;
pub const SAMPLE: u16 = 87;
pub const MULTIPLY: u16 = 132;
const ADD: u16 = 128;

/// Each grandchild holds a shared lock on this file.
pub const ALIVE: &str = "alive";
/// Made by the run that is to be interrupted or killed.
pub const REACHED: &str = "reached";

/// Whether a whole module has the opcode.
pub fn has(module: &[u8], opcode: u16) -> bool {
    let mut offset = 20;
    let mut is_found = false;
    while let Some(&[low, high, words_low, words_high]) = module.get(offset..offset + 4) {
        is_found |= u16::from_le_bytes([low, high]) == opcode;
        offset += 4 * usize::from(u16::from_le_bytes([words_low, words_high])).max(1);
    }
    is_found && offset == module.len()
}

pub fn main(name: &str) -> ExitCode {
    let args = Vec::from_iter(std::env::args().skip(1));
    let args = Vec::from_iter(args.iter().map(String::as_str));
    if let ["interrupt", program, args @ ..] = &args[..] {
        return interrupt(Command::new(program).args(args));
    }
    let module = fs::read(args.last().unwrap()).unwrap_or_default();
    let has_kill = has(&module, KILL);
    let verdict = ExitCode::from(u8::from(!has_kill));
    match (name, &args[..]) {
        // An old version, which wants a sample.
        ("old", _) => return ExitCode::from(u8::from(!has(&module, SAMPLE))),
        // As an interpreter, it checks that it is given its script.
        ("python" | "pwsh", [.., script, _]) if fs::exists(script).unwrap() => return verdict,
        (_, ["has-kill", _]) => return verdict,
        (_, ["has-kill", "50% \"a\" & b\\", _]) => return verdict,
        (_, ["scratch", _]) => {
            fs::write("scratch.spv", &module).unwrap();
            _ = fs::remove_file("scratch.spv");
            return verdict;
        }
        (_, ["stall", until, _]) => {
            // Some way into the reduction, and only once.
            if module.len() < 1000 && has_kill && File::create_new(REACHED).is_ok() {
                stall(until);
            }
            return verdict;
        }
        (_, ["miscompile", output, _]) => fs::write(output, miscompiled(module)).unwrap(),
        (_, ["grandchild", megabytes]) => be_grandchild(megabytes.parse().unwrap()),
        (_, ["crash", ..]) if has_kill => lower_kill(),
        (_, ["crash", ..]) if has(&module, SAMPLE) => lower_sample(),
        (_, ["abort", _]) if has_kill => std::process::abort(),
        (_, ["overflow", _]) if has_kill => {
            #[cfg(windows)]
            crate::windows::exit_on_exception();
            descend(0);
        }
        (_, ["hang", megabytes, _]) if has_kill => _ = start_grandchild(megabytes).wait(),
        #[cfg(windows)]
        (_, ["dialog", _]) if has_kill => return crate::windows::show_dialog(),
        (_, ["crash" | "abort" | "overflow" | "hang" | "dialog", ..]) => {}
        _ => panic!("{name} does not take {args:?}"),
    }
    ExitCode::SUCCESS
}

/// Adds integers where it should multiply them.
fn miscompiled(mut module: Vec<u8>) -> Vec<u8> {
    let mut offset = 20;
    while let Some(&[low, high, words_low, words_high]) = module.get(offset..offset + 4) {
        if u16::from_le_bytes([low, high]) == MULTIPLY {
            module[offset..offset + 2].copy_from_slice(&ADD.to_le_bytes());
        }
        offset += 4 * usize::from(u16::from_le_bytes([words_low, words_high]));
    }
    module
}

// The two differ, or the compiler would merge them.
#[inline(never)]
fn lower_kill() {
    // SAFETY: none; this is the bug.
    unsafe { *black_box(std::ptr::dangling_mut::<u32>()) = 1 };
}

#[inline(never)]
fn lower_sample() {
    // SAFETY: none; this is another bug.
    unsafe { *black_box(std::ptr::dangling_mut::<u32>()) = 2 };
}

#[inline(never)]
fn descend(depth: usize) -> usize {
    if black_box(true) {
        black_box(descend(depth + 1))
    } else {
        depth
    }
}

/// It leaves its parent's process group, as a daemon does.
fn start_grandchild(megabytes: &str) -> std::process::Child {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["grandchild", megabytes]);
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    #[cfg(windows)]
    std::os::windows::process::CommandExt::creation_flags(
        &mut command,
        windows_sys::Win32::System::Threading::CREATE_NEW_PROCESS_GROUP,
    );
    command.spawn().unwrap()
}

fn be_grandchild(megabytes: usize) {
    let file = File::options()
        .read(true)
        .append(true)
        .create(true)
        .open(ALIVE)
        .unwrap();
    file.lock_shared().unwrap();
    let memory = black_box(vec![1_u8; megabytes << 20]);
    // Longer than a test waits, so that one that is left behind is noticed.
    std::thread::sleep(Duration::from_secs(400));
    drop(memory);
}

fn stall(until: &str) {
    if until == "killed" {
        wait_until("spvmin is killed", || fs::exists("killed").unwrap());
    } else {
        _ = start_grandchild("0").wait();
    }
}

/// Runs spvmin as a terminal would, and presses Ctrl-C once a test has started its grandchild.
fn interrupt(spvmin: &mut Command) -> ExitCode {
    #[cfg(windows)]
    crate::windows::ignore_ctrl_c(false);
    let mut spvmin = spvmin.spawn().unwrap();
    wait_until("the grandchild runs", || fs::exists(ALIVE).unwrap());
    #[cfg(unix)]
    {
        use rustix::process::{Pid, Signal, kill_process};
        kill_process(Pid::from_child(&spvmin), Signal::INT).unwrap();
    }
    #[cfg(windows)]
    crate::windows::press_ctrl_c();
    ExitCode::from(spvmin.wait().unwrap().code().unwrap() as u8)
}
