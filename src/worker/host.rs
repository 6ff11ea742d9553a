//! The far side of `--remote`: `spvmin worker`.

use std::io::{self, IsTerminal};
use std::path::{MAIN_SEPARATOR, Path};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Result, bail, ensure};
use parking_lot::Mutex;

use super::parcel::{Parcel, inner};
use super::pool::Pool;
use super::protocol::{Call, Notice, Reply, Request, receive, send, version};
use crate::ir::Map;
use crate::plan::{FilePath, Pattern};
use crate::sys;
use crate::tasks::Task;
use crate::tools::{Cancel, Ending, Scratch};

/// How often the host says that it is alive, and how often it looks for a signal.
const HEARTBEAT: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(50);

struct Host<'a> {
    pool: Pool,
    folder: &'a Path,
    /// What cancels each call in progress.
    running: Mutex<Map<u64, Arc<AtomicBool>>>,
}

/// Answers calls until standard input ends or `cancel` is set. No worker outlives that.
pub fn host(cancel: &Cancel) -> Result<()> {
    ensure!(
        !io::stdin().is_terminal(),
        "this command is for --remote to start, and needs pipes and no terminal: give ssh or adb shell the option -T"
    );
    sys::quieten_crashes()?;
    let scratch = Scratch::new()?;
    send(&mut io::stdout(), &version())?;
    let (sender, calls) = channel();
    thread::spawn(move || {
        while let Ok(Some(call)) = receive() {
            _ = sender.send(call);
        }
    });
    let Ok(Call::Want(patterns)) = calls.recv() else {
        return Ok(());
    };
    let mut wanted = Vec::new();
    for pattern in patterns {
        wanted.push((*pattern.parse::<Pattern>()?).clone());
    }
    let host = Host {
        pool: Pool::new(wanted),
        folder: scratch.path(),
        running: Mutex::default(),
    };
    thread::scope(|scope| {
        let answered = host.answer(&calls, scope, cancel);
        for flag in host.running.lock().values() {
            flag.store(true, Ordering::SeqCst);
        }
        answered
    })
}

impl Host<'_> {
    fn answer<'s>(
        &'s self,
        calls: &Receiver<Call>,
        scope: &'s thread::Scope<'s, '_>,
        cancel: &Cancel,
    ) -> Result<()> {
        let mut last_beat = Instant::now();
        while !cancel.is_set() {
            if last_beat.elapsed() >= HEARTBEAT {
                send(&mut io::stdout(), &Notice::Alive)?;
                last_beat = Instant::now();
            }
            match calls.recv_timeout(POLL) {
                Ok(Call::Put(name, parcel)) => {
                    let path = self.folder.join(inner(&name)?);
                    path.parent().map(fs::create_dir_all).transpose()?;
                    parcel.unpack(&path)?;
                }
                Ok(Call::Describe(number, kind)) => self.spawn(scope, number, |cancel| {
                    self.pool.driver(kind, cancel).map(Reply::Driver)
                }),
                Ok(Call::Run(number, request)) => {
                    self.spawn(scope, number, move |cancel| {
                        self.run(number, *request, cancel)
                    });
                }
                Ok(Call::Cancel(number)) => {
                    if let Some(flag) = self.running.lock().get(&number) {
                        flag.store(true, Ordering::SeqCst);
                    }
                }
                Ok(Call::Want(_)) => bail!("the patterns came twice"),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
        }
        Ok(())
    }

    fn spawn<'s>(
        &'s self,
        scope: &'s thread::Scope<'s, '_>,
        number: u64,
        work: impl FnOnce(&Cancel) -> io::Result<Reply> + Send + 's,
    ) {
        let flag = Arc::new(AtomicBool::new(false));
        self.running.lock().insert(number, flag.clone());
        scope.spawn(move || {
            let reply = work(&Cancel::from_flag(flag)).map_err(|error| error.to_string());
            self.running.lock().remove(&number);
            // If the connection is lost, the calls end too.
            _ = send(&mut io::stdout(), &Notice::Reply(number, reply.into()));
        });
    }

    fn run(&self, number: u64, mut request: Request, cancel: &Cancel) -> io::Result<Reply> {
        let Task::Device(task) = &mut request.task else {
            return Err(io::Error::other("only a task for the device can run here"));
        };
        let own_folder = self.folder.join(number.to_string());
        let place = |path: &mut FilePath| {
            inner(&**path)
                .map(|name| self.folder.join(name))
                .map(|whole| path.0 = whole)
        };
        task.sources_mut().into_iter().try_for_each(place)?;
        task.save_mut().iter_mut().try_for_each(place)?;
        let save = task.save_mut().clone();

        let ran = self.pool.run(&request, cancel);
        let saved = save.and_then(|path| Parcel::pack(&path).ok());
        _ = fs::remove_dir_all(&own_folder);
        let mut ran = ran?;
        // The other side knows each file by its name alone.
        let mut texts = Vec::from_iter(&mut ran.streams);
        if let Ending::NotTried(cause) = &mut ran.ending {
            texts.push(cause);
        }
        for text in texts {
            for folder in [&own_folder, self.folder] {
                *text = text.replace(&format!("{}{MAIN_SEPARATOR}", folder.display()), "");
            }
        }
        Ok(Reply::Ran(ran, saved))
    }
}
