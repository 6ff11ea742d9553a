//! Moves all buffers of one kind to another storage class, with every pointer into them.

use spirv::{Capability, Decoration, Op, StorageClass};

use super::Editor;
use crate::analysis::Facts;
use crate::ir::{Id, Inst};

/// A kind of buffer that takes fewer words to declare than the kind that a module has.
#[derive(Clone, Copy, Hash)]
pub enum Storage {
    /// For storage buffers. Up to SPIR-V 1.2 those need an extension, and this does not.
    BufferBlock,
    /// For the only uniform buffer. It needs no descriptor.
    PushConstant,
}

impl Storage {
    fn classes(self) -> (StorageClass, StorageClass) {
        match self {
            Self::BufferBlock => (StorageClass::StorageBuffer, StorageClass::Uniform),
            Self::PushConstant => (StorageClass::Uniform, StorageClass::PushConstant),
        }
    }

    /// Whether the module has such buffers, and nothing in it needs them to stay what they are.
    pub fn fits(self, facts: &Facts) -> bool {
        let (old, new) = self.classes();
        let buffers: Vec<&Inst> = variables(facts, old).collect();
        let has_other_pointers = facts.has_capability(Capability::VariablePointersStorageBuffer)
            || facts
                .globals()
                .any(|inst| inst.op() == Op::TypeUntypedPointerKHR || inst.is_unknown());
        if buffers.is_empty() || has_other_pointers {
            return false;
        }
        let parts = facts.parts_of(buffers.iter().filter_map(|buffer| buffer.result()));
        let parts = || parts.iter().filter_map(|&id| facts.def(id));
        // Each storage class has capabilities of its own for narrow types.
        let has_width = |bits| parts().any(|part| part.width() == Some(bits));
        let is_only_for_buffers = |block: Id| {
            let others = facts
                .globals()
                .filter(|inst| inst.storage_class().is_some_and(|class| class != old));
            !facts
                .parts_of(others.filter_map(Inst::result))
                .contains(&block)
        };
        let is_own_block = |buffer: &&Inst| {
            block_of(facts, buffer).is_some_and(|block| {
                facts.is_decorated(block, Decoration::Block) && is_only_for_buffers(block)
            })
        };
        let fits_class = match self {
            Self::BufferBlock => {
                facts.module().version() <= (1, 3)
                    && !facts.has_capability(Capability::CooperativeMatrixKHR)
            }
            Self::PushConstant => {
                let is_one_block = facts.variable_type(buffers[0]) == block_of(facts, buffers[0]);
                buffers.len() == 1
                    && is_one_block
                    && !has_width(16)
                    && variables(facts, new).next().is_none()
                    && parts().all(|part| part.op() != Op::TypeRuntimeArray)
            }
        };
        fits_class
            && !has_width(8)
            && buffers.len() <= MAX_BUFFERS
            && buffers.iter().all(is_own_block)
    }
}

/// With more buffers than this, their kind is not what keeps a module large.
const MAX_BUFFERS: usize = 16;

fn variables(facts: &Facts, class: StorageClass) -> impl Iterator<Item = &Inst> {
    facts
        .globals_of(Op::Variable)
        .filter(move |inst| inst.storage_class() == Some(class))
}

/// The struct that a buffer variable holds, alone or in an array of descriptors.
fn block_of(facts: &Facts, variable: &Inst) -> Option<Id> {
    let ty = facts.variable_type(variable)?;
    Some(facts.def(ty)?.element_type().unwrap_or(ty))
}

impl Editor<'_> {
    /// Changes the buffers to a kind that [fits](Storage::fits), unless an earlier edit has changed some.
    pub fn change_storage(&mut self, storage: Storage) {
        let facts = self.facts;
        let (old, new) = storage.classes();
        let mut buffers = variables(facts, StorageClass::Uniform).chain(variables(facts, old));
        if buffers.any(|buffer| self.is_taken(buffer)) {
            return;
        }
        for inst in facts
            .globals()
            .filter(|inst| inst.storage_class() == Some(old))
        {
            self.set(inst, inst.with_storage_class(new));
        }
        for buffer in variables(facts, old) {
            match storage {
                Storage::BufferBlock => {
                    if let Some(mark) = block_of(facts, buffer)
                        .and_then(|block| facts.decoration(block, Decoration::Block))
                    {
                        self.set(mark, mark.with_decoration(Decoration::BufferBlock));
                    }
                }
                Storage::PushConstant => {
                    let marks = buffer.result().map_or(&[][..], |id| facts.annotations(id));
                    for mark in marks.iter().filter(|mark| mark.is_decoration()) {
                        self.delete(mark);
                    }
                }
            }
        }
        if let Storage::BufferBlock = storage {
            let extensions = facts.globals_of(Op::Extension);
            for extension in
                extensions.filter(|inst| inst.text() == "SPV_KHR_storage_buffer_storage_class")
            {
                self.delete(extension);
            }
        }
    }
}
