//! Finds the values in a command or a file that are not fit for a report.
//!
//! In a command, each `NAME=value` is one, unless the variable is known to steer a driver. A tool's
//! options cannot be listed like that, so there, and in files, the name has to tell: `--token x`,
//! `password = "x"`. Addresses tell by their form or their place: a URL, `user@host`, `ssh host`.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use crate::report::scripts::{Kind, without_comments};
use crate::report::settings;
use crate::report::shell_code::{commands, from_program, last_name, unquoted};

/// Of a name in the form of [`variable_name`].
static CREDENTIAL: LazyLock<Regex> = LazyLock::new(|| {
    let anywhere = "PASSW(?:OR)?D|PASSPHRASE|SECRET|CREDENTIAL|LICEN[CS]E|APIKEY|AUTHORIZATION";
    let at_end = "(?:^|_)(?:AUTH|COOKIE|KEY|PW)|_PASS|_PWD|TOKEN";
    Regex::new(&format!("{anywhere}|(?:{at_end})(?:_?FILE|_PATH|_ID)?$")).unwrap()
});
static IDENTITY: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new("(?:^|_)(?:ACCOUNT|EMAIL|HOST|HOSTNAME|LOGIN|SERIAL|SERVER|USER|USERNAME)$").unwrap()
});
/// A value that gives nothing away.
static TRIVIAL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:.?|[0-9.,-]{1,5}|(?i:true|false|on|off|yes|no|none|null|localhost))$").unwrap()
});
/// A value that is worked out when the command runs.
static COMPUTED: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^[$%`]").unwrap());
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\{[a-z0-9]*\}").unwrap());
static ASSIGNMENT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?s)^(-{0,2}[A-Za-z_][A-Za-z0-9_.-]*)=(.*)$").unwrap());
/// A setting of a file: `name=value`, `name = "value"` or `"name": "value"`.
static SETTING: LazyLock<Regex> = LazyLock::new(|| {
    let value = r#"("[^"\n]*"|'[^'\n]*'|[^\s"',;]+)"#;
    Regex::new(&format!(
        r#"([A-Za-z_][A-Za-z0-9_.-]*)["'\]]*[ \t]*[=:][ \t]*{value}"#
    ))
    .unwrap()
});
static NAME: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?:</|-{0,2})[A-Za-z_][A-Za-z0-9_.-]*").unwrap());
/// What leads from a name to its value, in the many languages that have one: `": `, `: str = `,
/// `:-`, `", `, `" value=`, `>`, or the end of a line.
static VALUE_AFTER_NAME: LazyLock<Regex> = LazyLock::new(|| {
    let lead = r#"(?<default>:[-=])|:[ \t]*\w+[ \t]+=|["']\s+value=|["']\s*,|["'\]]*[ \t]*[=:>]|(?<line>\r?\n)"#;
    let value = r#"(?<quoted>"[^"\n]*"|'[^'\n]*')|(?<bare>[^\s"'<>,;{}()\[\]]+)"#;
    Regex::new(&format!(r"^(?:{lead})\s*(?:{value})")).unwrap()
});
static URL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"[a-z][a-z0-9+]*://(?:([^\s/@"']+)@)?([A-Za-z0-9.-]+)[^\s"'<>$)]*"#).unwrap()
});
/// As ssh and licence servers take it, or an address for mail.
static AT_HOST: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"[A-Za-z0-9_][A-Za-z0-9_.+-]*@([A-Za-z0-9][A-Za-z0-9.-]*[A-Za-z0-9])").unwrap()
});
static BEARER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\b(?:Bearer|: Basic) ([A-Za-z0-9._~+/=-]{6,})").unwrap());

/// The options of ssh that take a value.
const SSH_OPTIONS: &str = "BbcDEeFIiJLlmOopQRSWw";

pub struct Secret {
    /// What a report calls it.
    pub variable: String,
    pub value: String,
    /// Whether it is private only as this variable's value, being too common a word elsewhere.
    pub is_common: bool,
}

#[derive(Default)]
pub struct Secrets(pub Vec<Secret>);

/// Where words come from.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Command,
    /// Most variables of a script are its own.
    Script,
}

impl Secrets {
    /// `is_code` says whether the first word is shell code.
    pub fn in_command(words: &[String], is_code: bool) -> Self {
        let mut secrets = Self::default();
        if is_code {
            secrets.search_code(&words[0], Place::Command);
        }
        let arguments = words[usize::from(is_code)..].iter();
        let arguments = Vec::from_iter(arguments.map(|word| format!("'{word}'")));
        secrets.search_words(&arguments, Place::Command);
        secrets.search_addresses(&words.join(" "));
        for word in words {
            secrets.search_credentials(word, Kind::Data);
        }
        secrets
    }

    /// In a file that the report copies.
    pub fn in_copy(text: &str, kind: Kind) -> Self {
        let mut secrets = Self::default();
        if kind == Kind::ShellScript {
            secrets.search_code(text, Place::Script);
            secrets.search_addresses(&without_comments(text));
        }
        for setting in SETTING.captures_iter(text) {
            let (name, value) = (&setting[1], unquoted(&setting[2]));
            // In a script, what has no quotes may be an expression.
            let is_literal = kind == Kind::Data || value != &setting[2];
            if is_literal && is_private_name(name) {
                secrets.add(name, value);
            }
        }
        secrets.search_credentials(text, kind);
        for url in URL.captures_iter(text).filter(|url| url.get(1).is_some()) {
            secrets.search_addresses(&url[0]);
        }
        secrets
    }

    /// In a file that stays out of the report, but that the test may print.
    pub fn in_left_out(text: &str) -> Self {
        let mut secrets = Self::in_copy(text, Kind::Data);
        for setting in SETTING.captures_iter(text) {
            let value = unquoted(&setting[2]);
            if is_distinctive(value) && which::which(value).is_err() {
                secrets.add(&setting[1], value);
            }
        }
        if let [only] = Vec::from_iter(text.split_whitespace())[..]
            && is_distinctive(only)
            && !only.contains('=')
        {
            secrets.add("SECRET", only);
        }
        secrets
    }

    pub fn add(&mut self, name: &str, value: &str) {
        if !COMPUTED.is_match(value) {
            self.add_literal(name, value);
        }
    }

    /// In single quotes, `$ecret` is no variable.
    fn add_from_word(&mut self, name: &str, value: &str, word: &str) {
        if word.ends_with('\'') && !value.contains(' ') {
            self.add_literal(name, value);
        } else {
            self.add(name, value);
        }
    }

    fn add_literal(&mut self, name: &str, value: &str) {
        if !TRIVIAL.is_match(value) && !PLACEHOLDER.is_match(value) {
            self.0.push(Secret {
                variable: variable_name(name),
                value: value.into(),
                is_common: !is_private_name(name) && !is_distinctive(value),
            });
        }
    }

    /// Takes whatever value follows the name of a key or a password.
    fn search_credentials(&mut self, text: &str, kind: Kind) {
        for name in NAME.find_iter(text) {
            let (rest, name) = (&text[name.end()..], name.as_str());
            let is_wanted = is_credential_name(name) && !name.starts_with("</");
            let Some(found) = VALUE_AFTER_NAME.captures(rest).filter(|_| is_wanted) else {
                continue;
            };
            // Only an option has its value on the next line with no sign between.
            if found.name("line").is_some() && !name.starts_with('-') {
                continue;
            }
            if let Some(quoted) = found.name("quoted") {
                self.add(name, unquoted(quoted.as_str()));
                continue;
            }
            // In a script, what has no quotes may be an expression.
            let is_literal = kind == Kind::Data || found.name("default").is_some();
            let bare = &found["bare"];
            if is_literal && !bare.starts_with('-') && !bare.ends_with(':') {
                self.add(name, bare);
            }
        }
    }

    fn search_code(&mut self, code: &str, place: Place) {
        for words in commands(code) {
            self.search_words(&words, place);
        }
    }

    fn search_words(&mut self, words: &[String], place: Place) {
        let program = words.len() - from_program(words).len();
        let mut previous = "";
        for (index, word) in words.iter().map(|word| unquoted(word)).enumerate() {
            let is_code = previous == "-c" || previous == "/c";
            if let Some(found) = ASSIGNMENT.captures(word).filter(|_| !is_code) {
                let is_macro = previous == "-D" || previous == "--define";
                let (name, value) = (&found[1], unquoted(&found[2]));
                if is_private_name(name)
                    || (place == Place::Command && !is_macro && is_unknown_variable(name, value))
                {
                    self.add_from_word(name, value, &words[index]);
                }
            }
            let is_value = !word.starts_with(['-', '<', '>']);
            let is_bare_option = previous.starts_with('-') && !previous.contains('=');
            if is_value && is_bare_option && is_private_name(previous) {
                self.add_from_word(previous, word, &words[index]);
            }
            if place == Place::Command || index == program || previous.ends_with("remote.sh") {
                self.search_login(last_name(word), &words[index + 1..]);
            }
            // It may be code for another shell. Without its quotes it is shorter, so this ends.
            if place == Place::Command && commands(word).concat() != [word] {
                self.search_code(word, place);
            }
            previous = word;
        }
    }

    /// The machine that a program logs in to, and how.
    fn search_login(&mut self, program: &str, arguments: &[String]) {
        let mut rest = arguments.iter().map(|word| unquoted(word));
        match program {
            "ssh" => {
                while let Some(word) = rest.next() {
                    match word.strip_prefix('-') {
                        None => return self.add("REMOTE_HOST", word),
                        Some("l") => self.add("REMOTE_USER", rest.next().unwrap_or_default()),
                        Some("J") => self.add("REMOTE_HOST", rest.next().unwrap_or_default()),
                        Some("i") => self.add("REMOTE_KEY", rest.next().unwrap_or_default()),
                        Some(option) if option.len() == 1 && SSH_OPTIONS.contains(option) => {
                            rest.next();
                        }
                        Some(_) => {}
                    }
                }
            }
            // `remote.sh adb SERIAL CODE` has no `-s`.
            "adb" => match Vec::from_iter(rest)[..] {
                ["shell" | "push" | "pull" | "exec-out" | "reboot", ..] => {}
                ["-s", serial, ..] => self.add("DEVICE_SERIAL", serial),
                [serial, _, ..] if !serial.starts_with('-') => self.add("DEVICE_SERIAL", serial),
                _ => {}
            },
            "sshpass" if rest.next() == Some("-p") => {
                self.add("REMOTE_PASSWORD", rest.next().unwrap_or_default());
            }
            _ => {}
        }
    }

    /// The parts are added too, since a tool may print one alone.
    fn search_addresses(&mut self, text: &str) {
        for url in URL.captures_iter(text) {
            self.add("URL", &url[0]);
            self.add("URL_HOST", &url[2]);
            for part in url.get(1).iter().flat_map(|it| it.as_str().split(':')) {
                self.add("URL_LOGIN", part);
            }
        }
        for address in AT_HOST.captures_iter(&URL.replace_all(text, "")) {
            self.add("ADDRESS", &address[0]);
            self.add("ADDRESS_HOST", &address[1]);
        }
        for token in BEARER.captures_iter(text) {
            self.add("TOKEN", &token[1]);
        }
    }
}

/// Whether a variable, an option or a file of this name holds a key or a password.
pub fn is_credential_name(name: &str) -> bool {
    CREDENTIAL.is_match(&variable_name(name))
}

fn is_private_name(name: &str) -> bool {
    is_credential_name(name) || IDENTITY.is_match(&variable_name(name))
}

/// A value that is a file is the user's data, and its path is dealt with as any other.
fn is_unknown_variable(name: &str, value: &str) -> bool {
    let is_variable = !name.contains(|it: char| it.is_lowercase() || it == '-' || it == '.');
    is_variable && !settings::is_known(name) && !value.contains('$') && !Path::new(value).exists()
}

/// Whether a text would hardly hold it by chance.
pub fn is_distinctive(value: &str) -> bool {
    value.len() >= 8 && !is_plain_word(value)
}

/// Such as `texture` and `Position`, but not `lightDir` or `light_dir`.
pub fn is_plain_word(word: &str) -> bool {
    word.chars().skip(1).all(|it| it.is_ascii_lowercase())
}

/// `API_KEY` for `apiKey`. An option gets a prefix, since the reader's own `USER` is not `--user`.
fn variable_name(name: &str) -> String {
    let mut variable = String::from(if name.starts_with('-') { "ARG_" } else { "" });
    let mut previous = ' ';
    for character in name.trim_start_matches('-').chars() {
        if previous.is_ascii_lowercase() && character.is_ascii_uppercase() {
            variable.push('_');
        }
        variable.push(match character.is_ascii_alphanumeric() {
            true => character.to_ascii_uppercase(),
            false => '_',
        });
        previous = character;
    }
    variable
}
