//! All that the layer keeps for a device.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, RwLock, Weak};
use std::time::Duration;

use crate::commands::Commands;
use crate::crash::Watcher;
use crate::descriptors::Descriptors;
use crate::driver::Driver;
use crate::harvest::Runs;
use crate::journal::Journal;
use crate::pipelines::Pipelines;
use crate::resources::Resources;
use crate::vk::{self, Dispatchable, Status};

/// How often a device's watcher looks at the marks.
const WATCH: Duration = Duration::from_millis(20);

static DEVICES: RwLock<BTreeMap<usize, Arc<Device>>> = RwLock::new(BTreeMap::new());

pub struct Device {
    pub driver: Arc<Driver>,
    pub has_imageless_framebuffers: bool,
    /// It is never locked while the driver compiles or waits.
    pub state: Mutex<State>,
}

pub struct State {
    pub resources: Resources,
    pub descriptors: Descriptors,
    pub pipelines: Pipelines,
    pub commands: Commands,
    pub runs: Runs,
    pub journal: Journal,
}

/// The loader's table, which an object shares with the device or the instance that it comes from.
pub unsafe fn key_of(object: Dispatchable) -> usize {
    *(object as *const usize)
}

impl Device {
    /// Makes it known, and starts its watcher.
    pub unsafe fn start(self) {
        let device = Arc::new(self);
        let (weak, watcher) = (Arc::downgrade(&device), Watcher::new());
        let key = key_of(device.driver.device);
        DEVICES.write().unwrap().insert(key, device);
        // Without it, dispatches are still harvested whenever the application waits.
        _ = std::thread::Builder::new().spawn(move || watch(&weak, &watcher));
    }

    /// The device of a queue or a command buffer, or the device itself.
    pub unsafe fn of(object: Dispatchable) -> Arc<Self> {
        DEVICES.read().unwrap()[&key_of(object)].clone()
    }

    /// Frees all that the layer holds on the device.
    pub unsafe fn end(&self) {
        DEVICES.write().unwrap().remove(&key_of(self.driver.device));
        let state = &mut *self.lock();
        state.runs.harvest(&mut state.journal);
        state.runs = Runs::default();
        state.commands.free_all();
    }

    pub fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// Follows a command from which the application can learn that work is done. It may end right
    /// after that, without a word.
    pub fn after_wait(&self, status: Status) -> Status {
        let state = &mut *self.lock();
        state.runs.harvest(&mut state.journal);
        if status == vk::DEVICE_LOST {
            state.runs.announce(true, &mut state.journal);
        }
        status
    }
}

/// Keeps the journal up to date while the application does not return to the layer: during a long
/// submission, a hang or a crash.
fn watch(device: &Weak<Device>, watcher: &Watcher) {
    let mut has_crashed = false;
    while !has_crashed {
        std::thread::sleep(WATCH);
        let Some(device) = device.upgrade() else {
            return;
        };
        let state = &mut *device.lock();
        has_crashed = watcher.has_crashed();
        state.runs.harvest(&mut state.journal);
        state.runs.announce(has_crashed, &mut state.journal);
    }
}
