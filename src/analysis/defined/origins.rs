//! Where values come from. A test can protect an operand only if both come from the same place:
//! `i < n` guards `a[i]`, and `b[i] < 0` does not.

use spirv::{Op, StorageClass};

use super::inputs::Comparison;
use super::node::{Mask, Node};
use crate::analysis::Facts;
use crate::ir::{Id, Map};

/// The inputs that tell one invocation from another.
pub(super) const INVOCATION: Mask = 1;
/// The lengths of buffers and the sizes of images.
pub(super) const LENGTHS: Mask = 2;

struct Origins(Map<Node, Mask>);

impl Facts {
    pub(super) fn origins(&self, value: Id) -> Mask {
        let Origins(masks) = self.lazy.origins.get_or_init(|| Origins::new(self));
        // A value that an edit has made could be anything.
        self.def(value).map_or(Mask::MAX, |def| {
            masks.get(&Node::Inst(def.name())).copied().unwrap_or(0)
        })
    }
}

impl Origins {
    fn new(facts: &Facts) -> Self {
        let comparison = Comparison {
            old: facts,
            new: facts,
        };
        let values = facts.insts().iter().filter(|inst| inst.ty().is_some());
        let mut stack: Vec<Node> = values.map(|inst| Node::Inst(inst.name())).collect();
        let (mut masks, mut dependents) = (Map::default(), Map::<Node, Vec<Node>>::default());
        while let Some(node) = stack.pop() {
            if !matches!(node, Node::Address(_) | Node::Number(_))
                && masks.insert(node, own(facts, node)).is_none()
            {
                for input in comparison.inputs(facts, node).unwrap_or_default() {
                    dependents.entry(input).or_default().push(node);
                    stack.push(input);
                }
            }
        }
        stack.extend(masks.keys().filter(|node| masks[node] != 0));
        while let Some(node) = stack.pop() {
            let mask = masks[&node];
            for &dependent in dependents.get(&node).into_iter().flatten() {
                let theirs = masks.entry(dependent).or_default();
                stack.extend((mask & !*theirs != 0).then_some(dependent));
                *theirs |= mask;
            }
        }
        Self(masks)
    }
}

fn own(facts: &Facts, node: Node) -> Mask {
    let bit = |id: Id| 4 << (id.0 % (Mask::BITS - 2));
    match node {
        Node::Contents(root) => {
            let is_input =
                facts.type_def(root).and_then(|ty| ty.storage_class()) == Some(StorageClass::Input);
            bit(facts.memory().name(root)) | if is_input { INVOCATION } else { 0 }
        }
        Node::Inst(name) => facts.inst(name).map_or(0, |inst| match inst.op() {
            Op::ArrayLength
            | Op::UntypedArrayLengthKHR
            | Op::ImageQuerySize
            | Op::ImageQuerySizeLod => LENGTHS,
            Op::Phi | Op::FunctionParameter | Op::SpecConstant => inst.result().map_or(0, bit),
            _ if inst.scopes().next().is_some() => INVOCATION | inst.result().map_or(0, bit),
            _ => 0,
        }),
        _ => 0,
    }
}
