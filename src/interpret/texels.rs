//! Converts between a shader's numbers and the channels of a texel.

use spirv::ImageFormat;

use crate::reflect::Texel;
use crate::semantics::{
    Cause, Doubt, Format, Interval, Kind, Number, Scalar, Value, mask, sign_extend,
};

const ALPHA: usize = 3;
/// How many steps of a channel a conversion to or from sRGB may be off.
const SRGB_STEPS: f64 = 0.6;

/// The red, green, blue or alpha channel of a texel, as the shader reads it.
pub fn decode(channel: Value, texel: Texel, component: usize, ty: Scalar) -> Value {
    let channel = Number::new(channel, texel.scalar);
    if !texel.is_srgb || component == ALPHA {
        return widen(channel, texel.is_normalized, ty);
    }
    let linear = |x: f64| {
        if x <= 0.04045 {
            x / 12.92
        } else {
            ((x + 0.055) / 1.055).powf(2.4)
        }
    };
    let fraction = channel.range().map(|steps| {
        let fraction = steps
            .widen(SRGB_STEPS)
            .map(|x| x / texel.scalar.full_scale());
        fraction.clamp(0.0, 1.0).map(linear)
    });
    Value::float(fraction.and_then(|range| Format::of(ty).round(range)), ty)
}

/// The channel that a shader's number becomes.
pub fn encode(number: Number, texel: Texel, component: usize) -> Value {
    if texel.is_normalized && !number.ty.is_float() {
        return Value::UNSPECIFIED;
    }
    if !texel.is_srgb || component == ALPHA {
        return narrow(number, texel.scalar, texel.is_normalized);
    }
    let curved = |x: f64| {
        if x <= 0.003_130_8 {
            x * 12.92
        } else {
            1.055 * x.powf(1.0 / 2.4) - 0.055
        }
    };
    match Format::of(number.ty).operand(number) {
        Ok(range) => {
            let steps = texel
                .scalar
                .steps(range.clamp(0.0, 1.0).map(curved))
                .widen(SRGB_STEPS);
            let steps = Interval::new(steps.low.floor(), steps.high.ceil());
            Value::Range(steps.clamp(0.0, texel.scalar.full_scale()))
        }
        Err(doubt) => doubt.into(),
    }
}

/// What a shader reads in the components that a format lacks.
pub fn missing_components(texel: Texel, ty: Scalar) -> [Value; 4] {
    if texel.is_depth {
        return [Value::UNSPECIFIED; 4];
    }
    [0.0, 0.0, 0.0, 1.0].map(|value| Value::Exact(ty.encode(value)))
}

/// The widths of the fields of a packed format.
pub fn fields(texel: Texel) -> Option<&'static [u32]> {
    texel.packing.map(|format| match format {
        ImageFormat::R11fG11fB10f => &[11, 11, 10][..],
        _ => &[10, 10, 10, 2],
    })
}

/// A texel that is no part of an image, such as a border, as the shader reads it.
pub fn constant_texel(colour: [f64; 4], texel: Texel, ty: Scalar) -> [Value; 4] {
    let mut components = missing_components(texel, ty);
    let count = fields(texel).map_or(texel.channels, <[u32]>::len);
    for (component, value) in components.iter_mut().zip(colour).take(count) {
        *component = Value::Exact(ty.encode(value));
    }
    components
}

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
pub fn unpack(field: Result<u64, Doubt>, bits: u32, format: ImageFormat, ty: Scalar) -> Value {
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
