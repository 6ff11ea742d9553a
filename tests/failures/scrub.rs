//! `--scrub`: nothing of the author's is left but what the bug needs, and that is listed.

use crate::common::*;
use crate::with_compiler;

const SOURCE: &str = "#version 450
// secret comment
struct SecretLight { float secretPower; };
layout(location = 0) in float secretLevel;
layout(location = 0) out float secretColor;
float secretCurve(SecretLight secretArgument) { return secretArgument.secretPower * 2.0; }
void main() {
    if (secretLevel > 0.5) discard; // the trigger
    secretColor = secretCurve(SecretLight(secretLevel));
}";

fn with_secrets() -> Sandbox {
    let sandbox = with_compiler();
    std::fs::create_dir(sandbox.path("secret-project")).unwrap();
    sandbox.write("secret-project/secret.frag", SOURCE);
    let args = "-V -gVS -e secret_entry --source-entrypoint main secret-project/secret.frag -o secret-project/secret.spv";
    sandbox
        .command(tool("glslangValidator"))
        .args(args.split(' '))
        .run()
        .succeeds();
    assert!(
        sandbox
            .text("secret-project/secret.spv")
            .contains("secret comment")
    );
    sandbox
}

#[track_caller]
fn assert_no_secret(sandbox: &Sandbox, file: &str) {
    let text = sandbox.text(file).to_lowercase();
    assert!(!text.contains("secret"), "{file} has a secret:\n{text}");
}

#[test]
fn no_file_of_a_scrubbed_report_has_a_secret() {
    let sandbox = with_secrets();
    // The tool lives in the secret folder, prints that, and needs the debug information to crash.
    sandbox.script(
        "secret-project/tool",
        "echo \"$0\"; [ \"$($DIS \"$1\" | grep -c DebugLocalVariable)\" -gt 0 ] && exec ./compiler \"$1\"",
    );
    let (input, tool) = (
        sandbox.path("secret-project/secret.spv"),
        sandbox.path("secret-project/tool"),
    );
    sandbox
        .run("secret-project/secret.spv -o out.spv --crash --step-limit 0 --report bug ./compiler")
        .succeeds();
    assert!(sandbox.has("bug/original.spv"));
    let ran = sandbox
        .spvmin("-o out.spv --crash --scrub --fail-on-validation-error --report bug")
        .arg(input)
        .arg(tool)
        .run();
    ran.succeeds().says("no string had to stay");
    assert!(
        sandbox
            .text("bug/reduced.spvasm")
            .contains("DebugLocalVariable")
            && !sandbox.has("bug/original.spv")
    );
    assert_report_has_no_secret(&sandbox);
    sandbox
        .command("bug/reproduce.sh")
        .env("SHADER_DIR", sandbox.path("secret-project"))
        .run()
        .exits(134)
        .says("!is_kill");
}

#[test]
fn what_the_bug_needs_stays_and_is_listed() {
    let sandbox = with_secrets();
    let test = r#"'grep -aq "the trigger" {} && grep -aq secretPower {}'"#;
    let ran = sandbox
        .run(&format!(
            "secret-project/secret.spv -o out.spv --scrub --json json {test}"
        ))
        .succeeds();
    ran.says("these strings had to stay").says("the trigger");
    let strings: Vec<String> =
        serde_json::from_value(sandbox.json("json")["strings"].clone()).unwrap();
    assert_eq!(strings.len(), 2, "{strings:?}");
    assert!(
        strings
            .iter()
            .all(|string| sandbox.text("out.spv").contains(string))
    );
    assert!(!sandbox.text("out.spv").contains("secret comment"));
}

#[test]
fn scrubbing_reaches_every_section_whichever_passes_are_chosen() {
    let sandbox = Sandbox::new();
    let module = r#"
        OpCapability Shader
        OpCapability Linkage
        OpExtension "SPV_GOOGLE_hlsl_functionality1"
        OpMemoryModel Logical GLSL450
        OpEntryPoint Vertex %f "secret_a" %v
        OpEntryPoint Vertex %f "secret_b" %v
        OpSourceExtension "secret_extension"
        OpDecorate %g LinkageAttributes "secret_symbol" Export
        OpDecorateString %v UserSemantic "SECRET0"
        %void = OpTypeVoid
        %int = OpTypeInt 32 1
        %in = OpTypePointer Input %int
        %v = OpVariable %in Input
        %action = OpTypeFunction %void
        %f = OpFunction %void None %action
        %1 = OpLabel
        OpReturn
        OpFunctionEnd
        %g = OpFunction %void None %action
        %2 = OpLabel
        OpReturn
        OpFunctionEnd"#;
    sandbox.assemble("all.spv", module);
    sandbox
        .run("all.spv -o out.spv --scrub --pass renumber-ids --fail-on-validation-error true")
        .succeeds();
    assert_no_secret(&sandbox, "out.spv");
    assert!(sandbox.is_valid("out.spv", "spv1.0"));
    assert_eq!(
        sandbox
            .disassemble("out.spv")
            .matches("OpEntryPoint")
            .count(),
        2
    );
}

#[test]
fn arguments_that_are_named_after_the_input_give_nothing_away() {
    let sandbox = with_secrets();
    sandbox
        .shell("mkdir secret-project/below; mv secret-project/secret.spv secret-project/below")
        .succeeds();
    sandbox.script("secret.sh", r#"echo "$@"; exec ./compiler "$1""#);
    let command = "./secret.sh {} secret.metal secret-project/options";
    sandbox
        .run(&format!(
            "secret-project/below/secret.spv -o out.spv --crash --scrub --report bug -- {command}"
        ))
        .succeeds();
    assert_report_has_no_secret(&sandbox);
    sandbox
        .command("bug/reproduce.sh")
        .env("SHADER_DIR", "x")
        .env("SHADER_STEM", "secret")
        .run()
        .exits(134)
        .says("!is_kill");
}

#[test]
fn scrubbing_finishes_whatever_the_limits_say() {
    // It needs some debug information, so no single candidate scrubs it.
    let needs_lines = r#"[ "$($DIS "$1" | grep -c DebugLine)" -gt 0 ]"#;
    let args = "secret-project/secret.spv -o out.spvasm --scrub --report bug";
    let at_step_limit = {
        let sandbox = with_secrets();
        sandbox.script("lines", needs_lines);
        let ran = sandbox.run(&format!("{args} --step-limit 0 ./lines"));
        (sandbox, ran.says("at the step limit"))
    };
    let at_time_limit = with_enough_time(|seconds| {
        let sandbox = with_secrets();
        // The run of the first candidate uses up all the time.
        let is_input = r#"cmp -s "$1" secret-project/*.spv"#;
        let stall = format!("{is_input} || ! mkdir stalled 2>&- || sleep {seconds}");
        sandbox.script("slow", &format!("{stall}; {needs_lines}"));
        let ran = sandbox.run(&format!("{args} --timeout 1h --max-time {seconds} ./slow"));
        sandbox
            .has("stalled")
            .then(|| (sandbox, ran.says("at the time limit")))
    });
    for (sandbox, ran) in [at_step_limit, at_time_limit] {
        ran.succeeds().says("stopped early");
        for file in ["out.spvasm", "bug/reduced.spv", "bug/report.md"] {
            assert_no_secret(&sandbox, file);
        }
    }
}

#[test]
fn nothing_is_written_if_scrubbing_is_interrupted() {
    let sandbox = with_secrets();
    sandbox.script(
        "stalls",
        r#"cmp -s "$1" secret-project/*.spv || { touch stalled; sleep 100; }"#,
    );
    let args = "secret-project/secret.spv -o out.spv --scrub --timeout 1h --report bug ./stalls";
    let started = sandbox.spvmin(args).start();
    wait_until("a candidate is tested", || sandbox.has("stalled"));
    started.signal(rustix::process::Signal::INT);
    started.finish().exits(130).says("nothing was written");
    assert!(!sandbox.has("out.spv") && !sandbox.has("bug"));
}

#[test]
fn other_failures_are_scrubbed_too() {
    let sandbox = with_secrets();
    let fail = |word, error| {
        format!("$DIS \"$1\" | grep -q {word} && {{ echo error: {error}; exit 1; }}\n")
    };
    let needs_lines = "$DIS \"$1\" | grep -q DebugLine && ";
    let body = format!(
        "{needs_lines}{}{}{}exit 0",
        fail("OpKill", "own"),
        fail("OpName", "names"),
        fail("OpFMul", "product")
    );
    sandbox.script("three-bugs", &body);
    sandbox
        .run("secret-project/secret.spv -o out.spv --crash --scrub ./three-bugs")
        .succeeds();
    let others = sandbox.list("out.spv.other");
    assert!(
        others.iter().any(|name| name.contains("product")),
        "{others:?}"
    );
    for name in others {
        assert_no_secret(&sandbox, &format!("out.spv.other/{name}"));
    }
}

#[test]
fn a_script_that_mentions_the_shader_stays_out_of_a_scrubbed_report() {
    let sandbox = with_secrets();
    sandbox.script(
        "wrapper",
        "# Crashes in secretCurve.\nexec ./compiler \"$1\"",
    );
    let ran =
        sandbox.run("secret-project/secret.spv -o out.spv --crash --scrub --report bug ./wrapper");
    ran.succeeds().says("wrapper: it cannot be scrubbed");
    assert_report_has_no_secret(&sandbox);
}

#[track_caller]
fn assert_report_has_no_secret(sandbox: &Sandbox) {
    for file in sandbox.shell("find bug -type f").succeeds().out().lines() {
        assert!(!file.contains("secret"), "{file}");
        assert_no_secret(sandbox, file);
    }
}

#[test]
fn a_name_that_the_command_is_given_is_left_to_the_reader() {
    let sandbox = with_secrets();
    let args = "secret-project/secret.spv -o out.spv --crash --scrub --step-limit 0 --report bug";
    let ran = sandbox.run(&format!("{args} ./compiler {{}} --var secretLevel"));
    ran.succeeds().says("SHADER_NAME: a private value");
    assert_report_has_no_secret(&sandbox);
}

#[test]
fn the_validator_quotes_no_name_of_an_invalid_input() {
    let sandbox = Sandbox::new();
    let module = r#"
        OpCapability Shader
        OpMemoryModel Logical GLSL450
        OpName %int "secret"
        %int = OpTypeInt 13 1"#;
    sandbox.assemble("bad.spv", module);
    sandbox
        .run("bad.spv -o out.spv --scrub --step-limit 0 --report bug --keep-op OpTypeInt")
        .succeeds();
    assert!(sandbox.text("bug/report.md").contains("OpTypeInt 13"));
    assert_report_has_no_secret(&sandbox);
}
