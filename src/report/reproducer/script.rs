//! What a reproduce script does, in no shell yet.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::tools::Settings;

/// A script runs the command on copies, which a tool may spoil, and ends as the command does.
pub struct Script<'a> {
    pub modules: &'a [String],
    pub has_companions: bool,
    /// The copies in which the script has to fill in variables.
    pub templates: Vec<&'a std::path::Path>,
    pub settings: Settings,
    /// The variables that were set, but that the report does not record.
    pub unrecorded: &'a [String],
    /// So many levels above the script's folder is the one in which the command ran, if it is there.
    pub levels_to_working_folder: Option<usize>,
    /// Whether the command or a copy needs that folder.
    pub needs_working_folder: bool,
    /// A file that was not copied. The command runs in that folder if the file is there.
    pub missing_file: Option<Word>,
    pub words: Vec<Word>,
    pub is_shell_code: bool,
    /// What to look for on `PATH` if the first word's file is missing, as on another machine.
    pub tool_name: Option<Vec<u8>>,
    pub time_limit: Option<Duration>,
}

/// The variable for the folder in which the command ran.
pub const WORKING_FOLDER: &str = "COMMAND_DIR";
pub const SHADER_FOLDER: &str = "SHADER_DIR";
pub const SHADER_STEM: &str = "SHADER_STEM";

pub type Word = Vec<Piece>;

pub enum Piece {
    Text(Vec<u8>),
    /// The script's scratch folder.
    Scratch,
    /// The folder that is so many levels above the script's.
    Above(usize),
    /// The folder in which the command ran.
    WorkingFolder,
    /// What the reader has to give in this variable, since it is private.
    Variable(String),
    /// The same for the input's stem, but any will do for a file that the command writes.
    ShaderStem,
}

impl Script<'_> {
    /// The variables without which the command cannot run. A tool is also looked for on `PATH`.
    pub fn required_variables(&self) -> BTreeSet<&String> {
        let mut variables = BTreeSet::new();
        for piece in self.words[usize::from(self.tool_name.is_some())..]
            .iter()
            .flatten()
        {
            if let Piece::Variable(name) = piece {
                variables.insert(name);
            }
        }
        variables
    }
}
