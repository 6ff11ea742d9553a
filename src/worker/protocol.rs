//! The messages. Each is one line of JSON behind a marker, on standard input or output, so that any
//! transport serves. All other lines are a driver's prints or a login's banner, and are no message.

use std::io::{self, Write};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::parcel::Parcel;
use crate::plan::{Driver, FilePath};
use crate::tasks::{Opening, Task};
use crate::tools::{Ran, RunLimits};

pub const MARKER: &str = "spvmin-worker: ";

/// Raised whenever a message changes, or a type in one.
const PROTOCOL: u32 = 1;

/// A host's first message is this text, in every version of spvmin.
pub fn version() -> String {
    format!("spvmin {}, protocol {PROTOCOL}", env!("CARGO_PKG_VERSION"))
}

/// What a worker says once it has tried to open its device.
pub type Opened = Result<Option<Driver>, String>;

/// Workers of one kind can stand in for each other.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Kind {
    /// `None` for a task that needs no device.
    pub opening: Option<Opening>,
    pub is_traced: bool,
}

/// One run, as a pool is asked for it.
#[derive(Serialize, Deserialize)]
pub struct Request {
    pub task: Task,
    pub kind: Kind,
    pub limits: RunLimits,
    /// In a worker that has done nothing before, and that ends afterwards.
    pub is_fresh: bool,
    /// For a task that runs a tool: the folder for that tool's files.
    pub temporary: Option<FilePath>,
}

/// To a host. Its paths are relative to a scratch folder of the host's.
#[derive(Serialize, Deserialize)]
pub enum Call {
    /// The patterns whose matches the output of a run must keep. It comes first.
    Want(Vec<String>),
    Put(String, Parcel),
    Describe(u64, Kind),
    /// Its own files are in a folder that is named after the number, which is removed afterwards.
    Run(u64, Box<Request>),
    Cancel(u64),
}

/// From a host, after its version.
#[derive(Serialize, Deserialize)]
pub enum Notice {
    /// Sent now and then, so that a long run can be told from a dead connection.
    Alive,
    Reply(u64, Box<Result<Reply, String>>),
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    Driver(Driver),
    /// With what the task has saved.
    Ran(Ran, Option<Parcel>),
}

/// In one write, and on a line of its own whatever was printed before.
pub fn send(to: &mut impl Write, message: &impl Serialize) -> io::Result<()> {
    to.write_all(format!("\n{MARKER}{}\n", serde_json::to_string(message)?).as_bytes())?;
    to.flush()
}

/// What follows the marker, if the line is a message.
pub fn message_in(line: &[u8]) -> Option<&[u8]> {
    line.strip_prefix(MARKER.as_bytes())
}

/// The next message on standard input, or `None` at its end.
pub fn receive<T: DeserializeOwned>() -> io::Result<Option<T>> {
    for line in io::BufRead::split(io::stdin().lock(), b'\n') {
        if let Some(message) = message_in(&line?) {
            return Ok(Some(serde_json::from_slice(message)?));
        }
    }
    Ok(None)
}
