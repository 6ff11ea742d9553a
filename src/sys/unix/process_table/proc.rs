//! The processes in `/proc`.

use rustix::process::Pid;

use super::Process;

/// Empty where there is no `/proc`.
pub fn list() -> Vec<Process> {
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| read(&entry)).collect()
}

fn read(entry: &std::fs::DirEntry) -> Option<Process> {
    let pid = |text: &str| Pid::from_raw(text.parse().ok().filter(|&raw| raw > 0)?);
    let id = pid(entry.file_name().to_str()?)?;
    let stat = std::fs::read(entry.path().join("stat")).ok()?;
    // The program's name can hold anything. These fields follow it, from the state on.
    let stat = String::from_utf8_lossy(&stat);
    let fields = Vec::from_iter(stat.rsplit_once(')')?.1.split_whitespace());
    let resident_pages: u64 = fields.get(21)?.parse().ok()?;
    Some(Process {
        id,
        parent: pid(fields[1])?,
        group: pid(fields[2])?,
        resident_bytes: resident_pages * rustix::param::page_size() as u64,
    })
}
