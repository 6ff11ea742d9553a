//! What is known of a bug before the first candidate, and the features that this points to.
//!
//! | A clue such as | Points to |
//! |---|---|
//! | `OpImageGather`, `ImageGather`, `FClamp`, `OpTypeImage` | That kind of instruction |
//! | `RayQueryKHR`, `BaseVertex`, `SPV_ARM_tensors` | What declares that enumerant or extension |
//! | `%12`, `ID 12`, `shade` | The instruction or the function with that id or name |
//! | The result for another input with the same failure | The kinds of instruction that it has |

use std::sync::LazyLock;

use regex::Regex;
use spirv::{Op, StorageClass};

use super::features::{Class, Feature};
use super::{Case, Snapshot};
use crate::analysis::{Facts, Rules};
use crate::ir::{Id, Inst, Set, Word, grammar};

/// A tool's cause is in its last words.
const MESSAGE_BYTES: usize = 1000;

/// A message that names more things is a listing, and points to nothing.
const MOST_NAMED: usize = 8;

#[derive(Default)]
pub struct Clues {
    /// What the test has printed about the input.
    pub message: String,
    /// The test is known to ask for these.
    pub opcodes: Vec<u16>,
    /// What another input with the same failure was reduced to.
    pub precedent: Option<Case>,
}

impl Clues {
    /// The features of `input` that the test probably needs.
    pub fn hints(&self, input: &Snapshot) -> Set<Feature> {
        let mut hints = Set::default();
        let mentions = Mentions::in_message(&self.message);
        let earlier = self.precedent.iter().flat_map(|case| &case.modules);
        let earlier = Vec::from_iter(earlier.map(|it| Facts::new(it.clone(), Rules::VULKAN)));
        for (index, facts) in input.facts().enumerate() {
            let mut features = mentions.features(facts);
            if features.len() > MOST_NAMED {
                features.clear();
            }
            for inst in facts.insts() {
                if self.opcodes.contains(&inst.opcode()) {
                    features.insert(Feature::kind_of(facts, inst));
                }
            }
            for other in &earlier {
                let kinds = other.insts().iter().map(|it| Feature::kind_of(other, it));
                features.extend(kinds.filter(|kind| kind.class != Class::Plumbing));
            }
            hints.extend(features.into_iter().map(|it| it.in_module(index)));
        }
        hints
    }
}

struct Mentions<'a> {
    words: Set<&'a str>,
    ids: Vec<Id>,
}

impl<'a> Mentions<'a> {
    fn in_message(message: &'a str) -> Self {
        static WORD: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(?-u)\w+(\.\w+)*").expect("it is a pattern"));
        static ID: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?i-u)(%|\bid[ :=<>]{1,3})(\d+)").expect("it is a pattern")
        });
        let end =
            &message[message.ceil_char_boundary(message.len().saturating_sub(MESSAGE_BYTES))..];
        if end.is_empty() {
            return Self {
                words: Set::default(),
                ids: Vec::new(),
            };
        }
        let ids = ID.captures_iter(end).filter_map(|it| it[2].parse().ok());
        Self {
            words: WORD.find_iter(end).map(|word| word.as_str()).collect(),
            ids: ids.map(Id).collect(),
        }
    }

    fn features(&self, facts: &Facts) -> Set<Feature> {
        let mut features = Set::default();
        if self.words.is_empty() {
            return features;
        }
        let mut ids = self.ids.clone();
        let mut seen = Set::default();
        for inst in facts.insts() {
            // glslang appends the parameter types, as in `shade(vf3;`.
            if inst.op() == Op::Name
                && let Some(id) = inst.subject().filter(|&id| facts.function(id).is_some())
                && inst
                    .text()
                    .split('(')
                    .next()
                    .is_some_and(|name| self.words.contains(name))
            {
                ids.push(id);
            }
            let kind = Feature::kind_of(facts, inst);
            if seen.insert(kind) && self.names(facts, inst, kind.class) {
                features.insert(kind);
            }
        }
        let defs = ids.into_iter().filter_map(|id| facts.def(id));
        features.extend(defs.map(Feature::presence_of));
        features
    }

    fn names(&self, facts: &Facts, inst: &Inst, class: Class) -> bool {
        let mut names = vec![grammar::opcode_name(inst.opcode())];
        // Words such as `Function` and `Load` are in any message.
        if class != Class::Plumbing && inst.storage_class() != Some(StorageClass::Function) {
            if !inst.is_preamble() {
                names.push(grammar::name(inst.op()).into());
            }
            if matches!(inst.op(), Op::Extension | Op::ExtInstImport) {
                names.push(inst.text());
            }
            names.extend(facts.glsl_op(inst).map(|op| format!("{op:?}")));
            for word in inst.args() {
                if let Word::Enum(kind, value) = *word {
                    let enumerants = grammar::enumerants(kind, value).unwrap_or_default();
                    names.extend(enumerants.iter().map(ToString::to_string));
                }
            }
        }
        names.iter().any(|name| self.words.contains(name.as_str()))
    }
}
