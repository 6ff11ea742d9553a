//! A workaround for one module of an archive.

use spirv::Op;

use crate::common::{Sandbox, opcodes};

#[test]
fn an_archive_gets_a_workaround_for_the_stage_that_crashes() {
    let sandbox = Sandbox::new();
    sandbox.scene();
    let product = Op::MatrixTimesVector as u16;
    sandbox.script(
        "compiler",
        &format!(
            r#"rm -rf modules; "$SPVMIN" apply "$1" -o modules 2>/dev/null
            for module in $(find modules -type f); do
                "$SCRIPTS/has-opcodes.sh" {product} "$module" && kill -ABRT $$
            done
            exit 0"#
        ),
    );
    let ran = sandbox.run("scene.foz -o small.foz -j1 --report bug --crash -- ./compiler");
    ran.succeeds().says("write the matrix product");
    let [before, after] = ["scene.vert", "bug/workaround.spv"].map(|it| opcodes(&sandbox.read(it)));
    assert!(after.len() > before.len() && !after.contains(&product));
    sandbox
        .vulkan("compile bug/workaround.spv --with scene.frag")
        .succeeds();
}
