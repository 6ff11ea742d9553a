//! Writes filler over the strings that cannot be deleted or emptied. Lines keep their lengths,
//! since debug information points into them.

use std::hash::{Hash, Hasher};
use std::ops::Range;

use spirv::{Decoration, Op};

use super::Pass;
use crate::analysis::{FILLER, Facts};
use crate::edit::Editor;
use crate::ir::{Inst, InstId, Map};

/// A long text is offered in so many pieces. Those that have to stay are split on the next lap.
const PIECES: usize = 64;

pub struct ScrubStrings;

/// One text, wherever it occurs: reflection repeats a kernel's name, and must go on matching it.
pub struct Blank {
    text: Vec<u8>,
    places: Vec<(InstId, usize, Range<usize>)>,
    /// What replaces the name of an entry point or a linked symbol, which must stay unique.
    name: Option<String>,
}

impl Hash for Blank {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.text.hash(state);
    }
}

impl Pass for ScrubStrings {
    type Choice = Blank;

    fn find<'a>(&self, facts: &'a Facts) -> Vec<(&'a Inst, Blank)> {
        let (mut edits, mut by_text) = (Vec::new(), Map::default());
        let is_alone = facts.entry_points().count() == 1;
        for secret in facts
            .secrets()
            .filter(|secret| !matches!(secret.inst.op(), Op::Extension | Op::ExtInstImport))
        {
            let inst = secret.inst;
            for piece in secret.lines.chunks(secret.lines.len().div_ceil(PIECES)) {
                let range = piece[0].start..piece[piece.len() - 1].end;
                let text = &secret.bytes[range.clone()];
                let edit = *by_text.entry(text.to_vec()).or_insert_with(|| {
                    let blank = Blank {
                        text: text.to_vec(),
                        places: Vec::new(),
                        name: None,
                    };
                    edits.push((inst, blank));
                    edits.len() - 1
                });
                let blank = &mut edits[edit].1;
                blank.places.push((inst.name(), secret.index, range));
                if inst.op() == Op::EntryPoint && is_alone && text.len() >= 4 {
                    blank.name = Some("main".into());
                } else if inst.op() == Op::EntryPoint
                    || inst.decoration() == Some(Decoration::LinkageAttributes)
                {
                    blank
                        .name
                        .get_or_insert(format!("{}{}", FILLER as char, inst.name().index()));
                }
            }
        }
        edits
    }

    fn apply(&self, editor: &mut Editor, _: &Inst, blank: &Blank) {
        for (site, index, range) in &blank.places {
            let site = editor
                .facts
                .inst(*site)
                .expect("the edit was found in this module");
            editor.update(site, |current| {
                let mut string = current.strings().nth(*index).unwrap_or_default();
                if let Some(name) = &blank.name
                    && string == blank.text
                {
                    string = name.clone().into_bytes();
                } else if let Some(piece) = string.get_mut(range.clone()) {
                    for byte in piece.iter_mut().filter(|byte| **byte != b'\n') {
                        *byte = FILLER;
                    }
                }
                current.with_string(*index, &string)
            });
        }
    }
}
