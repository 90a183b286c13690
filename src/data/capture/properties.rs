//! MQTT 5 properties in JSON, under mosquitto's names and under those of MQTT.js, which MQTTX uses.

use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, Error, MapAccess, SeqAccess, Visitor};

use crate::lang::Properties;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PropertiesText {
    #[serde(alias = "payload-format-indicator")]
    payload_format_indicator: Option<serde_json::Value>,
    #[serde(alias = "message-expiry-interval")]
    message_expiry_interval: Option<u32>,
    #[serde(alias = "content-type")]
    content_type: Option<String>,
    #[serde(alias = "response-topic")]
    response_topic: Option<String>,
    #[serde(alias = "correlation-data")]
    correlation_data: Option<Binary>,
    #[serde(alias = "user-properties")]
    user_properties: Option<Pairs>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Binary {
    Text(String),
    /// As Node writes a `Buffer`.
    Buffer {
        data: Vec<u8>,
    },
}

/// `None` if none is set.
pub(super) fn read(json: &str) -> serde_json::Result<Option<Box<Properties>>> {
    let text: PropertiesText = serde_json::from_str(json)?;
    let properties = Properties {
        is_utf8: text.payload_format_indicator.map(|flag| flag == 1 || flag == true),
        expiry_seconds: text.message_expiry_interval,
        content_type: text.content_type,
        response_topic: text.response_topic,
        correlation_data: text.correlation_data.map(|data| match data {
            Binary::Text(text) => text.into_bytes(),
            Binary::Buffer { data } => data,
        }),
        user: text.user_properties.map(|pairs| pairs.0).unwrap_or_default(),
        request: None,
    };
    Ok(if properties == Properties::default() { None } else { Some(Box::new(properties)) })
}

/// User properties. A name may come twice, which a map would not keep.
#[derive(Default)]
struct Pairs(Vec<(String, String)>);

impl<'de> Deserialize<'de> for Pairs {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(Self::default())
    }
}

impl<'de> Visitor<'de> for Pairs {
    type Value = Self;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("names with their values")
    }

    /// mosquitto 2.0 repeats a name, and MQTT.js gives it a list.
    fn visit_map<A: MapAccess<'de>>(mut self, mut input: A) -> Result<Self, A::Error> {
        while let Some((name, value)) = input.next_entry::<String, serde_json::Value>()? {
            for value in value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice) {
                self.0.push((name.clone(), value.as_str().map_or_else(|| value.to_string(), str::to_owned)));
            }
        }
        Ok(self)
    }

    /// mosquitto 2.1 writes an object for each.
    fn visit_seq<A: SeqAccess<'de>>(mut self, mut input: A) -> Result<Self, A::Error> {
        while let Some(Self(pairs)) = input.next_element()? {
            self.0.extend(pairs);
        }
        Ok(self)
    }

    /// MQTTX stores them as JSON in a string.
    fn visit_str<E: Error>(self, json: &str) -> Result<Self, E> {
        Ok(serde_json::from_str::<Option<Self>>(json).map_err(E::custom)?.unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_tools_spelling_gives_the_same_properties() {
        let expected = Properties {
            is_utf8: Some(true),
            correlation_data: Some(b"ab".into()),
            user: vec![("k".into(), "v".into()), ("k".into(), "w".into())],
            ..Properties::default()
        };
        for json in [
            r#"{"payload-format-indicator":1,"correlation-data":"ab","user-properties":{"k":"v","k":"w"}}"#,
            r#"{"payload-format-indicator":1,"correlation-data":"ab","user-properties":[{"k":"v"},{"k":"w"}]}"#,
            r#"{"payloadFormatIndicator":true,"correlationData":{"type":"Buffer","data":[97,98]},"userProperties":{"k":["v","w"]}}"#,
            r#"{"payloadFormatIndicator":true,"correlationData":"ab","contentType":null,"userProperties":"{\"k\":[\"v\",\"w\"]}"}"#,
        ] {
            assert_eq!(read(json).unwrap().as_deref(), Some(&expected), "{json}");
        }
        assert_eq!(read(r#"{"responseTopic":null,"topicAlias":3}"#).unwrap(), None);
    }
}
