//! The engine owns the queue and the order. Devices, faults and judges decide everything else.

mod boundary;
mod devices;
mod digest;
mod history;
mod latency;
mod queue;
pub(crate) mod readings;
#[cfg(test)]
mod tests;
mod tick;
mod transport;

use std::rc::Rc;

use smallvec::SmallVec;

use crate::judge::{
    Answer, Messages, Monitors, ObservationKind, Outcome, RequestId, TestAction, Tests, UNSEEN_ATTEMPTS, View,
};
use crate::lang::{Duration, Filter, Moment, Result, Time, Value};
use crate::mqtt::{
    Broker, ClientId, ClientInfo, ClientPacket, Event, EventKind, Message, Publication, Registry, RemoteBroker, Router,
    Transit,
};
use crate::network::{Fault, Faults, Link};
use crate::scenario::Scenario;
use devices::Devices;
use history::History;
use queue::{Queue, Task};
use tick::Tick;
use transport::Transport;

pub(crate) use boundary::{Caller, Input, ServiceEvent, SideEffect, WireEffect};
pub(crate) use transport::{MOST_OUTSIDE_CLIENTS, RESENT_WITHOUT_DUP};

/// The most messages that go through the router in one batch.
const MOST_TOGETHER: usize = 64;

/// Is told of every event, in order.
pub(crate) trait Observer {
    fn see(&mut self, event: &Event) -> Result<()>;

    /// A message has got past the faults on its way to the broker, whether or not anyone subscribes. This is no
    /// event, so no judge sees it and no trace keeps it.
    fn see_routed(&mut self, _at: Time, _sender: &ClientInfo, _message: &Message) -> Result<()> {
        Ok(())
    }

    /// The run's clock starts, with this calendar at time zero. Clients may have connected before.
    fn begin(&mut self, _origin: Moment) -> Result<()> {
        Ok(())
    }

    /// The run has paused, as it does at `stops_at` and whenever else it likes.
    fn look(&mut self, _run: &Run) {}

    /// When it will have seen enough, so that the run can be stopped.
    fn stops_at(&self) -> Time {
        Time::NEVER
    }
}

/// What has come from outside for one instant.
#[derive(Default)]
struct Incoming {
    inputs: Vec<Input>,
    /// Whether the user's broker has done something by itself.
    is_remote_active: bool,
}

/// One run of a scenario, taken an instant at a time.
pub(crate) struct Run<'s> {
    scenario: &'s Scenario,
    seed: u64,
    queue: Queue,
    registry: Registry<'s>,
    devices: Devices<'s>,
    transport: Transport<'s>,
    tests: Tests<'s>,
    monitors: Monitors<'s>,
    history: History,
    /// Known from the start, or once the logs and tests have finished.
    end: Option<Time>,
    /// Whether it has passed its own end, and goes on only for the sake of a judge with patience.
    is_in_overtime: bool,
    progress: Progress,
    /// Whether an instant is judged only at `conclude_instant`.
    holds_instants: bool,
    is_instant_open: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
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
        router: Box<dyn Router>,
    ) -> Result<Self> {
        let registry = Registry::new(&scenario.clients, Some(&*scenario.formats).filter(|formats| !formats.is_empty()));
        Ok(Self {
            devices: Devices::new(scenario, &registry.topics, seed, origin)?,
            transport: Transport::new(scenario, router, Faults::new(seed, faults)),
            queue: Queue::new(scenario.clients.len()),
            tests: Tests::new(&scenario.tests, seed, origin),
            monitors: Monitors::new(&scenario.monitors, &scenario.clients, &registry.topics, origin, View::Whole),
            history: History::new(scenario.roster.as_ref().map_or(0, |roster| roster.count)),
            end: scenario.duration.map(|duration| Time::ZERO + duration),
            is_in_overtime: false,
            progress: Progress::New,
            holds_instants: false,
            is_instant_open: false,
            registry,
            scenario,
            seed,
        })
    }

    /// Gives each client a connection of its own to the user's broker.
    pub(crate) fn use_remote(&mut self, remote: Box<dyn RemoteBroker + 's>) {
        self.transport.has_remote = true;
        self.transport.broker.stand_in_front_of(remote);
    }

    /// For a run of which only the verdicts are wanted.
    pub(crate) fn forgo_evidence(&mut self) {
        self.history.is_wanted = false;
    }

    /// Gives each received message the QoS and retain flag that it arrives with, whether or not the scenario reads them.
    pub(crate) fn show_flags(&mut self) {
        self.transport.shows_flags = true;
    }

    /// Makes each CONNECT and each subscription an event, whether or not a monitor looks at it.
    pub(crate) fn show_connections(&mut self) {
        self.transport.reports_attempts = true;
        self.transport.broker.reports_devices_subscriptions = true;
    }

    /// Makes each acknowledgement an event, whether or not a monitor looks at it.
    pub(crate) fn show_acknowledgements(&mut self) {
        self.transport.broker.reports_acknowledgements = true;
    }

    /// Leaves each instant open until `conclude_instant`, so that programs on the rig's clock can answer within it.
    pub(crate) fn hold_instants(&mut self) {
        self.holds_instants = true;
    }

    pub(crate) fn is_instant_open(&self) -> bool {
        self.is_instant_open
    }

    /// Keeps the calendar up with the programs' while the clock stands at zero.
    pub(crate) fn set_origin(&mut self, origin: Moment) {
        self.devices.set_origin(origin);
        self.monitors.set_origin(origin);
        self.tests.origin = origin;
    }

    /// The last instant that was run.
    pub(crate) fn now(&self) -> Time {
        self.queue.now()
    }

    /// When something next happens. `None` once the run is over.
    pub(crate) fn next_instant(&self) -> Option<Time> {
        match self.progress {
            Progress::New | Progress::Connected => Some(Time::ZERO),
            Progress::Going if self.is_instant_open => Some(self.now()),
            Progress::Going => {
                let planned = Time::earlier(self.faults().next_edge(), self.end);
                Time::earlier(Time::earlier(self.queue.next(), planned), self.next_deadline())
            }
            Progress::Over => None,
        }
    }

    /// When a judge next has something to decide.
    fn next_deadline(&self) -> Option<Time> {
        let of_judges = Time::earlier(self.monitors.next_deadline(), self.tests.next_wake());
        Time::earlier(of_judges, self.devices.contracts.next_deadline())
    }

    /// Runs the whole of the next instant.
    pub(crate) fn step(&mut self, observer: &mut dyn Observer) -> Result<()> {
        let Some(now) = self.next_instant() else { return Ok(()) };
        self.run_instant(now, Incoming::default(), observer)
    }

    /// Takes in what outside clients and services have done, and what others have published to the user's broker, at
    /// `at`. That may be no later than the next instant. Before the first, the clock stands at zero and the devices do
    /// not yet react.
    pub(crate) fn receive(&mut self, at: Time, inputs: Vec<Input>, observer: &mut dyn Observer) -> Result<()> {
        let incoming = Incoming { inputs, is_remote_active: self.transport.broker.poll()? };
        match self.progress {
            Progress::New | Progress::Connected => self.take_in(incoming, observer),
            Progress::Going if !incoming.inputs.is_empty() || incoming.is_remote_active => {
                self.run_instant(at.max(self.now()), incoming, observer)
            }
            _ => Ok(()),
        }
    }

    /// Takes in the answer to a `SideEffect::Ask`, at a time that `receive` would take.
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
        self.run_instant(at.max(self.now()), Incoming::default(), observer)
    }

    /// The rig's own process was stalled for a while, so the judges cannot be sure of deadlines in that time.
    pub(crate) fn note_stall(&mut self, from: Time, until: Time, observer: &mut dyn Observer) -> Result<()> {
        self.monitors.note_stall(from, until);
        self.tests.note_stall(from, until);
        self.devices.contracts.note_stall(from, until);
        let (_, mut tick) = self.parts(observer);
        tick.emit(tick.scenario.tester(), EventKind::Lagged { from, until })
    }

    /// A port has closed, and the rig cannot see who tries it.
    pub(crate) fn do_without_attempts(&mut self) {
        self.monitors.do_without(ObservationKind::Connecting, UNSEEN_ATTEMPTS);
        self.tests.do_without_attempts();
    }

    /// Outside programs cannot be timed more finely than this, so a shorter deadline cannot be failed.
    pub(crate) fn set_resolution(&mut self, resolution: Duration) {
        self.monitors.set_resolution(resolution);
        self.tests.set_resolution(resolution);
        self.devices.contracts.set_resolution(resolution);
        self.transport.outside.unacknowledged.resolution = resolution;
    }

    fn parts<'t>(&'t mut self, observer: &'t mut dyn Observer) -> (&'t mut Devices<'s>, Tick<'t, 's>) {
        let Self { scenario, queue, registry, devices, transport, tests, monitors, history, .. } = self;
        (devices, Tick { scenario, queue, registry, transport, tests, monitors, history, observer })
    }

    fn take_in(&mut self, incoming: Incoming, observer: &mut dyn Observer) -> Result<()> {
        let is_new = self.progress == Progress::New;
        if is_new {
            self.progress = Progress::Connected;
        }
        let (devices, tick) = &mut self.parts(observer);
        if is_new {
            tick.call_link(Link::prepare)?;
            devices.publish_retained(tick)?;
            run_tasks(devices, tick)?;
            devices.connect_all(tick)?;
        }
        if incoming.is_remote_active {
            tick.call_broker(Broker::take_external)?;
        }
        for input in incoming.inputs {
            // Anything but a message must find the messages before it already routed.
            if !matches!(input, Input::Packet(_, ClientPacket::Publish { .. } | ClientPacket::Ack(..))) {
                run_tasks(devices, tick)?;
            }
            tick.take_input(input)?;
        }
        run_tasks(devices, tick)
    }

    fn run_instant(&mut self, now: Time, incoming: Incoming, observer: &mut dyn Observer) -> Result<()> {
        if self.progress == Progress::New {
            self.take_in(Incoming::default(), observer)?;
        }
        self.queue.advance(now);
        let is_first = std::mem::replace(&mut self.progress, Progress::Going) == Progress::Connected;
        let (devices, tick) = &mut self.parts(observer);
        tick.apply_outages()?;
        while let Some((device, micros)) = tick.transport.skews.pop() {
            devices.skew(device, micros);
        }
        if is_first {
            devices.start(tick)?;
        }
        for (device, is_on) in std::mem::take(&mut tick.transport.power) {
            devices.set_power(device, is_on, tick)?;
        }
        self.take_in(incoming, observer)?;
        self.is_instant_open = true;
        while !self.holds_instants && self.conclude_instant(observer)? {}
        Ok(())
    }

    /// Takes the tests' next actions, or if they have none, closes the instant. False if it was closed already.
    pub(crate) fn conclude_instant(&mut self, observer: &mut dyn Observer) -> Result<bool> {
        if !self.is_instant_open {
            return Ok(false);
        }
        let (now, mut actions) = (self.now(), Vec::new());
        self.devices.advance_tests(&mut self.tests, now, &mut actions)?;
        if actions.is_empty() {
            self.is_instant_open = false;
            let (devices, mut tick) = self.parts(observer);
            devices.look_ahead(&mut tick)?;
            self.close(now);
            if self.progress == Progress::Over {
                self.devices.finish(now)?;
            }
            return Ok(true);
        }
        for action in actions {
            self.queue.push(now, Task::TestAction(Box::new(action)));
        }
        self.take_in(Incoming::default(), observer)?;
        Ok(true)
    }

    /// Judges what is due, at an instant that has no events left.
    fn close(&mut self, now: Time) {
        let patience = self.scenario.patience;
        if self.end.is_none() && self.devices.logs_are_finished() && self.tests.are_finished() {
            self.end = Some(now + self.scenario.longest_deadline().saturating_sub(patience));
        }
        self.monitors.close(now);
        self.devices.close(self.scenario, now);
        if self.end == Some(now) && !self.is_in_overtime {
            // Long enough for what is owed now, and then for what is asked of a system that has recovered.
            (self.end, self.is_in_overtime) = (Some(now + patience.times(2)), true);
        }
        if self.is_in_overtime && (self.end == Some(now) || self.next_deadline().is_none()) {
            self.monitors.finish(now);
            self.progress = Progress::Over;
        }
        let (history, clients) = (&mut self.history, self.registry.clients());
        self.monitors.explain(|finding| history.explain(finding, clients));
        self.devices.contracts.explain(|finding| history.explain(finding, clients));
        self.tests.explain(|finding| history.explain(finding, clients));
    }

    /// Sends a message as the tests' client, at `at` or else in the next instant.
    pub(crate) fn inject(&mut self, at: Time, mut body: Publication) {
        if !body.payload.bytes().is_empty()
            && let Some(format) = self.scenario.formats.of(&body.topic)
            && let Ok(encoded) = format.encode(body.payload.value())
        {
            body.payload = encoded;
        }
        self.queue
            .push(at.max(self.now() + Duration::from_micros(1)), Task::TestAction(Box::new(TestAction::Send(body))));
    }

    pub(crate) fn has_side_effects(&self) -> bool {
        !self.transport.side_effects.is_empty()
    }

    pub(crate) fn side_effects(&mut self) -> impl Iterator<Item = SideEffect> {
        self.transport.side_effects.drain(..)
    }

    pub(crate) fn monitors(&self) -> &Monitors<'s> {
        &self.monitors
    }

    pub(crate) fn faults(&self) -> &Faults {
        &self.transport.link.faults
    }

    pub(crate) fn faults_mut(&mut self) -> &mut Faults {
        &mut self.transport.link.faults
    }

    /// Those declared, then outside clients in the order they came.
    pub(crate) fn clients(&self) -> &[Rc<ClientInfo>] {
        self.registry.clients()
    }

    pub(crate) fn is_connected(&self, client: ClientId) -> bool {
        self.transport.is_connected(client)
    }

    /// Those of a service that are open.
    pub(crate) fn connections_of(&self, service: ClientId) -> impl Iterator<Item = ClientId> {
        let own = self.clients().iter().filter(move |client| client.role.service() == Some(service));
        own.map(|client| client.id).filter(|client| self.is_connected(*client))
    }

    /// Whether a service has subscribed to all of `filters`, between its connections.
    pub(crate) fn has_subscribed(&self, service: ClientId, filters: &[Filter]) -> bool {
        let broker = &self.transport.broker;
        filters.iter().all(|filter| self.connections_of(service).any(|client| broker.is_subscribed(client, filter)))
    }

    /// A device's state, if it has states, and the values that it shows.
    pub(crate) fn device(&self, id: ClientId) -> (Option<&'s str>, &[Value]) {
        (self.devices.state(id), &self.devices.screens()[id.0])
    }

    /// As things stand. It is final once the run is over.
    pub(crate) fn outcome(&self) -> Outcome {
        let complete = self.progress == Progress::Over;
        let mut warnings = self.scenario.warnings.clone();
        warnings.extend(self.devices.warnings());
        warnings.extend(self.transport.broker.warnings());
        if complete {
            warnings.extend(self.monitors.misspellings());
        }
        // Where no outside client can join, loading has warned of unknown names already.
        if complete && self.scenario.is_open() {
            warnings.extend(self.monitors.unknown_clients());
            warnings.extend(self.transport.outside.unacknowledged.warnings(self.now()));
        }
        Outcome {
            scenario: self.scenario.name.clone(),
            file: self.scenario.file.clone(),
            seed: self.seed,
            simulated: self.now(),
            complete,
            messages: Messages { sent: self.registry.sent(), ..self.transport.counts },
            acceptance: self.tests.judgements(complete.then_some(self.now())),
            monitors: self.monitors.judgements(),
            members: self.monitors.members(),
            contracts: self.devices.contracts.judgements(),
            case: self.scenario.case.clone(),
            shown: self.devices.shown(self.scenario),
            faults: self.faults().all().map(|(fault, hits)| (fault.to_string(), hits)).collect(),
            latency: self.transport.latencies.summary(),
            warnings,
            ..Outcome::default()
        }
    }
}

/// Performs this instant's tasks until there are none left. Before each, the devices react to what has reached them.
fn run_tasks(devices: &mut Devices, tick: &mut Tick) -> Result<()> {
    loop {
        if !tick.transport.arrivals.is_empty() {
            devices.take_arrivals(tick)?;
        }
        let Some(task) = tick.queue.pop_if(|_| true) else {
            if tick.transport.has_remote && tick.settle_broker(devices.has_started)? {
                continue;
            }
            return Ok(());
        };
        match task {
            Task::DeviceTimer(device, presence, alarm) => devices.ring(device, presence, alarm, tick)?,
            Task::ClientTimer(device, epoch) => tick.call_client(device, |client, out| client.ring(epoch, out))?,
            Task::Flow(task) => devices.flow(task, tick)?,
            Task::LinkTimer(timer) => tick.ring_link(timer)?,
            Task::BrokerTimer(timer) => tick.call_broker(|broker, cx| broker.ring(timer, cx))?,
            Task::Route { message, is_original } if tick.transport.broker.routes_plainly() => {
                tick.route_plainly(&message, is_original)?;
            }
            Task::Route { message, is_original } => route_batch(message, is_original, tick)?,
            Task::Deliver(client, delivery) => tick.deliver(client, delivery)?,
            Task::Request(exchange) => devices.serve(*exchange, tick)?,
            Task::Answer(exchange, response) => tick.answer(*exchange, response)?,
            Task::TestAction(action) => match *action {
                TestAction::Change(change) => devices.change(&change, tick)?,
                TestAction::Ask(request_id, question) => {
                    tick.transport.side_effects.push(SideEffect::Ask(request_id, question))
                }
                TestAction::Act(device, action, input, is_alone) => {
                    devices.act(device, &action, &input, is_alone, tick)?
                }
                // A test's message needs no connection.
                TestAction::Send(body) => {
                    let client = tick.scenario.tester();
                    let message = tick.send(client, body, None)?;
                    tick.carry(Transit::Inbound { client, message, is_original: true })?;
                }
            },
        }
    }
}

/// Routes a message, together with those that wait right behind it.
#[inline(never)]
fn route_batch(first: Rc<Message>, is_original: bool, tick: &mut Tick) -> Result<()> {
    let mut messages: SmallVec<[_; MOST_TOGETHER]> = SmallVec::new();
    let mut are_originals = [is_original; MOST_TOGETHER];
    messages.push(first);
    while messages.len() < MOST_TOGETHER
        && let Some(Task::Route { message, is_original }) = tick.queue.pop_if(|task| matches!(task, Task::Route { .. }))
    {
        are_originals[messages.len()] = is_original;
        messages.push(message);
    }
    let mut copies = tick.transport.broker.carry(&messages)?.into_iter();
    for (message, is_original) in messages.iter().zip(are_originals) {
        tick.observer.see_routed(tick.queue.now(), tick.registry.client(message.sender), message)?;
        tick.call_broker(|broker, cx| broker.route(message, is_original, copies.next(), cx))?;
    }
    Ok(())
}
