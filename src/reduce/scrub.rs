//! Scrubbing, as a search of its own before the real one.
//!
//! It has only the passes that remove strings, and no limit on its steps or its time. No client
//! hears of a module until it has finished, so none can write one that is half scrubbed.

use std::sync::Arc;
use std::time::Duration;

use super::checks::Checker;
use super::control::Control;
use super::driver::{Accounts, Driver, Tally};
use super::events::Observer;
use super::gates::Gates;
use super::history::History;
use super::{Event, Options, PassStats, StartError, Stop};
use crate::analysis::{Facts, Rules};
use crate::case::Case;
use crate::ir::Module;

/// The scrubbed case, and the work of each pass. The gates must have only the passes that scrub.
pub(super) fn scrub(
    gates: &Gates,
    input: Case,
    options: &Options,
    is_flaky: bool,
    control: Control,
    observer: &mut Observer,
) -> Result<(Case, Vec<PassStats>), StartError> {
    let mut only_warnings = |event: Event| match event {
        Event::Warning(_) => observer(event),
        _ => Ok(()),
    };
    let options = Options {
        step_limit: None,
        thorough: false,
        ..options.clone()
    };
    let snapshot = Arc::new(gates.setup.constraints.snapshot(input.clone()));
    let mut driver = Driver {
        gates,
        options: &options,
        turn_end: None,
        accounts: Accounts {
            history: History::new(input, snapshot.measure),
            observer: &mut only_warnings,
        },
        input: snapshot,
        checker: Checker::new(gates, options.job_count(), is_flaky, Duration::ZERO),
        tally: Tally::default(),
        control: Some(control.ready()),
    };
    match driver.take_in_control().and_then(|()| driver.run()) {
        Ok(Stop::Finished) => Ok((
            driver.accounts.history.best().case.clone(),
            driver.tally.passes,
        )),
        Ok(stop) => Err(StartError::Stopped(stop)),
        Err(failure) => Err(StartError::Failed(
            format!("scrubbing did not finish: {failure}").into(),
        )),
    }
}

/// Whether some string had to stay. Another failure may not need it, and nobody is told to read it
/// there, so a candidate with one is not passed on as a finding.
pub(super) fn has_secrets(case: &Case) -> bool {
    let has_some = |module: &Module| {
        Facts::new(module.clone(), Rules::VULKAN)
            .secrets()
            .next()
            .is_some()
    };
    let has_name = case
        .pipelines
        .iter()
        .any(|pipelines| !pipelines.names().is_empty());
    has_name || case.modules.iter().any(has_some)
}
