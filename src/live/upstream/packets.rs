//! What we say to the user's broker and what it says back, in MQTT 3.1.1 and in MQTT 5.

use mqtt_proto::{Error, Pid, QoS, QosPid, VarBytes, v3, v5};

use super::KEEP_ALIVE;
use crate::lang::{Duration, Filter};
use crate::live::codec;
use crate::mqtt::{Ack, Publication};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Protocol {
    V311,
    V5,
}

pub(super) enum Request<'r> {
    /// With the client id, and any user and password.
    Connect(&'r str, Option<(String, Option<String>)>),
    Subscribe(Pid, &'r Filter, QoS),
    Unsubscribe(Pid, &'r Filter),
    Publish(QosPid, &'r Publication),
    Ack(Ack, Pid),
    Ping,
    Disconnect,
}

pub(super) enum Reply {
    Connected {
        most_qos: u8,
        keep_alive: u16,
    },
    /// With the reason.
    Refused(String),
    Subscribed {
        is_denied: bool,
    },
    Unsubscribed,
    /// With no message if its topic is not one.
    Publish(QosPid, Option<Publication>),
    Ack(Ack, Pid),
    Pong,
    /// With the reason.
    Disconnected(String),
}

impl Protocol {
    pub(super) fn encode(self, request: Request) -> Result<VarBytes, Error> {
        match self {
            Self::V311 => v3_packet(request)?.encode(),
            Self::V5 => v5_packet(request)?.encode(),
        }
    }

    /// `None` if it is nothing that a broker sends.
    pub(super) fn decode(self, frame: &[u8]) -> Option<Reply> {
        match self {
            Self::V311 => v3_reply(v3::Packet::decode(frame).ok()??),
            Self::V5 => v5_reply(v5::Packet::decode(frame).ok()??),
        }
    }
}

fn v3_packet(request: Request) -> Result<v3::Packet, Error> {
    use v3::Packet;
    Ok(match request {
        Request::Connect(name, login) => {
            let (user, password) = login.unzip();
            let (username, password) = (user.map(Into::into), password.flatten().map(Into::into));
            Packet::Connect(v3::Connect { username, password, ..v3::Connect::new(name.into(), KEEP_ALIVE) })
        }
        Request::Subscribe(id, filter, qos) => {
            Packet::Subscribe(v3::Subscribe::new(id, vec![(filter.to_string().as_str().try_into()?, qos)]))
        }
        Request::Unsubscribe(id, filter) => {
            Packet::Unsubscribe(v3::Unsubscribe::new(id, vec![filter.to_string().as_str().try_into()?]))
        }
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

fn v3_reply(packet: v3::Packet) -> Option<Reply> {
    use v3::Packet;
    Some(match packet {
        Packet::Connack(answer) if answer.code == v3::ConnectReturnCode::Accepted => {
            Reply::Connected { most_qos: 2, keep_alive: KEEP_ALIVE }
        }
        Packet::Connack(answer) => Reply::Refused(format!("{:?}", answer.code)),
        Packet::Suback(answer) => {
            Reply::Subscribed { is_denied: answer.topics.contains(&v3::SubscribeReturnCode::Failure) }
        }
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
        Request::Connect(name, login) => {
            let (user, password) = login.unzip();
            let (username, password) = (user.map(Into::into), password.flatten().map(Into::into));
            // Unless it is asked for more, mosquitto keeps 20 in flight and drops what its queue cannot hold.
            let properties = v5::ConnectProperties { receive_max: Some(u16::MAX), ..Default::default() };
            Packet::Connect(v5::Connect { username, password, properties, ..v5::Connect::new(name.into(), KEEP_ALIVE) })
        }
        Request::Subscribe(id, filter, qos) => {
            let options = v5::SubscriptionOptions { retain_as_published: true, ..v5::SubscriptionOptions::new(qos) };
            Packet::Subscribe(v5::Subscribe::new(id, vec![(filter.to_string().as_str().try_into()?, options)]))
        }
        Request::Unsubscribe(id, filter) => {
            Packet::Unsubscribe(v5::Unsubscribe::new(id, vec![filter.to_string().as_str().try_into()?]))
        }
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
        Packet::Connack(v5::Connack { reason_code: v5::ConnectReasonCode::Success, properties, .. }) => {
            Reply::Connected {
                most_qos: properties.max_qos.map_or(2, |qos| qos as u8),
                keep_alive: properties.server_keep_alive.filter(|seconds| *seconds > 0).unwrap_or(KEEP_ALIVE),
            }
        }
        Packet::Connack(answer) => Reply::Refused(format!("{:?}", answer.reason_code)),
        Packet::Suback(answer) => {
            Reply::Subscribed { is_denied: answer.topics.iter().any(|code| *code as u8 >= FIRST_FAILURE) }
        }
        Packet::Unsuback(_) => Reply::Unsubscribed,
        Packet::Publish(v5::Publish { topic_name, payload, qos_pid, retain, properties, .. }) => {
            let body = codec::publication(&topic_name, &payload, qos_pid.qos(), retain);
            Reply::Publish(qos_pid, body.map(|body| codec::with_properties(body, properties)))
        }
        Packet::Puback(ack) => Reply::Ack(Ack::Puback, ack.pid),
        // A broker that refuses a message has finished with it.
        Packet::Pubrec(ack) if ack.reason_code as u8 >= FIRST_FAILURE => Reply::Ack(Ack::Pubcomp, ack.pid),
        Packet::Pubrec(ack) => Reply::Ack(Ack::Pubrec, ack.pid),
        Packet::Pubrel(ack) => Reply::Ack(Ack::Pubrel, ack.pid),
        Packet::Pubcomp(ack) => Reply::Ack(Ack::Pubcomp, ack.pid),
        Packet::Pingresp => Reply::Pong,
        Packet::Disconnect(goodbye) => Reply::Disconnected(format!("{:?}", goodbye.reason_code)),
        _ => return None,
    })
}
