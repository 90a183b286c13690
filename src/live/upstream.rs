//! A blocking MQTT 3.1.1 client, for talking to the user's own broker.

use std::collections::VecDeque;
use std::fmt;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use bytes::BytesMut;
use mqtt_proto::v3::{Connect, ConnectReturnCode, Packet, Publish, Subscribe, SubscribeReturnCode, Unsubscribe};
use mqtt_proto::{Pid, QoS, QosPid};
use percent_encoding::percent_decode_str;
use tokio_rustls::rustls::{ClientConnection, StreamOwned};

use super::codec;
use crate::lang::{Diagnostic, Filter, Result};
use crate::mqtt::Publication;

pub(super) const PASSWORD: &str = "MQRIG_BROKER_PASSWORD";
pub(super) const TIMEOUT: Duration = Duration::from_secs(10);
const KEEP_ALIVE: u16 = 60;

/// A broker's URL. It never shows its password.
#[derive(Clone)]
pub(crate) struct Address {
    url: url::Url,
    password: Option<String>,
    pub(crate) trust: Trust,
}

/// PEM files for `mqtts`. With no authority, the system's are trusted.
#[derive(Clone, Default)]
pub(crate) struct Trust {
    pub(crate) authority: Option<PathBuf>,
    /// A certificate and its key.
    pub(crate) identity: Option<(PathBuf, PathBuf)>,
}

trait ReadWrite: Read + Write {}

impl<T: Read + Write> ReadWrite for T {}

/// One connection to the user's broker.
pub(crate) struct Upstream {
    name: String,
    socket: TcpStream,
    stream: Box<dyn ReadWrite>,
    buffer: BytesMut,
    id: Pid,
    last_sent: Instant,
    /// The messages that have come and not been taken.
    pub(crate) heard: VecDeque<Publication>,
}

impl Address {
    pub(crate) fn parse(text: &str, trust: Trust) -> Result<Self> {
        let url = url::Url::parse(text).ok().filter(|url| matches!(url.scheme(), "mqtt" | "mqtts") && url.has_host());
        let mut url = url.ok_or_else(|| {
            Diagnostic::new("`--broker` does not name a broker")
                .help("write `memory`, `embedded`, `mqtt://HOST:PORT` or `mqtts://HOST:PORT`")
        })?;
        let password = url.password().map(decoded).or_else(|| std::env::var(PASSWORD).ok());
        url.set_password(None).map_err(|()| Diagnostic::new("`--broker` has no host"))?;
        Ok(Self { url, password, trust })
    }
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.url.fmt(out)
    }
}

impl Upstream {
    pub(crate) fn connect(address: &Address) -> Result<Self> {
        let (url, is_secure) = (&address.url, address.url.scheme() == "mqtts");
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        let config = if is_secure { Some(super::tls::client(&address.trust)?) } else { None };
        let open = || -> io::Result<(TcpStream, Box<dyn ReadWrite>)> {
            let mut socket = Err(ErrorKind::NotFound.into());
            for place in (host, url.port().unwrap_or(if is_secure { 8883 } else { 1883 })).to_socket_addrs()? {
                socket = socket.or_else(|_| TcpStream::connect_timeout(&place, TIMEOUT));
            }
            let socket = socket?;
            socket.set_nodelay(true)?;
            socket.set_read_timeout(Some(TIMEOUT))?;
            socket.set_write_timeout(Some(TIMEOUT))?;
            let Some(config) = config else { return Ok((socket.try_clone()?, Box::new(socket))) };
            let session = ClientConnection::new(config, host.to_owned().try_into().map_err(io::Error::other)?)
                .map_err(io::Error::other)?;
            Ok((socket.try_clone()?, Box::new(StreamOwned::new(session, socket))))
        };
        let (socket, stream) =
            open().map_err(|error| Diagnostic::rig(format!("cannot reach the broker at {address}: {error}")))?;
        let name = format!("mqrig-{}-{}", std::process::id(), socket.local_addr().map_or(0, |local| local.port()));
        let username = Some(decoded(url.username())).filter(|user| !user.is_empty());
        let password = if username.is_some() { address.password.clone().map(Into::into) } else { None };
        let connect = Connect { username: username.map(Into::into), password, ..Connect::new(name.into(), KEEP_ALIVE) };
        let mut upstream = Self {
            name: address.to_string(),
            socket,
            stream,
            buffer: BytesMut::new(),
            id: Pid::default(),
            last_sent: Instant::now(),
            heard: VecDeque::new(),
        };
        match upstream.ask(&Packet::Connect(connect), |answer| matches!(answer, Packet::Connack(_)))? {
            Packet::Connack(answer) if answer.code != ConnectReturnCode::Accepted => Err(upstream
                .failed(format_args!("refused the connection ({:?})", answer.code))
                .help(format!("put the user in the URL, and the password in {PASSWORD}"))),
            _ => Ok(upstream),
        }
    }

    pub(super) fn failed(&self, what: impl fmt::Display) -> Diagnostic {
        Diagnostic::rig(format!("the broker at {} {what}", self.name))
    }

    fn next_id(&mut self) -> Pid {
        self.id += 1;
        self.id
    }

    /// Messages come at the QoS they were sent with.
    pub(crate) fn subscribe(&mut self, filter: &Filter) -> Result<()> {
        let topic = filter.to_string().as_str().try_into().map_err(|error| self.failed(error))?;
        let request = Packet::Subscribe(Subscribe::new(self.next_id(), vec![(topic, QoS::Level2)]));
        match self.ask(&request, |answer| matches!(answer, Packet::Suback(_)))? {
            Packet::Suback(answer) if answer.topics.contains(&SubscribeReturnCode::Failure) => {
                Err(self.failed(format_args!("denied a subscription to `{filter}`")))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn unsubscribe(&mut self, filter: &Filter) -> Result<()> {
        let topic = filter.to_string().as_str().try_into().map_err(|error| self.failed(error))?;
        let request = Packet::Unsubscribe(Unsubscribe::new(self.next_id(), vec![topic]));
        self.ask(&request, |answer| matches!(answer, Packet::Unsuback(_)))?;
        Ok(())
    }

    /// Returns once the broker has taken the message on, as far as its QoS tells.
    pub(crate) fn publish(&mut self, body: &Publication) -> Result<()> {
        let id = self.next_id();
        let topic = body.topic.as_str().try_into().map_err(|error| self.failed(error))?;
        let qos = codec::qos_pid(body.qos, id.value()).unwrap_or(QosPid::Level0);
        let payload = body.payload.bytes().into_owned().into();
        let packet = Packet::Publish(Publish { retain: body.retain, ..Publish::new(qos, topic, payload) });
        if body.qos == 0 {
            return self.write(&packet);
        }
        self.ask(&packet, |answer| matches!(answer, Packet::Puback(done) | Packet::Pubcomp(done) if *done == id))?;
        Ok(())
    }

    /// Returns once the broker has dealt with all that was sent before.
    pub(crate) fn catch_up(&mut self) -> Result<()> {
        self.ask(&Packet::Pingreq, |answer| *answer == Packet::Pingresp)?;
        Ok(())
    }

    /// Takes in what has come, waiting up to `wait` for the first of it.
    pub(crate) fn listen(&mut self, mut wait: Duration) -> Result<()> {
        const MOST_AT_ONCE: usize = 1000;
        if self.last_sent.elapsed().as_secs() > u64::from(KEEP_ALIVE / 2) {
            self.catch_up()?;
        }
        for _ in 0..MOST_AT_ONCE {
            if self.read(std::mem::take(&mut wait))?.is_none() {
                break;
            }
        }
        Ok(())
    }

    fn ask(&mut self, request: &Packet, is_answer: impl Fn(&Packet) -> bool) -> Result<Packet> {
        self.write(request)?;
        let deadline = Instant::now() + TIMEOUT;
        while Instant::now() < deadline {
            if let Some(answer) = self.read(deadline.saturating_duration_since(Instant::now()))?.filter(&is_answer) {
                return Ok(answer);
            }
        }
        Err(self.failed(format_args!("did not answer within {} seconds", TIMEOUT.as_secs())))
    }

    fn write(&mut self, packet: &Packet) -> Result<()> {
        let bytes = packet.encode().map_err(|error| self.failed(format_args!("cannot be sent this: {error}")))?;
        self.last_sent = Instant::now();
        let mut write = || {
            self.socket.set_nonblocking(false)?;
            self.stream.write_all(bytes.as_ref())?;
            self.stream.flush()
        };
        write().map_err(|error| self.failed(format_args!("cannot be written to: {error}")))
    }

    /// The next packet, having done what MQTT asks of a client that gets it.
    fn read(&mut self, wait: Duration) -> Result<Option<Packet>> {
        let Some(frame) = self.frame(wait)? else { return Ok(None) };
        let packet = Packet::decode(&frame).ok().flatten().ok_or_else(|| self.failed("does not speak MQTT 3.1.1"))?;
        match &packet {
            Packet::Publish(publish) => {
                let Publish { topic_name, payload, qos_pid, retain, .. } = publish;
                self.heard.extend(codec::publication(topic_name, payload, qos_pid.qos(), *retain));
                match publish.qos_pid {
                    QosPid::Level0 => {}
                    QosPid::Level1(id) => self.write(&Packet::Puback(id))?,
                    QosPid::Level2(id) => self.write(&Packet::Pubrec(id))?,
                }
            }
            Packet::Pubrec(id) => self.write(&Packet::Pubrel(*id))?,
            Packet::Pubrel(id) => self.write(&Packet::Pubcomp(*id))?,
            _ => {}
        }
        Ok(Some(packet))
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
                Ok(length) => self.buffer.extend_from_slice(&chunk[..length]),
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
        let _ = self.write(&Packet::Disconnect);
    }
}
