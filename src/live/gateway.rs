//! Where outside clients connect. It turns their bytes into packets for the engine, and back.
//!
//! Its tasks run on the engine's own thread, and only during `exchange` or `serve`, so a message crosses no thread here.

mod connection;
mod http;
mod port;
mod transport;
mod trickle;

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use tokio::runtime::Runtime;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinHandle;

use super::Listener;
use super::codec::Codec;
use crate::engine::{Caller, Input, ServiceEvent, WireEffect};
use crate::lang::{self, Diagnostic, Result};
use crate::mqtt::{Ack, ClientId, ConnectionId, Publication, Reason, ServerPacket, WirePacket};
use crate::scenario::GatewaySettings;
use http::Responder;
use port::Port;
use trickle::Trickle;

/// The most bytes that may wait for one client to read them.
const LONGEST_BACKLOG: usize = 256 << 20;
/// On the rig's clock, no more is read until the engine has taken so many packets, or bytes of payload.
const MOST_HELD: (usize, usize) = (10_000, 64 << 20);
const SWEEP: Duration = Duration::from_millis(50);
/// On the wall's clock, the time for a client to read one piece of a split packet before the next comes.
const BETWEEN_PIECES: Duration = Duration::from_micros(100);

/// The sockets of all outside clients.
pub(crate) struct Gateway {
    shared: Arc<Shared>,
    inbox: mpsc::Receiver<Notice>,
    ports: Vec<Port>,
    connections: FxHashMap<ConnectionId, Connection>,
    /// For each HTTP connection that is waiting for an answer.
    responders: FxHashMap<ConnectionId, Responder>,
    /// Those with bytes that their task has not been given yet.
    unflushed: Vec<ConnectionId>,
    /// Those that are being sent packets in pieces.
    trickling: Vec<ConnectionId>,
    /// What the engine has yet to take, and the size of its payloads.
    inputs: Vec<Input>,
    payload_bytes: usize,
    opened: Instant,
    swept: Instant,
    /// What the rig's clock reads, for the connections that are on it.
    pub(super) rig_time: lang::Duration,
    runtime: Runtime,
}

/// What every connection's task needs.
struct Shared {
    tls: Option<tokio_rustls::TlsAcceptor>,
    passwords: FxHashMap<String, String>,
    limit: usize,
    serial: AtomicU64,
    notices: mpsc::Sender<Notice>,
    /// On the rig's clock, the run's. The ids that the gateway makes up then follow from it.
    seed: Option<u64>,
    /// How often any task has run.
    polls: AtomicU64,
}

impl Shared {
    fn spawn<T: Send + 'static>(self: &Arc<Self>, task: impl Future<Output = T> + Send + 'static) -> JoinHandle<T> {
        let (shared, mut task) = (self.clone(), Box::pin(task));
        tokio::spawn(std::future::poll_fn(move |context| {
            shared.polls.fetch_add(1, Ordering::Relaxed);
            task.as_mut().poll(context)
        }))
    }
}

enum Notice {
    Opened(ConnectionId, Box<Connection>, WirePacket),
    Packets(ConnectionId, Vec<WirePacket>),
    Violation(ConnectionId, String),
    Service(ClientId, ServiceEvent),
    Request(Caller, Box<Publication>, Responder),
    HungUp(Caller),
}

/// The engine's end of a connection. Dropping it hangs up.
struct Connection {
    codec: Codec,
    /// How long it may say nothing.
    keep_alive_limit: Option<lang::Duration>,
    /// By the rig's clock if it is on that, and otherwise since the gateway was opened.
    last_heard: lang::Duration,
    is_on_rig_clock: bool,
    service: Option<ClientId>,
    /// The client's address, and the one that it connected to.
    ends: (SocketAddr, SocketAddr),
    is_blackholed: bool,
    pending: Vec<u8>,
    splits_next: bool,
    trickle: Trickle,
    backlog: Arc<AtomicUsize>,
    writer: mpsc::UnboundedSender<Vec<u8>>,
    /// How many more bytes its task may read, if that is limited.
    window: watch::Sender<Option<usize>>,
    /// Whether it ends with a TCP reset.
    resets: Arc<AtomicBool>,
}

impl Gateway {
    pub(crate) fn new(settings: &GatewaySettings, seed: Option<u64>) -> Result<Self> {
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
            seed,
            polls: AtomicU64::new(0),
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(cannot_start)?;
        Ok(Self {
            shared: Arc::new(shared),
            inbox,
            ports: Vec::new(),
            connections: FxHashMap::default(),
            responders: FxHashMap::default(),
            unflushed: Vec::new(),
            trickling: Vec::new(),
            inputs: Vec::new(),
            payload_bytes: 0,
            opened: Instant::now(),
            swept: Instant::now(),
            rig_time: lang::Duration::ZERO,
            runtime,
        })
    }

    /// What must never be shown.
    pub(crate) fn secrets(&self) -> Vec<String> {
        self.shared.passwords.values().cloned().collect()
    }

    /// Accepts clients on `listener`, as connections of `service` if it is that one's.
    pub(crate) fn listen(&mut self, listener: &Listener, service: Option<ClientId>) -> Result<()> {
        let _context = self.runtime.enter();
        self.ports.push(Port::new(listener.share()?, service, &self.shared).map_err(cannot_start)?);
        Ok(())
    }

    /// Opens or closes the port of a service, or that for guests. Returns its number, if there is such a port.
    pub(super) fn set_port(&mut self, service: Option<ClientId>, is_open: bool) -> Result<Option<u16>> {
        let Some(port) = self.ports.iter_mut().find(|port| port.service == service) else { return Ok(None) };
        let (address, _context) = (port.listener.address, self.runtime.enter());
        let cannot = |error| Diagnostic::rig(format!("cannot listen on {address} again: {error}"));
        port.set_open(is_open, &self.shared).map_err(cannot)?;
        Ok(Some(address.port()))
    }

    pub(super) fn carry_out(&mut self, id: ConnectionId, effect: WireEffect) {
        let Some(connection) = self.connections.get_mut(&id) else { return };
        match effect {
            WireEffect::Send(packet) => self.send(id, &packet, |size| size),
            WireEffect::SendHalf(packet) => self.send(id, &packet, |size| size / 2),
            WireEffect::Split => connection.splits_next = true,
            // It may have been silent only because it was not listened to.
            WireEffect::Window(bytes) => {
                if *connection.window.borrow() != bytes || bytes.is_some() {
                    connection.window.send_replace(bytes);
                    self.note_heard(id);
                }
            }
            WireEffect::Blackhole(is_on) => {
                connection.is_blackholed = is_on;
                self.note_heard(id);
            }
        }
    }

    /// `part` says how many of the packet's bytes are sent.
    fn send(&mut self, id: ConnectionId, packet: &ServerPacket, part: fn(usize) -> usize) {
        let Some(connection) = self.connections.get_mut(&id) else { return };
        let start = connection.pending.len();
        if start == 0 {
            self.unflushed.push(id);
        }
        let fits = connection.codec.encode(packet, &mut connection.pending);
        connection.pending.truncate(start + part(connection.pending.len() - start));
        let is_split = std::mem::take(&mut connection.splits_next);
        if is_split || !connection.trickle.is_empty() {
            if connection.trickle.is_empty() {
                self.trickling.push(id);
            }
            connection.trickle.push(connection.pending.split_off(start), is_split);
        }
        match packet {
            // MQTT has the broker pass over a message that is too large for a client, as if it had been sent.
            ServerPacket::Publish { delivery, id: packet_id, .. } if !fits && delivery.qos > 0 => {
                let ack = if delivery.qos == 1 { Ack::Puback } else { Ack::Pubcomp };
                self.inputs.push(Input::Packet(id, WirePacket::Ack(ack, *packet_id)));
            }
            ServerPacket::Rejected(_) | ServerPacket::Close(_) => {
                connection.resets.store(matches!(packet, ServerPacket::Close(Reason::Reset)), Ordering::Relaxed);
                while let Some(piece) = connection.trickle.next_piece() {
                    connection.pending.extend(piece);
                }
                connection.flush();
                self.connections.remove(&id);
            }
            _ if connection.unread() > LONGEST_BACKLOG => {
                self.connections.remove(&id);
                self.inputs.push(Input::Packet(id, WirePacket::Abort(Reason::TooSlow)));
            }
            _ => {}
        }
    }

    /// Gives the task of each connection that has split packets one more piece, and says whether there was any.
    pub(super) fn trickle(&mut self) -> bool {
        let had_any = !self.trickling.is_empty();
        self.trickling.retain(|id| {
            let Some(connection) = self.connections.get_mut(id) else { return false };
            connection.pending.extend(connection.trickle.next_piece().unwrap_or_default());
            connection.flush();
            !connection.trickle.is_empty()
        });
        had_any
    }

    fn wall_time(&self) -> lang::Duration {
        lang::Duration::from_micros(self.opened.elapsed().as_micros() as u64)
    }

    fn note_heard(&mut self, id: ConnectionId) {
        let wall_time = self.wall_time();
        if let Some(connection) = self.connections.get_mut(&id) {
            connection.last_heard = if connection.is_on_rig_clock { self.rig_time } else { wall_time };
        }
    }

    /// Gives each connection's task what has been sent to it.
    pub(crate) fn flush(&mut self) {
        for id in self.unflushed.drain(..) {
            if let Some(connection) = self.connections.get_mut(&id) {
                connection.flush();
            }
        }
    }

    /// Writes what has been flushed, and returns what clients have sent, waiting up to `wait` for something.
    pub(crate) fn exchange(&mut self, wait: Duration) -> Vec<Input> {
        if self.trickle() {
            self.run_tasks(Duration::ZERO);
            std::thread::sleep(BETWEEN_PIECES);
        } else {
            self.run_tasks(if self.inputs.is_empty() { wait } else { Duration::ZERO });
        }
        self.take_inputs()
    }

    fn take_inputs(&mut self) -> Vec<Input> {
        self.payload_bytes = 0;
        std::mem::take(&mut self.inputs)
    }

    fn run_tasks(&mut self, wait: Duration) {
        let inbox = &mut self.inbox;
        let mut first = self.runtime.block_on(async {
            if !wait.is_zero() && inbox.is_empty() {
                return tokio::time::timeout(wait, inbox.recv()).await.ok().flatten();
            }
            // The first turn finds which sockets are ready, and the second reads them.
            tokio::task::yield_now().await;
            tokio::task::yield_now().await;
            None
        });
        while let Some(notice) = first.take().or_else(|| self.inbox.try_recv().ok()) {
            let (id, packets) = match notice {
                Notice::Opened(id, connection, connect) => {
                    self.connections.insert(id, *connection);
                    (id, vec![connect])
                }
                Notice::Packets(id, packets) => (id, packets),
                Notice::Violation(id, what) => {
                    self.inputs.push(Input::Violation(id, what));
                    continue;
                }
                Notice::Request(caller, request, responder) => {
                    self.take_request(caller, *request, responder);
                    continue;
                }
                Notice::HungUp(caller) => {
                    self.note_hung_up(caller);
                    continue;
                }
                Notice::Service(service, event) => {
                    self.inputs.push(Input::Service(service, event));
                    continue;
                }
            };
            self.note_heard(id);
            for packet in packets {
                if let WirePacket::Publish { message, .. } = &packet {
                    self.payload_bytes += message.payload.bytes().len();
                }
                self.inputs.push(Input::Packet(id, packet));
            }
        }
        if self.swept.elapsed() > SWEEP {
            self.swept = Instant::now();
            self.end_silent(|connection| !connection.is_on_rig_clock, self.wall_time());
        }
    }

    /// Ends those of the chosen connections whose keep-alive has run out by `now`, and says whether there were any.
    fn end_silent(&mut self, is_chosen: impl Fn(&Connection) -> bool, now: lang::Duration) -> bool {
        let earlier = self.inputs.len();
        for (id, connection) in &mut self.connections {
            if is_chosen(connection) && connection.deadline().is_some_and(|deadline| deadline <= now) {
                connection.keep_alive_limit = None;
                self.inputs.push(Input::Packet(*id, WirePacket::Abort(Reason::KeepAlive)));
            }
        }
        self.inputs.len() > earlier
    }
}

/// These are only for a run on the rig's clock.
impl Gateway {
    /// Reads and writes what it can at once, and says whether there was anything to do.
    pub(super) fn serve(&mut self) -> bool {
        let polls = self.shared.polls.load(Ordering::Relaxed);
        if self.inputs.len() < MOST_HELD.0 && self.payload_bytes < MOST_HELD.1 {
            self.run_tasks(Duration::ZERO);
        }
        self.shared.polls.load(Ordering::Relaxed) != polls
    }

    /// In an order that does not depend on which service was quicker.
    pub(super) fn take_sorted_inputs(&mut self) -> Vec<Input> {
        let mut inputs = self.take_inputs();
        inputs.sort_by_key(|input| match input {
            Input::Packet(id, _) | Input::Violation(id, _) => {
                (self.connections.get(id).map(|connection| connection.service), None, Some(*id))
            }
            Input::Service(service, _) => (Some(Some(*service)), None, None),
            Input::Request(caller, _) | Input::HungUp(caller) => {
                (Some(Some(caller.client)), Some(caller.device), Some(caller.connection))
            }
        });
        inputs
    }

    pub(super) fn ends(&self, id: ConnectionId) -> Option<(SocketAddr, SocketAddr)> {
        self.connections.get(&id).map(|connection| connection.ends)
    }

    pub(super) fn put_on_rig_clock(&mut self, id: ConnectionId) {
        if let Some(connection) = self.connections.get_mut(&id) {
            connection.is_on_rig_clock = true;
            self.note_heard(id);
        }
    }

    pub(super) fn next_keep_alive(&self) -> Option<lang::Duration> {
        self.connections.values().filter(|connection| connection.is_on_rig_clock).filter_map(Connection::deadline).min()
    }

    pub(super) fn end_silent_connections(&mut self) -> bool {
        self.end_silent(|connection| connection.is_on_rig_clock, self.rig_time)
    }
}

impl Connection {
    /// By when it must be heard from.
    fn deadline(&self) -> Option<lang::Duration> {
        if self.is_blackholed || *self.window.borrow() == Some(0) {
            return None;
        }
        self.keep_alive_limit.map(|limit| self.last_heard + limit)
    }

    /// How many bytes are waiting for the client to read them.
    fn unread(&self) -> usize {
        self.pending.len() + self.trickle.bytes + self.backlog.load(Ordering::Relaxed)
    }

    fn flush(&mut self) {
        self.backlog.fetch_add(self.pending.len(), Ordering::Relaxed);
        // If its task has ended, a notice that says so is on its way.
        let _ = self.writer.send(std::mem::take(&mut self.pending));
    }
}

fn cannot_start(error: std::io::Error) -> Diagnostic {
    Diagnostic::rig(format!("cannot start the gateway: {error}"))
}
