//! Compares a plan with what a state of version 1 or 2 says of its triage. That has no keys, but the
//! command's words and some options as text.

use std::time::SystemTime;

use crate::job::further_options;
use crate::plan::{Goal, Plan, Sources};
use crate::tools::{Cancel, stamp};

/// Where spvmin was installed does not count.
pub fn is_same_command(plan: &Plan, words: &[String]) -> bool {
    let own = plan.test.command(None, plan.run.as_ref()).words_as_text();
    let start = usize::from(plan.test.is_own());
    own.get(start..) == words.get(start..)
}

pub fn is_same_test(plan: &Plan, words: &[String], criteria: &str) -> bool {
    let condition = &plan.criteria.condition;
    let signature = condition.signature.as_ref().map(|it| it.as_str());
    let (status, signature) = match condition.goal {
        Goal::Acceptance => (Some(0), signature),
        Goal::WrongResult => (Some(4), Some("(?m)^wrong result: .*")),
        _ => (condition.status, signature),
    };
    let mut options = Vec::from_iter(status.map(|status| format!("--status={status}")));
    for pattern in &condition.patterns {
        options.push(format!("--match={}", pattern.as_str()));
    }
    options.extend(signature.map(|pattern| format!("--signature={pattern}")));
    options.extend(further_options(condition));
    is_same_command(plan, words) && options.join(" ") == criteria
}

/// `--thorough` was not stated, so it is taken to be new.
pub fn has_edits(plan: &Plan, stated: &str) -> bool {
    let edits = &plan.edits;
    let flags = [
        ("--reduce-args", edits.reduce_args),
        ("--keep-interface", edits.keep_interface),
        ("--keep-defined", edits.keep_defined),
        ("--scrub", edits.scrub),
    ];
    let given = flags.iter().filter(|(_, is_given)| *is_given);
    let mut options = Vec::from_iter(given.map(|(flag, _)| flag.to_string()));
    options.extend(edits.passes.iter().map(|pass| format!("--pass={pass}")));
    for pass in &edits.skip_passes {
        options.push(format!("--skip-pass={pass}"));
    }
    !edits.thorough && options.join(" ") == stated
}

/// No contents were recorded, so this is the name of a file that is newer than the journal.
pub fn changed_since(plan: &Plan, time: SystemTime) -> Option<String> {
    let sources = Sources::of(plan, &Cancel::default());
    let is_newer = |path| stamp(path).is_some_and(|(_, own)| own > time);
    let (name, _) = sources.all().find(|(_, path)| is_newer(path))?;
    Some(name.clone())
}
