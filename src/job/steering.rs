//! Finds the inputs on which a branch hangs, and the constants that it compares them with.
//!
//! It walks back from the condition, the nearest values first: through operands, from a variable to
//! what is stored there, from a parameter to the arguments, and from a call to what it returns. For
//!
//! ```glsl
//! int kind = push.flags & 3;
//! if (kind == 2) ...
//! ```
//!
//! it finds the place of `flags` in the push constants, and the constants 2 and 3. This only guides
//! guesses, so it may find too much or too little.

use std::collections::VecDeque;

use spirv::{Decoration, Op, StorageClass};

use crate::analysis::Facts;
use crate::ir::{Id, Inst, Set};
use crate::reflect::{Address, Layout, PUSH, Shader, loose_uniform_layout, loose_uniform_name};
use crate::semantics::Scalar;

/// How many values the walk looks at.
const MAX_VALUES: usize = 48;

#[derive(Default)]
pub(super) struct Steering {
    /// The name of a resource, an offset in it, and the type of the number there.
    pub places: Vec<(String, usize, Scalar)>,
    /// The ids of specialization constants.
    pub spec_ids: Vec<u32>,
    /// Whether it also hangs on numbers of which the place is not known, such as `data[i]`.
    pub reads_data: bool,
    /// The constants on the way, the nearest first.
    pub integers: Vec<i32>,
    pub floats: Vec<f32>,
}

impl Steering {
    pub fn of(shader: &Shader, branch: &Inst) -> Self {
        let source = &shader.source;
        let mut steering = Self::default();
        if branch.op() == Op::Switch {
            let cases = branch.cases().map(|case| case.0 as i32);
            steering.integers.extend(cases);
        }
        let mut waiting = VecDeque::from_iter(branch.condition());
        let mut seen = Set::default();
        while let Some(id) = waiting.pop_front()
            && seen.len() < MAX_VALUES
        {
            if let Some(def) = source.facts.def(id)
                && seen.insert(id)
            {
                waiting.extend(steering.visit(shader, def, id));
            }
        }
        steering
    }

    pub fn is_empty(&self) -> bool {
        self.places.is_empty() && self.spec_ids.is_empty() && !self.reads_data
    }

    /// Notes what a value is, and gives those that it comes from.
    fn visit(&mut self, shader: &Shader, def: &Inst, id: Id) -> Vec<Id> {
        let facts = &shader.source.facts;
        if let Some(spec_id) = facts.decoration_value(id, Decoration::SpecId) {
            self.spec_ids.push(spec_id);
            return Vec::new();
        }
        match def.op() {
            Op::Constant => {
                self.note_constant(facts, def);
                Vec::new()
            }
            Op::Load => match def.pointer() {
                Some(pointer) if self.note_input(shader, pointer) => Vec::new(),
                pointer => Vec::from_iter(pointer),
            },
            Op::AccessChain | Op::InBoundsAccessChain => Vec::from_iter(def.chain_base()),
            Op::Variable => stored_in(facts, id),
            Op::FunctionParameter => arguments_for(facts, def),
            Op::FunctionCall => {
                let callee = def.callee().and_then(|callee| facts.function(callee));
                let body = callee.map_or(&[][..], |callee| facts.body(callee)).iter();
                let returns = body.filter(|inst| inst.op() == Op::ReturnValue);
                returns.flat_map(Inst::arg_ids).collect()
            }
            _ => Vec::from_iter(def.arg_ids().filter(|&id| facts.type_of(id).is_some())),
        }
    }

    fn note_constant(&mut self, facts: &Facts, constant: &Inst) {
        let ty = facts.result_type(constant).and_then(Scalar::of);
        match ty.zip(constant.constant_bits()) {
            Some((ty, bits)) if ty.is_float() => {
                let number = ty.decode(bits) as f32;
                if number.abs() < f32::MAX / 2.0 {
                    self.floats.push(number);
                }
            }
            Some((_, bits)) => self.integers.push(bits as i32),
            None => {}
        }
    }

    /// Whether the pointer is to an input.
    fn note_input(&mut self, shader: &Shader, pointer: Id) -> bool {
        use StorageClass::{Function, Input, Output, Private, Workgroup};
        let facts = &shader.source.facts;
        match facts.type_def(pointer).and_then(Inst::storage_class) {
            None | Some(Function | Private | Workgroup | Output) => return false,
            Some(Input) => {
                let variable = facts.variable_behind(pointer).and_then(Inst::result);
                let has_location = |id| facts.is_decorated(id, Decoration::Location);
                self.reads_data |= variable.is_some_and(has_location);
            }
            Some(_) => match locate(shader, pointer) {
                Some((name, start, layout)) => {
                    // A whole vector may be loaded.
                    layout.visit(start..start.saturating_add(16), &mut |offset, ty| {
                        self.places.push((name.clone(), offset, ty));
                    });
                }
                None => self.reads_data = true,
            },
        }
        true
    }
}

/// The values that are stored in a variable, or in its parts.
fn stored_in(facts: &Facts, variable: Id) -> Vec<Id> {
    let chains = facts
        .users(variable)
        .filter(|user| user.chain_base().is_some());
    let pointers = [variable]
        .into_iter()
        .chain(chains.filter_map(Inst::result));
    let users = pointers.flat_map(|pointer| facts.users(pointer));
    let stores = users.filter(|user| user.op() == Op::Store);
    Vec::from_iter(
        stores
            .filter_map(|store| store.arg_ids().nth(1))
            .take(MAX_VALUES),
    )
}

fn arguments_for(facts: &Facts, parameter: &Inst) -> Vec<Id> {
    let Some(function) = facts.function_of(parameter) else {
        return Vec::new();
    };
    let before = (facts.parameters(function)).take_while(|own| own.name() != parameter.name());
    let index = before.count();
    let calls = facts.calls_of(function.id);
    Vec::from_iter(calls.filter_map(|call| call.call_arguments().nth(index)))
}

/// The resource, the offset and the layout of a pointee, if constant indices lead to it.
fn locate(shader: &Shader, pointer: Id) -> Option<(String, usize, Layout)> {
    const MAX_CHAINS: usize = 8;
    let facts = &shader.source.facts;
    let (mut base, mut indices) = (pointer, Vec::new());
    for _ in 0..MAX_CHAINS {
        let chain = facts.def(base)?;
        if let Some(inner) = chain.chain_base() {
            indices.splice(0..0, chain.indices().iter().copied());
            base = inner;
        }
    }
    let (name, mut layout) = resource_of(shader, base)?;
    let mut offset = 0usize;
    for index in indices {
        let index = facts.index_value(index)? as usize;
        let (start, part) = match layout {
            Layout::Struct(members) => members.into_iter().nth(index)?,
            Layout::Repeat {
                element, stride, ..
            } => (index.checked_mul(stride)?, *element),
            _ => return None,
        };
        offset = offset.checked_add(start)?;
        layout = part;
    }
    Some((name, offset, layout))
}

fn resource_of(shader: &Shader, id: Id) -> Option<(String, Layout)> {
    let source = &shader.source;
    let variable = shader.variables().find(|variable| variable.id == id)?;
    if let Some(name) = loose_uniform_name(source, variable) {
        let layout = loose_uniform_layout(source, variable.ty);
        return Some((name, layout.ok()?));
    }
    let layout = Layout::of(source, variable.ty).ok()?;
    if variable.class == StorageClass::PushConstant {
        return Some((PUSH.into(), layout));
    }
    let address = Address {
        set: source.decoration(id, None, Decoration::DescriptorSet)?,
        binding: source.decoration(id, None, Decoration::Binding)?,
    };
    Some((address.name(0), layout))
}
