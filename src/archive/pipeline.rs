//! Reads and changes a pipeline's object: its stages, their specialization, and the libraries that it links.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::numbers::{chained, flag};
use super::{Key, Members, Objects, Tag, handle};

/// The members of a ray tracing group that index the stages.
pub const SHADERS_OF_A_GROUP: [&str; 4] = [
    "generalShader",
    "closestHitShader",
    "anyHitShader",
    "intersectionShader",
];

#[derive(Clone, Copy)]
pub struct Pipeline<'a> {
    pub key: Key,
    pub object: &'a Value,
}

#[derive(Clone, Copy)]
pub struct Stage<'a> {
    pub object: &'a Value,
}

impl Objects {
    pub fn pipelines(&self) -> impl Iterator<Item = Pipeline<'_>> {
        let pipelines = self.all().filter(|(key, _)| key.tag.is_pipeline());
        pipelines.map(|(key, object)| Pipeline { key, object })
    }

    /// A pipeline, and then the libraries that it links, directly or not.
    pub fn parts_of(&self, key: Key) -> Vec<Pipeline<'_>> {
        let mut parts: Vec<Pipeline> = Vec::new();
        let mut pending = vec![key];
        while let Some(key) = pending.pop() {
            if let Some(object) = self.get(key)
                && parts.iter().all(|part| part.key != key)
            {
                let part = Pipeline { key, object };
                pending.extend(part.libraries().rev());
                parts.push(part);
            }
        }
        parts
    }

    /// The stages of all pipelines, to change them.
    pub fn stages_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        let pipelines = self.all_mut().filter(|(key, _)| key.tag.is_pipeline());
        pipelines.flat_map(|(key, object)| match key.tag {
            Tag::COMPUTE => Vec::from_iter(object.get_mut("stage")),
            _ => Vec::from_iter(object.list_mut("stages")),
        })
    }
}

impl<'a> Pipeline<'a> {
    /// Its own stages, without those of its libraries.
    pub fn stages(self) -> impl Iterator<Item = Stage<'a>> {
        let lone = self.object.get("stage");
        let stages = self.object.list("stages").iter().chain(lone);
        stages.map(|object| Stage { object })
    }

    pub fn libraries(self) -> impl DoubleEndedIterator<Item = Key> {
        let linked = self.object.chained(chained::LIBRARIES);
        let linked = linked.unwrap_or(&self.object["libraryInfo"]);
        let handles = linked.list("libraries").iter();
        handles.filter_map(move |handle| handle.as_key(self.key.tag))
    }

    /// A struct in the chain takes the place of the member.
    pub fn flags(self) -> u64 {
        let holder = self.object.chained(chained::FLAGS_2);
        holder.unwrap_or(self.object).number("flags")
    }

    pub fn is_library(self) -> bool {
        self.flags() & flag::LIBRARY != 0
    }

    pub fn dynamic_states(self) -> impl Iterator<Item = u64> {
        let states = self.object["dynamicState"].list("dynamicState");
        states.iter().filter_map(Value::as_u64)
    }

    pub fn is_dynamic(self, state: u64) -> bool {
        self.dynamic_states().any(|other| other == state)
    }
}

impl<'a> Stage<'a> {
    /// Its `VkShaderStageFlagBits`.
    pub fn bit(self) -> u64 {
        self.object.number("stage")
    }

    pub fn module(self) -> Option<Key> {
        self.object["module"].as_key(Tag::MODULE)
    }

    pub fn entry_point(self) -> &'a str {
        self.object["name"].as_str().unwrap_or_default()
    }

    /// The id and the bytes of each specialization constant that it sets. `None` if one lies
    /// outside the data.
    pub fn specialization(self) -> Option<Vec<(u32, Vec<u8>)>> {
        let info = &self.object["specializationInfo"];
        let data = info["data"].as_str().unwrap_or_default();
        let data = BASE64_STANDARD.decode(data).ok()?;
        let value = |entry: &Value| {
            let from_start = data.get(entry.number("offset") as usize..)?;
            let bytes = from_start.get(..entry.number("size") as usize)?;
            Some((entry.number("constantID") as u32, bytes.to_vec()))
        };
        info.list("mapEntries").iter().map(value).collect()
    }
}

/// Clears the flags of a pipeline that are not in `mask`.
pub fn keep_flags(pipeline: &mut Value, mask: u64) {
    pipeline.set("flags", pipeline.number("flags") & mask);
    if let Some(wide) = pipeline.chained_mut(chained::FLAGS_2) {
        wide.set("flags", wide.number("flags") & mask);
    }
}

/// Makes a pipeline no derivative of another.
pub fn remove_base(pipeline: &mut Value) {
    pipeline.set("basePipelineHandle", handle(None));
    pipeline.set("basePipelineIndex", -1);
    keep_flags(pipeline, !flag::DERIVATIVE);
}

/// The member of a stage that sets these constants.
pub fn specialization_info(values: &[(u32, Vec<u8>)]) -> Value {
    let mut data: Vec<u8> = Vec::new();
    let mut entries = Vec::new();
    for (id, bytes) in values {
        entries.push(json!({"constantID": id, "offset": data.len(), "size": bytes.len()}));
        data.extend(bytes);
    }
    json!({"dataSize": data.len(), "data": BASE64_STANDARD.encode(data), "mapEntries": entries})
}
