//! Everything that is settled before the first candidate: limits, passes, target and validity.

use spirv::Op;

use super::{Error, Options};
use crate::analysis::{Facts, Faults, Rules, check_limits};
use crate::ir::{Id, Inst, Module};
use crate::oracle::{Cancel, Validity};
use crate::passes::{PASSES, Row, Safety};

/// The passes that scrub. They go first, so that a reduction that is cut short has done them.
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

pub struct Reduction {
    pub validity: Validity,
    pub(super) input: Module,
    pub(super) rules: Rules,
    /// The structural faults that the input has, and that candidates may therefore have.
    pub(super) faults: Faults,
    pub(super) passes: Vec<&'static Row>,
    pub(super) target: Option<Id>,
    /// With a target, the other functions.
    spared: Vec<(Id, Vec<Inst>)>,
    pub(super) step_limit: Option<usize>,
    pub(super) fail_on_invalid: bool,
}

impl Reduction {
    pub fn new(input: Module, options: &Options, cancel: &Cancel) -> Result<Self, Error> {
        let facts = Facts::new(input.clone(), Rules::VULKAN);
        check_limits(&facts).map_err(|error| Error::Refused(error.to_string()))?;
        let (only, skipped) = (
            passes_named(&options.passes)?,
            passes_named(&options.skip_passes)?,
        );
        let is_in = |rows: &[&Row], row: &Row| rows.iter().any(|other| other.name == row.name);
        let scrubbing = SCRUBBING
            .iter()
            .filter(|_| options.scrub)
            .filter_map(|name| Row::named(name));
        let mut passes: Vec<&Row> = scrubbing.collect();
        let is_default = |row: &Row| {
            row.is_default || (options.keep_defined && FOR_WRONG_RESULTS.contains(&row.name))
        };
        for row in PASSES.iter().filter(|row| {
            if only.is_empty() {
                is_default(row)
            } else {
                is_in(&only, row)
            }
        }) {
            if !is_in(&skipped, row) && !is_in(&passes, row) {
                passes.push(row);
            }
        }
        let target = options
            .target_function
            .as_deref()
            .filter(|&name| name != "0")
            .map(|name| find_function(&facts, name))
            .transpose()?;
        let validity = Validity::of(&input, &options.validation, cancel);
        let validity = validity.map_err(|cause| Error::failed(cause, &input))?;
        // With no validator to say otherwise, the module may be meant for Vulkan.
        let vulkan = validity
            .validator()
            .is_none_or(|validator| validator.is_vulkan());
        let rules = Rules {
            vulkan,
            keep_interface: options.keep_interface,
            keep_defined: options.keep_defined,
        };
        let (step_limit, fail_on_invalid) = (options.step_limit, options.fail_on_invalid);
        let others = facts
            .functions()
            .iter()
            .filter(|function| target.is_some_and(|target| target != function.id));
        let spared = others
            .map(|function| (function.id, facts.body(function).to_vec()))
            .collect();
        let faults = Faults::of(&facts);
        Ok(Self {
            validity,
            input,
            rules,
            faults,
            passes,
            target,
            spared,
            step_limit,
            fail_on_invalid,
        })
    }

    /// Whether what a pass has made of `current` keeps all that the options promise.
    pub(super) fn allows(&self, row: &Row, current: &Facts, candidate: &Facts) -> bool {
        !self.changes_more_than_target(candidate)
            && (!self.rules.keep_interface || candidate.has_interface_of(current))
            && (!self.rules.keep_defined
                || row.safety == Safety::Safe
                || candidate.is_as_defined_as(current))
    }

    /// An edit inside the target can reach other functions, as a new signature reaches the callers.
    fn changes_more_than_target(&self, candidate: &Facts) -> bool {
        fn words(inst: &Inst) -> impl PartialEq {
            (inst.op(), inst.ty(), inst.result(), inst.args())
        }
        self.spared.iter().any(|(id, body)| {
            candidate.function(*id).is_none_or(|now| {
                !candidate
                    .body(now)
                    .iter()
                    .map(words)
                    .eq(body.iter().map(words))
            })
        })
    }
}

pub fn passes_named(names: &[String]) -> Result<Vec<&'static Row>, Error> {
    let unknown = |name| {
        Error::Refused(format!(
            "there is no pass `{name}`; `spvmin passes` lists them"
        ))
    };
    names
        .iter()
        .map(|name| Row::named(name).ok_or_else(|| unknown(name)))
        .collect()
}

/// Finds a function by its id, its debug name or its entry point's name.
fn find_function(facts: &Facts, wanted: &str) -> Result<Id, Error> {
    let bare = wanted.strip_prefix('%').unwrap_or(wanted);
    let mut found: Vec<Id> = match bare.parse() {
        Ok(id) => vec![Id(id)],
        Err(_) => {
            let names = facts
                .globals()
                .filter(|inst| matches!(inst.op(), Op::Name | Op::EntryPoint));
            // glslang appends the parameter types, as in `shade(vf3;`.
            let matching = names
                .filter(|inst| inst.text() == bare || inst.text().split('(').next() == Some(bare));
            matching
                .filter_map(|inst| inst.subject().or(inst.entry_function()))
                .collect()
        }
    };
    found.retain(|&id| facts.function(id).is_some());
    found.sort_unstable();
    found.dedup();
    match found[..] {
        [id] => Ok(id),
        [] => Err(Error::Refused(format!(
            "the module has no function `{wanted}`"
        ))),
        _ => {
            let ids: Vec<String> = found.iter().map(|id| id.0.to_string()).collect();
            Err(Error::Refused(format!(
                "several functions are called `{wanted}`; give one of the ids {}",
                ids.join(", ")
            )))
        }
    }
}
