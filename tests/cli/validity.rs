//! The test sees only candidates that are as valid as the input.

use std::os::unix::fs::symlink;

use crate::common::*;

/// Puts a script in the validator's place, in the folder `tools`.
fn wrap_validator(sandbox: &Sandbox, first: &str) {
    std::fs::create_dir(sandbox.path("tools")).unwrap();
    sandbox.script("tools/spirv-val", &format!("{first}\nexec \"$VAL\" \"$@\""));
}

#[test]
fn the_test_sees_only_valid_candidates() {
    let sandbox = Sandbox::new();
    sandbox.write("in.spv", read("corpora/lighting.frag.spv"));
    sandbox.script(
        "test.sh",
        "\"$VAL\" --target-env vulkan1.0 \"$1\" || touch invalid\n./kill.sh \"$1\"",
    );
    sandbox
        .run("in.spv -o out.spv -j1 --fail-on-validation-error ./test.sh")
        .succeeds()
        .says("for vulkan1.0, with");
    sandbox.assert_reduced("out.spv");
    assert!(!sandbox.has("invalid"));
}

#[test]
fn the_strictest_environment_is_found() {
    let sandbox = Sandbox::new();
    let source = "#version 450\n#extension GL_EXT_scalar_block_layout : require\n\
        layout(scalar, binding = 0) buffer B { float a; vec3 b[2]; }; void main() { a = b[1].x; }";
    sandbox.write("scalar.comp", source);
    sandbox
        .command(tool("glslangValidator"))
        .args(["-V", "scalar.comp", "-o", "scalar.spv"])
        .run()
        .succeeds();
    sandbox.write("kernel.spvasm", read("corpora/kernel.spvasm"));
    sandbox.write("new.spv", read("corpora/histogram.comp.spv"));
    for (args, environment) in [
        ("new.spv", "vulkan1.3"),
        ("scalar.spv", "vulkan1.0 --scalar-block-layout"),
        ("kernel.spvasm", "universal"),
        ("kernel.spvasm --target-env opencl1.2", "opencl1.2"),
    ] {
        let ran = sandbox.run(&format!("{args} -o out.spv --step-limit 0 true"));
        ran.succeeds()
            .says(&format!("validating for {environment}, with"));
    }
}

/// Asserts that a shader which needs a feature is held to Vulkan's rules with just these flags.
fn assert_held_to(flags: &str, stage: &str, body: &str, instruction: &str) {
    let sandbox = Sandbox::new();
    let source = format!("in.{stage}");
    sandbox.write(&source, format!("#version 450\n{body}"));
    sandbox
        .command(tool("glslangValidator"))
        .args(["-V", "--target-env", "vulkan1.1", &source, "-o", "in.spv"])
        .run()
        .succeeds();
    assert!(!sandbox.is_valid("in.spv", "vulkan1.3"));
    let check = format!(r#""$VAL" --target-env vulkan1.1 {flags} "$1" || touch invalid"#);
    let wanted = format!(r#""$DIS" "$1" | grep -q '{instruction}'"#);
    sandbox.script("test.sh", &format!("{check}\n{wanted}"));
    sandbox
        .run("in.spv -o out.spv -j1 ./test.sh")
        .succeeds()
        .says(&format!("validating for vulkan1.1 {flags}, with"));
    assert!(!sandbox.has("invalid"));
    assert!(sandbox.read("out.spv").len() < sandbox.read("in.spv").len());
}

#[test]
fn a_standard_layout_is_not_held_to_the_looser_scalar_one() {
    let body = "#extension GL_EXT_scalar_block_layout : require
        layout(std430, binding = 0) uniform U { float a[2]; }; layout(location = 0) out float color;
        void main() { color = a[1]; }";
    assert_held_to("--uniform-buffer-standard-layout", "frag", body, "OpLoad");
}

#[test]
fn newer_tools_hold_a_shader_to_each_feature_that_it_needs() {
    let count = "#extension GL_EXT_shader_explicit_arithmetic_types : require
        layout(binding = 0) buffer B { uint64_t wide; int count; };
        void main() { count = int(bitCount(wide)); }";
    assert_held_to("--allow-vulkan-32-bit-bitwise", "comp", count, "OpBitCount");
    let offset = "#extension GL_EXT_texture_offset_non_const : require
        #extension GL_EXT_scalar_block_layout : require
        layout(scalar, binding = 0) buffer B { ivec2 shift; vec3 place[2]; };
        layout(binding = 1) uniform sampler2D image; layout(location = 0) out vec4 color;
        void main() { color = textureOffset(image, place[1].xy, shift); }";
    let flags = "--scalar-block-layout --allow-offset-texture-operand";
    assert_held_to(flags, "frag", offset, "OpImageSample");
}

#[test]
fn flags_reach_the_validator_and_a_mistyped_one_is_an_error() {
    let sandbox = Sandbox::new();
    wrap_validator(&sandbox, "echo \"$*\" >args");
    let flags = "--before-hlsl-legalization --relax-block-layout --relax-logical-pointer --relax-struct-store \
        --scalar-block-layout --skip-block-layout";
    let more = "--validator-arg --allow-localsizeid --target-env vulkan1.2";
    sandbox
        .run(&format!(
            "in.spv -o out.spv -j1 --tools tools {flags} {more} ./kill.sh"
        ))
        .succeeds();
    assert_eq!(
        sandbox.text("args"),
        format!("--target-env vulkan1.2 {flags} --allow-localsizeid -\n")
    );
    sandbox
        .run("in.spv -o other.spv --target-env vulcan true")
        .fails_with("does not take `--target-env vulcan`");
    sandbox
        .run("in.spv -o other.spv --validator-arg=--nonsense true")
        .fails_with("--nonsense");
}

#[test]
fn a_candidate_that_the_validator_rejects_is_skipped_or_ends_the_run() {
    let sandbox = Sandbox::new();
    let picky = r#"case $* in *--version) exit ;; esac
        grep -qa level || { echo 'error: a name is missing' >&2; exit 1; }; exit"#;
    wrap_validator(&sandbox, picky);
    sandbox.script(
        "test.sh",
        "grep -qa level \"$1\" || touch invalid\n./kill.sh \"$1\"",
    );
    sandbox
        .run("in.spv -o out.spv --tools tools --json out.json ./test.sh")
        .succeeds();
    assert!(!sandbox.has("invalid"));
    assert!(
        sandbox.json("out.json")["passes"]
            .as_array()
            .unwrap()
            .iter()
            .any(|pass| pass["invalid"] != 0)
    );

    let ran = sandbox.run("in.spv -o out.spv --tools tools --fail-on-validation-error ./test.sh");
    ran.fails_with("a name is missing")
        .says("out.spv.invalid.spv");
    assert!(
        !sandbox.text("out.spv.invalid.spv").contains("level")
            && sandbox.text("out.spv").contains("level")
    );
}

#[test]
fn an_invalid_input_is_reduced_with_a_warning() {
    let sandbox = Sandbox::new();
    sandbox.assemble(
        "in.spv",
        &include_str!("../common/discard.spvasm").replace("OpFMul", "OpIMul"),
    );
    sandbox.script(
        "test.sh",
        r#""$VAL" "$1" 2>&1 | grep -q 'Result Type: IMul'"#,
    );
    sandbox
        .run("in.spv -o out.spv ./test.sh")
        .succeeds()
        .says("warning: the input is invalid")
        .says("IMul");
    assert!(sandbox.read("out.spv").len() < sandbox.read("in.spv").len() / 2);
    sandbox.shell("./test.sh out.spv").succeeds();
}

#[test]
fn no_validate_never_runs_the_validator() {
    let sandbox = Sandbox::new();
    wrap_validator(&sandbox, "touch validated");
    sandbox
        .run("in.spv -o out.spv --tools tools --no-validate ./kill.sh")
        .succeeds()
        .says("built-in structural check");
    sandbox.assert_reduced("out.spv");
    assert!(!sandbox.has("validated"));
}

#[test]
fn binary_reduces_with_no_tools_and_assembly_says_what_is_missing() {
    let sandbox = Sandbox::new();
    std::fs::create_dir_all(sandbox.path("sdk/bin")).unwrap();
    for program in ["od", "awk"] {
        symlink(tool(program), sandbox.path(program)).unwrap();
    }
    sandbox.write("in.spvasm", include_str!("../common/discard.spvasm"));
    let run = |args: &str| {
        let mut command = sandbox.spvmin(args);
        command
            .env("PATH", sandbox.path(""))
            .env_remove("SPVMIN_TOOLS")
            .env("VULKAN_SDK", sandbox.path("sdk"))
            .run()
    };
    run("in.spv -o out.spv ./kill.sh")
        .succeeds()
        .says("spirv-val was not found");
    sandbox.assert_reduced("out.spv");
    run("in.spvasm -o out.spv ./kill.sh").fails_with("spirv-as was not found");
    run("in.spv -o out.spvasm ./kill.sh").fails_with("spirv-dis was not found");

    symlink(tool("spirv-val"), sandbox.path("sdk/bin/spirv-val")).unwrap();
    run("in.spv -o out.spv --step-limit 1 ./kill.sh")
        .succeeds()
        .says("sdk/bin/spirv-val");
}
