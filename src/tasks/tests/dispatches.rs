use super::*;
use crate::reflect::{AddressMode, Border, Sampler, StoredPointer, View};

const BUFFERS: &str =
    "layout(binding = 0) buffer A { uint a[]; }; layout(binding = 1) buffer B { uint b[]; };";

fn two_buffers(a: Vec<u8>, b: Vec<u8>) -> Data {
    let mut data = Data::default();
    data.bind("0.0".into(), a);
    data.bind("0.1".into(), b);
    data
}

#[test]
fn only_what_a_sample_writes_is_compared() {
    let shader = glsl(
        "comp",
        "
        layout(binding = 0) buffer A { uint a[]; };
        layout(binding = 1) coherent buffer B { uint count, last; };
        void main() {
            uint at = 3 * gl_WorkGroupID.x;
            a[at] = gl_WorkGroupID.x + gl_NumWorkGroups.x;
            a[at + 1] = atomicAdd(count, 1);
            a[at + 2] = last;
        }",
    );
    let mut data = two_buffers(words([0; 300]), words([0; 2]));
    data.sample = Some([7, 1000].into());
    let run = checked(&shader, &inputs_of(&data, 100));
    assert_eq!(written(&run, "0.0"), ["107", "unspecified", "unspecified"]);
    assert_eq!(written(&run, "0.1"), ["unspecified"]);
}

#[test]
fn a_culprit_is_found_within_a_sample() {
    let shader = glsl(
        "comp",
        "layout(binding = 0) buffer A { float a[]; };
        void main() { a[gl_WorkGroupID.x] = (a[gl_WorkGroupID.x] - 1.0) * 3.0; }",
    );
    // The shader does not use the second, so a probe must not take its place.
    let mut data = two_buffers(floats(&[5.0; 50]), words([0]));
    data.sample = Some([31].into());
    let culprit = culprit_of(&shader, &inputs_of(&data, 50), adding).unwrap();
    assert_eq!(culprit.name, "OpFSub");
    assert!(
        culprit.account.contains("(31, 0, 0)"),
        "{}",
        culprit.account
    );
}

#[test]
fn a_large_shader_gets_probes_only_on_the_way_to_its_culprit() {
    let steps = |name: &str, from: usize, to: usize| -> String {
        let step = |at| format!("float {name}{} = {name}{at} + 1.0;", at + 1);
        (from..to).map(step).collect()
    };
    let (before, after) = (steps("x", 0, 300), steps("y", 0, 25));
    let dead = "y25 *= a[1];".repeat(300);
    let code = format!(
        "layout(binding = 0) buffer A {{ float a[]; }};
        layout(constant_id = 0) const bool is_scaled = false;
        void main() {{
            float x0 = a[0]; {before}
            float y0 = x300 - 1.0; {after}
            if (is_scaled) {{ {dead} }}
            a[0] = y25;
        }}"
    );
    let shader = glsl("comp", &code);
    let calls = std::cell::RefCell::new(Vec::new());
    let spoil = |shader: &Shader| {
        let own = shader.code().filter(|inst| inst.callee().is_some());
        calls.borrow_mut().push(own.count());
        adding(shader)
    };
    let data = two_buffers(floats(&[5.0; 2]), words([0]));
    let culprit = culprit_of(&shader, &inputs_of(&data, 1), spoil).unwrap();
    assert_eq!(culprit.name, "OpFSub");
    // The first run has no probes, and the second too few.
    assert!(matches!(calls.take()[..], [0, _, most] if most < 150));
}

#[test]
fn views_that_overlap_are_one_memory() {
    let mut data = Data::default();
    data.bind("0.0".into(), words(0..70));
    data.views.insert(
        "0.1".into(),
        View {
            store: 0,
            offset: 256,
            length: 16,
            format: None,
        },
    );
    let main = "void main() { b[0] = a[65] + b.length(); a[0] = a[64]; }";
    let shader = glsl("comp", &format!("{BUFFERS} {main}"));
    let inputs = inputs_of(&data, 1);
    let run = checked(&shader, &inputs);
    assert_eq!(written(&run, "0.0"), ["69", "69"]);
    assert_eq!(run.known(), 2);

    let resources = reflect::resources(&shader, &inputs).unwrap();
    data.stores[0].left = Some(words((0..70).map(|at| if at == 0 { 69 } else { at })).into());
    let wrong = Actual::Executed(data.outputs_left(&resources)).wrong_numbers(&run);
    let wrong = Vec::from_iter(wrong.iter().map(ToString::to_string));
    assert_eq!(wrong, ["0.1 is wrong at byte 0: allowed 69, actual 64"]);

    let main = "void main() { b[gl_WorkGroupID.x] = a[65]; }";
    let stop = stop_of(
        &glsl("comp", &format!("{BUFFERS} {main}")),
        &inputs_of(&data, 2),
    );
    assert!(stop.contains("a data race on byte 4 of 0.1"), "{stop}");
}

#[test]
fn an_access_out_of_bounds_is_what_the_features_say() {
    let main =
        "void main() { b[0] = a[0]; b[1] = a[a[1]]; b[2] = a[7]; if (a[2] == 1) b[a[1]] = 1; }";
    let shader = glsl("comp", &format!("{BUFFERS} {main}"));
    let mut data = two_buffers(words([5, 8, 0, 0, 0, 0, 0, 6]), words([9; 3]));
    assert!(stop_of(&shader, &inputs_of(&data, 1)).contains("an index out of range"));

    data.features.insert("robustBufferAccess".into());
    let run = checked(&shader, &inputs_of(&data, 1));
    assert_eq!(written(&run, "0.1"), ["5", "unspecified", "unspecified"]);
    data.stores[0].bytes.edit()[8] = 1;
    assert!(checked(&shader, &inputs_of(&data, 1)).outputs[1].is_unspecified);

    data.features.insert("robustBufferAccess2".into());
    let run = interpreted(&shader, &inputs_of(&data, 1)).unwrap();
    assert_eq!(written(&run, "0.1"), ["5", "0", "6"]);
}

#[test]
fn an_address_may_be_moved_as_an_integer() {
    let shader = glsl(
        "comp",
        "
        #extension GL_EXT_buffer_reference : require
        #extension GL_EXT_buffer_reference_uvec2 : require
        #extension GL_ARB_gpu_shader_int64 : require
        layout(buffer_reference, buffer_reference_align = 4) buffer Word { uint x; };
        layout(push_constant) uniform Push { Word plain; uint64_t wide; uvec2 pair; };
        void main() {
            uint carry, low = uaddCarry(pair.x, 8u, carry);
            Word(uvec2(low, pair.y + carry)).x = plain.x + 10 * Word(wide + 4ul).x;
        }",
    );
    let mut data = Data::default();
    data.bind("push".into(), vec![0; 24]);
    data.bind("unused".into(), words(0..8));
    let pointer = |(offset, target_offset)| StoredPointer {
        store: 0,
        offset,
        target: 1,
        target_offset,
    };
    data.pointers
        .extend([(0, 4), (8, 8), (16, 20)].map(pointer));
    let run = checked(&shader, &inputs_of(&data, 1));
    assert_eq!(written(&run, "buffer1"), ["31"]);
    assert!(run.outputs[0].written.contains_key(&28));

    data.pointers.remove(0);
    data.stores[0].bytes.edit()[3] = 1;
    assert!(
        stop_of(&shader, &inputs_of(&data, 1)).contains("an address whose buffer is not known")
    );
}

#[test]
fn an_array_of_descriptors_has_the_elements_that_are_bound() {
    let shader = glsl(
        "comp",
        "#extension GL_EXT_nonuniform_qualifier : require
        layout(binding = 0) buffer A { uint x; } all[];
        void main() { all[all[0].x].x += 1; }",
    );
    let mut data = Data::default();
    data.bind("0.0".into(), words([11]));
    data.bind("0.0.11".into(), words([4]));
    let run = interpreted(&shader, &inputs_of(&data, 1)).unwrap();
    assert_eq!(written(&run, "0.0.11"), ["5"]);
    data.stores[0].bytes = words([10]).into();
    assert!(stop_of(&shader, &inputs_of(&data, 1)).contains("a descriptor that is not bound"));
}

#[test]
fn samplers_wrap_and_filter_each_format() {
    let shader = glsl("comp", "
        layout(local_size_x = 64) in;
        layout(binding = 0) uniform sampler2D picture;
        layout(binding = 1) buffer B { float scale; vec4 b[]; };
        void main() {
            float i = gl_LocalInvocationIndex;
            b[gl_LocalInvocationIndex] = textureLod(picture, scale * vec2(i * 0.061 - 1.5, 1.7 - i * 0.043), 0);
        }");
    use AddressMode::*;
    let cases = [
        ("B8G8R8A8_UNORM", 4, Repeat),
        ("R8G8B8A8_SRGB", 4, MirroredRepeat),
        ("R8G8_SNORM", 2, ClampToBorder),
        ("R16G16B16A16_SFLOAT", 8, ClampToEdge),
        ("R32_SFLOAT", 4, ClampToBorder),
    ];
    for (format, bytes, mode) in cases {
        for is_linear in [false, true] {
            let (mut data, is_unnormalized) = (Data::default(), mode == ClampToEdge);
            let texels = (0..15 * bytes)
                .map(|at: u32| (at * 37 % 23 + 40) as u8)
                .collect();
            bind_image(&mut data, "0.0", format, [5, 3], texels);
            data.bind(
                "0.1".into(),
                floats(&[if is_unnormalized { 3.0 } else { 1.0 }; 260]),
            );
            let sampler = Sampler {
                magnifies_linearly: is_linear,
                minifies_linearly: is_linear,
                address_modes: [mode; 3],
                border: Border::OpaqueWhite,
                is_unnormalized,
                ..Sampler::default()
            };
            data.samplers.insert("0.0".into(), sampler);
            let run = checked(&shader, &inputs_of(&data, 1));
            assert_eq!(run.known(), 256, "{format}");
            // Another wrap is told apart.
            let other = Sampler {
                address_modes: [if mode == ClampToEdge {
                    ClampToBorder
                } else {
                    ClampToEdge
                }; 3],
                ..sampler
            };
            data.samplers.insert("0.0".into(), other);
            let other = interpreted(&shader, &inputs_of(&data, 1)).unwrap();
            assert!(!run.mismatches_with(&other).is_empty(), "{format}");
        }
    }
}

#[test]
fn seeded_resources_become_equal_data() {
    let shader = glsl(
        "comp",
        "
        #extension GL_EXT_buffer_reference : require
        layout(buffer_reference) buffer Far { float x; };
        layout(push_constant) uniform Push { Far far; };
        layout(binding = 0) uniform sampler2D picture;
        layout(binding = 1, rgba8) uniform image2D canvas;
        layout(binding = 2) uniform samplerBuffer row;
        void main() {
            far.x += textureLod(picture, vec2(0.3), 1).x;
            imageStore(canvas, ivec2(1), texelFetch(row, 3));
        }",
    );
    let seeded = Inputs {
        levels: 2,
        ..Inputs::default()
    };
    let resources = reflect::resources(&shader, &seeded).unwrap();
    let data = Data::of_resources(&shader, &resources, &seeded).unwrap();
    let runs = [seeded, inputs_of(&data, 1)].map(|inputs| checked(&shader, &inputs));
    assert_eq!(runs[0].known(), 5);
    for name in ["push@0", "0.1"] {
        assert_eq!(written(&runs[0], name), written(&runs[1], name));
    }
}
