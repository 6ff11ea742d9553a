//! The kinds of test that a plain reduction takes.

use crate::folder::{Folder, REDUCE, assert_has, exits};
use crate::stand_in::{MULTIPLY, SAMPLE, has};

pub fn a_program_as_the_test_gives_the_same_bytes_for_any_jobs() {
    let folder = Folder::new();
    let log = folder.reduce("-j4 -- tool has-kill");
    assert!(!log.contains("one at a time"), "{log}");
    folder.assert_reduced("out.spv");
    let parallel = folder.read("out.spv");
    folder.reduce(r#"-j1 -- tool has-kill '50% "a" & b\' {}"#);
    assert_eq!(folder.read("out.spv"), parallel);
    assert_eq!(folder.path("../tmp").read_dir().unwrap().count(), 0);
    assert!(!folder.path("out.spv.journal").exists());
}

pub fn an_opcode_stays_with_no_test() {
    let folder = Folder::new();
    folder.reduce("--keep-op OpKill --keep-op 87");
    folder.assert_reduced("out.spv");
    assert!(has(&folder.read("out.spv"), SAMPLE));

    folder.reduce("--keep-op imagesampleimplicitlod -- tool has-kill");
    folder.assert_reduced("out.spv");
    assert!(has(&folder.read("out.spv"), SAMPLE));

    for test in ["", "-- tool has-kill"] {
        let absent = format!("{REDUCE} --keep-op OpEmitVertex {test}");
        assert_has(
            &exits(1, &mut folder.spvmin(absent.trim_end())),
            "it has no OpEmitVertex",
        );
    }
    let unknown = format!("{REDUCE} --keep-op OpKil");
    assert_has(
        &exits(2, &mut folder.spvmin(&unknown)),
        "an instruction's name",
    );
}

pub fn the_good_version_must_succeed() {
    let folder = Folder::new();
    folder.reduce("--crash -- tool abort");
    assert!(!has(&folder.read("out.spv"), SAMPLE));
    folder.write("small.spv", folder.read("out.spv"));

    folder.add_program("../bin/old");
    folder.reduce("--good old --report bug -- tool abort");
    folder.assert_reduced("out.spv");
    assert!(has(&folder.read("out.spv"), SAMPLE));
    assert_has(
        &folder.text("bug/report.md"),
        "With `old` in the program's place",
    );

    let no_regression = "small.spv -o none.spv --no-validate --good old -- tool abort";
    assert_has(
        &exits(1, &mut folder.spvmin(no_regression)),
        "old must succeed on it",
    );
}

pub fn shell_code_gets_an_odd_name_as_text() {
    let folder = Folder::new();
    folder.reduce("--temp-file-prefix 'it%OS%s & $x ^(!)' -- 'tool has-kill {} && echo yes'");
    folder.assert_reduced("out.spv");
}

pub fn braces_that_powershell_has_taken_are_refused() {
    let folder = Folder::new();
    // What PowerShell 7 makes of `tool crash {}`.
    let words = "tool crash -encodedCommand '' -inputFormat xml -outputFormat text";
    let mut command = folder.spvmin(&format!("{REDUCE} --crash -- {words}"));
    assert_has(&exits(1, &mut command), "quote them, as in '{}'");
}

pub fn a_wrong_result_needs_no_other_tool() {
    let folder = Folder::new();
    let shader = include_bytes!("../../corpora/exec_constants.comp.spv");
    folder.write("in.spv", shader);
    folder.reduce("--step-limit 30 --wrong-result -- tool miscompile {out} {}");
    let small = folder.read("out.spv");
    assert!(small.len() < shader.len() && has(&small, MULTIPLY));
    let mut check = folder.spvmin("interpret out.spv --no-validate -- tool miscompile {out} {}");
    assert_has(&exits(4, &mut check), "not allowed");
}

pub fn a_fixed_scratch_file_makes_runs_take_turns() {
    let folder = Folder::new();
    let log = folder.reduce("-j4 --step-limit 10 -- tool scratch");
    assert_has(&log, "scratch.spv, so tests run one at a time");
}

pub fn a_tool_is_found_in_the_vulkan_sdk() {
    let folder = Folder::new();
    let bin = if cfg!(windows) {
        "../sdk/Bin"
    } else {
        "../sdk/bin"
    };
    std::fs::create_dir_all(folder.path(bin)).unwrap();
    folder.add_program(&format!("{bin}/sdk-tool"));
    let mut command = folder.spvmin(&format!("{REDUCE} --step-limit 10 -- sdk-tool has-kill"));
    assert_has(&exits(1, &mut command), "does not exist");
    exits(0, command.env("VULKAN_SDK", folder.path("../sdk")));
    folder.assert_reduced("out.spv");
}
