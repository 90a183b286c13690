//! Reads what `/proc` says of threads and processes. The files that are read at every jump of the clock stay open.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::str::FromStr;

/// Reads a small file from its start. An error means that its thread has gone, or may not be looked at.
fn reread<T>(file: &File, parse: impl FnOnce(&str) -> Option<T>) -> Option<T> {
    let mut bytes = [0; 1024];
    let length = file.read_at(&mut bytes, 0).ok()?;
    parse(&String::from_utf8_lossy(&bytes[..length]))
}

/// The number that the kernel last gave to a process or a thread.
pub(super) struct LastPid(File);

impl LastPid {
    pub(super) fn open() -> io::Result<Self> {
        File::open("/proc/sys/kernel/ns_last_pid").map(Self)
    }

    pub(super) fn read(&self) -> i32 {
        reread(&self.0, |text| text.trim().parse().ok()).unwrap_or(0)
    }
}

/// The numbers given after `earlier`, up to `later`. They start again from the bottom once they reach the top.
pub(super) fn pids_between(earlier: i32, later: i32) -> impl Iterator<Item = i32> {
    let top = || std::fs::read_to_string("/proc/sys/kernel/pid_max").ok()?.trim().parse().ok();
    let (end, restart) = if later >= earlier { (later, 0) } else { (top().unwrap_or(earlier), later) };
    (earlier + 1..=end).chain(1..=restart)
}

/// Whose a thread is.
pub(super) struct Kin {
    pub(super) process: i32,
    pub(super) parent: i32,
    pub(super) group: i32,
}

impl Kin {
    pub(super) fn of(tid: i32) -> Option<Self> {
        let [process, parent, group] = status_of(tid, ["Tgid:", "PPid:", "NSpgid:"]);
        Some(Self { process: process?, parent: parent?, group: group? })
    }
}

/// The first number on each of these lines.
fn status_of<T: FromStr, const N: usize>(tid: i32, names: [&str; N]) -> [Option<T>; N] {
    let status = std::fs::read(format!("/proc/{tid}/status")).unwrap_or_default();
    let status = String::from_utf8_lossy(&status);
    names.map(|name| status.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse().ok()))
}

pub(super) fn threads_of(pid: i32) -> Vec<i32> {
    let entries = std::fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

/// As `ps` shows it.
pub(super) fn name_of(pid: i32) -> String {
    String::from_utf8_lossy(&std::fs::read(format!("/proc/{pid}/comm")).unwrap_or_default()).trim_end().to_owned()
}

/// One thread's files.
pub(super) struct Thread {
    pub(super) tid: i32,
    stat: File,
    /// It takes the right to trace the thread, which some systems deny.
    syscall: Option<File>,
}

/// From a thread's `stat`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Stat {
    state: char,
    /// Where its program's code begins and ends, which changes with an `exec`.
    pub(super) code: (u64, u64),
}

/// From a thread's `syscall`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Call {
    Running,
    Blocked { number: i64, arguments: [u64; 6] },
}

impl Thread {
    pub(super) fn open(pid: i32, tid: i32) -> io::Result<Self> {
        let open = |name| File::open(format!("/proc/{pid}/task/{tid}/{name}"));
        Ok(Self { tid, stat: open("stat")?, syscall: open("syscall").ok() })
    }

    pub(super) fn stat(&self) -> Option<Stat> {
        reread(&self.stat, Stat::parse)
    }

    /// How often it has gone to sleep.
    pub(super) fn sleeps(&self) -> u64 {
        status_of(self.tid, ["voluntary_ctxt_switches:"])[0].unwrap_or(0)
    }

    pub(super) fn call(&self) -> Option<Call> {
        reread(self.syscall.as_ref()?, Call::parse)
    }
}

impl Stat {
    /// The name comes first, in brackets, and may hold anything.
    fn parse(text: &str) -> Option<Self> {
        let mut fields = text.rsplit_once(") ")?.1.split(' ');
        let state = fields.next()?.chars().next()?;
        Some(Self { state, code: (fields.nth(22)?.parse().ok()?, fields.next()?.parse().ok()?) })
    }

    /// Sleeping, stopped or ended. A wait for the disk ends by itself, so it is work.
    pub(super) fn is_asleep(self) -> bool {
        matches!(self.state, 'S' | 'T' | 't' | 'Z')
    }

    pub(super) fn has_ended(self) -> bool {
        self.state == 'Z'
    }
}

impl Call {
    fn parse(text: &str) -> Option<Self> {
        let mut fields = text.split_whitespace();
        let number = match fields.next()? {
            "running" => return Some(Self::Running),
            number => number.parse().ok()?,
        };
        let mut next = || u64::from_str_radix(fields.next()?.strip_prefix("0x")?, 16).ok();
        Some(Self::Blocked { number, arguments: std::array::from_fn(|_| next().unwrap_or(0)) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_threads_name_cannot_pass_for_its_state() {
        let rest = "1 7 7 0 -1 4194304 90 0 0 0 0 0 0 0 20 0 1 0 500 2990080 224 18446744073709551615 4096 8192 1 0";
        assert_eq!(Stat::parse(&format!("7 (a) S (b) R {rest}")), Some(Stat { state: 'R', code: (4096, 8192) }));
    }

    #[test]
    fn a_blocked_call_has_its_arguments() {
        let blocked = Call::Blocked { number: 202, arguments: [16, 128, 0, 255, 0, 0] };
        assert_eq!(Call::parse("202 0x10 0x80 0x0 0xff 0x0 0x0 0x7ffd 0x7efd\n"), Some(blocked));
        assert_eq!(Call::parse("running\n"), Some(Call::Running));
    }

    #[test]
    fn pids_wrap_around() {
        assert_eq!(Vec::from_iter(pids_between(7, 9)), [8, 9]);
        assert_eq!(pids_between(7, 7).count(), 0);
        let wrapped = Vec::from_iter(pids_between(30_000, 2));
        assert_eq!((wrapped[0], &wrapped[wrapped.len() - 2..]), (30_001, &[1, 2][..]));
    }
}
