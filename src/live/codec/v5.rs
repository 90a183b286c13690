//! MQTT 5. Topic aliases and extended authentication are not offered.

use mqtt_proto::v5::{
    Connack, ConnackProperties, ConnectReasonCode, Disconnect, DisconnectReasonCode, Packet, Puback, PubackReasonCode,
    Pubcomp, Publish, PublishProperties, Pubrec, PubrecReasonCode, Pubrel, RetainHandling, Suback, SubscribeReasonCode,
    Unsuback, UnsubscribeReasonCode, UserProperty,
};

use super::{Dialect, Greeting, Version, id_of, publication, qos_pid, share};
use crate::engine::packet::{Down, Hello, Reason, Retained, Subscription, Terms, Up};
use crate::lang::Duration;
use crate::mqtt::{Ack, Properties, Publication};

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
    PublishProperties {
        payload_is_utf8: properties.is_utf8,
        message_expiry_interval: properties.expiry_seconds.map(|seconds| seconds.saturating_sub(age.seconds() as u32)),
        content_type: properties.content_type.as_deref().map(Into::into),
        response_topic: properties.response_topic.as_deref().and_then(|topic| topic.try_into().ok()),
        correlation_data: properties.correlation_data.clone().map(Into::into),
        user_properties: properties
            .user
            .iter()
            .map(|(name, value)| UserProperty { name: name.as_str().into(), value: value.as_str().into() })
            .collect(),
        ..PublishProperties::default()
    }
}

pub(super) fn greeting(frame: &[u8], limit: usize) -> Option<Greeting> {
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
            Some((with_properties(body, properties), length(given.delay_interval.unwrap_or(0))))
        }
        None => None,
    };
    let asked = connect.properties;
    let window =
        Some(asked.receive_max.unwrap_or(u16::MAX)).filter(|window| *window > 0 && asked.auth_method.is_none())?;
    let expiry = length(asked.session_expiry_interval.unwrap_or(0));
    Some(Greeting {
        dialect: Dialect {
            version: Version::V5,
            largest: asked.max_packet_size.map_or(usize::MAX, |size| size as usize),
            limit,
            given_name: None,
        },
        hello: Hello {
            name: (*connect.client_id).into(),
            service: None,
            is_fresh: connect.clean_start,
            expiry,
            will,
            window,
        },
        keep_alive: connect.keep_alive,
        user: connect.username.map(|user| user.to_string()),
        password: connect.password,
    })
}

pub(super) fn decode(frame: &[u8]) -> Option<Up> {
    Some(match Packet::decode(frame).ok()?? {
        Packet::Publish(Publish { dup, retain, qos_pid, topic_name, payload, properties })
            if properties.topic_alias.is_none() =>
        {
            let body = with_properties(publication(&topic_name, &payload, qos_pid.qos(), retain)?, properties);
            Up::Publish { body, id: id_of(qos_pid), is_repeat: dup }
        }
        Packet::Puback(ack) => Up::Ack(Ack::Puback, ack.pid.value()),
        // A client that refuses a message has finished with it.
        Packet::Pubrec(ack) if ack.reason_code as u8 >= 0x80 => Up::Ack(Ack::Pubcomp, ack.pid.value()),
        Packet::Pubrec(ack) => Up::Ack(Ack::Pubrec, ack.pid.value()),
        Packet::Pubrel(ack) => Up::Ack(Ack::Pubrel, ack.pid.value()),
        Packet::Pubcomp(ack) => Up::Ack(Ack::Pubcomp, ack.pid.value()),
        Packet::Subscribe(subscribe) => {
            let tag = subscribe.properties.subscription_id.map(|tag| tag.value());
            let subscriptions = subscribe.topics.iter().map(|(filter, options)| {
                let retained = match options.retain_handling {
                    RetainHandling::SendAtSubscribe => Retained::Always,
                    RetainHandling::SendAtSubscribeIfNotExist => Retained::IfNew,
                    RetainHandling::DoNotSend => Retained::Never,
                };
                let terms = Terms {
                    qos: options.max_qos as u8,
                    skips_own: options.no_local,
                    keeps_retain_flag: options.retain_as_published,
                    tag,
                };
                Some(Subscription { share: share(filter)?, terms, retained })
            });
            Up::Subscribe(subscribe.pid.value(), subscriptions.collect::<Option<_>>()?)
        }
        Packet::Unsubscribe(unsubscribe) => {
            Up::Unsubscribe(unsubscribe.pid.value(), unsubscribe.topics.iter().map(share).collect::<Option<_>>()?)
        }
        Packet::Pingreq => Up::Ping,
        Packet::Disconnect(Disconnect { reason_code, properties }) => Up::Goodbye {
            leaves_will: reason_code != DisconnectReasonCode::NormalDisconnect,
            expiry: properties.session_expiry_interval.map(length),
        },
        _ => return None,
    })
}

pub(super) fn encode(down: &Down, dialect: &Dialect, out: &mut Vec<u8>) -> Option<()> {
    let packet = match down {
        Down::Welcome { resumed } => {
            let assigned_client_id = dialect.given_name.as_deref().map(Into::into);
            let properties = ConnackProperties {
                assigned_client_id,
                max_packet_size: dialect.limit.try_into().ok(),
                ..Default::default()
            };
            Packet::Connack(Connack { session_present: *resumed, reason_code: ConnectReasonCode::Success, properties })
        }
        Down::Publish { delivery, id, is_repeat, age } => {
            let body = &delivery.message.body;
            let properties = PublishProperties {
                subscription_id: delivery.tag.and_then(|tag| tag.try_into().ok()),
                ..properties_of(body, *age)
            };
            let (topic_name, payload) =
                (body.topic.as_str().try_into().ok()?, body.payload.bytes().into_owned().into());
            Packet::Publish(Publish {
                dup: *is_repeat,
                retain: delivery.retain,
                qos_pid: qos_pid(delivery.qos, *id)?,
                topic_name,
                payload,
                properties,
            })
        }
        Down::Ack { ack, id, is_denied } => match (ack, (*id).try_into().ok()?) {
            (Ack::Puback, id) if *is_denied => Packet::Puback(Puback::new(id, PubackReasonCode::NotAuthorized)),
            (Ack::Pubrec, id) if *is_denied => Packet::Pubrec(Pubrec::new(id, PubrecReasonCode::NotAuthorized)),
            (Ack::Puback, id) => Packet::Puback(Puback::new_success(id)),
            (Ack::Pubrec, id) => Packet::Pubrec(Pubrec::new_success(id)),
            (Ack::Pubrel, id) => Packet::Pubrel(Pubrel::new_success(id)),
            (Ack::Pubcomp, id) => Packet::Pubcomp(Pubcomp::new_success(id)),
        },
        Down::Subscribed(id, granted) => {
            let code = |qos: &Option<u8>| {
                qos.and_then(SubscribeReasonCode::from_u8).unwrap_or(SubscribeReasonCode::NotAuthorized)
            };
            Packet::Suback(Suback::new((*id).try_into().ok()?, granted.iter().map(code).collect()))
        }
        Down::Unsubscribed(id, existed) => {
            let code = |existed: &bool| {
                if *existed { UnsubscribeReasonCode::Success } else { UnsubscribeReasonCode::NoSubscriptionExisted }
            };
            Packet::Unsuback(Unsuback::new((*id).try_into().ok()?, existed.iter().map(code).collect()))
        }
        Down::Pong => Packet::Pingresp,
        Down::Close(reason) => Packet::Disconnect(Disconnect::new(match reason {
            Reason::KeepAlive => DisconnectReasonCode::KeepAliveTimeout,
            Reason::TakenOver => DisconnectReasonCode::SessionTakenOver,
            Reason::Malformed => DisconnectReasonCode::MalformedPacket,
            Reason::TooLarge => DisconnectReasonCode::PacketTooLarge,
            // A broken network or a crash gives no notice.
            _ => return None,
        })),
        Down::Silence(_) => return None,
    };
    out.extend(packet.encode().ok()?.as_ref());
    Some(())
}
