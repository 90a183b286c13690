//! The engine owns the queue and the order. Devices, faults and judges decide everything else.

mod agenda;
mod audience;
mod bus;
mod history;
mod hub;
mod latency;
pub(crate) mod packet;
pub(crate) mod readings;
mod stage;

use std::rc::Rc;

use smallvec::SmallVec;

use crate::device::Stimulus;
use crate::judge::outcome::Outcome;
use crate::judge::{Answer, RequestId, TestAction, Tests};
use crate::lang::{Duration, Filter, Moment, Result, Time, Value};
use crate::mqtt::{ClientId, ClientInfo, Event, EventKind, Publication};
use crate::network::{Fault, Faults};
use crate::scenario::Scenario;
use agenda::{Agenda, Task};
use audience::{Audience, Turn};
use hub::Hub;
use packet::{LineId, Order, Up};
use stage::Stage;

pub(crate) use bus::{Bus, Memory};
pub(crate) use hub::MOST_OUTSIDERS;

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
    hub: Hub<'s>,
    tests: Tests<'s>,
    audience: Audience<'s>,
    /// Known from the start, or once the logs and tests have finished.
    end: Option<Time>,
    progress: Progress,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Progress {
    New,
    /// The devices are connected, and the clock has not started.
    Connected,
    Going,
    Over,
}

impl<'s> Run<'s> {
    /// `origin` is the calendar at time zero.
    pub(crate) fn new(
        scenario: &'s Scenario,
        seed: u64,
        origin: Moment,
        faults: Vec<Fault>,
        bus: Box<dyn Bus>,
    ) -> Result<Self> {
        Ok(Self {
            stage: Stage::new(scenario, seed, origin)?,
            hub: Hub::new(scenario, bus, Faults::new(seed, faults)),
            agenda: Agenda::new(scenario.clients.len()),
            tests: Tests::new(&scenario.tests, seed, origin),
            audience: Audience::new(scenario, origin),
            end: scenario.duration.map(|duration| Time::ZERO + duration),
            progress: Progress::New,
            scenario,
            seed,
        })
    }

    /// For a run of which only the verdicts are wanted.
    pub(crate) fn forgo_evidence(&mut self) {
        self.audience.history.is_wanted = false;
    }

    /// Tells of each message with the QoS and retain flag that it arrives with, whether or not the scenario asks.
    pub(crate) fn telling_terms(mut self, is_wanted: bool) -> Self {
        self.hub.tells_terms |= is_wanted;
        self
    }

    /// Keeps the calendar up with the wall's while the clock stands at zero.
    pub(crate) fn set_origin(&mut self, origin: Moment) {
        self.stage.set_origin(origin);
        self.audience.monitors.set_origin(origin);
        self.tests.origin = origin;
    }

    /// The last instant that was run.
    pub(crate) fn now(&self) -> Time {
        self.agenda.now()
    }

    /// When something next happens. `None` once the run is over.
    pub(crate) fn next_instant(&self) -> Option<Time> {
        let judges =
            [self.audience.monitors.next_deadline(), self.tests.next_wake(), self.stage.contracts.next_deadline()];
        match self.progress {
            Progress::New | Progress::Connected => Some(Time::ZERO),
            Progress::Going => {
                [self.agenda.next(), self.hub.faults.next_edge(), self.end].into_iter().chain(judges).flatten().min()
            }
            Progress::Over => None,
        }
    }

    /// Runs the whole of the next instant.
    pub(crate) fn step(&mut self, observer: &mut dyn Observer) -> Result<()> {
        self.next_instant().map_or(Ok(()), |now| self.run_instant(now, Vec::new(), Vec::new(), observer))
    }

    /// Takes in outside clients' packets, and what the bus has overheard, at `at`. That may be no later than
    /// the next instant. Before the first, the clock stands at zero and the devices do not yet react.
    pub(crate) fn hear(&mut self, at: Time, packets: Vec<(LineId, Up)>, observer: &mut dyn Observer) -> Result<()> {
        let overheard = self.hub.bus().overheard()?;
        match self.progress {
            Progress::New | Progress::Connected => self.take_in(packets, overheard, observer),
            Progress::Going if !packets.is_empty() || !overheard.is_empty() => {
                self.run_instant(at.max(self.now()), packets, overheard, observer)
            }
            _ => Ok(()),
        }
    }

    /// Takes in the answer to an `Order::Ask`, on the same terms as `hear`.
    pub(crate) fn answer(
        &mut self,
        at: Time,
        request_id: RequestId,
        answer: Answer,
        observer: &mut dyn Observer,
    ) -> Result<()> {
        if self.progress != Progress::Going {
            return Ok(());
        }
        self.tests.hear(request_id, answer);
        self.run_instant(at.max(self.now()), Vec::new(), Vec::new(), observer)
    }

    /// The rig was not attending for a while, so the judges cannot vouch for deadlines in that time.
    pub(crate) fn note_stall(&mut self, from: Time, until: Time, observer: &mut dyn Observer) -> Result<()> {
        self.audience.monitors.note_stall(from, until);
        self.tests.note_stall(from, until);
        self.stage.contracts.note_stall(from, until);
        Turn { agenda: &mut self.agenda, audience: &mut self.audience, observer }
            .tell(self.scenario.tester(), EventKind::Lagged { from, until })
    }

    fn take_in(
        &mut self,
        packets: Vec<(LineId, Up)>,
        overheard: Vec<Publication>,
        observer: &mut dyn Observer,
    ) -> Result<()> {
        let Self { agenda, audience, stage, hub, .. } = self;
        let turn = &mut Turn { agenda, audience, observer };
        if self.progress == Progress::New {
            self.progress = Progress::Connected;
            stage.lay_retained(hub, turn)?;
            settle(stage, hub, turn)?;
            stage.connect(hub, turn)?;
        }
        overheard.into_iter().try_for_each(|body| hub.overhear(body, turn))?;
        for (line, up) in packets {
            // Anything but a message must find the messages before it already routed.
            if !matches!(up, Up::Publish { .. } | Up::Ack(..)) {
                settle(stage, hub, turn)?;
            }
            hub.hear(line, up, turn)?;
        }
        settle(stage, hub, turn)
    }

    fn run_instant(
        &mut self,
        now: Time,
        packets: Vec<(LineId, Up)>,
        overheard: Vec<Publication>,
        observer: &mut dyn Observer,
    ) -> Result<()> {
        if self.progress == Progress::New {
            self.take_in(Vec::new(), Vec::new(), observer)?;
        }
        self.agenda.advance(now);
        let Self { agenda, audience, stage, hub, .. } = self;
        let turn = &mut Turn { agenda, audience, observer };
        hub.apply_outages(turn)?;
        if self.progress == Progress::Connected {
            self.progress = Progress::Going;
            stage.start(hub, turn)?;
        }
        self.take_in(packets, overheard, observer)?;
        let mut deeds = Vec::new();
        loop {
            self.tests.advance(now, self.stage.screens(), self.stage.revision(), &mut deeds)?;
            if deeds.is_empty() {
                self.close(now);
                return Ok(());
            }
            for deed in deeds.drain(..) {
                self.agenda.push(now, Task::TestAction(Box::new(deed)));
            }
            self.take_in(Vec::new(), Vec::new(), observer)?;
        }
    }

    fn close(&mut self, now: Time) {
        if self.end.is_none() && self.stage.logs_are_finished() && self.tests.are_finished() {
            self.end = Some(now + self.scenario.longest_deadline());
        }
        let Audience { monitors, history, clients, .. } = &mut self.audience;
        monitors.close(now);
        self.stage.close(self.scenario, now);
        if self.end == Some(now) {
            monitors.finish(now);
            self.progress = Progress::Over;
        }
        monitors.explain(|finding| history.explain(finding, clients));
        self.stage.contracts.explain(|finding| history.explain(finding, clients));
        self.tests.explain(|finding| history.explain(finding, clients));
    }

    /// Sends a message as the tests' client, at `at` or else in the next instant.
    pub(crate) fn inject(&mut self, at: Time, mut body: Publication) {
        let format = self.scenario.formats.of(&body.topic).filter(|_| !body.payload.bytes().is_empty());
        body.payload = format.and_then(|format| format.encode(body.payload.value()).ok()).unwrap_or(body.payload);
        self.agenda
            .push(at.max(self.now() + Duration::from_micros(1)), Task::TestAction(Box::new(TestAction::Send(body))));
    }

    /// What the engine wants done outside it.
    pub(crate) fn orders(&mut self) -> impl Iterator<Item = Order> {
        self.hub.orders.drain(..)
    }

    pub(crate) fn monitors(&self) -> &crate::judge::Monitors<'s> {
        &self.audience.monitors
    }

    pub(crate) fn faults(&self) -> &Faults {
        &self.hub.faults
    }

    pub(crate) fn faults_mut(&mut self) -> &mut Faults {
        &mut self.hub.faults
    }

    /// Those declared, then outside clients in the order they came.
    pub(crate) fn clients(&self) -> &[Rc<ClientInfo>] {
        &self.audience.clients
    }

    pub(crate) fn is_connected(&self, client: ClientId) -> bool {
        self.hub.is_connected(self.hub.carrier(client))
    }

    /// Whether a service is connected and, between its connections, has subscribed to all of `filters`.
    pub(crate) fn is_ready(&self, service: ClientId, filters: &[Filter]) -> bool {
        let own = || {
            self.clients()
                .iter()
                .filter(|client| client.role.service() == Some(service) && self.is_connected(client.id))
        };
        own().next().is_some()
            && filters.iter().all(|filter| own().any(|client| self.hub.is_subscribed(client.id, filter)))
    }

    /// A device's state, if it has states, and the values that it shows.
    pub(crate) fn device(&self, id: ClientId) -> (Option<&'s str>, &[Value]) {
        (self.stage.state(id), &self.stage.screens()[id.0])
    }

    /// As things stand. It is final once the run is over.
    pub(crate) fn outcome(&self) -> Outcome {
        let complete = self.progress == Progress::Over;
        Outcome {
            scenario: self.scenario.name.clone(),
            file: self.scenario.file.clone(),
            seed: self.seed,
            simulated: self.now(),
            complete,
            messages: self.hub.counts,
            acceptance: self.tests.judgements(complete.then_some(self.now())),
            monitors: self.audience.monitors.judgements(),
            members: self.audience.monitors.members(),
            contracts: self.stage.contracts.judgements(),
            case: self.scenario.case.clone(),
            shown: self.stage.shown(self.scenario),
            faults: self.faults().all().map(|(fault, hits)| (fault.to_string(), hits)).collect(),
            latency: self.hub.latency.summary(),
            warnings: self.scenario.warnings.iter().cloned().chain(self.stage.warnings()).collect(),
            ..Outcome::default()
        }
    }
}

/// Performs this instant's tasks until there are none left.
fn settle<'s>(stage: &mut Stage<'s>, hub: &mut Hub<'s>, turn: &mut Turn<'_, 's>) -> Result<()> {
    const MOST_TOGETHER: usize = 64;
    loop {
        stage.take_arrivals(hub, turn)?;
        let Some(task) = turn.agenda.pop_if(|_| true) else { return Ok(()) };
        match task {
            Task::Wake(device, life, alarm) => stage.ring(device, life, alarm, hub, turn)?,
            Task::TestAction(deed) => match *deed {
                TestAction::Change(change) => stage.change(&change, hub, turn)?,
                TestAction::Send(body) => hub.inject(turn.audience.scenario.tester(), body, turn)?,
                TestAction::Ask(request_id, question) => hub.orders.push(Order::Ask(request_id, question)),
                TestAction::Act(device, action, _, is_alone) if !stage.is_present(device) => {
                    if is_alone {
                        let message = format!("at {}, {} is absent", turn.now(), turn.client(device).name);
                        return Err(action.place.error(message).help("switch it on first, with `add:`"));
                    }
                }
                TestAction::Act(device, action, input, _) => {
                    turn.tell(device, EventKind::Acted(&action))?;
                    stage.react(device, Stimulus::Action(&action, &input), None, hub, turn)?;
                }
            },
            Task::Publish { message, original } => {
                let (mut messages, mut originals) =
                    (SmallVec::<[_; MOST_TOGETHER]>::new(), SmallVec::<[_; MOST_TOGETHER]>::new());
                let mut next = Some(Task::Publish { message, original });
                while let Some(Task::Publish { message, original }) = next {
                    messages.push(message);
                    originals.push(original);
                    next = turn
                        .agenda
                        .pop_if(|task| matches!(task, Task::Publish { .. }) && messages.len() < MOST_TOGETHER);
                }
                hub.publish(&messages, &originals, turn)?;
            }
            Task::Deliver(client, delivery) => hub.offer(client, delivery, turn)?,
            Task::Release(ticket) => hub.release(ticket, turn),
            Task::Timer(client, timer, epoch) => hub.ring(client, timer, epoch, turn)?,
        }
    }
}
