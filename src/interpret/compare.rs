//! Judges what a device wrote, or another run allows, by what the interpreter allows.

use std::fmt;
use std::ops::Range;

use super::{Output, Run};
use crate::semantics::{Denormals, Format, Kind, Mode, Number, Scalar, Value};

/// A number in an output that is not what it must be.
#[derive(Clone)]
pub struct Mismatch {
    pub output: String,
    pub offset: usize,
    pub allowed: Number,
    pub actual: Number,
}

impl Number {
    /// Whether one result on one device could be both, in a shader with no float controls.
    pub fn agrees_with(self, other: Self) -> bool {
        self.allows(other, Mode::default())
    }

    fn can_judge(self, actual: Value) -> bool {
        self.value.is_known() && !matches!(actual, Value::Doubt(_) | Value::Pointer(_))
    }

    fn allows(self, actual: Self, mode: Mode) -> bool {
        if !self.can_judge(actual.value) {
            return true;
        }
        // Packed numbers are compared one by one.
        for packed in [self, actual] {
            if matches!(packed.value, Value::Packed { .. }) {
                return packed.fields().all(|(start, field)| {
                    let [allowed, actual] = [self, actual].map(|whole| {
                        let bits = whole.to_bits();
                        let part = bits.map(|bits| bits.part(8 * start as u32, field.ty));
                        Self::new(part.unwrap_or(Value::UNSPECIFIED), field.ty)
                    });
                    allowed.agrees_with(actual)
                });
            }
        }
        match (self.value, actual.value) {
            (Value::Exact(one), Value::Exact(other)) if one == other => true,
            _ if self.ty.is_float() => self.allows_float(actual, mode),
            (Value::Exact(_), Value::Exact(_)) => false,
            _ => match (self.range(), actual.range()) {
                (Ok(allowed), Ok(actual)) => allowed.overlaps(actual),
                _ => true,
            },
        }
    }

    /// For floats that do not have the same bits.
    fn allows_float(self, actual: Self, mode: Mode) -> bool {
        if self.is_not_finite() {
            let may_be_same = !actual.value.is_known() || self.is_nan() && actual.is_nan();
            return may_be_same || !mode.keeps_infinities;
        }
        // A denormal stands for zero too, unless the mode says which of them it must be.
        let range = |number: Self, is_strict: bool| match number.value {
            Value::Exact(_) if !is_strict => Format::of(number.ty).operand(number),
            _ => number.range(),
        };
        let allowed = range(self, mode.denormals == Denormals::Preserve);
        let are_exact = self.value.bits().is_ok() && actual.value.bits().is_ok();
        match (
            allowed,
            range(actual, mode.denormals != Denormals::MayFlush),
        ) {
            (Ok(allowed), Ok(actual)) => {
                let are_zeros = allowed.magnitude() == 0.0 && actual.magnitude() == 0.0;
                allowed.overlaps(actual) && !(mode.keeps_signed_zeros && are_exact && are_zeros)
            }
            (allowed, _) => allowed.is_err(),
        }
    }
}

impl Output {
    /// Each number that is written, and each word or byte that must stay as it was. The latter are
    /// left out for a stretch of which `may_differ` says no.
    fn expectations(
        &self,
        may_differ: impl Fn(Range<usize>) -> bool,
    ) -> impl Iterator<Item = (usize, Number)> {
        const STRETCH: usize = 4096;
        let mut written = self.written.iter().peekable();
        let (mut offset, mut stretch_end) = (0, 0);
        std::iter::from_fn(move || {
            while offset < self.before.len() {
                let start = offset;
                if let Some((_, &number)) = written.next_if(|(at, _)| **at == start) {
                    offset += number.ty.bytes();
                    if self.foreign.contains(&start) {
                        continue;
                    }
                    return Some((start, number));
                }
                if start >= stretch_end {
                    let gap_end = written.peek().map_or(self.before.len(), |(at, _)| **at);
                    stretch_end = gap_end.min((start + 1).next_multiple_of(STRETCH));
                    if !may_differ(start..stretch_end) {
                        offset = stretch_end;
                        continue;
                    }
                }
                let is_word = start.is_multiple_of(4) && start + 4 <= stretch_end;
                let ty = Scalar {
                    kind: Kind::Unsigned,
                    bits: if is_word { 32 } else { 8 },
                };
                offset += ty.bytes();
                return Some((
                    start,
                    Number::new(Value::Exact(ty.read_bits(&self.before[start..])), ty),
                ));
            }
            None
        })
    }

    /// Whether some bytes are as they were before the run.
    fn has_kept(&self, bytes: &[u8], range: Range<usize>) -> bool {
        std::ptr::eq(bytes, &*self.before) || bytes.get(range.clone()) == self.before.get(range)
    }

    fn mismatches(
        &self,
        may_differ: impl Fn(Range<usize>) -> bool,
        read: impl Fn(usize, Scalar) -> Value,
    ) -> impl Iterator<Item = Mismatch> {
        let expectations = self
            .expectations(may_differ)
            .take_while(|_| !self.is_unspecified);
        expectations.filter_map(move |(offset, allowed)| {
            let actual = Number::new(read(offset, allowed.ty), allowed.ty);
            (!allowed.allows(actual, self.controls.of(allowed.ty))).then(|| Mismatch {
                output: self.name.clone(),
                offset,
                allowed,
                actual,
            })
        })
    }

    /// The floats that another run writes and this one does not allow. What must stay as it was is
    /// otherwise compared as integers, as which a range is unspecified.
    fn stray_floats(&self, theirs: &Self) -> Vec<Mismatch> {
        let mut all = Vec::new();
        for (&offset, &actual) in theirs.written.iter().filter(|_| !theirs.is_unspecified) {
            let allowed = Number::new(self.read(offset, actual.ty), actual.ty);
            let is_stray = actual.ty.is_float() && !self.written.contains_key(&offset);
            if (is_stray || matches!(actual.value, Value::Range(_) | Value::NotFinite(_)))
                && !allowed.allows(actual, self.controls.of(actual.ty))
            {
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

    /// How many numbers are written and can be compared, and how many cannot.
    pub fn counts(&self) -> (usize, usize) {
        let known = self
            .own_numbers()
            .filter(|it| it.1.value.is_known())
            .count();
        let known = if self.is_unspecified { 0 } else { known };
        (known, self.written.len() - self.foreign.len() - known)
    }

    /// Those that are written through this resource, and not through another of the same memory.
    fn own_numbers(&self) -> impl Iterator<Item = (&usize, &Number)> {
        self.written
            .iter()
            .filter(|it| !self.foreign.contains(it.0))
    }
}

impl Run {
    /// How many numbers are written and can be compared.
    pub fn known(&self) -> usize {
        self.outputs.iter().map(|output| output.counts().0).sum()
    }

    /// How many of those another run knows too. No others are compared with it.
    pub fn known_to_both(&self, other: &Self) -> usize {
        let mut count = 0;
        for output in self.outputs.iter().filter(|it| !it.is_unspecified) {
            let theirs = other.outputs.iter().find(|it| it.name == output.name);
            for (&offset, number) in output.own_numbers() {
                count += usize::from(match theirs {
                    Some(theirs) => number.can_judge(theirs.read(offset, number.ty)),
                    None => number.value.is_known(),
                });
            }
        }
        count
    }

    /// The numbers on which this run and another, on the same inputs, cannot agree.
    pub fn mismatches_with(&self, other: &Self) -> Vec<Mismatch> {
        let mut all = Vec::new();
        for output in &self.outputs {
            let untouched = Output {
                name: String::new(),
                before: output.before.clone(),
                written: Default::default(),
                is_unspecified: false,
                is_partial: false,
                foreign: Default::default(),
                controls: output.controls,
            };
            let theirs = other
                .outputs
                .iter()
                .find(|theirs| theirs.name == output.name);
            let theirs = theirs.unwrap_or(&untouched);
            // Of two at one offset the first stays, and these have the type that was written.
            let mut found = output.stray_floats(theirs);
            let may_differ = |range: Range<usize>| {
                let mut near = theirs
                    .written
                    .range(range.start.saturating_sub(7)..range.end);
                near.next().is_some() || !output.has_kept(&theirs.before, range)
            };
            found.extend(output.mismatches(may_differ, |offset, ty| theirs.read(offset, ty)));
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
            let may_differ = |range| !output.is_partial && !output.has_kept(bytes, range);
            all.extend(output.mismatches(may_differ, |offset, ty| {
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
