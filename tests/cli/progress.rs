//! What is shown while a reduction runs, and its figures afterwards.

use std::fs::File;
use std::io::Read;
use std::os::fd::FromRawFd;
use std::ptr::null_mut;

use regex::Regex;

use crate::common::*;

#[test]
fn a_log_gets_a_plain_line_for_each_gain_and_a_summary() {
    let sandbox = Sandbox::new();
    let ran = sandbox
        .run("in.spv -o out.spv ./kill.sh")
        .succeeds()
        .never_says("\x1b")
        .never_says("\r");
    let gain =
        Regex::new(r"(?m)^ *[\d.]+ s  (\d+) bytes \([\d.]+%\), \d+ runs, [a-z0-9-]+$").unwrap();
    let sizes: Vec<usize> = gain
        .captures_iter(&ran.log)
        .map(|line| line[1].parse().unwrap())
        .collect();
    let (before, after) = (sandbox.read("in.spv").len(), sandbox.read("out.spv").len());
    assert!(
        sizes.len() > 1 && sizes.is_sorted_by(|a, b| a >= b) && sizes.ends_with(&[after]),
        "{}",
        ran.log
    );
    assert!(
        ran.says(&format!("reduced {before} to {after} bytes"))
            .stdout
            .is_empty()
    );
}

#[test]
fn a_terminal_gets_a_live_line() {
    let sandbox = Sandbox::new();
    let (mut ours, mut theirs) = (0, 0);
    // SAFETY: the call fills in two new descriptors, which nothing else owns.
    let (mut screen, terminal) = unsafe {
        assert_eq!(
            libc::openpty(&mut ours, &mut theirs, null_mut(), null_mut(), null_mut()),
            0
        );
        (File::from_raw_fd(ours), File::from_raw_fd(theirs))
    };
    // After the first gain, runs wait until the line has been drawn twice.
    let body = r#"if [ -e out.spv ] && ! cmp -s in.spv out.spv; then
            until [ -e drawn ]; do sleep 0.01; done
        fi
        ./kill.sh "$1""#;
    sandbox.script("slow.sh", body);
    let mut command = sandbox.spvmin("in.spv -o out.spv --step-limit 8 --timeout 100 ./slow.sh");
    let mut child = command
        .env("TERM", "xterm")
        .env_remove("NO_COLOR")
        .stderr(terminal)
        .spawn()
        .unwrap();
    // Or else a read would block for ever after spvmin has ended.
    drop(command);
    let live =
        Regex::new(r"\d\d:\d\d:\d\d  \d+ bytes \([\d.]+%\), \d+ runs, [a-z0-9-]+ *\r").unwrap();
    let mut shown = String::new();
    while !shown.contains("wrote out.spv") {
        let mut buffer = [0; 4096];
        let length = screen.read(&mut buffer).expect(&shown);
        shown += &String::from_utf8_lossy(&buffer[..length]);
        if live.find_iter(&shown).count() > 1 {
            sandbox.write("drawn", "");
        }
    }
    assert!(child.wait().unwrap().success());
    assert!(sandbox.has("drawn"), "{shown:?}");
}

#[test]
fn quiet_says_nothing_and_verbose_shows_rejections() {
    let sandbox = Sandbox::new();
    assert_eq!(
        sandbox
            .run("in.spv -o out.spv -j1 -q ./kill.sh")
            .succeeds()
            .log,
        ""
    );
    sandbox
        .run("in.spv -o out.spv -v ./kill.sh")
        .succeeds()
        .says("not interesting")
        .says("bytes removed");
}

#[test]
fn the_json_accounts_for_the_work() {
    let sandbox = Sandbox::new();
    sandbox.script("count.sh", "echo >>runs\n./kill.sh \"$1\"");
    sandbox
        .run("in.spv -o out.spv -j1 --json out.json ./count.sh")
        .succeeds();
    let json = sandbox.json("out.json");
    let (before, after) = (sandbox.read("in.spv").len(), sandbox.read("out.spv").len());
    assert_eq!(
        (&json["schema_version"], &json["status"]),
        (&1.into(), &"finished".into())
    );
    assert_eq!(
        (&json["input_bytes"], &json["output_bytes"]),
        (&before.into(), &after.into())
    );
    assert_eq!(json["runs"], sandbox.read("runs").len());
    assert_eq!(json["target_env"], "vulkan1.0");
    let sum = |field: &str| {
        json["passes"]
            .as_array()
            .unwrap()
            .iter()
            .map(|pass| pass[field].as_u64().unwrap())
            .sum()
    };
    let [tried, kept, invalid, removed]: [u64; 4] =
        ["tried", "kept", "invalid", "bytes_removed"].map(sum);
    assert!(kept > 0 && tried > kept + invalid);
    assert_eq!(removed as usize, before - after);
}

#[test]
fn passes_can_be_chosen_and_left_out() {
    let sandbox = Sandbox::new();
    let passes = "--pass strip-debug,remove-calls --skip-pass remove-calls";
    sandbox
        .run(&format!("in.spv -o out.spv {passes} ./kill.sh"))
        .succeeds();
    let text = sandbox.disassemble("out.spv");
    assert!(
        text.contains("OpFunctionCall") && !text.contains("OpName"),
        "{text}"
    );
    sandbox
        .run("in.spv -o out.spv --skip-pass polish ./kill.sh")
        .fails_with("there is no pass `polish`");
}
