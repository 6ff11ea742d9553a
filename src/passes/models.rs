//! A simpler memory model, stage and workgroup size, each with what only the old one needed.

use spirv::{
    AddressingModel, Capability, Decoration, ExecutionModel, MemoryModel, MemorySemantics, Op,
    Scope, StorageClass,
};

use super::Pass;
use crate::analysis::{Facts, is_in_every_stage};
use crate::edit::{Editor, Storage};
use crate::ir::{Id, Inst, Word, classes, grammar};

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
        let mut edits = Vec::new();
        if is_logical {
            edits.push((model, Part::Addressing));
        }
        let needs_it = |inst| needs_vulkan_model(facts, inst);
        if model.memory_model() == Some(MemoryModel::Vulkan) && !facts.insts().iter().any(needs_it)
        {
            edits.push((model, Part::Memory));
        }
        edits
    }

    fn apply(&self, editor: &mut Editor, model: &Inst, part: &Part) {
        match part {
            Part::Addressing => editor.update(model, |model| {
                model.with_addressing_model(AddressingModel::Logical)
            }),
            Part::Memory => {
                editor.update(model, |model| model.with_memory_model(MemoryModel::GLSL450));
                use Capability::{VulkanMemoryModel, VulkanMemoryModelDeviceScope};
                for inst in editor.facts.globals() {
                    if let Some(VulkanMemoryModel | VulkanMemoryModelDeviceScope) =
                        inst.capability()
                    {
                        editor.delete(inst);
                    }
                }
                weaken_scopes(editor);
            }
        }
    }
}

fn needs_vulkan_model(facts: &Facts, inst: &Inst) -> bool {
    let is_its_operand = |word: &Word| match *word {
        Word::Enum(kind, value) if !inst.is_preamble() => grammar::enumerants(kind, value)
            .is_none_or(|operands| {
                operands.iter().any(|operand| {
                    operand
                        .required_capabilities()
                        .contains(&Capability::VulkanMemoryModel)
                })
            }),
        _ => false,
    };
    // Without the model the same barriers and atomics promise less, so defined code may cease to be.
    let can_weaken = |id| !facts.rules.keep_defined && without_vulkan_model(facts, id).is_some();
    inst.is_unknown()
        || inst.args().iter().any(is_its_operand)
        || !inst.scopes().all(can_weaken)
        || classes::is_cooperative_type(inst.op())
        || inst.capability() == Some(Capability::CooperativeMatrixKHR)
}

/// The nearest scope or memory semantics that the GLSL model has. The two have no value in common
/// that would have to change.
fn without_vulkan_model(facts: &Facts, constant: Id) -> Option<u32> {
    let value = u32::try_from(facts.integer(constant)?).ok()?;
    if value == Scope::QueueFamily as u32 {
        return Some(Scope::Device as u32);
    }
    let its_own =
        MemorySemantics::MAKE_AVAILABLE | MemorySemantics::MAKE_VISIBLE | MemorySemantics::VOLATILE;
    (value & MemorySemantics::OUTPUT_MEMORY.bits() == 0).then_some(value & !its_own.bits())
}

fn weaken_scopes(editor: &mut Editor) {
    let facts = editor.facts;
    for inst in facts.code() {
        for old in inst.scopes() {
            if let (Some(ty), Some(value)) = (facts.type_of(old), without_vulkan_model(facts, old))
                && facts.integer(old) != Some(value.into())
            {
                let new = editor.globals.number(ty, value.into());
                editor.update(inst, |current| current.with_id_replaced(old, new));
            }
        }
    }
}

/// Moves buffers to a storage class that takes fewer words.
pub struct SimplifyStorage;

impl Pass for SimplifyStorage {
    type Choice = Storage;

    fn find<'a>(&self, facts: &'a Facts) -> Vec<(&'a Inst, Storage)> {
        let Some(model) = facts.globals_of(Op::MemoryModel).next() else {
            return Vec::new();
        };
        // Without an extension to drop, `BufferBlock` gains no bytes, and is left to the canonical form.
        let mut kinds = vec![Storage::PushConstant];
        if facts.module().version() < (1, 3) {
            kinds.push(Storage::BufferBlock);
        }
        kinds
            .into_iter()
            .filter(|kind| kind.fits(facts))
            .map(|kind| (model, kind))
            .collect()
    }

    fn apply(&self, editor: &mut Editor, _: &Inst, &storage: &Storage) {
        editor.change_storage(storage);
    }
}

/// The only entry point, if nothing ties it to its stage. A vertex shader needs no execution mode.
pub fn stageless_entries(facts: &Facts) -> Vec<&Inst> {
    let Some(entry) = facts.only_entry_point() else {
        return Vec::new();
    };
    let model = entry.execution_model();
    // A fragment shader's inputs and outputs can be a vertex shader's.
    let fits_memory = |inst: &Inst| match inst.storage_class() {
        Some(StorageClass::Input | StorageClass::Output) => {
            model == Some(ExecutionModel::Fragment) && is_plain_varying(facts, inst)
        }
        class => class.is_none_or(is_in_every_stage),
    };
    let is_free = |inst: &Inst| {
        let is_declaration = inst.is_preamble() || inst.is_type() || inst.op().is_constant();
        let fits_stage = if is_declaration {
            inst.image_dim() != Some(spirv::Dim::DimSubpassData)
                && !classes::is_cooperative_type(inst.op())
        } else {
            facts.runs_in_any_stage(inst)
        };
        fits_stage && inst.built_in().is_none() && fits_memory(inst)
    };
    if matches!(model, Some(ExecutionModel::Vertex | ExecutionModel::Kernel))
        || !facts.insts().iter().all(is_free)
    {
        return Vec::new();
    }
    vec![entry]
}

/// Whether an input or output, or a pointer to one, has no block and at most a place and an interpolation.
fn is_plain_varying(facts: &Facts, inst: &Inst) -> bool {
    use Decoration::*;
    let is_plain_mark = |mark: &Inst| {
        let places = matches!(
            mark.decoration(),
            Some(Location | Component | RelaxedPrecision)
        );
        places || is_interpolation(mark)
    };
    let is_plain = |&id: &Id| {
        facts.def(id).is_some_and(|def| def.op() != Op::TypeStruct)
            && facts.decorations(id).all(is_plain_mark)
    };
    let parts = facts.parts_of(inst.result().into_iter());
    parts.iter().all(is_plain)
}

fn is_interpolation(mark: &Inst) -> bool {
    use Decoration::*;
    matches!(
        mark.decoration(),
        Some(Flat | NoPerspective | Centroid | Sample)
    )
}

pub fn make_vertex_shader(editor: &mut Editor, entry: &Inst) {
    editor.set(entry, entry.with_execution_model(ExecutionModel::Vertex));
    for inst in editor.facts.globals() {
        if inst.is_execution_mode() || is_interpolation(inst) {
            editor.delete(inst);
        }
    }
}

/// The decoration that makes a constant the workgroup size, where an execution mode could do.
pub fn workgroup_size_constants(facts: &Facts) -> Vec<&Inst> {
    let mut functions = facts.entry_points().filter_map(Inst::entry_function);
    if functions.any(|function| facts.has_derivative_groups(function)) {
        return Vec::new();
    }
    let size = facts.required_workgroup_size();
    Vec::from_iter(size.and_then(|id| facts.decoration(id, Decoration::BuiltIn)))
}

pub fn state_local_size(editor: &mut Editor, decoration: &Inst) {
    editor.delete(decoration);
    for function in editor.facts.entries_without_local_size() {
        editor.declare(Inst::single_invocation(function));
    }
}
