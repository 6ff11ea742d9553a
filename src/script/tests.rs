//! What is written reads back as the same run, holds under the interpreter, and fails on a wrong number.

use std::path::Path;

use super::run::shader_of;
use super::{Player, Writing, amber, runs};
use crate::files::{InputFile, Script, read_module};
use crate::interpret::{self, Run};
use crate::ir::Module;
use crate::plan::RunSettings;
use crate::reflect::{self, Resource};
use crate::semantics::Value;
use crate::tools::{Cancel, Tools};

/// Its views overlap, and it has numbers of several types, a range, an image and an address.
const SCRIPT: &str = "#!amber
DEVICE_FEATURE robustBufferAccess
# spvmin: DEVICE_FEATURE robustBufferAccess2
SHADER compute mixed GLSL TARGET_ENV spv1.3
#version 450
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(constant_id = 1) const int SHIFT = 0;
layout(constant_id = 2) const float SCALE = 1;
layout(constant_id = 3) const bool IS_ON = false;
layout(constant_id = 4) const int64_t WIDE = 0;
layout(buffer_reference) buffer Far { uint far[]; };
layout(push_constant) uniform Push { Far to; };
layout(binding = 0) buffer In { uint noise[]; };
layout(binding = 1) buffer Out { int sum; float root; int16_t low; float16_t part; int64_t wide; } outs[2];
layout(binding = 2) uniform sampler2D picture;
layout(binding = 3, rgba32f) uniform image2D canvas;
void main() {
  if (gl_WorkGroupID.x > 0 || !IS_ON) return;
  outs[1].sum = int(noise[0] + to.far[1]) + SHIFT;
  outs[1].root = sqrt(float(noise[1] & 255u) + SCALE);
  outs[1].low = int16_t(noise[2]);
  outs[1].part = float16_t(noise[3] & 63u);
  outs[0].wide = WIDE;
  imageStore(canvas, ivec2(1, 0), sin(textureLod(picture, vec2(0.25), 0.0)));
}
END
BUFFER all DATA_TYPE uint32 SIZE 192 FILL 0
BUFFER far DATA_TYPE uint32 SIZE 16 SERIES_FROM 5 INC_BY 3
BUFFER push DATA_TYPE uint32 DATA 0 0 END
IMAGE picture FORMAT R8G8B8A8_UNORM DIM_2D WIDTH 2 HEIGHT 2 FILL 51
IMAGE canvas FORMAT R32G32B32A32_SFLOAT DIM_2D WIDTH 2 HEIGHT 1 DATA 0.5 -0.0 1.0e-40 bits:0x7fc00001 1 2 3 4 END
SAMPLER edge ADDRESS_MODE_V clamp_to_border BORDER_COLOR float_opaque_white MAX_LOD 4.5
PIPELINE compute p
  ATTACH mixed SPECIALIZE 1 AS int32 -7 SPECIALIZE 2 AS float 0.1 SPECIALIZE 3 AS uint32 1
  SUBGROUP mixed
    REQUIRED_SIZE 8
  END
  BIND BUFFER all AS storage DESCRIPTOR_SET 0 BINDING 0
  BIND BUFFER_ARRAY all all AS storage_dynamic DESCRIPTOR_SET 0 BINDING 1 OFFSET 256 256 DESCRIPTOR_OFFSET 0 256
  BIND BUFFER picture AS combined_image_sampler SAMPLER edge DESCRIPTOR_SET 0 BINDING 2
  BIND BUFFER canvas AS storage_image DESCRIPTOR_SET 0 BINDING 3
  BIND BUFFER push AS push_constant
  POINTER push OFFSET 0 TO far OFFSET 16
  # spvmin: SAMPLE 0 2
END
RUN p 3 1 1
";

fn read(text: &str) -> Script {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    let script = InputFile::read(file.path())
        .unwrap()
        .script(&Tools::default(), &Cancel::default());
    script.unwrap_or_else(|error| panic!("{error:#}\n{text}"))
}

fn interpreted(modules: &[Module], settings: &RunSettings) -> (Vec<Resource>, Run) {
    let (shader, inputs) = (
        shader_of(modules, settings).unwrap(),
        settings.seeded_inputs(),
    );
    let resources = reflect::resources(&shader, &inputs).unwrap();
    let run = interpret::interpret(
        &shader,
        &resources,
        &inputs,
        settings.interpreter_options(32),
    );
    (resources, run.unwrap())
}

/// Returns the settings that were read back.
fn check(modules: &[Module], settings: &RunSettings, random: &mut fastrand::Rng) -> RunSettings {
    let (resources, expected) = interpreted(modules, settings);
    let outputs = expected
        .outputs
        .iter()
        .filter(|it| !it.is_unspecified && it.name != reflect::DEPTH);
    let numbers = outputs.flat_map(|output| output.written.iter().map(move |it| (output, it)));
    let known = Vec::from_iter(numbers.filter(|it| it.1.1.range().is_ok()));
    let (output, (&offset, number)) = random.choice(known).unwrap();
    let writing = Writing {
        modules,
        settings,
        expected: Some(&expected),
        wrong: Some((&output.name, offset)),
        comment: "A test.\nspvmin: RUN nothing 1 1 1",
        large_buffers: None,
    };
    let text = amber(&writing, &Tools::default(), &Cancel::default()).unwrap();
    let script = read(&text);
    let [again] = &runs(&script).unwrap()[..] else {
        panic!("{text}");
    };
    let (resources_again, run_again) = interpreted(&again.modules, &again.settings);
    let contents = |all: &[Resource]| Vec::from_iter(all.iter().map(|it| it.bytes.clone()));
    assert_eq!(contents(&resources), contents(&resources_again), "{text}");
    let written = |run: &Run| Vec::from_iter(run.outputs.iter().map(|it| it.written.clone()));
    assert_eq!(written(&expected), written(&run_again), "{text}");

    let mut player = Player::new(&script);
    let run = player.next_run().unwrap().unwrap();
    player.interpret(&run, true).unwrap().unwrap();
    assert!(player.next_run().unwrap().is_none());
    let tally = player.tally;
    assert_eq!((tally.failed, tally.open), (vec![], vec![]), "{text}");
    assert_eq!((tally.held > 0, tally.held_narrowly), (true, 0), "{text}");

    // A device gives one end of each range, and then the next number beyond it in one place.
    for is_spoiled in [false, true] {
        let mut outputs = Vec::new();
        for own in &run_again.outputs {
            let mut bytes = own.before.to_vec();
            for (&at, number) in &own.written {
                let bits = match number.value {
                    Value::Range(range) => number.ty.encode(range.low),
                    value => value.bits().unwrap_or(0),
                };
                bytes[at..][..number.ty.bytes()]
                    .copy_from_slice(&bits.to_le_bytes()[..number.ty.bytes()]);
            }
            outputs.push((own.name.clone(), bytes));
        }
        let mut player = Player::new(&script);
        let run = player.next_run().unwrap().unwrap();
        let of = |name: &str| Some(&outputs.iter().find(|it| it.0 == name)?.1[..]);
        player.take_outputs(&run, of).unwrap();
        if is_spoiled {
            let (ty, range) = (number.ty, number.range().unwrap());
            let wrong = match ty.is_float() {
                true if range.low >= 0.0 => ty.encode(range.high.max(1e-4)) + 1,
                true => ty.encode(range.low.min(-1e-4)) + 1,
                false => ty.encode(range.high) ^ 1 << (ty.bits - 1),
            };
            let index = expected
                .outputs
                .iter()
                .position(|it| it.name == output.name);
            let (name, mut bytes) = outputs[index.unwrap()].clone();
            bytes[offset..][..ty.bytes()].copy_from_slice(&wrong.to_le_bytes()[..ty.bytes()]);
            player
                .take_outputs(&run, |own| (own == name).then_some(&bytes[..]))
                .unwrap();
        }
        player.next_run().unwrap();
        let failed = player.tally.failed;
        assert_eq!(
            !failed.is_empty(),
            is_spoiled,
            "{failed:?} at {offset}\n{text}"
        );
    }
    again.settings.clone()
}

#[test]
fn seeded_runs_survive_being_written() {
    let random = &mut fastrand::Rng::with_seed(1);
    for name in [
        "exec_buffers.comp",
        "exec_constants.comp",
        "exec_scan.comp",
        "raymarch.frag",
    ] {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("corpora/{name}.spv"));
        let module = read_module(&path, &Tools::default(), &Cancel::default()).unwrap();
        let settings = RunSettings {
            seed: Some(random.u64(..)),
            size: Some(2),
            ..RunSettings::default()
        };
        check(&[module], &settings, random);
    }
}

#[test]
fn real_data_survives_being_written() {
    let random = &mut fastrand::Rng::with_seed(2);
    let run = runs(&read(SCRIPT)).unwrap().remove(0);
    for _ in 0..6 {
        let mut settings = run.settings.clone();
        let mut data = (*settings.data.unwrap()).clone();
        random.fill(data.stores[0].bytes.edit());
        settings.data = Some(data.clone().into());
        settings.spec.push((4, random.i64(..).to_string()));
        let again = check(&run.modules, &settings, random);
        assert_eq!(again.spec, run.settings.spec);
        assert_eq!(
            (again.groups, again.subgroup_size),
            (Some([3, 1, 1]), Some(8))
        );
        let again = again.data.unwrap();
        assert_eq!(
            (&again.samplers, &again.sample),
            (&data.samplers, &data.sample)
        );
        assert!(again.features.is_superset(&data.features));
        assert!(again.features.contains("storageBuffer16BitAccess"));
    }
}
