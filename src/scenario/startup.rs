//! What comes before a run's clock starts: retained messages, services' setup, and the signs that they are ready.

use serde::Deserialize;

use super::outside::text;
use crate::data::folder_of;
use crate::device::{LoadContext, Owner, Send, SendText};
use crate::judge::{Question, Request};
use crate::lang::{Content, Duration, Filter, Level, Many, Node, Result, Scope, Value};

#[derive(Default, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Ready")]
pub(super) struct ReadyText {
    #[serde(default)]
    subscribed: Many<Node>,
    #[serde(default)]
    sent: Many<Node>,
    #[serde(default)]
    log: Many<Node>,
    command: Option<Node>,
    http: Option<Node>,
    within: Option<Node>,
}

/// A service is ready once all of these are so.
#[derive(Clone, Debug)]
pub(crate) struct Readiness {
    pub(crate) subscribed: Vec<Filter>,
    pub(crate) sent: Vec<Filter>,
    /// Each is part of a line that it prints.
    pub(crate) log: Vec<String>,
    /// Each is asked until it succeeds.
    pub(crate) questions: Vec<Question>,
    /// Whether its port must take connections, as a broker's must.
    pub(crate) listens: bool,
    pub(crate) within: Duration,
}

impl Readiness {
    pub(super) fn load(written: &ReadyText, service: &str, scope: &Scope) -> Result<Self> {
        let filter = |node: &Node| Filter::parse(&text(node, scope)?).map_err(|why| node.place.error(why));
        let unshared = |node: &Node| match &filter(node)?.levels() {
            [Level::Exact(first), _, rest @ ..] if first == "$share" => {
                Filter::of(rest.to_vec()).map_err(|why| node.place.error(why))
            }
            _ => filter(node),
        };
        let within = scope.optional_duration(&written.within)?.unwrap_or(Duration::from_secs(20));
        let mut questions = Vec::from_iter(command(&written.command, within, scope)?);
        if let Some(node) = &written.http {
            let url = match text(node, scope)? {
                path if path.starts_with('/') => format!("http://{service}{path}"),
                url if url.starts_with("http://") || url.starts_with("https://") => url,
                _ => return Err(node.expected("a URL, or a path such as `/health`")),
            };
            let request = Request::Http { method: "GET".into(), url, headers: Vec::new(), body: None };
            questions.push(Question { place: node.place.clone(), request, timeout: within });
        }
        Ok(Self {
            subscribed: written.subscribed.0.iter().map(unshared).collect::<Result<_>>()?,
            sent: written.sent.0.iter().map(filter).collect::<Result<_>>()?,
            log: written.log.0.iter().map(|node| text(node, scope)).collect::<Result<_>>()?,
            questions,
            listens: false,
            within,
        })
    }

    /// Whether it cannot be ready without the broker.
    pub(crate) fn needs_broker(&self) -> bool {
        self.needs_connection() || !self.sent.is_empty()
    }

    /// One that shows its readiness in another way need not speak MQTT at all, as a database does not.
    pub(crate) fn needs_connection(&self) -> bool {
        let has_other_signs =
            self.listens || !self.sent.is_empty() || !self.log.is_empty() || !self.questions.is_empty();
        !self.subscribed.is_empty() || !has_other_signs
    }
}

/// Lines for `sh`, which stops at the first that fails, or a list of a program and its arguments.
pub(super) fn command(node: &Option<Node>, timeout: Duration, scope: &Scope) -> Result<Option<Question>> {
    let Some(node) = scope.given(node)? else { return Ok(None) };
    let words = match scope.constant(node)? {
        Value::List(words) if !words.is_empty() => words.iter().map(Value::to_string).collect(),
        _ => vec!["sh".into(), "-ec".into(), text(node, scope)?],
    };
    let folder = folder_of(node.place.file()).join(".");
    let request = Request::Run { words, folder, env: Vec::new(), stdin: Vec::new() };
    Ok(Some(Question { place: node.place.clone(), request, timeout }))
}

/// Topics with their payloads, or a list of whole messages.
pub(super) fn retained(node: &Node, context: &LoadContext) -> Result<Vec<Send>> {
    let texts: Vec<SendText> = match &node.content {
        Content::Map(entries) => {
            entries.iter().map(|(topic, payload)| SendText::plain(Node::of_key(topic), payload.clone())).collect()
        }
        _ => node.read()?,
    };
    let scope = Owner::Test.running(&context.scope);
    texts.iter().map(|text| Ok(Send { retain: true, ..context.send(text, &scope, Owner::Test)? })).collect()
}
