//! Takes out of a message what changes as a module shrinks: ids, addresses, paths and names. They
//! all become `_`, since a tool prints an id where a name has gone.

use regex::Captures;
use spirv::Op;

use super::{LazyRegex, payload};
use crate::ir::{Module, Set};

pub(super) const MAX_CHARS: usize = 240;
const QUOTES: [char; 3] = ['\'', '"', '`'];

/// The alternatives are tried in order at each place. Those in `keep` tell bugs apart.
static TOKEN: LazyRegex = LazyRegex::new(concat!(
    r"(?:(?:\b[A-Z]:)?[\w.+~-]*[/\\])*",
    r"(?<source>[\w+-]+\.(?:c|cc|cpp|cxx|h|hpp|mm|rs)\b(?::\d+|\(\d+\)|,? line \d+)?|%llvm\.[\w.]+)",
    // Paths and addresses; then times and measurements; then ids.
    r#"|(?<variable>(?:[\w.+~-]*/)+[\w.+-]+\.\w+|(?:\B\.{0,2}/|\b[A-Z]:\\)[\w.][^\s'"`:,)]*"#,
    r"|[\w.+-]+\.spv\b|\b0x[[:xdigit:]]{5,}\b",
    // A time takes its date along, as ISO 8601, glog or `ctime` writes it.
    r"|(?:\b[\d-]+T|\b[IWEF]\d{4,8} |\b(?:[A-Z][a-z]{2} +){1,2}\d\d? )?\d+:\d\d:\d\d(?:[.,]\d+)?Z?",
    r"|\b\d+(?:\.\d+)? ?(?:[mnuµ]?s|[KMG]i?B)\b|\b\d+\.\d{3,}\b",
    r"|\d+\[%[\w.]+\]|%[\w.]+)",
    r"|(?<keep>\b\d+(?:\.\d+)+\b|\b\d+[- ]bit\b|\bVUID-[\w-]+|\b(?:GLSL|OpenCL)\.\w+\.\d+)",
    r"|(?<word>\w+)",
));
static LABELLED: LazyRegex =
    LazyRegex::new(r#"(\(name: )[^)]*(\))|(\B')('\B)|(\B")("\B)|(\B`)('\B)"#);
/// A name that a compiler makes up, a hash, or an ordinal.
static MADE_UP: LazyRegex =
    LazyRegex::new(r"^(?:\w*_m?\d+|t\d+|(?:\w*_)?[[:xdigit:]]{8,}|\d+(?:st|nd|rd|th))$");
static REGISTER_PART: LazyRegex =
    LazyRegex::new(r"^(?<register>(?<stem>[a-z]+)\d+)(?<part>_[a-z]{1,4})$");
/// A word whose digits are part of its meaning: `vec4`, `Float16`, `v_add_f32`, `std430`, `E0412`.
static MEANT_DIGITS: LazyRegex = LazyRegex::new(concat!(
    r"^(?:SPV|GL|VK|Op)[_A-Z]|^[A-Z]{1,3}\d{4,5}$|\dx\d+$|(?:^|_|To)[fiuFIU](?:8|16|32|64)$",
    r"|(?i:float|int|half|double|short|char|long|bool|vec|mat|output|log|exp|atan)(?:[2-48]|16|32|64)$",
    r"|^std\d+$",
));
/// What comes before a number that names a feature, and not a thing in the module.
static BEFORE_ENUMERANT: LazyRegex = LazyRegex::new(concat!(
    r"(?i)(?:code|\bop|built-?in|capability|decoration|model?|class|format|version)",
    r"(?: (?:in|for) \w+:)?[ :=#(]+$",
));
/// The same by its sense, whatever the feature is called: "unsupported image dimension 5".
static BEFORE_FEATURE: LazyRegex = LazyRegex::new(concat!(
    r"(?i)\bun(?:supported|implemented|handled|recogni[sz]ed) (?:[a-z-]+ )*",
    r"(?:model?|class|built-?in|dim(?:ension)?|format|scope|kind|opcode|instantiation|capability|decoration)[ :=#(]+$",
));
/// A sentence in which a number may be that of a feature; see `features.rs`.
static LACKS_FEATURE: LazyRegex = LazyRegex::new(
    r"(?i)\bun(?:supported|implemented|handled|recogni[sz]ed)|\bnot (?:yet )?(?:supported|implemented|handled)",
);
/// What comes before a number that counts or points, and so changes as a module shrinks.
static BEFORE_POSITION: LazyRegex = LazyRegex::new(concat!(
    r"(?i)(?:^|\S|\b(?:at|line|column|offset|word|byte|index|id|member|element|operand|argument",
    r"|parameter|block|length|size|count|location|binding|set):? +)$",
));
static BEFORE_NAME: LazyRegex = LazyRegex::new(
    r"(?i)\b(?:named?|var|variable|function|member|struct|uniform|entry point|symbol|parameter|shader)[ :=]+$",
);

/// The names that a module's author chose.
#[derive(Default)]
pub(super) struct Names {
    words: Set<String>,
    /// Those that are more than a word, such as `shade(vf3;`, the longest first.
    phrases: Vec<String>,
    /// Whether to keep the numbers that may be those of features.
    pub keeps_numbers: bool,
}

impl Names {
    pub fn in_modules(modules: &[Vec<u8>]) -> Self {
        let modules = Vec::from_iter(modules.iter().flat_map(|bytes| Module::from_bytes(bytes)));
        let mut names = Vec::new();
        for inst in modules.iter().flat_map(Module::insts) {
            if matches!(inst.op(), Op::Name | Op::MemberName | Op::EntryPoint) {
                let name = inst.text();
                // glslang appends a function's parameter types, which tools may leave out.
                names.push(name.split('(').next().unwrap_or_default().to_owned());
                names.push(name);
            }
        }
        names.retain(|name| !name.starts_with("gl_"));
        Self::new(names)
    }

    fn new(names: Vec<String>) -> Self {
        let (words, mut phrases): (Vec<_>, Vec<_>) =
            names.into_iter().partition(|name| is_word(name));
        phrases.retain(|phrase| phrase.len() > 3);
        phrases.sort_by(|a, b| b.len().cmp(&a.len()).then(a.cmp(b)));
        phrases.dedup();
        Self {
            words: words.into_iter().collect(),
            phrases,
            keeps_numbers: false,
        }
    }
}

pub(super) fn message(text: &str, names: &Names) -> String {
    let text = without_types(text.trim());
    let text: String = text.chars().take(32 * MAX_CHARS).collect();
    let labelled = LABELLED.replace_all(&text, "${1}${3}${5}${7}_${2}${4}${6}${8}");
    let mut text = labelled.into_owned();
    for phrase in &names.phrases {
        text = text.replace(phrase, "_");
    }
    let replace = |token: &Captures| {
        let whole = &token[0];
        let before = &text[..token.get_match().start()];
        let after = &text[token.get_match().end()..];
        if let Some(source) = token.name("source") {
            source.as_str().to_owned()
        } else if is_error_code(whole, before) {
            whole.to_owned()
        } else if token.name("word").is_some() {
            word(whole, before, after, names)
        } else if token.name("keep").is_some() || is_feature_id(whole, before) {
            whole.to_owned()
        } else {
            "_".into()
        }
    };
    payload::shortened(&TOKEN.replace_all(&text, replace), MAX_CHARS)
}

pub(super) fn lacks_feature(text: &str) -> bool {
    LACKS_FEATURE.is_match(text)
}

/// With `_` for each type that is made of others, as compilers write those: `array<4 x f32>` and
/// `[4 x float]`. A type in quotes goes whole, and so does one that is cut off.
pub(super) fn without_types(text: &str) -> String {
    static START: LazyRegex =
        LazyRegex::new(r"(?:^|[^\w.:!])(?<type>!?[a-z][\w.]*<[^<= ]|[<\[][\d_]+ x )");
    static QUOTED: LazyRegex =
        LazyRegex::new(r"\B'(?:_|[suf]?i(?:1|8|16|32|64)|b?f(?:16|32|64))[ *]*'\B");
    let mut kept = String::new();
    let mut rest = text;
    while let Some(start) = START.captures(rest).and_then(|found| found.name("type")) {
        let mut depth = 0;
        let is_last = |character| {
            depth += i32::from(matches!(character, '<' | '['));
            depth -= i32::from(matches!(character, '>' | ']'));
            depth == 0 && matches!(character, '>' | ']')
        };
        let from_type = &rest[start.start()..];
        let length = match from_type.find(is_last) {
            Some(last) => last + 1,
            None if from_type.len() > MAX_CHARS / 2 => from_type.len(),
            // It is a comparison.
            None => {
                kept += &rest[..start.end()];
                rest = &rest[start.end()..];
                continue;
            }
        };
        kept += &rest[..start.start()];
        kept += "_";
        rest = &from_type[length..];
    }
    kept += rest;
    match LACKS_FEATURE.is_match(&kept) {
        true => kept,
        false => QUOTED.replace_all(&kept, "'_'").into_owned(),
    }
}

fn word(word: &str, before: &str, after: &str, names: &Names) -> String {
    if is_number(word) {
        let is_feature = BEFORE_ENUMERANT.is_match(before) || BEFORE_FEATURE.is_match(before);
        let may_be_feature = names.keeps_numbers
            && !BEFORE_POSITION.is_match(before)
            && (LACKS_FEATURE.is_match(before) || LACKS_FEATURE.is_match(after));
        return if is_feature || may_be_feature {
            word
        } else {
            "_"
        }
        .into();
    }
    // A shader's `color` or `input` is also an English word, so its place must say which.
    let is_quoted = before.ends_with(QUOTES) && after.starts_with(QUOTES);
    let is_name = names.words.contains(word)
        && (!is_plain(word) || is_quoted || BEFORE_NAME.is_match(before));
    if is_name || MADE_UP.is_match(word) {
        return "_".into();
    }
    // A tool may forget the space after an id.
    let letters = word.trim_start_matches(|character: char| character.is_ascii_digit());
    if letters != word && letters.len() > 1 && letters.bytes().all(|it| it.is_ascii_lowercase()) {
        return format!("_{letters}");
    }
    // A part of a register is named after the whole: `vreg12_lo`.
    if let Some(part) = REGISTER_PART.captures(word)
        && !MEANT_DIGITS.is_match(&part["register"])
    {
        return format!("{}_{}", &part["stem"], &part["part"]);
    }
    // Blocks and registers are numbered: `BB12`, `v7`.
    let stem = word.trim_end_matches(|character: char| character.is_ascii_digit());
    if stem == word || MEANT_DIGITS.is_match(word) {
        word.into()
    } else {
        format!("{stem}_")
    }
}

/// A `VkResult` is negative, and an `HRESULT` has its top bit set.
fn is_error_code(token: &str, before: &str) -> bool {
    static BEFORE_CODE: LazyRegex = LazyRegex::new(
        r"(?i)(?:failed|failed with|returned|result|status|error|code|\bhr)[ :=(]+-?$",
    );
    let is_negative = is_number(token) && before.ends_with('-');
    let is_hresult = token.len() == 10 && token.starts_with("0x8");
    (is_negative || is_hresult) && BEFORE_CODE.is_match(before)
}

/// Some tools print a feature's number as they do an id.
fn is_feature_id(token: &str, before: &str) -> bool {
    token.strip_prefix('%').is_some_and(is_number) && BEFORE_FEATURE.is_match(before)
}

fn is_number(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_word(name: &str) -> bool {
    name.chars()
        .all(|character| character.is_alphanumeric() || character == '_')
}

/// Whether a tool might use this word of its own accord: `color`, `PrimitiveId`, `MSL`, `uint64`.
fn is_plain(word: &str) -> bool {
    !word.contains('_')
        && (word.starts_with(char::is_uppercase) || !word.contains(char::is_uppercase))
}

/// A C++ or Rust function's qualified name, without its result, parameters and template arguments.
pub(super) fn function(signature: &str) -> String {
    static ARGUMENTS: LazyRegex =
        LazyRegex::new(r"<[^<>]*>|\(anonymous namespace\)::|\{anonymous\}::");
    static IMPL: LazyRegex = LazyRegex::new(r"^<&?([\w:]+).*>(::\w+)");
    let mut name = IMPL.replace(signature, "$1$2").into_owned();
    while ARGUMENTS.is_match(&name) {
        name = ARGUMENTS.replace_all(&name, "").into_owned();
    }
    let start = name.split('(').next().unwrap_or_default();
    let last = start.split_whitespace().last().unwrap_or(signature);
    last.trim_start_matches(['*', '&']).into()
}

pub(super) fn file(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_varies_goes_and_what_tells_bugs_apart_stays() {
        let names = ["color", "input", "lightDir", "shade(vf3;", "shade"];
        let names = Names::new(names.map(String::from).into());
        for (text, expected) in [
            (
                "ID '12[%foo]' has not been defined",
                "ID '_' has not been defined",
            ),
            (
                "cbuffer ID 5 (name: a b), member index 0 (name: )",
                "cbuffer ID _ (name: _), member index _ (name: _)",
            ),
            ("bad input in variable color", "bad input in variable _"),
            (
                "cannot lower lightDir or _23 in shade(vf3;",
                "cannot lower _ or _ in _",
            ),
            (
                "no 'color', no '', no `', no 'Float16'",
                "no '_', no '_', no `_', no 'Float16'",
            ),
            (
                "0x7ffd1234abcd in /tmp/a/b and x/y.frag: input/output",
                "_ in _ and _: input/output",
            ),
            ("the value 18has no 2D form", "the value _has no 2D form"),
            (
                "no null for '!ir.struct<(vector<4xf32>, i32 [0])>', 'i32' or [4 x <2 x i8>]",
                "no null for '_', '_' or _",
            ),
            (
                "<input>: std::vector<int>::at needs i<n in GLSL.std.450",
                "<input>: std::vector<int>::at needs i<n in GLSL.std.450",
            ),
            ("at ../src/lower.cpp:12", "at lower.cpp:12"),
            (r"C:\src\lower.cpp:12 on C:\a\b.frag", "lower.cpp:12 on _"),
            ("BB12 reads v32 and vgrf7", "BB_ reads v_ and vgrf_"),
            (
                "X3004: v_add_f32 of vec4, Float16 or mat2x3 in std430",
                "X3004: v_add_f32 of vec4, Float16 or mat2x3 in std430",
            ),
            (
                "[2026-01-02T10:11:12.5Z] 3fa9c01d77 took 1.25 ms",
                "[_] _ took _",
            ),
            ("F1229 15:00:01.124 44 a.cc:4] no", "_ _ a.cc:4] no"),
            ("Tue Dec  9 15:00:01 2026: no", "_ _: no"),
            ("the 21st use in shader_3fa9c01d", "the _ use in _"),
            (
                "vreg12_lo is no f16_add or rgba8_unorm",
                "vreg__lo is no f16_add or rgba8_unorm",
            ),
            (
                "unsupported image dimension %5 of %9",
                "unsupported image dimension %5 of _",
            ),
            (
                "Unsupported builtin in HLSL: 5319",
                "Unsupported builtin in HLSL: 5319",
            ),
            (
                "opcode 61 on ID 7: 64-bit needs MSL 2.2",
                "opcode 61 on ID _: 64-bit needs MSL 2.2",
            ),
        ] {
            assert_eq!(message(text, &names), expected);
        }
    }

    #[test]
    fn a_function_is_its_qualified_name() {
        assert_eq!(
            function("const std::pair<int, T<a> >* ns::C<T>::get(int) const [with T = int]"),
            "ns::C::get"
        );
        assert_eq!(function("void (anonymous namespace)::run()"), "run");
        assert_eq!(function("<a::B<T> as c::D>::lower"), "a::B::lower");
    }
}
