//! Real data on the interpreter and on lavapipe, which must agree. `SPVMIN_TEST_DEVICE` names another.

mod dispatches;
mod draws;

use std::process::Command;
use std::time::Duration;

use crate::divergence::{Actual, Trial};
use crate::interpret::{self, Options, Run, Stop};
use crate::ir::Module;
use crate::reflect::{self, Data, ImageSize, Inputs, Shader, Source};
use crate::vulkan::{self, Application, Device, RunOptions};

/// `stage` is an extension that glslang knows.
fn glsl(stage: &str, body: &str) -> Shader {
    let folder = tempfile::tempdir().unwrap();
    let name = format!("a.{stage}");
    std::fs::write(folder.path().join(&name), format!("#version 450\n{body}\n")).unwrap();
    let mut command = Command::new("glslangValidator");
    command.args(["-V", "--target-env", "vulkan1.1", &name, "-o", "a.spv"]);
    let output = command.current_dir(&folder).output();
    let output = output.expect("glslangValidator is missing; tests/run.sh installs it");
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stdout)
    );
    let module = Module::from_bytes(&std::fs::read(folder.path().join("a.spv")).unwrap());
    Source::new(name, module.unwrap())
        .unwrap()
        .runnable(None)
        .unwrap()
}

fn words(numbers: impl IntoIterator<Item = u32>) -> Vec<u8> {
    numbers.into_iter().flat_map(u32::to_le_bytes).collect()
}

fn floats(numbers: &[f32]) -> Vec<u8> {
    words(numbers.iter().map(|number| number.to_bits()))
}

fn bind_image(
    data: &mut Data,
    name: &str,
    format: &str,
    [width, height]: [u32; 2],
    bytes: Vec<u8>,
) {
    data.bind(name.into(), bytes).format = Some(format.into());
    let size = ImageSize {
        extent: [width, height, 1],
        layers: 1,
        levels: 1,
        samples: 1,
    };
    data.stores.last_mut().unwrap().image = Some(size);
}

fn inputs_of(data: &Data, groups: u32) -> Inputs {
    Inputs {
        data: Some(data.clone().into()),
        groups: [groups, 1, 1],
        ..Inputs::default()
    }
}

fn interpreted(shader: &Shader, inputs: &Inputs) -> Result<Run, Stop> {
    let resources = reflect::resources(shader, inputs)?;
    interpret::interpret(shader, &resources, inputs, Options::default())
}

/// The message with which a run stops.
fn stop_of(shader: &Shader, inputs: &Inputs) -> String {
    interpreted(shader, inputs)
        .err()
        .expect("the run stops")
        .to_string()
}

fn open(inputs: &Inputs) -> Device {
    let choice = std::env::var("SPVMIN_TEST_DEVICE").unwrap_or("llvmpipe".into());
    Device::open_for(
        &choice,
        &Application::of_run(inputs.is_robust, inputs.data.as_deref()),
    )
    .unwrap()
}

fn executed(device: &Device, shader: &Shader, inputs: &Inputs) -> Actual {
    let options = RunOptions {
        force: false,
        nearest: true,
        timeout: Duration::from_secs(600),
    };
    let resources = reflect::resources(shader, inputs).unwrap();
    Actual::Executed(
        vulkan::run(device, shader, resources, inputs, options)
            .unwrap()
            .changed(),
    )
}

/// The interpreter's run, with which the device agrees.
#[track_caller]
fn checked(shader: &Shader, inputs: &Inputs) -> Run {
    let run = interpreted(shader, inputs).unwrap();
    let wrong = executed(&open(inputs), shader, inputs).wrong_numbers(&run);
    assert!(wrong.is_empty(), "{} (of {})", wrong[0], wrong.len());
    run
}

/// What is written to an output, in the order of the offsets.
fn written(run: &Run, name: &str) -> Vec<String> {
    let output = run
        .outputs
        .iter()
        .find(|output| output.name == name)
        .unwrap();
    assert!(!output.is_unspecified);
    output.written.values().map(ToString::to_string).collect()
}

/// Where a wrong result begins, on a device that runs `spoil` of each shader in its place.
fn culprit_of(
    shader: &Shader,
    inputs: &Inputs,
    spoil: impl Fn(&Shader) -> Shader,
) -> Option<crate::tools::Culprit> {
    let (device, expected) = (open(inputs), &interpreted(shader, inputs).unwrap());
    let mut suspect = |trial: Trial| Some(executed(&device, &spoil(trial.shader), trial.inputs));
    let resources = &reflect::resources(shader, inputs).unwrap();
    let trial = Trial {
        shader,
        resources,
        inputs,
        options: Options::default(),
        expected,
    };
    let wrong = suspect(trial).unwrap().wrong_numbers(expected);
    assert!(!wrong.is_empty());
    crate::divergence::find_culprit(trial, &wrong, &mut suspect)
}

/// With `OpFAdd` for each `OpFSub` of its own.
fn adding(shader: &Shader) -> Shader {
    let [subtract, add] = [spirv::Op::FSub, spirv::Op::FAdd].map(|op| 5 << 16 | op as u32);
    let code = shader.source.words().into_iter();
    let bytes = words(code.map(|word| if word == subtract { add } else { word }));
    shader
        .in_module(Module::from_bytes(&bytes).unwrap())
        .unwrap()
}
