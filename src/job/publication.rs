//! Finds out what a report says and takes runs of the test to learn: whether the result reproduces
//! as source, the nearest module that passes, and what the failure prints and writes.

use anyhow::Context;

use super::{Conclusion, Job};
use crate::case::Case;
use crate::ir::Module;
use crate::oracle::{Answer, Run, Showing, Tester};
use crate::plan::Test;
use crate::readable::near_misses;
use crate::reduce::{Event, Failure, Observer, Prober};
use crate::report::{Language, LeftOut, Listing, ModuleStudy, Origin, Source, Study};
use crate::tasks::{self, DeviceTask};
use crate::tools::{Cancel, Ending, RunLimits, Scratch, Validity, Wrong, execute, set_for_test};

/// Nearly every neighbour of a smallest module loses the failure, so more are seldom needed.
const NEAR_MISS_TRIES: usize = 9;

impl Job<'_> {
    /// Writes the report, if one is ordered. With no `prober` it is written with no run of the
    /// test, and says that the failure has not shown.
    pub fn publish(
        &self,
        conclusion: &Conclusion,
        prober: Option<&Prober>,
        cancel: &Cancel,
        observer: &mut Observer,
    ) -> Result<(), Failure> {
        let Some((order, tester)) = self.report.as_ref().zip(self.tester) else {
            return Ok(());
        };
        let smallest = &conclusion.searched.best;
        let readable = conclusion.readable.as_ref().filter(|_| prober.is_some());
        let first_guide = conclusion
            .start
            .guide
            .as_ref()
            .filter(|_| !self.plan.edits.scrub);
        let mut study = Study {
            plan: self.plan,
            driver: tester.runner.driver.as_ref(),
            command: tester.runner.command_for(&smallest.subject()),
            first_run: tester.runner.started_at,
            signature: tester.signature(),
            provenance: &order.provenance,
            smallest,
            readable: readable.map(|(case, _)| case),
            is_finished: conclusion.is_finished(),
            modules: Vec::new(),
            run: None,
            tool_output: None,
            origin_of_culprit: None,
            original_fault: first_guide.and_then(|guide| guide.fault.as_ref()),
            built_archive: None,
            workaround: conclusion.workaround.as_ref(),
        };
        for (index, module) in smallest.modules.iter().enumerate() {
            let traceable = conclusion.traceable_original(index, self.plan);
            study.modules.push(ModuleStudy {
                original: &conclusion.originals[index],
                origin: traceable.map(|original| Origin::of(original, module)),
                validity: match prober {
                    // A complaint about the input may quote its names.
                    Some(prober)
                        if !self.plan.edits.scrub
                            || prober.validity()[index].validator().is_some() =>
                    {
                        prober.validity()[index].clone()
                    }
                    _ => Validity::of(module, &self.plan.edits.validation, cancel)
                        .context("cannot validate the result")?,
                },
                undefined: readable.map_or(&[], |(_, undefined)| &undefined[index]),
                sources: Vec::new(),
                near_miss: None,
            });
        }
        if let Some(prober) = prober {
            for index in 0..smallest.modules.len() {
                self.study_module(&mut study, index, tester, prober, cancel)?;
            }
            study.built_archive = self.built_archive(tester, smallest, cancel)?;
            let (run, _) =
                prober.guarded(|| demonstrate(tester, smallest, prober.tries(), cancel))?;
            if let Ending::Wrong(Wrong {
                culprit: Some(culprit),
                ..
            }) = &run.ending
                && let index = smallest.module_with(culprit)
                && let Some(original) = conclusion.traceable_original(index, self.plan)
                && let Some(inst) = smallest.modules[index].insts().get(culprit.position)
            {
                let alone = smallest.modules[index].with_insts(vec![inst.clone()]);
                study.origin_of_culprit = Some(Origin::of(original, &alone));
            }
            study.run = Some(run);
            study.tool_output = self.tool_output(tester, smallest, cancel)?;
        }
        let warnings = order.reporter.write(&order.folder, &study, cancel);
        for warning in warnings.context("the output is written, but no report")? {
            observer(Event::Warning(&warning))?;
        }
        Ok(())
    }

    fn study_module(
        &self,
        study: &mut Study,
        index: usize,
        tester: &Tester,
        prober: &Prober,
        cancel: &Cancel,
    ) -> Result<(), Failure> {
        let shown = study.readable.unwrap_or(study.smallest);
        let module = &shown.modules[index];
        let tools = self.plan.edits.validation.programs();
        let languages = Language::offered_for(study.modules[index].original).into_iter();
        let listings =
            Vec::from_iter(languages.map(|it| (it, Listing::of(module, it, &tools, cancel))));
        let ((answers, near_miss), are_rejections_sound) = prober.guarded(|| {
            let mut answers = Vec::new();
            for (_, listing) in &listings {
                answers.push(match listing {
                    Ok(listing) => prober.answer(
                        shown,
                        &shown.with_module(index, &listing.compiled),
                        cancel,
                    )?,
                    Err(_) => None,
                });
            }
            Ok((answers, near_miss(study, index, tester, prober, cancel)?))
        })?;
        for ((language, listing), answer) in listings.into_iter().zip(answers) {
            let reproduces = answer.map(|answer| answer.is_interesting());
            let reproduces = reproduces.filter(|&does| does || are_rejections_sound);
            let source = match listing {
                Ok(listing) if reproduces != Some(true) && listing.has_lost_code_of(module) => {
                    Source::LeftOut(LeftOut::LostCode)
                }
                Ok(listing) => Source::Shown {
                    listing,
                    reproduces,
                },
                Err(reason) => Source::LeftOut(reason),
            };
            study.modules[index].sources.push((language, source));
        }
        study.modules[index].near_miss = near_miss.filter(|_| are_rejections_sound);
        Ok(())
    }

    /// What the tool writes for the case, if the test judges that.
    fn tool_output(
        &self,
        tester: &Tester,
        case: &Case,
        cancel: &Cancel,
    ) -> Result<Option<Vec<u8>>, Failure> {
        let (Test::BreaksValidity(rewriter) | Test::WrongRewrite(rewriter)) = &self.plan.test
        else {
            return Ok(None);
        };
        let ([module], None) = (&case.modules[..], &self.plan.limits.remote) else {
            return Ok(None);
        };
        let (tool, args) = (&rewriter.tool, case.subject().args);
        let tool = tool.with_args(args.as_deref().unwrap_or(tool.args()));
        let scratch = Scratch::new()?;
        let words = Vec::from_iter(tool.words().cloned());
        let (mut command, output) = tasks::prepare_tool(&words, module, scratch.path())?;
        let limits = RunLimits {
            time: tester.time_limit(),
            memory: self.plan.memory_limit(),
            ..RunLimits::default()
        };
        let temporary = Scratch::new()?;
        set_for_test(&mut command, temporary.path(), limits.time);
        let has_run = execute(command, None, limits, cancel)?.ending.is_success();
        Ok(std::fs::read(output).ok().filter(|_| has_run))
    }

    /// What spvmin's own `vulkan compile` builds around the modules, if that is the test.
    fn built_archive(
        &self,
        tester: &Tester,
        case: &Case,
        cancel: &Cancel,
    ) -> Result<Option<Vec<u8>>, Failure> {
        if case.pipelines.is_some() || !tasks::builds_pipelines(&self.plan.test, case.modules.len())
        {
            return Ok(None);
        }
        // It would hold the stages of `--with` as they are, with their strings.
        if self.plan.edits.scrub && self.builds_other_stages(case) {
            return Ok(None);
        }
        let scratch = Scratch::new()?;
        let path = scratch.path().join("pipeline.foz");
        tester.save_built(&case.subject(), &path, cancel)?;
        Ok(std::fs::read(path).ok())
    }

    fn builds_other_stages(&self, case: &Case) -> bool {
        let (command, own) = (self.plan.test.users_command(), case.modules.len());
        let task = command.and_then(|it| DeviceTask::typed_for(it, own));
        task.is_some_and(|mut task| task.sources_mut().len() > own)
    }
}

/// The closest module found that passes in this one's place. One that fails in another way does not count.
fn near_miss(
    study: &Study,
    index: usize,
    tester: &Tester,
    prober: &Prober,
    cancel: &Cancel,
) -> Result<Option<Module>, Failure> {
    let Some(readable) = study.readable else {
        return Ok(None);
    };
    let neighbours = near_misses(
        &prober.facts(readable, index),
        &prober.facts(study.smallest, index),
    );
    let variants = neighbours
        .iter()
        .map(|neighbour| readable.with_module(index, neighbour.module()));
    let allowed = variants.filter(|variant| prober.allows(readable, variant));
    for mut variant in allowed.take(NEAR_MISS_TRIES) {
        if prober.answer(readable, &variant, cancel)? != Some(Answer::Boring) {
            continue;
        }
        // A shader that is undefined, or has nothing to compare, is not wrong and not right either.
        if variant.guide.is_none()
            || tester
                .observe(&variant.subject(), cancel)?
                .run
                .ending
                .is_success()
        {
            return Ok(Some(variant.modules.swap_remove(index)));
        }
    }
    Ok(None)
}

/// A run that shows the failure. No other is ever published.
fn demonstrate(
    tester: &Tester,
    case: &Case,
    tries: usize,
    cancel: &Cancel,
) -> Result<Run, Failure> {
    let Showing { run, has_failure } = tester.demonstrate(&case.subject(), tries, cancel)?;
    if cancel.is_set() {
        let cause = "the test was stopped while it ran for the report";
        return Err(Failure::Other(cause.into()));
    }
    if !has_failure {
        return Err(Failure::TestBroken(format!(
            "the result did not fail in the runs for its report, so there is none: the test {}",
            run.account()
        )));
    }
    Ok(tester.trace(&case.subject(), &run, cancel)?.unwrap_or(run))
}
