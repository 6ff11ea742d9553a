//! Command lines that were written for spirv-reduce.

use std::collections::BTreeSet;

use crate::common::*;

#[test]
fn the_candidate_comes_last_or_at_the_braces_and_arguments_pass_untouched() {
    let sandbox = Sandbox::new();
    sandbox.script(
        "show.sh",
        r#"printf '%s|' "$MARK" "$(basename "$(pwd)")" "$@" >args"#,
    );
    let args_for = |test: &str| {
        let args = format!("in.spv -o out.spv -j1 --step-limit=0 --temp-file-prefix='t t' {test}");
        sandbox
            .spvmin(&args)
            .env("MARK", "inherited")
            .run()
            .succeeds();
        // The input is tested twice.
        sandbox.text("args").replace("0001", "0000")
    };
    assert_eq!(
        args_for("-- ./show.sh 'a b' '$x;' ''"),
        "inherited|work|a b|$x;||t t0000.spv|"
    );
    assert_eq!(
        args_for("./show.sh -o x --in={} -q"),
        "inherited|work|-o|x|--in=t t0000.spv|-q|"
    );
    assert_eq!(args_for("'MARK=1 ./show.sh x'"), "1|work|x|t t0000.spv|");
    assert_eq!(
        args_for("-- MARK=2 ./show.sh 'a b'"),
        "2|work|a b|t t0000.spv|"
    );
    assert_eq!(
        args_for("'true && ./show.sh {} y'"),
        "inherited|work|t t0000.spv|y|"
    );
}

#[test]
fn a_script_needs_no_first_line() {
    let sandbox = Sandbox::new();
    sandbox.executable("bare", "./kill.sh \"$1\"\n");
    sandbox.run("in.spv -o out.spv ./bare").succeeds();
    sandbox.assert_reduced("out.spv");
}

#[test]
fn every_run_has_a_name_of_its_own_and_none_is_left() {
    let sandbox = Sandbox::new();
    sandbox.script(
        "test.sh",
        "basename \"$1\" >>names\ntouch \"$1.log\"\n./kill.sh \"$1\"",
    );
    sandbox.run("in.spv -o out.spv -j2 ./test.sh").succeeds();
    let names = sandbox.text("names");
    assert!(names.lines().all(|name| name.ends_with(".spv")));
    assert_eq!(
        BTreeSet::from_iter(names.lines()).len(),
        names.lines().count()
    );
    assert_eq!(
        sandbox.list(""),
        ["in.spv", "kill.sh", "names", "out.spv", "test.sh"]
    );
    sandbox.assert_no_temporary_files();
}

#[test]
fn the_step_limit_is_a_success_that_says_so() {
    let sandbox = Sandbox::new();
    // An accepted candidate counts as tried for each pass that has a part in it.
    sandbox.write("in.spv", read("corpora/raymarch.frag.spv"));
    sandbox
        .run("--step-limit=3 --pass remove-constructs in.spv -o out.spv --json out.json ./kill.sh")
        .succeeds()
        .says("at the step limit");
    let json = sandbox.json("out.json");
    assert_eq!(json["status"], "step-limit");
    assert_eq!(
        json["passes"]
            .as_array()
            .unwrap()
            .iter()
            .filter_map(|pass| pass["tried"].as_u64())
            .sum::<u64>(),
        3
    );
}

#[test]
fn a_target_function_is_the_only_one_to_change() {
    let sandbox = Sandbox::new();
    sandbox.assemble(
        "in.spv",
        &include_str!("../common/discard.spvasm").replace("%shade ", "%70 "),
    );
    let main = |name| {
        let text = sandbox
            .command(tool("spirv-dis"))
            .args(["--raw-id", name])
            .run()
            .succeeds()
            .out();
        text[text.find("OpFunction ").unwrap()..text.find("OpFunctionEnd").unwrap()].to_owned()
    };
    for target in ["70", "%70", "shade"] {
        sandbox
            .run(&format!(
                "--target-function={target} in.spv -o out.spv ./kill.sh"
            ))
            .succeeds();
        assert_eq!(main("out.spv"), main("in.spv"));
        assert!(!sandbox.disassemble("out.spv").contains("OpFMul"));
    }
    sandbox
        .run("--target-function=0 in.spv -o out.spv ./kill.sh")
        .succeeds();
    assert_ne!(main("out.spv"), main("in.spv"));
    sandbox
        .run("--target-function=999 in.spv -o other.spv ./kill.sh")
        .fails_with("no function `999`");
}

#[test]
fn standard_output_gets_the_module_alone() {
    let sandbox = Sandbox::new();
    sandbox.script("noisy.sh", "echo noise\n./kill.sh \"$1\"");
    sandbox.write(
        "out.spv",
        sandbox
            .run("in.spv -o - ./noisy.sh")
            .succeeds()
            .says("reduced")
            .stdout,
    );
    sandbox.assert_reduced("out.spv");
}

#[test]
fn a_wrong_command_line_is_no_success() {
    let sandbox = Sandbox::new();
    for args in [
        "",
        "in.spv -o out.spv",
        "in.spv true",
        "in.spv -o out.spv -j0 true",
        "--nonsense in.spv -o o true",
    ] {
        sandbox.run(args).exits(2);
    }
    assert!(
        sandbox
            .run("--version")
            .succeeds()
            .out()
            .contains(env!("CARGO_PKG_VERSION"))
    );
}

#[test]
fn gfauto_can_call_us() {
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path("dir")).unwrap();
    // Like gfauto's test, this makes a folder named after the candidate, and fails if it exists.
    let check =
        r#"[ "$1 $2 $3 $4" = "source --override_shader variant .frag.spv" ] && mkdir "${5%.spv}""#;
    sandbox.script("test.sh", &format!("{check} && ./kill.sh \"$5\""));
    let flags = "--temp-file-prefix=dir/temp_ --step-limit=2500 --relax-block-layout --fail-on-validation-error";
    let test = "./test.sh source --override_shader variant .frag.spv";
    sandbox
        .run(&format!("in.spv -o dir/final.spv {flags} -- {test}"))
        .succeeds();
    sandbox.assert_reduced("dir/final.spv");
    assert_eq!(sandbox.read("dir/temp_0000.spv"), sandbox.read("in.spv"));
    assert!(sandbox.has("dir/temp_0005.spv"));
}
