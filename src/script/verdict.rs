//! Judges an expectation about numbers or pixels.
//!
//! It fails only if no value that the memory allows meets it. A number that may be anything leaves
//! it open.

use std::cmp::Ordering;

use anyhow::{Result, ensure};

use super::memory::Memory;
use crate::files::script::{Buffer, Comparison, DataType, Encoding, Literal, Tolerance};
use crate::semantics::{Kind, NotFinite, Number, Scalar, Value, mask};

/// Amber takes floats for equal within this.
const EPSILON: Tolerance = Tolerance::Percent(1e-6);

/// From the best to the worst.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub(super) enum Outcome {
    #[default]
    Holds,
    /// Some of the allowed values meet it.
    MayHold,
    Open,
    Fails,
}

/// The worst outcome among the numbers of an expectation.
#[derive(Default)]
pub(super) struct Verdict {
    pub outcome: Outcome,
    pub numbers: usize,
    pub failures: usize,
    /// The offset of the first number with that outcome, and what there is to say about it.
    pub offset: usize,
    pub account: String,
}

impl Verdict {
    pub fn add(&mut self, outcome: Outcome, offset: usize, account: impl FnOnce() -> String) {
        self.numbers += 1;
        self.failures += usize::from(outcome == Outcome::Fails);
        if outcome > self.outcome {
            (self.outcome, self.offset, self.account) = (outcome, offset, account());
        }
    }
}

impl Outcome {
    /// By whether all, and whether any, of the allowed values meet it.
    pub fn of(all: bool, any: bool) -> Self {
        match (all, any) {
            (true, _) => Self::Holds,
            (_, true) => Self::MayHold,
            _ => Self::Fails,
        }
    }

    pub fn of_possibility(may_be: Option<bool>) -> Self {
        may_be.map_or(Self::Open, |may_be| Self::of(false, may_be))
    }
}

pub(super) fn numbers(
    (buffer, memory): (&Buffer, &Memory),
    start: usize,
    ty: &DataType,
    comparison: Comparison,
    values: &[Literal],
) -> Result<Verdict> {
    let (mut verdict, scalar) = (Verdict::default(), ty.scalar);
    for (index, &expected) in values.iter().enumerate() {
        let offset = start + ty.offset_of(index);
        ensure!(
            offset + scalar.bytes() <= memory.bytes.len(),
            "byte {offset} is past the end of {}",
            buffer.name
        );
        let actual = memory.read(offset, scalar);
        let mut outcome = compare(actual, comparison, expected, index % ty.rows);
        // Ranges of another type may still allow the very bits that are expected.
        if outcome == Outcome::Open {
            let bits = expected.bits(scalar);
            let itself = compare(
                Number::new(Value::Exact(bits), scalar),
                comparison,
                expected,
                0,
            );
            let needs_them = matches!(comparison, Comparison::Equal) && !scalar.is_float();
            match memory.may_be(offset, &bits.to_le_bytes()[..scalar.bytes()]) {
                Some(true) if itself == Outcome::Holds => outcome = Outcome::MayHold,
                Some(false) if needs_them => outcome = Outcome::Fails,
                _ => {}
            }
        }
        verdict.add(outcome, offset, || {
            let relation = relation(comparison, index % ty.rows);
            let (name, mut actual) = (&buffer.name, actual.to_string());
            if let Some((_, range)) = memory.ranges_in(offset..offset + 1).next()
                && range.ty != scalar
            {
                actual = format!("the bits of {range}");
            }
            format!("{name} at byte {offset}: expected {relation}{expected}, actual {actual}")
        });
    }
    Ok(verdict)
}

fn relation(comparison: Comparison, component: usize) -> String {
    match comparison {
        Comparison::Equal => String::new(),
        Comparison::Near(tolerances) => match tolerances[component] {
            Tolerance::Absolute(reach) => format!("within {reach:?} of "),
            Tolerance::Percent(reach) => format!("within {reach:?}% of "),
        },
        Comparison::NotEqual => "other than ".into(),
        Comparison::Less => "less than ".into(),
        Comparison::AtMost => "at most ".into(),
        Comparison::Greater => "more than ".into(),
        Comparison::AtLeast => "at least ".into(),
    }
}

/// The ends of a range, or an exact number twice. `None` if it may be anything.
pub(super) fn ends(number: Number) -> Option<[Literal; 2]> {
    match number.value {
        Value::Exact(bits) => Some([Literal::of_bits(bits, number.ty); 2]),
        Value::Range(range) => Some(
            [range.low, range.high].map(|it| Literal::of_bits(number.ty.encode(it), number.ty)),
        ),
        Value::NotFinite(NotFinite::Nan) => Some([Literal::Float(f64::NAN); 2]),
        _ => None,
    }
}

/// Each comparison but `NotEqual` is met by the numbers of one interval. So if any number of a
/// range meets it, an end does, or the expected number lies within the range.
fn compare(actual: Number, comparison: Comparison, expected: Literal, component: usize) -> Outcome {
    if is_wildcard(comparison, expected, actual.ty) {
        return Outcome::Holds;
    }
    let Some([low, high]) = ends(actual) else {
        return Outcome::Open;
    };
    let order = |number: Literal| match (number, expected) {
        (Literal::Integer(number), Literal::Integer(expected)) => Some(number.cmp(&expected)),
        _ => number.as_float().partial_cmp(&expected.as_float()),
    };
    let is_equal = |number: Literal| match number {
        Literal::Integer(_) => number == expected,
        _ => is_near(number.as_float(), expected.as_float(), EPSILON),
    };
    let meets = |number: Literal| match comparison {
        Comparison::Equal => is_equal(number),
        Comparison::NotEqual => !is_equal(number),
        Comparison::Near(all) => is_near(number.as_float(), expected.as_float(), all[component]),
        Comparison::Less => order(number).is_some_and(Ordering::is_lt),
        Comparison::AtMost => order(number).is_some_and(Ordering::is_le),
        Comparison::Greater => order(number).is_some_and(Ordering::is_gt),
        Comparison::AtLeast => order(number).is_some_and(Ordering::is_ge),
    };
    let is_within = (order(low), order(high)) == (Some(Ordering::Less), Some(Ordering::Greater));
    let met = [low, high, if is_within { expected } else { low }].map(meets);
    Outcome::of(!met.contains(&false), met.contains(&true))
}

/// Whether all numbers meet it, as they do a bound that is the end of its type. In Amber a bound
/// of NaN is such too.
fn is_wildcard(comparison: Comparison, expected: Literal, ty: Scalar) -> bool {
    let [least, most] = wildcards(ty);
    let bound = match comparison {
        Comparison::AtLeast => least,
        Comparison::AtMost => most,
        _ => return false,
    };
    expected == bound || expected.as_float().is_nan()
}

/// A lower and an upper bound that all numbers of the type meet.
pub(super) fn wildcards(ty: Scalar) -> [Literal; 2] {
    match ty.kind {
        Kind::Float => [Literal::Float(f64::NAN); 2],
        Kind::Signed => [1 << (ty.bits - 1), mask(ty.bits - 1)].map(|it| Literal::of_bits(it, ty)),
        Kind::Unsigned => [0, mask(ty.bits)].map(|it| Literal::of_bits(it, ty)),
    }
}

/// A percentage is one of `center`.
fn is_near(number: f64, center: f64, tolerance: Tolerance) -> bool {
    if !number.is_finite() || !center.is_finite() {
        return number == center || number.is_nan() && center.is_nan();
    }
    (number - center).abs()
        <= match tolerance {
            Tolerance::Absolute(reach) => reach,
            Tolerance::Percent(reach) => reach / 100.0 * center.abs(),
        }
}

pub(super) fn pixels(
    (buffer, memory): (&Buffer, &Memory),
    area: [u32; 4],
    color: &[f64],
    tolerances: [Tolerance; 4],
) -> Result<Verdict> {
    let (name, ty) = (&buffer.name, &buffer.ty);
    let [left, top, width, height] = area.map(|it| it as usize);
    let [columns, rows, _] = (buffer.image).map_or([0; 3], |it| it.extent.map(|it| it as usize));
    ensure!(
        left + width <= columns && top + height <= rows,
        "the pixels are not within the {columns} by {rows} of {name}"
    );
    ensure!(
        ty.channels.starts_with(['R', 'B']) && columns * rows * ty.bytes() <= memory.bytes.len(),
        "expectations about pixels of {} are not supported",
        ty.format
    );
    let mut verdict = Verdict::default();
    for (x, y) in (top..top + height).flat_map(|y| (left..left + width).map(move |x| (x, y))) {
        for (index, letter) in ty.channels.chars().enumerate() {
            let Some(channel) = "RGBA".find(letter).filter(|&it| it < color.len()) else {
                continue;
            };
            let offset = (y * columns + x) * ty.bytes() + ty.offset_of(index);
            let (actual, expected) = (memory.read(offset, ty.scalar), color[channel]);
            let outcome = ends(actual).map_or(Outcome::Open, |ends| {
                let [low, high] = ends.map(|end| meaning(ty, letter, end.as_float()));
                // Here Amber takes a percentage of the actual value.
                let met = [low, high].map(|end| is_near(expected, end, tolerances[channel]));
                let is_within = low < expected && expected < high;
                Outcome::of(met == [true; 2], is_within || met != [false; 2])
            });
            verdict.add(outcome, offset, || {
                let expected = (expected * ty.one()) as f32;
                format!(
                    "{name} at pixel {x}, {y}, in {letter}: expected {expected}, actual {actual}"
                )
            });
        }
    }
    Ok(verdict)
}

/// What the number in a channel stands for.
fn meaning(ty: &DataType, letter: char, number: f64) -> f64 {
    let fraction = number / ty.one();
    match ty.encoding {
        Encoding::Srgb if letter != 'A' && fraction <= 0.04045 => fraction / 12.92,
        Encoding::Srgb if letter != 'A' => ((fraction + 0.055) / 1.055).powf(2.4),
        _ => fraction,
    }
}
