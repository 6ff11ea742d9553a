//! Takes what is private out of a file that the report copies.

use std::collections::BTreeSet;

use super::script::{SHADER_FOLDER, SHADER_STEM, WORKING_FOLDER};
use crate::report::privacy::{Part, Privacy, Private};
use crate::report::scripts::Kind;
use crate::report::shell_code::open_quote;

/// Writes `${NAME:?}` for each private part, and adds the name to `variables`. A POSIX shell fills
/// that in, or else stops: an empty folder in `rm -r /home/me/old/*` would do harm. In any other file,
/// it is for the reader to fill in.
pub fn without_private_parts(
    contents: &[u8],
    kind: Kind,
    privacy: &Privacy,
    variables: &mut BTreeSet<String>,
) -> Vec<u8> {
    let mut edited = Vec::new();
    for part in privacy.parts(contents) {
        let name = match part {
            Part::Text(text) => {
                edited.extend(text);
                continue;
            }
            Part::Private(Private::Variable(name)) => name,
            Part::Private(Private::WorkingFolder) => WORKING_FOLDER,
            Part::Private(Private::InputFolder(_)) => SHADER_FOLDER,
            Part::Private(Private::InputName | Private::InputStem) => SHADER_STEM,
        };
        variables.insert(name.into());
        let code = match (kind, open_quote(&edited)) {
            (Kind::ShellScript, None) => format!(r#""${{{name}:?}}""#),
            (Kind::ShellScript, Some(b'\'')) => format!(r#"'"${{{name}:?}}"'"#),
            _ => format!("${{{name}:?}}"),
        };
        edited.extend(code.bytes());
    }
    edited
}
