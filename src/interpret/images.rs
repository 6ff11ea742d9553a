//! Reads, writes and queries of images and texel buffers. Every image has one sample.

use spirv::{Dim, ImageFormat, ImageOperands, Op};

use super::fault::Halt;
use super::machine::{Invocation, Machine};
use super::objects::Object;
use super::step::{Register, Step};
use super::types::CELL;
use crate::reflect::{Image, Shape, Usage};
use crate::semantics::{
    Cause, Doubt, Format, Interval, Kind, Number, Pointer, Scalar, Value, mask, sign_extend,
};

pub fn handles(op: Op) -> bool {
    let core = Op::ImageSampleImplicitLod as u32..=Op::ImageQuerySamples as u32;
    core.contains(&(op as u32)) || op == Op::ImageTexelPointer
}

/// An image that an instruction works on. A texel buffer is an image of one row.
#[derive(Clone, Copy)]
pub struct View {
    pub resource: usize,
    pub image: Image,
    /// The offset of its first texel in the resource.
    start: usize,
    is_attachment: bool,
}

/// x, y, z, and the layer.
pub type Coordinates = [i64; 4];

impl View {
    /// How many coordinates choose a texel within a layer or a face.
    pub fn axes(&self) -> usize {
        match self.image.dim {
            Dim::Dim1D | Dim::DimBuffer => 1,
            Dim::Dim3D => 3,
            _ => 2,
        }
    }

    /// One of its mip levels, as an image of its own.
    pub fn level(self, level: u32) -> Self {
        Self {
            image: self.image.level(level),
            start: self.image.level_offset(level),
            ..self
        }
    }

    /// The level that an operand names, or the first if there is none.
    fn named_level(self, own: &Invocation, level: Option<Register>) -> Result<Self, Doubt> {
        let Some(level) = level else {
            return Ok(self);
        };
        match integers(own, level)?[..] {
            [level] if (0..self.image.levels.into()).contains(&level) => {
                Ok(self.level(level as u32))
            }
            _ => Err(Cause::Texel.into()),
        }
    }

    fn offset(&self, coordinates: Coordinates) -> Result<usize, Doubt> {
        let [width, height, depth] = self.image.extent;
        let mut index = 0;
        for (at, size) in coordinates
            .into_iter()
            .zip([width, height, depth, self.image.layers])
            .rev()
        {
            if !(0..size.into()).contains(&at) {
                return Err(Cause::Texel.into());
            }
            index = index * size as usize + at as usize;
        }
        Ok(self.start + index * self.image.texel.bytes())
    }

    /// The widths of the fields of a packed format.
    fn fields(&self) -> Option<&'static [u32]> {
        match self.image.texel.format {
            ImageFormat::R11fG11fB10f => Some(&[11, 11, 10]),
            ImageFormat::Rgb10A2 | ImageFormat::Rgb10a2ui => Some(&[10, 10, 10, 2]),
            _ => None,
        }
    }
}

/// The operand that follows for one bit of an instruction's image operands, if that is set.
pub fn image_operand(step: &Step, wanted: ImageOperands) -> Option<Register> {
    image_operands_from(step, wanted)?.first().copied()
}

/// The same operand, and all after it. `Grad` has two.
pub fn image_operands_from(step: &Step, wanted: ImageOperands) -> Option<&[Register]> {
    use ImageOperands as Bit;
    let present = step
        .inst
        .image_operands()
        .filter(|mask| mask.contains(wanted))?;
    let optional = step.inst.args()[step.inst.optional_operands()?..].iter();
    let first = step
        .operands
        .len()
        .checked_sub(optional.filter_map(|word| word.id()).count())?;
    // All that are ever asked for come before the first bit that has no operand.
    let before = (present.bits() & (wanted.bits() - 1)).count_ones() as usize;
    let second_gradient = present.contains(Bit::GRAD) && wanted.bits() > Bit::GRAD.bits();
    step.operands
        .get(first + before + usize::from(second_gradient)..)
}

pub fn integers(own: &Invocation, register: Register) -> Result<Vec<i64>, Doubt> {
    Doubt::among(own.values(register).iter().copied())?;
    let operand = own.operand(register);
    let numbers = operand.numbers();
    numbers
        .map(|x| Ok(sign_extend(x.value.bits()?, x.ty.bits)))
        .collect()
}

/// What `Offset` or `ConstOffset` adds to each coordinate.
pub fn texel_offset(own: &Invocation, step: &Step) -> Result<Vec<i64>, Doubt> {
    let offset = image_operand(step, ImageOperands::CONST_OFFSET)
        .or(image_operand(step, ImageOperands::OFFSET));
    let offset = offset.map_or(Ok(Vec::new()), |offset| integers(own, offset))?;
    // No device need take more than this.
    if offset.iter().any(|part| !(-8..8).contains(part)) {
        return Err(Doubt::Unspecified);
    }
    Ok(offset)
}

impl Machine<'_> {
    pub fn image_operation(
        &mut self,
        own: &Invocation,
        step: &Step,
        result: &mut Vec<Value>,
    ) -> Result<(), Halt> {
        let handle = self.target(own.scalar(step, 0)?.value)?;
        let (view, count) = (self.view(handle)?, step.result.shape.count);
        match step.inst.op() {
            Op::ImageQueryLevels => result.push(Value::Exact(view.image.levels.into())),
            Op::ImageQueryLod => result.resize(count, Value::UNSPECIFIED),
            Op::ImageQuerySize | Op::ImageQuerySizeLod => {
                let level = view.named_level(own, step.operands.get(1).copied());
                let Image { extent, layers, .. } = level.unwrap_or(view).image;
                let elements = if view.image.dim == Dim::DimCube {
                    layers / 6
                } else {
                    layers
                };
                let sizes = extent[..view.axes()].iter().chain([&elements]).take(count);
                result.extend(sizes.map(|&size| Value::from_bits(level.map(|_| size.into()))));
            }
            Op::ImageFetch | Op::ImageRead => match self.coordinates(own, step, view)? {
                Ok((view, at)) => {
                    let texel = self.read_texel(own, view, at, step.result.shape.scalar)?;
                    result.extend(texel.iter().take(count));
                }
                Err(doubt) => result.resize(count, doubt.into()),
            },
            Op::ImageWrite => self.write_image(own, step, view)?,
            Op::ImageTexelPointer => {
                let offset = self
                    .coordinates(own, step, view)?
                    .and_then(|(view, at)| view.offset(at));
                result.push(match offset {
                    Ok(_) | Err(Doubt::Unspecified) => Value::Pointer(Pointer {
                        offset: offset.ok().map(|offset| offset as u32),
                        layout: CELL,
                        ..handle
                    }),
                    Err(undefined) => undefined.into(),
                });
            }
            Op::ImageQuerySamples | Op::ImageQueryFormat | Op::ImageQueryOrder => {
                return Err(Halt::INSTRUCTION);
            }
            _ => result.extend(self.sample(own, step, view)?.iter().take(count)),
        }
        Ok(())
    }

    fn view(&self, handle: Pointer) -> Result<View, Halt> {
        let Some(&Object::Resource(index)) = self.program.objects.get(handle) else {
            return Err(Halt::INSTRUCTION);
        };
        let resource = &self.resources[index];
        let image = match resource.shape {
            Shape::Image(image, _) => image,
            Shape::TexelBuffer { texel, .. } => Image {
                dim: Dim::DimBuffer,
                extent: [(resource.bytes.len() / texel.bytes()) as u32, 1, 1],
                ..Image::square(texel, 1)
            },
            _ => return Err(Halt::INSTRUCTION),
        };
        Ok(View {
            resource: index,
            image,
            start: 0,
            is_attachment: matches!(resource.shape, Shape::Image(_, Usage::Input)),
        })
    }

    /// The level and the texel that an instruction with integer coordinates means.
    fn coordinates(
        &self,
        own: &Invocation,
        step: &Step,
        view: View,
    ) -> Result<Result<(View, Coordinates), Doubt>, Halt> {
        let given = step.operand(1)?;
        let work_out = || {
            let (given, offset) = (integers(own, given)?, texel_offset(own, step)?);
            let level = view.named_level(own, image_operand(step, ImageOperands::LOD))?;
            let part = |parts: &[i64], axis: usize| parts.get(axis).copied().unwrap_or(0);
            let mut at = [0; 4];
            for (axis, at) in at.iter_mut().enumerate().take(view.axes()) {
                *at = part(&given, axis).saturating_add(part(&offset, axis));
            }
            if view.image.layers > 1 {
                at[3] = part(&given, view.axes());
            }
            if view.is_attachment {
                let [x, y] = self.pixel(own.who);
                at = [x.into(), y.into(), 0, 0];
            }
            Ok((level, at))
        };
        Ok(work_out())
    }

    /// The four components of a texel, as numbers of type `ty`.
    pub fn read_texel(
        &mut self,
        own: &Invocation,
        view: View,
        at: Coordinates,
        ty: Scalar,
    ) -> Result<[Value; 4], Halt> {
        let offset = match view.offset(at) {
            Ok(offset) => offset,
            Err(doubt) => return Ok([doubt.into(); 4]),
        };
        let texel = view.image.texel;
        let mut components = [0.0, 0.0, 0.0, 1.0].map(|value| Value::Exact(ty.encode(value)));
        if texel.is_depth {
            components = [Value::UNSPECIFIED; 4];
        }
        for (channel, component) in components.iter_mut().enumerate().take(texel.channels) {
            let offset = offset + channel * texel.scalar.bytes();
            let value = self.read_resource(own, view.resource, offset, texel.scalar)?;
            *component = widen(Number::new(value, texel.scalar), texel.is_normalized, ty);
        }
        if let Some(fields) = view.fields() {
            let mut word = self
                .read_resource(own, view.resource, offset, Scalar::U32)?
                .bits();
            for (component, &bits) in components.iter_mut().zip(fields) {
                *component = unpack(word.map(|word| word & mask(bits)), bits, texel.format, ty);
                word = word.map(|word| word >> bits);
            }
        }
        Ok(components)
    }

    fn write_image(&mut self, own: &Invocation, step: &Step, view: View) -> Result<(), Halt> {
        if view.fields().is_some() {
            return Err(Halt::not_supported("writing an image in a packed format"));
        }
        let offset = match self
            .coordinates(own, step, view)?
            .map(|(view, at)| view.offset(at))
        {
            _ if own.is_helper => return Ok(()),
            Ok(Ok(offset)) => offset,
            // A write outside an image has no effect.
            Ok(Err(_)) if view.image.dim != Dim::DimBuffer => return Ok(()),
            Err(Doubt::Unspecified) => {
                self.buffers[view.resource].is_unspecified = true;
                return Ok(());
            }
            Ok(Err(doubt)) | Err(doubt) => return Err(Halt::needing(doubt, "an access")),
        };
        let (texel, given) = (view.image.texel, own.operand(step.operand(2)?));
        for channel in 0..texel.channels {
            let value = given
                .values
                .get(channel)
                .copied()
                .unwrap_or(Cause::NeverWritten.into());
            let number = Number::new(value, given.shape.scalar);
            let value = narrow(number, texel.scalar, texel.is_normalized).made_at(own.next);
            let offset = offset + channel * texel.scalar.bytes();
            self.write_resource(own, view.resource, offset, Number::new(value, texel.scalar))?;
        }
        Ok(())
    }
}

/// A channel, as the shader reads it.
fn widen(channel: Number, is_normalized: bool, ty: Scalar) -> Value {
    if is_normalized {
        let fraction = channel
            .normalized()
            .and_then(|range| Format::of(ty).round(range));
        return Value::float(fraction, ty);
    }
    narrow(channel, ty, false)
}

/// One field of a packed texel.
fn unpack(field: Result<u64, Doubt>, bits: u32, format: ImageFormat, ty: Scalar) -> Value {
    let (field, kind, bits) = match format {
        // These are halves with no sign and a shorter fraction.
        ImageFormat::R11fG11fB10f => (field.map(|field| field << (15 - bits)), Kind::Float, 16),
        _ => (field, Kind::Unsigned, bits),
    };
    let channel = Number::new(Value::from_bits(field), Scalar { kind, bits });
    widen(channel, format == ImageFormat::Rgb10A2, ty)
}

/// A number as one of another width, or as a normalized integer, which may be rounded either way.
pub fn narrow(number: Number, to: Scalar, is_normalized: bool) -> Value {
    if is_normalized {
        let steps = Format::of(number.ty)
            .operand(number)
            .map(|range| to.steps(range));
        return match steps.map(|steps| Interval::new(steps.low.floor(), steps.high.ceil())) {
            // The lowest signed integer also stands for -1.
            Ok(steps) if steps.low <= -to.full_scale() => {
                Value::Range(Interval::new(steps.low - 1.0, steps.high))
            }
            Ok(steps) if steps.is_point() => Value::Exact(to.encode(steps.low)),
            Ok(steps) => Value::Range(steps),
            Err(doubt) => doubt.into(),
        };
    }
    if number.ty.is_float() != to.is_float() {
        return Value::UNSPECIFIED;
    }
    if number.ty.bits == to.bits {
        return number.value;
    }
    if to.is_float() {
        let range = Format::of(number.ty).operand(number);
        return Value::float(range.and_then(|range| Format::of(to).round(range)), to);
    }
    let convert = |bits: u64| {
        let extend = |bits, width| match number.ty.kind {
            Kind::Signed => sign_extend(bits, width) as u64,
            _ => bits & mask(width),
        };
        let whole = extend(bits, number.ty.bits);
        if extend(whole, to.bits) == whole {
            Ok(whole & mask(to.bits))
        } else {
            Err(Cause::Overflow.into())
        }
    };
    Value::from_bits(number.value.bits().and_then(convert))
}
