//! Checks every part of a scenario and puts them together.

use std::path::Path;

use rustc_hash::FxHashSet;
use smol_str::{SmolStr, format_smolstr};

use super::members::Members;
use super::parts::Parts;
use super::pattern::{Case, Selection, Unfolding};
use super::{Chart, Fleet, GatewaySettings, Scenario, Service, Setting, TESTER, parameter};
use crate::data::files::Files;
use crate::device::machine::{LoadContext, Machine, Trigger};
use crate::judge::{Monitor, MonitorText, Test};
use crate::lang::expr::{Domain, Scope, Screen};
use crate::lang::yaml::{At, Node};
use crate::lang::{Diagnostic, Filter, Result};
use crate::network::Fault;

const MOST_DEVICES: usize = 1_000_000;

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
        let parts = Parts::gather(path, &mut files)?;
        Self::of_case(path, &parts, &Case::first(&parts)?, settings, purpose, files)
    }

    /// One for each selected case of a pattern. Any other scenario is its own only case.
    pub(crate) fn load_cases(
        path: &Path,
        settings: &[Setting],
        selection: &Selection,
        purpose: Purpose,
    ) -> Result<Vec<Self>> {
        let mut files = Files::default();
        let parts = Parts::gather(path, &mut files)?;
        let load = |case: &Case| {
            let scenario = Self::of_case(path, &parts, case, settings, purpose, files.clone());
            let Some(name) = case.name() else { return scenario };
            let scenario = scenario.map_err(|error| error.context(format_args!("in the case {name}")))?;
            Ok(Self { name: format!("{} [{name}]", scenario.name), case: Some(name), ..scenario })
        };
        Case::all(&parts, settings, selection)?.iter().map(load).collect()
    }

    fn of_case(
        path: &Path,
        parts: &Parts,
        case: &Case,
        settings: &[Setting],
        purpose: Purpose,
        mut files: Files,
    ) -> Result<Self> {
        let mut context = LoadContext::new(&mut files);
        let params = parameter::resolve_case(parts, &case.values, settings, &mut context)?;
        for (topic, node) in parts.section("message", |part| &part.messages)? {
            let text = context.scope.constant(&Node::of_key(topic))?.to_string();
            context.messages.push((
                Filter::parse(&text).map_err(|why| topic.place.error(why))?,
                Domain::read(node, &context.scope)?,
            ));
        }
        context.load_payloads(parts.section("format for the topic", |part| &part.payloads)?)?;
        let stem = || path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let duration = parts.iter().rev().find_map(|part| part.duration.clone());
        let mut scenario = Self {
            name: parts
                .own()
                .name
                .as_ref()
                .map(|name| context.scope.constant(name))
                .transpose()?
                .map_or_else(stem, |name| name.to_string()),
            file: path.display().to_string(),
            duration: context.scope.optional_duration(&duration)?,
            params,
            ..Self::default()
        };
        let members = Members::load(parts, &scenario.params, &context)?;
        match purpose {
            Purpose::Check => scenario.roster = members.map(Members::roster).transpose()?,
            _ => scenario.load_system(parts, case, members, &mut context)?,
        }

        for (name, node) in parts.section("monitor", |part| &part.monitors)? {
            let mut text: MonitorText = node.read()?;
            text.machine = text.machine.map(|machine| parts.machine(&machine, context.files)).transpose()?;
            scenario.monitors.push(Monitor::load(name, node, &text, &mut context)?.among(scenario.roster.clone()));
        }
        if !scenario.fleets.is_empty() && !scenario.is_open() {
            let named = scenario.monitors.iter().flat_map(Monitor::named_clients);
            let unknown = named.filter_map(|who| {
                who.unknown_among(&scenario.clients)
                    .map(|(complaint, help)| who.place.error(complaint).maybe_help(help))
            });
            context.warnings.extend(unknown);
        }
        match (&parts.own().machine, purpose) {
            (Some(machine), Purpose::Lint) => drop(Machine::load_model(&machine.read()?, &mut context)?),
            (Some(machine), _) => {
                return Err(machine
                    .place
                    .error("this is a model, not a scenario")
                    .help("name this file in a monitor's `machine:`"));
            }
            (None, Purpose::Run)
                if scenario.fleets.is_empty() && scenario.services.is_empty() && scenario.tests.is_empty() =>
            {
                let help = "add `devices:` or `services:`, or judge a recording with `mqrig check`";
                return Err(Diagnostic::new("this scenario has nothing to run").in_file(&scenario.file).help(help));
            }
            _ => {}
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
        parts: &Parts,
        case: &Case,
        mut members: Option<Members>,
        context: &mut LoadContext,
    ) -> Result<()> {
        let mut taken = FxHashSet::from_iter([SmolStr::new_static(TESTER)]);
        self.load_devices(parts, &mut members, &mut taken, context)?;
        self.roster = members.map(Members::roster).transpose()?;
        self.link_devices(&mut taken)?;
        for (name, text) in parts.section("service", |part| &part.services)? {
            self.declare(name, vec![name.value.clone()], true, &mut taken)?;
            self.services.push(Service::load(
                &self.clients[self.clients.len() - 1],
                &name.place,
                text,
                &context.scope,
            )?);
        }
        self.add_client(TESTER.into(), TESTER.into(), false);
        if let Some(gateway) = parts.iter().rev().find_map(|part| part.gateway.as_ref()) {
            self.gateway = GatewaySettings::load(gateway, context)?;
        }
        for node in parts.iter().filter_map(|part| part.retained.as_ref()) {
            self.retained.extend(super::startup::retained(node, context)?);
        }
        let mut screens = context.scope.clone();
        self.fleets.iter().for_each(|fleet| screens.add_screen(fleet.screen()));
        for node in parts.iter().flat_map(|part| &part.faults.0) {
            self.faults.extend(known_fault(node, &context.scope, self)?);
        }
        if let Some(node) = parts.iter().rev().find_map(|part| part.network.as_ref()) {
            self.network = super::network::Network::load(node, &context.scope, self)?;
        }
        self.mutants = super::mutants::Mutants::load(parts, &context.scope, self)?;
        let mut unfolding = Unfolding::new(&case.picks);
        for (name, steps) in parts.section("test", |part| &part.acceptance)? {
            self.tests.push(Test::load(name, &unfolding.test(steps, &context.scope)?, &screens, context)?);
        }
        let binding = parts.iter().rev().find_map(|part| part.binding.as_ref());
        self.binding = binding.map(|node| super::binding::Binding::load(node, context)).transpose()?;
        self.chart = parts
            .iter()
            .rev()
            .find_map(|part| part.chart.as_ref())
            .map(|chart| Chart::load(chart, &self.as_first_member(screens.clone())))
            .transpose()?;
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
        if !crate::lang::topic::is_name(&name.replace('-', "_")) {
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

    fn load_devices(
        &mut self,
        parts: &Parts,
        members: &mut Option<Members>,
        taken: &mut FxHashSet<SmolStr>,
        context: &mut LoadContext,
    ) -> Result<()> {
        for (name, text) in parts.section("device", |part| &part.devices)? {
            let first = self.clients.len();
            let room = 0..=(MOST_DEVICES - first.min(MOST_DEVICES)) as i64;
            let given =
                context.scope.given(&text.count)?.map(|count| context.scope.whole(count, "count", room.clone()));
            let (mut count, mut members) =
                (given.transpose()?, members.as_mut().filter(|members| !members.share(name)));
            if let Some(members) = &mut members {
                count = Some(members.enrol(name, first, count, *room.end())?);
                members.swap(context);
            }
            let names = match count {
                Some(count) => (0..count).map(|position| format_smolstr!("{}-{position}", name.value)).collect(),
                None => vec![name.value.clone()],
            };
            self.declare(name, names, false, taken)?;
            let devices = first..self.clients.len();
            let machine = Machine::load_device(name, text, devices.len(), context)?;
            let present = match text
                .present
                .as_ref()
                .map(|node| Ok::<_, Diagnostic>((node, context.scope.constant(node)?)))
                .transpose()?
            {
                None | Some((_, crate::lang::Value::Bool(true))) => devices.len(),
                Some((_, crate::lang::Value::Bool(false))) => 0,
                Some((node, _)) => context.scope.whole(node, "present", 0..=devices.len() as i64)? as usize,
            };
            members.iter_mut().for_each(|members| members.swap(context));
            self.fleets.push(Fleet {
                name: name.value.clone(),
                code: None,
                machine,
                devices,
                present,
                is_numbered: count.is_some(),
            });
        }

        Ok(())
    }

    /// A warning for a scenario whose devices would go on, but which nothing keeps running.
    fn ends_at_once(&self, purpose: Purpose) -> Option<Diagnostic> {
        let mut triggers = self.fleets.iter().flat_map(|fleet| &fleet.machine.rules).map(|rule| &rule.trigger.value);
        let has_log =
            triggers.clone().any(|trigger| matches!(trigger, Trigger::Replay { replay, .. } if !replay.looping));
        let has_timers = triggers
            .any(|trigger| matches!(trigger, Trigger::Every { .. } | Trigger::After { .. } | Trigger::Replay { .. }));
        let is_unbounded =
            self.duration.is_none() && self.tests.is_empty() && !has_log && (has_timers || self.is_live());
        (is_unbounded && (purpose == Purpose::Run || !self.monitors.is_empty())).then(|| {
            let message = format!("with no log or test to wait for, this run ends after {}", self.longest_deadline());
            Diagnostic::new(message).in_file(&self.file).help("give it a `duration:`")
        })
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
    let fault = fault(node, scope)?;
    fault.iter().try_for_each(|fault| scenario.check_fault(fault)).map_err(|error| node.place.point(error))?;
    Ok(fault)
}

fn fault(node: &Node, scope: &Scope) -> Result<Option<Fault>> {
    let written =
        node.text().map_err(|error| error.help("a fault is one line of words, such as `delay 2s from sensor`"))?;
    let text = match scope.constant(node)? {
        crate::lang::Value::Null => return Ok(None),
        text => text.to_string(),
    };
    text.parse().map(Some).map_err(|mistake: crate::lang::Mistake| match written == text {
        true => node.place.blame(&text, mistake),
        false => node.place.error(format!("{}, in `{text}`", mistake.message)).maybe_help(mistake.help),
    })
}
