//! All that a report says, as `job/` has found it out.

use std::path::PathBuf;
use std::time::SystemTime;

use super::Origin;
use super::listing::{Language, LeftOut, Listing};
use crate::case::Case;
use crate::interpret;
use crate::ir::Module;
use crate::oracle::{Run, Signature};
use crate::plan::{Driver, Plan};
use crate::readable::Undefined;
use crate::tools::{TestCommand, Validity};
use crate::workaround::Workaround;

pub struct Study<'a> {
    pub plan: &'a Plan,
    pub driver: Option<&'a Driver>,
    /// The plain command that tests the smallest case.
    pub command: TestCommand,
    /// A time before the test's first run.
    pub first_run: SystemTime,
    pub signature: Option<&'a Signature>,
    pub provenance: &'a Provenance,
    pub smallest: &'a Case,
    pub readable: Option<&'a Case>,
    /// Whether the reduction has run to its end.
    pub is_finished: bool,
    pub modules: Vec<ModuleStudy<'a>>,
    /// One that shows the failure on the smallest case, if any does.
    pub run: Option<Run>,
    /// What a tool that rewrites modules makes of the smallest one.
    pub tool_output: Option<Vec<u8>>,
    /// Where the culprit of that run's wrong result was in the original, if this may be shown.
    pub origin_of_culprit: Option<Origin>,
    /// For a shader's own bug: how the original is undefined, if this may be shown.
    pub original_fault: Option<&'a interpret::Undefined>,
    /// What `spvmin vulkan compile` builds around the modules.
    pub built_archive: Option<Vec<u8>>,
    /// If one was looked for.
    pub workaround: Option<&'a Workaround>,
}

pub struct Provenance {
    /// The user's files from which the reduction started.
    pub inputs: Vec<PathBuf>,
    /// Whether the originals are not those files, but candidates that were made of them in the
    /// search for another failure.
    pub is_found_while_reducing: bool,
    /// The file and the modules of the user's input, if the originals may have lost names that it has.
    pub ancestor: Option<(PathBuf, Vec<Module>)>,
}

pub struct ModuleStudy<'a> {
    /// What it was reduced from.
    pub original: &'a Module,
    /// Where its code was in that, if this is known and may be shown.
    pub origin: Option<Origin>,
    pub validity: Validity,
    /// What is still undefined in the readable form.
    pub undefined: &'a [Undefined],
    pub sources: Vec<(Language, Source)>,
    /// The closest module found that passes in the readable form's place.
    pub near_miss: Option<Module>,
}

/// A module's listing in one language.
pub enum Source {
    Shown {
        listing: Listing,
        reproduces: Option<bool>,
    },
    LeftOut(LeftOut),
}
