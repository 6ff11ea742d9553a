//! `spvmin triage` and `spvmin merge`, on a compiler that is a script.

#![cfg(unix)]

#[path = "../common/mod.rs"]
mod common;

mod mishaps;
mod nights;
mod options;
mod pages;
mod resuming;
mod shards;
mod sorting;
mod upgrading;

use std::collections::BTreeMap;

use common::*;
use serde_json::Value;

const NEW_BUGS: i32 = 3;
const UNSORTED: i32 = 4;

/// Fails in a way of its own for each of three opcodes. Its message holds an id and the file's name.
const COMPILER: &str = r#"echo run >>runs
has() { "$SCRIPTS/has-opcodes.sh" "$1" "$file"; }
file=$1
if has 136; then echo "$file: error: cannot divide %$(wc -c <"$file")" >&2; exit 1; fi
if has 131; then echo "cc: a.c:7: lower: Assertion \`!is_sub' failed." >&2; kill -ABRT $$; fi
if has 140; then kill -SEGV $$; fi"#;

/// A fragment shader that applies these operations in turn. `number` tells it from others like it.
fn shader(number: usize, operations: &[&str]) -> String {
    let steps = operations
        .iter()
        .enumerate()
        .map(|(i, op)| format!("%v{} = Op{op} %float %v{i} %c\n", i + 1));
    format!(
        "; Version: 1.0
        OpCapability Shader
        OpMemoryModel Logical GLSL450
        OpEntryPoint Fragment %main \"main\" %out
        OpExecutionMode %main OriginUpperLeft
        OpDecorate %out Location 0
        %void = OpTypeVoid
        %fn = OpTypeFunction %void
        %float = OpTypeFloat 32
        %pointer = OpTypePointer Output %float
        %out = OpVariable %pointer Output
        %c = OpConstant %float {number}
        %main = OpFunction %void None %fn
        %entry = OpLabel
        %v0 = OpFAdd %float %c %c
        {}OpStore %out %v{}
        OpReturn
        OpFunctionEnd",
        String::from_iter(steps),
        operations.len()
    )
}

impl Sandbox {
    /// Has `./compiler`, and an empty `shaders/`.
    fn for_triage() -> Self {
        let sandbox = Self::new();
        std::fs::create_dir_all(sandbox.path("shaders/deep")).unwrap();
        sandbox.script("compiler", COMPILER);
        sandbox
    }

    /// The same, with four inputs that pass and four for each of two bugs.
    fn with_two_bugs() -> Self {
        let sandbox = Self::for_triage();
        for number in 1..=4 {
            for (name, last) in [("fine", "FAdd"), ("div", "FDiv"), ("deep/sub", "FSub")] {
                sandbox.input(
                    &format!("{name}{number}.spv"),
                    number,
                    &[vec!["FAdd"; number], vec![last]].concat(),
                );
            }
        }
        sandbox
    }

    fn input(&self, name: &str, number: usize, operations: &[&str]) {
        self.assemble(&format!("shaders/{name}"), &shader(number, operations));
    }

    fn triage(&self, options: &str) -> Ran {
        self.run(&format!("triage shaders {options} -- ./compiler {{}}"))
    }

    /// How often the compiler has run since this was last asked.
    fn take_runs(&self) -> usize {
        let runs = if self.has("runs") {
            self.text("runs").lines().count()
        } else {
            0
        };
        self.write("runs", "");
        runs
    }

    fn summary(&self, folder: &str) -> Value {
        self.json(&format!("{folder}/summary.json"))
    }

    /// One field of each element of a list in the summary, by another field.
    fn table(&self, folder: &str, list: &str, key: &str, field: &str) -> BTreeMap<String, Value> {
        let summary = self.summary(folder);
        let rows = summary[list].as_array().unwrap().iter();
        rows.map(|row| (row[key].as_str().unwrap().into(), row[field].clone()))
            .collect()
    }

    fn buckets(&self, folder: &str, field: &str) -> BTreeMap<String, Value> {
        self.table(folder, "buckets", "signature", field)
    }

    /// The one bucket whose signature holds this text.
    #[track_caller]
    fn bucket(&self, folder: &str, text: &str) -> Value {
        let summary = self.summary(folder);
        let has_text = |bucket: &&Value| bucket["signature"].as_str().unwrap().contains(text);
        let found = Vec::from_iter(
            summary["buckets"]
                .as_array()
                .unwrap()
                .iter()
                .filter(has_text),
        );
        assert_eq!(found.len(), 1, "{text} in {:#}", summary["buckets"]);
        found[0].clone()
    }

    /// Asserts that each bucket's own script gives its failure again.
    #[track_caller]
    fn assert_reproducers_fail(&self, folder: &str) {
        for (signature, path) in self.buckets(folder, "reduced") {
            let module = format!("{folder}/{}", path.as_str().unwrap());
            let mut command = self.spvmin("--crash --step-limit 0 -o /dev/null");
            command
                .args([&module, "--", "./compiler"])
                .run()
                .succeeds()
                .says(&signature);
        }
    }
}
