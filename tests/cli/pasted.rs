//! Modules as people paste them, and files that people take for modules.

use crate::bad_input::assert_refused;
use crate::common::*;
use crate::formats::assert_reads_as;

const LISTING: &str = include_str!("../common/discard.spvasm");

fn list<T: Copy>(items: &[T], separator: &str, spell: impl Fn(T) -> String) -> String {
    Vec::from_iter(items.iter().copied().map(spell)).join(separator)
}

#[test]
fn numbers_read_the_same_in_every_spelling() {
    let sandbox = Sandbox::new();
    let module = read("corpora/raymarch.frag.spv");
    let words = words(&module);
    let rust = |word: u32| format!("0x{:04x}_{:04x}u32", word >> 16, word & 0xffff);
    let cpp = |word: u32| format!("0X{:04X}'{:04X}UL", word >> 16, word & 0xffff);
    let row = |row: &[u8]| list(row, "", |byte| format!("{byte:02x}"));
    let forms = [
        row(&module),
        list(&Vec::from_iter(module.chunks(30)), "\r\n", row),
        list(&Vec::from_iter(module.chunks(4)), " ", row),
        format!("bytes.fromhex('{}')", row(&module)),
        list(&module, " ", |byte| format!("{byte:02X}")),
        format!(
            "code = b\"{}\"",
            list(&module, "", |byte| format!("\\x{byte:02x}"))
        ),
        list(&words, "\n", |word| format!(" {word:08x}")),
        list(&words, " ", |word| format!("{word:x}")),
        format!(
            "code = [  # main\n{}\n]",
            list(&words, ",\n", |word| word.to_string())
        ),
        format!(
            "int[] code = {{{}}};",
            list(&words, ", ", |word| (word as i32).to_string())
        ),
        format!(
            "PackedByteArray({})",
            list(&module, ", ", |byte| byte.to_string())
        ),
        format!(
            "byteArrayOf({})",
            list(&module, ", ", |byte| (byte as i8).to_string())
        ),
        format!(
            "new byte[] {{{}}}",
            list(&module, ", ", |byte| format!("(byte) {byte:#x}"))
        ),
        format!("const CODE: [u32; 9] = [{}];", list(&words, ", ", rust)),
        format!(
            "check(0x07230203);\nauto code = {{{}}};",
            list(&words, ",", cpp)
        ),
        format!(
            "It crashes:\n```c\n{}\n```\nThanks!",
            list(&words, ",", cpp)
        ),
    ];
    for form in forms {
        assert_reads_as(&sandbox, form, &module);
    }
}

#[test]
fn assembly_reads_the_same_in_colour_and_in_a_fence() {
    let sandbox = Sandbox::new();
    let module = sandbox.read("in.spv");
    let disassemble = |flags: &[&str]| {
        let mut command = sandbox.command(tool("spirv-dis"));
        command.args(["--raw-id", "in.spv"]).args(flags);
        command.run().succeeds().out()
    };
    let (plain, coloured) = (disassemble(&[]), disassemble(&["--color"]));
    assert!(coloured.contains('\x1b'));
    let quoted = list(&Vec::from_iter(plain.lines()), "\n", |line| {
        format!("> {line}")
    });
    for form in [
        format!("```\n{coloured}```"),
        coloured,
        format!("Run:\n```sh\ncc a.spv\n```\non\n~~~spirv\n{plain}~~~\nIt fails.")
            .replace('\n', "\r\n"),
        format!("> ```\n{quoted}\n> ```\n"),
    ] {
        assert_reads_as(&sandbox, form, &module);
    }
}

#[test]
fn a_colour_code_in_a_modules_own_string_stays() {
    let sandbox = Sandbox::new();
    sandbox.write("given", LISTING.replace("\"main\"", "\"\x1b[31m%d\""));
    let module = sandbox.run("apply given -o -").succeeds().stdout;
    assert!(module.windows(5).any(|bytes| bytes == b"\x1b[31m"));
}

#[test]
fn two_modules_in_one_file_are_refused() {
    let module = read("corpora/lighting.frag.spv");
    let array = format!(
        "{{{}}};\n",
        list(&words(&module), ",", |word| format!("{word:#x}"))
    );
    assert_refused(module.repeat(2), &format!("`head -c {}`", module.len()));
    assert_refused(array.repeat(2), "it holds 2 modules");
    assert_refused(LISTING.repeat(2), "more than one module");
    assert_refused(
        format!("```\n{LISTING}```\n").repeat(3),
        "it holds 3 modules",
    );
}

#[test]
fn look_alikes_get_their_cause_and_the_way_out() {
    let sandbox = Sandbox::new();
    sandbox.write("a.frag", read("corpora/raymarch.frag"));
    sandbox.write("a.spvasm", LISTING);
    let output_of = |program: &str, args: &str| {
        let mut command = sandbox.command(tool(program));
        command.args(args.split(' ')).run().succeeds().stdout
    };
    let pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 12\n";
    assert_refused(pointer, "`git lfs pull`");
    assert_refused(output_of("gzip", "-c in.spv"), "gzip archive; unpack it");
    assert_refused(output_of("tar", "cf - a.spvasm"), "tar archive; unpack it");
    assert_refused(b"DXBC\x01\x02\0\0", "`dxc -spirv`");
    assert_refused(output_of("glslangValidator", "-H a.frag"), "`glslang -H`");
    assert_refused(output_of("xxd", "in.spv"), "`xxd -r`");
    assert_refused("03 02 23 07\n00 000", "line 2: `000`");
    assert_refused(
        "[3, 2, 35, 7, 256]",
        "`256` in the list is not an 8-bit number",
    );
}

#[test]
fn a_binary_that_was_saved_as_text_is_named() {
    let module = read("corpora/lighting.frag.spv");
    let text = format!("{}\r\n", String::from_utf8_lossy(&module));
    let utf16 = format!("\u{feff}{text}");
    let utf16 = Vec::from_iter(utf16.encode_utf16().flat_map(u16::to_le_bytes));
    let crlf = Vec::from_iter(module.split(|&byte| byte == b'\n')).join(&b"\r\n"[..]);
    for mangled in [utf16, format!("\u{feff}{text}").into(), text.into(), crlf] {
        assert_refused(mangled, "PowerShell");
    }
}

/// Lines of its source look like a prompt and like a section.
fn listing_with_source() -> String {
    let source = "%file = OpString \"a\"\nOpSource HLSL 500 %file \"\n[unroll]\n$ \\\"\n# x\n\"\n";
    let at = LISTING.find("OriginUpperLeft\n").unwrap() + "OriginUpperLeft\n".len();
    format!("{}{source}{}", &LISTING[..at], &LISTING[at..])
}

#[test]
fn prompts_around_a_paste_are_passed_over() {
    let sandbox = Sandbox::new();
    let listing = listing_with_source();
    sandbox.write("plain", &listing);
    let module = sandbox.run("apply plain -o -").succeeds().stdout;
    for prompt in [
        "$ ",
        "# ",
        "(venv) ann@box:~/it's$ ",
        "[ann@box src]$ ",
        "ann@box MINGW64 ~/src\n$ ",
        "bash-5.2$ ",
        r"PS C:\My Files> ",
        r"C:\src>",
    ] {
        let text = format!(
            "{prompt}dis \"a.spv\n{listing}{prompt}dis a.spv | grep Kill\n  OpKill\n{prompt}"
        );
        assert_reads_as(&sandbox, text.replace('\n', "\r\n"), &module);
    }
    let hex = list(&module, "", |byte| format!("{byte:02x}"));
    assert_reads_as(&sandbox, format!("$ xxd -p a.spv\n{hex}\n$ "), &module);
    assert_refused("$ dis\nOpMemoryModel Logical Simple\nOpNonsense\n", "3: ");
    assert_refused(format!("Look:\n{LISTING}"), "before the listing at line");
}

#[test]
fn base64_and_pythons_bytes_are_read() {
    let sandbox = Sandbox::new();
    let mut module = read("corpora/raymarch.frag.spv");
    // The generator's number may be anything.
    module[8..12].copy_from_slice(b"'\"\\\t");
    sandbox.write("a.spv", &module);
    sandbox.write(
        "forms.py",
        "import base64, json, pprint\nb = open('a.spv', 'rb').read()\n\
         forms = [repr(b), repr(bytearray(b)), pprint.pformat(b), base64.encodebytes(b).decode(),\n\
         json.dumps({'code': base64.encodebytes(b).decode()}), repr(base64.urlsafe_b64encode(b))]\n\
         print(json.dumps(forms))",
    );
    let forms = sandbox.shell("python3 forms.py").succeeds().stdout;
    let forms: [String; 6] = serde_json::from_slice(&forms).unwrap();
    for form in &forms {
        assert_reads_as(&sandbox, form, &module);
    }
    assert_refused(&forms[0][..100], "Python's bytes");
    assert_refused(&forms[3][..41], "the base64 is cut short");
}

#[test]
fn the_stages_of_a_pipeline_dump_are_read() {
    let sandbox = Sandbox::new();
    let listing = listing_with_source();
    sandbox.write("plain", &listing);
    let module = sandbox.run("apply plain -o -").succeeds().stdout;
    let one = format!(
        "; a test\n[Version]\nversion = 40\n\n[FsSpirv]\n{listing}\n[FsInfo]\nentryPoint = main\n"
    );
    assert_reads_as(&sandbox, &one, &module);

    let other = sandbox.read("in.spv");
    let hex = list(&words(&other), " ", |word| format!("{word:08x}"));
    let two = format!("{one}[VsSpirv]\n{hex}\n[GraphicsPipelineState]\n");
    assert_refused(&two, "2 at [VsSpirv]");
    sandbox.write("two.pipe", two);
    sandbox.run("apply two.pipe -o stages").succeeds();
    assert_eq!(sandbox.read("stages/1.fragment.spv"), module);
    assert_eq!(sandbox.read("stages/2.fragment.spv"), other);

    let apart = "[CsSpvFile]\r\nfileName = Shader_0x1F.spv\r\n";
    assert_refused(apart, "give \"Shader_0x1F.spv\"");
    assert_refused(b"RDOC\0\0\0\0\x02\x01\0\0", "RenderDoc");
}
