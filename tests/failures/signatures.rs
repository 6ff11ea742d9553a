//! One bug has one signature, and two bugs have two. `capture.sh` made `captured/`.

use std::collections::BTreeSet;

use crate::common::*;

pub fn signature(sandbox: &Sandbox, options: &str) -> String {
    sandbox
        .run(&format!(
            "in.spv -o out.spv --no-validate --step-limit 0 --json json --crash {options}"
        ))
        .succeeds();
    sandbox.json("json")["signature"].as_str().unwrap().into()
}

/// The signature of a program that prints all but the first line, and exits with that one. Like a
/// real compiler, it does not do so for every shader.
fn replayed(sandbox: &Sandbox, capture: impl AsRef<[u8]>) -> String {
    sandbox.write("capture", capture);
    let replay = r#"tail -n +2 capture >&2; exit "$(head -n 1 capture)""#;
    sandbox.script("replay", &format!("{HAS_KILL} \"$1\" || exit 0\n{replay}"));
    signature(sandbox, "./replay")
}

#[test]
fn real_output_of_one_bug_in_two_shaders_gives_one_signature() {
    let sandbox = Sandbox::new();
    let expected = String::from_utf8(read("tests/failures/signatures.txt")).unwrap();
    let expected: Vec<(&str, &str)> = expected
        .lines()
        .map(|line| line.split_once(' ').unwrap())
        .collect();
    for (bug, signature) in &expected {
        for shader in [1, 2] {
            assert_eq!(
                replayed(
                    &sandbox,
                    read(&format!("tests/failures/captured/{bug}.{shader}.txt"))
                ),
                signature.trim()
            );
        }
    }
    let distinct = BTreeSet::from_iter(expected.iter().map(|(_, signature)| signature.trim()));
    assert_eq!(
        2 * distinct.len(),
        project("tests/failures/captured")
            .read_dir()
            .unwrap()
            .count()
    );
}

#[test]
fn the_forms_of_other_programs_are_read() {
    let sandbox = Sandbox::new();
    let written = String::from_utf8(read("tests/failures/written.txt")).unwrap();
    let cases = Vec::from_iter(written.split("\n## ").skip(1));
    assert!(cases.len() > 30);
    for case in cases {
        let (title, rest) = case.split_once('\n').unwrap();
        let (output, expected) = rest.rsplit_once("=> ").unwrap();
        assert_eq!(replayed(&sandbox, output), expected.trim(), "{title}");
    }
}

#[test]
fn colours_and_windows_line_ends_change_nothing() {
    let output = "1\n\x1b[1;31merror\x1b[0m: bad phi:\r\n  no value\r\n";
    assert_eq!(
        replayed(&Sandbox::new(), output),
        "exit status 1: error: bad phi: no value"
    );
}

/// Runs `./compiler`, which fails for `kill` on a module with an `OpKill`, and for `other` on any
/// other fragment shader. Both are shell code. The result must keep the first.
fn reduce_between(before: &str, kill: &str, other: &str, options: &str) -> Ran {
    let sandbox = Sandbox::new();
    let is_fragment = r#""$SCRIPTS/has-opcodes.sh" 16"#;
    let body = format!(
        "exec >&2; {before}\nif {HAS_KILL} \"$1\"; then {kill}; elif {is_fragment} \"$1\"; then {other}; fi"
    );
    sandbox.script("compiler", &body);
    let ran = sandbox.run(&format!("in.spv -o out.spv {options} ./compiler"));
    let ran = ran.succeeds();
    sandbox.assert_reduced("out.spv");
    ran
}

#[test]
fn what_the_tool_also_prints_when_it_succeeds_is_not_the_failure() {
    let chatter = r#"echo "error: cannot open the cache of $1, $(wc -c <"$1") bytes""#;
    let [kill, other] = ["kill", "stage"].map(|what| format!("echo bad {what}; exit 1"));
    reduce_between(chatter, &kill, &other, "--crash").says("signature: exit status 1: bad kill\n");

    let refusal = r#""$SCRIPTS/has-opcodes.sh" 16 "$1" || { echo error: no stage; exit 1; }"#;
    let both = format!("{chatter}; {refusal}");
    reduce_between(&both, &kill, &other, "--crash").says("signature: exit status 1: bad kill\n");
}

#[test]
fn the_user_can_say_which_text_is_the_identity() {
    let [kill, other] = [7, 8].map(|rule| format!("echo error: rule {rule} in $$; exit 1"));
    reduce_between("", &kill, &other, r"--signature 'rule (\d+)'").says("signature: 7\n");

    let sandbox = Sandbox::new();
    let command = "-- sh -c 'echo error: first; echo then id 5; exit 1'";
    let found = signature(&sandbox, &format!("--signature 'then.*' {command}"));
    assert_eq!(found, "then id _");
    sandbox
        .run(&format!(
            "in.spv -o out.spv --step-limit 0 --signature absent {command}"
        ))
        .succeeds()
        .says("--signature matches nothing")
        .says("signature: exit status 1: error: first");
}

#[test]
fn a_hang_and_exhausted_memory_are_failures() {
    let options = "--crash --timeout 1 --step-limit 3";
    reduce_between("", "sleep 100", "exit 1", options).says("signature: hang in sleep");
    let options = "--crash --memory-limit 30M --step-limit 3";
    reduce_between("", "tail /dev/zero", "exit 1", options).says("signature: out of memory\n");
}

#[test]
fn a_run_that_never_got_to_the_module_is_no_failure() {
    let sandbox = Sandbox::new();
    for (command, cause) in [
        (r#"exec no-such-tool "$1""#, "not found"),
        (
            r#""$SPVMIN" vulkan compile --device absent "$1" || exit 1"#,
            "could not try",
        ),
        (
            r#""$SPVMIN" vulkan compile --absent "$1""#,
            "unexpected argument",
        ),
    ] {
        sandbox.script("wrapper", command);
        let ran = sandbox.run("in.spv -o out.spv --crash ./wrapper");
        ran.fails_with("never got to it").says(cause);
    }
}

#[test]
fn a_message_is_found_amid_huge_output_that_is_not_text() {
    let sandbox = Sandbox::new();
    let noise = r"head -c 100000000 /dev/zero | tr '\0' '\377'";
    sandbox.script(
        "noisy",
        &format!("exec >&2; {noise}; echo 'LLVM ERROR: needle'; {noise}; exit 1"),
    );
    // Far less memory than the output has.
    let ran = sandbox
        .shell("ulimit -d 100000; exec $SPVMIN in.spv -o out.spv -j1 --step-limit 0 --crash --match 'needle$' ./noisy");
    ran.succeeds().says("signature: LLVM error: needle\n");
}
