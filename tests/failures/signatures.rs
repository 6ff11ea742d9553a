//! One bug has one signature, and two bugs have two. `capture.sh` made `captured/`.

use std::collections::BTreeSet;

use crate::common::*;

fn signature(sandbox: &Sandbox, options: &str) -> String {
    sandbox
        .run(&format!(
            "in.spv -o out.spv --no-validate --step-limit 0 --json json --crash {options}"
        ))
        .succeeds();
    sandbox.json("json")["signature"].as_str().unwrap().into()
}

/// The signature of a program that prints all but the first line, and exits with that one.
fn replayed(sandbox: &Sandbox, capture: impl AsRef<[u8]>) -> String {
    sandbox.write("capture", capture);
    signature(
        sandbox,
        r#"-- sh -c 'tail -n +2 capture >&2; exit "$(head -n 1 capture)"'"#,
    )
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

/// These are written in the formats of programs and builds that are not at hand.
#[test]
fn other_formats_are_recognised() {
    let sandbox = Sandbox::new();
    for (output, expected) in [
        (
            "134\nNIR validation failed after nir_opt_if in a.c:5\n2 errors:\nshader: MESA_SHADER_FRAGMENT\nerror: def->bit_size == 32 (../nir_validate.c:766)\n",
            "NIR validation failed after nir_opt_if: def->bit_size == 32",
        ),
        (
            "134\nACO ERROR:\n    In file ../aco.cpp:9319\n    Unimplemented intrinsic instr: div 32 %4 = @load_deref (%3)\n",
            "ACO error: Unimplemented intrinsic instr: load_deref",
        ),
        (
            "1\nSPIR-V parsing FAILED:\n    In file ../vtn.c:12\n    SPIR-V id 44 is out-of-bounds\n    96 bytes into the SPIR-V binary\n",
            "SPIR-V parsing failed: SPIR-V id _ is out-of-bounds",
        ),
        (
            "139\nerror: line 3: bad %7\n",
            "SIGSEGV after SPIRV-Tools: bad _",
        ),
        (
            "134\nAssertion failed: (n < 4), function emit, file a.c, line 9.\n",
            "assertion `n < 4` in emit",
        ),
        (
            "134\nAssertion failed: n < 4 (a.c: emit: 9)\n",
            "assertion `n < 4` in emit",
        ),
        (
            "134\nlibc++abi: terminating due to uncaught exception of type std::bad_cast: no\n",
            "uncaught std::bad_cast: no",
        ),
        (
            "101\nthread 'main' panicked at 'no id 5', src/a.rs:3:5\n",
            "panic at a.rs:3: no id _",
        ),
        (
            "134\nbad type\nUNREACHABLE executed at /src/Lower.cpp:88!\n",
            "LLVM unreachable at Lower.cpp:88",
        ),
        ("139\nerror: this is not what killed it\n", "SIGSEGV"),
        ("7\nall is well\n", "exit status 7"),
    ] {
        assert_eq!(replayed(&sandbox, output), expected);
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

#[test]
fn a_backtrace_tells_bare_signals_apart_with_or_without_symbols() {
    let sandbox = Sandbox::new();
    tool("gdb");
    sandbox
        .command("cc")
        .arg(project("tests/failures/faulty.c"))
        .args(["-o", "faulty"])
        .run()
        .succeeds();
    sandbox.shell("strip faulty -o stripped").succeeds();
    sandbox.script("wrapper", "env true; ./faulty \"$@\"; exit $?");
    assert_eq!(signature(&sandbox, "./faulty segv-null"), "SIGSEGV");
    assert_eq!(
        signature(&sandbox, "--backtrace ./faulty segv-null"),
        "SIGSEGV in write_null < main"
    );
    assert_eq!(
        signature(&sandbox, "--backtrace ./wrapper segv-low"),
        "SIGSEGV in write_low < main"
    );
    let [null, low] = ["null", "low"]
        .map(|bug| signature(&sandbox, &format!("--backtrace ./stripped segv-{bug}")));
    assert!(
        null.starts_with("SIGSEGV in stripped+0x") && null != low,
        "{null}, {low}"
    );
}

#[test]
fn without_gdb_a_backtrace_is_a_warning() {
    let sandbox = Sandbox::new();
    sandbox.script("crash", "kill -SEGV $$");
    let ran = sandbox
        .spvmin("in.spv -o out.spv --backtrace --step-limit 0 ./crash")
        .env("PATH", "")
        .run();
    ran.succeeds()
        .says("gdb was not found")
        .says("signature: SIGSEGV\n");
}
