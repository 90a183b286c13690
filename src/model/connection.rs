//! How a simulated device holds its connection to the broker.

use serde::Deserialize;

use super::{Context, Role, Send, SendText};
use crate::diagnostic::Result;
use crate::expr::Scope;
use crate::time::Duration;
use crate::yaml::Node;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ConnectionText {
    keep_alive: Option<Node>,
    persistent: Option<Node>,
    will: Option<SendText>,
    reconnect_after: Option<Node>,
    reconnect_at_most: Option<Node>,
}

#[derive(Clone, Debug)]
pub(crate) struct Connection {
    /// Zero turns it off.
    pub(crate) keep_alive: Duration,
    /// Whether the broker keeps its session while it is away.
    pub(crate) persistent: bool,
    pub(crate) will: Option<Send>,
    /// The first wait before it tries again, and the longest that doubling makes it. With none, it never tries.
    pub(crate) back_off: Option<(Duration, Duration)>,
}

impl Connection {
    pub(super) fn load(text: &ConnectionText, scope: &Scope, context: &Context) -> Result<Self> {
        let first = match &text.reconnect_after {
            Some(node) if scope.constant(node)?.as_text() == Some("never") => None,
            Some(node) => Some(scope.period(node)?),
            None => Some(Duration::from_secs(1)),
        };
        let longest = scope.optional_duration(&text.reconnect_at_most)?.unwrap_or(Duration::from_secs(60));
        Ok(Self {
            keep_alive: scope.optional_duration(&text.keep_alive)?.unwrap_or(Duration::from_secs(60)),
            persistent: scope.flag(&text.persistent)?,
            will: text
                .will
                .as_ref()
                .map(|will| context.send(will, &Role::Device.running(scope), Role::Device))
                .transpose()?,
            back_off: first.map(|first| (first, longest.max(first))),
        })
    }
}
