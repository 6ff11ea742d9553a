//! The archive in a report: the one that was reduced, or the one that `spvmin vulkan compile` has
//! built around the reduced modules.

use anyhow::Result;

use super::Study;
use super::folder::{ARCHIVE, BUILT_ARCHIVE, Files, READABLE_ARCHIVE};
use super::markdown::block;
use crate::archive::{Archive, Members, Tag};
use crate::case::Case;

/// Adds the archives to the files, and returns the page's section about them.
pub(super) fn section(study: &Study, files: &mut Files) -> Result<Option<String>> {
    let Some(archive) = study.smallest.archive() else {
        return Ok(built_around_modules(study, files));
    };
    files.add(ARCHIVE, archive.to_bytes()?);
    if let Some(readable) = study.readable.and_then(Case::archive) {
        files.add(READABLE_ARCHIVE, readable.to_bytes()?);
    }
    let mut text = format!(
        "## Pipeline\n\n`{ARCHIVE}` is a Fossilize archive, which `fossilize-replay` builds. \
         Its modules are listed below."
    );
    if study.is_finished {
        text += " This is its state, without what is zero:\n\n";
        text += &block("text", &state(&archive)?);
    }
    Ok(Some(text))
}

fn built_around_modules(study: &Study, files: &mut Files) -> Option<String> {
    let device = &study.driver?.description;
    files.add(BUILT_ARCHIVE, study.built_archive.clone()?);
    Some(format!(
        "## Pipeline\n\n`{BUILT_ARCHIVE}` is a Fossilize archive of what the driver was given, with the other \
         stages and the state. `fossilize-replay --num-threads 1 --disable-signal-handler {BUILT_ARCHIVE}` \
         builds it without spvmin. The device was:\n\n{}",
        block("text", device)
    ))
}

fn state(archive: &Archive) -> Result<String> {
    let mut text = String::new();
    let objects = archive.objects()?;
    for (key, object) in objects.all().filter(|(key, _)| key.tag != Tag::MODULE) {
        text += &format!("{key}\n");
        let mut object = object.clone();
        drop_zeros(&mut object);
        for (name, member) in object.as_object().into_iter().flatten() {
            text += &format!("  {name}: {member}\n");
        }
    }
    Ok(text)
}

/// The items of a list stay, since their places count.
fn drop_zeros(value: &mut serde_json::Value) {
    if let Some(items) = value.as_array_mut() {
        items.iter_mut().for_each(drop_zeros);
    }
    let Some(members) = value.as_object_mut() else {
        return;
    };
    members.values_mut().for_each(drop_zeros);
    members.retain(|_, member| {
        let is_null_handle = member.as_str().is_some_and(|text| text.len() == 16)
            && member.as_key(Tag::LAYOUT).is_none();
        let is_empty = member.as_object().is_some_and(|inner| inner.is_empty());
        member.as_f64() != Some(0.0) && !is_null_handle && !is_empty
    });
}
