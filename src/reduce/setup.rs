//! Everything that is settled before the test first runs: limits, passes, validity and constraints.

use super::{Options, StartError, Stop};
use crate::analysis::{Facts, Faults, Rules, check_limits};
use crate::case::{Case, CasePass, Constraints, GuidedPass};
use crate::oracle::{Cancel, ToolError, Validity};
use crate::passes::{PASSES, Row};

/// The passes that scrub. They go first, and then join the others.
pub(super) const SCRUBBING: [&str; 4] = [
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
    pub constraints: Constraints,
    /// Of each input module. Its candidates are held to the same.
    pub validity: Vec<Validity>,
    /// The structural faults that each input module has, and that its candidates may therefore have.
    pub faults: Vec<Faults>,
}

impl Setup {
    pub fn new(input: &Case, options: &Options, cancel: &Cancel) -> Result<Self, StartError> {
        let passes = choose_passes(input, options)?;
        let mut faults = Vec::new();
        let mut validity = Vec::new();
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
                // Under a guide too, a lost value becomes a zero and not an undef.
                keep_defined: options.keep_defined || options.guide.is_some(),
            });
            validity.push(own);
        }
        let target = options
            .target_function
            .as_deref()
            .filter(|&name| name != "0");
        Ok(Self {
            passes,
            constraints: Constraints::new(input, rules, target, options.guide.clone())
                .map_err(refused)?,
            validity,
            faults,
        })
    }
}

fn choose_passes(input: &Case, options: &Options) -> Result<Vec<CasePass>, StartError> {
    let only = passes_named(&options.passes)?;
    let skipped = passes_named(&options.skip_passes)?;
    let is_in = |rows: &[&Row], row: &Row| rows.iter().any(|other| other.name == row.name);
    let mut rows = Vec::new();
    if options.scrub {
        rows.extend(SCRUBBING.into_iter().filter_map(Row::named));
    }
    let scrubbing = rows.len();
    for row in PASSES {
        let is_wanted = if only.is_empty() {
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
    // A command that does less is quicker, and has fewer other bugs to run into.
    if input.arguments.is_some() {
        passes.insert(scrubbing, CasePass::RemoveArguments);
    }
    Ok(passes)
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
