//! The command and the library as users meet them: a file a topic, in one binary to link once.

#![cfg(unix)]

#[path = "../common/mod.rs"]
mod common;

mod bad_input;
mod embedded;
mod first_contact;
mod formats;
mod library;
mod manuals;
mod nothing_lost;
mod parallel;
mod pasted;
mod progress;
mod scripts;
mod spirv_reduce;
mod validity;
