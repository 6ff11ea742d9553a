//! A script's `EXPECT`.
//!
//! Amber reads all of a buffer as one type. A number of another type is expected in a copy of the
//! buffer that has that type. And Amber reads a texel only from its start, so a channel that is
//! not known gets bounds that every value meets.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};

use super::buffers::{Buffer, Buffers, amber_type, can_state, float, literal};
use super::checks::{self, Allowed, Check};
use crate::files::script::OWN_COMMENT;
use crate::interpret::Run;
use crate::script::verdict::wildcards;
use crate::semantics::Scalar;

const NUMBERS_IN_LINE: usize = 8;

/// Such as `EQ` or `TOLERANCE 0.5 EQ`, with a value for each channel.
type Test = (String, Vec<String>);

pub(super) fn text(run: &Run, wrong: Option<(&str, usize)>, buffers: &Buffers) -> Result<String> {
    let (mut text, mut has_wrong) = (String::new(), false);
    for (index, buffer) in buffers.all.iter().enumerate() {
        let mut parts = Vec::new();
        for output in &run.outputs {
            let place = buffers.place(&output.name).filter(|it| it.0 == index);
            parts.extend(place.map(|(_, place)| (output, place)));
        }
        // Amber would take a copy of texels for too short.
        let fits = |at: usize, check: &Check| {
            at.is_multiple_of(check.ty.bytes())
                && (buffer.channels == 1 || check.ty == buffer.scalar)
        };
        let mut all = checks::usual(buffer, &parts);
        all.retain(|&at, check| fits(at, check));
        for (output, place) in &parts {
            let Some((_, offset)) = wrong.filter(|wrong| wrong.0 == output.name) else {
                continue;
            };
            for (at, check) in checks::strict(run, output, offset, buffer.scalar) {
                if fits(place.start + at, &check) {
                    all.insert(place.start + at, check);
                    has_wrong = true;
                }
            }
        }
        text += &copies(buffer, &all);
        text += &lines(buffer, &all);
    }
    ensure!(
        has_wrong || wrong.is_none(),
        "a script cannot state what the wrong number must be"
    );
    Ok(text)
}

/// The name of the buffer, or of its copy that has this type.
fn name_as(buffer: &Buffer, ty: Scalar) -> String {
    match ty == buffer.scalar {
        true => buffer.name.clone(),
        false => format!("{}_as_{}", buffer.name, amber_type(ty)),
    }
}

fn copies(buffer: &Buffer, checks: &BTreeMap<usize, Check>) -> String {
    let (mut text, mut types) = (String::new(), vec![buffer.scalar]);
    for &Check { ty, .. } in checks.values() {
        if !types.contains(&ty) {
            types.push(ty);
            let (name, count) = (name_as(buffer, ty), buffer.bytes.len() / ty.bytes());
            let (stated, zero) = (amber_type(ty), literal(0, ty));
            text += &format!("BUFFER {name} DATA_TYPE {stated} SIZE {count} FILL {zero}\n");
            text += &format!("COPY {} TO {name}\n", buffer.name);
        }
    }
    text
}

/// Neighbours with the same test share a line.
fn lines(buffer: &Buffer, checks: &BTreeMap<usize, Check>) -> String {
    let mut elements: BTreeMap<usize, (Scalar, Vec<Option<Check>>)> = BTreeMap::new();
    for (&offset, &check) in checks {
        let channel = offset / check.ty.bytes() % buffer.channels;
        let start = offset - channel * check.ty.bytes();
        let (_, channels) = elements.entry(start).or_insert((check.ty, Vec::new()));
        channels.resize(channel, None);
        channels.push(Some(check));
    }
    let mut lines: Vec<String> = Vec::new();
    // The type and the test of the last line, and the offset at which it ends.
    let (mut last, mut count) = (None, 0);
    for (offset, (ty, channels)) in elements {
        for (test, values) in tests(ty, &channels) {
            if last != Some((ty, test.clone(), offset)) || count >= NUMBERS_IN_LINE {
                let mut line = format!("EXPECT {} IDX {offset} {test}", name_as(buffer, ty));
                // Amber keeps an offset as a float, and so would look elsewhere.
                if offset as f32 as usize != offset {
                    line = format!("{OWN_COMMENT} {line}");
                }
                lines.push(line);
                count = 0;
            }
            count += values.len();
            last = Some((ty, test, offset + values.len() * ty.bytes()));
            let index = lines.len() - 1;
            lines[index] += &format!(" {}", values.join(" "));
        }
    }
    lines.into_iter().map(|line| line + "\n").collect()
}

/// In Amber a NaN passes any bound, and so floats get a tolerance.
fn tests(ty: Scalar, channels: &[Option<Check>]) -> Vec<Test> {
    let mut tests = Vec::new();
    let known = Vec::from_iter(channels.iter().map_while(|check| *check));
    let (middles, reaches): (Vec<_>, Vec<_>) = known.iter().map(middle_and_reach).unzip();
    let reach = reaches.into_iter().fold(0.0, f64::max);
    if reach == 0.0 && !known.is_empty() {
        tests.push(("EQ".into(), middles));
    } else if ty.is_float() && !known.is_empty() {
        tests.push((format!("TOLERANCE {} EQ", rounded_up(reach)), middles));
    }
    let is_loose = reach > 0.0 && (!ty.is_float() || known.iter().any(|check| check.is_strict));
    if is_loose || known.len() < channels.len() {
        for (end, test) in ["GE", "LE"].into_iter().enumerate() {
            let values = channels.iter().map(|check| bound(ty, *check, end));
            tests.push((test.into(), values.collect()));
        }
    }
    tests
}

/// A value, and how far from it the allowed ones are.
fn middle_and_reach(&Check { ty, allowed, .. }: &Check) -> (String, f64) {
    match allowed {
        Allowed::Bits(bits) => (literal(bits, ty), 0.0),
        Allowed::Nan => ("NaN".into(), 0.0),
        Allowed::Range(range) => {
            let mut bits = ty.encode(range.low.midpoint(range.high) + 0.0);
            if !can_state(bits, ty) {
                bits = 0;
            }
            let middle = ty.decode(bits);
            (
                literal(bits, ty),
                f64::max(range.high - middle, middle - range.low),
            )
        }
    }
}

/// `end` is 0 for the lower bound, and 1 for the upper.
fn bound(ty: Scalar, check: Option<Check>, end: usize) -> String {
    match check.map(|check| check.allowed) {
        Some(Allowed::Bits(bits)) => literal(bits, ty),
        Some(Allowed::Range(range)) => literal(ty.encode([range.low, range.high][end]), ty),
        Some(Allowed::Nan) | None => wildcards(ty)[end].to_string(),
    }
}

/// With three digits.
fn rounded_up(reach: f64) -> String {
    let short: f64 = format!("{:.2e}", reach * 1.006).parse().unwrap_or(reach);
    float(if short.is_finite() {
        short.max(reach)
    } else {
        reach
    })
}
