//! Judges what a device wrote, or another run allows, by what the interpreter allows.

use std::fmt;

use super::{Output, Run};
use crate::semantics::{Format, Kind, Number, Scalar, Value};

/// A number in an output that is not what it must be.
#[derive(Clone)]
pub struct Mismatch {
    pub output: String,
    pub offset: usize,
    pub allowed: Number,
    pub actual: Number,
}

impl Number {
    /// Whether one result on one device could be both.
    pub fn agrees_with(self, other: Self) -> bool {
        match (self.value, other.value) {
            (Value::Doubt(_) | Value::Pointer(_), _) | (_, Value::Doubt(_) | Value::Pointer(_)) => {
                true
            }
            (Value::Exact(one), Value::Exact(other)) if one == other => true,
            (Value::Exact(_), Value::Exact(_)) if !self.ty.is_float() => false,
            _ => {
                let range = |number: Self| match number.value {
                    Value::Exact(_) if number.ty.is_float() => {
                        Format::of(number.ty).operand(number)
                    }
                    _ => number.range(),
                };
                match (range(self), range(other)) {
                    (Ok(allowed), Ok(actual)) => allowed.overlaps(actual),
                    // A NaN or an infinity need not be kept, and must not appear.
                    (allowed, _) => allowed.is_err(),
                }
            }
        }
    }
}

impl Output {
    /// Each number that is written, and each word or byte that must stay as it was.
    fn expectations(&self) -> impl Iterator<Item = (usize, Number)> {
        let mut offset = 0;
        std::iter::from_fn(move || {
            let start = offset;
            let rest = self.before.get(start..).filter(|rest| !rest.is_empty())?;
            let number = self.written.get(&start).copied().unwrap_or_else(|| {
                let is_word = start.is_multiple_of(4)
                    && rest.len() >= 4
                    && self.written.range(start..start + 4).next().is_none();
                let ty = Scalar {
                    kind: Kind::Unsigned,
                    bits: if is_word { 32 } else { 8 },
                };
                Number::new(Value::Exact(ty.read_bits(rest)), ty)
            });
            offset += number.ty.bytes();
            Some((start, number))
        })
    }

    fn mismatches(&self, read: impl Fn(usize, Scalar) -> Value) -> impl Iterator<Item = Mismatch> {
        let expectations = self.expectations().take_while(|_| !self.is_unspecified);
        expectations.filter_map(move |(offset, allowed)| {
            let actual = Number::new(read(offset, allowed.ty), allowed.ty);
            (!allowed.agrees_with(actual)).then(|| Mismatch {
                output: self.name.clone(),
                offset,
                allowed,
                actual,
            })
        })
    }

    /// The ranges that another run writes and this one does not allow. What must stay as it was is
    /// otherwise compared as integers, as which a range is unspecified.
    fn stray_ranges(&self, theirs: &Self) -> Vec<Mismatch> {
        let mut all = Vec::new();
        for (&offset, &actual) in theirs.written.iter().filter(|_| !theirs.is_unspecified) {
            let allowed = Number::new(self.read(offset, actual.ty), actual.ty);
            if matches!(actual.value, Value::Range(_)) && !allowed.agrees_with(actual) {
                all.push(Mismatch {
                    output: self.name.clone(),
                    offset,
                    allowed,
                    actual,
                });
            }
        }
        all
    }

    /// How many numbers are written and can be compared, and how many are unspecified.
    pub fn counts(&self) -> (usize, usize) {
        let is_known = |number: &&Number| matches!(number.value, Value::Exact(_) | Value::Range(_));
        let known = self.written.values().filter(is_known).count();
        let known = if self.is_unspecified { 0 } else { known };
        (known, self.written.len() - known)
    }
}

impl Run {
    /// The numbers on which this run and another, on the same inputs, cannot agree.
    pub fn mismatches_with(&self, other: &Self) -> Vec<Mismatch> {
        let mut all = Vec::new();
        for output in &self.outputs {
            let untouched = Output {
                name: String::new(),
                before: output.before.clone(),
                written: Default::default(),
                is_unspecified: false,
            };
            let theirs = other
                .outputs
                .iter()
                .find(|theirs| theirs.name == output.name);
            let theirs = theirs.unwrap_or(&untouched);
            let mut found = Vec::from_iter(output.mismatches(|offset, ty| theirs.read(offset, ty)));
            found.extend(output.stray_ranges(theirs));
            found.sort_by_key(|mismatch| mismatch.offset);
            found.dedup_by_key(|mismatch| mismatch.offset);
            all.extend(found);
        }
        all
    }

    /// What is wrong in the bytes that `actual` gives for the name of each output. An output that it
    /// lacks has stayed as it was.
    pub fn mismatches<'a>(&'a self, actual: impl Fn(&str) -> Option<&'a [u8]>) -> Vec<Mismatch> {
        let mut all = Vec::new();
        for output in &self.outputs {
            let bytes = actual(&output.name).unwrap_or(&output.before);
            all.extend(output.mismatches(|offset, ty| {
                Value::Exact(ty.read_bits(bytes.get(offset..).unwrap_or_default()))
            }));
        }
        all
    }
}

impl Mismatch {
    /// The allowed and the actual value.
    pub fn values(&self) -> String {
        format!("allowed {}, actual {}", self.allowed, self.actual)
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} is wrong at byte {}: {}",
            self.output,
            self.offset,
            self.values()
        )
    }
}
