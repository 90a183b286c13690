//! Where outside clients connect. It turns their bytes into packets for the engine, and back.
//!
//! Its tasks run on the engine's own thread, and only during `exchange`, so a message crosses no thread here.

mod line;
mod transport;

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use tokio::runtime::Runtime;
use tokio::sync::{mpsc, oneshot};

use super::codec::Dialect;
use crate::engine::packet::{Down, LineId, Reason, Up};
use crate::lang::{Diagnostic, Result};
use crate::mqtt::{Ack, ClientId};
use crate::scenario::GatewaySettings;

/// The most bytes that may wait for one client to read them.
const LONGEST_BACKLOG: usize = 256 << 20;
const SWEEP: Duration = Duration::from_millis(50);

/// A bound port.
pub(crate) struct Listener {
    listener: TcpListener,
    pub(crate) address: SocketAddr,
}

pub(crate) struct Gateway {
    shared: Arc<Shared>,
    inbox: mpsc::Receiver<Note>,
    lines: FxHashMap<LineId, Line>,
    /// Those with bytes that their task has not been given yet.
    unflushed: Vec<LineId>,
    /// Packets for the engine that came from here and not from a client.
    own: Vec<(LineId, Up)>,
    swept: Instant,
    runtime: Runtime,
}

/// What every connection's task needs.
struct Shared {
    tls: Option<tokio_rustls::TlsAcceptor>,
    passwords: FxHashMap<String, String>,
    limit: usize,
    serial: AtomicU64,
    notes: mpsc::Sender<Note>,
}

enum Note {
    Opened(LineId, Box<Line>, Up),
    Packets(LineId, Vec<Up>),
}

/// The engine's end of a connection. Dropping it hangs up.
struct Line {
    dialect: Dialect,
    /// How long it may say nothing.
    patience: Option<Duration>,
    heard: Instant,
    is_silenced: bool,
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
            Ok(Self { address: listener.local_addr()?, listener })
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
        let (notes, inbox) = mpsc::channel(256);
        let shared = Shared {
            tls: settings.tls.as_ref().map(super::tls::server).transpose()?.map(Into::into),
            passwords: settings.passwords.iter().map(password).collect::<Result<_>>()?,
            limit: settings.max_packet,
            serial: AtomicU64::new(1),
            notes,
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(cannot_start)?;
        Ok(Self {
            shared: Arc::new(shared),
            inbox,
            lines: FxHashMap::default(),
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

    /// Lets clients in by `door`, as connections of `service` if it is that one's.
    pub(crate) fn listen(&self, listener: &Listener, service: Option<ClientId>) -> Result<()> {
        let _context = self.runtime.enter();
        let listener =
            listener.listener.try_clone().and_then(tokio::net::TcpListener::from_std).map_err(cannot_start)?;
        let shared = self.shared.clone();
        self.runtime.spawn(async move {
            loop {
                match listener.accept().await {
                    Ok((stream, _)) => drop(tokio::spawn(line::serve(stream, service, shared.clone()))),
                    // Out of file descriptors, most likely, until some client leaves.
                    Err(_) => tokio::time::sleep(SWEEP).await,
                }
            }
        });
        Ok(())
    }

    pub(crate) fn send(&mut self, id: LineId, down: &Down) {
        let Some(line) = self.lines.get_mut(&id) else { return };
        if line.pending.is_empty() {
            self.unflushed.push(id);
        }
        let fits = line.dialect.encode(down, &mut line.pending);
        match down {
            // MQTT has the broker pass over a message that is too large for a client, as if it had been sent.
            Down::Publish { delivery, id: packet, .. } if !fits && delivery.qos > 0 => {
                self.own.push((id, Up::Ack(if delivery.qos == 1 { Ack::Puback } else { Ack::Pubcomp }, *packet)));
            }
            Down::Silence(is_on) => {
                (line.is_silenced, line.heard) = (*is_on, if *is_on { line.heard } else { Instant::now() })
            }
            Down::Close(_) => self.lines.remove(&id).into_iter().for_each(|mut line| line.flush()),
            _ if line.pending.len() + line.backlog.load(Ordering::Relaxed) > LONGEST_BACKLOG => {
                self.lines.remove(&id);
                self.own.push((id, Up::Abandoned(Reason::TooSlow)));
            }
            _ => {}
        }
    }

    /// Writes what is waiting, and returns what clients have sent, waiting up to `wait` for something.
    pub(crate) fn exchange(&mut self, wait: Duration) -> Vec<(LineId, Up)> {
        for id in self.unflushed.drain(..) {
            self.lines.get_mut(&id).into_iter().for_each(Line::flush);
        }
        let mut packets = std::mem::take(&mut self.own);
        let mut notes = Vec::new();
        let inbox = &mut self.inbox;
        self.runtime.block_on(async {
            if wait.is_zero() || !packets.is_empty() || !inbox.is_empty() {
                // The first turn finds which sockets are ready, and the second reads them.
                tokio::task::yield_now().await;
                tokio::task::yield_now().await;
            } else {
                notes.extend(tokio::time::timeout(wait, inbox.recv()).await.ok().flatten());
            }
        });
        notes.extend(std::iter::from_fn(|| inbox.try_recv().ok()));
        let now = Instant::now();
        for note in notes {
            match note {
                Note::Opened(id, line, hello) => {
                    self.lines.insert(id, *line);
                    packets.push((id, hello));
                }
                Note::Packets(id, ups) => {
                    self.lines
                        .get_mut(&id)
                        .into_iter()
                        .filter(|line| !line.is_silenced)
                        .for_each(|line| line.heard = now);
                    packets.extend(ups.into_iter().map(|up| (id, up)));
                }
            }
        }
        if now - self.swept > SWEEP {
            self.swept = now;
            for (id, line) in &mut self.lines {
                let quiet = now.saturating_duration_since(line.heard);
                packets.extend(
                    line.patience
                        .take_if(|patience| quiet > *patience)
                        .map(|_| (*id, Up::Abandoned(Reason::KeepAlive))),
                );
            }
        }
        packets
    }
}

impl Line {
    fn flush(&mut self) {
        self.backlog.fetch_add(self.pending.len(), Ordering::Relaxed);
        // If its task has ended, a note that says so is on its way.
        let _ = self.writer.send(std::mem::take(&mut self.pending));
    }
}

fn cannot_start(error: std::io::Error) -> Diagnostic {
    Diagnostic::rig(format!("cannot start the gateway: {error}"))
}
