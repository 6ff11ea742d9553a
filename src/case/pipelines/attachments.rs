//! Removes subpasses, attachments and samples, from render passes and from dynamic rendering.

use serde_json::Value;

use super::draft::{Changes, Draft};
use super::layouts::{retain_indices, truncate};
use super::stages::indices_after;
use super::state::visit;
use crate::archive::numbers::{UNUSED, chained};
use crate::archive::{Key, Members, Objects, Tag};

/// Where a subpass refers to attachments.
const REFERENCES: [&str; 4] = [
    "/colorAttachments/*",
    "/resolveAttachments/*",
    "/inputAttachments/*",
    "/depthStencilAttachment",
];

pub(super) fn remove(objects: &Objects, changes: &mut Changes) {
    // A struct that we do not follow may count subpasses, or refer to attachments.
    let has_chain = |object: &Value| !object.list("pNext").is_empty();
    let mut passes = objects.of(Tag::RENDER_PASS);
    if passes.any(|(_, pass)| has_chain(pass) || pass.list("subpasses").iter().any(has_chain)) {
        return;
    }
    for (key, pass) in objects.of(Tag::RENDER_PASS) {
        if !pass.list("dependencies").is_empty() {
            changes.add_to(key, "dependencies", |pass| pass.remove("dependencies"));
        }
        if pass.list("subpasses").len() > 1 {
            changes.add((key, "subpass"), move |draft| keep_one_subpass(draft, key));
        }
    }
    let mut colors = 0;
    let mut has_depth = false;
    let mut has_inputs = false;
    for subpass in objects.all().flat_map(|(_, pass)| pass.list("subpasses")) {
        colors = colors.max(subpass.list("colorAttachments").len());
        has_depth |= subpass.get("depthStencilAttachment").is_some();
        has_inputs |= !subpass.list("inputAttachments").is_empty();
    }
    let mut has_samples = false;
    for (_, pipeline) in objects.of(Tag::GRAPHICS) {
        has_samples |= pipeline["multisampleState"].number("rasterizationSamples") > 1;
        if let Some(rendering) = pipeline.chained(chained::RENDERING) {
            colors = colors.max(rendering.list("colorAttachmentFormats").len());
            has_depth |= DEPTH_FORMATS.iter().any(|name| rendering.number(name) != 0);
        }
    }
    for count in 0..colors {
        changes.add(("colors", count), move |draft| keep_colors(draft, count));
    }
    if has_depth {
        changes.add("depth", remove_depth);
    }
    if has_inputs {
        changes.add("inputs", |draft| {
            change_subpasses(draft, |subpass| subpass.remove("inputAttachments"));
        });
    } else if has_samples {
        changes.add("samples", take_one_sample);
    }
}

const DEPTH_FORMATS: [&str; 2] = ["depthAttachmentFormat", "stencilAttachmentFormat"];

/// Does nothing if the pipelines use several.
fn keep_one_subpass(draft: &mut Draft, key: Key) {
    let mut users = Vec::from_iter(draft.objects.of_mut(Tag::GRAPHICS));
    users.retain(|pipeline| pipeline["renderPass"].as_key(Tag::RENDER_PASS) == Some(key));
    let kept = users.first().map_or(0, |first| first.number("subpass"));
    if users.iter().any(|user| user.number("subpass") != kept) {
        return;
    }
    for user in users {
        user.set("subpass", 0);
    }
    if let Some(pass) = draft.objects.get_mut(key) {
        retain_indices(pass, "subpasses", |index| index as u64 == kept);
        pass.remove("dependencies");
        remove_unused_attachments(pass);
    }
}

fn keep_colors(draft: &mut Draft, count: usize) {
    change_subpasses(draft, |subpass| {
        truncate(subpass, "colorAttachments", count);
        truncate(subpass, "resolveAttachments", count);
    });
    for pipeline in draft.objects.of_mut(Tag::GRAPHICS) {
        if let Some(rendering) = pipeline.chained_mut(chained::RENDERING) {
            truncate(rendering, "colorAttachmentFormats", count);
        }
        visit(pipeline, "/colorBlendState", &|blend| {
            truncate(blend, "attachments", count);
            if let Some(writes) = blend.chained_mut(chained::COLOR_WRITES) {
                truncate(writes, "colorWriteEnables", count);
                let left = writes.number("attachmentCount").min(count as u64);
                writes.set("attachmentCount", left);
            }
        });
    }
}

fn remove_depth(draft: &mut Draft) {
    change_subpasses(draft, |subpass| subpass.remove("depthStencilAttachment"));
    for pipeline in draft.objects.of_mut(Tag::GRAPHICS) {
        if let Some(rendering) = pipeline.chained_mut(chained::RENDERING) {
            DEPTH_FORMATS.iter().for_each(|name| rendering.set(name, 0));
        }
    }
}

/// One sample needs no resolving.
fn take_one_sample(draft: &mut Draft) {
    change_subpasses(draft, |subpass| subpass.remove("resolveAttachments"));
    for pass in draft.objects.of_mut(Tag::RENDER_PASS) {
        visit(pass, "/attachments/*", &|attachment| {
            attachment.set("samples", 1)
        });
    }
    for pipeline in draft.objects.of_mut(Tag::GRAPHICS) {
        visit(pipeline, "/multisampleState", &|state| {
            state.set("rasterizationSamples", 1);
            truncate(state, "sampleMask", 1);
        });
    }
}

fn change_subpasses(draft: &mut Draft, change: impl Fn(&mut Value)) {
    for pass in draft.objects.of_mut(Tag::RENDER_PASS) {
        visit(pass, "/subpasses/*", &change);
        remove_unused_attachments(pass);
    }
}

fn remove_unused_attachments(pass: &mut Value) {
    let mut used = Vec::new();
    for subpass in pass.list("subpasses") {
        let lists = ["colorAttachments", "resolveAttachments", "inputAttachments"];
        let listed = lists.into_iter().flat_map(|name| subpass.list(name));
        let references = listed.chain(subpass.get("depthStencilAttachment"));
        used.extend(references.map(|reference| reference.number("attachment") as usize));
    }
    let count = pass.list("attachments").len();
    let new_indices = indices_after((0..count).map(|index| used.contains(&index)));
    retain_indices(pass, "attachments", |index| used.contains(&index));
    for subpass in pass.list_mut("subpasses") {
        subpass.remove("preserveAttachments");
        for path in REFERENCES {
            visit(subpass, path, &|reference| {
                let new = new_indices.get(reference.number("attachment") as usize);
                reference.set("attachment", new.copied().unwrap_or(UNUSED));
            });
        }
    }
}
