//! Counts the bytes at both ends of each TCP connection among the programs and the rig.
//!
//! Even on loopback the kernel may hold bytes back, for an acknowledgement or a busy core, while both ends sleep. The
//! counts come from `sock_diag(7)`, as those of `ss` do.

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener};
use std::os::fd::OwnedFd;

use rustc_hash::FxHashSet;
use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, netlink};

const SOCK_DIAG_BY_FAMILY: u16 = 20;
const INET_DIAG_INFO: u16 = 2;
const ESTABLISHED: u8 = 1;
const SYN_SENT: u8 = 2;
const LISTEN: u8 = 10;

/// The addresses of a connection's client and server.
pub(super) type Ends = (SocketAddr, SocketAddr);

pub(super) struct Connections {
    kernel: OwnedFd,
    open: Vec<Ends>,
    all: FxHashSet<Ends>,
}

/// One end of a connection. A FIN counts as a byte.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Socket {
    state: u8,
    written: u64,
    received: u64,
    unread: u32,
}

impl Connections {
    /// It is an error if the kernel does not answer such questions.
    pub(super) fn new() -> io::Result<Self> {
        let (family, protocol) = (AddressFamily::NETLINK, Some(netlink::SOCK_DIAG));
        let kernel = rustix::net::socket_with(family, SocketType::DGRAM, SocketFlags::CLOEXEC, protocol)?;
        let connections = Self { kernel, open: Vec::new(), all: FxHashSet::default() };
        let sample = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        match connections.look_up(sample.local_addr()?, (Ipv4Addr::UNSPECIFIED, 0).into())? {
            Some(_) => Ok(connections),
            None => Err(io::Error::other("the kernel has no `tcp_diag`")),
        }
    }

    pub(super) fn add(&mut self, ends: Ends) {
        self.all.insert(ends);
        if !self.open.contains(&ends) {
            self.open.push(ends);
        }
    }

    pub(super) fn has_had(&self, ends: Ends) -> bool {
        self.all.contains(&ends)
    }

    /// Also lets go of those that have closed.
    pub(super) fn have_bytes_in_flight(&mut self) -> io::Result<bool> {
        for at in (0..self.open.len()).rev() {
            let (client, server) = self.open[at];
            let is_connection = |socket: &Socket| socket.state != LISTEN;
            let sockets = (self.look_up(client, server)?, self.look_up(server, client)?.filter(is_connection));
            if is_in_flight(sockets) {
                return Ok(true);
            }
            if sockets.0.is_none() || sockets.1.is_none() {
                self.open.swap_remove(at);
            }
        }
        Ok(false)
    }

    fn look_up(&self, own: SocketAddr, peer: SocketAddr) -> io::Result<Option<Socket>> {
        rustix::io::retry_on_intr(|| rustix::net::send(&self.kernel, &request(own, peer), SendFlags::empty()))?;
        let mut reply = [0; 1024];
        let (length, _) = rustix::net::recv(&self.kernel, &mut reply[..], RecvFlags::DONTWAIT)?;
        Ok(Socket::parse(&reply[..length]))
    }
}

/// Bytes that wait only because their receiver does not read are not in flight.
fn is_in_flight(sockets: (Option<Socket>, Option<Socket>)) -> bool {
    match sockets {
        // The client's count includes its SYN.
        (Some(client), Some(server)) => {
            client.state == SYN_SENT
                || server.unread == 0 && client.written > server.received + 1
                || client.unread == 0 && server.written > client.received
        }
        // The handshake, or a reset, has yet to arrive.
        (Some(only), None) | (None, Some(only)) => matches!(only.state, ESTABLISHED | SYN_SENT),
        (None, None) => false,
    }
}

/// A `nlmsghdr` and an `inet_diag_req_v2`.
fn request(own: SocketAddr, peer: SocketAddr) -> [u8; 72] {
    let mut bytes = [0; 72];
    let mut put = |at: usize, field: &[u8]| bytes[at..at + field.len()].copy_from_slice(field);
    put(0, &72_u32.to_ne_bytes());
    put(4, &SOCK_DIAG_BY_FAMILY.to_ne_bytes());
    put(6, &(libc::NLM_F_REQUEST as u16).to_ne_bytes());
    let family = if own.is_ipv4() { libc::AF_INET } else { libc::AF_INET6 };
    put(16, &[family as u8, libc::IPPROTO_TCP as u8, 1 << (INET_DIAG_INFO - 1)]);
    put(24, &own.port().to_be_bytes());
    put(26, &peer.port().to_be_bytes());
    for (at, address) in [(28, own), (44, peer)] {
        match address.ip() {
            IpAddr::V4(ip) => put(at, &ip.octets()),
            IpAddr::V6(ip) => put(at, &ip.octets()),
        }
    }
    // No cookie.
    put(64, &[0xff; 8]);
    bytes
}

fn field<const N: usize>(bytes: &[u8], at: usize) -> Option<[u8; N]> {
    bytes.get(at..)?.first_chunk().copied()
}

impl Socket {
    /// A `nlmsghdr`, an `inet_diag_msg` and its attributes. `None` for an error, which means that there is no such
    /// socket, or for one with no `tcp_info`, which is only half open or has closed.
    fn parse(reply: &[u8]) -> Option<Self> {
        if u16::from_ne_bytes(field(reply, 4)?) != SOCK_DIAG_BY_FAMILY {
            return None;
        }
        let (unread, unacknowledged) = (u32::from_ne_bytes(field(reply, 72)?), u32::from_ne_bytes(field(reply, 76)?));
        let mut attribute = reply.get(88..)?;
        while u16::from_ne_bytes(field(attribute, 2)?) != INET_DIAG_INFO {
            let length = usize::from(u16::from_ne_bytes(field(attribute, 0)?));
            attribute = attribute.get(length.max(4).next_multiple_of(4)..)?;
        }
        let [acknowledged, received] = [124, 132].map(|at| field(attribute, at).map(u64::from_ne_bytes));
        Some(Self { state: reply[17], written: acknowledged? + u64::from(unacknowledged), received: received?, unread })
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::net::TcpStream;

    use super::*;

    fn wait_until_delivered(connections: &mut Connections) {
        while connections.have_bytes_in_flight().unwrap() {}
    }

    #[test]
    fn bytes_that_the_kernel_holds_back_are_in_flight_until_they_arrive() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mut client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let mut server = listener.accept().unwrap().0;
        let mut connections = Connections::new().unwrap();
        connections.add((client.local_addr().unwrap(), server.local_addr().unwrap()));
        server.set_nonblocking(true).unwrap();
        client.set_nonblocking(true).unwrap();
        for _ in 0..2 {
            rustix::net::sockopt::set_tcp_cork(&client, true).unwrap();
            client.write_all(b"x").unwrap();
            wait_until_delivered(&mut connections);
            assert_eq!(server.read(&mut [0; 8]).unwrap(), 1);
            std::mem::swap(&mut client, &mut server);
        }
        drop((client, server));
        wait_until_delivered(&mut connections);
    }

    #[test]
    fn a_receiver_that_does_not_read_keeps_nothing_in_flight() {
        let socket = |written, received, unread| Some(Socket { state: ESTABLISHED, written, received, unread });
        assert!(is_in_flight((socket(1, 10, 0), socket(11, 0, 0))));
        assert!(!is_in_flight((socket(1, 10, 10), socket(11, 0, 0))));
        assert!(!is_in_flight((socket(4, 0, 0), socket(0, 3, 0))));
    }
}
