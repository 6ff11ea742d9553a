//! The attachments that a fragment shader reads and writes.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use spirv::ExecutionMode;

use super::{Address, Descriptors, Shader};
use crate::semantics::Scalar;

/// Far past any device's limit. It bounds our own tables, which `--force` must not blow up.
const MAX_INDEX: u32 = 256;

#[derive(Default)]
pub struct Targets {
    /// By location.
    pub colors: BTreeMap<u32, Color>,
    /// By input attachment index.
    pub inputs: BTreeMap<u32, Input>,
    pub has_depth: bool,
}

pub struct Color {
    pub scalar: Scalar,
    /// The components that the shader has. The others would get undefined values.
    pub mask: u32,
}

pub struct Input {
    pub address: Address,
    pub element: u32,
    pub scalar: Scalar,
    pub is_multisampled: bool,
}

impl Targets {
    pub fn of(fragment: &Shader, descriptors: &Descriptors) -> Result<Self> {
        let label = &fragment.source.label;
        let mut targets = Self {
            has_depth: fragment.has_mode(ExecutionMode::DepthReplacing),
            ..Self::default()
        };
        let outputs = fragment.outputs()?;
        let used = outputs.iter().filter(|output| output.is_used);
        for slot in used.flat_map(|output| output.slots()) {
            ensure!(
                slot.location < MAX_INDEX,
                "{label}: no device has a colour attachment {}",
                slot.location
            );
            ensure!(
                slot.scalar.bits <= 32,
                "{label}: a colour attachment cannot hold 64-bit numbers"
            );
            let color = Color {
                scalar: slot.scalar.as_word(),
                mask: 0,
            };
            let mask = (((1 << slot.count) - 1) << slot.component.min(4)) & 0xf;
            targets.colors.entry(slot.location).or_insert(color).mask |= mask;
        }
        for (&address, binding) in &descriptors.bindings {
            let Some((first, (image, scalar))) = binding.attachment.zip(binding.image) else {
                continue;
            };
            let end = first.saturating_add(binding.count);
            ensure!(
                end <= MAX_INDEX,
                "{label}: no device has {end} input attachments"
            );
            let input = |element| Input {
                address,
                element,
                scalar,
                is_multisampled: image.is_multisampled,
            };
            targets
                .inputs
                .extend((0..binding.count).map(|element| (first + element, input(element))));
        }
        Ok(targets)
    }

    pub fn color_count(&self) -> u32 {
        end(&self.colors)
    }

    pub fn input_count(&self) -> u32 {
        end(&self.inputs)
    }
}

fn end<T>(table: &BTreeMap<u32, T>) -> u32 {
    table.keys().last().map_or(0, |last| last + 1)
}
