//! Everything that is settled before the test first runs: limits, passes, validity and constraints.

use super::{StartError, Stop};
use crate::analysis::{Facts, Faults, Rules, check_limits};
use crate::case::{Case, Constraints};
use crate::passes::{ArchivePass, PASSES, Row, Usage, Work, pass_named};
use crate::plan::Edits;
use crate::tools::{Cancel, ToolError, Validity};

pub struct Setup {
    pub passes: Vec<&'static Row>,
    /// The pass that makes the negative control, if it is among those chosen.
    pub(super) control_pass: Option<&'static Row>,
    pub constraints: Constraints,
    is_thorough: bool,
    scrubs: bool,
    /// Of each input module. Its candidates are held to the same.
    pub validity: Vec<Validity>,
    /// The structural faults that each input module has, and that its candidates may therefore have.
    pub faults: Vec<Faults>,
}

impl Setup {
    pub fn new(input: &Case, edits: &Edits, cancel: &Cancel) -> Result<Self, StartError> {
        for name in edits.passes.iter().chain(&edits.skip_passes) {
            pass_named(name).map_err(StartError::refused)?;
        }
        let passes = choose_passes(input, edits);
        let mut faults = Vec::new();
        let mut validity = Vec::new();
        // Under a guide too, a lost value becomes a zero and not an undef.
        let keep_defined = edits.keep_defined || input.guide.is_some();
        let mut rules = Vec::new();
        for module in &input.modules {
            let facts = Facts::new(module.clone(), Rules::VULKAN);
            check_limits(&facts).map_err(StartError::refused)?;
            faults.push(Faults::of(&facts));
            let own = match Validity::of(module, &edits.validation, cancel) {
                Ok(own) => own,
                Err(ToolError::Cancelled(_)) => return Err(StartError::Stopped(Stop::on(cancel))),
                Err(error) => return Err(StartError::Failed(error.into())),
            };
            rules.push(Rules {
                // With no validator to say otherwise, the module may be meant for Vulkan.
                vulkan: own
                    .validator()
                    .is_none_or(|validator| validator.is_vulkan()),
                keep_interface: edits.keep_interface,
                keep_defined,
            });
            validity.push(own);
        }
        let target = edits.target_function.as_deref().filter(|&name| name != "0");
        Ok(Self {
            control_pass: passes
                .iter()
                .copied()
                .find(|pass| pass.name == "remove-code"),
            passes,
            constraints: Constraints::new(input, rules, target).map_err(StartError::refused)?,
            // A cut that is made late may have been held by a hazard until then.
            is_thorough: edits.thorough || keep_defined,
            scrubs: edits.scrub,
            validity,
            faults,
        })
    }

    /// Whether the confirming lap tries each edit of this pass, whatever its chance. No secret may
    /// stay because of a guess.
    pub(super) fn tries_all_of(&self, pass: &Row) -> bool {
        self.is_thorough || (self.scrubs && pass.scrubs)
    }
}

/// In the order of the table, but under `--scrub` those that scrub go first.
fn choose_passes(input: &Case, edits: &Edits) -> Vec<&'static Row> {
    let has_part = |row: &Row| match row.work {
        Work::Archive(ArchivePass::RemovePipelines) => input.pipelines.is_some(),
        _ if input.is_closed() => false,
        Work::Modules(_) => true,
        Work::Guided(_) => input.guide.is_some(),
        Work::Data(_) => input.guide.is_some() && input.has_data(),
        Work::Archive(_) => input.pipelines.is_some(),
        Work::Arguments => input.arguments.is_some(),
    };
    let is_in = |names: &[String], row: &Row| names.iter().any(|name| name == row.name);
    let is_wanted = |row: &Row| match row.usage {
        _ if is_in(&edits.skip_passes, row) => false,
        // `--reduce-args` has asked for it.
        _ if matches!(row.work, Work::Arguments) => true,
        _ if !edits.passes.is_empty() => is_in(&edits.passes, row),
        Usage::Always => true,
        Usage::KeepingDefined => edits.keep_defined,
        Usage::ForWrongResults => edits.keep_defined || input.guide.is_some(),
        Usage::Never => false,
    };
    let possible = PASSES.iter().filter(|row| has_part(row));
    let (mut passes, others): (Vec<_>, Vec<_>) =
        possible.partition(|row| edits.scrub && row.scrubs);
    passes.extend(others.into_iter().filter(|row| is_wanted(row)));
    passes
}
