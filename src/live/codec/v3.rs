//! MQTT 3.1 and 3.1.1.

use mqtt_proto::Protocol;
use mqtt_proto::v3::{Connack, Connect, ConnectReturnCode, Packet, Publish, Suback, SubscribeReturnCode};

use super::{Dialect, Greeting, Version, id_of, publication, qos_pid, share};
use crate::engine::packet::{Down, Hello, Retained, Subscription, Terms, Up};
use crate::lang::Duration;
use crate::mqtt::Ack;

/// These versions cannot say how many messages they take unacknowledged.
const WINDOW: u16 = 1000;

pub(super) fn greeting(connect: Connect, limit: usize) -> Option<Greeting> {
    let version = if connect.protocol == Protocol::V310 { Version::V31 } else { Version::V311 };
    let will = match connect.last_will {
        Some(will) => Some((publication(&will.topic_name, &will.message, will.qos, will.retain)?, Duration::ZERO)),
        None => None,
    };
    let expiry = if connect.clean_session { Duration::ZERO } else { Duration::LONGEST };
    Some(Greeting {
        dialect: Dialect { version, largest: usize::MAX, limit, given_name: None },
        hello: Hello {
            name: (*connect.client_id).into(),
            service: None,
            is_fresh: connect.clean_session,
            expiry,
            will,
            window: WINDOW,
        },
        keep_alive: connect.keep_alive,
        user: connect.username.map(|user| user.to_string()),
        password: connect.password,
    })
}

pub(super) fn decode(frame: &[u8]) -> Option<Up> {
    Some(match Packet::decode(frame).ok()?? {
        Packet::Publish(Publish { dup, retain, qos_pid, topic_name, payload }) => Up::Publish {
            body: publication(&topic_name, &payload, qos_pid.qos(), retain)?,
            id: id_of(qos_pid),
            is_repeat: dup,
        },
        Packet::Puback(id) => Up::Ack(Ack::Puback, id.value()),
        Packet::Pubrec(id) => Up::Ack(Ack::Pubrec, id.value()),
        Packet::Pubrel(id) => Up::Ack(Ack::Pubrel, id.value()),
        Packet::Pubcomp(id) => Up::Ack(Ack::Pubcomp, id.value()),
        Packet::Subscribe(subscribe) => {
            let subscriptions = subscribe.topics.iter().map(|(filter, qos)| {
                Some(Subscription {
                    share: share(filter)?,
                    terms: Terms { qos: *qos as u8, ..Terms::default() },
                    retained: Retained::Always,
                })
            });
            Up::Subscribe(subscribe.pid.value(), subscriptions.collect::<Option<_>>()?)
        }
        Packet::Unsubscribe(unsubscribe) => {
            Up::Unsubscribe(unsubscribe.pid.value(), unsubscribe.topics.iter().map(share).collect::<Option<_>>()?)
        }
        Packet::Pingreq => Up::Ping,
        Packet::Disconnect => Up::Goodbye { leaves_will: false, expiry: None },
        _ => return None,
    })
}

pub(super) fn encode(down: &Down, version: Version, out: &mut Vec<u8>) -> Option<()> {
    let packet = match down {
        Down::Welcome { resumed } => {
            Packet::Connack(Connack::new(*resumed && version != Version::V31, ConnectReturnCode::Accepted))
        }
        Down::Publish { delivery, id, is_repeat, .. } => {
            let body = &delivery.message.body;
            let (topic_name, payload) =
                (body.topic.as_str().try_into().ok()?, body.payload.bytes().into_owned().into());
            Packet::Publish(Publish {
                dup: *is_repeat,
                retain: delivery.retain,
                qos_pid: qos_pid(delivery.qos, *id)?,
                topic_name,
                payload,
            })
        }
        Down::Ack { ack, id, .. } => {
            [Packet::Puback, Packet::Pubrec, Packet::Pubrel, Packet::Pubcomp][*ack as usize]((*id).try_into().ok()?)
        }
        Down::Subscribed(id, granted) => {
            Packet::Suback(Suback::new((*id).try_into().ok()?, vec![SubscribeReturnCode::Failure; granted.len()]))
        }
        Down::Unsubscribed(id, _) => Packet::Unsuback((*id).try_into().ok()?),
        Down::Pong => Packet::Pingresp,
        Down::Close(_) | Down::Silence(_) => return None,
    };
    out.extend(packet.encode().ok()?.as_ref());
    if let Down::Subscribed(_, granted) = down {
        // mqtt-proto 0.4 writes a failure as 3, where MQTT has 0x80.
        out.truncate(out.len() - granted.len());
        out.extend(granted.iter().map(|qos| qos.unwrap_or(0x80)));
    }
    Some(())
}
