//! Data inside other files: modules in programs, and the elements of NumPy's arrays.

use crate::bad_input::assert_refused;
use crate::common::*;
use crate::formats::assert_reads_as;

const START: &[u8] = b"\x7fELF\0";

#[test]
fn a_module_ends_where_the_programs_data_starts() {
    let sandbox = Sandbox::new();
    let module = read("corpora/lighting.frag.spv");
    let swapped = Vec::from_iter(words(&module).into_iter().flat_map(u32::to_be_bytes));
    // Code that checks a header has the magic number too.
    let mention = bytes(&[0x0723_0203, 0x1_0000, 0, 9, 0, 0]);
    // Each of these reads as instructions: OpNop, OpNoLine, OpCapability, and an id of the module.
    for after in [
        vec![],
        vec![0x1_0000; 3],
        vec![0x1_013d, 0x2_0011, 1],
        vec![0x5_0036, 2, 1, 0, 3, 0x1_0038],
    ] {
        let program = [START, &mention, &module, &bytes(&after)].concat();
        assert_reads_as(&sandbox, program, &module);
    }
    assert_reads_as(&sandbox, [START, &swapped, b"x"].concat(), &swapped);
    assert_reads_as(&sandbox, [START, &module, &module].concat(), &module);

    let text = "OpCapability Linkage\nOpMemoryModel Logical Simple\n%1 = OpTypeFloat 32\n";
    sandbox.assemble("types.spv", text);
    let types = sandbox.read("types.spv");
    let program = [START, &types, &bytes(&[0x1_0000, 0x2_0011, 1])].concat();
    assert_reads_as(&sandbox, program, &types);

    let cut = [START, &module[..module.len() - 40], &[0; 99]].concat();
    assert_refused(cut, "a module starts at byte 5, but it is cut short");
    assert_refused([START, &mention].concat(), "it is a program or a library");
}

#[test]
fn the_modules_of_a_compiled_program_are_listed_and_taken_out() {
    let sandbox = Sandbox::new();
    sandbox.write("other.spv", read("corpora/lighting.frag.spv"));
    let build = "{ xxd -i in.spv; xxd -i other.spv; echo 'int main() {}'; } >a.c && cc a.c -o game";
    sandbox.shell(build).succeeds();
    let size = sandbox.read("in.spv").len();
    sandbox
        .run("game -o out.spv true")
        .fails_with("it holds 2 modules; `spvmin apply FILE -o FOLDER`")
        .says(&format!("{size} bytes, Fragment \"main\""));
    sandbox.run("apply game -o all").succeeds();
    assert_eq!(sandbox.list("all"), ["1.fragment.spv", "2.fragment.spv"]);
    assert_eq!(sandbox.read("all/1.fragment.spv"), sandbox.read("in.spv"));
    assert_eq!(
        sandbox.read("all/2.fragment.spv"),
        sandbox.read("other.spv")
    );
}

#[test]
fn a_program_may_be_larger_than_the_limit_for_a_module() {
    let sandbox = Sandbox::new();
    let module = sandbox.read("in.spv");
    let mut program = START.to_vec();
    // The magic number lies across two of the chunks in which the file is read.
    program.resize((65 << 20) - 2, 0);
    program.extend(&module);
    assert_reads_as(&sandbox, &program, &module);
    program.extend(read("corpora/lighting.frag.spv"));
    sandbox.write("game", program);
    sandbox
        .run("apply game -o all/")
        .succeeds()
        .says("wrote 2 modules");
}

fn npy(version: u8, element: &str, order: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': {element}, 'fortran_order': {order}, 'shape': (2, 3), }} \n");
    let length = (header.len() as u32).to_le_bytes();
    let length = &length[..if version == 1 { 2 } else { 4 }];
    [
        b"\x93NUMPY",
        &[version, 0][..],
        length,
        header.as_bytes(),
        data,
    ]
    .concat()
}

#[test]
fn an_array_gives_its_elements_in_the_shaders_order() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "a.comp",
        "#version 450\nlayout(binding = 0) buffer B { uint v[6]; };\nvoid main() { v[0] += 1; }",
    );
    let mut compile = sandbox.command(tool("glslangValidator"));
    compile
        .args(["-V", "a.comp", "-o", "a.spv"])
        .run()
        .succeeds();
    let run = |name: &str, contents: &[u8]| {
        sandbox.write(name, contents);
        sandbox.run(&format!(
            "interpret a.spv --groups 1,1,1 --values --input 0.0={name}"
        ))
    };
    let rows = bytes(&[1, 2, 3, 4, 5, 6]);
    let columns = [1, 4, 2, 5, 3, 6].map(u32::to_be_bytes).concat();
    let expected = run("raw", &rows).succeeds().out();
    for array in [
        npy(1, "'<u4'", "False", &rows),
        npy(2, "'>u4'", "True", &columns),
        npy(3, "[('größe', '<u4')]", "False", &rows),
    ] {
        assert_eq!(run("a.npy", &array).succeeds().out(), expected);
    }
    for (name, contents, cause) in [
        ("a.npy", npy(1, "'|O'", "False", &rows), "Python objects"),
        ("a.npy", npy(1, "'<U1'", "False", &rows), "are no numbers"),
        ("a.npy", npy(1, "'<u4'", "True", &rows[..20]), "20 bytes"),
        ("a.npy", npy(4, "'<u4'", "False", &rows), "version 4"),
        (
            "a.npy",
            b"\x93NUMPY\x01\0\xff\0{".into(),
            "inside its header",
        ),
        ("a.npz", b"PK\x03\x04".into(), "give one .npy file"),
    ] {
        run(name, &contents).says(cause);
    }
}
