//! Completes an example to a whole module, so that it need only state what it is about.
//!
//! It gets a fragment entry point `%main` if it has none, and whatever it uses of `prelude.spvasm`.
//! Some names declare themselves: `%uint_7`, `%float_n0_5`, `%undef_uint`, `%ptr_Function_S`, and
//! `%private_int`, a Private variable.

use std::sync::LazyLock;

use regex::Regex;

pub static ID: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"%\w+").unwrap());

const SHARED: &str = include_str!("prelude.spvasm");
const ENTRY_POINT: &str = r#"OpEntryPoint Fragment %main "main""#;
const NUMBER: &str = "u?char|u?short|u?int|u?long|half|float|double";

/// Pairs of a pattern and its replacement.
struct Rules(Vec<(Regex, &'static str)>);

impl Rules {
    fn new(rules: &[(&str, &'static str)]) -> Self {
        let compile = |pattern: &str| {
            Regex::new(&format!("^{}$", pattern.replace("NUMBER", NUMBER))).unwrap()
        };
        Self(
            rules
                .iter()
                .map(|&(pattern, replacement)| (compile(pattern), replacement))
                .collect(),
        )
    }

    fn apply(&self, text: &str) -> Option<String> {
        let (pattern, replacement) = self.0.iter().find(|(pattern, _)| pattern.is_match(text))?;
        Some(pattern.replace(text, *replacement).into_owned())
    }
}

fn definition(name: &str) -> Option<String> {
    static RULES: LazyLock<Rules> = LazyLock::new(|| {
        Rules::new(&[
            (r"%(NUMBER)_(\d+)", "OpConstant %$1 $2"),
            (r"%(NUMBER)_n(\d+)", "OpConstant %$1 -$2"),
            (r"%(NUMBER)_(\d+)_(\d+)", "OpConstant %$1 $2.$3"),
            (r"%(NUMBER)_n(\d+)_(\d+)", "OpConstant %$1 -$2.$3"),
            (r"%undef_(\w+)", "OpUndef %$1"),
            (r"%ptr_([A-Za-z]+)_(\w+)", "OpTypePointer $1 %$2"),
            (r"%private_(\w+)", "OpVariable %ptr_Private_$1 Private"),
        ])
    });
    let shared = SHARED
        .lines()
        .find_map(|line| line.strip_prefix(name)?.strip_prefix(" = "));
    shared.map(String::from).or_else(|| RULES.apply(name))
}

/// The name that stands for a type, constant or undef.
pub fn name_for(definition: &str) -> Option<String> {
    static RULES: LazyLock<Rules> = LazyLock::new(|| {
        Rules::new(&[
            (r"OpConstant %(NUMBER) (\d+)", "%${1}_$2"),
            (r"OpConstant %(NUMBER) -(\d+)", "%${1}_n$2"),
            (r"OpConstant %(NUMBER) (\d+)\.(\d+)", "%${1}_${2}_$3"),
            (r"OpConstant %(NUMBER) -(\d+)\.(\d+)", "%${1}_n${2}_$3"),
            (r"OpUndef %(\w+)", "%undef_$1"),
            (r"OpTypePointer (\w+) %(\w+)", "%ptr_${1}_$2"),
        ])
    });
    let shared = SHARED
        .lines()
        .find_map(|line| line.strip_suffix(definition)?.strip_suffix(" = "));
    shared
        .filter(|_| !definition.starts_with("OpVariable"))
        .map(String::from)
        .or_else(|| RULES.apply(definition))
}

/// Whether a line goes without saying, in an example that states these.
pub fn implies(line: &str, stated: &[&str]) -> bool {
    let is_defined = |(name, text)| definition(name).is_some_and(|implied| implied == text);
    let is_entry_point = |interface: &str| {
        interface
            .split_whitespace()
            .all(|variable| ["%in", "%out"].contains(&variable))
    };
    header(stated).iter().any(|implied| implied == line)
        || SHARED.lines().any(|implied| implied == line)
        || line.split_once(" = ").is_some_and(is_defined)
        || line.strip_prefix(ENTRY_POINT).is_some_and(is_entry_point)
}

pub fn complete(stated: &[&str]) -> Vec<String> {
    let mut lines = Vec::new();
    for line in header(stated)
        .iter()
        .map(String::as_str)
        .chain(stated.iter().copied())
    {
        add(line, stated, &mut lines);
    }
    // What code was the first to use must still come before all functions.
    let first_function = lines
        .iter()
        .position(|line| line.contains("= OpFunction "))
        .unwrap_or(lines.len());
    let (code, globals): (Vec<_>, Vec<_>) = lines
        .split_off(first_function)
        .into_iter()
        .partition(|line| stated.contains(&line.as_str()));
    lines.extend(globals);
    lines.sort_by_key(|line| section(line));
    lines.extend(code);
    lines
}

fn header(stated: &[&str]) -> Vec<String> {
    let lacks = |op: &str| !stated.iter().any(|line| line.starts_with(op));
    let mut lines = Vec::new();
    if lacks("OpMemoryModel") {
        lines.extend(["OpCapability Shader", "OpMemoryModel Logical GLSL450"].map(String::from));
    }
    if lacks("OpEntryPoint") {
        let is_used = |name: &&str| {
            stated
                .iter()
                .any(|line| line.split(' ').any(|word| word == *name))
        };
        let words: Vec<&str> = [ENTRY_POINT]
            .into_iter()
            .chain(["%in", "%out"].into_iter().filter(is_used))
            .collect();
        lines.extend([
            words.join(" "),
            "OpExecutionMode %main OriginUpperLeft".into(),
        ]);
    }
    lines
}

/// Adds a line, after the declarations that it is the first to need.
fn add(line: &str, stated: &[&str], lines: &mut Vec<String>) {
    let is_needed_now = section(line) == TYPES;
    for name in ID
        .find_iter(line)
        .map(|name| name.as_str())
        .filter(|_| is_needed_now)
    {
        let defines = |line: &str| {
            line.split_once(" = ")
                .is_some_and(|(result, _)| result == name)
        };
        if !defines(line)
            && !stated
                .iter()
                .copied()
                .chain(lines.iter().map(String::as_str))
                .any(defines)
        {
            let text = definition(name).unwrap_or_else(|| panic!("{name} is not defined"));
            add(&format!("{name} = {text}"), stated, lines);
            let decoration = format!("OpDecorate {name} ");
            lines.extend(
                SHARED
                    .lines()
                    .filter(|line| line.starts_with(&decoration))
                    .map(String::from),
            );
        }
    }
    lines.push(line.into());
}

const TYPES: usize = 9;

/// The place of an instruction in the logical layout of a module.
fn section(line: &str) -> usize {
    const STARTS: [&[&str]; TYPES] = [
        &["OpCapability"],
        &["OpExtension"],
        &["OpExtInstImport"],
        &["OpMemoryModel"],
        &["OpEntryPoint"],
        &["OpExecutionMode"],
        &["OpString", "OpSource"],
        &["OpName", "OpMemberName"],
        &[
            "OpDecorat",
            "OpMemberDecorate",
            "OpGroupDecorate",
            "OpGroupMemberDecorate",
        ],
    ];
    let text = line.split_once(" = ").map_or(line, |(_, text)| text);
    STARTS
        .iter()
        .position(|starts| starts.iter().any(|start| text.starts_with(start)))
        .unwrap_or(TYPES)
}
