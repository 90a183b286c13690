//! What a scenario says its network may do, which is what a hunt may try.

use serde::Deserialize;

use super::Scenario;
use crate::lang::{At, Duration, Many, Node, Result, Scope};
use crate::mqtt::{ClientInfo, ClientPattern, End};
use crate::network::FaultType;

/// The others break what MQTT promises, or act on more than the network.
const USUAL: [FaultType; 7] = [
    FaultType::Drop,
    FaultType::Duplicate,
    FaultType::Reorder,
    FaultType::Delay,
    FaultType::Withhold,
    FaultType::Disconnect,
    FaultType::Blackhole,
];
const MOST_AT_ONCE: i64 = 100;

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Network")]
pub(super) struct NetworkText {
    faults: Option<At<Many<FaultType>>>,
    links: Option<At<Many<Node>>>,
    longest_delay: Option<Node>,
    longest_outage: Option<Node>,
    /// How long the system may take to be well again after the last fault.
    recover_within: Option<Node>,
    at_once: Option<Node>,
    beyond_mqtt: Option<Node>,
}

/// The faults that a hunt may add.
#[derive(Clone)]
pub(crate) struct Network {
    pub(crate) fault_types: Vec<FaultType>,
    /// Whether the scenario has chosen the kinds, and so expects the system to outlive any restart among them.
    pub(crate) names_faults: bool,
    /// With none, every link but that of the tests. With no end, both directions.
    pub(crate) links: Vec<(Option<End>, ClientPattern)>,
    longest_delay: Option<Duration>,
    pub(crate) longest_outage: Option<Duration>,
    recover_within: Option<Duration>,
    /// The most faults in one run.
    pub(crate) at_once: usize,
    /// Whether any message may be lost, repeated or overtaken, whatever its QoS.
    pub(crate) beyond_mqtt: bool,
}

impl Default for Network {
    fn default() -> Self {
        Self {
            fault_types: USUAL.into(),
            names_faults: false,
            links: Vec::new(),
            longest_delay: None,
            longest_outage: None,
            recover_within: None,
            at_once: 3,
            beyond_mqtt: false,
        }
    }
}

impl Network {
    pub(super) fn load(node: &Node, scope: &Scope, scenario: &Scenario) -> Result<Self> {
        let (text, usual): (NetworkText, _) = (node.read()?, Self::default());
        let mut fault_types = text.faults.as_ref().map_or(Ok(usual.fault_types), some)?;
        if let Some(faults) = &text.faults
            && fault_types.contains(&FaultType::Fail)
            && scenario.http_devices().next().is_none()
        {
            return Err(faults.place.error("`fail` is for HTTP requests, and no device has `http: true`"));
        }
        fault_types.sort();
        fault_types.dedup();
        let links = text.links.as_ref().map(some).transpose()?.unwrap_or_default();
        let at_once = text.at_once.as_ref().map(|node| scope.whole(node, "at_once", 1..=MOST_AT_ONCE)).transpose()?;
        Ok(Self {
            fault_types,
            names_faults: text.faults.is_some(),
            links: links.iter().map(|node| link(node, scope, scenario)).collect::<Result<_>>()?,
            longest_delay: scope.optional_period(&text.longest_delay)?,
            longest_outage: scope.optional_period(&text.longest_outage)?,
            recover_within: scope.optional_period(&text.recover_within)?,
            at_once: at_once.map_or(usual.at_once, |most| most as usize),
            beyond_mqtt: scope.flag(&text.beyond_mqtt)?,
        })
    }
}

impl Scenario {
    /// Unless it is given, long enough to miss any monitor's deadline.
    pub(crate) fn longest_delay(&self) -> Duration {
        self.network.longest_delay.unwrap_or_else(|| self.longest_deadline().max(Duration::from_secs(1)).times(2))
    }

    pub(crate) fn longest_outage(&self) -> Duration {
        self.network.longest_outage.unwrap_or(Duration::from_secs(5))
    }

    /// On the wall's clock it is spent in real time, so the default is less.
    pub(crate) fn recover_within(&self, is_on_wall: bool) -> Duration {
        self.network.recover_within.unwrap_or(Duration::from_secs(if is_on_wall { 10 } else { 30 }))
    }

    /// Lets a hunt restart the services and their broker, unless the scenario has chosen its kinds of fault.
    pub(crate) fn allow_restarts(&mut self) {
        let network = &mut self.network;
        if !network.names_faults && self.services.iter().any(|service| !service.command.is_empty()) {
            // The broker is on every link.
            if network.links.is_empty() {
                network.fault_types.push(FaultType::Restart);
            }
            network.fault_types.push(FaultType::Kill);
        }
    }

    /// Lets a hunt fail the HTTP requests, unless the scenario has chosen its kinds of fault.
    pub(super) fn allow_failed_requests(&mut self) {
        if !self.network.names_faults && self.http_devices().next().is_some() {
            self.network.fault_types.insert(0, FaultType::Fail);
        }
    }

    /// Whether the network may harm this client's link in that direction, or with `None` in either.
    pub(crate) fn may_harm(&self, client: &ClientInfo, end: Option<End>) -> bool {
        let names = |(named, pattern): &(Option<End>, ClientPattern)| {
            pattern.is(client) && named.zip(end).is_none_or(|(a, b)| a == b)
        };
        if self.network.links.is_empty() { client.id != self.tester() } else { self.network.links.iter().any(names) }
    }
}

fn some<T: Clone>(list: &At<Many<T>>) -> Result<Vec<T>> {
    if list.0.is_empty() {
        return Err(list.place.error("this list is empty").help("leave the key out to get the default"));
    }
    Ok(list.0.clone())
}

fn link(node: &Node, scope: &Scope, scenario: &Scenario) -> Result<(Option<End>, ClientPattern)> {
    let text = scope.constant(node)?.to_string();
    let (end, pattern) = match text.split_whitespace().collect::<Vec<_>>()[..] {
        ["from", name] => (Some(End::Sent), ClientPattern::new(name)),
        ["to", name] => (Some(End::Received), ClientPattern::new(name)),
        [name] => (None, ClientPattern::new(name)),
        _ => return Err(node.expected("a link").help("write `from NAME`, `to NAME`, or a name for both directions")),
    };
    match scenario.unknown_client(&pattern) {
        Some((complaint, help)) => Err(node.place.error(complaint).maybe_help(help)),
        None => Ok((end, pattern)),
    }
}
