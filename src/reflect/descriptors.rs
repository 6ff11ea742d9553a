//! The descriptors and push constants that the stages of a pipeline use.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::rc::Rc;

use anyhow::{Context, Result, bail};
use spirv::{Decoration, Dim, Op, StorageClass};

use super::layout::Layout;
use super::{
    Data, Inputs, Shader, Source, Stage, Variable, loose_uniform_layout, loose_uniform_name,
};
use crate::analysis::reachable;
use crate::ir::{Id, ImageType, Inst, grammar};
use crate::semantics::Scalar;

/// How many descriptors an array of unstated length gets.
const RUNTIME_LENGTH: u32 = 8;
const MAX_DIMENSIONS: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address {
    pub set: u32,
    pub binding: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DescriptorKind {
    Sampler,
    CombinedImageSampler,
    SampledImage,
    StorageImage,
    UniformTexelBuffer,
    StorageTexelBuffer,
    UniformBuffer,
    StorageBuffer,
    InputAttachment,
    AccelerationStructure,
}

impl DescriptorKind {
    /// Its `VkDescriptorType`.
    pub fn number(self) -> u32 {
        match self {
            Self::Sampler => 0,
            Self::CombinedImageSampler => 1,
            Self::SampledImage => 2,
            Self::StorageImage => 3,
            Self::UniformTexelBuffer => 4,
            Self::StorageTexelBuffer => 5,
            Self::UniformBuffer => 6,
            Self::StorageBuffer => 7,
            Self::InputAttachment => 10,
            Self::AccelerationStructure => 1_000_150_000,
        }
    }
}

pub struct Binding {
    pub kind: DescriptorKind,
    /// The other kinds of a binding that is a heap, as in Direct3D 12.
    pub other_kinds: Vec<DescriptorKind>,
    pub count: u32,
    /// Whether it is an array of unstated length.
    is_open: bool,
    pub stages: Vec<Stage>,
    /// The type of an image, and of the components of its texels.
    pub image: Option<(ImageType, Scalar)>,
    /// The index of the first input attachment.
    pub attachment: Option<u32>,
    pub declarations: Vec<Declaration>,
}

/// One of the variables on a binding.
pub struct Declaration {
    pub source: Rc<Source>,
    pub variable: Id,
    /// The type of one descriptor.
    pub ty: Id,
}

impl Declaration {
    /// The type of an image, and of the components of its texels.
    pub fn image(&self) -> Option<(ImageType, Scalar)> {
        let facts = &self.source.facts;
        let mut ty = facts.def(self.ty)?;
        if ty.op() == Op::TypeSampledImage {
            ty = facts.def(ty.arg_ids().next()?)?;
        }
        let image = ty.image_type()?;
        Some((image, Scalar::of(facts.def(image.texel)?)?))
    }

    fn compares_depth(&self) -> bool {
        let facts = &self.source.facts;
        let passes_on = |id: Id, user: &Inst| match user.op() {
            Op::Load | Op::CopyObject | Op::SampledImage => user.result(),
            Op::AccessChain | Op::InBoundsAccessChain => user.result(),
            Op::FunctionCall => {
                let index = user.call_arguments().position(|argument| argument == id)?;
                let callee = facts.function(user.callee()?)?;
                facts.parameters(callee).nth(index)?.result()
            }
            _ => None,
        };
        let values = reachable([self.variable], |id| {
            facts.users(id).filter_map(move |user| passes_on(id, user))
        });
        let mut users = values.into_iter().flat_map(|id| facts.users(id));
        users.any(|user| grammar::name(user.op()).contains("Dref"))
    }
}

impl Address {
    /// What options and files call one descriptor.
    pub fn name(self, element: u32) -> String {
        let Self { set, binding } = self;
        if element == 0 {
            format!("{set}.{binding}")
        } else {
            format!("{set}.{binding}.{element}")
        }
    }
}

#[derive(Default)]
pub struct Descriptors {
    pub bindings: BTreeMap<Address, Binding>,
    /// The block of each stage that has push constants.
    pub push_constants: Vec<Layout>,
    pub push_stages: Vec<Stage>,
    /// OpenGL's uniforms outside a block, by the names of their resources.
    pub loose_uniforms: BTreeMap<String, Layout>,
}

impl Descriptors {
    pub fn of(shaders: &[Shader]) -> Result<Self> {
        let mut all = Self::default();
        for shader in shaders {
            for variable in shader.variables().filter(|variable| variable.is_used) {
                all.add(shader, variable)
                    .with_context(|| shader.describe(variable))?;
            }
        }
        Ok(all)
    }

    /// Those of a run, in which an array of unstated length has room for all that real data binds.
    pub fn of_run(shader: &Shader, inputs: &Inputs) -> Result<Self> {
        let mut all = Self::of(&shader.stages())?;
        if let Some(data) = &inputs.data {
            all.make_room(data);
        }
        Ok(all)
    }

    pub fn make_room(&mut self, data: &Data) {
        for (address, binding) in self.bindings.iter_mut().filter(|it| it.1.is_open) {
            let prefix = format!("{}.", address.name(0));
            let names = data.views.keys().chain(data.samplers.keys());
            let elements = names.filter_map(|name| name.strip_prefix(&prefix)?.parse().ok());
            binding.count = elements.fold(0, u32::max).saturating_add(1);
        }
    }

    pub fn push_size(&self) -> usize {
        self.push_constants
            .iter()
            .map(|block| block.size().div_ceil(4).max(1).saturating_mul(4))
            .max()
            .unwrap_or(0)
    }

    pub fn set_count(&self) -> u32 {
        self.bindings
            .keys()
            .last()
            .map_or(0, |address| address.set.saturating_add(1))
    }

    fn add(&mut self, shader: &Shader, variable: Variable) -> Result<()> {
        let source = &shader.source;
        if let Some(name) = loose_uniform_name(source, variable) {
            let layout = loose_uniform_layout(source, variable.ty)?;
            self.loose_uniforms.insert(name, layout);
            return Ok(());
        }
        match variable.class {
            StorageClass::PushConstant => {
                self.push_constants.push(Layout::of(source, variable.ty)?);
                self.push_stages.push(shader.stage);
            }
            StorageClass::UniformConstant | StorageClass::Uniform | StorageClass::StorageBuffer => {
                let value = |decoration| {
                    source
                        .decoration(variable.id, None, decoration)
                        .with_context(|| format!("it has no {decoration:?}"))
                };
                let address = Address {
                    set: value(Decoration::DescriptorSet)?,
                    binding: value(Decoration::Binding)?,
                };
                let binding = Binding::read(source, variable, shader.stage)?;
                match self.bindings.entry(address) {
                    Entry::Vacant(entry) => _ = entry.insert(binding),
                    Entry::Occupied(mut entry) => entry.get_mut().merge(binding),
                }
            }
            _ => {}
        }
        Ok(())
    }
}

impl Binding {
    fn read(source: &Rc<Source>, variable: Variable, stage: Stage) -> Result<Self> {
        let (mut id, mut count) = (variable.ty, 1u32);
        let is_open = source.def(id)?.op() == Op::TypeRuntimeArray;
        for _ in 0..MAX_DIMENSIONS {
            let ty = source.def(id)?;
            let Some(element) = ty.element_type() else {
                break;
            };
            count = count.saturating_mul(if ty.op() == Op::TypeArray {
                source.length(ty)?
            } else {
                RUNTIME_LENGTH
            });
            id = element;
        }
        let ty = source.def(id)?;
        let declaration = Declaration {
            source: source.clone(),
            variable: variable.id,
            ty: id,
        };
        let image = declaration.image();
        let kind = match (ty.op(), variable.class, image) {
            (_, _, Some((image, _))) => match (image.dim, image.is_storage) {
                (Dim::DimSubpassData, _) => DescriptorKind::InputAttachment,
                (Dim::DimBuffer, true) => DescriptorKind::StorageTexelBuffer,
                (Dim::DimBuffer, false) => DescriptorKind::UniformTexelBuffer,
                _ if ty.op() == Op::TypeSampledImage => DescriptorKind::CombinedImageSampler,
                (_, true) => DescriptorKind::StorageImage,
                (_, false) => DescriptorKind::SampledImage,
            },
            (Op::TypeSampler, ..) => DescriptorKind::Sampler,
            (Op::TypeAccelerationStructureKHR, ..) => DescriptorKind::AccelerationStructure,
            (Op::TypeStruct, StorageClass::StorageBuffer, _) => DescriptorKind::StorageBuffer,
            (Op::TypeStruct, StorageClass::Uniform, _) => {
                match source.facts.is_decorated(id, Decoration::BufferBlock) {
                    true => DescriptorKind::StorageBuffer,
                    false => DescriptorKind::UniformBuffer,
                }
            }
            (op, ..) => bail!("no Vulkan descriptor holds an Op{op:?}"),
        };
        let attachment = source.decoration(variable.id, None, Decoration::InputAttachmentIndex);
        let attachment =
            (kind == DescriptorKind::InputAttachment).then_some(attachment.unwrap_or(0));
        Ok(Self {
            kind,
            other_kinds: Vec::new(),
            count,
            is_open,
            stages: vec![stage],
            image,
            attachment,
            declarations: vec![declaration],
        })
    }

    pub fn kinds(&self) -> impl Iterator<Item = DescriptorKind> {
        [self.kind]
            .into_iter()
            .chain(self.other_kinds.iter().copied())
    }

    fn merge(&mut self, other: Self) {
        use DescriptorKind::*;
        if self.kinds().all(|kind| kind != other.kind) {
            self.other_kinds.push(other.kind);
        }
        // HLSL puts an image and its sampler on one binding.
        let is_part = |kind| matches!(kind, Sampler | SampledImage | CombinedImageSampler);
        if !self.other_kinds.is_empty() && self.kinds().all(is_part) {
            self.kind = CombinedImageSampler;
            self.other_kinds.clear();
        }
        self.count = self.count.max(other.count);
        self.is_open &= other.is_open;
        self.stages.extend(other.stages);
        self.declarations.extend(other.declarations);
        self.image = self.image.or(other.image);
    }

    /// Whether an image or a sampler reaches a depth comparison. Its type need not say so.
    pub fn compares_depth(&self) -> bool {
        self.declarations.iter().any(Declaration::compares_depth)
    }
}
