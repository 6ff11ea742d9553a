//! The table of edits. Each keeps the module valid, and keeps its interface and its meaning: it may
//! narrow what a result is allowed to be, and never widens that. Any set of them can be made at once.

use super::code::Draft;
use super::kind::Kind;
use super::{equivalents, hints, operands, structure, vectors};
use crate::analysis::Facts;
use crate::edit::{Cascade, Editor};
use crate::ir::{InstId, Map, Module, Set};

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
