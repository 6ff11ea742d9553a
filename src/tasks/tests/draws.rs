use super::*;
use crate::reflect::Draw;

const PASS_ON: &str = "
    layout(location = 0) in vec4 position;
    layout(location = 1) in vec4 tint;
    layout(location = 0) out vec4 smooth_tint;
    layout(location = 1) noperspective out float even;
    layout(location = 2) flat out float first;
    void main() {
        gl_Position = position;
        smooth_tint = tint;
        even = tint.x;
        first = 1.0 - tint.y;
    }";
const SHADE: &str = "
    layout(location = 0) in vec4 tint;
    layout(location = 1) noperspective in float even;
    layout(location = 2) flat in float first;
    layout(location = 0) out vec4 colour;
    layout(location = 1) out vec4 place;
    void main() {
        if (gl_FragCoord.x == 2.5) discard;
        colour = tint;
        place = vec4(even - 0.5, gl_FrontFacing ? first : -first, gl_FragCoord.zw);
    }";
const SIZE: [u32; 2] = [15, 9];

fn pair(vertex: &str, fragment: &str) -> Shader {
    let mut shader = glsl("frag", fragment);
    shader.vertex_stage = Some(glsl("vert", vertex).into());
    shader
}

fn scene(format: &str, positions: &[f32], indices: Vec<u32>) -> Inputs {
    let mut data = Data::default();
    data.bind("in0".into(), floats(positions)).format = Some(format.into());
    let tints = (0..2 * positions.len()).map(|at| (at * 53) as u8).collect();
    data.bind("in1".into(), tints).format = Some("R8G8B8A8_UNORM".into());
    bind_image(
        &mut data,
        "color0",
        "B8G8R8A8_UNORM",
        SIZE,
        vec![7; 15 * 9 * 4],
    );
    data.draw = Some(Draw {
        size: SIZE,
        indices,
        ..Draw::default()
    });
    inputs_of(&data, 1)
}

fn rectangle() -> Inputs {
    scene(
        "R32G32_SFLOAT",
        &[-1.0, -1.0, 1.0, -1.0, -1.0, 1.0, 1.0, 1.0],
        vec![0, 1, 2, 2, 1, 3],
    )
}

#[test]
fn a_rectangle_is_known_on_its_diagonal_too() {
    let run = checked(&pair(PASS_ON, SHADE), &rectangle());
    assert_eq!(run.outputs[0].counts(), (14 * 9 * 4, 0));

    // This one runs for one quad, which stands for the others.
    let plain = "layout(location = 0) out vec4 colour; void main() { colour = vec4(1, 0, 0, 1); }";
    let run = checked(&pair(PASS_ON, plain), &rectangle());
    assert_eq!(
        written(&run, "color0"),
        ["0", "0", "255", "255"].repeat(15 * 9)
    );
}

#[test]
fn triangles_are_clipped_and_interpolated_as_on_a_device() {
    let (shader, mut known, mut all) = (pair(PASS_ON, SHADE), 0, 0);
    let count = std::env::var("SPVMIN_SCENES").map_or(8, |count| count.parse().unwrap());
    for seed in 0..count {
        let number = |at: u32| {
            let random = xxhash_rust::xxh3::xxh3_64_with_seed(&at.to_le_bytes(), seed) % 1000;
            let (low, high) = [(-2.0, 2.0), (-2.0, 2.0), (-0.2, 1.0), (-0.4, 2.0)][at as usize % 4];
            low + (high - low) * random as f32 / 1000.0
        };
        let positions = Vec::from_iter((0..20).map(number));
        let run = checked(
            &shader,
            &scene(
                "R32G32B32A32_SFLOAT",
                &positions,
                vec![0, 1, 2, 2, 1, 3, 4, 0, 3],
            ),
        );
        known += run.known();
        all += run.outputs.iter().map(|it| it.written.len()).sum::<usize>();
    }
    assert!(known > 500 && 3 * known > 2 * all, "{known} of {all}");
}

#[test]
fn a_culprit_is_in_its_own_stage() {
    let shader = pair(PASS_ON, SHADE);
    let of_stage = |stage| {
        culprit_of(&shader, &rectangle(), |shader| {
            let mut spoiled = if shader.stage == stage {
                adding(shader)
            } else {
                shader.clone()
            };
            if let Some(vertex) = shader.vertex_stage.as_ref().filter(|it| it.stage == stage) {
                spoiled.vertex_stage = Some(adding(vertex).into());
            }
            spoiled
        })
    };
    for stage in [reflect::Stage::Vertex, reflect::Stage::Fragment] {
        let culprit = of_stage(stage).unwrap();
        assert_eq!(culprit.name, "OpFSub");
        assert_eq!(culprit.is_in_vertex_stage, stage == reflect::Stage::Vertex);
    }
    // This vertex shader goes wrong only before a fragment shader.
    let when_linked = |shader: &Shader| {
        let mut spoiled = shader.clone();
        spoiled.vertex_stage = shader.vertex_stage.as_ref().map(|it| adding(it).into());
        spoiled
    };
    assert!(culprit_of(&shader, &rectangle(), when_linked).is_none());
}

#[test]
fn a_seeded_run_covers_the_image_and_becomes_a_draw() {
    let seeded = Inputs {
        size: 4,
        ..Inputs::default()
    };
    for shader in [pair(PASS_ON, SHADE), glsl("frag", SHADE)] {
        let run = checked(&shader, &seeded);
        assert_eq!(run.known(), 3 * 4 * 8);
        let resources = reflect::resources(&shader, &seeded).unwrap();
        let mut shader = shader;
        if shader.vertex_stage.is_none() {
            shader.vertex_stage = Some(vulkan::vertex_partner(&shader).unwrap().into());
        }
        let data = Data::of_resources(&shader, &resources, &seeded).unwrap();
        let drawn = checked(&shader, &inputs_of(&data, 1));
        assert_eq!(run.known_to_both(&drawn), run.known());
        assert!(run.mismatches_with(&drawn).is_empty());
    }
}

#[test]
fn who_is_a_helper_is_open_on_a_diagonal() {
    let fragment = "
        #extension GL_EXT_demote_to_helper_invocation : require
        layout(location = 1) out float slope;
        void main() { slope = dFdxFine(float(helperInvocationEXT())); }";
    let run = interpreted(&pair(PASS_ON, fragment), &rectangle()).unwrap();
    // The centre of pixel (7, 4) is on it, and shares its quad with the one before.
    let slopes = written(&run, "color1");
    assert_eq!([&slopes[0], &slopes[4 * 15 + 6]], ["0.0", "-1.0 to 1.0"]);
}
