//! Runs spvmin's own tasks in processes that keep the device, here or on another machine.
//!
//! Loading a driver and opening a device takes most of a run. So a *worker* does that once, and then
//! does task after task, until a crash or a hang costs it. A *pool* hands out the workers, watches
//! their limits and their output, and has spares opening their devices meanwhile.
//!
//! ```text
//! here:    dispatch -> pool -> workers
//! remote:  dispatch -> remote ==(ssh, adb)==> host -> pool -> workers
//! ```
//!
//! The *host*, `spvmin worker`, loads no driver. So it outlives its workers and tells how each has
//! ended, and a connection that is lost can never be mistaken for a crash or a hang.

mod dispatch;
mod host;
mod parcel;
mod pool;
mod process;
mod protocol;
mod remote;
mod serve;

pub use dispatch::workers_for;
pub use host::host;
pub use serve::serve;
