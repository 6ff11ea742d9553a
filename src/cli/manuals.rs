//! What the command says about itself: its passes, shell completions and man pages.

use std::io::{ErrorKind, Write};
use std::path::Path;

use anyhow::{Context, Result};

use super::parse::definition;
use crate::passes::{PASSES, Row};

pub fn passes() -> Result<()> {
    let width = PASSES.iter().map(|row| row.name.len()).max().unwrap_or(0);
    let line = |row: &Row| format!("{:width$}  {}\n", row.name, row.about);
    print(String::from_iter(PASSES.iter().map(line)).as_bytes())
}

pub fn completions(shell: clap_complete::Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut definition(), "spvmin", &mut script);
    print(&script)
}

pub fn man(folder: Option<&Path>) -> Result<()> {
    if let Some(folder) = folder {
        let written = std::fs::create_dir_all(folder)
            .and_then(|()| clap_mangen::generate_to(definition(), folder));
        return written.with_context(|| format!("cannot write in {}", folder.display()));
    }
    let mut page = Vec::new();
    clap_mangen::Man::new(definition()).render(&mut page)?;
    print(&page)
}

/// A reader such as `head` may stop early.
fn print(bytes: &[u8]) -> Result<()> {
    match std::io::stdout().write_all(bytes) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}
