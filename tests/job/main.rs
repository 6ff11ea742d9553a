//! What holds for a job as a whole: its keys, its steps, and what earlier releases have stored of it.

#![cfg(unix)]

#[path = "../common/mod.rs"]
mod common;

mod command_line;
mod keys;
mod steps;
mod upgrading;

use common::*;

/// A tool that fails on `OpKill`, and counts its runs.
const COMPILER: &str =
    r#"echo >>runs; ./kill.sh "$1" || exit 0; echo "error: cannot discard" >&2; exit 2"#;

impl Sandbox {
    /// How many lines `runs` has got since this was last asked.
    fn take_runs(&self) -> usize {
        let runs = self.has("runs").then(|| self.text("runs").lines().count());
        self.write("runs", "");
        runs.unwrap_or(0)
    }
}
