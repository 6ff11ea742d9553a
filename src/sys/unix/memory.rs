//! How much memory there is.

use std::path::Path;

/// In bytes: that of the machine, or the lowest limit of this process's control groups, as in a container.
pub fn total_memory() -> Option<u64> {
    // SAFETY: this takes no pointer.
    let pages = u64::try_from(unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) }).ok()?;
    let mut total = pages * rustix::param::page_size() as u64;
    let groups = std::fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    for line in groups.lines() {
        let (root, file, group) = match Vec::from_iter(line.splitn(3, ':'))[..] {
            [_, "", group] => ("/sys/fs/cgroup", "memory.max", group),
            [_, "memory", group] => ("/sys/fs/cgroup/memory", "memory.limit_in_bytes", group),
            _ => continue,
        };
        for group in Path::new(group.trim_start_matches('/')).ancestors() {
            let text = std::fs::read_to_string(Path::new(root).join(group).join(file));
            if let Ok(limit) = text.unwrap_or_default().trim().parse() {
                total = total.min(limit);
            }
        }
    }
    Some(total)
}
