//! Reads the interpreter's log and the suspect's, and finds where they differ.

use std::collections::BTreeMap;

use super::probes::{Probed, Stream};
use super::suspect::{Actual, is_lost};
use crate::interpret::Output;
use crate::ir::{InstId, Map};
use crate::semantics::{Number, Scalar, Value};

/// One result of an instruction, or one part of that.
#[derive(Clone)]
pub struct Entry {
    pub time: u64,
    pub numbers: Vec<Number>,
}

/// The first result of an instruction that is not as it must be.
#[derive(Clone)]
pub struct Difference {
    pub expected: Entry,
    /// `None` if the suspect has not run the instruction so often.
    pub actual: Option<Vec<Number>>,
}

#[derive(Default)]
pub struct Comparison {
    /// The interpreter's streams, for each instruction whose probe can be trusted.
    pub streams: Map<InstId, Vec<Vec<Entry>>>,
    pub differences: Map<InstId, Difference>,
}

enum Log<'a> {
    Interpreted(&'a BTreeMap<usize, Number>),
    Executed(&'a [u8]),
}

impl Log<'_> {
    fn read(&self, offset: usize, ty: Scalar) -> Option<Value> {
        match self {
            Self::Interpreted(written) => {
                // A packed word has been split into its fields.
                let number = written.get(&offset).filter(|it| it.ty.bits == ty.bits)?;
                Some(number.reinterpret(ty))
            }
            Self::Executed(bytes) => Some(Value::Exact(ty.read_bits(bytes.get(offset..)?))),
        }
    }

    fn entries(&self, probed: &Probed, index: usize, stream: &Stream) -> Vec<Entry> {
        let layout = &probed.layout;
        let member = layout.members.iter().find(|(ty, _)| *ty == stream.ty);
        let (member, scalar) = (member.map_or(0, |it| it.1), stream.leaf.logged_scalar());
        let length = layout.length as usize;
        let mut entries = Vec::new();
        for entry in (index + 1) * length..(index + 2) * length {
            let start = entry * layout.stride;
            let time = self.read(start, Scalar::U32).and_then(|it| it.bits().ok());
            let Some(time) = time.filter(|&time| time != u64::from(u32::MAX)) else {
                break;
            };
            let number = |component| {
                let value = self.read(start + member + component * scalar.bytes(), scalar);
                Number::new(value.unwrap_or(Value::UNSPECIFIED), scalar)
            };
            let numbers = (0..stream.leaf.count as usize).map(number).collect();
            entries.push(Entry { time, numbers });
        }
        entries
    }
}

/// `None` if the suspect has kept no log.
pub fn compare(probed: &Probed, expected: &Output, actual: &Actual) -> Option<Comparison> {
    let theirs = match actual {
        Actual::Interpreted(run) => {
            Log::Interpreted(&run.outputs.iter().find(|it| it.name == probed.log)?.written)
        }
        Actual::Executed(outputs) => {
            Log::Executed(&outputs.iter().find(|it| it.0 == probed.log)?.1)
        }
    };
    let ours = Log::Interpreted(&expected.written);
    let mut comparison = Comparison::default();
    let mut can_log_booleans = true;
    for (index, stream) in probed.streams.iter().enumerate() {
        let [expected, actual] = [&ours, &theirs].map(|log| log.entries(probed, index, stream));
        let difference = first_difference(&expected, &actual);
        let Some(inst) = stream.inst else {
            actual.first()?;
            can_log_booleans = difference.is_none();
            continue;
        };
        if stream.leaf.is_boolean() && !can_log_booleans {
            continue;
        }
        comparison.streams.entry(inst).or_default().push(expected);
        let earlier = comparison.differences.get(&inst);
        if let Some(difference) = difference
            && earlier.is_none_or(|it| difference.expected.time < it.expected.time)
        {
            comparison.differences.insert(inst, difference);
        }
    }
    Some(comparison)
}

/// If the suspect runs an instruction too often, that shows in the stream of a branch.
fn first_difference(expected: &[Entry], actual: &[Entry]) -> Option<Difference> {
    for (index, entry) in expected.iter().enumerate() {
        let numbers = actual.get(index).map(|it| &it.numbers);
        let agree = |numbers: &Vec<Number>| {
            let mut pairs = entry.numbers.iter().zip(numbers);
            pairs
                .all(|(allowed, &actual)| allowed.agrees_with(actual) && !is_lost(*allowed, actual))
        };
        if !numbers.is_some_and(agree) {
            return Some(Difference {
                expected: entry.clone(),
                actual: numbers.cloned(),
            });
        }
    }
    None
}
