//! Changes the settings of a run, in ways that are likely to lead the shader elsewhere.
//!
//! A *parameter* is a number that may steer the shader: one in the push constants or in a uniform, or
//! among the first of a storage buffer. A variation gives a few of them values that such numbers often
//! have. More rarely it changes the seed, or the range of all numbers. One that is aimed at a branch
//! changes only what that hangs on, to the constants that it compares with.

use std::collections::BTreeMap;

use spirv::{Decoration, Op};
use xxhash_rust::xxh3::xxh3_64;

use super::coverage::Probe;
use super::steering::Steering;
use crate::analysis::{Facts, reachable};
use crate::ir::{Id, Inst};
use crate::plan::RunSettings;
use crate::reflect::{Floats, Inputs, Integers, Literal, Patch, Resource, Shader, Shape, Stage};
use crate::semantics::Scalar;

/// Flags, small counts and the sizes of tiles.
const COMMON_INTEGERS: [i64; 16] = [0, 0, 1, 1, 2, 2, 3, 4, 5, 8, 16, 32, 64, 128, 256, 1024];
const COMMON_FLOATS: [f32; 8] = [0.0, 0.0, 1.0, 1.0, -1.0, 0.5, 2.0, 100.0];
/// For divisors, indices and flags.
pub(super) const SMALL_INTEGERS: [Integers; 4] = [
    Integers::Within(1, 4),
    Integers::Within(0, 3),
    Integers::Within(0, 1),
    Integers::Within(0, 31),
];
/// Within the domain of most functions, within that of the rest, and far from 0.
pub(super) const OTHER_FLOATS: [Floats; 4] = [
    Floats(0.125, 0.875),
    Floats(1.0, 5.0),
    Floats(-16.0, 16.0),
    Floats(0.0, 256.0),
];
/// How many bytes at the start of a storage buffer may be a header.
const HEADER_BYTES: usize = 32;
/// How much of a uniform buffer is taken for parameters, unless a run has shown what is read.
const UNIFORM_BYTES: usize = 512;

/// The index of a resource, an offset in it, and the type of the number there.
type Parameter = (usize, usize, Scalar);

pub(super) struct Variations {
    resources: Vec<Resource>,
    /// For each resource, how many of its first bytes may be set.
    open_bytes: Vec<usize>,
    /// The id and the type of each specialization constant that may be set.
    open_constants: Vec<(u32, Scalar)>,
    may_add_groups: bool,
    /// Whether what the inputs declare as integers may be floats.
    pub casts_to_floats: bool,
    /// Sizes are often equal to this.
    invocations: i64,
    /// The random numbers are hashes of this.
    draws: u64,
}

impl Variations {
    /// `may_specialize` lets the specialization constants that have no value yet vary too.
    pub fn new(
        shader: &Shader,
        inputs: &Inputs,
        resources: Vec<Resource>,
        may_specialize: bool,
    ) -> Self {
        let open_bytes = resources.iter().map(|resource| match resource.shape {
            _ if inputs.given.contains_key(&resource.name) => 0,
            Shape::PushConstants | Shape::Buffer { is_storage: false } => resource.bytes.len(),
            Shape::Buffer { .. } | Shape::Addressed => resource.layout.size().min(HEADER_BYTES),
            _ => 0,
        });
        let facts = &shader.source.facts;
        let mut variations = Self {
            open_bytes: open_bytes.collect(),
            resources,
            open_constants: Vec::new(),
            may_add_groups: shader.stage == Stage::Compute,
            invocations: shader.workgroup_invocations() as i64,
            casts_to_floats: shader.code().any(|inst| is_cast_to_float(facts, inst)),
            draws: 0,
        };
        if may_specialize {
            variations.open_constants = free_constants(facts);
            let given = &shader.source.specialization;
            (variations.open_constants).retain(|open| given.iter().all(|own| own.0 != open.0));
        }
        variations
    }

    pub fn resources(&self) -> &[Resource] {
        &self.resources
    }

    fn below(&mut self, count: usize) -> usize {
        self.draws += 1;
        (xxh3_64(&self.draws.to_le_bytes()) % count as u64) as usize
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }

    /// An index below `count`, more often a late one.
    pub fn late_index(&mut self, count: usize) -> usize {
        self.below(count).max(self.below(count))
    }

    fn early_index(&mut self, count: usize) -> usize {
        count - 1 - self.late_index(count)
    }

    fn is_open(&self, &(index, offset, ty): &Parameter) -> bool {
        ty.bits == 32 && self.open_bytes.get(index).is_some_and(|&end| offset < end)
    }

    fn declared_parameters(&self) -> Vec<Parameter> {
        let mut all = Vec::new();
        for (index, resource) in self.resources.iter().enumerate() {
            let end = self.open_bytes[index].min(UNIFORM_BYTES);
            (resource.layout).visit(0..end, &mut |offset, ty| all.push((index, offset, ty)));
        }
        all.retain(|parameter| self.is_open(parameter));
        all
    }

    /// The settings with one value in all integers of the push constants and uniforms. Sizes and
    /// strides that are all alike nearly always fit together.
    pub fn with_all_sizes(&self, base: &RunSettings, value: i64) -> RunSettings {
        let mut settings = base.clone();
        for (index, offset, ty) in self.declared_parameters() {
            let resource = &self.resources[index];
            if !ty.is_float() && !resource.is_output {
                set(
                    &mut settings,
                    &resource.name,
                    offset,
                    Literal::Integer(value),
                );
            }
        }
        settings
    }

    /// The settings with the integer parameters that a run has read set to what they were, so that
    /// they stay while the range of the others changes.
    pub fn with_sizes_kept(&self, probe: &Probe, resources: &[Resource]) -> RunSettings {
        let mut settings = probe.settings.clone();
        for &(index, offset, ty) in probe.reads.iter().filter(|read| self.is_open(read)) {
            let Some(resource) = resources.get(index) else {
                continue;
            };
            if !ty.is_float() && !resource.is_output {
                let number = Literal::Integer(ty.read(&resource.bytes[offset..]) as i64);
                set(&mut settings, &resource.name, offset, number);
            }
        }
        settings
    }

    /// Settings near `base`. `reads` are those of its run, if that is defined.
    pub fn vary(&mut self, base: &RunSettings, reads: Option<&[Parameter]>) -> RunSettings {
        let mut parameters = reads.map_or_else(|| self.declared_parameters(), <[_]>::to_vec);
        parameters.retain(|parameter| self.is_open(parameter));
        let (mut settings, anywhere) = (base.clone(), Steering::default());
        for _ in 0..=self.below(3) {
            match self.below(16) {
                0..4 if !self.open_constants.is_empty() => {
                    let index = self.below(self.open_constants.len());
                    self.set_constant(&mut settings, self.open_constants[index], &anywhere);
                }
                0..13 if !parameters.is_empty() => {
                    let parameter = self.pick(&parameters);
                    self.set_parameter(&mut settings, parameter, &anywhere);
                }
                _ => self.vary_all(&mut settings),
            }
        }
        settings
    }

    /// Settings near `base`, under which a branch may go another way.
    pub fn steer(&mut self, base: &RunSettings, steering: &Steering) -> RunSettings {
        let mut parameters = Vec::new();
        for (name, offset, ty) in &steering.places {
            let index = self.resources.iter().position(|own| own.name == *name);
            parameters.extend(index.map(|index| (index, *offset, *ty)));
        }
        // A number that a branch hangs on may lie anywhere in its buffer.
        parameters.retain(|&(index, _, ty)| ty.bits == 32 && self.open_bytes[index] > 0);
        let mut constants = self.open_constants.clone();
        constants.retain(|open| steering.spec_ids.contains(&open.0));
        let choices = parameters.len() + constants.len() + usize::from(steering.reads_data);
        if choices == 0 {
            return self.vary(base, None);
        }
        let mut settings = base.clone();
        for _ in 0..=self.early_index(3) {
            let choice = self.early_index(choices);
            if let Some(&constant) = constants.get(choice) {
                self.set_constant(&mut settings, constant, steering);
            } else if let Some(&parameter) = parameters.get(choice - constants.len()) {
                self.set_parameter(&mut settings, parameter, steering);
            } else {
                self.move_ranges(&mut settings, steering);
            }
        }
        settings
    }

    fn set_parameter(&mut self, settings: &mut RunSettings, place: Parameter, near: &Steering) {
        let (index, offset, mut ty) = place;
        if self.casts_to_floats && self.below(3) == 0 {
            ty = Scalar::F32;
        }
        let number = self.number(ty, near);
        set(settings, &self.resources[index].name, offset, number);
    }

    fn set_constant(
        &mut self,
        settings: &mut RunSettings,
        (id, ty): (u32, Scalar),
        near: &Steering,
    ) {
        let text = match self.number(ty, near) {
            _ if ty == Scalar::BOOL => self.pick(&["false", "true"]).into(),
            Literal::Integer(number) => ty.show(ty.encode(number as f64)),
            float => float.to_string(),
        };
        settings.spec.retain(|own| own.0 != id);
        settings.spec.push((id, text));
    }

    /// Brings all seeded numbers near a constant.
    fn move_ranges(&mut self, settings: &mut RunSettings, near: &Steering) {
        let choice = self.below(near.integers.len() + near.floats.len() + 1);
        if let Some(&middle) = near.integers.get(choice) {
            let (low, high) = (middle.saturating_sub(1), middle.saturating_add(1));
            settings.integers = Some(Integers::Within(low, high));
        } else if let Some(&middle) = near.floats.get(choice - near.integers.len()) {
            let middle = f64::from(middle);
            let reach = middle.abs().max(1.0);
            settings.floats = Some(Floats((middle - reach).floor(), (middle + reach).ceil()));
        } else {
            self.vary_all(settings);
        }
    }

    fn vary_all(&mut self, settings: &mut RunSettings) {
        match self.below(8) {
            0 | 1 => settings.integers = Some(self.pick(&SMALL_INTEGERS)),
            2 | 3 => settings.floats = Some(self.pick(&OTHER_FLOATS)),
            4 if self.may_add_groups && settings.groups.is_none() => {
                settings.groups = Some(self.pick(&[[2, 1, 1], [1, 2, 1], [1, 1, 2]]));
            }
            _ => settings.seed = Some(self.below(1000) as u64),
        }
    }

    /// A common value, or one at or beside a constant of the branch.
    fn number(&mut self, ty: Scalar, near: &Steering) -> Literal {
        let is_near = self.below(3) > 0;
        let side = self.pick(&[0, 0, 1, -1]);
        if ty.is_float() {
            if !is_near || near.floats.is_empty() {
                return Literal::Float(self.pick(&COMMON_FLOATS));
            }
            let constant = self.pick(&near.floats);
            return Literal::Float(constant + side as f32 * constant.abs().max(1.0) / 4.0);
        }
        Literal::Integer(if is_near && !near.integers.is_empty() {
            self.pick(&near.integers).wrapping_add(side).into()
        } else if self.below(8) == 0 {
            self.invocations.min(1024) * self.pick(&[1, 2, 4, 8])
        } else {
            self.pick(&COMMON_INTEGERS)
        })
    }
}

fn is_cast_to_float(facts: &Facts, inst: &Inst) -> bool {
    let ty = facts.result_type(inst).filter(|_| inst.op() == Op::Bitcast);
    let component = ty.and_then(Inst::element_type).and_then(|id| facts.def(id));
    component.or(ty).is_some_and(|ty| ty.op() == Op::TypeFloat)
}

/// Sets one number. Neighbours share a patch, which keeps the command line short.
fn set(settings: &mut RunSettings, name: &str, offset: usize, number: Literal) {
    let mut numbers = BTreeMap::new();
    for patch in &settings.patches {
        for (offset, &number) in (patch.offset..).step_by(4).zip(&patch.numbers) {
            numbers.insert((patch.name.as_str(), offset), number);
        }
    }
    numbers.insert((name, offset), number);
    let mut patches: Vec<Patch> = Vec::new();
    for ((name, offset), number) in numbers {
        match patches.last_mut() {
            Some(last) if last.name == name && last.end() == offset => last.numbers.push(number),
            _ => patches.push(Patch {
                name: name.into(),
                offset,
                numbers: vec![number],
            }),
        }
    }
    settings.patches = patches;
}

/// The specialization constants of which any value leaves the module valid. The length of an array
/// and the size of a workgroup are not among them.
fn free_constants(facts: &Facts) -> Vec<(u32, Scalar)> {
    let derived = |id: Id| {
        let constants = facts.real_users(id).filter(|user| user.op().is_constant());
        constants.filter_map(Inst::result)
    };
    let is_free = |id: Id| {
        let takes_any = |user: &Inst| {
            user.op().is_constant()
                || facts.function_of(user).is_some() && facts.takes_any_value(user, id)
        };
        !facts.is_decorated(id, Decoration::BuiltIn)
            && facts.users(id).all(|user| user.execution_mode().is_none())
            && facts.real_users(id).all(takes_any)
    };
    let mut by_id = BTreeMap::new();
    for (id, constant) in facts.specialization_constants() {
        let mut ty = facts.result_type(constant).and_then(Scalar::computable);
        let all = reachable(constant.result(), derived);
        if !all.into_iter().all(is_free) || by_id.get(&id).is_some_and(|other| *other != ty) {
            ty = None;
        }
        by_id.insert(id, ty);
    }
    Vec::from_iter(by_id.into_iter().filter_map(|(id, ty)| Some((id, ty?))))
}
