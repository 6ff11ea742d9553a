//! The command's arguments, as a part of the case.
//!
//! Nothing says which of an unknown program's words belong together, so the usual conventions are
//! followed. Each bracket here is one group, and the starred ones stay:
//!
//! ```text
//! tool [vulkan]* [compile]* [--device 1] [--robust] [{}]* [--level=2] [out.txt]
//! ```
//!
//! A flag takes the plain words after it as its value. The words before the first flag are a
//! subcommand or a script, and stay. So does a word without which a module would lose its place.

use std::ffi::{OsStr, OsString};

use crate::tools::{TOOL_INPUT, TOOL_OUTPUT, modules_named_in};

#[derive(Clone)]
pub struct Arguments {
    groups: Vec<Group>,
    /// How many modules the words can name.
    modules: usize,
}

#[derive(Clone)]
struct Group {
    /// Stays the same while other groups go.
    id: usize,
    words: Vec<OsString>,
    can_go: bool,
}

impl Arguments {
    /// `words` are those after the program.
    pub fn new(words: &[OsString], modules: usize) -> Self {
        let is_module = |word: &OsString| is_bare_placeholder(word, modules) || word == TOOL_INPUT;
        let named_bare = words.iter().filter(|word| is_module(word));
        let named_bare =
            Vec::from_iter(named_bare.flat_map(|word| modules_named_in(word, modules)));
        let places_module = |word: &OsString| {
            let named = modules_named_in(word, modules);
            names_tool_file(word)
                || is_module(word)
                || named.iter().any(|module| !named_bare.contains(module))
        };

        let mut groups: Vec<Group> = Vec::new();
        let mut is_past_subcommand = false;
        let mut takes_value = false;
        for word in words {
            is_past_subcommand |= is_flag(word) || is_module(word);
            let can_go = is_past_subcommand && word != "--" && !places_module(word);
            let is_value = takes_value && !is_flag(word) && !is_module(word);
            match groups.last_mut() {
                Some(flag) if is_value => {
                    flag.words.push(word.clone());
                    flag.can_go &= can_go;
                }
                _ => {
                    takes_value =
                        is_flag(word) && word != "--" && !word.as_encoded_bytes().contains(&b'=');
                    groups.push(Group {
                        id: groups.len(),
                        words: vec![word.clone()],
                        can_go,
                    });
                }
            }
        }
        Self { groups, modules }
    }

    pub fn words(&self) -> Vec<OsString> {
        let words = self.groups.iter().flat_map(|group| &group.words);
        words.cloned().collect()
    }

    /// Other words for the same modules.
    pub(super) fn with_words(&self, words: &[OsString]) -> Self {
        Self::new(words, self.modules)
    }

    /// The ids of the groups that can go.
    pub(super) fn removable(&self) -> impl Iterator<Item = usize> {
        let groups = self.groups.iter().filter(|group| group.can_go);
        groups.map(|group| group.id)
    }

    pub(super) fn without(&self, is_removed: impl Fn(usize) -> bool) -> Self {
        let kept = self.groups.iter().filter(|group| !is_removed(group.id));
        Self {
            groups: kept.cloned().collect(),
            modules: self.modules,
        }
    }
}

fn names_tool_file(word: &OsString) -> bool {
    let word = word.to_string_lossy();
    word.contains(TOOL_INPUT) || word.contains(TOOL_OUTPUT)
}

/// A lone `-` and a negative number are values.
fn is_flag(word: &OsStr) -> bool {
    let is_number = word.to_str().is_some_and(|text| {
        text.ends_with(|last: char| last.is_ascii_digit()) && text.parse::<f64>().is_ok()
    });
    word.len() > 1 && word.as_encoded_bytes().starts_with(b"-") && !is_number
}

fn is_bare_placeholder(word: &OsStr, modules: usize) -> bool {
    match modules_named_in(word, modules)[..] {
        [index] => word == "{}" || *word == *format!("{{{}}}", index + 1),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn grouped(line: &str, modules: usize) -> String {
        let words = Vec::from_iter(line.split(' ').map(OsString::from));
        let show = |group: &Group| {
            let words = group.words.join(OsStr::new(" "));
            format!(
                "[{}]{}",
                words.display(),
                if group.can_go { "" } else { "*" }
            )
        };
        Vec::from_iter(Arguments::new(&words, modules).groups.iter().map(show)).join(" ")
    }

    #[test]
    fn a_flag_goes_with_its_value_and_the_modules_keep_their_places() {
        for (line, modules, expected) in [
            (
                "vulkan compile --device 1 --robust {} --level=2 out.txt",
                1,
                "[vulkan]* [compile]* [--device 1] [--robust] [{}]* [--level=2] [out.txt]",
            ),
            (
                "--bias -1.5 -o - --rename a b",
                1,
                "[--bias -1.5] [-o -] [--rename a b]",
            ),
            ("-o {}.out {} {}.log", 1, "[-o {}.out] [{}]* [{}.log]"),
            ("--in={} -c cat<{2} -v", 2, "[--in={}]* [-c cat<{2}]* [-v]"),
            ("{} --with {2} -- x", 2, "[{}]* [--with] [{2}]* [--]* [x]"),
            ("-e {2}", 1, "[-e {2}]"),
            (
                "run -O {in} -o {out} -v",
                1,
                "[run]* [-O] [{in}]* [-o {out}]* [-v]",
            ),
        ] {
            assert_eq!(grouped(line, modules), expected);
        }
    }
}
