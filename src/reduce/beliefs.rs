//! What the verdicts so far say about the features that the test needs.
//!
//! A candidate is taken to pass unless it has lost a needed feature. So a rejection is a *lesson*:
//! of the features that this candidate lost, the *suspects*, at least one is needed. An acceptance
//! clears all that its candidate lost.
//!
//! ```text
//! rejected without a, b, c, d    each of the four is needed with a chance of about 1/4
//! accepted without a, b          c and d: 1/2
//! rejected without d, e, f       d explains both lessons, so it takes nearly all the blame
//! ```
//!
//! The chances come from belief propagation. Each lesson in turn raises the odds of each of its
//! suspects, by more the less likely the others are to be needed.
//!
//! Only sums, products and quotients are used, and in a fixed order, so every machine gets the
//! same numbers and tries the same candidates.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::case::{Class, Feature};
use crate::ir::{Map, Set};

/// How often the lessons take their turns.
const ROUNDS: usize = 4;

/// A feature that a candidate has lost, and the odds that the test needs it, before any verdict.
#[derive(Clone, Copy)]
pub(super) struct Loss {
    pub feature: Feature,
    pub prior: f64,
}

#[derive(Clone)]
struct Lesson {
    suspects: Arc<[Loss]>,
    /// The size of the case in which it was learned.
    bytes: usize,
    /// The odds that it no longer holds.
    doubt: f64,
}

struct Suspect {
    class: Class,
    prior: f64,
    odds: f64,
    /// The indices of its lessons.
    lessons: SmallVec<[u32; 2]>,
}

#[derive(Default)]
pub(super) struct Beliefs {
    lessons: Vec<Lesson>,
    suspects: Vec<Suspect>,
    indices: Map<Feature, usize>,
    /// For each lesson, the sum of the chances of all that could explain it.
    blame: Vec<f64>,
    found: Map<Class, f64>,
}

fn chance_of(odds: f64) -> f64 {
    odds / (1.0 + odds)
}

impl Beliefs {
    /// About how many features of a class the lessons have shown to be needed.
    pub fn found(&self, class: Class) -> f64 {
        self.found.get(&class).copied().unwrap_or(0.0)
    }

    /// The chance that a candidate with these losses passes, if their priors are `caution` times
    /// as high. It is no more than the blame that any lesson has for what the candidate keeps, and
    /// so it is 0 for a candidate that has just been rejected.
    pub fn chance<'a>(&self, losses: impl Iterator<Item = &'a Loss>, caution: f64) -> f64 {
        let mut chance = 1.0;
        let mut kept_blame = self.blame.clone();
        for loss in losses {
            let mut odds = loss.prior * caution;
            if let Some(&index) = self.indices.get(&loss.feature) {
                let suspect = &self.suspects[index];
                odds = odds.max(suspect.odds);
                for &lesson in &suspect.lessons {
                    kept_blame[lesson as usize] -= chance_of(suspect.odds);
                }
            }
            chance /= 1.0 + odds;
        }
        kept_blame.into_iter().fold(chance, f64::min).max(0.0)
    }

    /// Whether a candidate with these losses has lost every suspect of a lesson that is not in doubt.
    pub fn rule_out<'a>(&self, losses: impl Iterator<Item = &'a Loss>) -> bool {
        let lost = Set::from_iter(losses.map(|loss| loss.feature));
        let is_lost = |suspect: &Loss| lost.contains(&suspect.feature);
        let mut sure = self.lessons.iter().filter(|lesson| lesson.doubt == 0.0);
        sure.any(|lesson| lesson.suspects.iter().all(is_lost))
    }

    /// The candidate was made from a case of so many `bytes`.
    pub fn after_rejection<'a>(
        &self,
        losses: impl Iterator<Item = &'a Loss>,
        bytes: usize,
    ) -> Self {
        let mut lost = Set::default();
        let suspects = losses.filter(|loss| lost.insert(loss.feature));
        let suspects: Arc<[Loss]> = suspects.copied().collect();
        // A lesson that suspects all of these says nothing more.
        let says_more = |lesson: &&Lesson| {
            let shared = lesson
                .suspects
                .iter()
                .filter(|it| lost.contains(&it.feature));
            shared.count() < lost.len()
        };
        let mut lessons = Vec::from_iter(self.lessons.iter().filter(says_more).cloned());
        lessons.push(Lesson {
            suspects,
            bytes,
            doubt: 0.0,
        });
        Self::of(lessons)
    }

    /// A lesson that is left with no suspect was wrong.
    pub fn after_acceptance(&self, cleared: &Set<Feature>) -> Self {
        let mut lessons = self.lessons.clone();
        for lesson in &mut lessons {
            let suspects = lesson.suspects.iter().copied();
            lesson.suspects = suspects
                .filter(|it| !cleared.contains(&it.feature))
                .collect();
        }
        lessons.retain(|lesson| !lesson.suspects.is_empty());
        Self::of(lessons)
    }

    /// Gives these odds of being outdated to each lesson from a case of more than so many bytes.
    pub fn doubting(&self, bytes: usize, doubt: f64) -> Self {
        let mut lessons = self.lessons.clone();
        for lesson in lessons.iter_mut().filter(|lesson| lesson.bytes > bytes) {
            lesson.doubt = doubt;
        }
        Self::of(lessons)
    }

    fn of(lessons: Vec<Lesson>) -> Self {
        let mut beliefs = Self::default();
        let mut members = Vec::new();
        for (number, lesson) in (0..).zip(&lessons) {
            let suspects = lesson.suspects.iter();
            members.push(suspects.map(|loss| beliefs.add(loss, number)).collect());
        }
        beliefs.lessons = lessons;
        beliefs.propagate(&members);
        for suspect in &beliefs.suspects {
            let excess = chance_of(suspect.odds) - chance_of(suspect.prior);
            *beliefs.found.entry(suspect.class).or_default() += excess.max(0.0);
        }
        beliefs
    }

    /// Makes a feature a suspect of a lesson, and returns its index.
    fn add(&mut self, loss: &Loss, lesson: u32) -> usize {
        let index = *self
            .indices
            .entry(loss.feature)
            .or_insert(self.suspects.len());
        if index == self.suspects.len() {
            self.suspects.push(Suspect {
                class: loss.feature.class,
                prior: 0.0,
                odds: 0.0,
                lessons: SmallVec::new(),
            });
        }
        let suspect = &mut self.suspects[index];
        suspect.prior = suspect.prior.max(loss.prior);
        suspect.odds = suspect.prior;
        suspect.lessons.push(lesson);
        index
    }

    /// `members` has the indices of each lesson's suspects.
    fn propagate(&mut self, members: &[Vec<usize>]) {
        // By how much each lesson has raised the odds of each of its suspects.
        let mut factors = Vec::from_iter(members.iter().map(|own| vec![1.0; own.len()]));
        let mut outdated = vec![0.0; members.len()];
        for _ in 0..ROUNDS {
            for (number, own) in members.iter().enumerate().rev() {
                let doubt = self.lessons[number].doubt;
                // The chance that nothing explains this lesson, going by the other lessons.
                let mut unexplained = 1.0 / (1.0 + doubt);
                for (&index, factor) in own.iter().zip(&factors[number]) {
                    self.suspects[index].odds /= factor;
                    unexplained /= 1.0 + self.suspects[index].odds;
                }
                let factor_for = |odds: f64| 1.0 / (1.0 - unexplained * (1.0 + odds)).max(1e-9);
                for (&index, factor) in own.iter().zip(&mut factors[number]) {
                    *factor = factor_for(self.suspects[index].odds);
                    self.suspects[index].odds *= *factor;
                }
                outdated[number] = chance_of(doubt * factor_for(doubt));
            }
        }
        for (own, outdated) in members.iter().zip(outdated) {
            let chances = own
                .iter()
                .map(|&index| chance_of(self.suspects[index].odds));
            self.blame.push(outdated + chances.sum::<f64>());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each letter is a feature.
    fn losses(letters: &str) -> Vec<Loss> {
        let loss = |letter| Loss {
            feature: Feature::new(Class::Instruction, letter),
            prior: 0.01,
        };
        letters.chars().map(loss).collect()
    }

    /// Each word is the losses of a candidate. Those that start with `+` were accepted.
    fn after(verdicts: &str) -> Beliefs {
        let mut beliefs = Beliefs::default();
        for verdict in verdicts.split(' ') {
            beliefs = match verdict.strip_prefix('+') {
                Some(lost) => {
                    beliefs.after_acceptance(&losses(lost).iter().map(|it| it.feature).collect())
                }
                None => beliefs.after_rejection(losses(verdict).iter(), 100),
            };
        }
        beliefs
    }

    fn percent(beliefs: &Beliefs, lost: &str) -> u32 {
        (100.0 * beliefs.chance(losses(lost).iter(), 1.0)).round() as u32
    }

    #[test]
    fn a_rejection_shares_the_blame_and_an_acceptance_narrows_it() {
        let rejected = after("abcd");
        assert_eq!(
            ["a", "ab", "abcd", "e"].map(|it| percent(&rejected, it)),
            [75, 51, 0, 99]
        );
        assert_eq!(percent(&after("abcd +ab"), "c"), 50);
        assert_eq!(percent(&after("abcd +ab +c"), "d"), 0);
    }

    #[test]
    fn a_suspect_of_two_lessons_takes_the_blame_from_the_others() {
        let beliefs = after("cd def");
        assert!(percent(&beliefs, "d") < 5);
        assert!(percent(&beliefs, "cef") > 90);
        assert!((0.9..1.1).contains(&beliefs.found(Class::Instruction)));
    }

    #[test]
    fn a_lesson_that_an_acceptance_contradicts_is_forgotten() {
        assert_eq!(percent(&after("ab +ab"), "ab"), 98);
    }

    #[test]
    fn only_lessons_from_a_larger_case_are_doubted() {
        assert!(after("ab").rule_out(losses("abc").iter()));
        assert!(!after("ab").rule_out(losses("ac").iter()));
        assert!(!after("ab").doubting(99, 1.0).rule_out(losses("ab").iter()));
        assert_eq!(percent(&after("a").doubting(100, 1.0), "a"), 0);
        assert!(percent(&after("a").doubting(99, 1.0), "a") > 90);
    }
}
