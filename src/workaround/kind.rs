//! A kind of edit: where it can be made, how, and how to say so.

use super::code::Draft;
use crate::analysis::Facts;
use crate::ir::Inst;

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
