//! `reproduce.cmd`. A batch file runs on any Windows, whereas a PowerShell script may be forbidden.

use super::script::{Piece, SHADER_STEM, Script, WORKING_FOLDER, Word};
use crate::report::COMPANIONS;
use crate::sys::{CMD_PERCENT, quoted_for_cmd};

const START: &str = r#"@echo off
rem Runs the command on the reduced file, or on the one that you name, and exits as the command does.
rem report.md says what to expect.
setlocal DisableDelayedExpansion
set "here=%~dp0."
set "scratch=%TEMP%\reproduce-%RANDOM%-%RANDOM%"
mkdir "%scratch%"
if not exist "%scratch%" exit /b 1"#;

/// The command is in a subroutine, so that the script goes on even if that is a batch file.
const END: &str = r#"call :run
set "status=%ERRORLEVEL%"
cd /d "%TEMP%"
rmdir /s /q "%scratch%"
exit /b %status%
:run"#;

/// For shell code, `words` are `cmd.exe`, `/c` and the code.
pub fn command_line(settings: &[(String, Vec<u8>)], words: &[Word], is_shell_code: bool) -> String {
    let mut lines = Vec::new();
    for (name, value) in settings {
        lines.push(set(name, &String::from_utf8_lossy(value)));
    }
    let as_typed = |text: &[u8]| String::from_utf8_lossy(text).into_owned();
    let words = Vec::from_iter(words.iter().map(|word| joined(word, as_typed)));
    lines.push(if is_shell_code {
        words[2].to_string()
    } else {
        Vec::from_iter(words.iter().map(|word| quoted(word))).join(" ")
    });
    lines.join("\n")
}

pub fn script(plan: &Script) -> String {
    let mut lines = vec![String::from(START)];
    for name in plan.required_variables() {
        lines.push(format!(
            r#"if not defined {name} echo {name}: see report.md 1>&2& rmdir "%scratch%" & exit /b 1"#
        ));
    }
    for name in plan.unrecorded {
        lines.push(format!(
            "if not defined {name} echo {name} was set when the command failed; see report.md 1>&2"
        ));
    }
    if plan.needs_working_folder {
        let guess = match plan.levels_to_working_folder {
            Some(levels) => text_of(&vec![Piece::Above(levels)]),
            None => "%CD%".into(),
        };
        let guess = set(WORKING_FOLDER, &guess);
        lines.push(format!("if not defined {WORKING_FOLDER} {guess}"));
    }
    for (index, name) in plan.modules.iter().enumerate() {
        lines.push(format!(r#"set "module=%here%\{name}""#));
        // A batch file sees only nine arguments.
        if let given @ 1..=9 = index + 1 {
            lines.push(format!(r#"if not "%~{given}"=="" set "module=%~f{given}""#));
        }
        lines.push(format!(r#"copy /y "%module%" "%scratch%\{name}" >NUL"#));
        lines.push(format!(r#"if not exist "%scratch%\{name}" exit /b 1"#));
    }
    if plan.has_companions {
        lines.push(format!(
            r#"xcopy /e /i /q "%here%\{COMPANIONS}" "%scratch%\{COMPANIONS}" >NUL"#
        ));
        lines.push(format!(r#"cd /d "%scratch%\{COMPANIONS}""#));
    }
    let is_stem = |piece: &Piece| matches!(piece, Piece::ShaderStem);
    if plan.words.iter().flatten().any(is_stem) {
        lines.push(format!(
            "if not defined {SHADER_STEM} set {SHADER_STEM}=INPUT"
        ));
    }
    for (name, value) in &plan.settings {
        // A quote would let the rest of the value out, as code.
        lines.push(set(name, &literal(value).replace('"', "")));
    }
    if let Some(file) = plan.missing_file.as_ref().map(text_of) {
        let folder = format!("%{WORKING_FOLDER}%");
        lines.push(format!(r#"if exist "{folder}\{file}" cd /d "{folder}""#));
    }
    let mut command = Vec::from_iter(plan.words.iter().map(|word| quoted(&text_of(word))));
    // cmd.exe would take `./tool` for the command `.` with an option.
    command[0] = command[0].replace('/', "\\");
    if let Some(name) = &plan.tool_name {
        lines.push(set("tool", &text_of(&plan.words[0]).replace('/', "\\")));
        let fall_back = set("tool", &literal(name));
        lines.push(format!(r#"if not exist "%tool%" {fall_back}"#));
        command[0] = r#""%tool%""#.into();
    }
    if plan.is_shell_code {
        let code = |text: &[u8]| String::from_utf8_lossy(text).replace(CMD_PERCENT, r#""%%""#);
        command = vec![joined(&plan.words[2], code)];
    }
    if let Some(limit) = plan.time_limit {
        let seconds = limit.as_secs_f64();
        lines.push(format!(
            "echo The bug is a hang. Press Ctrl-C after {seconds} seconds."
        ));
    }
    lines.extend([END.into(), command.join(" "), String::new()]);
    if !lines.iter().all(|line| line.is_ascii()) {
        lines[0] = START.replacen('\n', "\nchcp 65001 >NUL\n", 1);
    }
    lines.join("\n").replace('\n', "\r\n")
}

fn set(name: &str, value: &str) -> String {
    format!(r#"set "{name}={value}""#)
}

/// What stands for the word between quotes.
fn text_of(word: &Word) -> String {
    joined(word, literal)
}

fn joined(word: &Word, write_text: impl Fn(&[u8]) -> String) -> String {
    let code = |piece: &Piece| match piece {
        Piece::Text(text) => write_text(text),
        Piece::Scratch => "%scratch%".into(),
        Piece::Above(levels) => format!("%here%{}", r"\..".repeat(*levels)),
        Piece::WorkingFolder => format!("%{WORKING_FOLDER}%"),
        Piece::Variable(name) => format!("%{name}%"),
        Piece::ShaderStem => format!("%{SHADER_STEM}%"),
    };
    word.iter().map(code).collect()
}

/// A batch file has no way to write a line break in a word.
fn literal(text: &[u8]) -> String {
    String::from_utf8_lossy(text)
        .replace('%', "%%")
        .replace(['\r', '\n'], " ")
}

fn quoted(word: &str) -> String {
    let is_plain =
        |character: char| character.is_ascii_alphanumeric() || r"-_.:/\+".contains(character);
    if !word.is_empty() && word.chars().all(is_plain) {
        return word.into();
    }
    quoted_for_cmd(word)
}
