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
const MAX_VALUES: usize = 96;

/// The indices that lead to a part of a value or of a pointee. One that is no constant is `None`.
type Path = Vec<Option<u32>>;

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
        let mut waiting = VecDeque::from_iter(branch.condition().map(|id| (id, Path::new())));
        let mut seen = Set::default();
        while let Some((id, path)) = waiting.pop_front()
            && seen.len() < MAX_VALUES
        {
            if let Some(def) = source.facts.def(id)
                && seen.insert((id, path.clone()))
            {
                waiting.extend(steering.visit(shader, def, id, path));
            }
        }
        steering
    }

    pub fn is_empty(&self) -> bool {
        self.places.is_empty() && self.spec_ids.is_empty() && !self.reads_data
    }

    /// Notes what a part of a value is, and gives those that it comes from.
    fn visit(&mut self, shader: &Shader, def: &Inst, id: Id, path: Path) -> Vec<(Id, Path)> {
        let facts = &shader.source.facts;
        if let Some(spec_id) = facts.decoration_value(id, Decoration::SpecId) {
            self.spec_ids.push(spec_id);
            return Vec::new();
        }
        let operands = || Vec::from_iter(def.arg_ids().filter(|&id| facts.type_of(id).is_some()));
        let (sources, path) = match def.op() {
            Op::Constant => {
                self.note_constant(facts, def);
                return Vec::new();
            }
            Op::Variable if self.note_input(shader, def, id, &path) => return Vec::new(),
            Op::Variable => return stored_in(facts, id, &path),
            Op::AccessChain | Op::InBoundsAccessChain | Op::CompositeExtract => {
                let whole = Vec::from_iter(def.arg_ids().next());
                (whole, [path_of(facts, def), path].concat())
            }
            Op::Load | Op::CopyObject | Op::CopyLogical | Op::Phi => (operands(), path),
            Op::FunctionParameter => (arguments_for(facts, def), path),
            Op::FunctionCall => {
                let callee = def.callee().and_then(|callee| facts.function(callee));
                let body = callee.map_or(&[][..], |callee| facts.body(callee)).iter();
                let returns = body.filter(|inst| inst.op() == Op::ReturnValue);
                (returns.flat_map(Inst::arg_ids).collect(), path)
            }
            _ => (operands(), Path::new()),
        };
        Vec::from_iter(sources.into_iter().map(|id| (id, path.clone())))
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

    /// Whether the variable is an input.
    fn note_input(&mut self, shader: &Shader, variable: &Inst, id: Id, path: &Path) -> bool {
        use StorageClass::{Function, Input, Output, Private, Workgroup};
        match variable.storage_class() {
            None | Some(Function | Private | Workgroup | Output) => return false,
            Some(Input) => {
                self.reads_data |= shader.source.facts.is_decorated(id, Decoration::Location);
            }
            Some(_) => match locate(shader, id, path) {
                Some((name, start, layout)) => {
                    // It may be a whole vector.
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

fn path_of(facts: &Facts, inst: &Inst) -> Path {
    Vec::from_iter(inst.indices().iter().map(|&index| facts.index_value(index)))
}

/// What may be stored in one part of a variable.
fn stored_in(facts: &Facts, variable: Id, path: &Path) -> Vec<(Id, Path)> {
    let mut pointers = vec![(variable, path.clone())];
    for chain in facts.users(variable) {
        let Some(pointer) = chain.result().filter(|_| chain.chain_base().is_some()) else {
            continue;
        };
        let own = path_of(facts, chain);
        let may_meet = |(a, b): (&Option<u32>, &Option<u32>)| a == b || a.is_none() || b.is_none();
        if own.iter().zip(path).all(may_meet) {
            pointers.push((pointer, path.get(own.len()..).unwrap_or_default().to_vec()));
        }
    }
    let mut values = Vec::new();
    for (pointer, rest) in pointers {
        let stored = facts.users(pointer).filter_map(Inst::stored_value);
        values.extend(stored.map(|value| (value, rest.clone())));
    }
    values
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

/// The resource, the offset and the layout of a part of a variable, if constant indices lead to it.
fn locate(shader: &Shader, variable: Id, path: &Path) -> Option<(String, usize, Layout)> {
    let (name, mut layout) = resource_of(shader, variable)?;
    let mut offset = 0usize;
    for &index in path {
        let index = index? as usize;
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
