//! Effects and code that move, so that the control flow or the function around them can go.

use spirv::{Capability, Decoration, ExecutionModel, Op, StorageClass};

use super::Pass;
use crate::analysis::{Block, BlockId, Cfg, Facts, Function, is_in_every_stage};
use crate::edit::Editor;
use crate::ir::{Id, Inst, InstId, Set};

/// Functions are merged only once they are so few.
const MAX_FUNCTIONS: usize = 8;

/// How many other places are offered to one store or kill.
const PLACES: usize = 2;

/// Stores a value where a phi gets it from, in place of storing the phi. That takes a store into
/// the loop that it followed, after which the loop needs neither the phi nor an exit.
pub struct HoistStores;

impl Pass for HoistStores {
    /// The value, and the block that it comes from.
    type Choice = (Id, Id);

    fn find<'a>(&self, facts: &'a Facts) -> Vec<(&'a Inst, (Id, Id))> {
        let mut edits = Vec::new();
        for store in facts.code() {
            let (Some(pointer), Some(value)) = (store.pointer(), store.stored_value()) else {
                continue;
            };
            let Some(phi) = facts.def(value).filter(|def| def.op() == Op::Phi) else {
                continue;
            };
            let can_store = |&(_, parent): &(Id, Id)| {
                block_named(facts, parent)
                    .is_some_and(|block| facts.dominates(pointer, &block.terminator))
            };
            // The last is likeliest to be a loop's back edge.
            let incoming: Vec<(Id, Id)> = phi.incoming().filter(can_store).collect();
            for &edge in incoming.iter().rev().take(PLACES) {
                edits.push((store, edge));
            }
        }
        edits
    }

    fn apply(&self, editor: &mut Editor, store: &Inst, &(value, parent): &(Id, Id)) {
        if let (Some(block), Some(phi)) = (block_named(editor.facts, parent), store.stored_value())
            && !editor.is_taken(store)
        {
            editor.delete(store);
            editor.insert_before(block.end_of_code(), store.with_id_replaced(phi, value));
        }
    }
}

fn block_named(facts: &Facts, label: Id) -> Option<&Block> {
    let (cfg, block) = facts.block_named(label)?;
    Some(&cfg[block])
}

/// Takes a kill out of its selection, and puts it in place of a return or of a loop's exit.
pub struct MoveKills;

impl Pass for MoveKills {
    /// The return, or the branch of the loop's header.
    type Choice = InstId;

    fn find<'a>(&self, facts: &'a Facts) -> Vec<(&'a Inst, InstId)> {
        let mut edits = Vec::new();
        for cfg in facts.cfgs() {
            let exits = cfg.ids().filter(|&id| has_loop_exit(cfg, id)).take(PLACES);
            let returns = cfg.ids().rev().filter(|&id| cfg[id].terminator.is_return());
            let places: Vec<BlockId> = exits.chain(returns.take(PLACES)).collect();
            for kill in cfg.ids() {
                if let Some((branch, _)) = way_past(facts, cfg, kill) {
                    let others = places.iter().filter(|&&place| place != branch);
                    edits.extend(
                        others.map(|&place| (&cfg[kill].terminator, cfg[place].terminator.name())),
                    );
                }
            }
        }
        edits
    }

    fn apply(&self, editor: &mut Editor, kill: &Inst, &place: &InstId) {
        move_kill(editor, kill, place);
    }
}

fn has_loop_exit(cfg: &Cfg, id: BlockId) -> bool {
    let header = &cfg[id];
    header.is_loop_header()
        && header.continue_target != Some(id)
        && !cfg.constructs().place(id).in_continue
        && header.successors.len() == 2
        && header
            .merge
            .is_some_and(|merge| header.successors.contains(&merge))
}

/// For a block that ends the invocation: the conditional branch to it, and that one's other arm.
fn way_past(facts: &Facts, cfg: &Cfg, kill: BlockId) -> Option<(BlockId, BlockId)> {
    use Op::*;
    let (Kill | TerminateInvocation | IgnoreIntersectionKHR | TerminateRayKHR, &[branch]) =
        (cfg[kill].terminator.op(), &cfg[kill].predecessors[..])
    else {
        return None;
    };
    let &[first, second] = &cfg[branch].successors[..] else {
        return None;
    };
    let other = if first == kill { second } else { first };
    facts
        .can_keep_only(cfg, branch, other)
        .then_some((branch, other))
}

fn move_kill(editor: &mut Editor, kill: &Inst, place: InstId) -> Option<()> {
    let facts = editor.facts;
    let (cfg, block) = facts.block_of(kill)?;
    let (branch, other) = way_past(facts, cfg, block)?;
    let exit = facts.inst(place)?;
    if editor.is_taken(exit) || editor.is_taken(&cfg[branch].terminator) {
        return None;
    }
    editor.keep_only(&cfg[branch].terminator, cfg[other].label);
    if exit.is_return() {
        editor.set(exit, kill.clone());
        return Some(());
    }
    let header = &cfg[facts.block_of(exit)?.1];
    let label = editor.globals.fresh_id();
    editor.redirect(header, cfg[header.merge?].label, label);
    let next = facts.insts().get(facts.position(place)? + 1)?;
    editor.insert_before(next, Inst::label(label));
    editor.insert_before(next, kill.duplicate());
    Some(())
}

/// The branches of loops that have only a header with the exit test, and a continue target.
pub fn two_block_loops(facts: &Facts) -> Vec<&Inst> {
    let headers = facts
        .blocks()
        .filter(|&(cfg, id)| lone_latch(facts, cfg, id).is_some());
    headers.map(|(cfg, id)| &cfg[id].terminator).collect()
}

fn lone_latch<'a>(facts: &Facts, cfg: &'a Cfg, id: BlockId) -> Option<&'a Block> {
    let (header, constructs) = (&cfg[id], cfg.constructs());
    let latch = &cfg[header.continue_target?];
    let is_lone = has_loop_exit(cfg, id)
        && !constructs.is_continue_target(id)
        && !constructs.is_merge(id)
        && latch.predecessors == [id]
        && latch.successors == [id]
        && facts.code_in(latch).all(|inst| inst.op() != Op::Phi);
    is_lone.then_some(latch)
}

/// Makes the loop one block, which does the continue target's work before its test.
pub fn fold_loop(editor: &mut Editor, branch: &Inst) {
    let facts = editor.facts;
    let Some((cfg, id)) = facts.block_of(branch) else {
        return;
    };
    let (header, Some(latch)) = (&cfg[id], lone_latch(facts, cfg, id)) else {
        return;
    };
    for inst in facts.code_in(latch) {
        editor.move_before(inst, header.end_of_code());
    }
    for inst in header.merge_inst.iter().chain([branch]) {
        editor.set(inst, inst.with_id_replaced(latch.label, header.label));
    }
}

/// Moves the code of a one-block function to the start of another. Nothing calls either: each is an
/// entry point, or dead.
pub struct MergeFunctions;

impl Pass for MergeFunctions {
    /// The function that takes the code.
    type Choice = Id;

    fn find<'a>(&self, facts: &'a Facts) -> Vec<(&'a Inst, Id)> {
        if facts.functions().len() > MAX_FUNCTIONS {
            return Vec::new();
        }
        let roots: Vec<Root> = facts
            .functions()
            .iter()
            .filter_map(|function| Root::of(facts, function))
            .collect();
        let mut edits = Vec::new();
        for guest in roots.iter().rev().filter(|root| root.is_one_block(facts)) {
            let hosts = roots.iter().filter(|host| {
                host.function.id != guest.function.id && guest.can_join(facts, host)
            });
            for host in hosts.take(PLACES) {
                edits.push((&facts.body(guest.function)[0], host.function.id));
            }
        }
        edits
    }

    fn apply(&self, editor: &mut Editor, guest: &Inst, &host: &Id) {
        merge_function(editor, guest, host);
    }
}

/// A function that nothing calls.
struct Root<'a> {
    function: &'a Function,
    cfg: &'a Cfg,
    entry: Option<&'a Inst>,
}

impl<'a> Root<'a> {
    fn of(facts: &'a Facts, function: &'a Function) -> Option<Self> {
        let entry = facts
            .sole_user(function.id)
            .filter(|user| user.op() == Op::EntryPoint);
        if entry.is_none() && facts.users(function.id).len() > 0 {
            return None;
        }
        Some(Self {
            function,
            cfg: facts.cfg(function)?,
            entry,
        })
    }

    fn is_one_block(&self, facts: &Facts) -> bool {
        let end = &self.cfg[BlockId::ENTRY].terminator;
        self.cfg.block_count() == 1
            && (end.is_return() || end.op() == Op::Unreachable)
            && facts.parameters(self.function).next().is_none()
    }

    fn can_join(&self, facts: &Facts, host: &Self) -> bool {
        match (self.entry, host.entry) {
            (None, None) => true,
            (None, Some(entry)) => self.can_run_in(facts, entry),
            (Some(_), Some(entry)) => {
                self.can_run_in(facts, entry) || self.fits_entry_of(facts, host)
            }
            // The host becomes the entry point.
            (Some(entry), None) => {
                host.can_run_in(facts, entry)
                    && facts.type_of(host.function.id) == facts.type_of(self.function.id)
                    && facts.parameters(host.function).next().is_none()
                    && !facts.is_decorated(host.function.id, Decoration::LinkageAttributes)
            }
        }
    }

    /// Whether the code could be part of an entry point, whatever else that uses.
    fn can_run_in(&self, facts: &Facts, entry: &Inst) -> bool {
        use ExecutionModel::{Fragment, Vertex};
        let has_outputs = matches!(entry.execution_model(), Some(Vertex | Fragment));
        let is_kernel = !facts.has_capability(Capability::Shader);
        // A resource that is used must be bound.
        let is_free = |id: Id| match facts.def(id) {
            Some(def) if def.is_variable() => {
                def.is_local()
                    || (has_outputs && movable_location(facts, id).is_some())
                    || (!is_per_entry(def) && facts.is_decorated(id, Decoration::Binding))
            }
            _ => true,
        };
        let has_subpass = facts
            .globals()
            .any(|inst| inst.image_dim() == Some(spirv::Dim::DimSubpassData));
        !has_subpass
            && facts.body(self.function).iter().all(|inst| {
                inst.callee().is_none()
                    && (is_kernel || facts.runs_in_any_stage(inst))
                    && inst.arg_ids().all(is_free)
            })
    }

    /// Whether the host is of the same stage, has the same modes, and has no input or output that
    /// could clash with one of this entry point's.
    fn fits_entry_of(&self, facts: &Facts, host: &Self) -> bool {
        let modes = |root: &Self| -> Set<_> {
            let annotations = facts.annotations(root.function.id).iter();
            annotations.filter_map(Inst::execution_mode).collect()
        };
        let own_variables = |root: &Self| -> Set<Id> {
            let used = root.entry.and_then(|entry| facts.used_by_entry(entry));
            let used = used.into_iter().flatten().copied();
            let all = used.chain(root.entry.into_iter().flat_map(Inst::interface));
            all.filter(|&id| facts.def(id).is_some_and(is_per_entry))
                .collect()
        };
        let (ours, theirs) = (own_variables(self), own_variables(host));
        self.entry.and_then(Inst::execution_model) == host.entry.and_then(Inst::execution_model)
            && modes(self).is_subset(&modes(host))
            && (ours.is_subset(&theirs) || theirs.is_subset(&ours))
    }
}

/// The only decoration of an output that takes one location, and could take any other.
fn movable_location(facts: &Facts, id: Id) -> Option<&Inst> {
    let variable = facts.def(id)?;
    let is_plain = variable.is_variable()
        && variable.storage_class() == Some(StorageClass::Output)
        && facts.takes_one_location(facts.variable_type(variable)?)
        && facts.decorations(id).count() == 1;
    facts
        .decoration(id, Decoration::Location)
        .filter(|_| is_plain)
}

/// Whether the rules for a variable depend on the entry point that uses it.
fn is_per_entry(variable: &Inst) -> bool {
    variable
        .storage_class()
        .is_some_and(|class| !is_in_every_stage(class) || class == StorageClass::PushConstant)
}

fn merge_function(editor: &mut Editor, def: &Inst, host: Id) -> Option<()> {
    let facts = editor.facts;
    let guest = Root::of(facts, facts.function_of(def)?)?;
    let host = Root::of(facts, facts.function(host)?)?;
    if editor.is_taken(def) || editor.is_taken(facts.def(host.function.id)?) {
        return None;
    }
    editor.rely_on(host.function.id);
    let first_block = &facts.body(host.function)[host.cfg[BlockId::ENTRY].range.clone()];
    let start = first_block
        .iter()
        .rposition(|inst| inst.is_variable() || inst.op() == Op::Label)?
        + 1;
    editor.delete(def);
    for inst in facts.code_in(&guest.cfg[BlockId::ENTRY]) {
        if inst.is_variable() {
            editor.add_variable(Some(host.function), inst.clone());
        } else {
            editor.move_before(inst, &first_block[start]);
        }
    }
    // The outputs of the two may have the same locations.
    for root in [&guest, &host] {
        for id in facts.body(root.function).iter().flat_map(Inst::arg_ids) {
            if let Some(mark) = movable_location(facts, id).filter(|it| !editor.is_taken(it)) {
                let location = editor.fresh_location(StorageClass::Output);
                editor.set(mark, mark.with_decoration_value(location));
            }
        }
    }
    editor.use_more_globals();
    match (guest.entry, host.entry) {
        (Some(entry), Some(_)) => editor.delete(entry),
        (Some(entry), None) => editor.set_entry_function(entry, host.function.id),
        (None, _) => {}
    }
    Some(())
}
