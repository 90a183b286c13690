//! Finds the processes of a run, and tells when all their threads are asleep at once.
//!
//! The shim cannot tell that, since a thread that has been woken still looks parked to it. Nor can a pass over `/proc`
//! alone, since a thread may wake one that has been passed, and then fall asleep itself. But a thread's CPU time goes up
//! as it leaves its core. So if each is found asleep and off its core, and no process's CPU time has changed from
//! before the pass to after it, then none has run meanwhile.

use std::io;
use std::time::Duration;

use rustc_hash::FxHashMap;
use rustix::process::{Pid, Signal, kill_process};

use super::procfs::{self, Call, Kin, LastPid, Thread};
use super::{Owner, memory};

/// A process that computes for this long at one instant, and hardly sleeps, is taken to be in a busy loop.
const BUSY: Duration = Duration::from_millis(300);
const FEW_SLEEPS: u64 = 100;
/// But not before it has computed for this long in all, since runtimes are slow to start.
const STARTING: Duration = Duration::from_secs(3);

/// All that the clock waits for.
pub(super) struct Processes {
    pub(super) all: Vec<Process>,
    /// The pids that are the run's, among them some that have just ended. Their children and groups are the run's too.
    family: FxHashMap<i32, Relative>,
    last_awake: Option<i32>,
    last_pid: LastPid,
    /// Each pid up to this one is known to be the run's or not.
    settled_pid: i32,
    /// Those up to this one have been looked at, but a process that was being made then could not yet be seen.
    scanned_pid: i32,
}

struct Relative {
    owner: Owner,
    /// The names under which it has checked in.
    names: Vec<String>,
}

pub(super) struct Process {
    pub(super) pid: i32,
    pub(super) owner: Owner,
    pub(super) kind: Kind,
    threads: Vec<Thread>,
    /// As read before the last pass.
    pub(super) cpu_time: Duration,
    /// Its CPU time and how often its threads had slept, at some point in this instant.
    busy_since: Option<(Duration, u64)>,
    /// Which program it runs, unless it has ended.
    pub(super) code: Option<(u64, u64)>,
    /// The last that was found to be on the clock.
    pub(super) vetted_code: Option<(u64, u64)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Program,
    /// One of the rig's own threads, which `pid` then names.
    Helper,
    /// One that is waiting for a peer outside the clock.
    OutsideHelper,
}

impl Process {
    fn read_cpu_time(&self) -> Option<Duration> {
        if self.kind == Kind::Program {
            memory::cpu_time_of_process(self.pid)
        } else {
            memory::cpu_time_of_thread(self.pid)
        }
    }

    pub(super) fn has_thread(&self, tid: i32) -> bool {
        self.threads.iter().any(|thread| thread.tid == tid)
    }

    pub(super) fn is_in_busy_loop(&mut self) -> bool {
        let is_due = self.busy_since.is_none_or(|(since, _)| self.cpu_time > since + BUSY);
        if self.kind != Kind::Program || self.cpu_time < STARTING || !is_due {
            return false;
        }
        let sleeps = self.threads.iter().map(Thread::sleeps).sum();
        let earlier = self.busy_since.replace((self.cpu_time, sleeps));
        earlier.is_some_and(|(_, earlier)| sleeps < earlier + FEW_SLEEPS)
    }

    pub(super) fn note_jump(&mut self) {
        self.busy_since = None;
    }

    fn list_threads(&mut self) -> io::Result<()> {
        let is_program = self.kind == Kind::Program;
        let tids = if is_program { procfs::threads_of(self.pid) } else { vec![self.pid] };
        self.threads.retain(|thread| tids.contains(&thread.tid) && thread.stat().is_some());
        for tid in tids {
            if !self.has_thread(tid) {
                match Thread::open(if is_program { self.pid } else { std::process::id() as i32 }, tid) {
                    Ok(thread) => self.threads.push(thread),
                    Err(error) if matches!(error.raw_os_error(), Some(libc::ENOENT | libc::ESRCH)) => {}
                    Err(error) => return Err(error),
                }
            }
        }
        Ok(())
    }

    /// `see` is given the call that each thread is blocked in.
    fn is_asleep(&mut self, see: &mut impl FnMut(&Self, i32, Call)) -> io::Result<bool> {
        self.code = None;
        for at in 0..self.threads.len() {
            // `stat` may call a thread asleep that has yet to leave its core, and `syscall` may call one blocked that
            // is on its way to a core. Each is right where the other is wrong.
            let thread = &self.threads[at];
            let Some(stat) = thread.stat() else { return self.list_threads().map(|()| false) };
            if !stat.is_asleep() {
                return Ok(false);
            }
            match thread.call() {
                Some(Call::Running) => return Ok(false),
                Some(call) => see(self, thread.tid, call),
                None if thread.stat() == Some(stat) => {}
                None => return Ok(false),
            }
            if !stat.has_ended() {
                self.code = Some(stat.code);
            }
        }
        Ok(true)
    }
}

impl Processes {
    pub(super) fn new() -> io::Result<Self> {
        let last_pid = LastPid::open()?;
        let pid = last_pid.read();
        Ok(Self {
            all: Vec::new(),
            family: FxHashMap::default(),
            last_awake: None,
            last_pid,
            settled_pid: pid,
            scanned_pid: pid,
        })
    }

    pub(super) fn get(&self, pid: i32) -> Option<&Process> {
        self.all.iter().find(|process| process.pid == pid)
    }

    pub(super) fn add(&mut self, pid: i32, owner: Owner, kind: Kind) -> io::Result<()> {
        let mut process = Process {
            pid,
            owner,
            kind,
            threads: Vec::new(),
            cpu_time: Duration::ZERO,
            busy_since: None,
            code: None,
            vetted_code: None,
        };
        process.list_threads()?;
        self.all.push(process);
        if kind == Kind::Program {
            self.relative(pid, owner);
        }
        Ok(())
    }

    fn relative(&mut self, pid: i32, owner: Owner) -> &mut Relative {
        self.family.entry(pid).or_insert(Relative { owner, names: Vec::new() })
    }

    pub(super) fn check_in(&mut self, pid: i32, owner: Owner, name: String) {
        self.relative(pid, owner).names.push(name);
    }

    /// The names under which a process has checked in.
    pub(super) fn names_of(&self, pid: i32) -> &[String] {
        self.family.get(&pid).map_or(&[], |relative| &relative.names)
    }

    /// Whether the process that was last found awake still is. That is quicker to find out than all the rest.
    pub(super) fn is_one_still_awake(&mut self) -> io::Result<bool> {
        let awake = self.all.iter_mut().find(|process| Some(process.pid) == self.last_awake);
        let is_awake = awake.map_or(Ok(false), |process| process.is_asleep(&mut |_, _, _| {}).map(|is| !is))?;
        self.last_awake.take_if(|_| !is_awake);
        Ok(is_awake)
    }

    /// Must come before a pass. It also lets go of what has ended.
    pub(super) fn read_cpu_times(&mut self) {
        self.all.retain_mut(|process| process.read_cpu_time().map(|time| process.cpu_time = time).is_some());
    }

    /// Whether all are asleep, and have been since `read_cpu_times`. `see` is given the call that each thread is in.
    pub(super) fn have_slept(&mut self, mut see: impl FnMut(&Process, i32, Call)) -> io::Result<bool> {
        for process in &mut self.all {
            if !process.is_asleep(&mut see)? {
                self.last_awake = Some(process.pid);
                return Ok(false);
            }
        }
        Ok(self.all.iter().all(|process| process.read_cpu_time() == Some(process.cpu_time)))
    }

    /// A pass has found all asleep.
    pub(super) fn note_idle(&mut self) {
        if self.settled_pid != self.scanned_pid {
            self.settled_pid = self.scanned_pid;
            self.family.retain(|pid, _| self.all.iter().any(|process| process.pid == *pid));
        }
    }

    pub(super) fn last_pid(&self) -> i32 {
        self.last_pid.read()
    }

    pub(super) fn is_settled_up_to(&self, pid: i32) -> bool {
        self.settled_pid == pid
    }

    /// Takes in the run's new threads and processes, up to the pid `last`, and says whether there were any.
    pub(super) fn scan(&mut self, last: i32) -> io::Result<bool> {
        let mut has_grown = false;
        for tid in procfs::pids_between(self.settled_pid, last) {
            if self.all.iter().any(|process| process.has_thread(tid)) {
                continue;
            }
            let Some(Kin { process: pid, parent, group }) = Kin::of(tid) else { continue };
            if let Some(process) = self.all.iter_mut().find(|process| process.pid == pid) {
                process.list_threads()?;
            } else if let Some(relative) = [pid, parent, group].iter().find_map(|pid| self.family.get(pid)) {
                self.add(pid, relative.owner, Kind::Program)?;
            } else {
                continue;
            }
            has_grown = true;
        }
        self.scanned_pid = last;
        Ok(has_grown)
    }

    /// For programs that do not come to rest. Each pid is looked at twice.
    pub(super) fn scan_while_busy(&mut self) -> io::Result<()> {
        let scanned = self.scanned_pid;
        self.scan(self.last_pid())?;
        self.settled_pid = scanned;
        self.read_cpu_times();
        Ok(())
    }

    /// What has left its process group would otherwise wait for ever for a clock that has stopped.
    pub(super) fn kill_all(&mut self) {
        let _ = self.scan(self.last_pid());
        for process in self.all.iter().filter(|process| process.kind == Kind::Program) {
            // An open file of `/proc` stays with its thread, even if the number is given to another.
            if process.threads.iter().any(|thread| thread.stat().is_some())
                && let Some(pid) = Pid::from_raw(process.pid)
            {
                let _ = kill_process(pid, Signal::KILL);
            }
        }
    }
}
