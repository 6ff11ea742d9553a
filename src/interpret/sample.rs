//! Runs that follow only a sample of their workgroups.
//!
//! Workgroups have no order, so without a race one can see another's writes only through atomic
//! operations, and through coherent or volatile memory. In a sample, both give unspecified values.
//! What the sample does not write is not compared.

use spirv::{Decoration, MemoryAccess, Op, StorageClass};

use super::objects::Object;
use super::program::Program;
use crate::ir::{Id, Inst, Word};

impl Program<'_> {
    pub fn find_coherent(&mut self) {
        let facts = self.facts;
        let is_marked = |id: Id| {
            let marks = [Decoration::Coherent, Decoration::Volatile];
            marks.into_iter().any(|mark| facts.is_decorated(id, mark))
        };
        let has_marked_part = |ty: Id| {
            let within = facts.types_within(ty);
            is_marked(ty) || within.iter().filter_map(|it| it.result()).any(is_marked)
        };
        let mut variables = Vec::new();
        for variable in self.shader.variables() {
            if is_marked(variable.id) || has_marked_part(variable.ty) {
                variables.push(Some(variable.id));
            }
        }
        for inst in self.shader.code() {
            let pointer = inst.arg_ids().find(|&id| facts.is_pointer(id));
            let ty = pointer.and_then(|id| facts.type_def(id));
            let class = ty.and_then(Inst::storage_class);
            let is_addressed = class == Some(StorageClass::PhysicalStorageBuffer);
            if reads_coherently(inst) && class != Some(StorageClass::Workgroup)
                || is_addressed && ty.and_then(Inst::pointee).is_some_and(has_marked_part)
            {
                variables.push(pointer.and_then(|id| facts.variable_behind(id)?.result()));
            }
        }
        for variable in variables {
            // An access with no known variable may reach any resource.
            let covered = variable.and_then(|id| self.objects.globals.get(&id));
            let covered = covered.map_or(0..self.is_written.len(), |it| it.1.clone());
            for object in &self.objects.all[covered] {
                if let Object::Resource(index) = *object {
                    self.is_coherent[index] = self.is_written[index];
                }
            }
        }
    }
}

/// In Vulkan's memory model, the access says so, and not the variable.
fn reads_coherently(inst: &Inst) -> bool {
    use spirv::ImageOperands as Texel;
    let of_pointers = MemoryAccess::VOLATILE | MemoryAccess::NON_PRIVATE_POINTER;
    let of_texels = Texel::VOLATILE_TEXEL | Texel::NON_PRIVATE_TEXEL;
    let has_flag =
        |word: &Word| matches!(word, Word::Enum(_, bits) if bits & of_pointers.bits() != 0);
    match inst.op() {
        Op::Load | Op::CopyMemory | Op::CooperativeMatrixLoadKHR => {
            inst.args().iter().any(has_flag)
        }
        Op::ImageRead => inst
            .image_operands()
            .is_some_and(|it| it.intersects(of_texels)),
        _ => false,
    }
}
