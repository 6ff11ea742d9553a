//! The report's workaround: the whole input, edited so that the test passes.

use spirv::Op;

use crate::common::*;

const SHADER: &str = "#version 450
layout(constant_id = 7) const int BIAS = 3;
layout(binding = 0) buffer Ledger { int income, outgo, tax, kept[3]; };
int after_levy(int gross) {
    return gross - tax;
}
void main() {
    kept[0] = income - outgo;
    kept[1] = after_levy(income * BIAS);
    kept[2] = income + tax;
}
";

const REDUCE: &str = "ledger.spv -o out.spv -j1 --report bug --json out.json";

/// `./compiler` crashes on a subtraction of integers, and else runs `otherwise`.
fn with_ledger(otherwise: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("ledger.comp", SHADER);
    let mut compile = sandbox.command(tool("glslangValidator"));
    compile.args(["-V", "-g", "ledger.comp", "-o", "ledger.spv"]);
    compile.run().succeeds();
    let crash = format!(
        r#"has() {{ "$SCRIPTS/has-opcodes.sh" "$@"; }}; has {} "$1" && kill -ABRT $$"#,
        Op::ISub as u16
    );
    sandbox.script("compiler", &format!("{crash}\n{otherwise}"));
    sandbox
}

#[test]
fn each_place_of_a_crash_is_edited_and_named_by_its_line() {
    let sandbox = with_ledger("exit 0");
    let ran = sandbox.run(&format!("{REDUCE} --crash -- ./compiler"));
    let ran = ran
        .succeeds()
        .says("a workaround of 2 edits is in bug/workaround.spv");
    let page = sandbox.text("bug/report.md");
    for text in [
        "write the subtraction at ledger.comp:5 as a + -b",
        "write the subtraction at ledger.comp:8 as a + -b",
        "kept[0] = income - outgo;",
        "interpreter finds the same outputs on 3 sets of inputs",
    ] {
        assert!(
            page.contains(text) && ran.log.contains(text),
            "{text} in {page}"
        );
    }
    sandbox.shell("./compiler bug/workaround.spv").succeeds();
    assert!(sandbox.is_valid("bug/workaround.spv", "vulkan1.0"));
    let text = sandbox.disassemble("bug/workaround.spv");
    assert!(text.contains("OpDecorate %BIAS SpecId 7"), "{text}");

    let json = sandbox.json("out.json");
    let names = ["runs", "report_runs", "workaround_runs"];
    let [all, later, own] = names.map(|name| json[name].as_u64().unwrap());
    assert!((1..=all - later).contains(&own), "{json}");
    assert_eq!(json["workaround_edits"], 2);
}

#[test]
fn a_wrong_result_is_mended_in_all_outputs() {
    let sandbox = with_ledger("exit 0");
    let fault = r#""$DIS" "$1" | sed s/OpISub/OpIAdd/ | "$SPVMIN" apply - -o "$2""#;
    sandbox.script("optimizer", fault);
    let tool = "-- ./optimizer {} {out}";
    let ran = sandbox.run(&format!("{REDUCE} --wrong-result {tool}"));
    ran.succeeds().says("a workaround of 2 edits");
    sandbox
        .run(&format!("interpret ledger.spv {tool}"))
        .exits(4);
    sandbox
        .run(&format!("interpret bug/workaround.spv --seed 9 {tool}"))
        .succeeds();
}

#[test]
fn another_failure_is_no_workaround() {
    let negation = Op::SNegate as u16;
    let sandbox = with_ledger(&format!(
        r#"has {negation} "$1" || exit 0; touch met; echo "cannot negate" >&2; exit 1"#
    ));
    let ran = sandbox.run(&format!("{REDUCE} --crash -- ./compiler"));
    ran.succeeds().says("no workaround: none of these helped");
    assert!(sandbox.has("met") && !sandbox.has("bug/workaround.spv"));
    let page = sandbox.text("bug/report.md");
    assert!(
        page.contains("writing operations by means of others"),
        "{page}"
    );
}

#[test]
fn a_pass_by_chance_is_no_workaround() {
    let negation = Op::SNegate as u16;
    // Every other run on an edited module passes.
    let sandbox = with_ledger(&format!(
        r#"has {negation} "$1" || exit 0; echo >>met; [ $(($(wc -l <met) % 2)) = 1 ] || kill -ABRT $$"#
    ));
    let ran = sandbox.run(&format!("{REDUCE} --crash -- ./compiler"));
    ran.succeeds()
        .says("no workaround: some edits passed, but the test is too flaky");
    assert!(!sandbox.has("bug/workaround.spv"));
}

#[test]
fn a_scrubbed_report_has_neither_the_workaround_nor_its_lines() {
    let sandbox = with_ledger("exit 0");
    let ran = sandbox.run(&format!("{REDUCE} --scrub --crash -- ./compiler"));
    ran.succeeds()
        .says("out.spv.workaround.spv, which is not scrubbed");
    sandbox
        .shell("./compiler out.spv.workaround.spv")
        .succeeds();
    assert!(sandbox.text("bug/report.md").contains("after 2 edits"));
    let leaks = "grep -rlE 'ledger|outgo|after_levy' bug";
    sandbox.shell(leaks).exits(1);

    let inside = "ledger.spv -o bug/out.spv -j1 --report bug --scrub --crash -- ./compiler";
    sandbox.run(inside).succeeds().says("is in no file");
    sandbox.shell(leaks).exits(1);
}
