//! Between MQTT's bytes and the engine's packets, by way of the mqtt-proto crate.

mod v3;
mod v5;

use bytes::{Bytes, BytesMut};
use mqtt_proto::{Pid, QoS, QosPid, TopicFilter, TopicName};
use rustc_hash::FxHashMap;

use crate::lang::{Filter, Payload, topic};
use crate::mqtt::{
    Connect, Credentials, Delivery, Publication, Reason, Rejection, ServerPacket, SharedFilter, Version, WirePacket,
};

pub(super) use v5::{properties_of, with_properties};

const BAD_WILL: &str = "gave its will a topic that no message can have";

/// What one connection speaks, as its first packet says.
#[derive(Clone, Debug)]
pub(super) struct Codec {
    version: Version,
    /// The largest packet that the client takes.
    largest: usize,
    /// The largest that the gateway takes.
    limit: usize,
    /// The id that we gave a client which asked for one.
    given_name: Option<String>,
    /// Whether the client is another broker, which must not get its own messages back.
    is_bridge: bool,
    /// The topics that the client has given numbers to.
    aliases: FxHashMap<u16, TopicName>,
}

/// A CONNECT, with the codec for all that follows it.
pub(super) struct Login {
    pub(super) codec: Codec,
    pub(super) connect: Connect,
}

/// Why a connection's first packet is turned away.
#[derive(Debug)]
pub(super) struct Refusal {
    /// What its CONNACK says and how that is written, if it gets one.
    pub(super) answer: Option<(Box<Codec>, Rejection)>,
    /// How it breaks the protocol, if it does.
    pub(super) violation: Option<String>,
}

impl Refusal {
    pub(super) fn silent(violation: String) -> Self {
        Self { answer: None, violation: Some(violation) }
    }
}

/// Takes one whole packet off the front of `buffer`, if it holds one.
pub(super) fn frame(buffer: &mut BytesMut, limit: usize) -> Result<Option<BytesMut>, Reason> {
    let mut length = 0;
    for at in 1..=4 {
        let Some(byte) = buffer.get(at) else { return Ok(None) };
        length |= usize::from(byte & 0x7f) << (7 * (at - 1));
        match at + 1 + length {
            whole if whole > limit => return Err(Reason::TooLarge),
            _ if byte & 0x80 != 0 => {}
            whole if buffer.len() < whole => return Ok(None),
            whole => return Ok(Some(buffer.split_to(whole))),
        }
    }
    Err(Reason::Malformed)
}

/// How many bytes the variable byte integer at the start takes.
fn integer_length(bytes: &[u8]) -> usize {
    1 + bytes.iter().take_while(|byte| **byte & 0x80 != 0).count()
}

/// Reads a connection's first packet.
pub(super) fn read_login(frame: &[u8], limit: usize, spare_name: String) -> Result<Login, Refusal> {
    const NEEDS_A_NAME: &str = "asked to be given a client id, which needs a clean session in MQTT 3.1.1";
    let mut login = match mqtt_proto::v3::Packet::decode(frame) {
        Ok(Some(mqtt_proto::v3::Packet::Connect(connect))) => {
            v3::login(connect, limit).ok_or_else(|| Refusal::silent(BAD_WILL.into()))?
        }
        Err(mqtt_proto::Error::UnexpectedProtocol(_)) => v5::login(frame, limit)?,
        // Mosquitto's bridges add 0x80 to the protocol level.
        Err(mqtt_proto::Error::InvalidProtocol(name, level @ (0x83 | 0x84))) => {
            let mut plain = frame.to_vec();
            plain[1 + integer_length(&frame[1..]) + 2 + name.len()] = level - 0x80;
            let login = read_login(&plain, limit, spare_name)?;
            return Ok(Login { codec: Codec { is_bridge: true, ..login.codec }, ..login });
        }
        Err(mqtt_proto::Error::InvalidProtocol(..)) => {
            let codec = Codec::new(Version::V311, usize::MAX, limit);
            return Err(codec.refusal(Rejection::BAD_VERSION, Some("asked for a version of MQTT that there is not")));
        }
        Err(error) => return Err(Refusal::silent(format!("sent a malformed CONNECT ({error})"))),
        Ok(_) => return Err(Refusal::silent("sent a malformed CONNECT".into())),
    };
    let Login { connect, codec } = &mut login;
    match (connect.client_id.as_str(), codec.version) {
        (name, _) if name.contains('\0') => return Err(Refusal::silent("put a NUL in its client id".into())),
        ("", version) if version == Version::V31 || version == Version::V311 && !connect.clean_start => {
            return Err(codec.refusal(Rejection::BAD_CLIENT_ID, Some(NEEDS_A_NAME)));
        }
        ("", _) => (connect.client_id, codec.given_name) = (spare_name.as_str().into(), Some(spare_name)),
        _ => {}
    }
    Ok(login)
}

impl Codec {
    fn new(version: Version, largest: usize, limit: usize) -> Self {
        Self { version, largest, limit, given_name: None, is_bridge: false, aliases: FxHashMap::default() }
    }

    pub(super) fn decode(&mut self, frame: &[u8]) -> Result<WirePacket, Reason> {
        if self.version == Version::V5 {
            v5::decode(frame, &mut self.aliases)
        } else {
            v3::decode(frame, self).ok_or(Reason::Malformed)
        }
    }

    /// Appends the packet, if this version has one for it. False if it is too large for the client.
    pub(super) fn encode(&self, packet: &ServerPacket, out: &mut Vec<u8>) -> bool {
        let start = out.len();
        if self.version == Version::V5 {
            v5::encode(packet, self, out)
        } else {
            v3::encode(packet, self.version, out)
        };
        let fits = out.len() - start <= self.largest;
        if !fits {
            out.truncate(start);
        }
        fits
    }

    pub(super) fn refusal(&self, reason: Rejection, violation: Option<&str>) -> Refusal {
        Refusal { answer: Some((Box::new(self.clone()), reason)), violation: violation.map(Into::into) }
    }

    /// What is wrong with a packet that `decode` has refused for this reason.
    pub(super) fn complaint(&self, frame: &[u8], reason: Reason) -> String {
        const NAMES: &str = "packet CONNECT CONNACK PUBLISH PUBACK PUBREC PUBREL PUBCOMP SUBSCRIBE SUBACK UNSUBSCRIBE \
            UNSUBACK PINGREQ PINGRESP DISCONNECT AUTH";
        let name = NAMES.split(' ').nth(usize::from(frame[0] >> 4)).unwrap_or_default();
        let error = match self.version {
            Version::V5 => mqtt_proto::v5::Packet::decode(frame).err().map(|error| error.to_string()),
            _ => mqtt_proto::v3::Packet::decode(frame).err().map(|error| error.to_string()),
        };
        match (name, error) {
            ("CONNECT", _) => "sent a second CONNECT".into(),
            _ if reason != Reason::Malformed => "used a topic alias that it had not set, or may not set".into(),
            (_, Some(error)) => format!("sent a malformed {name} ({error})"),
            (_, None) => format!("sent a {name} that is malformed, or is not a client's to send"),
        }
    }
}

pub(super) fn publication(topic: &str, payload: &[u8], qos: QoS, retain: bool) -> Option<Publication> {
    topic::check(topic).ok()?;
    Some(Publication::new(topic.into(), Payload::from_bytes(payload), qos as u8, retain))
}

/// The topic, QoS and payload of a PUBLISH to a client.
fn publish_fields(delivery: &Delivery, id: u16) -> Option<(TopicName, QosPid, Bytes)> {
    let body = &delivery.message.body;
    Some((body.topic.as_str().try_into().ok()?, qos_pid(delivery.qos, id)?, body.payload.bytes().into_owned().into()))
}

fn credentials(user: Option<impl ToString>, password: Option<Bytes>) -> Option<Credentials> {
    Some(Credentials { user: user?.to_string(), password: password.map(Vec::from) })
}

pub(super) fn id_of(qos: QosPid) -> u16 {
    qos.pid().map_or(0, Pid::value)
}

pub(super) fn qos_pid(qos: u8, id: u16) -> Option<QosPid> {
    Some(match qos {
        0 => QosPid::Level0,
        1 => QosPid::Level1(id.try_into().ok()?),
        _ => QosPid::Level2(id.try_into().ok()?),
    })
}

fn shared_filter(filter: &TopicFilter) -> Option<SharedFilter> {
    let (group, text) = filter.shared_info().map_or((None, &**filter), |(group, text)| (Some(group.into()), text));
    Some(SharedFilter { filter: Filter::parse(text).ok().filter(|filter| filter.names().next().is_none())?, group })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const SAMPLES: [&[u8]; 7] = [
        b"\x10\x0d\x00\x04MQTT\x84\x02\x00\x3c\x00\x01a",
        b"\x10\x15\x00\x04MQTT\x04\x06\x00\x3c\x00\x01a\x00\x01w\x00\x01x",
        b"\x10\x1b\x00\x04MQTT\x05\x06\x00\x3c\x03\x21\x00\x09\x00\x01a\x02\x01\x01\x00\x01w\x00\x01x",
        b"\x32\x0e\x00\x01t\x00\x07\x07\x26\x00\x01k\x00\x01vp",
        b"\x82\x12\x00\x01\x02\x0b\x05\x00\x0a$share/g/#\x01",
        b"\xa2\x06\x00\x01\x00\x00\x01t",
        b"\xe0\x07\x04\x05\x11\x00\x00\x00\x01",
    ];

    proptest! {
        #![proptest_config(ProptestConfig { cases: 20_000, ..crate::lang::property_tests() })]

        #[test]
        fn no_damaged_packet_makes_the_codec_panic(sample in 0..SAMPLES.len(), damage in prop::collection::vec((0..30_usize, any::<u8>()), 0..3)) {
            let mut bytes = BytesMut::from(SAMPLES[sample]);
            for (at, byte) in damage {
                if let Some(old) = bytes.get_mut(at) {
                    *old = byte;
                }
            }
            let Ok(Some(frame)) = frame(&mut bytes, 1000) else { return Ok(()) };
            let _ = (read_login(&frame, 1000, "spare".into()), v3::decode(&frame, &Codec::new(Version::V311, 1000, 1000)), v5::decode(&frame, &mut FxHashMap::default()));
        }
    }

    #[test]
    fn a_packet_is_refused_by_its_length_before_it_has_arrived() {
        assert_eq!(frame(&mut BytesMut::from(&b"\x30\xff\x7f"[..]), 1000), Err(Reason::TooLarge));
        assert_eq!(frame(&mut BytesMut::from(&b"\x30\x80\x80\x80\x80"[..]), 1000), Err(Reason::Malformed));
        assert_eq!(frame(&mut BytesMut::from(&b"\x30\x05ab"[..]), 1000), Ok(None));
    }
}
