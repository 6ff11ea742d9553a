//! The JSON of an entry: `{"version":6,"KIND":{"HASH":OBJECT}}`.
//!
//! It stays plain JSON, so that members which spvmin does not know pass through an edit.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::{Key, Tag};

/// The same numbers serve for the file and for its documents. The last is the one that we write.
pub(super) const VERSIONS: [u8; 2] = [5, 6];

/// The name of each kind of object. A new entry gets the first one for its tag.
const KINDS: [(Tag, &str); 9] = [
    (Tag::SAMPLER, "samplers"),
    (Tag::SET_LAYOUT, "setLayouts"),
    (Tag::LAYOUT, "pipelineLayouts"),
    (Tag::MODULE, "shaderModules"),
    (Tag::RENDER_PASS, "renderPasses"),
    (Tag::RENDER_PASS, SECOND_RENDER_PASSES),
    (Tag::GRAPHICS, "graphicsPipelines"),
    (Tag::COMPUTE, "computePipelines"),
    (Tag::RAY_TRACING, "raytracingPipelines"),
];
const SECOND_RENDER_PASSES: &str = "renderPasses2";

#[derive(Clone, PartialEq)]
pub struct Document {
    whole: Value,
    /// The JSON pointer to the object. The application's members are at the top.
    pointer: String,
}

impl Document {
    pub fn new(key: Key, object: Value) -> Self {
        let (mut whole, pointer) = match KINDS.iter().find(|(tag, _)| *tag == key.tag) {
            Some(&(_, kind)) => (
                json!({ kind: { hex(key.hash): object } }),
                format!("/{kind}/{}", hex(key.hash)),
            ),
            None => (object, String::new()),
        };
        whole.set("version", VERSIONS[1]);
        Self { whole, pointer }
    }

    pub(super) fn parse(json: &[u8], key: Key) -> Result<Self> {
        // An application's name need not be UTF-8.
        let whole: Value = serde_json::from_str(&String::from_utf8_lossy(json))?;
        let version = whole.number("version");
        ensure!(
            VERSIONS.map(u64::from).contains(&version),
            "it has version {version}; spvmin reads versions 5 and 6"
        );
        let mut pointer = String::new();
        for (_, kind) in KINDS.iter().filter(|(tag, _)| *tag == key.tag) {
            if pointer.is_empty() || whole.get(kind).is_some() {
                pointer = format!("/{kind}/{}", hex(key.hash));
            }
        }
        ensure!(
            whole.pointer(&pointer).is_some_and(Value::is_object),
            "its JSON holds no object with that hash"
        );
        Ok(Self { whole, pointer })
    }

    pub fn object(&self) -> &Value {
        let object = self.whole.pointer(&self.pointer);
        object.expect("a document has its object")
    }

    pub fn object_mut(&mut self) -> &mut Value {
        let object = self.whole.pointer_mut(&self.pointer);
        object.expect("a document has its object")
    }

    /// Whether it mirrors `VkRenderPassCreateInfo2`.
    pub fn is_second_render_pass(&self) -> bool {
        self.whole.get(SECOND_RENDER_PASSES).is_some()
    }

    pub(super) fn json(&self) -> String {
        self.whole.to_string()
    }

    /// The entries that it names. `tag` is its own.
    pub fn references(&self, tag: Tag) -> Vec<Key> {
        let mut found = Vec::new();
        let mut pending = vec![(None, self.object())];
        while let Some((target, value)) = pending.pop() {
            match value {
                Value::Array(items) => pending.extend(items.iter().map(|item| (target, item))),
                Value::Object(members) => {
                    for (name, member) in members {
                        pending.push((target_of(name, tag), member));
                    }
                }
                _ => found.extend(target.and_then(|target: Tag| value.as_key(target))),
            }
        }
        found
    }
}

/// What the handles in a member of this name refer to, in an entry with the tag `own`.
fn target_of(member: &str, own: Tag) -> Option<Tag> {
    match member {
        "immutableSamplers" | "embeddedSampler" => Some(Tag::SAMPLER),
        "setLayouts" => Some(Tag::SET_LAYOUT),
        "layout" => Some(Tag::LAYOUT),
        "module" => Some(Tag::MODULE),
        "renderPass" => Some(Tag::RENDER_PASS),
        "basePipelineHandle" | "libraries" => Some(own),
        _ => None,
    }
}

fn hex(hash: u64) -> String {
    format!("{hash:016x}")
}

/// How one entry names another, or none.
pub fn handle(key: Option<Key>) -> Value {
    hex(key.map_or(0, |key| key.hash)).into()
}

/// The documents of an archive.
#[derive(Clone, Default)]
pub struct Objects(BTreeMap<Key, Document>);

impl Objects {
    pub fn insert(&mut self, key: Key, document: Document) {
        self.0.insert(key, document);
    }

    pub fn retain(&mut self, is_kept: impl Fn(Key) -> bool) {
        self.0.retain(|&key, _| is_kept(key));
    }

    pub fn documents(&self) -> impl Iterator<Item = (Key, &Document)> {
        self.0.iter().map(|(&key, document)| (key, document))
    }

    pub fn document(&self, key: Key) -> Option<&Document> {
        self.0.get(&key)
    }

    pub fn get(&self, key: Key) -> Option<&Value> {
        self.document(key).map(Document::object)
    }

    pub fn get_mut(&mut self, key: Key) -> Option<&mut Value> {
        self.0.get_mut(&key).map(Document::object_mut)
    }

    /// The object that a handle names.
    pub fn follow(&self, handle: &Value, tag: Tag) -> Option<&Value> {
        self.get(handle.as_key(tag)?)
    }

    pub fn all(&self) -> impl Iterator<Item = (Key, &Value)> {
        self.documents()
            .map(|(key, document)| (key, document.object()))
    }

    pub fn of(&self, tag: Tag) -> impl Iterator<Item = (Key, &Value)> {
        self.all().filter(move |(key, _)| key.tag == tag)
    }

    pub fn all_mut(&mut self) -> impl Iterator<Item = (Key, &mut Value)> {
        let documents = self.0.iter_mut();
        documents.map(|(&key, document)| (key, document.object_mut()))
    }

    pub fn of_mut(&mut self, tag: Tag) -> impl Iterator<Item = &mut Value> {
        let of_tag = self.all_mut().filter(move |(key, _)| key.tag == tag);
        of_tag.map(|(_, object)| object)
    }
}

/// Reads and changes an object's members. One that is missing, or of the wrong type, reads as zero
/// or as empty, and nothing here panics.
pub trait Members {
    fn number(&self, name: &str) -> u64;
    fn list(&self, name: &str) -> &[Value];
    fn list_mut(&mut self, name: &str) -> &mut [Value];
    fn retain(&mut self, name: &str, is_kept: impl FnMut(&Value) -> bool);
    fn set(&mut self, name: &str, value: impl Into<Value>);
    fn remove(&mut self, name: &str);
    /// The struct of this type in its `pNext` chain.
    fn chained(&self, structure_type: u64) -> Option<&Value>;
    fn chained_mut(&mut self, structure_type: u64) -> Option<&mut Value>;
    /// The entry that it names, if it is a handle and not null.
    fn as_key(&self, tag: Tag) -> Option<Key>;
}

impl Members for Value {
    fn number(&self, name: &str) -> u64 {
        self[name].as_u64().unwrap_or(0)
    }

    fn list(&self, name: &str) -> &[Value] {
        self[name].as_array().map_or(&[], Vec::as_slice)
    }

    fn list_mut(&mut self, name: &str) -> &mut [Value] {
        match self.get_mut(name) {
            Some(Value::Array(items)) => items,
            _ => &mut [],
        }
    }

    fn retain(&mut self, name: &str, is_kept: impl FnMut(&Value) -> bool) {
        if let Some(Value::Array(items)) = self.get_mut(name) {
            items.retain(is_kept);
        }
    }

    fn set(&mut self, name: &str, value: impl Into<Value>) {
        if let Value::Object(members) = self {
            members.insert(name.into(), value.into());
        }
    }

    fn remove(&mut self, name: &str) {
        if let Value::Object(members) = self {
            members.remove(name);
        }
    }

    fn chained(&self, structure_type: u64) -> Option<&Value> {
        let mut chain = self.list("pNext").iter();
        chain.find(|next| next.number("sType") == structure_type)
    }

    fn chained_mut(&mut self, structure_type: u64) -> Option<&mut Value> {
        let mut chain = self.list_mut("pNext").iter_mut();
        chain.find(|next| next.number("sType") == structure_type)
    }

    fn as_key(&self, tag: Tag) -> Option<Key> {
        let hash = u64::from_str_radix(self.as_str()?, 16).ok()?;
        (hash != 0).then_some(tag.key(hash))
    }
}
