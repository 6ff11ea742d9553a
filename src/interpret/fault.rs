//! The ways in which a run stops early, and their messages.

use std::fmt;

use spirv::Op;

use crate::analysis::Facts;
use crate::ir::{Inst, Set, Word, grammar};
use crate::semantics::{Cause, Doubt};

#[derive(Debug, thiserror::Error)]
pub enum Stop {
    #[error("the run is undefined: {0}")]
    Undefined(Box<Undefined>),
    #[error("the interpreter does not support {0}")]
    NotSupported(String),
}

#[derive(Clone, Debug)]
pub struct Undefined {
    pub fault: Fault,
    /// The instruction at which the run became undefined, if there is one.
    pub instruction: Option<String>,
    /// The instruction that made the value, or the other side of a race.
    pub source: Option<String>,
    pub invocation: String,
    /// That invocation's global id, its pixel or its vertex's index.
    pub place: [u32; 3],
    /// Those two instructions.
    pub sites: [Option<Inst>; 2],
}

impl Undefined {
    /// What kind of fault it is, in words that hold no number and no name of the module's.
    pub fn kind(&self) -> String {
        let [at, source] = self.sites.each_ref().map(|site| match site {
            Some(inst) => format!("Op{}", grammar::name(inst.op())),
            None => "the end".into(),
        });
        let bare = |cause: &Cause| match cause {
            Cause::Index { .. } => "an index out of range".into(),
            Cause::DescriptorIndex { .. } => "a descriptor's index out of range".into(),
            _ => cause.to_string(),
        };
        match &self.fault {
            Fault::Value { cause, .. } | Fault::Operation(cause) => {
                format!("{} at {at}", bare(cause))
            }
            // Which of the two runs first is the interpreter's choice.
            Fault::Race { .. } if source < at => format!("a data race between {source} and {at}"),
            Fault::Race { .. } => format!("a data race between {at} and {source}"),
            Fault::Barrier => "a barrier that not all invocations reach".into(),
            Fault::Unreachable => "OpUnreachable is reached".into(),
            Fault::StepLimit(_) => "it may be endless".into(),
        }
    }

    /// Whether this is the fault that an earlier version of the module had, at the same instructions.
    pub fn is_same_as(&self, earlier: &Self) -> bool {
        let origins =
            |undefined: &Self| Set::from_iter(undefined.sites.iter().flatten().map(Inst::origin));
        self.kind() == earlier.kind() && origins(self) == origins(earlier)
    }
}

#[derive(Clone, Debug)]
pub enum Fault {
    /// An undefined value has reached a branch, an address or an output.
    Value {
        cause: Cause,
        reaches: String,
    },
    /// An instruction whose behaviour is undefined, whether or not its result is used.
    Operation(Cause),
    Race {
        memory: String,
        other: String,
    },
    Barrier,
    Unreachable,
    StepLimit(u64),
}

/// What a run needs too much of.
#[derive(Debug, thiserror::Error)]
pub(super) enum Excess {
    #[error(
        "a run this long, which is more work than {0} simple steps; lower --size or --groups, or raise --max-steps"
    )]
    Work(u64),
    #[error(
        "a run this large, which needs more than {0} MiB; lower --size, --groups or --buffer-size"
    )]
    Memory(usize),
}

/// Why an invocation cannot take its next step.
pub(super) enum Halt {
    /// With the step of [`Undefined::source`].
    Fault(Fault, Option<u32>),
    /// Where it goes is unspecified.
    Lost,
    /// What is not supported, unless that is the instruction itself.
    NotSupported(Option<String>),
    Excess(Excess),
}

impl Halt {
    pub const INSTRUCTION: Self = Self::NotSupported(None);

    /// A value in doubt is needed for `purpose`.
    pub fn needing(doubt: Doubt, purpose: &str) -> Self {
        match doubt {
            Doubt::Unspecified => Self::Lost,
            Doubt::Undefined { cause, origin } => {
                let reaches = purpose.into();
                Self::Fault(Fault::Value { cause, reaches }, origin)
            }
        }
    }

    pub fn not_supported(what: impl Into<String>) -> Self {
        Self::NotSupported(Some(what.into()))
    }
}

impl From<Excess> for Halt {
    fn from(excess: Excess) -> Self {
        Self::Excess(excess)
    }
}

impl From<Excess> for Stop {
    fn from(excess: Excess) -> Self {
        Self::NotSupported(excess.to_string())
    }
}

impl From<anyhow::Error> for Stop {
    fn from(error: anyhow::Error) -> Self {
        Self::NotSupported(format!("this module: {error:#}"))
    }
}

impl fmt::Display for Undefined {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut source_label = "from";
        match &self.fault {
            Fault::Value { cause, reaches } => write!(f, "{cause} reaches {reaches}")?,
            Fault::Operation(cause) => write!(f, "{cause}")?,
            Fault::Race { memory, other } => {
                write!(f, "a data race on {memory} with {other}")?;
                source_label = "other";
            }
            Fault::Barrier => write!(f, "a barrier that not all invocations reach")?,
            Fault::Unreachable => write!(f, "OpUnreachable is reached")?,
            Fault::StepLimit(limit) => write!(
                f,
                "it goes past the step limit of {limit}, and may be endless; if it is not, raise --max-steps"
            )?,
        }
        write!(f, "\n  in:    {}", self.invocation)?;
        if let Some(instruction) = &self.instruction {
            write!(f, "\n  at:    {instruction}")?;
        }
        if let Some(source) = &self.source {
            write!(f, "\n  {:6} {source}", format!("{source_label}:"))?;
        }
        Ok(())
    }
}

/// An instruction as `spirv-dis --raw-id` has it, with its place in the source if that is known.
pub fn describe(facts: &Facts, inst: &Inst) -> String {
    const MAX_OPERANDS: usize = 8;
    let mut text = inst
        .result()
        .map_or(String::new(), |id| format!("%{} = ", id.0));
    if inst.is_unknown() {
        return "an instruction with an unknown opcode".into();
    }
    text += &format!("Op{}", grammar::name(inst.op()));
    let ty = inst.ty().map(Word::Id);
    for word in ty.iter().chain(inst.args()).take(MAX_OPERANDS) {
        text += &match (word, facts.glsl_op(inst)) {
            (Word::Id(id), _) => format!(" %{}", id.0),
            (_, Some(op)) => format!(" {op:?}"),
            _ => format!(" {}", word.value()),
        };
    }
    if let Some(place) = source_line(facts, inst) {
        text += &format!("  ({})", place.escape_debug());
    }
    text
}

fn source_line(facts: &Facts, inst: &Inst) -> Option<String> {
    let before = facts.insts()[..facts.position(inst.name())?].iter().rev();
    let mut in_block = before.take_while(|inst| !inst.is_terminator());
    let line = in_block.find(|inst| inst.is_line())?;
    let (Op::Line, &[Word::Id(file), number, _]) = (line.op(), line.args()) else {
        return None;
    };
    Some(format!("{}:{}", facts.def(file)?.text(), number.value()))
}
