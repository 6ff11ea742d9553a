//! A script's `SAMPLER`, `PIPELINE` and `RUN`.

use std::ops::Range;

use anyhow::{Result, bail, ensure};

use super::buffers::{Buffers, literal};
use super::shaders;
use crate::files::script::{ADDRESS_MODES, BORDERS, COMPARISONS, OWN_COMMENT};
use crate::reflect::{
    Address, Binding, Data, DescriptorKind, Descriptors, Draw, Inputs, Sampler, Shader, Shape,
    Usage,
};
use crate::semantics::Scalar;

/// `attachments` are the lines that attach the shaders.
pub(super) fn text(
    shader: &Shader,
    inputs: &Inputs,
    data: &Data,
    buffers: &Buffers,
    attachments: &str,
) -> Result<String> {
    let mut body = attachments.to_owned() + &subgroups(shader, inputs, data);
    let mut before = String::new();
    let descriptors = Descriptors::of_run(shader, inputs)?;
    ensure!(
        descriptors.loose_uniforms.is_empty(),
        "a script cannot have uniforms outside blocks"
    );
    for (&address, binding) in &descriptors.bindings {
        body += &bind(address, binding, data, buffers, &mut before)?;
    }
    body += &other_resources(data, buffers);
    for pointer in &data.pointers {
        let name = |store| Some(&buffers.all[*buffers.of_store.get(&store)?].name);
        if let Some((holder, target)) = name(pointer.store).zip(name(pointer.target)) {
            let (from, to) = (pointer.offset, pointer.target_offset);
            body += &format!("  POINTER {holder} OFFSET {from} TO {target} OFFSET {to}\n");
        }
    }
    for groups in Vec::from_iter(data.sample.iter().flatten().map(u64::to_string)).chunks(12) {
        body += &format!("  {OWN_COMMENT} SAMPLE {}\n", groups.join(" "));
    }
    let has_attributes = buffers.resources.iter().any(|it| it.attribute.is_some());
    let [x, y, z] = inputs.groups;
    let (kind, work) = match &data.draw {
        None => ("compute", format!("{x} {y} {z}")),
        Some(draw) => (
            "graphics",
            triangles(draw, has_attributes, &mut before, &mut body),
        ),
    };
    if !before.is_empty() {
        before.push('\n');
    }
    Ok(format!(
        "{before}PIPELINE {kind} pipeline\n{body}END\n\nRUN pipeline {work}\n"
    ))
}

fn subgroups(shader: &Shader, inputs: &Inputs, data: &Data) -> String {
    let mut lines = String::new();
    if data.has_full_subgroups {
        lines += "    FULLY_POPULATED on\n";
    }
    if let Some(size) = inputs.subgroup_size {
        lines += &format!("    REQUIRED_SIZE {size}\n");
    }
    if lines.is_empty() {
        return lines;
    }
    format!("  SUBGROUP {}\n{lines}  END\n", shaders::name(shader))
}

/// The line for one binding. Its samplers are added to `declarations`.
fn bind(
    address: Address,
    binding: &Binding,
    data: &Data,
    buffers: &Buffers,
    declarations: &mut String,
) -> Result<String> {
    let mut names = Vec::from_iter((0..binding.count).map(|element| address.name(element)));
    let mut places = Vec::from_iter(names.iter().map(|name| buffers.place(name)));
    while places.len() > 1
        && places.last() == Some(&None)
        && binding.kind != DescriptorKind::Sampler
    {
        places.pop();
        names.pop();
    }
    let array = if names.len() > 1 { "_ARRAY" } else { "" };
    let at = format!("DESCRIPTOR_SET {} BINDING {}", address.set, address.binding);
    let mut samplers = || samplers(&names, binding, data, declarations);
    let kind = match binding.kind {
        DescriptorKind::Sampler => {
            return Ok(format!(
                "  BIND SAMPLER{array} {} {at}\n",
                samplers().join(" ")
            ));
        }
        DescriptorKind::CombinedImageSampler => {
            let mut all = samplers();
            if all.iter().all(|name| *name == all[0]) {
                all.truncate(1);
            }
            format!("combined_image_sampler SAMPLER {}", all.join(" "))
        }
        DescriptorKind::SampledImage => "sampled_image".into(),
        DescriptorKind::StorageImage => "storage_image".into(),
        DescriptorKind::UniformTexelBuffer => "uniform_texel_buffer".into(),
        DescriptorKind::StorageTexelBuffer => "storage_texel_buffer".into(),
        DescriptorKind::UniformBuffer => "uniform".into(),
        DescriptorKind::StorageBuffer => "storage".into(),
        other => bail!("a script cannot have a descriptor of the kind {other:?}"),
    };
    // A gap in an array is never used, and gets what another element has.
    let Some(filler) = places.iter().flatten().next().cloned() else {
        return Ok(String::new());
    };
    let places = Vec::from_iter(places.into_iter().map(|it| it.unwrap_or(filler.clone())));
    let listed = Vec::from_iter(places.iter().map(|it| &*buffers.all[it.0].name)).join(" ");
    let mut line = format!(
        "  BIND BUFFER{array} {listed} AS {kind} {at}{}",
        parts(&places, buffers)
    );
    let own = |at: usize| buffers.all[places[at].0].format.as_deref();
    let format = |at: usize| {
        data.views
            .get(&names[at])
            .and_then(|it| it.format.as_deref())
            .or(own(at))
    };
    if binding.image.is_some() && (0..names.len()).any(|at| format(at) != own(at)) {
        line += &format!(
            " FORMAT {}",
            Vec::from_iter((0..names.len()).filter_map(format)).join(" ")
        );
    }
    Ok(line + "\n")
}

/// Nothing if each is all of its buffer.
fn parts(places: &[(usize, Range<usize>)], buffers: &Buffers) -> String {
    if places
        .iter()
        .all(|(buffer, place)| place.len() == buffers.all[*buffer].bytes.len())
    {
        return String::new();
    }
    let offsets = Vec::from_iter(places.iter().map(|it| it.1.start.to_string())).join(" ");
    let lengths = Vec::from_iter(places.iter().map(|it| it.1.len().to_string())).join(" ");
    format!(" DESCRIPTOR_OFFSET {offsets} DESCRIPTOR_RANGE {lengths}")
}

/// The name of each descriptor's sampler. Neighbours that are alike share one.
fn samplers(
    names: &[String],
    binding: &Binding,
    data: &Data,
    declarations: &mut String,
) -> Vec<String> {
    let has_integers = binding.image.is_some_and(|(_, scalar)| !scalar.is_float());
    let (mut all, mut last) = (Vec::new(), None);
    for name in names {
        let own = data
            .samplers
            .get(name)
            .copied()
            .unwrap_or(Sampler::usual(false));
        if last.as_ref().is_none_or(|(_, sampler)| *sampler != own) {
            let name = format!("sampler_{}", name.replace('.', "_"));
            *declarations += &format!("SAMPLER {name}{}\n", sampler(own, has_integers));
            // It matters only for an image with several levels, whose data Amber refuses.
            if own.mixes_levels {
                *declarations += &format!("{OWN_COMMENT} MIPMAP_MODE {name} linear\n");
            }
            last = Some((name, own));
        }
        all.extend(last.clone().map(|(name, _)| name));
    }
    all
}

/// The options that do not have Amber's defaults.
fn sampler(sampler: Sampler, has_integers: bool) -> String {
    fn name<T: PartialEq>(table: &[(&'static str, T)], value: T) -> &'static str {
        table
            .iter()
            .find(|row| row.1 == value)
            .map_or("", |row| row.0)
    }
    let mut text = String::new();
    let [least, most] = sampler.lod_range;
    for (is_linear, keyword) in [
        (sampler.magnifies_linearly, "MAG_FILTER"),
        (sampler.minifies_linearly, "MIN_FILTER"),
    ] {
        if is_linear {
            text += &format!(" {keyword} linear");
        }
    }
    for (axis, mode) in ["U", "V", "W"].into_iter().zip(sampler.address_modes) {
        if mode != ADDRESS_MODES[0].1 {
            text += &format!(" ADDRESS_MODE_{axis} {}", name(&ADDRESS_MODES, mode));
        }
    }
    let (floats, integers) = BORDERS.split_at(3);
    let border = name(if has_integers { integers } else { floats }, sampler.border);
    if border != BORDERS[0].0 {
        text += &format!(" BORDER_COLOR {border}");
    }
    if [least, most] != [0.0, 1.0] {
        let [least, most] =
            [least, most].map(|it| literal(it.min(f32::MAX).to_bits().into(), Scalar::F32));
        text += &format!(" MIN_LOD {least} MAX_LOD {most}");
    }
    if sampler.is_unnormalized {
        text += " UNNORMALIZED_COORDS";
    }
    if let Some(comparison) = sampler.comparison {
        text += &format!(" COMPARE on COMPARE_OP {}", name(&COMPARISONS, comparison));
    }
    text
}

/// The push constants, the attachments and the vertices.
fn other_resources(data: &Data, buffers: &Buffers) -> String {
    let mut text = String::new();
    for resource in buffers.resources {
        let Some(place) = buffers.place(&resource.name) else {
            continue;
        };
        let buffer = &buffers.all[place.0];
        let (name, location) = (
            &buffer.name,
            resource.name.trim_start_matches(char::is_alphabetic),
        );
        match resource.shape {
            Shape::PushConstants => {
                let part = parts(&[place], buffers);
                text += &format!("  BIND BUFFER {name} AS push_constant{part}\n");
            }
            Shape::Image(_, Usage::Color) => {
                text += &format!("  BIND BUFFER {name} AS color LOCATION {location}\n");
            }
            Shape::Vertices { is_output: false } => {
                text += &format!("  VERTEX_DATA {name} LOCATION {location}");
                let format = &data.views[&resource.name].format;
                if let Some(format) = format.as_ref().filter(|_| *format != buffer.format) {
                    text += &format!(" FORMAT {format}");
                }
                if place.1.start > 0 {
                    text += &format!(" OFFSET {}", place.1.start);
                }
                text.push('\n');
            }
            _ => {}
        }
    }
    text
}

/// Adds what a draw needs to the declarations and to the pipeline, and returns the words of its `RUN`.
fn triangles(
    draw: &Draw,
    has_attributes: bool,
    declarations: &mut String,
    pipeline: &mut String,
) -> String {
    let ([width, height], count) = (draw.size, draw.indices.len());
    *pipeline += &format!("  FRAMEBUFFER_SIZE {width} {height}\n");
    // Amber draws nothing without vertex data.
    if !has_attributes {
        let vertices = draw
            .indices
            .iter()
            .max()
            .map_or(1, |&last| u64::from(last) + 1);
        *declarations += &format!("BUFFER unused DATA_TYPE float SIZE {vertices} FILL 0.0\n");
        *pipeline += "  VERTEX_DATA unused LOCATION 0\n";
    }
    let mut indexed = "";
    if !draw.indices.iter().copied().eq(0..count as u32) {
        *declarations += "BUFFER indices DATA_TYPE uint32 DATA\n";
        for indices in draw.indices.chunks(12) {
            *declarations += &format!(
                "  {}\n",
                Vec::from_iter(indices.iter().map(u32::to_string)).join(" ")
            );
        }
        *declarations += "END\n";
        *pipeline += "  INDEX_DATA indices\n";
        indexed = " INDEXED";
    }
    format!("DRAW_ARRAY AS TRIANGLE_LIST{indexed} START_IDX 0 COUNT {count}")
}
