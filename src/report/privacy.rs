//! Keeps the input's name and path out of a scrubbed report.

use std::io;
use std::path::{Path, PathBuf};

use regex::bytes::{Captures, Regex};

#[derive(Default)]
pub struct Privacy {
    /// Each way to write a private path, longest first, with the folder that it is, if it is one.
    forms: Vec<(Regex, Option<PathBuf>)>,
}

impl Privacy {
    /// With no input, nothing is private.
    pub fn new(input: Option<&Path>) -> io::Result<Self> {
        let Some(input) = input.filter(|&input| input != "-") else { return Ok(Self::default()) };
        let (real, working) = (input.canonicalize()?, std::env::current_dir()?);
        let paths = [real.clone(), std::path::absolute(input)?, input.into()];
        let mut forms: Vec<(&Path, Option<PathBuf>)> = Vec::new();
        for path in &paths {
            forms.extend(path.file_name().map(|name| (Path::new(name), None)));
            forms.extend(path.parent().and_then(|folder| Some((folder, Some(folder.canonicalize().ok()?)))));
        }
        forms.extend(real.starts_with(&working).then(|| (working.as_path(), Some(working.clone()))));
        forms.retain(|(form, _)| form.file_name().is_some());
        forms.sort_by_key(|(form, folder)| (folder.is_none(), std::cmp::Reverse(form.as_os_str().len())));
        let compile = |(form, folder): (&Path, Option<PathBuf>)| {
            // A path is no part of a longer name, and a folder's does not start in the middle of another.
            let before = if folder.is_some() { r"(^|[^\w./-])(?:\./)?" } else { r"(^|[^\w.-])" };
            let after = if folder.is_some() && form.is_relative() { "(/)" } else { r"($|[^\w-])" };
            let form = regex::escape(form.to_string_lossy().trim_start_matches("./"));
            (Regex::new(&format!("{before}{form}{after}")).expect("the path is escaped"), folder)
        };
        Ok(Self { forms: forms.into_iter().map(compile).collect() })
    }

    pub fn hide(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.replace(text.as_bytes(), |_| b"FOLDER".into())).into_owned()
    }

    /// The text with `stand_in` for each private folder, and with no name of the input.
    pub fn replace(&self, text: &[u8], stand_in: impl Fn(&Path) -> Vec<u8>) -> Vec<u8> {
        self.forms.iter().fold(text.to_vec(), |text, (form, folder)| {
            let new = folder.as_deref().map_or(b"INPUT".into(), &stand_in);
            form.replace_all(&text, |found: &Captures| [&found[1], &new, &found[2]].concat()).into_owned()
        })
    }
}
