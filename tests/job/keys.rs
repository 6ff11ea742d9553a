//! Stored answers count only while all that they depend on is as it was.

use crate::*;

const CARRIES_ON: &str = "answers known";

#[test]
fn a_journal_outlives_neither_a_tool_behind_its_wrapper_nor_a_file_that_is_named() {
    let sandbox = Sandbox::new();
    sandbox.shell("mkdir bin").succeeds();
    sandbox.script("bin/wrapper", r#"exec "$(dirname "$0")/compiler" "$2""#);
    sandbox.script("bin/compiler", COMPILER);
    sandbox.write("settings", "level = 1");
    let args = "in.spv -o out.spv -j1 --step-limit 3 --crash -- bin/wrapper --config=settings {}";
    let reduce = || sandbox.run(args).succeeds();
    reduce();
    reduce().says(CARRIES_ON);

    sandbox.script("bin/compiler", &format!("{COMPILER} # rebuilt"));
    reduce().says("compiler has changed").never_says(CARRIES_ON);
    sandbox.write("settings", "level = 2");
    reduce().says("settings has changed").never_says(CARRIES_ON);
    let mut steered = sandbox.spvmin(args);
    steered
        .env("RADV_DEBUG", "llvm")
        .run()
        .succeeds()
        .never_says(CARRIES_ON);
}

#[test]
fn a_file_that_the_test_writes_is_no_input() {
    let sandbox = Sandbox::new();
    sandbox.script("compiler", &format!(r#"cp "$1" "$3"; {COMPILER}"#));
    let reduce = || {
        sandbox
            .run("in.spv -o out.spv -j1 --step-limit 3 --crash -- ./compiler {} -o built.spv")
            .succeeds()
    };
    reduce();
    sandbox.write("built.spv", "something else");
    reduce().says(CARRIES_ON);
}

#[test]
fn a_triage_tests_again_once_a_library_of_its_tool_is_rebuilt() {
    let sandbox = Sandbox::new();
    let build_library = |body: &str| {
        sandbox.write(
            "back.c",
            format!("#include <stdlib.h>\nint compile(long size) {{ {body} return 0; }}"),
        );
        sandbox
            .shell("cc -shared -fPIC back.c -o libback.so")
            .succeeds();
    };
    build_library("");
    let main = "#include <sys/stat.h>\nint compile(long);
        int main(int count, char **words) { struct stat file; stat(words[1], &file); return compile(file.st_size); }";
    sandbox.write("tool.c", main);
    sandbox
        .shell("cc tool.c -o tool -L. -lback -Wl,-rpath,'$ORIGIN'")
        .succeeds();
    let triage = || sandbox.run("triage in.spv -o out --per-bucket 0 -- ./tool");
    triage().succeeds();
    triage().succeeds().never_says("has changed");
    build_library("if (size > 400) abort();");
    triage().exits(3).says("libback.so has changed");
}

#[test]
fn after_a_rebuild_a_reduction_stands_while_its_result_still_fails() {
    let sandbox = Sandbox::new();
    sandbox.script("compiler", COMPILER);
    let triage =
        |options: &str| sandbox.run(&format!("triage in.spv -o out {options} -- ./compiler"));
    triage("").exits(3).says("reduced in.spv");
    sandbox.script("compiler", &format!("{COMPILER} # rebuilt"));
    triage("--crash")
        .exits(3)
        .says("has changed")
        .never_says("reduced in.spv");
    sandbox.take_runs();
    triage("").exits(3);
    assert_eq!(sandbox.take_runs(), 0);
    triage("--thorough").exits(3).says("reduced in.spv");
    sandbox.script("compiler", "exit 0");
    triage("").succeeds().says("1 passed");
}

#[test]
fn the_data_of_a_run_is_in_both_keys_and_the_place_of_spvmin_in_neither() {
    let sandbox = Sandbox::new();
    let source =
        "#version 450\nlayout(binding = 0) buffer B { int x, y, z; }; void main() { z = x - y; }";
    sandbox.write("a.comp", source);
    sandbox
        .command(tool("glslangValidator"))
        .args(["-V", "a.comp", "-o", "a.spv"])
        .run()
        .succeeds();
    sandbox.script(
        "wrong",
        r#""$DIS" "$1" | sed s/OpISub/OpIAdd/ | "$SPVMIN" apply - -o "$2""#,
    );
    let test = "--wrong-result --input 0.0=data -- ./wrong {} {out}";
    let triage = format!("triage a.spv -o out --per-bucket 0 {test}");
    let reduce = format!("a.spv -o out.spv -j1 --step-limit 3 {test}");

    sandbox.write("data", [0; 12]);
    sandbox.run(&triage).succeeds();
    sandbox.write("data", [1; 12]);
    sandbox.run(&triage).exits(3).says("data has changed");
    sandbox.run(&reduce).succeeds();
    sandbox.write("data", [2; 12]);
    sandbox.run(&reduce).succeeds().never_says(CARRIES_ON);

    sandbox.shell(r#"cp "$SPVMIN" moved"#).succeeds();
    sandbox
        .shell(&format!("./moved {reduce}"))
        .succeeds()
        .says(CARRIES_ON);
    sandbox.shell(&format!("./moved {triage}")).exits(3);
}

#[test]
fn a_triage_tests_again_once_what_its_python_tool_imports_has_changed() {
    let sandbox = Sandbox::new();
    // No Python is needed to see that.
    sandbox.write("tool.py", "# import helper\n");
    sandbox.write("helper.py", "");
    let night = || {
        sandbox
            .run("triage in.spv -o out -- sh tool.py {}")
            .succeeds()
    };
    night();
    night().never_says("has changed");
    sandbox.write("helper.py", "pass");
    night().says("helper.py has changed");
}
