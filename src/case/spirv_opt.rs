//! Spells out spirv-opt's `-O` and `-Os` as passes, so that those can go one by one. The lists
//! change between releases, so they are taken from the help text of the user's own spirv-opt.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use super::Arguments;
use crate::tools::{Cancel, output_of};

const LEVELS: [&str; 2] = ["-O", "-Os"];

impl Arguments {
    /// `None` if the command is not spirv-opt, or has nothing that can be spelled out. `program` is
    /// its first word; spirv-opt may also come later, behind a wrapper such as `timeout`.
    pub fn spelled_out(&self, program: &OsStr, cancel: &Cancel) -> Option<Self> {
        let words = self.words();
        let level_of = |word: &OsString| LEVELS.into_iter().find(|&level| word == level);
        words.iter().find_map(level_of)?;
        let mut all = std::iter::once(program).chain(words.iter().map(OsString::as_os_str));
        let help = output_of(all.find(|word| is_spirv_opt(word))?, &["--help"], cancel)?;
        let mut spelled = Vec::new();
        for word in self.words() {
            match level_of(&word) {
                Some(level) => spelled.extend(passes_of(level, &help)?),
                None => spelled.push(word),
            }
        }
        Some(self.with_words(&spelled))
    }
}

fn is_spirv_opt(word: &OsStr) -> bool {
    let name = Path::new(word).file_name().unwrap_or_default();
    name.to_string_lossy().starts_with("spirv-opt")
}

/// The help text has the flag on a line of its own, some prose, and then a pass on each line.
fn passes_of(level: &str, help: &str) -> Option<Vec<OsString>> {
    let is_pass = |line: &&str| !line.is_empty() && !line.starts_with('-') && !line.contains(' ');
    let lines = help.lines().map(str::trim).skip_while(|&it| it != level);
    let list = lines.skip_while(|line| !line.ends_with("names:")).skip(1);
    let passes = list.skip_while(|line| line.is_empty()).take_while(is_pass);
    let flags = Vec::from_iter(passes.map(|pass| OsString::from(format!("--{pass}"))));
    (!flags.is_empty()).then_some(flags)
}
