//! What a report adds to the smallest module: a readable form, source, origins and a near miss.

use crate::common::*;

const BLUR: &str = "#version 450
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 colour;
layout(binding = 0) uniform sampler2D albedo;
vec4 tonemap(vec4 light) {
    return light / (light + 1.0);
}
void main() {
    vec4 glow = vec4(uv * 3.0, uv);
    vec4 blurred = textureLod(albedo, uv, 2.5);
    colour = tonemap(glow + blurred);
}";

/// A sandbox with `blur.spv`, and a test `./has` that wants each of its words in the assembly.
fn with_blur(glslang_flags: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("blur.frag", BLUR);
    let mut glslang = sandbox.command(tool("glslangValidator"));
    glslang
        .args(["-V", "blur.frag", "-o", "blur.spv"])
        .args(glslang_flags.split_whitespace())
        .run()
        .succeeds();
    let each = r#"for word; do [ "$word" = "$file" ] || echo "$text" | grep -qw -- "$word" || exit 1; done"#;
    sandbox.script(
        "has",
        &format!("for file; do :; done; text=$($DIS \"$file\")\n{each}"),
    );
    sandbox
}

#[track_caller]
fn assert_has_all(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no `{part}` in:\n{text}");
    }
}

#[test]
fn the_report_lists_a_module_with_inputs_outputs_and_names() {
    let sandbox = with_blur("");
    sandbox
        .run("blur.spv -o out.spv --report bug ./has OpImageSampleExplicitLod OpFDiv")
        .succeeds();
    assert!(sandbox.disassemble("bug/reduced.spv").contains("OpUndef"));
    let page = sandbox.text("bug/report.md");
    assert!(
        !page.contains("OpUndef") && !page.contains("OpUnreachable"),
        "{page}"
    );
    assert_has_all(
        &page,
        &[
            "%main = OpFunction",
            "OpLoad",
            "OpStore",
            "`reduced.glsl` reproduces",
            "textureLod(",
        ],
    );
    assert!(sandbox.is_valid("bug/readable.spv", "vulkan1.0"));
    sandbox
        .shell("cd bug && ./reproduce.sh readable.spv")
        .succeeds();

    sandbox
        .shell("cd bug && ./reproduce.sh near-miss.spv")
        .exits(1);
    assert!(sandbox.is_valid("bug/near-miss.spv", "vulkan1.0"));
    let diff = page
        .split("```diff\n")
        .nth(1)
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    assert!(
        diff.lines()
            .any(|line| line.starts_with('-') && line.contains("OpFDiv")),
        "{diff}"
    );
}

#[test]
fn the_readable_form_can_be_the_output_and_has_the_original_names_unless_scrubbed() {
    let sandbox = with_blur("");
    let test = "./has UniformConstant OpFunctionCall";
    sandbox
        .run(&format!("reduce blur.spv -o out.spvasm --readable {test}"))
        .succeeds();
    assert_has_all(&sandbox.text("out.spvasm"), &["%tonemap = OpFunction"]);
    let scrubbed = sandbox
        .run(&format!("blur.spv -o - --readable --scrub {test}"))
        .succeeds();
    sandbox.write("out.spv", scrubbed.stdout);
    let listing = sandbox.disassemble("out.spv");
    assert!(
        listing.contains("%f0 = OpFunction") && !listing.contains("tonemap"),
        "{listing}"
    );
}

#[test]
fn an_undefined_value_that_the_failure_needs_is_a_finding() {
    let sandbox = Sandbox::new();
    let module = include_str!("../common/discard.spvasm").replace("OpKill", "OpUnreachable");
    sandbox.assemble("in.spv", &module);
    let test = r#"'$DIS {} | grep -q OpUnreachable'"#;
    sandbox
        .run(&format!(
            "in.spv -o out.spv --report bug --json json {test}"
        ))
        .succeeds()
        .says("the failure needs");
    assert_has_all(
        &sandbox.text("bug/report.md"),
        &["**The failure needs a branch that can end in `OpUnreachable`**"],
    );
    assert_eq!(
        sandbox.json("json")["needs_undefined"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
}

#[test]
fn the_readable_form_keeps_the_interface_if_that_was_promised() {
    let sandbox = with_blur("");
    sandbox
        .run("blur.spv -o out.spv --readable --keep-interface ./has OpFDiv")
        .succeeds();
    let listing = sandbox.disassemble("out.spv");
    assert_eq!(listing.matches("OpVariable").count(), 3, "{listing}");
    assert!(!listing.contains("OpUndef"), "{listing}");
}

#[test]
fn source_lines_come_from_either_kind_of_debug_information_and_survive_inlining() {
    for flags in ["-g", "-gVS"] {
        let sandbox = with_blur(flags);
        let ran = sandbox.run(
            "blur.spv -o out.spv --report bug --json json ./has OpImageSampleExplicitLod OpFDiv",
        );
        let lines = [
            "blur.frag:6: return light / (light + 1.0);",
            "blur.frag:10: vec4 blurred = textureLod(albedo, uv, 2.5);",
        ];
        ran.succeeds()
            .says(lines[0])
            .says("from main, tonemap")
            .never_says("blur.frag:9");
        assert_has_all(&sandbox.text("bug/report.md"), &lines);
        assert_eq!(sandbox.json("json")["origins"][0]["lines"][0]["line"], 6);

        let ran = sandbox.run("blur.spv -o out.spv --scrub --report bug ./has OpFDiv");
        ran.succeeds().never_says("tonemap");
        let page = sandbox.text("bug/report.md");
        assert!(
            !page.contains("blur") && !page.contains("tonemap"),
            "{page}"
        );
    }
}

#[test]
fn a_triage_reports_the_same_and_owns_up_to_what_it_found_while_reducing() {
    let sandbox = with_blur("-g");
    let fail =
        |opcode, error| format!("./has {opcode} \"$1\" && {{ echo error: {error}; exit 1; }}\n");
    let body = fail("OpFDiv", "cannot divide") + &fail("OpTypeImage", "no images") + "exit 0";
    sandbox.script("compiler", &body);
    sandbox.shell("mkdir in; mv blur.spv in").succeeds();
    sandbox.run("triage in -o out -- ./compiler").exits(3);
    let page = |part: &str| {
        let buckets = sandbox.list("out/buckets");
        let bucket = buckets.iter().find(|name| name.contains(part)).unwrap();
        sandbox.text(&format!("out/buckets/{bucket}/report.md"))
    };
    assert_has_all(
        &page("divide"),
        &["blur.frag:6", "`readable.spv`", "is a copy of"],
    );
    assert_has_all(&page("images"), &["while another one was being reduced"]);
    assert!(!page("images").contains("is a copy of"));
}

#[test]
fn a_listing_is_shown_only_if_it_compiles_and_says_whether_it_reproduces() {
    let sandbox = with_blur("");
    let page_with = |translation: &str| {
        sandbox.script(
            "../spirv-cross",
            &format!("echo '#version 450'; echo '{translation}'"),
        );
        let mut spvmin = sandbox.spvmin("blur.spv -o out.spv --tools .. --report bug ./has OpFDiv");
        spvmin.run().succeeds();
        (
            sandbox.text("bug/report.md"),
            sandbox.has("bug/reduced.glsl"),
        )
    };
    let (page, has_file) = page_with("layout(location = 0) out float o; void main() { o = 1.0; }");
    assert!(
        has_file && page.contains("does **not** reproduce"),
        "{page}"
    );
    let (page, has_file) = page_with("void main() { nonsense; }");
    assert!(
        !has_file && page.contains("does not compile") && !page.contains("nonsense"),
        "{page}"
    );
    let (page, has_file) = page_with("void main() {}");
    assert!(!has_file && page.contains("has lost the code"), "{page}");
}

#[test]
fn a_module_from_hlsl_is_listed_as_hlsl_too() {
    let sandbox = with_blur("");
    sandbox
        .run("blur.spv -o out.spv --report bug ./has OpImageSampleExplicitLod")
        .succeeds();
    assert!(!sandbox.has("bug/reduced.hlsl"));
    let mut from_dxc = words(&sandbox.read("blur.spv"));
    from_dxc[2] = 14 << 16;
    sandbox.write("blur.spv", bytes(&from_dxc));
    sandbox
        .run("blur.spv -o out.spv --report bug ./has OpImageSampleExplicitLod")
        .succeeds();
    assert_has_all(
        &sandbox.text("bug/report.md"),
        &["`reduced.hlsl` reproduces", "float4"],
    );
}

#[test]
fn the_library_gives_the_readable_form_too() {
    let module = spvmin::Module::from_bytes(&with_blur("").read("blur.spv")).unwrap();
    let has = |bytes: &[u8], op: spirv::Op| opcodes(bytes).contains(&(op as u16));
    let mut options = spvmin::Options::default();
    for is_readable in [false, true] {
        options.readable = is_readable;
        let outcome = spvmin::reduce(
            &module,
            &|bytes: &[u8]| has(bytes, spirv::Op::FDiv),
            &options,
        );
        let bytes = outcome.unwrap().module.to_bytes();
        assert_eq!(has(&bytes, spirv::Op::Undef), !is_readable);
        assert_eq!(has(&bytes, spirv::Op::Store), is_readable);
    }
}
