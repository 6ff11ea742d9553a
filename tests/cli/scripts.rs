//! The ready-made tests in `interestingness/`.

use crate::common::*;

fn script(sandbox: &Sandbox, line: &str) -> Ran {
    sandbox.shell(&format!("\"$SCRIPTS\"/{line}"))
}

#[test]
fn has_opcodes_wants_every_opcode_in_a_whole_module() {
    let sandbox = Sandbox::new();
    sandbox.write("big.spv", read("tests/edge/files/big-endian.spv"));
    sandbox.write("cut.spv", read("tests/edge/files/cut-in-instruction.spv"));
    for (args, status) in [
        ("252 133 in.spv", 0),
        ("252 246 in.spv", 1),
        ("17 56 big.spv", 0),
        ("252 big.spv", 1),
        ("17 cut.spv", 1),
        ("17 kill.sh", 1),
        ("OpKill in.spv", 2),
        ("17 gone.spv", 2),
    ] {
        script(&sandbox, &format!("has-opcodes.sh {args}")).exits(status);
    }
}

#[test]
fn output_matches_looks_at_both_streams() {
    let sandbox = Sandbox::new();
    script(&sandbox, "output-matches.sh 'Op(Kill|Nop)' $DIS in.spv").exits(0);
    script(&sandbox, "output-matches.sh OpLoopMerge $DIS in.spv").exits(1);
    script(&sandbox, "output-matches.sh '^error' $VAL kill.sh").exits(0);
    script(&sandbox, "output-matches.sh in.spv").exits(2);
}

#[test]
fn breaks_validity_reduces_an_optimizers_bug() {
    let sandbox = Sandbox::new();
    // This optimizer loses the execution mode of a shader that discards.
    let lose = format!(
        "$DIS \"$1\" | grep -v OpExecutionMode | {} --target-env spv1.0 -o \"$3\" -",
        tool("spirv-as").display()
    );
    sandbox.script(
        "opt",
        &format!("if ./kill.sh \"$1\"; then {lose}; else cp \"$1\" \"$3\"; fi"),
    );
    script(&sandbox, "breaks-validity.sh 'another bug' ./opt in.spv").exits(1);
    script(&sandbox, "breaks-validity.sh '' false in.spv").exits(1);
    script(&sandbox, "breaks-validity.sh '' ./opt kill.sh").exits(1);
    sandbox
        .shell("$SPVMIN in.spv -o out.spv -- $SCRIPTS/breaks-validity.sh Origin ./opt")
        .succeeds();
    sandbox.assert_reduced("out.spv");

    let with_flag = "$SPVMIN in.spv -o flag.spv --json json --breaks-validity --";
    sandbox
        .shell(&format!("{with_flag} ./opt {{}} -o {{out}}"))
        .succeeds();
    sandbox.assert_reduced("flag.spv");
    assert!(sandbox.text("json").contains("Origin"));
    sandbox
        .shell(&format!("{with_flag} cp {{}} {{out}}"))
        .exits(1)
        .says("not interesting: the tool's output is valid");
    sandbox.assert_no_temporary_files();
}

#[test]
fn regression_wants_one_version_alone_to_fail() {
    let sandbox = Sandbox::new();
    sandbox.script(
        "new",
        "./kill.sh \"$2\" || exit 0; echo \"no kill with $1\"; exit 1",
    );
    for (args, status) in [
        ("'with -O' true ./new", 0),
        ("other true ./new", 1),
        ("'' ./new ./new", 1),
        ("'' true true", 1),
        ("'' true ./gone", 2),
    ] {
        script(&sandbox, &format!("regression.sh {args} -O in.spv")).exits(status);
    }
}

/// The stand-ins for ssh and adb run their last argument in a shell, as the other side would.
#[test]
fn remote_carries_the_module_there_and_the_status_back() {
    let sandbox = Sandbox::new();
    for (way, args) in [
        ("ssh", "-o BatchMode=yes -- box"),
        ("adb", "-s box shell -T"),
    ] {
        sandbox.script(
            way,
            &format!("[ \"$1 $2 $3 $4\" = '{args}' ] || exit 255; exec sh -c \"$5\""),
        );
        let remote = |command: &str| {
            sandbox.shell(&format!(
                "PATH=$PWD:$PATH $SCRIPTS/remote.sh {way} box '{command}' in.spv"
            ))
        };
        remote("cmp in.spv").exits(0);
        remote("echo oops >&2; sh -c \"exit 7\"")
            .exits(7)
            .says("oops");
        sandbox.assert_no_temporary_files();
    }
}

#[test]
fn remote_ends_a_command_that_outlives_its_connection() {
    let sandbox = Sandbox::new();
    // As on another machine, nothing that happens to the local process reaches the command.
    sandbox.script(
        "ssh",
        r#"cat >sent; (setsid sh -c "$5" <sent &); exec sleep 1000"#,
    );
    sandbox.script(
        "hang",
        "echo $$ \"$1\" >next; mv next remote; exec sleep 1000",
    );
    let remote = r#"$SCRIPTS/remote.sh ssh box "./hang 'it'\''s'""#;
    let reduce = format!("PATH=$PWD:$PATH $SPVMIN in.spv -o out.spv --timeout 2 -- {remote}");
    sandbox.shell(&reduce).fails_with("timed out");
    let seen = sandbox.text("remote");
    let (pid, argument) = seen.trim().split_once(' ').unwrap();
    assert_eq!(argument, "it's");
    wait_until_ended(pid);
}
