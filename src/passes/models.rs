//! A simpler memory model, stage and workgroup size, each with what only the old one needed.

use spirv::{
    AddressingModel, Capability, ExecutionMode, ExecutionModel, MemoryModel, Op, StorageClass,
};

use super::Pass;
use crate::analysis::Facts;
use crate::edit::Editor;
use crate::ir::{Inst, classes, grammar};

pub struct SimplifyMemoryModel;

#[derive(Clone, Copy, Hash)]
pub enum Part {
    Addressing,
    Memory,
}

impl Pass for SimplifyMemoryModel {
    type Choice = Part;

    fn find<'a>(&self, facts: &'a Facts) -> Vec<(&'a Inst, Part)> {
        let Some(model) = facts.globals_of(Op::MemoryModel).next() else {
            return Vec::new();
        };
        let mut classes = facts.globals().filter_map(Inst::storage_class);
        let is_logical = match model.addressing_model() {
            Some(AddressingModel::PhysicalStorageBuffer64) => {
                classes.all(|class| class != StorageClass::PhysicalStorageBuffer)
            }
            Some(AddressingModel::Physical32 | AddressingModel::Physical64) => {
                classes.next().is_none()
            }
            _ => false,
        };
        let orders_memory = |inst: &Inst| {
            inst.scopes().next().is_some()
                || (!inst.is_variable() && inst.optional_operands().is_some())
                || classes::is_cooperative_type(inst.op())
                || inst.capability() == Some(Capability::CooperativeMatrixKHR)
        };
        let is_plain = model.memory_model() == Some(MemoryModel::Vulkan)
            && !facts.insts().iter().any(orders_memory);
        [
            is_logical.then_some(Part::Addressing),
            is_plain.then_some(Part::Memory),
        ]
        .into_iter()
        .flatten()
        .map(|part| (model, part))
        .collect()
    }

    fn apply(&self, editor: &mut Editor, model: &Inst, part: &Part) {
        match part {
            Part::Addressing => editor.update(model, |model| {
                model.with_models(Some(AddressingModel::Logical), None)
            }),
            Part::Memory => {
                editor.update(model, |model| {
                    model.with_models(None, Some(MemoryModel::GLSL450))
                });
                let is_its = |inst: &&Inst| {
                    matches!(
                        inst.capability(),
                        Some(
                            Capability::VulkanMemoryModel
                                | Capability::VulkanMemoryModelDeviceScope
                        )
                    )
                };
                editor
                    .facts
                    .globals()
                    .filter(is_its)
                    .for_each(|capability| editor.delete(capability));
            }
        }
    }
}

/// The only entry point, if nothing ties it to its stage. A vertex shader needs no execution mode.
pub fn stageless_entries(facts: &Facts) -> Vec<&Inst> {
    use StorageClass::*;
    let entries: Vec<&Inst> = facts.entry_points().collect();
    let is_anywhere = |inst: &Inst| {
        let needs_capability = grammar::instruction(inst.op() as u32)
            .is_none_or(|entry| !entry.capabilities.is_empty());
        !needs_capability
            && inst.scopes().next().is_none()
            && !classes::is_image_operation(inst.op())
            && !inst.is_ext_inst()
    };
    let is_shared = |class| {
        matches!(
            class,
            Function
                | Private
                | Uniform
                | UniformConstant
                | StorageBuffer
                | PushConstant
                | PhysicalStorageBuffer
        )
    };
    let is_free = entries.len() == 1
        && !matches!(
            entries[0].execution_model(),
            Some(ExecutionModel::Vertex | ExecutionModel::Kernel)
        )
        && facts.globals().all(|inst| {
            inst.storage_class().is_none_or(is_shared)
                && inst.built_in().is_none()
                && inst.scopes().next().is_none()
                && !inst.is_ext_inst()
                && inst.image_dim() != Some(spirv::Dim::DimSubpassData)
        })
        && facts
            .functions()
            .iter()
            .flat_map(|function| facts.body(function))
            .all(is_anywhere);
    if is_free { entries } else { Vec::new() }
}

pub fn make_vertex_shader(editor: &mut Editor, entry: &Inst) {
    editor.set(entry, entry.with_execution_model(ExecutionModel::Vertex));
    editor
        .facts
        .globals()
        .filter(|inst| inst.is_execution_mode())
        .for_each(|mode| editor.delete(mode));
}

/// The decoration that makes a constant the workgroup size, where an execution mode could do.
pub fn workgroup_size_constants(facts: &Facts) -> Vec<&Inst> {
    let derivatives = [
        ExecutionMode::DerivativeGroupQuadsKHR,
        ExecutionMode::DerivativeGroupLinearKHR,
    ];
    let is_free = facts
        .entry_points()
        .filter_map(Inst::entry_function)
        .all(|function| !facts.has_mode(function, &derivatives));
    if !is_free {
        return Vec::new();
    }
    facts
        .required_workgroup_size()
        .and_then(|id| facts.decoration(id, spirv::Decoration::BuiltIn))
        .into_iter()
        .collect()
}

pub fn state_local_size(editor: &mut Editor, decoration: &Inst) {
    editor.delete(decoration);
    for function in editor.facts.entries_without_local_size() {
        editor.declare(Inst::single_invocation(function));
    }
}
