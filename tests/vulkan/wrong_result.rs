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
