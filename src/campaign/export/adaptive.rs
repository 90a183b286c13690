//! Writes adaptive tests as scenarios. A device listens to the outputs, and an acceptance test judges each response.

use std::path::PathBuf;

use indexmap::{IndexMap, IndexSet};

use super::spelling::{self, literal, quoted};
use super::{Export, row};
use crate::device::Effect;
use crate::lang::{Diagnostic, Duration, Result, Time, Value};
use crate::model::symbolic::suite::{AdaptiveStep, AdaptiveTest};
use crate::model::symbolic::{Input, Response};
use crate::mqtt::Publication;
use crate::scenario::Specification;

const SILENCE: &str = "listener.unread == 0";

struct AdaptiveWriter<'w> {
    export: Export<'w>,
    model: &'w Specification,
    /// Each topic of the model's outputs, with the name that the listener shows its messages under.
    outputs: IndexMap<String, String>,
    has_timers: bool,
}

impl Export<'_> {
    /// Returns the scenarios' paths.
    pub(crate) fn write_adaptive(
        self,
        model: &Specification,
        tests: &[AdaptiveTest],
        stem: &str,
    ) -> Result<Vec<PathBuf>> {
        let steps = || tests.iter().flat_map(|test| &test.steps);
        let fixed = model.machine.effects().into_iter().filter_map(|effect| match effect {
            Effect::Send(send) => send.topic.expression().as_constant().map(|topic| topic.to_string()),
            _ => None,
        });
        let heard =
            steps().flat_map(|step| step.onward.iter().chain(&step.inconclusive)).flat_map(|response| &response.sends);
        let mut outputs = IndexMap::new();
        for topic in fixed.chain(heard.map(|message| message.topic.to_string())).collect::<IndexSet<_>>() {
            let mut name = format!("on_{}", topic.replace(|c: char| !c.is_ascii_alphanumeric(), "_"));
            while outputs.values().any(|taken| *taken == name) {
                name.push('_');
            }
            outputs.insert(topic, name);
        }
        let has_timers = steps().any(|step| step.calm.is_some() || matches!(step.input, Input::Wait(_)));
        let (writer, names) =
            (AdaptiveWriter { export: self, model, outputs, has_timers }, self.begin(stem, tests.len(), has_timers)?);
        let messages = steps().map(|step| writer.message(&step.input)).collect::<Result<Vec<_>>>()?;
        let inputs: IndexSet<&str> = messages.iter().flatten().map(|message| message.topic.as_str()).collect();
        if let Some(topic) = inputs.iter().find(|topic| writer.outputs.contains_key(**topic)) {
            let message = format!("`{topic}` carries both inputs and outputs, so a scenario cannot tell them apart");
            let error = Diagnostic::new(message);
            return Err(error.in_file(&model.file).help("test it on the fly, with `mqrig model walk --scenario`"));
        }
        let listener = format!("parts/{stem}-listener.yaml");
        self.save(&listener, &writer.listener(&inputs))?;
        names.iter().zip(tests).map(|(name, test)| writer.scenario(name, test, &listener)).collect()
    }
}

impl AdaptiveWriter<'_> {
    fn message(&self, input: &Input) -> Result<Option<Publication>> {
        match input {
            Input::Wait(_) => Ok(None),
            _ => self.export.binding.input(&input.symbol(), &self.model.file),
        }
    }

    /// It subscribes to all topics, so that a payload which is not as declared reaches it too.
    fn listener(&self, inputs: &IndexSet<&str>) -> String {
        let each = |line: &dyn Fn(&str, &str) -> String| {
            self.outputs.iter().map(|(topic, name)| line(topic, name)).collect::<String>()
        };
        let is_on = |topic: &str| spelling::equality("topic", &Value::text(topic)).concat();
        let known = self.outputs.keys().map(String::as_str).chain(inputs.iter().copied());
        let is_known =
            quoted(&format!("not ({})", known.map(is_on).chain(["false".into()]).collect::<Vec<_>>().join(" or ")));
        let mut text = format!(
            "# Written by `mqrig model tests`. It gathers the outputs, and on `read` shows those since the last time.\n\
             mqrig: 1\n\ndevices:\n  listener:\n    vars:\n      unread: 0\n      total: 0\n{}    show: [unread, total{}]\n    \
             rules:\n      - action: read\n        set:\n          total: ${{unread}}\n          unread: 0\n{}",
            each(&|_, name| format!("      {name}: []\n      new_{name}: []\n")),
            each(&|_, name| format!(", {name}")),
            each(&|_, name| format!("          {name}: ${{new_{name}}}\n          new_{name}: []\n")),
        );
        let rule = |filter: &str, guard: &str| {
            format!(
                "      - received: {}\n        if: {guard}\n        set:\n          unread: ${{unread + 1}}\n",
                literal(filter)
            )
        };
        text += &each(&|topic, name| {
            format!("{}          new_{name}: ${{new_{name} + [msg]}}\n", rule("#", &quoted(&is_on(topic))))
        });
        text.extend(self.export.binding.watch.iter().map(|filter| rule(&filter.unnamed().to_string(), &is_known)));
        text
    }

    /// The condition that the listener has read one of these responses.
    fn condition<'r>(&self, responses: impl Iterator<Item = &'r Response>) -> String {
        let one = |response: &Response| {
            let mut parts = vec![format!("listener.total == {}", response.sends.len())];
            for (topic, name) in &self.outputs {
                let own = response.sends.iter().filter(|message| message.topic == *topic);
                let payloads: Vec<Value> = own.map(|message| message.payload.value().clone()).collect();
                if !payloads.is_empty() {
                    parts.extend(spelling::equality(&format!("listener.{name}"), &Value::List(payloads.into())));
                }
            }
            parts.join(" and ")
        };
        quoted(&responses.map(one).collect::<Vec<_>>().join(" or "))
    }

    /// The time that each step takes besides the model's own. All together are too short to bring a timer forward.
    fn pause(&self, test: &AdaptiveTest) -> Duration {
        let binding = self.export.binding;
        if !self.has_timers {
            return binding.patience;
        }
        let calms = test.steps.iter().filter_map(|step| step.calm).filter(|calm| *calm > Duration::ZERO);
        let room = calms.fold(binding.patience, Ord::min);
        let micros = (room.micros() / (test.steps.len() as u64 + 1)).max(1);
        Duration::from_micros(if micros > 1000 { micros / 1000 * 1000 } else { micros })
    }

    fn scenario(&self, name: &str, test: &AdaptiveTest, listener: &str) -> Result<PathBuf> {
        let (export, binding, pause) = (&self.export, self.export.binding, self.pause(test));
        let (mut steps, mut rows, mut given) = (Vec::new(), Vec::new(), 0);
        // The model's clock, and the run's.
        let (mut modelled, mut now) = (Duration::ZERO, Duration::ZERO);
        for (at, AdaptiveStep { input, onward, inconclusive, calm }) in test.steps.iter().enumerate() {
            let is_silent = inconclusive.is_empty() && onward.iter().all(|response| response.sends.is_empty());
            steps.push(format!("# {}", spelling::remark(&input.to_string())));
            if let Input::Wait(length) = input {
                let earliest =
                    (Time::ZERO + modelled + calm.map_or(*length, |calm| calm.min(*length))).before(pause).elapsed();
                if !is_silent && earliest > now {
                    steps.extend([format!("- wait_until: {earliest}"), format!("- expect: {SILENCE}")]);
                }
                (modelled, now) = (modelled + *length, now + *length);
            }
            if let Some(message) = self.message(input)? {
                given += 1;
                let message = binding.numbered(&message, given);
                match &binding.log {
                    Some(log) => {
                        now = binding.period.times(at as u64);
                        rows.push(row(log, &message, now)?);
                    }
                    None => steps.push(format!("- send: {}", spelling::message(&message))),
                }
            }
            now = now + pause;
            steps.push(format!("- wait_until: {now}"));
            if is_silent {
                steps.push(format!("- expect: {SILENCE}"));
                continue;
            }
            steps.extend([
                "- act: listener.read".into(),
                format!("- expect: {}", self.condition(onward.iter().chain(inconclusive))),
            ]);
            if !inconclusive.is_empty() {
                steps.push("# The other responses leave the test waiting, and so inconclusive.".into());
                steps.push(format!("- expect: {}\n      within: {}", self.condition(onward.iter()), Duration::LONGEST));
            }
        }
        let title = test.steps.iter().map(|step| step.input.to_string()).collect::<Vec<_>>().join(", ");
        let mut lines = export.opening(name, &title, &[listener], now, export.save_log(name, &rows)?)?;
        lines.push(format!("\nacceptance:\n  the responses in {name}:"));
        lines.extend(steps.iter().map(|step| format!("    {step}")));
        export.save(&format!("{name}.yaml"), &(lines.join("\n") + "\n"))
    }
}
