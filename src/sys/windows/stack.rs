//! Reads the stack of a stopped thread with DbgHelp, which comes with Windows.

use std::io;
use std::os::windows::io::AsRawHandle;
use std::path::Path;

use parking_lot::Mutex;
use windows_sys::Win32::Foundation::HANDLE;
use windows_sys::Win32::System::Diagnostics::Debug::{
    AddrModeFlat, CONTEXT, GetThreadContext, IMAGEHLP_MODULEW64, STACKFRAME64, SYMBOL_INFO,
    SYMOPT_DEFERRED_LOADS, SYMOPT_FAIL_CRITICAL_ERRORS, SYMOPT_NO_PROMPTS, SYMOPT_UNDNAME,
    StackWalk64, SymCleanup, SymDeferred, SymExport, SymFromAddr, SymFunctionTableAccess64,
    SymGetModuleBase64, SymGetModuleInfoW64, SymInitializeW, SymNone, SymSetOptions,
};
use windows_sys::Win32::System::Threading::{
    OpenProcess, OpenThread, PROCESS_QUERY_INFORMATION, PROCESS_VM_READ, THREAD_GET_CONTEXT,
    THREAD_QUERY_INFORMATION,
};
use windows_sys::w;

use super::{checked, owned};
use crate::sys::Frame;

/// Enough to get past the runtime's frames, and to see a recursion repeat.
const MAX_FRAMES: usize = 64;
const MAX_NAME_BYTES: usize = 1024;

/// The system needs this alignment, which the bindings leave out.
#[derive(Default)]
#[repr(C, align(16))]
struct Registers(CONTEXT);

/// The name of a `SYMBOL_INFO` runs on past its end.
#[repr(C)]
struct Symbol {
    info: SYMBOL_INFO,
    rest_of_name: [u8; MAX_NAME_BYTES],
}

/// The innermost first. There are none if the stack cannot be read.
pub(super) fn frames(process: u32, thread: u32) -> Vec<Frame> {
    try_frames(process, thread).unwrap_or_default()
}

fn try_frames(process: u32, thread: u32) -> io::Result<Vec<Frame>> {
    /// DbgHelp serves one thread at a time.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock();
    // SAFETY: both handles are new, and they outlive DbgHelp's use of them.
    unsafe {
        let process = owned(OpenProcess(
            PROCESS_QUERY_INFORMATION | PROCESS_VM_READ,
            0,
            process,
        ))?;
        let thread = owned(OpenThread(
            THREAD_QUERY_INFORMATION | THREAD_GET_CONTEXT,
            0,
            thread,
        ))?;
        let (process, thread) = (process.as_raw_handle(), thread.as_raw_handle());
        SymSetOptions(
            SYMOPT_DEFERRED_LOADS
                | SYMOPT_UNDNAME
                | SYMOPT_FAIL_CRITICAL_ERRORS
                | SYMOPT_NO_PROMPTS,
        );
        // A path of our own keeps symbol servers out. A module's PDB is still found beside it.
        checked(SymInitializeW(process, w!("."), 1))?;
        let addresses = walk(process, thread).unwrap_or_default();
        let frames = Vec::from_iter(addresses.iter().map(|&address| describe(process, address)));
        SymCleanup(process);
        Ok(frames)
    }
}

/// The address of the instruction at work in each frame.
fn walk(process: HANDLE, thread: HANDLE) -> io::Result<Vec<u64>> {
    let mut registers = Registers::default();
    let (machine, mut frame) = innermost_frame(thread, &mut registers.0)?;
    for address in [
        &mut frame.AddrPC,
        &mut frame.AddrStack,
        &mut frame.AddrFrame,
    ] {
        address.Mode = AddrModeFlat;
    }
    let mut addresses = Vec::new();
    while addresses.len() < MAX_FRAMES {
        // SAFETY: the handles are open, and the registers are those of this machine.
        let has_frame = unsafe {
            StackWalk64(
                machine,
                process,
                thread,
                &mut frame,
                (&raw mut registers).cast(),
                None,
                Some(SymFunctionTableAccess64),
                Some(SymGetModuleBase64),
                None,
            )
        };
        if has_frame == 0 || frame.AddrPC.Offset == 0 {
            break;
        }
        // A return address is past its call, and may be past its function.
        addresses.push(frame.AddrPC.Offset - u64::from(!addresses.is_empty()));
    }
    Ok(addresses)
}

/// With the number by which DbgHelp knows the processor.
#[cfg(target_arch = "x86_64")]
fn innermost_frame(thread: HANDLE, registers: &mut CONTEXT) -> io::Result<(u32, STACKFRAME64)> {
    const AMD64: u32 = 0x8664;
    registers.ContextFlags = windows_sys::Win32::System::Diagnostics::Debug::CONTEXT_FULL_AMD64;
    // SAFETY: the thread is stopped, and the struct is aligned.
    checked(unsafe { GetThreadContext(thread, registers) })?;
    let mut frame = STACKFRAME64::default();
    frame.AddrPC.Offset = registers.Rip;
    frame.AddrStack.Offset = registers.Rsp;
    frame.AddrFrame.Offset = registers.Rbp;
    Ok((AMD64, frame))
}

#[cfg(not(target_arch = "x86_64"))]
fn innermost_frame(_: HANDLE, _: &mut CONTEXT) -> io::Result<(u32, STACKFRAME64)> {
    Err(io::ErrorKind::Unsupported.into())
}

fn describe(process: HANDLE, address: u64) -> Frame {
    // This comes first, since it loads the module's symbols.
    let function = nearest_symbol(process, address);
    let mut module = IMAGEHLP_MODULEW64 {
        SizeOfStruct: size_of::<IMAGEHLP_MODULEW64>() as u32,
        ..Default::default()
    };
    // SAFETY: the struct states its own size.
    if checked(unsafe { SymGetModuleInfoW64(process, address, &mut module) }).is_err() {
        return Frame::default();
    }
    let path = module.ImageName.split(|&unit| unit == 0).next();
    let path = String::from_utf16_lossy(path.unwrap_or_default());
    let name = Path::new(&path).file_name().unwrap_or_default();
    // With only the exported names, the nearest one is seldom the function's.
    let has_symbols = ![SymNone, SymExport, SymDeferred].contains(&module.SymType);
    Frame {
        module: Some(name.to_string_lossy().to_lowercase()),
        function: if has_symbols { function } else { None },
        offset: address - module.BaseOfImage,
    }
}

fn nearest_symbol(process: HANDLE, address: u64) -> Option<String> {
    let mut symbol = Symbol {
        info: SYMBOL_INFO {
            SizeOfStruct: size_of::<SYMBOL_INFO>() as u32,
            MaxNameLen: MAX_NAME_BYTES as u32,
            ..Default::default()
        },
        rest_of_name: [0; MAX_NAME_BYTES],
    };
    let whole = &raw mut symbol;
    // SAFETY: the name has room for `MaxNameLen` bytes, and a zero follows those.
    let name = unsafe {
        checked(SymFromAddr(process, address, &mut 0, whole.cast())).ok()?;
        std::ffi::CStr::from_ptr((&raw const (*whole).info.Name).cast())
    };
    Some(name.to_string_lossy().into_owned())
}
