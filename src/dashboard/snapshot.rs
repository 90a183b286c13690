//! All that the panes may know, taken once for each frame.

use smol_str::SmolStr;

use super::feed::{DEVICES_FOLLOWED, Feed};
use super::player::Player;
use crate::campaign::Campaign;
use crate::engine::Speed;
use crate::outcome::Outcome;
use crate::scenario::Scenario;
use crate::time::Time;
use crate::trace::ClientId;
use crate::value::Value;

pub(super) struct Snapshot<'p> {
    pub(super) campaign: &'p Campaign,
    pub(super) scenario: &'p Scenario,
    pub(super) earlier: &'p [Outcome],
    pub(super) outcome: Outcome,
    pub(super) feed: &'p Feed,
    pub(super) clock: Time,
    /// Where the run should end, and never before `clock`.
    pub(super) horizon: Time,
    pub(super) speed: Speed,
    pub(super) is_paused: bool,
    pub(super) is_finished: bool,
    /// Each live fault, with its hits.
    pub(super) faults: Vec<(String, u64)>,
    /// The first of each kind, then the second of each, and so on.
    pub(super) devices: Vec<DeviceView<'p>>,
}

pub(super) struct DeviceView<'p> {
    pub(super) id: ClientId,
    pub(super) state: Option<&'p str>,
    pub(super) shown: Vec<(&'p SmolStr, &'p Value)>,
}

impl<'p> Snapshot<'p> {
    pub(super) fn of(player: &'p Player) -> Self {
        let scenario = player.session.scenario;
        let view = |fleet: &'p crate::scenario::Fleet, position: usize| {
            let id = ClientId(fleet.devices.clone().nth(position)?);
            let (state, values) = player.session.run.device(id);
            Some(DeviceView {
                id,
                state,
                shown: fleet.machine.shows.iter().map(|(name, _)| name).zip(values).collect(),
            })
        };
        let outcome = player.session.outcome();
        Self {
            campaign: player.campaign,
            scenario,
            earlier: &player.earlier,
            feed: &player.feed,
            clock: player.clock,
            horizon: if outcome.complete {
                player.clock
            } else {
                player.clock.max(Time::ZERO + scenario.expected_length())
            },
            speed: player.speed(),
            is_paused: player.is_paused,
            is_finished: player.is_finished(),
            faults: player.live_faults().iter().map(|(_, fault, hits)| (fault.to_string(), *hits)).collect(),
            devices: (0..DEVICES_FOLLOWED)
                .flat_map(|position| scenario.fleets.iter().filter_map(move |fleet| view(fleet, position)))
                .collect(),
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
