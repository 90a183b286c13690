//! How a device answers an HTTP request.

use serde::Deserialize;
use smol_str::SmolStr;

use crate::lang::{Cause, Content, Domain, Env, EvalResult, Expression, Named, Node, Payload, Result};
use crate::lang::{Scope, Template, Value};

const STATUSES: Domain = Domain::Whole(Some(200), Some(599));

#[derive(Default, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Response")]
pub(super) struct RespondText {
    /// The default is 200.
    status: Option<Node>,
    /// Text is sent as it is, and anything else as JSON.
    body: Option<Node>,
    #[serde(default)]
    headers: Named<Node>,
}

/// A rule's `respond:`, before its expressions are evaluated.
#[derive(Clone, Debug)]
pub(crate) struct Respond {
    status: Option<Template>,
    body: Option<Template>,
    headers: Vec<(SmolStr, Template)>,
}

/// The answer to a request.
#[derive(Debug)]
pub(crate) struct HttpResponse {
    pub(crate) status: u16,
    /// Their names are in lower case.
    pub(crate) headers: Vec<(SmolStr, String)>,
    pub(crate) body: Vec<u8>,
}

impl HttpResponse {
    /// Its body is `{}`, since many clients read any answer as JSON.
    pub(crate) fn of(status: u16) -> Self {
        Self { status, headers: vec![("content-type".into(), "application/json".into())], body: b"{}".into() }
    }

    fn set_header(&mut self, name: &str, value: String) {
        self.headers.retain(|(other, _)| other != name);
        self.headers.push((name.into(), value));
    }
}

impl Respond {
    /// A single value is the status.
    pub(super) fn load(node: &Node, scope: &Scope) -> Result<Self> {
        let text = match node.content {
            Content::Map(_) => node.read()?,
            _ => RespondText { status: Some(node.clone()), ..RespondText::default() },
        };
        let mut headers = Vec::new();
        for (name, value) in &text.headers.0 {
            if name.is_empty() || !name.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_".contains(letter)) {
                return Err(name.place.error("a header's name has only letters, digits, `-` and `_`"));
            }
            let lower = name.to_ascii_lowercase();
            if matches!(lower.as_str(), "content-length" | "transfer-encoding") {
                return Err(name.place.error("mqrig sets this header itself").help("leave it out"));
            }
            headers.push((lower.into(), Template::read(value, scope)?));
        }
        Ok(Self {
            status: text.status.map(|status| Template::within(&status, scope, "status", &STATUSES)).transpose()?,
            body: text.body.map(|body| Template::read(&body, scope)).transpose()?,
            headers,
        })
    }

    pub(crate) fn eval(&self, env: &mut Env) -> EvalResult<HttpResponse> {
        let mut response = HttpResponse::of(200);
        if let Some(status) = &self.status {
            response.status = match status.eval(env)? {
                Value::Int(number @ 200..=599) => number as u16,
                other => {
                    return Err(status.stuck(Cause::Data, format!("{} is no status from 200 to 599", other.quoted())));
                }
            };
        }
        if let Some(body) = &self.body {
            let value = body.eval(env)?;
            match value {
                Value::Text(_) => response.set_header("content-type", "text/plain; charset=utf-8".into()),
                Value::Bytes(_) => response.set_header("content-type", "application/octet-stream".into()),
                _ => {}
            }
            response.body = Payload::from_value(value).bytes().into_owned();
        }
        for (name, template) in &self.headers {
            let value = template.eval(env)?.to_string();
            if value.contains(char::is_control) {
                return Err(template.stuck(Cause::Data, "a header cannot hold a line break or other control character"));
            }
            response.set_header(name, value);
        }
        Ok(response)
    }

    pub(super) fn expressions(&self) -> impl Iterator<Item = &Expression> {
        let headers = self.headers.iter().map(|(_, value)| value);
        self.status.iter().chain(&self.body).chain(headers).flat_map(Template::expressions)
    }
}
