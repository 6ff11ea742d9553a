//! Has the interpreter check that an edited module computes what the original does.

use super::table::Edit;
use crate::analysis::{BlockId, Facts};
use crate::interpret::{self, Options, Run, Stop};
use crate::ir::Module;
use crate::reflect::{self, Inputs, Shader};

/// The original's run on one set of inputs.
pub struct Reference {
    shader: Shader,
    inputs: Inputs,
    options: Options,
    run: Run,
}

pub enum Comparison {
    /// All that is known of the original's outputs is known of the other's, and is the same.
    Same,
    /// Nothing differs, but the interpreter knows less of the edited module's outputs.
    Vaguer,
    Differs,
}

impl Reference {
    /// Fails with the reason why nothing can be compared on these inputs.
    pub fn of(shader: Shader, mut inputs: Inputs, mut options: Options) -> Result<Self, String> {
        let (resources, _) = interpret::safe_resources(&shader, &mut inputs, options)
            .map_err(|error| format!("{error:#}"))?;
        options.is_traced = true;
        options.tolerates_undefined_outputs = true;
        let run = interpret::interpret(&shader, &resources, &inputs, options)
            .map_err(|stop| stop.to_string())?;
        if run.known() == 0 {
            return Err("no number that the shader writes is known".into());
        }
        // An edit may put a call in the place of each operand.
        options.step_limit = 100 * run.most_steps + 100_000;
        options.is_traced = false;
        options.tolerates_undefined_outputs = run.undefined.is_some();
        Ok(Self {
            inputs: inputs.fixed_to(&resources),
            shader,
            options,
            run,
        })
    }

    pub fn compare(&self, edited: &Module) -> Comparison {
        let run = match self.run_of(edited) {
            Ok(run) => run,
            Err(Stop::Undefined(_)) if self.run.undefined.is_none() => return Comparison::Differs,
            // The original is undefined too on these inputs, or the new code is not supported.
            Err(_) => return Comparison::Vaguer,
        };
        if !self.run.mismatches_with(&run).is_empty() {
            Comparison::Differs
        } else if self.run.known_to_both(&run) < self.run.known() {
            Comparison::Vaguer
        } else {
            Comparison::Same
        }
    }

    fn run_of(&self, edited: &Module) -> Result<Run, Stop> {
        let shader = self.shader.in_module(edited.clone())?;
        let resources = reflect::resources(&shader, &self.inputs)?;
        interpret::interpret(&shader, &resources, &self.inputs, self.options)
    }

    /// Whether the run has come to the edit, so that it says something about it.
    pub fn reaches(&self, original: &Facts, edit: Edit) -> bool {
        let (Some(trace), Some(site)) = (&self.run.trace, original.inst(edit.site)) else {
            return false;
        };
        let Some(function) = original.function_of(site) else {
            return true;
        };
        let first_block = original.cfg(function).map(|cfg| (cfg, BlockId::ENTRY));
        let block = original.block_of(site).or(first_block);
        block.is_some_and(|(cfg, block)| trace.blocks.get(&cfg[block].label) > Some(&0))
    }
}
