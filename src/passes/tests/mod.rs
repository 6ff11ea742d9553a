//! Tests of the passes against the real SPIRV-Tools.

mod meaning;
mod property;
