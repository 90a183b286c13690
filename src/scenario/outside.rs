//! The outside programs that a scenario runs, and the terms on which the gateway lets clients in.

use std::net::{IpAddr, Ipv4Addr};
use std::path::PathBuf;

use serde::Deserialize;
use smol_str::SmolStr;

use super::startup::{self, Readiness, ReadyText};
use crate::data::folder_of;
use crate::device::{LoadContext, LoginText};
use crate::judge::Question;
use crate::lang::{Duration, Many, Named, Node, Place, Result, Scope, Value};
use crate::mqtt::{ClientId, Denial};

pub(crate) const MOST_SERVICES: usize = 1000;
/// The most that MQTT allows.
const LARGEST_PACKET: i64 = 268_435_455;

#[derive(Default, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Service")]
pub(super) struct ServiceText {
    /// Starts so many, each with its own number in `i`.
    pub(super) count: Option<Node>,
    /// It is told where the broker is in MQTT_HOST, MQTT_PORT and MQTT_URL.
    pub(super) command: Option<Node>,
    /// Where its command runs. The default is this file's folder.
    pub(super) folder: Option<Node>,
    #[serde(default)]
    pub(super) env: Named<Node>,
    /// What to wait for before the clock starts.
    #[serde(default)]
    pub(super) ready: ReadyText,
    /// A fixed port for its connection to the broker.
    pub(super) port: Option<Node>,
    pub(super) bind: Option<Node>,
    pub(super) http_port: Option<Node>,
    pub(super) setup: Option<Node>,
    pub(super) teardown: Option<Node>,
    /// Who it is to your own broker, in place of what its CONNECT says.
    #[serde(default)]
    pub(super) connection: LoginText,
    /// Whether it can follow a `--speed` other than 1.
    pub(super) any_speed: Option<Node>,
    /// Whether it may exit, with status 0, before the run is over.
    pub(super) may_end: Option<Node>,
}

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Gateway")]
pub(super) struct GatewayText {
    port: Option<Node>,
    tls: Option<TlsText>,
    #[serde(default)]
    passwords: Named<Node>,
    #[serde(default)]
    deny: Many<Node>,
    max_packet: Option<Node>,
}

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Tls")]
struct TlsText {
    certificate: Node,
    key: Node,
    client_ca: Option<Node>,
}

/// An outside program that takes part in a run.
#[derive(Clone, Debug)]
pub(crate) struct Service {
    pub(crate) name: SmolStr,
    pub(crate) id: ClientId,
    pub(crate) place: Place,
    /// A program and its arguments. Empty if a person starts it.
    pub(crate) command: Vec<String>,
    /// Whether the command was written as a line for `sh`.
    pub(crate) is_shell_line: bool,
    pub(crate) folder: PathBuf,
    pub(crate) env: Vec<(String, String)>,
    /// 0 for any that is free.
    pub(crate) port: u16,
    /// Where that port is opened.
    pub(crate) bind: IpAddr,
    /// The port that it is told to serve HTTP on, if it does. 0 for any that is free.
    pub(crate) http_port: Option<u16>,
    pub(crate) setup: Option<Question>,
    pub(crate) teardown: Option<Question>,
    pub(crate) ready: Readiness,
    /// Whether it keeps up with `MQRIG_SPEED`, or has no timers of its own.
    pub(crate) takes_any_speed: bool,
    pub(crate) may_end: bool,
    /// How long it has once it is asked to stop.
    pub(crate) stops_within: Duration,
}

/// Whom the gateway lets in, and how.
#[derive(Clone, Debug)]
pub(crate) struct GatewaySettings {
    /// The port for undeclared clients, if the scenario wants one. 0 for any that is free.
    pub(crate) port: Option<u16>,
    pub(crate) tls: Option<Tls>,
    /// Each user, and the environment variable that holds their password.
    pub(crate) passwords: Vec<(String, String)>,
    pub(crate) denials: Vec<Denial>,
    pub(crate) max_packet: usize,
}

/// PEM files.
#[derive(Clone, Debug)]
pub(crate) struct Tls {
    pub(crate) certificate: PathBuf,
    pub(crate) key: PathBuf,
    /// With this, each client must have a certificate that it signed.
    pub(crate) client_ca: Option<PathBuf>,
}

impl Default for GatewaySettings {
    fn default() -> Self {
        Self { port: None, tls: None, passwords: Vec::new(), denials: Vec::new(), max_packet: 16 << 20 }
    }
}

pub(super) fn text(node: &Node, scope: &Scope) -> Result<String> {
    match scope.constant(node)? {
        Value::Null | Value::List(_) | Value::Record(_) => Err(node.expected("text")),
        value => Ok(value.to_string()),
    }
}

fn port(node: &Option<Node>, scope: &Scope) -> Result<u16> {
    Ok(scope.given(node)?.map_or(Ok(0), |port| scope.whole(port, "port", 0..=65_535))? as u16)
}

impl Service {
    pub(super) fn load(
        name: &SmolStr,
        id: ClientId,
        place: &Place,
        written: &ServiceText,
        scope: &Scope,
    ) -> Result<Self> {
        let mut is_shell_line = false;
        let command =
            match written.command.as_ref().map(|node| scope.constant(node).map(|value| (node, value))).transpose()? {
                None => Vec::new(),
                Some((_, Value::List(words))) if !words.is_empty() => words.iter().map(Value::to_string).collect(),
                Some((node, _)) => {
                    is_shell_line = true;
                    vec!["sh".into(), "-c".into(), text(node, scope)?]
                }
            };
        let port = port(&written.port, scope)?;
        if command.is_empty() && port == 0 && written.setup.is_none() {
            let help = "or, if you start it yourself, a `port:` for it to connect to";
            return Err(place.error("this service needs a `command:`").help(help));
        }
        let ready = Readiness::load(&written.ready, name, scope)?;
        let patience = ready.within.max(Duration::from_secs(60));
        let address = |node: &Node| text(node, scope)?.parse().map_err(|_| node.expected("an IP address"));
        let http_port = scope.given(&written.http_port)?.map(|node| match text(node, scope)?.as_str() {
            "any" => Ok(0),
            number => number.parse().map_err(|_| node.expected("a port's number, or `any`")),
        });
        Ok(Self {
            name: name.clone(),
            id,
            place: place.clone(),
            command,
            is_shell_line,
            folder: folder_of(place.file())
                .join(scope.given(&written.folder)?.map_or(Ok(".".into()), |node| text(node, scope))?),
            env: written.env.load_each(|value| text(value, scope))?,
            port,
            bind: scope.given(&written.bind)?.map_or(Ok(Ipv4Addr::LOCALHOST.into()), address)?,
            http_port: http_port.transpose()?,
            setup: startup::command(&written.setup, patience, scope)?,
            teardown: startup::command(&written.teardown, patience, scope)?,
            ready,
            takes_any_speed: scope.flag(&written.any_speed)?,
            may_end: scope.flag(&written.may_end)?,
            stops_within: Duration::from_secs(1),
        })
    }

    /// Those that it has whatever else is running.
    pub(crate) fn fixed_ports(&self) -> impl Iterator<Item = u16> {
        [Some(self.port), self.http_port].into_iter().flatten().filter(|port| *port != 0)
    }

    pub(super) fn check_ports(&self, others: &[Self]) -> Result<()> {
        for other in others.iter().filter(|other| other.bind == self.bind) {
            if let Some(port) = self.fixed_ports().find(|port| other.fixed_ports().any(|taken| taken == *port)) {
                let error =
                    self.place.error(format!("`{}` and `{}` would both have port {port}", other.name, self.name));
                return Err(error.help(format!("in a fleet, write `${{{port} + i}}`")));
            }
        }
        Ok(())
    }
}

impl GatewaySettings {
    pub(super) fn load(written: &GatewayText, context: &LoadContext) -> Result<Self> {
        let scope = &context.scope;
        let path = |node: &Node| text(node, scope).map(|path| context.folder(node).join(path));
        let tls = |tls: &TlsText| -> Result<Tls> {
            let (certificate, key) = (path(&tls.certificate)?, path(&tls.key)?);
            Ok(Tls { certificate, key, client_ca: tls.client_ca.as_ref().map(path).transpose()? })
        };
        let denial = |node: &Node| text(node, scope)?.parse().map_err(|why: String| node.place.error(why));
        let largest =
            written.max_packet.as_ref().map(|node| scope.whole(node, "max_packet", 64..=LARGEST_PACKET)).transpose()?;
        Ok(Self {
            port: Some(port(&written.port, scope)?),
            tls: written.tls.as_ref().map(tls).transpose()?,
            passwords: written.passwords.load_each(|variable| text(variable, scope))?,
            denials: written.deny.0.iter().map(denial).collect::<Result<_>>()?,
            max_packet: largest.map_or(Self::default().max_packet, |largest| largest as usize),
        })
    }
}
