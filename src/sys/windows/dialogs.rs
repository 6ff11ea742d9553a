//! A debug build that calls `abort` opens a dialog, whatever the error mode says, and waits.

use std::ptr::null_mut;

use windows_sys::Win32::UI::WindowsAndMessaging::{
    FindWindowExW, GetWindowThreadProcessId, IDABORT, PostMessageW, WM_COMMAND,
};
use windows_sys::w;

/// Presses Abort in each such dialog that one of these processes has open.
pub(super) fn dismiss(process_ids: &[u32]) {
    let dialog_class = w!("#32770");
    let title = w!("Microsoft Visual C++ Runtime Library");
    let mut dialog = null_mut();
    // SAFETY: both strings end in a NUL, and a window that has gone only makes a call fail.
    unsafe {
        loop {
            dialog = FindWindowExW(null_mut(), dialog, dialog_class, title);
            if dialog.is_null() {
                return;
            }
            let mut owner = 0;
            GetWindowThreadProcessId(dialog, &mut owner);
            if process_ids.contains(&owner) {
                PostMessageW(dialog, WM_COMMAND, IDABORT as usize, 0);
            }
        }
    }
}
