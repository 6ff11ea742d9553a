//! The gains so far, to fall back on if the later ones turn out to be false.

use super::{Event, Failure, Observer};
use crate::case::{Case, Measure};
use crate::tools::Digest;

/// So many cases are kept. Of a longer history, the older half is thinned out.
const KEPT: usize = 32;

/// What a job has achieved, and the client that is told of it.
pub(super) struct Accounts<'a, 'b> {
    pub history: History,
    pub observer: &'a mut Observer<'b>,
}

impl Accounts<'_, '_> {
    pub fn tell(&mut self, event: Event) -> Result<(), Failure> {
        Ok((self.observer)(event)?)
    }

    pub fn warn(&mut self, text: &str) -> Result<(), Failure> {
        self.tell(Event::Warning(text))
    }
}

pub(super) struct Gain {
    pub case: Case,
    pub measure: Measure,
    pub digest: Digest,
    /// How many gains there had been with this one; 0 for the input.
    number: usize,
}

pub(super) struct History {
    /// The input, some of the gains since, and last the best case.
    kept: Vec<Gain>,
    /// Of every gain, in order.
    digests: Vec<Digest>,
    pub has_gone_back: bool,
}

impl History {
    pub fn new(case: Case, measure: Measure) -> Self {
        let input = Gain {
            digest: case.subject().digest(),
            case,
            measure,
            number: 0,
        };
        Self {
            kept: vec![input],
            digests: Vec::new(),
            has_gone_back: false,
        }
    }

    pub fn kept(&self) -> &[Gain] {
        &self.kept
    }

    pub fn input(&self) -> &Gain {
        &self.kept[0]
    }

    pub fn best(&self) -> &Gain {
        self.kept.last().expect("the input is never dropped")
    }

    pub fn has_gains(&self) -> bool {
        !self.digests.is_empty()
    }

    pub fn push(&mut self, case: Case, measure: Measure, digest: Digest) {
        if self.kept.len() == KEPT {
            let recent = self.kept.split_off(KEPT / 2);
            let older = std::mem::take(&mut self.kept).into_iter().step_by(2);
            self.kept = older.chain(recent).collect();
        }
        self.digests.push(digest);
        let number = self.digests.len();
        self.kept.push(Gain {
            case,
            measure,
            digest,
            number,
        });
    }

    /// The index in [`Self::kept`] of the last case that only sound gains have led to.
    pub fn last_sound(&self, is_sound: impl Fn(Digest) -> bool) -> usize {
        let sound = self
            .digests
            .iter()
            .take_while(|&&digest| is_sound(digest))
            .count();
        self.kept.partition_point(|gain| gain.number <= sound) - 1
    }

    /// Makes the kept case with this index the best. Returns the later cases that were kept, and
    /// the digests of all later gains.
    pub fn go_back_to(&mut self, index: usize) -> (Vec<Case>, Vec<Digest>) {
        self.has_gone_back |= index + 1 < self.kept.len();
        let cases = self.kept.drain(index + 1..).map(|gain| gain.case).collect();
        (cases, self.digests.split_off(self.kept[index].number))
    }
}
