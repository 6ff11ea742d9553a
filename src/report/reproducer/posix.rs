//! `reproduce.sh`.

use super::script::{Piece, Script, Word};
use crate::report::COMPANIONS;

const START: &str = r#"#!/bin/sh
# Runs the command on the reduced file, or on the one that you name, and exits as the command does.
# report.md says what to expect.
here=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd -P) || exit
scratch=$(mktemp -d) || exit
trap 'rm -rf "$scratch"' EXIT"#;

pub fn command_line(settings: &[(String, Vec<u8>)], words: &[Vec<u8>]) -> String {
    let mut line = Vec::new();
    for (name, value) in settings {
        line.push([name.as_bytes(), b"=", &quoted(value)].concat());
    }
    line.extend(words.iter().map(|word| quoted(word)));
    String::from_utf8_lossy(&line.join(&b' ')).into_owned()
}

pub fn script(plan: &Script) -> Vec<u8> {
    let mut lines = vec![Vec::from(START)];
    for (index, name) in plan.modules.iter().enumerate() {
        let given = index + 1;
        let copy = format!(r#"cp -- "${{{given}:-$here/{name}}}" "$scratch/{name}" || exit"#);
        lines.push(copy.into());
    }
    if plan.has_companions {
        let copy = format!(
            r#"cp -R "$here/{COMPANIONS}" "$scratch" && cd "$scratch/{COMPANIONS}" || exit"#
        );
        lines.push(copy.into());
    }
    for (name, value) in &plan.settings {
        lines.push([b"export ", name.as_bytes(), b"=", &code_for(value)].concat());
    }
    if let Some(folder) = plan.working_folder.as_ref().map(code_for) {
        let test = [b"if [ -d ", &folder[..], b" ]"].concat();
        lines.push([&test[..], b"; then cd ", &folder, b" || exit; fi"].concat());
    }
    let mut command = Vec::from_iter(plan.words.iter().map(code_for));
    if let Some(name) = &plan.tool_name {
        lines.push([b"tool=", &command[0][..]].concat());
        lines.push([br#"[ -x "$tool" ] || tool="#, &quoted(name)[..]].concat());
        command[0] = br#""$tool""#.into();
    }
    if let Some(limit) = plan.time_limit {
        command.insert(0, format!("timeout {}", limit.as_secs_f64()).into());
    }
    lines.push(command.join(&b' '));
    [lines.join(&b'\n'), b"\n".into()].concat()
}

fn code_for(word: &Word) -> Vec<u8> {
    let code = |piece: &Piece| match piece {
        Piece::Text(text) => quoted(text),
        Piece::Scratch => br#""$scratch""#.into(),
        Piece::Above(levels) => format!(r#""$here{}""#, "/..".repeat(*levels)).into(),
        Piece::ShaderFolder => br#""${SHADER_DIR:?}""#.into(),
        Piece::ShaderStem => br#""${SHADER_STEM:-INPUT}""#.into(),
    };
    word.iter().flat_map(code).collect()
}

fn quoted(word: &[u8]) -> Vec<u8> {
    shlex::bytes::try_quote(word)
        .expect("an argument holds no NUL")
        .into_owned()
}
