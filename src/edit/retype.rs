//! Replaces one type by another throughout: variables, values and users change together.

use spirv::Op;

use super::Editor;
use super::dangling::resolve;
use crate::ir::{Id, Inst, Map, Word};

impl Editor<'_> {
    /// Replaces a type by one that the code can treat alike.
    pub fn replace_type(&mut self, ty: &Inst, by: Id) {
        if let Some(id) = ty.result()
            && !self.is_taken(ty)
        {
            self.retyped.insert(id, by);
            self.delete(ty);
        }
    }

    /// Replaces a composite type by that of its first part. Indices into it go.
    pub fn unwrap_type(&mut self, ty: &Inst) {
        if let Some((id, part)) = ty.result().zip(ty.part_type(0))
            && !self.is_taken(ty)
        {
            self.unwrapped.insert(id);
            self.replace_type(ty, part);
        }
    }

    pub(super) fn rewrite_types(&mut self) {
        if self.retyped.is_empty() {
            return;
        }
        let mut new_types = resolve(std::mem::take(&mut self.retyped));
        // Types that have become equal are merged: most may be declared only once.
        let mut first_with = Map::default();
        let may_repeat = |op| matches!(op, Op::TypeStruct | Op::TypeArray | Op::TypeRuntimeArray);
        let types = self.facts.globals().filter(|inst| inst.is_type());
        for ty in types.filter(|ty| !may_repeat(ty.op())) {
            let (Some(id), Some(mut current)) = (ty.result(), self.current(ty).cloned()) else {
                continue;
            };
            current.map_uses(|id| follow(&new_types, id));
            let decorations: Vec<Vec<Word>> = self
                .facts
                .annotations(id)
                .iter()
                .filter(|inst| inst.op() != Op::Name)
                .map(|inst| inst.description().to_vec())
                .collect();
            let first = *first_with
                .entry((current.op(), current.args().to_vec(), decorations))
                .or_insert(id);
            if first != id {
                new_types.insert(id, first);
                self.delete(ty);
            }
        }
        for site in self.facts.insts() {
            if !self.is_taken(site) {
                self.adapt(site, &new_types);
            }
        }
        self.substitutes.extend(new_types);
    }

    fn adapt(&mut self, site: &Inst, new_types: &Map<Id, Id>) {
        let facts = self.facts;
        let is_unwrapped = |ty: Option<Id>| ty.is_some_and(|ty| self.unwrapped.contains(&ty));
        let dropped: Vec<usize> = facts
            .steps(site)
            .filter(|step| is_unwrapped(Some(step.composite)))
            .map(|step| step.arg)
            .collect();

        if !dropped.is_empty() {
            let args = site
                .args()
                .iter()
                .enumerate()
                .filter(|(arg, _)| !dropped.contains(arg));
            match site.arg_ids().next() {
                Some(source) if dropped.len() == site.indices().len() => {
                    self.replace_value(site, source)
                }
                _ => self.set(site, site.with_args(args.map(|(_, &word)| word).collect())),
            }
        } else if is_unwrapped(site.ty())
            && (site.is_construction() || site.op() == Op::VectorShuffle)
        {
            let Some(part) = site
                .arg_ids()
                .find(|&id| facts.is_code(id))
                .or(site.arg_ids().next())
            else {
                return;
            };
            let is_vector = |ty: Option<Id>| ty.is_some_and(|ty| facts.is_a(ty, Op::TypeVector));
            let stays_vector = is_vector(site.ty())
                && is_vector(facts.type_of(part))
                && !is_unwrapped(facts.type_of(part));
            match site.ty().zip(site.result()) {
                Some((ty, id)) if stays_vector => self.set(site, Inst::extract(ty, id, part, &[0])),
                _ => self.replace_value(site, part),
            }
        } else if is_unwrapped(site.ty()) && site.op() == Op::VectorTimesScalar {
            self.set(site, site.with_operation(Op::FMul, site.arg_ids()));
        } else if site.op() == Op::Constant
            && site.ty().is_some_and(|ty| new_types.contains_key(&ty))
            && let Some(ty) = facts.result_type(site)
        {
            self.set(site, site.with_args(vec![as_one_word(site, ty)]));
        }
    }
}

fn follow(new_types: &Map<Id, Id>, ty: Id) -> Id {
    std::iter::successors(Some(ty), |ty| new_types.get(ty).copied())
        .take(new_types.len() + 1)
        .last()
        .unwrap_or(ty)
}

/// The 32-bit literal that is nearest to a constant of type `ty`.
fn as_one_word(constant: &Inst, ty: &Inst) -> Word {
    let bits = constant.constant_bits().unwrap_or(0);
    Word::Literal(match (ty.op(), ty.width()) {
        (Op::TypeFloat, Some(64)) => (f64::from_bits(bits) as f32).to_bits(),
        (Op::TypeFloat, Some(16)) => half::f16::from_bits(bits as u16).to_f32().to_bits(),
        _ => bits as u32,
    })
}
