//! `--keep-defined` holds all that an index, a read or a loop depends on, unless it is seen to be
//! harmless. These rewrites make it so, and set that code free. Each is one edit for the whole
//! module, since hazards tend to depend on the same code.

use spirv::{Op, StorageClass};

use crate::analysis::{BlockId, Cfg, Facts};
use crate::edit::Editor;
use crate::ir::{Id, Inst, Word};

/// Where a limited loop is cut off. The test rejects that if it matters.
const ITERATIONS: u64 = 256;

enum Length {
    Fixed(u32),
    /// That of a block's last member.
    Runtime(Id, u32),
}

/// Each chain with an argument, the index there, and the length that it may exceed.
fn doubtful(facts: &Facts) -> impl Iterator<Item = (&Inst, usize, Id, Length)> {
    use StorageClass::*;
    // Elsewhere an index may have to be uniform, or to be a certain built-in.
    let is_own = move |chain: &Inst| {
        let class = chain
            .chain_base()
            .and_then(|base| facts.type_def(base)?.storage_class());
        matches!(class, Some(Function | Private | Workgroup))
    };
    facts.code().flat_map(move |chain| {
        facts
            .steps(chain)
            .filter(|step| !step.is_struct)
            .filter_map(move |step| {
                let index = step.index.id()?;
                if facts.type_def(index)?.width() != Some(32) {
                    return None;
                }
                let (length, may_exceed) = match facts.runtime_array_at(chain, step.arg) {
                    Some((block, member)) => (
                        Length::Runtime(block, member),
                        facts.integer(index) != Some(0)
                            && !facts.is_wrapped_by_length(chain, step.arg),
                    ),
                    None => {
                        let length = facts.length(facts.def(step.composite)?)?;
                        let may_exceed =
                            is_own(chain) && facts.most_at(index, chain) >= length.into();
                        (Length::Fixed(length), may_exceed)
                    }
                };
                may_exceed.then_some((chain, step.arg, index, length))
            })
    })
}

pub fn first_doubtful(facts: &Facts) -> Vec<&Inst> {
    doubtful(facts).map(|(chain, ..)| chain).take(1).collect()
}

pub fn wrap_all(editor: &mut Editor, _: &Inst) {
    let facts = editor.facts;
    for (chain, arg, mut index, length) in doubtful(facts) {
        let unsigned = editor.globals.unsigned_type();
        let length = match length {
            Length::Fixed(length) => editor.globals.number(unsigned, length.into()),
            Length::Runtime(block, member) => {
                let id = editor.globals.fresh_id();
                let length = Inst::value(Op::ArrayLength, unsigned, id, [block]);
                editor.insert_before(chain, length.with_more([Word::Literal(member)]));
                id
            }
        };
        if facts.type_of(index) != Some(unsigned) {
            index = editor.compute_before(chain, Op::Bitcast, unsigned, &[index]);
        }
        let wrapped = editor.compute_before(chain, Op::UMod, unsigned, &[index, length]);
        editor.update(chain, |current| current.with_arg(arg, Word::Id(wrapped)));
    }
}

fn bare(facts: &Facts) -> impl Iterator<Item = &Inst> {
    facts
        .insts()
        .iter()
        .filter(|inst| facts.is_bare_local(inst))
}

pub fn first_bare(facts: &Facts) -> Vec<&Inst> {
    bare(facts).take(1).collect()
}

pub fn zero_all(editor: &mut Editor, _: &Inst) {
    for variable in bare(editor.facts) {
        let ty = editor.facts.variable_type(variable);
        if let Some(zero) = ty.and_then(|ty| editor.globals.zero(ty)) {
            editor.set(variable, variable.with_more([Word::Id(zero)]));
        }
    }
}

/// Each loop that is not seen to end: its header, its latch, and a block that tests for the end in every iteration.
fn open_ended(facts: &Facts) -> impl Iterator<Item = (&Cfg, [BlockId; 3])> {
    facts.blocks().filter_map(|(cfg, header)| {
        if !cfg[header].is_loop_header() {
            return None;
        }
        let ends = <[BlockId; 2]>::try_from(&cfg[header].predecessors[..]).ok()?;
        let latch = ends
            .into_iter()
            .find(|&from| cfg.dominators().dominates(header, from))?;
        let tests = |&block: &BlockId| {
            cfg[block].terminator.op() == Op::BranchConditional && cfg[block].successors.len() == 2
        };
        let exit = cfg.exits_of_every_iteration(header, latch).find(tests)?;
        (!facts.ends_soon(cfg, header, latch)).then_some((cfg, [header, latch, exit]))
    })
}

pub fn first_open_ended(facts: &Facts) -> Vec<&Inst> {
    open_ended(facts)
        .map(|(cfg, [header, ..])| &cfg[header].terminator)
        .take(1)
        .collect()
}

pub fn limit_all(editor: &mut Editor, _: &Inst) {
    let facts = editor.facts;
    for (cfg, [header, latch, exit]) in open_ended(facts) {
        let (header, branch) = (&cfg[header], &cfg[exit].terminator);
        let (Some(function), Some(merge), Some(mut goes_on)) =
            (facts.function_of(branch), header.merge, branch.condition())
        else {
            continue;
        };
        let unsigned = editor.globals.unsigned_type();
        let boolean = editor.globals.bool_type();
        let counter = editor.globals.fresh_id();
        let [zero, one, most] =
            [0, 1, ITERATIONS].map(|number| editor.globals.number(unsigned, number));
        let end = cfg[exit].end_of_code();
        let next = editor.compute_before(end, Op::IAdd, unsigned, &[counter, one]);
        let incoming = header
            .predecessors
            .iter()
            .map(|&from| (if from == latch { next } else { zero }, cfg[from].label));
        let first = &facts.body(function)[header.range.start + 1];
        editor.prepend(first, Inst::phi(unsigned, counter, incoming));

        let merge = cfg[merge].label;
        if branch.targets().next() == Some(merge) {
            goes_on = editor.compute_before(end, Op::LogicalNot, boolean, &[goes_on]);
        }
        let is_early = editor.compute_before(end, Op::ULessThan, boolean, &[counter, most]);
        let both = editor.compute_before(end, Op::LogicalAnd, boolean, &[goes_on, is_early]);
        let inward = branch.targets().filter(|&target| target != merge);
        let operands = [both].into_iter().chain(inward).chain([merge]);
        editor.set(branch, Inst::statement(Op::BranchConditional, operands));
    }
}
