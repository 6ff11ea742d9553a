//! `spvmin apply` on a Fossilize archive.

use std::path::Path;

use anyhow::{Context, Result};

use crate::archive::{Archive, Entry, Tag};
use crate::case::Case;
use crate::files::{Contents, Destination, Output, is_archive_name};
use crate::ir::Module;
use crate::passes::{Row, Work};
use crate::tasks::print_error;

/// Writes another archive if the output's name ends in `.foz`, and else a folder with the modules,
/// each named by its hash. `edit` applies the `passes`. A game's archive is large, so its modules are
/// decoded one at a time unless a pass needs them all, and not at all if there is no pass.
pub fn run(
    input: &Path,
    output: &Path,
    passes: &[&Row],
    edit: &dyn Fn(Case) -> Result<Case>,
) -> Result<()> {
    let mut archive = Archive::open(&[input], &|text| print_error(&format!("warning: {text}")))?;
    let mut edits_each = !passes.is_empty();
    if passes
        .iter()
        .any(|pass| matches!(pass.work, Work::Archive(_)))
    {
        let whole = edit(Case::of(Contents::Archive(archive)).opened()?)?;
        archive = whole.archive().expect("an archive stays one");
        edits_each = false;
    }
    let code_of = |key| {
        let code = archive.entry(key)?.code()?;
        if !edits_each {
            return Ok(code);
        }
        anyhow::Ok(edit(Case::of_module(Module::from_bytes(&code)?))?.modules[0].to_bytes())
    };
    if output == "-" || is_archive_name(output) {
        let output = Output::open_archive(output)?;
        let mut edited = archive.clone();
        for key in archive.keys_of(Tag::MODULE).filter(|_| edits_each) {
            let code = code_of(key).with_context(|| key.to_string())?;
            edited.insert(Entry::of_module(
                key,
                &archive.entry(key)?.document()?,
                &code,
            ));
        }
        if let Some(backup) = output.back_up(input)? {
            print_error(&format!("the input is kept as {}", backup.display()));
        }
        return output.write_archive(&edited);
    }
    std::fs::create_dir_all(output)
        .with_context(|| format!("cannot make the folder {}", output.display()))?;
    for key in archive.keys_of(Tag::MODULE) {
        let code = code_of(key).with_context(|| key.to_string())?;
        Destination::open(&output.join(format!("{:016x}.spv", key.hash)))?.write(&code)?;
    }
    let count = archive.keys_of(Tag::MODULE).count();
    print_error(&format!("wrote {count} modules to {}", output.display()));
    Ok(())
}
