//! What only Windows has.

use std::fs::{self, File};
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::process::CommandExt;
use std::process::{Command, ExitCode};

use windows_sys::Win32::Storage::FileSystem::FILE_SHARE_READ;
use windows_sys::Win32::System::Console::{
    CTRL_C_EVENT, GenerateConsoleCtrlEvent, SetConsoleCtrlHandler,
};
use windows_sys::Win32::System::Diagnostics::Debug::{
    AddVectoredExceptionHandler, EXCEPTION_POINTERS,
};
use windows_sys::Win32::System::Threading::{
    CREATE_NO_WINDOW, GetCurrentProcess, TerminateProcess,
};
use windows_sys::Win32::UI::WindowsAndMessaging::{MB_ABORTRETRYIGNORE, MessageBoxW};
use windows_sys::w;

use crate::crashes::assert_reproduces;
use crate::folder::{Folder, REDUCE, assert_has, exits, wait_until};

/// So that [`press_ctrl_c`] does not reach the tests.
pub fn give_own_console(command: &mut Command) {
    command.creation_flags(CREATE_NO_WINDOW);
}

/// Children inherit this.
pub fn ignore_ctrl_c(is_ignored: bool) {
    // SAFETY: there is no handler to call.
    assert_ne!(unsafe { SetConsoleCtrlHandler(None, is_ignored.into()) }, 0);
}

/// The other processes of this console get it.
pub fn press_ctrl_c() {
    ignore_ctrl_c(true);
    // SAFETY: this takes no pointer.
    assert_ne!(unsafe { GenerateConsoleCtrlEvent(CTRL_C_EVENT, 0) }, 0);
}

/// Ends the process with an exception's code, as Windows would. After a stack overflow, Wine leaves
/// too little room for Rust's own handler, and then loses the code.
pub fn exit_on_exception() {
    unsafe extern "system" fn handler(info: *mut EXCEPTION_POINTERS) -> i32 {
        // SAFETY: the system passes a valid record.
        unsafe {
            let code = (*(*info).ExceptionRecord).ExceptionCode;
            TerminateProcess(GetCurrentProcess(), code as u32)
        }
    }
    // SAFETY: the handler may run on any thread.
    unsafe { AddVectoredExceptionHandler(1, Some(handler)) };
}

/// Does what the debug C runtime does at an `abort`, and exits with the button's number.
pub fn show_dialog() -> ExitCode {
    let (text, title) = (
        w!("Debug Error!"),
        w!("Microsoft Visual C++ Runtime Library"),
    );
    // SAFETY: both strings end in a NUL.
    let button = unsafe { MessageBoxW(std::ptr::null_mut(), text, title, MB_ABORTRETRYIGNORE) };
    ExitCode::from(button as u8)
}

pub fn each_kind_of_script_can_be_the_test() {
    let folder = Folder::new();
    folder.add_program("../bin/python");
    folder.add_program("../bin/pwsh");
    for name in ["my test.bat", "test.cmd", "test.py", "test.ps1"] {
        folder.write(name, "@tool has-kill %1\r\n@exit /b %ERRORLEVEL%\r\n");
        folder.reduce(&format!(r"--step-limit 10 -- '.\{name}'"));
        folder.assert_reduced("out.spv");
        fs::remove_file(folder.path("out.spv")).unwrap();
    }
}

pub fn a_report_runs_a_copy_of_its_batch_file() {
    let folder = Folder::new();
    folder.write("wrapper.cmd", "@tool crash %1\r\n@exit /b %ERRORLEVEL%\r\n");
    let log = folder.reduce(r"--step-limit 10 --crash --report bug -- '.\wrapper.cmd'");
    assert_has(&log, "access violation in tool.exe");
    fs::remove_file(folder.path("wrapper.cmd")).unwrap();
    assert_reproduces(&folder, "bug");
    assert!(!folder.path("bug/reproduce.sh").exists());
}

pub fn a_missing_program_is_no_failure_of_the_tool() {
    let folder = Folder::new();
    let mut command = folder.spvmin(&format!("{REDUCE} --crash -- 'no-such-tool {{}}'"));
    assert_has(&exits(1, &mut command), "the tool never got to it");
}

pub fn a_file_that_a_scanner_holds_is_replaced_later() {
    let folder = Folder::new();
    folder.write("out.spv", "old");
    let mut options = File::options();
    let held = options
        .read(true)
        .share_mode(FILE_SHARE_READ)
        .open(folder.path("out.spv"));
    // The control: for as long as the file is held, it cannot be replaced.
    exits(1, &mut folder.spvmin("apply in.spv -o out.spv"));
    let mut spvmin = folder.spvmin("apply in.spv -o out.spv").spawn().unwrap();
    let has_whole_draft = || {
        let mut entries = folder.path("").read_dir().unwrap().flatten();
        entries.any(|entry| {
            let is_draft = entry.file_name().to_string_lossy().starts_with(".spvmin-");
            is_draft && fs::metadata(entry.path()).is_ok_and(|draft| draft.len() > 1)
        })
    };
    wait_until("the draft is written", has_whole_draft);
    // It has one step left, while this one takes them all.
    exits(0, &mut folder.spvmin("apply in.spv -o other.spv"));
    assert!(spvmin.try_wait().unwrap().is_none(), "it has given up");
    assert_eq!(folder.read("out.spv"), b"old");
    drop(held.unwrap());
    assert!(spvmin.wait().unwrap().success());
    assert_eq!(folder.read("out.spv"), folder.read("in.spv"));
}

pub fn the_dialog_of_a_debug_build_is_dismissed() {
    let folder = Folder::new();
    folder.reduce("--step-limit 0 --crash --timeout 60 -- tool dialog");
    assert_eq!(folder.json("json")["signature"], "exit status 3");
}
