//! A scenario from an AsyncAPI document: a device for the other side of each operation, and monitors for what it says.

mod devices;
mod monitors;
mod operations;
mod references;
mod values;

use std::path::Path;

use rustc_hash::FxHashSet;

use super::program::Home;
use super::rehearsal::filter_of;
use super::text::{Proposal, comment, fresh_name, name_apart, plain, section};
use super::{Draft, Drafter, Program, SCENARIO};
use crate::lang::{Diagnostic, Duration, Result};
use devices::{Part, Payloads};
use monitors::Schema;
use operations::{Api, Operation};
use references::Documents;

const STAND_IN: &str = "application";
const LENGTH: Duration = Duration::from_secs(10);
/// Random values are tried for longer than a run lasts, so that another seed is unlikely to find one that does not fit.
const TRIAL_LENGTH: Duration = Duration::from_secs(200);

/// Whether a JSON file that starts like this is a document, and not a capture.
pub(super) fn recognises(start: &[u8]) -> bool {
    String::from_utf8_lossy(start).split("\"asyncapi\"").skip(1).any(|after| after.trim_start().starts_with(':'))
}

/// All that a scenario is written from.
struct Plan<'a> {
    operations: &'a [Operation],
    parts: Vec<Part<'a>>,
    schemas: Vec<Schema>,
    /// The service, or the device that stands in for it.
    application: String,
    /// For each operation, the device on its other side.
    devices: Vec<String>,
}

pub(super) fn draft(drafter: &Drafter, path: &Path) -> Result<Draft> {
    let documents = Documents::read(path)?;
    let Api { title, operations, mut unsupported } = Api::read(&documents, path)?;
    if operations.is_empty() {
        let error = Diagnostic::new("this document has no operation that can be tested").in_file(path.display());
        return Err(error.maybe_help(unsupported.last().map(|part| format!("left out: {part}"))));
    }
    let mut plan = Plan::new(&operations, &documents, drafter.program.as_ref());
    plan.settle_payloads(drafter).map_err(|error| error.in_file(path.display()))?;
    for part in plan.parts.iter().filter(|part| !part.can_be_played()) {
        let name = &part.operation.name;
        unsupported.insert(format!("sending {name}, since no payload is known to fit its message"));
    }
    let source = drafter.source_name();
    let mut heading = comment(&format!(
        "Written by `mqrig init` from {source}. The devices are simulated, and their values are random."
    ));
    let mut warnings = Vec::new();
    for part in unsupported {
        heading.extend(comment(&format!("Left out: {part}.")));
        warnings.push(Diagnostic::new(format!("left out: {part}")));
    }
    let services = match &drafter.program {
        Some(program) => {
            Some(program.sections(Home::Final(drafter.folder), &plan.awaited(drafter, program, &mut warnings)?)?)
        }
        None => None,
    };
    let opening = format!("{}\nmqrig: 1\nname: {}\nduration: {LENGTH}\n", heading.join("\n"), plain(&title));
    let monitors = plan.monitors().into_iter().map(|monitor| monitor.name).collect();
    Ok(Draft {
        files: plan.files(&opening, drafter.program.as_ref().zip(services)),
        monitors,
        is_only_monitors: false,
        warnings,
    })
}

impl<'a> Plan<'a> {
    fn new(operations: &'a [Operation], documents: &'a Documents, program: Option<&Program>) -> Self {
        let mut names = program.map_or_else(|| vec![STAND_IN.into()], Program::names);
        let first_device = names.len();
        for operation in operations {
            names.push(fresh_name(&operation.name, "device", &names));
        }
        Self {
            operations,
            parts: operations
                .iter()
                .map(|operation| Part { operation, payloads: Payloads::Random, documents })
                .collect(),
            schemas: Schema::all(operations, documents),
            devices: names.split_off(first_device),
            application: names.remove(0),
        }
    }

    /// Runs the scenario with a stand-in, until each payload that is sent fits its schema.
    fn settle_payloads(&mut self, drafter: &Drafter) -> Result<()> {
        for schema in &self.schemas {
            schema.check()?;
        }
        loop {
            let files = self.files(&format!("mqrig: 1\nduration: {TRIAL_LENGTH}\n"), None);
            let sent = drafter.rehearse(&files, TRIAL_LENGTH)?.seen.messages;
            let unfit = sent.iter().filter(|(_, body, _)| body.payload.is_valid() == Some(false));
            let topics: FxHashSet<&str> = unfit.map(|(_, body, _)| body.topic.as_str()).collect();
            let mut has_changed = false;
            for part in &mut self.parts {
                if part.payloads != Payloads::None && topics.iter().any(|topic| part.sends_on(topic)) {
                    part.payloads = if part.payloads == Payloads::Random { Payloads::Example } else { Payloads::None };
                    has_changed = true;
                }
            }
            if !has_changed {
                return Ok(());
            }
        }
    }

    /// The program's subscriptions that take what the devices send. It is warned of each operation that none takes.
    fn awaited(&self, drafter: &Drafter, program: &Program, warnings: &mut Vec<Diagnostic>) -> Result<Vec<String>> {
        let subscriptions = drafter.watch_alone(program)?.seen.subscriptions;
        let mut awaited = Vec::new();
        for operation in self.operations.iter().filter(|operation| !operation.is_sent) {
            let topic = operation.channel.sample.join("/");
            match subscriptions.iter().find(|own| filter_of(own).is_some_and(|filter| filter.matches(&topic))) {
                Some(own) if !awaited.contains(&own.to_string()) => awaited.push(own.to_string()),
                Some(_) => {}
                None => {
                    let message =
                        format!("{} did not subscribe to {topic}, where {} is sent", self.application, operation.name);
                    warnings
                        .push(Diagnostic::new(message).help("if it wants other values in that topic, edit the device"));
                }
            }
        }
        Ok(awaited)
    }

    fn monitors(&self) -> Vec<Proposal> {
        let mut monitors: Vec<Proposal> = self.schemas.iter().map(Schema::monitor).collect();
        for (part, device) in self.parts.iter().zip(&self.devices) {
            let operation = part.operation;
            let (sender, receiver) =
                if operation.is_sent { (&self.application, device) } else { (device, &self.application) };
            if part.can_be_played() || (operation.is_sent && operation.reply.is_none()) {
                monitors.extend(operation.flags_monitor(self.operations, sender));
                monitors.extend(operation.reply_monitor(self.operations, sender, receiver));
            }
        }
        name_apart(&mut monitors);
        monitors
    }

    /// With no `service`, which is a program and its sections, a device stands in for the application.
    fn files(&self, opening: &str, service: Option<(&Program, String)>) -> Vec<(String, String)> {
        let mut devices = Vec::new();
        for (part, name) in self.parts.iter().zip(&self.devices) {
            if let Some(mut lines) = devices::device(name, part.rules(!part.operation.is_sent)) {
                lines[0] += &format!(
                    "  # {} {}",
                    if part.operation.is_sent { "listens to" } else { "sends to" },
                    self.application
                );
                devices.push(lines);
            }
        }
        let own_rules = self.parts.iter().flat_map(|part| part.rules(part.operation.is_sent)).collect();
        if let (None, Some(stand_in)) = (&service, devices::device(&self.application, own_rules)) {
            let remark = "It stands in for the application. To test yours, run `mqrig init` again with `-- COMMAND`.";
            devices.push([comment(remark), stand_in].concat());
        }
        let (services, devices) = match service {
            Some((program, sections)) => (sections, program.devices_section(devices)),
            None => (String::new(), section("devices", devices)),
        };
        let text = [
            opening.into(),
            services,
            section("payloads", self.schemas.iter().map(Schema::entry).collect()),
            devices,
            section("monitors", self.monitors().iter().map(Proposal::lines).collect()),
        ];
        let schemas = self.schemas.iter().map(|schema| (schema.file.clone(), format!("{:#}\n", schema.json)));
        [(SCENARIO.into(), text.concat())].into_iter().chain(schemas).collect()
    }
}
