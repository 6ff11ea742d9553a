//! Scrubs a bucket's reproducer, however far its reduction has got, and whichever night made it.

use std::num::NonZeroUsize;

use anyhow::{Result, bail, ensure};
use spirv::Op;

use super::reproducer::Reproducer;
use super::state::{Record, State, Stored};
use crate::analysis::{Facts, Rules};
use crate::case::{Case, count_private_words};
use crate::job::Job;
use crate::oracle::Signature;
use crate::tools::Cancel;

/// The reproducer without its strings. The error says why there is none that may be published.
pub fn scrubbed(
    state: &State,
    signature: &Signature,
    reproducer: &Reproducer,
    cancel: &Cancel,
) -> Result<Stored> {
    let module = reproducer.module;
    let earlier = state.known().scrubbed.get(&module.digest).copied();
    if let Some(earlier) = earlier
        && is_fit(&state.load(earlier)?.opened()?, reproducer.is_flaky)
    {
        return Ok(earlier);
    }
    // Scrubbing comes first, and knows no limit.
    let mut plan = state.plan_for(module.digest);
    plan.limits.jobs = NonZeroUsize::new(1);
    plan.limits.step_limit = Some(0);
    plan.edits.reduce_args = false;
    let tester = state.triage.tester(signature, reproducer.is_flaky);
    let job = Job::new(&plan, state.load(module)?, &tester, cancel.clone());
    let searched = job.run(&mut |_| Ok(()))?.searched;
    if let Err(failure) = &searched.ending {
        bail!("{failure}");
    }
    ensure!(
        is_fit(&searched.best, reproducer.is_flaky || searched.is_flaky),
        "it does not fail without its source or its names"
    );
    ensure!(
        !has_private_data(&searched.best),
        "it does not fail without numbers of its own data"
    );
    let scrubbed = state.store(&searched.best, module.invalid)?;
    state.record(Record::Scrubbed(module.digest, scrubbed))?;
    Ok(scrubbed)
}

/// Nobody reads a night's reports before they are passed on, so source text never stays. A name
/// stays only if the failure is known to need it, which a flaky one cannot show.
fn is_fit(case: &Case, is_flaky: bool) -> bool {
    let may_be_source = |op| matches!(op, Op::Source | Op::SourceContinued | Op::String);
    case.modules.iter().all(|module| {
        let facts = Facts::new(module.clone(), Rules::VULKAN);
        let mut secrets = facts.secrets();
        !secrets.any(|secret| is_flaky || may_be_source(secret.inst.op()))
    })
}

fn has_private_data(case: &Case) -> bool {
    case.run_settings()
        .is_some_and(|run| count_private_words(run) > 0)
}
