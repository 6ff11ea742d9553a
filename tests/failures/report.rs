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
        r#"grep -q strict "${2#*=}" && : .token >"$3" && bin/last && "$4" "$1""#,
    );
    sandbox.script("bin/last", "true");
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
        .says(".token: a script only sources or reads it");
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
fn a_python_script_brings_the_code_that_it_imports_and_runs() {
    let sandbox = Sandbox::new();
    let code = "import helper, settings\nsubprocess.run(['./tool.sh'])\nopen('notes.sh').read()";
    sandbox.write("test.py", code);
    sandbox.write("helper.py", "def check(): pass");
    for name in ["settings.py", "tool.sh", "notes.sh"] {
        sandbox.write(name, "lab = 7");
    }
    sandbox
        .run("in.spv -o out.spv --step-limit 0 --report bug ./kill.sh {} test.py")
        .succeeds()
        .says("settings.py: a script only sources or reads it");
    let copies = ["helper.py", "kill.sh", "test.py", "tool.sh"];
    assert_eq!(sandbox.list("bug/command-files"), copies);
}

#[test]
fn only_the_scripts_that_a_script_runs_are_copied() {
    let sandbox = Sandbox::new();
    let run = [
        "direct",
        "in-substitution",
        "interpreted",
        "variable",
        "wrapped",
    ];
    let not_run = ["commented", "indirect", "read", "redirected", "sourced"];
    for name in run.iter().chain(&not_run) {
        sandbox.script(name, "true");
    }
    let body = r#"# ./commented
        . "$(dirname "$0")/sourced"; settings=./indirect; . "$settings"
        cat ./read >/dev/null; true <./redirected
        "${0%/*}/direct" && x="$(./in-substitution)" && sh -e interpreted
        program=./variable; "$program"; A=1 timeout 100 ./wrapped
        exec ./kill.sh "$1""#;
    sandbox.script("test", body);
    sandbox
        .run("in.spv -o out.spv --step-limit 0 --report bug ./test")
        .succeeds();
    let mut copies = [&run[..], &["kill.sh", "test"]].concat();
    copies.sort();
    assert_eq!(sandbox.list("bug/command-files"), copies);
}

#[test]
fn a_sourced_file_is_found_where_the_command_ran_or_where_the_reader_puts_it() {
    let sandbox = with_compiler();
    sandbox.write("settings", "tool=./compiler");
    let command = r#"'. ./settings && "$tool" {} ./compiler'"#;
    sandbox
        .run(&format!(
            "in.spv -o out.spv --crash --step-limit 0 --report bug {command}"
        ))
        .succeeds()
        .says("settings: a script only sources or reads it");
    sandbox
        .shell("cd / && \"$TMPDIR/../work/bug/reproduce.sh\"")
        .exits(134);
    let moved = sandbox.shell("mv bug .. && ../bug/reproduce.sh");
    moved.says("settings").never_says("!is_kill");
    sandbox
        .shell("COMMAND_DIR=$PWD ../bug/reproduce.sh")
        .exits(134);
    sandbox
        .shell("mv settings ../bug/command-files && ../bug/reproduce.sh")
        .exits(134);
}

#[test]
fn a_report_reproduces_once_its_reader_gives_the_private_values() {
    let sandbox = with_compiler();
    sandbox
        .shell("mkdir ../tools && mv compiler ../tools")
        .succeeds();
    let tools = sandbox.path("../tools").canonicalize().unwrap();
    let body = format!(
        r#"[ "$SEAT $2 $3" = "a b c'd 20100" ] && exec '{}/compiler' "$1""#,
        tools.display()
    );
    sandbox.script("wrapper", &body.replace("a b c'd", "$EXPECTED"));
    let command = r#"env 'SEAT=a b' sh -c './wrapper "$0" "$2" 20100' {} --token "c'd""#;
    let mut reduce = sandbox.spvmin(&format!(
        "in.spv -o out.spv --crash --step-limit 0 --report bug -- {command}"
    ));
    reduce.env("EXPECTED", "a b c'd").run().succeeds();

    let mut reproduce = sandbox.command("bug/reproduce.sh");
    reproduce.env("EXPECTED", "a b c'd");
    for (name, value) in [
        ("ARG_TOKEN", "c'd"),
        ("SEAT", "a b"),
        ("FOLDER", tools.to_str().unwrap()),
    ] {
        reproduce
            .run()
            .says(&format!("{name}: "))
            .never_says("!is_kill");
        reproduce.env(name, value);
    }
    reproduce.run().exits(134).says("!is_kill");
}

#[test]
fn a_variable_is_recorded_by_its_whole_name_and_with_a_path_only_of_the_system() {
    let sandbox = Sandbox::new();
    let mut reduce =
        sandbox.spvmin("in.spv -o out.spv --step-limit 0 --report bug --keep-op OpKill");
    reduce.envs([
        ("VK_LAYER_PATH", "/usr/share/vulkan/explicit_layer.d"),
        ("VK_ADD_LAYER_PATH", "/usr/share/vulkan:/usr/../srv/layers"),
        ("RADV_DEBUG_OWNER", "somebody"),
    ]);
    reduce.run().succeeds().says("RADV_DEBUG_OWNER: it was set");
    let script = sandbox.text("bug/reproduce.sh");
    assert!(
        script.contains("export VK_LAYER_PATH=/usr/share/vulkan/"),
        "{script}"
    );
    assert!(
        !script.contains("somebody") && !script.contains("srv"),
        "{script}"
    );
    let ran = sandbox.command("bug/reproduce.sh").run();
    ran.succeeds()
        .says("VK_ADD_LAYER_PATH was set when the command failed");
}

#[test]
fn the_machine_that_a_script_logs_in_to_is_not_named() {
    let sandbox = Sandbox::new();
    // It only prints, and runs nothing on any machine.
    sandbox.script("ssh", r#"echo "connected to $4""#);
    let body = "# Needs ssh keys, see https://example.org/keys\n./ssh -p 22 -q gpubox true; ./kill.sh \"$1\"";
    sandbox.script("test", body);
    sandbox
        .run("in.spv -o out.spv --step-limit 0 --report bug ./test")
        .succeeds();
    assert_eq!(
        sandbox.text("bug/output.txt"),
        "connected to $REMOTE_HOST\n"
    );
    let expected = sandbox
        .text("test")
        .replace("gpubox", r#""${REMOTE_HOST:?}""#);
    assert_eq!(sandbox.text("bug/command-files/test"), expected);
}

#[test]
fn a_test_that_goes_down_before_the_report_is_not_believed() {
    let sandbox = Sandbox::new();
    sandbox.script("dies", r#"[ ! -e out.spv ] && ./kill.sh "$1""#);
    let ran = sandbox.run("in.spv -o out.spv --step-limit 0 --report bug ./dies");
    ran.fails_with("the test has stopped working");
    assert!(sandbox.has("out.spv") && !sandbox.has("bug/report.md"));
}

#[test]
fn the_script_fills_in_a_private_folder_where_no_shell_does() {
    let sandbox = crate::with_compiler();
    let compiler = sandbox.path("compiler").canonicalize().unwrap();
    sandbox.write("choice.txt", format!("{}\n", compiler.display()));
    sandbox.script("wrapper", r#"exec "$(cat "$1")" "$2""#);
    sandbox
        .run("in.spv -o out.spv --step-limit 0 --crash --report bug -- ./wrapper choice.txt {}")
        .succeeds();
    assert_eq!(
        sandbox.text("bug/command-files/choice.txt"),
        "${COMMAND_DIR:?}/compiler\n"
    );
    sandbox.shell("bug/reproduce.sh").says("!is_kill");
}
