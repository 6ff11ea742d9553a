//! Nothing that a test starts outlives it, and no stop loses work.

use crate::folder::{Folder, REDUCE, assert_has, exits, wait_until};
use crate::stand_in::REACHED;

pub fn a_hang_is_ended_with_its_grandchild() {
    let folder = Folder::new();
    folder.reduce("--step-limit 0 --crash --timeout 3 -- tool hang 0");
    let signature = folder.json("json")["signature"].to_string();
    // Only Linux finds the place.
    assert!(
        signature == r#""hang""# || signature.contains("hang in tool"),
        "{signature}"
    );
    folder.assert_grandchildren_end();
}

pub fn a_grandchild_counts_against_the_memory_limit() {
    let folder = Folder::new();
    folder.reduce("--step-limit 0 --crash --memory-limit 200M --timeout 60 -- tool hang 400");
    assert_eq!(folder.json("json")["signature"], "out of memory");
    folder.assert_grandchildren_end();
}

pub fn an_interrupt_leaves_a_whole_output_and_no_process() {
    let folder = Folder::new();
    let args = format!("{REDUCE} -j1 --timeout 200 -- tool stall interrupted");
    let mut command = folder.command(folder.path("../bin/tool"));
    command.args(["interrupt", env!("CARGO_BIN_EXE_spvmin")]);
    command.args(args.split(' '));
    #[cfg(windows)]
    crate::windows::give_own_console(&mut command);
    assert_has(&exits(130, &mut command), "the same command carries on");
    folder.assert_reduced("out.spv");
    folder.assert_grandchildren_end();
    assert_eq!(folder.path("../tmp").read_dir().unwrap().count(), 0);
}

pub fn a_killed_reduction_ends_on_the_same_bytes() {
    let folder = Folder::new();
    folder.reduce("-j1 -- tool has-kill");
    let (unbroken, all_runs) = (folder.read("out.spv"), folder.json("json")["runs"].as_u64());
    std::fs::remove_file(folder.path("out.spv")).unwrap();

    let test = "-j1 -q --timeout 200 -- tool stall killed";
    let mut spvmin = folder.spvmin(&format!("{REDUCE} {test}")).spawn().unwrap();
    wait_until("the test waits", || folder.path(REACHED).exists());
    spvmin.kill().unwrap();
    spvmin.wait().unwrap();
    folder.write("killed", "");
    folder.assert_reduced("out.spv");
    assert!(folder.path("out.spv.journal").exists());

    folder.reduce(test);
    assert_eq!(folder.read("out.spv"), unbroken);
    assert!(folder.json("json")["runs"].as_u64() < all_runs);
}
