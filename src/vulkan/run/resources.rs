//! The buffers and images of a run, worked out with no device.

use anyhow::{Context, Result, bail, ensure};
use ash::vk::{DescriptorType as Type, ImageUsageFlags as Usage};
use spirv::{ImageFormat, Op};

use super::contents::Inputs;
use super::texels::{Image, Texel};
use crate::ir::{Id, Inst, Set, grammar};
use crate::vulkan::descriptors::{Binding, Declaration};
use crate::vulkan::layout::Layout;
use crate::vulkan::numbers::Kind;
use crate::vulkan::plan::Plan;

pub const PUSH: &str = "push";
pub const DEPTH: &str = "depth";
/// Vulkan promises 4,096 allocations, and an image takes two.
const MAX_RESOURCES: usize = 2048;
pub const MAX_TOTAL_BYTES: usize = 1 << 30;

pub fn color_name(location: u32) -> String {
    format!("color{location}")
}

pub struct Resource {
    pub name: String,
    pub shape: Shape,
    pub layout: Layout,
    pub is_output: bool,
    /// The contents before the run.
    pub bytes: Vec<u8>,
}

#[derive(Clone, Copy)]
pub enum Shape {
    PushConstants,
    Buffer { is_storage: bool },
    TexelBuffer { texel: Texel, is_storage: bool },
    Image(Image, Usage),
}

impl Resource {
    fn new(name: String, shape: Shape, blocks: Vec<Layout>) -> Self {
        let is_output = match shape {
            Shape::PushConstants => false,
            Shape::Buffer { is_storage } | Shape::TexelBuffer { is_storage, .. } => is_storage,
            Shape::Image(_, usage) => !usage.intersects(Usage::SAMPLED | Usage::INPUT_ATTACHMENT),
        };
        let layout = shape.texel().map_or(Layout::union(blocks), |texel| {
            Layout::packed(texel.scalar, None)
        });
        Self {
            name,
            shape,
            layout,
            is_output,
            bytes: Vec::new(),
        }
    }

    /// Whether it is only drawn to, and so starts as zeros.
    pub fn is_target(&self) -> bool {
        let drawn = Usage::COLOR_ATTACHMENT | Usage::DEPTH_STENCIL_ATTACHMENT;
        matches!(self.shape, Shape::Image(_, usage) if usage.intersects(drawn))
    }
}

impl Shape {
    pub fn texel(self) -> Option<Texel> {
        match self {
            Self::TexelBuffer { texel, .. } | Self::Image(Image { texel, .. }, _) => Some(texel),
            Self::PushConstants | Self::Buffer { .. } => None,
        }
    }
}

/// All resources, with their contents.
pub fn of(plan: &Plan, inputs: &Inputs) -> Result<Vec<Resource>> {
    let count: usize = plan
        .descriptors
        .bindings
        .values()
        .map(|binding| binding.count as usize)
        .sum();
    ensure!(
        count <= MAX_RESOURCES,
        "{count} descriptors are more than the {MAX_RESOURCES} that spvmin fills"
    );
    let mut all = Vec::new();
    for (address, binding) in plan
        .descriptors
        .bindings
        .iter()
        .filter(|(_, binding)| binding.kind != Type::SAMPLER)
    {
        let (shape, blocks) = describe(binding, inputs.size)
            .with_context(|| format!("descriptor {}", address.name(0)))?;
        all.extend(
            (0..binding.count)
                .map(|element| Resource::new(address.name(element), shape, blocks.clone())),
        );
    }
    if !plan.descriptors.push_constants.is_empty() {
        all.push(Resource::new(
            PUSH.into(),
            Shape::PushConstants,
            plan.descriptors.push_constants.clone(),
        ));
    }
    let names: Vec<&str> = all.iter().map(|resource| &*resource.name).collect();
    // Beside a saved run, an input that is not used means that a tool has optimized it away.
    if let Some(name) = inputs
        .files
        .keys()
        .find(|name| inputs.saved.is_none() && !names.contains(&name.as_str()))
    {
        bail!(
            "the shader uses no input `{name}`; it uses: {}",
            names.join(", ")
        );
    }
    let target = |name, texel, usage| {
        Resource::new(
            name,
            Shape::Image(Image::square(texel, inputs.size), usage),
            vec![],
        )
    };
    for (&location, color) in &plan.targets.colors {
        all.push(target(
            color_name(location),
            Texel::wide(color.scalar),
            Usage::COLOR_ATTACHMENT,
        ));
    }
    if plan.targets.has_depth {
        all.push(target(
            DEPTH.into(),
            Texel::DEPTH,
            Usage::DEPTH_STENCIL_ATTACHMENT,
        ));
    }
    let mut room = MAX_TOTAL_BYTES;
    for resource in &mut all {
        inputs
            .fill(resource, room)
            .with_context(|| format!("input {}", resource.name))?;
        room = room.saturating_sub(resource.bytes.len());
    }
    Ok(all)
}

fn describe(binding: &Binding, size: u32) -> Result<(Shape, Vec<Layout>)> {
    let Some((ty, scalar)) = binding.image else {
        ensure!(
            binding.kind != Type::ACCELERATION_STRUCTURE_KHR,
            "spvmin cannot make up an acceleration structure"
        );
        let blocks = binding
            .declarations
            .iter()
            .map(|block| Layout::of(&block.source, block.ty));
        return Ok((
            Shape::Buffer {
                is_storage: binding.kind == Type::STORAGE_BUFFER,
            },
            blocks.collect::<Result<_>>()?,
        ));
    };
    let mut images = binding.declarations.iter().filter_map(Declaration::image);
    let is_alike = images.all(|(other, texel)| {
        (other.dim, other.is_arrayed, texel) == (ty.dim, ty.is_arrayed, scalar)
    });
    ensure!(
        is_alike,
        "it is used as images of different types, so no one image fits"
    );
    let stated = Texel::stated(ty.format);
    let (texel, usage) = match binding.kind {
        Type::UNIFORM_TEXEL_BUFFER | Type::STORAGE_TEXEL_BUFFER => {
            let texel = stated.unwrap_or(Texel::wide(scalar));
            return Ok((
                Shape::TexelBuffer {
                    texel,
                    is_storage: ty.is_storage,
                },
                Vec::new(),
            ));
        }
        Type::INPUT_ATTACHMENT => (None, Usage::INPUT_ATTACHMENT),
        Type::STORAGE_IMAGE => (stated, Usage::STORAGE),
        _ if binding.compares_depth() => {
            ensure!(
                scalar.kind == Kind::Float,
                "it compares depths in an image of integers, which no format allows"
            );
            (Some(Texel::DEPTH), Usage::SAMPLED)
        }
        _ => (
            stated.or(Texel::stated(ImageFormat::Rgba8).filter(|_| scalar.kind == Kind::Float)),
            Usage::SAMPLED,
        ),
    };
    Ok((
        Shape::Image(
            Image::of(ty, texel.unwrap_or(Texel::wide(scalar)), size)?,
            usage,
        ),
        Vec::new(),
    ))
}

impl Binding {
    /// Whether an image or a sampler reaches a depth comparison. Its type need not say so.
    pub fn compares_depth(&self) -> bool {
        self.declarations.iter().any(
            |Declaration {
                 source, variable, ..
             }| {
                let facts = &source.facts;
                let (mut seen, mut stack) = (Set::default(), vec![*variable]);
                while let Some(id) = stack.pop() {
                    for user in facts.users(id) {
                        let next: Option<Id> = match user.op() {
                            op if grammar::name(op).contains("Dref") => return true,
                            Op::Load
                            | Op::AccessChain
                            | Op::InBoundsAccessChain
                            | Op::CopyObject
                            | Op::SampledImage => user.result(),
                            Op::FunctionCall => {
                                let callee =
                                    user.callee().and_then(|callee| facts.function(callee));
                                let parameters = callee
                                    .into_iter()
                                    .flat_map(|callee| facts.parameters(callee));
                                user.call_arguments()
                                    .zip(parameters)
                                    .find(|pair| pair.0 == id)
                                    .map(|pair| pair.1)
                                    .and_then(Inst::result)
                            }
                            _ => None,
                        };
                        stack.extend(next.filter(|&next| seen.insert(next)));
                    }
                }
                false
            },
        )
    }
}
