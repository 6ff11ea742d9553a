//! Decorations that the module can do without.

use spirv::{Decoration, Op, StorageClass};

use crate::analysis::Facts;
use crate::ir::{Id, Inst, Set};

pub fn optional(facts: &Facts) -> Vec<&Inst> {
    let roles = Roles::of(facts);
    let is_optional = |inst: &&Inst| match inst.decoration_group() {
        Some(group) => inst.listed().all(|target| {
            let mut decorations = facts.decorations(group);
            decorations.all(|decoration| !roles.require(decoration, target))
        }),
        None if !inst.is_decoration() => false,
        None => inst.subject().is_some_and(|subject| {
            let through_group = facts
                .users(subject)
                .filter(|user| user.decoration_group().is_some())
                .flat_map(Inst::listed);
            [subject]
                .into_iter()
                .chain(through_group)
                .all(|target| !roles.require(inst, target))
        }),
    };
    facts
        .globals()
        .filter(is_optional)
        .filter(|inst| !facts.rules.keep_defined || only_permits(inst))
        .collect()
}

/// Whether the code means no less without the decoration. Others, such as `Coherent` and
/// `NonUniform`, are what makes it defined.
fn only_permits(inst: &Inst) -> bool {
    use Decoration::*;
    inst.decoration()
        .is_some_and(|decoration| match decoration {
            RelaxedPrecision | NonWritable | NonReadable | Restrict | NoSignedWrap
            | NoUnsignedWrap | FPFastMathMode => true,
            SpecId | UserSemantic | UserTypeGOOGLE | CounterBuffer | LinkageAttributes => true,
            // These are optional only where they have no effect.
            Block | BufferBlock | Offset | ArrayStride | MatrixStride | RowMajor | ColMajor => true,
            _ => inst.built_in() == Some(spirv::BuiltIn::WorkgroupSize),
        })
}

/// The parts that variables and types play, which decide what they must be decorated with.
struct Roles<'a> {
    facts: &'a Facts,
    /// Inputs and outputs that an entry point lists, and the types in them.
    interface: Set<Id>,
    /// The types in memory with an explicit layout, and the pointers to such memory.
    laid_out: Set<Id>,
}

impl<'a> Roles<'a> {
    fn of(facts: &'a Facts) -> Self {
        use StorageClass::*;
        let listed = facts.globals().flat_map(Inst::interface);
        let interface = listed.filter(|&id| facts.def(id).is_some_and(Inst::is_stage_io));
        let has_layout = |inst: &&Inst| match inst.storage_class() {
            Some(
                Uniform
                | StorageBuffer
                | PushConstant
                | PhysicalStorageBuffer
                | ShaderRecordBufferKHR,
            ) => true,
            Some(Workgroup) => {
                facts.has_capability(spirv::Capability::WorkgroupMemoryExplicitLayoutKHR)
            }
            _ => false,
        };
        let in_memory = facts.globals().filter(has_layout).filter_map(Inst::result);
        // Untyped pointers take the type from the instruction, so any type may be laid out.
        let untyped = facts.has_global(Op::TypeUntypedPointerKHR);
        let any_type = facts
            .globals()
            .filter(|inst| untyped && inst.is_type())
            .filter_map(Inst::result);

        let messages = facts.insts().iter().filter_map(Inst::abort_message);
        let messages = messages.map(|(ty, _)| ty);

        Self {
            facts,
            interface: facts.parts_of(interface),
            laid_out: facts.parts_of(in_memory.chain(any_type).chain(messages)),
        }
    }

    /// Whether this is a variable, and the only one of its storage class.
    fn is_alone(&self, target: Id) -> bool {
        let Some(variable) = self.facts.def(target).filter(|def| def.is_variable()) else {
            return false;
        };
        let mut alike = self
            .facts
            .global_variables()
            .filter(|other| other.storage_class() == variable.storage_class());
        alike.nth(1).is_none()
    }

    /// Whether a type or a variable has a part of this kind.
    fn holds(&self, target: Id, kind: Op) -> bool {
        let parts = self.facts.parts_of([target].into_iter());
        parts.iter().any(|&part| self.facts.is_a(part, kind))
    }

    /// Whether `target` is invalid without the decoration.
    fn require(&self, inst: &Inst, target: Id) -> bool {
        use Decoration::*;
        let (facts, vulkan) = (self.facts, self.facts.rules.vulkan);
        let Some(decoration) = inst.decoration() else {
            return false;
        };
        match decoration {
            Block | BufferBlock => {
                self.laid_out.contains(&target)
                    || self.interface.contains(&target)
                    || (vulkan && self.holds(target, Op::TypeRuntimeArray))
            }
            Offset | ArrayStride | OffsetIdEXT | ArrayStrideIdEXT => {
                self.laid_out.contains(&target)
            }
            MatrixStride | RowMajor | ColMajor => {
                self.laid_out.contains(&target) && self.holds(target, Op::TypeMatrix)
            }
            DescriptorSet | Binding | InputAttachmentIndex => vulkan,
            // A struct's members are all built in, or none is.
            BuiltIn if inst.member().is_some() => true,
            BuiltIn if inst.built_in() == Some(spirv::BuiltIn::WorkgroupSize) => {
                facts.required_workgroup_size().is_some()
            }
            BuiltIn if facts.is_a(target, Op::UntypedVariableKHR) => true,
            // Only a built-in input or output can be a boolean.
            BuiltIn if self.holds(target, Op::TypeBool) => true,
            // These tell apart the variables that share a location.
            Component | Index if self.is_alone(target) => false,
            Patch if facts.is_decorated(target, BuiltIn) => vulkan,
            BuiltIn | Location | Component | Index | Flat | Patch | PerVertexKHR
            | PerPrimitiveEXT | PerTaskNV | PerViewNV => vulkan && self.interface.contains(&target),
            LinkageAttributes => inst.is_import(),
            Aliased | Restrict | AliasedPointer | RestrictPointer => {
                facts.has_capability(spirv::Capability::PhysicalStorageBufferAddresses)
                    || facts.def(target).and_then(Inst::storage_class)
                        == Some(StorageClass::Workgroup)
            }
            WeightTextureQCOM
            | BlockMatchTextureQCOM
            | BlockMatchSamplerQCOM
            | PayloadNodeNameAMDX => true,
            _ => false,
        }
    }
}
