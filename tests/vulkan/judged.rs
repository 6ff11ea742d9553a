//! `--wrong-result`: reductions that the interpreter judges.

use crate::common::{Ran, Run, SPVMIN, Sandbox, opcodes};

/// Only the last number is ever got wrong. The others have hazards that a plain reduction would trip.
const SHADER: &str = "layout(local_size_x = 4) in;
    layout(binding = 0) readonly buffer In { int a[8]; }; layout(binding = 1) buffer Out { int o[]; };
    void main() {
        uint id = gl_LocalInvocationIndex;
        int v[4] = int[](a[0], a[1], a[2], a[3]), sum = 0;
        for (int i = 0; i < 4; i++) sum += v[(i + id) & 3] / (a[i & 3] | 1) << (a[4] & 7);
        o[2 * id] = sum;
        if (a[id] > 1000) o[2 * id] = 0;
        o[2 * id + 1] = sum ^ a[5 + id % 2];
    }";

impl Sandbox {
    /// `a.comp`, and `tool`, which edits the assembly with `sed`.
    pub fn with_tool(body: &str, edit: &str) -> Self {
        let sandbox = Self::new();
        sandbox.glsl("a.comp", body);
        let tool = format!(
            r#"cp "$1" "$SEEN-$$" && mv "$SEEN-$$" "$SEEN/$$"; "$DIS" --raw-id "$1" | sed '{edit}' | "$SPVMIN" apply - -o "$2""#
        );
        sandbox.script(
            "tool",
            &format!("SEEN='{}'\n{tool}", sandbox.path("seen").display()),
        );
        std::fs::create_dir(sandbox.path("seen")).unwrap();
        sandbox
    }

    /// Runs spvmin where no Vulkan driver can be found.
    fn without_vulkan(&self, args: &str) -> Ran {
        let mut command = self.spvmin(args);
        command
            .env("VK_ICD_FILENAMES", "absent.json")
            .env("VK_DRIVER_FILES", "absent.json")
            .run()
    }
}

pub const XOR_TO_OR: &str = "s/OpBitwiseXor/OpBitwiseOr/";
const REDUCE: &str = "a.comp -o small.spv --wrong-result";
pub const TOOL: &str = "-- ./tool {} {out}";

#[test]
fn a_tool_is_judged_with_no_device_and_sees_only_defined_modules() {
    let sandbox = Sandbox::with_tool(SHADER, XOR_TO_OR);
    let ran = sandbox
        .without_vulkan(&format!("{REDUCE} -v --report report {TOOL}"))
        .succeeds();
    ran.says("narrow-outputs")
        .says("refused, since the run is undefined");

    let text = sandbox.disassemble("small.spv");
    assert!(
        text.contains("OpBitwiseXor") && !text.contains("OpUndef"),
        "{text}"
    );
    assert!(opcodes(&sandbox.read("small.spv")).len() < 28, "{text}");
    for name in sandbox.list("seen") {
        // A module with probes needs the table that comes with it.
        if !sandbox
            .disassemble(&format!("seen/{name}"))
            .contains("OpSwitch")
        {
            sandbox.run(&format!("interpret seen/{name}")).succeeds();
        }
    }
    let page = sandbox.text("report/report.md");
    assert!(
        page.contains("is wrong at byte") && page.contains("It must write:"),
        "{page}"
    );
    sandbox
        .command(sandbox.path("report/reproduce.sh"))
        .run()
        .exits(4);
}

#[test]
fn each_kind_of_failure_is_kept() {
    for (edit, kind) in [
        ("s/OpBitwiseXor/OpFAdd/", "output is invalid"),
        ("s/OpBitwiseXor/OpShiftLeftLogical/", "output is undefined"),
        (
            "s/OpSLessThan \\(%[0-9]*\\) \\(%[0-9]*\\) .*/OpIEqual \\1 \\2 \\2/",
            "output never ends",
        ),
    ] {
        let sandbox = Sandbox::with_tool(SHADER, edit);
        let ran = sandbox.without_vulkan(&format!("{REDUCE} --step-limit 15 {TOOL}"));
        ran.succeeds()
            .says(&format!("signature: wrong result: the tool's {kind}"));
        assert!(sandbox.read("small.spv").len() < sandbox.read("a.comp").len());
        sandbox
            .run(&format!("interpret small.spv {TOOL}"))
            .exits(4)
            .says(kind);
    }
}

#[test]
fn a_tool_may_write_a_newer_version_unless_the_environment_is_given() {
    let sandbox = Sandbox::with_tool(SHADER, "s/Version: 1.0/Version: 1.3/");
    let judge = |options| sandbox.run(&format!("interpret a.comp {options} {TOOL}"));
    judge("").succeeds();
    judge("--target-env vulkan1.0").exits(4).says("version 1.3");
}

/// A device may compute `k` as 0 or as 1, and the tool chooses 1.
#[test]
fn a_tool_is_not_blamed_for_a_fault_that_an_unspecified_value_hides() {
    for (code, status) in [
        ("if (k == 1) for (int i = 0; i < 20000; i++) o[0] += i;", 2),
        ("o[0] = o[k * 9]; o[1] += 1;", 2),
        ("o[0] /= k - 1; o[1] += 1;", 0),
        ("o[0] /= k - 1; o[1] ^= 40;", 4),
    ] {
        let body = format!(
            "layout(binding = 0) buffer B {{ int o[2]; }};
            void main() {{ float one = 1; int k = int(sqrt(one)); {code} }}"
        );
        let edit = "s/ Sqrt / FAbs /; s/OpBitwiseXor/OpShiftLeftLogical/";
        let sandbox = Sandbox::with_tool(&body, edit);
        let ran = sandbox.run(&format!("interpret a.comp {TOOL}"));
        ran.exits(status);
    }
}

#[test]
fn other_seeds_are_tried() {
    let body = "layout(binding = 0) buffer B { uint u; }; void main() { u ^= BIT; }";
    let probe = Sandbox::with_tool(
        "layout(binding = 0) buffer B { uint u; }; void main() { u += 0; }",
        "",
    );
    let first = probe.run("interpret a.comp --values").succeeds().out();
    let first: u32 = first.trim().rsplit(' ').next().unwrap().parse().unwrap();
    // On the first seed, no bit of this is set, and an OR does the same.
    let sandbox = Sandbox::with_tool(&body.replace("BIT", &(!first & 255).to_string()), XOR_TO_OR);
    let reduce =
        |options| sandbox.without_vulkan(&format!("{REDUCE} --step-limit 1 {options} {TOOL}"));
    reduce("--seed 0").fails_with("shows no wrong result, on 1 set");
    reduce("").succeeds().says("shows with --seed");
}

#[test]
fn what_cannot_be_judged_is_explained() {
    let sandbox = Sandbox::with_tool(
        &SHADER.replace("a[id] > 1000", "1 << (a[4] | 32) > 0"),
        XOR_TO_OR,
    );
    let ran = sandbox.without_vulkan(&format!("{REDUCE} {TOOL}"));
    ran.fails_with("the input itself is undefined")
        .says("OpShiftLeftLogical");
    assert!(!sandbox.has("small.spv") && sandbox.list("seen").is_empty());

    sandbox.glsl("a.comp", SHADER);
    for (args, cause) in [
        ("--wrong-result -- ./tool {}", "must name its output"),
        ("--wrong-result -- false {} {out}", "the tool failed"),
        ("--wrong-result", "no Vulkan driver starts"),
        ("--seed 1 -- true", "--seed is only for --wrong-result"),
    ] {
        sandbox
            .without_vulkan(&format!("a.comp -o small.spv {args}"))
            .fails_with(cause);
    }
}

/// Lavapipe takes this loop's test for a signed one.
#[test]
fn a_driver_is_judged_and_the_report_has_a_test() {
    let sandbox = Sandbox::new();
    let body = "layout(binding = 0) buffer B { int x, sum; };
        void main() { int s = 0; for (int i = -2; uint(i) > 5u; i++) s += x; sum = s; }";
    sandbox.glsl("a.comp", body);
    let args = format!("{REDUCE} --step-limit 10 --report report");
    sandbox.on_lavapipe(SPVMIN, &args).run().succeeds();
    assert!(sandbox.read("small.spv").len() < sandbox.read("a.comp").len());
    sandbox.vulkan("check small.spv").exits(4);
    assert!(!sandbox.text("report/report.md").contains("not here"));
    let test = sandbox.text("report/reduced.shader_test");
    assert!(
        test.contains("compute 1 1 1\nprobe ssbo int 0:0 "),
        "{test}"
    );
}

#[test]
fn triage_takes_the_flag() {
    let sandbox = Sandbox::with_tool(
        "layout(binding = 0) buffer B { uint u; }; void main() { u = (u | 1) ^ 3; }",
        XOR_TO_OR,
    );
    std::fs::create_dir(sandbox.path("in")).unwrap();
    sandbox.write("in/wrong.spv", sandbox.read("a.comp"));
    sandbox.glsl(
        "a.comp",
        "layout(binding = 0) buffer B { uint u; }; void main() { u += 1; }",
    );
    sandbox.write("in/right.spv", sandbox.read("a.comp"));
    sandbox.glsl(
        "a.comp",
        "layout(binding = 0) buffer B { uint u; }; void main() { u ^= 1 << (u | 32); }",
    );
    sandbox.write("in/undefined.spv", sandbox.read("a.comp"));
    sandbox
        .without_vulkan(&format!("triage in -o out --wrong-result {TOOL}"))
        .exits(3);

    let summary = sandbox.json("out/summary.json");
    let [bucket] = &summary["buckets"].as_array().unwrap()[..] else {
        panic!("{summary}");
    };
    assert!(
        bucket["signature"]
            .as_str()
            .unwrap()
            .starts_with("wrong result")
    );
    let text = bucket.to_string();
    assert!(
        text.contains("wrong.spv") && !text.contains("undefined.spv"),
        "{text}"
    );
    let reduced = format!("out/{}", bucket["reduced"].as_str().unwrap());
    sandbox.run(&format!("interpret {reduced} {TOOL}")).exits(4);
}

#[test]
fn only_the_tools_own_arguments_are_reduced() {
    let sandbox = Sandbox::with_tool(SHADER, XOR_TO_OR);
    let options = "--seed 0 --reduce-args --step-limit 10 --json result.json";
    sandbox
        .without_vulkan(&format!("{REDUCE} {options} {TOOL} --unused"))
        .succeeds();
    let command = sandbox.json("result.json")["command"].to_string();
    assert!(command.contains(r#""--seed","0""#), "{command}");
    assert!(
        command.ends_with(r#""./tool","{in}","{out}"]"#),
        "{command}"
    );
}

#[test]
fn a_buffer_that_is_given_a_file_can_go() {
    let body = "layout(binding = 0) buffer A { uint unrelated; }; layout(binding = 1) buffer B { uint u; };
        void main() { unrelated += 1; u = (u | 1) ^ 3; }";
    let sandbox = Sandbox::with_tool(body, XOR_TO_OR);
    sandbox.write("data", [0; 4]);
    let reduce = |name| sandbox.without_vulkan(&format!("{REDUCE} --input {name}=data {TOOL}"));
    reduce("0.7").fails_with("uses no input `0.7`");
    reduce("0.0").succeeds();
    let text = sandbox.disassemble("small.spv");
    assert_eq!(text.matches("Binding").count(), 1, "{text}");
}

#[test]
fn a_placeholder_names_no_file_for_the_report() {
    let sandbox = Sandbox::with_tool(SHADER, XOR_TO_OR);
    sandbox.write("out", "private");
    sandbox
        .without_vulkan(&format!("{REDUCE} --step-limit 1 --report report {TOOL}"))
        .succeeds();
    assert_eq!(sandbox.list("report/command-files"), ["tool"]);
}

/// The tool's second bug is in subtraction, which the input has too.
#[test]
fn a_pattern_holds_on_to_one_of_two_bugs() {
    let body = "layout(binding = 0) buffer B { uint u, v; };
        void main() { u = (u | 1) ^ 3; v = v - 77; }";
    let sandbox = Sandbox::with_tool(body, &format!("{XOR_TO_OR}; s/OpISub/OpIAdd/"));
    let reduce = |options| sandbox.without_vulkan(&format!("{REDUCE} {options} {TOOL}"));
    let said = sandbox.run(&format!("interpret a.comp {TOOL}")).log;
    let (_, values) = said.split_once("byte 0: ").unwrap();
    let option = format!("--match '{}'", values.split([',', '\n']).next().unwrap());

    reduce(option.as_str()).succeeds();
    let text = sandbox.disassemble("small.spv");
    assert!(
        text.contains("OpBitwiseXor") && !text.contains("OpISub"),
        "{text}"
    );
    reduce("--match absent").fails_with("not one that --match finds");
}
