//! MQTT 5. Topic aliases and extended authentication are not offered.

use mqtt_proto::v5::{
    Connack, ConnackProperties, ConnectReasonCode, Disconnect, DisconnectReasonCode, Packet, Puback, PubackReasonCode,
    Pubcomp, Publish, PublishProperties, Pubrec, PubrecReasonCode, Pubrel, Suback, SubscribeReasonCode, Unsuback,
    UnsubscribeReasonCode, UserProperty,
};

use super::{Codec, Login, Version, id_of, publication, shared_filter};
use crate::lang::Duration;
use crate::mqtt::{
    Ack, Connect, Properties, Publication, Reason, RetainHandling, ServerPacket, SubscribeOptions, Subscription, Will,
    WirePacket,
};

fn length(seconds: u32) -> Duration {
    if seconds == u32::MAX { Duration::LONGEST } else { Duration::from_secs(seconds.into()) }
}

fn with_properties(body: Publication, given: PublishProperties) -> Publication {
    let properties = Properties {
        is_utf8: given.payload_is_utf8,
        expiry_seconds: given.message_expiry_interval,
        content_type: given.content_type.map(|text| text.to_string()),
        response_topic: given.response_topic.map(|topic| topic.to_string()),
        correlation_data: given.correlation_data.map(Vec::from),
        user: given.user_properties.iter().map(|pair| (pair.name.to_string(), pair.value.to_string())).collect(),
    };
    Publication { properties: (properties != Properties::default()).then(|| Box::new(properties)), ..body }
}

fn properties_of(body: &Publication, age: Duration) -> PublishProperties {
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

pub(super) fn login(frame: &[u8], limit: usize) -> Option<Login> {
    let Packet::Connect(connect) = Packet::decode(frame).ok()?? else { return None };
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
            let body = publication(&will.topic_name, &will.payload, will.qos, will.retain)?;
            Some(Will { body: with_properties(body, properties), delay: length(given.delay_interval.unwrap_or(0)) })
        }
        None => None,
    };
    let asked = connect.properties;
    let receive_maximum = asked.receive_max.unwrap_or(u16::MAX);
    if receive_maximum == 0 || asked.auth_method.is_some() {
        return None;
    }
    let largest = asked.max_packet_size.map_or(usize::MAX, |size| size as usize);
    Some(Login {
        codec: Codec { version: Version::V5, largest, limit, given_name: None },
        connect: Connect {
            client_id: (*connect.client_id).into(),
            service: None,
            clean_start: connect.clean_start,
            session_expiry: length(asked.session_expiry_interval.unwrap_or(0)),
            keep_alive: Duration::from_secs(connect.keep_alive.into()),
            will,
            receive_maximum,
        },
        user: connect.username.map(|user| user.to_string()),
        password: connect.password,
    })
}

pub(super) fn decode(frame: &[u8]) -> Option<WirePacket> {
    Some(match Packet::decode(frame).ok()?? {
        Packet::Publish(Publish { dup, retain, qos_pid, topic_name, payload, properties })
            if properties.topic_alias.is_none() =>
        {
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
            let properties = ConnackProperties { assigned_client_id, max_packet_size, ..Default::default() };
            Packet::Connack(Connack { properties, ..Connack::new(*session_present, ConnectReasonCode::Success) })
        }
        ServerPacket::Publish { delivery, id, dup, age } => {
            let subscription_id = delivery.subscription_id.and_then(|id| id.try_into().ok());
            let properties = PublishProperties { subscription_id, ..properties_of(&delivery.message.body, *age) };
            let (topic_name, qos_pid, payload) = super::publish_fields(delivery, *id)?;
            Packet::Publish(Publish { dup: *dup, retain: delivery.retain, qos_pid, topic_name, payload, properties })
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
        ServerPacket::Close(reason) => Packet::Disconnect(Disconnect::new(match reason {
            Reason::KeepAlive => DisconnectReasonCode::KeepAliveTimeout,
            Reason::TakenOver => DisconnectReasonCode::SessionTakenOver,
            Reason::Malformed => DisconnectReasonCode::MalformedPacket,
            Reason::TooLarge => DisconnectReasonCode::PacketTooLarge,
            // A broken network or a crash gives no notice.
            _ => return None,
        })),
    };
    out.extend(packet.encode().ok()?.as_ref());
    Some(())
}
