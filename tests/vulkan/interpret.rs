//! `spvmin interpret`. It needs no device, but shares this suite's way of compiling GLSL.

use crate::common::{Ran, Sandbox, bytes, read};

const EXTENSIONS: [&str; 9] = [
    "GL_EXT_shader_explicit_arithmetic_types",
    "GL_EXT_buffer_reference",
    "GL_EXT_nonuniform_qualifier",
    "GL_EXT_demote_to_helper_invocation",
    "GL_KHR_memory_scope_semantics",
    "GL_KHR_shader_subgroup_arithmetic",
    "GL_KHR_shader_subgroup_ballot",
    "GL_KHR_shader_subgroup_shuffle",
    "GL_KHR_shader_subgroup_vote",
];

impl Sandbox {
    /// Compiles GLSL for Vulkan 1.1, with the common extensions.
    pub fn modern_glsl(&self, name: &str, body: &str) {
        let extensions = EXTENSIONS.map(|name| format!("#extension {name} : enable\n"));
        let text = format!("#version 450\n{}{body}\n", extensions.concat());
        self.glslang(name, &text, &["--target-env", "vulkan1.1"]);
    }

    /// Interprets some statements, in `invocations` invocations. `n` holds 0, 1, 2 and 40.
    fn interpret(&self, invocations: u32, code: &str) -> Ran {
        let body = format!(
            "layout(local_size_x = {invocations}) in;
            layout(binding = 0) buffer In {{ int n[4]; }}; layout(binding = 1) buffer Out {{ int o[4]; float f[4]; }};
            shared int s[4];
            void main() {{ uint id = gl_LocalInvocationIndex; float one = n[1]; {code} }}"
        );
        self.modern_glsl("a.comp", &body);
        self.write("n", bytes(&[0, 1, 2, 40]));
        self.run("interpret a.comp --input 0.0=n --values --max-steps 10000 --subgroup-size 4")
    }
}

/// What each written number may be, in the order of their offsets.
fn values(ran: &Ran) -> Vec<String> {
    let out = ran.out();
    let lines = out.lines().map(|line| line.splitn(3, ' ').last().unwrap());
    lines.map(String::from).collect()
}

#[test]
fn defined_runs_give_their_values() {
    let sandbox = Sandbox::new();
    for (invocations, code, expected) in [
        (
            1,
            "o[0] = -7 / n[2]; o[1] = int(int8_t(n[3] * 4)); o[2] = int((int64_t(n[1]) << n[3]) >> 38);",
            "-3,-96,4",
        ),
        (
            1,
            "f[0] = one * 0.5 + 0.25; f[1] = (mat2(one, 2, 3, 4) * vec2(1, 10)).y; f[2] = floor(-one / 3);",
            "0.75,42.0,-1.0",
        ),
        // An undefined value does no harm until it is used, and each component stands alone.
        (
            1,
            "ivec2 v; v.x = 5; v.y = 1 << n[3]; o[0] = (v + v).x; o[1] = v.y; o[1] = 3;",
            "10,3",
        ),
        (
            4,
            "s[id] = n[id]; barrier(); o[id] = s[3 - id];",
            "40,2,1,0",
        ),
        (
            4,
            "if (id != 1) o[id] = subgroupInclusiveAdd(n[id] + 1); else o[id] = subgroupAdd(7);",
            "1,7,4,45",
        ),
        (
            4,
            "int sum = 0; for (int i = 0; i <= id; i++) sum += subgroupAdd(1); o[id] = sum;",
            "4,7,9,10",
        ),
        (
            4,
            "s[id] = n[id]; memoryBarrierShared(); controlBarrier(gl_ScopeWorkgroup, gl_ScopeWorkgroup, 0, 0); o[id] = s[3 - id];",
            "40,2,1,0",
        ),
        // The sum is the same in any order, but not what each invocation sees of it.
        (
            2,
            "if (id == 0) o[0] = 0; memoryBarrierBuffer(); barrier(); o[1 + id] = atomicAdd(o[0], 2);",
            "4,unspecified,unspecified",
        ),
        (2, "atomicExchange(o[0], int(id));", "unspecified"),
        (
            1,
            "o[0] = int(one / 3 * 3); o[1] = int(one / 3 * 4); o[2] = one / 3 * 3 < 1 ? 1 : 2;",
            "unspecified,1,unspecified",
        ),
        (1, "if (sqrt(one) == 1) o[0] = 1;", "unspecified"),
        (
            1,
            "frexp(packDouble2x32(uvec2(-n[1], 0x408fffff)), o[0]); f[0] = float(frexp(packDouble2x32(uvec2(n[0], 0x7fe00000)), o[1]));",
            "10,1024,0.5",
        ),
        // A fused operation sees that three times this double is not quite 1.
        (
            1,
            "o[0] = int(fma(packDouble2x32(uvec2(0x55555555, 0x3fd55555 + n[0])), 3.0lf, -1.0lf) < 0);",
            "unspecified",
        ),
        // Those that leave a loop in different iterations may or may not meet before they are out.
        (
            4,
            "for (int i = 0; ; i++) if (i == id / 2) { o[id] = subgroupAdd(1); break; }",
            "unspecified,unspecified,unspecified,unspecified",
        ),
        (
            4,
            "for (int i = 0; ; i++) { if (i == id / 2) o[id] = subgroupAdd(1); if (i == 2) { o[id] += subgroupAdd(10); break; } }",
            "42,42,42,42",
        ),
        // The second addition may be to the same place, and come first.
        (
            2,
            "if (id == 0) o[0] = atomicAdd(n[0], 0); else atomicAdd(n[int(sqrt(one)) & 1], 1);",
            "unspecified,unspecified",
        ),
    ] {
        let ran = sandbox.interpret(invocations, code).succeeds();
        assert_eq!(values(&ran).join(","), expected, "{code}");
    }
}

#[test]
fn a_float_is_as_wide_as_its_precision_allows() {
    let sandbox = Sandbox::new();
    let code = "f[0] = sin(one); f[1] = one / 3; mediump float low = one; f[2] = low / 3;";
    let ranges = values(&sandbox.interpret(1, code).succeeds());
    let expected = [(1f64.sin(), 1e-3), (1.0 / 3.0, 2e-7), (1.0 / 3.0, 1.5e-3)];
    assert_eq!(ranges.len(), expected.len());
    for (range, (exact, width)) in ranges.iter().zip(expected) {
        let (low, high) = range.split_once(" to ").unwrap();
        let (low, high): (f64, f64) = (low.parse().unwrap(), high.parse().unwrap());
        assert!(low < exact && exact < high, "{range}");
        assert!((0.7..1.3).contains(&((high - low) / width)), "{range}");
    }
}

/// SwiftShader computes this from the logarithm of its least float.
#[test]
fn a_small_power_of_zero_need_not_be_zero() {
    let ran = Sandbox::new().interpret(1, "f[0] = pow(one - 1, 0.125);");
    let range = values(&ran.succeeds()).concat();
    assert!(range.starts_with("0.0 to 1.8"), "{range}");
}

#[test]
fn an_undefined_run_names_the_reason_the_instruction_and_the_invocation() {
    let sandbox = Sandbox::new();
    for (invocations, code, reason, instruction, invocation) in [
        (
            1,
            "int x; o[0] = x + 1;",
            "never written reaches the output 0.1 at byte 0",
            "OpLoad",
            0,
        ),
        (
            4,
            "o[id] = 1 << n[id];",
            "a shift by the width or more",
            "OpShiftLeftLogical",
            3,
        ),
        (
            1,
            "if (1 << n[3] > 0) o[0] = 1;",
            "a shift by the width or more reaches a branch",
            "OpShiftLeftLogical",
            0,
        ),
        // These may trap, so it does not help that the result is not used.
        (
            1,
            "o[0] = 1 / n[0]; o[0] = 3;",
            "undefined: a division by zero",
            "OpSDiv",
            0,
        ),
        (
            1,
            "int x; o[0] = 1 % x; o[0] = 3;",
            "never written reaches a divisor",
            "OpSMod",
            0,
        ),
        (
            1,
            "o[0] = (n[1] << 31) / -n[1]; o[0] = 3;",
            "an overflow",
            "OpSDiv",
            0,
        ),
        (
            1,
            "f[0] = sqrt(-one);",
            "a function outside its domain",
            "Sqrt",
            0,
        ),
        (
            1,
            "o[0] = int(one * 3e9); o[0] = 3;",
            "does not fit",
            "OpConvertFToS",
            0,
        ),
        (
            4,
            "o[n[id]] = 1;",
            "an index out of range (40, of 4 elements)",
            "OpAccessChain",
            3,
        ),
        (
            4,
            "s[id] = 1; o[id] = s[0];",
            "a data race on Workgroup memory",
            "OpStore",
            1,
        ),
        (
            2,
            "o[id] = 1; barrier(); f[id] = o[1 - id];",
            "a data race on byte 4 of 0.1",
            "OpStore",
            0,
        ),
        (
            2,
            "s[id] = 1; controlBarrier(gl_ScopeWorkgroup, gl_ScopeWorkgroup, 0, 0); o[id] = s[1 - id];",
            "a data race on Workgroup memory",
            "OpStore",
            0,
        ),
        (
            8,
            "if (id == 4) s[0] = 1; controlBarrier(gl_ScopeWorkgroup, gl_ScopeSubgroup, gl_StorageSemanticsShared, gl_SemanticsAcquireRelease); if (id == 0) o[0] = s[0];",
            "a data race on Workgroup memory",
            "OpStore",
            0,
        ),
        (
            2,
            "if (id == 1) barrier();",
            "a barrier that not all",
            "OpControlBarrier",
            1,
        ),
        (
            4,
            "o[id] = subgroupShuffle(1, n[id]);",
            "not active",
            "OpGroupNonUniformShuffle",
            3,
        ),
        (
            1,
            "while (n[0] == 0) o[0]++;",
            "the step limit of 10000",
            "OpLabel",
            0,
        ),
    ] {
        let ran = sandbox.interpret(invocations, code).exits(5);
        ran.says(reason)
            .says(instruction)
            .says(&format!("in:    invocation ({invocation}, 0, 0)"));
    }
}

#[test]
fn fragment_shaders_have_faults_of_their_own() {
    let sandbox = Sandbox::new();
    for (code, status, reason) in [
        (
            "c.x = 1;",
            5,
            "never written reaches the output color0 at byte 4",
        ),
        ("if (x < 1) discard; c = vec4(dFdx(x));", 5, "pixel (1, 0)"),
        ("if (x < 1) demote; c = vec4(dFdx(x));", 0, ""),
        (
            "c = texelFetch(t[0], ivec2(x + 40), 0);",
            5,
            "outside the image",
        ),
        ("c = texture(t[int(x) & 1], vec2(0));", 5, "must be uniform"),
        ("c = texture(t[nonuniformEXT(int(x) & 1)], vec2(0));", 0, ""),
    ] {
        let head = "layout(binding = 0) uniform sampler2D t[2]; layout(location = 0) out vec4 c;";
        let body = format!("{head} void main() {{ float x = gl_FragCoord.x; {code} }}");
        sandbox.modern_glsl("a.frag", &body);
        sandbox.run("interpret a.frag").exits(status).says(reason);
    }
}

#[test]
fn only_a_volatile_load_is_sure_to_see_a_demote() {
    let sandbox = Sandbox::new();
    let text = "#version 450
        #extension GL_EXT_demote_to_helper_invocation : require
        layout(location = 0) out int c;
        void main() { if (gl_FragCoord.x > 1) demote; c = int(dFdxFine(float(gl_HelperInvocation))); }";
    // From SPIR-V 1.6 on, glslang makes the variable volatile.
    for (target, expected) in [
        ("vulkan1.3", "1,1"),
        ("vulkan1.1", "unspecified,unspecified"),
    ] {
        sandbox.glslang("a.frag", text, &["--target-env", target]);
        let ran = sandbox.run("interpret a.frag --size 2 --values").succeeds();
        assert_eq!(values(&ran).join(","), expected);
    }
}

#[test]
fn the_index_of_a_descriptor_need_only_be_uniform_in_a_subgroup() {
    let sandbox = Sandbox::new();
    let body = "layout(local_size_x = 8) in;
        layout(binding = 0) readonly buffer In { uint given; } sources[2]; layout(binding = 1) buffer Out { uint o[]; };
        void main() { o[gl_LocalInvocationIndex] = sources[gl_LocalInvocationIndex / 4].given; }";
    sandbox.modern_glsl("a.comp", body);
    sandbox.run("interpret a.comp --subgroup-size 4").succeeds();
    for size in [1, 8] {
        let ran = sandbox.run(&format!("interpret a.comp --subgroup-size {size}"));
        ran.exits(5).says("must be uniform");
    }
}

#[test]
fn a_float_that_is_written_where_none_should_be_is_seen() {
    let sandbox = Sandbox::new();
    let head = "layout(location = 0) in vec4 v; layout(location = 0) out vec4 c;";
    for (name, code) in [
        ("a.frag", "if (gl_FragCoord.x < 1) discard;"),
        ("b.frag", ""),
    ] {
        sandbox.glsl(name, &format!("{head} void main() {{ {code} c = v + 1; }}"));
    }
    sandbox.run("interpret a.frag --against a.frag").succeeds();
    let ran = sandbox.run("interpret a.frag --against b.frag").exits(4);
    ran.says("color0 is wrong at byte 0: allowed 0.0");
}

#[test]
fn what_is_not_supported_is_named() {
    let sandbox = Sandbox::new();
    let body = "#extension GL_ARB_sparse_texture2 : require
        layout(binding = 0) uniform sampler2D t; layout(location = 0) out vec4 c;
        void main() { sparseTextureARB(t, vec2(0), c); }";
    sandbox.glsl("a.frag", body);
    let ran = sandbox.run("interpret a.frag").exits(2);
    ran.says("does not support")
        .says("OpImageSparseSampleImplicitLod");
    sandbox.corpus("terrain.tesc.spv");
    let ran = sandbox.run("interpret terrain.tesc.spv").exits(2);
    ran.says("only a compute, fragment or vertex shader");
}

#[test]
fn a_damaged_module_never_causes_a_panic() {
    let (sandbox, mut random) = (Sandbox::new(), fastrand::Rng::with_seed(1));
    let mut statuses = std::collections::BTreeSet::new();
    for name in [
        "exec_buffers.comp",
        "histogram.comp",
        "lighting.frag",
        "skinning.vert",
    ] {
        let module = read(&format!("corpora/{name}.spv"));
        for _ in 0..40 {
            let mut damaged = module.clone();
            for _ in 0..3 {
                damaged[4 * random.usize(5..module.len() / 4)] = random.u8(..);
            }
            sandbox.write("a.spv", damaged);
            let ran = sandbox.run("interpret a.spv --size 2 --max-steps 10000");
            assert!(matches!(ran.status.code(), Some(0 | 2 | 5)), "{}", ran.log);
            statuses.insert(ran.status.code());
        }
    }
    assert_eq!(statuses.len(), 3);
}
