//! A miscompilation, from a long shader to a short one whose difference is still the optimizer's fault.

use crate::common::{Run, SPVMIN, Sandbox, opcodes, project, tool};

#[test]
fn a_miscompiled_comparison_reduces_to_a_few_defined_instructions() {
    let sandbox = Sandbox::new();
    sandbox.corpus("exec_ledger.comp.spv");
    let fault = "sed '0,/OpSLessThanEqual/s//OpULessThanEqual/'";
    sandbox.script("faulty", &format!(r#""$DIS" "$1" | {fault} | "$SPVMIN" apply - -o "$3""#));
    let script = project("interestingness/differs-after.sh");
    let args = format!("exec_ledger.comp.spv -o small.spv --keep-defined -- '{}' ./faulty", script.display());
    sandbox.on_lavapipe(SPVMIN, &args).run().succeeds();

    let text = sandbox.disassemble("small.spv");
    assert!(opcodes(&sandbox.read("small.spv")).len() < 40, "{text}");
    assert!(text.contains("OpSLessThanEqual") && !text.contains("OpUndef"), "{text}");
    sandbox.on_lavapipe(&script, "./faulty small.spv").run().succeeds();
    sandbox.command(tool("spirv-opt")).args(["-O", "small.spv", "-o", "optimized.spv"]).run().succeeds();
    sandbox.vulkan("run small.spv --save before").succeeds();
    sandbox.vulkan("run optimized.spv --compare before").succeeds();
}

/// The stores that fill the array can go only once it starts as zeros, and its indices are seen to fit.
#[test]
fn an_array_that_a_loop_fills_does_not_stall_the_reduction() {
    let sandbox = Sandbox::new();
    let body = "layout(binding = 0) buffer B { int a[8], o[4]; };
        void main() {
            int h[4];
            for (int i = 0; i < 4; i++) h[i] = 0;
            for (int i = 0; i < 8; i++) h[clamp(a[i] >> 5, 0, 3)] += i + 1;
            for (int i = 0; i < 4; i++) o[i] = h[i];
        }";
    sandbox.glsl("a.comp", body);
    let fault = "sed s/OpShiftRightArithmetic/OpShiftRightLogical/";
    sandbox.script("faulty", &format!(r#""$DIS" "$1" | {fault} | "$SPVMIN" apply - -o "$3""#));
    let script = project("interestingness/differs-after.sh");
    sandbox
        .on_lavapipe(SPVMIN, &format!("a.comp -o small.spv --keep-defined -- '{}' ./faulty", script.display()))
        .run()
        .succeeds();
    let text = sandbox.disassemble("small.spv");
    assert!(!text.contains("OpLoopMerge"), "{text}");
}
