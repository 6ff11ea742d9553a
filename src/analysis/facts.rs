//! A module with its indexes. Each analysis runs at most once, when it is first asked for.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use spirv::{Capability, Op, StorageClass};

use super::positions::{Lists, Positions};
use super::slot::Slot;
use super::{Block, BlockId, Cfg};
use crate::ir::{Id, Inst, InstId, Map, Module, Section, Set};

/// In instructions.
const SHORT_FUNCTION: usize = 256;

/// The rules that candidates must obey, beyond the universal ones.
#[derive(Clone, Copy, Debug)]
pub struct Rules {
    pub vulkan: bool,
    pub keep_interface: bool,
    pub keep_defined: bool,
}

impl Rules {
    /// For a module that may be meant for Vulkan.
    pub const VULKAN: Self = Self {
        vulkan: true,
        keep_interface: false,
        keep_defined: false,
    };
}

pub struct Facts {
    module: Module,
    pub rules: Rules,
    /// By result id.
    defs: Positions,
    /// By instruction name.
    places: Positions,
    functions: Vec<Function>,
    pub(super) lazy: Lazy,
}

#[derive(Default)]
pub(super) struct Lazy {
    users: OnceLock<Users>,
    pub set_names: OnceLock<Map<Id, String>>,
    pub annotations: OnceLock<Map<Id, Vec<Inst>>>,
    pub calls: Slot,
    pub capabilities: OnceLock<Set<Capability>>,
    pub dead_roots: OnceLock<Set<InstId>>,
    pub entry_uses: OnceLock<Map<Id, Set<Id>>>,
    pub interface: Slot,
    pub memory: Slot,
    pub origins: Slot,
    pub requirements: Slot,
    pub structs: Slot,
    pub types: Slot,
    pub usages: Slot,
}

pub struct Function {
    pub id: Id,
    /// Positions from `OpFunction` through `OpFunctionEnd`.
    pub range: Range<usize>,
    pub(super) shared: Arc<Shared>,
}

/// What follows from a function's own instructions, and so holds until they are edited.
#[derive(Default)]
pub(super) struct Shared {
    cfg: OnceLock<Option<Box<Cfg>>>,
    pub block_faults: Slot,
}

/// The positions of the instructions that use each id.
struct Users {
    /// By the position of the id's definition.
    of_defined: Lists,
    /// Of the ids that are undefined, or that an unknown instruction may define.
    of_others: Map<Id, Vec<u32>>,
}

impl Facts {
    pub fn new(module: Module, rules: Rules) -> Self {
        let insts = module.insts();
        let mut defs = Positions::new(insts.len(), module.bound() as usize);
        let mut places = Positions::new(insts.len(), module.name_limit());
        let mut undecoded = Vec::new();
        let mut functions: Vec<Function> = Vec::new();
        let mut open = false;
        for (position, inst) in insts.iter().enumerate() {
            places.add(inst.name().index() as u32, position);
            if inst.is_undecoded() {
                undecoded.push(position);
            }
            if let Some(id) = inst.result() {
                defs.add(id.0, position);
                if inst.op() == Op::Function {
                    functions.push(Function {
                        id,
                        range: position..position,
                        shared: Arc::default(),
                    });
                    open = true;
                }
            }
            if open && let Some(function) = functions.last_mut() {
                function.range.end = position + 1;
                open = inst.op() != Op::FunctionEnd;
            }
        }
        // A result is an instruction's first or second word, so an unknown one may define those.
        for position in undecoded {
            for id in insts[position].references().take(2) {
                defs.add(id.0, position);
            }
        }
        Self {
            module,
            rules,
            defs,
            places,
            functions,
            lazy: Lazy::default(),
        }
    }

    /// The facts of an edited version of this module. The functions that the edit has left alone
    /// share their analyses with these facts.
    pub fn after_edit(&self, module: Module) -> Self {
        let mut facts = Self::new(module, self.rules);
        for function in &mut facts.functions {
            let Some(old) = self.function(function.id) else {
                continue;
            };
            let (before, after) = (
                self.body(old),
                &facts.module.insts()[function.range.clone()],
            );
            let is_same = |(old, new): (&Inst, &Inst)| new.is_clone_of(old);
            if before.len() == after.len() && before.iter().zip(after).all(is_same) {
                function.shared = old.shared.clone();
            }
        }
        facts
    }

    pub fn module(&self) -> &Module {
        &self.module
    }

    pub fn into_module(self) -> Module {
        self.module
    }

    pub fn insts(&self) -> &[Inst] {
        self.module.insts()
    }

    /// The instructions outside functions.
    pub fn globals(&self) -> impl Iterator<Item = &Inst> {
        let ranges = || self.functions.iter().map(|function| &function.range);
        let starts = [0].into_iter().chain(ranges().map(|range| range.end));
        let ends = ranges()
            .map(|range| range.start)
            .chain([self.insts().len()]);
        let gaps = starts.zip(ends);
        gaps.flat_map(|(start, end)| &self.insts()[start..end])
    }

    pub fn globals_of(&self, op: Op) -> impl Iterator<Item = &Inst> {
        self.globals().filter(move |inst| inst.op() == op)
    }

    /// The globals that have a result, each with it.
    pub fn global_definitions(&self) -> impl Iterator<Item = (&Inst, Id)> {
        self.globals()
            .filter_map(|inst| Some((inst, inst.result()?)))
    }

    pub fn global_variables(&self) -> impl Iterator<Item = &Inst> {
        self.globals().filter(|inst| inst.is_variable())
    }

    pub fn variables_in(&self, class: StorageClass) -> impl Iterator<Item = &Inst> {
        let variables = self.global_variables();
        variables.filter(move |inst| inst.storage_class() == Some(class))
    }

    pub fn has_global(&self, op: Op) -> bool {
        self.globals_of(op).next().is_some()
    }

    pub fn entry_points(&self) -> impl Iterator<Item = &Inst> {
        let start = self
            .insts()
            .iter()
            .take_while(|inst| inst.section() <= Section::ExecutionModes || inst.is_unknown());
        start.filter(|inst| inst.op() == Op::EntryPoint)
    }

    pub fn only_entry_point(&self) -> Option<&Inst> {
        let mut entries = self.entry_points();
        match (entries.next(), entries.next()) {
            (entry, None) => entry,
            _ => None,
        }
    }

    /// A block's instructions, but for its label, merge instruction and terminator.
    pub fn code_in(&self, block: &Block) -> impl Iterator<Item = &Inst> + use<'_> {
        let function = self.function_of(&block.terminator);
        let insts = function.map_or(&[][..], |function| {
            &self.body(function)[block.range.clone()]
        });
        insts.iter().filter(|inst| !inst.is_frame())
    }

    /// The instructions inside functions, but for those that shape them.
    pub fn code(&self) -> impl DoubleEndedIterator<Item = &Inst> {
        self.functions
            .iter()
            .flat_map(|function| self.body(function))
            .filter(|inst| !inst.is_frame())
    }

    #[inline]
    pub fn def_position(&self, id: Id) -> Option<usize> {
        self.defs.get(id.0)
    }

    pub fn def(&self, id: Id) -> Option<&Inst> {
        Some(&self.insts()[self.def_position(id)?])
    }

    /// Whether `id` is the result of an `op`.
    pub fn is_a(&self, id: Id, op: Op) -> bool {
        self.def(id).is_some_and(|def| def.op() == op)
    }

    /// Whether `id` is defined in a function, or is one.
    pub fn is_code(&self, id: Id) -> bool {
        let position = self.def_position(id);
        position.is_some_and(|position| self.function_at(position).is_some())
    }

    /// The declaration of the type of an instruction's result.
    pub fn result_type(&self, inst: &Inst) -> Option<&Inst> {
        self.def(inst.ty()?)
    }

    /// The id of a value's type.
    pub fn type_of(&self, value: Id) -> Option<Id> {
        self.def(value)?.ty()
    }

    /// The declaration of a value's type.
    pub fn type_def(&self, value: Id) -> Option<&Inst> {
        self.def(self.type_of(value)?)
    }

    pub fn position(&self, name: InstId) -> Option<usize> {
        self.places.get(name.index() as u32)
    }

    pub fn inst(&self, name: InstId) -> Option<&Inst> {
        Some(&self.insts()[self.position(name)?])
    }

    /// The instructions that depend on `id`, once for each use. Names and the like do not.
    pub fn users(&self, id: Id) -> impl ExactSizeIterator<Item = &Inst> {
        let users = self.lazy.users.get_or_init(|| {
            let mut uses = Vec::new();
            let mut of_others: Map<Id, Vec<u32>> = Map::default();
            for (inst, user) in self.insts().iter().zip(0..) {
                for id in inst.needs() {
                    match self.result_position(id) {
                        Some(def) => uses.push((def as u32, user)),
                        None => of_others.entry(id).or_default().push(user),
                    }
                }
            }
            Users {
                of_defined: Lists::new(self.insts().len(), &uses),
                of_others,
            }
        });
        let positions = match self.result_position(id) {
            Some(def) => users.of_defined.of(def),
            None => users.of_others.get(&id).map_or(&[][..], Vec::as_slice),
        };
        positions
            .iter()
            .map(|&position| &self.insts()[position as usize])
    }

    /// The users of an instruction's result, if it has one.
    pub fn users_of(&self, inst: &Inst) -> impl Iterator<Item = &Inst> + use<'_> {
        inst.result().into_iter().flat_map(|id| self.users(id))
    }

    pub fn is_used(&self, inst: &Inst) -> bool {
        self.users_of(inst).next().is_some()
    }

    /// The users of `id`, apart from debug information.
    pub fn real_users(&self, id: Id) -> impl Iterator<Item = &Inst> {
        self.users(id).filter(|user| !self.is_debug_info(user))
    }

    pub fn calls_of(&self, function: Id) -> impl Iterator<Item = &Inst> {
        let users = self.users(function);
        users.filter(move |user| user.callee() == Some(function))
    }

    /// Where an instruction is known to define `id`. An undecoded one may define two ids.
    fn result_position(&self, id: Id) -> Option<usize> {
        self.def_position(id)
            .filter(|&def| !self.insts()[def].is_undecoded())
    }

    /// The one instruction that uses `id`, however often it does.
    pub fn sole_user(&self, id: Id) -> Option<&Inst> {
        let first = self.users(id).next()?;
        self.users(id)
            .all(|user| user.name() == first.name())
            .then_some(first)
    }

    pub fn functions(&self) -> &[Function] {
        &self.functions
    }

    pub fn function(&self, id: Id) -> Option<&Function> {
        self.function_at(self.def_position(id)?)
            .filter(|function| function.id == id)
    }

    pub fn function_at(&self, position: usize) -> Option<&Function> {
        let index = self
            .functions
            .partition_point(|function| function.range.end <= position);
        self.functions
            .get(index)
            .filter(|function| function.range.contains(&position))
    }

    pub fn function_of(&self, inst: &Inst) -> Option<&Function> {
        self.function_at(self.position(inst.name())?)
    }

    /// Whether an instruction's function is short enough for edits that look at all of it. In a
    /// longer one, what those gain is a small part of what is left.
    pub fn is_in_short_function(&self, inst: &Inst) -> bool {
        let function = self.function_of(inst);
        function.is_some_and(|it| it.range.len() <= SHORT_FUNCTION && self.cfg(it).is_some())
    }

    /// All of a function's instructions.
    pub fn body(&self, function: &Function) -> &[Inst] {
        &self.insts()[function.range.clone()]
    }

    pub fn parameters(&self, function: &Function) -> impl Iterator<Item = &Inst> + use<'_> {
        self.body(function)
            .iter()
            .take_while(|inst| inst.op() != Op::Label)
            .filter(|inst| inst.op() == Op::FunctionParameter)
    }

    /// The terminator of a void function that has no parameter and no other code.
    pub fn only_terminator(&self, function: &Function) -> Option<Op> {
        let [_, _, only, _] = self.body(function) else {
            return None;
        };
        self.type_def(function.id)
            .filter(|ty| ty.op() == Op::TypeVoid)
            .map(|_| only.op())
    }

    /// A function's control flow, if it has blocks and they are well formed.
    pub fn cfg<'a>(&'a self, function: &'a Function) -> Option<&'a Cfg> {
        function
            .shared
            .cfg
            .get_or_init(|| Cfg::new(self.body(function)).map(Box::new))
            .as_deref()
    }

    pub fn cfgs(&self) -> impl Iterator<Item = &Cfg> {
        self.functions
            .iter()
            .filter_map(|function| self.cfg(function))
    }

    /// Every block of every well-formed function.
    pub fn blocks(&self) -> impl Iterator<Item = (&Cfg, BlockId)> {
        self.cfgs()
            .flat_map(|cfg| cfg.ids().map(move |block| (cfg, block)))
    }

    pub fn block_of(&self, inst: &Inst) -> Option<(&Cfg, BlockId)> {
        let position = self.position(inst.name())?;
        let function = self.function_at(position)?;
        let cfg = self.cfg(function)?;
        Some((cfg, cfg.block_at(position - function.range.start)?))
    }

    pub fn block_named(&self, label: Id) -> Option<(&Cfg, BlockId)> {
        self.block_of(self.def(label)?)
    }

    /// Whether `value` is defined on every path to `inst`, and before it in the module.
    pub fn dominates(&self, value: Id, inst: &Inst) -> bool {
        let Some(def) = self
            .def(value)
            .filter(|def| self.position(def.name()) < self.position(inst.name()))
        else {
            return false;
        };
        let Some(home) = self.function_of(def) else {
            return true;
        };
        self.function_of(inst)
            .is_some_and(|function| function.id == home.id)
            && match (self.block_of(def), self.block_of(inst)) {
                (Some((cfg, above)), Some((_, below))) => {
                    above == below || cfg.dominators().dominates(above, below)
                }
                _ => def.op() == Op::FunctionParameter,
            }
    }
}
