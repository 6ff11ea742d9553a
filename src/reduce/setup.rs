//! Everything that is settled before the test first runs: limits, passes, validity and constraints.

use super::{Options, StartError, Stop};
use crate::analysis::{Facts, Faults, Rules, check_limits};
use crate::case::{
    ARCHIVE_PASSES, ArchivePass, Case, CasePass, Constraints, GuidedPass, REMOVE_NAMES,
    REMOVE_PIPELINES,
};
use crate::oracle::{Cancel, ToolError, Validity};
use crate::passes::{PASSES, Row};

/// The passes that scrub. They go first, and then join the others.
const SCRUBBING: [&str; 4] = [
    "strip-debug",
    "remove-optional-strings",
    "empty-strings",
    "scrub-strings",
];

/// Crashes seldom depend on a value, so they are spared the runs of these passes.
const FOR_WRONG_RESULTS: [&str; 4] = [
    "value-to-unit",
    "wrap-indices",
    "zero-variables",
    "limit-loops",
];

pub(super) struct Setup {
    pub passes: Vec<CasePass>,
    /// How many of those, at the start, scrub.
    pub scrubbing: usize,
    pub constraints: Constraints,
    /// See [`super::experience`].
    pub is_frugal: bool,
    /// Of each input module. Its candidates are held to the same.
    pub validity: Vec<Validity>,
    /// The structural faults that each input module has, and that its candidates may therefore have.
    pub faults: Vec<Faults>,
}

impl Setup {
    pub fn new(input: &Case, options: &Options, cancel: &Cancel) -> Result<Self, StartError> {
        if options.guide.is_some() && input.pipelines.is_some() {
            return Err(refused(
                "a wrong result is reduced in a module, and not in an archive",
            ));
        }
        let (passes, scrubbing) = choose_passes(input, options)?;
        let mut faults = Vec::new();
        let mut validity = Vec::new();
        // Under a guide too, a lost value becomes a zero and not an undef.
        let keep_defined = options.keep_defined || options.guide.is_some();
        let mut rules = Vec::new();
        for module in &input.modules {
            let facts = Facts::new(module.clone(), Rules::VULKAN);
            check_limits(&facts).map_err(refused)?;
            faults.push(Faults::of(&facts));
            let own = match Validity::of(module, &options.validation, cancel) {
                Ok(own) => own,
                Err(ToolError::Cancelled(_)) => return Err(StartError::Stopped(Stop::on(cancel))),
                Err(error) => return Err(StartError::Failed(error.into())),
            };
            rules.push(Rules {
                // With no validator to say otherwise, the module may be meant for Vulkan.
                vulkan: own
                    .validator()
                    .is_none_or(|validator| validator.is_vulkan()),
                keep_interface: options.keep_interface,
                keep_defined,
            });
            validity.push(own);
        }
        let target = options
            .target_function
            .as_deref()
            .filter(|&name| name != "0");
        Ok(Self {
            passes,
            scrubbing,
            constraints: Constraints::new(input, rules, target, options.guide.clone())
                .map_err(refused)?,
            is_frugal: !options.thorough && !keep_defined,
            validity,
            faults,
        })
    }
}

/// Also returns how many of them scrub.
fn choose_passes(input: &Case, options: &Options) -> Result<(Vec<CasePass>, usize), StartError> {
    let module_passes = |names: &[String]| {
        let of_modules = names
            .iter()
            .filter(|name| ArchivePass::named(name).is_none());
        passes_named(&Vec::from_iter(of_modules.cloned()))
    };
    let only = module_passes(&options.passes)?;
    let skipped = module_passes(&options.skip_passes)?;
    let is_in = |rows: &[&Row], row: &Row| rows.iter().any(|other| other.name == row.name);
    let mut rows = Vec::new();
    if options.scrub {
        rows.extend(SCRUBBING.into_iter().filter_map(Row::named));
    }
    let mut scrubbing = rows.len();
    for row in PASSES {
        let is_wanted = if options.passes.is_empty() {
            row.is_default
                || (options.guide.is_some() && row.name == "value-to-unit")
                || (options.keep_defined && FOR_WRONG_RESULTS.contains(&row.name))
        } else {
            is_in(&only, row)
        };
        if is_wanted && !is_in(&skipped, row) && !is_in(&rows, row) {
            rows.push(row);
        }
    }
    let mut passes = Vec::from_iter(rows.into_iter().map(CasePass::Modules));
    if options.guide.is_some() && only.is_empty() {
        use GuidedPass::*;
        // Values wait for the cuts of whole constructs, and go before the other cuts of values.
        let place = passes
            .iter()
            .position(|pass| pass.name() == "value-to-undef");
        if let Some(place) = place {
            passes.insert(place, CasePass::Guided(ValuesToConstants));
        }
        let first = [NarrowOutputs, NarrowInvocations, RemoveUnrunBlocks].map(CasePass::Guided);
        passes.splice(scrubbing..scrubbing, first);
    }
    if input.pipelines.is_some() {
        let is_named =
            |names: &[String], pass: &ArchivePass| names.iter().any(|name| name == pass.name);
        let mut chosen = Vec::from_iter(ARCHIVE_PASSES.iter().filter(|pass| {
            (options.passes.is_empty() || is_named(&options.passes, pass))
                && !is_named(&options.skip_passes, pass)
        }));
        if input.is_closed() {
            chosen.retain(|pass| pass.name == REMOVE_PIPELINES.name);
            return Ok((chosen.into_iter().map(CasePass::Archive).collect(), 0));
        }
        if options.scrub {
            chosen.retain(|pass| pass.name != REMOVE_NAMES.name);
            passes.insert(0, CasePass::Archive(&REMOVE_NAMES));
            scrubbing += 1;
        }
        passes.splice(
            scrubbing..scrubbing,
            chosen.into_iter().map(CasePass::Archive),
        );
    }
    // A command that does less is quicker, and has fewer other bugs to run into.
    if input.arguments.is_some() {
        passes.insert(scrubbing, CasePass::RemoveArguments);
    }
    Ok((passes, scrubbing))
}

pub fn passes_named(names: &[String]) -> Result<Vec<&'static Row>, StartError> {
    let unknown = |name| {
        refused(format!(
            "there is no pass `{name}`; `spvmin passes` lists them"
        ))
    };
    names
        .iter()
        .map(|name| Row::named(name).ok_or_else(|| unknown(name)))
        .collect()
}

fn refused(cause: impl ToString) -> StartError {
    StartError::Refused(cause.to_string())
}
