//! All that the panes may know, taken once for each frame.

use std::net::SocketAddr;
use std::rc::Rc;

use smol_str::SmolStr;

use super::feed::Feed;
use super::player::Player;
use crate::campaign::Campaign;
use crate::engine::readings::{DEVICES_FOLLOWED, Readings};
use crate::judge::{Judgement, Outcome};
use crate::lang::{Time, Value};
use crate::live::Speed;
use crate::mqtt::{ClientId, ClientInfo, Role};
use crate::scenario::Scenario;

/// The state of the run for one frame.
pub(super) struct Snapshot<'p> {
    pub(super) campaign: &'p Campaign,
    pub(super) scenario: &'p Scenario,
    pub(super) earlier: &'p [Outcome],
    pub(super) outcome: Outcome,
    /// Where there are members, the one that is shown, and the monitors that it has failed.
    pub(super) member: Option<usize>,
    pub(super) member_failures: Vec<Judgement>,
    pub(super) feed: &'p Feed,
    pub(super) readings: Option<&'p Readings>,
    pub(super) clients: &'p [Rc<ClientInfo>],
    /// Where a person's own clients can connect.
    pub(super) address: Option<SocketAddr>,
    pub(super) has_begun: bool,
    pub(super) clock: Time,
    /// Where the run should end, and never before `clock`.
    pub(super) horizon: Time,
    pub(super) speed: Speed,
    /// Whether its services go by the wall's clock.
    pub(super) is_on_wall: bool,
    pub(super) is_paused: bool,
    pub(super) is_finished: bool,
    /// Each live fault, with its hits.
    pub(super) faults: Vec<(String, u64)>,
    /// The first of each kind, then the second of each, and so on; then outside clients.
    pub(super) devices: Vec<DeviceView<'p>>,
}

/// A line of the devices pane.
pub(super) struct DeviceView<'p> {
    pub(super) id: ClientId,
    pub(super) is_connected: bool,
    pub(super) state: Option<&'p str>,
    pub(super) shown: Vec<(&'p SmolStr, &'p Value)>,
}

impl<'p> Snapshot<'p> {
    pub(super) fn of(player: &'p Player) -> Self {
        let runner = &player.runner;
        let (scenario, clock) = (runner.scenario, runner.pacer.clock());
        let outcome = runner.outcome();
        let member = player.shown_member(outcome.members.as_ref().map_or(&[], |members| &members.failing));
        let view = |fleet: &'p crate::scenario::Fleet, position: usize| {
            let mut id = ClientId(fleet.devices.clone().nth(position)?);
            if let Some((roster, member)) = scenario.roster.as_ref().zip(member) {
                if roster.owner_of_device(id).is_some_and(|owner| owner != 0) {
                    return None;
                }
                id = roster.counterpart(id, member);
            }
            let (state, values) = player.runner.run.device(id);
            Some(DeviceView {
                id,
                state,
                is_connected: runner.run.is_connected(id)
                    || !runner.pacer.has_begun()
                    || runner.scenario.never_connects(id),
                shown: fleet.machine.shows.iter().map(|(name, _)| name).zip(values).collect(),
            })
        };
        let devices = (0..DEVICES_FOLLOWED)
            .flat_map(|position| scenario.fleets.iter().filter_map(move |fleet| view(fleet, position)));
        let outsider = |id, kind, is_connected| DeviceView { id, is_connected, state: Some(kind), shown: Vec::new() };
        let run = &runner.run;
        let is_online = |service| run.connections_of(service).next().is_some();
        let services = scenario.services.iter().map(|own| outsider(own.id, "service", is_online(own.id)));
        let guests = run.clients().iter().rev().filter(|own| own.role == Role::Guest && run.is_connected(own.id));
        let guests = guests.take(DEVICES_FOLLOWED).map(|guest| outsider(guest.id, "connected", true));
        let ends_here = outcome.complete || scenario.is_bare_broker();
        Self {
            campaign: player.campaign,
            scenario,
            earlier: &player.earlier,
            member,
            member_failures: member.map(|member| runner.run.monitors().failures_of(member)).unwrap_or_default(),
            feed: &player.feed,
            readings: runner.readings(),
            clients: runner.run.clients(),
            address: runner.pacer.address(),
            has_begun: runner.pacer.has_begun() || !scenario.is_live(),
            clock,
            horizon: if ends_here { clock } else { clock.max(Time::ZERO + scenario.expected_length()) },
            speed: runner.pacer.speed(),
            is_on_wall: runner.pacer.is_on_wall() && !scenario.is_bare_broker(),
            is_paused: player.is_paused,
            is_finished: player.is_finished(),
            faults: player.live_faults().iter().map(|(_, fault, hits)| (fault.to_string(), *hits)).collect(),
            devices: devices.chain(services).chain(guests).collect(),
            outcome,
        }
    }

    /// The `number`th scenario's outcome so far, if it has begun.
    pub(super) fn outcome_of(&self, number: usize) -> Option<&Outcome> {
        self.earlier.get(number).or((number == self.earlier.len()).then_some(&self.outcome))
    }

    pub(super) fn is_suite(&self) -> bool {
        self.campaign.scenarios.len() > 1
    }
}
