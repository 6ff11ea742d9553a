//! Cooperative matrices, which the invocations of a subgroup hold together.
//!
//! Each invocation has some of the elements, as if in a vector, so all that works element by element
//! needs nothing here. A load, a store or a product waits for the whole subgroup, gathers each matrix
//! row by row, and deals the result out again. The first invocation does the accesses to memory.

use spirv::{CooperativeMatrixLayout, CooperativeMatrixOperands, Op};

use super::budget::FLOAT_WORK;
use super::fault::{Fault, Halt};
use super::machine::{Invocation, Machine, State};
use super::objects::Object;
use super::step::{Register, Step};
use super::types::{Matrix, Node};
use crate::ir::{Id, Word};
use crate::semantics::{
    Cause, Doubt, Format, Interval, Number, Pointer, Scalar, Value, bit_cast, mask, sign_extend,
};

/// Where a matrix is in memory: in *lines*, which are its rows or its columns.
struct Lines {
    /// For each line, a pointer to each number that holds a part of it.
    pointers: Vec<Vec<Value>>,
    /// The type of those numbers, which need not be that of the elements.
    scalar: Scalar,
    are_rows: bool,
}

impl Lines {
    /// The place of an element among those of the matrix, row by row.
    fn element(&self, matrix: Matrix, line: usize, along: usize) -> usize {
        if self.are_rows {
            line * matrix.columns + along
        } else {
            along * matrix.columns + line
        }
    }
}

impl Machine<'_> {
    /// The result for each active invocation.
    pub fn cooperate(
        &mut self,
        group: &mut [Invocation],
        active: &[usize],
        step: &Step,
    ) -> Result<Vec<Vec<Value>>, Halt> {
        let size = self.options.subgroup_size as usize;
        if !self.has_known_subgroups() || !group.len().is_multiple_of(size) {
            return Err(Halt::not_supported(format!(
                "cooperative matrices in a workgroup whose rows do not fill subgroups of {size} (try --subgroup-size)"
            )));
        }
        let mut results = Vec::new();
        for members in active.chunk_by(|a, b| a / size == b / size) {
            let lanes = &mut group[members[0] / size * size..][..size];
            if lanes.iter().any(|lane| lane.state == State::Lost) {
                return Err(Halt::Lost);
            }
            if members.len() < size {
                return Err(Halt::Fault(
                    Fault::Operation(Cause::InactiveInvocation),
                    None,
                ));
            }
            let elements = match step.inst.op() {
                Op::CooperativeMatrixLoadKHR => self.load_matrix(lanes, step)?,
                Op::CooperativeMatrixMulAddKHR => self.multiply_and_add(lanes, step)?,
                _ => {
                    self.store_matrix(lanes, step)?;
                    results.resize(results.len() + size, Vec::new());
                    continue;
                }
            };
            let distribution = self.program.types.distribution;
            for lane in 0..size {
                let held = distribution.held_by(lane, elements.len());
                results.push(held.map(|element| elements[element]).collect());
            }
        }
        Ok(results)
    }

    fn matrix_type(&self, value: Option<Id>) -> Result<Matrix, Halt> {
        let ty = value.and_then(|value| self.program.facts.type_of(value));
        let matrix = ty.and_then(|ty| self.program.types.matrices.get(&ty));
        matrix.copied().ok_or(Halt::INSTRUCTION)
    }

    /// The elements of an operand, row by row.
    fn gather(
        &self,
        lanes: &[Invocation],
        step: &Step,
        index: usize,
    ) -> Result<(Matrix, Vec<Value>), Halt> {
        let matrix = self.matrix_type(step.inst.arg_ids().nth(index))?;
        let mut elements: Vec<Option<Value>> = vec![None; matrix.count()];
        for (lane, own) in lanes.iter().enumerate() {
            let held = self
                .program
                .types
                .distribution
                .held_by(lane, matrix.count());
            for (element, copy) in held.zip(own.operand(step.operand(index)?).numbers()) {
                elements[element] = Some(copy.either(elements[element].unwrap_or(copy.value)));
            }
        }
        let elements = elements.into_iter().collect::<Option<_>>();
        Ok((matrix, elements.ok_or(Halt::INSTRUCTION)?))
    }

    /// The operands are the pointer first, and the layout and the stride from `layout_operand` on.
    fn lines(
        &mut self,
        lanes: &[Invocation],
        step: &Step,
        matrix: Matrix,
        layout_operand: usize,
    ) -> Result<Lines, Halt> {
        let (program, first) = (self.program, &lanes[0]);
        let is_uniform = |register: Register| {
            let mut others = lanes.iter();
            others.all(|other| other.values(register) == first.values(register))
        };
        if !is_uniform(step.operand(0)?) || !is_uniform(step.operand(layout_operand + 1)?) {
            return Err(Halt::Fault(Fault::Operation(Cause::NotUniform), None));
        }
        let (are_rows, count, length) =
            match CooperativeMatrixLayout::from_u32(first.known(step, layout_operand)? as u32) {
                Some(CooperativeMatrixLayout::RowMajorKHR) => (true, matrix.rows, matrix.columns),
                Some(CooperativeMatrixLayout::ColumnMajorKHR) => {
                    (false, matrix.columns, matrix.rows)
                }
                _ => return Err(Halt::INSTRUCTION),
            };
        let stride = first.scalar(step, layout_operand + 1)?.value.bits();
        let stride = stride.map_err(|doubt| Halt::needing(doubt, "an access"))?;

        // The stride counts pointees, which are numbers or vectors.
        let pointer_type = step
            .inst
            .arg_ids()
            .next()
            .and_then(|id| program.facts.type_def(id));
        let pointee = pointer_type.and_then(|ty| program.types.get(ty.pointee()?));
        let pointee = pointee.ok_or(Halt::INSTRUCTION)?.shape;
        let line_bits = length * matrix.scalar.bits as usize;
        if pointee.scalar == Scalar::BOOL || !line_bits.is_multiple_of(pointee.scalar.bits as usize)
        {
            return Err(Halt::INSTRUCTION);
        }
        let start = self.target(first.scalar(step, 0)?.value)?;
        let layout = match *program.types.node(start.layout) {
            Node::Repeat { element, .. } => element,
            _ => start.layout,
        };
        let unit = match program.objects.get(start) {
            Some(Object::Resource(_)) => pointee.scalar.bytes() as u128,
            _ => 1,
        };
        let pointer = |line: usize, index: usize| {
            let numbers = line as u128 * u128::from(stride) * pointee.count as u128 + index as u128;
            let moved = |offset: u32| {
                u32::try_from(u128::from(offset) + numbers * unit).unwrap_or(u32::MAX)
            };
            let offset = start.offset.map(moved);
            Value::Pointer(Pointer {
                offset,
                layout,
                ..start
            })
        };
        let numbers = 0..line_bits / pointee.scalar.bits as usize;
        let line = |line| numbers.clone().map(|index| pointer(line, index)).collect();
        Ok(Lines {
            pointers: (0..count).map(line).collect(),
            scalar: pointee.scalar,
            are_rows,
        })
    }

    fn load_matrix(&mut self, lanes: &[Invocation], step: &Step) -> Result<Vec<Value>, Halt> {
        let matrix = self.matrix_type(step.inst.result())?;
        let lines = self.lines(lanes, step, matrix, 1)?;
        let mut elements = vec![Value::UNSPECIFIED; matrix.count()];
        for (line, pointers) in lines.pointers.iter().enumerate() {
            let mut numbers = Vec::new();
            for &pointer in pointers {
                self.load(&lanes[0], pointer, 1, &mut numbers)?;
            }
            let values = bit_cast(&numbers, lines.scalar, matrix.scalar);
            for (along, value) in values.into_iter().enumerate() {
                elements[lines.element(matrix, line, along)] = value;
            }
        }
        Ok(elements)
    }

    fn store_matrix(&mut self, lanes: &mut [Invocation], step: &Step) -> Result<(), Halt> {
        let (matrix, elements) = self.gather(lanes, step, 1)?;
        let lines = self.lines(lanes, step, matrix, 2)?;
        let length = matrix.count() / lines.pointers.len();
        for (line, pointers) in lines.pointers.iter().enumerate() {
            let values = (0..length).map(|along| elements[lines.element(matrix, line, along)]);
            let numbers = bit_cast(&Vec::from_iter(values), matrix.scalar, lines.scalar);
            for (&pointer, number) in pointers.iter().zip(numbers) {
                self.store(&mut lanes[0], pointer, &[number])?;
            }
        }
        Ok(())
    }

    fn multiply_and_add(&mut self, lanes: &[Invocation], step: &Step) -> Result<Vec<Value>, Halt> {
        let result = self.matrix_type(step.inst.result())?;
        let (a, left) = self.gather(lanes, step, 0)?;
        let (b, right) = self.gather(lanes, step, 1)?;
        let (c, addends) = self.gather(lanes, step, 2)?;
        let fits = a.columns == b.rows
            && [a.rows, c.rows] == [result.rows; 2]
            && [b.columns, c.columns] == [result.columns; 2]
            && [a, b, c]
                .iter()
                .all(|it| it.scalar.is_float() == result.scalar.is_float());
        if !fits {
            return Err(Halt::INSTRUCTION);
        }
        self.spend(FLOAT_WORK * (result.count() * a.columns) as u64)?;
        let flags = match step.inst.args().get(3) {
            Some(&Word::Enum(_, flags)) => CooperativeMatrixOperands::from_bits_retain(flags),
            _ => CooperativeMatrixOperands::empty(),
        };
        let mut elements = Vec::new();
        for (index, &addend) in addends.iter().enumerate() {
            let (row, column) = (index / result.columns, index % result.columns);
            let pair = |k: usize| {
                let x = Number::new(left[row * a.columns + k], a.scalar);
                [x, Number::new(right[k * b.columns + column], b.scalar)]
            };
            let pairs = Vec::from_iter((0..a.columns).map(pair));
            let addend = Number::new(addend, c.scalar);
            let all = pairs.iter().flatten().chain([&addend]);
            elements.push(match Doubt::among(all.map(|number| number.value)) {
                Err(doubt) => doubt.into(),
                Ok(()) if result.scalar.is_float() => {
                    Value::float(float_element(&pairs, addend, result.scalar), result.scalar)
                }
                Ok(()) => Value::from_bits(integer_element(&pairs, addend, result.scalar, flags)),
            });
        }
        Ok(elements)
    }
}

/// Vulkan leaves the order and the precision open. The latter is taken to be at least the result's.
fn float_element(pairs: &[[Number; 2]], addend: Number, ty: Scalar) -> Result<Interval, Doubt> {
    let format = Format::of(ty);
    let read = |number: Number| {
        let range = Format::of(number.ty).operand(number.settled())?;
        format.round(Interval::new(range.low, range.high))
    };
    let mut terms = vec![format.operand(addend)?];
    for &[x, y] in pairs {
        terms.push(format.multiply(read(x)?, read(y)?)?);
    }
    format.sum(&terms)
}

fn integer_element(
    pairs: &[[Number; 2]],
    addend: Number,
    ty: Scalar,
    flags: CooperativeMatrixOperands,
) -> Result<u64, Doubt> {
    use CooperativeMatrixOperands as Flag;
    let read = |number: Number, signed: Flag| -> Result<i128, Doubt> {
        let bits = number.value.bits()?;
        Ok(if flags.contains(signed) {
            sign_extend(bits, number.ty.bits).into()
        } else {
            bits.into()
        })
    };
    let mut product = 0i128;
    for &[x, y] in pairs {
        let x = read(x, Flag::MATRIX_A_SIGNED_COMPONENTS_KHR)?;
        product =
            product.wrapping_add(x.wrapping_mul(read(y, Flag::MATRIX_B_SIGNED_COMPONENTS_KHR)?));
    }
    let mut sum = product.wrapping_add(read(addend, Flag::MATRIX_C_SIGNED_COMPONENTS_KHR)?);
    if flags.contains(Flag::SATURATING_ACCUMULATION_KHR) {
        let least = if flags.contains(Flag::MATRIX_RESULT_SIGNED_COMPONENTS_KHR) {
            -1 << (ty.bits - 1)
        } else {
            0
        };
        let greatest = least + i128::from(mask(ty.bits));
        // Only the last addition saturates.
        if !(least..=greatest).contains(&product) {
            return Err(Cause::Overflow.into());
        }
        sum = sum.clamp(least, greatest);
    }
    Ok(sum as u64 & mask(ty.bits))
}
