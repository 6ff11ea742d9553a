//! Removes libraries and stages.

use serde_json::{Value, json};

use super::draft::{Changes, Draft};
use crate::archive::numbers::{TRIANGLE_LIST, TRIANGLES_HIT_GROUP, UNUSED, chained, flag, stage};
use crate::archive::{
    Key, Members, Objects, Pipeline, SHADERS_OF_A_GROUP, Tag, keep_flags, remove_base,
};

pub(super) fn remove_libraries(objects: &Objects, changes: &mut Changes) {
    for pipeline in objects.pipelines() {
        let key = pipeline.key;
        if pipeline.object["basePipelineHandle"]
            .as_key(key.tag)
            .is_some()
        {
            changes.add_to(key, "base", remove_base);
        }
        // The bug may show when one library is built, before anything is linked.
        for library in pipeline.libraries() {
            changes.add((key, "only", library), move |draft| {
                if draft.roots.remove(&key) {
                    draft.roots.insert(library);
                }
            });
        }
        if key.tag == Tag::RAY_TRACING {
            for library in pipeline.libraries() {
                changes.add_to(key, ("without", library), move |pipeline| {
                    if let Some(linked) = pipeline.get_mut("libraryInfo") {
                        linked.retain("libraries", |other| other.as_key(key.tag) != Some(library));
                    }
                });
            }
        } else if pipeline.libraries().next().is_some() && !pipeline.is_library() {
            changes.add((key, "merge"), move |draft| merge_libraries(draft, key));
        }
    }
}

/// Makes a linked graphics pipeline a whole one, with the state of its libraries.
fn merge_libraries(draft: &mut Draft, key: Key) {
    let parts = draft.objects.parts_of(key);
    let Some(linked) = parts.first() else { return };
    let mut whole = linked.object.clone();
    let mut chain: Vec<Value> = Vec::new();
    for part in &parts {
        for (name, member) in part.object.as_object().into_iter().flatten() {
            if whole.get(name).is_none() {
                whole.set(name, member.clone());
            }
        }
        if part.object["renderPass"].as_key(Tag::RENDER_PASS).is_some() {
            whole.set("renderPass", part.object["renderPass"].clone());
            whole.set("subpass", part.object.number("subpass"));
        }
        for next in part.object.list("pNext") {
            match chain
                .iter_mut()
                .find(|other| other["sType"] == next["sType"])
            {
                // Only the library for the fragment output has the formats.
                Some(other) if has_formats(next) => *other = next.clone(),
                Some(_) => {}
                None => chain.push(next.clone()),
            }
        }
    }
    let of_libraries = [chained::LIBRARIES, chained::LIBRARY_PARTS];
    chain.retain(|next| !of_libraries.contains(&next.number("sType")));
    let stages = parts.iter().flat_map(|part| part.stages());
    let mut dynamic = Vec::from_iter(parts.iter().flat_map(|part| part.dynamic_states()));
    dynamic.sort_unstable();
    dynamic.dedup();

    whole.set("pNext", chain);
    whole.set(
        "stages",
        Vec::from_iter(stages.map(|stage| stage.object.clone())),
    );
    whole.set("dynamicState", json!({"flags": 0, "dynamicState": dynamic}));
    let of_linking = flag::LIBRARY | flag::LINK_TIME_OPTIMIZATION | flag::RETAIN_LINK_TIME_INFO;
    keep_flags(&mut whole, !of_linking);
    if let Some(object) = draft.objects.get_mut(key) {
        *object = whole;
    }
}

fn has_formats(next: &Value) -> bool {
    !next.list("colorAttachmentFormats").is_empty()
        || next.number("depthAttachmentFormat") != 0
        || next.number("stencilAttachmentFormat") != 0
}

pub(super) fn remove_stages(objects: &Objects, changes: &mut Changes) {
    for pipeline in objects.pipelines() {
        match pipeline.key.tag {
            Tag::GRAPHICS => remove_graphics_stages(pipeline, changes),
            Tag::RAY_TRACING => {
                for stage in pipeline.stages() {
                    let unwanted = stage.object.clone();
                    changes.add_to(pipeline.key, unwanted.to_string(), move |pipeline| {
                        remove_ray_stage(pipeline, &unwanted);
                    });
                }
            }
            _ => {}
        }
    }
}

fn remove_graphics_stages(pipeline: Pipeline, changes: &mut Changes) {
    let has = |bits: u64| pipeline.stages().any(|stage| stage.bit() & bits != 0);
    let mut optional = vec![stage::FRAGMENT, stage::TASK];
    // The topology has to suit these stages, and a library's is in another entry. A geometry shader
    // takes the primitives that tessellation makes, so it has to go first.
    if pipeline.object.get("inputAssemblyState").is_some() {
        optional.push(stage::GEOMETRY);
        if !has(stage::GEOMETRY) {
            optional.push(stage::TESSELLATION);
        }
    }
    for bits in optional.into_iter().filter(|&bits| has(bits)) {
        let decides_topology =
            bits == stage::TESSELLATION || (bits == stage::GEOMETRY && !has(stage::TESSELLATION));
        changes.add_to(pipeline.key, bits, move |pipeline| {
            pipeline.retain("stages", |stage| stage.number("stage") & bits == 0);
            if decides_topology && let Some(assembly) = pipeline.get_mut("inputAssemblyState") {
                assembly.set("topology", TRIANGLE_LIST);
                assembly.set("primitiveRestartEnable", 0);
                pipeline.remove("tessellationState");
            }
        });
    }
}

/// The groups index the stages. One that is left with no shader goes too.
fn remove_ray_stage(pipeline: &mut Value, unwanted: &Value) {
    let new_indices = indices_after(
        pipeline
            .list("stages")
            .iter()
            .map(|stage| stage != unwanted),
    );
    pipeline.retain("stages", |stage| stage != unwanted);
    for group in pipeline.list_mut("groups") {
        for shader in SHADERS_OF_A_GROUP {
            let new = new_indices.get(group.number(shader) as usize);
            group.set(shader, new.copied().unwrap_or(UNUSED));
        }
        if group.number("type") > TRIANGLES_HIT_GROUP
            && group.number("intersectionShader") == UNUSED
        {
            group.set("type", TRIANGLES_HIT_GROUP);
        }
    }
    pipeline.retain("groups", |group| {
        let mut shaders = SHADERS_OF_A_GROUP.iter();
        shaders.any(|shader| group.number(shader) != UNUSED)
    });
}

/// The index that each item of a list has once only some are kept, or [`UNUSED`].
pub(super) fn indices_after(are_kept: impl Iterator<Item = bool>) -> Vec<u64> {
    let mut indices = Vec::new();
    let mut next = 0;
    for is_kept in are_kept {
        indices.push(if is_kept { next } else { UNUSED });
        next += u64::from(is_kept);
    }
    indices
}
