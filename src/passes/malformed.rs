//! The control flow of a function whose blocks are malformed: one has no terminator, say, or an
//! instruction stands outside them all. The other passes need a control-flow graph and pass such a
//! function by. These edits go by its text.

use spirv::Op;

use super::Pass;
use crate::analysis::{Facts, Stretch, stretches};
use crate::edit::Editor;
use crate::ir::{Id, Inst, InstId};

pub struct CutMalformed;

#[derive(Hash)]
pub enum Cut {
    /// The site is a terminator, and gives way to a branch to this label, or to a return if there
    /// is none. Its merge instruction goes.
    Leave {
        to: Option<Id>,
        merge: Option<InstId>,
    },
    /// These go together with the site: the rest of a block that nothing names, or the label that
    /// follows a branch to it.
    Delete(Vec<InstId>),
}

impl Pass for CutMalformed {
    type Choice = Cut;

    fn find<'a>(&self, facts: &'a Facts) -> Vec<(&'a Inst, Cut)> {
        let mut edits = Vec::new();
        for function in facts.functions() {
            if facts.cfg(function).is_some() {
                continue;
            }
            let stretches = stretches(facts.body(function));
            // The large cuts come first.
            for stretch in &stretches {
                edits.extend(exits(stretch));
            }
            for stretch in stretches.iter().skip(2) {
                edits.extend(unnamed_block(facts, stretch));
            }
            for pair in stretches.windows(2) {
                edits.extend(join(facts, &pair[0], &pair[1]));
            }
            let outside = stretches.iter().flat_map(|stretch| stretch.outside);
            let strays = outside.filter(|inst| inst.is_terminator() || inst.is_merge());
            edits.extend(strays.map(|stray| (stray, Cut::Delete(Vec::new()))));
        }
        edits
    }

    fn apply(&self, editor: &mut Editor, site: &Inst, cut: &Cut) {
        let facts = editor.facts;
        let Some(function) = facts.function_of(site) else {
            return;
        };
        if editor.is_taken(site) {
            return;
        }
        let others = match cut {
            Cut::Leave { to, merge } => {
                let terminator = to.map_or_else(|| editor.exit(function), Inst::branch);
                editor.set(site, terminator);
                merge.as_slice()
            }
            Cut::Delete(others) => {
                editor.delete(site);
                others.as_slice()
            }
        };
        for other in others.iter().filter_map(|&name| facts.inst(name)) {
            editor.delete(other);
        }
    }
}

/// A branch can give way to a return, to a branch past its construct, or to one of its arms.
fn exits<'a>(stretch: &Stretch<'a>) -> Vec<(&'a Inst, Cut)> {
    let Some(terminator) = stretch
        .terminator()
        .filter(|inst| inst.targets().next().is_some())
    else {
        return Vec::new();
    };
    let merge = stretch.merge_inst();
    let past = merge.and_then(Inst::merge_block);
    let mut targets = vec![None];
    targets.extend(past.map(Some));
    if terminator.condition().is_some() && merge.and_then(Inst::continue_target).is_none() {
        targets.extend(terminator.targets().map(Some).filter(|&arm| arm != past));
    }
    targets.dedup();
    let merge = merge.map(Inst::name);
    targets
        .into_iter()
        .map(|to| (terminator, Cut::Leave { to, merge }))
        .collect()
}

fn unnamed_block<'a>(facts: &Facts, stretch: &Stretch<'a>) -> Option<(&'a Inst, Cut)> {
    let (last, rest) = stretch.block.split_last()?;
    let is_unnamed = facts
        .users(stretch.label()?)
        .all(|user| user.op() == Op::Phi);
    is_unnamed.then(|| (last, Cut::Delete(rest.iter().map(Inst::name).collect())))
}

fn join<'a>(facts: &Facts, first: &Stretch<'a>, second: &Stretch) -> Option<(&'a Inst, Cut)> {
    let (branch, label) = (first.terminator()?, second.label()?);
    let is_only_way =
        branch.op() == Op::Branch && branch.targets().eq([label]) && facts.users(label).len() == 1;
    let is_plain = first.merge_inst().is_none()
        && first.outside.is_empty()
        && second.block.iter().all(|inst| inst.op() != Op::Phi);
    (is_only_way && is_plain).then(|| (branch, Cut::Delete(vec![second.block[0].name()])))
}
