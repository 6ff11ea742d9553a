//! The result as an Amber script, the form in which the Vulkan CTS keeps such tests.

use anyhow::Result;

use super::Study;
use super::folder::{Files, READABLE_SCRIPT, SCRIPT};
use super::privacy::Privacy;
use crate::script::script_of_case;
use crate::tools::{Cancel, Ending};

/// Adds the script, if the result has real data or a device gets it wrong. Returns what the page
/// says of it.
pub fn add(
    study: &Study,
    privacy: &Privacy,
    files: &mut Files,
    cancel: &Cancel,
) -> Result<Option<String>> {
    let wrong = match study.run.as_ref().map(|run| &run.ending) {
        Some(Ending::Wrong(wrong)) => wrong.first.as_ref(),
        _ => None,
    };
    let is_needed = study.smallest.has_data();
    if !is_needed && (wrong.is_none() || study.driver.is_none()) {
        return Ok(None);
    }
    let tools = study.plan.edits.validation.programs();
    let comment = privacy.hide(study.signature.map_or("", String::as_str));
    let wrong = wrong.map(|number| (&*number.output, number.offset));
    match script_of_case(study.smallest, wrong, &comment, &tools, cancel) {
        Ok(text) => files.add(SCRIPT, text),
        Err(error) if is_needed => return Err(error.context("cannot write the script")),
        Err(error) => return Ok(Some(format!("There is no Amber script: {error}."))),
    }
    if let Some(readable) = study.readable.filter(|_| is_needed) {
        files.add(
            READABLE_SCRIPT,
            script_of_case(readable, None, &comment, &tools, cancel)?,
        );
    }
    Ok(Some(format!(
        "`{SCRIPT}` is the shader with its data, as a test for Amber."
    )))
}
