//! New ids, and types and constants that are found if the module has them and made if not.

use spirv::{Op, StorageClass};

use crate::analysis::Facts;
use crate::ir::{Id, Inst, Map, Set, Word};

pub struct Globals<'a> {
    facts: &'a Facts,
    next_id: Option<u32>,
    interned: Map<(Op, Option<Id>, Vec<Word>), Id>,
    /// Made, but not yet placed in the module.
    made: Vec<Inst>,
    /// Handed out, and so to be moved up if a declaration needs them.
    movable: Set<Id>,
    deleted: Set<Id>,
}

impl<'a> Globals<'a> {
    pub(super) fn new(facts: &'a Facts) -> Self {
        Self {
            facts,
            next_id: None,
            interned: Map::default(),
            made: Vec::new(),
            movable: Set::default(),
            deleted: Set::default(),
        }
    }

    /// An id that nothing in the module names, not even by mistake. The header's bound is no
    /// guide, since it can be anything.
    pub fn fresh_id(&mut self) -> Id {
        let next = self.next_id.get_or_insert_with(|| {
            let bound = self.facts.module().bound().min(i32::MAX as u32);
            let insts = self.facts.insts();
            let referenced = insts.iter().flat_map(Inst::references);
            let defined = insts.iter().filter_map(Inst::result);
            let ids = referenced.filter(|id| id.0 < bound).chain(defined);
            ids.map(|id| id.0 + 1).max().unwrap_or(1)
        });
        *next += 1;
        Id(*next - 1)
    }

    /// The value for where none is left: an undef, or a zero under `keep_defined`. Not every type has one.
    pub fn stand_in(&mut self, ty: Id) -> Option<Id> {
        match self.facts.allows_stand_in(ty) && !self.deleted.contains(&ty) {
            true if self.facts.rules.keep_defined => self.zero(ty),
            true => Some(self.undef(ty)),
            false => None,
        }
    }

    /// For a type that is known to allow one. It may be new.
    pub fn plain_null(&mut self, ty: Id) -> Id {
        self.intern(Op::ConstantNull, Some(ty), Vec::new())
    }

    /// The same for an undef.
    pub fn undef(&mut self, ty: Id) -> Id {
        self.intern(Op::Undef, Some(ty), Vec::new())
    }

    /// The type's zero, in whichever spelling the module has; `None` if there is no such value.
    pub fn zero(&mut self, ty: Id) -> Option<Id> {
        if !self.facts.allows_null(ty) {
            return None;
        }
        let spelled = match self.facts.def(ty)?.op() {
            Op::TypeBool => self.find(Op::ConstantFalse, Some(ty), &[]),
            _ => self.find(Op::Constant, Some(ty), &self.literal(ty, 0)),
        };
        Some(match spelled {
            Some(id) => self.early(id),
            None => self.plain_null(ty),
        })
    }

    /// The integer or float of type `ty` whose literal has these bits.
    pub fn number(&mut self, ty: Id, bits: u64) -> Id {
        self.intern(Op::Constant, Some(ty), self.literal(ty, bits))
    }

    pub fn boolean(&mut self, value: bool) -> Id {
        let ty = self.bool_type();
        let op = if value {
            Op::ConstantTrue
        } else {
            Op::ConstantFalse
        };
        self.intern(op, Some(ty), Vec::new())
    }

    /// A conditional branch that always takes `arm`, for a selection that has to stay one.
    pub fn branch_always(&mut self, arm: Id, merge: Id) -> Inst {
        Inst::statement(Op::BranchConditional, [self.boolean(true), arm, merge])
    }

    pub fn composite(&mut self, ty: Id, parts: &[Id]) -> Id {
        let parts = parts.iter().copied().map(Word::Id);
        self.intern(Op::ConstantComposite, Some(ty), parts.collect())
    }

    pub fn bool_type(&mut self) -> Id {
        self.intern(Op::TypeBool, None, Vec::new())
    }

    pub fn unsigned_type(&mut self) -> Id {
        self.integer_type(32, false)
    }

    pub fn integer_type(&mut self, bits: u32, is_signed: bool) -> Id {
        let args = vec![Word::Literal(bits), Word::Literal(is_signed.into())];
        self.intern(Op::TypeInt, None, args)
    }

    pub fn float_type(&mut self, bits: u32) -> Id {
        self.intern(Op::TypeFloat, None, vec![Word::Literal(bits)])
    }

    pub fn vector_type(&mut self, component: Id, count: u32) -> Id {
        let args = vec![Word::Id(component), Word::Literal(count)];
        self.intern(Op::TypeVector, None, args)
    }

    /// A new struct or runtime array of `part`. It is shared with nothing, so it can be decorated.
    pub fn own_type(&mut self, op: Op, part: Id) -> Id {
        let id = self.fresh_id();
        self.add(Inst::statement(op, [part]).with_result(id));
        id
    }

    /// A new struct that is shared with nothing.
    pub fn own_struct(&mut self, members: impl Iterator<Item = Id>) -> Id {
        let id = self.fresh_id();
        self.add(Inst::statement(Op::TypeStruct, members).with_result(id));
        id
    }

    /// A new array that is shared with nothing, and so has no stride.
    pub fn own_array(&mut self, element: Id, length: u32) -> Id {
        let word = self.unsigned_type();
        let (length, id) = (self.number(word, length.into()), self.fresh_id());
        self.add(Inst::statement(Op::TypeArray, [element, length]).with_result(id));
        id
    }

    pub fn sampler_type(&mut self) -> Id {
        self.intern(Op::TypeSampler, None, Vec::new())
    }

    pub fn null(&mut self, ty: Id) -> Option<Id> {
        self.facts.allows_null(ty).then(|| self.plain_null(ty))
    }

    /// An existing declaration, which is moved up if an earlier one comes to use it.
    pub fn early(&mut self, id: Id) -> Id {
        self.movable.insert(id);
        id
    }

    pub fn void(&mut self) -> Id {
        self.intern(Op::TypeVoid, None, Vec::new())
    }

    pub fn pointer_type(&mut self, class: StorageClass, pointee: Id) -> Id {
        let args = vec![Word::storage_class(class), Word::Id(pointee)];
        self.intern(Op::TypePointer, None, args)
    }

    pub fn function_type(&mut self, result: Id, parameters: &[Id]) -> Id {
        let types = std::iter::once(result).chain(parameters.iter().copied());
        self.intern(Op::TypeFunction, None, types.map(Word::Id).collect())
    }

    pub(super) fn made(&self) -> &[Inst] {
        &self.made
    }

    /// Adds a declaration that is not to be shared.
    pub(super) fn add(&mut self, inst: Inst) {
        self.made.push(inst);
    }

    fn literal(&self, ty: Id, bits: u64) -> Vec<Word> {
        let is_wide = self.facts.def(ty).and_then(Inst::width) > Some(32);
        [bits as u32, (bits >> 32) as u32][..=usize::from(is_wide)]
            .iter()
            .copied()
            .map(Word::Literal)
            .collect()
    }

    fn find(&self, op: Op, ty: Option<Id>, args: &[Word]) -> Option<Id> {
        self.facts
            .declared(op, ty, args)
            .filter(|id| !self.deleted.contains(id))
    }

    fn intern(&mut self, op: Op, ty: Option<Id>, args: Vec<Word>) -> Id {
        let key = (op, ty, args);
        if let Some(&id) = self.interned.get(&key)
            && !self.deleted.contains(&id)
        {
            return id;
        }
        let id = self.find(op, ty, &key.2).unwrap_or_else(|| {
            let id = self.fresh_id();
            self.made.push(Inst::new(op, ty, Some(id), key.2.clone()));
            id
        });
        self.interned.insert(key, id);
        self.movable.insert(id);
        id
    }

    /// Stops a deleted declaration from being found.
    pub(super) fn forget(&mut self, id: Id) {
        self.deleted.insert(id);
    }

    /// Adds what was made after the other declarations. Whatever a changed declaration uses,
    /// made or found, moves up before it.
    pub(super) fn place(&mut self, mut insts: Vec<Inst>) -> Vec<Inst> {
        if self.movable.is_empty() && self.made.is_empty() {
            return insts;
        }
        let first_function = insts.iter().position(|inst| inst.op() == Op::Function);
        let functions = insts.split_off(first_function.unwrap_or(insts.len()));
        insts.append(&mut self.made);

        let movable = |inst: &Inst| inst.result().filter(|id| self.movable.contains(id));
        let mut waiting: Map<Id, &Inst> = insts
            .iter()
            .filter_map(|inst| Some((movable(inst)?, inst)))
            .collect();
        // The ids that a decoration takes must be declared before its subject.
        let mut parameters: Map<Id, Vec<Id>> = Map::default();
        for inst in insts.iter().filter(|inst| inst.is_decoration()) {
            if let Some(subject) = inst.subject()
                && inst.needs().next().is_some()
            {
                parameters.entry(subject).or_default().extend(inst.needs());
            }
        }
        let mut placed = Vec::with_capacity(insts.len() + functions.len());
        for inst in &insts {
            if let Some(id) = movable(inst) {
                let was_hoisted = waiting.remove(&id).is_none();
                if was_hoisted {
                    continue;
                }
            }
            let old = self.facts.inst(inst.name());
            let is_changed = !old.is_some_and(|old| old.is_clone_of(inst));
            if is_changed && !inst.is_preamble() {
                hoist(inst.references(), &mut waiting, &mut placed);
            }
            if let Some(ids) = inst.result().and_then(|id| parameters.get(&id)) {
                hoist(ids.iter().copied(), &mut waiting, &mut placed);
            }
            placed.push(inst.clone());
        }
        placed.extend(functions);
        placed
    }
}

/// Places those of `ids` that are still waiting, each after what it needs.
fn hoist(ids: impl Iterator<Item = Id>, waiting: &mut Map<Id, &Inst>, placed: &mut Vec<Inst>) {
    for id in ids {
        if let Some(needed) = waiting.remove(&id) {
            hoist(needed.references(), waiting, placed);
            placed.push(needed.clone());
        }
    }
}
