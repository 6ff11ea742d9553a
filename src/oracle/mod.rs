//! Bytes in, answer out: the user's test, the validator, and the processes behind both.

mod cancel;
mod capture;
mod command;
mod condition;
mod device;
mod identify;
mod judge;
mod lldb;
mod process;
mod run;
mod scratch;
mod script;
mod shared_files;
pub mod signature;
mod subject;
mod test;
mod timeouts;
mod tools;
mod validator;
mod workspace;

pub use cancel::Cancel;
pub use command::{TOOL_INPUT, TOOL_OUTPUT, TestCommand, modules_named_in};
pub use condition::Condition;
pub use device::Device;
pub use judge::{Answer, Care, Examination, InProcess, Judge, Oracle, Reply};
pub use process::End;
pub use run::Run;
pub use scratch::Scratch;
pub use script::{RunOptions, Script, ScriptOptions};
pub use shared_files::DRAFT_PREFIX;
pub use signature::{Signature, Signer};
pub use subject::{Digest, Subject, digest, digest_of_all};
pub use test::{Criteria, Observation, Repeats, Test};
pub use tools::{ToolError, Tools, output_of, version_of};
pub use validator::{Validation, Validity};
pub use workspace::would_keep_as;
