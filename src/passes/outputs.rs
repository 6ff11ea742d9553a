//! A value that the test needs alive often reaches an effect through code that it does not need,
//! and whose types keep that code from being bypassed. So the value gets an output of its own type.
//! In the same way, an input can stand in for code whose only merit is that no compiler can fold it.
//!
//! ```text
//! a = Sample(image, undef)      value-to-input      x = input
//! x = Extract(a, 0)             -------------->     b = Sin(x)
//! b = Sin(x)                    send-to-output      output = b
//! ImageWrite(image, undef, Construct(b, b, b, b))
//! ```

use spirv::{Capability, Decoration, ExecutionModel, Op, StorageClass};

use super::Pass;
use crate::analysis::Facts;
use crate::edit::Editor;
use crate::ir::{Id, Inst, Map};

/// The storage classes of the shortest way into the shader and out of it.
#[derive(Clone, Copy)]
struct Ways {
    input: Option<StorageClass>,
    output: StorageClass,
}

impl Ways {
    /// For the code at `inst`, if that runs in only one stage.
    fn at(facts: &Facts, inst: &Inst) -> Option<Self> {
        use ExecutionModel::*;
        use StorageClass::{Input, Output, Workgroup};
        let function = facts.function_of(inst)?.id;
        let own = |entry: &&Inst| entry.entry_function() == Some(function);
        let is_entry = facts.users(function).any(|user| own(&user));
        let entries = facts.entry_points().filter(|entry| !is_entry || own(entry));
        let mut models = entries.map(Inst::execution_model);
        let model = models.next()??;
        if facts.rules.keep_interface || models.any(|other| other != Some(model)) {
            return None;
        }
        let (input, output) = match model {
            Vertex | Fragment => (Some(Input), Output),
            Geometry | TessellationEvaluation => (None, Output),
            // With that capability, either all such variables are blocks or none is.
            GLCompute if !facts.has_capability(Capability::WorkgroupMemoryExplicitLayoutKHR) => {
                (Some(Workgroup), Workgroup)
            }
            _ => return None,
        };
        Some(Self { input, output })
    }
}

/// Stores a value to a new output, in place of an effect or a local store that it goes into.
pub struct SendToOutput;

impl Pass for SendToOutput {
    /// The value to store.
    type Choice = Id;

    fn find<'a>(&self, facts: &'a Facts) -> Vec<(&'a Inst, Id)> {
        let mut edits = Vec::new();
        let is_carrier = |inst: &&Inst| {
            is_seen(facts, inst) || (inst.op() == Op::Store && facts.is_in_short_function(inst))
        };
        for effect in facts.code().filter(is_carrier) {
            let Some(ways) = Ways::at(facts, effect) else {
                continue;
            };
            let target = effect.pointer().and_then(|pointer| facts.def(pointer));
            let is_plain = target.is_some_and(|target| {
                target.is_variable() && target.storage_class() == Some(ways.output)
            });
            // The deepest first: it leaves the least.
            for id in facts.values_behind(effect).into_iter().rev() {
                let ty = facts.type_of(id);
                // There `value-to-operand` and its like can do the same.
                let is_bypass = is_plain
                    && ty == effect.stored_value().and_then(|it| facts.type_of(it))
                    && facts.dominates(id, effect);
                if !is_bypass && ty.is_some_and(|ty| can_store(facts, ty)) {
                    edits.push((effect, id));
                }
            }
        }
        edits
    }

    fn apply(&self, editor: &mut Editor, effect: &Inst, &value: &Id) {
        let facts = editor.facts;
        if editor.is_taken(effect) {
            return;
        }
        let home = facts.def(value).and_then(|def| facts.block_of(def));
        let place = match home {
            Some((cfg, block)) if !facts.dominates(value, effect) => cfg[block].end_of_code(),
            _ => effect,
        };
        store_to_new_output(editor, value, place, vacated_output(facts, effect));
        editor.delete(effect);
    }
}

/// Makes a value all that its function computes: it is stored, and the function returns.
pub struct EndAtValue;

impl Pass for EndAtValue {
    type Choice = ();

    fn find<'a>(&self, facts: &'a Facts) -> Vec<(&'a Inst, ())> {
        let can_be_last = |inst: &&Inst| {
            facts.is_in_short_function(inst)
                && inst.ty().is_some_and(|ty| can_store(facts, ty))
                && facts.is_used(inst)
                && Ways::at(facts, inst).is_some()
        };
        let values = facts.code().filter(can_be_last);
        values.map(|value| (value, ())).collect()
    }

    fn apply(&self, editor: &mut Editor, value: &Inst, (): &()) {
        let facts = editor.facts;
        let (Some(id), Some(function), Some((cfg, block))) = (
            value.result(),
            facts.function_of(value),
            facts.block_of(value),
        ) else {
            return;
        };
        let start = &facts.body(function)[0];
        if editor.is_taken(start) {
            return;
        }
        editor.rely_on(function.id);
        for inst in facts.body(function) {
            if !inst.is_frame() && is_seen(facts, inst) && !facts.is_used(inst) {
                editor.delete(inst);
            }
        }
        store_to_new_output(editor, id, cfg[block].end_of_code(), None);
        if !cfg.constructs().place(block).in_continue {
            editor.delete_merge(&cfg[block]);
            editor.return_before(&cfg[block].terminator);
        }
    }
}

/// Whether this has an effect that is seen from outside.
fn is_seen(facts: &Facts, inst: &Inst) -> bool {
    facts.has_effect(inst)
        && !inst.is_line()
        && !facts.is_debug_info(inst)
        && facts.local_store_target(inst).is_none()
}

/// The number of components of a boolean type.
fn booleans(facts: &Facts, ty: Id) -> Option<u32> {
    let def = facts.def(ty)?;
    let count = def.component_count().filter(|_| def.op() == Op::TypeVector);
    let scalar = count.map_or(Some(ty), |_| def.element_type())?;
    facts
        .is_a(scalar, Op::TypeBool)
        .then_some(count.unwrap_or(1))
}

fn can_store(facts: &Facts, ty: Id) -> bool {
    facts.takes_one_location(ty) || booleans(facts, ty).is_some()
}

/// The store goes before `place`. The new output takes the location of the `vacated` one.
fn store_to_new_output(editor: &mut Editor, mut value: Id, place: &Inst, vacated: Option<Id>) {
    let facts = editor.facts;
    let (Some(ways), Some(mut ty)) = (Ways::at(facts, place), facts.type_of(value)) else {
        return;
    };
    if let Some(count) = booleans(facts, ty) {
        ty = editor.globals.float_type(32);
        if count > 1 {
            ty = editor.globals.vector_type(ty, count);
        }
        let operands = [
            value,
            editor.globals.undef(ty),
            editor.globals.plain_null(ty),
        ];
        value = editor.compute_before(place, Op::Select, ty, &operands);
    }
    let class = ways.output;
    let output = editor.new_global(class, ty);
    if let Some(old) = vacated {
        for decoration in [Decoration::Location, Decoration::Index] {
            if let Some(mark) = facts.decoration(old, decoration) {
                editor.declare(mark.about(output));
            }
        }
    } else if class == StorageClass::Output {
        let location = editor.fresh_location(class);
        editor.decorate(output, Decoration::Location, location);
    }
    editor.insert_before(place, Inst::statement(Op::Store, [output, value]));
}

/// The output that a store writes, if nothing else uses it or its location.
fn vacated_output(facts: &Facts, store: &Inst) -> Option<Id> {
    let pointer = store.pointer()?;
    let variable = facts
        .variable_behind(pointer)
        .filter(|variable| variable.storage_class() == Some(StorageClass::Output))?
        .result()?;
    let is_direct = pointer == variable || facts.def(pointer)?.chain_base() == Some(variable);
    let is_sole = is_direct
        && [pointer, variable]
            .into_iter()
            .all(|id| facts.users(id).len() == 1);
    let has_own_location = facts.is_decorated(variable, Decoration::Location)
        && !facts.is_decorated(variable, Decoration::Component);
    (is_sole && has_own_location).then_some(variable)
}

/// Replaces a value by a load: from a variable of its type that the code uses, or from a new input.
pub struct ValueToInput;

impl Pass for ValueToInput {
    /// The variable, unless it is new.
    type Choice = Option<Id>;

    fn find<'a>(&self, facts: &'a Facts) -> Vec<(&'a Inst, Option<Id>)> {
        use StorageClass::{Input, Output, Workgroup};
        if facts.only_entry_point().is_none() || facts.rules.keep_interface {
            return Vec::new();
        }
        let mut variables = Map::<Id, Vec<Id>>::default();
        for class in [Output, Workgroup, Input] {
            for variable in facts.variables_in(class).filter(|it| facts.is_used(it)) {
                if let Some((ty, id)) = facts.variable_type(variable).zip(variable.result()) {
                    let alike = variables.entry(ty).or_default();
                    alike.extend((alike.len() < 2).then_some(id));
                }
            }
        }
        let mut edits = Vec::new();
        for value in facts.code().rev() {
            let Some(ty) = value.ty().filter(|&ty| facts.takes_one_location(ty)) else {
                continue;
            };
            if value.op() == Op::Phi || !facts.is_used(value) || !facts.is_in_short_function(value)
            {
                continue;
            }
            let loaded = value.pointer().and_then(|pointer| facts.def(pointer));
            let loaded = loaded
                .filter(|def| def.is_variable())
                .and_then(Inst::result);
            let alike = variables.get(&ty).map_or(&[][..], Vec::as_slice);
            let earlier = alike.iter().take_while(|&&id| Some(id) != loaded);
            edits.extend(earlier.map(|&variable| (value, Some(variable))));
            if loaded.is_none() && Ways::at(facts, value).is_some_and(|ways| ways.input.is_some()) {
                edits.push((value, None));
            }
        }
        edits
    }

    fn apply(&self, editor: &mut Editor, site: &Inst, &variable: &Option<Id>) {
        if !editor.is_taken(site)
            && let Some(variable) = variable.or_else(|| new_input(editor, site))
        {
            editor.use_more_globals();
            editor.replace_operation(site, Op::Load, &[variable]);
        }
    }
}

fn new_input(editor: &mut Editor, site: &Inst) -> Option<Id> {
    let facts = editor.facts;
    let (class, ty) = (Ways::at(facts, site)?.input?, site.ty()?);
    let input = editor.new_global(class, ty);
    if class == StorageClass::Input {
        let location = editor.fresh_location(class);
        editor.decorate(input, Decoration::Location, location);
        let is_fragment = |entry: &Inst| entry.execution_model() == Some(ExecutionModel::Fragment);
        let is_integer = |part: &&Inst| part.op() == Op::TypeInt;
        if facts.entry_points().any(is_fragment) && facts.types_within(ty).iter().any(is_integer) {
            editor.declare(Inst::mark(input, Decoration::Flat));
        }
    }
    Some(input)
}
