//! What is put on trial, and what it answers.

use crate::interpret::{Mismatch, Options, Run};
use crate::reflect::{Inputs, Resource, Shader};
use crate::semantics::Number;

/// A shader, its inputs, and what the interpreter expects of it.
#[derive(Clone, Copy)]
pub struct Trial<'a> {
    pub shader: &'a Shader,
    pub resources: &'a [Resource],
    pub inputs: &'a Inputs,
    pub options: Options,
    pub expected: &'a Run,
}

/// Runs a trial on a driver, or through a tool. `None` if that has gone wrong.
pub type Suspect<'a> = &'a mut dyn FnMut(Trial) -> Option<Actual>;

pub enum Actual {
    /// The run of what a tool has made of the shader.
    Interpreted(Box<Run>),
    /// The bytes that a device has left in each output.
    Executed(Vec<(String, Vec<u8>)>),
}

impl Actual {
    pub fn wrong_numbers(&self, expected: &Run) -> Vec<Mismatch> {
        match self {
            Self::Interpreted(run) => expected.mismatches_with(run),
            Self::Executed(outputs) => expected.mismatches(|name| {
                let output = outputs.iter().find(|output| output.0 == name)?;
                Some(&output.1[..])
            }),
        }
    }

    /// Those that are known, and that a tool has left undefined.
    pub fn lost_numbers(&self, expected: &Run) -> Vec<Mismatch> {
        let mut lost = Vec::new();
        let Self::Interpreted(run) = self else {
            return lost;
        };
        for theirs in run.outputs.iter().filter(|it| !it.is_unspecified) {
            let ours = expected.outputs.iter().find(|it| it.name == theirs.name);
            let Some(ours) = ours.filter(|it| !it.is_unspecified) else {
                continue;
            };
            for (&offset, &actual) in &theirs.written {
                if let Some(&allowed) = ours.written.get(&offset)
                    && is_lost(allowed, actual)
                {
                    let output = ours.name.clone();
                    lost.push(Mismatch {
                        output,
                        offset,
                        allowed,
                        actual,
                    });
                }
            }
        }
        lost
    }
}

pub fn is_lost(allowed: Number, actual: Number) -> bool {
    actual.value.is_undefined() && allowed.value.is_known()
}
