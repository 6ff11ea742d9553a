//! The public API.

use std::io;
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use spirv::Op;
use spvmin::{Cancel, Error, Module, Options, Oracle, Stop, reduce};

use crate::common::*;

fn input() -> Module {
    Module::from_bytes(&Sandbox::new().read("in.spv")).unwrap()
}

fn has_kill(module: &[u8]) -> bool {
    opcodes(module).contains(&(Op::Kill as u16))
}

#[test]
fn a_closure_gives_what_the_command_gives() {
    let sandbox = Sandbox::new();
    sandbox.run("in.spv -o out.spv ./kill.sh").succeeds();
    let outcome = reduce(&input(), &has_kill, &Options::default()).unwrap();
    assert_eq!(
        (outcome.stop, outcome.module.to_bytes()),
        (Stop::Finished, sandbox.read("out.spv"))
    );
}

#[test]
fn mistakes_are_errors() {
    assert_eq!(
        Module::from_bytes(&[]).unwrap_err().to_string(),
        "the file is empty"
    );
    assert!(matches!(
        reduce(&input(), &|_: &[u8]| false, &Options::default()),
        Err(Error::NotInteresting)
    ));
    let mut options = Options::default();
    options.passes = vec!["polish".into()];
    assert!(matches!(
        reduce(&input(), &has_kill, &options),
        Err(Error::Refused(_))
    ));
}

/// Accepts its first few candidates, and then does something else.
struct Tiring(AtomicUsize, fn(&Cancel) -> io::Result<bool>);

impl Oracle for Tiring {
    fn is_interesting(&self, _: &[u8], cancel: &Cancel) -> io::Result<bool> {
        if self.0.fetch_add(1, Ordering::Relaxed) == 2 {
            self.1(cancel)
        } else {
            Ok(true)
        }
    }
}

fn serial() -> Options {
    let mut options = Options::default();
    (options.jobs, options.validation.disabled) = (NonZeroUsize::new(1), true);
    options
}

#[test]
fn an_oracles_error_comes_back_with_the_best_module() {
    let result = reduce(
        &input(),
        &Tiring(0.into(), |_| Err(io::Error::other("the device is gone"))),
        &serial(),
    );
    let Err(Error::Failed { cause, best, .. }) = result else {
        panic!("{result:?}")
    };
    assert_eq!(cause.to_string(), "the device is gone");
    assert!(best.size() < input().size());
}

#[test]
fn a_slow_oracle_is_told_of_the_time_limit() {
    let mut options = serial();
    options.max_time = Some(Duration::from_millis(500));
    let stall = |cancel: &Cancel| {
        wait_until("the test is cancelled", || cancel.is_set());
        Ok(true)
    };
    assert_eq!(
        reduce(&input(), &Tiring(0.into(), stall), &options)
            .unwrap()
            .stop,
        Stop::TimeLimit
    );
}
