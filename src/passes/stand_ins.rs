//! Types that are declared for one undemanding purpose, which another of the module's can serve.

use spirv::{Capability, Decoration, ImageFormat, Op, StorageClass};

use super::Pass;
use crate::analysis::{Facts, Usage};
use crate::edit::Editor;
use crate::ir::{Id, Inst, classes};

pub struct ReuseTypes;

#[derive(Hash)]
pub enum Reuse {
    /// The type's values are all constants or undefs, and give way to ones of this type.
    Values(Id),
    /// The type itself gives way to this one.
    Type(Id),
}

impl Pass for ReuseTypes {
    type Choice = Reuse;

    fn find<'a>(&self, facts: &'a Facts) -> Vec<(&'a Inst, Reuse)> {
        let mut edits = Vec::new();
        for ty in facts.globals().filter(|inst| inst.is_type()) {
            if !facts.is_used(ty) {
                continue;
            }
            let reuse = match ty.op() {
                Op::TypeVector => for_coordinates(facts, ty).map(Reuse::Values),
                Op::TypeInt => for_indices(facts, ty)
                    .map(Reuse::Values)
                    .or_else(|| for_texels(facts, ty).map(Reuse::Type)),
                Op::TypeFloat => for_texels(facts, ty).map(Reuse::Type),
                Op::TypeStruct => for_empty_struct(facts, ty).map(Reuse::Type),
                _ => None,
            };
            edits.extend(reuse.map(|reuse| (ty, reuse)));
        }
        edits
    }

    fn apply(&self, editor: &mut Editor, ty: &Inst, reuse: &Reuse) {
        let facts = editor.facts;
        let (Reuse::Values(other) | Reuse::Type(other)) = *reuse;
        if editor.is_taken(ty) || editor.rely_on(other).is_none() {
            return;
        }
        if let Reuse::Type(_) = reuse {
            let other = editor.globals.early(other);
            return editor.replace_type(ty, other);
        }
        for value in facts.users_of(ty) {
            let stand_in = match value.result().and_then(|id| facts.integer(id)) {
                Some(number) => Some(editor.globals.number(other, number)),
                None => editor.globals.stand_in(other),
            };
            if let Some(stand_in) = stand_in {
                editor.replace_value(value, stand_in);
            }
        }
    }
}

/// Whether all that the type is used for is constants and undefs, and `fits` each use of those.
fn has_only_uses(facts: &Facts, ty: Id, fits: impl Fn(&Inst, Id) -> bool) -> bool {
    facts.users(ty).all(|value| {
        let is_fixed = matches!(
            value.op(),
            Op::Undef | Op::ConstantNull | Op::Constant | Op::ConstantComposite
        );
        // A built-in constant takes effect with no use at all.
        is_fixed
            && value.result().is_some_and(|id| {
                !facts.is_decorated(id, Decoration::BuiltIn)
                    && facts.users(id).all(|user| fits(user, id))
            })
    })
}

/// An image's coordinate may have more components than it needs.
fn for_coordinates(facts: &Facts, ty: &Inst) -> Option<Id> {
    let is_coordinate = |user: &Inst, id| {
        let is_projected = classes::is_projective(user.op());
        user.image_coordinate() == Some(id) && !is_projected && facts.takes_any_value(user, id)
    };
    let is_longer = |other: &&Inst| {
        other.element_type() == ty.element_type() && other.component_count() > ty.component_count()
    };
    if !facts.has_capability(Capability::Shader)
        || !has_only_uses(facts, ty.result()?, is_coordinate)
    {
        return None;
    }
    let longer = facts.globals_of(Op::TypeVector).filter(is_longer);
    longer
        .filter_map(Inst::result)
        .find(|&other| facts.allows_stand_in(other))
}

/// An index can be an integer of any width.
fn for_indices(facts: &Facts, ty: &Inst) -> Option<Id> {
    let is_small_index = |user: &Inst, id| {
        let is_small = |index| index <= i8::MAX as u64;
        user.is_plain_chain() && facts.integer(id).is_some_and(is_small)
    };
    if !has_only_uses(facts, ty.result()?, is_small_index) {
        return None;
    }
    let others = facts
        .globals_of(Op::TypeInt)
        .filter(|other| other.result() != ty.result());
    others
        .filter_map(Inst::result)
        .find(|&other| facts.allows_null(other))
}

/// The texels of an image that is only asked for its size can have any type.
fn for_texels(facts: &Facts, ty: &Inst) -> Option<Id> {
    use Op::*;
    let has_no_format = |user: &Inst| {
        user.image_type()
            .is_some_and(|image| image.format == ImageFormat::Unknown)
    };
    let touches_texels = |inst: &Inst| {
        inst.is_unknown()
            || (classes::is_image_operation(inst.op())
                && !matches!(
                    inst.op(),
                    Image
                        | ImageQuerySize
                        | ImageQuerySizeLod
                        | ImageQueryLevels
                        | ImageQuerySamples
                        | ImageQueryLod
                ))
    };
    if !facts.users(ty.result()?).all(has_no_format) || facts.code().any(touches_texels) {
        return None;
    }
    facts
        .globals()
        .find(|other| other.width() == Some(32) && other.result() != ty.result())?
        .result()
}

/// An empty struct that is only held, in a variable or an array, can be a number.
fn for_empty_struct(facts: &Facts, ty: &Inst) -> Option<Id> {
    use StorageClass::*;
    let id = ty.result()?;
    // The instructions that trace rays take a payload of any type.
    let is_payload = |pointer: &Inst| {
        matches!(
            pointer.storage_class(),
            Some(RayPayloadKHR | IncomingRayPayloadKHR | CallableDataKHR | IncomingCallableDataKHR)
        )
    };
    let is_only_moved = facts.usage(id) == Usage::Moved;
    let only_holds = |user: &Inst| match (user.op(), user.result()) {
        _ if is_payload(user) => true,
        _ if !is_only_moved => false,
        (Op::TypePointer, _) => {
            matches!(user.storage_class(), Some(Function | Private | Workgroup))
        }
        (Op::TypeRuntimeArray, Some(array)) => {
            let stride = facts.decoration_value(array, Decoration::ArrayStride);
            stride.is_some_and(|stride| stride > 0 && stride % 4 == 0)
        }
        _ => matches!(user.op(), Op::Undef | Op::Load),
    };
    let is_plain = ty.member_count() == 0 && facts.decorations(id).next().is_none();
    if !is_plain || !facts.users(id).all(only_holds) {
        return None;
    }
    facts
        .globals()
        .find(|other| other.width() == Some(32))?
        .result()
}
