//! Puts a workaround into words, for the page and for the log.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::folder::{Files, WORKAROUND, numbered};
use super::markdown::{block, captioned};
use super::{Origin, Privacy};
use crate::files::Destination;
use crate::workaround::{Change, Check, Found, Outcome, Workaround};

/// Nobody repeats more edits by hand, and the module has them all.
const SHOWN_CHANGES: usize = 24;

/// Adds the modules, and returns the page's section. A scrubbed report says only whether there is one.
pub(super) fn section(
    workaround: &Workaround,
    is_scrubbed: bool,
    privacy: &Privacy,
    files: &mut Files,
) -> String {
    let Outcome::Found(found) = &workaround.outcome else {
        return format!("## Workaround\n\nThere is none: {}.", why_none(workaround));
    };
    let count = edit_count(found);
    if is_scrubbed {
        return format!(
            "## Workaround\n\nThe test passes on the original after {count}. \
             That is the whole shader, so it is left out of this report."
        );
    }
    let mut names = Vec::new();
    for (name, bytes) in modules(found) {
        names.push(format!("`{name}`"));
        files.add(name, bytes);
    }
    let caption = format!(
        "## Workaround\n\n{}: the whole original, with the same interface and meaning, on which the \
         test passes. It has {count}:",
        names.join(", ")
    );
    let mut parts = vec![captioned(
        &caption,
        &privacy.hide(&changes(found).join("\n")),
    )];
    parts.push(format!("{}.", capitalized(&verdict(found))));
    if let Check::Impossible(reason) = &found.check {
        parts.push(block("text", &privacy.hide(reason)));
    }
    parts.push("Other inputs may meet the same bug in other code.".into());
    parts.join("\n\n")
}

/// The log's last word on it. `folder` is the report's. Under `--scrub`, give `private`: the modules
/// are then written to that path with `.workaround.spv` after it, unless that is in the folder.
pub fn deliver_workaround(
    workaround: &Workaround,
    folder: &Path,
    private: Option<&Path>,
) -> Result<String> {
    let Outcome::Found(found) = &workaround.outcome else {
        return Ok(format!("no workaround: {}", why_none(workaround)));
    };
    let mut places = Vec::new();
    for (name, bytes) in modules(found) {
        let Some(stem) = private else {
            places.push(folder.join(name).display().to_string());
            continue;
        };
        let mut path = stem.as_os_str().to_owned();
        path.push(format!(".{name}"));
        let path = PathBuf::from(path);
        let destination = Destination::open(&path)?;
        if destination.is_within(folder) {
            places.push("no file, since the output is in the scrubbed report's folder".into());
            break;
        }
        destination.write(&bytes)?;
        places.push(format!("{}, which is not scrubbed", path.display()));
    }
    let mut text = format!(
        "a workaround of {} is in {}:",
        edit_count(found),
        places.join(" and ")
    );
    for line in changes(found) {
        text += &format!("\n    {line}");
    }
    Ok(format!("{text}\n{}", verdict(found)))
}

fn modules(found: &Found) -> impl Iterator<Item = (String, Vec<u8>)> {
    let all = found.modules.iter().enumerate();
    all.filter_map(|(index, (_, edited))| {
        Some((numbered(WORKAROUND, index), edited.as_ref()?.to_bytes()))
    })
}

fn edit_count(found: &Found) -> String {
    match found.edits.len() {
        1 => "1 edit".into(),
        count => format!("{count} edits"),
    }
}

fn why_none(workaround: &Workaround) -> String {
    let runs = workaround.runs;
    match &workaround.outcome {
        Outcome::GivenUp(reason) => (*reason).into(),
        Outcome::NotFound { tried, is_complete } => match (tried.join(", "), is_complete) {
            (tried, true) if tried.is_empty() => "no edit applies to the input".into(),
            (tried, false) if tried.is_empty() => {
                "it may take only as many runs as the reduction, and that is too few".into()
            }
            (tried, true) => format!("none of these helped, in {runs} runs: {tried}"),
            (tried, false) => format!(
                "none of these helped, in {runs} runs, and the reduction's own count allows no more: {tried}"
            ),
        },
        Outcome::Found(_) => String::new(),
    }
}

/// What the interpreter says, and whether the edits are the fewest.
fn verdict(found: &Found) -> String {
    let mut text = match found.check {
        Check::Agrees { inputs, unreached } => {
            let sets = if inputs == 1 { "set" } else { "sets" };
            let same =
                format!("the interpreter finds the same outputs on {inputs} {sets} of inputs");
            match unreached {
                0 => same,
                _ => format!("{same}, but those never reach {unreached} of the edits"),
            }
        }
        Check::Impossible(_) => {
            "each edit keeps the meaning by its rule, but the interpreter could not check that"
                .into()
        }
    };
    if !found.is_validated {
        text += "; spirv-val has not passed the input, and so has not checked the edits";
    }
    if !found.is_minimal {
        text += "; the runs ran out, so fewer edits may do";
    }
    text
}

fn capitalized(text: &str) -> String {
    let mut characters = text.chars();
    let first = characters.next().map(|first| first.to_ascii_uppercase());
    first.into_iter().chain(characters).collect()
}

/// A line for each edit, and under it the source's own line if the module embeds that.
fn changes(found: &Found) -> Vec<String> {
    let mut described: Vec<(String, Option<String>, usize)> = Vec::new();
    for change in found.changes().take(SHOWN_CHANGES) {
        let (place, source) = place_of(&change);
        let mut words = change.words(&place);
        if found.modules.len() > 1 {
            words = format!("{}: {words}", numbered(WORKAROUND, change.module()));
        }
        match described.iter_mut().find(|(other, ..)| *other == words) {
            Some((.., count)) => *count += 1,
            None => described.push((words, source, 1)),
        }
    }
    let mut lines = Vec::new();
    for (words, source, count) in described {
        lines.push(match count {
            1 => words,
            _ => format!("{words} ({count} times in that line)"),
        });
        lines.extend(source.map(|text| format!("    {text}")));
    }
    if found.edits.len() > SHOWN_CHANGES {
        lines.push(format!("and {} more", found.edits.len() - SHOWN_CHANGES));
    }
    lines
}

/// Such as "at water.frag:41", with that line's text, or else "at %23 in main".
fn place_of(change: &Change) -> (String, Option<String>) {
    let original = change.original.module();
    let origin = Origin::of(original, &original.with_insts(change.code()));
    if let Some(line) = origin.lines.into_iter().next() {
        return (format!("at {}:{}", line.file, line.line), line.text);
    }
    let id = change.id().map(|id| format!("at %{}", id.0));
    let function = origin.functions.first().map(|name| format!("in {name}"));
    (
        Vec::from_iter(id.into_iter().chain(function)).join(" "),
        None,
    )
}
