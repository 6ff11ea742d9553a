//! What a report has left out, by name, for its page and for the log.

use super::companions::Companions;
use super::folder::COMPANIONS;
use super::markdown::captioned;
use super::privacy::Privacy;
use super::settings::Recorded;

pub struct Omissions<'a> {
    pub companions: &'a Companions,
    pub recorded: &'a Recorded,
    /// The variables that stand for something private, each with its meaning.
    pub stand_ins: Vec<(String, &'static str)>,
    pub privacy: &'a Privacy,
}

impl Omissions<'_> {
    /// The page's paragraphs on what the reader has to supply.
    pub fn markdown(&self) -> Vec<String> {
        let mut parts = Vec::new();
        let files = self.companions.not_copied();
        if !files.is_empty() {
            let caption = format!(
                "It names these, which are not here. Put any that it needs in `{COMPANIONS}/`, \
                 in the same place relative to the scripts:"
            );
            parts.push(captioned(&caption, &self.privacy.hide(&files)));
        }
        let variables = self.variables();
        if !variables.is_empty() {
            let caption = "The values of these variables are not here, since they may be private. \
                           Set any that it needs:";
            let line = |(name, meaning): &(&str, &str)| format!("{name}: {meaning}\n");
            parts.push(captioned(
                caption,
                &String::from_iter(variables.iter().map(line)),
            ));
        }
        parts
    }

    /// The same for the user, who is also told which folders are meant.
    pub fn warnings(&self) -> Vec<String> {
        let mut list = String::new();
        for line in self.companions.not_copied().lines() {
            list += &format!("\n    {line}");
        }
        for (name, meaning) in self.variables() {
            list += &format!("\n    {name}: {meaning}");
            if let Some(folder) = self.privacy.folder_of(name) {
                list += &format!(" ({folder})");
            }
        }
        if list.is_empty() {
            return Vec::new();
        }
        vec![format!(
            "the report leaves these out, for its reader to supply:{list}"
        )]
    }

    fn variables(&self) -> Vec<(&str, &str)> {
        let mut variables = Vec::new();
        for (name, meaning) in &self.stand_ins {
            variables.push((name.as_str(), *meaning));
        }
        for name in &self.recorded.left_out {
            let meaning = match self.recorded.settings.iter().any(|(own, _)| own == name) {
                true => "it had more options than the command above shows",
                false => "it was set, and may steer the driver",
            };
            variables.push((name, meaning));
        }
        for name in self.privacy.read_variables() {
            if self.recorded.settings.iter().all(|(own, _)| own != name) {
                variables.push((name, "it was set, and the command reads it"));
            }
        }
        variables.sort_by_key(|&(name, _)| name);
        variables.dedup_by_key(|&mut (name, _)| name);
        variables
    }
}
