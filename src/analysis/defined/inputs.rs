//! What each node is made of. A node is unchanged if its inputs are equal in both modules, and unchanged.

use spirv::{Op, StorageClass};

use super::node::{Mask, Node};
use crate::analysis::{BlockId, Cfg, Facts};
use crate::ir::{Id, Inst, Set, Word};

pub(super) struct Comparison<'a> {
    pub old: &'a Facts,
    pub new: &'a Facts,
}

impl Comparison<'_> {
    /// The inputs in one of the two modules; `None` if it has no such node. Where an edit may safely
    /// drop some, such as the arguments of other calls, those that the new module has are listed for both.
    pub fn inputs(&self, facts: &Facts, node: Node) -> Option<Vec<Node>> {
        Some(match node {
            Node::Number(_) => Vec::new(),
            Node::Inst(name) => self.inputs_of(facts, facts.inst(name)?)?,
            Node::Operand(name, arg) => {
                let inst = facts.inst(name)?;
                vec![
                    Node::Number(inst.op() as u64),
                    word(facts, *inst.args().get(arg)?),
                ]
            }
            Node::Extent(name, arg) => extent(facts, facts.inst(name)?, arg)?,
            Node::Address(pointer) => {
                Vec::from_iter(facts.def(pointer).map(|def| Node::Inst(def.name())))
            }
            Node::Contents(root) => {
                let stores = self
                    .writers(facts, root)
                    .map(|(writer, _)| Node::Inst(writer.name()));
                stores.chain([Node::Writes(root)]).collect()
            }
            Node::Writes(root) => self.writes(facts, root)?,
            Node::Returns(function) => {
                let returns = facts
                    .body(facts.function(function)?)
                    .iter()
                    .filter(|inst| inst.is_return());
                returns
                    .flat_map(|inst| [Some(Node::Inst(inst.name())), control(facts, inst)])
                    .flatten()
                    .collect()
            }
            Node::Calls(function) => calls(facts, function)
                .map(|call| Node::When(call.name()))
                .collect(),
            Node::When(name) => {
                let inst = facts.inst(name)?;
                vec![
                    control(facts, inst)?,
                    Node::Calls(facts.function_of(inst)?.id),
                ]
            }
            Node::Control(label) => {
                let (cfg, block) = block(facts, label)?;
                let edges = cfg.control().edges(block).iter();
                edges
                    .flat_map(|&(from, to)| {
                        edge(facts, cfg, from, to).chain([Node::Control(cfg[from].label)])
                    })
                    .collect()
            }
            Node::Guards(label, mask) => self.guards(facts, label, mask)?,
            Node::Exit(header, latch) => {
                let ((cfg, start), (_, end)) = (block(facts, header)?, block(facts, latch)?);
                match facts.count(cfg, start, end).zip(cfg[start].merge) {
                    Some((count, merge)) => edge(facts, cfg, count.exit, merge).collect(),
                    None => edge(facts, cfg, end, start)
                        .chain([Node::Control(latch), Node::Aborts])
                        .collect(),
                }
            }
            Node::Aborts => {
                let is_abort = |inst: &&Inst| {
                    inst.targets().next().is_none()
                        && !inst.is_return()
                        && inst.op() != Op::Unreachable
                };
                let called = facts
                    .functions()
                    .iter()
                    .filter(|function| calls(facts, function.id).next().is_some());
                let ends = called
                    .flat_map(|function| facts.body(function))
                    .filter(|inst| inst.is_terminator());
                ends.filter(is_abort)
                    .map(|inst| Node::When(inst.name()))
                    .collect()
            }
            Node::WorkgroupSize => facts
                .size_declarations()
                .flat_map(Inst::args)
                .map(|word| Node::Number(word.value().into()))
                .collect(),
        })
    }

    fn inputs_of(&self, facts: &Facts, inst: &Inst) -> Option<Vec<Node>> {
        let mut inputs = vec![Node::Number(inst.op() as u64)];
        inputs.extend(inst.ty().map(|ty| value(facts, ty)));
        match inst.op() {
            Op::FunctionCall
                if inst
                    .callee()
                    .and_then(|id| facts.cfg(facts.function(id)?))
                    .is_some() =>
            {
                inputs.extend(inst.callee().map(Node::Returns));
            }
            Op::FunctionParameter => {
                let function = facts.function_of(inst)?;
                let place = facts
                    .parameters(function)
                    .position(|other| other.name() == inst.name())?;
                for call in calls(self.new, function.id) {
                    inputs.push(value(
                        facts,
                        facts.inst(call.name())?.call_arguments().nth(place)?,
                    ));
                }
            }
            Op::Phi if facts.is_inner_counter(inst) => {
                inputs.extend(inst.incoming().map(|(id, _)| value(facts, id)))
            }
            Op::Phi => {
                let (cfg, to) = facts.block_of(inst)?;
                for (id, label) in inst.incoming() {
                    inputs.extend([value(facts, id), Node::Control(label)]);
                    inputs.extend(edge(facts, cfg, cfg.by_label(label)?, to));
                }
            }
            _ => {
                let start = inputs.len();
                inputs.extend(inst.args().iter().map(|&arg| word(facts, arg)));
                for access in facts.accesses(inst) {
                    if inst.id_at(access.arg) == Some(access.pointer) {
                        inputs[start + access.arg] = Node::Address(access.pointer);
                    }
                    inputs.extend(
                        access
                            .reads
                            .then(|| Node::Contents(facts.place(access.pointer).0)),
                    );
                }
                inputs.extend(inst.scopes().next().map(|_| Node::WorkgroupSize));
            }
        }
        Some(inputs)
    }

    /// A variable that has left the region, such as an argument of a deleted call, takes its writers along.
    pub fn writers<'a>(
        &'a self,
        facts: &'a Facts,
        root: Id,
    ) -> impl Iterator<Item = (&'a Inst, Id)> {
        let now = self.new.memory();
        let is_left = move |variable: &Inst| {
            variable
                .result()
                .is_some_and(|id| now.name(id) == now.name(root) && self.new.def(id).is_some())
        };
        let all = facts.memory().region(root).writers.iter();
        all.filter(move |&&(_, pointer)| facts.variable_behind(pointer).is_none_or(is_left))
            .filter_map(|&(name, pointer)| Some((facts.inst(name)?, pointer)))
    }

    fn writes(&self, facts: &Facts, root: Id) -> Option<Vec<Node>> {
        let region = self.new.memory().region(root);
        let mut inputs: Vec<Node> = region
            .variables
            .iter()
            .map(|&id| value(facts, id))
            .collect();
        // A path that writes nothing may be one that ends in a call.
        inputs.extend(region.starts_undefined.then_some(Node::Aborts));
        for (writer, pointer) in self.writers(facts, root) {
            // Each call has Function variables of its own.
            let is_local = facts.variable_behind(pointer).and_then(Inst::storage_class)
                == Some(StorageClass::Function);
            inputs.extend([
                Node::Number(writer.name().index() as u64),
                Node::Address(pointer),
                control(facts, writer)?,
            ]);
            inputs.extend((!is_local).then_some(Node::Calls(facts.function_of(writer)?.id)));
            inputs.extend(region.is_shared.then_some(Node::WorkgroupSize));
        }
        Some(inputs)
    }

    fn guards(&self, facts: &Facts, label: Id, mask: Mask) -> Option<Vec<Node>> {
        let (cfg, start) = block(facts, label)?;
        let (mut edges, mut seen, mut stack) = (Vec::new(), Set::from_iter([start]), vec![start]);
        while let Some(block) = stack.pop() {
            edges.extend(cfg.control().edges(block));
            stack.extend(
                cfg.control()
                    .edges(block)
                    .iter()
                    .map(|&(from, _)| from)
                    .filter(|&from| seen.insert(from)),
            );
        }
        edges.retain(|&(from, _)| {
            cfg[from]
                .terminator
                .condition()
                .is_some_and(|id| self.old.origins(id) & mask != 0)
        });
        edges.sort_unstable_by_key(|&(from, to): &(BlockId, BlockId)| {
            (cfg[from].label, cfg[to].label)
        });
        edges.dedup();
        let mut inputs: Vec<Node> = edges
            .into_iter()
            .flat_map(|(from, to)| edge(facts, cfg, from, to))
            .collect();
        for call in calls(self.new, self.new.function_of(self.new.def(label)?)?.id) {
            let (cfg, block) = facts.block_of(facts.inst(call.name())?)?;
            inputs.push(Node::Guards(cfg[block].label, mask));
        }
        inputs.push(Node::Aborts);
        Some(inputs)
    }
}

/// Integers go by their bits and their types by their widths, so that twins can be merged.
fn value(facts: &Facts, id: Id) -> Node {
    match (facts.integer(id), facts.def(id)) {
        (Some(bits), _) => Node::Number(bits),
        (None, Some(def)) if def.op() == Op::TypeInt => {
            Node::Number(def.width().unwrap_or(0).into())
        }
        (None, Some(def)) => Node::Inst(def.name()),
        (None, None) => Node::Address(id),
    }
}

fn word(facts: &Facts, word: Word) -> Node {
    word.id()
        .map_or(Node::Number(word.value().into()), |id| value(facts, id))
}

/// An array with no stated length has that of its variable's buffer.
fn extent(facts: &Facts, chain: &Inst, arg: usize) -> Option<Vec<Node>> {
    let composite = facts.def(facts.steps(chain).find(|step| step.arg == arg)?.composite)?;
    Some(match facts.length(composite) {
        Some(length) => vec![Node::Number(length.into())],
        None => vec![
            Node::Inst(composite.name()),
            Node::Number(facts.place(chain.result()?).0.0.into()),
        ],
    })
}

fn block(facts: &Facts, label: Id) -> Option<(&Cfg, BlockId)> {
    facts.block_of(facts.def(label)?)
}

/// What makes a block take the edge to one of its successors.
fn edge<'a>(
    facts: &'a Facts,
    cfg: &'a Cfg,
    from: BlockId,
    to: BlockId,
) -> impl Iterator<Item = Node> + 'a {
    let branch = &cfg[from].terminator;
    let taken = branch
        .targets()
        .enumerate()
        .filter(move |&(_, target)| target == cfg[to].label);
    let numbers = taken
        .map(|(place, _)| place as u64)
        .chain(branch.cases().map(|(literal, _)| literal));
    branch
        .condition()
        .map(|id| value(facts, id))
        .into_iter()
        .chain(numbers.map(Node::Number))
}

fn calls(facts: &Facts, function: Id) -> impl Iterator<Item = &Inst> {
    facts
        .users(function)
        .filter(move |user| user.callee() == Some(function))
}

fn control(facts: &Facts, inst: &Inst) -> Option<Node> {
    facts
        .block_of(inst)
        .map(|(cfg, block)| Node::Control(cfg[block].label))
}
