//! Chooses what a script expects of each buffer, from what the interpreter allows.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::buffers::{Buffer, can_state};
use crate::interpret::{Output, Run};
use crate::semantics::{Interval, Kind, Number, Scalar, Value, mask};

/// The most numbers of each buffer that are expected to be written, and to stay as they were.
const MAX_WRITTEN: usize = 256;
const MAX_UNCHANGED: usize = 64;
/// So many numbers before the first and after the last that is written must stay too.
const MARGIN: usize = 8;

/// An output, and its part of a buffer.
pub(super) type Part<'a> = (&'a Output, Range<usize>);

#[derive(Clone, Copy)]
pub(super) struct Check {
    pub ty: Scalar,
    pub allowed: Allowed,
    /// Whether nothing else may pass, although a tolerance would be shorter.
    pub is_strict: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Allowed {
    Bits(u64),
    Range(Interval),
    Nan,
}

impl Check {
    fn new(ty: Scalar, allowed: Allowed) -> Self {
        Self {
            ty,
            allowed,
            is_strict: false,
        }
    }

    /// Only the bits matter, so they are those of an integer: of the buffer's own, if it has such.
    fn of_bits(bits: u64, width: u32, usual: Scalar) -> Self {
        let ty = match usual.kind {
            Kind::Signed if usual.bits == width => usual,
            _ => Scalar {
                bits: width,
                ..Scalar::U32
            },
        };
        Self::new(ty, Allowed::Bits(bits))
    }

    /// `usual` is the type of the buffer.
    fn of(number: Number, usual: Scalar) -> Option<Self> {
        let ty = number.ty;
        let allowed = match number.value {
            _ if ty.is_float() && number.is_nan() => Allowed::Nan,
            Value::Exact(bits) if !ty.is_float() || number.is_not_finite() => {
                return Some(Self::of_bits(bits, ty.bits, usual));
            }
            // A device may flush a denormal, and Amber reads such a half as zero.
            Value::Exact(bits) if ty.decode(bits).abs() < least_normal(ty) => {
                Allowed::Range(Interval::point(ty.decode(bits)).hull(Interval::ZERO))
            }
            Value::Range(range) if ty.is_float() && range.abs().low < least_normal(ty) => {
                Allowed::Range(range.hull(Interval::ZERO))
            }
            Value::Exact(bits) => Allowed::Bits(bits),
            Value::Range(range) => Allowed::Range(range),
            _ => return None,
        };
        Some(match allowed {
            Allowed::Range(range) if range.is_point() => {
                Self::new(ty, Allowed::Bits(ty.encode(range.low + 0.0)))
            }
            _ => Self::new(ty, allowed),
        })
    }
}

fn least_normal(ty: Scalar) -> f64 {
    ty.decode(match ty.bits {
        16 => 1 << 10,
        32 => 1 << 23,
        _ => 1 << 52,
    })
}

/// By offset: the first and the last of the written numbers, and those around them that must stay
/// as they were.
pub(super) fn usual(buffer: &Buffer, parts: &[Part]) -> BTreeMap<usize, Check> {
    let mut written = BTreeMap::new();
    for (output, place) in parts.iter().filter(|it| !it.0.is_unspecified) {
        let known = output.written.iter().filter(|it| it.1.value.is_known());
        let ends = known
            .clone()
            .take(MAX_WRITTEN)
            .chain(known.rev().take(MAX_WRITTEN));
        written.extend(ends.map(|(offset, &number)| (place.start + offset, number)));
    }
    let (mut checks, count) = (BTreeMap::new(), written.len());
    for (index, (&offset, &number)) in written.iter().enumerate() {
        if index < MAX_WRITTEN * 3 / 4 || count - index <= MAX_WRITTEN / 4 {
            checks.extend(Check::of(number, buffer.scalar).map(|check| (offset, check)));
        }
    }
    let (ty, size) = (buffer.scalar, buffer.scalar.bytes());
    let mut near = BTreeSet::new();
    if let Some((first, last)) = written.keys().next().zip(written.keys().next_back()) {
        let (first, last) = (first / size, last / size);
        let end = (last + 1 + MARGIN).min(buffer.bytes.len() / size);
        near.extend((first.saturating_sub(MARGIN)..end).take(MAX_UNCHANGED));
        near.extend(last..end);
    }
    for at in near.into_iter().map(|index| index * size) {
        let bits = ty.read_bits(&buffer.bytes[at..]);
        if can_state(bits, ty) && parts.iter().all(|part| leaves(part, at..at + size)) {
            checks.insert(at, Check::new(ty, Allowed::Bits(bits)));
        }
    }
    checks
}

/// Whether the output leaves these bytes of its buffer as they were.
fn leaves((output, place): &Part, bytes: Range<usize>) -> bool {
    if bytes.end <= place.start || place.end <= bytes.start {
        return true;
    }
    let last = output.written.range(..bytes.end - place.start).next_back();
    let is_written = last.is_some_and(|(at, it)| place.start + at + it.ty.bytes() > bytes.start);
    !(is_written || output.is_unspecified || output.is_partial)
}

/// Checks of a wrong number, by their offsets in its output, that let no wrong value pass.
pub(super) fn strict(
    run: &Run,
    output: &Output,
    offset: usize,
    usual: Scalar,
) -> Vec<(usize, Check)> {
    let Some(&number) = output.written.get(&offset) else {
        return unchanged(output, offset, usual);
    };
    let (ty, Some(mut check)) = (number.ty, Check::of(number, usual)) else {
        return Vec::new();
    };
    // With float controls, the sign of a zero counts, and a denormal may have to stay.
    if let Value::Exact(bits) = number.value
        && ty.is_float()
        && ty.decode(bits).abs() < least_normal(ty)
    {
        let other = match bits & mask(ty.bits - 1) {
            0 => bits ^ 1 << (ty.bits - 1),
            magnitude => bits - magnitude,
        };
        if !allows(run, output, offset, &other.to_le_bytes()[..ty.bytes()]) {
            check = Check::of_bits(bits, ty.bits, usual);
        }
    }
    check.is_strict = true;
    vec![(offset, check)]
}

/// A word that nothing is written to is judged as a whole, and else a byte alone.
fn unchanged(output: &Output, offset: usize, usual: Scalar) -> Vec<(usize, Check)> {
    let size = usual.bytes();
    let part = (output, 0..output.before.len());
    let numbers = (offset / size * size..offset + 4).step_by(size);
    let within = numbers.filter(|at| at + size <= part.1.end && leaves(&part, *at..at + size));
    let check = |at: usize| {
        let bits = usual.read_bits(&output.before[at..]);
        (at, Check::new(usual, Allowed::Bits(bits)))
    };
    within.map(check).collect()
}

fn allows(run: &Run, output: &Output, offset: usize, number: &[u8]) -> bool {
    let mut bytes = output.before.to_vec();
    bytes[offset..][..number.len()].copy_from_slice(number);
    let mismatches = run.mismatches(|name| (name == output.name).then_some(&bytes[..]));
    !mismatches
        .iter()
        .any(|it| it.output == output.name && it.offset == offset)
}
