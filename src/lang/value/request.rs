//! An HTTP request, as a run carries it: a message whose topic is its method and path, such as `POST /alerts`.

use std::borrow::Cow;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use smol_str::{SmolStr, format_smolstr};

use super::{Payload, Value};

/// What a request has besides its topic and its body.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct HttpRequest {
    /// The name of the device that it is for.
    pub(crate) device: SmolStr,
    /// As it was sent, without the `?`.
    pub(crate) query: String,
    /// Their names are in lower case.
    pub(crate) headers: Vec<(String, String)>,
    /// Once it has been answered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) status: Option<u16>,
}

impl HttpRequest {
    /// Each level of the path is percent-decoded, unless it would then be no single level of text.
    pub(crate) fn topic(method: &str, path: &str) -> SmolStr {
        let decode = |level| match percent_encoding::percent_decode_str(level).decode_utf8() {
            Ok(decoded) if !decoded.contains(['/', '\0']) => decoded,
            _ => Cow::Borrowed(level),
        };
        format_smolstr!("{method} {}", path.split('/').map(decode).collect::<Vec<_>>().join("/"))
    }

    pub(crate) fn method_and_path(topic: &str) -> (&str, &str) {
        topic.split_once(' ').unwrap_or_default()
    }

    /// JSON is read as JSON even if it is called a form, which is what curl and urllib call any body.
    pub(crate) fn payload(&self, body: &[u8]) -> Payload {
        let payload = Payload::from_bytes(body);
        let is_form = self.headers.iter().any(|(name, value)| {
            name == "content-type" && value.to_ascii_lowercase().starts_with("application/x-www-form-urlencoded")
        });
        if is_form && payload.value().as_text().is_some_and(|text| text.as_bytes() == body && text.contains('=')) {
            return Payload::decoded(form(body), body.into(), true, None);
        }
        payload
    }

    /// What expressions see as `request`.
    pub(crate) fn record(&self, topic: &str) -> Value {
        let (method, path) = Self::method_and_path(topic);
        let fields = [
            ("method", Value::text(method)),
            ("path", Value::text(path)),
            ("query", form(self.query.as_bytes())),
            ("headers", Value::of_pairs(&self.headers)),
            ("device", Value::Text(self.device.clone())),
            ("status", self.status.map_or(Value::Null, |status| Value::Int(status.into()))),
        ];
        Value::Record(fields.into_iter().map(|(name, value)| (name.into(), value)).collect())
    }

    /// About how many bytes of memory it takes.
    pub(super) fn footprint(&self) -> usize {
        let headers = self.headers.iter().map(|pair| size_of_val(pair) + pair.0.len() + pair.1.len());
        size_of::<Self>() + self.query.len() + headers.sum::<usize>()
    }
}

fn form(bytes: &[u8]) -> Value {
    Value::of_pairs(&url::form_urlencoded::parse(bytes).into_owned().collect::<Vec<_>>())
}

impl Value {
    /// A record of texts. A name that is given more than once has a list.
    pub(crate) fn of_pairs(pairs: &[(String, String)]) -> Self {
        let mut named = IndexMap::<&str, Vec<Value>>::new();
        for (name, value) in pairs {
            named.entry(name).or_default().push(Value::text(value));
        }
        let field = |(name, mut values): (&str, Vec<Value>)| {
            (name.into(), if values.len() == 1 { values.remove(0) } else { Value::List(values.into()) })
        };
        Value::Record(named.into_iter().map(field).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_decoded_without_gaining_a_level() {
        assert_eq!(HttpRequest::topic("PUT", "/rooms/living%20room/a%2Fb/%ff"), "PUT /rooms/living room/a%2Fb/%ff");
    }

    #[test]
    fn a_body_that_is_called_a_form_is_one_only_if_it_is_not_json() {
        let headers = vec![("content-type".into(), "application/x-www-form-urlencoded; charset=UTF-8".into())];
        let request = HttpRequest { headers, ..HttpRequest::default() };
        let read = |body: &str| serde_json::to_string(request.payload(body.as_bytes()).value()).unwrap();
        assert_eq!(read("room=big+hall&to=a&to=b%21"), r#"{"room":"big hall","to":["a","b!"]}"#);
        assert_eq!(read(r#"{"sum": "1=1"}"#), r#"{"sum":"1=1"}"#);
        assert_eq!(read("fire"), r#""fire""#);
        assert_eq!(HttpRequest::default().payload(b"a=1").value(), &Value::text("a=1"));
    }
}
