//! Test scripts under `spvmin interpret`, `vulkan check` and `vulkan run`.

use crate::common::{Run, Sandbox};

/// Its `RUN` is on line 14, and what follows starts on line 15.
fn compute(code: &str, rest: &str) -> String {
    format!(
        "#!amber
SHADER compute s GLSL
#version 450
layout(binding = 0) buffer U {{ uint u[]; }}; layout(binding = 1) buffer F {{ float f[]; }};
void main() {{ uint i = gl_WorkGroupID.x; {code} }}
END
BUFFER u DATA_TYPE uint32 SIZE 4 SERIES_FROM 1 INC_BY 1
BUFFER f DATA_TYPE float DATA 0.5 2 0x3 -4.0 END
PIPELINE compute p
  ATTACH s
  BIND BUFFER u AS storage DESCRIPTOR_SET 0 BINDING 0
  BIND BUFFER f AS storage DESCRIPTOR_SET 0 BINDING 1
END
RUN p 2 1 1
{rest}
"
    )
}

/// A script with a module in assembly that does nothing, and these lines from line 15 on.
fn idle(rest: &str) -> String {
    format!(
        "#!amber
SHADER compute s SPIRV-ASM
OpCapability Shader
OpMemoryModel Logical GLSL450
OpEntryPoint GLCompute %main \"main\"
OpExecutionMode %main LocalSize 1 1 1
%void = OpTypeVoid
%type = OpTypeFunction %void
%main = OpFunction %void None %type
%start = OpLabel
OpReturn
OpFunctionEnd
END

{rest}
"
    )
}

#[test]
fn expectations_decide_the_status() {
    let sandbox = Sandbox::new();
    let right = "REPEAT 2\n RUN p 1 1 1\nEND
        BUFFER copy DATA_TYPE uint32 SIZE 4 FILL 0\nCOPY u TO copy\nEXPECT u EQ_BUFFER copy
        EXPECT u IDX 0 EQ 27 6 \\\n 3 # untouched\nEXPECT u IDX 4 GT 5\nEXPECT u IDX 12 NE 0
        EXPECT f IDX 8 TOLERANCE 1% EQ 3.02 -4.03";
    let text = compute("u[i] *= 3;", right);
    // The contents decide, however they are saved.
    let wide = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let bytes = Vec::from_iter(wide.encode_utf16().flat_map(u16::to_le_bytes));
    sandbox.write("right.txt", bytes);
    let ran = sandbox.run("interpret right.txt").succeeds();
    assert_eq!(ran.out(), "5 of 5 expectations hold\n");
    sandbox.vulkan("check right.txt").succeeds();
    sandbox.vulkan("run right.txt").succeeds();
    let seeded = sandbox.run("interpret right.txt --seed 3");
    seeded.exits(2).says("cannot have --seed 3");

    sandbox.write(
        "wrong.amber",
        compute("u[i] *= 3;", "EXPECT u IDX 0 EQ 3 7"),
    );
    let message = "wrong.amber: line 15: u at byte 4: expected 7, actual 6";
    sandbox.run("interpret wrong.amber").exits(4).says(message);
    let ran = sandbox.vulkan("check wrong.amber").exits(4).says(message);
    ran.says("may expect more than Vulkan promises");

    sandbox.write("race.amber", compute("u[0] = i;", "EXPECT u IDX 4 EQ 2"));
    let race = "line 14: the run is undefined: a data race";
    sandbox.run("interpret race.amber").exits(5).says(race);
    sandbox.vulkan("check race.amber").exits(5).says(race);
}

#[test]
fn what_is_not_known_neither_holds_nor_fails() {
    let sandbox = Sandbox::new();
    let interpret = |code: &str, rest: &str| {
        sandbox.write("t.amber", compute(code, rest));
        sandbox.run("interpret t.amber")
    };
    let sine = "f[i] = sin(f[i]);";
    let lines = "EXPECT f IDX 0 TOLERANCE 0.001 EQ 0.4794\nEXPECT f IDX 0 EQ 0.4795";
    let ran = interpret(sine, lines).succeeds();
    assert!(
        ran.out()
            .contains("2 of 2 expectations hold, 1 of them only for some")
    );
    interpret(sine, "EXPECT f IDX 0 GE 0.49")
        .exits(4)
        .says(" to 0.47");

    // The second run starts from ranges, so not even an absurd expectation is called wrong.
    let again = interpret(sine, "RUN p 1 1 1\nEXPECT f IDX 0 EQ 9.0").exits(2);
    again
        .says("line 15: it reads numbers that are not known exactly")
        .says("line 16");
    // It matters only if the run reads them.
    let apart = "f[i] = sin(float(u[i])); u[i] += 1;";
    interpret(apart, "RUN p 1 1 1\nEXPECT u IDX 0 EQ 3 3").succeeds();

    let ticket = "u[i + 1] = atomicAdd(u[0], 1);";
    let open = interpret(ticket, "EXPECT u IDX 0 EQ 3\nEXPECT u IDX 4 EQ 1").exits(2);
    open.says("line 16: u at byte 4: expected 1, actual unspecified")
        .never_says("line 15");
}

#[test]
fn a_faulty_driver_is_found_with_or_without_expectations() {
    let sandbox = Sandbox::with_mock_driver();
    let check = |name: &str| {
        let mut command = sandbox.spvmin(&format!("vulkan check {name}"));
        command.envs(sandbox.mock_settings("plain")).run()
    };
    let reverse = "u[i] = bitfieldReverse(u[i]);";
    sandbox.write("a.amber", compute(reverse, "EXPECT u IDX 0 EQ 0x80000000"));
    sandbox.write("b.amber", compute(reverse, ""));
    let failed = check("a.amber")
        .exits(4)
        .says("line 15")
        .says("OpBitReverse");
    assert_eq!(failed.log.matches("wrong result:").count(), 1);
    let out = failed.out();
    assert_eq!(out.lines().filter(|it| it.starts_with("on ")).count(), 1);
    check("b.amber").exits(4).says("OpBitReverse");
    sandbox.vulkan("check b.amber").succeeds();
    let robust = compute(reverse, "DEVICE_FEATURE robustBufferAccess");
    sandbox.write("c.amber", robust);
    check("c.amber").succeeds();

    sandbox.write(
        "d.amber",
        idle("PIPELINE compute p\nATTACH s\nEND\nRUN p 1 1 1"),
    );
    sandbox.vulkan("check d.amber").exits(2).says("not judged");
}

#[test]
fn buffers_are_laid_out_and_bound() {
    let sandbox = Sandbox::new();
    sandbox.write("numbers.txt", "# Two of them.\n7 0x10\n");
    sandbox.write("raw.bin", 5u32.to_le_bytes());
    let script = "#!amber
VIRTUAL_FILE sum.comp
#version 450
layout(constant_id = 2) const int K = 0;
layout(binding = 0) uniform U { mat2 m; }; layout(binding = 1) uniform V { int spaced[2]; };
layout(binding = 2) buffer I { uint x; } ins[2]; layout(binding = 3) buffer O { vec3 o[]; };
layout(push_constant) uniform P { uint a, b; };
void main() { o[1] = vec3(m[1][0] + spaced[1], ins[0].x + ins[1].x + b, K * o.length()); }
END
SHADER compute s GLSL TARGET_ENV spv1.3 VIRTUAL_FILE sum.comp
BUFFER m DATA_TYPE mat2x2<float> STD140 DATA 1 2 3 4 END
BUFFER spaced DATA_TYPE int32[] STD140 DATA 10 20 END
BUFFER series DATA_TYPE uint32 SIZE 256 SERIES_FROM 0 INC_BY 2
BUFFER raw DATA_TYPE uint32 SIZE 1 FILE BINARY raw.bin
BUFFER text DATA_TYPE uint32 SIZE 2 FILE TEXT numbers.txt
BUFFER o DATA_TYPE vec3<float> SIZE 4 FILL 9.0
PIPELINE compute parent
  ATTACH s
  BIND BUFFER m AS uniform DESCRIPTOR_SET 0 BINDING 0
  BIND BUFFER spaced AS uniform DESCRIPTOR_SET 0 BINDING 1
  BIND BUFFER_ARRAY raw series AS storage_dynamic DESCRIPTOR_SET 0 BINDING 2 OFFSET 0 256 DESCRIPTOR_OFFSET 0 256
  BIND BUFFER text AS push_constant
END
DERIVE_PIPELINE p FROM parent
  ATTACH s SPECIALIZE 2 AS int32 -3
  BIND BUFFER o AS storage DESCRIPTOR_SET 0 BINDING 3 DESCRIPTOR_RANGE 32
END
RUN p 1 1 1
EXPECT o IDX 0 EQ 9 9 9 23 277 -6 9 9 9
";
    sandbox.write("t.amber", script);
    sandbox.run("interpret t.amber").succeeds();
    sandbox.vulkan("check t.amber").succeeds();
}

#[test]
fn draws_and_textures() {
    let sandbox = Sandbox::new();
    let script = "#!amber
SHADER vertex v PASSTHROUGH
SHADER fragment f GLSL
#version 450
layout(binding = 0) uniform sampler2D picture; layout(location = 0) out vec4 color;
void main() { color = texture(picture, vec2(0.75, 0.5)); }
END
IMAGE picture FORMAT R8G8B8A8_UNORM DIM_2D WIDTH 2 HEIGHT 1 DATA 0 0 0 0 255 0 0 255 END
SAMPLER nearest
BUFFER corners DATA_TYPE vec2<float> DATA 0 0 1 0 0 1 1 1 END
BUFFER order DATA_TYPE uint32 DATA 3 1 0 2 END
BUFFER frame FORMAT B8G8R8A8_UNORM
BUFFER before FORMAT B8G8R8A8_UNORM
PIPELINE graphics p
  ATTACH v
  ATTACH f
  BIND BUFFER picture AS combined_image_sampler SAMPLER nearest DESCRIPTOR_SET 0 BINDING 0
  BIND BUFFER frame AS color LOCATION 0
  VERTEX_DATA corners LOCATION 0
  INDEX_DATA order
  FRAMEBUFFER_SIZE 8 4
END
CLEAR_COLOR p 0 0 255 255
CLEAR p
RUN p DRAW_RECT POS 0 0 SIZE 4 2
COPY frame TO before
RUN p DRAW_ARRAY AS TRIANGLE_FAN INDEXED
RUN p DRAW_GRID POS 0 2 SIZE 2 2 CELLS 2 1
EXPECT frame IDX 0 0 SIZE 4 2 EQ_RGBA 255 0 0 255
EXPECT frame IDX 4 0 SIZE 4 2 EQ_RGB 0 0 255
EXPECT frame IDX 4 2 SIZE 4 2 EQ_RGB 255 0 0
EXPECT frame IDX 0 2 SIZE 2 2 EQ_RGB 255 0 0
EXPECT frame RMSE_BUFFER before TOLERANCE 111
EXPECT frame EQ_HISTOGRAM_EMD_BUFFER before TOLERANCE 0.38
";
    sandbox.write("t.amber", script);
    sandbox.run("interpret t.amber").succeeds();
    sandbox.vulkan("check t.amber").succeeds();
    let stricter = script.replace("111", "109").replace("0.38", "0.37");
    sandbox.write("t.amber", stricter.replace("SIZE 2 2 EQ", "SIZE 3 2 EQ"));
    let ran = sandbox.run("interpret t.amber").exits(4);
    ran.says("line 32: frame at pixel 2, 2")
        .says("line 33: the root mean")
        .says("line 34: the earth");
}

#[test]
fn vkrunners_format() {
    let sandbox = Sandbox::new();
    let script = "# A test.
[require]
vulkan 1.1.0
fbsize 4 4

[compute shader]
#version 450
layout(binding = 0) uniform U { int spaced[2]; }; layout(set = 1, binding = 2) buffer O { int o[]; };
layout(push_constant) uniform P { vec2 p; };
void main() { o[gl_WorkGroupID.x] += spaced[1] + int(p.y) + o.length(); }

[vertex shader passthrough]

[fragment shader]
#version 450
layout(location = 0) out vec4 color; void main() { color = vec4(0, 1, 0, 1); }

[test]
ubo 0 subdata int 0 10 20
ssbo 1:2 12
ssbo 1:2 subdata ivec2 0 100 200
push vec2 0 0.5 5.0
compute 2 1 1
probe ssbo int 1:2 0 == 128 228 0
clear color 1 0 0 1
clear
draw rect -1 -1 1 2
relative probe rect rgb (0, 0, 0.5, 1) (0, 1, 0)
probe rgba (3, 3) (1, 0, 0, 1)
";
    sandbox.write("t.shader_test", script);
    sandbox.run("interpret t.shader_test").succeeds();
    sandbox.vulkan("check t.shader_test").succeeds();
    sandbox.write("t.shader_test", script.replace("228", "229"));
    sandbox
        .run("interpret t.shader_test")
        .exits(4)
        .says("line 24");
    let several = sandbox.run("apply t.shader_test -o out.spv");
    several.fails_with("has the shaders fragment, compute");
}

#[test]
fn pointers_are_compared_and_subtracted() {
    let sandbox = Sandbox::new();
    let script = "[require]
vulkan 1.2.0
[compute shader spirv]
OpCapability Shader
OpCapability VariablePointers
OpMemoryModel Logical GLSL450
OpEntryPoint GLCompute %main \"main\" %a %b
OpExecutionMode %main LocalSize 1 1 1
OpDecorate %array ArrayStride 4 OpDecorate %to_int ArrayStride 4
OpDecorate %block Block OpMemberDecorate %block 0 Offset 0
OpDecorate %a DescriptorSet 0 OpDecorate %a Binding 0 OpDecorate %b DescriptorSet 0 OpDecorate %b Binding 1
%void = OpTypeVoid %type = OpTypeFunction %void %bool = OpTypeBool %int = OpTypeInt 32 1
%zero = OpConstant %int 0 %three = OpConstant %int 3
%array = OpTypeRuntimeArray %int %block = OpTypeStruct %array
%to_block = OpTypePointer StorageBuffer %block %to_int = OpTypePointer StorageBuffer %int
%a = OpVariable %to_block StorageBuffer %b = OpVariable %to_block StorageBuffer
%main = OpFunction %void None %type %start = OpLabel
%a0 = OpAccessChain %to_int %a %zero %zero %a3 = OpAccessChain %to_int %a %zero %three
%b0 = OpAccessChain %to_int %b %zero %zero
%distance = OpPtrDiff %int %a0 %a3 OpStore %a0 %distance
%same = OpPtrEqual %bool %a0 %b0 %chosen = OpSelect %int %same %zero %three OpStore %b0 %chosen
OpReturn OpFunctionEnd
[test]
ssbo 0 16
ssbo 1 4
compute 1 1 1
probe ssbo int 0 0 == -3
probe ssbo int 1 0 == 3
";
    sandbox.write("t.shader_test", script);
    sandbox.run("interpret t.shader_test").succeeds();
}

#[test]
fn workgroup_blocks_overlap() {
    let sandbox = Sandbox::new();
    let script = "[require]
vulkan 1.2.0
[compute shader]
#version 450
#extension GL_EXT_shared_memory_block : require
shared A { uint all[8]; }; shared B { uint first; uvec2 pair; };
layout(binding = 0) buffer O { uint o[]; };
void main() { for (int i = 0; i < 8; i++) all[i] = 10 + i; pair = uvec2(1, first); o[0] = all[1]; o[1] = all[2]; o[2] = all[3]; }
[test]
ssbo 0 12
compute 1 1 1
probe ssbo uint 0 0 == 11 1 10
";
    sandbox.write("t.shader_test", script);
    sandbox.run("interpret t.shader_test").succeeds();
    sandbox.write("t.shader_test", script.replace("uvec2 pair", "vec2 pair"));
    let mixed = sandbox.run("interpret t.shader_test");
    mixed.exits(2).says("numbers of different types");
}

#[test]
fn multisampled_images_are_interpreted_and_kept_from_devices() {
    let sandbox = Sandbox::new();
    let script = "#!amber
DEVICE_FEATURE shaderStorageImageMultisample
SHADER compute s GLSL
#version 450
layout(binding = 0, r32i) uniform iimage2DMSArray m; layout(binding = 1) buffer O { int o[]; };
void main() {
  for (int s = -1; s < 6; s++) for (int layer = 0; layer < 2; layer++)
    imageStore(m, ivec3(1, 0, layer), s, ivec4(10 * s + layer));
  o[0] = imageSamples(m);
  o[1] = imageAtomicAdd(m, ivec3(1, 0, 1), 2, 100);
  for (int s = 0; s < 4; s++) o[2 + s] = imageLoad(m, ivec3(1, 0, 1), s).x;
  o[6] = imageLoad(m, ivec3(1, 0, 0), 3).x;
}
END
IMAGE m FORMAT R32_SINT DIM_2D WIDTH 2 HEIGHT 1 LAYERS 2 SAMPLES 4
BUFFER o DATA_TYPE int32 SIZE 7 FILL 0
PIPELINE compute p
  ATTACH s
  BIND BUFFER m AS storage_image DESCRIPTOR_SET 0 BINDING 0
  BIND BUFFER o AS storage DESCRIPTOR_SET 0 BINDING 1
END
RUN p 1 1 1
EXPECT o IDX 0 EQ 4 21 1 11 121 31 30
";
    sandbox.write("t.amber", script);
    sandbox.run("interpret t.amber").succeeds();
    let on_device = sandbox.vulkan("check t.amber");
    on_device
        .exits(2)
        .says("multisampled image is not supported");
    for (old, new, status, message) in [
        ("0), 3)", "0), 4)", 5, "the run is undefined"),
        ("(1, 0, 0), 3)", "(0, 0, 0), 3)", 2, "cannot be judged"),
        ("SAMPLES 4", "SAMPLES 1", 2, "is given one sample"),
        ("SAMPLES 4", "SAMPLES 3", 2, "a power of two"),
        ("EXPECT o", "EXPECT m", 2, "checking the multisampled image"),
    ] {
        sandbox.write("t.amber", script.replace(old, new));
        sandbox.run("interpret t.amber").exits(status).says(message);
    }
}

#[test]
fn a_script_is_a_module_where_one_is_needed() {
    let sandbox = Sandbox::new();
    sandbox.write("t.amber", idle("SHADER vertex v PASSTHROUGH"));
    sandbox.run("apply t.amber -o a.spv").succeeds();
    sandbox.vulkan("compile t.amber").succeeds();
    let bytes = Vec::from_iter(sandbox.read("a.spv").iter().map(|it| format!("{it:#04x}")));
    let hex = format!("SPIRV-HEX\n{}END", bytes.join(" "));
    for shader in [&hex, "SPIRV-BIN FILE a.spv"] {
        sandbox.write("t.amber", format!("#!amber\nSHADER compute s {shader}\n"));
        sandbox.run("apply t.amber -o b.spv").succeeds();
        assert_eq!(sandbox.read("b.spv"), sandbox.read("a.spv"));
    }
}

#[test]
fn what_cannot_be_done_is_refused_with_its_line() {
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path("own")).unwrap();
    sandbox.write("private.bin", "1234");
    std::os::unix::fs::symlink("../private.bin", sandbox.path("own/link.bin")).unwrap();
    let file = "BUFFER b DATA_TYPE uint8 SIZE 4 FILE BINARY";
    let outside = "only plain files in or under its own folder";
    let whole_path = format!("{file} {}", sandbox.path("private.bin").display());
    for (lines, line, cause) in [
        (
            "SHADER geometry g GLSL\nEND",
            2,
            "geometry shaders are not supported",
        ),
        (
            "SHADER compute s GLSL\n#version 450",
            2,
            "its END is missing",
        ),
        (
            "SHADER compute s GLSL\n#version 450\nnonsense\nEND",
            2,
            "glslang",
        ),
        (
            "SHADER compute s GLSL\n# /**/ inc\\\nlude \"x\"\nEND",
            2,
            "#include is not supported",
        ),
        ("PIPELINE graphics p\n\nBLEND", 4, "BLEND is not supported"),
        ("RUN nothing 1 1 1", 2, "there is no pipeline `nothing`"),
        (
            "BUFFER b DATA_TYPE int32 DATA\n1\n2.5\nEND",
            4,
            "`2.5` is not an integer",
        ),
        (
            "BUFFER b DATA_TYPE vec4<double> SIZE 4000000000 FILL 0",
            2,
            "the limit of 1024 MiB",
        ),
        (
            "IMAGE i FORMAT R8_UINT WIDTH 4000000000 HEIGHT 4000000000 DEPTH 9",
            2,
            "the limit",
        ),
        (
            "BUFFER b DATA_TYPE uint8 DATA 1 END\nEXPECT b IDX 0 EQ 1 1",
            3,
            "past the end of b",
        ),
        (
            "BUFFER b DATA_TYPE uint8 DATA 1 END\nREPEAT 999999999999\nCOPY b TO b\nEND",
            3,
            "the limit",
        ),
        (&format!("{file} ../private.bin"), 2, outside),
        (&format!("{file} link.bin"), 2, outside),
        (&whole_path, 2, outside),
    ] {
        sandbox.write("own/t.amber", format!("#!amber\n{lines}\n"));
        let ran = sandbox.run("interpret own/t.amber").exits(2);
        ran.says(&format!("own/t.amber: line {line}: ")).says(cause);
    }
}
