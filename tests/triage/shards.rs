//! `--shard` and `spvmin merge`.

use std::path::Path;

use crate::*;

#[test]
fn the_gnu_parallel_recipe_gives_the_buckets_of_one_run() {
    let sandbox = Sandbox::with_two_bugs();
    let manual = String::from_utf8(read("docs/triage.md")).unwrap();
    let recipe = manual
        .split("```sh\n")
        .find(|block| block.starts_with("parallel "))
        .unwrap();
    let folders = [Path::new(SPVMIN), &tool("parallel")]
        .map(|path| path.parent().unwrap().display().to_string());
    let recipe = format!(
        "PATH='{}':$PATH HOME=$PWD\n{}",
        folders.join(":"),
        recipe.split("```").next().unwrap()
    );
    sandbox.shell(&recipe).exits(NEW_BUGS);

    sandbox.triage("-o whole --per-bucket 0").exits(NEW_BUGS);
    assert_eq!(
        sandbox.buckets("triage", "inputs"),
        sandbox.buckets("whole", "inputs")
    );
    assert_eq!(
        sandbox.summary("triage")["inputs"],
        sandbox.summary("whole")["inputs"]
    );
    assert_eq!(sandbox.summary("triage")["complete"], true);
    sandbox.shell("rm -r shards").succeeds();
    sandbox.assert_reproducers_fail("triage");
    sandbox.triage("-o next --baseline triage").succeeds();

    // A shard that cannot start, or is killed, stops the recipe.
    for body in ["exit 127", "kill -KILL $$"] {
        let fake = format!("[ $1 = merge ] && exit 0; {body}");
        sandbox.script("spvmin", &fake);
        let ran = sandbox.shell(&recipe.replacen("PATH=", "PATH=$PWD:", 1));
        assert!(!ran.status.success(), "{body}");
    }
}

#[test]
fn shards_are_disjoint_and_stable() {
    let sandbox = Sandbox::with_two_bugs();
    let share = |shard: &str| {
        sandbox.shell("rm -rf out").succeeds();
        let ran = sandbox.triage(&format!(
            "-o out --per-bucket 0 --no-validate --shard {shard}"
        ));
        let has_bugs = !sandbox.buckets("out", "status").is_empty();
        ran.exits(if has_bugs { NEW_BUGS } else { 0 });
        Vec::from_iter(
            sandbox
                .table("out", "inputs", "path", "outcome")
                .into_keys(),
        )
    };
    let shares = ["1/3", "2/3", "3/3"].map(share);
    assert!(shares.iter().all(|share| !share.is_empty()));
    let mut all = shares.concat();
    all.sort();
    assert_eq!(all, share("1/1"));
    assert_eq!(share("0/3"), shares[2]);
    std::fs::remove_file(sandbox.path("shaders").join(&shares[0][0])).unwrap();
    assert_eq!(share("2/3"), shares[1]);
}

#[test]
fn a_merge_keeps_the_smallest_reproducer_and_misses_no_shard_silently() {
    let sandbox = Sandbox::with_two_bugs();
    sandbox.triage("-o sorted --per-bucket 0").exits(NEW_BUGS);
    sandbox.triage("-o reduced --per-bucket 1").exits(NEW_BUGS);
    for folders in ["sorted reduced", "reduced sorted"] {
        sandbox
            .run(&format!("merge {folders} -o both"))
            .exits(NEW_BUGS)
            .says("12 inputs");
        assert_eq!(
            sandbox.buckets("both", "reduced_bytes"),
            sandbox.buckets("reduced", "reduced_bytes")
        );
    }
    assert_ne!(
        sandbox.buckets("both", "reduced_bytes"),
        sandbox.buckets("sorted", "reduced_bytes")
    );

    sandbox
        .triage("-o half --per-bucket 0 --shard 1/2")
        .exits(NEW_BUGS);
    sandbox
        .run("merge half -o part")
        .exits(NEW_BUGS)
        .says("shard 2/2 is missing");
    assert_eq!(sandbox.summary("part")["complete"], false);
    sandbox
        .run("triage shaders -o other --shard 2/2 -- true")
        .succeeds();
    sandbox.run("merge other -o part").exits(UNSORTED);
    sandbox
        .run("merge half other -o part")
        .exits(NEW_BUGS)
        .says("another command");
    sandbox
        .run("merge half missing -o part")
        .fails_with("missing/summary.json");
    sandbox
        .run("merge half -o sorted")
        .fails_with("folder of a triage");
}
