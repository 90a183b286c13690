//! One outside client's connection. Whatever goes wrong with it ends only this task.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use bytes::BytesMut;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::{mpsc, watch};
use tokio::time::timeout;

use super::transport::{self, Stream};
use super::{Connection, Notice, Shared, Trickle};
use crate::engine::ServiceEvent;
use crate::lang::{self, Dice};
use crate::live::codec::{self, Codec, Login, Refusal};
use crate::mqtt::{ClientId, ConnectionId, Credentials, Reason, Rejection, ServerPacket, WirePacket};
use crate::network::READ_AHEAD;

/// How long a client has for its handshakes and its first packet.
const TO_CONNECT: Duration = Duration::from_secs(30);
/// How long it has to read the last bytes once the engine has hung up.
const TO_CLOSE: Duration = Duration::from_secs(2);
/// The first byte of a CONNECT.
const CONNECT: u8 = 0x10;
const READ_SIZE: usize = 8 << 10;

/// `number` counts the connections to its port.
pub(super) async fn serve(socket: TcpStream, service: Option<ClientId>, number: u64, shared: Arc<Shared>) {
    let (Ok(client), Ok(server)) = (socket.peer_addr(), socket.local_addr()) else { return };
    let name = unused_name(shared.seed, service, number);
    let id = ConnectionId(shared.serial.fetch_add(1, Ordering::Relaxed));
    let mut buffer = BytesMut::new();
    let resets = Arc::new(AtomicBool::new(false));
    let greeting = async {
        let mut stream = transport::accept(socket, resets.clone(), &shared).await?;
        let login = log_in(&mut stream, &mut buffer, name, &shared).await?;
        Some((stream, login))
    };
    let (stream, login) = match timeout(TO_CONNECT, greeting).await {
        Ok(Some((stream, Ok(login)))) => (stream, login),
        Ok(Some((stream, Err(refusal)))) => return turn_away(stream, refusal, service, &shared).await,
        _ => return,
    };
    let Login { mut codec, mut connect } = login;
    connect.service = service;
    let keep_alive = connect.keep_alive.micros();
    let (writer, outbox) = mpsc::unbounded_channel();
    // Until the link has seen the CONNECT, it may turn out to be throttled.
    let (window, mut allowed) = watch::channel(Some(READ_AHEAD));
    let backlog = Arc::new(AtomicUsize::new(0));
    let connection = Connection {
        codec: codec.clone(),
        keep_alive_limit: (keep_alive > 0).then(|| lang::Duration::from_micros(keep_alive + keep_alive / 2)),
        last_heard: lang::Duration::ZERO,
        is_on_rig_clock: false,
        service,
        ends: (client, server),
        is_blackholed: false,
        pending: Vec::new(),
        splits_next: false,
        trickle: Trickle::default(),
        backlog: backlog.clone(),
        writer,
        window,
        resets,
    };
    let opened = Notice::Opened(id, Box::new(connection), WirePacket::Connect(Box::new(connect)));
    if shared.notices.send(opened).await.is_err() {
        return;
    }
    let (input, output) = tokio::io::split(stream);
    let mut writing = shared.spawn(write(output, outbox, backlog));
    let window = allowed.clone();
    let reading = async {
        read(input, buffer, id, &mut codec, window, &shared).await;
        std::future::pending().await
    };
    let hanging_up = async { while allowed.changed().await.is_ok() {} };
    tokio::select! {
        () = reading => {}
        () = hanging_up => {}
    }
    if timeout(TO_CLOSE, &mut writing).await.is_err() {
        writing.abort();
    }
}

/// Reads the first packet. `None` if the client leaves before it has sent one.
async fn log_in(
    stream: &mut Stream,
    buffer: &mut BytesMut,
    name: String,
    shared: &Shared,
) -> Option<Result<Login, Refusal>> {
    let first = loop {
        if let Some(kind) = buffer.first().filter(|kind| **kind != CONNECT) {
            return Some(Err(Refusal::silent(format!("began with the byte {kind:#04x}, and not with a CONNECT"))));
        }
        match codec::frame(buffer, shared.limit).ok()? {
            Some(frame) => break frame,
            None if fill(stream, buffer).await => {}
            None => return None,
        }
    };
    Some(codec::read_login(&first, shared.limit, name).and_then(|login| {
        if is_authorised(&login, shared) {
            Ok(login)
        } else {
            Err(login.codec.refusal(Rejection::NOT_AUTHORIZED, None))
        }
    }))
}

/// The client is turned away whether or not it gets to read why.
async fn turn_away(mut stream: Stream, refusal: Refusal, service: Option<ClientId>, shared: &Shared) {
    let mut answer = Vec::new();
    if let Some((codec, reason)) = &refusal.answer {
        codec.encode(&ServerPacket::Rejected(*reason), &mut answer);
    }
    if let Some(service) = service {
        let event = ServiceEvent::TurnedAway(refusal.answer.map(|(_, reason)| reason), refusal.violation);
        let _ = shared.notices.send(Notice::Service(service, event)).await;
    }
    let _ = timeout(TO_CLOSE, async { stream.write_all(&answer).await.and(stream.shutdown().await) }).await;
}

/// For a client that asks for an id. It is random, so that it is no other client's, now or later.
fn unused_name(seed: Option<u64>, service: Option<ClientId>, number: u64) -> String {
    let seed = seed.unwrap_or_else(|| RandomState::new().hash_one(()));
    let bits = Dice::stream(seed, &["client id", &format!("{service:?} {number}")]).between(0, i64::MAX);
    format!("auto-{bits:016x}")
}

fn is_authorised(login: &Login, shared: &Shared) -> bool {
    let Some(Credentials { user, password: Some(password) }) = &login.connect.credentials else {
        return shared.passwords.is_empty();
    };
    shared.passwords.is_empty() || shared.passwords.get(user).is_some_and(|expected| password == expected.as_bytes())
}

/// Reads more into `buffer`. False at the end of the stream.
async fn fill(input: &mut (impl AsyncRead + Unpin), buffer: &mut BytesMut) -> bool {
    buffer.reserve(READ_SIZE);
    input.read_buf(buffer).await.is_ok_and(|length| length > 0)
}

/// The bounded channel slows a client that sends faster than the engine takes, and `window` one that is throttled.
async fn read(
    mut input: impl AsyncRead + Unpin,
    mut buffer: BytesMut,
    id: ConnectionId,
    codec: &mut Codec,
    mut window: watch::Receiver<Option<usize>>,
    shared: &Shared,
) {
    let mut allowed = Some(READ_AHEAD);
    let (reason, violation) = loop {
        if window.has_changed().unwrap_or(false) {
            allowed = *window.borrow_and_update();
        }
        let mut packets = Vec::new();
        let trouble = loop {
            if allowed == Some(0) {
                break None;
            }
            let frame = match codec::frame(&mut buffer, shared.limit) {
                Ok(Some(frame)) => frame,
                Ok(None) => break None,
                Err(Reason::TooLarge) => break Some((Reason::TooLarge, None)),
                Err(reason) => break Some((reason, Some("gave a packet a length of more than four bytes".into()))),
            };
            allowed = allowed.map(|bytes| bytes.saturating_sub(frame.len()));
            match codec.decode(&frame) {
                Ok(packet) => packets.push(packet),
                Err(reason) => break Some((reason, Some(codec.complaint(&frame, reason)))),
            }
        };
        if !packets.is_empty() && shared.notices.send(Notice::Packets(id, packets)).await.is_err() {
            return;
        }
        match trouble {
            Some(trouble) => break trouble,
            None if allowed == Some(0) => {
                let Ok(()) = window.changed().await else { return };
                allowed = *window.borrow_and_update();
            }
            None if !fill(&mut input, &mut buffer).await => break (Reason::Closed, None),
            None => {}
        }
    };
    // If the gateway has gone, nobody is left to tell.
    if let Some(what) = violation {
        let _ = shared.notices.send(Notice::Violation(id, what)).await;
    }
    let _ = shared.notices.send(Notice::Packets(id, vec![WirePacket::Close(reason)])).await;
}

async fn write(
    mut output: impl AsyncWrite + Unpin,
    mut outbox: mpsc::UnboundedReceiver<Vec<u8>>,
    backlog: Arc<AtomicUsize>,
) -> std::io::Result<()> {
    while let Some(bytes) = outbox.recv().await {
        output.write_all(&bytes).await?;
        output.flush().await?;
        backlog.fetch_sub(bytes.len(), Ordering::Relaxed);
    }
    output.shutdown().await
}
