//! Reductions that get stuck without one of the optimizer's rewrites. The inputs are in `stuck/`.
//! Where the bug depends on what a shader means, `spirv-opt` stands in for the compiler.

use crate::common::{Run, Sandbox, read, tool};
use crate::listing::Listing;

const STORES_42: &str = "OpStore .* %uint_42$";

/// A module is interesting if it has a line for each pattern, after `spirv-opt` with `flags`.
#[track_caller]
fn assert_helps(pass: &str, flags: &str, patterns: &[&str]) {
    let (sandbox, text) = (
        Sandbox::new(),
        read(&format!("tests/passes/stuck/{pass}.spvasm")),
    );
    let input = Listing::new(
        &sandbox,
        "vulkan1.1",
        str::from_utf8(&text).unwrap().lines(),
    );
    let greps: String = patterns
        .iter()
        .map(|pattern| format!(r#" && echo "$text" | grep -q '{pattern}'"#))
        .collect();
    sandbox.script(
        "test.sh",
        &format!(r#"text=$("$OPT" {flags} "$1" -o - | "$DIS" -){greps}"#),
    );
    let size = |output: &str, options: &str| {
        let mut command = sandbox.spvmin(&format!("in.spv -o {output} -j1 {options} -- ./test.sh"));
        command.env("OPT", tool("spirv-opt")).run().succeeds();
        input.valid_size(output)
    };
    let (with, without) = (
        size("with.spv", ""),
        size("without.spv", &format!("--skip-pass {pass}")),
    );
    let show = |file| input.disassemble(file).join("\n");
    assert!(
        with < without,
        "with {pass}:\n{}\n\nwithout it:\n{}",
        show("with.spv"),
        show("without.spv")
    );
}

#[test]
fn inline_joins_what_two_functions_hold() {
    assert_helps("inline", "", &["OpDPdx", "OpDPdy"]);
}

#[test]
fn mem2reg_takes_a_value_out_of_its_variable() {
    assert_helps("mem2reg", "-O", &[STORES_42]);
}

#[test]
fn ccp_replaces_a_computation_by_its_result() {
    assert_helps("ccp", "-O", &[STORES_42]);
}

#[test]
fn sroa_frees_two_members_from_their_struct() {
    assert_helps(
        "sroa",
        "",
        &["OpLoad %uint .* Volatile", "OpLoad %float .* Volatile"],
    );
}

#[test]
fn split_descriptors_keeps_an_element_at_its_binding() {
    assert_helps(
        "split-descriptors",
        "--descriptor-scalar-replacement",
        &["Binding 3$", "OpLoad"],
    );
}

/// The only call that `-O` leaves is one to a kill from a continue construct.
#[test]
fn wrap_opkill_lets_a_function_that_kills_be_inlined() {
    assert_helps(
        "wrap-opkill",
        "-O",
        &[STORES_42, "OpKill", "OpFunctionCall"],
    );
}
