//! Where in the original a reduced module's code was. An instruction keeps its identity through
//! every edit, so the original's debug information still speaks of it after that was stripped.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;
use spirv::Op;

use crate::analysis::{DebugOp, Facts, Rules};
use crate::ir::{Id, Inst, Map, Module};
use crate::readable::irreplaceable;

static LINE_DIRECTIVE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"^\s*#\s*line\s+(\d+)(?:\s+"([^"]*)")?"#).unwrap());

#[derive(Serialize)]
pub struct Origin {
    /// The original's functions of which some code is left: by name, or else as `%id`.
    pub functions: Vec<String>,
    pub lines: Vec<SourceLine>,
    /// Whether the reduction has brought in an undefined value that nothing can replace. The
    /// failure may then come from that, and not from these lines.
    pub has_new_undefined: bool,
}

#[derive(Serialize)]
pub struct SourceLine {
    pub file: String,
    pub line: u32,
    /// The line itself, if the original embeds its source.
    pub text: Option<String>,
}

/// A file's name, and a line in it.
type Place = (String, u32);

impl Origin {
    /// `reduced` must have been made of `original` by edits, and not read back from a file.
    pub fn of(original: &Module, reduced: &Module) -> Self {
        let original = &Facts::new(original.clone(), Rules::VULKAN);
        let left = Map::from_iter(reduced.insts().iter().map(|it| (it.origin(), it.op())));
        // An edit may have put another instruction in this one's place.
        let is_left = |inst: &Inst| left.get(&inst.name()) == Some(&inst.op());

        let mut functions = Vec::new();
        let mut places: BTreeSet<Place> = BTreeSet::new();
        for function in original.functions() {
            let mut marker = None;
            let mut has_code = false;
            for inst in original.body(function) {
                if is_line_marker(original, inst) {
                    marker = Some(inst);
                } else if is_left(inst) && does_something(original, inst) {
                    has_code = true;
                    places.extend(marker.and_then(|marker| place_of(original, marker)));
                }
                // A marker holds to the end of its block.
                if inst.is_terminator() {
                    marker = None;
                }
            }
            if has_code {
                let name = original.source_name(function.id);
                functions.push(name.unwrap_or_else(|| format!("%{}", function.id.0)));
            }
        }
        // Some failures need only a declaration.
        if places.is_empty() {
            let declared = declarations(original).filter(|(variable, _)| is_left(variable));
            places.extend(declared.map(|(_, place)| place));
        }

        let texts = texts_at(original, &places);
        let lines = places.into_iter().map(|place| SourceLine {
            text: texts.get(&place).cloned(),
            file: place.0,
            line: place.1,
        });
        let reduced = Facts::new(reduced.clone(), Rules::VULKAN);
        let was_there = |undef: &Inst| {
            original
                .inst(undef.origin())
                .is_some_and(|it| it.op() == Op::Undef)
        };
        Self {
            has_new_undefined: !irreplaceable(&reduced).all(was_there),
            functions,
            lines: lines.collect(),
        }
    }
}

impl std::fmt::Display for SourceLine {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.file, self.line)?;
        match &self.text {
            Some(text) => write!(f, ": {text}"),
            None => Ok(()),
        }
    }
}

/// Every module has labels, plain branches and returns, so those point at nothing.
fn does_something(facts: &Facts, inst: &Inst) -> bool {
    use Op::*;
    let is_scaffolding = matches!(
        inst.op(),
        Function
            | FunctionParameter
            | FunctionEnd
            | Label
            | Branch
            | Return
            | Unreachable
            | Variable
            | Phi
            | Undef
    );
    !is_scaffolding && !facts.is_debug_info(inst)
}

fn is_line_marker(facts: &Facts, inst: &Inst) -> bool {
    use DebugOp::{DebugLine, DebugNoLine};
    inst.is_line() || matches!(facts.debug_op(inst), Some(DebugLine | DebugNoLine))
}

fn place_of(facts: &Facts, marker: &Inst) -> Option<Place> {
    let Some((file, line)) = marker.file_and_line() else {
        let mut operands = marker.extended_operands();
        return debug_place(facts, operands.next()?, operands.next()?);
    };
    let file = facts.def(file)?.text();
    // Line 0 is code that the compiler made up.
    (line > 0).then_some((file, line))
}

/// From a `DebugSource` and a constant.
fn debug_place(facts: &Facts, source: Id, line: Id) -> Option<Place> {
    let file = facts.def(facts.def(source)?.extended_operands().next()?)?;
    let line = u32::try_from(facts.integer(line)?).ok()?;
    (line > 0).then(|| (file.text(), line))
}

/// The global variables that the debug information places.
fn declarations(facts: &Facts) -> impl Iterator<Item = (&Inst, Place)> {
    let after_line = facts.insts().windows(2).filter_map(|pair| {
        let is_global = pair[1].is_variable() && facts.function_of(&pair[1]).is_none();
        pair[0].file_and_line().filter(|_| is_global)?;
        Some((&pair[1], place_of(facts, &pair[0])?))
    });
    let described = facts
        .globals()
        .filter(|inst| facts.debug_op(inst) == Some(DebugOp::DebugGlobalVariable))
        .filter_map(|inst| {
            let operands: Vec<Id> = inst.extended_operands().collect();
            // They are the name, type, source, line, column, parent, linkage name and variable.
            let [source, line, variable] = [2, 3, 7].map(|at| operands.get(at).copied());
            Some((facts.def(variable?)?, debug_place(facts, source?, line?)?))
        });
    after_line.chain(described)
}

/// The embedded text of those lines that have one. glslang puts lines of its own before the
/// author's, and then a `#line`; so where two lines have one number, the later is meant.
fn texts_at(facts: &Facts, places: &BTreeSet<Place>) -> BTreeMap<Place, String> {
    let mut texts = BTreeMap::new();
    let sources = facts.globals().filter_map(|it| embedded_source(facts, it));
    for (file, source) in sources {
        let mut place = (file, 1);
        for line in source.lines() {
            if let Some(directive) = LINE_DIRECTIVE.captures(line) {
                place.1 = directive[1].parse().unwrap_or(0);
                if let Some(file) = directive.get(2) {
                    place.0 = file.as_str().into();
                }
                continue;
            }
            if places.contains(&place) {
                texts.insert(place.clone(), line.trim().chars().take(200).collect());
            }
            place.1 = place.1.saturating_add(1);
        }
    }
    texts
}

/// A file's name and text, from an `OpSource` or a `DebugSource`.
fn embedded_source(facts: &Facts, source: &Inst) -> Option<(String, String)> {
    let string = |id: Option<Id>| Some(facts.def(id?)?.text());
    let (file, mut text) = if source.op() == Op::Source {
        (string(source.arg_ids().next())?, source.text())
    } else if facts.debug_op(source) == Some(DebugOp::DebugSource) {
        let mut operands = source.extended_operands();
        (string(operands.next())?, string(operands.next())?)
    } else {
        return None;
    };
    for rest in facts.source_continuations(source) {
        text += &string(rest.extended_operands().next()).unwrap_or_else(|| rest.text());
    }
    Some((file, text))
}
