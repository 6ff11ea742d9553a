//! Turns real data into the resources of a run, and back.

use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use spirv::Dim;

use super::{
    Alias, Binding, Data, DescriptorKind, Descriptors, Draw, Home, Image, ImageSize, Inputs,
    Layout, Link, Resource, Sampler, Shader, Shape, Store, StoredPointer, Texel, Usage, View,
};
use crate::semantics::{Kind, Scalar};

const ADDRESS_BYTES: usize = 8;
/// `VK_COMPARE_OP_LESS`.
const LESS: u32 = 1;
/// `VK_LOD_CLAMP_NONE`.
const NO_CLAMP: f32 = 1000.0;

/// Gives a resource the bytes, the format and the size of its view, if it has one.
pub(super) fn adopt(resource: &mut Resource, inputs: &Inputs) -> Result<()> {
    if let Some(data) = &inputs.data
        && let Some(view) = data.views.get(&resource.name)
        && !inputs.given.contains_key(&resource.name)
    {
        take_view(resource, data, view)
            .and_then(|()| check_size(resource, inputs))
            .with_context(|| format!("input {}", resource.name))?;
    }
    Ok(())
}

fn check_size(resource: &Resource, inputs: &Inputs) -> Result<()> {
    if let Shape::Image(image, Usage::Color | Usage::Depth | Usage::Input) = resource.shape {
        let [width, height] = inputs.extent();
        ensure!(
            image.extent == [width, height, 1] && (image.levels, image.samples) == (1, 1),
            "an attachment must have {width} by {height} pixels, and one level and sample"
        );
    }
    if let Some(texel) = resource.attribute {
        let count = inputs.vertex_count() as usize;
        ensure!(
            resource.bytes.len() / texel.bytes() >= count,
            "it has fewer than the {count} vertices that are drawn"
        );
    }
    Ok(())
}

fn take_view(resource: &mut Resource, data: &Data, view: &View) -> Result<()> {
    let store = data
        .stores
        .get(view.store)
        .context("its buffer is missing")?;
    let end = view.offset.saturating_add(view.length);
    let bytes = store.bytes.part(view.offset..end);
    resource.bytes = bytes.context("it goes past the end of its buffer")?;
    ensure!(view.length > 0, "it has no bytes");
    ensure!(view.length < u32::MAX as usize, "it has 4 GiB or more");
    let named = |name: &str| {
        Texel::named(name).with_context(|| format!("spvmin does not support the format {name}"))
    };
    let format = view.format.as_deref().map(named);
    match (&mut resource.shape, store.image) {
        (Shape::Image(image, _), Some(size)) => {
            image.texel = format.unwrap_or(Ok(image.texel))?;
            resize(image, size, view.length)?;
        }
        (Shape::Image(..), None) => bail!("the shader takes an image, and is given a buffer"),
        (_, Some(_)) => bail!("the shader takes a buffer, and is given an image"),
        (Shape::TexelBuffer { texel, .. }, None) => {
            *texel = format.unwrap_or(Ok(*texel))?;
            ensure!(view.length >= texel.bytes(), "it has no whole texel");
        }
        (Shape::Vertices { .. }, None) => {
            if let Some((texel, wide)) = format.transpose()?.zip(resource.attribute) {
                ensure!(
                    texel.packing.is_none()
                        && texel.scalar.bits <= 32
                        && (texel.kind() == Kind::Float) == wide.scalar.is_float(),
                    "spvmin cannot give the format {} to this attribute",
                    texel.name()
                );
                resource.attribute = Some(texel);
            }
        }
        _ => {}
    }
    if let Some(texel) = resource.shape.texel().or(resource.attribute) {
        resource.layout = Layout::packed(texel.scalar, None);
    }
    resource.home = Some(Home {
        store: view.store,
        offset: view.offset,
    });
    Ok(())
}

fn resize(image: &mut Image, size: ImageSize, length: usize) -> Result<()> {
    let ImageSize {
        extent: [width, height, depth],
        layers,
        levels,
        samples,
    } = size;
    let faces = if image.dim == Dim::DimCube { 6 } else { 1 };
    let has_shape = match image.dim {
        Dim::Dim1D => (height, depth) == (1, 1),
        Dim::Dim3D => true,
        Dim::DimCube => (height, depth) == (width, 1),
        _ => depth == 1,
    };
    ensure!(
        has_shape && layers.is_multiple_of(faces) && (image.is_arrayed || layers == faces),
        "the shader's type does not fit an image of {width} by {height} by {depth} texels and {layers} layers"
    );
    ensure!(
        samples == 1 || samples > 1 && levels == 1 && image.dim == Dim::Dim2D,
        "an image of this kind cannot have {samples} samples"
    );
    image.samples = samples;
    image.extent = size.extent;
    image.layers = layers;
    *image = image.with_levels(levels);
    let sizes = [width, height, depth, layers, samples].map(u128::from);
    let texels = sizes.into_iter().fold(1, u128::saturating_mul);
    ensure!(
        texels <= length as u128 && image.levels == levels && image.bytes() == length,
        "its {length} bytes are not those of its size and of {}",
        image.texel.name()
    );
    Ok(())
}

/// Fails if Vulkan does not say what the shader reads or writes in the view's format.
pub(super) fn check_format(resource: &Resource, binding: &Binding) -> Result<()> {
    let (Some(texel), Some((ty, scalar)), Some(_)) =
        (resource.shape.texel(), binding.image, resource.home)
    else {
        return Ok(());
    };
    let differs_in_sign_only =
        texel.kind() != Kind::Float && !scalar.is_float() && texel.scalar.bits == scalar.bits;
    ensure!(
        !ty.is_storage || Texel::stated(ty.format).is_none_or(|it| it == texel),
        "input {}: the shader declares the format {:?}, but the image is {}, and Vulkan leaves the result undefined",
        resource.name,
        ty.format,
        texel.name()
    );
    ensure!(
        texel.kind() == scalar.kind || differs_in_sign_only,
        "input {}: the format {} does not fit the shader's type of image",
        resource.name,
        texel.name()
    );
    Ok(())
}

/// Fails unless the image is multisampled just where the shader's type is.
pub(super) fn check_samples(resource: &Resource, binding: &Binding) -> Result<()> {
    let wants_several = binding.image.is_some_and(|(ty, _)| ty.is_multisampled);
    if resource.is_unbound || wants_several == resource.shape.is_multisampled() {
        return Ok(());
    }
    let cause = match (resource.home, wants_several) {
        (None, _) => "spvmin cannot fill a multisampled image",
        (_, true) => "the shader takes a multisampled image, and is given one sample",
        (_, false) => "the shader takes an image with one sample, and is given several",
    };
    bail!("descriptor {}: {cause}", resource.name)
}

/// Links the addresses within the resources, adds the buffers that they point to, and sets the
/// numbers that the user has given.
pub(super) fn connect(all: &mut Vec<Resource>, data: &Data, inputs: &Inputs) -> Result<()> {
    let mut next = 0;
    while let Some(holder) = all.get(next) {
        let view = match holder.shape {
            _ if inputs.given.contains_key(&holder.name) => None,
            Shape::PushConstants => data.views.get(&holder.name).map(|it| (it.store, it.offset)),
            _ => holder.home.map(|home| (home.store, home.offset)),
        };
        let length = holder.bytes.len();
        for pointer in &data.pointers {
            let Some((_, start)) = view.filter(|view| view.0 == pointer.store) else {
                continue;
            };
            if pointer.offset < start
                || (pointer.offset - start).saturating_add(ADDRESS_BYTES) > length
            {
                continue;
            }
            let target = add_addressed(all, data, pointer.target)?;
            all[next].links.push(Link {
                offset: pointer.offset - start,
                target,
                target_offset: pointer.target_offset,
            });
        }
        next += 1;
    }
    let aliases = Alias::of_all(all);
    for (resource, own) in all
        .iter_mut()
        .zip(&aliases)
        .filter(|it| it.0.home.is_some())
    {
        let is_alone = || aliases.iter().filter(|it| it.memory == own.memory).count() == 1;
        if resource.is_target() {
            ensure!(
                is_alone(),
                "input {}: an attachment cannot be a descriptor too",
                resource.name
            );
        } else if inputs
            .patches
            .iter()
            .any(|patch| patch.name == resource.name)
        {
            ensure!(
                is_alone(),
                "input {}: it shares its memory with another, so no number can be set in it",
                resource.name
            );
            inputs
                .patches
                .iter()
                .for_each(|patch| patch.apply(resource));
            resource.home = None;
        }
    }
    Ok(())
}

/// The name of the resource that is all of a store, as addresses reach it.
fn add_addressed(all: &mut Vec<Resource>, data: &Data, store: usize) -> Result<String> {
    let is_it = |resource: &&Resource| {
        matches!(resource.shape, Shape::Addressed)
            && resource.home.is_some_and(|it| it.store == store)
    };
    if let Some(known) = all.iter().find(is_it) {
        return Ok(known.name.clone());
    }
    let length = data.stores.get(store).map_or(0, |store| store.bytes.len());
    let whole = View {
        store,
        length,
        ..View::default()
    };
    // A seeded buffer keeps its name, such as `push@16`.
    let mut views = data.views.iter();
    let named = views.find(|(name, view)| name.contains('@') && **view == whole);
    let name = named.map_or(format!("buffer{store}"), |(name, _)| name.clone());
    let words = Layout::packed(Scalar::U32, None);
    let mut resource = Resource::new(name.clone(), Shape::Addressed, vec![words]);
    take_view(&mut resource, data, &whole).context("a buffer behind an address")?;
    all.push(resource);
    Ok(name)
}

impl Sampler {
    /// What a descriptor has if real data gives it no sampler.
    pub fn usual(compares: bool) -> Self {
        Self {
            lod_range: [0.0, NO_CLAMP],
            comparison: compares.then_some(LESS),
            ..Self::default()
        }
    }
}

impl Data {
    /// What the recorded device has left in each output, by its name. Those that it has not
    /// changed are left out.
    pub fn outputs_left(&self, resources: &[Resource]) -> Vec<(String, Vec<u8>)> {
        let left = |resource: &Resource| {
            let home = resource.home.filter(|_| resource.is_output)?;
            let range: Range<usize> = home.offset..home.offset + resource.bytes.len();
            let bytes = self.stores.get(home.store)?.left.as_ref()?.get(range)?;
            (*bytes != *resource.bytes).then(|| (resource.name.clone(), bytes.to_vec()))
        };
        resources.iter().filter_map(left).collect()
    }

    /// Real data that gives the shader the same run as these resources, with nothing seeded or given.
    /// A new draw has no specialization values for the vertex shader.
    pub fn of_resources(shader: &Shader, resources: &[Resource], inputs: &Inputs) -> Result<Self> {
        let mut data = inputs.data.as_deref().cloned().unwrap_or_default();
        if shader.vertex_stage.is_some() {
            data.draw.get_or_insert_with(|| Draw {
                size: inputs.extent(),
                indices: shader.indices(inputs),
                vertex_entry: shader.vertex_stage.as_deref().map(Shader::name),
                vertex_spec: Vec::new(),
            });
        }
        let is_new = |it: &&Resource| {
            it.home.is_none()
                && !it.is_unbound
                && !matches!(it.shape, Shape::Vertices { is_output: true })
        };
        for resource in resources.iter().filter(is_new) {
            data.add(resource);
        }
        for holder in resources.iter().filter(is_new) {
            for link in &holder.links {
                let target = resources.iter().find(|it| it.name == link.target);
                let target = match target.and_then(|target| target.home) {
                    Some(home) => home.store,
                    None => data.views[&link.target].store,
                };
                data.pointers.push(StoredPointer {
                    store: data.views[&holder.name].store,
                    offset: link.offset,
                    target,
                    target_offset: link.target_offset,
                });
            }
        }
        for (address, binding) in Descriptors::of_run(shader, inputs)?.bindings {
            if matches!(
                binding.kind,
                DescriptorKind::Sampler | DescriptorKind::CombinedImageSampler
            ) {
                let usual = Sampler::usual(binding.compares_depth());
                for element in 0..binding.count {
                    data.samplers.entry(address.name(element)).or_insert(usual);
                }
            }
        }
        Ok(data)
    }

    fn add(&mut self, resource: &Resource) {
        let mut image = None;
        if let Shape::Image(
            Image {
                extent,
                layers,
                levels,
                samples,
                ..
            },
            _,
        ) = resource.shape
        {
            image = Some(ImageSize {
                extent,
                layers,
                levels,
                samples,
            });
        }
        let view = View {
            store: self.stores.len(),
            offset: 0,
            length: resource.bytes.len(),
            format: resource
                .shape
                .texel()
                .or(resource.attribute)
                .map(Texel::name),
        };
        self.views.insert(resource.name.clone(), view);
        self.stores.push(Store {
            bytes: resource.bytes.clone(),
            left: None,
            image,
        });
    }
}
