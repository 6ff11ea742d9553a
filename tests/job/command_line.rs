//! The command, triage and `apply` take the same words.

use crate::*;

#[test]
fn the_short_help_fits_a_screen_and_the_long_one_has_the_rest() {
    let sandbox = Sandbox::new();
    for args in ["-h", "reduce -h", "triage -h"] {
        let help = sandbox
            .spvmin(args)
            .env("COLUMNS", "80")
            .run()
            .succeeds()
            .out();
        assert!(help.lines().count() <= 50, "{help}");
        assert!(
            help.contains("--wrong-result") && !help.contains("--retries"),
            "{help}"
        );
    }
    assert!(sandbox.run("-h").out().contains("spvmin vulkan compile {}"));
    assert!(sandbox.run("--help").out().contains("--retries"));
}

#[test]
fn every_pass_can_be_named_everywhere() {
    let sandbox = Sandbox::new();
    let list = sandbox.run("passes").succeeds().out();
    let names = Vec::from_iter(list.lines().filter_map(|line| line.split(' ').next()));
    for name in [
        "remove-arguments",
        "reset-state",
        "narrow-outputs",
        "strip-debug",
    ] {
        assert!(names.contains(&name), "{name}");
    }
    let all = names.join(",");
    sandbox
        .run(&format!("in.spv -o out.spv --skip-pass {all} -- ./kill.sh"))
        .succeeds();
    assert_eq!(sandbox.read("out.spv"), sandbox.read("in.spv"));
    sandbox
        .run(&format!("in.spv -o out.spv --pass {all} -- ./kill.sh"))
        .succeeds();
    sandbox.assert_reduced("out.spv");
    sandbox
        .run(&format!("triage in.spv -o night --skip-pass {all} -- true"))
        .succeeds();
    sandbox
        .run(&format!("apply in.spv -o applied.spv --pass {all}"))
        .succeeds();
}

#[test]
fn apply_runs_a_guided_pass_on_the_default_inputs() {
    let sandbox = Sandbox::new();
    let source = "#version 450\nlayout(binding = 0) buffer B { uint x; }; void main() { if (x > 1000) x *= 3; }";
    sandbox.write("a.comp", source);
    sandbox
        .command(tool("glslangValidator"))
        .args(["-V", "a.comp", "-o", "a.spv"])
        .run()
        .succeeds();
    sandbox
        .run("apply a.spv -o b.spv --pass remove-unrun-blocks")
        .succeeds();
    assert!(sandbox.disassemble("a.spv").contains("OpIMul"));
    assert!(!sandbox.disassemble("b.spv").contains("OpIMul"));
}

#[test]
fn the_options_of_spirv_reduce_may_follow_the_test() {
    let sandbox = Sandbox::new();
    sandbox.script("test", r#"echo "$#" >count; ./kill.sh "$1""#);
    for args in [
        "./test -o out.spv --step-limit=2",
        "-o out.spv ./test --step-limit=2",
    ] {
        sandbox
            .run(&format!("in.spv -j1 {args}"))
            .succeeds()
            .says("step limit");
        assert_eq!(sandbox.text("count"), "1\n");
    }
    // Any other option is the test's, and so is all that follows `--`.
    sandbox
        .run("in.spv -j1 -o out.spv ./test {} -o x -q")
        .succeeds();
    assert_eq!(sandbox.text("count"), "4\n");
    sandbox
        .run("in.spv -j1 -o out.spv -- ./test {} --step-limit=2")
        .succeeds()
        .never_says("step limit");
    assert_eq!(sandbox.text("count"), "2\n");
}

#[test]
fn what_only_old_command_lines_need_is_refused() {
    let sandbox = Sandbox::new();
    sandbox
        .run("in.spv -o out.spv --backtrace -- ./kill.sh")
        .exits(2);
    sandbox
        .run("triage in.spv -o out ./kill.sh")
        .exits(2)
        .says("-- <COMMAND>");
}
