//! Writes each test of a suite as a scenario: its inputs, the outputs that must follow, and what the screens must show.

mod adaptive;
pub(super) mod spelling;

use std::path::{Path, PathBuf};

use indexmap::IndexSet;

use crate::data::{Output, cannot_write};
use crate::lang::{Diagnostic, Duration, Env, Expression, Locals, Moment, Result, Value, shorten};
use crate::model::generate::Suite;
use crate::model::{Automaton, Edge, Form, Symbol};
use crate::mqtt::Publication;
use crate::scenario::binding::{Binding, InputLog};
use crate::scenario::{Scenario, Setting};
use spelling::{csv_field, literal, quoted};

const MOST_SCENARIOS: usize = 10_000;

/// Where tests are written, and the system that they are for.
#[derive(Clone, Copy)]
pub(crate) struct Export<'e> {
    pub(crate) system: &'e Scenario,
    pub(crate) binding: &'e Binding,
    pub(crate) settings: &'e [Setting],
    pub(crate) folder: &'e Path,
    /// The files that must not be replaced.
    pub(crate) inputs: &'e [PathBuf],
}

/// Writes runs of a finite machine.
struct SuiteWriter<'e> {
    export: Export<'e>,
    /// Bound.
    automaton: &'e Automaton,
}

/// One test, as it is being written.
#[derive(Default)]
struct TestDraft {
    steps: Vec<String>,
    /// With no screens to look at there is no acceptance test, and a device gives the inputs by these rules.
    sends: Vec<String>,
    answers: Vec<String>,
    rows: Vec<String>,
    /// For each screen, how many messages it has been about, and the latest.
    seen: Vec<(i64, Value)>,
    now: Duration,
    /// How far the steps have waited.
    waited: Duration,
}

impl Export<'_> {
    /// Returns the scenarios' paths.
    pub(crate) fn write(self, automaton: &Automaton, suite: &Suite, stem: &str) -> Result<Vec<PathBuf>> {
        let writer = SuiteWriter { export: self, automaton: &self.binding.bind(automaton)? };
        let names = self.begin(stem, suite.tests.len(), automaton.tick().is_some())?;
        let write = |(name, test): (String, &Vec<usize>)| {
            let draft = writer.draft(test)?;
            let log = self.save_log(&name, &draft.rows)?;
            self.save(&format!("{name}.yaml"), &writer.scenario(&name, test, &draft, log)?)
        };
        names.into_iter().zip(&suite.tests).map(write).collect()
    }

    /// Makes the folder, and names `count` tests.
    fn begin(&self, stem: &str, count: usize, has_timers: bool) -> Result<Vec<String>> {
        if count > MOST_SCENARIOS {
            let message = format!("{count} tests are more than the {MOST_SCENARIOS} that can be scenarios");
            return Err(Diagnostic::new(message).help("use a smaller suite, or `--json`"));
        }
        if has_timers && let Some(log) = &self.binding.log {
            return Err(log.parameter.place.error("a model with timers cannot be fed by a log").help("remove `log:`"));
        }
        std::fs::create_dir_all(self.folder).map_err(|error| cannot_write(self.folder, &error))?;
        let width = count.to_string().len().max(2);
        Ok((1..=count).map(|number| format!("{stem}-{number:0width$}")).collect())
    }

    fn save(&self, name: &str, text: &str) -> Result<PathBuf> {
        let path = self.folder.join(name);
        Output::create(&path, self.inputs.iter().map(PathBuf::as_path))?.put(text.as_bytes())?;
        Ok(path)
    }

    /// Returns the log, if the test has one.
    fn save_log(&self, name: &str, rows: &[String]) -> Result<Option<&InputLog>> {
        let (Some(log), [_, ..]) = (&self.binding.log, rows) else { return Ok(None) };
        let header: Vec<String> = log.columns.iter().map(|(name, _)| csv_field(name)).collect();
        self.save(&format!("{name}.csv"), &format!("time,{}\n{}\n", header.join(","), rows.join("\n")))?;
        Ok(Some(log))
    }

    /// A test's first lines. It includes `parts` beside the system.
    fn opening(
        &self,
        name: &str,
        title: &str,
        parts: &[&str],
        duration: Duration,
        log: Option<&InputLog>,
    ) -> Result<Vec<String>> {
        let log = log.map(|log| (log.parameter.as_str(), literal(&format!("{name}.csv"))));
        let heading = Heading { system: self.system, settings: self.settings, folder: self.folder, parts };
        let name = format!("{name}, {}", shorten(title, 100));
        heading.lines("Written by `mqrig model tests`.", &name, Some(duration), log)
    }
}

/// The first lines of a scenario that is written into `folder`. It includes `system`, with `settings` as parameters.
pub(super) struct Heading<'h> {
    pub(super) system: &'h Scenario,
    pub(super) settings: &'h [Setting],
    pub(super) folder: &'h Path,
    /// More files to include.
    pub(super) parts: &'h [&'h str],
}

impl Heading<'_> {
    pub(super) fn lines(
        &self,
        comment: &str,
        name: &str,
        duration: Option<Duration>,
        param: Option<(&str, String)>,
    ) -> Result<Vec<String>> {
        let way_to = |file: &str| {
            spelling::relative(self.folder, Path::new(file)).map_err(|error| cannot_write(self.folder, &error))
        };
        let mut included = quoted(&way_to(&self.system.file)?);
        if !self.parts.is_empty() {
            included =
                format!("[{included}, {}]", self.parts.iter().map(|part| quoted(part)).collect::<Vec<_>>().join(", "));
        }
        let mut lines: Vec<String> = comment.lines().map(|line| format!("# {}", spelling::remark(line))).collect();
        lines.extend(["mqrig: 1".into(), format!("name: {}", literal(name)), format!("include: {included}")]);
        lines.extend(duration.map(|duration| format!("duration: {duration}")));
        let mut params = indexmap::IndexMap::new();
        for setting in self.settings {
            let spelt = match self.system.params.field(&setting.name) {
                Some(Value::Text(file)) if Path::new(file.as_str()).is_file() => literal(&way_to(file)?),
                Some(value) => spelling::value(value),
                None => continue,
            };
            params.insert(setting.name.as_str(), spelt);
        }
        params.extend(param);
        lines.extend(spelling::section("params:", params.iter().map(|(name, value)| format!("{name}: {value}"))));
        Ok(lines)
    }
}

/// The line of a log that gives `message` at `now`.
fn row(log: &InputLog, message: &Publication, now: Duration) -> Result<String> {
    let env = &mut Env { locals: Locals::of(std::slice::from_ref(message.payload.value())), ..Env::default() };
    let mut row = (Moment::ORIGIN + now).civil().to_string();
    for (_, column) in &log.columns {
        row = format!("{row},{}", csv_field(&column.eval(env)?.to_string()));
    }
    Ok(row)
}

impl SuiteWriter<'_> {
    fn draft(&self, test: &[usize]) -> Result<TestDraft> {
        let (automaton, binding) = (self.automaton, self.export.binding);
        let edges: Vec<&Edge> = test.iter().map(|edge| &automaton.edges[*edge]).collect();
        let mut draft = TestDraft { seen: vec![(0, Value::Null); binding.screens.len()], ..TestDraft::default() };
        // In a model with timers an input takes no time, so here too only waiting does.
        let period = if automaton.tick().is_some() { Duration::ZERO } else { binding.period };
        let mut given = 0;
        if binding.log.is_none() {
            self.expect_screens(&mut draft, automaton.start)?;
        }
        for (at, edge) in edges.iter().enumerate() {
            match edge.input.map(|input| &automaton.inputs[input].form) {
                Some(Form::Wait(length)) => draft.now = draft.now + *length,
                Some(Form::Message(message)) => {
                    draft.now = draft.now + if given == 0 && binding.log.is_some() { Duration::ZERO } else { period };
                    given += 1;
                    self.give(&mut draft, &binding.numbered(message, given))?;
                }
                _ => {}
            }
            let mut answers = Vec::new();
            for output in &edge.outputs {
                if let Form::Message(message) = &automaton.outputs[*output].form {
                    self.note(&mut draft, message);
                    answers.push(spelling::message(message));
                }
            }
            if !answers.is_empty() {
                draft.answers.push(format!("- after: {}\n          send: [{}]", draft.now, answers.join(", ")));
            }
            // Looking just before a change shows that it did not come early.
            let is_notable = |edge: &&Edge| edge.arrow.is_some() || !edge.outputs.is_empty();
            if is_notable(edge) || edges.get(at + 1).is_none_or(is_notable) {
                self.expect_screens(&mut draft, edge.to)?;
            }
        }
        Ok(draft)
    }

    fn give(&self, draft: &mut TestDraft, message: &Publication) -> Result<()> {
        self.note(draft, message);
        if let Some(log) = &self.export.binding.log {
            draft.rows.push(row(log, message, draft.now)?);
        } else if self.export.binding.screens.is_empty() {
            draft.sends.push(format!("- after: {}\n        send: {}", draft.now, spelling::message(message)));
        } else {
            draft.catch_up();
            draft.steps.push(format!("- send: {}", spelling::message(message)));
        }
        Ok(())
    }

    fn note(&self, draft: &mut TestDraft, message: &Publication) {
        for (screen, (count, latest)) in self.export.binding.screens.iter().zip(&mut draft.seen) {
            if screen.on.as_ref().is_some_and(|topics| topics.matches(&message.topic)) {
                (*count, *latest) = (*count + 1, message.payload.value().clone());
            }
        }
    }

    /// Expects all that the screens should show in `state`.
    fn expect_screens(&self, draft: &mut TestDraft, state: usize) -> Result<()> {
        let name = &self.automaton.diagram.states[self.automaton.states[state].drawn];
        let mut conditions = Vec::new();
        for (screen, (count, latest)) in self.export.binding.screens.iter().zip(&draft.seen) {
            if screen.states.is_empty() || screen.states.iter().any(|state| state.value == *name) {
                let reads_latest = |part: &&Expression| part.reads().iter().any(|read| read.local == 1);
                if *count == 0 && screen.expect.expressions().iter().any(reads_latest) {
                    continue;
                }
                let locals = &[Value::Int(*count), latest.clone()];
                conditions
                    .push(screen.expect.eval(&mut Env { locals: Locals::of(locals), ..Env::default() })?.to_string());
            }
        }
        let patience = self.export.binding.patience;
        for condition in conditions {
            draft.catch_up();
            draft.steps.push(format!("- expect: {}\n      within: {patience}", quoted(condition.trim())));
        }
        Ok(())
    }

    fn scenario(&self, name: &str, test: &[usize], draft: &TestDraft, log: Option<&InputLog>) -> Result<String> {
        let (automaton, diagram) = (self.automaton, &self.automaton.diagram);
        let path = automaton.path(test).map(|state| diagram.states[state].as_str()).collect::<Vec<_>>().join(" -> ");
        let mut lines = self.export.opening(name, &path, &[], draft.now + self.export.binding.patience, log)?;
        if !draft.sends.is_empty() {
            lines.push("\ndevices:\n  model-inputs:\n    rules:".into());
            lines.extend(draft.sends.iter().map(|rule| format!("      {rule}")));
        }
        if !draft.steps.is_empty() {
            lines.push(format!("\nacceptance:\n  the steps of {name}:"));
            lines.extend(draft.steps.iter().map(|step| format!("    {step}")));
        }
        lines.push(format!("\nmonitors:\n  the outputs of {name}:\n    within: {}", self.export.binding.patience));
        let topics = |symbols: &'_ [Symbol]| -> IndexSet<String> {
            symbols.iter().filter_map(|symbol| symbol.topic()).map(literal).collect()
        };
        let watched = self.export.binding.watch.iter().map(|filter| literal(&filter.to_string()));
        let outputs: Vec<String> =
            topics(&automaton.outputs).into_iter().chain(watched).map(|topic| format!("{{sent: {topic}}}")).collect();
        lines.push(format!("    outputs: [{}]\n    machine:\n      rules:", outputs.join(", ")));
        lines.extend(topics(&automaton.inputs).iter().map(|topic| format!("        - received: {topic}")));
        lines.extend(draft.answers.iter().map(|rule| format!("        {rule}")));
        Ok(lines.join("\n") + "\n")
    }
}

impl TestDraft {
    fn catch_up(&mut self) {
        if std::mem::replace(&mut self.waited, self.now) < self.now {
            self.steps.push(format!("- wait_until: {}", self.now));
        }
    }
}
