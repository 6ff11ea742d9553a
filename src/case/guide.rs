//! Lets execution guide the reduction of a wrong result.
//!
//! The interpreter runs each candidate before any test does, and turns it away unless it is defined.
//! That takes the place of the static rules of `--keep-defined`. If the bug is that an application's
//! shader is undefined, a candidate must instead be so in the same way, at the same instructions.

use anyhow::Result;

use super::DataWeight;
use crate::interpret::{self, Run, Stop, Undefined};
use crate::ir::Module;
use crate::plan::RunSettings;
use crate::reflect::{Inputs, Resource, Shader, Source};

/// The inputs of a run, with which the interpreter does as the test does.
#[derive(Clone, Debug, Default)]
pub struct Guide {
    pub settings: RunSettings,
    /// Those of `settings`, with their files read.
    pub inputs: Inputs,
    pub options: interpret::Options,
    /// The resource and the offset of one wrong number in the input's run, if that is known.
    pub wrong: Option<(String, usize)>,
    /// The input's undefined behaviour, if that is the bug.
    pub fault: Option<Undefined>,
    /// Whether the data must not get into the module.
    pub is_data_private: bool,
    /// The size of a subgroup, unless the settings have their own.
    subgroup_size: u32,
    pub(super) weight: DataWeight,
}

impl Guide {
    pub fn new(settings: RunSettings, inputs: Inputs, subgroup_size: u32) -> Self {
        Self {
            options: settings.interpreter_options(subgroup_size),
            weight: DataWeight::of(&settings),
            settings,
            inputs,
            subgroup_size,
            ..Self::default()
        }
    }

    /// The same with other real data.
    pub fn with_settings(&self, settings: RunSettings) -> Self {
        let inputs = settings.seeded_inputs();
        Self {
            wrong: self.wrong.clone(),
            fault: self.fault.clone(),
            is_data_private: self.is_data_private,
            ..Self::new(settings, inputs, self.subgroup_size)
        }
    }

    /// The entry point of a module, or the pair in two, and what it runs on.
    pub fn prepare(&self, modules: &[Module]) -> Result<(Shader, Vec<Resource>)> {
        let mut sources = Vec::new();
        for module in modules {
            sources.push(Source::new("the module".into(), module.clone())?);
        }
        let shader = self.settings.shader_among(&sources)?;
        let (resources, _) =
            interpret::safe_resources(&shader, &mut self.inputs.clone(), self.options)?;
        Ok((shader, resources))
    }

    /// A traced run. A candidate may take about as many steps as the module that it was made from.
    /// So an endless loop costs little, and no loop grows until a driver cuts it short.
    /// It may write undefined values only for as long as that module does.
    pub fn run(&self, modules: &[Module], base: Option<&Run>) -> Result<Run, Stop> {
        const SPARE_STEPS: u64 = 1000;
        let mut guide = self.clone();
        if let Some(base) = base {
            let limit = 2 * base.most_steps + SPARE_STEPS;
            guide.options.step_limit = self.options.step_limit.min(limit);
        }
        let (shader, resources) = guide.prepare(modules)?;
        guide.options.tolerates_undefined_outputs =
            self.fault.is_none() && base.is_none_or(|it| it.undefined.is_some());
        guide.options.is_traced = true;
        interpret::interpret(&shader, &resources, &self.inputs, guide.options)
    }
}
