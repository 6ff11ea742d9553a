//! What every version of a case has to keep, whatever the test says.

use anyhow::{Result, bail};
use spirv::Op;

use super::snapshot::ModulePart;
use super::{Case, CasePass, Snapshot, links};
use crate::analysis::{Facts, Function, Rules};
use crate::ir::{Id, Inst};
use crate::passes::Safety;

pub struct Constraints {
    /// For each module.
    rules: Vec<Rules>,
    /// The only function of the first module that may change.
    target: Option<Id>,
    /// With a target, the other functions.
    spared: Vec<(Id, Vec<Inst>)>,
}

impl Constraints {
    pub fn new(input: &Case, rules: Vec<Rules>, target: Option<&str>) -> Result<Self> {
        let mut constraints = Self {
            rules,
            target: None,
            spared: Vec::new(),
        };
        if let Some(name) = target {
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
        let modules = modules.map(|(module, &rules)| ModulePart::new(Facts::new(module, rules)));
        Snapshot::new(modules.collect(), case.arguments)
    }

    pub fn keeps_defined(&self) -> bool {
        self.rules[0].keep_defined
    }

    pub(super) fn target_in<'a>(&self, module: usize, facts: &'a Facts) -> Option<&'a Function> {
        match module {
            0 => facts.function(self.target?),
            _ => None,
        }
    }

    /// Whether what a pass has made of `base` keeps all that the options promise.
    pub fn allow(&self, pass: CasePass, base: &Snapshot, candidate: &Snapshot) -> bool {
        // A varying that follows its other half is a change that the pass did not vouch for.
        let is_safe =
            base.modules.len() == 1 && pass.row().is_some_and(|row| row.safety == Safety::Safe);
        self.allow_change(base, candidate, is_safe)
    }

    /// The same for any change. One that `is_safe` is known to keep behaviour defined.
    pub fn allow_change(&self, base: &Snapshot, candidate: &Snapshot, is_safe: bool) -> bool {
        for (index, after) in candidate.changed_since(base) {
            let before = &base.modules[index].facts;
            if index == 0 && self.changes_more_than_target(after) {
                return false;
            }
            if after.rules.keep_interface && !after.has_interface_of(before) {
                return false;
            }
            if after.rules.keep_defined && !is_safe && after.changed_hazard(before).is_some() {
                return false;
            }
        }
        links::match_as_well(&base.modules, &candidate.modules)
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
