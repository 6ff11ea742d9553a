//! The ready-made tests for wrong results.

use std::process::Command;

use crate::common::{Run, SPVMIN, Sandbox, project, tool};

fn script(sandbox: &Sandbox, name: &str, args: &str) -> Command {
    sandbox.on_lavapipe(project(&format!("interestingness/{name}")), args)
}

/// `a.comp`, and `tool`, which turns 0.5 into its first argument.
fn with_faulty_tool() -> Sandbox {
    let sandbox = Sandbox::new();
    let body = "layout(binding = 0) buffer B { float f, g; uint u; }; void main() { u = u * 3 + 1; f = 0.5; g *= g; }";
    sandbox.glsl("a.comp", body);
    sandbox.script(
        "tool",
        r#""$DIS" "$2" | sed "s/ 0[.]5$/ $1/" | "$SPVMIN" apply - -o "$4""#,
    );
    sandbox
}

#[test]
fn differs_after_wants_a_change_beyond_the_tolerance() {
    let sandbox = with_faulty_tool();
    let test = |args: &str| script(&sandbox, "differs-after.sh", args);
    test("./tool 0.75 a.comp")
        .run()
        .exits(0)
        .says("was 0.5, and is 0.75");
    test("./tool 0.5001 a.comp").run().exits(1);
    test("./tool 0.5001 a.comp")
        .env("SPVMIN_RUN_ARGS", "--seed 3 --tolerance 0")
        .run()
        .exits(0);
    test(&format!("'{}' -O a.comp", tool("spirv-opt").display()))
        .run()
        .exits(1)
        .never_says("error");
    sandbox.assert_no_temporary_files();
}

#[test]
fn differs_after_wants_both_modules_to_run() {
    let sandbox = with_faulty_tool();
    let test = |args: &str| script(&sandbox, "differs-after.sh", args).run();
    sandbox.script("garble", r#"echo text >"$3""#);
    sandbox.script("replace", r#"cp a.comp "$3""#);
    test("false a.comp").exits(1);
    test("./garble a.comp").exits(1).says("not SPIR-V");
    test("./replace garble").exits(1).says("not SPIR-V");
    test("a.comp").exits(2).says("usage");
}

#[test]
fn differs_after_drives_a_reduction() {
    let sandbox = with_faulty_tool();
    let script = project("interestingness/differs-after.sh");
    let args = format!(
        "a.comp -o small.spv --step-limit 12 -- '{}' ./tool 0.75",
        script.display()
    );
    sandbox.on_lavapipe(SPVMIN, &args).run().succeeds();
    assert!(sandbox.read("small.spv").len() < sandbox.read("a.comp").len());
    assert!(sandbox.disassemble("small.spv").contains(" 0.5"));
}

#[test]
fn differs_between_devices_compares_two_devices() {
    let sandbox = with_faulty_tool();
    let body = "#extension GL_KHR_shader_subgroup_basic : require
        layout(binding = 0) buffer B { uint u; }; void main() { u = gl_SubgroupSize; }";
    sandbox.glslang(
        "size.comp",
        &format!("#version 450\n{body}"),
        &["--target-env", "vulkan1.1"],
    );
    // Lavapipe with narrower vectors has smaller subgroups, and serves as a second device.
    let wrapper = r#"case $* in *"--device 0"*) width=128 ;; *) width=256 ;; esac; LP_NATIVE_VECTOR_WIDTH=$width"#;
    sandbox.script("two-devices", &format!(r#"{wrapper} exec '{SPVMIN}' "$@""#));
    let test = |args: &str| {
        script(&sandbox, "differs-between-devices.sh", args)
            .env("SPVMIN", "./two-devices")
            .run()
    };
    test("0 llvmpipe size.comp")
        .exits(0)
        .says("was 4, and is 8");
    test("0 llvmpipe a.comp").exits(1).never_says("error");
    test("0 voodoo size.comp")
        .exits(1)
        .says("no device `voodoo`");
    test("0 size.comp").exits(2).says("usage");
    sandbox.assert_no_temporary_files();
}

#[test]
fn a_shader_that_differs_from_itself_is_refused() {
    let sandbox = with_faulty_tool();
    // Each run after the first writes another number.
    let wrapper = r#"case $* in *--compare*) set -- "$1" "$2" --compare "$(echo "$*" | sed 's/.*--compare //; s/ .*//')" other.comp ;; esac"#;
    sandbox.script("unsteady", &format!("{wrapper}\nexec '{SPVMIN}' \"$@\""));
    sandbox.glsl(
        "other.comp",
        "layout(binding = 0) buffer B { float f; }; void main() { f = 9; }",
    );
    for (name, args) in [
        ("differs-after.sh", "./tool 0.75 a.comp"),
        ("differs-between-devices.sh", "0 0 a.comp"),
    ] {
        let ran = script(&sandbox, name, args)
            .env("SPVMIN", "./unsteady")
            .run();
        ran.exits(1).says("differs from itself");
    }
}

#[test]
fn each_side_can_have_its_own_driver() {
    let sandbox = with_faulty_tool();
    for (name, args) in [
        ("differs-after.sh", "./tool 0.75 a.comp"),
        ("differs-between-devices.sh", "0 0 a.comp"),
    ] {
        for side in ["SPVMIN_FIRST_DRIVER", "SPVMIN_SECOND_DRIVER"] {
            let ran = script(&sandbox, name, args).env(side, "absent.json").run();
            ran.exits(1).says("no Vulkan driver starts");
        }
    }
}
