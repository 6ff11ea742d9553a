//! Every pass, in the order in which the driver tries them. The names are public for ever.

use spirv::Op;

use super::pass::AnyPass;
use super::*;
use crate::analysis::{Facts, Function};
use crate::edit::{Cascade, Editor};
use crate::ir::{Inst, MAX_BYTES, Module};
use crate::opt::{descriptors, inline, mem2reg, sroa, wrap_kill};

/// When a pass runs. A phase waits until those before it gain nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    /// Large cuts, from the top.
    Coarse,
    /// Cuts in what those have left.
    Fine,
    /// Edits that seldom help, or gain a few bytes.
    Polish,
    /// Edits that move code or change its types, in a module that the others have finished with.
    Rearrange,
    /// Once, when nothing else helps.
    Last,
}

/// What `--keep-defined` does with a pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Safety {
    /// It leaves defined behaviour as it is.
    Safe,
    /// Each candidate is compared with the module that it was made from.
    Checked,
    /// It does harm that the comparison does not see, and is left out.
    Unsafe,
}

/// Whether tests so seldom object to a pass that its edits can be taken on trust.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tidies {
    No,
    /// It removes declarations that the code does not use, and some bugs are in just those.
    IfCodeIsNeeded,
    Yes,
}

pub struct Row {
    pub name: &'static str,
    pub about: &'static str,
    pub phase: Phase,
    /// Whether an edit only takes away. If one fails, so will most that take away more.
    pub only_removes: bool,
    /// Whether it changes what the code computes, so that all its edits at once seldom pass.
    pub cuts_code: bool,
    /// Whether other passes ask nearly all that it does, so that old lessons are enough for it.
    pub is_backstop: bool,
    pub tidies: Tidies,
    /// Whether an edit that makes the module larger is worth a transaction.
    pub may_grow: bool,
    /// Whether a reduction uses it without being asked to.
    pub is_default: bool,
    /// The growing passes that this one can make possible.
    pub prepares: &'static [&'static str],
    pub safety: Safety,
    /// Whether an edit changes no function but its site's.
    is_local: bool,
    repeats: bool,
    cascade: Cascade,
    pass: &'static dyn AnyPass,
}

impl Row {
    pub fn named(name: &str) -> Option<&'static Self> {
        PASSES.iter().find(|row| row.name == name)
    }

    pub fn edits(&self, facts: &Facts, only_in: Option<&Function>) -> Box<dyn Edits> {
        let is_left_out = facts.rules.keep_defined && self.safety == Safety::Unsafe;
        // An entry point's function is in the interface for its signature, and its code may change.
        let is_pinned = |site: &Inst| {
            facts.rules.keep_interface && site.op() != Op::Function && facts.is_in_interface(site)
        };
        self.pass.edits(facts, &|site| {
            let is_inside = |only: &Function| {
                self.is_local
                    && facts
                        .function_of(site)
                        .is_some_and(|function| function.id == only.id)
            };
            !is_left_out && !is_pinned(site) && only_in.is_none_or(is_inside)
        })
    }

    /// The module with the wanted ones of this pass's edits applied.
    pub fn apply(
        &self,
        facts: &Facts,
        only_in: Option<&Function>,
        edits: &dyn Edits,
        is_wanted: &dyn Fn(EditId) -> bool,
    ) -> Module {
        let mut editor = Editor::new(facts);
        edits.apply(&mut editor, is_wanted);
        editor.finish(self.cascade, only_in)
    }

    /// The module with every edit of this pass applied. A rewrite that uncovers more sites of its
    /// own is repeated, for as long as the module is far from the size limit.
    pub fn apply_all(&self, facts: &Facts) -> Module {
        let once = |facts: &Facts| self.apply(facts, None, &*self.edits(facts, None), &|_| true);
        let mut module = once(facts);
        while self.repeats && module.size() < MAX_BYTES / 4 {
            let facts = Facts::new(module, facts.rules);
            module = once(&facts);
            if module.to_bytes() == facts.module().to_bytes() {
                break;
            }
        }
        module
    }

    /// A rewrite that keeps the meaning, and may grow the module.
    const fn rewriting(self) -> Self {
        self.growing().safe()
    }

    const fn growing(mut self) -> Self {
        self.may_grow = true;
        self.cascade = Cascade::Internal;
        self
    }

    const fn safe(mut self) -> Self {
        self.safety = Safety::Safe;
        self
    }

    const fn not_safe(mut self) -> Self {
        self.safety = Safety::Unsafe;
        self
    }

    /// A pass whose edits reach beyond the function that holds their site.
    const fn module_wide(mut self) -> Self {
        self.is_local = false;
        self
    }

    const fn on_request(mut self) -> Self {
        self.is_default = false;
        self
    }

    const fn repeating(mut self) -> Self {
        self.repeats = true;
        self
    }

    const fn preparing(mut self, passes: &'static [&'static str]) -> Self {
        self.prepares = passes;
        self
    }

    const fn cutting(mut self) -> Self {
        self.cuts_code = true;
        self
    }

    const fn removing(mut self) -> Self {
        self.only_removes = true;
        self
    }

    const fn backstop(mut self) -> Self {
        self.is_backstop = true;
        self
    }

    const fn tidying(mut self) -> Self {
        self.tidies = Tidies::Yes;
        self
    }

    const fn tidying_around_code(mut self) -> Self {
        self.tidies = Tidies::IfCodeIsNeeded;
        self
    }

    const fn cascading(mut self, cascade: Cascade) -> Self {
        self.cascade = cascade;
        self
    }
}

pub(super) const fn row(
    phase: Phase,
    name: &'static str,
    pass: &'static dyn AnyPass,
    about: &'static str,
) -> Row {
    Row {
        name,
        about,
        phase,
        only_removes: false,
        cuts_code: false,
        is_backstop: false,
        tidies: Tidies::No,
        may_grow: false,
        is_default: true,
        prepares: &[],
        safety: Safety::Checked,
        is_local: true,
        repeats: false,
        cascade: Cascade::All,
        pass,
    }
}

use Phase::*;

#[rustfmt::skip]
pub static PASSES: &[Row] = &[
    // On the input itself, this gives the negative control, so one run answers for both.
    row(Coarse, "remove-code", &Rewrite(functions::all_code, functions::stub_all), "Replace all function bodies by a return at once, and keep every declaration").cutting().removing().cascading(Cascade::Code).module_wide().backstop(),
    row(Coarse, "strip-debug", &debug::StripDebug, "Delete names, lines, embedded source and non-semantic instructions").removing().safe().tidying(),
    row(Coarse, "remove-entry-points", &functions::RemoveEntryPoints, "Drop entry points").cutting().removing().safe(),
    row(Coarse, "remove-unused", &Delete(dead::unused), "Delete unused functions, variables, values, constants, types and imports").removing().safe().tidying_around_code(),
    row(Coarse, "remove-calls", &Delete(functions::calls), "Delete function calls").cutting().removing(),
    row(Coarse, "remove-effects", &Delete(slice::effects), "Delete stores, barriers, atomics and other effects, and unknown instructions").cutting().removing(),
    row(Coarse, "stub-functions", &functions::StubFunctions, "Replace a function's body by a return").cutting().removing(),
    row(Coarse, "remove-dead-blocks", &dead::RemoveDeadBlocks, "Delete blocks to which nothing leads").removing().safe().tidying(),
    row(Coarse, "cut-malformed-blocks", &malformed::CutMalformed, "Cut branches and blocks in a function whose blocks are malformed").cutting().not_safe(),
    row(Fine, "trim-debug-info", &debug_info::TrimDebugInfo, "Drop embedded source, optional operands, types and scopes from debug information").safe(),
    // Where hazards hold all the code, no other rewrite can pay off until these have set it free.
    row(Fine, "wrap-indices", &Rewrite(hazards::first_doubtful, hazards::wrap_all), "Take indices modulo their lengths (only with --keep-defined or --pass)").rewriting().on_request().module_wide().preparing(&["zero-variables", "limit-loops"]),
    row(Fine, "zero-variables", &Rewrite(hazards::first_bare, hazards::zero_all), "Start Function and Private variables at zero (only with --keep-defined or --pass)").rewriting().on_request().module_wide().preparing(&["limit-loops"]),
    row(Fine, "limit-loops", &Rewrite(hazards::first_open_ended, hazards::limit_all), "End loops after 256 iterations (only with --keep-defined or --pass)").growing().on_request().module_wide(),
    row(Fine, "inline", &Rewrite(inline::sites, inline::rewrite), "Replace a call by the callee's body").rewriting().repeating(),
    row(Fine, "mem2reg", &Rewrite(mem2reg::sites, mem2reg::rewrite), "Turn Function variables into SSA values").rewriting().repeating().tidying(),
    row(Fine, "remove-constructs", &branches::RemoveConstructs, "Delete selections, switches and loops").cutting().removing(),
    row(Fine, "remove-local-stores", &Delete(slice::local_stores), "Delete stores to Function and Private variables").cutting().removing(),
    row(Fine, "keep-arm", &branches::KeepArm, "Make a conditional branch or a switch take one target always").cutting().removing(),
    row(Fine, "loop-to-body", &loops::Unloop::ToBody, "Replace a loop by its body").cutting(),
    row(Fine, "remove-cases", &branches::RemoveCases, "Drop the cases of a switch").cutting().removing(),
    row(Fine, "merge-blocks", &blocks::MergeBlocks, "Append a block to its only predecessor").safe().tidying(),
    row(Fine, "remove-trivial-phis", &blocks::RemoveTrivialPhis, "Replace a phi that has one value by that value").safe(),
    row(Fine, "value-to-undef", &values::StandIn::Undef, "Replace a value by an undef").cutting().removing(),
    row(Fine, "remove-struct-members", &members::RemoveMembers::Unused, "Remove struct members that nothing accesses, and rewrite indices").safe().tidying_around_code(),
    row(Fine, "value-to-operand", &values::ValueToOperand, "Replace a value by one of its operands").cutting(),
    row(Fine, "send-to-output", &outputs::SendToOutput, "Store an intermediate value straight to an output of its type").cutting().not_safe(),
    row(Fine, "remove-instructions", &Delete(slice::instructions), "Delete instructions, and keep what they used").cutting().removing().cascading(Cascade::Nothing).backstop(),
    row(Fine, "remove-parameters", &Rewrite(signatures::parameters, signatures::remove_parameter), "Drop function parameters").removing().module_wide().tidying(),
    row(Fine, "remove-return-values", &Rewrite(signatures::valued_functions, signatures::remove_return_value), "Make functions void").removing().module_wide().tidying(),
    row(Fine, "remove-decorations", &Delete(decorations::optional), "Drop decorations that are not required").tidying(),
    row(Fine, "remove-capabilities", &declarations::RemoveCapabilities, "Drop capabilities and extensions that are not needed").safe().tidying(),
    row(Polish, "unwrap-types", &Rewrite(types::wrappers, types::unwrap), "Replace an array, matrix, vector or one-member struct type by its element"),
    row(Polish, "return-early", &slice::ReturnEarly, "Cut a function short with a return at the end of a block").cutting().removing(),
    row(Polish, "value-to-dominator", &values::ValueToDominator, "Replace a value by an earlier one that dominates it").cutting(),
    row(Polish, "collapse-extracts", &composites::CollapseExtracts, "Extract a part from where it was before an insert, shuffle or construction").safe(),
    row(Polish, "reroute-values", &reroute::RerouteValues, "Feed a value into another's operand, and delete what carried it").cutting().module_wide(),
    row(Polish, "loop-to-selection", &loops::Unloop::ToSelection, "Replace a loop by a selection that keeps its tests").cutting(),
    row(Polish, "thread-blocks", &blocks::ThreadBlocks, "Branch past empty blocks").safe(),
    row(Polish, "remove-selections", &Delete(branches::needless_merges), "Drop the merge instruction of a conditional break or continue").safe(),
    row(Polish, "cut-struct-members", &members::RemoveMembers::Used, "Remove struct members together with their accesses").cutting().removing(),
    row(Polish, "enter-callee", &signatures::EnterCallee, "Make a function that an entry point calls the entry point"),
    row(Polish, "shorten-access-chains", &Rewrite(composites::long_chains, composites::shorten_chain), "Join access chains, and drop the indices of unused ones").safe().tidying(),
    row(Polish, "merge-variables", &variables::MergeVariables, "Replace a global variable by another of its type"),
    row(Polish, "freeze-spec-constants", &Rewrite(constants::freezable, constants::freeze), "Give specialization constants their default values").repeating().safe().tidying(),
    row(Polish, "merge-types", &types::MergeTypes, "Replace a type by an equal, a narrower or a simpler one").tidying(),
    row(Polish, "merge-constants", &constants::MergeConstants, "Replace a constant by an undef, a null or another constant"),
    row(Polish, "shrink-arrays", &Rewrite(types::long_arrays, types::shrink_array), "Give arrays one element"),
    row(Polish, "remove-optional-operands", &Rewrite(operands::with_optional, operands::drop_optional), "Drop initializers, branch weights, and memory and image operands").tidying(),
    row(Polish, "remove-access-hints", &Rewrite(operands::with_access_hints, operands::drop_access_hints), "Drop Volatile and Nontemporal from loads and stores, and keep those").cascading(Cascade::Nothing).not_safe(),
    row(Polish, "state-local-size", &Rewrite(models::workgroup_size_constants, models::state_local_size), "Replace a WorkgroupSize constant by an execution mode"),
    row(Polish, "simplify-memory-model", &models::SimplifyMemoryModel, "Use logical addressing and the GLSL memory model").safe().tidying(),
    row(Polish, "simplify-stage", &Rewrite(models::stageless_entries, models::make_vertex_shader), "Make a shader that needs nothing of its stage a vertex shader").not_safe().tidying(),
    row(Polish, "weaken-capabilities", &declarations::WeakenCapabilities, "Replace a capability by one that it implies").safe().tidying(),
    row(Polish, "shorten-entry-name", &Rewrite(operands::with_long_name, operands::name_main), "Call the entry point main").safe().tidying(),
    row(Polish, "remove-execution-modes", &Delete(declarations::optional_modes), "Drop execution modes that are not required").not_safe().tidying(),
    row(Polish, "remove-interface-entries", &declarations::RemoveInterfaceEntries, "Drop unused variables from an entry point's interface").safe(),
    row(Polish, "remove-optional-strings", &debug::RemoveOptionalStrings, "Drop embedded source and HLSL semantics, and keep the rest of the debug information").safe(),
    row(Polish, "empty-strings", &debug::EmptyStrings, "Empty embedded source, names and other debug strings").safe(),
    row(Polish, "scrub-strings", &scrub::ScrubStrings, "Write filler over the strings that have to stay (only with --scrub or --pass)").on_request().safe(),
    row(Polish, "shrink-literals", &Rewrite(operands::with_large_literals, operands::shrink_literals), "Drop control hints, and make workgroups one invocation").tidying(),
    row(Polish, "simplify-numbers", &literals::SimplifyNumbers, "Replace a constant such as 8092.613 by 1 or 2"),
    row(Polish, "value-to-zero", &values::StandIn::Zero, "Replace a value by a zero constant").cutting(),
    row(Polish, "value-to-unit", &values::ValueToUnit, "Replace a number by -1 or 1 (only with --keep-defined or --pass)").cutting().on_request(),
    row(Polish, "replace-operands", &values::ReplaceOperands, "Replace one use of a value by an undef or a zero").cutting(),
    row(Polish, "demote-variables", &Rewrite(variables::demotable, variables::demote), "Turn a global variable into a Function variable").cutting(),
    row(Polish, "remove-unused-singly", &Delete(dead::unused), "Delete what is unused, and keep what it used").removing().cascading(Cascade::Nothing).safe(),
    row(Polish, "ccp", &rewrites::PropagateConstants, "Propagate constants, and fold the branches that they decide").rewriting(),
    row(Polish, "sroa", &Rewrite(sroa::sites, sroa::rewrite), "Split Function and Private structs and arrays into their elements").rewriting().repeating().preparing(&["sroa"]),
    row(Polish, "split-descriptors", &Rewrite(descriptors::sites, descriptors::rewrite), "Split arrays and structs of descriptors into their elements").rewriting().repeating().preparing(&["split-descriptors"]),
    row(Polish, "wrap-opkill", &Rewrite(wrap_kill::sites, wrap_kill::rewrite), "Move OpKill out of functions that a continue construct calls").rewriting().preparing(&["inline"]),
    row(Rearrange, "merge-functions", &motion::MergeFunctions, "Move the code of an entry point or an unused function into another").module_wide().not_safe(),
    row(Rearrange, "move-kills", &motion::MoveKills, "Put a conditional kill in place of a return or of a loop's exit").cutting().not_safe(),
    row(Rearrange, "hoist-stores", &motion::HoistStores, "Store a value where a phi gets it from, as inside a loop").cutting().not_safe(),
    row(Rearrange, "fold-loops", &Rewrite(motion::two_block_loops, motion::fold_loop), "Make a loop of two blocks one block").not_safe(),
    row(Rearrange, "chain-values", &chains::ChainValues, "Feed a value into another, reordered or converted, and cut what carried it").cutting().not_safe(),
    row(Rearrange, "widen-values", &Rewrite(chains::narrowing_extracts, chains::widen), "Compute with a whole vector in place of one extracted component").module_wide().not_safe(),
    row(Rearrange, "reuse-values", &chains::ReuseValues, "Replace a constant or an undef by values that the code computes").cutting().not_safe(),
    row(Rearrange, "reuse-types", &stand_ins::ReuseTypes, "Give indices, coordinates, texels and empty structs a type that is there anyway").tidying(),
    row(Rearrange, "simplify-storage", &models::SimplifyStorage, "Make storage buffers BufferBlocks, and the only uniform buffer a push constant").not_safe().tidying(),
    row(Last, "canonicalize", &canonical::Canonicalize, "Settle the header, bindings, locations, offsets, signedness and order in one way").cascading(Cascade::Nothing).tidying(),
    row(Last, "renumber-ids", &renumber::RenumberIds, "Count the ids from 1, with no gaps").cascading(Cascade::Nothing).safe().tidying(),
];
