//! `spvmin vulkan run`.

use crate::common::{Sandbox, bytes};

const DOUBLES: &str = "layout(local_size_x = 4) in;
    layout(set = 1, binding = 2) buffer B { uint b[]; }; layout(push_constant) uniform P { uint add; };
    void main() { b[gl_GlobalInvocationID.x] = b[gl_GlobalInvocationID.x] * 2 + add; }";

fn png(sandbox: &Sandbox, name: &str) -> ((u32, u32), Vec<u8>) {
    let mut reader = png::Decoder::new(std::io::Cursor::new(sandbox.read(name)))
        .read_info()
        .unwrap();
    let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
    reader.next_frame(&mut pixels).unwrap();
    (reader.info().size(), pixels)
}

#[test]
fn a_compute_shader_runs_on_files_and_stays_in_its_buffer() {
    let sandbox = Sandbox::new();
    sandbox.glsl("a.comp", DOUBLES);
    sandbox.write("data", bytes(&[1, 2, 3, 4, 5, 6]));
    sandbox.write("add", bytes(&[100]));
    let run = "run a.comp --input 1.2=data --input push=add --save out";
    assert!(sandbox.vulkan(run).succeeds().out().ends_with("  1.2\n"));
    assert_eq!(sandbox.integers("out/1.2.out"), [102, 104, 106, 108, 5, 6]);
    sandbox.vulkan(&format!("{run} --groups 5000")).succeeds();
    assert_eq!(
        sandbox.integers("out/1.2.out"),
        [102, 104, 106, 108, 110, 112]
    );
}

#[test]
fn the_seed_decides_the_inputs() {
    let sandbox = Sandbox::new();
    sandbox.glsl("a.comp", DOUBLES);
    let digest = |args: &str| {
        sandbox
            .vulkan(&format!("run a.comp {args}"))
            .succeeds()
            .out()
    };
    assert_eq!(digest("--seed 7"), digest("--seed 7"));
    assert_ne!(digest("--seed 7"), digest("--seed 8"));
    // The saved inputs come before the seed.
    assert_eq!(
        digest("--seed 7 --save out"),
        digest("--seed 8 --compare out")
    );
}

#[test]
fn seeded_numbers_suit_their_types() {
    let sandbox = Sandbox::new();
    let body = "struct S { float f; int i; uint u; }; layout(binding = 0) buffer B { S s[]; }; void main() { s[0].u = 0; }";
    sandbox.glsl("a.comp", body);
    sandbox
        .vulkan("run a.comp --buffer-size 1200 --save out")
        .succeeds();
    let words = sandbox.integers("out/0.0.in");
    let items: Vec<_> = words
        .chunks(3)
        .map(|item| (f32::from_bits(item[0]), item[1] as i32, item[2]))
        .collect();
    assert_eq!(items.len(), 100);
    assert!(
        items
            .iter()
            .all(|&(f, i, u)| f.abs() <= 1.0 && (-128..128).contains(&i) && u < 256)
    );
    assert!(items.iter().any(|&(f, i, u)| f < 0.0 && i < 0 && u > 0));
}

#[test]
fn a_fragment_shader_draws_a_png() {
    let sandbox = Sandbox::new();
    let body = "layout(location = 0) in vec2 uv; layout(location = 1) out vec4 color;
        void main() { if (gl_FragCoord.x > 1 && gl_FragCoord.y > 1) discard; color = vec4(uv.x, 2, -1, 1); gl_FragDepth = 0.5; }";
    sandbox.glsl("a.frag", body);
    sandbox.vulkan("run a.frag --size 2 --save out").succeeds();
    let pixels = [
        [64, 255, 0, 255],
        [191, 255, 0, 255],
        [64, 255, 0, 255],
        [0; 4],
    ]
    .concat();
    assert_eq!(png(&sandbox, "out/color1.png"), ((2, 2), pixels));
    assert_eq!(
        sandbox.floats("out/color1.out")[..4],
        [0.25, 2.0, -1.0, 1.0]
    );
    assert_eq!(sandbox.floats("out/depth.out"), [0.5, 0.5, 0.5, 0.0]);
}

#[test]
fn a_png_fills_a_texture() {
    let sandbox = Sandbox::new();
    sandbox.glsl(
        "paint.frag",
        "layout(location = 0) out vec4 c; void main() { c = gl_FragCoord.xyxw / 4; }",
    );
    let copy = "layout(binding = 3) uniform sampler2D t; layout(location = 0) out vec4 c;
        void main() { c = texelFetch(t, ivec2(gl_FragCoord.xy), 0); }";
    sandbox.glsl("copy.frag", copy);
    sandbox
        .vulkan("run paint.frag --size 3 --save first")
        .succeeds();
    sandbox
        .vulkan("run copy.frag --size 3 --input 0.3=first/color0.png --save second")
        .succeeds();
    assert_eq!(
        png(&sandbox, "first/color0.png"),
        png(&sandbox, "second/color0.png")
    );
    sandbox.write("bad.png", "text");
    sandbox
        .vulkan("run copy.frag --input 0.3=bad.png")
        .exits(2)
        .says("input 0.3: not a PNG");
    sandbox
        .vulkan("run copy.frag --input 0.3=in.spv")
        .exits(2)
        .says("take 4096 bytes");
}

#[test]
fn every_kind_of_descriptor_is_filled() {
    let sandbox = Sandbox::new();
    let body = "layout(binding = 0) uniform U { layout(row_major) mat2x3 m; } u[2];
        layout(binding = 1) uniform samplerCubeArray cubes; layout(binding = 2) uniform usampler3D volume;
        layout(binding = 3) uniform texture2D depths; layout(binding = 4) uniform samplerShadow shadow;
        layout(binding = 5) uniform samplerBuffer texels; layout(binding = 6, r32ui) uniform uimageBuffer counts;
        layout(binding = 7, rgba16f) uniform image1DArray rows;
        layout(input_attachment_index = 0, binding = 8) uniform subpassInput last;
        layout(location = 0) out vec4 a; layout(location = 1) out vec4 b;
        float lit(texture2D t) { return texture(sampler2DShadow(t, shadow), vec3(0.5, 0.5, -1)); }
        void main() {
            a = vec4(u[1].m[1].z, texture(cubes, vec4(1)).x, texture(volume, vec3(0.9)).x, lit(depths));
            b = vec4(texelFetch(texels, 9).x, imageLoad(rows, ivec2(0, 1)).x, subpassLoad(last).x, 1);
            imageAtomicAdd(counts, 0, 1);
            imageStore(rows, ivec2(0), vec4(1));
        }";
    sandbox.glsl("a.frag", body);
    let out = sandbox
        .vulkan("run a.frag --size 4 --save out")
        .succeeds()
        .out();
    assert_eq!(
        Vec::from_iter(out.lines().map(|line| &line[18..])),
        ["0.6", "0.7", "color0", "color1"]
    );
    let (a, b) = (
        sandbox.floats("out/color0.out"),
        sandbox.floats("out/color1.out"),
    );
    assert!(
        a[..4].iter().chain(&b[..4]).all(|&value| value != 0.0),
        "{a:?} {b:?}"
    );
    assert_eq!(
        (a[0], b[0]),
        (
            sandbox.floats("out/0.0.1.in")[9],
            sandbox.floats("out/0.5.in")[36]
        )
    );
    assert_eq!(b[2], sandbox.floats("out/0.8.in")[0]);
    assert_eq!(
        sandbox.integers("out/0.6.out")[0],
        sandbox.integers("out/0.6.in")[0] + 16
    );
    assert_eq!(png(&sandbox, "out/0.7.png").1[..4], [255; 4]);
}

#[test]
fn the_tolerance_is_for_floats_alone() {
    let sandbox = Sandbox::new();
    let run = |code: &str, args: &str| {
        sandbox.glsl(
            "a.comp",
            &format!(
                "layout(binding = 0) buffer B {{ uint u; float f; }}; void main() {{ {code} }}"
            ),
        );
        sandbox.vulkan(&format!("run a.comp {args}"))
    };
    run("u = 1000000; f = 1000;", "--save out").succeeds();
    run("u = 1000000; f = 1000.5;", "--compare out").succeeds();
    run("u = 1000000; f = 1000.5;", "--compare out --tolerance 0")
        .exits(4)
        .says("byte 4 was 1000, and is 1000.5");
    run("u = 1000000; f = 1002;", "--compare out").exits(4);
    run("u = 1000000; f = 1.0 / 0.0;", "--compare out").exits(4);
    run("u = 1000001; f = 1000;", "--compare out")
        .exits(4)
        .says("0.0 differs: the number at byte 0");
    run("f = uintBitsToFloat(0x7fc00000u + u % 2);", "--save nan").succeeds();
    run("f = uintBitsToFloat(0x7fc00100u + u % 2);", "--compare nan").succeeds();
}

#[test]
fn a_buffer_that_one_module_lacks_differs_only_if_it_is_written() {
    let sandbox = Sandbox::new();
    for (name, code) in [
        ("none.comp", ""),
        ("reads.comp", "uint x = u;"),
        ("writes.comp", "u++;"),
    ] {
        sandbox.glsl(
            name,
            &format!("layout(binding = 0) buffer B {{ uint u; }}; void main() {{ {code} }}"),
        );
    }
    for (other, status) in [("reads.comp", 0), ("writes.comp", 4)] {
        for (first, second) in [("none.comp", other), (other, "none.comp")] {
            sandbox
                .vulkan(&format!("run {first} --save out"))
                .succeeds();
            sandbox
                .vulkan(&format!("run {second} --compare out"))
                .exits(status);
        }
    }
}

#[test]
fn what_cannot_be_run_is_explained() {
    let sandbox = Sandbox::new();
    sandbox.glsl("a.comp", DOUBLES);
    sandbox.corpus("terrain.tesc.spv");
    for (args, cause) in [
        (
            "terrain.tesc.spv",
            "only a compute, fragment or vertex shader",
        ),
        (
            "a.comp --input 0.0=in.spv",
            "no input `0.0`; it uses: 1.2, push",
        ),
        ("a.comp --input 1.2=absent", "cannot read absent"),
        ("a.comp --compare absent", "absent holds no saved run"),
        ("a.comp --groups 1,4000000000", "the most workgroups"),
        ("a.comp --groups 1,0", "one to three numbers"),
        (
            "a.comp --buffer-size 18446744073709551615",
            "more than the limit",
        ),
    ] {
        sandbox.vulkan(&format!("run {args}")).exits(2).says(cause);
    }
}
