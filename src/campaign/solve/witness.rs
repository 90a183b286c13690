//! A witness as the body of a scenario in which one kind of device runs alone.

use super::history::FleetHistory;
use crate::campaign::export::spelling::{self, literal, quoted, section};
use crate::device::Trigger;
use crate::lang::{Duration, Value};
use crate::model::symbolic::Input;
use crate::scenario::{Fleet, Scenario};

/// The steps and faults that give one device a witness's inputs.
pub(super) struct WitnessScenario<'s> {
    fleet: &'s Fleet,
    pub(super) client: &'s str,
    /// The device, as an expression names it.
    subject: String,
    steps: Vec<String>,
    faults: Vec<String>,
    pub(super) duration: Duration,
}

impl<'s> WitnessScenario<'s> {
    pub(super) fn of(scenario: &'s Scenario, fleet: &'s Fleet, position: usize, inputs: &[Input]) -> Self {
        let (machine, client) = (&fleet.machine, scenario.clients[fleet.devices.start + position].name.as_str());
        let subject =
            fleet.name.replace('-', "_") + &if fleet.is_numbered { format!("[{position}]") } else { String::new() };
        let mut triggers = machine.rules.iter().map(|rule| &*rule.trigger);
        let has_timers =
            triggers.any(|it| matches!(it, Trigger::After { .. } | Trigger::Every { .. } | Trigger::Timeout(_)));
        // A device connects at the start of any run.
        let inputs = if let [Input::Connection(true), rest @ ..] = inputs { rest } else { inputs };
        let (mut steps, mut faults, mut now, mut waited) = (Vec::new(), Vec::new(), Duration::ZERO, Duration::ZERO);
        for (at, input) in inputs.iter().enumerate() {
            let before = at.checked_sub(1).map(|before| &inputs[before]);
            // Only where there are no timers does time make no difference.
            now = now + Duration::from_secs(u64::from(!has_timers));
            let step = match input {
                Input::Message(message) => format!("- send: {}", spelling::message(message)),
                Input::Action(name, Value::Null) => format!("- act: {}", quoted(&format!("{subject}.{name}"))),
                Input::Action(name, with) => {
                    format!("- act: {}\n      with: {}", quoted(&format!("{subject}.{name}")), spelling::value(with))
                }
                Input::Wait(length) => {
                    now = now + *length;
                    continue;
                }
                Input::Connection(is_up) => {
                    let is_down = *is_up && matches!(before, Some(Input::Connection(false)));
                    if !is_down {
                        faults.push(format!("disconnect {client} at {now}"));
                    }
                    if let Some((first, _)) = machine.connection.back_off
                        && *is_up
                    {
                        now = now + first;
                    }
                    continue;
                }
            };
            if std::mem::replace(&mut waited, now) < now {
                steps.push(format!("- wait_until: {now}"));
            } else if matches!((before, input), (Some(Input::Message(_)), Input::Action(..))) {
                steps.push("- expect: true                  # lets the message arrive first".into());
            }
            steps.push(step);
        }
        if waited < now || steps.is_empty() {
            steps.push(format!("- wait_until: {now}"));
        }
        Self { fleet, client, subject, steps, faults, duration: now }
    }

    /// Given the histories of the original and the mutant, it expects all that the original does.
    pub(super) fn lines(&self, histories: Option<(&FleetHistory, &FleetHistory)>) -> Vec<String> {
        let mut lines = vec![format!("\nisolate: {}", self.fleet.name)];
        lines.extend(section("faults:", self.faults.iter().map(|fault| format!("- {}", literal(fault)))));
        lines.push(format!("\nacceptance:\n  {} ends as it should:", self.client));
        lines.extend(self.steps.iter().map(|step| format!("    {step}")));
        let Some((original, mutated)) = histories else { return lines };
        for (name, _) in &self.fleet.machine.shows {
            let last =
                original.shown.iter().rfind(|seen| seen.what.0 == *name).map_or(&Value::Null, |seen| &seen.what.1);
            let conditions = spelling::equality(&format!("{}.{name}", self.subject), last);
            lines.extend(conditions.iter().map(|condition| format!("    - expect: {}", quoted(condition))));
        }
        if self.fleet.machine.shows.is_empty() {
            lines.push("    - expect: true                  # it shows nothing, so only a monitor can judge it".into());
        }
        let event = format!("{{sent: \"#\", by: {}}}", self.client);
        if !original.sent.is_empty() {
            lines.push(format!("\nmonitors:\n  {} sends what it should:\n    within: 0s", self.client));
            lines.push(format!("    outputs: {event}\n    machine:\n      rules:"));
            for instant in original.sent.chunk_by(|a, b| a.at == b.at) {
                let messages: Vec<String> = instant.iter().map(|seen| spelling::message(&seen.what)).collect();
                let after = instant[0].at.elapsed();
                lines.push(format!("        - after: {after}\n          send: [{}]", messages.join(", ")));
            }
        } else if !original.sends_as(mutated) && original.shown == mutated.shown {
            lines.push(format!("\nmonitors:\n  {} sends nothing:\n    never: {event}", self.client));
        }
        lines
    }
}
