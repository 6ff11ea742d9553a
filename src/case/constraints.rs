//! What every version of a case has to keep, whatever the test says.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};
use parking_lot::Mutex;
use spirv::Op;

use super::module_part::ModulePart;
use super::{Case, Edit, Snapshot, links, pipelines};
use crate::analysis::{Facts, Function, Rules};
use crate::interpret::Stop;
use crate::ir::{Id, Inst};
use crate::passes::{Phase, Row, Safety};

pub struct Constraints {
    /// For each module.
    rules: Vec<Rules>,
    /// The only function of the first module that may change.
    target: Option<Id>,
    /// With a target, the other functions.
    spared: Vec<(Id, Vec<Inst>)>,
    /// Whether the interpreter takes the place of the static rules. For a shader's own bug it does
    /// not: those hold the arithmetic of an index, without which a race is one that nobody wrote.
    is_guided: bool,
    refusals: Mutex<Refusals>,
}

/// Why edits were turned down as possibly undefined: each pass with each reason, once.
#[derive(Default)]
struct Refusals {
    seen: BTreeSet<(&'static str, String)>,
    untold: Vec<(&'static str, String)>,
}

impl Constraints {
    pub fn new(input: &Case, rules: Vec<Rules>, target: Option<&str>) -> Result<Self> {
        let mut constraints = Self {
            rules,
            target: None,
            spared: Vec::new(),
            is_guided: input.guide.as_ref().is_some_and(|it| it.fault.is_none()),
            refusals: Mutex::default(),
        };
        if let Some(name) = target {
            ensure!(
                input.pipelines.is_none(),
                "--target-function takes a module, and no archive"
            );
            let facts = Facts::new(input.modules[0].clone(), Rules::VULKAN);
            let target = find_function(&facts, name)?;
            let others = facts.functions().iter().filter(|other| other.id != target);
            constraints.spared = others
                .map(|other| (other.id, facts.body(other).to_vec()))
                .collect();
            constraints.target = Some(target);
        }
        Ok(constraints)
    }

    pub fn snapshot(&self, case: Case) -> Snapshot {
        let modules = case.modules.into_iter().zip(&self.rules);
        let part = |(module, &rules)| ModulePart::new(Facts::new(module, rules));
        let modules = modules.map(part).collect();
        Snapshot::new(
            modules,
            case.pipelines,
            case.arguments,
            case.own_run,
            case.guide,
        )
    }

    pub fn keeps_defined(&self) -> bool {
        self.rules.iter().any(|rules| rules.keep_defined) && !self.is_guided
    }

    /// The passes whose edits were turned down as possibly undefined since the last call, and why.
    pub fn take_refusals(&self) -> Vec<(&'static str, String)> {
        std::mem::take(&mut self.refusals.lock().untold)
    }

    /// Why the guide turns a candidate away, if it does.
    fn objection_to_run(&self, base: &Snapshot, candidate: &Snapshot) -> Option<String> {
        if let Some(fault) = &base.guide.as_ref()?.fault {
            return match candidate.run(None)? {
                Err(Stop::Undefined(undefined)) if undefined.is_same_as(fault) => None,
                _ => Some("it is not undefined in the same way".into()),
            };
        }
        let (_, before) = base.guided_run()?;
        match candidate.run(Some(before))? {
            Ok(run) if run.is_complete || !before.is_complete => None,
            Ok(_) => Some("a branch or an address hangs on an unspecified value".into()),
            Err(stop) => stop.to_string().lines().next().map(String::from),
        }
    }

    pub(super) fn target_in<'a>(&self, module: usize, facts: &'a Facts) -> Option<&'a Function> {
        match module {
            0 => facts.function(self.target?),
            _ => None,
        }
    }

    /// Whether what a pass has made of `base` keeps all that the options promise.
    pub fn allow(&self, pass: &Row, base: &Snapshot, candidate: &Snapshot) -> bool {
        // A varying that follows its other half is a change that the pass did not vouch for.
        let is_safe = base.modules.len() == 1 && pass.safety == Safety::Safe;
        if !self.keeps_shape(base, candidate) {
            return false;
        }
        let Some(reason) = self.may_be_undefined(base, candidate, is_safe) else {
            return true;
        };
        let mut refusals = self.refusals.lock();
        if refusals.seen.insert((pass.name, reason.clone())) {
            refusals.untold.push((pass.name, reason));
        }
        false
    }

    /// Of the `edits` that have made `candidate`, those that `--keep-defined` would refuse each for
    /// itself, since they remove what a hazard depends on. Finding them all at once costs as much as
    /// one candidate, and finding them by bisection many.
    ///
    /// This is for the coarse passes, which meet the module while it is large.
    pub fn held_edits(
        &self,
        pass: &Row,
        base: &Snapshot,
        candidate: &Snapshot,
        edits: &[Edit],
    ) -> Vec<Edit> {
        let is_coarse_cut =
            pass.edits_modules() && pass.phase == Phase::Coarse && pass.safety == Safety::Checked;
        if !self.keeps_defined() || !is_coarse_cut {
            return Vec::new();
        }
        let mut held_edits = Vec::new();
        for (index, after) in candidate.changed_since(base) {
            let held = after.held_of(&base.modules[index].facts);
            for &edit in edits {
                if matches!(edit, Edit::Module(at, id) if at == index && held.contains(&id.site()))
                {
                    held_edits.push(edit);
                }
            }
        }
        held_edits
    }

    /// As [`Self::allow`], for any change.
    pub fn allow_change(&self, base: &Snapshot, candidate: &Snapshot) -> bool {
        self.keeps_shape(base, candidate) && self.may_be_undefined(base, candidate, false).is_none()
    }

    /// Whether the other functions, the interface and the links between modules stay as promised.
    fn keeps_shape(&self, base: &Snapshot, candidate: &Snapshot) -> bool {
        for (index, after) in candidate.changed_since(base) {
            if index == 0 && self.changes_more_than_target(after) {
                return false;
            }
            if after.rules.keep_interface && !after.has_interface_of(&base.modules[index].facts) {
                return false;
            }
        }
        links::match_as_well(base, candidate) && pipelines::adds_no_fault(base, candidate)
    }

    /// Why a change may have brought in undefined behaviour, where that is forbidden. One that
    /// `is_safe` is known to need no static check.
    fn may_be_undefined(
        &self,
        base: &Snapshot,
        candidate: &Snapshot,
        is_safe: bool,
    ) -> Option<String> {
        if self.keeps_defined() && !is_safe {
            for (index, after) in candidate.changed_since(base) {
                if let Some(hazard) = after.changed_hazard(&base.modules[index].facts) {
                    return Some(format!("it changes {hazard}"));
                }
            }
        }
        self.objection_to_run(base, candidate)
    }

    /// An edit inside the target can reach other functions, as a new signature reaches the callers.
    fn changes_more_than_target(&self, candidate: &Facts) -> bool {
        fn words(inst: &Inst) -> impl PartialEq {
            (inst.op(), inst.ty(), inst.result(), inst.args())
        }
        self.spared.iter().any(|(id, before)| {
            let Some(function) = candidate.function(*id) else {
                return true;
            };
            let after = candidate.body(function).iter().map(words);
            !after.eq(before.iter().map(words))
        })
    }
}

/// Finds a function by its id, its debug name or its entry point's name.
fn find_function(facts: &Facts, wanted: &str) -> Result<Id> {
    let bare = wanted.strip_prefix('%').unwrap_or(wanted);
    let mut found: Vec<Id> = match bare.parse() {
        Ok(id) => vec![Id(id)],
        Err(_) => facts
            .globals()
            .filter(|inst| matches!(inst.op(), Op::Name | Op::EntryPoint))
            // glslang appends the parameter types, as in `shade(vf3;`.
            .filter(|inst| inst.text() == bare || inst.text().split('(').next() == Some(bare))
            .filter_map(|inst| inst.subject().or(inst.entry_function()))
            .collect(),
    };
    found.retain(|&id| facts.function(id).is_some());
    found.sort_unstable();
    found.dedup();
    match found[..] {
        [id] => Ok(id),
        [] => bail!("the module has no function `{wanted}`"),
        _ => {
            let ids = Vec::from_iter(found.iter().map(|id| id.0.to_string())).join(", ");
            bail!("several functions are called `{wanted}`; give one of the ids {ids}")
        }
    }
}
