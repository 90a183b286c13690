//! MQTT 5. A client may use topic aliases, and is sent none. Extended authentication is not offered.

use mqtt_proto::v5::{
    Connack, ConnackProperties, ConnectReasonCode, Disconnect, DisconnectReasonCode, Packet, Puback, PubackReasonCode,
    Pubcomp, Publish, PublishProperties, Pubrec, PubrecReasonCode, Pubrel, Suback, SubscribeReasonCode, Unsuback,
    UnsubscribeReasonCode, UserProperty,
};
use mqtt_proto::{Encodable, TopicName};
use rustc_hash::FxHashMap;

use super::{BAD_WILL, Codec, Login, Refusal, Version, id_of, integer_length, publication, shared_filter};
use crate::lang::Duration;
use crate::mqtt::{
    Ack, Connect, Properties, Publication, Reason, Rejection, RetainHandling, ServerPacket, SubscribeOptions,
    Subscription, Will, WirePacket,
};

const MOST_ALIASES: u16 = 1024;
const SUBSCRIPTION_IDENTIFIER: u8 = 0x0b;

fn length(seconds: u32) -> Duration {
    if seconds == u32::MAX { Duration::LONGEST } else { Duration::from_secs(seconds.into()) }
}

pub(in crate::live) fn with_properties(body: Publication, given: PublishProperties) -> Publication {
    let properties = Properties {
        is_utf8: given.payload_is_utf8,
        expiry_seconds: given.message_expiry_interval,
        content_type: given.content_type.map(|text| text.to_string()),
        response_topic: given.response_topic.map(|topic| topic.to_string()),
        correlation_data: given.correlation_data.map(Vec::from),
        user: given.user_properties.iter().map(|pair| (pair.name.to_string(), pair.value.to_string())).collect(),
        request: None,
    };
    Publication { properties: (properties != Properties::default()).then(|| Box::new(properties)), ..body }
}

pub(in crate::live) fn properties_of(body: &Publication, age: Duration) -> PublishProperties {
    let Some(properties) = body.properties.as_deref() else { return PublishProperties::default() };
    let pair = |(name, value): &(String, String)| UserProperty { name: (&**name).into(), value: (&**value).into() };
    PublishProperties {
        payload_is_utf8: properties.is_utf8,
        message_expiry_interval: properties.expiry_seconds.map(|seconds| seconds.saturating_sub(age.seconds() as u32)),
        content_type: properties.content_type.as_deref().map(Into::into),
        response_topic: properties.response_topic.as_deref().and_then(|topic| topic.try_into().ok()),
        correlation_data: properties.correlation_data.clone().map(Into::into),
        user_properties: properties.user.iter().map(pair).collect(),
        ..PublishProperties::default()
    }
}

pub(super) fn login(frame: &[u8], limit: usize) -> Result<Login, Refusal> {
    let refusal = |code: ConnectReasonCode, violation| {
        Codec::new(Version::V5, usize::MAX, limit).refusal(Rejection(code as u8), violation)
    };
    let Ok(Some(Packet::Connect(connect))) = Packet::decode(frame) else {
        return Err(refusal(ConnectReasonCode::MalformedPacket, Some("sent a malformed CONNECT")));
    };
    let will = match connect.last_will {
        Some(will) => {
            let given = will.properties;
            let properties = PublishProperties {
                payload_is_utf8: given.payload_is_utf8,
                message_expiry_interval: given.message_expiry_interval,
                content_type: given.content_type,
                response_topic: given.response_topic,
                correlation_data: given.correlation_data,
                user_properties: given.user_properties,
                ..PublishProperties::default()
            };
            let body = publication(&will.topic_name, &will.payload, will.qos, will.retain)
                .ok_or_else(|| refusal(ConnectReasonCode::TopicNameInvalid, Some(BAD_WILL)))?;
            Some(Will { body: with_properties(body, properties), delay: length(given.delay_interval.unwrap_or(0)) })
        }
        None => None,
    };
    let asked = connect.properties;
    let receive_maximum = asked.receive_max.unwrap_or(u16::MAX);
    if receive_maximum == 0 || asked.max_packet_size == Some(0) {
        return Err(refusal(ConnectReasonCode::ProtocolError, Some("gave a maximum of zero in its CONNECT")));
    }
    if asked.auth_method.is_some() {
        return Err(refusal(ConnectReasonCode::BadAuthMethod, None));
    }
    let largest_packet = asked.max_packet_size.map(|size| size as usize);
    Ok(Login {
        codec: Codec::new(Version::V5, largest_packet.unwrap_or(usize::MAX), limit),
        connect: Connect {
            version: Some(Version::V5),
            client_id: (*connect.client_id).into(),
            credentials: super::credentials(connect.username, connect.password),
            service: None,
            clean_start: connect.clean_start,
            session_expiry: length(asked.session_expiry_interval.unwrap_or(0)),
            keep_alive: Duration::from_secs(connect.keep_alive.into()),
            will,
            receive_maximum,
            largest_packet,
        },
    })
}

pub(super) fn decode(frame: &[u8], aliases: &mut FxHashMap<u16, TopicName>) -> Result<WirePacket, Reason> {
    let Ok(Some(mut packet)) = Packet::decode(frame) else { return Err(Reason::Malformed) };
    if let Packet::Publish(Publish { topic_name, properties, .. }) = &mut packet
        && let Some(alias) = properties.topic_alias
    {
        if !(1..=MOST_ALIASES).contains(&alias) {
            return Err(Reason::BadTopicAlias);
        }
        if topic_name.is_empty() {
            *topic_name = aliases.get(&alias).ok_or(Reason::ProtocolError)?.clone();
        } else {
            aliases.insert(alias, topic_name.clone());
        }
    }
    wire_packet(packet).ok_or(Reason::Malformed)
}

fn wire_packet(packet: Packet) -> Option<WirePacket> {
    Some(match packet {
        Packet::Publish(Publish { dup, retain, qos_pid, topic_name, payload, properties }) => {
            let message = with_properties(publication(&topic_name, &payload, qos_pid.qos(), retain)?, properties);
            WirePacket::Publish { message, id: id_of(qos_pid), dup }
        }
        Packet::Puback(ack) => WirePacket::Ack(Ack::Puback, ack.pid.value()),
        // A client that refuses a message has finished with it.
        Packet::Pubrec(ack) if ack.reason_code as u8 >= 0x80 => WirePacket::Ack(Ack::Pubcomp, ack.pid.value()),
        Packet::Pubrec(ack) => WirePacket::Ack(Ack::Pubrec, ack.pid.value()),
        Packet::Pubrel(ack) => WirePacket::Ack(Ack::Pubrel, ack.pid.value()),
        Packet::Pubcomp(ack) => WirePacket::Ack(Ack::Pubcomp, ack.pid.value()),
        Packet::Subscribe(subscribe) => {
            let subscription_id = subscribe.properties.subscription_id.map(|id| id.value());
            let subscriptions = subscribe.topics.iter().map(|(filter, options)| {
                let retain_handling = match options.retain_handling {
                    mqtt_proto::v5::RetainHandling::SendAtSubscribe => RetainHandling::Always,
                    mqtt_proto::v5::RetainHandling::SendAtSubscribeIfNotExist => RetainHandling::IfNew,
                    mqtt_proto::v5::RetainHandling::DoNotSend => RetainHandling::Never,
                };
                let options = SubscribeOptions {
                    qos: options.max_qos as u8,
                    no_local: options.no_local,
                    retain_as_published: options.retain_as_published,
                    retain_handling,
                    subscription_id,
                };
                Some(Subscription { topics: shared_filter(filter)?, options })
            });
            WirePacket::Subscribe(subscribe.pid.value(), subscriptions.collect::<Option<_>>()?)
        }
        Packet::Unsubscribe(unsubscribe) => WirePacket::Unsubscribe(
            unsubscribe.pid.value(),
            unsubscribe.topics.iter().map(shared_filter).collect::<Option<_>>()?,
        ),
        Packet::Pingreq => WirePacket::PingReq,
        Packet::Disconnect(Disconnect { reason_code, properties }) => WirePacket::Disconnect {
            keeps_will: reason_code != DisconnectReasonCode::NormalDisconnect,
            session_expiry: properties.session_expiry_interval.map(length),
        },
        _ => return None,
    })
}

pub(super) fn encode(packet: &ServerPacket, codec: &Codec, out: &mut Vec<u8>) -> Option<()> {
    let packet = match packet {
        ServerPacket::ConnAck { session_present } => {
            let (assigned_client_id, max_packet_size) =
                (codec.given_name.as_deref().map(Into::into), codec.limit.try_into().ok());
            let properties = ConnackProperties {
                assigned_client_id,
                max_packet_size,
                topic_alias_max: Some(MOST_ALIASES),
                ..Default::default()
            };
            Packet::Connack(Connack { properties, ..Connack::new(*session_present, ConnectReasonCode::Success) })
        }
        ServerPacket::Publish { delivery, id, dup, age } => {
            let properties = properties_of(&delivery.message.body, *age);
            let (topic_name, qos_pid, payload) = super::publish_fields(delivery, *id)?;
            let publish = Publish { dup: *dup, retain: delivery.retain, qos_pid, topic_name, payload, properties };
            if let Some(ids) = &delivery.subscription_ids {
                return encode_with_ids(publish, ids, out);
            }
            Packet::Publish(publish)
        }
        ServerPacket::Ack { ack, id, is_denied } => match (ack, (*id).try_into().ok()?) {
            (Ack::Puback, id) if *is_denied => Packet::Puback(Puback::new(id, PubackReasonCode::NotAuthorized)),
            (Ack::Pubrec, id) if *is_denied => Packet::Pubrec(Pubrec::new(id, PubrecReasonCode::NotAuthorized)),
            (Ack::Puback, id) => Packet::Puback(Puback::new_success(id)),
            (Ack::Pubrec, id) => Packet::Pubrec(Pubrec::new_success(id)),
            (Ack::Pubrel, id) => Packet::Pubrel(Pubrel::new_success(id)),
            (Ack::Pubcomp, id) => Packet::Pubcomp(Pubcomp::new_success(id)),
        },
        ServerPacket::SubAck(id, granted) => {
            let code = |qos: &Option<u8>| {
                qos.and_then(SubscribeReasonCode::from_u8).unwrap_or(SubscribeReasonCode::NotAuthorized)
            };
            Packet::Suback(Suback::new((*id).try_into().ok()?, granted.iter().map(code).collect()))
        }
        ServerPacket::UnsubAck(id, existed) => {
            let code = |existed: &bool| {
                if *existed { UnsubscribeReasonCode::Success } else { UnsubscribeReasonCode::NoSubscriptionExisted }
            };
            Packet::Unsuback(Unsuback::new((*id).try_into().ok()?, existed.iter().map(code).collect()))
        }
        ServerPacket::PingResp => Packet::Pingresp,
        ServerPacket::Rejected(reason) => Packet::Connack(Connack::new(false, ConnectReasonCode::from_u8(reason.0)?)),
        ServerPacket::Close(reason) => Packet::Disconnect(Disconnect::new(match reason {
            Reason::KeepAlive => DisconnectReasonCode::KeepAliveTimeout,
            Reason::TakenOver => DisconnectReasonCode::SessionTakenOver,
            Reason::Malformed => DisconnectReasonCode::MalformedPacket,
            Reason::ProtocolError => DisconnectReasonCode::ProtocolError,
            Reason::BadTopicAlias => DisconnectReasonCode::TopicAliasInvalid,
            Reason::TooLarge => DisconnectReasonCode::PacketTooLarge,
            // A broken network or a crash gives no notice.
            _ => return None,
        })),
    };
    out.extend(packet.encode().ok()?.as_ref());
    Some(())
}

/// mqtt-proto 0.4 has room for one subscription identifier, so they are added to the properties that it writes.
fn encode_with_ids(publish: Publish, ids: &[u32], out: &mut Vec<u8>) -> Option<()> {
    let (properties_length, payload_length) = (publish.properties.encode_len(), publish.payload.len());
    let encoded = Packet::Publish(publish).encode().ok()?;
    let whole = encoded.as_ref();
    let (head, payload) = whole.split_at(whole.len() - payload_length);
    let (head, properties) = head.split_at(head.len() - properties_length);
    let mut properties = properties[integer_length(properties)..].to_vec();
    for &id in ids {
        properties.push(SUBSCRIPTION_IDENTIFIER);
        push_integer(&mut properties, id as usize);
    }
    let mut variable_header = head[1 + integer_length(&head[1..])..].to_vec();
    push_integer(&mut variable_header, properties.len());
    variable_header.extend(properties);
    out.push(head[0]);
    push_integer(out, variable_header.len() + payload.len());
    out.extend(variable_header);
    out.extend(payload);
    Some(())
}

/// As MQTT's variable byte integer.
fn push_integer(out: &mut Vec<u8>, mut number: usize) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}
