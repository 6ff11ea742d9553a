//! Bytes in, verdict out: the user's test, the validator, and the processes behind both.

mod cancel;
mod capture;
mod command;
mod condition;
mod kill;
mod process;
mod script;
mod shared_files;
mod signature;
mod test;
mod tools;
mod validator;

use std::io;

pub use cancel::Cancel;
pub use command::TestCommand;
pub use condition::Condition;
pub use process::{End, is_ignored};
pub use script::{Run, Script};
pub use signature::{Debugger, Signature, Signer};
pub use test::{Answer, Examination, Repeats, Test};
pub use tools::{ToolError, Tools, version_of};
pub use validator::{Validation, Validator, Validity};

/// The hash of a module's bytes.
pub type Digest = u128;

pub fn digest(bytes: &[u8]) -> Digest {
    xxhash_rust::xxh3::xxh3_128(bytes)
}

/// Decides whether a module still shows the behaviour that is being reduced.
///
/// It is called from several threads at once. A closure from the module's bytes to `bool` is one.
pub trait Oracle: Sync {
    /// Judges a binary module. An error ends the reduction.
    ///
    /// A slow test should poll `cancel` and give up once it is set: the answer is then ignored.
    fn is_interesting(&self, module: &[u8], cancel: &Cancel) -> io::Result<bool>;
}

impl<F: Fn(&[u8]) -> bool + Sync> Oracle for F {
    fn is_interesting(&self, module: &[u8], _: &Cancel) -> io::Result<bool> {
        Ok(self(module))
    }
}
