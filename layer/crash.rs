//! Holds a crashing process back until its finished dispatches are in the journal.
//!
//! A software driver crashes on a thread of its own, in the middle of a submission. A signal handler
//! may do next to nothing, so it only asks the devices' watchers to finish, and waits for them. A
//! signal that the application handles is left alone.

use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

/// SIGILL, SIGABRT, SIGBUS, SIGFPE and SIGSEGV.
const SIGNALS: [c_int; 5] = [4, 6, 7, 8, 11];
const DEFAULT_ACTION: usize = 0;
/// The crashed thread may hold a lock that a watcher needs.
const PATIENCE_MS: u32 = 5000;

static HAS_CRASHED: AtomicBool = AtomicBool::new(false);
static WATCHERS: AtomicUsize = AtomicUsize::new(0);
/// The process that has the watchers. A fork has none of its threads.
static OWNER: AtomicU32 = AtomicU32::new(0);

unsafe extern "C" {
    /// The first member of the struct is the handler, and it is smaller than this array.
    fn sigaction(number: c_int, new: *const [usize; 64], old: *mut [usize; 64]) -> c_int;
    fn signal(number: c_int, handler: usize) -> usize;
    fn raise(number: c_int) -> c_int;
}

/// While one lives, a crash waits.
pub struct Watcher(());

impl Watcher {
    pub fn new() -> Self {
        if OWNER.swap(std::process::id(), SeqCst) != std::process::id() {
            WATCHERS.store(0, SeqCst);
        }
        WATCHERS.fetch_add(1, SeqCst);
        for number in SIGNALS {
            let mut action = [0; 64];
            // SAFETY: the handler calls only what a handler may, and the layer is never unloaded.
            unsafe {
                let is_known = sigaction(number, std::ptr::null(), &mut action) == 0;
                if is_known && action[0] == DEFAULT_ACTION {
                    signal(number, hold_back as *const () as usize);
                }
            }
        }
        Self(())
    }

    pub fn has_crashed(&self) -> bool {
        HAS_CRASHED.load(SeqCst)
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        WATCHERS.fetch_sub(1, SeqCst);
    }
}

unsafe extern "C" fn hold_back(number: c_int) {
    HAS_CRASHED.store(true, SeqCst);
    for _ in 0..PATIENCE_MS {
        if WATCHERS.load(SeqCst) == 0 || OWNER.load(SeqCst) != std::process::id() {
            break;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    signal(number, DEFAULT_ACTION);
    raise(number);
}
