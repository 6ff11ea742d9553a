//! The folder that `--report` writes.

use crate::common::*;
use crate::with_compiler;

#[test]
fn a_report_has_all_that_a_tracker_needs_and_reproduces_from_anywhere() {
    let sandbox = with_compiler();
    tool("spirv-cross");
    sandbox
        .spvmin("in.spv -o out.spv --crash --report a/bug -- ./compiler {} -O")
        .env("RADV_DEBUG", "a b")
        .run()
        .succeeds();
    let files = [
        "command-files",
        "original.spv",
        "output.txt",
        "readable.spv",
        "readable.spvasm",
        "reduced.glsl",
        "reduced.spv",
        "reduced.spvasm",
        "report.md",
        "reproduce.sh",
    ];
    assert_eq!(sandbox.list("a/bug"), files);
    assert_eq!(sandbox.read("a/bug/reduced.spv"), sandbox.read("out.spv"));
    assert_eq!(sandbox.read("a/bug/original.spv"), sandbox.read("in.spv"));
    let (page, size) = (
        sandbox.text("a/bug/report.md"),
        sandbox.read("out.spv").len(),
    );
    for part in [
        "# `compiler` on ",
        "assertion `!is_kill` in lower",
        "RADV_DEBUG='a b' ./compiler reduced.spv -O",
        "was killed by SIGABRT",
        "spirv-val: SPIRV-Tools ",
        "spirv-val --target-env vulkan1.0",
        &format!("has {size} bytes"),
        "OpKill",
        "discard;",
    ] {
        assert!(page.contains(part), "no `{part}` in:\n{page}");
    }
    sandbox
        .shell("mv a/bug '../moved bug' && cd / && \"$TMPDIR/../moved bug/reproduce.sh\"")
        .exits(134)
        .says("!is_kill");
}

#[test]
fn output_names_and_arguments_stay_text() {
    let sandbox = Sandbox::new();
    let hostile = "$(touch pwned) `touch pwned`;'\"\n````\n# <img src=x> \u{1b}[31m";
    sandbox.write(hostile, sandbox.read("in.spv"));
    sandbox.script(
        "echoes",
        r#"./kill.sh "$3" || exit 0; printf 'error: %s\n' "$1"; exit 1"#,
    );
    let mut reduce = sandbox.spvmin("-o out.spv --crash --step-limit 1 --report bug");
    reduce
        .args([hostile, "--", "./echoes", hostile, "", "{}"])
        .run()
        .succeeds();
    assert_eq!(
        sandbox.command("bug/reproduce.sh").run().exits(1).out(),
        format!("error: {hostile}\n")
    );
    assert!(!sandbox.has("pwned") && !sandbox.has("bug/pwned"));

    let page = sandbox.text("bug/report.md");
    assert!(page.contains("<img") && !page.contains('\u{1b}'));
    let is_html = |event: &pulldown_cmark::Event| {
        matches!(
            event,
            pulldown_cmark::Event::Html(_) | pulldown_cmark::Event::InlineHtml(_)
        )
    };
    let html: Vec<_> = pulldown_cmark::Parser::new(&page).filter(is_html).collect();
    assert_eq!(
        html,
        [pulldown_cmark::Event::Html(
            "<!-- spvmin report, format 2 -->\n".into()
        )]
    );
}

#[test]
fn a_folder_that_cannot_take_a_report_is_refused_before_any_test() {
    let sandbox = with_compiler();
    sandbox
        .run("in.spv -o out.spv --crash --step-limit 0 --report bug ./compiler")
        .succeeds();
    sandbox.write("report.md", "mine");
    for (args, cause) in [
        (
            "in.spv --report .",
            "has a report.md that a report would replace",
        ),
        ("in.spv --report in.spv/bug", "is no folder"),
        ("bug/reduced.spv --report bug", "would replace the input"),
    ] {
        sandbox
            .run(&format!("{args} -o new.spv 'touch ran'"))
            .fails_with(cause);
        assert!(!sandbox.has("ran"));
    }
}

#[test]
fn a_moved_report_reproduces_once_all_that_the_command_names_is_gone() {
    let sandbox = with_compiler();
    sandbox
        .shell(
            "mkdir -p bin ../far results; echo strict >options; echo >.token; mv compiler ../far",
        )
        .succeeds();
    sandbox.script("../far/run", r#"exec "$(dirname "$0")/compiler" "$1""#);
    sandbox.script(
        "bin/wrapper",
        r#"grep -q strict "${2#*=}" && : .token >"$3" && . bin/last && "$4" "$1""#,
    );
    sandbox.write("bin/last", "true");
    let command = "bin/wrapper {} --options=options results/log";
    let mut reduce = sandbox.spvmin(&format!(
        "in.spv -o out.spv --crash --report bug -- {command}"
    ));
    sandbox.write("results/log", "");
    // A file that may hold a password is left behind, and a warning says so.
    reduce
        .arg(sandbox.path("../far/run"))
        .run()
        .succeeds()
        .says(".token: it may hold a key");
    assert_eq!(
        sandbox.list("bug/command-files"),
        ["bin", "options", "outside", "results"]
    );
    assert_eq!(sandbox.list("bug/command-files/results"), [""; 0]);
    let gone = r#"mv bug ../moved && cd .. && rm -r work far && moved/reproduce.sh"#;
    sandbox.shell(gone).exits(134).says("!is_kill");
}

#[test]
fn the_versions_of_a_wrapped_tool_and_of_the_driver_are_given() {
    let sandbox = Sandbox::new();
    sandbox.script(
        "wrapper",
        "# Like spirv-opt, and then spvmin vulkan compile.\n./kill.sh \"$1\"",
    );
    sandbox
        .run("in.spv -o out.spv --step-limit 0 --report bug ./wrapper")
        .succeeds();
    let page = sandbox.text("bug/report.md");
    let device = sandbox.run("vulkan devices").succeeds().out();
    assert!(page.contains(device.lines().next().unwrap()), "{page}");
    assert!(page.contains("spirv-opt: SPIRV-Tools"), "{page}");
}

#[test]
fn a_python_script_brings_its_imports() {
    let sandbox = Sandbox::new();
    sandbox.write("test.py", "import helper");
    sandbox.write("helper.py", "");
    sandbox
        .run("in.spv -o out.spv --step-limit 0 --report bug ./kill.sh {} test.py")
        .succeeds();
    assert!(sandbox.has("bug/command-files/helper.py"));
}

#[test]
fn a_test_that_goes_down_before_the_report_is_not_believed() {
    let sandbox = Sandbox::new();
    sandbox.script("dies", r#"[ ! -e out.spv ] && ./kill.sh "$1""#);
    let ran = sandbox.run("in.spv -o out.spv --step-limit 0 --report bug ./dies");
    ran.fails_with("the test has stopped working");
    assert!(sandbox.has("out.spv") && !sandbox.has("bug/report.md"));
}
