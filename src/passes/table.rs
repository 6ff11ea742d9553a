//! Every pass, in the order in which the driver tries them. The names are public for ever.

use super::parts::ArchivePass::*;
use super::parts::GuidedPass::*;
use super::parts::Work::{Archive, Arguments, Guided};
use super::row::Phase::*;
use super::row::Usage::*;
use super::row::{Row, row, row_for};
use super::*;
use crate::edit::Cascade;
use crate::opt::{descriptors, inline, mem2reg, sroa, wrap_kill};

pub fn pass_named(name: &str) -> anyhow::Result<&'static Row> {
    let found = PASSES.iter().find(|row| row.name == name);
    found.ok_or_else(|| anyhow::anyhow!("there is no pass `{name}`; `spvmin passes` lists them"))
}

#[rustfmt::skip]
pub static PASSES: &[Row] = &[
    // A command that does less is quicker, and has fewer other bugs to run into.
    row_for(Coarse, "remove-arguments", Arguments, "Drop arguments of the command (only with --reduce-args)"),
    row_for(Coarse, "remove-pipelines", Archive(RemovePipelines), "In an archive, drop pipelines, with all that only they refer to"),
    row_for(Coarse, "remove-libraries", Archive(RemoveLibraries), "In an archive, merge or drop pipeline libraries and base pipelines"),
    row_for(Coarse, "remove-stages", Archive(RemoveStages), "In an archive, drop the stages that a pipeline can do without"),
    row_for(Coarse, "remove-specialization", Archive(RemoveSpecialization), "In an archive, let specialization constants have their defaults"),
    row_for(Coarse, "bake-specialization", Archive(BakeSpecialization), "In an archive, make a specialization value the module's default"),
    row_for(Coarse, "remove-application-name", Archive(RemoveNames), "In an archive, drop the name of the application or its engine").scrubbing(),
    row_for(Coarse, "reset-state", Archive(ResetState), "In an archive, put state, flags and robustness back to plain values"),
    row_for(Coarse, "shrink-layouts", Archive(ShrinkLayouts), "In an archive, drop sets, bindings, push constant ranges and vertex attributes"),
    row_for(Coarse, "remove-attachments", Archive(RemoveAttachments), "In an archive, drop subpasses, dependencies, attachments and multisampling"),
    row_for(Coarse, "narrow-outputs", Guided(NarrowOutputs), "For a wrong result, delete every write but that of the first wrong number"),
    row_for(Coarse, "narrow-invocations", Guided(NarrowInvocations), "For a wrong result, make a workgroup one invocation"),
    row_for(Coarse, "remove-unrun-blocks", Guided(RemoveUnrunBlocks), "For a wrong result, make each branch that went one way always do so"),
    // On the input itself, this gives the negative control, so one run answers for both.
    row(Coarse, "remove-code", &Rewrite(functions::all_code, functions::stub_all), "Replace all function bodies by a return at once, and keep every declaration").cutting().removing().cascading(Cascade::Code).module_wide().backstop(),
    row(Coarse, "strip-debug", &debug::StripDebug, "Delete names, lines, embedded source and non-semantic instructions").scrubbing().removing().safe().tidying(),
    row(Coarse, "remove-entry-points", &functions::RemoveEntryPoints, "Drop entry points").cutting().removing().safe(),
    row(Coarse, "remove-unused", &Delete(dead::unused), "Delete unused functions, variables, values, constants, types and imports").removing().safe().tidying_around_code(),
    row(Coarse, "remove-calls", &Delete(functions::calls), "Delete function calls").cutting().removing(),
    row(Coarse, "remove-effects", &Delete(slice::effects), "Delete stores, barriers, atomics and other effects, and unknown instructions").cutting().removing(),
    row(Coarse, "stub-functions", &functions::StubFunctions, "Replace a function's body by a return").cutting().removing(),
    row(Coarse, "remove-dead-blocks", &dead::RemoveDeadBlocks, "Delete blocks to which nothing leads").removing().safe().tidying(),
    row(Coarse, "cut-malformed-blocks", &malformed::CutMalformed, "Cut branches and blocks in a function whose blocks are malformed").cutting().not_safe(),
    row(Fine, "trim-debug-info", &debug_info::TrimDebugInfo, "Drop embedded source, optional operands, types and scopes from debug information").safe(),
    // Where hazards hold all the code, no other rewrite can pay off until these have set it free.
    row(Fine, "wrap-indices", &Rewrite(hazards::first_doubtful, hazards::wrap_all), "Take indices modulo their lengths (only with --keep-defined or --pass)").rewriting().used(KeepingDefined).module_wide().preparing(&["zero-variables", "limit-loops"]),
    row(Fine, "zero-variables", &Rewrite(hazards::first_bare, hazards::zero_all), "Start Function and Private variables at zero (only with --keep-defined or --pass)").rewriting().used(KeepingDefined).module_wide().preparing(&["limit-loops"]),
    row(Fine, "limit-loops", &Rewrite(hazards::first_open_ended, hazards::limit_all), "End loops after 256 iterations (only with --keep-defined or --pass)").growing().used(KeepingDefined).module_wide(),
    row(Fine, "inline", &Rewrite(inline::sites, inline::rewrite), "Replace a call by the callee's body").rewriting().repeating(),
    row(Fine, "mem2reg", &Rewrite(mem2reg::sites, mem2reg::rewrite), "Turn Function variables into SSA values").rewriting().repeating().tidying(),
    row(Fine, "remove-constructs", &branches::RemoveConstructs, "Delete selections, switches and loops").cutting().removing(),
    row(Fine, "remove-local-stores", &Delete(slice::local_stores), "Delete stores to Function and Private variables").cutting().removing(),
    row(Fine, "keep-arm", &branches::KeepArm, "Make a conditional branch or a switch take one target always").cutting().removing(),
    row(Fine, "loop-to-body", &loops::Unloop::ToBody, "Replace a loop by its body").cutting(),
    row(Fine, "remove-cases", &branches::RemoveCases, "Drop the cases of a switch").cutting().removing(),
    row(Fine, "merge-blocks", &blocks::MergeBlocks, "Append a block to its only predecessor").safe().tidying(),
    row(Fine, "remove-trivial-phis", &blocks::RemoveTrivialPhis, "Replace a phi that has one value by that value").safe(),
    row_for(Fine, "values-to-constants", Guided(ValuesToConstants), "For a wrong result, replace a value by the constant that it had"),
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
    row(Polish, "remove-optional-strings", &debug::RemoveOptionalStrings, "Drop embedded source and HLSL semantics, and keep the rest of the debug information").safe().scrubbing(),
    row(Polish, "empty-strings", &debug::EmptyStrings, "Empty embedded source, names and other debug strings").safe().scrubbing(),
    row(Polish, "scrub-strings", &scrub::ScrubStrings, "Write filler over the strings that have to stay (only with --scrub or --pass)").used(Never).safe().scrubbing(),
    row(Polish, "shrink-literals", &Rewrite(operands::with_large_literals, operands::shrink_literals), "Drop control hints, and make workgroups one invocation").tidying(),
    row(Polish, "simplify-numbers", &literals::SimplifyNumbers, "Replace a constant such as 8092.613 by 1 or 2"),
    row(Polish, "value-to-zero", &values::StandIn::Zero, "Replace a value by a zero constant").cutting(),
    row(Polish, "value-to-unit", &values::ValueToUnit, "Replace a number by -1 or 1 (only with --keep-defined or --pass)").cutting().used(ForWrongResults),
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
