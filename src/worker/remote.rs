//! The near side of `--remote`: one connection, which all runs share.
//!
//! Every way in which it can fail is an error of the kind [`LOST_CONNECTION`], and never an ending
//! of a run. The next call then connects anew.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, BufRead, BufReader, PipeReader, Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::parcel::Parcel;
use super::protocol::{Call, Kind, Notice, Reply, Request, message_in, send, version};
use crate::ir::Map;
use crate::oracle::LOST_CONNECTION;
use crate::plan::{Driver, FilePath};
use crate::sys::{self, ProcessGroup};
use crate::tasks::Task;
use crate::tools::{Cancel, Ending, Ran, nameless_file};

/// The host speaks every second. After so long a silence the connection counts as lost.
const SILENCE: Duration = Duration::from_secs(30);

/// A run that is cancelled is waited for so long, so that it does not overlap the next.
const CANCELLING_TIME: Duration = Duration::from_secs(2);

/// For the host to end its workers and remove its files.
const CLOSING_TIME: Duration = Duration::from_secs(1);

const POLL: Duration = Duration::from_millis(10);

pub struct Remote {
    /// Shell code that starts spvmin on the other side.
    code: OsString,
    wanted: Vec<String>,
    connection: Mutex<Option<Arc<Connection>>>,
    next_number: AtomicU64,
}

struct Connection {
    /// `None` once it is closed.
    calls: Option<Sender<Call>>,
    inbox: Arc<Mutex<Inbox>>,
    /// The files that every run shares, with their names on the other side.
    sent: Mutex<Map<PathBuf, String>>,
    process: Mutex<ProcessGroup>,
    errors: File,
}

struct Inbox {
    /// Who waits for the reply to each call.
    waiting: Map<u64, Sender<Result<Reply, String>>>,
    last_heard: Instant,
    /// What the host has said of itself.
    version: Option<String>,
    /// The last line that was no message.
    noise: String,
    has_ended: bool,
}

impl Remote {
    pub fn new(code: OsString, wanted: Vec<String>) -> Self {
        Self {
            code,
            wanted,
            connection: Mutex::default(),
            next_number: AtomicU64::new(0),
        }
    }

    pub fn driver(&self, kind: Kind, cancel: &Cancel) -> io::Result<Driver> {
        let number = self.next_number.fetch_add(1, Ordering::Relaxed);
        match self
            .connection()?
            .call(number, Call::Describe(number, kind), cancel)?
        {
            Some(Reply::Driver(driver)) => Ok(driver),
            _ => Err(io::Error::other("stopped while waiting for the other side")),
        }
    }

    /// `candidate` are those of the task's files that no other run has.
    pub fn run(
        &self,
        mut request: Request,
        candidate: &[PathBuf],
        cancel: &Cancel,
    ) -> io::Result<Ran> {
        let number = self.next_number.fetch_add(1, Ordering::Relaxed);
        let connection = self.connection()?;
        let mut save = None;
        if let Task::Device(task) = &mut request.task {
            for path in task.sources_mut() {
                let owner = candidate.contains(&path.0).then_some(number);
                path.0 = connection.put(path, owner)?.into();
            }
            if let Some(path) = task.save_mut() {
                save = Some(std::mem::replace(
                    path,
                    FilePath(format!("{number}/saved").into()),
                ));
            }
        }
        let Some(Reply::Ran(ran, saved)) =
            connection.call(number, Call::Run(number, request.into()), cancel)?
        else {
            return Ok(Ran::untraced(Ending::Cancelled, Default::default()));
        };
        if let Some((parcel, path)) = saved.zip(save) {
            parcel.unpack(&path)?;
        }
        // A host that is being stopped cancels its runs.
        if ran.ending == Ending::Cancelled && !cancel.is_set() {
            return Err(connection.loss("the other side was stopped"));
        }
        Ok(ran)
    }

    pub fn disconnect(&self) {
        self.connection.lock().take();
    }

    fn connection(&self) -> io::Result<Arc<Connection>> {
        let mut slot = self.connection.lock();
        let alive = slot
            .take()
            .filter(|connection| !connection.inbox.lock().has_ended);
        let connection = match alive {
            Some(connection) => connection,
            None => {
                let connection = Connection::open(&self.code)?;
                connection.send(Call::Want(self.wanted.clone()));
                Arc::new(connection)
            }
        };
        Ok(slot.insert(connection).clone())
    }
}

impl Connection {
    fn open(code: &OsStr) -> io::Result<Self> {
        let (stdin, mut writer) = io::pipe()?;
        let (reader, stdout) = io::pipe()?;
        let errors = nameless_file()?;
        let mut command = sys::shell_command(&sys::shell_words(code, &["worker".into()]));
        command
            .stdin(stdin)
            .stdout(stdout)
            .stderr(errors.try_clone()?);
        let process = ProcessGroup::start(command)?;
        let inbox = Arc::new(Mutex::new(Inbox {
            waiting: Map::default(),
            last_heard: Instant::now(),
            version: None,
            noise: String::new(),
            has_ended: false,
        }));
        // Each direction has a thread, so that a dead link holds up no run.
        let (calls, queue) = channel::<Call>();
        thread::spawn(move || queue.iter().try_for_each(|call| send(&mut writer, &call)));
        let shared = inbox.clone();
        thread::spawn(move || read_notices(reader, &shared));
        Ok(Self {
            calls: Some(calls),
            inbox,
            sent: Mutex::default(),
            process: Mutex::new(process),
            errors,
        })
    }

    /// If it cannot be sent, no reply comes, and that is noticed.
    fn send(&self, call: Call) {
        if let Some(calls) = &self.calls {
            _ = calls.send(call);
        }
    }

    /// Sends a file, unless all runs share it and it has been sent. Returns its name there.
    fn put(&self, path: &Path, owner: Option<u64>) -> io::Result<String> {
        let mut sent = self.sent.lock();
        if let Some(name) = sent.get(path) {
            return Ok(name.clone());
        }
        let folder = owner.map_or_else(
            || format!("input-{}", sent.len()),
            |number| number.to_string(),
        );
        let name = format!(
            "{folder}/{}",
            path.file_name().unwrap_or("folder".as_ref()).display()
        );
        let parcel = Parcel::pack(path).map_err(|error| {
            io::Error::other(format!("cannot read {}: {error}", path.display()))
        })?;
        self.send(Call::Put(name.clone(), parcel));
        if owner.is_none() {
            sent.insert(path.into(), name.clone());
        }
        Ok(name)
    }

    /// `None` if it is cancelled, and the host does not answer soon.
    fn call(&self, number: u64, call: Call, cancel: &Cancel) -> io::Result<Option<Reply>> {
        let (sender, replies) = channel();
        self.inbox.lock().waiting.insert(number, sender);
        self.send(call);
        let mut cancelled_at = None;
        loop {
            // A reply that has come before the end still counts.
            let has_ended = self.inbox.lock().has_ended;
            match replies.recv_timeout(POLL) {
                Ok(reply) => {
                    return reply
                        .map(Some)
                        .map_err(|cause| io::Error::other(format!("on the other side: {cause}")));
                }
                Err(RecvTimeoutError::Timeout) if !has_ended => {}
                Err(_) => return Err(self.loss("it has ended")),
            }
            if self.inbox.lock().last_heard.elapsed() >= SILENCE {
                return Err(self.loss(&format!("nothing has come for {} s", SILENCE.as_secs())));
            }
            match cancelled_at {
                None if cancel.is_set() => {
                    self.send(Call::Cancel(number));
                    cancelled_at = Some(Instant::now());
                }
                Some(time) if time.elapsed() >= CANCELLING_TIME => return Ok(None),
                _ => {}
            }
        }
    }

    /// Gives the connection up, and says why.
    fn loss(&self, cause: &str) -> io::Error {
        let (theirs, noise) = {
            let mut inbox = self.inbox.lock();
            inbox.has_ended = true;
            (inbox.version.clone(), inbox.noise.clone())
        };
        let mut process = self.process.lock();
        let status = process.wait(Duration::from_millis(200)).ok().flatten();
        let cause = status.map_or(cause.into(), |status| {
            format!("the command {}", Ending::of(status))
        });
        let mut errors = Vec::new();
        _ = (&self.errors)
            .rewind()
            .and_then(|()| (&self.errors).read_to_end(&mut errors));
        let streams = [noise, String::from_utf8_lossy(&errors).into_owned()];
        let last_words = Ran::untraced(Ending::Cancelled, streams).last_words();
        match theirs {
            Some(theirs) if theirs != version() => io::Error::other(format!(
                "--remote has started another version: {theirs}, and this is {}. Put this one on both machines",
                version()
            )),
            Some(_) => io::Error::new(
                LOST_CONNECTION,
                format!("the connection of --remote was lost: {cause}. {last_words}"),
            ),
            None => io::Error::new(
                // A shell that finds no spvmin, or one that refuses its arguments, is no outage.
                match status.and_then(|status| status.code()) {
                    Some(2 | 126 | 127) => io::ErrorKind::Other,
                    _ => LOST_CONNECTION,
                },
                format!(
                    "--remote has started no worker: {cause}. It must reach the other machine with no \
                     prompt, and name this version of spvmin there; an older version has no `worker` command. {last_words}"
                ),
            ),
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.calls = None;
        _ = self.process.get_mut().wait(CLOSING_TIME);
    }
}

/// Hands each reply to its caller, until the stream ends or cannot be understood.
fn read_notices(stream: PipeReader, inbox: &Mutex<Inbox>) {
    for line in BufReader::new(stream).split(b'\n').map_while(Result::ok) {
        let mut inbox = inbox.lock();
        let Some(message) = message_in(&line) else {
            if !line.trim_ascii().is_empty() {
                inbox.noise = String::from_utf8_lossy(&line).into_owned();
            }
            continue;
        };
        inbox.last_heard = Instant::now();
        if inbox.version.is_none() {
            inbox.version = serde_json::from_slice(message).ok();
            if inbox.version != Some(version()) {
                break;
            }
            continue;
        }
        match serde_json::from_slice(message) {
            Ok(Notice::Alive) => {}
            Ok(Notice::Reply(number, reply)) => {
                if let Some(caller) = inbox.waiting.remove(&number) {
                    _ = caller.send(*reply);
                }
            }
            Err(_) => break,
        }
    }
    inbox.lock().has_ended = true;
}
