//! What a reproduce script does, in no shell yet.

use std::time::Duration;

/// A script runs the command on copies, which a tool may spoil, and ends as the command does.
pub struct Script<'a> {
    pub modules: &'a [String],
    pub has_companions: bool,
    pub settings: Vec<(String, Word)>,
    /// Where to run if that exists, since the command names something there that was not copied.
    pub working_folder: Option<Word>,
    pub words: Vec<Word>,
    pub is_shell_code: bool,
    /// What to look for on `PATH` if the first word's file is missing, as on another machine.
    pub tool_name: Option<Vec<u8>>,
    pub time_limit: Option<Duration>,
}

pub type Word = Vec<Piece>;

pub enum Piece {
    Text(Vec<u8>),
    /// The script's scratch folder.
    Scratch,
    /// The folder that is so many levels above the script's.
    Above(usize),
    /// What the reader has to give in `SHADER_DIR` and `SHADER_STEM`, since it is private.
    ShaderFolder,
    ShaderStem,
}
