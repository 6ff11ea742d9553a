//! `--keep-defined` holds all that an index depends on, unless the index is seen to fit. Taking it
//! modulo the length changes no defined access, and sets that code free.

use spirv::{Op, StorageClass};

use crate::analysis::Facts;
use crate::edit::Editor;
use crate::ir::{Id, Inst, Word};

/// Each chain with an argument, the index there, and the length that it may exceed.
fn doubtful(facts: &Facts) -> impl Iterator<Item = (&Inst, usize, Id, u32)> {
    use StorageClass::*;
    // Elsewhere an index may have to be uniform, or to be a certain built-in.
    let is_own = |chain: &&Inst| {
        let class = chain.chain_base().and_then(|base| facts.type_def(base)?.storage_class());
        matches!(class, Some(Function | Private | Workgroup))
    };
    facts.code().filter(is_own).flat_map(move |chain| {
        facts.steps(chain).filter(|step| !step.is_struct).filter_map(move |step| {
            let (index, length) = (chain.args()[step.arg].id()?, facts.length(facts.def(step.composite)?)?);
            let may_exceed = facts.type_def(index)?.width() == Some(32) && facts.most_at(index, chain) >= length.into();
            may_exceed.then_some((chain, step.arg, index, length))
        })
    })
}

/// One edit stands for all, since indices tend to depend on the same code.
pub fn first_doubtful(facts: &Facts) -> Vec<&Inst> {
    doubtful(facts).map(|(chain, ..)| chain).take(1).collect()
}

pub fn wrap_all(editor: &mut Editor, _: &Inst) {
    let facts = editor.facts;
    for (chain, arg, mut index, length) in doubtful(facts) {
        let unsigned = editor.globals.unsigned_type();
        let length = editor.globals.number(unsigned, length.into());
        let mut compute = |op, operands: &[Id]| {
            let id = editor.globals.fresh_id();
            editor.insert_before(chain, Inst::value(op, unsigned, id, operands.iter().copied()));
            id
        };
        if facts.type_of(index) != Some(unsigned) {
            index = compute(Op::Bitcast, &[index]);
        }
        let wrapped = compute(Op::UMod, &[index, length]);
        editor.update(chain, |current| current.with_arg(arg, Word::Id(wrapped)));
    }
}
