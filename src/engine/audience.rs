//! Those who are told of each event, and the clients that events are about.

use std::rc::Rc;

use smol_str::SmolStr;

use super::Observer;
use super::agenda::Agenda;
use super::history::History;
use crate::judge::{Monitors, View};
use crate::lang::{Moment, Result, Time};
use crate::mqtt::{ClientId, ClientInfo, Event, EventKind, Role};
use crate::scenario::Scenario;

pub(super) struct Audience<'s> {
    pub(super) scenario: &'s Scenario,
    pub(super) clients: Vec<Rc<ClientInfo>>,
    pub(super) monitors: Monitors<'s>,
    pub(super) history: History,
}

/// What the parts of the engine need in order to act at one instant.
pub(super) struct Turn<'t, 's> {
    pub(super) agenda: &'t mut Agenda,
    pub(super) audience: &'t mut Audience<'s>,
    pub(super) observer: &'t mut dyn Observer,
}

impl<'s> Audience<'s> {
    pub(super) fn new(scenario: &'s Scenario, origin: Moment) -> Self {
        let clients = scenario.clients.iter().cloned().map(Rc::new).collect();
        Self {
            scenario,
            clients,
            monitors: Monitors::new(&scenario.monitors, origin, View::Whole),
            history: History::new(scenario.roster.as_ref().map_or(0, |roster| roster.count)),
        }
    }

    /// Adds an outside client. One that came by a service's port is of that service's kind.
    pub(super) fn admit(&mut self, name: &SmolStr, service: Option<ClientId>) -> Rc<ClientInfo> {
        let kind = service.map_or(name, |service| &self.clients[service.0].kind).clone();
        let client = Rc::new(ClientInfo {
            id: ClientId(self.clients.len()),
            name: name.clone(),
            kind,
            role: service.map_or(Role::Guest, Role::Service),
        });
        self.clients.push(client.clone());
        client
    }
}

impl Turn<'_, '_> {
    pub(super) fn now(&self) -> Time {
        self.agenda.now()
    }

    pub(super) fn client(&self, id: ClientId) -> Rc<ClientInfo> {
        self.audience.clients[id.0].clone()
    }

    /// Whether what this client receives goes into the run's totals. A guest only looks in, unless guests are all there is.
    pub(super) fn counts(&self, id: ClientId) -> bool {
        self.audience.clients[id.0].role != Role::Guest || self.audience.scenario.is_bare_broker()
    }

    pub(super) fn tell(&mut self, client: ClientId, kind: EventKind) -> Result<()> {
        let Audience { clients, monitors, history, .. } = &mut *self.audience;
        let event = Event { at: self.agenda.now(), client: &clients[client.0], kind };
        monitors.see_event(&event);
        history.note(&event);
        self.observer.see(&event)
    }
}
