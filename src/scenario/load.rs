//! Checks every part of a scenario and puts them together.

use std::path::Path;

use rustc_hash::FxHashSet;
use smol_str::{SmolStr, format_smolstr};

use super::members::MemberLoader;
use super::pattern::{Case, Unfolding};
use super::sources::Sources;
use super::{
    BrokerSettings, Chart, Fleet, GatewaySettings, MOST_SERVICES, Scenario, Selection, Service, Setting, TESTER,
    parameter,
};
use crate::data::Files;
use crate::device::{LoadContext, LoginTemplate, Machine, Trigger};
use crate::judge::{Monitor, MonitorText, Test};
use crate::lang::{At, Diagnostic, Mistake, Node, Result, Scope, Screen, Value, is_name};
use crate::network::Fault;

const MOST_DEVICES: usize = 1_000_000;

/// What a scenario is loaded for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    Run,
    /// Also takes a model, or a file that is only there to be included.
    Lint,
    /// To judge a recording. Only the monitors are loaded, so the devices' logs need not be at hand.
    Check,
}

impl Scenario {
    /// Of a pattern, the first case.
    pub(crate) fn load(path: &Path, settings: &[Setting], purpose: Purpose, mut files: Files) -> Result<Self> {
        let sources = Sources::gather(path, &mut files)?;
        Self::of_case(path, &sources, &Case::first(&sources)?, settings, purpose, files)
    }

    /// One for each selected case of a pattern. Any other scenario is its own only case.
    pub(crate) fn load_cases(
        path: &Path,
        settings: &[Setting],
        selection: &Selection,
        purpose: Purpose,
    ) -> Result<Vec<Self>> {
        let mut files = Files::default();
        let sources = Sources::gather(path, &mut files)?;
        let load = |case: &Case| {
            let scenario = Self::of_case(path, &sources, case, settings, purpose, files.clone());
            let Some(name) = case.name() else { return scenario };
            let scenario = scenario.map_err(|error| error.context(format_args!("in the case {name}")))?;
            Ok(Self { name: format!("{} [{name}]", scenario.name), case: Some(name), ..scenario })
        };
        Case::all(&sources, settings, selection)?.iter().map(load).collect()
    }

    fn of_case(
        path: &Path,
        sources: &Sources,
        case: &Case,
        settings: &[Setting],
        purpose: Purpose,
        mut files: Files,
    ) -> Result<Self> {
        let mut context = LoadContext::new(&mut files);
        let params = parameter::resolve(sources, &case.values, settings, &mut context)?;
        sources.load_messages(&mut context)?;
        context.load_payloads(sources.section("format for the topic", |source| &source.payloads)?)?;
        let (name, file) = (sources.name(path, &context.scope)?, path.display().to_string());
        let duration = context.scope.optional_duration(&sources.last(|source| &source.duration).cloned())?;
        let mut scenario = Self { name, file, duration, params, ..Self::default() };
        let (clock, calendar) = (sources.last(|source| &source.clock), sources.last(|source| &source.calendar));
        scenario.load_clock(clock.cloned(), calendar.cloned(), &context.scope)?;
        let members = MemberLoader::load(sources, &scenario.params, &context)?;
        match purpose {
            Purpose::Check => scenario.roster = members.map(MemberLoader::roster).transpose()?,
            _ => scenario.load_system(sources, case, members, &mut context)?,
        }

        for (name, node) in sources.section("monitor", |source| &source.monitors)? {
            let mut text: MonitorText = node.read()?;
            text.machine = text.machine.map(|machine| sources.machine(&machine, context.files)).transpose()?;
            scenario.monitors.push(Monitor::load(name, node, &text, &mut context)?.among(scenario.roster.clone()));
        }
        if !scenario.fleets.is_empty() {
            for pattern in scenario.monitors.iter().flat_map(Monitor::named_clients) {
                if let Some((complaint, help)) = scenario.unknown_client(pattern) {
                    context.warnings.push(pattern.place.error(complaint).maybe_help(help));
                }
            }
        }
        let is_empty = scenario.fleets.is_empty() && scenario.services.is_empty() && scenario.tests.is_empty();
        if let Some(machine) = &sources.own().machine {
            if purpose != Purpose::Lint {
                let help = "name this file in a monitor's `machine:`";
                return Err(machine.place.error("this is a model, not a scenario").help(help));
            }
            Machine::load_model(&machine.read()?, &mut context)?;
        } else if purpose == Purpose::Run && is_empty {
            let help = "add `devices:` or `services:`, or judge a recording with `mqrig check`";
            return Err(Diagnostic::new("this scenario has nothing to run").in_file(&scenario.file).help(help));
        }
        scenario.messages = context.messages;
        (scenario.formats, scenario.reads_packets) = (context.formats, context.scope.has_read_packets());
        scenario.warnings = context.warnings;
        scenario.warnings.extend(scenario.ends_at_once(purpose));
        scenario.inputs = files.into_opened();
        Ok(scenario)
    }

    /// Everything but the monitors.
    fn load_system(
        &mut self,
        sources: &Sources,
        case: &Case,
        mut members: Option<MemberLoader>,
        context: &mut LoadContext,
    ) -> Result<()> {
        let mut taken = FxHashSet::from_iter([SmolStr::new_static(TESTER)]);
        self.load_devices(sources, &mut members, &mut taken, context)?;
        self.roster = members.map(MemberLoader::roster).transpose()?;
        self.assign_connections(&mut taken)?;
        self.load_services(sources, &mut taken, context)?;
        self.check_http_ports()?;
        self.add_client(TESTER.into(), TESTER.into(), false);
        if let Some(node) = sources.last(|source| &source.broker) {
            self.broker = BrokerSettings::load(node, context)?;
        }
        if let Some(gateway) = sources.last(|source| &source.gateway) {
            self.gateway = GatewaySettings::load(gateway, context)?;
        }
        for node in sources.iter().filter_map(|source| source.retained.as_ref()) {
            self.retained.extend(super::startup::retained(node, context)?);
        }
        let mut screens = context.scope.clone();
        for fleet in &self.fleets {
            screens.add_screen(fleet.screen());
        }
        for node in sources.iter().flat_map(|source| &source.faults.0) {
            self.faults.extend(known_fault(node, &context.scope, self)?);
        }
        if let Some(node) = sources.last(|source| &source.network) {
            self.network = super::network::Network::load(node, &context.scope, self)?;
        }
        self.allow_failed_requests();
        self.mutants = super::mutants::Mutants::load(sources, &context.scope, self)?;
        let mut unfolding = Unfolding::new(&case.picks);
        for (name, steps) in sources.section("test", |source| &source.acceptance)? {
            self.tests.push(Test::load(name, &unfolding.test(steps, &context.scope)?, &screens, context)?);
        }
        if let Some(node) = sources.last(|source| &source.binding) {
            self.binding = Some(super::binding::Binding::load(node, context)?);
        }
        if let Some(chart) = sources.last(|source| &source.chart) {
            self.chart = Some(Chart::load(chart, &self.as_first_member(screens))?);
        }
        Ok(())
    }

    /// Adds the clients that a device's or a service's `name` stands for.
    fn declare(
        &mut self,
        name: &At<SmolStr>,
        clients: Vec<SmolStr>,
        is_service: bool,
        taken: &mut FxHashSet<SmolStr>,
    ) -> Result<()> {
        if !is_name(&name.replace('-', "_")) {
            let help = "use letters, digits, `-` and `_`, starting with a letter";
            return Err(name.place.error(format!("`{}` cannot be a client's name", name.value)).help(help));
        }
        for client in clients {
            if !taken.insert(client.clone()) {
                return Err(name.place.error(format!("two clients would be called `{client}`")));
            }
            self.add_client(client, name.value.clone(), is_service);
        }
        Ok(())
    }

    fn load_services(
        &mut self,
        sources: &Sources,
        taken: &mut FxHashSet<SmolStr>,
        context: &LoadContext,
    ) -> Result<()> {
        let scope = &context.scope;
        for (name, text) in sources.section("service", |source| &source.services)? {
            let (first, room) = (self.clients.len(), 0..=MOST_SERVICES as i64);
            let count = scope.given(&text.count)?.map(|count| scope.whole(count, "count", room)).transpose()?;
            self.declare(name, names_of(name, count.map(|count| count as usize)), true, taken)?;
            let login = LoginTemplate::load(&text.connection, context)?;
            for (position, client) in self.clients[first..].iter().enumerate() {
                if !login.is_empty() {
                    self.logins.insert(client.id, login.of(position)?);
                }
                let mut scope = scope.clone();
                scope.fix("i".into(), Value::Int(position as i64));
                let service = Service::load(&client.name, client.id, &name.place, text, &scope)?;
                service.check_ports(&self.services)?;
                self.services.push(service);
            }
            if self.services.len() > MOST_SERVICES {
                return Err(name.place.error(format!("a scenario can have at most {MOST_SERVICES} services")));
            }
        }
        Ok(())
    }

    fn load_devices(
        &mut self,
        sources: &Sources,
        members: &mut Option<MemberLoader>,
        taken: &mut FxHashSet<SmolStr>,
        context: &mut LoadContext,
    ) -> Result<()> {
        let (texts, mut declared) = (sources.section("device", |source| &source.devices)?, Vec::new());
        let has_attachments = texts.iter().any(|(_, text)| text.attached_to.is_some());
        for (name, text) in &texts {
            let first = self.clients.len();
            let room = 0..=(MOST_DEVICES - first.min(MOST_DEVICES)) as i64;
            let given =
                context.scope.given(&text.count)?.map(|count| context.scope.whole(count, "count", room.clone()));
            let mut count = given.transpose()?;
            if let Some(members) = members.as_mut().filter(|members| !members.share(name)) {
                count = Some(members.enrol(name, first, count, *room.end())?);
            }
            self.declare(name, names_of(name, count.map(|count| count as usize)), false, taken)?;
            declared.push((first..self.clients.len(), count.is_some()));
            if has_attachments {
                context.outlines.push(text.outline(name, first..self.clients.len(), count.is_some())?);
            }
        }
        for ((name, text), (devices, is_numbered)) in texts.into_iter().zip(declared) {
            let mut members = members.as_mut().filter(|members| !members.share(name));
            if let Some(members) = &mut members {
                members.swap(context);
            }
            let machine = Machine::load_device(name, text, devices.len(), context)?;
            let present = match &text.present {
                None => devices.len(),
                Some(node) => match context.scope.constant(node)? {
                    Value::Bool(true) => devices.len(),
                    Value::Bool(false) => 0,
                    _ => context.scope.whole(node, "present", 0..=devices.len() as i64)? as usize,
                },
            };
            if let Some(members) = members {
                members.swap(context);
            }
            self.fleets.push(Fleet { name: name.value.clone(), code: None, machine, devices, present, is_numbered });
        }
        self.physics().map(drop)
    }

    /// A warning for a scenario whose devices would go on, but which nothing keeps running.
    fn ends_at_once(&self, purpose: Purpose) -> Option<Diagnostic> {
        let mut triggers = self.fleets.iter().flat_map(|fleet| &fleet.machine.rules).map(|rule| &rule.trigger.value);
        let has_log =
            triggers.clone().any(|trigger| matches!(trigger, Trigger::Replay { replay, .. } if !replay.looping));
        let has_timers = triggers
            .any(|trigger| matches!(trigger, Trigger::Every { .. } | Trigger::After { .. } | Trigger::Replay { .. }));
        let goes_on = has_timers || self.is_live() || self.fleets.iter().any(|fleet| fleet.machine.flow.is_some());
        let is_unbounded = self.duration.is_none() && self.tests.is_empty() && !has_log && goes_on;
        (is_unbounded && (purpose == Purpose::Run || !self.monitors.is_empty())).then(|| {
            let message = format!("with no log or test to wait for, this run ends after {}", self.longest_deadline());
            Diagnostic::new(message).in_file(&self.file).help("give it a `duration:`")
        })
    }
}

/// Those of a fleet of `count`, or with no count the name itself.
fn names_of(name: &SmolStr, count: Option<usize>) -> Vec<SmolStr> {
    match count {
        Some(count) => (0..count).map(|position| format_smolstr!("{name}-{position}")).collect(),
        None => vec![name.clone()],
    }
}

impl Fleet {
    pub(crate) fn screen(&self) -> Screen {
        Screen {
            name: self.name.clone(),
            devices: self.devices.clone(),
            is_fleet: self.is_numbered,
            shows: self.machine.shows.iter().map(|(name, shown)| (name.clone(), shown.ty().clone())).collect(),
            actions: self.machine.actions().cloned().collect(),
        }
    }
}

/// None where a parameter leaves it null.
pub(super) fn known_fault(node: &Node, scope: &Scope, scenario: &Scenario) -> Result<Option<Fault>> {
    let written =
        node.text().map_err(|error| error.help("a fault is one line of words, such as `delay 2s from sensor`"))?;
    let text = match scope.constant(node)? {
        Value::Null => return Ok(None),
        text => text.to_string(),
    };
    let fault = match text.parse::<Fault>() {
        Ok(fault) => fault,
        Err(mistake) if written == text => return Err(node.place.blame(&text, mistake)),
        Err(Mistake { message, help, .. }) => {
            return Err(node.place.error(format!("{message}, in `{text}`")).maybe_help(help));
        }
    };
    scenario.check_fault(&fault).map_err(|error| node.place.point(error))?;
    Ok(Some(fault))
}
