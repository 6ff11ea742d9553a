//! Judges a dispatch that was captured from an application, by what its device really left.

use super::console::print_error;
use super::judgement::judge;
use crate::divergence::{Actual, Trial};
use crate::interpret::{self, Fault, Undefined};
use crate::plan::RunSettings;
use crate::tools::{Ending, WrongKind};
use crate::vulkan::Device;

/// What the device has left, if that was recorded.
pub(super) fn outputs(trial: Trial) -> Option<Actual> {
    let data = trial.inputs.data.as_ref()?;
    let is_recorded = data.stores.iter().any(|store| store.left.is_some());
    is_recorded.then(|| Actual::Executed(data.outputs_left(trial.resources)))
}

/// For recorded outputs that are wrong, although a replay is right. The replay has subgroups of one
/// size, but the application may have let the device choose.
pub(super) fn explain(trial: Trial, recorded: &Actual, device: &Device) -> Ending {
    let sizes = device
        .subgroup_sizes()
        .filter(|_| trial.inputs.subgroup_size.is_none());
    for subgroup_size in sizes.filter(|&size| size != trial.options.subgroup_size) {
        let mut trial = trial;
        trial.options.subgroup_size = subgroup_size;
        if let Ok(expected) =
            interpret::interpret(trial.shader, trial.resources, trial.inputs, trial.options)
            && recorded.wrong_numbers(&expected).is_empty()
        {
            return judge(
                Trial {
                    expected: &expected,
                    ..trial
                },
                recorded,
                None,
            );
        }
    }
    let mut ending = judge(trial, recorded, None);
    if let Ending::Wrong(wrong) = &mut ending {
        wrong.kind = WrongKind::OnlyRecorded;
        print_error(
            "that is what the application got, and a replay is right. So look for a missing barrier, \
             or for what else runs on that memory meanwhile",
        );
    }
    ending
}

/// If the shader is an application's, undefined behaviour is its bug. A long run is none.
pub(super) fn blame(run: &RunSettings, undefined: &Undefined) -> Option<Ending> {
    let shader = run.captured_shader.as_ref()?;
    if matches!(undefined.fault, Fault::StepLimit(_)) {
        return None;
    }
    print_error(&format!("error: the run is undefined: {undefined}"));
    Some(Ending::ShaderAtFault(format!(
        "{}, in shader {shader}",
        undefined.kind()
    )))
}
