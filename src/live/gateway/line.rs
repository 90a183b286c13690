//! One outside client's connection. Whatever goes wrong with it ends only this task.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use bytes::BytesMut;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use super::transport::{self, Stream};
use super::{Line, Note, Shared};
use crate::engine::packet::{LineId, Reason, Up};
use crate::live::codec;
use crate::live::codec::{Dialect, Greeting};
use crate::mqtt::ClientId;

/// How long a client has for its handshakes and its first packet.
const TO_CONNECT: Duration = Duration::from_secs(30);
/// How long it has to read the last bytes once the engine has hung up.
const TO_CLOSE: Duration = Duration::from_secs(2);
const READ_SIZE: usize = 8 << 10;

pub(super) async fn serve(socket: TcpStream, service: Option<ClientId>, shared: Arc<Shared>) {
    let id = LineId(shared.serial.fetch_add(1, Ordering::Relaxed));
    let mut buffer = BytesMut::new();
    let Ok(Some((stream, greeting))) = timeout(TO_CONNECT, welcome(socket, id, &mut buffer, &shared)).await else {
        return;
    };
    let Greeting { dialect, mut hello, keep_alive, .. } = greeting;
    hello.service = service;
    let (writer, outbox) = mpsc::unbounded_channel();
    let (hang_up, hung_up) = oneshot::channel();
    let backlog = Arc::new(AtomicUsize::new(0));
    let line = Line {
        dialect: dialect.clone(),
        patience: (keep_alive > 0).then(|| Duration::from_millis(u64::from(keep_alive) * 1500)),
        heard: Instant::now(),
        is_silenced: false,
        pending: Vec::new(),
        backlog: backlog.clone(),
        writer,
        _hang_up: hang_up,
    };
    if shared.notes.send(Note::Opened(id, Box::new(line), Up::Connect(Box::new(hello)))).await.is_err() {
        return;
    }
    let (input, output) = tokio::io::split(stream);
    let mut writing = tokio::spawn(write(output, outbox, backlog));
    let reading = async {
        read(input, buffer, id, &dialect, &shared).await;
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
async fn welcome(socket: TcpStream, id: LineId, buffer: &mut BytesMut, shared: &Shared) -> Option<(Stream, Greeting)> {
    let mut stream = transport::accept(socket, shared).await?;
    let first = loop {
        buffer.first().is_none_or(|kind| *kind == 0x10).then_some(())?;
        match codec::frame(buffer, shared.limit).ok()? {
            Some(frame) => break frame,
            None => fill(&mut stream, buffer).await?,
        }
    };
    let refusal = match codec::greet(&first, shared.limit, format!("auto-{}", id.0)) {
        Ok(greeting) if is_authorised(&greeting, shared) => return Some((stream, greeting)),
        Ok(greeting) => greeting.dialect.not_authorised().to_vec(),
        Err(refusal) => refusal,
    };
    stream.write_all(&refusal).await.and(stream.shutdown().await).ok().and(None)
}

fn is_authorised(Greeting { user, password, .. }: &Greeting, shared: &Shared) -> bool {
    let expected = user.as_ref().and_then(|user| shared.passwords.get(user));
    shared.passwords.is_empty() || expected.is_some_and(|expected| password.as_deref() == Some(expected.as_bytes()))
}

/// `None` at the end of the stream.
async fn fill(input: &mut (impl AsyncRead + Unpin), buffer: &mut BytesMut) -> Option<()> {
    buffer.reserve(READ_SIZE);
    input.read_buf(buffer).await.ok().filter(|length| *length > 0).map(drop)
}

/// The bounded channel is what slows a client that sends faster than the engine takes.
async fn read(mut input: impl AsyncRead + Unpin, mut buffer: BytesMut, id: LineId, dialect: &Dialect, shared: &Shared) {
    let reason = loop {
        let mut packets = Vec::new();
        let trouble = loop {
            match codec::frame(&mut buffer, shared.limit)
                .and_then(|frame| frame.map(|frame| dialect.decode(&frame)).transpose())
            {
                Ok(Some(packet)) => packets.push(packet),
                other => break other.err(),
            }
        };
        if !packets.is_empty() && shared.notes.send(Note::Packets(id, packets)).await.is_err() {
            return;
        }
        match trouble {
            Some(reason) => break reason,
            None if fill(&mut input, &mut buffer).await.is_none() => break Reason::Closed,
            None => {}
        }
    };
    // If the gateway has gone, nobody is left to tell.
    let _ = shared.notes.send(Note::Packets(id, vec![Up::Lost(reason)])).await;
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
