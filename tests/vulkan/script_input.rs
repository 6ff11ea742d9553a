//! Scripts, pairs of stages and an archive's pipelines as the input and the output of a reduction.

use serde_json::json;

use crate::common::{Run, SPVMIN, Sandbox};
use crate::judged::{TOOL, XOR_TO_OR};

/// The mock driver gets `bitfieldReverse` wrong. It runs in the second command, on what the first
/// has written, and needs a neighbour's number through shared memory.
const SCRIPT: &str = "#!amber
SHADER compute fill GLSL
#version 450
layout(local_size_x = 4) in;
layout(binding = 0) buffer B { uint a[]; };
void main() { a[gl_GlobalInvocationID.x] += 1000; }
END
SHADER compute mix GLSL
#version 450
layout(local_size_x = 4) in;
layout(constant_id = 0) const uint LIMIT = 0;
layout(binding = 0) buffer B { uint a[]; };
shared uint s[4];
void main() {
    s[gl_LocalInvocationIndex] = a[gl_GlobalInvocationID.x];
    barrier();
    uint next = s[gl_LocalInvocationIndex ^ 1];
    a[gl_GlobalInvocationID.x] = LIMIT > 0 && next > LIMIT ? bitfieldReverse(next) : next;
}
END
BUFFER a DATA_TYPE uint32 SIZE 64 SERIES_FROM 0 INC_BY 1
PIPELINE compute first
  ATTACH fill
  BIND BUFFER a AS storage DESCRIPTOR_SET 0 BINDING 0
END
PIPELINE compute second
  ATTACH mix SPECIALIZE 0 AS uint32 1050
  BIND BUFFER a AS storage DESCRIPTOR_SET 0 BINDING 0
END
RUN first 16 1 1
RUN second 16 1 1
";

impl Sandbox {
    /// Asserts that the script fails on the mock with this bug, and passes without.
    fn assert_tells(&self, script: &str, bug: &str) {
        let check = format!("vulkan check {script}");
        self.on_mock(bug, SPVMIN, &check).run().exits(4);
        self.on_mock("none", SPVMIN, &check).run().succeeds();
    }
}

#[test]
fn commands_workgroups_and_data_reduce_with_the_code() {
    let sandbox = Sandbox::with_mock_driver();
    sandbox.write("in.amber", SCRIPT);
    let reduce = "in.amber -o small.amber --wrong-result --fail-on-validation-error";
    let ran = sandbox.on_mock("plain", SPVMIN, reduce).run();
    ran.succeeds().says("the command on line 31");
    let script = sandbox.text("small.amber");
    assert_eq!(script.matches("\nRUN ").count(), 1, "{script}");
    assert!(
        script.contains("pipeline 1 1 1") && !script.contains("SPECIALIZE"),
        "{script}"
    );
    assert!(
        script.contains("SIZE 1 ") && script.len() < 2000,
        "{script}"
    );
    sandbox.assert_tells("small.amber", "plain");

    // A module alone would have lost its data.
    let reduce = "in.amber -o small.spv --wrong-result --pass isolate-workgroup,trim-data";
    sandbox
        .on_mock("plain", SPVMIN, reduce)
        .run()
        .succeeds()
        .says("small.spv.amber");
    assert!(sandbox.is_valid("small.spv", "vulkan1.0"));
    assert!(sandbox.text("small.spv.amber").contains("pipeline 1 1 1"));
    sandbox.assert_tells("small.spv.amber", "plain");

    let triage = "triage in.amber -o out --wrong-result --pass trim-data";
    sandbox.on_mock("plain", SPVMIN, triage).run().exits(3);
    assert_eq!(
        sandbox.json("out/summary.json")["buckets"][0]["inputs"],
        json!(["in.amber#31"])
    );
}

#[test]
fn a_script_states_the_setting_that_the_bug_needs() {
    let sandbox = Sandbox::with_mock_driver();
    sandbox.glsl(
        "a.comp",
        "layout(binding = 0) buffer B { uint u, v; }; void main() { u = bitfieldReverse(v); }",
    );
    let reduce = "a.comp -o small.amber --wrong-result";
    sandbox.on_mock("robust", SPVMIN, reduce).run().succeeds();
    assert!(
        sandbox
            .text("small.amber")
            .contains("DEVICE_FEATURE robustBufferAccess\n")
    );
    sandbox.assert_tells("small.amber", "robust");
    sandbox.run("apply small.amber -o again.amber").succeeds();
    sandbox.assert_tells("again.amber", "robust");
    sandbox.run("apply a.comp -o seeded.amber").succeeds();
    sandbox.assert_tells("seeded.amber", "plain");
}

#[test]
fn a_wrong_pixel_reduces_both_stages() {
    let sandbox = Sandbox::with_mock_driver();
    sandbox.glsl(
        "a.vert",
        "layout(location = 0) flat out uint bits; layout(location = 1) out float shade;
        layout(push_constant) uniform P { uint word; };
        void main() {
            gl_Position = vec4(gl_VertexIndex == 1 ? 3 : -1, gl_VertexIndex == 2 ? 3 : -1, 0, 1);
            bits = bitfieldReverse(word);
            shade = 0.5;
        }",
    );
    sandbox.glsl(
        "a.frag",
        "layout(location = 0) flat in uint bits; layout(location = 1) in float shade;
        layout(location = 0) out vec4 color;
        void main() { color = vec4(bits & 1, shade * shade, 0, 1); }",
    );
    let reduce = "a.vert --also a.frag -o small.amber --wrong-result --size 2 --step-limit 25";
    sandbox.on_mock("plain", SPVMIN, reduce).run().succeeds();
    let script = sandbox.text("small.amber");
    assert!(
        script.contains("OpBitReverse") && !script.contains("OpFMul"),
        "{script}"
    );
    sandbox.assert_tells("small.amber", "plain");
}

#[test]
fn a_pipeline_is_run_with_its_specialization_values() {
    let code = "layout(constant_id = 0) const bool ON = false; layout(binding = 0) buffer B { uint u, v; };
        void main() { u = ON ? (v | 1) ^ 1 : v; }";
    let sandbox = Sandbox::with_tool(code, XOR_TO_OR);
    sandbox
        .unchecked("compile a.comp --spec 0=true --save app.foz")
        .succeeds();
    sandbox
        .run(&format!(
            "app.foz -o small.foz --wrong-result --pass strip-debug {TOOL}"
        ))
        .succeeds();
    assert!(sandbox.read("small.foz").len() < sandbox.read("app.foz").len());
    sandbox
        .run(&format!(
            "triage small.foz -o out --wrong-result --pass strip-debug {TOOL}"
        ))
        .exits(3);
    assert_eq!(
        sandbox.json("out/summary.json")["buckets"][0]["runs_on"]["spec"],
        json!([[0, "true"]])
    );
}

#[test]
fn each_pass_over_data_makes_its_own_cut() {
    let sandbox = Sandbox::with_mock_driver();
    sandbox.glsl(
        "a.comp",
        "layout(local_size_x = 2) in;
        layout(constant_id = 0) const uint LAST = 0;
        layout(binding = 0) buffer B { uint a[]; };
        void main() { if (gl_GlobalInvocationID.x == LAST && a[1] > 1000) a[0] = bitfieldReverse(a[1]); }",
    );
    let script = format!(
        "#!amber\nDEVICE_FEATURE robustBufferAccess\nSHADER compute s SPIRV-ASM\n{}END
        BUFFER a DATA_TYPE uint32 DATA 9 1135 9 9 9 9 9 9 END
        PIPELINE compute p
          ATTACH s SPECIALIZE 0 AS uint32 3
          BIND BUFFER a AS storage DESCRIPTOR_SET 0 BINDING 0
        END
        RUN p 8 1 1\n",
        sandbox.disassemble("a.comp")
    );
    sandbox.write("in.amber", script);
    for (pass, wanted) in [
        ("isolate-invocation", "LocalSize 1 1 1"),
        ("isolate-workgroup", "RUN pipeline 1 1 1"),
        ("remove-workgroups", "RUN pipeline 2 1 1"),
        ("bake-values", "ATTACH compute_shader BIND"),
        ("trim-data", "DATA 0 1135 END"),
        ("reset-settings", "#!amber SHADER"),
        ("shorten-buffers", "DATA 9 1135 9 9 END"),
        ("zero-data", "DATA 0 1135 0 0 0 0 0 0 END"),
        ("simplify-data", "DATA 1 1280 1 1 1 1 1 1 END"),
    ] {
        let reduce = format!("in.amber -o {pass}.amber --wrong-result --pass {pass}");
        sandbox.on_mock("always", SPVMIN, &reduce).run().succeeds();
        let text = sandbox.text(&format!("{pass}.amber"));
        let words = Vec::from_iter(text.split_whitespace()).join(" ");
        assert!(words.contains(wanted), "{pass}: {text}");
    }
}
