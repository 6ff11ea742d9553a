//! VkRunner's `.shader_test`, which Amber reads too.
//!
//! The two give some lines different meanings, and only a file's name says whose it is. For Amber,
//! the size of a buffer counts elements and not bytes, and std140 pads only matrices.

mod commands;
mod sections;

pub use sections::{read, starts};
