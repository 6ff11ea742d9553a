//! The table of edits. Each keeps the module valid, and keeps its interface and its meaning: it may
//! narrow what a result is allowed to be, and never widens that. Any set of them can be made at once.

use super::code::Draft;
use super::{equivalents, hints, operands, structure, vectors};
use crate::analysis::Facts;
use crate::edit::{Cascade, Editor};
use crate::ir::{Inst, InstId, Map, Module, Set};

pub struct Kind {
    /// For the list of what was tried.
    pub name: &'static str,
    pub family: Family,
    pub sites: Sites,
    /// Gives `None` where a malformed module stops it. What it has inserted by then is unused.
    pub rewrite: fn(&mut Draft, &Inst) -> Option<()>,
    /// What the user is to do, given the site and its place, such as "at water.frag:41".
    pub words: fn(&Facts, &Inst, &str) -> String,
}

pub enum Sites {
    Each(fn(&Facts, &Inst) -> bool),
    Listed(fn(&Facts) -> Vec<&Inst>),
}

/// The kinds that are tried together. Those that are easiest to repeat in source come first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Family {
    Restraint,
    Equivalents,
    Spelling,
    Parts,
    Hiding,
    Eagerness,
    Structure,
    Inlining,
}

/// In the order in which they are made. Those that leave their site in place come before those that
/// replace it, and a function is edited before it is copied.
pub static KINDS: [Kind; 20] = [
    structure::STRIP_DEBUG,
    structure::REMOVE_UNUSED,
    hints::UNROLL,
    hints::FLATTEN,
    hints::DONT_UNROLL,
    hints::DONT_FLATTEN,
    hints::DONT_INLINE,
    hints::PRECISE,
    hints::FULL_PRECISION,
    structure::INVERT_BRANCH,
    operands::SWAP,
    operands::HIDE,
    operands::COPY,
    equivalents::EQUIVALENT,
    vectors::SCALARS,
    vectors::ACCESS_PARTS,
    structure::WRAP_KILL,
    structure::INLINE,
    structure::SPLIT_VARIABLE,
    structure::PROMOTE_VARIABLE,
];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Edit {
    /// Its index in the case.
    pub module: usize,
    /// An index into [`KINDS`].
    pub(super) kind: usize,
    pub site: InstId,
}

impl Edit {
    pub(super) fn kind(self) -> &'static Kind {
        &KINDS[self.kind]
    }
}

impl Kind {
    pub fn sites<'a>(&self, facts: &'a Facts) -> Vec<&'a Inst> {
        match self.sites {
            Sites::Each(fits) => {
                let insts = facts.insts().iter();
                Vec::from_iter(insts.filter(|inst| !inst.is_opaque() && fits(facts, inst)))
            }
            Sites::Listed(list) => list(facts),
        }
    }
}

/// The case's module with this index, after those of the edits that are its own. One whose site has
/// gone with an earlier edit is passed over.
pub fn edited(original: &Facts, index: usize, edits: &[Edit]) -> Module {
    let mut latest: Option<Facts> = None;
    for (number, kind) in KINDS.iter().enumerate() {
        let own = edits
            .iter()
            .filter(|it| (it.module, it.kind) == (index, number));
        let wanted = Set::from_iter(own.map(|edit| edit.site));
        if wanted.is_empty() {
            continue;
        }
        let facts = latest.as_ref().unwrap_or(original);
        let mut draft = Draft {
            editor: Editor::new(facts),
            functions: Map::default(),
        };
        for site in kind.sites(facts) {
            if wanted.contains(&site.name()) {
                (kind.rewrite)(&mut draft, site);
            }
        }
        latest = Some(facts.after_edit(draft.editor.finish(Cascade::Nothing, None)));
    }
    latest.map_or_else(|| original.module().clone(), Facts::into_module)
}
