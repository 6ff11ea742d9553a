//! What has become of an earlier night's buckets. Each one's reproducer is run, and it
//!
//! | does this                                  | so the bucket is           |
//! |--------------------------------------------|----------------------------|
//! | fails as before, or gives no sure answer   | known                      |
//! | fails as before, under another signature   | known, with the new name   |
//! | fails in another way                       | changed                    |
//! | passes                                     | fixed                      |
//!
//! A signature changes while the bug does not if a rebuild moves an offset or a line, or if the
//! baseline's signatures are of an older version.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;
use regex::Regex;

use super::state::{State, Stored};
use super::summary::{Bucket, Fate, History, SIGNATURE_VERSION};
use super::{Budget, InputStatus, Summary, Triage, in_turn, stored_cases, verdict};
use crate::case::{Arguments, Case};
use crate::oracle::signature::{self, Finding, Kind};
use crate::oracle::{Signature, Tester};
use crate::report;
use crate::tools::Cancel;

/// A reproducer counts as fixed once it has passed so many times.
const ATTEMPTS: usize = 3;
const FLAKY_ATTEMPTS: usize = 20;

#[derive(Default)]
pub struct Known<'a> {
    pub baseline: Option<&'a Summary>,
    /// For each of tonight's signatures that is no news, the baseline's buckets that had the bug.
    pub ancestors: BTreeMap<Signature, Vec<&'a Bucket>>,
    /// The reproducers that have not been seen to pass, by their signatures of tonight.
    pub failing: BTreeMap<Signature, Old<'a>>,
    pub fixed: Vec<Fate>,
    /// The reproducers of those.
    pub passing: Vec<Stored>,
    pub changed: Vec<Fate>,
}

pub struct Old<'a> {
    pub bucket: &'a Bucket,
    pub reproducer: Stored,
    pub original: PathBuf,
    /// Whether it now shows another bug than the one that it was reduced for.
    pub is_changed: bool,
    /// Of the signature under which it is filed: the bucket's, unless tonight's run has given it.
    pub signature_version: u32,
}

impl Old<'_> {
    pub fn is_finished(&self) -> bool {
        self.bucket.finished && !self.is_changed
    }
}

/// How one of tonight's buckets relates to earlier nights.
#[derive(Default)]
pub struct Lineage {
    pub history: History,
    /// `None` if that is tonight.
    pub first_seen: Option<String>,
    pub previous_signatures: BTreeSet<Signature>,
}

/// Reruns the reproducers, for up to a quarter of the time.
pub fn recheck<'a>(
    state: &State,
    baseline: Option<&'a Summary>,
    budget: &Budget,
) -> Result<Known<'a>> {
    let triage = state.triage;
    let mut known = Known {
        baseline,
        ..Known::default()
    };
    let Some((baseline, folder)) = baseline.zip(triage.baseline.as_ref()) else {
        return Ok(known);
    };
    // Where spvmin is installed is no part of the command.
    let own_path = Regex::new(r#"[^\s=]*\bspvmin(\.exe)?['"]? "#).expect("it is valid");
    let is_old =
        |line: &String| own_path.replace(&baseline.command, "") == own_path.replace(line, "");
    let is_same_command = [triage.command_line(), triage.whole_command_line()]
        .iter()
        .any(is_old);
    if !is_same_command && !baseline.buckets.is_empty() {
        let command = &baseline.command;
        (triage.warn)(&format!("the baseline is of another command: {command}"));
    }
    let mut olds = Vec::new();
    for bucket in &baseline.buckets {
        if triage.is_ignored(&bucket.signature) {
            continue;
        }
        known.descend(&bucket.signature, bucket);
        // A shader's own bug stays in its reproducer for ever. It is fixed unless an input has it.
        if bucket.kind == Kind::Undefined {
            known.fixed.push(Fate {
                signature: bucket.signature.clone(),
                outcome: InputStatus::Passed,
                new_signature: None,
                first_seen: bucket.first_seen.clone(),
            });
            continue;
        }
        // A reduction that was not scrubbed may have made constants of the data.
        let has_data = bucket.reduced.ends_with(report::SCRIPT);
        if has_data && triage.plan().edits.scrub && !baseline.scrubbed {
            continue;
        }
        match read_reproducer(triage, folder, bucket, is_same_command) {
            Ok(case) => olds.push(Old {
                bucket,
                reproducer: state.store(&case, false)?,
                original: folder.join(bucket.folder()).join(report::ORIGINAL),
                is_changed: false,
                signature_version: bucket.signature_version,
            }),
            Err(error) => {
                (triage.warn)(&format!("a reproducer of the baseline is lost: {error:#}"))
            }
        }
    }
    for old in &olds {
        state.note_run(old.reproducer.digest, old.bucket.runs_on.as_ref())?;
    }
    in_turn(olds.iter(), &budget.share(0.25), |old| {
        let attempts = if old.bucket.flaky {
            FLAKY_ATTEMPTS
        } else {
            ATTEMPTS
        };
        let attempts = attempts.max(triage.retries());
        let subject = state.load(old.reproducer)?.subject();
        verdict::judge(state, &subject, attempts, &budget.share(1.0)).map(drop)
    })?;
    for old in olds {
        known.file(state, old, budget.interrupt)?;
    }
    Ok(known)
}

/// With the arguments that it was reduced to, unless those come from another command.
fn read_reproducer(
    triage: &Triage,
    folder: &Path,
    bucket: &Bucket,
    is_same_command: bool,
) -> Result<Case> {
    let path = folder.join(&bucket.reduced);
    let mut case = match path.with_extension("run").exists() {
        true => stored_cases::read(&path, &triage.plan().test)?,
        false => triage.read(&path)?,
    };
    if let (Some(words), true) = (&bucket.reduced_command, is_same_command) {
        let args = Vec::from_iter(words.iter().skip(1).map(OsString::from));
        case.arguments = Some(Arguments::new(triage.plan().test.users_args_in(&args), 1));
    }
    Ok(case)
}

/// Which of these signatures of version 1 the stored module's failure had.
pub fn old_signatures<'a>(
    state: &State,
    module: Stored,
    candidates: &[&'a Signature],
    cancel: &Cancel,
) -> Result<Vec<&'a Signature>> {
    let test = Tester::new(&state.triage.runner, None);
    let subject = state.load(module)?.subject();
    for _ in 0..state.triage.retries() {
        let seen = test.observe(&subject, cancel)?;
        if let Finding::Failed(now) = &seen.finding {
            let fits = |old: &&Signature| signature::had_signature(&seen.run, &now.signature, old);
            return Ok(candidates.iter().copied().filter(fits).collect());
        }
    }
    Ok(Vec::new())
}

impl<'a> Known<'a> {
    pub fn descend(&mut self, signature: &str, ancestor: &'a Bucket) {
        let ancestors = self.ancestors.entry(signature.into()).or_default();
        ancestors.push(ancestor);
    }

    /// Puts a reproducer where its verdict says.
    fn file(&mut self, state: &State, mut old: Old<'a>, cancel: &Cancel) -> Result<()> {
        let bucket = old.bucket;
        let before = &bucket.signature;
        let Some(verdict) = state.verdict(old.reproducer.digest) else {
            self.keep(before, old);
            return Ok(());
        };
        let mut fate = Fate {
            signature: before.clone(),
            outcome: verdict.outcome,
            new_signature: verdict.signature.clone().or(verdict.unstated),
            first_seen: bucket.first_seen.clone(),
        };
        let Some(now) = &verdict.signature else {
            match (verdict.outcome, &fate.new_signature) {
                (InputStatus::Passed, None) => {
                    self.fixed.push(fate);
                    self.passing.push(old.reproducer);
                }
                (InputStatus::Passed, Some(_)) => {
                    fate.outcome = InputStatus::Failed;
                    self.changed.push(fate);
                }
                _ => self.keep(before, old),
            }
            return Ok(());
        };

        // An older signature may show too much, as `hang` does.
        let was_called_so = match bucket.signature_version {
            _ if before == now => false,
            SIGNATURE_VERSION => false,
            1 => old_signatures(state, old.reproducer, &[before], cancel)?.contains(&before),
            _ => signature::was_called(now, before),
        };
        if signature::shows(before, now) && !was_called_so {
            old.signature_version = SIGNATURE_VERSION;
            self.keep(before, old);
            return Ok(());
        }
        let is_renamed = was_called_so
            || signature::has_only_moved(before, now)
            || signature::shows(now, before);
        if is_renamed {
            self.descend(now, bucket);
        } else if verdict.outcome == InputStatus::Flaky {
            self.keep(before, old);
            return Ok(());
        } else {
            old.is_changed = true;
            self.changed.push(fate);
        }
        old.signature_version = SIGNATURE_VERSION;
        self.keep(now, old);
        Ok(())
    }

    /// Of two reproducers with one signature, the one that was made for it stays, then the smaller.
    fn keep(&mut self, signature: &str, old: Old<'a>) {
        let rank = |old: &Old| (old.is_changed, old.reproducer);
        let other = self.failing.get(signature);
        if other.is_none_or(|other| rank(&old) < rank(other)) {
            self.failing.insert(signature.into(), old);
        }
    }

    /// What the baseline, or a night before it, has called fixed.
    pub fn fixed_earlier(&self) -> impl Iterator<Item = &'a Fate> {
        let baseline = self.baseline.into_iter();
        baseline.flat_map(|baseline| baseline.fixed.iter().chain(&baseline.fixed_earlier))
    }

    pub fn lineage(&self, signature: &str) -> Lineage {
        let mut lineage = Lineage::default();
        // Tonight's signature may have lost a payload that the baseline's has.
        let is_same = |known: &str| known == signature || signature::fits(signature, known);
        let same = Vec::from_iter(self.ancestors.iter().filter(|(known, _)| is_same(known)));
        if !same.is_empty() {
            let ancestors = Vec::from_iter(same.into_iter().flat_map(|(_, buckets)| buckets));
            let dates = ancestors.iter().map(|bucket| &bucket.first_seen);
            let baseline_date = self.baseline.map(|baseline| &baseline.date);
            lineage.history = History::Known;
            if self.baseline.is_some_and(|baseline| baseline.cut_short) {
                let histories = ancestors.iter().map(|bucket| bucket.history);
                lineage.history = histories.max().unwrap_or(History::Known);
            }
            lineage.first_seen = dates.min().or(baseline_date).cloned();
            lineage.previous_signatures = ancestors.iter().map(|it| it.signature.clone()).collect();
        } else if let Some(fixed) = self.fixed_earlier().find(|it| it.signature == signature) {
            lineage.history = History::Regressed;
            lineage.first_seen = Some(fixed.first_seen.clone());
        } else {
            for change in &self.changed {
                if change.new_signature.as_deref() == Some(signature) {
                    lineage.history = History::Changed;
                    lineage.previous_signatures.insert(change.signature.clone());
                }
            }
        }
        lineage.previous_signatures.remove(signature);
        lineage
    }
}
