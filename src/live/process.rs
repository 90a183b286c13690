//! What only the operating system can do: process groups, prompt sockets, closed ports, and room for many connections.

use std::net::{SocketAddr, TcpListener};

#[cfg(not(unix))]
pub(super) use elsewhere::*;
#[cfg(unix)]
pub(super) use unix::*;

#[cfg(unix)]
const BACKLOG: i32 = 4096;

/// A peer that leaves Nagle's algorithm on waits for our TCP acknowledgement, which Linux delays by 40 ms. The setting
/// does not last, so this must follow every read.
#[cfg(target_os = "linux")]
pub(super) fn acknowledge_at_once(socket: &impl std::os::fd::AsFd) {
    let _ = rustix::net::sockopt::set_tcp_quickack(socket, true);
}

#[cfg(not(target_os = "linux"))]
pub(super) fn acknowledge_at_once<S>(_: &S) {}

/// Makes the system refuse connections, and says whether it could. The port is kept.
#[cfg(target_os = "linux")]
pub(super) fn stop_listening(listener: &TcpListener, address: SocketAddr) -> bool {
    let has_stopped = rustix::net::shutdown(listener, rustix::net::Shutdown::Read).is_ok();
    // A port that the system chose is given up with the shutdown. Binding any other again fails, and does no harm.
    let _ = rustix::net::bind(listener, &address);
    has_stopped
}

#[cfg(target_os = "linux")]
pub(super) fn resume_listening(listener: &TcpListener) -> std::io::Result<()> {
    Ok(rustix::net::listen(listener, BACKLOG)?)
}

#[cfg(not(target_os = "linux"))]
pub(super) fn stop_listening(_: &TcpListener, _: SocketAddr) -> bool {
    false
}

#[cfg(not(target_os = "linux"))]
pub(super) fn resume_listening(_: &TcpListener) -> std::io::Result<()> {
    Ok(())
}

/// Memory that is reserved and never touched then takes no room. If the system refuses, it only takes more.
pub(super) fn avoid_huge_pages() {
    #[cfg(target_os = "linux")]
    let _ = rustix::thread::disable_transparent_huge_pages(true);
}

#[cfg(unix)]
mod unix {
    use std::io;
    use std::net::TcpListener;
    use std::os::unix::process::{CommandExt, ExitStatusExt};
    use std::process::{Child, Command, ExitStatus, Stdio};

    use rustix::process::{
        Pid, Resource, Rlimit, Signal, getrlimit, kill_process_group, setrlimit, test_kill_process_group,
    };

    use crate::lang::Duration;
    use crate::live::clock::ProgramClock;

    /// A program and all that it starts. Dropping it kills them.
    pub(in crate::live) struct ProcessGroup {
        leader: Child,
        /// Kills the group if its input closes, which is how it learns that the rig was itself killed outright.
        watchdog: Option<Child>,
    }

    impl ProcessGroup {
        pub(in crate::live) fn spawn(command: &mut Command) -> io::Result<Self> {
            let mut group = Self { leader: command.process_group(0).spawn()?, watchdog: None };
            let mut watchdog = Command::new("sh");
            watchdog.args(["-c", "read line; kill -9 \"-$0\"", &group.leader.id().to_string()]).process_group(0);
            group.watchdog = Some(watchdog.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?);
            Ok(group)
        }

        #[cfg(has_shim)]
        pub(in crate::live) fn id(&self) -> u32 {
            self.leader.id()
        }

        /// How it ended, unless it is running, or has left others running in its place without complaint.
        pub(in crate::live) fn ending(&mut self) -> Option<ExitStatus> {
            let status = self.leader.try_wait().ok()??;
            (!status.success() || test_kill_process_group(Pid::from_child(&self.leader)).is_err()).then_some(status)
        }

        /// That of the program itself, whatever it has left running. A signal's number is added to 128.
        pub(in crate::live) fn exit_code(&mut self) -> Option<i32> {
            let status = self.leader.try_wait().ok()??;
            status.code().or(status.signal().map(|signal| 128 + signal))
        }

        /// Asks it to stop, and waits. A shell ends at once, so `is_quiet` says whether what it ran has too.
        pub(in crate::live) fn stop(mut self, clock: &ProgramClock, patience: Duration, is_quiet: impl Fn() -> bool) {
            let deadline = clock.now() + patience;
            if kill_process_group(Pid::from_child(&self.leader), Signal::TERM).is_ok() {
                while (self.ending().is_none() || !is_quiet()) && clock.now() < deadline {
                    clock.pause();
                }
            }
        }
    }

    /// Each of these fails only if the process has gone already.
    impl Drop for ProcessGroup {
        fn drop(&mut self) {
            let _ = kill_process_group(Pid::from_child(&self.leader), Signal::KILL);
            for child in self.watchdog.iter_mut().chain([&mut self.leader]) {
                let _ = child.kill().and_then(|()| child.wait());
            }
        }
    }

    /// Where the system refuses, fewer clients can connect at once, and nothing else changes.
    pub(in crate::live) fn make_room_for_clients(listener: &TcpListener) {
        allow_many_files();
        let _ = rustix::net::listen(listener, super::BACKLOG);
    }

    pub(in crate::live) fn allow_many_files() {
        let limit = getrlimit(Resource::Nofile);
        let wanted = limit.maximum.unwrap_or(u64::MAX).min(2 * crate::engine::MOST_OUTSIDE_CLIENTS as u64);
        let _ =
            setrlimit(Resource::Nofile, Rlimit { current: limit.current.map(|current| current.max(wanted)), ..limit });
    }
}

#[cfg(not(unix))]
mod elsewhere {
    use std::io;
    use std::process::{Command, ExitStatus};

    pub(in crate::live) enum ProcessGroup {}

    impl ProcessGroup {
        pub(in crate::live) fn spawn(_: &mut Command) -> io::Result<Self> {
            Err(io::Error::other(
                "the rig can start services only on Unix; give this one a `port:` and start it yourself",
            ))
        }

        pub(in crate::live) fn ending(&mut self) -> Option<ExitStatus> {
            match *self {}
        }

        pub(in crate::live) fn exit_code(&mut self) -> Option<i32> {
            match *self {}
        }

        pub(in crate::live) fn stop(
            self,
            _: &crate::live::clock::ProgramClock,
            _: crate::lang::Duration,
            _: impl Fn() -> bool,
        ) {
        }
    }

    pub(in crate::live) fn make_room_for_clients(_: &std::net::TcpListener) {}

    pub(in crate::live) fn allow_many_files() {}
}
