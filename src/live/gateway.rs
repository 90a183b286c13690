//! Where outside clients connect. It turns their bytes into packets for the engine, and back.
//!
//! Its tasks run on the engine's own thread, and only during `exchange`, so a message crosses no thread here.

mod connection;
mod transport;

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use tokio::runtime::Runtime;
use tokio::sync::{mpsc, oneshot};

use super::codec::Codec;
use crate::lang::{Diagnostic, Result};
use crate::mqtt::{Ack, ClientId, ConnectionId, Reason, ServerPacket, WirePacket};
use crate::scenario::GatewaySettings;

/// The most bytes that may wait for one client to read them.
const LONGEST_BACKLOG: usize = 256 << 20;
const SWEEP: Duration = Duration::from_millis(50);

/// A bound port.
pub(crate) struct Listener {
    socket: TcpListener,
    pub(crate) address: SocketAddr,
}

/// The sockets of all outside clients.
pub(crate) struct Gateway {
    shared: Arc<Shared>,
    inbox: mpsc::Receiver<Notice>,
    connections: FxHashMap<ConnectionId, Connection>,
    /// Those with bytes that their task has not been given yet.
    unflushed: Vec<ConnectionId>,
    /// Packets for the engine that came from here and not from a client.
    own: Vec<(ConnectionId, WirePacket)>,
    swept: Instant,
    runtime: Runtime,
}

/// What every connection's task needs.
struct Shared {
    tls: Option<tokio_rustls::TlsAcceptor>,
    passwords: FxHashMap<String, String>,
    limit: usize,
    serial: AtomicU64,
    notices: mpsc::Sender<Notice>,
}

enum Notice {
    Opened(ConnectionId, Box<Connection>, WirePacket),
    Packets(ConnectionId, Vec<WirePacket>),
}

/// The engine's end of a connection. Dropping it hangs up.
struct Connection {
    codec: Codec,
    /// How long it may say nothing.
    keep_alive_limit: Option<Duration>,
    last_heard: Instant,
    is_blackholed: bool,
    pending: Vec<u8>,
    backlog: Arc<AtomicUsize>,
    writer: mpsc::UnboundedSender<Vec<u8>>,
    _hang_up: oneshot::Sender<()>,
}

impl Listener {
    pub(crate) fn open(address: SocketAddr) -> Result<Self> {
        let open = || {
            let listener = TcpListener::bind(address)?;
            listener.set_nonblocking(true)?;
            super::process::make_room_for_clients(&listener);
            Ok(Self { address: listener.local_addr()?, socket: listener })
        };
        open().map_err(|error: std::io::Error| {
            Diagnostic::rig(format!("cannot listen on {address}: {error}")).help("choose another port")
        })
    }
}

impl Gateway {
    pub(crate) fn new(settings: &GatewaySettings) -> Result<Self> {
        let password = |(user, variable): &(String, String)| match std::env::var(variable) {
            Ok(password) => Ok((user.clone(), password)),
            Err(_) => {
                Err(Diagnostic::new(format!("the environment variable named for the password of `{user}` is not set"))
                    .help("give the name of a variable that holds the password, not the password itself"))
            }
        };
        let (notices, inbox) = mpsc::channel(256);
        let shared = Shared {
            tls: settings.tls.as_ref().map(super::tls::server).transpose()?.map(Into::into),
            passwords: settings.passwords.iter().map(password).collect::<Result<_>>()?,
            limit: settings.max_packet,
            serial: AtomicU64::new(1),
            notices,
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(cannot_start)?;
        Ok(Self {
            shared: Arc::new(shared),
            inbox,
            connections: FxHashMap::default(),
            unflushed: Vec::new(),
            own: Vec::new(),
            swept: Instant::now(),
            runtime,
        })
    }

    /// What must never be shown.
    pub(crate) fn secrets(&self) -> Vec<String> {
        self.shared.passwords.values().cloned().collect()
    }

    /// Accepts clients on `listener`, as connections of `service` if it is that one's.
    pub(crate) fn listen(&self, listener: &Listener, service: Option<ClientId>) -> Result<()> {
        let _context = self.runtime.enter();
        let listener = listener.socket.try_clone().and_then(tokio::net::TcpListener::from_std).map_err(cannot_start)?;
        let shared = self.shared.clone();
        self.runtime.spawn(async move {
            loop {
                match listener.accept().await {
                    Ok((stream, _)) => {
                        tokio::spawn(connection::serve(stream, service, shared.clone()));
                    }
                    // Out of file descriptors, most likely, until some client leaves.
                    Err(_) => tokio::time::sleep(SWEEP).await,
                }
            }
        });
        Ok(())
    }

    pub(crate) fn send(&mut self, id: ConnectionId, packet: &ServerPacket) {
        let Some(connection) = self.connections.get_mut(&id) else { return };
        if connection.pending.is_empty() {
            self.unflushed.push(id);
        }
        let fits = connection.codec.encode(packet, &mut connection.pending);
        match packet {
            // MQTT has the broker pass over a message that is too large for a client, as if it had been sent.
            ServerPacket::Publish { delivery, id: packet_id, .. } if !fits && delivery.qos > 0 => {
                let ack = if delivery.qos == 1 { Ack::Puback } else { Ack::Pubcomp };
                self.own.push((id, WirePacket::Ack(ack, *packet_id)));
            }
            ServerPacket::Close(_) => {
                connection.flush();
                self.connections.remove(&id);
            }
            _ if connection.pending.len() + connection.backlog.load(Ordering::Relaxed) > LONGEST_BACKLOG => {
                self.connections.remove(&id);
                self.own.push((id, WirePacket::Abort(Reason::TooSlow)));
            }
            _ => {}
        }
    }

    /// During a blackhole its keep-alive is left to the engine, which goes by the run's clock.
    pub(crate) fn set_blackholed(&mut self, id: ConnectionId, is_blackholed: bool) {
        let Some(connection) = self.connections.get_mut(&id) else { return };
        connection.is_blackholed = is_blackholed;
        if !is_blackholed {
            connection.last_heard = Instant::now();
        }
    }

    /// Writes what is waiting, and returns what clients have sent, waiting up to `wait` for something.
    pub(crate) fn exchange(&mut self, wait: Duration) -> Vec<(ConnectionId, WirePacket)> {
        for id in self.unflushed.drain(..) {
            if let Some(connection) = self.connections.get_mut(&id) {
                connection.flush();
            }
        }
        let mut packets = std::mem::take(&mut self.own);
        let mut notices = Vec::new();
        let inbox = &mut self.inbox;
        self.runtime.block_on(async {
            if wait.is_zero() || !packets.is_empty() || !inbox.is_empty() {
                // The first turn finds which sockets are ready, and the second reads them.
                tokio::task::yield_now().await;
                tokio::task::yield_now().await;
            } else {
                notices.extend(tokio::time::timeout(wait, inbox.recv()).await.ok().flatten());
            }
        });
        notices.extend(std::iter::from_fn(|| inbox.try_recv().ok()));
        let now = Instant::now();
        for notice in notices {
            match notice {
                Notice::Opened(id, connection, connect) => {
                    self.connections.insert(id, *connection);
                    packets.push((id, connect));
                }
                Notice::Packets(id, received) => {
                    if let Some(connection) = self.connections.get_mut(&id) {
                        connection.last_heard = now;
                    }
                    packets.extend(received.into_iter().map(|packet| (id, packet)));
                }
            }
        }
        if now - self.swept > SWEEP {
            self.swept = now;
            for (id, connection) in &mut self.connections {
                let quiet = now.saturating_duration_since(connection.last_heard);
                if !connection.is_blackholed && connection.keep_alive_limit.is_some_and(|limit| quiet > limit) {
                    connection.keep_alive_limit = None;
                    packets.push((*id, WirePacket::Abort(Reason::KeepAlive)));
                }
            }
        }
        packets
    }
}

impl Connection {
    fn flush(&mut self) {
        self.backlog.fetch_add(self.pending.len(), Ordering::Relaxed);
        // If its task has ended, a notice that says so is on its way.
        let _ = self.writer.send(std::mem::take(&mut self.pending));
    }
}

fn cannot_start(error: std::io::Error) -> Diagnostic {
    Diagnostic::rig(format!("cannot start the gateway: {error}"))
}
