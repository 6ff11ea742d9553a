//! What each stage does around its shader: which invocations there are, what their inputs are, and
//! where their outputs go. It matches what `vulkan::run` has a device do.

use spirv::{BuiltIn, Decoration, ExecutionMode, StorageClass};

use super::budget::{ACCESS_WORK, ENTRY_BYTES, FLOAT_WORK, copy_steps};
use super::buffer::Written;
use super::fault::{Excess, Halt, Stop};
use super::machine::{Invocation, Machine, State, split};
use super::races::Who;
use super::step::{Action, Step};
use super::subgroups::{lane_words, lanes_below};
use super::texels::narrow;
use super::types::MAX_CELLS;
use crate::ir::Id;
use crate::reflect::{DEPTH, LOCATION_BYTES, Slot, Stage, attribute_name, color_name};
use crate::semantics::{Cause, Doubt, Format, Interval, Number, Scalar, Value};

/// The most registers of all invocations of a workgroup together.
const MAX_GROUP_CELLS: usize = 8 * MAX_CELLS;
/// How far an interpolated input may be off. Vulkan states no bound; inputs are from 0 to about 2.
const INTERPOLATION_ERROR: f64 = 1.0 / 131_072.0;

/// A scalar or a vector among the inputs or outputs.
struct Port {
    /// Its first cell among the registers.
    start: usize,
    slot: Slot,
    /// Where it comes from or goes to, if that is a resource.
    resource: Option<usize>,
    is_flat: bool,
}

/// A built-in variable, or member of a block.
struct BuiltInPort {
    built_in: BuiltIn,
    cells: std::ops::Range<usize>,
}

struct Interface {
    inputs: Vec<Port>,
    outputs: Vec<Port>,
    built_in_inputs: Vec<BuiltInPort>,
    built_in_outputs: Vec<BuiltInPort>,
    workgroup_size: [u32; 3],
}

impl Machine<'_> {
    pub fn run_stage(&mut self) -> Result<(), Stop> {
        let interface = self.interface()?;
        let product = |sizes: [u32; 3]| {
            sizes
                .into_iter()
                .map(u64::from)
                .fold(1, u64::saturating_mul)
        };
        let stage = self.program.shader.stage;
        let (groups, group_size) = match stage {
            Stage::Fragment => (u64::from(self.inputs.size.div_ceil(2)).pow(2), 4),
            Stage::Vertex => (self.inputs.vertex_count().into(), 1),
            _ => (
                product(self.inputs.groups),
                product(interface.workgroup_size) as usize,
            ),
        };
        if group_size == 0 {
            return Err(Stop::NotSupported("a shader with no workgroup size".into()));
        }
        if group_size.saturating_mul(self.program.cell_count) > MAX_GROUP_CELLS {
            return Err(Stop::NotSupported(format!(
                "a workgroup of {group_size} such invocations"
            )));
        }
        let sample = self.inputs.sample().filter(|_| self.program.is_sampled);
        let groups = sample.as_ref().map_or(groups, |it| it.len() as u64);
        let group_work = self.admit(&interface, groups, group_size)?;
        let mut group = vec![self.new_invocation()?; group_size];
        let mut was_shared_unspecified = false;
        for turn in 0..groups {
            let number = sample.as_ref().map_or(turn, |it| it[turn as usize]);
            self.group = number;
            self.spend(group_work)?;
            if stage == Stage::Compute {
                self.start_workgroup();
            }
            for (index, invocation) in (0..).zip(&mut group) {
                let who = Who {
                    group: number,
                    index,
                };
                self.start(invocation, who, &interface)?;
            }
            self.run_group(&mut group)?;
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

    fn resource_named(&self, name: &str) -> Option<usize> {
        self.resources
            .iter()
            .position(|resource| resource.name == name)
    }

    fn interface(&self) -> Result<Interface, Stop> {
        let (program, shader) = (self.program, self.program.shader);
        let port = |variable: Id, slot: Slot, name: String| {
            let (_, cells) = program.locals.get(&variable)?;
            let ty = program.facts.variable_type(program.facts.def(variable)?)?;
            let start = cells.start + program.types.offset_of(ty, slot.path.iter().copied())?;
            (start + slot.count as usize <= cells.end).then(|| Port {
                is_flat: self.is_flat(variable, &slot),
                start,
                slot,
                resource: self.resource_named(&name),
            })
        };
        let ports = |varyings: Vec<crate::reflect::Varying>, name: fn(u32) -> String| {
            let mut ports = Vec::new();
            for varying in varyings {
                for slot in varying.slots() {
                    let name = name(slot.location);
                    ports.extend(port(varying.id, slot, name));
                }
            }
            ports
        };
        if shader.variables().any(|variable| {
            [Decoration::PerVertexKHR, Decoration::ExplicitInterpAMD]
                .into_iter()
                .any(|mark| program.facts.is_decorated(variable.id, mark))
        }) {
            return Err(Stop::NotSupported(
                "inputs with a value for each vertex".into(),
            ));
        }
        let outputs = match shader.stage {
            Stage::Vertex => (shader.vertex_outputs()?.into_iter())
                .filter_map(|output| port(output.variable, output.slot, output.name))
                .collect(),
            _ => ports(shader.outputs()?, color_name),
        };
        Ok(Interface {
            inputs: ports(shader.inputs()?, attribute_name),
            outputs,
            built_in_inputs: self.built_ins(StorageClass::Input)?,
            built_in_outputs: self.built_ins(StorageClass::Output)?,
            workgroup_size: self.workgroup_size(),
        })
    }

    fn built_ins(&self, class: StorageClass) -> Result<Vec<BuiltInPort>, Stop> {
        let (program, mut ports) = (self.program, Vec::new());
        let variables = program.shader.variables();
        for variable in variables.filter(|variable| variable.class == class) {
            let Some((_, cells)) = program.locals.get(&variable.id) else {
                continue;
            };
            let source = &program.shader.source;
            let number = source.decoration(variable.id, None, Decoration::BuiltIn);
            match number.map(BuiltIn::from_u32) {
                Some(Some(built_in)) => ports.push(BuiltInPort {
                    built_in,
                    cells: cells.clone(),
                }),
                Some(None) => return Err(Stop::NotSupported("an unknown built-in".into())),
                None if class == StorageClass::Input
                    && program.facts.is_decorated(variable.ty, Decoration::BuiltIn) =>
                {
                    return Err(Stop::NotSupported("a block of built-in inputs".into()));
                }
                None => {}
            }
        }
        Ok(ports)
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
                self.shared[cells.clone()].fill(Value::Exact(0));
            }
        }
    }

    /// The registers are not cleared: each is written before it is read.
    fn start(&self, own: &mut Invocation, who: Who, interface: &Interface) -> Result<(), Stop> {
        let is_fragment = self.program.shader.stage == Stage::Fragment;
        own.who = who;
        own.next = self.program.start;
        own.frames.clear();
        own.state = State::Running;
        own.clock = Default::default();
        own.steps = 0;
        own.is_helper = is_fragment && self.pixel(who).iter().any(|&at| at >= self.inputs.size);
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
        let ty = port.slot.scalar.as_word();
        let component = (port.slot.component + component) as usize;
        let offset = who.group as usize * LOCATION_BYTES + 4 * component;
        let bits = ty.read_bits(&self.resources[resource].bytes[offset..]);
        narrow(Number::new(Value::Exact(bits), ty), port.slot.scalar, false)
    }

    fn is_flat(&self, variable: Id, slot: &Slot) -> bool {
        let (source, facts) = (&self.program.shader.source, self.program.facts);
        let is_flat = |id, member| source.decoration(id, member, Decoration::Flat).is_some();
        let mut ty = facts.def(variable).and_then(|def| facts.variable_type(def));
        for &index in &slot.path {
            if ty.is_some_and(|ty| is_flat(ty, Some(index))) {
                return true;
            }
            ty = ty.and_then(|ty| facts.def(ty)?.part_type(index));
        }
        is_flat(variable, None)
    }

    /// A flat input has the value of the first vertex, which is in the top left corner.
    fn interpolated(&self, port: &Port, component: u32, who: Who) -> Value {
        let ((axis, scale, start), ty) = (port.slot.gradient(component), port.slot.scalar);
        let mut range = Interval::point(start.into());
        if !ty.is_float() {
            return Value::Exact(ty.encode(start.into()));
        }
        if !port.is_flat {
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
    /// No input grows by more than 1 across the image.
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
        if own.is_helper || own.state == State::Killed {
            return;
        }
        let shader = self.program.shader;
        let built_in = |wanted| {
            let mut ports = interface.built_in_outputs.iter();
            let port = ports.find(|port| port.built_in == wanted)?;
            own.registers[port.cells.clone()].first().copied()
        };
        let coverage = built_in(BuiltIn::SampleMask).map_or(Ok(1), Value::bits);
        let is_lost = own.state == State::Lost || coverage.is_err();
        if !is_lost && coverage.is_ok_and(|mask| mask & 1 == 0) {
            return;
        }
        let record = match shader.stage {
            Stage::Vertex => own.who.group as usize,
            _ => {
                let [x, y] = self.pixel(own.who).map(|at| at as usize);
                y * self.inputs.size as usize + x
            }
        };
        for port in &interface.outputs {
            let Some(resource) = port.resource else {
                continue;
            };
            let (slot, wide) = (&port.slot, port.slot.scalar.as_word());
            for component in (0..slot.count).take_while(|at| slot.component.saturating_add(*at) < 4)
            {
                let mut value = own.registers[port.start + component as usize];
                // The next stage need not read what a vertex shader leaves unwritten.
                if is_lost || shader.stage == Stage::Vertex && value == Cause::NeverWritten.into() {
                    value = Value::UNSPECIFIED;
                }
                let number =
                    Number::new(narrow(Number::new(value, slot.scalar), wide, false), wide);
                let offset = record * LOCATION_BYTES + 4 * (slot.component + component) as usize;
                self.emit(resource, offset, number, own.who);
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
            self.emit(resource, 4 * record, depth, own.who);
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
