//! `spvmin apply`.

use std::slice::from_ref;

use anyhow::{Context, Result, ensure};

use super::args::ApplyArgs;
use super::{Signals, apply_archive, log};
use crate::analysis::{Facts, Rules, check_limits};
use crate::archive::is_archive;
use crate::files::{Contents, InputFile, Output};
use crate::ir::Module;
use crate::oracle::{Cancel, Tools};
use crate::reduce::passes_named;

pub fn run(args: &ApplyArgs, signals: &Signals) -> Result<()> {
    let passes = passes_named(&args.passes)?;
    let tools = Tools {
        folder: args.tools.clone(),
    };
    let edit = |module: Module, cancel: &Cancel| {
        let mut facts = Facts::new(module, Rules::VULKAN);
        check_limits(&facts).with_context(|| args.input.display().to_string())?;
        for pass in &passes {
            facts = Facts::new(pass.apply_all(&facts), facts.rules);
            ensure!(!cancel.is_set(), "a signal came; nothing was written");
        }
        Ok(facts.module().clone())
    };
    if is_archive(&args.input) {
        let edit = |module| edit(module, &Cancel::default());
        let edit = (!passes.is_empty()).then_some(&edit as _);
        return apply_archive::run(&args.input, &args.output, edit);
    }
    let file = InputFile::read(&args.input)?;
    let cancel = signals.catch()?;
    let module = file.module(args.target_env.as_deref(), &tools, &cancel)?;
    let (inputs, modules) = (from_ref(&args.input), from_ref(&module));
    let output = Output::open(&args.output, inputs, modules, &tools, &cancel)?;
    let edited = edit(module, &cancel)?;
    if let Some(backup) = output.back_up(&args.input)? {
        log::print(&format!("the input is kept as {}", backup.display()));
    }
    output.write(&Contents::Modules(vec![edited]), &cancel)
}
