//! Goes through a script's commands, and keeps its buffers and the tally of its expectations.
//!
//! The interpreter starts a run from exact bytes. So if a run reads a number that an earlier one has
//! left as a range or unspecified, nothing that it computes is certain, and all that it could write
//! becomes unspecified. That never makes an expectation fail.

use std::ops::Range;

use anyhow::{Context, Result, ensure};

use super::likeness;
use super::memory::Memory;
use super::run::ScriptRun;
use super::verdict::{self, Outcome, Verdict};
use crate::files::script::{Action, Expectation, Script};
use crate::interpret::{self, Run, Stop};
use crate::reflect::{self, Resource, Shader};
use crate::semantics::{Interval, Value};
use crate::tools::WrongNumber;

pub struct Player<'a> {
    script: &'a Script,
    memories: Vec<Memory>,
    /// The index of the next command.
    next: usize,
    skips_expectations: bool,
    /// As in [`interpret::Options`].
    pub assumes_consecutive_subgroups: bool,
    /// Whether that would have told more of a run so far.
    pub has_open_subgroups: bool,
    pub tally: Tally,
}

/// How the expectations so far have come out.
#[derive(Default)]
pub struct Tally {
    pub held: usize,
    /// Those among them that only some of the allowed values meet.
    pub held_narrowly: usize,
    /// How many numbers they are about.
    pub numbers: usize,
    /// A line for each of those that cannot be judged, and of those that fail.
    pub open: Vec<String>,
    pub failed: Vec<String>,
    pub first_wrong: Option<WrongNumber>,
}

/// Each dispatch and draw, with the data that the interpreter says it starts from. If one cannot be
/// interpreted, it is the last, and its note says so.
pub fn runs(script: &Script) -> Result<Vec<ScriptRun>> {
    let mut player = Player::new(script);
    player.skips_expectations = true;
    let (mut runs, total) = (Vec::new(), script.run_count());
    while let Some(mut run) = player.next_run()? {
        let mut notes = Vec::new();
        let mut stores = run.buffers.iter().map(|&buffer| &player.memories[buffer]);
        if stores.any(|memory| memory.has_unspecified(0..memory.bytes.len())) {
            notes.push("earlier commands leave some of its data unspecified".to_owned());
        }
        let later = total - runs.len() - 1;
        let mut goes_on = later > 0;
        if goes_on && let Err(error) = player.advance_over(&run) {
            notes.push(format!("the {later} runs after it are left out: {error:#}"));
            goes_on = false;
        }
        if !notes.is_empty() {
            run.note = Some(format!("{}: {}", player.place(run.line), notes.join("; ")));
        }
        runs.push(run);
        if !goes_on {
            break;
        }
    }
    Ok(runs)
}

impl<'a> Player<'a> {
    pub fn new(script: &'a Script) -> Self {
        let memories = script
            .buffers
            .iter()
            .map(|it| Memory::new(it.bytes.clone()));
        Self {
            script,
            memories: memories.collect(),
            next: 0,
            skips_expectations: false,
            assumes_consecutive_subgroups: false,
            has_open_subgroups: false,
            tally: Tally::default(),
        }
    }

    /// What a message calls a line.
    pub fn place(&self, line: usize) -> String {
        format!("{}: line {line}", self.script.name)
    }

    /// Does the commands before the next run. The caller gives that run's outputs back before it
    /// asks for another.
    pub fn next_run(&mut self) -> Result<Option<ScriptRun>> {
        while let Some((line, action)) = self.script.commands.get(self.next) {
            self.next += 1;
            let result = self.perform(*line, action);
            if let Some(run) = result.with_context(|| self.place(*line))? {
                return Ok(Some(run));
            }
        }
        Ok(None)
    }

    fn perform(&mut self, line: usize, action: &Action) -> Result<Option<ScriptRun>> {
        let memories = &mut self.memories;
        match action {
            // With no workgroups, nothing runs.
            Action::Run(_, work) if work.is_empty() => {}
            Action::Run(pipeline, work) => {
                return ScriptRun::new(line, (self.script, memories), pipeline, work).map(Some);
            }
            Action::Write {
                buffer,
                offset,
                bytes,
            } => memories[*buffer].write(*offset, bytes),
            Action::Clear(texels) => {
                for (buffer, texel) in texels {
                    let count = memories[*buffer].bytes.len() / texel.len();
                    memories[*buffer] = Memory::new(texel.repeat(count).into());
                }
            }
            Action::Copy { from, to } => {
                ensure!(
                    memories[*from].bytes.len() == memories[*to].bytes.len(),
                    "the buffers do not have the same size"
                );
                memories[*to] = memories[*from].clone();
            }
            Action::Expect(_) if self.skips_expectations => {}
            Action::Expect(expectation) => {
                let (buffer, verdict) = self.judge(expectation)?;
                self.count(line, buffer, verdict);
            }
        }
        Ok(None)
    }

    fn judge(&self, expectation: &Expectation) -> Result<(usize, Verdict)> {
        let side = |buffer: &usize| (&self.script.buffers[*buffer], &self.memories[*buffer]);
        Ok(match expectation {
            Expectation::Numbers {
                buffer,
                offset,
                ty,
                comparison,
                values,
            } => (
                *buffer,
                verdict::numbers(side(buffer), *offset, ty, *comparison, values)?,
            ),
            Expectation::Pixels {
                buffer,
                area,
                color,
                tolerances,
            } => (
                *buffer,
                verdict::pixels(side(buffer), *area, color, *tolerances)?,
            ),
            Expectation::Alike([one, other], measure) => {
                (*one, likeness::judge(side(one), side(other), *measure)?)
            }
        })
    }

    fn count(&mut self, line: usize, buffer: usize, verdict: Verdict) {
        let mut account = format!("{}: {}", self.place(line), verdict.account);
        let tally = &mut self.tally;
        match verdict.outcome {
            _ if verdict.numbers == 0 => tally.open.push(account + "it is about no number"),
            Outcome::Holds | Outcome::MayHold => {
                tally.held += 1;
                tally.held_narrowly += usize::from(verdict.outcome == Outcome::MayHold);
                tally.numbers += verdict.numbers;
            }
            Outcome::Open => tally.open.push(account),
            Outcome::Fails => {
                if verdict.failures > 1 {
                    account += &format!(" (and {} more)", verdict.failures - 1);
                }
                tally.failed.push(account);
                tally.first_wrong.get_or_insert(WrongNumber {
                    output: self.script.buffers[buffer].name.clone(),
                    offset: verdict.offset,
                });
            }
        }
    }

    /// Takes what a device has left in each output of the run, by its name.
    pub fn take_outputs<'b>(
        &mut self,
        run: &ScriptRun,
        output: impl Fn(&str) -> Option<&'b [u8]>,
    ) -> Result<()> {
        for resource in reflect::resources(&run.shader()?, &run.settings.seeded_inputs())? {
            if let Some(((buffer, place), after)) = home(run, &resource).zip(output(&resource.name))
            {
                let length = place.len().min(after.len());
                self.memories[buffer].write(place.start, &after[..length]);
            }
        }
        Ok(())
    }

    /// Interprets the run, and takes its outputs. It gives `None` if they hang on numbers that are
    /// not known exactly.
    pub fn interpret(&mut self, run: &ScriptRun, tolerates_undefined: bool) -> Result<Option<Run>> {
        let (shader, inputs) = (run.shader()?, run.settings.seeded_inputs());
        let resources = reflect::resources(&shader, &inputs)?;
        let is_unsure = |resource: &Resource| {
            let place = home(run, resource).filter(|_| !resource.is_target());
            place.is_some_and(|(buffer, place)| !self.memories[buffer].is_exact(place))
        };
        let mut options = options(run);
        options.tolerates_undefined_outputs = tolerates_undefined;
        options.is_traced = resources.iter().any(is_unsure);
        options.assumes_consecutive_subgroups = self.assumes_consecutive_subgroups;
        self.has_open_subgroups |= has_open_subgroups(&shader, options.subgroup_size);
        let result = match interpret::interpret(&shader, &resources, &inputs, options) {
            Err(Stop::Undefined(_)) if options.is_traced => None,
            // A trace does not have what a vertex shader reads.
            Ok(_) if options.is_traced && shader.vertex_stage.is_some() => None,
            Ok(result) if self.has_read_unsure(run, &resources, &result) => None,
            result => Some(result?),
        };
        match &result {
            Some(result) => self.take_run(run, &resources, result),
            None => {
                let outputs = resources.iter().filter(|resource| resource.is_output);
                for (buffer, place) in outputs.filter_map(|resource| home(run, resource)) {
                    self.memories[buffer].forget(place);
                }
            }
        }
        Ok(result)
    }

    /// Takes the outputs that the run has if it starts from exactly the bytes that it has.
    fn advance_over(&mut self, run: &ScriptRun) -> Result<()> {
        let (shader, inputs) = (run.shader()?, run.settings.seeded_inputs());
        let resources = reflect::resources(&shader, &inputs)?;
        let result = interpret::interpret(&shader, &resources, &inputs, options(run))?;
        self.take_run(run, &resources, &result);
        Ok(())
    }

    /// A trace has the numbers that were read, but not the texels.
    fn has_read_unsure(&self, run: &ScriptRun, resources: &[Resource], result: &Run) -> bool {
        let Some(trace) = &result.trace else {
            return false;
        };
        let mut images = resources
            .iter()
            .filter(|it| it.shape.texel().is_some() && !it.is_target());
        let has_unsure_texels = images.any(|image| {
            home(run, image).is_some_and(|(buffer, place)| !self.memories[buffer].is_exact(place))
        });
        has_unsure_texels
            || trace.reads.iter().any(|(&(index, offset), read)| {
                home(run, &resources[index]).is_some_and(|(buffer, place)| {
                    let value = self.memories[buffer]
                        .read(place.start + offset, read.ty)
                        .value;
                    // Only the sign of such a zero is open, as it is for any float that is loaded.
                    value.bits().is_err() && value != Value::Range(Interval::ZERO)
                })
            })
    }

    fn take_run(&mut self, run: &ScriptRun, resources: &[Resource], result: &Run) {
        let mut known = Vec::new();
        for output in &result.outputs {
            let resource = resources.iter().find(|it| it.name == output.name);
            let Some((buffer, place)) = resource.and_then(|it| home(run, it)) else {
                continue;
            };
            if output.is_unspecified || output.is_partial {
                self.memories[buffer].forget(place.clone());
            }
            if !output.is_unspecified {
                known.push((buffer, place, output));
            }
        }
        // Where views overlap, one may know a number of which another has only a part.
        for is_known in [false, true] {
            for (buffer, place, output) in &known {
                for (offset, number) in &output.written {
                    let fits = offset + number.ty.bytes() <= place.len();
                    if fits && number.value.is_known() == is_known {
                        self.memories[*buffer].write_number(place.start + offset, *number);
                    }
                }
            }
        }
    }
}

/// Whether it uses subgroups, and the rows of its workgroups do not fill whole ones.
fn has_open_subgroups(shader: &Shader, subgroup_size: u32) -> bool {
    let row = shader
        .workgroup_size()
        .and_then(|size| size.first().copied())
        .unwrap_or(1);
    shader
        .source
        .facts
        .has_capability(spirv::Capability::GroupNonUniform)
        && u64::from(row) < shader.workgroup_invocations()
        && !row.is_multiple_of(subgroup_size)
}

fn options(run: &ScriptRun) -> interpret::Options {
    let mut options = (run.settings).interpreter_options(interpret::DEFAULT_SUBGROUP_SIZE);
    options.tolerates_undefined_outputs = true;
    options
}

/// The script's buffer that a resource is a part of, and that part.
fn home(run: &ScriptRun, resource: &Resource) -> Option<(usize, Range<usize>)> {
    let data = run.settings.data.as_ref()?;
    let (store, place) = match data.views.get(&resource.name) {
        Some(view) => (view.store, view.range()),
        None => (resource.home?.store, 0..resource.bytes.len()),
    };
    Some((*run.buffers.get(store)?, place))
}
