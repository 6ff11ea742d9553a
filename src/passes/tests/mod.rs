//! Tests of the passes against the real SPIRV-Tools.

mod property;
