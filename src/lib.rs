//! A test-case reducer for SPIR-V. Give [`reduce`] a [`Module`] and an [`Oracle`] that says which
//! modules still show the bug, and it returns a small one that does.
//!
//! ```
//! use spvmin::{Module, Options, reduce};
//!
//! let module = Module::from_bytes(&std::fs::read("corpora/lighting.frag.spv")?)?;
//! let op_kill = 0x0001_00fc_u32.to_le_bytes();
//! let still_discards = |bytes: &[u8]| bytes.chunks(4).any(|word| word == op_kill);
//!
//! let outcome = reduce(&module, &still_discards, &Options::default())?;
//! assert!(outcome.module.size() < 200);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The default feature `cli` brings the `spvmin` command. A program that only embeds the reducer can
//! turn it off. A reduction installs no signal handler unless it runs the validator.

#![warn(missing_docs)]
// The layers below the command also serve it, with code that an embedded reduction never calls.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

mod analysis;
mod api;
mod archive;
#[cfg(feature = "cli")]
mod capture;
mod case;
#[cfg(feature = "cli")]
mod cli;
#[cfg(feature = "cli")]
mod divergence;
mod edit;
mod files;
mod interpret;
mod ir;
mod job;
mod opt;
mod oracle;
mod passes;
mod plan;
mod readable;
#[cfg(feature = "cli")]
mod record;
mod reduce;
mod reflect;
#[cfg(feature = "cli")]
mod report;
#[cfg(feature = "cli")]
mod script;
mod search;
mod semantics;
mod sys;
#[cfg(feature = "cli")]
mod tasks;
mod tools;
#[cfg(feature = "cli")]
mod triage;
#[cfg(feature = "cli")]
mod vulkan;
#[cfg(feature = "cli")]
mod workaround;
#[cfg(feature = "cli")]
mod worker;

pub use api::{Error, Options, Outcome, Progress, Validated, reduce, reduce_with_progress};
pub use ir::{DecodeError, Module};
pub use oracle::Oracle;
pub use reduce::{PassStats, Stop};
pub use tools::{Cancel, Validation};

/// The `spvmin` command. It is exported for the binary alone, and is no part of the API.
#[cfg(feature = "cli")]
#[doc(hidden)]
pub use cli::main as command_line;
