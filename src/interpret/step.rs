//! One instruction, as it is run.

use std::ops::Range;

use spirv::Op;

use super::fault::Halt;
use super::types::NodeId;
use crate::ir::Inst;
use crate::semantics::{Decorations, Operation, Pointer, Scalar, Shape, Value};

/// The cells that hold one value.
#[derive(Clone, Copy)]
pub struct Register {
    pub start: usize,
    pub shape: Shape,
}

impl Register {
    /// For an instruction with no result.
    pub const NONE: Self = Self {
        start: 0,
        shape: Shape {
            scalar: Scalar::BOOL,
            count: 0,
            rows: 0,
        },
    };
    /// A cell that always holds an undefined value.
    pub const UNDEFINED: Range<usize> = 0..1;

    pub fn cells(self) -> Range<usize> {
        self.start..self.start + self.shape.count
    }
}

pub struct Step {
    pub inst: Inst,
    pub action: Action,
    pub result: Register,
    /// The operands that are values, in their order.
    pub operands: Vec<Register>,
    pub decorations: Decorations,
    /// What it counts as towards the step limit, and towards the run's budget.
    pub steps: u64,
    pub work: u64,
}

pub enum Action {
    /// Gives every cell of the result this value.
    Fill(Value),
    /// Builds the result from these cells.
    Gather(Vec<Range<usize>>),
    /// `stores` is set where a second result goes through a pointer.
    Compute {
        operation: Operation,
        shape: Shape,
        stores: bool,
    },
    Select,
    ExtractDynamic,
    InsertDynamic,

    /// Gives the pointer, and clears the cells of a variable that is the invocation's own.
    Variable(Pointer, Range<usize>),
    Load,
    Store,
    CopyMemory,
    /// `stride` is set where the first index steps over whole pointees.
    Chain {
        stride: Option<u32>,
        may_vary: bool,
    },
    ArrayLength(u32),
    /// Turns an integer or another address into an address of this layout.
    ToAddress(NodeId),
    /// Turns an address into one integer or two.
    FromAddress,
    ComparePointers,
    /// With the stride of their pointees.
    SubtractPointers(u32),
    Atomic,
    Image,
    MemoryBarrier,
    /// Loads an input at a sample or an offset.
    Interpolate,

    /// With the step of its merge block, if it heads a loop.
    Label(Option<usize>),
    /// Goes along the edge whose case the condition equals, or else along the first.
    Branch {
        edges: Vec<Edge>,
        cases: Vec<u64>,
    },
    Call {
        entry: usize,
        parameters: Vec<Register>,
    },
    Return,
    Unreachable,
    Kill,
    /// With the cell of each `HelperInvocation` variable, and what it holds afterwards.
    Demote(Vec<(usize, Value)>),
    IsHelper,
    End,

    // These wait for other invocations.
    Barrier,
    Derivative,
    Subgroup,
    Cooperative,

    NotSupported,
}

pub struct Edge {
    pub target: usize,
    /// What the target's phis take from this edge, and their own registers.
    pub phis: Vec<(Register, Register)>,
}

impl Step {
    pub fn end() -> Self {
        Self {
            inst: Inst::statement(Op::Return, []),
            action: Action::End,
            result: Register::NONE,
            operands: Vec::new(),
            decorations: Decorations::default(),
            steps: 1,
            work: 1,
        }
    }

    pub fn operand(&self, index: usize) -> Result<Register, Halt> {
        self.operands.get(index).copied().ok_or(Halt::INSTRUCTION)
    }
}
