//! A wrong result as a test for VkRunner, the tool in which Mesa's developers keep such tests.
//!
//! VkRunner has no images, buffer addresses or arrays of descriptors, and cannot read back a vertex
//! shader's outputs. A shader that needs those, or a stated subgroup size, gets no test.

use spirv::Op;

use super::execution::{Execution, Located};
use crate::opt::with_default;
use crate::reflect::{LOCATION_BYTES, Resource, Shader, Shape, Stage, Usage, color_name};
use crate::script::Needs;
use crate::semantics::{Kind, Number, Scalar, Value};
use crate::vulkan::vertex_partner;

pub const FILE: &str = "reduced.shader_test";
const MAX_PROBES: usize = 64;

/// `wrong` is the resource and the offset of a wrong number.
pub fn test(execution: &Execution, assembly: Option<&str>, wrong: (&str, usize)) -> Option<String> {
    let (shader, size) = (&execution.shader, execution.inputs.size);
    let resources = &execution.resources;
    let facts = &shader.source.facts;
    let vulkan = match facts.module().version() {
        (1, 0) => 0,
        (1, 1..=3) => 1,
        (1, 4 | 5) => 2,
        _ => 3,
    };
    let mut require = format!("vulkan 1.{vulkan}.0\n");
    let needs = Needs::of(shader, resources, &execution.inputs);
    for name in needs
        .extensions
        .iter()
        .copied()
        .chain(needs.features.iter().map(String::as_str))
    {
        require += &format!("{name}\n");
    }
    if execution.inputs.subgroup_size.is_some() {
        return None;
    }
    let mut shaders = if shader.source.specialization.is_empty() {
        stage_section(shader, assembly)
    } else {
        stage_section(&with_values_as_defaults(shader)?, None)
    };
    let mut commands = String::new();
    let name = shader.name();
    if name.contains(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_') {
        return None;
    }
    if name != "main" {
        commands += &format!("{} entrypoint {name}\n", shader.stage.name());
    }
    for resource in resources.iter().filter(|resource| !resource.is_target()) {
        commands += &fill(execution, resource)?;
    }
    match shader.stage {
        Stage::Compute => {
            let [x, y, z] = execution.inputs.groups;
            commands += &format!("compute {x} {y} {z}\n");
        }
        Stage::Fragment => {
            require += &format!("framebuffer R32G32B32A32_SFLOAT\nfbsize {size} {size}\n");
            shaders += &stage_section(&vertex_partner(shader).ok()?, None);
            commands += "clear\ndraw arrays TRIANGLE_LIST 0 3\n";
        }
        _ => return None,
    }
    commands += &probes(execution, wrong)?;
    Some(format!("[require]\n{require}\n{shaders}[test]\n{commands}"))
}

/// VkRunner sets no specialization constants.
fn with_values_as_defaults(shader: &Shader) -> Option<Shader> {
    let mut changed = shader.clone();
    for (id, bytes) in &shader.source.specialization {
        let facts = with_default(&changed.source.facts, *id, bytes);
        changed = shader.in_module(facts.into_module()).ok()?;
    }
    Some(changed)
}

/// Assembly, unless a string in it could be taken for VkRunner's own syntax.
fn stage_section(shader: &Shader, assembly: Option<&str>) -> String {
    let stage = shader.stage.name();
    let is_plain = |line: &str| !line.trim_start().starts_with('[') && !line.ends_with('\\');
    if let Some(text) = assembly.filter(|text| text.lines().all(is_plain)) {
        return format!("[{stage} shader spirv]\n{text}\n");
    }
    let line =
        |words: &[u32]| Vec::from_iter(words.iter().map(|word| format!("{word:x}"))).join(" ");
    let lines = Vec::from_iter(shader.source.words().chunks(12).map(line));
    format!("[{stage} shader binary]\n{}\n\n", lines.join("\n"))
}

fn type_name(ty: Scalar) -> String {
    let stem = match ty.kind {
        Kind::Float if ty.bits == 64 => return "double".into(),
        Kind::Float => "float",
        Kind::Signed => "int",
        Kind::Unsigned => "uint",
    };
    match ty.bits {
        32 => stem.into(),
        bits => format!("{stem}{bits}_t"),
    }
}

/// `SET:BINDING`, unless the resource is a later element of an array.
fn binding(name: &str) -> Option<String> {
    let (set, binding) = name.split_once('.')?;
    Some(format!("{set}:{}", binding.parse::<u32>().ok()?))
}

/// The commands that make a buffer, with no more in it than the shader reads.
fn fill(execution: &Execution, resource: &Resource) -> Option<String> {
    let is_own = |located: &Located| located.0 == resource.name;
    let used = execution.reads().chain(execution.writes()).filter(is_own);
    let ends = used.map(|(_, offset, number)| offset + number.ty.bytes());
    let end = ends.fold(resource.layout.size(), usize::max);
    let mut size = end.next_multiple_of(4).max(4);
    if execution.shader.code().any(|it| it.op() == Op::ArrayLength) {
        size = resource.bytes.len();
    }
    let (mut commands, write) = match resource.shape {
        _ if !resource.links.is_empty() => return None,
        Shape::PushConstants => (format!("push uint {} 0\n", size - 4), "push".into()),
        Shape::Buffer { is_storage } => {
            let kind = if is_storage { "ssbo" } else { "ubo" };
            let buffer = format!("{kind} {}", binding(&resource.name)?);
            (format!("{buffer} {size}\n"), format!("{buffer} subdata"))
        }
        _ => return None,
    };
    let reads = execution.reads().filter(is_own);
    let mut numbers = Vec::from_iter(reads.map(|(_, at, number)| (at, number)));
    // What a device leaves unwritten must not look right by chance.
    for (_, offset, number) in execution.writes().filter(is_own).take(MAX_PROBES) {
        let before = Value::Exact(number.ty.read_bits(&resource.bytes[offset..]));
        numbers.push((offset, Number::new(before, number.ty)));
    }
    numbers.sort_by_key(|number| number.0);
    numbers.dedup();
    for (offset, number) in numbers {
        commands += &format!("{write} {} {offset} {number}\n", type_name(number.ty));
    }
    Some(commands)
}

/// Probes of the wrong number, and in a buffer of the first others too.
fn probes(execution: &Execution, (name, wrong): (&str, usize)) -> Option<String> {
    let own = Vec::from_iter(execution.writes().filter(|located| located.0 == name));
    let resource = execution.resources.iter().find(|it| it.name == name)?;
    if let Shape::Image(image, Usage::Color) = resource.shape {
        if name != color_name(0) || !image.texel.scalar.is_float() {
            return None;
        }
        return probe_pixel(&own, wrong / LOCATION_BYTES, execution.inputs.size as usize);
    }
    own.iter().find(|located| located.1 == wrong)?;
    let mut commands = String::new();
    for (index, &(_, offset, number)) in own.iter().enumerate() {
        if index >= MAX_PROBES && offset != wrong {
            continue;
        }
        let ty = type_name(number.ty);
        let probe = format!("probe ssbo {ty} {} {offset}", binding(name)?);
        match number.value {
            Value::Exact(_) => commands += &format!("{probe} == {number}\n"),
            Value::Range(range) => {
                let [low, high] =
                    [range.low, range.high].map(|end| number.ty.show(number.ty.encode(end)));
                commands += &format!("{probe} >= {low}\n{probe} <= {high}\n");
            }
            _ => {}
        }
    }
    Some(commands)
}

/// A channel that is unspecified, or is not written, gets a tolerance that lets anything pass.
fn probe_pixel(written: &[Located], pixel: usize, size: usize) -> Option<String> {
    const SLACK: f64 = 1e-6;
    let (mut middles, mut tolerances) = (Vec::new(), Vec::new());
    written.iter().find(|it| it.1 / LOCATION_BYTES == pixel)?;
    for offset in (0..4).map(|channel| pixel * LOCATION_BYTES + 4 * channel) {
        let number = written.iter().find(|located| located.1 == offset);
        let (middle, tolerance) = match number.map(|located| located.2.range()) {
            Some(Ok(range)) => {
                let reach = (range.high - range.low) / 2.0 + SLACK * range.magnitude().max(1.0);
                (range.low.midpoint(range.high), reach)
            }
            _ => (0.0, 1e38),
        };
        middles.push(format!("{:?}", middle as f32));
        tolerances.push(format!("{:?}", tolerance as f32));
    }
    let (x, y) = (pixel % size, pixel / size);
    Some(format!(
        "tolerance {}\nprobe rgba ({x}, {y}) ({})\n",
        tolerances.join(" "),
        middles.join(", ")
    ))
}
