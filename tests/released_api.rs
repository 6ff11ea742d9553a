//! A program written against the first release, which uses all of its API. It must go on compiling
//! and working as it is: never edit it to suit a change.

use std::io;
use std::num::NonZeroUsize;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::PathBuf;
use std::time::Duration;

use spvmin::{
    Cancel, DecodeError, Error, Module, Options, Oracle, Outcome, PassStats, Stop, Validation,
    reduce,
};

struct HasKill;

impl Oracle for HasKill {
    fn is_interesting(&self, module: &[u8], cancel: &Cancel) -> io::Result<bool> {
        let op_kill = 0x0001_00fc_u32.to_le_bytes();
        Ok(!cancel.is_set() && module.chunks(4).any(|word| word == op_kill))
    }
}

fn options() -> Options {
    let mut validation = Validation::default();
    validation.disabled = true;
    validation.tools = None::<PathBuf>;
    validation.target_env = Some(String::from("vulkan1.3"));
    validation.args = Vec::<String>::new();

    let mut options = Options::default();
    options.jobs = NonZeroUsize::new(2);
    options.passes = Vec::<String>::new();
    options.skip_passes = vec![String::from("sroa")];
    options.target_function = None::<String>;
    options.step_limit = Some(10_000_usize);
    options.max_time = Some(Duration::from_secs(3600));
    options.validation = validation;
    options.fail_on_invalid = true;
    options.scrub = true;
    options.keep_interface = false;
    options.keep_defined = false;
    options
}

fn describe(result: Result<Outcome, Error>) -> String {
    match result {
        Ok(Outcome {
            module,
            stop,
            passes,
            ..
        }) => {
            let stop = match stop {
                Stop::Finished => "finished",
                Stop::StepLimit | Stop::TimeLimit | Stop::Interrupted => "stopped",
                _ => "unknown",
            };
            let PassStats {
                name,
                tried,
                kept,
                invalid,
                bytes_removed,
                ..
            } = passes[0].clone();
            let figures: (&'static str, [usize; 4]) = (name, [tried, kept, invalid, bytes_removed]);
            assert!(module.size() < 200 && module.size() == module.to_bytes().len());
            format!("{stop}, first with {}", figures.0)
        }
        Err(Error::NotInteresting) => "not interesting".into(),
        Err(Error::Refused(cause)) => cause,
        Err(Error::InvalidCandidate {
            pass,
            complaint,
            module,
            ..
        }) => {
            format!("{pass} {complaint} {}", module.size())
        }
        Err(Error::Failed { cause, best, .. }) => {
            let cause: Box<dyn std::error::Error + Send + Sync> = cause;
            format!("{cause} {}", best.size())
        }
        Err(other) => other.to_string(),
    }
}

fn is_plain_data<T: Clone + std::fmt::Debug + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe>() {}
fn has_default<T: Default>() {}
fn is_error<T: std::error::Error + Send + Sync + 'static>() {}

#[test]
fn a_program_for_the_first_release_compiles_and_works() {
    is_plain_data::<(
        Module,
        Options,
        Outcome,
        PassStats,
        Stop,
        Validation,
        Cancel,
    )>();
    has_default::<(Options, PassStats, Validation, Cancel)>();
    is_error::<Error>();
    is_error::<DecodeError>();
    let _: &dyn Oracle = &HasKill;

    let bytes = std::fs::read("corpora/lighting.frag.spv").unwrap();
    let module: Result<Module, DecodeError> = Module::from_bytes(&bytes);
    let module = module.unwrap();
    let finished = reduce(&module, &HasKill, &options());
    assert_eq!(describe(finished), "finished, first with strip-debug");
    let rejected = reduce(&module, &|_: &[u8]| false, &options());
    assert_eq!(describe(rejected), "not interesting");
}
