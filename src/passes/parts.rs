//! The passes that need more than a module. The table orders them with the others, and `case/`,
//! which has the other parts of a case, finds and makes their edits.

use super::pass::AnyPass;

/// What a pass works on.
#[derive(Clone, Copy)]
pub enum Work {
    Modules(&'static dyn AnyPass),
    /// The module, by what it did on the run's inputs.
    Guided(GuidedPass),
    /// The real data of a run, from a script or a capture.
    Data(DataPass),
    Archive(ArchivePass),
    Arguments,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum GuidedPass {
    NarrowOutputs,
    NarrowInvocations,
    RemoveUnrunBlocks,
    ValuesToConstants,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DataPass {
    IsolateInvocation,
    IsolateWorkgroup,
    RemoveWorkgroups,
    BakeValues,
    ResetSettings,
    TrimData,
    ShortenBuffers,
    ZeroData,
    SimplifyData,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ArchivePass {
    RemovePipelines,
    RemoveLibraries,
    RemoveStages,
    RemoveSpecialization,
    BakeSpecialization,
    RemoveNames,
    ResetState,
    ShrinkLayouts,
    RemoveAttachments,
}
