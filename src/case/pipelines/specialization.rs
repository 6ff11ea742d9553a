//! Takes specialization values out of the stages: to their defaults, or into the module.

use super::draft::{Changes, Draft};
use crate::archive::{Key, Members, Objects, Stage, specialization_info};

/// Lets a constant have the module's default.
pub(super) fn remove(objects: &Objects, changes: &mut Changes) {
    for (module, id, _) in values(objects) {
        changes.add((module, id), move |draft| unset(draft, module, id));
    }
}

/// Makes the value the module's default. The module's passes can then freeze and fold it.
pub(super) fn bake(objects: &Objects, changes: &mut Changes) {
    for (module, id, bytes) in values(objects) {
        changes.add((module, id), move |draft| {
            unset(draft, module, id);
            draft.defaults.push((module, id, bytes.clone()));
        });
    }
}

/// Each value that a stage sets: its module, its id, and its bytes.
fn values(objects: &Objects) -> Vec<(Key, u32, Vec<u8>)> {
    let mut values = Vec::new();
    for stage in objects.pipelines().flat_map(|pipeline| pipeline.stages()) {
        if let Some((module, own)) = stage.module().zip(stage.specialization()) {
            values.extend(own.into_iter().map(|(id, bytes)| (module, id, bytes)));
        }
    }
    values
}

fn unset(draft: &mut Draft, module: Key, id: u32) {
    for object in draft.objects.stages_mut() {
        let stage = Stage { object };
        if stage.module() == Some(module)
            && let Some(mut values) = stage.specialization()
        {
            values.retain(|&(other, _)| other != id);
            if values.is_empty() {
                object.remove("specializationInfo");
            } else {
                object.set("specializationInfo", specialization_info(&values));
            }
        }
    }
}
