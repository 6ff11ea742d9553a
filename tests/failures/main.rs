//! From a crash to a bug report: signatures, flaky failures, scrubbing and the report's folder.

#![cfg(unix)]

#[path = "../common/mod.rs"]
mod common;

mod conditions;
mod evidence;
mod flaky;
mod follow_up;
mod markers;
mod places;
mod readable;
mod report;
mod scrub;
mod signatures;
mod workaround;

use common::*;

/// A sandbox whose `./compiler` trips one assertion on `OpKill`, and another on any other fragment shader.
fn with_compiler() -> Sandbox {
    let sandbox = Sandbox::new();
    let fail = |text| {
        format!(r#"{{ echo "cc: a.c:7: lower: Assertion \`{text}' failed." >&2; kill -ABRT $$; }}"#)
    };
    let (kill, fragment) = (fail("!is_kill"), fail("!is_fragment"));
    let has = r#""$SCRIPTS/has-opcodes.sh""#;
    sandbox.script(
        "compiler",
        &format!("{has} 252 \"$1\" && {kill}\n{has} 16 \"$1\" && {fragment}\nexit 0"),
    );
    sandbox
}
