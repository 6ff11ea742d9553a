//! A module as a compiler would see it. The planted tests ask their questions of this, and so share
//! no code with the reducer.
//!
//! The model of an optimizer has two steps. An instruction whose operands are all constants is
//! *folded*. Any other is *live* if an effect depends on it: through operands, through a local
//! variable, through a call, or as the condition of a construct with live code inside.

use std::ops::Range;

use rspirv::binary::{Consumer, ParseAction, parse_bytes};
use rspirv::dr::{Instruction, ModuleHeader, Operand};
use rustc_hash::FxHashMap;
use spirv::{Op, StorageClass};

/// An opcode, and for an extended instruction its number.
pub type Kind = (u32, u32);

pub struct Program {
    pub insts: Vec<Instruction>,
    defs: FxHashMap<u32, usize>,
    /// By position: where the function starts that holds the instruction.
    homes: Vec<Option<usize>>,
    /// From each merge instruction to its merge block.
    pub constructs: Vec<Range<usize>>,
    /// The instructions that write each local variable.
    writers: FxHashMap<usize, Vec<usize>>,
}

#[derive(Default)]
struct Collector(Vec<Instruction>);

impl Consumer for Collector {
    fn initialize(&mut self) -> ParseAction {
        ParseAction::Continue
    }

    fn finalize(&mut self) -> ParseAction {
        ParseAction::Continue
    }

    fn consume_header(&mut self, _: ModuleHeader) -> ParseAction {
        ParseAction::Continue
    }

    fn consume_instruction(&mut self, inst: Instruction) -> ParseAction {
        self.0.push(inst);
        ParseAction::Continue
    }
}

impl Program {
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let mut collector = Collector::default();
        parse_bytes(bytes, &mut collector).ok()?;
        let mut program = Self {
            insts: collector.0,
            defs: FxHashMap::default(),
            homes: Vec::new(),
            constructs: Vec::new(),
            writers: FxHashMap::default(),
        };
        let mut home = None;
        for (at, inst) in program.insts.iter().enumerate() {
            program.defs.extend(inst.result_id.map(|id| (id, at)));
            if inst.class.opcode == Op::Function {
                home = Some(at);
            }
            program.homes.push(home);
        }
        for at in 0..program.insts.len() {
            if matches!(program.op(at), Op::LoopMerge | Op::SelectionMerge) {
                let merge = program.operands(at).next()?;
                program.constructs.push(at..merge);
            }
            for variable in program.written_locals(at) {
                program.writers.entry(variable).or_default().push(at);
            }
        }
        Some(program)
    }

    pub fn op(&self, at: usize) -> Op {
        self.insts[at].class.opcode
    }

    pub fn kind(&self, at: usize) -> Kind {
        match self.insts[at].operands.get(1) {
            Some(&Operand::LiteralExtInstInteger(number)) => (self.op(at) as u32, number),
            _ => (self.op(at) as u32, 0),
        }
    }

    /// Where the instruction's id operands are defined.
    pub fn operands(&self, at: usize) -> impl Iterator<Item = usize> {
        let ids = self.insts[at].operands.iter();
        ids.filter_map(|operand| self.defs.get(&operand.id_ref_any()?).copied())
    }

    pub fn type_of(&self, at: usize) -> Option<usize> {
        self.defs.get(&self.insts[at].result_type?).copied()
    }

    /// The value of a 32-bit constant.
    pub fn number(&self, at: usize) -> Option<u32> {
        match (self.op(at), self.insts[at].operands.first()) {
            (Op::Constant, Some(&Operand::LiteralBit32(value))) => Some(value),
            _ => None,
        }
    }

    /// Whether the instruction does work, and does not only shape the code or move values about.
    pub fn is_operation(&self, at: usize) -> bool {
        use Op::*;
        let is_plumbing = matches!(
            self.op(at),
            Function
                | FunctionParameter
                | FunctionEnd
                | FunctionCall
                | Label
                | Branch
                | BranchConditional
                | SelectionMerge
                | Return
                | ReturnValue
                | Unreachable
                | Variable
                | Load
                | Store
                | AccessChain
                | CopyObject
                | Phi
                | Undef
                | Line
                | NoLine
        );
        self.homes[at].is_some() && !is_plumbing && !self.is_debug_info(at)
    }

    fn is_debug_info(&self, at: usize) -> bool {
        self.op(at) == Op::ExtInst && self.type_of(at).map(|ty| self.op(ty)) == Some(Op::TypeVoid)
    }

    /// The variable or the parameter that a pointer leads into.
    pub fn root(&self, mut at: usize) -> usize {
        while matches!(self.op(at), Op::AccessChain | Op::InBoundsAccessChain)
            && let Some(base) = self.operands(at).next().filter(|&base| base < at)
        {
            at = base;
        }
        at
    }

    fn is_local(&self, at: usize) -> bool {
        use StorageClass::{Function, Private};
        let class = self.insts[at].operands.first();
        self.op(at) == Op::Variable
            && matches!(class, Some(Operand::StorageClass(Function | Private)))
    }

    fn written_locals(&self, at: usize) -> Vec<usize> {
        let pointers = match self.op(at) {
            Op::Store | Op::CopyMemory => 1,
            Op::FunctionCall => usize::MAX,
            _ => 0,
        };
        let roots = self.operands(at).take(pointers).map(|it| self.root(it));
        roots.filter(|&root| self.is_local(root)).collect()
    }

    /// The values that an instruction computes with. A local variable stands for what was stored
    /// in it earlier.
    pub fn sources(&self, at: usize) -> Vec<usize> {
        let mut sources = Vec::new();
        let mut pending = Vec::from_iter(self.operands(at).map(|operand| (operand, at)));
        while let Some((value, user)) = pending.pop() {
            match self.op(value) {
                _ if value >= user => {}
                Op::Phi | Op::CopyObject => {
                    pending.extend(self.operands(value).map(|operand| (operand, value)))
                }
                Op::Load => {
                    let root = self.operands(value).next().map(|it| self.root(it));
                    let writers = root.and_then(|root| self.writers.get(&root));
                    let last = writers.into_iter().flatten().rfind(|&&store| store < value);
                    if let Some(&store) = last {
                        pending.extend(self.operands(store).nth(1).map(|it| (it, store)));
                    }
                }
                _ if self.is_operation(value) => sources.push(value),
                _ => {}
            }
        }
        sources
    }

    /// Whether a later store of its block writes through the same pointer, with no read between.
    fn is_overwritten(&self, store: usize) -> bool {
        let pointer = self.operands(store).next();
        let root = pointer.map(|it| self.root(it));
        for at in store + 1..self.insts.len() {
            let first = self.operands(at).next();
            match self.op(at) {
                Op::Store if first == pointer => return true,
                Op::Store => {}
                Op::Load if first.map(|it| self.root(it)) == root => return false,
                Op::Label | Op::FunctionCall => return false,
                _ if self.insts[at].result_id.is_none() => return false,
                _ => {}
            }
        }
        false
    }

    fn has_effect(&self, at: usize) -> bool {
        use Op::*;
        let inst = &self.insts[at];
        match self.op(at) {
            Store | CopyMemory => self.written_locals(at).is_empty() && !self.is_overwritten(at),
            Label | Branch | BranchConditional | Switch | SelectionMerge | LoopMerge | Return
            | ReturnValue | Unreachable | FunctionEnd | Line | NoLine => false,
            _ => inst.result_id.is_none() || inst.class.opname.starts_with("Atomic"),
        }
    }

    /// By position, whether each instruction is a constant, or would be folded to one.
    fn folded(&self, folds_undef: bool) -> Vec<bool> {
        let mut folded = vec![false; self.insts.len()];
        for at in 0..self.insts.len() {
            folded[at] = match self.op(at) {
                Op::Undef => folds_undef,
                Op::ExtInstImport => true,
                op if op.is_constant() => true,
                _ => {
                    self.is_operation(at)
                        && !self.has_effect(at)
                        && self.insts[at].result_id.is_some()
                        && self.operands(at).next().is_some()
                        && self.operands(at).all(|operand| folded[operand])
                }
            };
        }
        folded
    }

    /// By position, whether each instruction is in a function that an entry point can reach.
    fn reached(&self) -> Vec<bool> {
        let mut is_called = vec![false; self.insts.len()];
        let mut has_grown = true;
        while std::mem::take(&mut has_grown) {
            for at in 0..self.insts.len() {
                let calls = match (self.op(at), self.homes[at]) {
                    (Op::EntryPoint, _) => true,
                    (Op::FunctionCall, Some(home)) => is_called[home],
                    _ => false,
                };
                if calls && let Some(callee) = self.operands(at).next() {
                    has_grown |= !std::mem::replace(&mut is_called[callee], true);
                }
            }
        }
        let is_reached = |home: &Option<usize>| home.is_some_and(|home| is_called[home]);
        self.homes.iter().map(is_reached).collect()
    }

    /// The positions of the code that the optimizer leaves, in order.
    pub fn live(&self, folds_undef: bool) -> Vec<usize> {
        let (folded, reached) = (self.folded(folds_undef), self.reached());
        let positions = 0..self.insts.len();
        let mut is_live = vec![false; self.insts.len()];
        let mut pending = Vec::from_iter(positions.clone().filter(|&at| reached[at]));
        pending.retain(|&at| self.has_effect(at));
        while let Some(at) = pending.pop() {
            if folded[at] || std::mem::replace(&mut is_live[at], true) {
                continue;
            }
            pending.extend(self.operands(at).filter(|&it| self.op(it) != Op::Label));
            pending.extend(self.writers.get(&at).into_iter().flatten());
            pending.extend(self.homes[at]);
            for construct in self.constructs.iter().filter(|it| it.contains(&at)) {
                pending.push(construct.start);
            }
            let is_needed = |&other: &usize| match (self.op(at), self.op(other)) {
                (Op::Function, Op::FunctionCall) => self.operands(other).next() == Some(at),
                (Op::Function, Op::ReturnValue) => self.homes[other] == Some(at),
                _ => false,
            };
            match self.op(at) {
                Op::Function => pending.extend(positions.clone().filter(is_needed)),
                Op::SelectionMerge | Op::LoopMerge => pending.push(at + 1),
                _ => {}
            }
        }
        positions.filter(|&at| is_live[at] && reached[at]).collect()
    }
}
