//! What `spvmin capture` records of `capture_app.c` is what the interpreter gets from the same inputs.
//! `src/record/tests.rs` checks the bytes themselves.

use crate::common::{Run, SPVMIN, Sandbox, project};

#[test]
fn every_way_to_bind_and_submit_is_judged_right() {
    let sandbox = Sandbox::new();
    let mut compiler = sandbox.command("cc");
    compiler.arg(project("tests/vulkan/capture_app.c"));
    compiler.args(["-o", "app", "-lvulkan", "-pthread"]);
    compiler.run().succeeds();
    for name in ["add", "kinds", "images", "follow"] {
        let source = project(&format!("tests/vulkan/capture_shaders/{name}.comp"));
        let text = std::fs::read_to_string(source).unwrap();
        let file = format!("{name}.comp");
        sandbox.glslang(&file, &text, &["--target-env", "vulkan1.2"]);
        std::fs::rename(sandbox.path(&file), sandbox.path(&format!("{name}.spv"))).unwrap();
    }
    let args = "capture --all -o out -- ./app bindings aliases counts kinds images addresses";
    sandbox
        .on_lavapipe(SPVMIN, args)
        .run()
        .exits(4)
        .says("conditional rendering may have skipped the dispatch")
        .says("an image view swaps components");
    let summary = sandbox.json("out/summary.json");
    let inputs = summary["inputs"].as_array().unwrap();
    assert_eq!(inputs.len(), 13);
    for input in inputs {
        assert_eq!(input["outcome"], "passed", "{input}");
        assert!(input["compared"].as_u64() > Some(0), "{input}");
    }
}
