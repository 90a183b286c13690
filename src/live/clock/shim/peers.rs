//! Tells connections within the clock from those to peers outside it.
//!
//! The rig counts the bytes in flight on the first kind. On the second, a peer owes an answer from each send until
//! the next read, and the clock does not jump meanwhile. A datagram may never be answered, so it holds the clock only
//! for a moment.

use core::ffi::CStr;
use core::net::{IpAddr, SocketAddr};
use core::ptr::null_mut;
use core::sync::atomic::Ordering::{Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};

use super::layout::{Note, Wait};
use super::libc::{self, Any, Destination, c_int, keeping_errno, real, socket_option};
use super::rig::{self, shared};
use super::wait;

const AF_UNIX: u16 = 1;
const AF_INET: u16 = 2;
const AF_INET6: u16 = 10;
const SO_TYPE: c_int = 3;
const SOCK_STREAM: c_int = 1;
const SOCK_DGRAM: c_int = 2;

/// What is known of one file descriptor.
struct Peer {
    is_outside: AtomicBool,
    /// Set while it owes an answer.
    debt: AtomicPtr<Wait>,
}

static PEERS: [Peer; 1 << 16] =
    [const { Peer { is_outside: AtomicBool::new(false), debt: AtomicPtr::new(null_mut()) } }; 1 << 16];
/// Those from here on have never been outside.
static PEERS_USED: AtomicUsize = AtomicUsize::new(0);
/// Whether any datagram socket has been connected. Until then, a send with no address is no datagram.
static HAS_DATAGRAM_PEERS: AtomicBool = AtomicBool::new(false);

fn outside(fd: c_int) -> Option<&'static Peer> {
    PEERS[..PEERS_USED.load(Relaxed)].get(fd as usize).filter(|peer| peer.is_outside.load(Relaxed))
}

unsafe fn new_debt() -> &'static Wait {
    let debt = wait::claim();
    debt.state.store(Wait::OUTSIDE, Release);
    debt
}

impl Peer {
    unsafe fn replace_debt(&self, debt: *const Wait) {
        if let Some(old) = self.debt.swap(debt.cast_mut(), Relaxed).as_ref() {
            wait::free(old);
        }
    }
}

pub(super) unsafe fn note_asked(fd: c_int) {
    if let Some(peer) = outside(fd)
        && peer.debt.load(Relaxed).is_null()
    {
        peer.replace_debt(new_debt());
    }
}

pub(super) unsafe fn note_answered(fd: c_int) {
    if let Some(peer) = outside(fd) {
        shared().replies.fetch_add(1, Relaxed);
        peer.replace_debt(null_mut());
    }
}

pub(super) unsafe fn note_closed(fd: c_int) {
    if let Some(peer) = outside(fd)
        && !rig::is_in_vfork()
    {
        peer.is_outside.store(false, Relaxed);
        peer.replace_debt(null_mut());
    }
}

/// In a child, they are its parent's.
pub(super) fn forget_debts() {
    for peer in &PEERS[..PEERS_USED.load(Relaxed)] {
        peer.debt.store(null_mut(), Relaxed);
    }
}

/// A `sockaddr` of any family, and room for a zero after it.
struct Address([u8; 129]);

impl Address {
    unsafe fn of(fd: c_int, end: unsafe extern "C" fn(c_int, Any, *mut u32) -> c_int) -> Option<Self> {
        let mut address = Self([0; 129]);
        (end(fd, address.0.as_mut_ptr().cast(), &mut 128) == 0).then_some(address)
    }

    unsafe fn at(bytes: *const u8, size: u32) -> Self {
        let mut address = Self([0; 129]);
        address.0.as_mut_ptr().copy_from(bytes, size.min(128) as usize);
        address
    }

    fn family(&self) -> u16 {
        u16::from_ne_bytes([self.0[0], self.0[1]])
    }

    fn internet(&self) -> Option<SocketAddr> {
        let ip = match self.family() {
            AF_INET => IpAddr::from(*self.0[4..].first_chunk::<4>()?),
            AF_INET6 => IpAddr::from(*self.0[8..].first_chunk::<16>()?).to_canonical(),
            _ => return None,
        };
        Some(SocketAddr::new(ip, u16::from_be_bytes([self.0[2], self.0[3]])))
    }
}

fn is_on_this_machine(own: SocketAddr, peer: SocketAddr) -> bool {
    peer.ip().is_loopback() || peer.ip().is_unspecified() || peer.ip() == own.ip()
}

/// Nagle's algorithm and pacing would hold bytes back for a time on the wall, which the rig would have to wait out.
unsafe fn report_connection(fd: c_int, client: SocketAddr, server: SocketAddr) {
    const IPPROTO_TCP: c_int = 6;
    const TCP_NODELAY: c_int = 1;
    const TCP_CONGESTION: c_int = 13;
    real::setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, [1 as c_int].as_ptr().cast(), 4);
    real::setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, c"reno".as_ptr().cast(), 4);
    rig::tell(Note::CONNECTED, format_args!("{client} {server}"));
}

pub(super) unsafe fn note_accepted(fd: c_int) {
    note_closed(fd);
    let [own, peer] = [libc::getsockname, libc::getpeername].map(|end| Address::of(fd, end)?.internet());
    if let (Some(own), Some(peer)) = (own, peer)
        && is_on_this_machine(own, peer)
    {
        report_connection(fd, peer, own);
    }
}

/// Whether the connection is to a peer outside the clock. `asked` is the address that the program gave.
unsafe fn note_connected(fd: c_int, asked: &Address) -> Option<bool> {
    const SO_PEERCRED: c_int = 17;
    if asked.family() == AF_UNIX {
        let [pid, ..] = socket_option::<[c_int; 3]>(fd, SO_PEERCRED)?;
        let is_outside = !shared().listening_pids[usize::from(pid as u16)].load(Relaxed);
        if is_outside {
            let start = if asked.0[2] == 0 { 3 } else { 2 };
            rig::post(Note::OUTSIDE, CStr::from_bytes_until_nul(&asked.0[start..]).ok()?.to_bytes());
        }
        return Some(is_outside);
    }
    let (own, reached) = (Address::of(fd, libc::getsockname)?.internet()?, Address::of(fd, libc::getpeername));
    let peer = reached.as_ref().unwrap_or(asked).internet()?;
    let is_local = is_on_this_machine(own, peer);
    if is_local && shared().listening_ports[usize::from(peer.port())].load(Relaxed) {
        report_connection(fd, own, peer);
        return Some(false);
    }
    // A port on this machine that has not answered by now is closed, which is no peer to report.
    if !is_local || reached.is_some() {
        rig::tell(Note::OUTSIDE, format_args!("{peer}"));
    }
    Some(true)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn connect(fd: c_int, address: *const u8, size: u32) -> c_int {
    if address.is_null() || keeping_errno(|| socket_option(fd, SO_TYPE)) != Some(SOCK_STREAM) {
        HAS_DATAGRAM_PEERS.store(true, Relaxed);
        return real::connect(fd, address, size);
    }
    let result = waiting_outside(|| real::connect(fd, address, size));
    // `localhost` may be tried in IPv6 as well, where the gateway never listens.
    if let Some(SocketAddr::V4(asked)) = Address::at(address, size).internet()
        && shared().closed_ports[usize::from(asked.port())].load(Relaxed)
    {
        keeping_errno(|| rig::post(Note::REFUSED, b""));
    }
    if result == 0 || libc::errno() == libc::EINPROGRESS {
        note_closed(fd);
        if keeping_errno(|| note_connected(fd, &Address::at(address, size))) == Some(true)
            && let Some(peer) = PEERS.get(fd as usize)
        {
            PEERS_USED.fetch_max(fd as usize + 1, Relaxed);
            peer.is_outside.store(true, Relaxed);
            // The connection may not be up yet, and some servers speak first.
            note_asked(fd);
        }
    }
    result
}

/// The backlog is the longest that the system allows. The kernel would have a client that does not fit try again
/// after a second on the wall.
#[unsafe(no_mangle)]
unsafe extern "C" fn listen(fd: c_int, _backlog: c_int) -> c_int {
    let result = real::listen(fd, c_int::MAX);
    if result == 0 {
        match Address::of(fd, libc::getsockname).and_then(|own| own.internet()) {
            Some(own) => shared().listening_ports[usize::from(own.port())].store(true, Relaxed),
            None => shared().listening_pids[usize::from(libc::getpid() as u16)].store(true, Relaxed),
        }
    }
    result
}

/// Puts a datagram socket's port on the clock, and gives its address. `None` for any other file.
unsafe fn note_datagram_port(fd: c_int) -> Option<SocketAddr> {
    if socket_option(fd, SO_TYPE) != Some(SOCK_DGRAM) {
        return None;
    }
    let own = Address::of(fd, libc::getsockname)?.internet()?;
    shared().datagram_ports[usize::from(own.port())].store(true, Relaxed);
    Some(own)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn bind(fd: c_int, address: *const u8, size: u32) -> c_int {
    let result = real::bind(fd, address, size);
    keeping_errno(|| note_datagram_port(fd));
    result
}

/// Something has been sent, to this address if the call had one.
pub(super) unsafe fn note_sent(fd: c_int, Destination { address, size }: Destination) {
    if address.is_null() && !HAS_DATAGRAM_PEERS.load(Relaxed) {
        return;
    }
    let Some(own) = note_datagram_port(fd) else { return };
    let peer = if address.is_null() { Address::of(fd, libc::getpeername) } else { Some(Address::at(address, size)) };
    let Some(peer) = peer.and_then(|peer| peer.internet()) else { return };
    if !is_on_this_machine(own, peer) || !shared().datagram_ports[usize::from(peer.port())].load(Relaxed) {
        shared().replies.fetch_add(1, Relaxed);
        rig::tell(Note::OUTSIDE, format_args!("{peer}"));
    }
}

/// For a call in which the C library itself talks to another machine.
unsafe fn waiting_outside<T>(call: impl FnOnce() -> T) -> T {
    let debt = new_debt();
    let result = call();
    wait::free(debt);
    result
}

macro_rules! lookups {
    ($($name:ident($($argument:ident),*) -> $result:ty;)*) => {
        $(#[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: Any),*) -> $result {
            waiting_outside(|| real::$name($($argument),*))
        })*
    };
}

lookups! {
    getaddrinfo(a, b, c, d) -> c_int;
    gethostbyaddr_r(a, b, c, d, e, f, g, h) -> c_int;
    gethostbyname(a) -> Any;
    gethostbyname_r(a, b, c, d, e, f) -> c_int;
    getnameinfo(a, b, c, d, e, f, g) -> c_int;
}
