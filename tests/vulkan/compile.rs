//! `spvmin vulkan devices` and `spvmin vulkan compile`.

use crate::common::{Run, SPVMIN, Sandbox};

/// Every shape of varying, as a list of declarations with this qualifier and this suffix.
fn varyings(qualifier: &str, suffix: &str) -> String {
    let direction = qualifier.trim_start_matches("flat ");
    format!(
        "struct Pair {{ vec2 a; int b[2]; }};
        layout(location = 0) {qualifier} vec2 low{suffix};
        layout(location = 0, component = 2) {qualifier} float high{suffix};
        layout(location = 1) {qualifier} mat2x3 matrix{suffix};
        layout(location = 3) {qualifier} Pair pair{suffix};
        layout(location = 6) {qualifier} dvec3 wide{suffix};
        {direction} Block {{ layout(location = 9) flat uvec2 x; layout(location = 11) vec4 y; }} block{suffix};"
    )
}

fn sum(at: &str) -> String {
    format!(
        "vec4(low{at}.x + high{at} + matrix{at}[1].z + pair{at}.b[1] + wide{at}.z + block{at}.x.y)"
    )
}

#[test]
fn devices_are_listed_and_chosen() {
    let sandbox = Sandbox::new();
    assert!(
        sandbox
            .vulkan("devices")
            .succeeds()
            .out()
            .starts_with("0  llvmpipe")
    );
    for device in ["0", "LLVMpipe", "mesa"] {
        assert!(
            sandbox
                .vulkan(&format!("compile in.spv --device {device}"))
                .succeeds()
                .out()
                .contains("on llvmpipe")
        );
    }
    for device in ["1", "voodoo"] {
        sandbox
            .vulkan(&format!("compile in.spv --device {device}"))
            .exits(2)
            .says(&format!("no device `{device}`"));
    }
}

#[test]
fn without_a_driver_only_vulkan_fails() {
    let sandbox = Sandbox::new();
    let run = |args| {
        sandbox
            .on_lavapipe(SPVMIN, args)
            .env("VK_ICD_FILENAMES", sandbox.path("none.json"))
            .run()
    };
    run("vulkan compile in.spv").exits(2).says("no Vulkan d");
    run("apply in.spv -o copy.spv").succeeds();
}

#[test]
fn each_stage_builds_alone() {
    let sandbox = Sandbox::new();
    let (arrays, from_arrays) = (varyings("in", "[]"), sum("[0]"));
    let vertex = varyings("out", "")
        + "layout(location = 0) in mat3 m; layout(location = 5) in ivec2 i; layout(location = 6) in uint u[2];
        void main() { low = m[1].xy; pair.b[1] = i.y; block.x.y = u[1]; gl_Position = vec4(m[0], 1); }";
    let control = format!(
        "layout(vertices = 4) out; {arrays}
        layout(location = 0) out vec4 each[]; layout(location = 1) patch out Patch {{ vec4 all; }};
        void main() {{ each[gl_InvocationID] = all = {from_arrays}; }}"
    );
    let evaluation = format!(
        "layout(quads, fractional_odd_spacing) in; {arrays} layout(location = 12) patch in vec4 all[2];
        layout(location = 0) out vec4 color; void main() {{ gl_Position = color = all[1] + {from_arrays}; }}"
    );
    let geometry = format!(
        "layout(lines_adjacency) in; layout(line_strip, max_vertices = 2) out; {arrays}
        layout(location = 2) out vec4 color; void main() {{ color = {from_arrays}; EmitVertex(); }}"
    );
    let fragment = format!(
        "{} layout(location = 0) out vec4 color; layout(location = 2) out uvec2 id;
        layout(input_attachment_index = 1, binding = 0) uniform isubpassInput last;
        void main() {{ color = {}; id = subpassLoad(last).xy; gl_FragDepth = high; }}",
        varyings("flat in", ""),
        sum("")
    );
    let stages = [
        ("a.vert", "vertex", vertex),
        ("a.tesc", "tessellation control", control),
        ("a.tese", "tessellation evaluation", evaluation),
        ("a.geom", "geometry", geometry),
        ("a.frag", "fragment", fragment),
        ("a.comp", "compute", "void main() {}".into()),
    ];
    for (file, stage, body) in stages {
        sandbox.glsl(file, &body);
        let out = sandbox.vulkan(&format!("compile {file}")).succeeds().out();
        assert!(
            out.starts_with(&format!("built the {stage} shader `main`")),
            "{out}"
        );
    }
}

#[test]
fn the_corpora_build() {
    let sandbox = Sandbox::new();
    for name in [
        "cascades.geom",
        "histogram.comp",
        "lighting.frag",
        "raymarch.frag",
        "skinning.vert",
        "terrain.tesc",
    ] {
        sandbox.corpus(&format!("{name}.spv"));
        sandbox
            .vulkan(&format!("compile {name}.spv --robust"))
            .succeeds();
    }
}

#[test]
fn with_replaces_a_generated_stage() {
    let sandbox = Sandbox::new();
    let fragment =
        "layout(location = 3) in vec4 a; layout(location = 0) out vec4 b; void main() { b = a; }";
    sandbox.glsl("a.frag", fragment);
    sandbox.glsl(
        "fits.vert",
        "layout(location = 3) out vec4 a; void main() { gl_Position = a = vec4(1); }",
    );
    sandbox.glsl(
        "misfit.vert",
        "layout(location = 3) out ivec4 a; void main() { a = ivec4(1); }",
    );
    sandbox.glsl("a.comp", "void main() {}");
    sandbox.vulkan("compile a.frag --with fits.vert").succeeds();
    // This shows that the stage reaches the pipeline, and that the layers are watching.
    assert!(
        sandbox
            .under_layers("compile a.frag --with misfit.vert")
            .out()
            .contains("Validation Error")
    );
    sandbox
        .vulkan("compile a.frag --with a.frag")
        .exits(2)
        .says("a.frag has no stage that the pipeline");
    sandbox
        .vulkan("compile a.comp --with a.frag")
        .exits(2)
        .says("a compute pipeline has no other stages");
}

#[test]
fn entry_chooses_among_entry_points() {
    let sandbox = Sandbox::new();
    sandbox.corpus("entry_points.spvasm");
    assert_eq!(
        sandbox
            .vulkan("compile entry_points.spvasm")
            .succeeds()
            .out()
            .lines()
            .count(),
        4
    );
    let out = sandbox
        .vulkan("compile entry_points.spvasm --entry bake")
        .succeeds()
        .out();
    assert!(
        out.starts_with("built the compute shader `bake`") && out.lines().count() == 1,
        "{out}"
    );
    sandbox
        .vulkan("compile entry_points.spvasm --entry fry")
        .exits(2)
        .says("no entry point `fry`")
        .says("bake_again");
}

/// A compute shader with more declarations and code.
fn compute(declarations: &str, code: &str) -> String {
    format!(
        "OpCapability Shader\n{declarations}\nOpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main \"main\"\nOpExecutionMode %main LocalSize 1 1 1
        %void = OpTypeVoid\n%fn = OpTypeFunction %void
        %main = OpFunction %void None %fn\n%entry = OpLabel\n{code}\nOpReturn\nOpFunctionEnd"
    )
}

#[test]
fn what_the_device_lacks_is_named_unless_forced() {
    let sandbox = Sandbox::new();
    let declarations = "OpCapability ImageReadWriteLodAMD
        OpExtension \"SPV_AMD_shader_image_load_store_lod\"";
    sandbox.assemble("a.spv", &compute(declarations, ""));
    for command in ["compile", "run"] {
        let ran = sandbox
            .vulkan(&format!("{command} a.spv"))
            .exits(2)
            .says("capability ImageReadWriteLodAMD;");
        ran.says("extension SPV_AMD_shader_image_load_store_lod")
            .says("--force");
        sandbox
            .unchecked(&format!("{command} a.spv --force"))
            .succeeds();
    }
}

#[test]
fn a_descriptor_heap_is_not_given_a_layout() {
    let sandbox = Sandbox::new();
    let declarations = "OpExtension \"SPV_EXT_descriptor_heap\"";
    sandbox.assemble("a.spv", &compute(declarations, ""));
    sandbox
        .vulkan("compile a.spv")
        .exits(2)
        .says("builds no pipeline");
}

#[test]
fn limits_are_checked_with_specialization_defaults() {
    let sandbox = Sandbox::new();
    let body = "layout(constant_id = 0) const int N = 5000; layout(push_constant) uniform P { vec4 p[N * 2]; };
        shared vec4 big[N * 4]; layout(set = 40, binding = 0) buffer B { vec4 b; }; void main() { b = big[1] = p[0]; }";
    sandbox.glsl("a.comp", body);
    let ran = sandbox
        .vulkan("compile a.comp")
        .exits(2)
        .says("41 descriptor sets");
    ran.says("160000 bytes of push constants")
        .says("320000 bytes of shared memory");
}

#[test]
fn an_hlsl_image_and_sampler_share_a_binding() {
    let sandbox = Sandbox::new();
    let hlsl = |other: &str, value: &str| {
        let text = format!(
            "Texture2D image : register(t0); SamplerState linearly : register(s0); {other}
            float4 main(float2 uv : TEXCOORD0) : SV_Target {{ return image.Sample(linearly, uv) + {value}; }}"
        );
        sandbox.glslang("a.frag", &text, &["-D", "-e", "main"]);
    };
    hlsl("", "0");
    sandbox.vulkan("compile a.frag").succeeds();
    sandbox.vulkan("run a.frag --save out").succeeds();
    assert!(
        sandbox
            .floats("out/color0.out")
            .iter()
            .any(|&value| value > 0.5)
    );
    hlsl("cbuffer Tint : register(b0) { float4 tint; };", "tint");
    sandbox
        .vulkan("run a.frag")
        .exits(2)
        .says("no one descriptor fits");
}

#[test]
fn statuses_tell_built_from_refused_from_not_tried() {
    let sandbox = Sandbox::new();
    sandbox.vulkan("compile in.spv").exits(0);
    // Mesa's front end reports a copy of a type as an error.
    sandbox.assemble("wrong.spv", &compute("", "%copy = OpCopyObject %void %fn"));
    sandbox
        .unchecked("compile wrong.spv")
        .exits(3)
        .says("the driver refused the pipeline: VK_ERROR_");
    sandbox
        .vulkan("compile absent.spv")
        .exits(2)
        .says("absent.spv");
    for (name, cause) in [
        ("kernel.spvasm", "execution model Kernel"),
        ("library.spvasm", "has no entry point"),
    ] {
        sandbox.corpus(name);
        sandbox
            .vulkan(&format!("compile {name}"))
            .exits(2)
            .says(cause);
    }
}

#[test]
fn a_big_endian_module_builds() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "big.spv",
        sandbox
            .integers("in.spv")
            .into_iter()
            .flat_map(u32::to_be_bytes)
            .collect::<Vec<_>>(),
    );
    sandbox.vulkan("compile big.spv").succeeds();
}
