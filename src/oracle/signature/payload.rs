//! Tells what a message says of the module from what it says of the bug, by what changes.
//!
//! A message is prose with *data* between: lists, types and whatever stands in brackets. Some data
//! is the bug's identity, and some is *payload*, a piece of the module that the tool shows. Their
//! look does not tell, but candidates do. If a module that gave the first of these lines shrinks and
//! gives the next two, the list shrinks with it, and the last line is the signature:
//!
//! ```text
//! error: no layout for { vec4, float, mat3 } in a push constant
//! error: no layout for { vec4, mat3 } in a push constant
//! error: no layout for { float, mat3 } in a push constant
//! error: no layout for … in a push constant
//! ```
//!
//! Data that gives way to other data, as one unsupported opcode does to the next, stays.

use std::ops::Range;

use regex::Regex;

use super::LazyRegex;
use crate::ir::Set;

/// Stands in a signature for any data.
const PAYLOAD: &str = "…";

/// So many smaller forms of one piece of data make it payload.
const SMALLER_FORMS: usize = 2;

/// A message with fewer words of prose says nothing without its data.
const LEAST_PROSE: usize = 2;

/// What stands between two spaces.
struct Chunk {
    place: Range<usize>,
    is_prose: bool,
}

fn chunks(text: &str) -> Vec<Chunk> {
    static CHUNK: LazyRegex = LazyRegex::new(r"\S+");
    static PROSE: LazyRegex = LazyRegex::new(r"^[A-Za-z][a-z'-]*[.;]?$|[:;]$");
    let mut chunks = Vec::new();
    let (mut depth, mut follows_comma) = (0_usize, false);
    for found in CHUNK.find_iter(text) {
        let chunk = found.as_str();
        chunks.push(Chunk {
            place: found.range(),
            is_prose: depth == 0
                && !follows_comma
                && PROSE.is_match(chunk)
                && !chunk.contains(OPENING),
        });
        depth += chunk.matches(OPENING).count();
        depth = depth.saturating_sub(chunk.matches([')', ']', '}', '>']).count());
        follows_comma = chunk.ends_with(',');
    }
    chunks
}

const OPENING: [char; 4] = ['(', '[', '{', '<'];

fn prose_count(text: &str) -> usize {
    chunks(text).iter().filter(|chunk| chunk.is_prose).count()
}

/// A list may have shrunk to one word. `Name(…)` is how Rust and Python show which error it is.
fn is_data(text: &str) -> bool {
    static NAMED: LazyRegex = LazyRegex::new(r"^[A-Z][a-z]+[A-Z]\w* ?[({]");
    let is_one_word = !text.contains([' ', ':']);
    !NAMED.is_match(text) && (is_one_word || prose_count(text) == 0)
}

/// Where the message starts, after the status or the signal and the place.
fn message_start(signature: &str) -> Option<usize> {
    static HEAD: LazyRegex = LazyRegex::new(r": | after ");
    Some(HEAD.find(signature)?.end())
}

/// The places of the longest stretches of data.
fn data_in_message(message: &str) -> Vec<Range<usize>> {
    let mut places = Vec::new();
    for run in chunks(message).chunk_by(|one, next| one.is_prose == next.is_prose) {
        let place = run[0].place.start..run[run.len() - 1].place.end;
        if !run[0].is_prose && is_data(&message[place.clone()]) {
            places.push(place);
        }
    }
    places
}

fn data_in(signature: &str) -> Vec<Range<usize>> {
    let Some(start) = message_start(signature) else {
        return Vec::new();
    };
    let places = data_in_message(&signature[start..]).into_iter();
    Vec::from_iter(places.map(|place| start + place.start..start + place.end))
}

/// Cuts a message down to `length` characters. Data that fills half of those counts as payload at
/// once: no candidate could be seen to shrink what is cut off, and the prose after it would be lost.
pub(super) fn shortened(message: &str, length: usize) -> String {
    let mut kept = message.to_owned();
    if message.chars().count() > length {
        for place in data_in_message(message).into_iter().rev() {
            if place.len() > length / 2 {
                kept.replace_range(place, PAYLOAD);
            }
        }
    }
    if prose_count(&kept) < LEAST_PROSE {
        kept = message.into();
    }
    kept.chars().take(length).collect()
}

/// Whether `old` was cut off, and `new` is what [`shortened`] makes of the same message.
pub(super) fn was_cut_off(new: &str, old: &str, length: usize) -> bool {
    let start = new.split_once(PAYLOAD).map(|(start, _)| start);
    old.chars().count() >= length && start.is_some_and(|start| old.starts_with(start))
}

/// `None` if too little would be left.
fn with_payload_at(signature: &str, places: &[Range<usize>]) -> Option<String> {
    let mut general = signature.to_owned();
    for place in places.iter().rev() {
        general.replace_range(place.clone(), PAYLOAD);
    }
    let message = &general[message_start(&general)?..];
    let prose = prose_count(message.rsplit(": ").find(|part| *part != PAYLOAD)?);
    (prose >= LEAST_PROSE && !places.is_empty()).then_some(general)
}

/// What `found` has in the place of each payload of `general`, if it is the same otherwise.
fn payloads<'a>(general: &str, found: &'a str) -> Option<Vec<&'a str>> {
    let parts = Vec::from_iter(general.split(PAYLOAD).map(regex::escape));
    if !found.starts_with(general.split(PAYLOAD).next()?) {
        return None;
    }
    let pattern = Regex::new(&format!("^{}$", parts.join("(.*?)"))).ok()?;
    let groups = pattern.captures(found)?;
    let payloads = Vec::from_iter(groups.iter().skip(1).flatten().map(|it| it.as_str()));
    payloads.iter().all(|it| is_data(it)).then_some(payloads)
}

/// Whether `general` has lost its payload, and `found` is the same with one.
pub fn fits(general: &str, found: &str) -> bool {
    general.contains(PAYLOAD) && payloads(general, found).is_some()
}

/// Signatures that have lost their payload, the most general first.
pub struct General(Vec<String>);

impl General {
    pub fn among<'a>(signatures: impl Iterator<Item = &'a String>) -> Self {
        let mut all = Vec::from_iter(signatures.filter(|it| it.contains(PAYLOAD)).cloned());
        all.sort_by_key(|signature| (signature.len(), signature.clone()));
        all.dedup();
        Self(all)
    }

    /// The one that a signature fits, or else that signature.
    pub fn of<'a>(&'a self, signature: &'a String) -> &'a String {
        let fitting = self.0.iter().find(|general| fits(general, signature));
        fitting.unwrap_or(signature)
    }
}

/// `others` are the signatures of candidates that were made from a module with `own`.
pub fn without_payload(own: &str, others: &Set<String>) -> Option<String> {
    let places = data_in(own);
    let outline = with_payload_at(own, &places)?;
    let variants = Vec::from_iter(others.iter().filter_map(|other| payloads(&outline, other)));
    let mut shrinking = Vec::new();
    for (index, place) in places.into_iter().enumerate() {
        let forms = variants.iter().map(|payloads| payloads[index]);
        let smaller = Set::from_iter(forms.filter(|form| is_part_of(form, &own[place.clone()])));
        if smaller.len() >= SMALLER_FORMS {
            shrinking.push(place);
        }
    }
    with_payload_at(own, &shrinking)
}

fn is_part_of(part: &str, whole: &str) -> bool {
    static WORD: LazyRegex = LazyRegex::new(r"\w+");
    let [part, whole] =
        [part, whole].map(|text| Vec::from_iter(WORD.find_iter(text).map(|it| it.as_str())));
    part.len() < whole.len() && part.iter().all(|word| whole.contains(word))
}

/// What two runs on one module have in common, if they differ in one piece of data, such as the
/// random name of a file.
pub(super) fn common(first: &str, second: &str) -> Option<String> {
    let mut general = data_in(first)
        .into_iter()
        .filter_map(|place| with_payload_at(first, &[place]));
    general.find(|general| fits(general, second))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn learned(messages: &[&str]) -> Option<String> {
        let mut all = messages
            .iter()
            .map(|it| format!("exit status 1: error: {it}"));
        let general = without_payload(&all.next()?, &all.collect())?;
        Some(general.replace("exit status 1: error: ", ""))
    }

    #[test]
    fn data_that_shrinks_is_payload_and_the_rest_stays() {
        let layouts = [
            "no layout for { vec4, float, mat3 } in Std430",
            "no layout for { vec4, mat3 } in Std430",
            "no layout for { float } in Std430",
        ];
        assert_eq!(learned(&layouts).unwrap(), "no layout for … in Std430");
        assert_eq!(learned(&layouts[..2]), None);
        let lists = [
            "too many live: a, b, c",
            "too many live: a, c",
            "too many live: b",
        ];
        assert_eq!(learned(&lists).unwrap(), "too many live: …");
    }

    #[test]
    fn other_features_other_reasons_and_other_named_errors_are_no_payload() {
        for messages in [
            [
                "cannot lower OpKill",
                "cannot lower OpPhi",
                "cannot lower OpDot",
            ],
            [
                "in a pass: bad storage image",
                "in a pass: bad image",
                "in a pass: bad",
            ],
            [
                "it fails with BadType(a, b, c)",
                "it fails with BadType(a)",
                "it fails with BadType(b)",
            ],
            ["[a, b, c]", "[a, b]", "[a]"],
        ] {
            assert_eq!(learned(&messages), None, "{messages:?}");
        }
    }

    #[test]
    fn data_that_fills_a_long_message_is_payload() {
        let list = ["f32"; 20].join(", ");
        let message = format!("no layout for [{list}] in a block");
        assert_eq!(shortened(&message, 200), message);
        assert_eq!(shortened(&message, 60), "no layout for … in a block");
        assert!(was_cut_off(&shortened(&message, 60), &message[..60], 60));
        assert_eq!(shortened(&list, 60), list[..60]);
    }

    #[test]
    fn a_payload_is_never_a_sentence() {
        let general = "exit status 1: cannot lower …";
        assert!(fits(
            general,
            "exit status 1: cannot lower [_ x { i32, a pointer }]"
        ));
        assert!(!fits(
            general,
            "exit status 1: cannot lower the image query"
        ));
        assert!(!fits(general, "exit status 2: cannot lower i32"));
    }
}
