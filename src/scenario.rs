//! What to run: devices, faults and judges, loaded from a file and those that it includes.

pub(crate) mod binding;
mod broker;
mod chart;
mod clock;
mod connections;
mod http;
mod load;
mod members;
mod mutants;
pub(crate) mod network;
mod outside;
mod parameter;
mod pattern;
mod physics;
mod sources;
mod specification;
mod startup;

use std::ops::Range;
use std::path::PathBuf;

use indexmap::IndexSet;
use smol_str::SmolStr;

use crate::device::{Clause, Contract, Login, Machine, Replay, Send};
use crate::judge::{Judge, Monitor, ObservationKind, Patience, Test};
use crate::lang::{Diagnostic, Domain, Duration, Filter, Formats, Moment, Place, Result, Value};
use crate::mqtt::{ClientId, ClientInfo, ClientPattern, Role};
use crate::network::{Fault, Outage};

pub(crate) use broker::BrokerSettings;
pub(crate) use chart::{Chart, Readout};
pub(crate) use clock::ClockChoice;
pub(crate) use load::Purpose;
pub(crate) use outside::{GatewaySettings, MOST_SERVICES, Service, Tls};
pub(crate) use parameter::Setting;
pub(crate) use pattern::Selection;
pub(crate) use sources::schema;
pub(crate) use specification::Specification;

/// All that a run needs, loaded and checked.
#[derive(Clone, Default)]
pub(crate) struct Scenario {
    pub(crate) name: String,
    /// As it was given.
    pub(crate) file: String,
    /// Which of its file's pattern it is.
    pub(crate) case: Option<String>,
    pub(crate) duration: Option<Duration>,
    pub(crate) clock: ClockChoice,
    /// The date at time zero, if it gives one.
    pub(crate) calendar: Option<Moment>,
    /// A record of every parameter's value.
    pub(crate) params: Value,
    pub(crate) formats: std::sync::Arc<Formats>,
    /// Whether a rule or a monitor looks at a message's flags or properties.
    pub(crate) reads_packets: bool,
    /// What `messages:` declares.
    pub(crate) messages: Vec<(Filter, Domain)>,
    pub(crate) fleets: Vec<Fleet>,
    pub(crate) roster: Option<std::sync::Arc<crate::judge::Roster>>,
    /// Each device that shares another's connection, and that other.
    pub(crate) bridges: rustc_hash::FxHashMap<ClientId, ClientId>,
    /// Who devices and services are to the user's own broker, for those that say.
    pub(crate) logins: rustc_hash::FxHashMap<ClientId, Login>,
    pub(crate) services: Vec<Service>,
    /// What the broker holds before anything connects.
    pub(crate) retained: Vec<Send>,
    pub(crate) broker: BrokerSettings,
    pub(crate) gateway: GatewaySettings,
    /// Every device, then every service, and last the client that acceptance tests send as.
    pub(crate) clients: Vec<ClientInfo>,
    /// Their positions, by each name that they go by. It is filled in when it is first needed.
    pub(crate) clients_by_name: std::sync::OnceLock<rustc_hash::FxHashMap<SmolStr, smallvec::SmallVec<[u32; 2]>>>,
    pub(crate) faults: Vec<Fault>,
    pub(crate) network: network::Network,
    /// How much longer than it says each of its deadlines is.
    pub(crate) patience: Duration,
    pub(crate) tests: Vec<Test>,
    pub(crate) monitors: Vec<Monitor>,
    pub(crate) binding: Option<binding::Binding>,
    pub(crate) mutants: mutants::Mutants,
    pub(crate) chart: Option<Chart>,
    pub(crate) warnings: Vec<Diagnostic>,
    /// The files that it was read from.
    pub(crate) inputs: Vec<PathBuf>,
}

/// The devices of one kind. A device with no `count` is a fleet of one that goes by its plain name.
#[derive(Clone)]
pub(crate) struct Fleet {
    pub(crate) name: SmolStr,
    pub(crate) machine: Machine,
    /// In place of the machine's rules.
    pub(crate) code: Option<crate::device::plugin::Maker>,
    pub(crate) devices: Range<usize>,
    /// How many of them, from the first, are there from the start.
    pub(crate) present: usize,
    pub(crate) is_numbered: bool,
}

const TESTER: &str = "acceptance-test";

impl Scenario {
    /// Nothing but a gateway, which runs until it is stopped.
    pub(crate) fn bare_broker(gateway: GatewaySettings) -> Self {
        let tls = gateway.tls.iter().flat_map(|tls| [&tls.certificate, &tls.key].into_iter().chain(&tls.client_ca));
        let inputs = tls.cloned().collect();
        let mut scenario = Self {
            name: "broker".into(),
            duration: Some(Duration::LONGEST),
            params: Value::Record([].into()),
            gateway,
            inputs,
            ..Self::default()
        };
        scenario.add_client(TESTER.into(), TESTER.into(), false);
        scenario
    }

    fn add_client(&mut self, name: SmolStr, kind: SmolStr, is_service: bool) {
        let id = ClientId(self.clients.len());
        let role = if is_service { Role::Service(id) } else { Role::Device };
        let instance = (is_service && name != kind).then(|| name.clone());
        self.clients.push(ClientInfo { id, name, kind, role, instance });
    }

    pub(crate) fn is_bare_broker(&self) -> bool {
        self.file.is_empty()
    }

    /// Whether outside programs take part.
    pub(crate) fn is_live(&self) -> bool {
        !self.services.is_empty() || self.is_bare_broker() || self.asks().next().is_some()
    }

    /// Each step that reaches a back end, and whether it does so by a command.
    pub(crate) fn asks(&self) -> impl Iterator<Item = (&Place, bool)> {
        self.tests.iter().flat_map(Test::asks)
    }

    /// Whether there may be clients that it does not name.
    pub(crate) fn is_open(&self) -> bool {
        self.is_live() || self.gateway.port.is_some()
    }

    /// The topics that its judges look at.
    pub(crate) fn watched_topics(&self) -> Vec<Filter> {
        self.monitors.iter().flat_map(Monitor::topics).chain(self.tests.iter().flat_map(Test::topics)).collect()
    }

    /// Whether a judge looks for this kind of event.
    pub(crate) fn watches(&self, kind: ObservationKind) -> bool {
        self.monitors.iter().any(|monitor| monitor.watches(kind)) || self.tests.iter().any(|test| test.watches(kind))
    }

    /// Whether its runs have every event of this kind. Most have no use for some kinds, and are faster without.
    pub(crate) fn records(&self, kind: ObservationKind) -> bool {
        use ObservationKind::{Connecting, Logged, Subscribed};
        self.watches(kind) || self.is_open() && !matches!(kind, Connecting | Subscribed | Logged)
    }

    fn contracts(&self) -> impl Iterator<Item = &Contract> {
        self.fleets.iter().flat_map(|fleet| &fleet.machine.contracts)
    }

    fn replays(&self) -> impl Iterator<Item = &Replay> {
        self.fleets.iter().flat_map(|fleet| fleet.machine.replays()).map(|(replay, _)| replay)
    }

    /// The names of its judges of one kind, as a run reports them. Contracts of one name are one judge.
    pub(crate) fn names_of(&self, judge: Judge) -> Vec<&str> {
        match judge {
            Judge::Acceptance => self.tests.iter().map(|test| test.name.as_str()).collect(),
            Judge::Monitor => self.monitors.iter().map(|monitor| monitor.name.as_str()).collect(),
            Judge::Contract => {
                let names: IndexSet<_> = self.contracts().map(|contract| contract.name.as_str()).collect();
                names.into_iter().collect()
            }
        }
    }

    pub(crate) fn judge_names(&self) -> impl Iterator<Item = &str> {
        let tests = self.tests.iter().map(|test| test.name.as_str());
        let monitors = self.monitors.iter().map(|monitor| monitor.name.as_str());
        tests.chain(monitors).chain(self.contracts().map(|contract| contract.name.as_str()))
    }

    pub(crate) fn retain_judges(&mut self, keep: impl Fn(&str) -> bool) {
        self.tests.retain(|test| keep(&test.name));
        for fleet in &mut self.fleets {
            fleet.machine.contracts.retain(|contract| keep(&contract.name));
        }
        self.monitors.retain(|monitor| keep(&monitor.name));
    }

    /// Gives the devices called `name` Rust code in place of their rules, and of the contracts on those.
    pub(crate) fn plug(&mut self, name: &str, code: crate::device::plugin::Maker) -> Result<()> {
        let Some(at) = self.fleets.iter().position(|fleet| fleet.name == name) else {
            let help = crate::lang::suggest(name, self.fleets.iter().map(|fleet| &fleet.name));
            return Err(Diagnostic::new(format!("there is no device `{name}`")).in_file(&self.file).maybe_help(help));
        };
        let fleet = &mut self.fleets[at];
        fleet.machine.rules.clear();
        fleet.machine.contracts.retain(|contract| contract.clause == Clause::Invariant);
        fleet.code = Some(code);
        Ok(())
    }

    pub(crate) fn tester(&self) -> ClientId {
        ClientId(self.clients.len() - 1)
    }

    /// The calendar at time zero: its own, or that of the first log which has dates.
    pub(crate) fn origin(&self) -> Moment {
        self.calendar.or_else(|| self.replays().find_map(Replay::origin)).unwrap_or(Moment::ORIGIN)
    }

    /// How long a run with no `duration` goes on once its logs and tests have finished.
    pub(crate) fn longest_deadline(&self) -> Duration {
        let deadlines = self.monitors.iter().map(Monitor::deadline).chain(self.tests.iter().map(Test::longest_grace));
        deadlines.chain(self.contracts().map(|contract| contract.settling)).max().unwrap_or_default()
    }

    /// A copy with each deadline so much longer. Its runs go on past their end while a judge is waiting.
    ///
    /// Its monitors are followed by the same again, as they were.
    pub(crate) fn with_patience(&self, patience: Patience) -> Self {
        let mut copy = Self { patience: patience.total, ..self.clone() };
        for test in &mut copy.tests {
            test.patience = patience;
        }
        for monitor in &mut copy.monitors {
            monitor.lengthen(patience);
        }
        copy.monitors.extend(self.monitors.iter().cloned());
        for contract in copy.fleets.iter_mut().flat_map(|fleet| &mut fleet.machine.contracts) {
            if contract.settling > Duration::ZERO {
                contract.settling = contract.settling + patience.total;
            }
        }
        copy
    }

    /// How long a run should last. Waiting on a slow system can make it longer.
    pub(crate) fn expected_length(&self) -> Duration {
        let logs = self.replays().filter(|replay| !replay.looping);
        let lengths = logs.map(Replay::length).chain(self.tests.iter().map(Test::shortest));
        self.duration.unwrap_or_else(|| lengths.max().unwrap_or_default() + self.longest_deadline())
    }

    /// Refuses a fault that can name no client of this scenario.
    pub(crate) fn check_fault(&self, fault: &Fault) -> Result<()> {
        self.check_http_fault(fault)?;
        self.check_physical_fault(fault)?;
        let Some(pattern) = fault.client() else { return Ok(()) };
        let is_started = |service: &Service| pattern.is(&self.clients[service.id.0]) && !service.command.is_empty();
        if fault.outage() == Some(Outage::Kill) && !self.services.iter().any(is_started) {
            let message = format!("the rig starts no service called `{pattern}`, in the fault `{fault}`");
            return Err(Diagnostic::new(message).help("a device can be cut off with `disconnect` or `reboot`"));
        }
        let is_device = |client: &ClientInfo| client.role == Role::Device;
        let reboots = fault.outage() == Some(Outage::Reboot);
        if reboots
            && self.is_open()
            && !self.services.iter().any(is_started)
            && !self.clients_called(pattern).any(is_device)
        {
            let message =
                format!("`{pattern}` is no device, and no service that the rig starts, in the fault `{fault}`");
            return Err(Diagnostic::new(message).help("any client can be cut off with `disconnect`"));
        }
        if !fault.is_skew() && !reboots {
            self.check_connection(pattern)?;
        }
        let Some((complaint, help)) = self.unknown_client(pattern) else { return Ok(()) };
        Err(Diagnostic::new(format!("{complaint}, in the fault `{fault}`")).maybe_help(help))
    }

    /// In the order they were declared.
    fn clients_called(&self, pattern: &ClientPattern) -> Box<dyn Iterator<Item = &ClientInfo> + '_> {
        let Some(name) = pattern.as_name() else {
            let pattern = pattern.clone();
            return Box::new(self.clients.iter().filter(move |client| pattern.is(client)));
        };
        let by_name = self.clients_by_name.get_or_init(|| {
            let mut by_name = rustc_hash::FxHashMap::<_, smallvec::SmallVec<_>>::default();
            for client in &self.clients {
                for name in client.names() {
                    by_name.entry(name.clone()).or_default().push(client.id.0 as u32);
                }
            }
            by_name
        });
        Box::new(by_name.get(name).into_iter().flatten().map(|id| &self.clients[*id as usize]))
    }

    /// A complaint, with any help, if no client of a run can match `pattern`.
    fn unknown_client(&self, pattern: &ClientPattern) -> Option<(String, Option<String>)> {
        if self.is_open() || self.clients_called(pattern).next().is_some() {
            return None;
        }
        Some((format!("no device is called `{pattern}`"), pattern.hint_among(&self.clients)))
    }
}
