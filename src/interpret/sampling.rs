//! Sampling and gathering, as a sampler says.
//!
//! A device need only know a coordinate to a sixteenth of a texel. So near the edge of a texel, or
//! with a wide range for a coordinate, the result covers all the texels that it could be.
//! The same goes for the mip level and the filter. Where that hangs on the derivatives of the coordinates,
//! the result covers every level and both filters.

use std::f64::consts::SQRT_2;
use std::ops::RangeInclusive;

use spirv::{Dim, ImageOperands, Op};

use super::fault::Halt;
use super::filtering::{border_colour, filter_error, mix, passes, wrap};
use super::images::{
    Coordinates, View, image_operand, image_operands_from, integers, texel_offset,
};
use super::machine::{Invocation, Machine};
use super::objects::Object;
use super::step::{Register, Step};
use super::texels::constant_texel;
use crate::reflect::Sampler;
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
    sampler: Sampler,
    /// Whether a border is known. That of a sampler with no image is made of floats.
    has_border: bool,
}

/// The mip levels that an instruction may take its texels from.
struct Levels {
    range: RangeInclusive<u32>,
    may_take_nearest: bool,
    may_filter: bool,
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
        let (pointer, ty) = (self.target(*sampler)?, step.result.shape.scalar);
        let objects = &self.program.objects;
        let sampler = objects.samplers.get(&(pointer.object as usize));
        let sampler = *sampler.ok_or(Halt::INSTRUCTION)?;
        let located = position(own, step, view, sampler)?.and_then(|mut position| {
            if sampler.comparison.is_some() != position.reference.is_some() {
                return Err(Doubt::Unspecified);
            }
            position.has_border =
                ty.is_float() || !matches!(objects.get(pointer), Some(Object::Sampler));
            Ok((position, levels(own, step, view, sampler)?))
        });
        let (position, levels) = match located {
            Ok(located) => located,
            Err(doubt) => return Ok([doubt.into(); 4]),
        };
        let mut all = None;
        for level in levels.range.clone().map(|level| view.level(level)) {
            if levels.may_take_nearest {
                all = Some(covering(
                    all,
                    self.sample_level(own, step, level, &position)?,
                    ty,
                ));
            }
            if levels.may_filter {
                all = Some(covering(
                    all,
                    self.filter_level(own, step, level, &position)?,
                    ty,
                ));
            }
        }
        let all = all.unwrap_or([Value::UNSPECIFIED; 4]);
        let may_mix_levels = sampler.mixes_levels && view.image.levels > 1;
        if !levels.may_filter && !may_mix_levels {
            return Ok(all);
        }
        Ok(all.map(|value| {
            let range = Number::new(value, ty).range().and_then(|range| {
                Format::of(ty).round(range.widen(filter_error(view.image.texel, range.magnitude())))
            });
            if ty.is_float() {
                Value::float(range, ty)
            } else {
                Value::UNSPECIFIED
            }
        }))
    }

    fn filter_level(
        &mut self,
        own: &Invocation,
        step: &Step,
        view: View,
        position: &Position,
    ) -> Result<[Value; 4], Halt> {
        let ty = step.result.shape.scalar;
        let located = texel_offset(own, step).and_then(|offset| {
            let place = position.in_texels(view, 0.5, &offset)?;
            Ok((position.footprint(view, &place, 1)?, place))
        });
        let (footprint, place) = match located {
            Ok(located) => located,
            Err(doubt) => return Ok([doubt.into(); 4]),
        };
        // Vulkan does not say how comparisons are mixed, and sRGB may be decoded afterwards.
        let is_open = position.reference.is_some() || view.image.texel.is_srgb;
        if is_open || footprint[3].start() != footprint[3].end() {
            return self.any_texel(own, step, view, &footprint, position);
        }
        let texels = self.texels(own, view, &footprint, position, ty)?;
        Ok([0, 1, 2, 3].map(|component| {
            let range = |(at, texel): &(Coordinates, [Value; 4])| {
                Ok((
                    *at,
                    Format::of(ty).operand(Number::new(texel[component], ty))?,
                ))
            };
            let ranges: Result<Vec<_>, Doubt> = texels.iter().map(range).collect();
            let mixed = ranges.and_then(|ranges| {
                let largest = ranges.iter().map(|it| it.1.magnitude()).reduce(f64::max);
                let error = filter_error(view.image.texel, largest.ok_or(Doubt::Unspecified)?);
                Format::of(ty).round(mix(&ranges, &place).widen(error))
            });
            Value::float(mixed, ty)
        }))
    }

    fn sample_level(
        &mut self,
        own: &Invocation,
        step: &Step,
        view: View,
        position: &Position,
    ) -> Result<[Value; 4], Halt> {
        let footprints = match footprints(own, step, view, position) {
            Ok(footprints) => footprints,
            Err(doubt) => return Ok([doubt.into(); 4]),
        };
        let [first, ..] = &footprints[..] else {
            return Err(Halt::INSTRUCTION);
        };
        if footprints.len() == 1 {
            return self.any_texel(own, step, view, first, position);
        }
        let component = match step.inst.op() {
            Op::ImageGather => own.known(step, 2)? as usize,
            _ => 0,
        };
        let mut gathered = [Value::UNSPECIFIED; 4];
        for (value, footprint) in gathered.iter_mut().zip(&footprints) {
            let texel = self.any_texel(own, step, view, footprint, position)?;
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
        position: &Position,
    ) -> Result<[Value; 4], Halt> {
        let (ty, mut all) = (step.result.shape.scalar, None);
        for (_, texel) in self.texels(own, view, footprint, position, ty)? {
            all = Some(covering(all, texel, ty));
        }
        Ok(all.unwrap_or([Value::UNSPECIFIED; 4]))
    }

    /// Those of a footprint, after any comparison of depths; or none if they are too many.
    fn texels(
        &mut self,
        own: &Invocation,
        view: View,
        footprint: &Footprint,
        position: &Position,
        ty: Scalar,
    ) -> Result<Vec<(Coordinates, [Value; 4])>, Halt> {
        let (sampler, format) = (position.sampler, view.image.texel);
        let counts = footprint
            .each_ref()
            .map(|range| (range.end() - range.start() + 1) as usize);
        let count = counts.into_iter().fold(1, usize::saturating_mul);
        let mut all = Vec::new();
        for mut index in (0..count).take_while(|_| count <= MAX_TEXELS) {
            let mut at = [0; 4];
            for axis in 0..4 {
                at[axis] = footprint[axis].start() + (index % counts[axis]) as i64;
                index /= counts[axis];
            }
            let wrapped = |axis: usize| {
                wrap(
                    at[axis],
                    view.image.extent[axis].into(),
                    sampler.address_modes[axis],
                )
            };
            let mut texel = match [0, 1, 2].map(wrapped) {
                [Some(x), Some(y), Some(z)] => self.read_texel(own, view, [x, y, z, at[3]], ty)?,
                _ if position.has_border => {
                    constant_texel(border_colour(sampler.border), format, ty)
                }
                _ => [Value::UNSPECIFIED; 4],
            };
            if let Some((mut reference, comparison)) = position.reference.zip(sampler.comparison) {
                if format.is_normalized {
                    reference = reference
                        .clamp(0.0, 1.0)
                        .widen(1.0 / format.scalar.full_scale());
                }
                let depth = Number::new(texel[0], ty).range();
                let passes = depth.and_then(|depth| passes(comparison, reference, depth));
                let shade = |passes: bool| Interval::point(passes.into());
                texel[0] = Value::float(Ok(passes.map_or(Interval::new(0.0, 1.0), shade)), ty);
            }
            all.push((at, texel));
        }
        Ok(all)
    }
}

/// What covers a texel, and the others so far.
fn covering(others: Option<[Value; 4]>, texel: [Value; 4], ty: Scalar) -> [Value; 4] {
    let others = others.unwrap_or(texel);
    [0, 1, 2, 3].map(|at| Number::new(others[at], ty).either(texel[at]))
}

fn levels(own: &Invocation, step: &Step, view: View, sampler: Sampler) -> Result<Levels, Doubt> {
    let last = f64::from(view.image.levels - 1);
    let has = |bit| image_operand(step, bit).is_some();
    let is_gather = matches!(step.inst.op(), Op::ImageGather | Op::ImageDrefGather);
    let filters =
        [sampler.magnifies_linearly, sampler.minifies_linearly].map(|it| it && !is_gather);
    if last == 0.0 && filters[0] == filters[1]
        || is_gather && !has(ImageOperands::LOD) && !has(ImageOperands::BIAS)
    {
        return Ok(Levels {
            range: 0..=0,
            may_take_nearest: !filters[0],
            may_filter: filters[0],
        });
    }
    let mut detail = Err(Doubt::Unspecified);
    if let Some(level) = image_operand(step, ImageOperands::LOD) {
        detail = ranges(own, level).and_then(|all| all.first().copied().ok_or(Doubt::Unspecified));
    } else if let Some(&[dx, dy, ..]) = image_operands_from(step, ImageOperands::GRAD)
        && view.image.dim != Dim::DimCube
        && !has(ImageOperands::MIN_LOD)
    {
        detail = detail_of_gradients(own, [dx, dy], view);
    }
    let detail = match detail {
        Err(Doubt::Unspecified) => Interval::new(-1.0, last + 1.0),
        Ok(detail) if detail == Interval::ZERO => detail,
        detail => detail?.widen(SUBLEVEL),
    };
    let [least, greatest] = sampler.lod_range.map(f64::from);
    let slack = |bound: f64| if bound.fract() == 0.0 { 0.0 } else { SUBLEVEL };
    let detail = detail
        .max(Interval::point(least).widen(slack(least)))
        .min(Interval::point(greatest).widen(slack(greatest)));
    let ends = if sampler.mixes_levels {
        [detail.low.floor(), detail.high.ceil()]
    } else {
        [detail.low.round(), detail.high.round()]
    };
    let [first, end] = ends.map(|end| end.clamp(0.0, last) as u32);
    let may_use = |is_linear: bool| {
        detail.low <= 0.0 && filters[0] == is_linear || detail.high > 0.0 && filters[1] == is_linear
    };
    Ok(Levels {
        range: first..=end,
        may_take_nearest: may_use(false),
        may_filter: may_use(true),
    })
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

fn position(
    own: &Invocation,
    step: &Step,
    view: View,
    sampler: Sampler,
) -> Result<Result<Position, Doubt>, Halt> {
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
            sampler,
            has_border: true,
        };
        if is_cube {
            position.choose_face()?;
        }
        Ok(position)
    };
    Ok(work_out())
}

impl Position {
    /// All that a device may take each coordinate for, less `origin` and moved by some texels.
    fn in_texels(&self, view: View, origin: f64, by: &[i64]) -> Result<Vec<Interval>, Doubt> {
        let mut place = Vec::new();
        for (axis, coordinate) in self.coordinates.iter().enumerate() {
            let size = if self.sampler.is_unnormalized {
                1
            } else {
                view.image.extent[axis]
            };
            let texels = coordinate.map(|x| x * f64::from(size) - origin);
            // Far from the origin, a float has too few bits left for the texel.
            if texels.magnitude() > 65536.0 {
                return Err(Doubt::Unspecified);
            }
            let shift = by.get(axis).map_or(0.0, |&by| by as f64);
            place.push(texels.widen(SUBTEXEL).map(|x| x + shift));
        }
        Ok(place)
    }

    /// The texels at a place, and so many more after them.
    fn footprint(&self, view: View, place: &[Interval], more: i64) -> Result<Footprint, Doubt> {
        let mut footprint = [0..=0, 0..=0, 0..=0, self.layers.clone()];
        for (axis, range) in place.iter().enumerate() {
            let (first, last) = (range.low.floor() as i64, range.high.floor() as i64 + more);
            // Past the edge of a face lies another.
            let is_outside = first < 0 || last >= view.image.extent[axis].into();
            if view.image.dim == Dim::DimCube && is_outside {
                return Err(Doubt::Unspecified);
            }
            footprint[axis] = first..=last;
        }
        Ok(footprint)
    }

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
        let part = |parts: &[i64], axis: usize| parts.get(axis).copied().unwrap_or(0);
        let by = [0, 1, 2].map(|axis| part(by, axis).clamp(-64, 64) + part(&offset, axis));
        let place = position.in_texels(view, if is_gather { 0.5 } else { 0.0 }, &by)?;
        position.footprint(view, &place, 0)
    };
    match image_operand(step, ImageOperands::CONST_OFFSETS) {
        Some(offsets) => integers(own, offsets)?.chunks(2).map(moved).collect(),
        None if is_gather => GATHERED.iter().map(|by| moved(by)).collect(),
        None => Ok(vec![moved(&[])?]),
    }
}
