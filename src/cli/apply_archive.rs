//! `spvmin apply` on a Fossilize archive.

use std::path::Path;

use anyhow::{Context, Result};

use super::log;
use crate::archive::{Archive, Entry, Tag};
use crate::files::{Destination, Output};
use crate::ir::Module;

/// Writes another archive if the output's name ends in `.foz`, and else a folder with the modules,
/// each named by its hash. `edit` is `None` if there is no pass, so that nothing need be decoded.
pub fn run(
    input: &Path,
    output: &Path,
    edit: Option<&dyn Fn(Module) -> Result<Module>>,
) -> Result<()> {
    let archive = Archive::open(&[input], &|text| log::print(&format!("warning: {text}")))?;
    let code_of = |key| {
        let code = archive.entry(key)?.code()?;
        match edit {
            Some(edit) => anyhow::Ok(edit(Module::from_bytes(&code)?)?.to_bytes()),
            None => Ok(code),
        }
    };
    if output == "-"
        || output
            .extension()
            .is_some_and(|end| end.eq_ignore_ascii_case("foz"))
    {
        let output = Output::open_archive(output)?;
        let mut edited = archive.clone();
        for key in archive.keys_of(Tag::MODULE).filter(|_| edit.is_some()) {
            let code = code_of(key).with_context(|| key.to_string())?;
            edited.insert(Entry::of_module(
                key,
                &archive.entry(key)?.document()?,
                &code,
            ));
        }
        if let Some(backup) = output.back_up(input)? {
            log::print(&format!("the input is kept as {}", backup.display()));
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
    log::print(&format!("wrote {count} modules to {}", output.display()));
    Ok(())
}
