//! The engine owns the queue and the order. Devices, faults and judges decide everything else.

mod agenda;
mod bus;
mod clock;
mod history;
mod latency;
mod network;
mod stage;

use crate::device::Stimulus;
use crate::diagnostic::Result;
use crate::fault::{Fault, Faults};
use crate::judge::{Deed, Monitors, Seen, Tests, View};
use crate::outcome::Outcome;
use crate::scenario::Scenario;
use crate::time::Time;
use crate::trace::{ClientId, End, Event, What};
use agenda::{Agenda, Task};
use history::History;
use network::Network;
use stage::Stage;

pub(crate) use bus::{Bus, Memory};
pub(crate) use clock::{Pace, Speed};

/// Is told of every event, in order.
pub(crate) trait Observer {
    fn see(&mut self, event: &Event) -> Result<()>;
}

/// One run of a scenario, taken an instant at a time.
pub(crate) struct Run<'s> {
    scenario: &'s Scenario,
    seed: u64,
    agenda: Agenda,
    stage: Stage<'s>,
    network: Network,
    tests: Tests<'s>,
    audience: Audience<'s>,
    /// Known from the start, or once the logs and tests have finished.
    end: Option<Time>,
    progress: Progress,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Progress {
    Ready,
    Going,
    Over,
}

/// Those within the engine who are told of events.
struct Audience<'s> {
    scenario: &'s Scenario,
    monitors: Monitors<'s>,
    history: History,
}

/// What the parts of the engine need in order to act at one instant.
struct Turn<'t, 's> {
    agenda: &'t mut Agenda,
    audience: &'t mut Audience<'s>,
    observer: &'t mut dyn Observer,
}

impl<'s> Turn<'_, 's> {
    fn now(&self) -> Time {
        self.agenda.now()
    }

    fn client(&self, id: ClientId) -> &'s crate::trace::Client {
        &self.audience.scenario.clients[id.0]
    }

    fn tell(&mut self, client: ClientId, what: What) -> Result<()> {
        let event = Event { at: self.now(), client: self.client(client), what };
        if let What::Message(end, message) = what {
            self.audience.monitors.see(Seen { at: event.at, end, client: Some(event.client), message });
        }
        self.audience.history.note(&event);
        self.observer.see(&event)
    }
}

impl<'s> Run<'s> {
    pub(crate) fn new(scenario: &'s Scenario, seed: u64, faults: Vec<Fault>, mut bus: Box<dyn Bus>) -> Result<Self> {
        let origin = scenario.origin();
        Ok(Self {
            stage: Stage::new(scenario, seed, &mut *bus)?,
            network: Network::new(scenario, bus, Faults::new(seed, faults)),
            agenda: Agenda::new(scenario.clients.len()),
            tests: Tests::new(&scenario.tests, seed, origin),
            audience: Audience {
                scenario,
                monitors: Monitors::new(&scenario.monitors, origin, View::Whole),
                history: History::default(),
            },
            end: scenario.duration.map(|duration| Time::ZERO + duration),
            progress: Progress::Ready,
            scenario,
            seed,
        })
    }

    /// The last instant that was run.
    pub(crate) fn now(&self) -> Time {
        self.agenda.now()
    }

    /// When something next happens. `None` once the run is over.
    pub(crate) fn next_instant(&self) -> Option<Time> {
        match self.progress {
            Progress::Ready => Some(Time::ZERO),
            Progress::Going => {
                [self.agenda.next(), self.audience.monitors.next_deadline(), self.tests.next_wake(), self.end]
                    .into_iter()
                    .flatten()
                    .min()
            }
            Progress::Over => None,
        }
    }

    /// Runs the whole of the next instant.
    pub(crate) fn step(&mut self, observer: &mut dyn Observer) -> Result<()> {
        let Some(now) = self.next_instant() else { return Ok(()) };
        self.agenda.advance(now);
        let turn = &mut Turn { agenda: &mut self.agenda, audience: &mut self.audience, observer };
        if self.progress == Progress::Ready {
            self.progress = Progress::Going;
            self.stage.start(&mut self.network, turn)?;
        }
        let mut deeds = Vec::new();
        loop {
            while let Some(task) = turn.agenda.pop() {
                perform(task, &mut self.stage, &mut self.network, turn)?;
            }
            self.tests.advance(now, self.stage.screens(), self.stage.revision(), &mut deeds)?;
            if deeds.is_empty() {
                break;
            }
            for deed in deeds.drain(..) {
                match deed {
                    Deed::Send(body) => self.network.send(self.scenario.tester(), body, None, turn)?,
                    Deed::Act(device, action, input) => {
                        turn.agenda.push(now, Task::Act(Box::new((device, action, input))))
                    }
                }
            }
        }
        self.close(now);
        Ok(())
    }

    fn close(&mut self, now: Time) {
        if self.end.is_none() && self.stage.logs_are_finished() && self.tests.are_finished() {
            self.end = Some(now + self.scenario.longest_deadline());
        }
        let Audience { monitors, history, .. } = &mut self.audience;
        monitors.close(now);
        if self.end == Some(now) {
            monitors.finish(now);
            self.progress = Progress::Over;
        }
        monitors.explain(|finding| history.explain(finding, &self.scenario.clients));
        self.tests.explain(|finding| history.explain(finding, &self.scenario.clients));
    }

    /// Sends a message as the tests' client. It goes out in the next instant that is run, at `at`.
    pub(crate) fn inject(&mut self, at: Time, body: crate::trace::Publication) {
        self.agenda.push(at.max(self.now() + crate::time::Duration::from_micros(1)), Task::Inject(Box::new(body)));
    }

    pub(crate) fn faults(&self) -> &Faults {
        &self.network.faults
    }

    pub(crate) fn faults_mut(&mut self) -> &mut Faults {
        &mut self.network.faults
    }

    /// A device's state, if it has states, and the values that it shows.
    pub(crate) fn device(&self, id: ClientId) -> (Option<&'s str>, &[crate::value::Value]) {
        (self.stage.state(id), &self.stage.screens()[id.0])
    }

    /// As things stand. It is final once the run is over.
    pub(crate) fn outcome(&self) -> Outcome {
        let complete = self.progress == Progress::Over;
        let faults = &self.network.faults;
        Outcome {
            scenario: self.scenario.name.clone(),
            file: self.scenario.file.clone(),
            recording: None,
            seed: self.seed,
            simulated: self.now(),
            complete,
            messages: self.network.counts,
            acceptance: self.tests.judgements(complete.then_some(self.now())),
            monitors: self.audience.monitors.judgements(),
            shown: self.stage.shown(self.scenario),
            faults: faults.all().map(|(fault, hits)| (fault.to_string(), hits)).collect(),
            latency: self.network.latency.summary(),
            warnings: self.scenario.warnings.iter().cloned().chain(self.stage.warnings()).collect(),
            again: String::new(),
        }
    }
}

fn perform<'s>(task: Task, stage: &mut Stage<'s>, network: &mut Network, turn: &mut Turn<'_, 's>) -> Result<()> {
    match task {
        Task::Wake(device, alarm) => stage.react(device, Stimulus::Alarm(alarm), None, network, turn),
        Task::Act(deed) => {
            let (device, action, input) = *deed;
            turn.tell(device, What::Acted(&action))?;
            stage.react(device, Stimulus::Action(&action, &input), None, network, turn)
        }
        Task::Publish { message, original } => network.route(message, original, turn),
        Task::Deliver(device, message) => {
            network.count_receipt(device, &message, turn.now());
            turn.tell(device, What::Message(End::Received, &message))?;
            stage.react(device, Stimulus::Message(&message.body), Some(message.chain), network, turn)
        }
        Task::Inject(body) => network.send(turn.audience.scenario.tester(), *body, None, turn),
        Task::Release(ticket) => {
            network.release(ticket, turn);
            Ok(())
        }
    }
}
