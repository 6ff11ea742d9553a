//! Reads, writes and queries of images and texel buffers.
//!
//! Vulkan checks the index of a sample together with the coordinates. So one that is out of range is
//! outside the image: a write has no effect, and a read is undefined without robust access.

use spirv::{Dim, ImageOperands, Op};

use super::fault::Halt;
use super::machine::{Invocation, Machine};
use super::objects::Object;
use super::step::{Register, Step};
use super::texels::{constant_texel, decode, encode, fields, missing_components, unpack};
use super::types::CELL;
use crate::reflect::{Guard, Image, Shape, Usage};
use crate::semantics::{Cause, Doubt, Number, Pointer, Scalar, Value, mask, sign_extend};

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

    /// One of its samples, as an image of its own. One that it lacks has no texels.
    fn sample(mut self, index: i64) -> Self {
        let count = std::mem::replace(&mut self.image.samples, 1);
        if (0..count.into()).contains(&index) {
            self.start += index as usize * self.image.bytes();
        } else {
            self.image.layers = 0;
        }
        self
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
        self.has_read_input |= view.is_attachment;
        match step.inst.op() {
            Op::ImageQueryLevels => result.push(Value::Exact(view.image.levels.into())),
            Op::ImageQuerySamples => result.push(Value::Exact(view.image.samples.into())),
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
                Err(doubt)
                    if doubt == Cause::Texel.into() && self.guard(view.resource) != Guard::None =>
                {
                    result.resize(count, Value::UNSPECIFIED);
                }
                Err(doubt) => result.resize(count, doubt.into()),
            },
            Op::ImageWrite => self.write_image(own, step, view)?,
            Op::ImageTexelPointer => {
                let offset = self
                    .coordinates(own, step, view)?
                    .and_then(|(view, at)| view.offset(at));
                let is_outside = offset == Err(Cause::Texel.into());
                let offset = match self.guard(view.resource) {
                    Guard::Loose | Guard::Strict if is_outside => Ok(u32::MAX as usize),
                    _ => offset,
                };
                result.push(match offset {
                    Ok(_) | Err(Doubt::Unspecified) => Value::Pointer(Pointer {
                        offset: offset.ok().map(|offset| offset as u32),
                        layout: CELL,
                        ..handle
                    }),
                    Err(undefined) => undefined.into(),
                });
            }
            Op::ImageQueryFormat | Op::ImageQueryOrder => {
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

    /// The level, the sample and the texel that an instruction with integer coordinates means.
    fn coordinates(
        &self,
        own: &Invocation,
        step: &Step,
        view: View,
    ) -> Result<Result<(View, Coordinates), Doubt>, Halt> {
        let given = step.operand(1)?;
        let sample = match step.inst.op() {
            _ if view.image.samples == 1 => None,
            Op::ImageTexelPointer => Some(step.operand(2)?),
            _ => Some(image_operand(step, ImageOperands::SAMPLE).ok_or(Halt::INSTRUCTION)?),
        };
        let work_out = || {
            let (given, offset) = (integers(own, given)?, texel_offset(own, step)?);
            let mut level = view.named_level(own, image_operand(step, ImageOperands::LOD))?;
            let part = |parts: &[i64], axis: usize| parts.get(axis).copied().unwrap_or(0);
            if let Some(sample) = sample {
                level = level.sample(part(&integers(own, sample)?, 0));
            }
            let mut at = [0; 4];
            for (axis, at) in at.iter_mut().enumerate().take(view.axes()) {
                *at = part(&given, axis).saturating_add(part(&offset, axis));
            }
            if view.image.layers > 1 || view.image.is_arrayed {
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
        let texel = view.image.texel;
        let offset = match (view.offset(at), self.guard(view.resource)) {
            (Ok(offset), _) => offset,
            (Err(doubt), Guard::None) => return Ok([doubt.into(); 4]),
            (_, Guard::Strict) => return Ok(constant_texel([0.0; 4], texel, ty)),
            _ if view.image.dim == Dim::DimBuffer => return Ok([Value::UNSPECIFIED; 4]),
            _ => {
                let [mut zeros, opaque] =
                    [0.0, 1.0].map(|alpha| constant_texel([0.0, 0.0, 0.0, alpha], texel, ty));
                zeros[3] = Number::new(Value::Exact(0), ty).either(opaque[3]);
                return Ok(zeros);
            }
        };
        let mut components = missing_components(texel, ty);
        for (channel, component) in components.iter_mut().enumerate().take(texel.channels) {
            let offset = offset + texel.channel_offset(channel);
            let value = self.read_resource(own, view.resource, offset, texel.scalar)?;
            *component = decode(value, texel, channel, ty);
        }
        if let Some((fields, format)) = fields(texel).zip(texel.packing) {
            let mut word = self
                .read_resource(own, view.resource, offset, Scalar::U32)?
                .bits();
            for (component, &bits) in components.iter_mut().zip(fields) {
                *component = unpack(word.map(|word| word & mask(bits)), bits, format, ty);
                word = word.map(|word| word >> bits);
            }
        }
        Ok(components)
    }

    fn write_image(&mut self, own: &Invocation, step: &Step, view: View) -> Result<(), Halt> {
        if view.image.texel.packing.is_some() {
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
            Ok(Err(_)) if self.guard(view.resource) != Guard::None => {
                self.write_past_end(view.resource);
                return Ok(());
            }
            Err(Doubt::Unspecified) => {
                self.spoil(view.resource);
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
            let value = encode(number, texel, channel).made_at(own.next);
            let offset = offset + texel.channel_offset(channel);
            self.write_resource(own, view.resource, offset, Number::new(value, texel.scalar))?;
        }
        Ok(())
    }
}
