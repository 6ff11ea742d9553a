//! A miscompilation, from a long shader to a short one whose difference is still the optimizer's fault.

use crate::common::{Run, SPVMIN, Sandbox, opcodes, project, tool};

/// Reduces to `small.spv`, with an optimizer that makes the first such signed comparison unsigned.
fn reduce(sandbox: &Sandbox, input: &str, comparison: &str) {
    let fault = format!("sed '0,/OpS{comparison} /s//OpU{comparison} /'");
    sandbox.script(
        "faulty",
        &format!(r#""$DIS" "$1" | {fault} | "$SPVMIN" apply - -o "$3""#),
    );
    let script = project("interestingness/differs-after.sh");
    let args = format!(
        "{input} -o small.spv -j1 --keep-defined -- '{}' ./faulty",
        script.display()
    );
    sandbox.on_lavapipe(SPVMIN, &args).run().succeeds();
    sandbox
        .on_lavapipe(&script, "./faulty small.spv")
        .run()
        .succeeds();
}

#[test]
fn a_miscompiled_comparison_reduces_to_a_few_defined_instructions() {
    let sandbox = Sandbox::new();
    sandbox.corpus("exec_ledger.comp.spv");
    reduce(&sandbox, "exec_ledger.comp.spv", "LessThanEqual");

    let text = sandbox.disassemble("small.spv");
    assert!(opcodes(&sandbox.read("small.spv")).len() < 40, "{text}");
    assert!(
        text.contains("OpSLessThanEqual") && !text.contains("OpUndef"),
        "{text}"
    );
    sandbox
        .command(tool("spirv-opt"))
        .args(["-O", "small.spv", "-o", "optimized.spv"])
        .run()
        .succeeds();
    sandbox.vulkan("run small.spv --save before").succeeds();
    sandbox
        .vulkan("run optimized.spv --compare before")
        .succeeds();
}

/// Nothing can go until the array starts as zeros, its indices are seen to fit, and the inner loop is seen to end.
#[test]
fn an_array_that_loops_fill_and_sort_does_not_stall_the_reduction() {
    let sandbox = Sandbox::new();
    let body = "layout(binding = 0) buffer B { int a[8], o[8]; };
        void main() {
            int v[8];
            for (int i = 0; i < 8; i++) v[i] = a[i] * 3 + 1;
            for (int i = 1; i < 8; i++) {
                int moving = v[i], j = i - 1;
                for (; j >= 0 && v[j] > moving; j--) v[j + 1] = v[j];
                v[j + 1] = moving;
            }
            for (int i = 0; i < 8; i++) o[i] = v[i];
        }";
    sandbox.glsl("a.comp", body);
    reduce(&sandbox, "a.comp", "GreaterThan");
    let (before, after) = (sandbox.read("a.comp"), sandbox.read("small.spv"));
    assert!(
        2 * opcodes(&after).len() < opcodes(&before).len(),
        "{}",
        sandbox.disassemble("small.spv")
    );
}

#[test]
fn the_lane_of_a_shuffle_keeps_its_mask_and_verbose_says_why() {
    let sandbox = Sandbox::new();
    let body = "layout(local_size_x = 4) in; layout(binding = 0) buffer B { uint lane, r[4]; };
        void main() { r[gl_LocalInvocationIndex] = subgroupShuffle(gl_LocalInvocationIndex, lane & 3); }";
    sandbox.modern_glsl("a.comp", body);
    sandbox.script("test", r#""$DIS" "$1" | grep -q OpGroupNonUniformShuffle"#);
    let reduce = |options: &str| {
        let passes = "--pass value-to-operand,value-to-dominator";
        let ran = sandbox.run(&format!("a.comp -o small.spv {passes} {options} -- ./test"));
        (ran.succeeds(), sandbox.disassemble("small.spv"))
    };
    assert!(!reduce("").1.contains("OpBitwiseAnd"));
    let (ran, text) = reduce("--keep-defined -v");
    assert!(text.contains("OpBitwiseAnd"), "{text}");
    ran.says("refused, since it changes the lane, at %");
}

#[test]
fn a_divisor_that_max_keeps_from_zero_holds_no_store_to_its_buffer() {
    let sandbox = Sandbox::new();
    sandbox.glsl(
        "a.comp",
        "layout(binding = 0) buffer B { uint u, v; }; void main() { v ^= u; u /= max(v, 1u); }",
    );
    sandbox
        .run("a.comp -o out.spv --keep-defined --keep-op OpUDiv --pass remove-effects")
        .succeeds();
    let left = opcodes(&sandbox.read("out.spv"));
    assert!(!left.contains(&(spirv::Op::BitwiseXor as u16)));
}
