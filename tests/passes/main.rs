//! What each pass does to small modules, through the real binary. `examples.rs` explains how to
//! read and write an example.

#![cfg(unix)]

#[path = "../common/mod.rs"]
mod common;

mod canonical;
mod defined;
mod edge;
mod examples;
mod interface;
mod listing;
mod prelude;
mod stuck;
mod unusual;
