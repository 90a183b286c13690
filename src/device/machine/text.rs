//! A machine as it is written in YAML.

use serde::Deserialize;

use super::connection::ConnectionText;
use super::discovery::PeersText;
use super::flow::FlowText;
use super::respond::RespondText;
use crate::lang::{At, Many, Named, Node};

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Device")]
pub(crate) struct MachineText {
    /// Makes a fleet, in which `i` is the index.
    pub(crate) count: Option<Node>,
    /// How many are there from the start. A test can add the rest.
    pub(crate) present: Option<Node>,
    /// It starts in the first.
    #[serde(default)]
    pub(super) states: Vec<At<String>>,
    /// Each with its starting value.
    #[serde(default)]
    #[schemars(with = "Named<crate::lang::OrShort<VariableText>>")]
    pub(super) vars: Named<Node>,
    /// The rates at which its variables change between events.
    pub(super) flow: Option<At<FlowText>>,
    /// The devices that it reads and acts on with no message.
    pub(crate) attached_to: Option<Node>,
    /// How it connects to the broker.
    pub(super) connection: Option<At<ConnectionText>>,
    /// With `true`, it answers HTTP at the address in `MQRIG_URL_NAME`.
    pub(super) http: Option<Node>,
    /// What a person, and so an acceptance test, can see.
    pub(crate) show: Option<Node>,
    /// The fields that its peers find it by.
    pub(super) announce: Option<Node>,
    /// Lists of the other devices that it needs.
    #[serde(default)]
    pub(super) peers: Named<PeersText>,
    /// Contracts that must always hold.
    pub(super) invariant: Option<Node>,
    /// What it does. Each has one trigger.
    #[serde(default)]
    pub(super) rules: Vec<At<RuleText>>,
}

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Variable")]
pub(super) struct VariableText {
    pub(super) start: Node,
    pub(super) range: Option<Node>,
    pub(super) one_of: Option<Node>,
}

/// A rule, or without its trigger a branch of `do`, `choose` or `either`.
#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Rule")]
pub(super) struct RuleText {
    /// Fires on a message. `+name` captures a topic level.
    pub(super) received: Option<Node>,
    /// Fires on an HTTP request, such as `POST /alerts/+id`.
    pub(super) requested: Option<Node>,
    /// Fires after each period, such as `10s`.
    pub(super) every: Option<Node>,
    /// Fires so long after entering a state named by `in:`, or after the start.
    pub(super) after: Option<Node>,
    /// Fires when this timer runs out.
    pub(super) timeout: Option<Node>,
    /// Fires when a test or an attached device does `act: device.NAME`.
    pub(super) action: Option<Node>,
    /// Fires each time that this condition comes true.
    pub(super) when: Option<Node>,
    /// Fires for each row of a log.
    #[schemars(with = "Option<crate::lang::OrShort<ReplayText>>")]
    pub(super) replay: Option<Node>,
    /// Fires when its connection goes `up` or `down`.
    pub(super) connection: Option<Node>,
    /// Fires when a peer joins this list.
    pub(super) bind: Option<Node>,
    /// Fires when a peer leaves this list.
    pub(super) unbind: Option<Node>,
    /// Contracts that must hold before it fires.
    pub(super) requires: Option<Node>,
    /// Contracts that must hold after it fires. They can use `old(...)`.
    pub(super) ensures: Option<Node>,
    /// Such as `lamp in lamps`.
    #[serde(rename = "for")]
    pub(super) each: Option<Node>,
    /// The highest that it subscribes with.
    pub(super) qos: Option<Node>,
    /// When the first tick or row comes.
    pub(super) first: Option<Node>,
    /// Makes each firing up to so much later.
    pub(super) jitter: Option<Node>,
    /// Only in these states.
    #[serde(rename = "in")]
    pub(super) states: Option<Many<At<String>>>,
    /// Only if this holds.
    #[serde(rename = "if")]
    pub(super) guard: Option<Node>,
    /// Assigns variables.
    pub(super) set: Option<At<Named<Node>>>,
    /// A message, or a list of them.
    pub(super) send: Option<At<Many<SendText>>>,
    /// Answers the request with a status, or a status, a body and headers.
    #[schemars(with = "Option<crate::lang::OrShort<RespondText>>")]
    pub(super) respond: Option<Node>,
    /// Does an action to an attached device, as in `door.open`.
    pub(super) act: Option<Node>,
    /// The action's `input`.
    pub(super) with: Option<Node>,
    /// Changes state.
    pub(super) goto: Option<At<String>>,
    /// Names, each with a length of time.
    pub(super) start_timer: Option<At<Named<Node>>>,
    /// Cancels timers.
    pub(super) stop_timer: Option<At<Many<At<String>>>>,
    /// Leaves the broker for so long, or with `true` until it is woken.
    pub(super) sleep: Option<Node>,
    /// With `true`, ends a sleep.
    pub(super) wake: Option<Node>,
    /// Takes each branch that applies.
    #[serde(rename = "do")]
    pub(super) sequence: Option<At<Vec<At<RuleText>>>>,
    /// Takes the first branch that applies.
    pub(super) choose: Option<At<Vec<At<RuleText>>>>,
    /// Takes any one branch that applies.
    pub(super) either: Option<At<Vec<At<RuleText>>>>,
}

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Message")]
pub(crate) struct SendText {
    pub(super) topic: Node,
    /// Text is sent as it is, and anything else as JSON.
    pub(super) payload: Option<Node>,
    pub(super) qos: Option<Node>,
    pub(super) retain: Option<Node>,
    pub(super) response_topic: Option<Node>,
    pub(super) correlation_data: Option<Node>,
    pub(super) content_type: Option<Node>,
    pub(super) expiry: Option<Node>,
    pub(super) user_properties: Option<Node>,
}

#[derive(Default, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Replay")]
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
    pub(super) encoding: Option<Node>,
    pub(super) part: Option<Node>,
    pub(super) column: Option<Node>,
    pub(super) types: Option<At<Named<Node>>>,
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
