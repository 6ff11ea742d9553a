//! Keeps what is private out of the text of a report: keys and passwords, the names of users and
//! machines, the folders in which the user keeps things, and with `--scrub` the input.
//!
//! It first learns what is private, from the command, the environment and the files that the command
//! uses. Then it deals with two kinds of text:
//!
//! - *Code*, such as the command and its scripts, has to go on working. Each private part becomes a
//!   variable for the reader to set: `/home/me/dxc --key 5ecret` is `$FOLDER/dxc --key $ARG_KEY`.
//! - *Prose*, such as what the tool has printed, need not. So more goes from it: any folder that is
//!   not the system's, and words that code may hold by chance, such as the user's name.

mod form;
mod paths;
mod secrets;
mod shader;

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use super::scripts::{Kind, variables_in};
use super::settings::{Recorded, is_public_path};
use crate::ir::Module;
use crate::plan::Plan;
use crate::tools::{Cancel, Settings, TestCommand, is_own_program, output_of};
pub use form::Private;
use form::{Edges, Form};
pub use secrets::is_credential_name;
use secrets::{Secret, Secrets, is_distinctive, is_plain_word};
use shader::Shader;

/// Names of users and machines that are nobody's own.
const COMMON_NAMES: [&str; 12] = [
    "admin",
    "build",
    "debian",
    "fedora",
    "home",
    "linux",
    "localhost",
    "root",
    "runner",
    "test",
    "ubuntu",
    "user",
];

/// Variables that every reader has, or that spvmin sets.
const USUAL_VARIABLES: [&str; 14] = [
    "ERRORLEVEL",
    "HOME",
    "IFS",
    "LANG",
    "OLDPWD",
    "PATH",
    "PWD",
    "SHELL",
    "SPVMIN_TIMEOUT",
    "TEMP",
    "TERM",
    "TMP",
    "TMPDIR",
    "_",
];

/// The names of the user and of this machine, each with what a report calls it.
static IDENTITY: LazyLock<Vec<(&str, String)>> = LazyLock::new(|| {
    let mut names = Vec::new();
    for variable in ["USER", "LOGNAME", "USERNAME"] {
        names.extend(std::env::var(variable).map(|name| ("USER", name)));
    }
    let home = std::env::home_dir().unwrap_or_default();
    names.extend(
        home.file_name()
            .map(|it| ("USER", it.display().to_string())),
    );
    let mut hosts = Vec::from_iter(["HOSTNAME", "COMPUTERNAME"].iter().flat_map(std::env::var));
    hosts.extend(output_of("uname".as_ref(), &["-n"], &Cancel::default()));
    for host in &hosts {
        let short = host.split('.').next().unwrap_or_default();
        names.extend([host, short].map(|name| ("HOSTNAME", name.trim().to_owned())));
    }
    names.retain(|(_, name)| name.len() > 2 && !COMMON_NAMES.contains(&&**name));
    names
});

#[derive(Default)]
pub struct Privacy {
    /// What goes from code and from prose.
    forms: Vec<Form>,
    /// What goes only from prose.
    prose_forms: Vec<Form>,
    /// What each variable of the report stands for.
    values: BTreeMap<String, String>,
    /// Those of the variables that stand for folders.
    folders: BTreeSet<String>,
    /// The variables of the environment that the command or its scripts read.
    read_variables: BTreeSet<String>,
    /// The working folder, if paths from there are fit to show. Those from home name projects.
    project: Option<PathBuf>,
    /// Only with `--scrub`.
    shader: Option<Shader>,
}

pub enum Part<'a> {
    Text(&'a [u8]),
    Private(&'a Private),
}

impl Privacy {
    /// `settings` are all those of the driver.
    pub fn new(plan: &Plan, settings: &Settings) -> Self {
        let mut privacy = Self::without_plan(settings);
        // With `--reduce-args`, a value may outlast the option that tells what it is.
        privacy.learn_command(&plan.test.command(None, plan.run.as_ref()));
        if let Some(tool) = plan.test.users_command() {
            privacy.learn_command(tool);
        }
        let limits = &plan.limits;
        let codes = [&limits.remote, &limits.health, &limits.reset];
        for code in codes.into_iter().flatten() {
            let code = [code.to_string_lossy().into_owned()];
            let mut secrets = Secrets::in_command(&code, true);
            secrets.add("COMMAND", &code[0]);
            privacy.learn_for_prose(secrets);
        }
        privacy
    }

    /// It knows only what the environment tells.
    fn without_plan(settings: &Settings) -> Self {
        let mut privacy = Self::default();
        privacy.learn_own_folders();
        let mut unrecorded = Secrets::default();
        let left_out = Recorded::of(settings).left_out;
        for (name, value) in settings.iter().filter(|(name, _)| left_out.contains(name)) {
            let value = String::from_utf8_lossy(value);
            unrecorded.add(name, &value);
            // A tool may print only one of several options or paths.
            for option in value.split([':', ';', ',', ' ']) {
                let part = option.rsplit('=').next().unwrap_or_default();
                if part.len() >= 6 && !is_plain_word(part) {
                    let form = Form::of_value(part, Edges::Word, Private::Variable(name.clone()));
                    privacy.prose_forms.extend(form);
                }
            }
        }
        privacy.learn_for_prose(unrecorded);
        // The user's shell may have put one of these in the command.
        let mut credentials = Secrets::default();
        for (name, value) in std::env::vars_os() {
            let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
            if is_credential_name(&name) && value.len() >= 6 {
                credentials.add(&name, &value);
            }
        }
        privacy.learn(credentials);
        for (variable, name) in IDENTITY.iter() {
            let private = Private::Variable(variable.to_string());
            privacy
                .prose_forms
                .extend(Form::of_value(name, Edges::Word, private));
        }
        privacy
    }

    /// For `--scrub`. `published` are the modules that the report holds.
    pub fn learn_inputs(
        &mut self,
        inputs: &[PathBuf],
        originals: &[Module],
        published: &[Module],
        command: &TestCommand,
    ) -> io::Result<()> {
        let shader = Shader::new(inputs, originals, published)?;
        for name in shader.names_in(&command.words_as_text().join(" ")) {
            if !is_plain_word(&name) {
                let private = self.variable_for("SHADER_NAME", &name);
                self.forms
                    .extend(Form::of_value(&name, Edges::Word, private));
            }
        }
        self.shader = Some(shader);
        Ok(())
    }

    /// From a text file that the report copies.
    pub fn learn_copy(&mut self, text: &str, kind: Kind) {
        self.learn(Secrets::in_copy(text, kind));
        self.learn_folders_in(text);
        if kind != Kind::Data {
            self.learn_variables_in(text);
        }
    }

    /// From a text file that stays out of the report. The test may print what that holds.
    pub fn learn_left_out(&mut self, text: &str) {
        self.learn_for_prose(Secrets::in_left_out(text));
        if let Some(shader) = &mut self.shader {
            shader.add_source(text);
        }
    }

    /// From a word that may be a path, even one with spaces.
    pub fn learn_path(&mut self, path: &str) {
        let is_real = |folder: &&str| Path::new(folder).is_absolute() && Path::new(folder).is_dir();
        if let Some(folder) = paths::private_folder_of(path).filter(is_real) {
            self.learn_folder(folder);
        }
    }

    /// Whether a file must stay out of a scrubbed report: it is no text, or it mentions the input.
    pub fn withholds(&self, path: &Path, contents: &[u8]) -> bool {
        self.shader.as_ref().is_some_and(|shader| {
            contents.contains(&0)
                || shader.is_mentioned_in(contents)
                || shader.is_mentioned_in(path.as_os_str().as_encoded_bytes())
        })
    }

    /// Whether this is a private value, as the file after `--license` is.
    pub fn is_secret(&self, word: &Path) -> bool {
        let mut secrets = self.values.iter();
        secrets.any(|(name, value)| word == Path::new(value) && is_credential_name(name))
    }

    /// The plain words in a text that are also names in the input.
    pub fn names_left_in(&self, text: &str) -> BTreeSet<String> {
        let shader = self.shader.as_ref();
        shader.map(|it| it.names_in(text)).unwrap_or_default()
    }

    pub fn read_variables(&self) -> &BTreeSet<String> {
        &self.read_variables
    }

    /// The folder for which a variable stands, if it stands for one.
    pub fn folder_of(&self, variable: &str) -> Option<&String> {
        self.values.get(self.folders.get(variable)?)
    }

    /// Code, cut into what is private and what is not.
    pub fn parts<'a>(&'a self, code: &'a [u8]) -> Vec<Part<'a>> {
        cut(code, self.code_forms())
    }

    /// One word of code for a person to read, with all that is private by its name.
    pub fn hide_in_code(&self, code: &str) -> String {
        in_words(&self.parts(code.as_bytes()))
    }

    /// Prose without what is private.
    pub fn hide(&self, prose: &str) -> String {
        let mut text = prose.to_owned();
        if let Some(shader) = &self.shader {
            text = shader.hide_source(&text);
        }
        let forms = self.code_forms().chain(&self.prose_forms);
        text = in_words(&cut(text.as_bytes(), forms));
        for place in paths::private_folders_in(&text).into_iter().rev() {
            text.replace_range(place, "...");
        }
        match &self.shader {
            Some(shader) => shader.hide_names(&text),
            None => text,
        }
    }

    fn code_forms(&self) -> impl Iterator<Item = &Form> {
        let of_input = self.shader.iter().flat_map(|shader| &shader.paths);
        of_input.chain(&self.forms)
    }

    fn learn_own_folders(&mut self) {
        let home = std::env::home_dir().unwrap_or_default();
        let working = std::env::current_dir().unwrap_or_default();
        if home.file_name().is_some() {
            let private = Private::Variable("HOME".into());
            self.forms
                .extend(Form::of_path(&home, Edges::Folder, private));
        }
        if home.starts_with(&working) || !paths::is_private_folder(&working) {
            return;
        }
        // The shell may know it by the name of a link.
        let by_link = std::env::var_os("PWD").map(PathBuf::from);
        let by_link = by_link.filter(|it| dunce::canonicalize(it).is_ok_and(|it| it == working));
        for folder in by_link.iter().chain([&working]) {
            let form = Form::of_path(folder, Edges::Folder, Private::WorkingFolder);
            self.forms.extend(form);
        }
        self.project = Some(working);
    }

    fn learn_command(&mut self, command: &TestCommand) {
        let words = command.words_as_text();
        self.learn(Secrets::in_command(&words, command.program().is_none()));
        for word in &words {
            let path = Path::new(word);
            if path.is_absolute() && is_own_program(path) && !is_public_path(path) {
                let private = Private::Variable("SPVMIN".into());
                self.forms
                    .extend(Form::of_path(path, Edges::Folder, private));
                continue;
            }
            self.learn_path(word);
            if let Some((_, value)) = word.split_once('=') {
                self.learn_path(value);
            }
            self.learn_folders_in(word);
            self.learn_variables_in(word);
        }
    }

    fn learn_folders_in(&mut self, code: &str) {
        for place in paths::private_folders_in(code) {
            // What follows a variable is not known until the code runs.
            let folder = code[place].split("/$").next().unwrap_or_default();
            if paths::is_on_this_machine(folder) && paths::is_private_folder(Path::new(folder)) {
                self.learn_folder(folder);
            }
        }
    }

    fn learn_folder(&mut self, folder: &str) {
        let path = Path::new(folder);
        let is_in_project = self.project.as_ref().is_some_and(|it| path.starts_with(it));
        if is_in_project || std::env::home_dir().is_some_and(|home| home == path) {
            return;
        }
        let private = self.variable_for("FOLDER", folder);
        if let Private::Variable(name) = &private
            && self.folders.insert(name.clone())
        {
            self.forms
                .extend(Form::of_path(path, Edges::Folder, private));
        }
    }

    fn learn_variables_in(&mut self, code: &str) {
        let mut secrets = Secrets::default();
        for name in variables_in(code) {
            if let Some(value) = std::env::var_os(&name)
                && !USUAL_VARIABLES.contains(&&*name)
            {
                if which::which(&value).is_err() {
                    secrets.add(&name, &value.to_string_lossy());
                }
                self.read_variables.insert(name);
            }
        }
        self.learn_for_prose(secrets);
    }

    fn learn(&mut self, secrets: Secrets) {
        for secret in secrets.0 {
            let private = self.variable_for(&secret.variable, &secret.value);
            self.forms.extend(form_of(&secret, private));
        }
    }

    fn learn_for_prose(&mut self, secrets: Secrets) {
        for secret in secrets.0 {
            let private = Private::Variable(secret.variable.clone());
            self.prose_forms.extend(form_of(&secret, private));
        }
    }

    /// The variable of this name, or `NAME_2` and so on if that stands for something else.
    fn variable_for(&mut self, name: &str, value: &str) -> Private {
        let mut variable = name.to_owned();
        let mut number = 1;
        while self.values.get(&variable).is_some_and(|it| it != value) {
            number += 1;
            variable = format!("{name}_{number}");
        }
        self.values.insert(variable.clone(), value.into());
        Private::Variable(variable)
    }
}

fn form_of(secret: &Secret, private: Private) -> Option<Form> {
    if secret.is_common {
        Form::of_assignment(&secret.variable, &secret.value, private)
    } else if is_distinctive(&secret.value) {
        Form::of_value(&secret.value, Edges::Any, private)
    } else {
        Form::of_value(&secret.value, Edges::Word, private)
    }
}

/// Of forms that overlap, the one that starts first counts, and then the longest.
fn cut<'a>(text: &'a [u8], forms: impl Iterator<Item = &'a Form>) -> Vec<Part<'a>> {
    let mut found: Vec<(Range<usize>, &Private)> = Vec::new();
    for form in forms {
        let places = form.places_in(text).into_iter();
        found.extend(places.map(|place| (place, &form.private)));
    }
    found.sort_by_key(|(place, _)| (place.start, std::cmp::Reverse(place.end)));
    let (mut parts, mut done) = (Vec::new(), 0);
    for (place, private) in found {
        if place.start > done {
            parts.push(Part::Text(&text[done..place.start]));
        }
        if place.end > done {
            parts.push(Part::Private(private));
            done = place.end;
        }
    }
    if done < text.len() || text.is_empty() {
        parts.push(Part::Text(&text[done..]));
    }
    parts
}

fn in_words(parts: &[Part]) -> String {
    let mut text = String::new();
    for part in parts {
        match part {
            Part::Text(bytes) => text += &String::from_utf8_lossy(bytes),
            Part::Private(Private::Variable(name)) => text += &format!("${name}"),
            Part::Private(Private::WorkingFolder) => text += ".",
            Part::Private(Private::InputFolder(_)) => text += "$SHADER_DIR",
            Part::Private(Private::InputName | Private::InputStem) => text += "INPUT",
        }
    }
    text
}
