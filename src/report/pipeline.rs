//! The archive in a report: the one that was reduced, or the one that `spvmin vulkan compile` has
//! built around the reduced modules.

use anyhow::Result;

use super::Study;
use super::folder::{ARCHIVE, BUILT_ARCHIVE, Files, READABLE_ARCHIVE};
use super::markdown::block;
use crate::archive::{Archive, Members, Tag};
use crate::oracle::{Cancel, Scratch};
use crate::vulkan::SAVED_FOR;

/// Adds the archives to the files, and returns the page's section about them.
pub(super) fn section(study: &Study, files: &mut Files, cancel: &Cancel) -> Result<Option<String>> {
    let Some(archive) = study.reduced.smallest.archive() else {
        return built_around_modules(study, files, cancel);
    };
    files.add(ARCHIVE, archive.to_bytes()?);
    if let Some(readable) = study
        .readable
        .archive()
        .filter(|_| study.reduced.is_finished)
    {
        files.add(READABLE_ARCHIVE, readable.to_bytes()?);
    }
    let mut text = format!(
        "## Pipeline\n\n`{ARCHIVE}` is a Fossilize archive, which `fossilize-replay` builds. \
         Its modules are listed below."
    );
    if study.reduced.is_finished {
        text += &format!(
            " This is its state, without what is zero:\n\n{}",
            block("text", &state(&archive)?)
        );
    }
    Ok(Some(text))
}

/// Runs the command once more, with `--save`.
fn built_around_modules(
    study: &Study,
    files: &mut Files,
    cancel: &Cancel,
) -> Result<Option<String>> {
    let test = study.reduced.test;
    let mut subject = study.reduced.smallest.subject();
    let mut args = test.script.command_for(&subject).args().to_vec();
    let Some(start) = args
        .windows(2)
        .position(|pair| pair == ["vulkan", "compile"])
    else {
        return Ok(None);
    };
    let scratch = Scratch::new()?;
    let path = scratch.path().join(BUILT_ARCHIVE);
    args.splice(start + 2..start + 2, ["--save".into(), path.clone().into()]);
    subject.args = Some(args);
    let output = test.demonstrate(&subject, cancel)?.output();
    let device = output.lines().find_map(|line| line.strip_prefix(SAVED_FOR));
    let Some((device, archive)) = device.zip(std::fs::read(&path).ok()) else {
        return Ok(None);
    };
    files.add(BUILT_ARCHIVE, archive);
    let caveat = if study.reduced.options.scrub {
        " A stage that was not reduced is in it as it was, with its strings."
    } else {
        ""
    };
    Ok(Some(format!(
        "## Pipeline\n\n`{BUILT_ARCHIVE}` is a Fossilize archive of what the driver was given, with the other \
         stages and the state.{caveat} `fossilize-replay --num-threads 1 --disable-signal-handler {BUILT_ARCHIVE}` \
         builds it without spvmin. The device was:\n\n{}",
        block("text", device)
    )))
}

fn state(archive: &Archive) -> Result<String> {
    let mut text = String::new();
    for (key, object) in archive
        .objects()?
        .all()
        .filter(|(key, _)| key.tag != Tag::MODULE)
    {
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
