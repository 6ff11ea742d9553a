//! Folders in `stored/` are what users have on their disks. They must never be written anew.

use serde_json::json;

use crate::*;

/// The compiler of `stored/coarse-1`, whose first signatures held too little: one is a warning for
/// two errors, and one a bare signal for two crashes. Its hang had no bucket.
const COARSE: &str = r#"has() { "$SCRIPTS/has-opcodes.sh" "$1" "$file"; }
file=$1
exec >&2
if has 71; then echo "[WARN] unknown decoration"; fi
if has 136; then echo "cannot divide"; exit 1; fi
if has 131; then echo "cannot subtract"; exit 1; fi
if has 140; then echo "no rule for a remainder"; kill -ILL $$; fi
if has 141; then echo "no rule for a modulus"; kill -ILL $$; fi
if has 133; then exec sleep 1000; fi"#;

/// The compiler of `stored/hangs-2`, in which its hang has no place, and its error two buckets.
const TYPED: &str = r#"has() { "$SCRIPTS/has-opcodes.sh" "$1" "$file"; }
file=$1
if has 136; then echo "error: no null for '!ir.struct<(i32)>'"; exit 1; fi
if has 131; then echo "error: no null for '!ir.array<4 x vector<2xf32>>'"; exit 1; fi
if has 133; then exec sleep 1000; fi"#;

fn with_stored_folders() -> Sandbox {
    let sandbox = Sandbox::for_triage();
    let mut copy = sandbox.command("cp");
    copy.arg("-R")
        .arg(project("tests/triage/stored/."))
        .arg(".");
    copy.run().succeeds();
    sandbox
}

#[test]
fn a_stored_folder_resumes_merges_and_serves_as_a_baseline() {
    let sandbox = with_stored_folders();
    let fields = ["inputs", "reduced", "reduced_bytes", "finished", "trace"];
    let buckets = |folder| fields.map(|field| sandbox.buckets(folder, field));
    let stored = buckets("format-1");
    sandbox.run("merge format-1 -o merged").exits(NEW_BUGS);
    assert_eq!(buckets("merged"), stored);
    sandbox
        .triage("-o next --baseline format-1")
        .succeeds()
        .says("2 buckets, 0 new");

    // Its failures are signed again, once, and its reductions stand.
    sandbox
        .triage("-o format-1")
        .exits(NEW_BUGS)
        .never_says("reduced ");
    assert_eq!(buckets("format-1"), stored);
    sandbox.take_runs();
    sandbox.triage("-o format-1").exits(NEW_BUGS);
    assert_eq!(sandbox.take_runs(), 0);
}

#[test]
fn buckets_that_split_are_neither_new_nor_fixed() {
    let sandbox = with_stored_folders();
    sandbox
        .shell("rm -r shaders; mv coarse-shaders shaders")
        .succeeds();
    sandbox.script("compiler", COARSE);
    sandbox.run("merge coarse-1 -o merged").exits(NEW_BUGS);
    let options = "--per-bucket 0 --timeout 1";
    sandbox
        .triage(&format!("-o next --baseline merged {options}"))
        .succeeds()
        .says("5 buckets, 0 new")
        .never_says("fixed")
        .never_says("changed");
    let previous = &sandbox.bucket("next", "modulus")["previous_signatures"];
    assert_eq!(*previous, json!(["SIGILL"]));

    // A real change is still news.
    sandbox.shell("rm shaders/mul.spv").succeeds();
    sandbox.script("compiler", &COARSE.replace("ILL", "ABRT"));
    sandbox
        .triage(&format!("-o other --baseline coarse-1 {options}"))
        .exits(NEW_BUGS)
        .says("4 buckets, 2 new");

    sandbox.script("compiler", COARSE);
    sandbox
        .triage("-o coarse-1 --per-bucket 1")
        .exits(NEW_BUGS)
        .says("4 buckets");
    sandbox.assert_reproducers_fail("coarse-1");
}

#[test]
fn a_report_in_the_first_format_is_merged_unchanged_and_can_be_replaced() {
    let sandbox = with_stored_folders();
    sandbox.run("merge format-1 -o merged").exits(NEW_BUGS);
    sandbox
        .shell("diff -r format-1/buckets merged/buckets")
        .succeeds();

    let report = format!("merged/buckets/{}", sandbox.list("merged/buckets")[0]);
    let page = || sandbox.text(&format!("{report}/report.md"));
    assert!(page().ends_with("format 1 -->\n"));
    sandbox
        .run(&format!("in.spv -o out.spv --report {report} ./kill.sh"))
        .succeeds();
    assert!(page().ends_with("format 2 -->\n"));
}

#[test]
fn signatures_of_version_2_stay_known() {
    let sandbox = with_stored_folders();
    sandbox
        .shell("rm -r shaders; mv coarse-shaders shaders")
        .succeeds();
    sandbox.script("compiler", TYPED);
    sandbox
        .triage("-o next --baseline hangs-2 --per-bucket 0 --timeout 1")
        .succeeds()
        .says("2 buckets, 0 new")
        .never_says("fixed")
        .never_says("changed");
    let previous = |text| sandbox.bucket("next", text)["previous_signatures"].clone();
    assert_eq!(previous("hang in sleep"), json!(["hang"]));
    assert_eq!(previous("no null").as_array().unwrap().len(), 2);

    sandbox
        .triage("-o hangs-2 --per-bucket 0 --timeout 1")
        .exits(NEW_BUGS)
        .says("2 buckets");
}
