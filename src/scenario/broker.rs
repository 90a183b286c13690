//! A scenario's `broker:`: the settings of the built-in one, or the command that starts another.

use std::path::PathBuf;

use serde::Deserialize;

use super::Service;
use super::outside::{ServiceText, text};
use super::startup::ReadyText;
use crate::device::{LoadContext, Login, LoginTemplate, LoginText};
use crate::lang::{Duration, Named, Node, Result};
use crate::mqtt::ClientId;

/// A broker may have much to save when it is stopped.
const TO_STOP: Duration = Duration::from_secs(30);

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Broker")]
pub(super) struct BrokerText {
    /// The most messages that may be on their way to one client unacknowledged.
    max_inflight: Option<Node>,
    /// Starts your own broker, which is to listen at MQTT_PORT.
    command: Option<Node>,
    #[serde(default)]
    env: Named<Node>,
    /// A fixed port for it to listen at.
    port: Option<Node>,
    setup: Option<Node>,
    teardown: Option<Node>,
    #[serde(default)]
    ready: ReadyText,
    /// The authority that signed its certificate, if it takes TLS.
    ca: Option<Node>,
    /// How the rig logs in, and with it each client that has no login of its own.
    #[serde(default)]
    connection: LoginText,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct BrokerSettings {
    pub(crate) max_inflight: Option<u16>,
    /// Its `port` is the one that it listens at.
    pub(crate) program: Option<Service>,
    pub(crate) authority: Option<PathBuf>,
    pub(crate) login: Login,
}

impl BrokerSettings {
    pub(super) fn load(node: &Node, context: &LoadContext) -> Result<Self> {
        let BrokerText { max_inflight, command, env, port, setup, teardown, ready, ca, connection } = node.read()?;
        let scope = &context.scope;
        let most = scope.given(&max_inflight)?.map(|most| scope.whole(most, "max_inflight", 1..=65_535)).transpose()?;
        let mut program = None;
        if command.is_some() {
            let written = ServiceText { command, env, port, setup, teardown, ready, ..ServiceText::default() };
            let mut service = Service::load(&"broker".into(), ClientId::default(), &node.place, &written, scope)?;
            if !service.ready.subscribed.is_empty() || !service.ready.sent.is_empty() {
                return Err(node.place.error("a broker is not ready by `subscribed` or `sent`").help("use `log`"));
            }
            (service.ready.listens, service.stops_within) = (true, TO_STOP);
            program = Some(service);
        } else if let Some(key) =
            ["env", "port", "setup", "teardown", "ready", "ca", "connection"].iter().find_map(|key| node.get(key))
        {
            return Err(key.place.error("this is for a broker that the rig starts").help("add its `command:`"));
        }
        let path = |node: &Node| text(node, scope).map(|path| context.folder(node).join(path));
        Ok(Self {
            max_inflight: most.map(|most| most as u16),
            program,
            authority: scope.given(&ca)?.map(path).transpose()?,
            login: LoginTemplate::load(&connection, context)?.of(0)?,
        })
    }
}
