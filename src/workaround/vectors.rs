//! Takes vectors, matrices and other composites apart.

use spirv::{Decoration, Op, StorageClass};

use super::code::{
    Code, Draft, Shape, is_per_component, is_replaceable, noun, operands, placed_operands,
};
use super::kind::{Family, Kind, Sites};
use crate::analysis::Facts;
use crate::ir::{Id, Inst, Word};

/// Nobody would copy more parts by hand.
const MAX_PARTS: u32 = 16;

pub const SCALARS: Kind = Kind {
    name: "computing vectors by components",
    family: Family::Parts,
    sites: Sites::Each(|facts, inst| {
        is_per_component(facts, inst)
            && is_replaceable(facts, inst)
            && Shape::of_result(facts, inst).is_some_and(|shape| shape.count > 1)
            && has_numeric_operands(facts, inst)
    }),
    rewrite: compute_by_components,
    words: |facts, site, at| {
        format!(
            "compute the {} {at} one component at a time",
            noun(facts, site)
        )
    },
};

pub const ACCESS_PARTS: Kind = Kind {
    name: "reading and writing composites by parts",
    family: Family::Parts,
    sites: Sites::Each(|facts, inst| accessed_parts(facts, inst).is_some()),
    rewrite: access_by_parts,
    words: |_, site, at| match site.op() {
        Op::Load => format!("read the composite {at} one member or component at a time"),
        _ => format!("assign the composite {at} one member or component at a time"),
    },
};

fn has_numeric_operands(facts: &Facts, inst: &Inst) -> bool {
    placed_operands(inst).all(|(_, value)| Shape::of_value(facts, value).is_some())
}

fn compute_by_components(draft: &mut Draft, site: &Inst) -> Option<()> {
    let mut code = Code::before(draft, site);
    let shape = Shape::of_result(code.facts, site)?;
    let value = code.build(shape, |code, index| {
        let mut args = site.args().to_vec();
        for (place, value) in placed_operands(site) {
            args[place] = Word::Id(code.component(value, index)?);
        }
        Some(code.emit(site.op(), shape.scalar, args))
    })?;
    code.finish(value);
    Some(())
}

/// For a plain load or store of a composite: its storage class, and the type of each part.
fn accessed_parts(facts: &Facts, inst: &Inst) -> Option<(StorageClass, Vec<Id>)> {
    use StorageClass::*;
    let is_plain = match inst.op() {
        Op::Load => inst.args().len() == 1 && is_replaceable(facts, inst),
        Op::Store => inst.args().len() == 2,
        _ => false,
    };
    let pointer = inst.pointer().filter(|_| is_plain)?;
    let pointer_type = facts.type_def(pointer)?;
    let (class, whole) = (pointer_type.storage_class()?, pointer_type.pointee()?);
    let is_memory = matches!(
        class,
        Function | Private | Workgroup | Uniform | StorageBuffer | PushConstant
    );
    if !is_memory
        || !facts.allows_null(whole)
        || facts.is_decorated(pointer, Decoration::NonUniform)
    {
        return None;
    }
    let whole = facts.def(whole)?;
    let length = facts
        .length(whole)
        .filter(|it| (2..=MAX_PARTS).contains(it))?;
    let parts: Option<Vec<Id>> = (0..length).map(|index| whole.part_type(index)).collect();
    Some((class, parts?))
}

fn access_by_parts(draft: &mut Draft, site: &Inst) -> Option<()> {
    let mut code = Code::before(draft, site);
    let (class, parts) = accessed_parts(code.facts, site)?;
    let mut loaded = Vec::new();
    for (index, ty) in (0u32..).zip(parts) {
        let globals = &mut code.draft.editor.globals;
        let (word, pointer_type) = (globals.unsigned_type(), globals.pointer_type(class, ty));
        let path = [site.pointer()?, globals.number(word, index.into())];
        let pointer = code.op(Op::AccessChain, pointer_type, &path);
        match site.stored_value() {
            Some(whole) => {
                let store = Inst::statement(Op::Store, [pointer, code.extract(ty, whole, index)]);
                code.draft.editor.insert_before(site, store);
            }
            None => loaded.push(code.op(Op::Load, ty, &[pointer])),
        }
    }
    match site.ty() {
        Some(ty) => {
            let whole = code.op(Op::CompositeConstruct, ty, &loaded);
            code.finish(whole);
        }
        None => draft.editor.delete(site),
    }
    Some(())
}

/// The type of a matrix's columns, and how many it has.
fn columns(facts: &Facts, matrix: Id) -> Option<(Shape, u32)> {
    let ty = facts
        .type_def(matrix)
        .filter(|it| it.op() == Op::TypeMatrix)?;
    Some((
        Shape::of_type(facts, ty.element_type()?)?,
        ty.component_count()?,
    ))
}

/// The rules of `equivalents` for whole vectors and matrices.
pub fn formula(facts: &Facts, inst: &Inst) -> Option<&'static str> {
    use Op::*;
    let is_matrix = |place| {
        inst.id_at(place)
            .is_some_and(|it| columns(facts, it).is_some())
    };
    Some(match inst.op() {
        MatrixTimesVector if is_matrix(0) => "a[0] * b.x + a[1] * b.y and so on",
        VectorTimesMatrix if is_matrix(1) => "a vector of dot(a, b[0]), dot(a, b[1]) and so on",
        MatrixTimesMatrix if is_matrix(1) => "a matrix of a * b[0], a * b[1] and so on",
        MatrixTimesScalar if is_matrix(0) => "a matrix of a[0] * b, a[1] * b and so on",
        _ if Shape::of_result(facts, inst).is_none() || !has_numeric_operands(facts, inst) => {
            return None;
        }
        Dot => "a.x * b.x + a.y * b.y and so on",
        VectorTimesScalar => "a product of two vectors, the second made of the scalar",
        Any => "a.x || a.y and so on",
        All => "a.x && a.y and so on",
        VectorShuffle if inst.shuffle_components().all(|index| index != u32::MAX) => {
            "a constructor of single components"
        }
        CompositeConstruct
            if Shape::of_result(facts, inst)?.count as usize == inst.args().len() =>
        {
            "a vector of zeros, and an assignment to each component"
        }
        CompositeInsert if operands(inst).len() == 2 && inst.indices().len() == 1 => {
            "a constructor of the whole vector"
        }
        _ => return None,
    })
}

pub fn write(code: &mut Code, operands: &[Id]) -> Option<Id> {
    use Op::*;
    let (facts, site) = (code.facts, code.site);
    let (ty, shape) = (site.ty()?, Shape::of_result(facts, site));
    let count_of = |value| Some(Shape::of_value(facts, value)?.count);
    // What `make` gives for each column of the matrix, and its index.
    let by_columns = |code: &mut Code, matrix, make: &dyn Fn(&mut Code, Id, u32) -> Option<Id>| {
        let (column, count) = columns(facts, matrix)?;
        let one = |index| {
            let column = code.extract(column.ty, matrix, index);
            make(code, column, index)
        };
        (0..count).map(one).collect::<Option<Vec<Id>>>()
    };
    match (site.op(), operands) {
        (MatrixTimesVector, &[a, b]) => {
            let terms = by_columns(code, a, &|code, column, index| {
                let factor = code.component(b, index)?;
                Some(code.op(VectorTimesScalar, ty, &[column, factor]))
            })?;
            code.fold(FAdd, ty, terms)
        }
        (VectorTimesMatrix | MatrixTimesMatrix | MatrixTimesScalar, &[a, b]) => {
            let part = facts.def(ty)?.element_type()?;
            let matrix = if site.op() == MatrixTimesScalar { a } else { b };
            let parts = by_columns(code, matrix, &|code, column, _| {
                Some(match site.op() {
                    VectorTimesMatrix => code.op(Dot, part, &[a, column]),
                    MatrixTimesMatrix => code.op(MatrixTimesVector, part, &[a, column]),
                    _ => code.op(VectorTimesScalar, part, &[column, b]),
                })
            })?;
            Some(code.op(CompositeConstruct, ty, &parts))
        }
        (Dot, &[a, b]) => {
            let mut terms = Vec::new();
            for index in 0..count_of(a)? {
                let factors = [code.component(a, index)?, code.component(b, index)?];
                terms.push(code.op(FMul, ty, &factors));
            }
            code.fold(FAdd, ty, terms)
        }
        (VectorTimesScalar, &[a, b]) => {
            let factors = [a, code.splat(shape?, b)?];
            Some(code.op(FMul, ty, &factors))
        }
        (Any | All, &[a]) => {
            let terms = (0..count_of(a)?).map(|index| code.component(a, index));
            let terms = terms.collect::<Option<_>>()?;
            code.fold(
                if site.op() == Any {
                    LogicalOr
                } else {
                    LogicalAnd
                },
                ty,
                terms,
            )
        }
        (VectorShuffle, &[a, b]) => {
            let in_first = count_of(a)?;
            code.build(shape?, |code, index| {
                match site.shuffle_components().nth(index as usize)? {
                    from if from < in_first => code.component(a, from),
                    from => code.component(b, from - in_first),
                }
            })
        }
        (CompositeConstruct, _) => {
            let mut whole = code.draft.editor.globals.null(ty)?;
            for (index, &part) in (0..).zip(operands) {
                let args = vec![Word::Id(part), Word::Id(whole), Word::Literal(index)];
                whole = code.emit(CompositeInsert, ty, args);
            }
            Some(whole)
        }
        (CompositeInsert, &[part, whole]) => {
            let place = site.indices().first()?.value();
            code.build(shape?, |code, index| match index == place {
                true => Some(part),
                false => code.component(whole, index),
            })
        }
        _ => None,
    }
}
