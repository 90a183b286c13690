//! The memory that the rig shares with the programs on its clock. Both the rig and the shim compile this file.
//!
//! It holds only atomics, and starts as zeros. Times are in microseconds.

use core::sync::atomic::{AtomicBool, AtomicI32, AtomicI64, AtomicU8, AtomicU32, AtomicU64, AtomicUsize};

/// Holds the number of the process's owner, its seed, and the path of this memory, with commas between.
pub(super) const VARIABLE: &core::ffi::CStr = c"MQRIG_CLOCK";
/// The real-time signal that ends a wait. The JVM takes 62, and Valgrind 64.
pub(super) const SIGNAL: i32 = 59;
/// A process belongs to the tests, which have the number 0, or to a service.
pub(super) const OWNERS: usize = 1024;

#[repr(C)]
pub(super) struct Shared {
    /// Since the first program was started.
    pub(super) now: AtomicU64,
    /// What each owner's calendar adds to `now` to get Unix time.
    pub(super) calendars: [AtomicI64; OWNERS],
    /// How often a program has started, by a hash of its seed and name, so that each start has its own randomness.
    pub(super) starts: [AtomicU32; 4096],
    /// A bit for each core that the programs are told they have, though they are kept to one. Zero if they are not.
    pub(super) cores: [AtomicU64; 16],
    /// Whether the rig, or a process on its clock, has listened on this TCP port.
    pub(super) listening_ports: [AtomicBool; 1 << 16],
    /// Whether a fault has closed this port of the gateway's.
    pub(super) closed_ports: [AtomicBool; 1 << 16],
    /// Whether a process on the clock has had this UDP port.
    pub(super) datagram_ports: [AtomicBool; 1 << 16],
    /// Whether a process on the clock has listened on a Unix socket, by the low bits of its pid.
    pub(super) listening_pids: [AtomicBool; 1 << 16],
    /// Whether a process on the clock has made a named pipe, by the low bits of its inode's number.
    pub(super) named_pipes: [AtomicBool; 1 << 16],
    /// How many reads have brought something from a peer outside the clock, and how many datagrams have gone to one.
    pub(super) replies: AtomicU64,
    /// Those from here on have never been used.
    pub(super) waits_used: AtomicUsize,
    pub(super) waits: [Wait; 8192],
    pub(super) notes_posted: AtomicU64,
    pub(super) notes: [Note; 256],
}

/// What one thread is waiting for.
#[repr(C)]
pub(super) struct Wait {
    /// One of the constants below.
    pub(super) state: AtomicU32,
    pub(super) pid: AtomicI32,
    pub(super) tid: AtomicI32,
    /// The owner whose calendar `deadline` is on, or `MONOTONIC` if it is on the scale of `Shared::now`.
    pub(super) calendar: AtomicU32,
    pub(super) deadline: AtomicI64,
    /// The `timespec` that the real call waits for. It is far off, until the rig zeroes it.
    pub(super) limit: [AtomicI64; 2],
}

impl Wait {
    pub(super) const FREE: u32 = 0;
    /// The other fields are being filled in.
    pub(super) const CLAIMED: u32 = 1;
    pub(super) const TIMED: u32 = 2;
    /// The deadline has come, and the thread has been signalled.
    pub(super) const EXPIRED: u32 = 3;
    /// It has been signalled again while asleep, so it has left this wait some other way.
    pub(super) const ABANDONED: u32 = 4;
    /// Not a deadline: something outside the clock owes an answer.
    pub(super) const OUTSIDE: u32 = 5;
    /// The rig is zeroing the limit, so the thread may not free the wait just yet.
    pub(super) const EXPIRING: u32 = 6;

    pub(super) const MONOTONIC: u32 = u32::MAX;
}

/// Something that a process tells the rig. Their order does not matter.
#[repr(C)]
pub(super) struct Note {
    /// One of the constants below.
    pub(super) kind: AtomicU32,
    pub(super) pid: AtomicI32,
    pub(super) owner: AtomicU32,
    /// It ends at the first zero.
    pub(super) text: [AtomicU8; 1024],
}

impl Note {
    pub(super) const FREE: u32 = 0;
    /// The other fields are being filled in.
    pub(super) const CLAIMED: u32 = 1;
    /// This process is on the clock, under this name.
    pub(super) const CHECKED_IN: u32 = 2;
    /// It is about to run the program at this path.
    pub(super) const RUNS: u32 = 3;
    /// It has a TCP connection on this machine, between this client's address and this server's.
    pub(super) const CONNECTED: u32 = 4;
    /// It has connected or sent to this peer, which is not on the clock.
    pub(super) const OUTSIDE: u32 = 5;
    /// It does nothing but read the clock.
    pub(super) const POLLS: u32 = 6;
    /// It does this, which cannot be done on the clock.
    pub(super) const UNSUPPORTED: u32 = 7;
    /// It has tried a port that a fault has closed.
    pub(super) const REFUSED: u32 = 8;
}
