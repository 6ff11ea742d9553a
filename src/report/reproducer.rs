//! The command as shell text, in which every argument stays the one word that it was.

use std::io;
use std::path::Path;

use super::COMPANIONS;
use super::companions::Companions;
use super::privacy::{Privacy, Private};
use crate::oracle::{End, TestCommand};

/// Stands for the script's scratch folder until the words are quoted.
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
pub fn command_line(command: &TestCommand, modules: &[String]) -> String {
    let settings = settings()
        .into_iter()
        .map(|(name, value)| [name.into_bytes(), quoted(&value)].join(&b'='));
    let words: Vec<Vec<u8>> = settings
        .chain(words(command, "", modules).iter().map(|word| quoted(word)))
        .collect();
    String::from_utf8_lossy(&words.join(&b' ')).into_owned()
}

/// A script for `folder` that ends as the command does. It runs on copies, which a tool may spoil.
pub fn script(
    command: &TestCommand,
    modules: &[String],
    end: End,
    companions: &Companions,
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
# Runs the command on the reduced file, or on the one that you name, and exits as the command does.
# report.md says what to expect.
here=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd -P) || exit
scratch=$(mktemp -d) || exit
trap 'rm -rf "$scratch"' EXIT"#,
    )];
    for (index, name) in modules.iter().enumerate() {
        let given = index + 1;
        lines.push(
            format!(r#"cp -- "${{{given}:-$here/{name}}}" "$scratch/{name}" || exit"#).into_bytes(),
        );
    }
    if companions.has_files() {
        let copy = format!(
            r#"cp -R "$here/{COMPANIONS}" "$scratch" && cd "$scratch/{COMPANIONS}" || exit"#
        );
        lines.push(copy.into_bytes());
    }
    lines.extend(
        settings()
            .into_iter()
            .map(|(name, value)| [format!("export {name}=").into_bytes(), quote(&value)].concat()),
    );
    if companions.needs_working_folder() {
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
    let words = words(command, MARKER, modules);
    let copies = format!("{MARKER}/{COMPANIONS}");
    let mut line = Vec::from_iter(
        words
            .iter()
            .map(|word| quote(&companions.relocate(word, &copies))),
    );
    // Another machine has the tool in a place of its own.
    if let Some(name) = command.compiled_program().and_then(Path::file_name)
        && words[0].contains(&b'/')
    {
        let name = quote(name.as_encoded_bytes());
        lines.push(
            [
                b"tool=",
                &line[0][..],
                b"\n[ -x \"$tool\" ] || tool=",
                &name,
            ]
            .concat(),
        );
        line[0] = b"\"$tool\"".into();
    }
    if let End::TimedOut(limit) = end {
        line.insert(0, format!("timeout {}", limit.as_secs_f64()).into_bytes());
    }
    lines.push(line.join(&b' '));
    Ok([lines.join(&b'\n'), b"\n".into()].concat())
}

/// The command's words, in which no module's name can be taken for a file's.
pub fn named_words(command: &TestCommand, modules: &[String]) -> Vec<Vec<u8>> {
    words(command, MARKER, modules)
}

/// The command's words, with the files of these names in `folder`.
fn words(command: &TestCommand, folder: &str, modules: &[String]) -> Vec<Vec<u8>> {
    let paths = modules.iter().map(|name| Path::new(folder).join(name));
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

fn quoted(word: &[u8]) -> Vec<u8> {
    shlex::bytes::try_quote(word)
        .expect("an argument holds no NUL")
        .into_owned()
}
