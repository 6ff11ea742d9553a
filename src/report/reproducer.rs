//! The command as shell text, in which every argument stays the one word that it was.

use std::io;
use std::path::{Path, PathBuf};

use super::privacy::{Privacy, Private};
use super::{MODULE, numbered};
use crate::oracle::{End, TestCommand};
use crate::sys;

/// Stands for the folder of the modules' copies until the words are quoted.
const MARKER: &str = "SPVMIN_MODULE_MARKER";

/// The variables that choose or steer a driver or a sanitizer, by the start of their names.
const SETTINGS: [&str; 12] = [
    "VK_",
    "MESA_",
    "RADV_",
    "ACO_",
    "NIR_",
    "LP_",
    "ANV_",
    "INTEL_DEBUG",
    "AMD_",
    "ASAN_",
    "UBSAN_",
    "MSAN_",
];

/// For a person to read, and to type in the report's folder.
pub fn command_line(command: &TestCommand, modules: usize) -> String {
    let settings = settings()
        .into_iter()
        .map(|(name, value)| [name.into_bytes(), quoted(&value)].join(&b'='));
    let words: Vec<Vec<u8>> = settings
        .chain(words(command, "", modules).iter().map(|word| quoted(word)))
        .collect();
    String::from_utf8_lossy(&words.join(&b' ')).into_owned()
}

/// A script for `folder` that ends as the command does. It runs on a copy, which a tool may spoil.
pub fn script(
    command: &TestCommand,
    modules: usize,
    end: End,
    folder: &Path,
    privacy: &Privacy,
) -> io::Result<Vec<u8>> {
    let folder = folder.canonicalize()?;
    let quote = |word: &[u8]| {
        // No argument holds a NUL, so it can fence off the shell's own expansions.
        let stand_in = |private: &Private| match private {
            Private::Folder(private) => match folder.strip_prefix(private) {
                Ok(below) => format!("\0\"$here{}\"\0", "/..".repeat(below.components().count()))
                    .into_bytes(),
                Err(_) => b"\0\"${SHADER_DIR:?}\"\0".into(),
            },
            Private::Name => b"INPUT".into(),
            Private::Stem => b"\0\"${SHADER_STEM:-INPUT}\"\0".into(),
        };
        let marker = regex::bytes::Regex::new(MARKER).expect("the marker is a word");
        let word = privacy.replace(word, stand_in);
        let word = marker.replace_all(&word, regex::bytes::NoExpand(b"\0\"$scratch\"\0"));
        let parts = word
            .split(|&byte| byte == 0)
            .enumerate()
            .filter(|(_, part)| word.is_empty() || !part.is_empty());
        parts
            .flat_map(|(index, part)| {
                if index % 2 == 0 {
                    quoted(part)
                } else {
                    part.into()
                }
            })
            .collect::<Vec<u8>>()
    };

    let mut lines = vec![Vec::from(
        r#"#!/bin/sh
# Runs the command on reduced.spv, and exits as it does. report.md says what to expect.
here=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd -P) || exit
scratch=$(mktemp -d) || exit
trap 'rm -rf "$scratch"' EXIT"#,
    )];
    for index in 0..modules {
        let name = numbered(MODULE, index);
        lines.push(format!(r#"cp "$here/{name}" "$scratch" || exit"#).into_bytes());
    }
    lines.extend(
        settings()
            .into_iter()
            .map(|(name, value)| [format!("export {name}=").into_bytes(), quote(&value)].concat()),
    );
    let mut words = words(command, MARKER, modules);
    if words.iter().any(|word| names_local_file(word)) {
        let working = quote(std::env::current_dir()?.as_os_str().as_encoded_bytes());
        lines.push(
            [
                b"if [ -d ",
                &working[..],
                b" ]; then cd ",
                &working,
                b" || exit; fi",
            ]
            .concat(),
        );
    }
    if let End::TimedOut(limit) = end {
        words.splice(
            ..0,
            [
                b"timeout".into(),
                limit.as_secs_f64().to_string().into_bytes(),
            ],
        );
    }
    lines.push(Vec::from_iter(words.iter().map(|word| quote(word))).join(&b' '));
    Ok([lines.join(&b'\n'), b"\n".into()].concat())
}

fn words(command: &TestCommand, folder: &str, modules: usize) -> Vec<Vec<u8>> {
    let paths = (0..modules).map(|index| Path::new(folder).join(numbered(MODULE, index)));
    let command = command.on(&Vec::from_iter(paths));
    [command.get_program()]
        .into_iter()
        .chain(command.get_args())
        .map(|word| word.as_encoded_bytes().into())
        .collect()
}

fn settings() -> Vec<(String, Vec<u8>)> {
    let is_setting = |name: &String| {
        SETTINGS.iter().any(|start| name.starts_with(start))
            && name
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    };
    let named = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_encoded_bytes())));
    let mut settings: Vec<_> = named.filter(|(name, _)| is_setting(name)).collect();
    settings.sort();
    settings
}

/// Whether the word, or a part of it as shell code or an option, is a path from the working folder.
fn names_local_file(word: &[u8]) -> bool {
    let parts = word
        .split(|byte| b" \t\n=<>|;&'\"".contains(byte))
        .chain([word]);
    parts
        .map(|part| PathBuf::from(sys::os_string(part.into())))
        .any(|path| path.is_relative() && path.exists())
}

fn quoted(word: &[u8]) -> Vec<u8> {
    shlex::bytes::try_quote(word)
        .expect("an argument holds no NUL")
        .into_owned()
}
