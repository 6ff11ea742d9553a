//! Judges an expectation that two buffers are equal, or nearly so.

use anyhow::{Result, ensure};

use super::memory::Memory;
use super::verdict::{Outcome, Verdict, ends};
use crate::files::script::{Buffer, Literal, Measure};
use crate::semantics::{Number, Scalar};

type Side<'a> = (&'a Buffer, &'a Memory);

/// The levels of a channel with 8 bits.
const LEVELS: usize = 256;

pub(super) fn judge(one: Side, other: Side, measure: Measure) -> Result<Verdict> {
    let names = format!("{} and {}", one.0.name, other.0.name);
    ensure!(
        one.1.bytes.len() == other.1.bytes.len() && !one.1.bytes.is_empty(),
        "{names} do not have the same size, or are empty"
    );
    let (what, distance, tolerance) = match measure {
        Measure::Bytes => return Ok(equality(one, other)),
        Measure::RootMeanSquare(most) => ("root mean square", root_mean_square(one, other), most),
        Measure::Histograms(most) => ("earth mover's", earth_movers(one, other)?, most),
    };
    let outcome = match Outcome::of(distance.most <= tolerance, distance.least <= tolerance) {
        Outcome::MayHold if distance.usual > tolerance => Outcome::Open,
        outcome => outcome,
    };
    let mut verdict = Verdict::default();
    verdict.add(outcome, 0, || {
        let [least, most] = [distance.least, distance.most].map(|it| it as f32);
        let actual = match least == most {
            true => least.to_string(),
            false => format!("{least} to {most}"),
        };
        format!("the {what} distance of {names}: expected at most {tolerance}, actual {actual}")
    });
    Ok(verdict)
}

/// Bounds on a distance, over all the values that two buffers allow.
struct Distance {
    least: f64,
    /// The most with one choice from each range, whatever the unspecified numbers are.
    usual: f64,
    most: f64,
}

/// It goes by numbers of the first one's type, or by the ranges that either has.
fn equality((buffer, one): Side, (second, other): Side) -> Verdict {
    let (mut verdict, length) = (Verdict::default(), one.bytes.len());
    let mut offset = 0;
    while offset < length {
        let mut ty = buffer.ty.scalar;
        let range = [one, other].map(|it| it.ranges_in(offset..offset + 1).next());
        match range[0].or(range[1]) {
            Some((start, number)) if start == offset => ty = number.ty,
            _ if offset + ty.bytes() > length => {
                ty = Scalar {
                    bits: 8,
                    ..Scalar::U32
                }
            }
            _ => {}
        }
        let place = offset..offset + ty.bytes();
        let (left, right) = (&one.bytes[place.clone()], &other.bytes[place.clone()]);
        let numbers = [one, other].map(|it| it.read(offset, ty));
        let outcome = match [one, other].map(|it| it.is_exact(place.clone())) {
            [true, true] => Outcome::of(left == right, false),
            [true, false] => Outcome::of_possibility(other.may_be(offset, left)),
            [false, true] => Outcome::of_possibility(one.may_be(offset, right)),
            [false, false] => match numbers.map(Number::range) {
                [Ok(left), Ok(right)] => Outcome::of(false, left.overlaps(right)),
                _ => Outcome::Open,
            },
        };
        verdict.add(outcome, offset, || {
            let [actual, expected] = numbers;
            let (name, second) = (&buffer.name, &second.name);
            format!("{name} at byte {offset}: expected {expected} as in {second}, actual {actual}")
        });
        offset = place.end;
    }
    verdict
}

/// Each number of a buffer: what its bytes hold, and its ends if it has any.
fn numbers<'a>((buffer, memory): Side<'a>) -> impl Iterator<Item = (f64, Option<[f64; 2]>)> + 'a {
    let ty = &buffer.ty;
    let offsets = (0..).map(|index| ty.offset_of(index));
    let within = offsets.take_while(|at| at + ty.scalar.bytes() <= memory.bytes.len());
    within.map(|at| {
        let ends = ends(memory.read(at, ty.scalar)).map(|ends| ends.map(Literal::as_float));
        (ty.scalar.read(&memory.bytes[at..]), ends)
    })
}

fn root_mean_square(one: Side, other: Side) -> Distance {
    let (mut sums, mut count) = ([0.0; 3], 0.0);
    for ((left, left_ends), (right, right_ends)) in numbers(one).zip(numbers((one.0, other.1))) {
        let gaps = match left_ends.zip(right_ends) {
            Some(([low, high], [bottom, top])) if !(left - right).is_nan() => [
                (low - top).max(bottom - high).max(0.0),
                left - right,
                (high - bottom).max(top - low),
            ],
            _ => [0.0, f64::INFINITY, f64::INFINITY],
        };
        (0..3).for_each(|at| sums[at] += gaps[at] * gaps[at]);
        count += 1.0;
    }
    let [least, usual, most] = sums.map(|sum| f64::sqrt(sum / count));
    Distance { least, usual, most }
}

/// For each channel, how far the pixels must move on average to make one histogram of the other,
/// with the whole scale as 1. The channel with the most counts. A pixel that may move by so many
/// levels changes the sum by no more than that.
fn earth_movers(one: Side, other: Side) -> Result<Distance> {
    let ty = &one.0.ty;
    ensure!(
        ty.bytes() == 4
            && ty.scalar
                == Scalar {
                    bits: 8,
                    ..Scalar::U32
                },
        "histograms need four unsigned channels of 8 bits"
    );
    let mut surplus = [[0i64; LEVELS]; 4];
    let (mut within_ranges, mut unspecified) = ([0.0; 4], [0.0; 4]);
    for (memory, sign) in [(one.1, 1), (other.1, -1)] {
        for (index, (level, ends)) in numbers((one.0, memory)).enumerate() {
            surplus[index % 4][level as usize] += sign;
            match ends {
                Some([low, high]) => within_ranges[index % 4] += high - low,
                None => unspecified[index % 4] += (LEVELS - 1) as f64,
            }
        }
    }
    let scale = (LEVELS * one.1.bytes.len() / 4) as f64;
    let mut bounds = [0.0f64; 3];
    for channel in 0..4 {
        let (mut carried, mut moved) = (0, 0.0);
        for pixels in surplus[channel] {
            carried += pixels;
            moved += carried.abs() as f64;
        }
        let slack = within_ranges[channel] + unspecified[channel];
        let own = [moved - slack, moved + unspecified[channel], moved + slack];
        (0..3).for_each(|at| bounds[at] = bounds[at].max(own[at] / scale));
    }
    let [least, usual, most] = bounds;
    Ok(Distance { least, usual, most })
}
