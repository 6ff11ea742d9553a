//! Finds a set of edits with which the failure goes away, and then the fewest of them.
//!
//! More edits are not always better: one may undo another, or bring in the very instruction that
//! the compiler gets wrong. So the first sets are small and of one family, and they grow outwards:
//!
//! 1. Each family in each region, from the culprit to the whole module.
//! 2. All families at once, in each region.
//! 3. Each kind alone, in each region.
//!
//! A sweep then drops from the first set that passes all the edits that it can. Unless one is left,
//! the other families get their turn in that region, since one of them may need fewer.

use super::nearness::{Menu, REGIONS};
use super::table::{Edit, KINDS};
use crate::ir::Set;
use crate::search::Sweep;

/// What the test makes of the original with some edits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reply {
    Passes,
    Fails,
    /// It was not asked, and will not be again.
    OutOfRuns,
}

#[derive(Default)]
pub struct Fewest {
    /// Empty if no set has passed.
    pub edits: Vec<Edit>,
    /// Whether the sweep over these has come to its end, or else whether all sets were tried.
    pub is_complete: bool,
    /// The names of the kinds that were tried.
    pub tried: Vec<&'static str>,
}

struct Asker<'a, E> {
    test: &'a mut dyn FnMut(&[Edit]) -> Result<Reply, E>,
    failed: Set<Vec<Edit>>,
    tried: Vec<&'static str>,
}

pub fn find_fewest<E>(
    menu: &Menu,
    test: &mut dyn FnMut(&[Edit]) -> Result<Reply, E>,
) -> Result<Fewest, E> {
    let mut asker = Asker {
        test,
        failed: Set::from_iter([Vec::new()]),
        tried: Vec::new(),
    };
    let mut best = Fewest {
        is_complete: true,
        ..Fewest::default()
    };
    'rounds: for round in rounds(menu) {
        for edits in round {
            match asker.ask(&edits)? {
                Reply::Passes => {}
                Reply::Fails => continue,
                Reply::OutOfRuns => {
                    best.is_complete &= !best.edits.is_empty();
                    break 'rounds;
                }
            }
            let (edits, is_complete) = asker.sweep(edits)?;
            if best.edits.is_empty() || edits.len() < best.edits.len() {
                (best.edits, best.is_complete) = (edits, is_complete);
            }
            if best.edits.len() == 1 {
                break;
            }
        }
        if !best.edits.is_empty() {
            break;
        }
    }
    best.tried = asker.tried;
    Ok(best)
}

/// The sets to try. Those of one round are rivals.
fn rounds(menu: &Menu) -> Vec<Vec<Vec<Edit>>> {
    let regions = REGIONS.map(|region| menu.within(region));
    let mut rounds = Vec::new();
    for edits in &regions {
        let families = edits.chunk_by(|a, b| a.kind().family == b.kind().family);
        rounds.push(families.rev().map(<[Edit]>::to_vec).collect());
    }
    rounds.extend(regions.iter().map(|edits| vec![edits.clone()]));
    for edits in &regions {
        let of_kind = |kind| Vec::from_iter(edits.iter().copied().filter(|it| it.kind == kind));
        rounds.push((0..KINDS.len()).map(of_kind).collect());
    }
    rounds
}

impl<E> Asker<'_, E> {
    fn ask(&mut self, edits: &[Edit]) -> Result<Reply, E> {
        if self.failed.contains(edits) {
            return Ok(Reply::Fails);
        }
        let reply = (self.test)(edits)?;
        if reply == Reply::Fails {
            self.failed.insert(edits.to_vec());
            for name in edits.iter().map(|edit| edit.kind().name) {
                if !self.tried.contains(&name) {
                    self.tried.push(name);
                }
            }
        }
        Ok(reply)
    }

    /// Those of a passing set that are needed, and whether the runs were enough to tell.
    fn sweep(&mut self, mut edits: Vec<Edit>) -> Result<(Vec<Edit>, bool), E> {
        let mut sweep = Sweep::new(edits.clone());
        loop {
            if sweep.chunk().is_empty() {
                return Ok((edits, true));
            }
            let dropped = Set::from_iter(sweep.chunk().iter().copied());
            let rest = Vec::from_iter(edits.iter().copied().filter(|it| !dropped.contains(it)));
            match self.ask(&rest)? {
                Reply::Passes => (edits, sweep) = (rest, sweep.accepted(|_| true)),
                Reply::Fails => sweep = sweep.rejected(),
                Reply::OutOfRuns => return Ok((edits, false)),
            }
        }
    }
}
