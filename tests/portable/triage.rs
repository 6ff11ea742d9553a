//! A night of triage, and the next.

use crate::crashes::assert_reproduces;
use crate::folder::{Folder, exits};

pub fn each_bug_gets_a_bucket_that_a_moved_folder_keeps() {
    let folder = Folder::new();
    for (name, opcode) in [
        ("kill.spv", "Kill"),
        ("deep/sample.spv", "87"),
        ("fine.spv", "Return"),
    ] {
        let reduce = format!("in.spv -o small.spv --no-validate --keep-op {opcode}");
        exits(0, &mut folder.spvmin(&reduce));
        folder.write(&format!("shaders/{name}"), folder.read("small.spv"));
    }
    let triage = |options: &str| {
        folder.spvmin(&format!(
            "triage shaders --no-validate {options} -- tool crash {{}}"
        ))
    };
    exits(3, &mut triage("-o monday"));
    let summary = folder.json("monday/summary.json");
    let buckets = summary["buckets"].as_array().unwrap();
    let mut inputs = Vec::from_iter(buckets.iter().map(|bucket| bucket["inputs"].to_string()));
    inputs.sort();
    assert_eq!(inputs, [r#"["deep/sample.spv"]"#, r#"["kill.spv"]"#]);

    std::fs::rename(folder.path("monday"), folder.path("moved")).unwrap();
    for bucket in buckets {
        assert_eq!(bucket["kind"], "crash");
        let (report, _) = bucket["reduced"]
            .as_str()
            .unwrap()
            .rsplit_once('/')
            .unwrap();
        assert_reproduces(&folder, &format!("moved/{report}"));
    }
    exits(0, &mut triage("-o tuesday --baseline moved"));
    assert_eq!(
        folder.json("tuesday/summary.json")["buckets"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
}
