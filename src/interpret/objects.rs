//! The memory that pointers point into: variables, and what the descriptors hold.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::{Context, Result, ensure};
use spirv::{Decoration, Op, StorageClass};

use super::blocks;
use super::types::{MAX_CELLS, Node, NodeId, Types};
use crate::ir::{Id, Map};
use crate::reflect::{
    Address, Descriptors, Inputs, Layout, PUSH, Resource, Sampler, Shader, Source, Variable,
    loose_uniform_layout, loose_uniform_name,
};
use crate::semantics::Pointer;

#[derive(Clone)]
pub enum Object {
    /// Cells among an invocation's registers.
    Local(Range<usize>),
    /// The same for an input variable.
    Input(Range<usize>),
    /// Cells that a workgroup shares.
    Shared(Range<usize>),
    /// A buffer or an image, by its place among the resources.
    Resource(usize),
    /// A sampler with no image.
    Sampler,
    /// A gap in an array of descriptors.
    Unbound,
}

/// The first objects are the resources, in their order. An object may be there more than once.
pub struct Objects {
    pub all: Vec<Object>,
    /// By the object of each descriptor that may have one.
    pub samplers: Map<usize, Sampler>,
    /// The pointer that each global variable is, and the objects that it covers.
    pub globals: Map<Id, (Pointer, Range<usize>)>,
    pub shared_cells: usize,
    /// If the `Workgroup` variables are blocks, the bytes in each of their numbers.
    pub block_number_size: Option<usize>,
}

impl Objects {
    /// The objects of all global variables that are not an invocation's own.
    pub fn new(
        shader: &Shader,
        resources: &[Resource],
        inputs: &Inputs,
        types: &mut Types,
    ) -> Result<Self> {
        let mut objects = Self {
            all: (0..resources.len()).map(Object::Resource).collect(),
            samplers: Map::default(),
            globals: Map::default(),
            shared_cells: 0,
            block_number_size: blocks::number_size(shader)?,
        };
        let source = &shader.source;
        let bindings = Descriptors::of_run(shader, inputs)?.bindings;
        let names = resources.iter().map(|resource| resource.name.as_str());
        let by_name: BTreeMap<&str, usize> = names.zip(0..).collect();
        let named = |name: &str| match by_name.get(name) {
            Some(&at) if resources[at].is_unbound => Object::Unbound,
            Some(&at) => Object::Resource(at),
            None => Object::Sampler,
        };
        for variable in shader.variables().filter(|variable| variable.is_used) {
            let first = objects.all.len();
            ensure!(
                source.def(variable.id)?.op() == Op::Variable,
                "it has untyped variables"
            );
            let loose_name = loose_uniform_name(source, variable);
            let layout = match variable.class {
                _ if loose_name.is_some() => {
                    objects.all.extend(loose_name.as_deref().map(named));
                    types.add_layout(&loose_uniform_layout(source, variable.ty)?)
                }
                StorageClass::PushConstant => {
                    objects.all.push(named(PUSH));
                    types.add_layout(&Layout::of(source, variable.ty)?)
                }
                StorageClass::UniformConstant
                | StorageClass::Uniform
                | StorageClass::StorageBuffer => {
                    let value = |decoration| source.decoration(variable.id, None, decoration);
                    let address = Address {
                        set: value(Decoration::DescriptorSet).unwrap_or(0),
                        binding: value(Decoration::Binding).unwrap_or(0),
                    };
                    let binding = bindings.get(&address).context("a binding is missing")?;
                    let elements = (0..binding.count).map(|index| named(&address.name(index)));
                    objects.all.extend(elements);
                    if variable.class == StorageClass::UniformConstant {
                        let usual = Sampler::usual(binding.compares_depth());
                        for index in 0..binding.count {
                            let data = inputs.data.as_ref();
                            let own = data.and_then(|data| data.samplers.get(&address.name(index)));
                            objects
                                .samplers
                                .insert(first + index as usize, *own.unwrap_or(&usual));
                        }
                    }
                    descriptor_layout(source, variable.ty, binding.count, types)?
                }
                StorageClass::Workgroup => objects.share(source, variable, types)?,
                _ => continue,
            };
            let pointer = Pointer {
                object: first as u32,
                offset: Some(0),
                layout,
            };
            let covered = first..objects.all.len();
            objects.globals.insert(variable.id, (pointer, covered));
        }
        Ok(objects)
    }

    fn share(&mut self, source: &Source, variable: Variable, types: &mut Types) -> Result<NodeId> {
        let ty = types.get(variable.ty);
        let ty = ty.context("the type of a Workgroup variable is unknown, or too large")?;
        if let Some(size) = self.block_number_size {
            let layout = Layout::of(source, variable.ty)?;
            let cells = layout.size().div_ceil(size);
            ensure!(cells <= MAX_CELLS, "it shares too much memory");
            self.shared_cells = self.shared_cells.max(cells);
            self.all.push(Object::Shared(0..cells));
            return blocks::add_layout(types, &layout, size);
        }
        let start = self.shared_cells;
        self.shared_cells += ty.shape.count;
        ensure!(self.shared_cells <= MAX_CELLS, "it shares too much memory");
        self.all.push(Object::Shared(start..self.shared_cells));
        Ok(ty.node)
    }

    pub fn get(&self, pointer: Pointer) -> Option<&Object> {
        self.all.get(pointer.object as usize)
    }
}

/// The layout of a variable that covers at most `descriptors` objects.
fn descriptor_layout(
    source: &Source,
    ty: Id,
    descriptors: u32,
    types: &mut Types,
) -> Result<NodeId> {
    const MAX_DIMENSIONS: usize = 32;
    let (mut inner, mut arrays) = (ty, Vec::new());
    while let Some(element) = source.def(inner)?.element_type() {
        ensure!(arrays.len() < MAX_DIMENSIONS, "an array is nested too deep");
        arrays.push(source.def(inner)?);
        inner = element;
    }
    let mut node = match source.def(inner)?.op() {
        Op::TypeStruct => types.add_layout(&Layout::of(source, inner)?),
        Op::TypeSampledImage => types.add(Node::Handle { cells: 2 }),
        _ => types.add(Node::Handle { cells: 1 }),
    };
    let mut stride = 1u32;
    for array in arrays.into_iter().rev() {
        let count = source.length(array).unwrap_or(descriptors / stride).max(1);
        node = types.add(Node::Descriptors {
            element: node,
            stride,
            count,
        });
        stride = stride.saturating_mul(count);
    }
    Ok(node)
}
