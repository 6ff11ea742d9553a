//! For a wrong result: what the reduced shader reads, and what it must write.

use crate::case::Guide;
use crate::interpret::Run;
use crate::ir::Module;
use crate::reflect::{Inputs, Resource, Shader, Stage};
use crate::semantics::Number;

/// A page lists no more numbers than this, of the inputs or of the outputs.
const MAX_ROWS: usize = 32;

/// A defined run of a reduced module.
pub struct Execution {
    pub shader: Shader,
    pub resources: Vec<Resource>,
    pub inputs: Inputs,
    pub run: Run,
}

/// A number in a resource.
pub type Located<'a> = (&'a str, usize, Number);

impl Execution {
    pub fn of(guide: &Guide, modules: &[Module]) -> Option<Self> {
        let (shader, resources) = guide.prepare(modules).ok()?;
        Some(Self {
            shader,
            resources,
            inputs: guide.inputs.clone(),
            run: guide.run(modules, None).ok()?,
        })
    }

    /// The only inputs that matter, outside images.
    pub fn reads(&self) -> impl Iterator<Item = Located<'_>> {
        let reads = self.run.trace.iter().flat_map(|trace| &trace.reads);
        reads.map(|(&(index, offset), &number)| (&*self.resources[index].name, offset, number))
    }

    pub fn writes(&self) -> impl Iterator<Item = Located<'_>> {
        let outputs = self.run.outputs.iter();
        let known = outputs.filter(|output| !output.is_unspecified);
        known.flat_map(|output| {
            let written = output.written.iter();
            written.map(|(&offset, &number)| (&*output.name, offset, number))
        })
    }

    /// The names of resources, and numbers, are spvmin's own text.
    pub fn markdown(&self) -> String {
        let (size, [x, y, z]) = (self.inputs.size, self.inputs.groups);
        let launch = match self.shader.stage {
            Stage::Fragment => format!("drawn over {size} by {size} pixels"),
            Stage::Vertex => format!("run on {} vertices", self.inputs.vertex_count()),
            _ => format!("dispatched as {x} by {y} by {z} workgroups"),
        };
        let verdict = if self.run.undefined.is_some() {
            "Some of the numbers that it writes are undefined, and only the others are judged."
        } else if self.run.is_complete {
            "spvmin's interpreter finds no undefined behaviour in that run."
        } else {
            "A branch or an address in that run is unspecified, so **not all of it is known to be defined**."
        };
        let mut parts = vec![format!(
            "## Inputs and expected outputs\n\nThe shader is {launch}. {verdict}"
        )];
        parts.push(match table(self.reads(), "Value") {
            Some(table) => {
                format!("It reads these numbers, where `0.1` is set 0, binding 1:\n\n{table}")
            }
            None => "It reads no number from a buffer.".into(),
        });
        let images = self.resources.iter().filter(|it| !it.is_target());
        let images = images.filter(|resource| resource.shape.texel().is_some());
        let images = Vec::from_iter(images.map(|resource| format!("`{}`", resource.name)));
        if !images.is_empty() {
            parts.push(format!(
                "It uses the images {}. `spvmin vulkan run --save DIR`, with the same inputs, writes their texels.",
                images.join(", ")
            ));
        }
        parts.extend(
            table(self.writes(), "Expected").map(|table| format!("It must write:\n\n{table}")),
        );
        parts.join("\n\n")
    }
}

fn table<'a>(numbers: impl Iterator<Item = Located<'a>>, heading: &str) -> Option<String> {
    let mut rows =
        Vec::from_iter(numbers.map(|(name, at, number)| format!("| `{name}` | {at} | {number} |")));
    if rows.len() > MAX_ROWS {
        let more = rows.split_off(MAX_ROWS).len();
        rows.push(format!("| and {more} more | | |"));
    }
    let head = format!("| Resource | Byte | {heading} |\n|---|---:|---|\n");
    (!rows.is_empty()).then(|| head + &rows.join("\n"))
}
