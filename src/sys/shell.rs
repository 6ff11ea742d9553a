//! What every system knows about both shells, since a report has a script for each.

/// A language of shell code.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shell {
    Posix,
    Cmd,
}

impl Shell {
    /// The name under which a command throws its output away.
    pub const fn null_device(self) -> &'static str {
        match self {
            Self::Posix => "/dev/null",
            Self::Cmd => "NUL",
        }
    }
}

/// Stands for `%` in a quoted word of a command line. cmd.exe has no escape for it there, but it
/// leaves an undefined variable as it is, and none has a quote in its name.
pub const CMD_PERCENT: &str = r#""%""#;

/// The text in quotes, so that cmd.exe passes it on and a program reads it as one argument. Any `%`
/// is left to the caller, since a batch file and a command line differ there.
///
/// A quote is doubled, which keeps cmd.exe inside the quotes. So are the backslashes before one,
/// which a program would take for escapes.
pub fn quoted_for_cmd(text: &str) -> String {
    let mut quoted = String::from('"');
    let mut backslashes = 0;
    for character in text.chars() {
        if character == '"' {
            quoted += &"\\".repeat(backslashes);
            quoted.push('"');
        }
        backslashes = if character == '\\' {
            backslashes + 1
        } else {
            0
        };
        quoted.push(character);
    }
    quoted + &"\\".repeat(backslashes) + "\""
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_and_the_backslashes_before_them_are_doubled() {
        assert_eq!(quoted_for_cmd(r"C:\a b\c&d"), r#""C:\a b\c&d""#);
        assert_eq!(quoted_for_cmd(r"C:\a\"), r#""C:\a\\""#);
        assert_eq!(quoted_for_cmd(r#"a\"b" | c"#), r#""a\\""b"" | c""#);
    }
}
