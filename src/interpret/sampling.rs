//! Sampling and gathering, with the nearest texel and coordinates that repeat.
//!
//! A device need only know a coordinate to a sixteenth of a texel. So near the edge of a texel, or
//! with a wide range for a coordinate, the result covers all the texels that it could be.
//! The same goes for the nearest mip level. Where that hangs on the derivatives of the coordinates,
//! the result covers every level.

use std::f64::consts::SQRT_2;
use std::ops::RangeInclusive;

use spirv::{Dim, ImageOperands, Op};

use super::fault::Halt;
use super::images::{View, image_operand, image_operands_from, integers, texel_offset};
use super::machine::{Invocation, Machine};
use super::step::{Register, Step};
use crate::semantics::{Doubt, Format, Interval, Number, Scalar, Value};

const SUBTEXEL: f64 = 1.0 / 16.0;
/// A level of detail has at least four bits of fraction, and may come from a rough logarithm.
const SUBLEVEL: f64 = 1.0 / 8.0;
/// Past this many candidates, a texel is unspecified.
const MAX_TEXELS: usize = 64;
/// Where each component of a gather is, from the first of the four texels.
const GATHERED: [[i64; 2]; 4] = [[0, 1], [1, 1], [1, 0], [0, 0]];

/// The candidates for x, y, z and the layer. They have not been wrapped yet.
type Footprint = [RangeInclusive<i64>; 4];

/// Where an instruction samples.
struct Position {
    /// From 0 to 1 across the image, for each axis.
    coordinates: Vec<Interval>,
    layers: RangeInclusive<i64>,
    /// The depth to compare with.
    reference: Option<Interval>,
}

impl Machine<'_> {
    pub fn sample(
        &mut self,
        own: &Invocation,
        step: &Step,
        view: View,
    ) -> Result<[Value; 4], Halt> {
        let sampler = own
            .values(step.operand(0)?)
            .get(1)
            .ok_or(Halt::INSTRUCTION)?;
        let sampler = self.target(*sampler)?.object as usize;
        let mut comparing = self.program.objects.comparing.iter();
        let compares = comparing.any(|objects| objects.contains(&sampler));
        let located = position(own, step, view)?.and_then(|position| {
            if compares != position.reference.is_some() {
                return Err(Doubt::Unspecified);
            }
            Ok((position, levels(own, step, view)?))
        });
        let (position, levels) = match located {
            Ok(located) => located,
            Err(doubt) => return Ok([doubt.into(); 4]),
        };
        let mut all = None;
        for level in levels {
            let texel = self.sample_level(own, step, view.level(level), &position)?;
            all = Some(covering(all, texel, step.result.shape.scalar));
        }
        Ok(all.unwrap_or([Value::UNSPECIFIED; 4]))
    }

    fn sample_level(
        &mut self,
        own: &Invocation,
        step: &Step,
        view: View,
        position: &Position,
    ) -> Result<[Value; 4], Halt> {
        let reference = position.reference;
        let footprints = match footprints(own, step, view, position) {
            Ok(footprints) => footprints,
            Err(doubt) => return Ok([doubt.into(); 4]),
        };
        let [first, ..] = &footprints[..] else {
            return Err(Halt::INSTRUCTION);
        };
        if footprints.len() == 1 {
            return self.any_texel(own, step, view, first, reference);
        }
        let component = match step.inst.op() {
            Op::ImageGather => own.known(step, 2)? as usize,
            _ => 0,
        };
        let mut gathered = [Value::UNSPECIFIED; 4];
        for (value, footprint) in gathered.iter_mut().zip(&footprints) {
            let texel = self.any_texel(own, step, view, footprint, reference)?;
            *value = *texel.get(component).ok_or(Halt::INSTRUCTION)?;
        }
        Ok(gathered)
    }

    /// What covers every texel of a footprint.
    fn any_texel(
        &mut self,
        own: &Invocation,
        step: &Step,
        view: View,
        footprint: &Footprint,
        reference: Option<Interval>,
    ) -> Result<[Value; 4], Halt> {
        let ty = step.result.shape.scalar;
        let counts = footprint
            .each_ref()
            .map(|range| (range.end() - range.start() + 1) as usize);
        let count = counts.into_iter().fold(1, usize::saturating_mul);
        let mut all = None;
        for mut index in (0..count).filter(|_| count <= MAX_TEXELS).take(MAX_TEXELS) {
            let mut at = [0; 4];
            for axis in 0..4 {
                at[axis] = footprint[axis].start() + (index % counts[axis]) as i64;
                index /= counts[axis];
            }
            for (at, size) in at.iter_mut().zip(view.image.extent) {
                *at = at.rem_euclid(size.into());
            }
            let mut texel = self.read_texel(own, view, at, ty)?;
            if let Some(reference) = reference {
                let passes = Number::new(texel[0], ty)
                    .range()
                    .and_then(|d| reference.is_less(d));
                let shade = |passes: bool| Interval::point(passes.into());
                texel[0] = Value::float(Ok(passes.map_or(Interval::new(0.0, 1.0), shade)), ty);
            }
            all = Some(covering(all, texel, ty));
        }
        Ok(all.unwrap_or([Value::UNSPECIFIED; 4]))
    }
}

/// What covers a texel, and the others so far.
fn covering(others: Option<[Value; 4]>, texel: [Value; 4], ty: Scalar) -> [Value; 4] {
    let others = others.unwrap_or(texel);
    [0, 1, 2, 3].map(|at| Number::new(others[at], ty).either(texel[at]))
}

/// The mip levels that an instruction may take its texels from.
fn levels(own: &Invocation, step: &Step, view: View) -> Result<RangeInclusive<u32>, Doubt> {
    let last = view.image.levels - 1;
    let has = |bit| image_operand(step, bit).is_some();
    let is_gather = matches!(step.inst.op(), Op::ImageGather | Op::ImageDrefGather);
    if last == 0 || is_gather && !has(ImageOperands::LOD) && !has(ImageOperands::BIAS) {
        return Ok(0..=0);
    }
    let mut detail = Ok(Interval::new(0.0, last.into()));
    if let Some(level) = image_operand(step, ImageOperands::LOD) {
        detail = ranges(own, level).and_then(|all| all.first().copied().ok_or(Doubt::Unspecified));
    } else if let Some(&[dx, dy, ..]) = image_operands_from(step, ImageOperands::GRAD)
        && view.image.dim != Dim::DimCube
        && !has(ImageOperands::MIN_LOD)
    {
        detail = detail_of_gradients(own, [dx, dy], view);
    }
    let detail = match detail {
        Err(Doubt::Unspecified) => return Ok(0..=last),
        detail => detail?.widen(SUBLEVEL),
    };
    let nearest = |end: f64| end.round().clamp(0.0, last.into()) as u32;
    Ok(nearest(detail.low)..=nearest(detail.high))
}

fn ranges(own: &Invocation, register: Register) -> Result<Vec<Interval>, Doubt> {
    let operand = own.operand(register);
    Doubt::among(operand.values.iter().copied())?;
    operand.numbers().map(Number::range).collect()
}

/// The level of detail is the logarithm of the longer gradient, in texels. A device may take for a
/// gradient's length anything from its largest component to √2 times the sum of them all.
fn detail_of_gradients(
    own: &Invocation,
    gradients: [Register; 2],
    view: View,
) -> Result<Interval, Doubt> {
    let (mut shortest, mut longest) = (f64::MIN_POSITIVE, f64::MIN_POSITIVE);
    for gradient in gradients {
        let mut sum = 0.0;
        for (part, size) in ranges(own, gradient)?.iter().zip(view.image.extent) {
            shortest = shortest.max(part.abs().low * f64::from(size));
            sum += part.magnitude() * f64::from(size);
        }
        longest = longest.max(SQRT_2 * sum);
    }
    Ok(Interval::new(shortest.log2(), longest.log2()))
}

fn position(own: &Invocation, step: &Step, view: View) -> Result<Result<Position, Doubt>, Halt> {
    use Op::*;
    let (is_projective, compares) = match step.inst.op() {
        ImageSampleProjImplicitLod | ImageSampleProjExplicitLod => (true, false),
        ImageSampleProjDrefImplicitLod | ImageSampleProjDrefExplicitLod => (true, true),
        ImageSampleDrefImplicitLod | ImageSampleDrefExplicitLod | ImageDrefGather => (false, true),
        _ => (false, false),
    };
    let is_cube = view.image.dim == Dim::DimCube;
    let axes = if is_cube { 3 } else { view.axes() };
    let used = axes + usize::from(is_projective || view.image.is_arrayed);
    let mut numbers: Vec<Number> = own.operand(step.operand(1)?).numbers().take(used).collect();
    if numbers.len() < used {
        return Err(Halt::INSTRUCTION);
    }
    if compares {
        numbers.push(own.scalar(step, 2)?);
    }
    let work_out = || {
        Doubt::among(numbers.iter().map(|number| number.value))?;
        let ranges = numbers
            .iter()
            .map(|&number| Format::of(number.ty).operand(number));
        let mut ranges = ranges.collect::<Result<Vec<_>, _>>()?;
        if is_projective {
            let divisor = ranges[axes];
            for range in &mut ranges {
                *range = Format::SINGLE.divide(*range, divisor)?;
            }
        }
        let faces = if is_cube { 6 } else { 1 };
        let mut layers = Interval::ZERO;
        if view.image.is_arrayed {
            let last = f64::from(view.image.layers / faces - 1);
            let nearest = Interval::new(
                (ranges[axes].low - 0.5).ceil(),
                (ranges[axes].high + 0.5).floor(),
            );
            layers = nearest.clamp(0.0, last);
        }
        let mut position = Position {
            coordinates: ranges[..axes].to_vec(),
            layers: layers.low as i64..=layers.high as i64,
            reference: ranges.get(used).copied(),
        };
        if is_cube {
            position.choose_face()?;
        }
        Ok(position)
    };
    Ok(work_out())
}

impl Position {
    /// Turns a direction into a face of the cube and a place on it.
    fn choose_face(&mut self) -> Result<(), Doubt> {
        let direction = [0, 1, 2].map(|axis| self.coordinates[axis]);
        let is_major = |&axis: &usize| {
            let mut others = (0..3).filter(|&other| other != axis);
            others.all(|other| direction[other].magnitude() < direction[axis].abs().low)
        };
        let major = (0..3).find(is_major).ok_or(Doubt::Unspecified)?;
        if self.layers.start() != self.layers.end() {
            return Err(Doubt::Unspecified);
        }
        let ([x, y, z], is_negative) = (direction, direction[major].low < 0.0);
        let across = match (major, is_negative) {
            (0, false) => [z.negated(), y.negated()],
            (0, true) => [z, y.negated()],
            (1, false) => [x, z],
            (1, true) => [x, z.negated()],
            (_, false) => [x, y.negated()],
            (_, true) => [x.negated(), y.negated()],
        };
        self.coordinates.clear();
        for part in across {
            let ratio = Format::SINGLE.divide(part, direction[major].abs())?;
            self.coordinates.push(ratio.map(|ratio| 0.5 * ratio + 0.5));
        }
        let layer = self.layers.start() * 6 + 2 * major as i64 + i64::from(is_negative);
        self.layers = layer..=layer;
        Ok(())
    }
}

/// One footprint for a sample, and four for a gather.
fn footprints(
    own: &Invocation,
    step: &Step,
    view: View,
    position: &Position,
) -> Result<Vec<Footprint>, Doubt> {
    let is_gather = matches!(step.inst.op(), Op::ImageGather | Op::ImageDrefGather);
    let offset = texel_offset(own, step)?;
    let moved = |by: &[i64]| {
        let mut footprint = [0..=0, 0..=0, 0..=0, position.layers.clone()];
        for (axis, coordinate) in position.coordinates.iter().enumerate() {
            let size = f64::from(view.image.extent[axis]);
            let mut texels = coordinate.map(|x| x * size - if is_gather { 0.5 } else { 0.0 });
            // Far from the origin, a float has too few bits left for the texel.
            if texels.magnitude() > 65536.0 {
                return Err(Doubt::Unspecified);
            }
            texels = texels.widen(SUBTEXEL).map(f64::floor);
            let shift = |parts: &[i64]| parts.get(axis).copied().unwrap_or(0);
            let by = shift(by).clamp(-64, 64) + shift(&offset);
            footprint[axis] = texels.low as i64 + by..=texels.high as i64 + by;
            // Past the edge of a face lies another.
            let is_outside = *footprint[axis].start() < 0 || *footprint[axis].end() >= size as i64;
            if view.image.dim == Dim::DimCube && is_outside {
                return Err(Doubt::Unspecified);
            }
        }
        Ok(footprint)
    };
    match image_operand(step, ImageOperands::CONST_OFFSETS) {
        Some(offsets) => integers(own, offsets)?.chunks(2).map(moved).collect(),
        None if is_gather => GATHERED.iter().map(|by| moved(by)).collect(),
        None => Ok(vec![moved(&[])?]),
    }
}
