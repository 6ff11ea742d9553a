//! Conditional constant propagation: values that are constant on every path that can be taken,
//! and the branches that they decide.

use spirv::Op;

use super::{Constant, fold};
use crate::analysis::{Client, Facts, Status, propagate};
use crate::edit::Editor;
use crate::ir::{Id, Inst, Map};
use crate::semantics::mask;

#[derive(Clone, Hash)]
pub enum Folding {
    Value(Constant),
    /// The label to which a terminator always goes.
    Branch(Id),
}

pub fn sites(facts: &Facts) -> Vec<(&Inst, Folding)> {
    let mut sites = Vec::new();
    for function in facts.functions() {
        let Some(cfg) = facts.cfg(function) else {
            continue;
        };
        let mut constants = Constants {
            facts,
            values: Map::default(),
        };
        let executable = propagate(facts, function, cfg, &mut constants);
        for id in cfg.ids().filter(|id| executable[id.index()]) {
            for inst in &facts.body(function)[cfg[id].range.clone()] {
                let value = inst
                    .result()
                    .and_then(|id| constants.values.get(&id)?.clone());
                sites.extend(value.map(|value| (inst, Folding::Value(value))));
            }
            let taken = constants.taken(&cfg[id].terminator).filter(|&label| {
                cfg.by_label(label)
                    .is_some_and(|arm| facts.can_keep_only(cfg, id, arm))
            });
            sites.extend(taken.map(|label| (&cfg[id].terminator, Folding::Branch(label))));
        }
    }
    sites
}

pub fn rewrite(editor: &mut Editor, site: &Inst, folding: &Folding) {
    match folding {
        Folding::Value(value) => {
            if let Some(constant) = site.ty().and_then(|ty| value.declare(editor, ty)) {
                editor.replace_value(site, constant);
            }
        }
        Folding::Branch(label) => editor.keep_only(site, *label),
    }
}

struct Constants<'a> {
    facts: &'a Facts,
    /// What has been visited: its constant, or `None` if it varies.
    values: Map<Id, Option<Constant>>,
}

impl Constants<'_> {
    fn value(&self, id: Id) -> Option<Constant> {
        self.values
            .get(&id)
            .cloned()
            .unwrap_or_else(|| Constant::of(self.facts, id))
    }

    fn taken(&self, terminator: &Inst) -> Option<Id> {
        let condition = terminator.condition()?;
        let bits = self.value(condition)?.bits()?;
        if terminator.op() == Op::BranchConditional {
            return terminator.targets().nth(usize::from(bits == 0));
        }
        let mask = mask(self.facts.type_def(condition)?.width()?);
        let case = terminator.cases().find(|case| case.0 & mask == bits);
        case.map(|(_, label)| label).or(terminator.targets().next())
    }
}

impl Client for Constants<'_> {
    fn visit(&mut self, inst: &Inst, incoming: &[Id]) -> Status {
        let Some(id) = inst.result() else {
            return self
                .taken(inst)
                .map_or(Status::Varying, |label| Status::Interesting(Some(label)));
        };
        let value = match (inst.op(), incoming.split_first()) {
            (Op::Phi, None) => return Status::NotInteresting,
            (Op::Phi, Some((&first, rest))) => self.value(first).filter(|value| {
                rest.iter()
                    .all(|&other| self.value(other).as_ref() == Some(value))
            }),
            _ => fold(self.facts, inst, &|id| self.value(id)),
        };
        let old = self.values.get(&id);
        let value = value.filter(|value| old.is_none_or(|old| old.as_ref() == Some(value)));
        let status = if value.is_some() {
            Status::Interesting(None)
        } else {
            Status::Varying
        };
        self.values.insert(id, value);
        status
    }
}
