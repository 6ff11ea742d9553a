//! Pointers: following an access chain, loading and storing.

use super::addresses;
use super::blocks;
use super::budget::{ACCESS_WORK, copy_steps};
use super::buffer::{ADDRESS, Written};
use super::fault::{Fault, Halt};
use super::machine::{Invocation, Machine};
use super::objects::Object;
use super::races::{Access, AccessKind, Location};
use super::step::Step;
use super::types::{Node, NodeId};
use crate::ir::Id;
use crate::reflect::{Alias, Guard};
use crate::semantics::{Cause, Doubt, Number, Pointer, Scalar, Value, sign_extend};

/// An index, if it is in range.
pub fn check_index(index: Number, length: u32) -> Result<u32, Doubt> {
    let index = sign_extend(index.value.bits()?, index.ty.bits);
    match u32::try_from(index) {
        Ok(index) if index < length => Ok(index),
        _ => {
            let index = index.clamp(i32::MIN.into(), i32::MAX.into()) as i32;
            Err(Cause::Index { index, length }.into())
        }
    }
}

fn moved(pointer: Pointer, by: Option<i64>, layout: NodeId) -> Pointer {
    let sum = |(offset, by): (u32, i64)| by.saturating_add(offset.into());
    let offset = pointer.offset.zip(by).map(sum);
    Pointer {
        offset: offset.map(|offset| u32::try_from(offset).unwrap_or(u32::MAX)),
        layout,
        ..pointer
    }
}

pub fn outside() -> Halt {
    Halt::needing(Cause::Address.into(), "an access")
}

/// A number or an address within a pointee.
struct Leaf {
    offset: usize,
    scalar: Scalar,
    /// The type of an address.
    pointer_type: Option<Id>,
}

impl Machine<'_> {
    pub fn follow_chain(
        &mut self,
        own: &Invocation,
        step: &Step,
        stride: Option<u32>,
        may_vary: bool,
    ) -> Result<Value, Halt> {
        let mut pointer = match own.scalar(step, 0)?.value {
            Value::Pointer(pointer) => pointer,
            Value::Doubt(doubt) => return Ok(doubt.into()),
            address if self.is_unlisted(address) => return Ok(address),
            _ => return Ok(Cause::Address.into()),
        };
        for position in 1..step.operands.len() {
            let index = own.scalar(step, position)?;
            if index.value.is_undefined() {
                return Ok(index.value);
            }
            if let (1, Some(stride)) = (position, stride) {
                let index = index
                    .value
                    .bits()
                    .map(|bits| sign_extend(bits, index.ty.bits));
                let by = index.ok().map(|index| index.saturating_mul(stride.into()));
                pointer = moved(pointer, by, pointer.layout);
                continue;
            }
            let is_descriptor = matches!(
                self.program.types.node(pointer.layout),
                Node::Descriptors { .. }
            );
            pointer = match self.part(pointer, index)? {
                Ok(part) => part,
                Err(doubt) => return Ok(doubt.into()),
            };
            if is_descriptor && !may_vary && !self.is_same_for_all(own, position, pointer.object) {
                return Ok(Cause::NotUniform.into());
            }
        }
        Ok(Value::Pointer(pointer))
    }

    fn part(&self, whole: Pointer, index: Number) -> Result<Result<Pointer, Doubt>, Halt> {
        Ok(match *self.program.types.node(whole.layout) {
            Node::Struct(ref members) => {
                let member = index
                    .value
                    .bits()
                    .ok()
                    .and_then(|at| members.get(at as usize));
                let &(offset, layout) = member.ok_or(Halt::INSTRUCTION)?;
                Ok(moved(whole, Some(offset.into()), layout))
            }
            Node::Repeat {
                element,
                stride,
                count,
            } => {
                let length = count.unwrap_or_else(|| self.elements_left(whole, stride));
                match check_index(index, length) {
                    Ok(at) => Ok(moved(
                        whole,
                        Some(i64::from(at) * i64::from(stride)),
                        element,
                    )),
                    Err(Doubt::Unspecified) => Ok(moved(whole, None, element)),
                    Err(undefined) => match self.stray_offset(whole, index, stride) {
                        Some(offset) => Ok(Pointer {
                            offset: offset.ok(),
                            layout: element,
                            ..whole
                        }),
                        None => Err(undefined),
                    },
                }
            }
            Node::Descriptors {
                element,
                stride,
                count,
            } => match check_index(index, count) {
                Ok(at) => Ok(Pointer {
                    object: whole.object.saturating_add(at.saturating_mul(stride)),
                    layout: element,
                    ..whole
                }),
                Err(Doubt::Undefined {
                    cause: Cause::Index { index, length },
                    ..
                }) => Err(Cause::DescriptorIndex { index, length }.into()),
                Err(doubt) => Err(doubt),
            },
            _ => return Err(Halt::INSTRUCTION),
        })
    }

    /// Without `NonUniform`, the invocations of a subgroup that come to one place must choose one
    /// descriptor. Where it is open who shares a subgroup, or each has its own, all must.
    fn is_same_for_all(&mut self, own: &Invocation, position: usize, object: u32) -> bool {
        let mut place: Vec<_> = own.place().collect();
        if let Some(last) = place.last_mut() {
            last.iteration = position as u64;
        }
        let size = self.options.subgroup_size;
        let subgroup = if size > 1 && self.has_known_subgroups() {
            own.who.index / size
        } else {
            0
        };
        own.is_helper
            || *self
                .descriptor_choices
                .entry((subgroup, place))
                .or_insert(object)
                == object
    }

    /// The length of a runtime array. A last element that is cut short counts, and fails when it is
    /// accessed past the end.
    fn elements_left(&self, array: Pointer, stride: u32) -> u32 {
        self.bytes_left(array).div_ceil(stride.max(1))
    }

    fn bytes_left(&self, pointer: Pointer) -> u32 {
        let Some(&Object::Resource(index)) = self.program.objects.get(pointer) else {
            return 0;
        };
        (self.resources[index].bytes.len() as u32).saturating_sub(pointer.offset.unwrap_or(0))
    }

    pub fn array_length(
        &mut self,
        own: &Invocation,
        step: &Step,
        member: u32,
    ) -> Result<Value, Halt> {
        let block = self.target(own.scalar(step, 0)?.value)?;
        let member = Number::new(Value::Exact(member.into()), Scalar::U32);
        let array = self.part(block, member)?.map_err(|_| Halt::INSTRUCTION)?;
        match *self.program.types.node(array.layout) {
            Node::Repeat { stride, .. } => Ok(Value::Exact(
                (self.bytes_left(array) / stride.max(1)).into(),
            )),
            _ => Err(Halt::INSTRUCTION),
        }
    }

    pub fn to_address(&self, own: &Invocation, step: &Step, layout: NodeId) -> Result<Value, Halt> {
        let parts = own.values(step.operand(0)?);
        if let Some(pointer) = addresses::joined(parts) {
            return Ok(Value::Pointer(Pointer { layout, ..pointer }));
        }
        Ok(match *parts {
            [address] if address == Value::Exact(0) || self.is_unlisted(address) => address,
            [Value::Exact(low), Value::Exact(high)] if self.inputs.data.is_some() => {
                Value::Exact(high << 32 | low)
            }
            _ if parts.iter().all(|part| part.bits().is_ok()) => Cause::Address.into(),
            _ => Value::Doubt(
                Doubt::among(parts.iter().copied())
                    .err()
                    .unwrap_or(Doubt::Unspecified),
            ),
        })
    }

    /// Whether it may be a true address, of which real data does not say where it points.
    fn is_unlisted(&self, address: Value) -> bool {
        self.inputs.data.is_some() && matches!(address, Value::Exact(1..))
    }

    /// A pointer that is about to be used.
    pub fn target(&mut self, pointer: Value) -> Result<Pointer, Halt> {
        match pointer {
            Value::Pointer(pointer) => {
                if pointer.offset.is_none() {
                    self.unfollowed.insert(self.group);
                }
                if let Some(Object::Unbound) = self.program.objects.get(pointer) {
                    return Err(Halt::not_supported("a descriptor that is not bound"));
                }
                Ok(pointer)
            }
            Value::Doubt(doubt) => Err(Halt::needing(doubt, "an access")),
            _ if self.is_unlisted(pointer) => {
                Err(Halt::not_supported("an address whose buffer is not known"))
            }
            _ => Err(outside()),
        }
    }

    /// Appends the `count` cells of a pointee to `out`.
    pub fn load(
        &mut self,
        own: &Invocation,
        pointer: Value,
        count: usize,
        out: &mut Vec<Value>,
    ) -> Result<(), Halt> {
        let pointer = self.target(pointer)?;
        let Some(offset) = pointer.offset.map(|offset| offset as usize) else {
            out.resize(count, Value::UNSPECIFIED);
            return Ok(());
        };
        let program = self.program;
        if let Node::Handle { .. } | Node::Descriptors { .. } = program.types.node(pointer.layout) {
            return self.load_handles(pointer, out);
        }
        match program.objects.get(pointer).ok_or_else(outside)? {
            object @ (Object::Local(cells) | Object::Input(cells)) => {
                self.has_read_input |= matches!(object, Object::Input(_));
                let part = own.registers[cells.clone()].get(offset..offset + count);
                out.extend(part.ok_or_else(outside)?);
            }
            Object::Shared(cells) => {
                for cell in self.shared_places(cells, pointer.layout, offset, count)? {
                    self.note_access(own, Location::Shared(cell), AccessKind::Read)?;
                    out.push(self.read_shared(cell));
                }
            }
            &Object::Resource(index) => {
                let leaves = self.leaves(index, pointer.layout, offset, count)?;
                let is_within = leaves.iter().all(|leaf| self.holds(index, leaf));
                for leaf in leaves {
                    let value = if is_within {
                        self.read_resource(own, index, leaf.offset, leaf.scalar)?
                    } else {
                        self.read_past_end(index, leaf.offset)
                    };
                    let layout = leaf.pointer_type.map(|ty| program.types.pointees.get(&ty));
                    out.push(match (value, layout) {
                        (Value::Pointer(address), Some(layout)) => {
                            let layout = *layout.ok_or(Halt::INSTRUCTION)?;
                            Value::Pointer(Pointer { layout, ..address })
                        }
                        _ => value,
                    });
                }
            }
            Object::Sampler | Object::Unbound => return Err(Halt::INSTRUCTION),
        }
        Ok(())
    }

    /// An image or a sampler is the pointer to its descriptor.
    fn load_handles(&self, pointer: Pointer, out: &mut Vec<Value>) -> Result<(), Halt> {
        match *self.program.types.node(pointer.layout) {
            Node::Handle { cells } => {
                out.extend(std::iter::repeat_n(Value::Pointer(pointer), cells))
            }
            Node::Descriptors { count, .. } => {
                for index in 0..count {
                    let index = Number::new(Value::Exact(index.into()), Scalar::U32);
                    let element = self.part(pointer, index)?.map_err(|_| Halt::INSTRUCTION)?;
                    self.load_handles(element, out)?;
                }
            }
            _ => return Err(Halt::INSTRUCTION),
        }
        Ok(())
    }

    pub fn store(
        &mut self,
        own: &mut Invocation,
        pointer: Value,
        values: &[Value],
    ) -> Result<(), Halt> {
        let pointer = self.target(pointer)?;
        let offset = pointer.offset.map(|offset| offset as usize);
        match (
            self.program.objects.get(pointer).ok_or_else(outside)?,
            offset,
        ) {
            (Object::Local(cells), Some(offset)) => {
                let part = own.registers[cells.clone()].get_mut(offset..offset + values.len());
                part.ok_or_else(outside)?.copy_from_slice(values);
            }
            (Object::Local(cells), None) => {
                self.spend(copy_steps(cells.len()))?;
                own.registers[cells.clone()].fill(Value::UNSPECIFIED);
            }
            _ if own.is_helper => {}
            (Object::Shared(cells), Some(offset)) => {
                let places = self.shared_places(cells, pointer.layout, offset, values.len())?;
                for (cell, &value) in places.zip(values) {
                    self.note_access(own, Location::Shared(cell), AccessKind::Write)?;
                    self.shared[cell] = value;
                }
            }
            (Object::Shared(_), None) => self.is_shared_unspecified = true,
            (&Object::Resource(index), Some(offset)) => {
                let leaves = self.leaves(index, pointer.layout, offset, values.len())?;
                let is_within = leaves.iter().all(|leaf| self.holds(index, leaf));
                for (leaf, &value) in leaves.iter().zip(values) {
                    if !self.holds(index, leaf) {
                        self.write_past_end(index);
                        continue;
                    }
                    let value = if is_within { value } else { Value::UNSPECIFIED };
                    self.write_resource(own, index, leaf.offset, Number::new(value, leaf.scalar))?;
                }
            }
            (&Object::Resource(index), None) => self.spoil(index),
            (Object::Input(_) | Object::Sampler | Object::Unbound, _) => {
                return Err(Halt::INSTRUCTION);
            }
        }
        Ok(())
    }

    pub fn copy_memory(&mut self, own: &mut Invocation, step: &Step) -> Result<(), Halt> {
        let program = self.program;
        let target = step.inst.arg_ids().next();
        let ty = target.and_then(|id| program.types.get(program.facts.type_def(id)?.pointee()?));
        let (count, mut values) = (ty.ok_or(Halt::INSTRUCTION)?.shape.count, Vec::new());
        own.steps += copy_steps(count);
        self.spend(copy_steps(count))?;
        self.load(own, own.scalar(step, 1)?.value, count, &mut values)?;
        self.store(own, own.scalar(step, 0)?.value, &values)
    }

    fn note_bytes(
        &mut self,
        own: &Invocation,
        index: usize,
        offset: usize,
        ty: Scalar,
        kind: AccessKind,
    ) -> Result<(), Halt> {
        if !self.program.is_written[index] {
            return Ok(());
        }
        for offset in (offset..offset + ty.bytes()).step_by(self.program.types.granule) {
            self.note_access(own, self.location(index, offset), kind)?;
        }
        Ok(())
    }

    pub fn note_access(
        &mut self,
        own: &Invocation,
        location: Location,
        kind: AccessKind,
    ) -> Result<(), Halt> {
        self.spend(ACCESS_WORK)?;
        if own.is_helper {
            return Ok(());
        }
        let access = Access {
            kind,
            who: own.who,
            time: own.clock.time(location, self.resources),
            step: own.next as u32,
        };
        let Some(other) = self.races.note(location, access) else {
            return Ok(());
        };
        if self.races.has_release && !self.races.contended.is_empty() {
            return Err(Halt::not_supported(
                "accesses that only atomics put in order",
            ));
        }
        let memory = match location {
            Location::Shared(_) => "Workgroup memory".into(),
            Location::Resource { index, offset } => {
                let (resource, offset) = self.resource_at(index, offset);
                format!("byte {offset} of {}", self.resources[resource].name)
            }
        };
        let fault = Fault::Race {
            memory,
            other: self.describe_invocation(other.who),
        };
        Err(Halt::Fault(fault, Some(other.step)))
    }

    /// The places of a pointee's `count` cells among all that are shared.
    pub fn shared_places(
        &self,
        variable: &std::ops::Range<usize>,
        layout: NodeId,
        offset: usize,
        count: usize,
    ) -> Result<impl Iterator<Item = usize> + use<>, Halt> {
        if self.program.objects.block_number_size.is_none() {
            return Ok(shared_cells(variable, offset, count)?.chain(Vec::new()));
        }
        let cells = blocks::cells_of(&self.program.types, layout, offset);
        if cells.iter().any(|cell| !variable.contains(cell)) {
            return Err(outside());
        }
        Ok((0..0).chain(cells))
    }

    pub fn read_shared(&self, cell: usize) -> Value {
        if self.is_shared_unspecified {
            Value::UNSPECIFIED
        } else {
            self.shared[cell]
        }
    }

    /// Reads a number that lies within its resource.
    pub fn read_resource(
        &mut self,
        own: &Invocation,
        index: usize,
        offset: usize,
        ty: Scalar,
    ) -> Result<Value, Halt> {
        self.spend(ACCESS_WORK)?;
        self.note_bytes(own, index, offset, ty, AccessKind::Read)?;
        self.trace_read(index, offset, ty);
        Ok(self.peek(index, offset, ty))
    }

    /// Reads a number, with no test for a race.
    pub fn peek(&self, index: usize, offset: usize, ty: Scalar) -> Value {
        let program = self.program;
        let Alias { memory, start } = program.aliases[index];
        let buffer = &self.buffers[memory];
        let mut writes = buffer.overlapping(start + offset, ty);
        let is_open = if program.is_coherent[index] {
            !writes.any(|it| it.who.group == self.group)
        } else {
            program.restricts_aliases
                && writes.any(|it| it.step.is_some() && it.resource != index as u32)
        };
        // Nothing can give a multisampled image its first contents.
        let is_blank = self.resources[index].shape.is_multisampled()
            && buffer.overlapping(start + offset, ty).next().is_none();
        if is_open || is_blank || self.is_near_overrun(index, offset, ty) {
            return Value::UNSPECIFIED;
        }
        buffer.read(&self.resources[index].bytes[offset..], start + offset, ty)
    }

    pub fn location(&self, index: usize, offset: usize) -> Location {
        let Alias { memory, start } = self.program.aliases[index];
        Location::Resource {
            index: memory,
            offset: start + offset,
        }
    }

    /// The last resource that has this byte of a memory, and the offset there.
    fn resource_at(&self, memory: usize, offset: usize) -> (usize, usize) {
        let mut aliases = self.program.aliases.iter().enumerate().rev();
        let found = aliases.find_map(|(index, alias)| {
            let own = offset.checked_sub(alias.start)?;
            (alias.memory == memory && own < self.resources[index].bytes.len())
                .then_some((index, own))
        });
        found.unwrap_or((memory, offset))
    }

    /// Anything may have been written anywhere in a resource.
    pub fn spoil(&mut self, index: usize) {
        self.buffers[self.program.aliases[index].memory].is_unspecified = true;
    }

    pub fn write_resource(
        &mut self,
        own: &Invocation,
        index: usize,
        offset: usize,
        number: Number,
    ) -> Result<(), Halt> {
        self.spend(ACCESS_WORK)?;
        self.note_bytes(own, index, offset, number.ty, AccessKind::Write)?;
        self.put(own, index, offset, number);
        Ok(())
    }

    /// Writes a number, with no test for a race.
    pub fn put(&mut self, own: &Invocation, index: usize, offset: usize, number: Number) {
        self.last_writer = Some(self.group);
        let written = Written {
            number,
            who: own.who,
            step: Some(own.next as u32),
            resource: index as u32,
        };
        let Alias { memory, start } = self.program.aliases[index];
        self.buffers[memory].write(start + offset, written);
    }

    fn holds(&self, index: usize, leaf: &Leaf) -> bool {
        leaf.offset + leaf.scalar.bytes() <= self.resources[index].bytes.len()
    }

    /// The `count` numbers of a pointee in a resource, which must lie within it unless access is robust.
    fn leaves(
        &self,
        index: usize,
        layout: NodeId,
        offset: usize,
        count: usize,
    ) -> Result<Vec<Leaf>, Halt> {
        let mut leaves = Vec::with_capacity(count);
        self.add_leaves(layout, offset, count, &mut leaves)?;
        for leaf in &leaves {
            let is_allowed = if self.holds(index, leaf) {
                leaf.offset.is_multiple_of(leaf.scalar.bytes())
            } else {
                self.guard(index) != Guard::None
            };
            if !is_allowed {
                return Err(outside());
            }
        }
        Ok(leaves)
    }

    fn add_leaves(
        &self,
        layout: NodeId,
        offset: usize,
        most: usize,
        leaves: &mut Vec<Leaf>,
    ) -> Result<(), Halt> {
        let (scalar, pointer_type) = match *self.program.types.node(layout) {
            Node::Scalar(scalar) => (scalar, None),
            Node::Address(ty) => (ADDRESS, Some(ty)),
            Node::Repeat {
                element,
                stride,
                count: Some(count),
            } if count as usize <= most => {
                let mut starts = (0..count as usize).map(|index| offset + index * stride as usize);
                return starts.try_for_each(|start| self.add_leaves(element, start, most, leaves));
            }
            Node::Struct(ref members) => {
                return members.iter().try_for_each(|&(start, member)| {
                    self.add_leaves(member, offset + start as usize, most, leaves)
                });
            }
            _ => return Err(Halt::INSTRUCTION),
        };
        if leaves.len() == most {
            return Err(Halt::INSTRUCTION);
        }
        leaves.push(Leaf {
            offset,
            scalar,
            pointer_type,
        });
        Ok(())
    }
}

/// The places of some cells of a `Workgroup` variable among all that are shared.
pub fn shared_cells(
    variable: &std::ops::Range<usize>,
    offset: usize,
    count: usize,
) -> Result<std::ops::Range<usize>, Halt> {
    let start = variable.start + offset;
    if start + count > variable.end {
        return Err(outside());
    }
    Ok(start..start + count)
}
