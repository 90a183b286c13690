//! The clock that a run's programs go by: the wall's, or the rig's, which moves only when all of them are idle.

#[cfg(has_shim)]
mod connections;
#[cfg(not(has_shim))]
mod elsewhere;
#[cfg(has_shim)]
mod layout;
#[cfg(has_shim)]
mod memory;
#[cfg(has_shim)]
mod pinning;
#[cfg(has_shim)]
mod processes;
#[cfg(has_shim)]
mod procfs;
#[cfg(has_shim)]
mod refusal;
#[cfg(has_shim)]
mod rig_clock;
// A crate of its own. It is named here so that `cargo fmt` finds it.
#[cfg(any())]
mod shim;
#[cfg(has_shim)]
mod waits;

use std::cell::RefCell;
use std::io;
use std::process::Command;
use std::rc::Rc;
use std::thread::JoinHandle;
use std::time::Instant;

use super::process::ProcessGroup;
use crate::lang::{Diagnostic, Duration, ErrorKind, Moment, Result};
use crate::scenario::Service;

#[cfg(not(has_shim))]
pub(super) use elsewhere::RigClock;
#[cfg(has_shim)]
pub(super) use rig_clock::RigClock;

/// What the programs on the rig's clock are doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(has_shim), allow(dead_code))]
pub(super) enum Activity {
    /// A thread is running, or bytes are in flight.
    Working,
    /// All are asleep, but something outside the clock owes one an answer.
    WaitingOutside,
    Idle,
}

/// The service that a process belongs to, counted from 1, or the tests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Owner(pub(super) usize);

impl Owner {
    pub(super) const TESTS: Self = Self(0);
}

/// Starts programs and times them, on either clock.
#[derive(Clone)]
pub(super) enum ProgramClock {
    Wall(Instant),
    Rig(Rc<RefCell<RigClock>>, Owner),
}

/// The error that `clock: auto` answers by taking the wall's clock.
pub(super) fn off_clock(message: String) -> Diagnostic {
    Diagnostic::rig(message).of_kind(ErrorKind::OffClock).help("`--clock wall` runs it in real time")
}

impl ProgramClock {
    /// `date` is the calendar when the first program starts.
    pub(super) fn of_rig(services: &[Service], seed: u64, date: Moment) -> Result<Self> {
        Ok(Self::Rig(Rc::new(RefCell::new(RigClock::new(services, seed, date)?)), Owner::TESTS))
    }

    pub(super) fn for_owner(&self, owner: Owner) -> Self {
        match self {
            Self::Wall(opened) => Self::Wall(*opened),
            Self::Rig(clock, _) => Self::Rig(clock.clone(), owner),
        }
    }

    pub(super) fn rig(&self) -> Option<&RefCell<RigClock>> {
        if let Self::Rig(clock, _) = self { Some(clock) } else { None }
    }

    /// Since before the first program was started.
    pub(super) fn now(&self) -> Duration {
        match self {
            Self::Wall(opened) => Duration::from_micros(opened.elapsed().as_micros() as u64),
            Self::Rig(clock, _) => clock.borrow().now(),
        }
    }

    /// One that the gateway listens on.
    pub(super) fn add_port(&self, port: u16) {
        if let Some(clock) = self.rig() {
            clock.borrow().add_port(port);
        }
    }

    /// The outer error says that the program cannot be put on the rig's clock.
    pub(super) fn spawn(&self, command: &mut Command) -> Result<io::Result<ProcessGroup>> {
        match self {
            Self::Wall(_) => Ok(ProcessGroup::spawn(command)),
            Self::Rig(clock, owner) => clock.borrow_mut().spawn(command, *owner),
        }
    }

    /// A thread of the rig's that deals with the programs, so the rig's clock must wait for it too. If it talks to a
    /// peer outside the clock, the clock waits until it has ended.
    pub(super) fn spawn_thread<T: Send + 'static>(
        &self,
        outside_peer: Option<&str>,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> io::Result<JoinHandle<T>> {
        match self {
            Self::Wall(_) => std::thread::Builder::new().spawn(work),
            Self::Rig(clock, owner) => clock.borrow_mut().spawn_thread(*owner, outside_peer, work),
        }
    }

    /// Lets a little time pass, for programs that are being stopped or torn down.
    pub(super) fn pause(&self) {
        match self {
            Self::Wall(_) => std::thread::sleep(std::time::Duration::from_millis(2)),
            Self::Rig(clock, _) => clock.borrow_mut().run_down(),
        }
    }
}
