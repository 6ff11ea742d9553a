//! `spvmin apply`.

use anyhow::{Context, Result};

use super::args::ApplyArgs;
use super::{Signals, log};
use crate::analysis::{Facts, Rules, check_limits};
use crate::files::{Output, read_module};
use crate::oracle::{Cancel, Tools};
use crate::reduce::passes_named;

pub fn run(args: &ApplyArgs, signals: &Signals) -> Result<()> {
    let passes = passes_named(&args.passes)?;
    let tools = Tools {
        folder: args.tools.clone(),
    };
    let module = read_module(
        &args.input,
        args.target_env.as_deref(),
        &tools,
        &Cancel::default(),
    )?;
    let output = Output::open(&args.output, &tools, &module)?;
    let mut facts = Facts::new(module, Rules::VULKAN);
    check_limits(&facts).with_context(|| args.input.display().to_string())?;
    for pass in passes {
        facts = Facts::new(pass.apply_all(&facts), facts.rules);
    }
    signals.catch()?;
    if let Some(backup) = output.back_up(&args.input)? {
        log::print(&format!("the input is kept as {}", backup.display()));
    }
    output.write(facts.module())
}
