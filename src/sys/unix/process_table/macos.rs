//! The processes that macOS lets this user see.

use rustix::process::Pid;

use super::Process;

/// Room for processes that start between counting and listing.
const SPARE: usize = 256;

pub fn list() -> Vec<Process> {
    // SAFETY: with no buffer, the call only counts.
    let count = unsafe { libc::proc_listallpids(std::ptr::null_mut(), 0) };
    let mut ids: Vec<libc::pid_t> = vec![0; usize::try_from(count).unwrap_or(0) + SPARE];
    let bytes = size_of_val(&ids[..]) as i32;
    // SAFETY: the buffer has that many bytes.
    let count = unsafe { libc::proc_listallpids(ids.as_mut_ptr().cast(), bytes) };
    ids.truncate(usize::try_from(count).unwrap_or(0));
    ids.into_iter().filter_map(read).collect()
}

fn read(id: libc::pid_t) -> Option<Process> {
    // SAFETY: the struct holds only numbers.
    let mut info: libc::proc_taskallinfo = unsafe { std::mem::zeroed() };
    let bytes = size_of_val(&info) as i32;
    // SAFETY: the buffer is of the type and the size that this kind of query fills.
    let filled = unsafe {
        libc::proc_pidinfo(
            id,
            libc::PROC_PIDTASKALLINFO,
            0,
            (&raw mut info).cast(),
            bytes,
        )
    };
    if filled != bytes {
        return None;
    }
    let pid = |raw: u32| Pid::from_raw(raw.try_into().ok()?);
    Some(Process {
        id: pid(info.pbsd.pbi_pid)?,
        parent: pid(info.pbsd.pbi_ppid)?,
        group: pid(info.pbsd.pbi_pgid)?,
        resident_bytes: info.ptinfo.pti_resident_size,
    })
}
