//! The rig's clock: starts programs with the shim, finds out when they are idle, and moves their time.

use std::ffi::{OsStr, OsString};
use std::io;
use std::net::SocketAddr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::thread::JoinHandle;
use std::time::{Duration as Wall, Instant};

use rustc_hash::FxHashSet;

use super::connections::Connections;
use super::layout::{Note, OWNERS, VARIABLE};
use super::memory::{self, Memory};
use super::pinning::Pin;
use super::processes::{Kind, Processes};
use super::{Activity, Owner, off_clock, procfs, refusal};
use crate::lang::{Diagnostic, Dice, Duration, ErrorKind, Moment, Result};
use crate::live::process::ProcessGroup;
use crate::scenario::Service;

/// After a peer outside the clock has answered, how long the rest of its answer may take.
const REST_OF_ANSWER: Wall = Wall::from_millis(100);
/// How often the processes' open files are searched for timers.
const AUDIT_EVERY: Wall = Wall::from_millis(200);
/// The kernel may let a wait last for some microseconds even if its limit is zero.
const NO_WAIT: Wall = Wall::from_millis(1);
const MOST_WARNINGS: usize = 20;

const _: () = assert!(crate::scenario::MOST_SERVICES < OWNERS);

pub(in crate::live) struct RigClock {
    memory: Memory,
    shim: String,
    seed: u64,
    /// By owner, as messages name it.
    owners: Vec<String>,
    processes: Processes,
    connections: Connections,
    /// The programs that have been found fit for the clock.
    vetted: FxHashSet<PathBuf>,
    notes_read: u64,
    /// Who has tried a closed port, once for each time.
    refused: Vec<Owner>,
    /// How many answers have come from outside the clock, and when the last was noticed.
    replies: (u64, Option<Instant>),
    audited: Instant,
    /// The CPU time of the process that was last found in a wait that the shim does not know of, and when it was.
    suspect: Option<(Wall, Instant)>,
    /// Whether anything has been done to the programs since they were last found idle.
    is_disturbed: bool,
    /// Whether the run is over, so that no verdict is at stake.
    is_ending: bool,
    /// Whether some process is known not to be on the clock.
    has_refused: bool,
    warnings: Vec<Diagnostic>,
    pin: Option<Pin>,
}

fn unavailable(error: io::Error) -> Diagnostic {
    off_clock(format!("this system does not let the rig keep its programs' clock: {error}"))
}

impl RigClock {
    pub(in crate::live) fn new(services: &[Service], seed: u64, date: Moment) -> Result<Self> {
        let owners = services.iter().map(|service| format!("the service `{}`", service.name));
        let clock = Self {
            memory: Memory::new().map_err(unavailable)?,
            shim: memory::shim_path().map_err(unavailable)?,
            seed,
            owners: ["a test".into()].into_iter().chain(owners).collect(),
            processes: Processes::new().map_err(unavailable)?,
            connections: Connections::new().map_err(unavailable)?,
            vetted: FxHashSet::default(),
            notes_read: 0,
            refused: Vec::new(),
            replies: (0, None),
            audited: Instant::now(),
            suspect: None,
            is_disturbed: false,
            is_ending: false,
            has_refused: false,
            warnings: Vec::new(),
            pin: Pin::new(),
        };
        for owner in (0..clock.owners.len()).map(Owner) {
            clock.skew(owner, date.unix_micros());
        }
        for core in clock.pin.iter().flat_map(Pin::allowed) {
            clock.memory.cores[core / 64].fetch_or(1 << (core % 64), Relaxed);
        }
        Ok(clock)
    }

    /// Since the first program was started.
    pub(in crate::live) fn now(&self) -> Duration {
        Duration::from_micros(self.memory.now.load(Relaxed))
    }

    pub(in crate::live) fn move_to(&mut self, time: Duration) {
        self.memory.now.fetch_max(time.micros(), Release);
    }

    /// Moves an owner's calendar ahead by so many microseconds.
    pub(in crate::live) fn skew(&self, owner: Owner, micros: i64) {
        self.memory.calendars[owner.0].fetch_add(micros, Relaxed);
    }

    pub(in crate::live) fn next_deadline(&self) -> Option<Duration> {
        self.memory.next_deadline().map(Duration::from_micros)
    }

    /// Wakes one thread whose deadline has come, and says whether there was one. While the programs do not come to
    /// rest, it wakes all such threads.
    pub(in crate::live) fn wake_next(&mut self) -> bool {
        let (memory, processes) = (&self.memory, &self.processes);
        let has_woken = memory.signal_again(processes, !self.is_disturbed) || memory.end_next_wait(processes);
        while self.is_disturbed && memory.end_next_wait(processes) {}
        self.is_disturbed |= has_woken;
        has_woken
    }

    pub(in crate::live) fn is_disturbed(&self) -> bool {
        self.is_disturbed
    }

    pub(in crate::live) fn disturb(&mut self) {
        self.is_disturbed = true;
    }

    pub(super) fn add_port(&self, port: u16) {
        self.memory.listening_ports[usize::from(port)].store(true, Relaxed);
    }

    pub(in crate::live) fn set_port_closed(&self, port: u16, is_closed: bool) {
        self.memory.closed_ports[usize::from(port)].store(is_closed, Relaxed);
    }

    pub(in crate::live) fn refused(&self) -> usize {
        self.refused.len()
    }

    /// Who has tried a closed port since this was last called, in an order that does not depend on who was quicker.
    pub(in crate::live) fn take_refused(&mut self) -> Vec<Owner> {
        self.refused.sort_by_key(|owner| owner.0);
        std::mem::take(&mut self.refused)
    }

    /// Whether what listens on this port of this machine is on the clock.
    pub(in crate::live) fn has_port(&self, port: u16) -> bool {
        self.memory.listening_ports[usize::from(port)].load(Relaxed)
    }

    /// Whether a process on the clock has made this connection.
    pub(in crate::live) fn has_connected(&mut self, client: SocketAddr, server: SocketAddr) -> Result<bool> {
        self.read_notes()?;
        Ok(self.connections.has_had((client, server)))
    }

    pub(in crate::live) fn warnings(&self) -> &[Diagnostic] {
        &self.warnings
    }

    pub(in crate::live) fn warn(&mut self, message: String, help: &str) {
        let is_new = self.warnings.iter().all(|warning| warning.message() != message);
        if is_new && self.warnings.len() < MOST_WARNINGS && !self.is_ending {
            self.warnings.push(Diagnostic::new(message).of_kind(ErrorKind::Inexact).help(help));
        }
    }

    fn warn_of_peer(&mut self, owner: Owner, peer: &str) {
        let message = format!("{} talks to {peer}, which is not on the rig's clock", self.owners[owner.0]);
        self.warn(message, "the clock waits for its answers, but its timers do not follow; start it as a service");
    }

    fn refuse(&mut self, name: &str, owner: Owner, why: &str) -> Diagnostic {
        self.has_refused = true;
        off_clock(format!("`{name}`, in {}, cannot be put on the rig's clock: it {why}", self.owners[owner.0]))
    }

    fn vet(&mut self, program: &Path, owner: Owner) -> Result<()> {
        if self.vetted.contains(program) {
            return Ok(());
        }
        if let Some(why) = refusal::of_program(program) {
            return Err(self.refuse(&program.file_name().unwrap_or_default().to_string_lossy(), owner, why));
        }
        self.vetted.insert(program.into());
        Ok(())
    }

    pub(super) fn spawn(&mut self, command: &mut Command, owner: Owner) -> Result<io::Result<ProcessGroup>> {
        if let Some(program) = refusal::program_of(command)
            && let Err(refusal) = self.vet(&program, owner)
            && !self.is_ending
        {
            return Err(refusal);
        }
        let mut preload = OsString::from(&self.shim);
        if let Some(others) = refusal::variable_of(command, "LD_PRELOAD") {
            preload.extend([":".as_ref(), others.as_os_str()]);
        }
        let seed = Dice::stream(self.seed, &["program", &self.owners[owner.0]]).between(0, i64::MAX - 1);
        let ticket = format!("{},{seed},{}", owner.0, self.memory.path());
        command.env("LD_PRELOAD", preload).env(&*VARIABLE.to_string_lossy(), ticket);
        self.is_disturbed = true;
        Ok(ProcessGroup::spawn(command).and_then(|group| {
            self.processes.add(group.id() as i32, owner, Kind::Program)?;
            Ok(group)
        }))
    }

    pub(super) fn spawn_thread<T: Send + 'static>(
        &mut self,
        owner: Owner,
        outside_peer: Option<&str>,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> io::Result<JoinHandle<T>> {
        let (sender, tid) = std::sync::mpsc::channel();
        let thread = std::thread::Builder::new().spawn(move || {
            let _ = sender.send(rustix::thread::gettid().as_raw_nonzero().get());
            work()
        })?;
        let kind = if outside_peer.is_some() { Kind::OutsideHelper } else { Kind::Helper };
        self.processes.add(tid.recv().map_err(io::Error::other)?, owner, kind)?;
        if let Some(peer) = outside_peer {
            self.warn_of_peer(owner, peer);
        }
        self.is_disturbed = true;
        Ok(thread)
    }

    fn read_notes(&mut self) -> Result<()> {
        let posted = self.memory.notes_posted.load(Acquire);
        if posted == self.notes_read {
            return Ok(());
        }
        for at in 0..self.memory.notes.len() {
            let note = &self.memory.notes[at];
            let kind = note.kind.load(Acquire);
            if kind == Note::FREE || kind == Note::CLAIMED {
                continue;
            }
            let text = note.text.iter().map(|byte| byte.load(Relaxed)).take_while(|byte| *byte != 0).collect();
            let (pid, owner) = (note.pid.load(Relaxed), note.owner.load(Relaxed) as usize);
            note.kind.store(Note::FREE, Release);
            self.take_note(kind, pid, Owner(owner.min(self.owners.len() - 1)), text)?;
        }
        self.notes_read = posted;
        Ok(())
    }

    fn take_note(&mut self, kind: u32, pid: i32, owner: Owner, bytes: Vec<u8>) -> Result<()> {
        let text = String::from_utf8_lossy(&bytes).into_owned();
        match kind {
            Note::CHECKED_IN => self.processes.check_in(pid, owner, text),
            Note::RUNS => self.vet(Path::new(OsStr::from_bytes(&bytes)), owner)?,
            Note::CONNECTED => {
                if let Some((Ok(client), Ok(server))) = text.split_once(' ').map(|(a, b)| (a.parse(), b.parse())) {
                    self.connections.add((client, server));
                }
            }
            Note::REFUSED => self.refused.push(owner),
            Note::OUTSIDE => self.warn_of_peer(owner, &text),
            Note::POLLS => {
                let message = format!("{} reads the clock in a busy loop", self.owners[owner.0]);
                self.warn(message, "it was made to sleep for a millisecond at a time, so its times are that coarse");
            }
            Note::UNSUPPORTED => return Err(self.refuse(&self.name_of(pid), owner, &text)),
            _ => {}
        }
        Ok(())
    }

    /// It may have ended.
    fn name_of(&self, pid: i32) -> String {
        let name = Some(procfs::name_of(pid)).filter(|name| !name.is_empty());
        name.or_else(|| self.processes.names_of(pid).last().cloned()).unwrap_or_else(|| format!("process {pid}"))
    }

    /// Takes in new threads and processes, and says whether there were any. One that has ended by the time it is
    /// looked at may have left a child, so this goes on until no pid is new.
    fn find_newcomers(&mut self) -> Result<bool> {
        let mut last = self.processes.last_pid();
        self.read_notes()?;
        while !self.processes.is_settled_up_to(last) {
            if self.processes.scan(last).map_err(unavailable)? {
                return Ok(true);
            }
            if std::mem::replace(&mut last, self.processes.last_pid()) == last {
                break;
            }
            self.read_notes()?;
        }
        Ok(false)
    }

    /// Finds out what the programs are doing. `is_gateway_quiet` serves their connections, and says if all was still.
    pub(in crate::live) fn look(&mut self, is_gateway_quiet: impl FnOnce() -> bool) -> Result<Activity> {
        self.is_disturbed = true;
        self.read_notes()?;
        if self.processes.is_one_still_awake().map_err(unavailable)? {
            return Ok(Activity::Working);
        }
        self.processes.read_cpu_times();
        if self.find_newcomers()?
            || self.connections.have_bytes_in_flight().map_err(unavailable)?
            || !is_gateway_quiet()
        {
            return Ok(Activity::Working);
        }
        let mut unseen = None;
        let are_asleep = self.processes.have_slept(|process, tid, call| {
            if let Some(call) = refusal::timed_call(call)
                && process.kind == Kind::Program
                && !self.memory.has_wait_of(tid)
            {
                unseen = Some((process.pid, process.owner, process.cpu_time, call));
            }
        });
        if !are_asleep.map_err(unavailable)? {
            return Ok(Activity::Working);
        }
        self.vet_processes()?;
        if let Some((pid, owner, cpu_time, call)) = unseen {
            self.suspect.take_if(|(earlier, _)| *earlier != cpu_time);
            if self.suspect.get_or_insert((cpu_time, Instant::now())).1.elapsed() < NO_WAIT {
                return Ok(Activity::Working);
            }
            return Err(self.refuse(&self.name_of(pid), owner, &format!("waits in {call} out of the shim's sight")));
        }
        self.processes.note_idle();
        self.memory.free_waits_of_the_ended(&self.processes);
        if self.is_waiting_outside() {
            return Ok(Activity::WaitingOutside);
        }
        self.is_disturbed = false;
        Ok(Activity::Idle)
    }

    fn is_waiting_outside(&mut self) -> bool {
        let replies = self.memory.replies.load(Relaxed);
        if replies != self.replies.0 {
            self.replies = (replies, Some(Instant::now()));
        }
        self.replies.1.take_if(|noticed| noticed.elapsed() > REST_OF_ANSWER);
        self.replies.1.is_some()
            || self.memory.is_owed_an_answer()
            || self.processes.all.iter().any(|process| process.kind == Kind::OutsideHelper)
    }

    /// Checks each process that has begun to run another program.
    fn vet_processes(&mut self) -> Result<()> {
        let mut is_audit_due = self.audited.elapsed() > AUDIT_EVERY;
        for at in 0..self.processes.all.len() {
            let process = &mut self.processes.all[at];
            if process.kind != Kind::Program || process.code.is_none() || process.code == process.vetted_code {
                continue;
            }
            process.vetted_code = process.code;
            is_audit_due = true;
            let (pid, owner) = (process.pid, process.owner);
            if let Some(why) = refusal::of_process(pid, self.processes.names_of(pid)) {
                return Err(self.refuse(&self.name_of(pid), owner, why));
            }
        }
        if is_audit_due { self.audit() } else { Ok(()) }
    }

    /// Searches the processes' open files for timers. That is slow, so it is not done at every jump, but it must be
    /// done before a verdict is given.
    pub(in crate::live) fn audit(&mut self) -> Result<()> {
        self.audited = Instant::now();
        let mut programs = self.processes.all.iter().filter(|process| process.kind == Kind::Program);
        match programs.find_map(|process| Some((process.pid, process.owner, refusal::of_files(process.pid)?))) {
            Some((pid, owner, why)) => Err(self.refuse(&self.name_of(pid), owner, why)),
            None => Ok(()),
        }
    }

    /// Whether a process has been computing for too long at this instant. If so, it is reported.
    pub(in crate::live) fn find_busy_loop(&mut self) -> Result<bool> {
        self.processes.scan_while_busy().map_err(unavailable)?;
        let mut all = self.processes.all.iter_mut();
        let busy = all.find_map(|process| process.is_in_busy_loop().then_some((process.pid, process.owner)));
        let Some((pid, owner)) = busy else { return Ok(false) };
        let message = format!("`{}`, in {}, is in a busy loop", self.name_of(pid), self.owners[owner.0]);
        self.warn(message, "meanwhile time passed at the wall's speed, so the run may not repeat exactly");
        Ok(true)
    }

    /// All has been done that could be at this instant.
    pub(in crate::live) fn note_jump(&mut self) {
        for process in &mut self.processes.all {
            process.note_jump();
        }
    }

    /// From now on, no program is refused.
    pub(in crate::live) fn begin_ending(&mut self) {
        self.is_ending = true;
    }

    /// Moves on a little while the programs are being stopped. Unless all are idle and on the clock, it keeps to the
    /// wall's speed.
    pub(super) fn run_down(&mut self) {
        const STEP: Wall = Wall::from_micros(500);
        const LONGEST_JUMP: Duration = Duration::from_micros(100_000);
        let started = Instant::now();
        std::thread::yield_now();
        if self.look(|| true).is_ok_and(|activity| activity == Activity::Idle) && !self.has_refused {
            self.move_to((self.now() + LONGEST_JUMP).min(self.next_deadline().unwrap_or(Duration::LONGEST)));
        } else {
            std::thread::sleep(STEP);
            let _ = self.processes.scan_while_busy();
            self.move_to(self.now() + Duration::from_micros(started.elapsed().as_micros() as u64));
        }
        self.wake_next();
    }
}

impl Drop for RigClock {
    fn drop(&mut self) {
        self.processes.kill_all();
    }
}
