//! A bare MQTT client that shares no code with the rig, for saying exactly which bytes are sent.

use std::io::{BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

pub(crate) const CLEAN: u8 = 0x02;
pub(crate) const DUP: u8 = 0x08;
pub(crate) const RETAIN: u8 = 0x01;

/// One TCP connection to a broker, written and read a packet at a time.
pub(crate) struct Wire {
    socket: BufReader<TcpStream>,
    /// 3 is MQTT 3.1, 4 is 3.1.1.
    version: u8,
    /// The id of the last message that came.
    pub(crate) last_id: u16,
    /// The reason code of a DISCONNECT that came.
    pub(crate) goodbye: Option<u8>,
}

pub(crate) fn text(text: &str) -> Vec<u8> {
    [&(text.len() as u16).to_be_bytes()[..], text.as_bytes()].concat()
}

pub(crate) fn packet(first: u8, body: &[u8]) -> Vec<u8> {
    let (mut bytes, mut length) = (vec![first], body.len());
    while length > 127 {
        bytes.push(length as u8 | 0x80);
        length >>= 7;
    }
    [bytes, vec![length as u8], body.to_vec()].concat()
}

impl Wire {
    pub(crate) fn open(port: u16, version: u8) -> Self {
        let socket = TcpStream::connect(("127.0.0.1", port)).unwrap();
        socket.set_nodelay(true).unwrap();
        socket.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        Self { socket: BufReader::new(socket), version, last_id: 0, goodbye: None }
    }

    /// Connected, with a clean session.
    #[track_caller]
    pub(crate) fn new(port: u16, version: u8, name: &str) -> Self {
        let mut wire = Self::open(port, version);
        wire.connect(name, CLEAN, 60, &[]).hears("connack 0 0");
        wire
    }

    pub(crate) fn raw(&mut self, bytes: &[u8]) -> &mut Self {
        self.socket.get_mut().write_all(bytes).unwrap();
        self
    }

    /// For reading bytes that are no whole packet.
    pub(crate) fn socket(&mut self) -> &mut BufReader<TcpStream> {
        &mut self.socket
    }

    fn no_properties(&self) -> &'static [u8] {
        if self.version == 5 { &[0] } else { &[] }
    }

    /// `rest` is the will, the user and the password, as `flags` announce them.
    pub(crate) fn connect(&mut self, name: &str, flags: u8, keep_alive: u16, rest: &[&str]) -> &mut Self {
        let protocol = text(if self.version == 3 { "MQIsdp" } else { "MQTT" });
        let will_properties = if flags & 0x04 == 0 { &[] } else { self.no_properties() };
        let rest: Vec<u8> = rest.iter().flat_map(|field| text(field)).collect();
        let body = [
            &protocol[..],
            &[self.version, flags],
            &keep_alive.to_be_bytes(),
            self.no_properties(),
            &text(name),
            will_properties,
            &rest,
        ];
        self.raw(&packet(0x10, &body.concat()))
    }

    pub(crate) fn subscribe(&mut self, filter: &str, options: u8) -> &mut Self {
        self.raw(&packet(0x82, &[&[0, 1], self.no_properties(), &text(filter), &[options]].concat()))
    }

    #[track_caller]
    pub(crate) fn subscribed(&mut self, filter: &str, qos: u8) -> &mut Self {
        self.subscribe(filter, qos).hears(&format!("suback {qos}"))
    }

    pub(crate) fn unsubscribe(&mut self, filter: &str) -> &mut Self {
        self.raw(&packet(0xa2, &[&[0, 1], self.no_properties(), &text(filter)].concat()))
    }

    pub(crate) fn publish(&mut self, topic: &str, payload: &str, qos: u8, id: u16, flags: u8) -> &mut Self {
        let id = &id.to_be_bytes()[..if qos == 0 { 0 } else { 2 }];
        self.raw(&packet(
            0x30 | qos << 1 | flags,
            &[&text(topic), id, self.no_properties(), payload.as_bytes()].concat(),
        ))
    }

    pub(crate) fn send(&mut self, topic: &str, payload: &str) -> &mut Self {
        self.publish(topic, payload, 0, 0, 0)
    }

    /// `first` is the packet's first byte.
    pub(crate) fn ack(&mut self, first: u8, id: u16) -> &mut Self {
        self.raw(&packet(first, &id.to_be_bytes()))
    }

    /// Asserts that no packet is pending, by sending a ping and expecting its answer next.
    #[track_caller]
    pub(crate) fn hears_nothing(&mut self) -> &mut Self {
        self.raw(&[0xc0, 0]).hears("pingresp")
    }

    #[track_caller]
    pub(crate) fn hears(&mut self, expected: &str) -> &mut Self {
        assert_eq!(self.next(), expected);
        self
    }

    fn read_packet(&mut self) -> Option<(u8, Vec<u8>)> {
        let mut byte = || {
            let mut byte = [0];
            match self.socket.read(&mut byte) {
                Err(error) if error.kind() != std::io::ErrorKind::ConnectionReset => panic!("nothing came: {error}"),
                read => read.is_ok_and(|length| length == 1).then_some(byte[0]),
            }
        };
        let (first, mut length) = (byte()?, 0);
        for shift in [0, 7, 14, 21] {
            let next = byte()?;
            length |= usize::from(next & 0x7f) << shift;
            if next < 0x80 {
                break;
            }
        }
        let mut body = vec![0; length];
        self.socket.read_exact(&mut body).ok()?;
        Some((first, body))
    }

    /// The next packet in words, such as `t hello q1 dup`.
    pub(crate) fn next(&mut self) -> String {
        let Some((first, body)) = self.read_packet() else { return "closed".into() };
        let number = |at: usize| u16::from_be_bytes([body[at], body[at + 1]]);
        match first >> 4 {
            2 => format!("connack {} {}", body[0], body[1]),
            3 => {
                let (qos, after_topic) = (first >> 1 & 3, 2 + usize::from(number(0)));
                let after_id = after_topic + if qos == 0 { 0 } else { 2 };
                self.last_id = if qos == 0 { 0 } else { number(after_topic) };
                let payload_at = after_id + if self.version == 5 { 1 + usize::from(body[after_id]) } else { 0 };
                let properties =
                    body[after_id..payload_at].iter().skip(1).map(|byte| format!("{byte:02x}")).collect::<String>();
                let flags = [(DUP, " dup"), (RETAIN, " retained")]
                    .map(|(flag, word)| if first & flag == 0 { "" } else { word })
                    .concat();
                let [topic, payload] = [&body[2..after_topic], &body[payload_at..]].map(String::from_utf8_lossy);
                format!("{topic} {payload} q{qos}{flags} {properties}").trim_end().into()
            }
            kind @ 4..=7 => {
                format!("{} {}", ["puback", "pubrec", "pubrel", "pubcomp"][usize::from(kind) - 4], number(0))
            }
            9 => format!("suback {}", body[body.len() - 1]),
            11 => "unsuback".into(),
            13 => "pingresp".into(),
            14 => {
                self.goodbye = body.first().copied();
                self.next()
            }
            other => format!("packet {other}"),
        }
    }
}
