//! MQTT 3.1 and 3.1.1.

use mqtt_proto::Protocol;
use mqtt_proto::v3::{Connack, ConnectReturnCode, Packet, Publish, Suback, SubscribeReturnCode};

use super::{Codec, Login, Version, id_of, publication, shared_filter};
use crate::lang::Duration;
use crate::mqtt::{Ack, Connect, ServerPacket, SubscribeOptions, Subscription, Will, WirePacket};

/// These versions cannot say how many messages they take unacknowledged.
const RECEIVE_MAXIMUM: u16 = 1000;

pub(super) fn login(connect: mqtt_proto::v3::Connect, limit: usize) -> Option<Login> {
    let version = if connect.protocol == Protocol::V310 { Version::V31 } else { Version::V311 };
    let will = match connect.last_will {
        Some(will) => Some(Will {
            body: publication(&will.topic_name, &will.message, will.qos, will.retain)?,
            delay: Duration::ZERO,
        }),
        None => None,
    };
    let expiry = if connect.clean_session { Duration::ZERO } else { Duration::LONGEST };
    Some(Login {
        codec: Codec::new(version, usize::MAX, limit),
        connect: Connect {
            version: Some(version),
            client_id: (*connect.client_id).into(),
            credentials: super::credentials(connect.username, connect.password),
            service: None,
            clean_start: connect.clean_session,
            session_expiry: expiry,
            keep_alive: Duration::from_secs(connect.keep_alive.into()),
            will,
            receive_maximum: RECEIVE_MAXIMUM,
            largest_packet: None,
        },
    })
}

pub(super) fn decode(frame: &[u8], &Codec { is_bridge, .. }: &Codec) -> Option<WirePacket> {
    Some(match Packet::decode(frame).ok()?? {
        Packet::Publish(Publish { dup, retain, qos_pid, topic_name, payload }) => WirePacket::Publish {
            message: publication(&topic_name, &payload, qos_pid.qos(), retain)?,
            id: id_of(qos_pid),
            dup,
        },
        Packet::Puback(id) => WirePacket::Ack(Ack::Puback, id.value()),
        Packet::Pubrec(id) => WirePacket::Ack(Ack::Pubrec, id.value()),
        Packet::Pubrel(id) => WirePacket::Ack(Ack::Pubrel, id.value()),
        Packet::Pubcomp(id) => WirePacket::Ack(Ack::Pubcomp, id.value()),
        Packet::Subscribe(subscribe) => {
            let subscriptions = subscribe.topics.iter().map(|(filter, qos)| {
                Some(Subscription {
                    topics: shared_filter(filter)?,
                    options: SubscribeOptions {
                        qos: *qos as u8,
                        no_local: is_bridge,
                        retain_as_published: is_bridge,
                        ..SubscribeOptions::default()
                    },
                })
            });
            WirePacket::Subscribe(subscribe.pid.value(), subscriptions.collect::<Option<_>>()?)
        }
        Packet::Unsubscribe(unsubscribe) => WirePacket::Unsubscribe(
            unsubscribe.pid.value(),
            unsubscribe.topics.iter().map(shared_filter).collect::<Option<_>>()?,
        ),
        Packet::Pingreq => WirePacket::PingReq,
        Packet::Disconnect => WirePacket::Disconnect { keeps_will: false, session_expiry: None },
        _ => return None,
    })
}

pub(super) fn encode(packet: &ServerPacket, version: Version, out: &mut Vec<u8>) -> Option<()> {
    let encoded = match packet {
        ServerPacket::ConnAck { session_present } => {
            Packet::Connack(Connack::new(*session_present && version != Version::V31, ConnectReturnCode::Accepted))
        }
        ServerPacket::Publish { delivery, id, dup, .. } => {
            let (topic_name, qos_pid, payload) = super::publish_fields(delivery, *id)?;
            Packet::Publish(Publish { dup: *dup, retain: delivery.retain, qos_pid, topic_name, payload })
        }
        ServerPacket::Ack { ack, id, .. } => {
            [Packet::Puback, Packet::Pubrec, Packet::Pubrel, Packet::Pubcomp][*ack as usize]((*id).try_into().ok()?)
        }
        ServerPacket::SubAck(id, granted) => {
            Packet::Suback(Suback::new((*id).try_into().ok()?, vec![SubscribeReturnCode::Failure; granted.len()]))
        }
        ServerPacket::UnsubAck(id, _) => Packet::Unsuback((*id).try_into().ok()?),
        ServerPacket::PingResp => Packet::Pingresp,
        ServerPacket::Rejected(reason) => {
            Packet::Connack(Connack::new(false, ConnectReturnCode::from_u8(reason.return_code()).ok()?))
        }
        ServerPacket::Close(_) => return None,
    };
    out.extend(encoded.encode().ok()?.as_ref());
    if let ServerPacket::SubAck(_, granted) = packet {
        // mqtt-proto 0.4 writes a failure as 3, where MQTT has 0x80.
        out.truncate(out.len() - granted.len());
        out.extend(granted.iter().map(|qos| qos.unwrap_or(0x80)));
    }
    Some(())
}
