//! What a shader runs on: the settings that a user gives, and those that spvmin finds.

use crate::common::{Run, Sandbox, tool};

const REDUCE: &str = "-o small.spv -j1 --wrong-result";
const TOOL: &str = "-- ./tool {} {out}";
const REVERSE: &str =
    "layout(binding = 0) buffer B { uint u; }; void main() { u = bitfieldReverse(u); }";
const LANES: &str = "#version 450
    #extension GL_KHR_shader_subgroup_arithmetic : require
    layout(local_size_x = 32) in; layout(binding = 0) buffer B { uint sums[]; };
    void main() { sums[gl_LocalInvocationIndex] = subgroupAdd(1u); }";

impl Sandbox {
    /// `tool` edits the assembly with `sed`.
    fn editing(edit: &str) -> Self {
        let sandbox = Self::new();
        let code = format!(r#""$DIS" --raw-id "$1" | sed '{edit}' | "$SPVMIN" apply - -o "$2""#);
        sandbox.script("tool", &code);
        sandbox
    }

    /// The options with which a reduction finds the tool's fault, which the first inputs do not show.
    /// They must show it on the input and on the result alike.
    #[track_caller]
    fn options_found_for(&self, name: &str) -> String {
        let plain = self.run(&format!("interpret {name} {TOOL}"));
        assert_ne!(plain.status.code(), Some(4), "{}", plain.log);
        let ran = self.run(&format!("{name} {REDUCE} --step-limit 12 {TOOL}"));
        let log = ran.succeeds().log;
        let rest = log
            .split_once("the wrong result shows with ")
            .expect(&log)
            .1;
        let options = rest.lines().next().unwrap();
        for module in [name, "small.spv"] {
            self.run(&format!("interpret {module} {options} {TOOL}"))
                .exits(4);
        }
        options.into()
    }
}

#[test]
fn specialization_reaches_the_interpreter_and_the_device() {
    let sandbox = Sandbox::new();
    let constants =
        "layout(constant_id = 0) const int N = 1; layout(constant_id = 1) const bool FAR = false;
        layout(constant_id = 2) const float F = 1;";
    let body = "layout(local_size_x_id = 3) in; layout(binding = 0) buffer B { int o[]; };
        void main() { int v[N + 1]; v[N] = FAR ? int(F) : 0; o[gl_LocalInvocationIndex] = v[N] * v.length(); }";
    sandbox.glsl("a.comp", &format!("{constants} {body}"));
    let spec = "--spec 0=4 --spec 1=true --spec 2=-3 --spec 3=2";
    let ran = sandbox.run(&format!("interpret a.comp --values {spec}"));
    assert_eq!(ran.succeeds().out(), "0.0 0 -15\n0.0 4 -15\n");
    sandbox.vulkan(&format!("check a.comp {spec}")).succeeds();
    sandbox
        .run(&format!("interpret a.comp --against a.comp {spec}"))
        .succeeds();

    let body = "void main() { gl_Position = vec4(F); }";
    sandbox.glsl("a.vert", &format!("{constants} {body}"));
    sandbox
        .vulkan("run a.vert --spec 2=8 --spec 9=1 --save out")
        .succeeds()
        .says("no specialization constant 9");
    assert_eq!(sandbox.floats("out/position.out")[0], 8.0);
}

#[test]
fn a_report_keeps_the_specialization() {
    let sandbox = Sandbox::with_mock_driver();
    let body = "layout(constant_id = 3) const int N = 0; layout(binding = 0) buffer B { uint u; };
        void main() { if (N * N == 1234321) u = bitfieldReverse(u); }";
    sandbox.glsl("a.comp", body);
    let args = format!("a.comp {REDUCE} --spec 3=1111 --pass strip-debug --report bug");
    sandbox.with_bug("plain", &args).succeeds();
    assert!(sandbox.text("bug/reproduce.sh").contains("3=1111"));
    let words = sandbox.text("bug/reduced.shader_test");
    assert!(
        words.split_whitespace().any(|word| word == "457"),
        "{words}"
    );
}

#[test]
fn specialization_opens_a_guard_for_a_driver_but_not_for_a_tool() {
    let sandbox = Sandbox::with_mock_driver();
    let body =
        "layout(constant_id = 3) const int MODE = 0; layout(binding = 0) buffer B { uint u; };
        void main() { u += 1; if (MODE == 2) u = bitfieldReverse(u); }";
    sandbox.glsl("a.comp", body);
    let reduce = format!("a.comp {REDUCE} --step-limit 1");
    sandbox.with_bug("plain", &reduce).succeeds().says("3=2");
    let freeze = format!(
        "'{}' --freeze-spec-const {{}} -o {{out}}",
        tool("spirv-opt").display()
    );
    sandbox
        .run(&format!("a.comp -o other.spv --wrong-result -- {freeze}"))
        .fails_with("shows no wrong result");
}

#[test]
fn a_subgroup_size_is_given_to_a_reduction_and_asked_of_a_device() {
    let sandbox = Sandbox::editing("s/OpGroupNonUniformIAdd/OpGroupNonUniformIMul/");
    sandbox.glslang("a.comp", LANES, &["--target-env", "vulkan1.1"]);
    sandbox
        .run(&format!("a.comp {REDUCE} --subgroup-size 1 {TOOL}"))
        .fails_with("shows no wrong result");
    sandbox
        .run(&format!(
            "a.comp {REDUCE} --step-limit 1 --subgroup-size 2 {TOOL}"
        ))
        .succeeds();
    sandbox
        .vulkan("check a.comp --subgroup-size 128")
        .exits(2)
        .says("subgroups of 128");
}

#[test]
fn a_device_with_several_subgroup_sizes_is_held_to_one_or_not_judged() {
    let sandbox = Sandbox::with_mock_driver();
    sandbox.glslang("a.comp", LANES, &["--target-env", "vulkan1.3"]);
    sandbox.glslang("old.comp", LANES, &["--target-env", "vulkan1.1"]);
    sandbox.with_bug("sized", "vulkan check a.comp").succeeds();
    sandbox
        .with_bug("varying", "vulkan check a.comp")
        .exits(2)
        .says("subgroups of any size");
    for args in ["vulkan check old.comp", "vulkan run a.comp"] {
        sandbox.with_bug("varying", args).succeeds();
    }
}

#[test]
fn robust_access_is_off_at_first_and_then_tried() {
    let sandbox = Sandbox::with_mock_driver();
    sandbox.glsl("a.comp", REVERSE);
    for (bug, without, with) in [("plain", 4, 0), ("robust", 0, 4)] {
        sandbox.with_bug(bug, "vulkan check a.comp").exits(without);
        sandbox
            .with_bug(bug, "vulkan check a.comp --robust")
            .exits(with);
    }
    sandbox
        .with_bug("robust", &format!("a.comp {REDUCE} --report bug"))
        .succeeds()
        .says("shows with --robust");
    assert!(sandbox.text("bug/reproduce.sh").contains("--robust"));
    let test = sandbox.text("bug/reduced.shader_test");
    assert!(test.contains("robustBufferAccess"), "{test}");
}

#[test]
fn a_plain_run_is_robust_only_if_it_may_leave_a_buffer() {
    let sandbox = Sandbox::with_mock_driver();
    for (index, is_robust) in [("u[0]", 0), ("u[0] + 100000", 1)] {
        let body = format!(
            "layout(binding = 0) buffer B {{ uint u[]; }}; void main() {{ u[{index}] = 1; }}"
        );
        sandbox.glsl("a.comp", &body);
        sandbox.with_bug("telling", "vulkan run a.comp").succeeds();
        let told = sandbox.text("told");
        assert!(told.contains(&format!("1000059000 {is_robust} ")), "{told}");
    }
}

#[test]
fn ranges_and_single_numbers_can_be_given() {
    let sandbox = Sandbox::new();
    let body = "layout(binding = 0) buffer B { int i[64]; uint u[64]; float f[64]; }; void main() { i[0] += 0; }";
    sandbox.glsl("a.comp", body);
    let options = "--integers -2..1 --floats 3..4 --set 0.0:4=-7,0xff,0.5 --set 0.0:99999=1";
    sandbox
        .vulkan(&format!("run a.comp {options} --save out"))
        .succeeds();
    let words = sandbox.integers("out/0.0.in");
    assert_eq!(words[1..4], [-7i32 as u32, 255, 0.5f32.to_bits()]);
    let ends = |part: &[u32]| {
        let signed = || part.iter().map(|&word| word as i32);
        (signed().min().unwrap(), signed().max().unwrap())
    };
    assert_eq!(
        [ends(&words[4..64]), ends(&words[64..128])],
        [(-2, 1), (0, 1)]
    );
    let floats = sandbox.floats("out/0.0.in");
    assert!(floats[128..192].iter().all(|x| (3.0..4.0).contains(x)));

    for bad in [
        "--integers 3..1",
        "--floats 0..inf",
        "--set 0.0=x",
        "--set 0.0=4294967296",
    ] {
        sandbox
            .run(&format!("interpret a.comp {bad}"))
            .exits(2)
            .says("expected");
    }
    sandbox
        .vulkan("run a.comp --set push=1")
        .exits(2)
        .says("uses no input `push`");
}

#[test]
fn sizes_are_found_that_fit_the_buffers() {
    let sandbox = Sandbox::editing("s/OpFMul/OpFAdd/");
    let body = "layout(local_size_x = 4) in; layout(push_constant) uniform P { uint rows, columns, planes; };
        layout(binding = 0) buffer A { float a[]; }; layout(binding = 1) buffer C { float c[]; };
        void main() {
            uint id = gl_LocalInvocationIndex;
            if (id < columns) c[id] = a[rows * columns * planes + id] * a[id];
        }";
    sandbox.glsl("a.comp", body);
    sandbox.run("interpret a.comp").exits(5);
    sandbox.options_found_for("a.comp");
}

#[test]
fn guards_are_opened_one_after_another() {
    let sandbox = Sandbox::editing("s/OpBitwiseXor/OpBitwiseAnd/");
    let body = "layout(binding = 1) uniform U { int mode, kind; float level; }; layout(binding = 0) buffer B { uint u; };
        void main() { u += 1; if (mode == 7000) { u += 2; if (level > 20.0) u ^= 0x100; } }";
    sandbox.glsl("a.comp", body);
    let options = sandbox.options_found_for("a.comp");
    assert!(options.contains("7000"), "{options}");
}

#[test]
fn a_guard_is_followed_through_a_struct_and_a_call() {
    let sandbox = Sandbox::editing("s/OpBitwiseXor/OpBitwiseAnd/");
    let body =
        "struct S { int unused[24], first, second; }; layout(push_constant) uniform P { S all; };
        layout(binding = 0) buffer B { uint u; };
        bool is_open(S s) { return s.first == 7000 && s.second == -900; }
        void main() { u += 1; if (is_open(all)) u ^= 0x100; }";
    sandbox.glsl("a.comp", body);
    let options = sandbox.options_found_for("a.comp");
    assert!(options.contains("7000,-900"), "{options}");
}

#[test]
fn floats_are_found_within_a_functions_domain() {
    let sandbox = Sandbox::editing("s/ Log / Log2 /");
    let body = "layout(binding = 0) buffer B { float sum, f[16]; };
        void main() { for (int i = 0; i < 16; i++) sum += log(f[i]); }";
    sandbox.glsl("a.comp", body);
    let options = sandbox.options_found_for("a.comp");
    assert!(options.contains("--floats"), "{options}");
}

#[test]
fn words_get_the_bits_of_floats_if_the_shader_casts_them() {
    let sandbox = Sandbox::editing("s/OpFAdd/OpFSub/");
    let body =
        "layout(binding = 1) uniform U { uvec4 words; }; layout(binding = 0) buffer B { float f; };
        void main() { f += uintBitsToFloat(words.y); }";
    sandbox.glsl("a.comp", body);
    assert_eq!(sandbox.options_found_for("a.comp"), "--integers floats");
}

#[test]
fn a_long_walk_gets_the_buffer_and_the_steps_that_it_needs() {
    let sandbox = Sandbox::editing("s/OpBitwiseXor/OpBitwiseOr/");
    let body = "layout(binding = 0) buffer B { uint sum, u[]; };
        void main() { uint s = 0; for (int i = 0; i < 8000; i++) s ^= u[i]; sum = s; }";
    sandbox.glsl("a.comp", body);
    let reduce = format!("a.comp {REDUCE} --step-limit 1 {TOOL}");
    sandbox.run(&reduce).succeeds().says("--buffer-size");
}

#[test]
fn one_pixel_is_drawn_if_pixels_race() {
    for code in ["u += 5;", "o[atomicAdd(u, 1) & 7] = o[8] + 5;"] {
        let sandbox = Sandbox::editing("s/OpIAdd/OpISub/");
        let body =
            format!("layout(binding = 0) buffer B {{ uint u, o[9]; }}; void main() {{ {code} }}");
        sandbox.glsl("a.frag", &body);
        let options = sandbox.options_found_for("a.frag");
        assert!(options.contains("--size 1"), "{options}");
    }
}

#[test]
fn the_search_goes_on_while_an_output_is_unspecified() {
    let sandbox = Sandbox::editing("s/OpFAdd/OpFSub/");
    let body = "layout(binding = 0) buffer B { uint count; }; layout(location = 0) out float c;
        void main() { c = float(atomicAdd(count, 1)) + 5.0; }";
    sandbox.glsl("a.frag", body);
    assert_eq!(sandbox.options_found_for("a.frag"), "--size 1");
}

#[test]
fn a_guard_is_opened_although_another_output_is_always_undefined() {
    let sandbox = Sandbox::editing("s/OpIAdd/OpISub/");
    let body = "layout(push_constant) uniform P { uint rank; }; layout(binding = 0) buffer B { uint u, pad; };
        void main() { uint never; pad = never; if (rank == 4) u += 5; }";
    sandbox.glsl("a.comp", body);
    let reduce = format!("a.comp {REDUCE} --step-limit 1 {TOOL}");
    sandbox
        .run(&reduce)
        .succeeds()
        .says("the wrong result shows with");
}

#[test]
fn integers_of_full_width_are_tried_while_the_sizes_stay() {
    let sandbox = Sandbox::editing("s/OpShiftRightLogical/OpShiftRightArithmetic/");
    let body = "layout(local_size_x = 8) in; layout(push_constant) uniform P { uint first; };
        layout(binding = 0) buffer B { uint u[]; };
        void main() { u[first + gl_LocalInvocationIndex] >>= 3; }";
    sandbox.glsl("a.comp", body);
    let options = sandbox.options_found_for("a.comp");
    assert!(options.contains("--integers wide --set push="), "{options}");
}

#[test]
fn blocks_that_never_ran_are_named() {
    let sandbox = Sandbox::editing("");
    let text = "#version 450
        layout(binding = 0) buffer B { uint u; };
        void main() {
            u += 1;
            if (gl_LocalInvocationIndex == 5)
                u = 0;
        }";
    for (flags, place) in [
        (&["-g"][..], "a.comp:6"),
        (&["-gV"], "a.comp:"),
        (&[], " in main"),
    ] {
        sandbox.glslang("a.comp", text, flags);
        sandbox
            .run(&format!("a.comp {REDUCE} --no-validate {TOOL}"))
            .fails_with("1 of 3 blocks never did")
            .says(place);
    }
}

#[test]
fn mip_levels_are_the_same_in_the_interpreter_and_on_a_device() {
    let sandbox = Sandbox::new();
    let body = "layout(local_size_x = 16) in;
        layout(binding = 0) uniform sampler2D plane; layout(binding = 1) uniform sampler3D block;
        layout(binding = 2) uniform sampler2DArray pile; layout(binding = 3) uniform samplerCube cube;
        layout(binding = 4) buffer B { vec4 o[16][7]; };
        void main() {
            int id = int(gl_LocalInvocationIndex), level = id % LEVELS;
            vec3 at = vec3(0.13 + 0.051 * id, 0.3, 0.8);
            o[id][0] = textureLod(plane, at.xy, 0.6 * id - 1);
            o[id][1] = textureLod(block, at, level);
            o[id][2] = texelFetch(pile, ivec3(0, 0, 1), level);
            o[id][3] = textureLod(cube, vec3(at.xy, 2), level);
            o[id][4] = textureGrad(plane, at.xy, vec2(0.02 * id, 0), vec2(0, 0.01));
            o[id][5] = vec4(textureSize(block, LEVELS / 2), textureQueryLevels(plane));
            o[id][6] = textureGather(plane, at.xy);
        }";
    sandbox.glsl("a.comp", &body.replace("LEVELS", "6"));
    let ran = sandbox.vulkan("check a.comp --levels 9 --save six");
    assert!(ran.succeeds().out().contains("448 known"));
    sandbox.run("interpret a.comp --levels 5").exits(5);

    // The first level keeps the texels that it has alone.
    sandbox.glsl("one.comp", &body.replace("LEVELS", "1"));
    sandbox.vulkan("check one.comp --save one").succeeds();
    let (all, first) = (sandbox.read("six/0.0.in"), sandbox.read("one/0.0.in"));
    assert!(all.len() > first.len() && all.starts_with(&first));
}

#[test]
fn a_wrong_level_is_found_and_an_implicit_one_is_not_blamed() {
    let sandbox = Sandbox::editing("s/ Exp / Exp2 /");
    let body = "layout(location = 0) in vec2 uv; layout(location = 0) out vec4 c[2]; layout(binding = 0) uniform sampler2D t;
        void main() { c[0] = textureLod(t, uv, exp(1 + uv.x / 9)); c[1] = texture(t, 3 * uv); }";
    sandbox.glsl("a.frag", body);
    assert_eq!(sandbox.options_found_for("a.frag"), "--levels 6");
    sandbox.vulkan("check a.frag --levels 6").succeeds();
}

#[test]
fn uniforms_outside_a_block_are_interpreted_and_kept_from_vulkan() {
    let sandbox = Sandbox::editing("s/ FMax / FMin /");
    let text = "#version 450
        struct S { bool is_on; mat2 m; };
        layout(location = 0) uniform float level[2]; layout(location = 2) uniform S s;
        layout(location = 0) out vec2 c;
        void main() { c = s.is_on ? max(s.m[1], level[1]) : vec2(0); }";
    sandbox.write("a.frag", text);
    let mut compiler = sandbox.command(tool("glslangValidator"));
    compiler
        .args(["-G", "a.frag", "-o", "a.spv"])
        .run()
        .succeeds();
    let set = "--set uniform0:4=2.0 --set uniform2=1 --set uniform2:12=1.0,3.0";
    let ran = sandbox.run(&format!("interpret a.spv --size 1 --values {set}"));
    assert_eq!(ran.succeeds().out(), "color0 0 2.0\ncolor0 4 3.0\n");
    sandbox
        .run(&format!("a.spv {REDUCE} --size 2 --step-limit 5 {TOOL}"))
        .succeeds();
    for task in ["compile", "run"] {
        sandbox
            .vulkan(&format!("{task} a.spv"))
            .exits(2)
            .says("uniforms outside a block");
    }
}
