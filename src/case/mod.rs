//! What is reduced. A bug seldom needs just one module, so a test case has parts: some modules,
//! and perhaps the command's arguments.
//!
//! Each kind of part brings three things. Its bytes go into the [`Subject`] that the test gets. Its
//! measure is added to the case's. And its edits, keyed by their part in [`Edit`], are offered by
//! a [`CasePass`]. The search sees only those, so a new kind of part changes nothing above here.

mod arguments;
mod constraints;
mod guide;
mod links;
mod measure;
mod pass;
mod snapshot;
mod spirv_opt;

pub use arguments::Arguments;
pub use constraints::Constraints;
pub use guide::{Guide, GuidedPass};
pub use measure::Measure;
pub use pass::{CasePass, Edit, Offer};
pub use snapshot::{InstKey, Snapshot};

use crate::ir::Module;
use crate::oracle::Subject;

#[derive(Clone)]
pub struct Case {
    /// There is at least one, and none is ever dropped.
    pub modules: Vec<Module>,
    /// `None` if the command is to stay as it is.
    pub arguments: Option<Arguments>,
}

impl Case {
    pub fn of_module(module: Module) -> Self {
        Self {
            modules: vec![module],
            arguments: None,
        }
    }

    /// The same case with another module in one place.
    pub fn with_module(&self, index: usize, module: &Module) -> Self {
        let mut case = self.clone();
        case.modules[index] = module.clone();
        case
    }

    /// The bytes of all its modules.
    pub fn size(&self) -> usize {
        self.modules.iter().map(Module::size).sum()
    }

    pub fn subject(&self) -> Subject {
        Subject {
            modules: self.modules.iter().map(Module::to_bytes).collect(),
            args: self.arguments.as_ref().map(Arguments::words),
        }
    }
}
