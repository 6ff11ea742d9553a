//! Shorter ways into composites.

use spirv::Op;

use super::Pass;
use crate::analysis::Facts;
use crate::edit::Editor;
use crate::ir::{Id, Inst, Word};

/// Reads an extracted part from where it was before it was inserted, shuffled or built in.
pub struct CollapseExtracts;

impl Pass for CollapseExtracts {
    /// The value that holds the part, and the path to it there.
    type Choice = (Id, Vec<u32>);

    fn find<'a>(&self, facts: &'a Facts) -> Vec<(&'a Inst, Self::Choice)> {
        let extracts = facts
            .code()
            .filter(|inst| inst.op() == Op::CompositeExtract);
        extracts
            .filter_map(|extract| Some((extract, source(facts, extract)?)))
            .collect()
    }

    fn apply(&self, editor: &mut Editor, site: &Inst, (holder, path): &Self::Choice) {
        match site.ty().zip(site.result()) {
            Some((ty, id)) if !path.is_empty() => {
                editor.set(site, Inst::extract(ty, id, *holder, path))
            }
            _ => editor.replace_value(site, *holder),
        }
    }
}

fn source(facts: &Facts, extract: &Inst) -> Option<(Id, Vec<u32>)> {
    let path_of = |inst: &Inst| Vec::from_iter(inst.indices().iter().map(|word| word.value()));
    let (whole, path) = (facts.def(extract.arg_ids().next()?)?, path_of(extract));
    let (&first, rest) = path.split_first()?;
    let is_vector = facts.def(whole.ty()?)?.op() == Op::TypeVector;
    match whole.op() {
        Op::CompositeExtract => Some((whole.arg_ids().next()?, [path_of(whole), path].concat())),
        Op::CompositeInsert => match path.strip_prefix(&path_of(whole)[..]) {
            Some(inside) => Some((whole.arg_ids().next()?, inside.to_vec())),
            None if path_of(whole).starts_with(&path) => None,
            None => Some((whole.insert_target()?, path)),
        },
        Op::VectorShuffle => {
            let index = whole.shuffle_components().nth(first as usize)?;
            component(facts, whole, index)
        }
        _ if whole.is_construction() && is_vector => component(facts, whole, first),
        _ if whole.is_construction() && facts.length(facts.def(whole.ty()?)?).is_some() => {
            Some((whole.arg_ids().nth(first as usize)?, rest.to_vec()))
        }
        _ => None,
    }
}

/// Component `index` of an instruction's scalar and vector operands, counted through them all.
fn component(facts: &Facts, inst: &Inst, mut index: u32) -> Option<(Id, Vec<u32>)> {
    for operand in inst.arg_ids() {
        let count = facts.type_def(operand)?.component_count();
        if index < count.unwrap_or(1) {
            return Some((operand, Vec::from_iter(count.map(|_| index))));
        }
        index -= count.unwrap_or(1);
    }
    None
}

/// Access chains that start from another, and those whose result is not used.
pub fn long_chains(facts: &Facts) -> Vec<&Inst> {
    let is_long = |chain: &&Inst| !facts.is_used(chain) || inner_chain(facts, chain).is_some();
    let chains = facts.code().filter(|inst| inst.is_plain_chain());
    chains.filter(is_long).collect()
}

fn inner_chain<'a>(facts: &'a Facts, chain: &Inst) -> Option<&'a Inst> {
    facts
        .def(chain.chain_base()?)
        .filter(|inner| inner.is_plain_chain())
}

/// Joins a chain to the one that it starts from. An unused one becomes a bare use of its base.
pub fn shorten_chain(editor: &mut Editor, chain: &Inst) {
    let facts = editor.facts;
    if let Some(inner) = inner_chain(facts, chain) {
        let args: Vec<Word> = [inner.args(), chain.indices()].concat();
        editor.set(chain, chain.with_args(args));
    } else if let Some(base) = chain.chain_base()
        && let Some(ty) = facts.type_of(base)
    {
        let copy = chain.with_operation(Op::CopyObject, [base]);
        editor.set(chain, copy.with_type(ty));
    }
}
