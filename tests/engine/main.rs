//! The engine, when the machine misbehaves and when a case has several parts.

#![cfg(unix)]

#[path = "../common/mod.rs"]
mod common;

mod arguments;
mod limits;
mod outages;
mod resuming;
mod search;
mod stages;

use common::*;

/// Succeeds on a module with a discard and a loop.
const HAS_BUG: &str = r#""$SCRIPTS/has-opcodes.sh" 252 246 "$1""#;

/// Counts the runs in `runs`, and puts this one's number in `$n`.
const COUNT: &str = "echo >>runs; n=$(wc -l <runs)";

impl Sandbox {
    /// `in.spv` takes some dozens of runs. `./bug` is the test for it, and `whole.spv` the result
    /// of a reduction in which nothing goes wrong.
    fn with_reference() -> Self {
        let sandbox = Self::new();
        sandbox.write("in.spv", read("corpora/raymarch.frag.spv"));
        sandbox.script("bug", HAS_BUG);
        sandbox
            .run("in.spv -o whole.spv --no-validate --timeout 100 ./bug")
            .succeeds();
        sandbox
    }

    /// Reduces `in.spv` to `out.spv`, with `json` for the figures.
    fn reduce(&self, args: &str) -> Ran {
        self.run(&format!(
            "in.spv -o out.spv --no-validate --json json {args}"
        ))
    }

    fn runs(&self) -> usize {
        self.read("runs").len()
    }

    #[track_caller]
    fn assert_ends_as_reference(&self) {
        assert!(
            self.read("out.spv") == self.read("whole.spv"),
            "the result differs"
        );
        assert!(!self.has("out.spv.journal"));
    }

    #[track_caller]
    fn assert_output_has_bug(&self) {
        self.shell("./bug out.spv").succeeds();
    }
}
