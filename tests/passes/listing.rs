//! Applies passes to assembly, and shows the result with the names that the source gave its ids.

use std::collections::HashMap;

use regex::Captures;
use similar::{Algorithm, capture_diff_slices};

use crate::common::{Run, Sandbox, tool};
use crate::prelude::{self, ID};

/// Named ids are numbered from here, above those that a source gives as numbers.
const FIRST_NAMED: usize = 100;

/// A valid module, which is `in.spv` in its sandbox.
pub struct Listing<'a> {
    sandbox: &'a Sandbox,
    env: &'a str,
    stated: Vec<&'a str>,
    /// The source's name for each `%number`.
    names: HashMap<String, String>,
}

impl<'a> Listing<'a> {
    /// Completes the lines with the prelude, and assembles them.
    pub fn new(sandbox: &'a Sandbox, env: &'a str, lines: impl Iterator<Item = &'a str>) -> Self {
        let stated: Vec<&str> = lines
            .map(str::trim)
            .filter(|line| !line.starts_with(';'))
            .collect();
        let (source, mut numbers) = (prelude::complete(&stated).join("\n"), HashMap::new());
        let numbered = ID.replace_all(&source, |name: &Captures| {
            let number = name[0][1..].parse().unwrap_or(FIRST_NAMED + numbers.len());
            numbers
                .entry(name[0].to_owned())
                .or_insert(format!("%{number}"))
                .clone()
        });
        sandbox.write("in.spvasm", &*numbered);
        let args = [
            "--target-env",
            env,
            "--preserve-numeric-ids",
            "in.spvasm",
            "-o",
            "in.spv",
        ];
        let assembled = sandbox.command(tool("spirv-as")).args(args).run();
        assert!(assembled.status.success(), "{}\n{source}", assembled.log);
        let names = numbers
            .into_iter()
            .map(|(name, number)| (number, name))
            .collect();
        let listing = Self {
            sandbox,
            env,
            stated,
            names,
        };
        listing.assert_valid("in.spv");
        listing
    }

    /// The module as a diff: `-` marks what the passes remove, and `+` what they add. The result
    /// must be valid. It is left as `out.spv`.
    pub fn apply(&self, passes: &str) -> Vec<String> {
        self.sandbox
            .run(&format!("apply in.spv -o out.spv --pass {passes}"))
            .succeeds();
        self.assert_valid("out.spv");
        let [before, after] = ["in.spv", "out.spv"].map(|file| {
            let mut lines = self.disassemble(file);
            lines.retain(|line| {
                self.stated.contains(&line.as_str()) || !prelude::implies(line, &self.stated)
            });
            lines
        });
        let ops = capture_diff_slices(Algorithm::Myers, &before, &after);
        let changes = ops.iter().flat_map(|op| op.iter_changes(&before, &after));
        changes
            .map(|change| format!("{} {}", change.tag(), change.value()))
            .collect()
    }

    /// The size of a file, which must be a valid module.
    pub fn valid_size(&self, file: &str) -> usize {
        self.assert_valid(file);
        self.sandbox.read(file).len()
    }

    fn assert_valid(&self, file: &str) {
        let ran = self
            .sandbox
            .command(tool("spirv-val"))
            .args(["--target-env", self.env, file])
            .run();
        assert!(
            ran.status.success(),
            "{file} is invalid: {}\n{}",
            ran.log,
            self.disassemble(file).join("\n")
        );
    }

    /// A new id gets the prelude's name for it, or else `%new1`, `%new2` and so on.
    pub fn disassemble(&self, file: &str) -> Vec<String> {
        let args = ["--raw-id", "--no-header", "--no-indent", file];
        let text = self
            .sandbox
            .command(tool("spirv-dis"))
            .args(args)
            .run()
            .succeeds()
            .out();
        let rename = |names: &HashMap<String, String>, text: &str| {
            ID.replace_all(text, |id: &Captures| {
                names.get(&id[0]).map_or(&id[0], |name| name).to_owned()
            })
            .into_owned()
        };
        let (mut names, mut count) = (self.names.clone(), 0);
        for (id, definition) in text.lines().filter_map(|line| line.split_once(" = ")) {
            if !names.contains_key(id)
                && id[1..]
                    .parse()
                    .is_ok_and(|number: usize| number >= FIRST_NAMED)
            {
                // A name that is in use would hide a duplicate declaration.
                let is_free = |name: &String| {
                    !names.iter().any(|(other, taken)| {
                        taken == name && text.contains(&format!("{other} = "))
                    })
                };
                let name = prelude::name_for(&rename(&names, definition))
                    .filter(is_free)
                    .unwrap_or_else(|| {
                        count += 1;
                        format!("%new{count}")
                    });
                names.insert(id.into(), name);
            }
        }
        text.lines()
            .map(|line| rename(&names, line.trim()))
            .collect()
    }
}

pub fn is_change(line: &str) -> bool {
    line.starts_with(['-', '+'])
}
