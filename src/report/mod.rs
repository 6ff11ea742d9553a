//! The bug-report folder: a reduced module in its smallest and its readable form, a script that
//! reproduces its failure, and a page for a tracker.

mod amber;
mod companions;
mod evidence;
mod execution;
mod fault;
mod folder;
mod listing;
mod markdown;
mod omissions;
mod origin;
mod pipeline;
mod privacy;
mod reporter;
mod reproducer;
mod scripts;
mod settings;
mod shell_code;
mod spirv_opt;
mod study;
mod versions;
mod vkrunner;
mod workaround;

pub use folder::{
    ARCHIVE, ASSEMBLY, COMPANIONS, MODULE, ORIGINAL, OUTPUT, PAGE, SCRIPT, copy, file_names,
    prepare, remove_unscrubbed, script_name,
};
pub use listing::{Language, LeftOut, Listing};
pub use origin::Origin;
pub use privacy::Privacy;
pub use reporter::{Reporter, privacy_of_plan};
pub use reproducer::{command_line, public_command_line};
pub use study::{ModuleStudy, Provenance, Source, Study};
pub use workaround::deliver_workaround;
