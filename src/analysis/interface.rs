//! What an application's pipeline sees of a module: entry points, their modes, resources, inputs,
//! outputs and specialization constants, with their types and decorations. Debug names are no part of it.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use spirv::{BuiltIn, Decoration, Op, StorageClass};

use super::Facts;
use crate::ir::{Id, Inst, InstId, Map, Set, Word};

struct Interface {
    parts: Set<InstId>,
    fingerprint: u64,
}

impl Facts {
    /// Whether the interface starts at this instruction, which must then stay even if it is unused.
    pub(super) fn is_interface_root(&self, inst: &Inst) -> bool {
        use StorageClass::*;
        let is_set_from_outside = |mark: &Inst| {
            mark.decoration() == Some(Decoration::SpecId)
                || mark.built_in() == Some(BuiltIn::WorkgroupSize)
        };
        match inst.result() {
            None => inst.op() == Op::EntryPoint,
            Some(_) if inst.is_variable() => {
                !matches!(inst.storage_class(), Some(Function | Private | Workgroup))
            }
            Some(id) => {
                inst.op().is_constant() && self.annotations(id).iter().any(is_set_from_outside)
            }
        }
    }

    pub fn is_in_interface(&self, inst: &Inst) -> bool {
        self.interface().parts.contains(&inst.name())
    }

    /// Ids and the order of declarations make no difference.
    pub fn has_interface_of(&self, other: &Self) -> bool {
        self.interface().fingerprint == other.interface().fingerprint
    }

    fn interface(&self) -> &Interface {
        self.lazy.interface.get_or_init(|| {
            let parts = self.interface_parts();
            Interface {
                fingerprint: self.fingerprint(&parts),
                parts,
            }
        })
    }

    fn interface_roots(&self) -> impl Iterator<Item = &Inst> {
        self.globals().filter(|inst| self.is_interface_root(inst))
    }

    fn interface_parts(&self) -> Set<InstId> {
        let mut parts = Set::default();
        let mut stack = Vec::from_iter(self.interface_roots());
        while let Some(inst) = stack.pop() {
            if parts.insert(inst.name()) {
                stack.extend(inst.needs().filter_map(|id| self.def(id)));
                stack.extend(self.marks(inst));
                // A kernel's parameters are its resources.
                if let Some(function) = inst.entry_function().and_then(|id| self.function(id)) {
                    stack.extend(self.parameters(function));
                }
            }
        }
        let is_part = |id| self.def(id).is_some_and(|def| parts.contains(&def.name()));
        let mut groups = Vec::new();
        for inst in self.globals() {
            if inst.decoration_group().is_some() && inst.listed().any(is_part) {
                groups.push(inst);
                groups.extend(inst.needs().flat_map(|id| self.annotations(id)));
            }
        }
        groups.retain(|inst| !inst.op().is_debug());
        parts.extend(groups.into_iter().map(Inst::name));
        parts
    }

    /// The decorations and execution modes of what an instruction defines.
    fn marks(&self, inst: &Inst) -> impl Iterator<Item = &Inst> {
        let all = inst
            .result()
            .map(|id| self.annotations(id))
            .unwrap_or_default();
        all.iter()
            .filter(|mark| mark.is_decoration() || mark.is_execution_mode())
    }

    fn fingerprint(&self, parts: &Set<InstId>) -> u64 {
        // A definition stands for its id. A forward reference stands for nothing.
        let mut shapes: Map<Id, u64> = Map::default();
        let shape = |shapes: &Map<Id, u64>, inst: &Inst| {
            let word = |word: &Word| {
                word.id()
                    .map_or(Some(word.value().into()), |id| shapes.get(&id).copied())
            };
            let words = if inst.subject().is_some() {
                inst.description()
            } else {
                inst.args()
            };
            let args: Vec<_> = words.iter().map(word).collect();
            hash((inst.op(), inst.ty().and_then(|ty| shapes.get(&ty)), args))
        };
        for inst in self.insts() {
            if let Some(id) = inst.result()
                && parts.contains(&inst.name())
            {
                let marks = unordered(self.marks(inst).map(|mark| shape(&shapes, mark)));
                let own = if inst.op() == Op::Function {
                    &inst.without_hints()
                } else {
                    inst
                };
                shapes.insert(id, hash((shape(&shapes, own), marks)));
            }
        }
        let is_root = |id| self.def(id).is_some_and(|def| self.is_interface_root(def));
        unordered(self.interface_roots().map(|root| match root.result() {
            Some(id) => shapes[&id],
            None => shape(&shapes, &root.retain_listed(is_root)),
        }))
    }
}

fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

fn unordered(hashes: impl Iterator<Item = u64>) -> u64 {
    hashes.fold(0, u64::wrapping_add)
}
