//! A wrong result is known by the instruction at which it begins, and no run passes unjudged.

use serde_json::json;

use crate::common::{Run, SPVMIN, Sandbox};
use crate::judged::{TOOL, XOR_TO_OR};

const SWAP_SUB: &str = r"s/\(Op[FI]Sub %[0-9]*\) \(%[0-9]*\) \(%[0-9]*\)/\1 \3 \2/";
const BUFFER: &str = "layout(binding = 0) buffer B { uint u, v, w; vec4 f; };";
const VALUE: &str = "wrong result: an output has a value that is not allowed";

#[test]
fn the_culprit_is_named_wherever_it_is() {
    for (code, culprit, invocation) in [
        ("void main() { u = (v - 1000) * 3 + w; }", "OpISub", "(0, 0, 0)"),
        (
            "layout(local_size_x = 2, local_size_y = 2) in;
            void main() { if (gl_LocalInvocationIndex == 3) u = v - 1000; }",
            "OpISub",
            "(1, 1, 0)",
        ),
        (
            "void add(inout vec2 sum, vec2 x) { sum += x - 7.0; }
            void main() { vec2 sum = f.xy; for (int i = 0; i < 3; i++) add(sum, f.zw); f.xy = sum * 2; }",
            "OpFSub",
            "(0, 0, 0)",
        ),
        // It goes wrong only in the third turn, and shows only through a branch.
        (
            "void main() { u = 0; for (uint i = 0; i < 5; i++) if ((i ^ 2) > 1) u += 1; }",
            "OpBitwiseXor",
            "(0, 0, 0)",
        ),
        ("void main() { atomicAdd(u, (v | 1) ^ 1); }", "OpBitwiseXor", "(0, 0, 0)"),
        // The right store does not hang on the wrong branch.
        ("void main() { u = 7; if (((v | 1) ^ 1) % 2 == 1) u = 9; }", "OpBitwiseXor", "(0, 0, 0)"),
        // The subtraction goes wrong too, but would do no harm by itself.
        ("void main() { int d = int(v | 1) - 1000; u = uint(d ^ d); }", "OpBitwiseXor", "(0, 0, 0)"),
        // The other bug's result is not what makes the number wrong.
        ("void main() { uint unused = v - 1000; u = (w | 1) ^ 1; }", "OpBitwiseXor", "(0, 0, 0)"),
    ] {
        let sandbox = Sandbox::with_tool(&format!("{BUFFER}\n{code}"), &format!("{SWAP_SUB}; {XOR_TO_OR}"));
        let ran = sandbox.run(&format!("interpret a.comp {TOOL}")).exits(4);
        let line = ran.log.lines().find(|line| line.starts_with("it begins at"));
        assert!(line.is_some_and(|it| it.contains(culprit)), "{code}\n{}", ran.log);
        ran.says(invocation);
    }
}

#[test]
fn an_atomic_is_not_blamed_for_another_invocations_value() {
    let code = "layout(local_size_x = 2) in;
        void main() { atomicAdd(u, (1 - gl_LocalInvocationIndex) ^ 1); }";
    Sandbox::with_tool(&format!("{BUFFER}\n{code}"), XOR_TO_OR)
        .run(&format!("interpret a.comp {TOOL}"))
        .exits(4)
        .never_says("OpAtomicIAdd");
}

#[test]
fn a_pixel_and_a_vertex_are_watched_too() {
    let sandbox = Sandbox::with_tool(&format!("{BUFFER} void main() {{}}"), SWAP_SUB);
    sandbox.glsl(
        "a.frag",
        "layout(location = 0) out vec4 color;
        void main() { color = vec4(1); if (gl_FragCoord.x > 2 && gl_FragCoord.y > 1) color.g = gl_FragCoord.x - 9; }",
    );
    sandbox
        .run(&format!("interpret a.frag --size 4 {TOOL}"))
        .exits(4)
        .says("pixel (2, 1)")
        .says("= 2.5, ")
        .says("allowed:  -6.5\n  actual:   6.5");
    sandbox.glsl(
        "a.vert",
        "void main() { gl_Position = vec4(gl_VertexIndex > 1 ? gl_VertexIndex - 9 : 0); }",
    );
    sandbox
        .run(&format!("interpret a.vert {TOOL}"))
        .exits(4)
        .says("OpISub")
        .says("vertex 2");
}

/// A boolean's probe needs a selection, which is what the tool gets wrong.
#[test]
fn a_bug_that_spoils_the_probes_is_still_named() {
    let swap_arms = r"s/\(OpSelect %[0-9]* %[0-9]*\) \(%[0-9]*\) \(%[0-9]*\)/\1 \3 \2/";
    let body = format!("{BUFFER} void main() {{ u = v < 1000 ? 1 : 2; }}");
    let sandbox = Sandbox::with_tool(&body, swap_arms);
    sandbox
        .run(&format!("interpret a.comp {TOOL}"))
        .exits(4)
        .says("= OpSelect");
}

/// The tool's bug needs the multiplication's result to have only one use.
#[test]
fn where_a_probe_hides_the_bug_the_next_value_is_held() {
    let body = format!("{BUFFER} void main() {{ u = ((v | 1) * 5 + 3) << 1; }}");
    let sandbox = Sandbox::with_tool(&body, "");
    let tool = r#""$DIS" --raw-id "$1" >"$2.text"
        id=$(awk '$3 == "OpIMul" { print $1 }' "$2.text")
        [ "$(grep -c -w -e "$id" "$2.text")" = 2 ] && edit=s/OpIMul/OpIAdd/
        sed "$edit" "$2.text" | "$SPVMIN" apply - -o "$2""#;
    sandbox.script("tool", tool);
    sandbox
        .run(&format!("interpret a.comp {TOOL}"))
        .exits(4)
        .says("= OpIAdd");
}

#[test]
fn a_reduction_stays_with_its_bug_and_names_its_line() {
    // Only a candidate has a null constant.
    let source = "#version 450
        layout(location = 0) in vec4 light;
        layout(location = 0) out vec4 color;
        void main() {
            float level = light.x - light.y * 3;
            color = vec4(level, light.z, light.w, 1);
        }";
    let edit = format!("{SWAP_SUB}; s/OpConstantNull/OpUndef/");
    let sandbox = Sandbox::with_tool(&format!("{BUFFER} void main() {{}}"), &edit);
    sandbox.glslang("a.frag", source, &["-g"]);
    sandbox
        .run(&format!(
            "a.frag -o small.spv --size 2 --wrong-result --report report {TOOL}"
        ))
        .succeeds()
        .says(&format!("signature: {VALUE}, from OpFSub"))
        .says("a.frag:5)");
    assert!(sandbox.disassemble("small.spv").contains("OpFSub"));
    let page = sandbox.text("report/report.md");
    let (_, part) = page.split_once("## The wrong instruction").unwrap();
    let (part, _) = part.split_once("\n## ").unwrap();
    for text in ["OpFSub", "operands:", "allowed:", "float level = light.x"] {
        assert!(part.contains(text), "{part}");
    }
}

#[test]
fn a_drivers_wrong_branch_is_named() {
    let sandbox = Sandbox::new();
    let body = "layout(binding = 0) buffer B { int x, sum; };
        void main() { int s = 0; for (int i = -2; uint(i) > 5u; i++) s += x; sum = s; }";
    sandbox.glsl("a.comp", body);
    sandbox
        .vulkan("check a.comp")
        .exits(4)
        .says("it begins at OpBranchConditional");
    sandbox
        .on_lavapipe(SPVMIN, "a.comp -o small.spv --wrong-result")
        .run()
        .succeeds();
    assert!(sandbox.disassemble("small.spv").contains("OpLoopMerge"));
}

/// Has `in/NAME.spv` for each piece of code.
fn with_inputs(inputs: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::with_tool(
        &format!("{BUFFER} void main() {{}}"),
        &format!("{SWAP_SUB}; {XOR_TO_OR}"),
    );
    std::fs::create_dir(sandbox.path("in")).unwrap();
    for (name, code) in inputs {
        sandbox.glsl("a.comp", &format!("{BUFFER} void main() {{ {code} }}"));
        sandbox.write(&format!("in/{name}.spv"), sandbox.read("a.comp"));
    }
    sandbox
}

fn night(options: &str) -> String {
    format!("triage in {options} --wrong-result {TOOL}")
}

#[test]
fn two_miscompiles_have_two_buckets_and_an_old_single_one_covers_only_its_inputs() {
    let sandbox = with_inputs(&[
        ("sub", "u = v - 1000;"),
        ("sub-again", "w = 3 * (u - 1000);"),
        ("right", "u += 1;"),
    ]);
    sandbox
        .run(&night("-o monday --per-bucket 0"))
        .exits(3)
        .says("\n1 buckets");
    let summary = sandbox.text("monday/summary.json");
    let old = summary
        .replace(", from OpISub", "")
        .replace(r#""signature_version": 3"#, r#""signature_version": 2"#);
    assert!(old.contains(&format!("{VALUE}\"")) && old.contains(r#""signature_version": 2"#));
    sandbox.write("monday/summary.json", old);
    sandbox
        .run(&night("-o tuesday --per-bucket 0 --baseline monday"))
        .succeeds()
        .says("1 buckets, 0 new");

    sandbox.glsl(
        "a.comp",
        &format!("{BUFFER} void main() {{ u = (v | 1) ^ 1; }}"),
    );
    sandbox.write("in/xor.spv", sandbox.read("a.comp"));
    for baseline in ["monday", "tuesday"] {
        let options = format!("-o after-{baseline} --per-bucket 0 --baseline {baseline}");
        sandbox
            .run(&night(&options))
            .exits(3)
            .says("2 buckets, 1 new");
    }
}

#[test]
fn triage_finds_the_inputs_that_show_a_bug_and_keeps_them() {
    let sandbox = with_inputs(&[("guarded", "if (v == 123456) u = w - 1000;")]);
    sandbox.run(&night("-o monday")).exits(3);
    let bucket = &sandbox.json("monday/summary.json")["buckets"][0];
    assert_eq!(bucket["finished"], true);
    assert!(bucket["runs_on"].is_object(), "{bucket}");
    let script = bucket["reduced"]
        .as_str()
        .unwrap()
        .replace("reduced.spv", "reproduce.sh");
    sandbox
        .command(sandbox.path(&format!("monday/{script}")))
        .run()
        .exits(4);

    sandbox.shell("mv in/guarded.spv .").succeeds();
    sandbox.glsl("a.comp", &format!("{BUFFER} void main() {{ u += 1; }}"));
    sandbox.write("in/right.spv", sandbox.read("a.comp"));
    sandbox
        .run(&night("-o tuesday --baseline monday"))
        .succeeds()
        .says("1 buckets, 0 new");
}

#[test]
fn what_is_undefined_or_not_compared_has_not_passed() {
    let sandbox = with_inputs(&[
        ("silent", "uint x = u;"),
        ("undefined", "u = 1 << (v | 32);"),
    ]);
    sandbox
        .run(&format!("interpret in/silent.spv {TOOL}"))
        .exits(2)
        .says("nothing was compared");
    sandbox.vulkan("check in/silent.spv").exits(2);
    sandbox
        .run(&format!("interpret in/undefined.spv {TOOL}"))
        .exits(5);
    sandbox.run(&night("-o alone")).exits(4);

    sandbox.glsl(
        "a.comp",
        &format!("{BUFFER} void main() {{ u += 1; v += 2; }}"),
    );
    sandbox.write("in/right.spv", sandbox.read("a.comp"));
    sandbox
        .run(&night("-o out --seed 0"))
        .succeeds()
        .says("1 passed")
        .says("2 not tried")
        .says("compared 2 numbers");
    let inputs = &sandbox.json("out/summary.json")["inputs"];
    assert_eq!(
        [&inputs[0]["compared"], &inputs[1]["compared"]],
        [&json!(2), &json!(null)]
    );
    assert!(
        inputs[2]["cause"].as_str().unwrap().contains("undefined"),
        "{inputs}"
    );
}

#[test]
fn what_a_tool_leaves_unspecified_is_not_compared() {
    let race = "s/OpAtomicIAdd/OpAtomicExchange/";
    let shader = |more: &str| {
        let code = format!("atomicAdd(u, gl_LocalInvocationIndex); {more}");
        format!("{BUFFER} layout(local_size_x = 4) in; void main() {{ {code} }}")
    };
    Sandbox::with_tool(&shader(""), race)
        .run(&format!("interpret a.comp {TOOL}"))
        .exits(2)
        .says("leaves 1 of the 1 known numbers unspecified")
        .says("nothing was compared");
    Sandbox::with_tool(&shader("atomicOr(v, 3);"), race)
        .run(&format!("a.comp -o out.spv --wrong-result --seed 0 {TOOL}"))
        .exits(1)
        .says("(numbers compared: 1)");
}

#[test]
fn a_stray_float_is_shown_as_a_float() {
    let sandbox = Sandbox::new();
    sandbox.glsl("a.comp", &format!("{BUFFER} void main() {{ u = 1; }}"));
    let stray = format!("{BUFFER} void main() {{ u = 1; f.y = 3.5; }}");
    sandbox.glsl("b.comp", &stray);
    sandbox
        .run("interpret a.comp --against b.comp")
        .exits(4)
        .says("actual 3.5");
}

#[test]
fn the_defined_outputs_are_judged_though_others_are_not() {
    let sandbox = with_inputs(&[("half", "u = 1 << (v | 32); w = v - 1000;")]);
    sandbox
        .run(&format!("in/half.spv -o small.spv --wrong-result {TOOL}"))
        .succeeds()
        .says("from OpISub");
    sandbox.run("interpret small.spv").succeeds();
}

#[test]
fn an_entry_point_is_paired_by_its_stage_and_may_be_renamed() {
    let body = format!("{BUFFER} void main() {{ u = v - 1000; }}");
    let sandbox = Sandbox::with_tool(&body, &format!(r#"{SWAP_SUB}; s/"main"/"other"/"#));
    sandbox
        .run(&format!("interpret a.comp {TOOL}"))
        .exits(4)
        .says("OpISub");
    sandbox.glsl(
        "a.frag",
        "layout(location = 0) out vec4 color; void main() { color = vec4(1); }",
    );
    sandbox
        .run("interpret a.comp --against a.frag")
        .exits(2)
        .says("no Compute entry point");
}
