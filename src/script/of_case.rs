//! A case as a script that expects what the interpreter does.

use anyhow::{Context, Result};

use super::writer::{Writing, amber};
use crate::case::Case;
use crate::plan::RunSettings;
use crate::reflect::Data;
use crate::tools::{Cancel, Tools};
use crate::vulkan::sees_subgroup_size;

/// The case must have a guide. `wrong` is a number that a device gets wrong in it, if that is known.
/// A run that is undefined gets no expectations.
pub fn script_of_case(
    case: &Case,
    wrong: Option<(&str, usize)>,
    comment: &str,
    tools: &Tools,
    cancel: &Cancel,
) -> Result<String> {
    let guide = case.guide.as_ref().context("the case has no run")?;
    let mut settings = guide.settings.clone();
    let (shader, resources) = guide.prepare(&case.modules)?;
    // The expectations hold for just this size.
    if sees_subgroup_size(&shader) {
        settings.subgroup_size = Some(guide.options.subgroup_size);
    }
    if !settings.given.is_empty() {
        settings = RunSettings {
            size: settings.size,
            ..settings.on_data(Data::of_resources(&shader, &resources, &guide.inputs)?)
        };
    }
    let expected = guide.run(&case.modules, None).ok();
    let writing = Writing {
        modules: &case.modules,
        settings: &settings,
        expected: expected.as_ref(),
        wrong,
        comment,
        large_buffers: None,
    };
    amber(&writing, tools, cancel)
}
