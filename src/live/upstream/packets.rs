//! What we say to the user's broker and what it says back, in each version of MQTT.

use mqtt_proto::{Error, Pid, Protocol, QoS, QosPid, VarBytes, v3, v5};

use super::KEEP_ALIVE;
use crate::lang::Duration;
use crate::live::codec;
use crate::mqtt::{Ack, Credentials, Publication, Rejection, Version};

/// What a CONNECT says.
#[derive(Clone, Default)]
pub(in crate::live) struct Greeting {
    /// With none, one is made up.
    pub(in crate::live) client_id: Option<String>,
    pub(in crate::live) credentials: Option<Credentials>,
    pub(in crate::live) resumes: bool,
    /// In seconds. Before MQTT 5, a session is kept if and only if it is resumed.
    pub(in crate::live) session_expiry: u32,
    pub(in crate::live) will: Option<Publication>,
}

pub(super) enum Request<'r> {
    /// With the client id.
    Connect(&'r str, &'r Greeting),
    Subscribe(Pid, &'r str, QoS),
    Unsubscribe(Pid, &'r str),
    Publish(QosPid, &'r Publication),
    Ack(Ack, Pid),
    Ping,
    Disconnect,
}

pub(super) enum Reply {
    Connected {
        session_present: bool,
        most_qos: u8,
        keep_alive: u16,
    },
    Rejected(Rejection),
    /// With the QoS granted, or none if it is denied.
    Subscribed(Option<u8>),
    Unsubscribed,
    /// With no message if its topic is not one.
    Publish(QosPid, Option<Publication>),
    Ack(Ack, Pid),
    /// The broker has finished with this message, and has not taken it.
    Denied(Pid),
    Pong,
    /// With the reason.
    Disconnected(String),
}

pub(super) fn encode(version: Version, request: Request) -> Result<VarBytes, Error> {
    match version {
        Version::V31 => v3_packet(request, Protocol::V310)?.encode(),
        Version::V311 => v3_packet(request, Protocol::V311)?.encode(),
        Version::V5 => v5_packet(request)?.encode(),
    }
}

/// `None` if it is nothing that a broker sends.
pub(super) fn decode(version: Version, frame: &[u8]) -> Option<Reply> {
    match version {
        Version::V31 | Version::V311 => v3_reply(v3::Packet::decode(frame).ok()??),
        Version::V5 => v5_reply(v5::Packet::decode(frame).ok()??),
    }
}

pub(super) fn qos_level(qos: u8) -> QoS {
    [QoS::Level0, QoS::Level1, QoS::Level2][usize::from(qos)]
}

fn v3_connect(client_id: &str, greeting: &Greeting, protocol: Protocol) -> Result<v3::Connect, Error> {
    let will = |body: &Publication| -> Result<_, Error> {
        let (topic_name, message) = (body.topic.as_str().try_into()?, body.payload.bytes().into_owned().into());
        Ok(v3::LastWill { qos: qos_level(body.qos), retain: body.retain, topic_name, message })
    };
    let credentials = greeting.credentials.clone();
    Ok(v3::Connect {
        protocol,
        clean_session: !greeting.resumes,
        last_will: greeting.will.as_ref().map(will).transpose()?,
        username: credentials.as_ref().map(|credentials| credentials.user.as_str().into()),
        password: credentials.and_then(|credentials| credentials.password).map(Into::into),
        ..v3::Connect::new(client_id.into(), KEEP_ALIVE)
    })
}

fn v5_connect(client_id: &str, greeting: &Greeting) -> Result<v5::Connect, Error> {
    let will = |will: v3::LastWill, body: &Publication| {
        let given = codec::properties_of(body, Duration::ZERO);
        let properties = v5::WillProperties {
            delay_interval: None,
            payload_is_utf8: given.payload_is_utf8,
            message_expiry_interval: given.message_expiry_interval,
            content_type: given.content_type,
            response_topic: given.response_topic,
            correlation_data: given.correlation_data,
            user_properties: given.user_properties,
        };
        v5::LastWill {
            qos: will.qos,
            retain: will.retain,
            topic_name: will.topic_name,
            payload: will.message,
            properties,
        }
    };
    let v3::Connect { last_will, username, password, .. } = v3_connect(client_id, greeting, Protocol::V311)?;
    let properties = v5::ConnectProperties {
        // Unless it is asked for more, mosquitto keeps 20 in flight and drops what its queue cannot hold.
        receive_max: Some(u16::MAX),
        session_expiry_interval: (greeting.session_expiry > 0).then_some(greeting.session_expiry),
        ..Default::default()
    };
    Ok(v5::Connect {
        clean_start: !greeting.resumes,
        last_will: last_will.zip(greeting.will.as_ref()).map(|(plain, body)| will(plain, body)),
        username,
        password,
        properties,
        ..v5::Connect::new(client_id.into(), KEEP_ALIVE)
    })
}

fn v3_packet(request: Request, protocol: Protocol) -> Result<v3::Packet, Error> {
    use v3::Packet;
    Ok(match request {
        Request::Connect(client_id, greeting) => Packet::Connect(v3_connect(client_id, greeting, protocol)?),
        Request::Subscribe(id, filter, qos) => {
            Packet::Subscribe(v3::Subscribe::new(id, vec![(filter.try_into()?, qos)]))
        }
        Request::Unsubscribe(id, filter) => Packet::Unsubscribe(v3::Unsubscribe::new(id, vec![filter.try_into()?])),
        Request::Publish(qos, body) => {
            let publish =
                v3::Publish::new(qos, body.topic.as_str().try_into()?, body.payload.bytes().into_owned().into());
            Packet::Publish(v3::Publish { retain: body.retain, ..publish })
        }
        Request::Ack(ack, id) => [Packet::Puback, Packet::Pubrec, Packet::Pubrel, Packet::Pubcomp][ack as usize](id),
        Request::Ping => Packet::Pingreq,
        Request::Disconnect => Packet::Disconnect,
    })
}

fn granted(code: u8) -> Reply {
    Reply::Subscribed((code <= 2).then_some(code))
}

fn v3_reply(packet: v3::Packet) -> Option<Reply> {
    use v3::Packet;
    Some(match packet {
        Packet::Connack(answer) if answer.code == v3::ConnectReturnCode::Accepted => {
            Reply::Connected { session_present: answer.session_present, most_qos: 2, keep_alive: KEEP_ALIVE }
        }
        Packet::Connack(answer) => Reply::Rejected(Rejection::of_return_code(answer.code as u8)?),
        Packet::Suback(answer) => granted(*answer.topics.first()? as u8),
        Packet::Unsuback(_) => Reply::Unsubscribed,
        Packet::Publish(v3::Publish { topic_name, payload, qos_pid, retain, .. }) => {
            Reply::Publish(qos_pid, codec::publication(&topic_name, &payload, qos_pid.qos(), retain))
        }
        Packet::Puback(id) => Reply::Ack(Ack::Puback, id),
        Packet::Pubrec(id) => Reply::Ack(Ack::Pubrec, id),
        Packet::Pubrel(id) => Reply::Ack(Ack::Pubrel, id),
        Packet::Pubcomp(id) => Reply::Ack(Ack::Pubcomp, id),
        Packet::Pingresp => Reply::Pong,
        _ => return None,
    })
}

fn v5_packet(request: Request) -> Result<v5::Packet, Error> {
    use v5::Packet;
    Ok(match request {
        Request::Connect(client_id, greeting) => Packet::Connect(v5_connect(client_id, greeting)?),
        Request::Subscribe(id, filter, qos) => {
            let options = v5::SubscriptionOptions { retain_as_published: true, ..v5::SubscriptionOptions::new(qos) };
            Packet::Subscribe(v5::Subscribe::new(id, vec![(filter.try_into()?, options)]))
        }
        Request::Unsubscribe(id, filter) => Packet::Unsubscribe(v5::Unsubscribe::new(id, vec![filter.try_into()?])),
        Request::Publish(qos, body) => {
            let publish =
                v5::Publish::new(qos, body.topic.as_str().try_into()?, body.payload.bytes().into_owned().into());
            let properties = codec::properties_of(body, Duration::ZERO);
            Packet::Publish(v5::Publish { retain: body.retain, properties, ..publish })
        }
        Request::Ack(Ack::Puback, id) => Packet::Puback(v5::Puback::new_success(id)),
        Request::Ack(Ack::Pubrec, id) => Packet::Pubrec(v5::Pubrec::new_success(id)),
        Request::Ack(Ack::Pubrel, id) => Packet::Pubrel(v5::Pubrel::new_success(id)),
        Request::Ack(Ack::Pubcomp, id) => Packet::Pubcomp(v5::Pubcomp::new_success(id)),
        Request::Ping => Packet::Pingreq,
        Request::Disconnect => Packet::Disconnect(v5::Disconnect::new_normal()),
    })
}

fn v5_reply(packet: v5::Packet) -> Option<Reply> {
    use v5::Packet;
    const FIRST_FAILURE: u8 = 0x80;
    Some(match packet {
        Packet::Connack(v5::Connack { reason_code: v5::ConnectReasonCode::Success, properties, session_present }) => {
            Reply::Connected {
                session_present,
                most_qos: properties.max_qos.map_or(2, |qos| qos as u8),
                keep_alive: properties.server_keep_alive.filter(|seconds| *seconds > 0).unwrap_or(KEEP_ALIVE),
            }
        }
        Packet::Connack(answer) => Reply::Rejected(Rejection(answer.reason_code as u8)),
        Packet::Suback(answer) => granted(*answer.topics.first()? as u8),
        Packet::Unsuback(_) => Reply::Unsubscribed,
        Packet::Publish(v5::Publish { topic_name, payload, qos_pid, retain, properties, .. }) => {
            let body = codec::publication(&topic_name, &payload, qos_pid.qos(), retain);
            Reply::Publish(qos_pid, body.map(|body| codec::with_properties(body, properties)))
        }
        Packet::Puback(ack) if ack.reason_code as u8 >= FIRST_FAILURE => Reply::Denied(ack.pid),
        Packet::Puback(ack) => Reply::Ack(Ack::Puback, ack.pid),
        Packet::Pubrec(ack) if ack.reason_code as u8 >= FIRST_FAILURE => Reply::Denied(ack.pid),
        Packet::Pubrec(ack) => Reply::Ack(Ack::Pubrec, ack.pid),
        Packet::Pubrel(ack) => Reply::Ack(Ack::Pubrel, ack.pid),
        Packet::Pubcomp(ack) => Reply::Ack(Ack::Pubcomp, ack.pid),
        Packet::Pingresp => Reply::Pong,
        Packet::Disconnect(goodbye) => Reply::Disconnected(format!("{:?}", goodbye.reason_code)),
        _ => return None,
    })
}
