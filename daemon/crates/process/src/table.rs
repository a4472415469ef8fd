//! The process table, as `/proc` shows it.

use std::collections::HashMap;
use std::fs;

use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, getpid};

#[derive(Clone, Copy)]
pub(crate) struct Entry {
    pub pid: Pid,
    pub parent: Pid,
    pub session: Pid,
}

pub(crate) fn entry(pid: Pid) -> Option<Entry> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The name comes before these fields and may hold any byte, brackets included.
    let after_name = stat.iter().rposition(|&byte| byte == b')')? + 1;
    let mut fields = str::from_utf8(&stat[after_name..]).ok()?.split_ascii_whitespace();
    let parent = Pid::from_raw(fields.nth(1)?.parse().ok()?);
    let session = Pid::from_raw(fields.nth(1)?.parse().ok()?);
    Some(Entry { pid, parent, session })
}

/// This process's children that `chosen` accepts, with all their descendants, parents first.
pub(crate) fn descendants(chosen: impl Fn(&Entry) -> bool) -> Vec<Entry> {
    let me = getpid();
    // A /proc from another PID namespace would give numbers that name other processes here.
    if !fs::read_link("/proc/self").is_ok_and(|own| own.as_os_str() == &*me.to_string()) {
        return Vec::new();
    }
    let mut children: HashMap<Pid, Vec<Entry>> = HashMap::new();
    for file in fs::read_dir("/proc").into_iter().flatten().flatten() {
        let pid = file.file_name().to_str().and_then(|name| name.parse().ok());
        if let Some(entry) = pid.map(Pid::from_raw).and_then(entry) {
            children.entry(entry.parent).or_default().push(entry);
        }
    }
    let mut found = children.remove(&me).unwrap_or_default();
    found.retain(chosen);
    let mut next = 0;
    while let Some(parent) = found.get(next).map(|entry| entry.pid) {
        found.extend(children.remove(&parent).unwrap_or_default());
        next += 1;
    }
    found
}

pub(crate) fn signal_all(entries: &[Entry], signal: Signal) {
    for entry in entries {
        // One that has ended since the table was read is what we wanted.
        let _ = kill(entry.pid, signal);
    }
}
