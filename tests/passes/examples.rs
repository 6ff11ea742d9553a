//! `examples/PASS.diff` shows what each pass does. An example there is
//!
//! ```text
//! # A title, and the environment unless it is vulkan1.1 [spv1.4]
//! ; Any comments.
//!   a line that stays
//! - a line that the pass removes
//! + a line that it adds
//! ```
//!
//! with the rest of the module left to `prelude.rs`. Both sides must pass `spirv-val`. To add an
//! example, write its input, run the tests with `SPVMIN_BLESS=1`, and read what they have written.
//!
//! An example that SPIRV-Tools 2023.1, which Debian 12 has, cannot read goes in `newer-examples/`.

use std::fs;
use std::panic::catch_unwind;
use std::path::PathBuf;

use rayon::prelude::*;
use similar::TextDiff;

use crate::common::{Sandbox, project};
use crate::listing::{Listing, is_change};

struct Example<'a> {
    heading: Vec<&'a str>,
    diff: Vec<&'a str>,
}

impl<'a> Example<'a> {
    fn all_in(text: &'a str) -> impl Iterator<Item = Self> {
        text.split("\n\n").map(|example| {
            let (heading, diff) = example
                .lines()
                .partition(|line| line.starts_with(['#', ';']));
            Self { heading, diff }
        })
    }

    fn input(&self, sandbox: &'a Sandbox) -> Listing<'a> {
        let stated_env = self.heading[0]
            .strip_suffix(']')
            .and_then(|title| title.rsplit_once('['));
        let lines = self
            .diff
            .iter()
            .filter(|line| !line.starts_with('+'))
            .map(|line| line.trim_start_matches('-'));
        Listing::new(
            sandbox,
            stated_env.map_or("vulkan1.1", |(_, env)| env),
            lines,
        )
    }

    /// What is wrong with the example, and the example as the pass would have it.
    fn run(&self, pass: &str) -> (Option<String>, String) {
        let with_heading = |diff: String| format!("{}\n{diff}\n", self.heading.join("\n"));
        let expected = with_heading(self.diff.join("\n"));
        let title = format!("{pass}.diff {}", self.heading[0]);
        let Ok(actual) =
            catch_unwind(|| with_heading(self.input(&Sandbox::new()).apply(pass).join("\n")))
        else {
            return (Some(format!("{title}: see the panic above")), expected);
        };
        let difference = TextDiff::from_lines(&expected, &actual)
            .unified_diff()
            .to_string();
        (
            (actual != expected && !is_blessing()).then(|| format!("{title}\n{difference}")),
            actual,
        )
    }
}

fn is_blessing() -> bool {
    std::env::var_os("SPVMIN_BLESS").is_some()
}

fn path(pass: &str) -> PathBuf {
    project(&format!("tests/passes/examples/{pass}.diff"))
}

fn files_in(folder: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(project("tests/passes").join(folder)).unwrap();
    entries.map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn passes_do_what_their_examples_show() {
    check_examples("examples");
}

#[test]
fn passes_do_what_examples_for_newer_tools_show() {
    check_examples("newer-examples");
}

fn check_examples(folder: &str) {
    let check = |path: &PathBuf| {
        let pass = path.file_stem().unwrap().to_str().unwrap();
        let text = fs::read_to_string(path).unwrap();
        let (failures, actual): (Vec<_>, Vec<_>) = Example::all_in(&text)
            .map(|example| example.run(pass))
            .unzip();
        if is_blessing() {
            fs::write(path, actual.join("\n")).unwrap();
        }
        failures
    };
    let failures: Vec<String> = files_in(folder)
        .par_iter()
        .flat_map(check)
        .flatten()
        .collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn every_pass_has_an_example_that_it_changes() {
    let list = Sandbox::new().run("passes").succeeds().out();
    // An example must be valid, so `unusual.rs` tests the pass for malformed functions.
    // An example is one module, with no archive, no run and no command around it.
    let other_parts = [
        "In an archive",
        "For a wrong result",
        "With real data",
        "--reduce-args",
    ];
    let passes: Vec<&str> = list
        .lines()
        .filter(|line| !other_parts.iter().any(|words| line.contains(words)))
        .filter_map(|line| line.split(' ').next())
        .filter(|&pass| pass != "cut-malformed-blocks")
        .collect();
    let is_shown =
        |pass: &&str| fs::read_to_string(path(pass)).is_ok_and(|text| text.lines().any(is_change));
    let missing: Vec<&str> = passes
        .iter()
        .copied()
        .filter(|pass| !is_shown(pass))
        .collect();
    assert!(
        missing.is_empty(),
        "tests/passes/examples shows no change by {missing:?}"
    );
    assert_eq!(
        passes.len(),
        files_in("examples").len(),
        "a file of examples names no pass"
    );
}

#[test]
fn wrapping_kills_twice_changes_nothing_more() {
    let (sandbox, text) = (
        Sandbox::new(),
        fs::read_to_string(path("wrap-opkill")).unwrap(),
    );
    for example in Example::all_in(&text) {
        example.input(&sandbox).apply("wrap-opkill");
        sandbox
            .run("apply out.spv -o twice.spv --pass wrap-opkill")
            .succeeds();
        assert!(
            sandbox.read("twice.spv") == sandbox.read("out.spv"),
            "{}",
            example.heading[0]
        );
    }
}
