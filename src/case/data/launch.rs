//! Narrows a dispatch to the invocation, or the workgroup, in which the bug shows.
//!
//! A dispatch always starts at workgroup 0. So to run workgroup 37 alone, the module is made to add
//! 37 to the ids that it reads. For one invocation, the ids become constants.

use spirv::{BuiltIn, Decoration, Op, StorageClass};

use super::change::Change;
use crate::analysis::Facts;
use crate::case::cuts::make_one_invocation;
use crate::case::{Guide, Snapshot};
use crate::edit::{Cascade, Editor};
use crate::interpret::Stop;
use crate::ir::{Id, Inst};
use crate::plan::RunSettings;
use crate::reflect::{Data, Source, Stage};

/// A load of a built-in variable.
struct Reading<'a> {
    load: &'a Inst,
    built_in: BuiltIn,
    /// Unless it loads the whole variable.
    component: Option<usize>,
}

pub fn only_invocation(case: &Snapshot, guide: &Guide) -> Vec<Change> {
    Vec::from_iter(suspect(case, guide).map(Change::OnlyInvocation))
}

pub fn only_workgroup(case: &Snapshot, guide: &Guide) -> Vec<Change> {
    let size = workgroup_size(&case.traced().facts, &guide.settings);
    match suspect(case, guide).zip(size) {
        Some((id, size)) if guide.settings.workgroup_count() > 1 => {
            vec![Change::OnlyWorkgroup(
                [0, 1, 2].map(|axis| id[axis] / size[axis]),
            )]
        }
        _ => Vec::new(),
    }
}

/// For a bug that needs several workgroups: half as many along an axis.
pub fn fewer_workgroups(settings: &RunSettings) -> Vec<Change> {
    let counts = settings.groups.unwrap_or([1; 3]);
    let halved = |axis: usize| {
        let mut fewer = counts;
        fewer[axis] = counts[axis].div_ceil(2);
        Change::Workgroups(fewer)
    };
    Vec::from_iter((0..3).filter(|&axis| counts[axis] > 1).map(halved))
}

/// The sample keeps the workgroups that are left, under their new numbers.
pub fn set_workgroups(settings: &mut RunSettings, data: &mut Data, most: [u32; 3]) {
    let old = settings.groups.unwrap_or([1; 3]);
    let new = [0, 1, 2].map(|axis| old[axis].min(most[axis]));
    settings.groups = Some(new);
    let ([old_x, old_y, _], [x, y, z]) = (old.map(u64::from), new.map(u64::from));
    if let Some(sample) = data.sample.take() {
        let places = sample
            .iter()
            .map(|n| [n % old_x, n / old_x % old_y, n / old_x / old_y]);
        let left = places.filter(|place| place[0] < x && place[1] < y && place[2] < z);
        let numbers = left.map(|place| place[0] + x * (place[1] + y * place[2]));
        data.sample = Some(numbers.collect());
    }
    let is_all = |count: usize| count as u64 == x * y * z || x * y * z == 1;
    data.sample.take_if(|sample| is_all(sample.len()));
}

/// The global id of the invocation that writes the wrong number, or is undefined.
fn suspect(case: &Snapshot, guide: &Guide) -> Option<[u32; 3]> {
    readings(&case.traced().facts)?;
    workgroup_size(&case.traced().facts, &guide.settings)?;
    match case.run(None)? {
        Ok(run) => run
            .trace
            .as_ref()?
            .authors
            .get(guide.wrong.as_ref()?)
            .copied(),
        Err(Stop::Undefined(undefined)) => Some(undefined.place),
        Err(Stop::NotSupported(_)) => None,
    }
}

/// `None` unless it is a compute shader.
fn workgroup_size(facts: &Facts, settings: &RunSettings) -> Option<[u32; 3]> {
    let source = Source::new(String::new(), facts.module().clone()).ok()?;
    let shader = settings.shader_in(source).ok()?;
    let size: [u32; 3] = shader.workgroup_size()?.try_into().ok()?;
    (shader.stage == Stage::Compute && !size.contains(&0)).then_some(size)
}

pub fn as_invocation(facts: &Facts, settings: &RunSettings, id: [u32; 3]) -> Option<Facts> {
    let size = workgroup_size(facts, settings)?;
    let local = [0, 1, 2].map(|axis| id[axis] % size[axis]);
    let mut editor = Editor::new(facts);
    for reading in readings(facts)? {
        let value = match reading.built_in {
            BuiltIn::GlobalInvocationId => id,
            BuiltIn::LocalInvocationId => local,
            BuiltIn::WorkgroupId => [0, 1, 2].map(|axis| id[axis] / size[axis]),
            BuiltIn::NumWorkgroups => settings.groups.unwrap_or([1; 3]),
            _ => [local[0] + size[0] * (local[1] + size[1] * local[2]); 3],
        };
        let constant = constant_for(&mut editor, &reading, value)?;
        editor.replace_value(reading.load, constant);
    }
    make_one_invocation(&mut editor);
    Some(facts.after_edit(editor.finish(Cascade::All, None)))
}

pub fn as_workgroup(facts: &Facts, settings: &RunSettings, id: [u32; 3]) -> Option<Facts> {
    let size = workgroup_size(facts, settings)?;
    let mut editor = Editor::new(facts);
    for reading in readings(facts)? {
        let shift = match reading.built_in {
            BuiltIn::GlobalInvocationId => [0, 1, 2].map(|axis| id[axis] * size[axis]),
            BuiltIn::WorkgroupId => id,
            BuiltIn::NumWorkgroups => settings.groups.unwrap_or([1; 3]).map(|count| count - 1),
            _ => continue,
        };
        if reading
            .component
            .map_or(shift == [0; 3], |axis| shift[axis] == 0)
        {
            continue;
        }
        let (load, shift) = (reading.load, constant_for(&mut editor, &reading, shift)?);
        let read = editor.compute_before(load, Op::Load, load.ty()?, &[load.pointer()?]);
        editor.set(load, load.with_operation(Op::IAdd, [read, shift]));
    }
    Some(facts.after_edit(editor.finish(Cascade::Nothing, None)))
}

/// The part of `value` that the load reads, in its type.
fn constant_for(editor: &mut Editor, reading: &Reading, value: [u32; 3]) -> Option<Id> {
    let ty = reading.load.ty()?;
    let Some(element) = editor.facts.def(ty)?.element_type() else {
        let number = value[reading.component.unwrap_or(0)];
        return Some(editor.globals.number(ty, number.into()));
    };
    let parts = value.map(|number| editor.globals.number(element, number.into()));
    Some(editor.globals.composite(ty, &parts))
}

/// All reads of the variables that tell an invocation where it is. `None` if one is not a load of
/// the variable, or of a fixed component.
fn readings(facts: &Facts) -> Option<Vec<Reading<'_>>> {
    use BuiltIn::*;
    let mut readings = Vec::new();
    for variable in facts
        .variables_in(StorageClass::Input)
        .filter_map(Inst::result)
    {
        let decoration = facts.decoration(variable, Decoration::BuiltIn);
        let Some(
            built_in @ (GlobalInvocationId | LocalInvocationId | LocalInvocationIndex | WorkgroupId
            | NumWorkgroups),
        ) = decoration.and_then(Inst::built_in)
        else {
            continue;
        };
        let mut pointers = vec![(variable, None)];
        while let Some((pointer, component)) = pointers.pop() {
            for user in facts.users(pointer) {
                match (user.op(), user.indices()) {
                    _ if facts.function_of(user).is_none() || facts.is_debug_info(user) => {}
                    (Op::Load, _) => readings.push(Reading {
                        load: user,
                        built_in,
                        component,
                    }),
                    (Op::AccessChain | Op::InBoundsAccessChain, &[index]) => {
                        let axis = facts.index_value(index).filter(|&axis| axis < 3)?;
                        pointers.push((user.result()?, Some(axis as usize)));
                    }
                    _ => return None,
                }
            }
        }
    }
    Some(readings)
}
