//! The chance that a trial is accepted. It steers speculation, and never the result.
//!
//! Two guesses are joined: verdicts come in runs, and a test tends to need a few opcodes, so that a
//! candidate which loses the last of one is at risk. How far off the result has been lately, in any
//! sweep, corrects it. For a batch, the guess is the share of such candidates that have passed.

use std::sync::Arc;

use spirv::Op;

use crate::ir::{Map, Set};

/// How many of a module's opcodes a test is taken to need, before it has shown any.
const NEEDED_OPCODES: f64 = 2.0;
/// The chance that a candidate passes if it has all of them.
const OTHERWISE: f64 = 0.88;
/// The weights of the two guesses, in log-odds. They overlap, so each is below 1.
const WEIGHTS: [f64; 2] = [0.5, 0.7];

/// How far one wrong guess moves the later ones, in log-odds.
const LEARNING_RATE: f64 = 0.5;

#[derive(Clone, Default)]
pub(super) struct Odds {
    /// The guess from the last verdicts.
    pub trend: f64,
    /// For opcodes that rejected candidates have lacked, the chance that the test needs them.
    suspects: Arc<Map<Op, f64>>,
    /// In log-odds.
    correction: f64,
    /// How many candidates in batches were rejected and accepted, the recent ones counting most.
    batched: [f64; 2],
}

impl Odds {
    /// The chance that the steps taken on trust have done no harm.
    pub const OF_DEBT: f64 = 0.9;

    /// `before` and `after` are the opcodes of the current module and of the candidate.
    pub fn of(&self, before: &Set<Op>, after: &Set<Op>) -> f64 {
        let ratio = |chance: f64| chance.clamp(0.03, 0.95) / (1.0 - chance.clamp(0.03, 0.95));
        let joined = ratio(self.trend).powf(WEIGHTS[0])
            * ratio(self.survival(before, after)).powf(WEIGHTS[1]);
        let corrected = joined * self.correction.exp();
        corrected / (1.0 + corrected)
    }

    pub fn in_batch(&self) -> f64 {
        let [rejected, accepted] = self.batched;
        (accepted + 0.3) / (accepted + rejected + 6.0)
    }

    pub fn learn_in_batch(&mut self, accepted: bool) {
        self.batched = self.batched.map(|count| 0.98 * count);
        self.batched[usize::from(accepted)] += 1.0;
    }

    pub fn learn(&mut self, before: &Set<Op>, after: &Set<Op>, edits: usize, accepted: bool) {
        self.correction += LEARNING_RATE * (f64::from(accepted) - self.of(before, after));
        // A smaller chunk has a better chance than the one that failed.
        let target = match (accepted, edits) {
            (true, _) => 0.85,
            (false, 1) => 0.0,
            (false, _) => 0.4,
        };
        self.trend += (target - self.trend) * 0.6;
        if !accepted {
            // Bayes' rule: the lost opcodes share the blame.
            let failure = 1.0 - self.survival(before, after);
            let blamed = Vec::from_iter(
                self.risks(before, after)
                    .map(|(op, risk)| (op, (risk / failure).min(0.97))),
            );
            Arc::make_mut(&mut self.suspects).extend(blamed);
        }
    }

    fn survival(&self, before: &Set<Op>, after: &Set<Op>) -> f64 {
        OTHERWISE
            * self
                .risks(before, after)
                .map(|(_, risk)| 1.0 - risk)
                .product::<f64>()
    }

    fn risks<'a>(
        &'a self,
        before: &'a Set<Op>,
        after: &'a Set<Op>,
    ) -> impl Iterator<Item = (Op, f64)> {
        let prior = (NEEDED_OPCODES / before.len() as f64).min(0.5);
        before.difference(after).map(move |op| {
            (
                *op,
                self.suspects.get(op).map_or(prior, |risk| risk.max(prior)),
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rejections_in_earlier_sweeps_lower_the_odds_in_a_new_one() {
        let opcodes = Set::from_iter([Op::Kill, Op::Load]);
        let at_new_sweep = |odds: &Odds| {
            Odds {
                trend: 0.85,
                ..odds.clone()
            }
            .of(&opcodes, &opcodes)
        };
        let mut odds = Odds::default();
        assert!(at_new_sweep(&odds) > 0.8);
        for _ in 0..10 {
            odds.trend = 0.85;
            odds.learn(&opcodes, &opcodes, 1, false);
        }
        assert!(at_new_sweep(&odds) < 0.4);
    }

    #[test]
    fn a_rejection_lowers_the_odds_of_losing_the_same_opcode() {
        let all = Set::from_iter([
            Op::Kill,
            Op::Load,
            Op::Store,
            Op::IAdd,
            Op::Label,
            Op::Return,
        ]);
        let without = |lost| Set::from_iter(all.iter().copied().filter(|&op| op != lost));
        let mut odds = Odds::default();
        odds.learn(&all, &without(Op::Kill), 1, false);
        assert!(odds.of(&all, &without(Op::Kill)) < odds.of(&all, &without(Op::Load)));
        assert!(odds.of(&all, &without(Op::Load)) < odds.of(&all, &all));
    }
}
