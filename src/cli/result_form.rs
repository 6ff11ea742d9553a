//! What the output is to hold of a case, beyond its modules.

use anyhow::Result;

use crate::archive::{Archive, Entry, Key};
use crate::case::{Case, Guide};
use crate::files::Contents;
use crate::interpret::DEFAULT_SUBGROUP_SIZE;
use crate::plan::RunSettings;
use crate::script::script_of_case;
use crate::tasks::read_inputs;
use crate::tools::{Cancel, Tools, WrongNumber};

#[derive(Clone)]
pub enum Form {
    /// The files that the test gets.
    Plain,
    /// A script, on this run unless the case has its own.
    Script(Box<RunSettings>, Tools),
    /// A pipeline, in which the case is the module with this key.
    Pipeline(Archive, Key),
}

impl Form {
    /// `wrong` is a number that a script must have among its expectations.
    pub fn contents(
        &self,
        case: &Case,
        wrong: Option<&WrongNumber>,
        cancel: &Cancel,
    ) -> Result<Contents> {
        match self {
            Self::Plain => Ok(case.contents()),
            Self::Script(run, tools) => {
                let mut case = case.clone();
                if case.guide.is_none() {
                    let run = case.run_settings().unwrap_or(run);
                    let guide = Guide::new(run.clone(), read_inputs(run)?, DEFAULT_SUBGROUP_SIZE);
                    case.guide = Some(guide.into());
                }
                let wrong = wrong.map(|number| (&*number.output, number.offset));
                let text = script_of_case(&case, wrong, "", tools, cancel)?;
                Ok(Contents::Script(case.modules, text))
            }
            Self::Pipeline(archive, key) => {
                let (mut archive, code) = (archive.clone(), case.modules[0].to_bytes());
                archive.insert(Entry::of_module(
                    *key,
                    &archive.entry(*key)?.document()?,
                    &code,
                ));
                Ok(Contents::Archive(archive))
            }
        }
    }
}
