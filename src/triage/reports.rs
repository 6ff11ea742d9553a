//! Moves reports between folders, so that under `--scrub` all in `buckets/` is scrubbed.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use super::summary::{BUCKETS, Bucket};
use super::{Summary, pages, state, stored_cases};
use crate::report;
use crate::tools::file_stem;

/// Copies a bucket's files from one output folder to another. Unless it has a report that
/// `may_publish`, it gets only its reproducer, under `state/`.
pub fn hand_on(bucket: &mut Bucket, from: &Path, to: &Path, may_publish: bool) -> Result<()> {
    if bucket.has_report() && may_publish {
        return report::copy(&from.join(bucket.folder()), &to.join(bucket.folder()));
    }
    let source = from.join(&bucket.reduced);
    let extension = source.extension().unwrap_or_default().display();
    let stem = file_stem(&bucket.signature);
    bucket.reduced = format!("{}/{stem}.{extension}", state::FOLDER);
    let copy = || {
        let contents = fs::read(&source)?;
        fs::create_dir_all(to.join(state::FOLDER))?;
        for extension in stored_cases::OF_A_RUN {
            if let Ok(contents) = fs::read(source.with_extension(extension)) {
                fs::write(to.join(&bucket.reduced).with_extension(extension), contents)?;
            }
        }
        fs::write(to.join(&bucket.reduced), contents)
    };
    copy().with_context(|| format!("cannot copy {}", source.display()))
}

/// Moves the reports that an output folder has from a run without `--scrub` under `state/`. The
/// caller has the folder's lock.
pub fn withdraw_unscrubbed(output: &Path) -> Result<()> {
    let earlier = Summary::read(output).ok();
    let is_own = earlier.is_some() || output.join(state::JOURNAL).exists();
    let is_scrubbed = earlier.as_ref().is_some_and(|it| it.scrubbed);
    if !is_own || is_scrubbed || !output.join(BUCKETS).exists() {
        return Ok(());
    }
    let mut names = (1..).map(|number| format!("{}/unscrubbed-{number}", state::FOLDER));
    let name = names.find(|name| !output.join(name).exists());
    let name = name.expect("some number is free");
    fs::create_dir_all(output.join(state::FOLDER))?;
    fs::rename(output.join(BUCKETS), output.join(&name))
        .with_context(|| format!("cannot move the unscrubbed reports in {}", output.display()))?;
    let Some(mut summary) = earlier else {
        return Ok(());
    };
    for bucket in summary.buckets.iter_mut().filter(|it| it.has_report()) {
        bucket.reduced = bucket.reduced.replacen(BUCKETS, &name, 1);
    }
    summary.scrubbed = true;
    pages::write(&mut summary, output)
}
