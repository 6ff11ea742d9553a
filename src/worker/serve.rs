//! A worker's own side: it opens the device, and does the tasks that come.

use std::io;

use serde::Serialize;

use super::protocol::{Opened, receive, send};
use crate::sys;
use crate::tasks::{HeldDevice, Opening, Task};
use crate::tools::Ending;

/// Returns the last task's ending once standard input has ended.
pub fn serve() -> io::Result<Ending> {
    let mut held = HeldDevice::default();
    let mut ending = Ending::SUCCESS;
    let Some(opening) = receive::<Option<Opening>>()? else {
        return Ok(ending);
    };
    let opened = opening.map(|opening| held.describe(opening)).transpose();
    let opened: Opened = opened.map_err(|error| format!("{error:#}"));
    answer(&opened)?;
    while let Some((task, keeps_device)) = receive::<(Task, bool)>()? {
        ending = task.perform(&mut held, keeps_device);
        answer(&ending)?;
    }
    Ok(ending)
}

/// All that was printed before the message belongs to it.
fn answer(message: &impl Serialize) -> io::Result<()> {
    sys::flush_c_streams();
    send(&mut io::stdout().lock(), message)
}
