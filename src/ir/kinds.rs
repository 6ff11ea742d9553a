//! Families of opcodes.

use spirv::{Op, StorageClass};

use super::inst::Form;
use super::{Inst, classes, newer};

impl Inst {
    /// Whether this declares a type, and gives it an id.
    pub fn is_type(&self) -> bool {
        self.result().is_some() && (self.op().is_type() || classes::is_vendor_type(self.op()))
    }

    pub fn is_terminator(&self) -> bool {
        match self.form() {
            Form::Known(op) => rspirv::grammar::reflect::is_block_terminator(op),
            Form::Newer => newer::is_terminator(self.opcode()),
            Form::Undecoded => false,
            Form::UndecodedTerminator => true,
        }
    }

    pub fn is_merge(&self) -> bool {
        matches!(self.op(), Op::SelectionMerge | Op::LoopMerge)
    }

    pub fn is_line(&self) -> bool {
        matches!(self.op(), Op::Line | Op::NoLine)
    }

    pub fn is_variable(&self) -> bool {
        matches!(self.op(), Op::Variable | Op::UntypedVariableKHR)
    }

    /// Whether this is an input or an output, or a pointer type for one.
    pub fn is_stage_io(&self) -> bool {
        use StorageClass::{Input, Output};
        matches!(self.storage_class(), Some(Input | Output))
    }

    /// The same for memory that only one invocation's own code can read.
    pub fn is_local(&self) -> bool {
        use StorageClass::{Function, Private};
        matches!(self.storage_class(), Some(Function | Private))
    }

    pub fn is_constant_or_undef(&self) -> bool {
        self.op().is_constant() || self.op() == Op::Undef
    }

    pub fn is_plain_chain(&self) -> bool {
        matches!(self.op(), Op::AccessChain | Op::InBoundsAccessChain)
    }

    pub fn is_ext_inst(&self) -> bool {
        matches!(self.op(), Op::ExtInst | Op::ExtInstWithForwardRefsKHR)
    }

    pub fn is_execution_mode(&self) -> bool {
        matches!(self.op(), Op::ExecutionMode | Op::ExecutionModeId)
    }

    /// Whether this gives a function its shape, rather than being code in it.
    pub fn is_frame(&self) -> bool {
        self.is_terminator()
            || self.is_merge()
            || matches!(
                self.op(),
                Op::Function | Op::FunctionParameter | Op::FunctionEnd | Op::Label
            )
    }

    /// Whether this gives a machine-learning graph its shape. Graphs sit outside functions.
    pub fn is_graph_frame(&self) -> bool {
        use Op::*;
        matches!(
            self.op(),
            GraphEntryPointARM | GraphARM | GraphInputARM | GraphSetOutputARM | GraphEndARM
        )
    }

    /// Whether this builds a composite from one operand for each member.
    pub fn is_construction(&self) -> bool {
        matches!(
            self.op(),
            Op::CompositeConstruct | Op::ConstantComposite | Op::SpecConstantComposite
        )
    }

    pub fn is_return(&self) -> bool {
        matches!(self.op(), Op::Return | Op::ReturnValue)
    }

    /// Whether this ends the invocation, as `OpKill` does.
    pub fn is_abort(&self) -> bool {
        let leads_on = self.targets().next().is_some() || self.is_return();
        self.is_terminator() && !leads_on && self.op() != Op::Unreachable
    }

    /// The part of a module in which this belongs.
    pub fn section(&self) -> Section {
        match self.op() {
            Op::Capability => Section::Capabilities,
            Op::Extension => Section::Extensions,
            Op::ExtInstImport => Section::Imports,
            Op::MemoryModel | Op::SamplerImageAddressingModeNV => Section::MemoryModel,
            Op::EntryPoint => Section::EntryPoints,
            Op::ExecutionMode | Op::ExecutionModeId => Section::ExecutionModes,
            Op::String | Op::Source | Op::SourceContinued | Op::SourceExtension => Section::Sources,
            Op::Name | Op::MemberName => Section::Names,
            Op::ModuleProcessed => Section::Processes,
            op if op.is_annotation() => Section::Annotations,
            _ => Section::Rest,
        }
    }

    /// Whether this belongs before the types, constants and global variables.
    pub fn is_preamble(&self) -> bool {
        self.section() < Section::Rest
    }
}

/// The parts of a module, in their order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Section {
    Capabilities,
    Extensions,
    Imports,
    MemoryModel,
    EntryPoints,
    ExecutionModes,
    Sources,
    Names,
    Processes,
    Annotations,
    Rest,
}
