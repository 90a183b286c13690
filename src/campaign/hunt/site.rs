//! The places where a fault can apply: one message on one link.

use std::hash::{BuildHasher, Hasher};

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap};
use smol_str::SmolStr;

use crate::lang::{Dice, Duration, Time};
use crate::mqtt::{Ack, ClientId, ClientInfo, End, Event, EventKind, Harm, Message, MessageId};
use crate::network::{Fault, FaultType};
use crate::scenario::Scenario;

/// The step by which times and lengths are chosen.
pub(super) const TICK: Duration = Duration::from_micros(1000);
const MOST_SITES: usize = 20_000;
const MOST_IN_GROUP: usize = 2000;
const MOST_GROUPS: usize = 5000;
const MOST_CLIENTS: usize = 1000;
const MOST_AFTER_A_FAULT: usize = 16;
const MOST_AFTER_FAULTS: usize = 64;

/// One message on one link.
#[derive(Clone)]
pub(super) struct FaultSite {
    pub(super) at: Time,
    pub(super) end: End,
    pub(super) client: SmolStr,
    pub(super) qos: u8,
    /// Whether it is an HTTP request to the client, or the answer from it.
    pub(super) is_http: bool,
    topic: SmolStr,
    nth_on_topic: u64,
    pub(super) nth_on_link: u64,
}

/// The messages and clients of the run with no fault added.
pub(super) struct BaselineTraffic {
    /// Sites that are alike go together, so that a rare message gets as many turns as a common one.
    pub(super) groups: Vec<Vec<FaultSite>>,
    pub(super) clients: Vec<SmolStr>,
    pub(super) end: Time,
    pub(super) is_sampled: bool,
    /// When messages are sent or received, in order.
    instants: Vec<Time>,
}

/// Collects the sites of one run.
pub(super) struct SiteCollector<'s> {
    scenario: &'s Scenario,
    /// With dice it samples the whole run. With none it keeps only what follows a fault.
    dice: Option<Dice>,
    wanted: usize,
    kept: usize,
    /// How many messages have passed, and the latest of them.
    on_topic: FxHashMap<(End, ClientId, SmolStr), (u64, MessageId)>,
    on_link: FxHashMap<(End, ClientId), u64>,
    groups: IndexMap<(End, SmolStr, u64), Sampled, FxBuildHasher>,
    clients: IndexSet<SmolStr, FxBuildHasher>,
}

/// How many sites there were, and those kept of them.
type Sampled = (usize, Vec<FaultSite>);

/// The same for topics that differ only in their digits, as those of a fleet do.
pub(super) fn family_of(topic: &str) -> u64 {
    let mut hasher = FxBuildHasher.build_hasher();
    for byte in topic.bytes().filter(|byte| !byte.is_ascii_digit()) {
        hasher.write_u8(byte);
    }
    hasher.finish()
}

impl<'s> SiteCollector<'s> {
    pub(super) fn after_faults(scenario: &'s Scenario) -> Self {
        let (on_topic, on_link, groups, clients) = Default::default();
        Self { scenario, dice: None, wanted: 0, kept: 0, on_topic, on_link, groups, clients }
    }

    pub(super) fn of_everything(scenario: &'s Scenario, dice: Dice) -> Self {
        Self { dice: Some(dice), ..Self::after_faults(scenario) }
    }

    pub(super) fn see(&mut self, &Event { at, client, kind }: &Event) {
        if let EventKind::Harmed { .. }
        | EventKind::Withheld { .. }
        | EventKind::Outage { .. }
        | EventKind::Disconnected(_) = kind
        {
            self.wanted = MOST_AFTER_A_FAULT;
        }
        match kind {
            EventKind::Message(End::Sent, message) if message.body.is_request() => {}
            EventKind::Message(End::Received, message) if message.body.is_request() => {
                for end in [End::Received, End::Sent] {
                    if self.is_wanted(client, end) {
                        self.note(at, end, client, message);
                    }
                }
            }
            EventKind::Message(end, message)
            | EventKind::Harmed { end: end @ End::Received, message, harm: Harm::Dropped | Harm::Failed(_), .. }
                if self.is_wanted(client, end) =>
            {
                self.note(at, end, client, message);
            }
            EventKind::Connected { .. }
                if self.dice.is_some() && self.clients.len() < MOST_CLIENTS && self.scenario.may_harm(client, None) =>
            {
                self.clients.insert(client.identity().1.clone());
            }
            _ => {}
        }
    }

    fn is_wanted(&self, client: &ClientInfo, end: End) -> bool {
        (self.dice.is_some() || self.kept < MOST_AFTER_FAULTS) && self.scenario.may_harm(client, Some(end))
    }

    fn note(&mut self, at: Time, end: End, client: &ClientInfo, message: &Message) {
        let ((id, name), topic) = (client.identity(), &message.body.topic);
        let (nth_on_topic, latest) = self.on_topic.entry((end, id, topic.clone())).or_default();
        // Faults do not count copies.
        if std::mem::replace(latest, message.id) == message.id && !message.body.retain {
            return;
        }
        let nth_on_link = self.on_link.entry((end, id)).or_default();
        (*nth_on_topic, *nth_on_link) = (*nth_on_topic + 1, *nth_on_link + 1);
        let group = (end, client.kind.clone(), family_of(topic));
        let has_room = self.groups.len() < MOST_GROUPS || self.groups.contains_key(&group);
        if !has_room || self.dice.is_none() && self.wanted == 0 {
            return;
        }
        let (nth_on_topic, nth_on_link, qos) = (*nth_on_topic, *nth_on_link, message.body.qos);
        let is_http = message.body.is_request();
        let site =
            FaultSite { at, end, client: name.clone(), qos, is_http, topic: topic.clone(), nth_on_topic, nth_on_link };
        let (seen, sites) = self.groups.entry(group).or_default();
        (*seen, self.wanted) = (*seen + 1, self.wanted.saturating_sub(1));
        if sites.is_empty() || sites.len() < MOST_IN_GROUP && self.kept < MOST_SITES {
            self.kept += 1;
            sites.push(site);
        } else if let Some(old) = self.dice.as_mut().and_then(|dice| sites.get_mut(dice.position(*seen))) {
            *old = site;
        }
    }

    pub(super) fn sites(self) -> Vec<FaultSite> {
        self.groups.into_values().flat_map(|(_, sites)| sites).collect()
    }

    pub(super) fn traffic(self, end: Time) -> BaselineTraffic {
        let is_sampled =
            self.groups.len() == MOST_GROUPS || self.groups.values().any(|(seen, kept)| *seen > kept.len());
        let groups: Vec<Vec<FaultSite>> = self.groups.into_values().map(|(_, sites)| sites).collect();
        let mut instants: Vec<Time> = groups.iter().flatten().map(|site| site.at).collect();
        instants.sort();
        instants.dedup();
        BaselineTraffic { groups, clients: self.clients.into_iter().collect(), end, is_sampled, instants }
    }
}

impl BaselineTraffic {
    /// When the last message before `at` is sent or received, or else the start.
    pub(super) fn instant_before(&self, at: Time) -> Time {
        self.instants[..self.instants.partition_point(|instant| *instant < at)].last().copied().unwrap_or_default()
    }

    /// The middle of the longest time without a message, from `at` on.
    pub(super) fn quietest_from(&self, at: Time) -> Time {
        let later = &self.instants[self.instants.partition_point(|instant| *instant < at)..];
        let lulls = later.iter().zip(later.iter().skip(1).chain([&self.end]));
        let Some((from, until)) = lulls.max_by_key(|(from, until)| **until - **from) else { return at };
        *from + TICK.times((*until - *from).micros() / TICK.micros() / 2)
    }

    /// The delays at which something changes for a message sent at `at`: it meets the next message, it passes
    /// that, or it misses a deadline. The last is the longest allowed.
    pub(super) fn boundaries(&self, scenario: &Scenario, at: Time) -> Vec<Duration> {
        let next = self.instants.get(self.instants.partition_point(|instant| *instant <= at)).map(|next| *next - at);
        let deadlines = scenario.monitors.iter().map(|monitor| monitor.deadline());
        let longest = scenario.longest_delay();
        let mut delays: Vec<Duration> =
            deadlines.chain(next).map(|edge| edge + TICK).chain(next).chain([longest]).collect();
        delays.retain(|delay| *delay <= longest);
        delays.sort();
        delays.dedup();
        delays
    }
}

impl FaultSite {
    /// Whether the network may do that to this message. It may cut off any client that it can reach.
    pub(super) fn admits(&self, kind: FaultType, scenario: &Scenario) -> bool {
        let network = &scenario.network;
        let starts = |service: &crate::scenario::Service| {
            !service.command.is_empty() && scenario.clients[service.id.0].name == self.client
        };
        let is_service = scenario.services.iter().any(|service| service.name == self.client);
        network.fault_types.contains(&kind)
            && match kind {
                _ if self.is_http => matches!(kind, FaultType::Fail | FaultType::Drop | FaultType::Delay),
                FaultType::Fail => false,
                FaultType::Drop => self.qos == 0 || network.beyond_mqtt,
                FaultType::Duplicate => self.qos == 1 || network.beyond_mqtt,
                FaultType::Withhold => self.qos > 0,
                FaultType::Kill => scenario.services.iter().any(starts),
                FaultType::Reboot => !is_service || scenario.services.iter().any(starts),
                // A simulated device reads whole packets, and does not wait for a SUBACK.
                FaultType::Split => is_service && self.end == End::Received,
                FaultType::WithholdSuback => is_service,
                _ => true,
            }
    }

    /// A fault on this message alone, or one on its whole link that begins just before it.
    pub(super) fn fault(&self, kind: FaultType, size: Duration) -> Fault {
        let fault = Fault::of(kind, size, self.end, &self.client);
        match fault.on_topic(&self.topic) {
            _ if kind.is_outage() || matches!(kind, FaultType::Lag | FaultType::Throttle | FaultType::Split) => {
                fault.at(self.at)
            }
            _ if kind.withholds_from_connection() => fault.on_nth(1).at(self.at),
            // Any message of the link may pass one that is held, so `reorder` names no topic.
            Some(narrowed) if kind != FaultType::Reorder => narrowed.on_nth(self.nth_on_topic),
            _ => fault.on_nth(self.nth_on_link),
        }
    }

    /// Each packet that acknowledges it can be lost.
    pub(super) fn lost_acknowledgements(&self) -> Vec<Fault> {
        let back = if self.end == End::Sent { End::Received } else { End::Sent };
        let acks: &[_] = match self.qos {
            1 => &[(Ack::Puback, back)],
            _ => &[(Ack::Pubrec, back), (Ack::Pubrel, self.end), (Ack::Pubcomp, back)],
        };
        acks.iter().map(|(ack, end)| Fault::withholding(*ack, *end, &self.client).on_nth(1).at(self.at)).collect()
    }
}
