//! What each node is made of. A node is unchanged if its inputs are equal in both modules, and unchanged.

use spirv::{Op, StorageClass};

use super::node::{Mask, Node};
use crate::analysis::{BlockId, Cfg, Facts, Function, reachable};
use crate::ir::{Id, Inst, Word};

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
            Node::Calls(function) => facts
                .calls_of(function)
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
                let (cfg, block) = facts.block_named(label)?;
                let edges = cfg.control().edges(block).iter();
                edges
                    .flat_map(|&(from, to)| {
                        edge(facts, cfg, from, to).chain([Node::Control(cfg[from].label)])
                    })
                    .collect()
            }
            Node::Guards(label, mask) => self.guards(facts, label, mask)?,
            Node::Exit(header, latch) => {
                let ((cfg, start), (_, end)) =
                    (facts.block_named(header)?, facts.block_named(latch)?);
                match facts.count(cfg, start, end).zip(cfg[start].merge) {
                    Some((count, merge)) => edge(facts, cfg, count.exit, merge).collect(),
                    None => edge(facts, cfg, end, start)
                        .chain([Node::Control(latch), Node::Aborts])
                        .collect(),
                }
            }
            Node::Aborts => {
                let is_called = |function: &&Function| facts.calls_of(function.id).next().is_some();
                let called = facts.functions().iter().filter(is_called);
                let code = called.flat_map(|function| facts.body(function));
                let aborts = code.filter(|inst| inst.is_abort());
                aborts.map(|inst| Node::When(inst.name())).collect()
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
            Op::FunctionCall if facts.enters_body(inst) => {
                inputs.extend(inst.callee().map(Node::Returns));
            }
            Op::FunctionParameter => {
                let function = facts.function_of(inst)?;
                let place = facts
                    .parameters(function)
                    .position(|other| other.name() == inst.name())?;
                for call in self.new.calls_of(function.id) {
                    let argument = facts.inst(call.name())?.call_arguments().nth(place)?;
                    inputs.push(value(facts, argument));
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
                    if access.reads {
                        inputs.push(Node::Contents(facts.place(access.pointer).0));
                    }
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
        let mut inputs = Vec::from_iter(region.variables.iter().map(|&id| value(facts, id)));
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
        let (cfg, start) = facts.block_named(label)?;
        let edges_of = |block| cfg.control().edges(block).iter().copied();
        let blocks = reachable([start], |block| edges_of(block).map(|(from, _)| from));
        let mut edges = Vec::from_iter(blocks.into_iter().flat_map(edges_of));
        edges.retain(|&(from, _)| {
            let condition = cfg[from].terminator.condition();
            condition.is_some_and(|id| self.old.origins(id) & mask != 0)
        });
        edges.sort_unstable_by_key(|&(from, to)| (cfg[from].label, cfg[to].label));
        edges.dedup();
        let mut inputs = Vec::new();
        for (from, to) in edges {
            inputs.extend(edge(facts, cfg, from, to));
        }
        for call in self
            .new
            .calls_of(self.new.function_of(self.new.def(label)?)?.id)
        {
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

fn control(facts: &Facts, inst: &Inst) -> Option<Node> {
    facts
        .block_of(inst)
        .map(|(cfg, block)| Node::Control(cfg[block].label))
}
