//! Peels TLS and WebSockets off a connection, leaving MQTT's bytes. One port takes them all.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll};

use futures_util::{SinkExt, StreamExt};
use tokio::io::{
    AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader, DuplexStream, ReadBuf,
};
use tokio::net::TcpStream;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::handshake::server::{Callback, ErrorResponse, Request, Response};
use tokio_tungstenite::tungstenite::http::HeaderValue;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;

use super::Shared;
use crate::live::process::acknowledge_at_once;

const CHUNK: usize = 16 << 10;

pub(super) trait Duplex: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> Duplex for T {}

pub(super) type Stream = Box<dyn Duplex>;

/// Where TLS is set up, nothing else is taken.
pub(super) async fn accept(socket: TcpStream, resets: Arc<AtomicBool>, shared: &Arc<Shared>) -> Option<Stream> {
    socket.set_nodelay(true).ok()?;
    let socket = Socket { stream: socket, resets };
    let stream: Stream = match &shared.tls {
        Some(tls) => Box::new(tls.accept(socket).await.ok()?),
        None => Box::new(socket),
    };
    let mut stream = BufReader::with_capacity(1024, stream);
    if stream.fill_buf().await.ok()?.first() != Some(&b'G') {
        return Some(Box::new(stream));
    }
    let largest = Some(shared.limit + CHUNK);
    let config = WebSocketConfig::default().read_buffer_size(CHUNK).max_message_size(largest).max_frame_size(largest);
    let socket = tokio_tungstenite::accept_hdr_async_with_config(stream, AgreeOnMqtt, Some(config)).await.ok()?;
    let (ours, theirs) = tokio::io::duplex(CHUNK);
    shared.spawn(relay(socket, theirs));
    Some(Box::new(ours))
}

/// Acknowledges what it reads at once. Once it `resets`, it sends nothing more but that, whatever is layered on it.
struct Socket {
    stream: TcpStream,
    resets: Arc<AtomicBool>,
}

impl Socket {
    fn writable(&mut self) -> io::Result<Pin<&mut TcpStream>> {
        if self.resets.load(Ordering::Relaxed) {
            return Err(io::ErrorKind::ConnectionReset.into());
        }
        Ok(Pin::new(&mut self.stream))
    }
}

impl AsyncRead for Socket {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let polled = Pin::new(&mut self.stream).poll_read(context, buffer);
        if polled.is_ready() {
            acknowledge_at_once(&self.stream);
        }
        polled
    }
}

impl AsyncWrite for Socket {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.writable()?.poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.writable()?.poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.writable()?.poll_shutdown(context)
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        if self.resets.load(Ordering::Relaxed) {
            // If the system refuses, the connection still ends.
            let _ = self.stream.set_zero_linger();
        }
    }
}

struct AgreeOnMqtt;

impl Callback for AgreeOnMqtt {
    fn on_request(self, request: &Request, mut response: Response) -> Result<Response, ErrorResponse> {
        const HEADER: &str = "Sec-WebSocket-Protocol";
        let headers = request.headers().get_all(HEADER).iter().filter_map(|value| value.to_str().ok());
        let offer = headers.flat_map(|value| value.split(',')).map(str::trim).find(|offer| offer.starts_with("mqtt"));
        if let Some(Ok(protocol)) = offer.map(HeaderValue::from_str) {
            response.headers_mut().insert(HEADER, protocol);
        }
        Ok(response)
    }
}

/// Copies between binary frames and a plain stream until either ends.
async fn relay(socket: WebSocketStream<BufReader<Stream>>, stream: DuplexStream) {
    let (mut sink, mut frames) = socket.split();
    let (mut input, mut output) = tokio::io::split(stream);
    let inward = async {
        while let Some(Ok(frame)) = frames.next().await {
            match frame {
                Message::Binary(bytes) => output.write_all(&bytes).await.ok()?,
                Message::Ping(_) | Message::Pong(_) => {}
                _ => break,
            }
        }
        Some(())
    };
    let outward = async {
        loop {
            let mut bytes = Vec::with_capacity(CHUNK);
            match input.read_buf(&mut bytes).await.ok()? {
                0 => return sink.close().await.ok(),
                _ => sink.send(Message::Binary(bytes.into())).await.ok()?,
            }
        }
    };
    tokio::select! {
        _ = inward => {}
        _ = outward => {}
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use rustix::net::sockopt::{set_tcp_quickack, tcp_quickack};

    use super::*;

    #[tokio::test]
    async fn each_read_ends_the_delaying_of_acknowledgements() {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mut client = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
        let mut reader = Socket { stream: listener.accept().await.unwrap().0, resets: Arc::default() };
        for byte in 0..2 {
            set_tcp_quickack(&reader.stream, false).unwrap();
            client.write_u8(byte).await.unwrap();
            assert_eq!(reader.read_u8().await.unwrap(), byte);
            assert!(tcp_quickack(&reader.stream).unwrap());
        }
    }
}
