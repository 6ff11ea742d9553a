//! Which types have stand-in values, and which types and constants a module already declares.

use spirv::{AddressingModel, Op, StorageClass};

use super::{Facts, reachable};
use crate::ir::{Id, Inst, Map, Set, Word};

#[derive(Default)]
struct TypeTable {
    stand_ins: Map<Id, StandIns>,
    declared: Map<(Op, Option<Id>, Vec<Word>), Id>,
}

#[derive(Clone, Copy, Default)]
struct StandIns {
    undef: bool,
    null: bool,
}

impl Facts {
    /// Whether an `OpUndef` can stand wherever a value of this type does.
    pub fn allows_undef(&self, ty: Id) -> bool {
        self.stand_ins_of(ty).undef
    }

    /// Whether an `OpConstantNull` can stand wherever a value of this type does.
    pub fn allows_null(&self, ty: Id) -> bool {
        self.stand_ins_of(ty).null
    }

    /// Whether a value of this type can be lost: an undef stands in, or a zero under `keep_defined`.
    pub fn allows_stand_in(&self, ty: Id) -> bool {
        if self.rules.keep_defined {
            self.allows_null(ty)
        } else {
            self.allows_undef(ty)
        }
    }

    /// Whether a phi can have this type, which rules out images and the like.
    pub fn allows_phi(&self, ty: Id) -> bool {
        self.allows_null(ty)
            || (self.allows_stand_in(ty)
                && self.def(ty).is_some_and(|ty| ty.storage_class().is_some()))
    }

    /// How many parts a composite type has, if that is known.
    pub fn length(&self, ty: &Inst) -> Option<u32> {
        match ty.op() {
            Op::TypeStruct => Some(ty.member_count()),
            Op::TypeArray => self.index_value(Word::Id(ty.length_id()?)),
            _ => ty.component_count(),
        }
    }

    /// The value of an index that is a literal or a constant.
    pub fn index_value(&self, index: Word) -> Option<u32> {
        match index {
            Word::Id(id) => u32::try_from(self.integer(id)?).ok(),
            literal => Some(literal.value()),
        }
    }

    /// Some variables or types, with all the types that they hold or point to.
    pub fn parts_of(&self, start: impl Iterator<Item = Id>) -> Set<Id> {
        let mut parts = reachable(start, |id| {
            let defs = self.def(id).into_iter();
            defs.flat_map(|def| {
                def.ty()
                    .into_iter()
                    .chain(def.pointee())
                    .chain(def.part_types())
            })
        });
        parts.retain(|&id| self.def(id).is_some());
        parts
    }

    /// A type and the types of its parts at any depth, inner ones first.
    pub fn types_within(&self, outer: Id) -> Vec<&Inst> {
        let parts = |id| self.def(id).into_iter().flat_map(Inst::part_types);
        let within = reachable([outer], parts).into_iter();
        let mut types = Vec::from_iter(within.filter_map(|id| self.def(id)));
        types.sort_by_key(|ty| self.position(ty.name()));
        types
    }

    /// The first type, constant or undef with exactly these words.
    pub fn declared(&self, op: Op, ty: Option<Id>, args: &[Word]) -> Option<Id> {
        self.type_table()
            .declared
            .get(&(op, ty, args.to_vec()))
            .copied()
    }

    /// The value of an integer constant that is not a specialization constant.
    pub fn integer(&self, id: Id) -> Option<u64> {
        if self.type_def(id)?.op() != Op::TypeInt {
            return None;
        }
        self.def(id)?.constant_bits()
    }

    /// Whether an input or output of this type takes exactly one location.
    pub fn takes_one_location(&self, ty: Id) -> bool {
        let scalar = match self.def(ty) {
            Some(vector) if vector.op() == Op::TypeVector => {
                vector.element_type().and_then(|id| self.def(id))
            }
            other => other,
        };
        scalar.and_then(Inst::width) == Some(32)
    }

    /// The type of what a variable holds.
    pub fn variable_type(&self, variable: &Inst) -> Option<Id> {
        variable
            .data_type()
            .or_else(|| self.def(variable.ty()?)?.pointee())
    }

    fn stand_ins_of(&self, ty: Id) -> StandIns {
        let known = self.type_table().stand_ins.get(&ty);
        known.copied().unwrap_or_default()
    }

    fn type_table(&self) -> &TypeTable {
        self.lazy.types.get_or_init(|| {
            let addressing = self.globals().find_map(Inst::addressing_model);
            let physical = matches!(
                addressing,
                Some(AddressingModel::Physical32 | AddressingModel::Physical64)
            );
            let mut table = TypeTable::default();
            for inst in self.globals() {
                let Some(id) = inst.result() else { continue };
                let is_type = inst.is_type();
                if is_type {
                    table
                        .stand_ins
                        .insert(id, self.stand_ins(inst, &table.stand_ins, physical));
                }
                if is_type || inst.is_constant_or_undef() {
                    table
                        .declared
                        .entry((inst.op(), inst.ty(), inst.args().to_vec()))
                        .or_insert(id);
                }
            }
            table
        })
    }

    fn stand_ins(&self, ty: &Inst, earlier: &Map<Id, StandIns>, physical: bool) -> StandIns {
        use Op::*;
        let both = |allowed| StandIns {
            undef: allowed,
            null: allowed,
        };
        let only_undef = StandIns {
            undef: true,
            null: false,
        };
        // A shader may declare narrow types for storage alone, and then has no values of them.
        let usable = |capability| {
            both(self.has_capability(capability) || !self.has_capability(spirv::Capability::Shader))
        };
        match (ty.op(), ty.width()) {
            (TypeInt, Some(8)) => usable(spirv::Capability::Int8),
            (TypeInt, Some(16)) => usable(spirv::Capability::Int16),
            (TypeFloat, Some(16)) if !ty.has_float_encoding() => usable(spirv::Capability::Float16),
            (
                TypeBool | TypeInt | TypeFloat | TypeEvent | TypeDeviceEvent | TypeReserveId
                | TypeQueue,
                _,
            ) => both(true),
            (
                TypeImage
                | TypeSampler
                | TypeSampledImage
                | TypeAccelerationStructureKHR
                | TypePipe,
                _,
            ) => only_undef,
            (TypePointer | TypeUntypedPointerKHR, _) => match ty.storage_class() {
                Some(StorageClass::PhysicalStorageBuffer) => only_undef,
                _ => StandIns {
                    undef: physical,
                    null: physical && !self.rules.keep_defined,
                },
            },
            (TypeRuntimeArray | TypeNodePayloadArrayAMDX, _) => both(false),
            _ if ty.op() == TypeStruct || ty.element_type().is_some() => {
                let parts = ty.part_types();
                parts
                    .map(|part| earlier.get(&part).copied().unwrap_or_default())
                    .fold(both(true), |all, part| StandIns {
                        undef: all.undef && part.undef,
                        null: all.null && part.null,
                    })
            }
            _ => both(false),
        }
    }
}
