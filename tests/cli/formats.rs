//! The forms in which modules are read and written, `apply` and `passes`.

use std::fs;
use std::path::Path;

use spirv::Op;

use crate::common::*;

#[track_caller]
pub fn assert_reads_as(sandbox: &Sandbox, contents: impl AsRef<[u8]>, expected: &[u8]) {
    sandbox.write("given", contents);
    assert_eq!(sandbox.run("apply given -o -").succeeds().stdout, expected);
}

#[test]
fn big_endian_stays_big_endian() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "big.spv",
        Vec::from_iter(
            words(&sandbox.read("in.spv"))
                .into_iter()
                .flat_map(u32::to_be_bytes),
        ),
    );
    sandbox.run("big.spv -o out.spv ./kill.sh").succeeds();
    assert_eq!(sandbox.read("out.spv")[..4], [0x07, 0x23, 0x02, 0x03]);
    assert!(opcodes(&sandbox.read("out.spv")).contains(&(Op::Kill as u16)));
    assert!(sandbox.read("out.spv").len() < sandbox.read("in.spv").len());
}

#[test]
fn assembly_reads_the_same_however_it_was_saved() {
    let sandbox = Sandbox::new();
    let (text, binary) = (
        include_str!("../common/discard.spvasm"),
        sandbox.read("in.spv"),
    );
    let crlf = text.replace('\n', "\r\n");
    let utf16: Vec<u8> = format!("\u{feff}{crlf}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for saved in [
        text.into(),
        format!("\u{feff}{text}"),
        format!("\u{feff}{crlf}"),
        crlf,
        text.trim_end().into(),
    ] {
        assert_reads_as(&sandbox, saved, &binary);
    }
    assert_reads_as(&sandbox, utf16, &binary);
}

#[test]
fn assembly_takes_its_version_from_the_comment_then_the_environment() {
    let sandbox = Sandbox::new();
    let version = |text: String, flags: &str| {
        sandbox.write("given", text);
        words(
            &sandbox
                .run(&format!("apply given -o - {flags}"))
                .succeeds()
                .stdout,
        )[1]
    };
    let text = include_str!("../common/discard.spvasm");
    assert_eq!(
        version(text.replace("1.0", "1.3"), "--target-env vulkan1.2"),
        0x0001_0300
    );
    assert_eq!(
        version(text.replace("; Version: 1.0", ""), "--target-env vulkan1.2"),
        0x0001_0500
    );
}

#[test]
fn assembly_keeps_the_bytes_of_a_string_that_is_not_utf8() {
    let sandbox = Sandbox::new();
    let original = read("tests/edge/files/latin1-name.spv");
    sandbox.write("latin1.spv", &original);
    sandbox.run("apply latin1.spv -o latin1.spvasm").succeeds();
    assert_eq!(
        words(&sandbox.run("apply latin1.spvasm -o -").succeeds().stdout)[5..],
        words(&original)[5..]
    );
}

#[test]
fn c_arrays_read_as_their_binaries() {
    let sandbox = Sandbox::new();
    sandbox.write("a.frag", read("corpora/raymarch.frag"));
    for flags in ["-o a.spv", "-x -o a.hex", "--vn shader -o a.h"] {
        let mut glslang = sandbox.command(tool("glslangValidator"));
        glslang
            .args(["--target-env", "vulkan1.1", "a.frag"])
            .args(flags.split(' '))
            .run()
            .succeeds();
    }
    let binary = sandbox.read("a.spv");
    let xxd = sandbox
        .command(tool("xxd"))
        .args(["-i", "a.spv"])
        .run()
        .succeeds()
        .stdout;
    // The layout of `glslc -mfmt=num`; `-mfmt=c` adds the braces.
    let row =
        |row: &[u32]| Vec::from_iter(row.iter().map(|word| format!("{word:#010x}"))).join(",");
    let glslc = Vec::from_iter(words(&binary).chunks(4).map(row)).join(",\n");
    for array in [
        sandbox.read("a.hex"),
        sandbox.read("a.h"),
        xxd,
        format!("{{{glslc}}}\n").into(),
        glslc.into(),
    ] {
        assert_reads_as(&sandbox, array, &binary);
    }
}

#[test]
fn assembly_output_can_be_reduced_again_and_the_test_gets_binary() {
    let sandbox = Sandbox::new();
    sandbox
        .run("in.spv -o part.spvasm --pass strip-debug ./kill.sh")
        .succeeds();
    let part = sandbox.text("part.spvasm");
    assert!(
        part.contains("; Version: 1.0") && part.contains("OpFMul") && !part.contains("OpName"),
        "{part}"
    );
    sandbox.run("part.spvasm -o out.spv ./kill.sh").succeeds();
    sandbox.assert_reduced("out.spv");
    assert_eq!(words(&sandbox.read("out.spv"))[1], 0x0001_0000);
}

#[test]
fn the_input_can_be_standard_input() {
    let sandbox = Sandbox::new();
    sandbox
        .shell(r#"cat in.spv | "$SPVMIN" - -o out.spv ./kill.sh"#)
        .succeeds();
    sandbox.assert_reduced("out.spv");
}

#[test]
fn apply_runs_the_named_passes_alone() {
    let sandbox = Sandbox::new();
    sandbox
        .run("apply in.spv -o out.spv --pass strip-debug,remove-calls")
        .succeeds();
    let text = sandbox.disassemble("out.spv");
    assert!(
        !text.contains("OpName") && !text.contains("OpFunctionCall") && text.contains("OpKill"),
        "{text}"
    );
    assert!(sandbox.is_valid("out.spv", "vulkan1.0"));
    sandbox
        .run("apply in.spv -o other.spv --pass polish")
        .fails_with("there is no pass `polish`");
    assert!(!sandbox.has("other.spv"));
}

#[test]
fn passes_lists_a_name_and_a_description_on_each_line() {
    let sandbox = Sandbox::new();
    let list = sandbox.run("passes").succeeds().out();
    let names: Vec<&str> = list
        .lines()
        .map(|line| line.split_once("  ").unwrap().0)
        .collect();
    assert!(names.contains(&"remove-struct-members"));
    sandbox
        .run(&format!(
            "apply in.spv -o out.spv --pass {}",
            names.join(",")
        ))
        .succeeds();
}

#[test]
fn odd_modules_are_copied_byte_for_byte_and_reduce() {
    let sandbox = Sandbox::new();
    let files = fs::read_dir(project("tests/edge/files"))
        .unwrap()
        .map(|entry| entry.unwrap());
    let whole: Vec<_> = files
        .filter(|file| !file.file_name().to_string_lossy().starts_with("cut-"))
        .collect();
    assert_eq!(whole.len(), 15);
    for file in whole {
        let original = fs::read(file.path()).unwrap();
        assert_reads_as(&sandbox, &original, &original);
        sandbox.run("given -o out.spv true").succeeds();
        assert!(sandbox.read("out.spv").len() < original.len(), "{file:?}");
    }
}

#[test]
fn the_corpora_are_copied_byte_for_byte() {
    assert_copied(&project("corpora"), 10);
}

#[test]
fn public_modules_are_copied_byte_for_byte() {
    assert_copied(&shared("modules"), 500);
}

fn assert_copied(folder: &Path, least_modules: usize) {
    let sandbox = Sandbox::new();
    let paths = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let modules: Vec<_> = paths
        .filter(|path| path.extension().is_some_and(|end| end == "spv"))
        .collect();
    assert!(modules.len() >= least_modules);
    for path in modules {
        let copy = sandbox
            .spvmin("apply -o -")
            .arg(&path)
            .run()
            .succeeds()
            .stdout;
        assert!(copy == fs::read(&path).unwrap(), "{path:?}");
    }
}
