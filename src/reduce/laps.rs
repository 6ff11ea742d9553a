//! The order of the sweeps, as a state machine.
//!
//! A *sweep* goes through the edits of one pass. A *lap* sweeps the passes in the table's order, in which
//! they are grouped into phases, the largest cuts first. There are three kinds of lap:
//!
//! ```text
//!              +------- a gain, at the end of the phase or lap --------+
//!              v                                                       |
//! start -> Shrinking --no gain--> Growing --no gain--> Confirming -----+
//!              ^                    |  |                   |
//!              +-- a rewrite passes +  |                no gain
//!                 (begin a transaction)|                   v
//!                                      |             the last phase -> end
//!                 no gain, in a transaction: abandon it
//! ```
//!
//! In a *transaction*, the search goes on from a rewrite that has made the case larger. It commits
//! as soon as the case is smaller than before the rewrite. If it is abandoned, the search is back in
//! the growing lap that began it, and the rewrite counts as rejected.

use super::rules::Rule;
use crate::passes::Phase;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Lap {
    /// Passes over the edits that are likely to fail.
    Shrinking,
    /// Tries the rewrites that make the case larger.
    Growing,
    /// Looks at every edit again, and passes over only those that are all but sure to fail.
    Confirming,
}

/// What comes after a pass in the table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Boundary {
    /// Another pass of its phase.
    None,
    EndOfPhase,
    /// Nothing but the last phase, which belongs to no lap.
    EndOfLap,
}

/// What to do after a sweep.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Move {
    /// After the last pass, this ends the search.
    NextPass,
    Start(Lap),
    AbandonTransaction,
}

/// How the current lap has gone.
#[derive(Clone, Copy)]
pub(super) struct Standing {
    pub has_gained: bool,
    pub is_in_transaction: bool,
}

impl Boundary {
    pub fn between(phase: Phase, next: Option<Phase>) -> Self {
        let next = next.unwrap_or(Phase::Last);
        if next == phase {
            Self::None
        } else if next == Phase::Last {
            Self::EndOfLap
        } else {
            Self::EndOfPhase
        }
    }
}

impl Lap {
    pub fn after_sweep(self, boundary: Boundary, standing: Standing) -> Move {
        match (boundary, self) {
            (Boundary::None, _) => Move::NextPass,
            // A small gain may have opened the way for a large cut, so the earlier phases go first.
            (Boundary::EndOfPhase, Self::Shrinking)
                if standing.has_gained && Rule::StartOver.is_on() =>
            {
                Move::Start(Self::Shrinking)
            }
            (Boundary::EndOfPhase, _) => Move::NextPass,
            (Boundary::EndOfLap, _) if standing.has_gained => Move::Start(Self::Shrinking),
            (Boundary::EndOfLap, Self::Shrinking) => Move::Start(Self::Growing),
            (Boundary::EndOfLap, Self::Growing) if standing.is_in_transaction => {
                Move::AbandonTransaction
            }
            (Boundary::EndOfLap, Self::Growing) => Move::Start(Self::Confirming),
            (Boundary::EndOfLap, Self::Confirming) => Move::NextPass,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TABLE: [Phase; 5] = [
        Phase::Coarse,
        Phase::Coarse,
        Phase::Fine,
        Phase::Polish,
        Phase::Last,
    ];

    /// The sweeps of a search over `TABLE` in which those with the given numbers gain, each as its
    /// lap's initial and its pass's index.
    fn sweeps(gaining: &[usize], is_in_transaction: bool) -> String {
        let mut trail = Vec::new();
        let mut lap = Lap::Shrinking;
        let mut pass = 0;
        let mut has_gained = false;
        while let Some(&phase) = TABLE.get(pass) {
            has_gained |= gaining.contains(&trail.len());
            trail.push(format!("{}{pass}", &format!("{lap:?}")[..1]));
            let boundary = Boundary::between(phase, TABLE.get(pass + 1).copied());
            match lap.after_sweep(
                boundary,
                Standing {
                    has_gained,
                    is_in_transaction,
                },
            ) {
                Move::NextPass => pass += 1,
                Move::Start(next) => {
                    lap = next;
                    pass = 0;
                    has_gained = false;
                }
                Move::AbandonTransaction => return trail.join(" ") + " abandoned",
            }
        }
        trail.join(" ")
    }

    const FRUITLESS: &str = "S0 S1 S2 S3 G0 G1 G2 G3 C0 C1 C2 C3 C4";

    #[test]
    fn with_no_gain_each_kind_of_lap_runs_once_and_then_the_last_phase() {
        assert_eq!(sweeps(&[], false), FRUITLESS);
    }

    #[test]
    fn a_shrinking_lap_starts_over_at_the_end_of_a_phase_that_has_gained() {
        assert_eq!(sweeps(&[0], false), format!("S0 S1 {FRUITLESS}"));
        assert_eq!(sweeps(&[2], false), format!("S0 S1 S2 {FRUITLESS}"));
    }

    #[test]
    fn a_confirming_lap_that_gains_runs_to_its_end_first() {
        let first_round = FRUITLESS.trim_end_matches(" C4");
        assert_eq!(sweeps(&[8], false), format!("{first_round} {FRUITLESS}"));
    }

    #[test]
    fn a_gain_in_the_last_phase_starts_no_lap() {
        assert_eq!(sweeps(&[12], false), FRUITLESS);
    }

    #[test]
    fn a_transaction_is_abandoned_without_a_confirming_lap() {
        assert_eq!(sweeps(&[], true), "S0 S1 S2 S3 G0 G1 G2 G3 abandoned");
    }
}
