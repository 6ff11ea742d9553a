//! A program that really crashes, from its signature to its report.

use std::fs;

use crate::folder::{Folder, assert_has, exits};

const FAULT: &str = if cfg!(windows) {
    "access violation"
} else {
    "SIGSEGV"
};

fn signature(folder: &Folder) -> String {
    folder.json("json")["signature"].as_str().unwrap().into()
}

/// Asserts that a report's script ends as the stand-in's fault does, and passes another module.
pub fn assert_reproduces(folder: &Folder, report: &str) {
    let (script, status) = match cfg!(windows) {
        true => ("reproduce.cmd", 0xC000_0005_u32 as i32),
        false => ("reproduce.sh", 128 + 11),
    };
    let script = folder.path(report).join(script);
    exits(status, &mut folder.command(&script));
    folder.write("harmless.spv", "");
    exits(0, folder.command(&script).arg("harmless.spv"));
}

pub fn a_silent_crash_keeps_its_place() {
    let folder = Folder::new();
    folder.reduce("--crash -- tool crash");
    folder.assert_reduced("out.spv");
    let own = signature(&folder);
    assert!(own.starts_with(&format!("{FAULT} in tool")), "{own}");

    let only_sample = "in.spv -o sample.spv --no-validate --keep-op 87";
    exits(0, &mut folder.spvmin(only_sample));
    folder.write("in.spv", folder.read("sample.spv"));
    folder.reduce("--step-limit 0 --restart --crash -- tool crash");
    let other = signature(&folder);
    assert!(
        other.starts_with(&format!("{FAULT} in tool")) && other != own,
        "{other}"
    );
}

pub fn an_abort_and_an_overflow_are_named() {
    let folder = Folder::new();
    folder.reduce("--step-limit 0 --crash -- tool abort");
    let abort = if cfg!(windows) {
        "fail fast in tool"
    } else {
        "SIGABRT in tool"
    };
    assert_has(&signature(&folder), abort);
    folder.reduce("--step-limit 0 --crash -- tool overflow");
    assert_has(&signature(&folder), "overflow");
}

pub fn a_moved_report_reproduces() {
    let folder = Folder::new();
    let null = if cfg!(windows) { "NUL" } else { "/dev/null" };
    folder.reduce(&format!(
        "--step-limit 10 --crash --report bug -- tool crash -o {null} '1% & 2' {{}}"
    ));
    fs::rename(folder.path("bug"), folder.path("../moved")).unwrap();
    assert_reproduces(&folder, "../moved");
    let for_unix = r#"tool crash -o /dev/null '1% & 2' "$scratch"/reduced.spv"#;
    assert_has(&folder.text("../moved/reproduce.sh"), for_unix);
    let for_windows = r#"tool crash -o NUL "1%% & 2" "%scratch%\reduced.spv""#;
    assert_has(&folder.text("../moved/reproduce.cmd"), for_windows);
}

pub fn a_scrubbed_report_has_no_private_folder() {
    let folder = Folder::new();
    folder.write("private-game/in.spv", folder.read("in.spv"));
    let private = folder.path("private-game");
    let mut command =
        folder.spvmin("-o out.spv --no-validate --step-limit 0 --crash --scrub --report bug");
    command
        .arg(private.join("in.spv"))
        .args(["--", "tool", "crash"]);
    exits(0, command.arg(private.join("cache")).arg("{}"));
    for name in ["report.md", "reproduce.sh", "reproduce.cmd"] {
        let text = folder.text(&format!("bug/{name}"));
        assert!(
            text.contains("cache") && !text.contains("private-game"),
            "{text}"
        );
    }
}
