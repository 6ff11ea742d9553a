//! `reproduce.sh`.

use super::script::{Piece, SHADER_STEM, Script, WORKING_FOLDER, Word};
use crate::report::COMPANIONS;

const START: &str = r#"#!/bin/sh
# Runs the command on the reduced file, or on the one that you name, and exits as the command does.
# report.md says what to expect.
here=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd -P) || exit
scratch=$(mktemp -d) || exit
trap 'rm -rf "$scratch"' EXIT"#;

const FILL_IN: &str = r#"# Gives each variable in a copy its value, if it is set.
fill_in() {
    awk '{
        while (match($0, /[$][{][A-Z0-9_]+:[?][}]/)) {
            name = substr($0, RSTART + 2, RLENGTH - 5)
            printf "%s%s", substr($0, 1, RSTART - 1), (name in ENVIRON ? ENVIRON[name] : name)
            $0 = substr($0, RSTART + RLENGTH)
        }
        print
    }' "./$1" >"$scratch/filled" && cat "$scratch/filled" >"$1" || exit
}"#;

pub fn command_line(settings: &[(String, Vec<u8>)], words: &[Word]) -> String {
    let mut line = Vec::new();
    for (name, value) in settings {
        line.push([name.as_bytes(), b"=", &quoted(value)].concat());
    }
    line.extend(words.iter().map(code_for));
    String::from_utf8_lossy(&line.join(&b' ')).into_owned()
}

pub fn script(plan: &Script) -> Vec<u8> {
    let mut lines = vec![Vec::from(START)];
    for name in plan.required_variables() {
        lines.push(format!(r#": "${{{name}:?see report.md}}""#).into());
    }
    for name in plan.unrecorded {
        let note = format!("{name} was set when the command failed; see report.md");
        lines.push(format!(r#"[ -n "${{{name}+set}}" ] || echo '{note}' >&2"#).into());
    }
    if plan.needs_working_folder {
        let guess = match plan.levels_to_working_folder {
            Some(levels) => format!("$here{}", "/..".repeat(levels)),
            None => "$PWD".into(),
        };
        lines.push(format!(r#"export {WORKING_FOLDER}="${{{WORKING_FOLDER}:-{guess}}}""#).into());
    }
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
    if !plan.templates.is_empty() {
        lines.push(FILL_IN.into());
    }
    for path in &plan.templates {
        lines.push(
            [
                b"fill_in ",
                &quoted(path.as_os_str().as_encoded_bytes())[..],
            ]
            .concat(),
        );
    }
    for (name, value) in &plan.settings {
        lines.push([b"export ", name.as_bytes(), b"=", &quoted(value)].concat());
    }
    if let Some(file) = plan.missing_file.as_ref().map(code_for) {
        let test = format!(r#"if [ -e "${WORKING_FOLDER}"/"#);
        let action = format!(r#" ]; then cd "${WORKING_FOLDER}" || exit; fi"#);
        lines.push([test.as_bytes(), &file, action.as_bytes()].concat());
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
        Piece::WorkingFolder => format!(r#""${WORKING_FOLDER}""#).into(),
        Piece::Variable(name) => format!(r#""${name}""#).into(),
        Piece::ShaderStem => format!(r#""${{{SHADER_STEM}:-INPUT}}""#).into(),
    };
    word.iter().flat_map(code).collect()
}

fn quoted(word: &[u8]) -> Vec<u8> {
    shlex::bytes::try_quote(word)
        .expect("an argument holds no NUL")
        .into_owned()
}
