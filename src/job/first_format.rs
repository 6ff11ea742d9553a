//! Recognizes a journal of version 1, by working out its key as that version did.

use std::fs;
use std::path::Path;

use super::Job;
use crate::case::Case;
use crate::oracle::Tester;
use crate::plan::{Condition, SCRIPT_EXTENSIONS};
use crate::tools::{Digest, digest_of_all};

impl Job<'_> {
    /// `None` if the test is spvmin's own. The key then covered spvmin's file, which is gone.
    pub(super) fn first_format_key(&self, input: &Case) -> Option<Digest> {
        if self.plan.test.is_own() {
            return None;
        }
        let edits = &self.plan.edits;
        let validation = &edits.validation;
        let settings = format!(
            "{:?} {:?} {:?}",
            (&edits.passes, &edits.skip_passes, &edits.target_function),
            (
                edits.scrub,
                edits.keep_interface,
                edits.keep_defined,
                edits.thorough
            ),
            (
                validation.disabled,
                &validation.target_env,
                &validation.args
            ),
        );
        let digests = [input.subject().digest(), self.tester.map_or(0, fingerprint)];
        let [input, test] = digests.map(Digest::to_le_bytes);
        Some(digest_of_all([&input[..], &test, settings.as_bytes()]))
    }
}

fn fingerprint(tester: &Tester) -> Digest {
    let plan = &tester.runner.plan;
    let (criteria, condition) = (&plan.criteria, &plan.criteria.condition);
    let pattern = condition
        .is_signed()
        .then_some(condition.signature.as_deref());
    let settings = format!(
        "{condition} {:?} {:?} {:?} {:?}{}",
        criteria.repeats,
        criteria.timeout,
        criteria.memory_limit,
        (pattern, &tester.given_signature),
        further_options(condition).concat()
    );
    let command = plan.test.command(None, None);
    let is_script = |path: &&Path| {
        let extension = path.extension().unwrap_or_default();
        SCRIPT_EXTENSIONS.iter().any(|known| extension == *known) && path.is_file()
    };
    let scripts = command.args().iter().map(Path::new).filter(is_script);
    let contents = Vec::from_iter(
        command
            .program()
            .into_iter()
            .chain(scripts)
            .flat_map(fs::read),
    );
    let words = command.words().map(|word| word.as_encoded_bytes());
    digest_of_all(
        words
            .chain([settings.as_bytes()])
            .chain(contents.iter().map(Vec::as_slice)),
    )
}

/// The options that ask for `opcodes` and `good`, as older journals and triage folders state them.
pub fn further_options(condition: &Condition) -> Vec<String> {
    let opcodes = condition
        .opcodes
        .iter()
        .map(|opcode| format!("--keep-op={opcode}"));
    let good = condition
        .good
        .iter()
        .map(|good| format!("--good={}", good.name()));
    opcodes.chain(good).collect()
}
