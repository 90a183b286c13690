//! A blocking MQTT client, for talking to the user's own broker.

mod address;
mod packets;

use std::collections::VecDeque;
use std::fmt;
use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use bytes::BytesMut;
use mqtt_proto::{Pid, QoS, QosPid};

use super::codec;
use crate::lang::{Diagnostic, Filter, Result};
use crate::mqtt::{Ack, Publication};
use address::ReadWrite;
use packets::{Reply, Request};

pub(crate) use address::{Address, Trust};
pub(crate) use packets::Protocol;

pub(super) const PASSWORD: &str = "MQRIG_BROKER_PASSWORD";
pub(super) const TIMEOUT: Duration = Duration::from_secs(10);
const KEEP_ALIVE: u16 = 60;

/// One connection to the user's broker.
pub(crate) struct Upstream {
    name: String,
    pub(super) protocol: Protocol,
    /// The highest that the broker says it takes.
    most_qos: u8,
    /// In seconds.
    keep_alive: u16,
    /// How long it waits for an answer.
    pub(super) patience: Duration,
    socket: TcpStream,
    stream: Box<dyn ReadWrite>,
    buffer: BytesMut,
    id: Pid,
    last_sent: Instant,
    pub(super) last_heard: Instant,
    /// The messages that have come and not been taken.
    pub(crate) heard: VecDeque<Publication>,
}

impl Upstream {
    /// In MQTT 5 if the broker speaks it, or else in 3.1.1. With no client id, it makes one up.
    pub(crate) fn connect(address: &Address, client_id: Option<&str>) -> Result<Self> {
        let mut upstream = Self::open(address, Protocol::V5)?;
        if upstream.log_in(address, client_id).is_ok() {
            return Ok(upstream);
        }
        drop(upstream);
        Self::connect_in(Protocol::V311, address, client_id)
    }

    pub(super) fn connect_in(protocol: Protocol, address: &Address, client_id: Option<&str>) -> Result<Self> {
        let mut upstream = Self::open(address, protocol)?;
        upstream.log_in(address, client_id)?;
        Ok(upstream)
    }

    fn open(address: &Address, protocol: Protocol) -> Result<Self> {
        let (socket, stream) = address.open()?;
        Ok(Self {
            name: address.to_string(),
            protocol,
            most_qos: 2,
            keep_alive: KEEP_ALIVE,
            patience: TIMEOUT,
            socket,
            stream,
            buffer: BytesMut::new(),
            id: Pid::default(),
            last_sent: Instant::now(),
            last_heard: Instant::now(),
            heard: VecDeque::new(),
        })
    }

    fn log_in(&mut self, address: &Address, client_id: Option<&str>) -> Result<()> {
        let own = format!("mqrig-{}-{}", std::process::id(), self.socket.local_addr().map_or(0, |local| local.port()));
        let request = Request::Connect(client_id.unwrap_or(&own), address.login());
        match self.ask(request, |_| true)? {
            Reply::Connected { most_qos, keep_alive } => {
                (self.most_qos, self.keep_alive) = (most_qos, keep_alive);
                Ok(())
            }
            Reply::Refused(reason) => Err(self
                .failed(format_args!("refused the connection ({reason})"))
                .help(format!("put the user in the URL, and the password in {PASSWORD}"))),
            _ => Err(self.failed("does not speak MQTT")),
        }
    }

    pub(super) fn failed(&self, what: impl fmt::Display) -> Diagnostic {
        Diagnostic::rig(format!("the broker at {} {what}", self.name))
    }

    fn next_id(&mut self) -> Pid {
        self.id += 1;
        self.id
    }

    /// Messages come at the QoS they were sent with, up to `qos`.
    pub(super) fn subscribe(&mut self, filter: &Filter, qos: u8) -> Result<()> {
        let qos = [QoS::Level0, QoS::Level1, QoS::Level2][usize::from(qos.min(self.most_qos))];
        let request = Request::Subscribe(self.next_id(), filter, qos);
        match self.ask(request, |answer| matches!(answer, Reply::Subscribed { .. }))? {
            Reply::Subscribed { is_denied: true } => {
                Err(self.failed(format_args!("denied a subscription to `{filter}`")))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn unsubscribe(&mut self, filter: &Filter) -> Result<()> {
        let request = Request::Unsubscribe(self.next_id(), filter);
        self.ask(request, |answer| matches!(answer, Reply::Unsubscribed))?;
        Ok(())
    }

    /// Returns once the broker has taken the message on, as far as its QoS tells.
    pub(crate) fn publish(&mut self, body: &Publication) -> Result<()> {
        let id = self.next_id();
        let qos = codec::qos_pid(body.qos.min(self.most_qos), id.value()).unwrap_or(QosPid::Level0);
        if qos == QosPid::Level0 {
            return self.write(Request::Publish(qos, body));
        }
        let is_done = |answer: &Reply| matches!(answer, Reply::Ack(Ack::Puback | Ack::Pubcomp, done) if *done == id);
        self.ask(Request::Publish(qos, body), is_done)?;
        Ok(())
    }

    /// Returns once the broker has dealt with all that was sent before.
    pub(crate) fn catch_up(&mut self) -> Result<()> {
        self.ask(Request::Ping, |answer| matches!(answer, Reply::Pong))?;
        Ok(())
    }

    /// Takes in what has come, waiting up to `wait` for the first of it.
    pub(crate) fn listen(&mut self, mut wait: Duration) -> Result<()> {
        const MOST_AT_ONCE: usize = 1000;
        if self.last_sent.elapsed() > Duration::from_secs(self.keep_alive.into()) / 2 {
            self.catch_up()?;
        }
        for _ in 0..MOST_AT_ONCE {
            if self.read(std::mem::take(&mut wait))?.is_none() {
                break;
            }
        }
        Ok(())
    }

    fn ask(&mut self, request: Request, is_answer: impl Fn(&Reply) -> bool) -> Result<Reply> {
        self.write(request)?;
        let deadline = Instant::now() + self.patience;
        while Instant::now() < deadline {
            if let Some(answer) = self.read(deadline.saturating_duration_since(Instant::now()))?.filter(&is_answer) {
                return Ok(answer);
            }
        }
        Err(self.failed(format_args!("did not answer within {} seconds", self.patience.as_secs())))
    }

    fn write(&mut self, request: Request) -> Result<()> {
        let encoded = self.protocol.encode(request);
        let bytes = encoded.map_err(|error| self.failed(format_args!("cannot be sent this: {error}")))?;
        self.last_sent = Instant::now();
        let mut write = || {
            self.socket.set_nonblocking(false)?;
            self.stream.write_all(bytes.as_ref())?;
            self.stream.flush()
        };
        write().map_err(|error| self.failed(format_args!("cannot be written to: {error}")))
    }

    /// The next packet, having done what MQTT asks of a client that gets it.
    fn read(&mut self, wait: Duration) -> Result<Option<Reply>> {
        let Some(frame) = self.frame(wait)? else { return Ok(None) };
        let mut reply = self.protocol.decode(&frame).ok_or_else(|| self.failed("does not speak MQTT"))?;
        match &mut reply {
            Reply::Publish(qos, body) => {
                self.heard.extend(body.take());
                if let Some(id) = qos.pid() {
                    self.write(Request::Ack(Ack::first_for(qos.qos() as u8), id))?;
                }
            }
            Reply::Ack(Ack::Pubrec, id) => self.write(Request::Ack(Ack::Pubrel, *id))?,
            Reply::Ack(Ack::Pubrel, id) => self.write(Request::Ack(Ack::Pubcomp, *id))?,
            Reply::Disconnected(reason) => return Err(self.failed(format_args!("closed the connection ({reason})"))),
            _ => {}
        }
        Ok(Some(reply))
    }

    fn frame(&mut self, wait: Duration) -> Result<Option<BytesMut>> {
        let mut chunk = [0; 16 << 10];
        loop {
            if let Some(frame) =
                codec::frame(&mut self.buffer, usize::MAX).map_err(|_| self.failed("does not speak MQTT"))?
            {
                return Ok(Some(frame));
            }
            let ready = self
                .socket
                .set_nonblocking(wait.is_zero())
                .and_then(|()| self.socket.set_read_timeout(Some(wait.max(Duration::from_millis(1)))));
            super::process::acknowledge_at_once(&self.socket);
            match ready.and_then(|()| self.stream.read(&mut chunk)) {
                Ok(0) => return Err(self.failed("closed the connection")),
                Ok(length) => {
                    self.buffer.extend_from_slice(&chunk[..length]);
                    self.last_heard = Instant::now();
                }
                Err(error)
                    if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted) =>
                {
                    return Ok(None);
                }
                Err(error) => return Err(self.failed(format_args!("cannot be read from: {error}"))),
            }
        }
    }
}

impl Drop for Upstream {
    fn drop(&mut self) {
        // A broker that has gone needs no DISCONNECT.
        let _ = self.write(Request::Disconnect);
    }
}
