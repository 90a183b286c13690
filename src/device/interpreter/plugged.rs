//! A device whose behaviour is Rust code. Its machine has no rules, and keeps its variables and its screen.

use super::{Act, Alarm, Interpreter, Reaction, Stimulus, Subscriptions};
use crate::device::plugin::{self, Context, PluginRequest};
use crate::lang::{Filter, Time, suggest};

/// In place of a rule's number.
const CODE: usize = usize::MAX;

impl Interpreter<'_> {
    pub(crate) fn subscribe_for(&mut self, code: &dyn plugin::Device) -> Result<(), String> {
        let mut all: Vec<_> = self.subscriptions.iter().cloned().collect();
        for text in code.subscriptions() {
            all.push((CODE, Filter::parse(&text)?));
        }
        self.subscriptions = Subscriptions::new(all);
        Ok(())
    }

    /// With no stimulus, starts it.
    pub(crate) fn consult(
        &mut self,
        code: &mut dyn plugin::Device,
        stimulus: Option<Stimulus>,
        now: Time,
        out: &mut Reaction,
    ) -> Result<(), String> {
        let mut context = Context { now, requests: Vec::new() };
        match stimulus {
            None => code.start(&mut context),
            Some(Stimulus::Message(message)) => code.receive(&mut context, &message.topic, &message.payload.bytes()),
            Some(Stimulus::Alarm(alarm)) => code.wake(&mut context, alarm.count),
            Some(Stimulus::Action(action, input)) => {
                code.act(&mut context, action, &serde_json::json!(input).to_string())
            }
            Some(Stimulus::Connection(is_up)) => code.connection(&mut context, is_up),
            Some(Stimulus::Peer { .. } | Stimulus::Request(_) | Stimulus::Change | Stimulus::Crossed) => {}
        }
        for request in context.requests {
            match request? {
                PluginRequest::Send(message) => out.acts.push(Act::Send(message)),
                PluginRequest::Wake(at, count) => out.acts.push(Act::Wake(at, Alarm { clock: CODE, count })),
                PluginRequest::Set(name, value) => {
                    let names = self.machine.variables.iter().map(|variable| &variable.name);
                    let Some(at) = names.clone().position(|known| *known == name) else {
                        let help = suggest(&name, names).unwrap_or_else(|| "declare it under `vars:`".into());
                        return Err(format!("there is no variable `{name}`; {help}"));
                    };
                    self.machine.variables[at].admit(&value)?;
                    self.variables[at] = value;
                }
            }
        }
        Ok(())
    }
}
