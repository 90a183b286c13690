//! Stands in for the rig's clock on a system that has no shim. None can be made, so its methods are never called.

use std::io;
use std::net::SocketAddr;
use std::process::Command;
use std::thread::JoinHandle;

use super::{Activity, Owner, off_clock};
use crate::lang::{Diagnostic, Duration, Moment, Result};
use crate::live::process::ProcessGroup;
use crate::scenario::Service;

pub(in crate::live) enum RigClock {}

macro_rules! never_called {
    ($(fn $name:ident($receiver:ty $(, $argument:ty)*) -> $result:ty;)*) => {
        $(pub(in crate::live) fn $name(self: $receiver, $(_: $argument),*) -> $result {
            match *self {}
        })*
    };
}

impl RigClock {
    pub(in crate::live) fn new(_: &[Service], _: u64, _: Moment) -> Result<Self> {
        Err(off_clock("programs can be put on the rig's clock only on Linux with glibc, on x86-64 or AArch64".into()))
    }

    pub(super) fn spawn_thread<T>(
        &self,
        _: Owner,
        _: Option<&str>,
        _: impl FnOnce() -> T,
    ) -> io::Result<JoinHandle<T>> {
        match *self {}
    }

    never_called! {
        fn add_port(&Self, u16) -> ();
        fn audit(&mut Self) -> Result<()>;
        fn begin_ending(&mut Self) -> ();
        fn disturb(&mut Self) -> ();
        fn find_busy_loop(&mut Self) -> Result<bool>;
        fn has_connected(&mut Self, SocketAddr, SocketAddr) -> Result<bool>;
        fn has_port(&Self, u16) -> bool;
        fn is_disturbed(&Self) -> bool;
        fn look(&mut Self, impl FnOnce() -> bool) -> Result<Activity>;
        fn move_to(&mut Self, Duration) -> ();
        fn next_deadline(&Self) -> Option<Duration>;
        fn note_jump(&mut Self) -> ();
        fn now(&Self) -> Duration;
        fn refused(&Self) -> usize;
        fn run_down(&mut Self) -> ();
        fn set_port_closed(&Self, u16, bool) -> ();
        fn skew(&Self, Owner, i64) -> ();
        fn spawn(&mut Self, &mut Command, Owner) -> Result<io::Result<ProcessGroup>>;
        fn take_refused(&mut Self) -> Vec<Owner>;
        fn wake_next(&mut Self) -> bool;
        fn warn(&mut Self, String, &str) -> ();
        fn warnings(&Self) -> &[Diagnostic];
    }
}
