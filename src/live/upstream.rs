//! A blocking MQTT client, for talking to the user's own broker.

mod address;
mod packets;

use std::collections::VecDeque;
use std::fmt;
use std::io::{ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::time::{Duration, Instant};

use bytes::BytesMut;
use mqtt_proto::{Pid, QosPid};

use super::codec;
use crate::lang::{Diagnostic, Result};
use crate::mqtt::{Ack, Leaving, Publication, Receipt, Rejection, Version};
use address::ReadWrite;
use packets::{Reply, Request};

pub(crate) use address::{Address, Trust};
pub(super) use packets::Greeting;

pub(super) const PASSWORD: &str = "MQRIG_BROKER_PASSWORD";
pub(super) const TIMEOUT: Duration = Duration::from_secs(10);
const KEEP_ALIVE: u16 = 60;
/// How long a broker has to close a connection that we have closed.
const LAST_WORDS: Duration = Duration::from_secs(1);

/// One connection to the user's broker.
pub(crate) struct Upstream {
    name: String,
    pub(super) version: Version,
    pub(super) session_present: bool,
    /// By either end.
    pub(super) is_closed: bool,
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

/// Why a broker that could be reached has not let a client in.
pub(super) struct Denied {
    /// `None` if it gave no CONNACK.
    pub(super) reason: Option<Rejection>,
    pub(super) error: Diagnostic,
}

impl Upstream {
    /// With the login of its address. With no client id, it makes one up.
    pub(crate) fn connect(address: &Address, client_id: Option<&str>) -> Result<Self> {
        let greeting = Greeting {
            client_id: client_id.map(Into::into),
            credentials: address.credentials(),
            ..Greeting::default()
        };
        Self::greet(address, Version::V5, |_| Ok(greeting.clone()))?.map_err(|denied| denied.error)
    }

    /// A broker that does not speak MQTT 5 is tried again in 3.1.1. `greeting` gives the CONNECT for each version.
    pub(super) fn greet(
        address: &Address,
        version: Version,
        greeting: impl Fn(Version) -> Result<Greeting>,
    ) -> Result<Result<Self, Denied>> {
        let own = greeting(version)?;
        let mut upstream = Self::open(address, version)?;
        match upstream.log_in(&own) {
            Err(Denied { reason: None | Some(Rejection::BAD_VERSION), .. }) if version == Version::V5 => {
                drop(upstream);
                Self::greet(address, Version::V311, greeting)
            }
            logged_in => Ok(logged_in.map(|()| upstream)),
        }
    }

    fn open(address: &Address, version: Version) -> Result<Self> {
        let (socket, stream) = address.open()?;
        Ok(Self {
            name: address.to_string(),
            version,
            session_present: false,
            is_closed: false,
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

    fn log_in(&mut self, greeting: &Greeting) -> Result<(), Denied> {
        let own = format!("mqrig-{}-{}", std::process::id(), self.socket.local_addr().map_or(0, |local| local.port()));
        let request = Request::Connect(greeting.client_id.as_deref().unwrap_or(&own), greeting);
        match self.ask(request, |_| true).map_err(|error| Denied { reason: None, error })? {
            Reply::Connected { session_present, most_qos, keep_alive } => {
                (self.session_present, self.most_qos, self.keep_alive) = (session_present, most_qos, keep_alive);
                Ok(())
            }
            Reply::Rejected(reason) => {
                let error = self.failed(format_args!("refused the connection ({reason})"));
                let help = format!("put the user in the URL, and the password in {PASSWORD}");
                let error = error.maybe_help(reason.is_about_login().then_some(help));
                Err(Denied { reason: Some(reason), error })
            }
            _ => Err(Denied { reason: None, error: self.failed("does not speak MQTT") }),
        }
    }

    pub(super) fn failed(&self, what: impl fmt::Display) -> Diagnostic {
        Diagnostic::rig(format!("the broker at {} {what}", self.name))
    }

    fn closed(&mut self, what: impl fmt::Display) -> Diagnostic {
        self.is_closed = true;
        self.failed(what)
    }

    fn next_id(&mut self) -> Pid {
        self.id += 1;
        self.id
    }

    /// Returns the QoS granted, or `None` if the broker denies it.
    pub(super) fn subscribe(&mut self, filter: &str, qos: u8) -> Result<Option<u8>> {
        let request = Request::Subscribe(self.next_id(), filter, packets::qos_level(qos.min(self.most_qos)));
        let answer = self.ask(request, |answer| matches!(answer, Reply::Subscribed(_)))?;
        Ok(if let Reply::Subscribed(granted) = answer { granted } else { None })
    }

    pub(super) fn unsubscribe(&mut self, filter: &str) -> Result<()> {
        let request = Request::Unsubscribe(self.next_id(), filter);
        self.ask(request, |answer| matches!(answer, Reply::Unsubscribed))?;
        Ok(())
    }

    /// Returns once the broker has dealt with the message, as far as its QoS tells.
    pub(crate) fn publish(&mut self, body: &Publication) -> Result<Receipt> {
        let id = self.next_id();
        let qos = codec::qos_pid(body.qos.min(self.most_qos), id.value()).unwrap_or(QosPid::Level0);
        if qos == QosPid::Level0 {
            return self.write(Request::Publish(qos, body)).map(|()| Receipt::Unconfirmed);
        }
        let is_done = |answer: &Reply| match answer {
            Reply::Ack(Ack::Puback | Ack::Pubcomp, done) | Reply::Denied(done) => *done == id,
            _ => false,
        };
        Ok(match self.ask(Request::Publish(qos, body), is_done)? {
            Reply::Denied(_) => Receipt::Denied,
            _ if self.version == Version::V5 => Receipt::Taken,
            _ => Receipt::Unconfirmed,
        })
    }

    /// Returns once the broker has closed its end too, and so has dealt with the will. What it sent meanwhile is not
    /// acknowledged, so it stays in the session.
    pub(super) fn leave(&mut self, leaving: Leaving) {
        if leaving == Leaving::Goodbye {
            let _ = self.write(Request::Disconnect);
        }
        let _ = self.socket.shutdown(Shutdown::Write);
        while !self.is_closed && matches!(self.frame(LAST_WORDS), Ok(Some(_))) {}
        self.is_closed = true;
    }

    /// Returns once the broker has dealt with all that was sent before.
    pub(crate) fn catch_up(&mut self) -> Result<()> {
        self.ask(Request::Ping, |answer| matches!(answer, Reply::Pong))?;
        Ok(())
    }

    /// Returns once the broker has nothing more to send. Each acknowledgement may let one more through its window.
    pub(super) fn drain(&mut self) -> Result<()> {
        let deadline = Instant::now() + self.patience;
        loop {
            let earlier = self.heard.len();
            self.catch_up()?;
            if self.heard.len() == earlier || Instant::now() > deadline {
                return Ok(());
            }
        }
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
        let encoded = packets::encode(self.version, request);
        let bytes = encoded.map_err(|error| self.failed(format_args!("cannot be sent this: {error}")))?;
        self.last_sent = Instant::now();
        let mut write = || {
            self.socket.set_nonblocking(false)?;
            self.stream.write_all(bytes.as_ref())?;
            self.stream.flush()
        };
        write().map_err(|error| self.closed(format_args!("cannot be written to: {error}")))
    }

    /// The next packet, having done what MQTT asks of a client that gets it.
    fn read(&mut self, wait: Duration) -> Result<Option<Reply>> {
        let Some(frame) = self.frame(wait)? else { return Ok(None) };
        let mut reply = packets::decode(self.version, &frame).ok_or_else(|| self.failed("does not speak MQTT"))?;
        match &mut reply {
            Reply::Publish(qos, body) => {
                self.heard.extend(body.take());
                if let Some(id) = qos.pid() {
                    self.write(Request::Ack(Ack::first_for(qos.qos() as u8), id))?;
                }
            }
            Reply::Ack(Ack::Pubrec, id) => self.write(Request::Ack(Ack::Pubrel, *id))?,
            Reply::Ack(Ack::Pubrel, id) => self.write(Request::Ack(Ack::Pubcomp, *id))?,
            Reply::Disconnected(reason) => return Err(self.closed(format_args!("closed the connection ({reason})"))),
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
                Ok(0) => return Err(self.closed("closed the connection")),
                Ok(length) => {
                    self.buffer.extend_from_slice(&chunk[..length]);
                    self.last_heard = Instant::now();
                }
                Err(error)
                    if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted) =>
                {
                    return Ok(None);
                }
                Err(error) => return Err(self.closed(format_args!("cannot be read from: {error}"))),
            }
        }
    }
}

impl Drop for Upstream {
    fn drop(&mut self) {
        if !self.is_closed {
            // A broker that has gone needs no DISCONNECT.
            let _ = self.write(Request::Disconnect);
        }
    }
}
