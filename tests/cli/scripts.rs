//! The ready-made tests in `interestingness/`.

use crate::common::*;

fn script(sandbox: &Sandbox, line: &str) -> Ran {
    sandbox.shell(&format!("\"$SCRIPTS\"/{line}"))
}

#[test]
fn has_opcodes_wants_every_opcode_in_a_whole_module() {
    let sandbox = Sandbox::new();
    sandbox.write("big.spv", read("tests/edge/files/big-endian.spv"));
    sandbox.write("cut.spv", read("tests/edge/files/cut-in-instruction.spv"));
    for (args, status) in [
        ("252 133 in.spv", 0),
        ("252 246 in.spv", 1),
        ("17 56 big.spv", 0),
        ("252 big.spv", 1),
        ("17 cut.spv", 1),
        ("17 kill.sh", 1),
        ("OpKill in.spv", 2),
        ("17 gone.spv", 2),
    ] {
        script(&sandbox, &format!("has-opcodes.sh {args}")).exits(status);
    }
}
