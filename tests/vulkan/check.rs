//! `spvmin vulkan check`: the interpreter and lavapipe agree, and a difference is seen.

use crate::common::Sandbox;

/// Checks a shader. Then runs it with one change, which the interpreter must notice.
#[track_caller]
fn assert_judged(name: &str, body: &str, (right, wrong): (&str, &str)) {
    let sandbox = Sandbox::new();
    sandbox.modern_glsl(name, body);
    let ran = sandbox.vulkan(&format!("check {name} --size 7")).succeeds();
    assert!(!ran.out().contains("all of it"), "{}", ran.out());

    let changed = format!("changed.{name}");
    assert!(body.contains(right));
    sandbox.modern_glsl(&changed, &body.replace(right, wrong));
    let run = format!("run {changed} --size 7 --nearest --save out");
    sandbox.vulkan(&run).succeeds();
    let judge = format!("interpret {name} --size 7 --subgroup-size 8 --compare out");
    sandbox.run(&judge).exits(4).says("allowed").says("actual");
    let against = format!("interpret {name} --size 7 --against");
    sandbox.run(&format!("{against} {name}")).succeeds();
    sandbox.run(&format!("{against} {changed}")).exits(4);
}

#[test]
fn functions_of_floats_and_integers() {
    let body = "layout(local_size_x = 32) in;
        struct In { vec4 a, b; ivec4 i; uvec4 u; }; layout(binding = 0) readonly buffer I { In ins[32]; };
        struct Out { vec4 f[16]; ivec4 i[5]; }; layout(binding = 1) buffer O { Out outs[32]; };
        void main() {
            In x = ins[gl_LocalInvocationIndex]; vec4 a = x.a, b = x.b, p = abs(a) + 0.1; Out o; uvec4 carry; ivec4 e, high;
            mat3 m = mat3(a.xyz, b.xyz, p.wzx) + mat3(4);
            o.f[0] = sin(a) + cos(b) * tan(a); o.f[1] = asin(a) + acos(b); o.f[2] = atan(a, p) + atan(b);
            o.f[3] = exp(a) * log(p) + exp2(b) + log2(p); o.f[4] = pow(p, b) + sqrt(p) * inversesqrt(p + 1);
            o.f[5] = sinh(a) + cosh(b) + tanh(a); o.f[6] = asinh(a) + acosh(p + 1) + atanh(a / 2);
            o.f[7] = mix(a, b, p) + smoothstep(-1, 1, a) + step(a, b); o.f[8] = mod(a, p) + fract(b) + modf(a * 9, o.f[9]);
            o.f[10] = reflect(a, normalize(p)) + refract(a, p, 0.5) + faceforward(a, b, p) * distance(a, b);
            o.f[11] = vec4(cross(a.xyz, b.xyz) * inverse(m) * transpose(m), determinant(m));
            o.f[12] = frexp(p, e) + ldexp(a, x.i & 7); o.f[13] = roundEven(a * 9) + ceil(b * 9) + sign(a) + degrees(b);
            o.f[14] = unpackSnorm4x8(x.u.x * 0x1234567); o.f[15] = vec4(unpackHalf2x16(x.u.y * 0x10001 + 0x30003000), outerProduct(a.xy, b.xy)[1]);
            o.i[0] = findMSB(x.i) + findLSB(x.u) * bitCount(x.i) + bitfieldReverse(x.i) + e;
            o.i[1] = bitfieldInsert(x.i, bitfieldExtract(x.i, 2, 5), 9, 7) + clamp(x.i, -5, 50) * sign(x.i);
            imulExtended(x.i << 20, x.i.yzwx << 17, high, e); o.i[2] = high ^ e; o.i[3] = ivec4(usubBorrow(x.u, x.u.yzwx, carry) + carry);
            o.i[4] = ivec4(packUnorm4x8(a), packHalf2x16(x.i.xy), int(int64_t(x.i.x) << 35 >> 33), int16_t(x.i.y << 9));
            outs[gl_LocalInvocationIndex] = o;
        }";
    assert_judged(
        "a.comp",
        body,
        ("* distance(a, b)", "* distance(a, b) * 1.001"),
    );
}

#[test]
fn layouts_addresses_barriers_and_subgroups() {
    let body = "layout(local_size_x = 16) in;
        layout(buffer_reference) buffer Node; layout(buffer_reference) buffer Node { Node next; int values[]; };
        layout(push_constant) uniform P { Node head; };
        layout(binding = 0) uniform U { layout(row_major) mat2x3 m[2]; };
        layout(binding = 1) buffer O { int total; vec3 columns[16]; int o[]; };
        shared int s[16];
        void main() {
            uint id = gl_LocalInvocationIndex;
            columns[id] = m[id & 1][id / 8];
            s[id] = head.values[id]; barrier();
            head.next.values[id] += s[15 - id];
            atomicAdd(total, s[id]);
            o[id] = o.length() + subgroupExclusiveAdd(s[id]) + subgroupShuffleXor(s[id], 1) + int(subgroupBallotBitCount(subgroupBallot(s[id] > 0)));
        }";
    assert_judged("a.comp", body, ("s[15 - id]", "s[id]"));
}

#[test]
fn images_derivatives_and_discards() {
    let body = "layout(binding = 0) uniform sampler2D plane; layout(binding = 1) uniform samplerCubeArray cubes;
        layout(binding = 2) uniform sampler2DArrayShadow shadow; layout(binding = 3) uniform isampler3D volume;
        layout(binding = 4, rgba8_snorm) uniform image2D canvas; layout(binding = 5, r32ui) uniform uimageBuffer counts;
        layout(location = 0) in vec2 uv; layout(location = 1) in vec3 v; layout(location = 5) flat in float level;
        layout(location = 0) out vec4 a; layout(location = 1) out vec4 b; layout(location = 2) out ivec2 c;
        void main() {
            ivec2 pixel = ivec2(gl_FragCoord.xy);
            a = textureOffset(plane, uv * 3, ivec2(1, -2)) + textureProj(plane, vec3(uv, 2)) + textureGather(plane, v.xy, 2);
            b = texture(cubes, vec4(v - 0.4, 1)) + texture(cubes, vec4(uv.y - 0.5, 0.3 - v.x, -v.y / 2, 0));
            b += vec4(texture(shadow, vec4(uv, 1, 0.5)), fwidth(uv.x * uv.y), dFdyFine(v.y * v.x), level);
            c = ivec2(texelFetch(volume, ivec3(pixel, 1), 0).y, textureSize(cubes, 0).z + int(gl_FrontFacing));
            imageStore(canvas, pixel, imageLoad(canvas, pixel) * uv.x);
            imageAtomicMax(counts, pixel.x, pixel.y * 50);
            gl_FragDepth = uv.y;
            if (pixel.x == 3) discard;
        }";
    assert_judged("a.frag", body, ("ivec2(1, -2)", "ivec2(1, -1)"));
}

#[test]
fn a_vertex_shader() {
    let body = "layout(binding = 0) uniform U { mat4 transform; };
        layout(location = 0) in vec3 position; layout(location = 2) in ivec2 bones;
        layout(location = 0) out mat2 m; layout(location = 2, component = 1) flat out int sum;
        void main() {
            gl_Position = transform * vec4(position, 1);
            m = mat2(transform) * position.z; sum = bones.y + gl_VertexIndex;
            if (bones.x < 0) return;
            sum *= 2;
        }";
    assert_judged("a.vert", body, ("sum *= 2", "sum *= 3"));
}

/// Lavapipe ends every loop after 65,535 iterations.
#[test]
fn a_wrong_output_is_named_with_both_values() {
    let sandbox = Sandbox::new();
    let body = "layout(binding = 2) buffer B { uint extra, count; };
        void main() { count = 0; for (uint i = 0; i < 70000 + extra / 256; i++) count++; }";
    sandbox.glsl("a.comp", body);
    let ran = sandbox.vulkan("check a.comp").exits(4);
    ran.says("0.2 is wrong at byte 4: allowed 70000, actual 655");
    sandbox.vulkan("check a.comp --max-steps 1000").exits(5);
}

#[test]
fn a_slow_device_is_given_up() {
    let sandbox = Sandbox::new();
    let body = "layout(local_size_x = 64) in; layout(binding = 0) buffer B { uint u; };
        void main() { for (uint i = 0; i < 60000; i++) atomicAdd(u, i); }";
    sandbox.glsl("a.comp", body);
    let ran = sandbox.unchecked("run a.comp --groups 60000,60000 --timeout 0.2");
    ran.exits(6).says("did not finish within 200ms");
}

#[test]
fn made_up_inputs_stay_within_an_array_of_descriptors() {
    let sandbox = Sandbox::new();
    let shader = |index: &str| {
        let body = format!(
            "layout(push_constant) uniform P {{ uint material; }}; layout(binding = 0) buffer B {{ uint u; }} b[4];
            void main() {{ b[{index}].u = 1; }}"
        );
        sandbox.glsl("a.comp", &body);
    };
    for (index, most) in [("material", 3), ("material * 3 + 1", 0)] {
        shader(index);
        for seed in 0..3 {
            sandbox
                .vulkan(&format!("check a.comp --seed {seed} --save out"))
                .succeeds();
            assert!(sandbox.integers("out/push.in")[0] <= most);
        }
    }
    shader("material + 4");
    let ran = sandbox.vulkan("run a.comp").exits(2);
    ran.says("may crash a correct driver")
        .says("of 4 descriptors");
}
