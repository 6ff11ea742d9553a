//! What each stage does around its shader: which invocations there are, what their inputs are, and
//! where their outputs go. It matches what `vulkan::run` has a device do.

use spirv::{BuiltIn, ExecutionMode};

use super::budget::{ACCESS_WORK, ENTRY_BYTES, FLOAT_WORK, copy_steps};
use super::buffer::Written;
use super::fault::{Excess, Halt, Stop};
use super::machine::{Invocation, Machine, State, split};
use super::ports::{BuiltInPort, Interface, Port};
use super::races::Who;
use super::scene::Role;
use super::step::{Action, Step};
use super::subgroups::{lane_words, lanes_below};
use super::texels::{decode, encode, missing_components, narrow};
use super::types::MAX_CELLS;
use crate::reflect::{DEPTH, Stage, Texel};
use crate::semantics::{Cause, Doubt, Format, Interval, Number, Scalar, Value};

/// The most registers of all invocations of a workgroup together.
const MAX_GROUP_CELLS: usize = 8 * MAX_CELLS;
/// How far an interpolated input may be off. Vulkan states no bound; inputs are from 0 to about 2.
const INTERPOLATION_ERROR: f64 = 1.0 / 131_072.0;

impl<'a> Machine<'a> {
    pub fn run_stage(&mut self) -> Result<(), Stop> {
        let interface = self.interface()?;
        let stage = self.program.shader.stage;
        let group_size = match stage {
            Stage::Fragment => 4,
            Stage::Vertex => 1,
            _ => (interface.workgroup_size.into_iter()).fold(1, |product: usize, size| {
                product.saturating_mul(size as usize)
            }),
        };
        if group_size == 0 {
            return Err(Stop::NotSupported("a shader with no workgroup size".into()));
        }
        if group_size.saturating_mul(self.program.cell_count) > MAX_GROUP_CELLS {
            return Err(Stop::NotSupported(format!(
                "a workgroup of {group_size} such invocations"
            )));
        }
        let (groups, numbers) = self.turns();
        let group_work = self.admit(&interface, groups, group_size)?;
        let mut group = vec![self.new_invocation()?; group_size];
        let (mut was_shared_unspecified, mut is_repeatable) = (false, false);
        for number in numbers {
            self.group = number;
            if !self.choose_quad()? {
                continue;
            }
            self.spend(group_work)?;
            if stage == Stage::Compute {
                self.start_workgroup();
            }
            for (index, invocation) in (0..).zip(&mut group) {
                invocation.who = Who {
                    group: number,
                    index,
                };
            }
            if !is_repeatable {
                self.has_read_input = false;
                for invocation in &mut group {
                    self.start(invocation, &interface)?;
                }
                self.run_group(&mut group)?;
                is_repeatable = self.stands_for_all_quads();
            }
            for invocation in &group {
                self.collect(invocation, &interface);
            }
            was_shared_unspecified |= self.is_shared_unspecified;
        }
        if groups > 1 || group_size > 1 {
            self.contend_unspecified(was_shared_unspecified);
        }
        Ok(())
    }

    /// How many workgroups, quads or vertices run, and their numbers. With a scene, a quad has a turn
    /// for each triangle, and counts once.
    fn turns(&self) -> (u64, Box<dyn Iterator<Item = u64> + 'a>) {
        let shader = self.program.shader;
        let (all, mut chosen) = (shader.groups(self.inputs), shader.sample(self.inputs));
        if shader.stage == Stage::Vertex && self.inputs.draw().is_some() {
            let drawn = std::collections::BTreeSet::from_iter(shader.indices(self.inputs));
            chosen = Some(drawn.into_iter().map(u64::from).collect());
        }
        let count = chosen.as_ref().map_or(all, |chosen| chosen.len() as u64);
        let numbers: Box<dyn Iterator<Item = u64>> = match (self.scene, chosen) {
            (None, None) => Box::new(0..all),
            (None, Some(chosen)) => Box::new(chosen.into_iter()),
            (Some(scene), None) => Box::new(scene.quad_numbers()),
            (Some(scene), Some(chosen)) => Box::new(
                scene
                    .quad_numbers()
                    .filter(move |it| chosen.binary_search(&(it % all)).is_ok()),
            ),
        };
        (count, numbers)
    }

    /// Finds the quad of the current group, if there is a scene. Returns whether anything runs.
    fn choose_quad(&mut self) -> Result<bool, Excess> {
        let Some(scene) = self.scene else {
            return Ok(true);
        };
        self.spend(8 * FLOAT_WORK)?;
        let group = self.group;
        let quad = scene.quad(
            group,
            [0, 1, 2, 3].map(|index| self.pixel(Who { group, index })),
        );
        self.quad = Some(quad);
        if quad.roles.contains(&Role::InDoubt) {
            for index in (0..self.resources.len()).filter(|&at| self.program.is_written[at]) {
                self.unfollowed.insert(group);
                self.spoil(index);
            }
        }
        Ok(quad.roles != [Role::Helper; 4])
    }

    /// A quad that has read no input, and can write only its outputs, gives what every other would.
    fn stands_for_all_quads(&self) -> bool {
        self.quad.is_some_and(|quad| quad.roles == [Role::Drawn; 4])
            && !self.has_read_input
            && !self.program.is_written.contains(&true)
            && self.unfollowed.is_empty()
            && self.unsure_of_traps.is_empty()
            && self.trace.is_none()
    }

    fn role(&self, who: Who) -> Role {
        if let Some(quad) = self.quad {
            return quad.roles[who.index as usize];
        }
        let ([x, y], [width, height]) = (self.pixel(who), self.inputs.extent());
        if self.program.shader.stage == Stage::Fragment && (x >= width || y >= height) {
            Role::Helper
        } else {
            Role::Drawn
        }
    }

    /// Refuses a run that cannot fit in the budget even if its shader does nothing. Returns the work
    /// of starting a group and collecting its outputs.
    fn admit(
        &mut self,
        interface: &Interface,
        groups: u64,
        group_size: usize,
    ) -> Result<u64, Excess> {
        let numbers = |ports: &[Port]| {
            ports
                .iter()
                .map(|port| u64::from(port.slot.count))
                .sum::<u64>()
        };
        let (inputs, outputs) = (numbers(&interface.inputs), numbers(&interface.outputs));
        let built_ins = interface.built_in_inputs.len() as u64;
        let each = FLOAT_WORK * (1 + inputs + 2 * built_ins) + 3 * ACCESS_WORK * outputs;
        let shared_cells = self.program.objects.shared_cells;
        let group_work = each * group_size as u64 + copy_steps(shared_cells);

        let cells = group_size * self.program.cell_count + shared_cells;
        self.fixed_bytes = cells * size_of::<Value>();
        // Real data is not copied.
        for resource in self.resources.iter().filter(|it| it.home.is_none()) {
            // A device's output is a second copy.
            let copies = if resource.is_output { 2 } else { 1 };
            self.fixed_bytes += copies * resource.bytes.len();
        }
        let emitted = (outputs as usize * group_size).saturating_mul(groups as usize);
        let bytes = emitted
            .saturating_mul(ENTRY_BYTES)
            .saturating_add(self.fixed_bytes);
        self.budget
            .check(bytes, group_work.saturating_mul(groups))?;
        Ok(group_work)
    }

    fn start_workgroup(&mut self) {
        let program = self.program;
        self.descriptor_choices.clear();
        self.is_shared_unspecified = false;
        self.shared = vec![Cause::NeverWritten.into(); program.objects.shared_cells];
        // A `Workgroup` variable can only start as zeros.
        for step in program.steps[program.start..]
            .iter()
            .take_while(|step| step.inst.is_variable())
        {
            if let Action::Variable(pointer, _) = step.action
                && let Some(super::objects::Object::Shared(cells)) = program.objects.get(pointer)
                && step.inst.initializer().is_some()
            {
                let places = self.shared_places(cells, pointer.layout, 0, cells.len());
                for cell in places.into_iter().flatten() {
                    self.shared[cell] = Value::Exact(0);
                }
            }
        }
    }

    /// The registers are not cleared: each is written before it is read.
    fn start(&self, own: &mut Invocation, interface: &Interface) -> Result<(), Stop> {
        let who = own.who;
        own.next = self.program.start;
        own.frames.clear();
        own.state = State::Running;
        own.clock = Default::default();
        own.steps = 0;
        own.is_helper = self.role(who) != Role::Drawn;
        for port in &interface.inputs {
            for component in 0..port.slot.count {
                own.registers[port.start + component as usize] = match port.resource {
                    Some(resource) => self.attribute(port, resource, component, who),
                    None => self.interpolated(port, component, who),
                };
            }
        }
        for BuiltInPort { built_in, cells } in &interface.built_in_inputs {
            let values = self.built_in(*built_in, own, interface, cells.len());
            let values = values.filter(|values| values.len() == cells.len());
            let lacking = || Stop::NotSupported(format!("the built-in {built_in:?}"));
            own.registers[cells.clone()].copy_from_slice(&values.ok_or_else(lacking)?);
        }
        Ok(())
    }

    fn attribute(&self, port: &Port, resource: usize, component: u32, who: Who) -> Value {
        let (resource, ty) = (&self.resources[resource], port.slot.scalar.as_word());
        let texel = resource.attribute.unwrap_or(Texel::wide(ty));
        let component = (port.slot.component + component) as usize;
        let mut value = missing_components(texel, ty)[component];
        if component < texel.channels {
            let offset = who.group as usize * texel.bytes() + texel.channel_offset(component);
            let channel = Value::Exact(texel.scalar.read_bits(&resource.bytes[offset..]));
            value = decode(channel, texel, component, ty);
        }
        narrow(Number::new(value, ty), port.slot.scalar, false)
    }

    /// With no scene, a flat input has the value of the first vertex, which is in the top left corner.
    fn interpolated(&self, port: &Port, component: u32, who: Who) -> Value {
        if let Some((scene, quad)) = self.scene.zip(self.quad) {
            return scene.input(
                quad,
                self.pixel(who),
                &port.slot,
                component,
                port.interpolation,
            );
        }
        let ((axis, scale, start), ty) = (port.slot.gradient(component), port.slot.scalar);
        let mut range = Interval::point(start.into());
        if !ty.is_float() {
            return Value::Exact(ty.encode(start.into()));
        }
        if !port.interpolation.is_flat {
            let across = (f64::from(self.pixel(who)[axis]) + 0.5) / f64::from(self.inputs.size);
            range = Interval::point(range.low + across * f64::from(scale));
            // A half is rounded at each vertex, where it is up to twice as large.
            range = range.widen(if ty.bits == 16 {
                1.0 / 256.0
            } else {
                INTERPOLATION_ERROR
            });
        }
        Value::float(Format::of(ty).round(range), ty)
    }

    /// An input at a sample or an offset may be any of its values that far from the pixel's centre.
    /// No input grows by more than 1 across the image, unless there is a scene.
    pub fn interpolate_nearby(
        &mut self,
        own: &Invocation,
        step: &Step,
        result: &mut Vec<Value>,
    ) -> Result<(), Halt> {
        // A sample lies within the pixel, and a device may snap an offset to sixteenths.
        const LEAST_REACH: f64 = 0.5;
        const GRID: f64 = 1.0 / 16.0;
        let (place, ty) = (own.operand(step.operand(1)?), step.result.shape.scalar);
        let mut reach = Doubt::among(place.values.iter().copied()).map(|()| LEAST_REACH);
        for offset in place.numbers().filter(|number| number.ty.is_float()) {
            reach = reach.and_then(|reach| Ok(reach.max(offset.range()?.magnitude())));
        }
        if self.scene.is_some() {
            reach = reach.and(Err(Doubt::Unspecified));
        }
        self.load(
            own,
            own.scalar(step, 0)?.value,
            step.result.shape.count,
            result,
        )?;
        let pixel = 1.0 / f64::from(self.inputs.size);
        for value in result {
            let range = || {
                Format::of(ty).round(
                    Number::new(*value, ty)
                        .range()?
                        .widen((reach? + GRID) * pixel),
                )
            };
            *value = Value::float(range(), ty);
        }
        Ok(())
    }

    fn built_in(
        &self,
        built_in: BuiltIn,
        own: &Invocation,
        interface: &Interface,
        cells: usize,
    ) -> Option<Vec<Value>> {
        use BuiltIn::*;
        let (who, sizes) = (own.who, interface.workgroup_size);
        let exact = |numbers: &[u64]| {
            numbers
                .iter()
                .map(|&x| Value::Exact(x & 0xffff_ffff))
                .collect()
        };
        let float = |x: f64| Value::Exact(Scalar::F32.encode(x));
        let about = |x: f64| {
            let range = Format::SINGLE.round(Interval::point(x).widen(INTERPOLATION_ERROR));
            Value::float(range, Scalar::F32)
        };
        let (local, group) = (
            split(who.index.into(), sizes),
            split(who.group, self.inputs.groups),
        );
        let size = u64::from(self.options.subgroup_size);
        let lane = (u64::from(who.index) % size) as usize;
        let all_lanes = lanes_below(size as usize);
        match (built_in, self.scene.zip(self.quad)) {
            (FragCoord, Some((scene, quad))) => {
                let pixel = self.pixel(who);
                let centre = pixel.map(|at| float(f64::from(at) + 0.5));
                return Some([centre, scene.depth_and_inverse_w(quad, pixel)].concat());
            }
            (FrontFacing, Some((scene, quad))) => return Some(vec![scene.is_front_facing(quad)]),
            (PrimitiveId, Some((scene, quad))) => return Some(vec![scene.primitive(quad)]),
            (HelperInvocation, _) if !self.has_known_helpers() => {
                return Some(vec![Value::UNSPECIFIED]);
            }
            (SampleMask, Some((_, quad))) if quad.is_shared => {
                return Some(vec![Value::UNSPECIFIED; cells]);
            }
            _ => {}
        }
        Some(match built_in {
            LocalInvocationId => exact(&local),
            LocalInvocationIndex => exact(&[who.index.into()]),
            WorkgroupId => exact(&group),
            NumWorkgroups => exact(&self.inputs.groups.map(u64::from)),
            WorkgroupSize => exact(&sizes.map(u64::from)),
            GlobalInvocationId => {
                exact(&[0, 1, 2].map(|axis| group[axis] * u64::from(sizes[axis]) + local[axis]))
            }
            SubgroupSize => exact(&[size]),
            SubgroupId
            | NumSubgroups
            | SubgroupLocalInvocationId
            | SubgroupEqMask
            | SubgroupLtMask
            | SubgroupLeMask
            | SubgroupGtMask
            | SubgroupGeMask
                if !self.has_known_subgroups() =>
            {
                vec![Value::UNSPECIFIED; cells]
            }
            SubgroupId => exact(&[u64::from(who.index) / size]),
            NumSubgroups => exact(&[sizes.map(u64::from).iter().product::<u64>().div_ceil(size)]),
            SubgroupLocalInvocationId => exact(&[lane as u64]),
            SubgroupEqMask => lane_words(1 << lane),
            SubgroupLtMask => lane_words(lanes_below(lane)),
            SubgroupLeMask => lane_words(lanes_below(lane + 1)),
            SubgroupGtMask => lane_words(all_lanes & !lanes_below(lane + 1)),
            SubgroupGeMask => lane_words(all_lanes & !lanes_below(lane)),
            VertexIndex | VertexId => exact(&[who.group]),
            InstanceIndex | InstanceId | BaseVertex | BaseInstance | DrawIndex | DeviceIndex
            | ViewIndex | PrimitiveId | SampleId | Layer | ViewportIndex | ShadingRateKHR => {
                exact(&[0])
            }
            FragCoord => {
                let [x, y] = self.pixel(who).map(|at| float(f64::from(at) + 0.5));
                vec![x, y, about(0.5), about(1.0)]
            }
            // The triangle is wound clockwise.
            FrontFacing => vec![false.into()],
            HelperInvocation => vec![own.is_helper.into()],
            SamplePosition => vec![float(0.5); 2],
            SampleMask => exact(&[(!own.is_helper).into()]),
            // Nothing before the fragment shader gives these a value.
            PointCoord | ClipDistance | CullDistance => vec![Cause::Undef.into(); cells],
            _ => return None,
        })
    }

    /// Writes the outputs of an invocation that has ended.
    fn collect(&mut self, own: &Invocation, interface: &Interface) {
        let role = self.role(own.who);
        let is_discarded = own.is_helper || own.state == State::Killed;
        if role == Role::Helper || role == Role::Drawn && is_discarded {
            return;
        }
        let shader = self.program.shader;
        let built_in = |wanted| {
            let mut ports = interface.built_in_outputs.iter();
            let port = ports.find(|port| port.built_in == wanted)?;
            own.registers[port.cells.clone()].first().copied()
        };
        let coverage = built_in(BuiltIn::SampleMask).map_or(Ok(1), Value::bits);
        let is_lost = role == Role::InDoubt || own.state == State::Lost || coverage.is_err();
        if !is_lost && coverage.is_ok_and(|mask| mask & 1 == 0) {
            return;
        }
        let record = match shader.stage {
            Stage::Vertex => own.who.group as usize,
            _ => {
                let [x, y] = self.pixel(own.who).map(|at| at as usize);
                y * self.inputs.extent()[0] as usize + x
            }
        };
        for port in &interface.outputs {
            let Some(resource) = port.resource else {
                continue;
            };
            let (slot, wide) = (&port.slot, port.slot.scalar.as_word());
            let texel = self.resources[resource]
                .shape
                .texel()
                .unwrap_or(Texel::wide(wide));
            let start = record * texel.bytes();
            if texel.packing.is_some() {
                self.emit(
                    resource,
                    start,
                    Number::new(Value::UNSPECIFIED, texel.scalar),
                    own.who,
                );
                continue;
            }
            for component in 0..slot.count {
                let channel = slot.component.saturating_add(component) as usize;
                if channel >= texel.channels {
                    break;
                }
                let mut value = own.registers[port.start + component as usize];
                // The next stage need not read what a vertex shader leaves unwritten.
                if is_lost || shader.stage == Stage::Vertex && value == Cause::NeverWritten.into() {
                    value = Value::UNSPECIFIED;
                }
                let value = encode(Number::new(value, slot.scalar), texel, channel);
                let offset = start + texel.channel_offset(channel);
                self.emit(resource, offset, Number::new(value, texel.scalar), own.who);
            }
        }
        if shader.stage == Stage::Fragment
            && let Some(resource) = self.resource_named(DEPTH)
        {
            let depth = built_in(BuiltIn::FragDepth).unwrap_or(Value::UNSPECIFIED);
            let mut depth = Number::new(depth, Scalar::F32);
            let is_outside = depth
                .range()
                .is_ok_and(|range| range != range.clamp(0.0, 1.0));
            if is_lost || is_outside || shader.has_mode(ExecutionMode::EarlyFragmentTests) {
                depth.value = Value::UNSPECIFIED;
            }
            let texel = self.resources[resource]
                .shape
                .texel()
                .unwrap_or(Texel::DEPTH);
            let depth = Number::new(encode(depth, texel, 0), texel.scalar);
            self.emit(resource, texel.bytes() * record, depth, own.who);
        }
    }

    fn emit(&mut self, resource: usize, offset: usize, number: Number, who: Who) {
        let written = Written {
            number,
            who,
            step: None,
            resource: resource as u32,
        };
        self.buffers[resource].write(offset, written);
    }
}
