//! One outside client's connection. Whatever goes wrong with it ends only this task.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use bytes::BytesMut;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use super::transport::{self, Stream};
use super::{Connection, Notice, Shared};
use crate::lang::{self, Dice};
use crate::live::codec::{self, Codec, Login};
use crate::mqtt::{ClientId, ConnectionId, Reason, WirePacket};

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
    let Ok(Some((stream, login))) = timeout(TO_CONNECT, log_in(socket, &mut buffer, name, &shared)).await else {
        return;
    };
    let Login { mut codec, mut connect, .. } = login;
    connect.service = service;
    let keep_alive = connect.keep_alive.micros();
    let (writer, outbox) = mpsc::unbounded_channel();
    let (hang_up, hung_up) = oneshot::channel();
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
        backlog: backlog.clone(),
        writer,
        _hang_up: hang_up,
    };
    let opened = Notice::Opened(id, Box::new(connection), WirePacket::Connect(Box::new(connect)));
    if shared.notices.send(opened).await.is_err() {
        return;
    }
    let (input, output) = tokio::io::split(stream);
    let mut writing = shared.spawn(write(output, outbox, backlog));
    let reading = async {
        read(input, buffer, id, &mut codec, &shared).await;
        std::future::pending().await
    };
    tokio::select! {
        () = reading => {}
        _ = hung_up => {}
    }
    if timeout(TO_CLOSE, &mut writing).await.is_err() {
        writing.abort();
    }
}

/// Reads the first packet, and turns away a client that may not connect.
async fn log_in(
    socket: TcpStream,
    buffer: &mut BytesMut,
    name: String,
    shared: &Arc<Shared>,
) -> Option<(Stream, Login)> {
    let mut stream = transport::accept(socket, shared).await?;
    let first = loop {
        if buffer.first().is_some_and(|kind| *kind != CONNECT) {
            return None;
        }
        match codec::frame(buffer, shared.limit).ok()? {
            Some(frame) => break frame,
            None if fill(&mut stream, buffer).await => {}
            None => return None,
        }
    };
    let refusal = match codec::read_login(&first, shared.limit, name) {
        Ok(login) if is_authorised(&login, shared) => return Some((stream, login)),
        Ok(login) => login.codec.not_authorised().to_vec(),
        Err(refusal) => refusal,
    };
    // The client is turned away whether or not it gets to read why.
    let _ = stream.write_all(&refusal).await;
    let _ = stream.shutdown().await;
    None
}

/// For a client that asks for an id. It is random, so that it is no other client's, now or later.
fn unused_name(seed: Option<u64>, service: Option<ClientId>, number: u64) -> String {
    let seed = seed.unwrap_or_else(|| RandomState::new().hash_one(()));
    let bits = Dice::stream(seed, &["client id", &format!("{service:?} {number}")]).between(0, i64::MAX);
    format!("auto-{bits:016x}")
}

fn is_authorised(Login { user, password, .. }: &Login, shared: &Shared) -> bool {
    let expected = user.as_ref().and_then(|user| shared.passwords.get(user));
    shared.passwords.is_empty() || expected.is_some_and(|expected| password.as_deref() == Some(expected.as_bytes()))
}

/// Reads more into `buffer`. False at the end of the stream.
async fn fill(input: &mut (impl AsyncRead + Unpin), buffer: &mut BytesMut) -> bool {
    buffer.reserve(READ_SIZE);
    input.read_buf(buffer).await.is_ok_and(|length| length > 0)
}

/// The bounded channel is what slows a client that sends faster than the engine takes.
async fn read(
    mut input: impl AsyncRead + Unpin,
    mut buffer: BytesMut,
    id: ConnectionId,
    codec: &mut Codec,
    shared: &Shared,
) {
    let reason = loop {
        let mut packets = Vec::new();
        let trouble = loop {
            match codec::frame(&mut buffer, shared.limit)
                .and_then(|frame| frame.map(|frame| codec.decode(&frame)).transpose())
            {
                Ok(Some(packet)) => packets.push(packet),
                other => break other.err(),
            }
        };
        if !packets.is_empty() && shared.notices.send(Notice::Packets(id, packets)).await.is_err() {
            return;
        }
        match trouble {
            Some(reason) => break reason,
            None if !fill(&mut input, &mut buffer).await => break Reason::Closed,
            None => {}
        }
    };
    // If the gateway has gone, nobody is left to tell.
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
