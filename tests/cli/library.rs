//! The public API.

use std::io;
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use spirv::Op;
use spvmin::{
    Cancel, Error, Module, Options, Oracle, Progress, Stop, Validated, reduce, reduce_with_progress,
};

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
    let stall = |cancel: &Cancel| {
        wait_until("the test is cancelled", || cancel.is_set());
        Ok(true)
    };
    let result = with_enough_time(|seconds| {
        let mut options = serial();
        options.max_time = Some(Duration::from_secs_f64(seconds));
        let oracle = Tiring(0.into(), stall);
        let result = reduce(&input(), &oracle, &options);
        let has_stalled = oracle.0.into_inner() > 2;
        has_stalled.then_some(result)
    });
    assert_eq!(result.unwrap().stop, Stop::TimeLimit);
}

#[test]
fn progress_tells_each_gain_and_the_outcome_whether_there_was_a_validator() {
    let mut sizes = Vec::new();
    let mut rejections = 0;
    let outcome =
        reduce_with_progress(
            &input(),
            &has_kill,
            &Options::default(),
            |progress| match progress {
                Progress::Gain { module, .. } => sizes.push(module.size()),
                Progress::Rejected { .. } => rejections += 1,
                other => panic!("{other:?}"),
            },
        )
        .unwrap();
    assert!(sizes.len() > 1 && sizes.is_sorted_by(|a, b| a >= b) && rejections > 0);
    assert_eq!(sizes.last(), Some(&outcome.module.size()));
    assert_eq!(outcome.validated, Validated::Yes);
    let unvalidated = reduce(&input(), &has_kill, &serial()).unwrap();
    assert_eq!(unvalidated.validated, Validated::Disabled);
}

#[test]
fn a_cancelled_reduction_carries_on_from_its_journal() {
    let calls = AtomicUsize::new(0);
    let oracle = |module: &[u8]| {
        calls.fetch_add(1, Ordering::Relaxed);
        has_kill(module)
    };
    let whole = reduce(&input(), &oracle, &serial()).unwrap();
    let calls_for_whole = calls.swap(0, Ordering::Relaxed);

    let sandbox = Sandbox::new();
    let flag = Arc::new(AtomicBool::new(false));
    let mut options = serial();
    options.cancel = Cancel::from_flag(flag.clone());
    options.journal = Some(sandbox.path("journal"));
    let half = reduce_with_progress(&input(), &oracle, &options, |progress| {
        if matches!(progress, Progress::Gain { module, .. } if module.size() < 350) {
            flag.store(true, Ordering::Relaxed);
        }
    })
    .unwrap();
    assert_eq!(half.stop, Stop::Interrupted);
    assert!((whole.module.size() + 1..350).contains(&half.module.size()));

    options.cancel = Cancel::default();
    let resumed = reduce(&input(), &oracle, &options).unwrap();
    assert_eq!(resumed.module.to_bytes(), whole.module.to_bytes());
    // Only the input is asked about twice.
    assert_eq!(calls.into_inner(), calls_for_whole + 1);
    assert!(!sandbox.has("journal"));
}

#[test]
fn an_oracle_that_stops_working_is_an_error_that_keeps_the_best_module() {
    let calls = AtomicUsize::new(0);
    let oracle = |module: &[u8]| calls.fetch_add(1, Ordering::Relaxed) < 5 && has_kill(module);
    let result = reduce(&input(), &oracle, &serial());
    let Err(Error::Failed { cause, best, .. }) = result else {
        panic!("{result:?}")
    };
    assert!(cause.to_string().contains("stopped working"), "{cause}");
    assert!(best.size() < input().size() && has_kill(&best.to_bytes()));
}

/// A bug that needs a hundred instructions: here, any hundred of the loads.
#[test]
fn a_hard_bug_costs_fewer_runs_unless_thorough_and_ends_alike_on_any_number_of_jobs() {
    let module = Module::from_bytes(&read("corpora/lighting.frag.spv")).unwrap();
    let has_many_loads = |bytes: &[u8]| {
        opcodes(bytes)
            .iter()
            .filter(|&&op| op == Op::Load as u16)
            .count()
            >= 30
    };
    let reduce_with = |jobs, thorough| {
        let mut options = serial();
        options.jobs = NonZeroUsize::new(jobs);
        options.thorough = thorough;
        let outcome = reduce(&module, &has_many_loads, &options).unwrap();
        let tried: usize = outcome.passes.iter().map(|pass| pass.tried).sum();
        (outcome.module.to_bytes(), tried)
    };
    let frugal = reduce_with(1, false);
    assert!(frugal == reduce_with(5, false));
    let thorough = reduce_with(1, true);
    assert!(has_many_loads(&frugal.0) && has_many_loads(&thorough.0));
    assert!(
        3 * frugal.1 < 2 * thorough.1,
        "{} against {}",
        frugal.1,
        thorough.1
    );
}

/// Reduces the usual input, and returns the result and every module that the test was shown.
fn reduce_watched(is_interesting: fn(&[u8]) -> bool) -> (Vec<u8>, Vec<Vec<u8>>) {
    let shown = Mutex::new(Vec::new());
    let oracle = |module: &[u8]| {
        shown.lock().unwrap().push(module.to_vec());
        is_interesting(module)
    };
    let outcome = reduce_with_progress(&input(), &oracle, &serial(), |progress| {
        if let Progress::Gain { module, .. } = progress {
            assert!(is_interesting(&module.to_bytes()));
        }
    });
    let result = outcome.unwrap().module.to_bytes();
    (result, shown.into_inner().unwrap())
}

#[test]
fn a_tidying_pass_gets_no_run_of_its_own() {
    let sandbox = Sandbox::new();
    sandbox
        .run("apply in.spv -o stripped.spv --pass strip-debug")
        .succeeds();
    let stripped = sandbox.read("stripped.spv");
    assert!(stripped.len() < input().size());
    let (result, shown) = reduce_watched(has_kill);
    assert!(!opcodes(&result).contains(&(Op::Name as u16)));
    assert!(!shown.contains(&stripped));
}

#[test]
fn tidying_that_loses_the_bug_is_undone_and_holds_up_no_other_pass() {
    let (plain, _) = reduce_watched(has_kill);
    let (named, _) =
        reduce_watched(|module| has_kill(module) && opcodes(module).contains(&(Op::Name as u16)));
    let mut opcodes_left = opcodes(&named);
    opcodes_left.retain(|&op| op != Op::Name as u16);
    assert_eq!(opcodes(&named).len(), opcodes_left.len() + 1);
    assert_eq!(opcodes_left, opcodes(&plain));
}
