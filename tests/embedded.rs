//! The library inside another program. This is a process of its own, since handlers are global.

#![cfg(target_os = "linux")]

use spvmin::{Module, Options, reduce};

/// The standard signals for which this process has a handler, as bits.
fn caught_signals() -> u32 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigCgt:"));
    u64::from_str_radix(mask.unwrap().trim(), 16).unwrap() as u32
}

#[test]
fn a_reduction_installs_no_signal_handler_unless_it_runs_a_process() {
    let module = Module::from_bytes(&std::fs::read("corpora/raymarch.frag.spv").unwrap()).unwrap();
    let is_large = |bytes: &[u8]| bytes.len() > 3000;
    let before = caught_signals();
    let mut options = Options::default();
    options.step_limit = Some(10);
    options.validation.disabled = true;
    reduce(&module, &is_large, &options).unwrap();
    assert_eq!(caught_signals(), before);

    // The control: waiting for the validator takes a handler for SIGCHLD, and no other.
    options.validation.disabled = false;
    reduce(&module, &is_large, &options).unwrap();
    assert_eq!(caught_signals() & !before, 1 << (libc::SIGCHLD - 1));
}
