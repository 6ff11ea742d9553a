//! A Job Object. All that a process in it starts is in it too, and the system ends them all when
//! spvmin closes it, be that by dying.

use std::io;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::process::{Child, Command};
use std::ptr::{null, null_mut};
use std::time::{Duration, Instant};

use windows_sys::Win32::Foundation::{HANDLE, NTSTATUS};
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION,
    JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE, JOBOBJECT_EXTENDED_LIMIT_INFORMATION,
    JobObjectBasicProcessIdList, JobObjectExtendedLimitInformation, QueryInformationJobObject,
    SetInformationJobObject, TerminateJobObject,
};
use windows_sys::Win32::System::ProcessStatus::{K32GetProcessMemoryInfo, PROCESS_MEMORY_COUNTERS};
use windows_sys::Win32::System::Threading::{
    CREATE_NEW_PROCESS_GROUP, CREATE_SUSPENDED, OpenProcess, PROCESS_QUERY_LIMITED_INFORMATION,
    PROCESS_VM_READ,
};

use super::{checked, owned};

/// Processes past so many are ended with the rest, but not measured.
const LISTED_PROCESSES: usize = 1024;

/// A process that is stuck in a driver is waited for no longer than this.
const PATIENCE: Duration = Duration::from_secs(2);

// The standard library gives no handle to a child's thread, which `ResumeThread` would need.
#[link(name = "ntdll")]
unsafe extern "system" {
    fn NtResumeProcess(process: HANDLE) -> NTSTATUS;
}

pub(super) struct Job(OwnedHandle);

/// `JOBOBJECT_BASIC_PROCESS_ID_LIST`, with room for its list.
#[repr(C)]
struct ProcessList {
    assigned: u32,
    listed: u32,
    ids: [usize; LISTED_PROCESSES],
}

impl Job {
    pub fn new() -> io::Result<Self> {
        // SAFETY: the handle is new.
        let job = Self(unsafe { owned(CreateJobObjectW(null(), null())) }?);
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        // The second keeps a crash from opening the dialog of Windows Error Reporting.
        limits.BasicLimitInformation.LimitFlags =
            JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION;
        // SAFETY: the pointer and the size are those of the struct that this class takes.
        checked(unsafe {
            SetInformationJobObject(
                job.0.as_raw_handle(),
                JobObjectExtendedLimitInformation,
                (&raw const limits).cast(),
                size_of_val(&limits) as u32,
            )
        })?;
        Ok(job)
    }

    /// The child runs no code before it is in the job, and does not get the console's Ctrl-C.
    pub fn spawn(&self, mut command: Command, more_flags: u32) -> io::Result<Child> {
        let flags = CREATE_SUSPENDED | CREATE_NEW_PROCESS_GROUP | more_flags;
        let mut child = command.creation_flags(flags).spawn()?;
        let process = child.as_raw_handle();
        // SAFETY: both handles are open.
        let assigned = unsafe { AssignProcessToJobObject(self.0.as_raw_handle(), process) };
        if let Err(error) = checked(assigned) {
            _ = child.kill();
            return Err(error);
        }
        // SAFETY: the handle is open.
        match unsafe { NtResumeProcess(process) } {
            0.. => Ok(child),
            status => Err(io::Error::other(format!(
                "it cannot be resumed: {status:#x}"
            ))),
        }
    }

    pub fn process_ids(&self) -> Vec<u32> {
        let mut list = ProcessList {
            assigned: 0,
            listed: 0,
            ids: [0; LISTED_PROCESSES],
        };
        // SAFETY: the pointer and the size are those of a struct that this class takes.
        // If the list is too short, the call fails and still fills it.
        unsafe {
            QueryInformationJobObject(
                self.0.as_raw_handle(),
                JobObjectBasicProcessIdList,
                (&raw mut list).cast(),
                size_of_val(&list) as u32,
                null_mut(),
            );
        }
        let ids = list.ids.iter().take(list.listed as usize);
        ids.map(|&id| id as u32).collect()
    }

    /// The job's own memory limit would only make allocations fail, and counts memory that is never
    /// touched. So the processes are measured, as on other systems.
    pub fn resident_bytes(&self) -> u64 {
        self.process_ids().into_iter().flat_map(working_set).sum()
    }

    /// Returns once the processes have gone, so that their files can be removed.
    pub fn kill(&self) {
        // SAFETY: the handle is open.
        unsafe { TerminateJobObject(self.0.as_raw_handle(), 1) };
        let start = Instant::now();
        while !self.process_ids().is_empty() && start.elapsed() < PATIENCE {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

fn working_set(id: u32) -> io::Result<u64> {
    let access = PROCESS_QUERY_LIMITED_INFORMATION | PROCESS_VM_READ;
    // SAFETY: the handle is new.
    let process = unsafe { owned(OpenProcess(access, 0, id)) }?;
    let mut counters = PROCESS_MEMORY_COUNTERS::default();
    let size = size_of_val(&counters) as u32;
    // SAFETY: the pointer and the size are those of the struct.
    checked(unsafe { K32GetProcessMemoryInfo(process.as_raw_handle(), &mut counters, size) })?;
    Ok(counters.WorkingSetSize as u64)
}
