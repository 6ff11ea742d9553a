//! `spvmin has-op`, which is the test for `--keep-op` with no command.

use std::path::PathBuf;

use clap::Args;

use crate::files::read_module;
use crate::ir::grammar;
use crate::tasks::{could_not_try, print_error};
use crate::tools::{Cancel, Ending, Tools};

pub fn opcode(text: &str) -> Result<u16, &'static str> {
    let opcode = text.parse().ok().or_else(|| grammar::opcode_named(text));
    opcode.ok_or("expected an instruction's name, such as OpKill, or its number")
}

#[derive(Args)]
#[command(after_help = "Exit status: 0 they are all there, 1 one is missing, 2 could not try.")]
pub struct HasOpArgs {
    /// The modules
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// An instruction's name or number; may be repeated
    #[arg(long, required = true, value_parser = opcode, value_delimiter = ',')]
    op: Vec<u16>,
}

pub fn has_op(args: &HasOpArgs) -> Ending {
    let mut missing = args.op.clone();
    for path in &args.files {
        match read_module(path, &Tools::default(), &Cancel::default()) {
            Ok(module) => missing.retain(|&opcode| !module.has_opcode(opcode)),
            Err(error) => return could_not_try(&error),
        }
    }
    let Some(&first) = missing.first() else {
        return Ending::SUCCESS;
    };
    print_error(&format!("there is no {}", grammar::opcode_name(first)));
    Ending::Exited(1)
}
