//! Puts fixed-function state back to plain defaults.
//!
//! Members are reset and never deleted, since Fossilize's own reader needs them. Each edit covers
//! all pipelines, so that libraries which must agree on some state still do.

use serde_json::{Value, json};

use super::draft::Changes;
use crate::archive::numbers::{TRIANGLE_LIST, chained, dynamic, flag, stage};
use crate::archive::{Members, Objects, Pipeline, Tag, keep_flags};

pub(super) const NAMES: [&str; 2] = ["applicationName", "engineName"];

/// Each group of state, and the plain values of its members. `/*` stands for each item of a list.
#[rustfmt::skip]
const PLAIN: &[(&str, &[(&str, f64)])] = &[
    ("/inputAssemblyState", &[("primitiveRestartEnable", 0.)]),
    ("/vertexInputState/bindings/*", &[("inputRate", 0.)]),
    ("/rasterizationState", &[
        ("cullMode", 0.), ("frontFace", 0.), ("polygonMode", 0.), ("lineWidth", 1.), ("depthClampEnable", 0.),
        ("depthBiasEnable", 0.), ("depthBiasConstantFactor", 0.), ("depthBiasSlopeFactor", 0.), ("depthBiasClamp", 0.),
    ]),
    ("/multisampleState", &[
        ("alphaToCoverageEnable", 0.), ("alphaToOneEnable", 0.), ("sampleShadingEnable", 0.), ("minSampleShading", 0.),
    ]),
    ("/depthStencilState", &[
        ("depthTestEnable", 0.), ("depthWriteEnable", 0.), ("depthCompareOp", 0.), ("stencilTestEnable", 0.),
        ("depthBoundsTestEnable", 0.), ("minDepthBounds", 0.), ("maxDepthBounds", 0.),
    ]),
    ("/depthStencilState/front", STENCIL),
    ("/depthStencilState/back", STENCIL),
    ("/colorBlendState", &[("logicOpEnable", 0.), ("logicOp", 0.)]),
    ("/colorBlendState/attachments/*", &[
        ("blendEnable", 0.), ("colorWriteMask", 15.), ("colorBlendOp", 0.), ("alphaBlendOp", 0.),
        ("srcColorBlendFactor", 0.), ("dstColorBlendFactor", 0.), ("srcAlphaBlendFactor", 0.), ("dstAlphaBlendFactor", 0.),
    ]),
    ("/stages/*", &[("flags", 0.)]),
    ("/stage", &[("flags", 0.)]),
    ("/physicalDeviceFeatures", &[("robustBufferAccess", 0.)]),
];

#[rustfmt::skip]
const STENCIL: &[(&str, f64)] = &[
    ("failOp", 0.), ("passOp", 0.), ("depthFailOp", 0.), ("compareOp", 0.), ("compareMask", 0.), ("writeMask", 0.), ("reference", 0.),
];

/// Where a pipeline, or the application, has `pNext` chains.
const CHAINS: [&str; 10] = [
    "",
    "/physicalDeviceFeatures",
    "/stage",
    "/stages/*",
    "/vertexInputState",
    "/tessellationState",
    "/viewportState",
    "/rasterizationState",
    "/multisampleState",
    "/colorBlendState",
];

/// The structs in those that only refine the state, so that it is whole without them. A feature that a
/// pipeline can need stays, since a replay would skip that pipeline.
const OPTIONAL_STRUCTS: [u64; 23] = [
    chained::IMAGE_ROBUSTNESS_FEATURES,
    chained::ROBUSTNESS_2_FEATURES,
    chained::PRIMITIVES_QUERY_FEATURES,
    chained::VIEW_OF_3D_FEATURES,
    chained::SHADER_OBJECT_FEATURES,
    1_000_028_002, // The stream to rasterize
    1_000_068_000, // Robustness
    1_000_099_001, // Discard rectangles
    1_000_101_001, // Conservative rasterization
    1_000_102_001, // Depth clipping
    1_000_117_003, // The origin of tessellation
    1_000_143_002, // Sample locations
    1_000_148_002, // Advanced blending
    chained::VERTEX_DIVISORS,
    chained::SUBGROUP_SIZE,
    1_000_226_001, // The shading rate
    1_000_232_001, // The locations of attachments
    1_000_254_001, // The provoking vertex
    1_000_259_001, // Lines
    1_000_283_002, // The representation of depth bias
    1_000_355_001, // The range of depth
    chained::COLOR_WRITES,
    1_000_582_001, // Depth clamping
];

/// These say how a pipeline fits its layout and its libraries.
const STRUCTURAL_FLAGS: u64 = flag::ALLOW_DERIVATIVES
    | flag::DERIVATIVE
    | flag::LIBRARY
    | flag::RETAIN_LINK_TIME_INFO
    | flag::DESCRIPTOR_BUFFER
    | flag::DESCRIPTOR_HEAP;

pub(super) fn remove_names(objects: &Objects, changes: &mut Changes) {
    for (key, application) in objects.of(Tag::APPLICATION) {
        let has = |name: &&str| application["applicationInfo"].get(name).is_some();
        for name in NAMES.into_iter().filter(has) {
            changes.add_to(key, name, move |application| {
                if let Some(info) = application.get_mut("applicationInfo") {
                    info.remove(name);
                    info.set(&name.replace("Name", "Version"), 0);
                }
            });
        }
    }
}

/// The members of a group are neighbours in the list, so a sweep tries whole groups first.
pub(super) fn reset(objects: &Objects, changes: &mut Changes) {
    for &(path, members) in PLAIN {
        for &(member, plain) in members {
            let is_odd = |group: &Value| group[member].as_f64().is_some_and(|own| own != plain);
            if everywhere(objects, path).any(is_odd) {
                change_everywhere(changes, path, member, move |group| {
                    match group.get(member).map(Value::is_f64) {
                        Some(true) => group.set(member, plain),
                        Some(false) => group.set(member, plain as u64),
                        None => {}
                    }
                });
            }
        }
    }
    remove_optional_members(objects, changes);
    for pipeline in objects.pipelines() {
        reset_flags(pipeline, changes);
        reset_topology(pipeline, changes);
        for state in pipeline.dynamic_states() {
            // With these two dynamic, the pipeline needs no size.
            if state != dynamic::VIEWPORT && state != dynamic::SCISSOR {
                change_everywhere(changes, "", state, move |object| make_static(object, state));
            }
        }
    }
}

fn remove_optional_members(objects: &Objects, changes: &mut Changes) {
    if everywhere(objects, "/multisampleState").any(|state| state.get("sampleMask").is_some()) {
        change_everywhere(changes, "/multisampleState", "mask", |state| {
            state.remove("sampleMask");
        });
    }
    for path in CHAINS {
        for next in everywhere(objects, path).flat_map(|holder| holder.list("pNext")) {
            let unwanted = next.number("sType");
            if OPTIONAL_STRUCTS.contains(&unwanted) {
                change_everywhere(changes, path, unwanted, move |holder| {
                    holder.retain("pNext", |next| next.number("sType") != unwanted);
                    if holder.list("pNext").is_empty() {
                        holder.remove("pNext");
                    }
                });
            }
        }
    }
}

fn reset_flags(pipeline: Pipeline, changes: &mut Changes) {
    let odd = pipeline.flags() & !STRUCTURAL_FLAGS;
    for bit in (0..u64::BITS).map(|index| 1 << index) {
        if odd & bit != 0 {
            changes.add(("flag", bit), move |draft| {
                for (key, object) in draft.objects.all_mut() {
                    if key.tag.is_pipeline() {
                        keep_flags(object, !bit);
                    }
                }
            });
        }
    }
}

/// Tessellation and geometry shaders decide the topology, and a library does not know of them.
fn reset_topology(pipeline: Pipeline, changes: &mut Changes) {
    let bits = pipeline.stages().fold(0, |bits, stage| bits | stage.bit());
    let topology = pipeline.object["inputAssemblyState"]["topology"].as_u64();
    if bits & !stage::FRAGMENT == stage::VERTEX && topology.is_some_and(|own| own != TRIANGLE_LIST)
    {
        changes.add_to(pipeline.key, "topology", |pipeline| {
            visit(pipeline, "/inputAssemblyState", &|assembly| {
                assembly.set("topology", TRIANGLE_LIST);
                assembly.set("primitiveRestartEnable", 0);
            });
        });
    }
}

fn make_static(pipeline: &mut Value, state: u64) {
    let mut states = pipeline["dynamicState"].list("dynamicState").to_vec();
    let Some(place) = states.iter().position(|other| *other == state) else {
        return;
    };
    states.remove(place);
    let counted = match state {
        dynamic::VIEWPORT_WITH_COUNT => Some(("viewportCount", dynamic::VIEWPORT)),
        dynamic::SCISSOR_WITH_COUNT => Some(("scissorCount", dynamic::SCISSOR)),
        _ => None,
    };
    if let Some((count, uncounted)) = counted {
        states.push(uncounted.into());
        visit(pipeline, "/viewportState", &|viewports| {
            viewports.set(count, 1)
        });
    }
    if state == dynamic::VERTEX_INPUT && pipeline.get("inputAssemblyState").is_some() {
        let none = json!({"flags": 0, "bindings": [], "attributes": []});
        pipeline.set("vertexInputState", none);
    }
    visit(pipeline, "/dynamicState", &|dynamic| {
        dynamic.set("dynamicState", states.clone());
    });
}

/// The values at `path` in all pipelines, and in the application's info.
fn everywhere<'a>(objects: &'a Objects, path: &'static str) -> impl Iterator<Item = &'a Value> {
    let holders = objects.all().filter(|(key, _)| has_state(key.tag));
    holders.flat_map(move |(_, object)| match path.strip_suffix("/*") {
        Some(list) => {
            let items = object.pointer(list).and_then(Value::as_array);
            Vec::from_iter(items.into_iter().flatten())
        }
        None => Vec::from_iter(object.pointer(path)),
    })
}

fn change_everywhere(
    changes: &mut Changes,
    path: &'static str,
    name: impl std::hash::Hash,
    change: impl Fn(&mut Value) + Send + Sync + 'static,
) {
    changes.add((path, name), move |draft| {
        for (key, object) in draft.objects.all_mut() {
            if has_state(key.tag) {
                visit(object, path, &change);
            }
        }
    });
}

fn has_state(tag: Tag) -> bool {
    tag.is_pipeline() || tag == Tag::APPLICATION
}

/// Changes the values at `path` in one object.
pub(super) fn visit(object: &mut Value, path: &str, change: &dyn Fn(&mut Value)) {
    let list = path.strip_suffix("/*");
    match object.pointer_mut(list.unwrap_or(path)) {
        Some(Value::Array(items)) if list.is_some() => items.iter_mut().for_each(change),
        Some(value) => change(value),
        None => {}
    }
}
