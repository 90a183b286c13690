//! A machine as it is written in YAML.

use serde::Deserialize;

use super::connection::ConnectionText;
use super::discovery::PeersText;
use crate::yaml::{At, Many, Named, Node};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct MachineText {
    pub(crate) count: Option<Node>,
    pub(crate) present: Option<Node>,
    #[serde(default)]
    pub(super) states: Vec<At<String>>,
    #[serde(default)]
    pub(super) vars: Named<Node>,
    pub(super) connection: Option<At<ConnectionText>>,
    pub(crate) show: Option<Node>,
    pub(super) announce: Option<Node>,
    #[serde(default)]
    pub(super) peers: Named<PeersText>,
    pub(super) invariant: Option<Node>,
    #[serde(default)]
    pub(super) rules: Vec<At<RuleText>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct VariableText {
    pub(super) start: Node,
    pub(super) range: Option<Node>,
    pub(super) one_of: Option<Node>,
}

/// A rule, or without its trigger a branch of `do`, `choose` or `either`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct RuleText {
    pub(super) received: Option<Node>,
    pub(super) every: Option<Node>,
    pub(super) after: Option<Node>,
    pub(super) timeout: Option<Node>,
    pub(super) action: Option<Node>,
    pub(super) replay: Option<Node>,
    pub(super) connection: Option<Node>,
    pub(super) bind: Option<Node>,
    pub(super) unbind: Option<Node>,
    pub(super) requires: Option<Node>,
    pub(super) ensures: Option<Node>,
    #[serde(rename = "for")]
    pub(super) each: Option<Node>,
    pub(super) qos: Option<Node>,
    pub(super) first: Option<Node>,
    pub(super) jitter: Option<Node>,
    #[serde(rename = "in")]
    pub(super) states: Option<Many<At<String>>>,
    #[serde(rename = "if")]
    pub(super) guard: Option<Node>,
    pub(super) set: Option<At<Named<Node>>>,
    pub(super) send: Option<At<Many<SendText>>>,
    pub(super) goto: Option<At<String>>,
    pub(super) start_timer: Option<At<Named<Node>>>,
    pub(super) stop_timer: Option<At<Many<At<String>>>>,
    pub(super) sleep: Option<Node>,
    pub(super) wake: Option<Node>,
    #[serde(rename = "do")]
    pub(super) sequence: Option<At<Vec<At<RuleText>>>>,
    pub(super) choose: Option<At<Vec<At<RuleText>>>>,
    pub(super) either: Option<At<Vec<At<RuleText>>>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SendText {
    pub(super) topic: Node,
    pub(super) payload: Option<Node>,
    pub(super) qos: Option<Node>,
    pub(super) retain: Option<Node>,
    pub(super) response_topic: Option<Node>,
    pub(super) correlation_data: Option<Node>,
    pub(super) content_type: Option<Node>,
    pub(super) expiry: Option<Node>,
    pub(super) user_properties: Option<Node>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ReplayText {
    pub(super) table: Option<Node>,
    pub(super) glucose: Option<Node>,
    pub(super) capture: Option<Node>,
    pub(super) from: Option<Node>,
    pub(super) to: Option<Node>,
    pub(super) skip: Option<Node>,
    pub(super) period: Option<Node>,
    #[serde(rename = "loop")]
    pub(super) looping: Option<Node>,
    pub(super) time: Option<Node>,
    pub(super) dates: Option<Node>,
    pub(super) decimal: Option<Node>,
    pub(super) unit: Option<Node>,
    pub(super) subject: Option<Node>,
    pub(super) topic: Option<Node>,
}

impl SendText {
    pub(crate) fn plain(topic: Node, payload: Node) -> Self {
        Self {
            topic,
            payload: Some(payload),
            qos: None,
            retain: None,
            response_topic: None,
            correlation_data: None,
            content_type: None,
            expiry: None,
            user_properties: None,
        }
    }
}
