//! Memory in regions: two pointers that may reach the same variable are in one.

use spirv::{Op, StorageClass};

use crate::analysis::{BlockId, Facts};
use crate::ir::{Id, Inst, InstId, Map, Set, Word, classes};

/// Stands for storage images, and for all that is behind a pointer that was loaded or computed.
const ELSEWHERE: Id = Id(0);

#[derive(Default)]
pub(super) struct Memory {
    /// Each pointer's link towards the one that names its region.
    links: Map<Id, Id>,
    regions: Map<Id, Region>,
    nothing: Region,
}

#[derive(Default)]
pub(super) struct Region {
    pub variables: Vec<Id>,
    /// Each with the pointer that it writes through.
    pub writers: Vec<(InstId, Id)>,
    pub is_read: bool,
    /// Whether some access is not atomic, and so can race with any other.
    pub has_plain_access: bool,
    /// Whether other invocations see it.
    pub is_shared: bool,
    pub is_workgroup: bool,
    /// Whether some variable in it starts with no value.
    pub starts_undefined: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Access {
    /// Which argument is the pointer, or the image.
    pub arg: usize,
    pub pointer: Id,
    pub reads: bool,
    pub writes: bool,
}

impl Memory {
    fn new(facts: &Facts) -> Self {
        let mut memory = Self::default();
        for inst in facts.insts() {
            if !inst.is_preamble() && inst.op() != Op::Function {
                memory.link_pointers(facts, inst);
            }
        }
        for pointer in Vec::from_iter(memory.links.keys().copied()) {
            memory.compress(pointer);
        }
        memory.region_mut(ELSEWHERE).is_shared = true;
        let is_per_patch = facts.entry_points().any(|entry| {
            use spirv::ExecutionModel::*;
            matches!(
                entry.execution_model(),
                Some(TessellationControl | MeshEXT | MeshNV)
            )
        });
        for inst in facts.insts() {
            if inst.is_variable()
                && let Some((id, class)) = inst.result().zip(inst.storage_class())
            {
                use StorageClass::*;
                let region = memory.region_mut(id);
                region.variables.push(id);
                region.is_shared |= !matches!(class, Function | Private | Input)
                    && (class != Output || is_per_patch);
                region.is_workgroup |= class == Workgroup;
                region.starts_undefined |= matches!(class, Function | Private | Workgroup | Output)
                    && inst.initializer().is_none();
            }
        }
        for inst in facts.code() {
            for access in facts.accesses(inst) {
                let region = memory.region_mut(access.pointer);
                region.is_read |= access.reads;
                region.has_plain_access |= !classes::is_atomic(inst.op());
                region
                    .writers
                    .extend(access.writes.then_some((inst.name(), access.pointer)));
            }
        }
        memory
    }

    fn link_pointers(&mut self, facts: &Facts, inst: &Inst) {
        let pointers = || inst.arg_ids().filter(|&id| facts.is_pointer(id));
        let result = inst.result().filter(|&id| facts.is_pointer(id));
        if let Some(callee) = inst.callee().and_then(|id| facts.function(id)) {
            let parameters = facts.parameters(callee).filter_map(Inst::result);
            for (argument, parameter) in inst.call_arguments().zip(parameters) {
                if facts.is_pointer(argument) {
                    self.link(argument, parameter);
                }
            }
        }
        match result {
            Some(result) if is_derivation(inst) => {
                pointers().for_each(|from| self.link(result, from))
            }
            Some(result) if !inst.is_variable() && inst.op() != Op::FunctionParameter => {
                self.link(result, ELSEWHERE)
            }
            _ => {}
        }
        // Once a pointer is returned, stored or put in a composite, any loaded one may be it.
        let escapes = inst.is_return()
            || inst.is_construction()
            || matches!(inst.op(), Op::CompositeInsert | Op::ConvertPtrToU);
        for pointer in pointers()
            .filter(|&id| escapes || inst.stored_value().or(inst.initializer()) == Some(id))
        {
            self.link(pointer, ELSEWHERE);
        }
    }

    fn link(&mut self, a: Id, b: Id) {
        let (a, b) = (self.compress(a), self.compress(b));
        if a != b {
            self.links.insert(a.max(b), a.min(b));
        }
    }

    /// Links the pointer straight to its region's name, and returns that.
    fn compress(&mut self, pointer: Id) -> Id {
        let path = Vec::from_iter(std::iter::successors(Some(pointer), |id| {
            self.links.get(id).copied()
        }));
        let (&name, below) = path.split_last().unwrap_or((&pointer, &[]));
        self.links.extend(below.iter().map(|&id| (id, name)));
        name
    }

    fn region_mut(&mut self, pointer: Id) -> &mut Region {
        let name = self.name(pointer);
        self.regions.entry(name).or_default()
    }

    pub(super) fn name(&self, pointer: Id) -> Id {
        self.links.get(&pointer).copied().unwrap_or(pointer)
    }

    pub(super) fn region(&self, pointer: Id) -> &Region {
        self.regions
            .get(&self.name(pointer))
            .unwrap_or(&self.nothing)
    }

    pub(super) fn regions(&self) -> impl Iterator<Item = &Region> {
        self.regions.values()
    }
}

/// Whether a pointer that this gives is into the variable of one that it takes.
pub(super) fn is_derivation(inst: &Inst) -> bool {
    inst.chain_base().is_some() || matches!(inst.op(), Op::Phi | Op::Select | Op::CopyObject)
}

/// A variable or other pointer, and the indices from there.
pub(super) type Place = (Id, Vec<Index>);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Index {
    Constant(u32),
    Computed(Word),
}

impl Facts {
    pub(super) fn memory(&self) -> &Memory {
        self.lazy.memory.get_or_init(|| Memory::new(self))
    }

    pub(super) fn accesses<'a>(&'a self, inst: &'a Inst) -> impl Iterator<Item = Access> + 'a {
        let is_entered = self.enters_body(inst);
        let is_image = matches!(
            inst.op(),
            Op::ImageRead | Op::ImageSparseRead | Op::ImageWrite
        );
        let has_effect =
            self.has_effect(inst) && !self.is_non_semantic(inst) && !inst.is_frame() && !is_entered;
        let args = if inst.op() == Op::Load || is_image || has_effect {
            inst.args()
        } else {
            &[]
        };
        args.iter().enumerate().filter_map(move |(arg, word)| {
            let is_target =
                arg == 0 && matches!(inst.op(), Op::Store | Op::CopyMemory | Op::ImageWrite);
            let pointer = match word.id()? {
                _ if is_image => Some(ELSEWHERE).filter(|_| arg == 0)?,
                id => {
                    Some(id).filter(|&id| self.is_pointer(id) && inst.stored_value() != Some(id))?
                }
            };
            let only_reads =
                is_image || matches!(inst.op(), Op::Load | Op::CopyMemory | Op::AtomicLoad);
            Some(Access {
                arg,
                pointer,
                reads: !is_target,
                writes: is_target || !only_reads,
            })
        })
    }

    pub(super) fn place(&self, pointer: Id) -> Place {
        let plain = |id| self.def(id).filter(|def| def.is_plain_chain());
        let chains = std::iter::successors(plain(pointer), |chain| plain(chain.chain_base()?));
        // An invalid module can hold a cycle of chains.
        let chains = Vec::from_iter(chains.take(64));
        let index = |&word: &Word| {
            self.index_value(word)
                .map_or(Index::Computed(word), Index::Constant)
        };
        let root = chains.last().and_then(|chain| chain.chain_base());
        let path = chains.iter().rev().flat_map(|chain| chain.indices());
        (root.unwrap_or(pointer), path.map(index).collect())
    }

    /// Whether every path from the start of its function to `inst` stores to all of `place`.
    pub(super) fn is_stored_before(&self, (root, path): &Place, inst: &Inst) -> bool {
        let Some((cfg, start)) = self.block_of(inst) else {
            return false;
        };
        let mut storing: Set<BlockId> = Set::default();
        for &(name, pointer) in &self.memory().region(*root).writers {
            let Some(store) = self.inst(name).filter(|writer| writer.op() == Op::Store) else {
                continue;
            };
            let Some((_, block)) = self
                .block_of(store)
                .filter(|(home, _)| std::ptr::eq(*home, cfg))
            else {
                continue;
            };
            let (other, outer) = self.place(pointer);
            if other == *root && path.starts_with(&outer) {
                if block == start && self.position(name) < self.position(inst.name()) {
                    return true;
                }
                storing.insert(block);
            }
        }
        let mut stack = vec![start];
        while let Some(block) = stack.pop() {
            if block == BlockId::ENTRY {
                return false;
            }
            let predecessors = cfg[block].predecessors.iter();
            stack.extend(predecessors.filter(|&&from| storing.insert(from)));
        }
        true
    }
}
