//! Splits a variable of struct or array type into one for each element that is used. It goes one
//! level down; the new variables can be split in turn.

use std::collections::BTreeMap;

use spirv::{Decoration, Op};

use crate::analysis::Facts;
use crate::edit::Editor;
use crate::ir::{Id, Inst, Word};

pub(super) struct Split<'a> {
    facts: &'a Facts,
    variable: &'a Inst,
    pub id: Id,
    /// The struct or array.
    pub ty: &'a Inst,
    pub length: u32,
    uses: Vec<Use<'a>>,
}

enum Use<'a> {
    Chain(&'a Inst, u32),
    /// A load of the whole, and the extracts that are its only users.
    Extracts(&'a Inst, Vec<(&'a Inst, u32)>),
    Load(&'a Inst),
    Store(&'a Inst),
}

impl<'a> Split<'a> {
    /// `None` if the variable has another type, or a use that cannot be given to one element.
    pub fn of(facts: &'a Facts, variable: &'a Inst) -> Option<Self> {
        let id = variable.result().filter(|&id| {
            variable.op() == Op::Variable && !facts.is_decorated(id, Decoration::LinkageAttributes)
        })?;
        let ty = facts
            .def(facts.variable_type(variable)?)
            .filter(|ty| matches!(ty.op(), Op::TypeStruct | Op::TypeArray))?;
        let length = facts.length(ty)?;
        let first_index = |inst: &Inst| {
            facts
                .index_value(*inst.indices().first()?)
                .filter(|&index| index < length)
        };
        let classify = |user: &'a Inst| match user.op() {
            Op::AccessChain | Op::InBoundsAccessChain if user.chain_base() == Some(id) => {
                Some(Use::Chain(user, first_index(user)?))
            }
            _ if user.is_volatile() => None,
            Op::Load => {
                let extract = |user: &'a Inst| {
                    let index = first_index(user)?;
                    (user.op() == Op::CompositeExtract).then_some((user, index))
                };
                match Option::<Vec<_>>::from_iter(facts.users(user.result()?).map(extract)) {
                    Some(extracts) if !extracts.is_empty() => Some(Use::Extracts(user, extracts)),
                    _ => Some(Use::Load(user)),
                }
            }
            Op::Store if user.stored_value() != Some(id) => Some(Use::Store(user)),
            _ => None,
        };
        let uses = facts.real_users(id).map(classify).collect::<Option<_>>()?;
        Some(Self {
            facts,
            variable,
            id,
            ty,
            length,
            uses,
        })
    }

    /// Whether the aggregate is read or written as one value.
    pub fn is_used_whole(&self) -> bool {
        self.uses
            .iter()
            .any(|usage| matches!(usage, Use::Load(_) | Use::Store(_)))
    }

    /// The elements that are read or addressed, ascending.
    pub fn used(&self) -> Vec<u32> {
        let mut used = Vec::new();
        for usage in &self.uses {
            match usage {
                Use::Chain(_, index) => used.push(*index),
                Use::Extracts(_, extracts) => used.extend(extracts.iter().map(|&(_, index)| index)),
                Use::Load(_) => return (0..self.length).collect(),
                Use::Store(_) => {}
            }
        }
        used.sort_unstable();
        used.dedup();
        used
    }

    /// The variable's decorations, and then those of the struct member `index`, made out to `to`.
    pub fn decorations(&self, index: u32, to: Id) -> impl Iterator<Item = Inst> {
        let (facts, ty) = (self.facts, self.ty.result());
        let members = ty
            .into_iter()
            .flat_map(|ty| facts.annotations(ty))
            .filter(move |inst| inst.member() == Some(index));
        let lists_member = move |list: &&Inst| {
            let pairs = list.args().get(1..).unwrap_or_default().as_chunks().0;
            pairs
                .iter()
                .any(|[target, member]| target.id() == ty && member.value() == index)
        };
        let annotations = facts.insts().iter().take_while(|inst| !inst.is_type());
        let lists = annotations.filter(|inst| inst.op() == Op::GroupMemberDecorate);
        let groups = lists
            .filter(lists_member)
            .filter_map(Inst::decoration_group);
        let all = facts
            .annotations(self.id)
            .iter()
            .chain(members)
            .chain(groups.flat_map(|group| facts.annotations(group)));
        all.filter(|inst| inst.is_decoration())
            .map(move |inst| inst.about(to))
    }

    /// Replaces the variable. `complete` decorates each new one, and gives its initializer.
    pub fn apply(
        &self,
        editor: &mut Editor,
        mut complete: impl FnMut(&mut Editor, u32, Id) -> Option<Id>,
    ) -> Option<()> {
        let (facts, class) = (self.facts, self.variable.storage_class()?);
        // A chain that a variable replaces may have a pointer type that equals another in all but id.
        let mut pointer_types = BTreeMap::new();
        for usage in &self.uses {
            if let Use::Chain(chain, index) = usage
                && chain.indices().len() == 1
            {
                pointer_types.extend(chain.ty().map(|ty| (*index, ty)));
            }
        }
        let mut elements = BTreeMap::new();
        for index in self.used() {
            let (ty, id) = (self.ty.part_type(index)?, editor.globals.fresh_id());
            let pointer = pointer_types
                .get(&index)
                .copied()
                .unwrap_or_else(|| editor.globals.pointer_type(class, ty));
            let initializer = complete(editor, index, id);
            let element = Inst::variable(pointer, id, class, initializer);
            editor.add_variable(facts.function_of(self.variable), element);
            editor.keep(id);
            if let Some(name) = self.element_name(index) {
                editor.declare(Inst::name_of(id, &name));
            }
            elements.insert(index, (ty, id));
        }
        self.uses
            .iter()
            .for_each(|usage| rewrite(editor, usage, &elements));
        editor.delete(self.variable);
        Some(())
    }

    fn element_name(&self, index: u32) -> Option<String> {
        let mut annotations = self.facts.annotations(self.id).iter();
        let name = annotations.find(|inst| inst.op() == Op::Name)?.text();
        if self.ty.op() == Op::TypeArray {
            return Some(format!("{name}[{index}]"));
        }
        let names_member =
            |inst: &&Inst| inst.op() == Op::MemberName && inst.member() == Some(index);
        let mut annotations = self.facts.annotations(self.ty.result()?).iter();
        let member = annotations
            .find(names_member)
            .map_or(index.to_string(), Inst::text);
        Some(format!("{name}.{member}"))
    }
}

/// `elements` has the type and the variable for each index that is used.
fn rewrite(editor: &mut Editor, usage: &Use, elements: &BTreeMap<u32, (Id, Id)>) {
    let load = |editor: &mut Editor, site: &Inst, (ty, variable): (Id, Id)| {
        editor.compute_before(site, Op::Load, ty, &[variable])
    };
    let rebase = |editor: &mut Editor, access: &Inst, base: Id| match access.indices() {
        [_] => editor.replace_value(access, base),
        indices => {
            let args = [&[Word::Id(base)], &indices[1..]].concat();
            editor.set(access, access.with_args(args));
        }
    };
    match *usage {
        Use::Chain(chain, index) => rebase(editor, chain, elements[&index].1),
        Use::Extracts(whole, ref extracts) => {
            let mut loaded = BTreeMap::new();
            for &(extract, index) in extracts {
                let part = *loaded
                    .entry(index)
                    .or_insert_with(|| load(editor, whole, elements[&index]));
                editor.keep(part);
                rebase(editor, extract, part);
            }
            editor.delete(whole);
        }
        Use::Load(whole) => {
            let parts: Vec<Id> = elements
                .values()
                .map(|&element| load(editor, whole, element))
                .collect();
            editor.set(whole, whole.with_operation(Op::CompositeConstruct, parts));
        }
        Use::Store(whole) => {
            let values = whole.stored_value().into_iter().cycle();
            for ((&index, &(ty, variable)), value) in elements.iter().zip(values) {
                let part = editor.globals.fresh_id();
                editor.insert_before(whole, Inst::extract(ty, part, value, &[index]));
                editor.insert_before(whole, Inst::statement(Op::Store, [variable, part]));
            }
            editor.delete(whole);
        }
    }
}
