//! Takes out of a message what changes as a module shrinks: ids, addresses, paths and names. They
//! all become `_`, since a tool prints an id where a name has gone.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use spirv::Op;

use crate::ir::{Module, Set};

const MAX_CHARS: usize = 240;
const QUOTES: [char; 3] = ['\'', '"', '`'];

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the patterns are valid")
}

/// The alternatives are tried in order at each place. Those in `keep` tell bugs apart.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r"(?:[\w.+~-]*/)*(?<source>[\w+-]+\.(?:c|cc|cpp|cxx|h|hpp|rs)\b(?::\d+)?|%llvm\.[\w.]+)",
        r#"|(?<variable>(?:[\w.+~-]*/)+[\w.+-]+\.\w+|\B\.{0,2}/[\w.][^\s'"`:,)]*|[\w.+-]+\.spv\b"#,
        r"|\b0x[[:xdigit:]]{5,}\b|\d+\[%[\w.]+\]|%[\w.]+)",
        r"|(?<keep>\b\d+(?:\.\d+)+\b|\b\d+[- ]bit\b|\bVUID-[\w-]+)",
        r"|(?<word>\w+)",
    ))
});
static LABELLED: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"(\(name: )[^)]*(\))|(\B')('\B)|(\B")("\B)"#));
static MADE_UP: LazyLock<Regex> = LazyLock::new(|| regex(r"^(?:\w*_m?\d+|t\d+)$"));
/// What comes before a number that names a feature, and not a thing in the module.
static BEFORE_ENUMERANT: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?i)(?:code|\bop|built-?in|capability|decoration|model?|class|format|version)(?: (?:in|for) \w+:)?[ :=#(]+$",
    )
});
static BEFORE_NAME: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?i)\b(?:named?|var|variable|function|member|struct|uniform|entry point|symbol|parameter|shader)[ :=]+$",
    )
});

/// `names` are the module's own.
pub(super) fn message(text: &str, names: &Set<String>) -> String {
    let text: String = text.trim().chars().take(4 * MAX_CHARS).collect();
    let mut text = LABELLED
        .replace_all(&text, "${1}${3}${5}_${2}${4}${6}")
        .into_owned();
    // A name that is more than a word, such as `shade(vf3;` or a file's, goes whole.
    let mut long: Vec<&String> = names
        .iter()
        .filter(|name| name.len() > 3 && !is_word(name))
        .collect();
    long.sort_by_key(|name| (std::cmp::Reverse(name.len()), *name));
    for name in long {
        text = text.replace(name, "_");
    }
    let replace = |token: &Captures| {
        let (whole, before) = (&token[0], &text[..token.get_match().start()]);
        let is_quoted =
            before.ends_with(QUOTES) && text[token.get_match().end()..].starts_with(QUOTES);
        let varies = match token.name("word") {
            None => token.name("variable").is_some(),
            Some(_) if whole.bytes().all(|byte| byte.is_ascii_digit()) => {
                !BEFORE_ENUMERANT.is_match(before)
            }
            // A shader's `color` or `input` is also an English word, so its place must say which.
            Some(_) if names.contains(whole) => {
                !is_plain(whole) || is_quoted || BEFORE_NAME.is_match(before)
            }
            Some(_) => MADE_UP.is_match(whole),
        };
        if varies {
            "_".into()
        } else {
            token
                .name("source")
                .map_or(whole, |source| source.as_str())
                .to_owned()
        }
    };
    TOKEN
        .replace_all(&text, replace)
        .chars()
        .take(MAX_CHARS)
        .collect()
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

/// The names that the module's author chose.
pub(super) fn names_in(module: &[u8]) -> Set<String> {
    let Ok(module) = Module::from_bytes(module) else {
        return Set::default();
    };
    let naming = module
        .insts()
        .iter()
        .filter(|inst| matches!(inst.op(), Op::Name | Op::MemberName | Op::EntryPoint));
    let names = naming
        .map(|inst| inst.text())
        .filter(|name| !name.starts_with("gl_"));
    // glslang appends a function's parameter types, which tools may leave out.
    names
        .flat_map(|name| [name.split('(').next().unwrap_or_default().to_owned(), name])
        .collect()
}

/// A C++ function's qualified name, without its result, parameters and template arguments.
pub(super) fn function(signature: &str) -> String {
    static ARGUMENTS: LazyLock<Regex> =
        LazyLock::new(|| regex(r"<[^<>]*>|\(anonymous namespace\)::|\{anonymous\}::"));
    let mut name = signature.to_owned();
    while ARGUMENTS.is_match(&name) {
        name = ARGUMENTS.replace_all(&name, "").into_owned();
    }
    let last = name
        .split('(')
        .next()
        .and_then(|start| start.split_whitespace().last());
    last.unwrap_or(signature)
        .trim_start_matches(['*', '&'])
        .into()
}

pub(super) fn file(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_varies_goes_and_what_tells_bugs_apart_stays() {
        let names = ["color", "input", "lightDir", "shade(vf3;", "shade"]
            .map(String::from)
            .into_iter()
            .collect();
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
                "no 'color', no '', no 'Float16'",
                "no '_', no '_', no 'Float16'",
            ),
            (
                "0x7ffd1234abcd in /tmp/a/b and x/y.frag: input/output",
                "_ in _ and _: input/output",
            ),
            ("at ../src/lower.cpp:12", "at lower.cpp:12"),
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
    }
}
