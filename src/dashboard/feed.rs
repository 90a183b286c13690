//! The latest messages, as the dashboard lists them.

use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;

use smallvec::SmallVec;

use crate::engine::Observer;
use crate::judge::Roster;
use crate::lang::Result;
use crate::mqtt::{ClientId, End, Event, EventKind, Harm, Message};
use crate::scenario::Scenario;

const MESSAGES_KEPT: usize = 200;
/// Shared out among members, though each keeps `FEWEST_KEPT`.
const KEPT_IN_ALL: usize = 100_000;
const FEWEST_KEPT: usize = 4;

/// The latest messages of a run, by member.
pub(super) struct Feed {
    pub(super) events: u64,
    roster: Option<Arc<Roster>>,
    /// Oldest first: those of no member, and then each member's.
    lanes: Vec<VecDeque<Logged>>,
    room: usize,
}

/// A message, and what has become of it.
pub(super) struct Logged {
    pub(super) message: Rc<Message>,
    pub(super) first_receiver: Option<ClientId>,
    pub(super) receivers: usize,
    pub(super) harms: SmallVec<[Harm; 1]>,
    /// That which the device answered a request with.
    pub(super) status: Option<u16>,
}

impl Feed {
    pub(super) fn new(scenario: &Scenario) -> Self {
        let lanes = 1 + scenario.roster.as_ref().map_or(0, |roster| roster.count);
        let room = (KEPT_IN_ALL / lanes).clamp(FEWEST_KEPT, MESSAGES_KEPT);
        Self { events: 0, roster: scenario.roster.clone(), lanes: (0..lanes).map(|_| VecDeque::new()).collect(), room }
    }

    pub(super) fn messages(&self, member: Option<usize>) -> &VecDeque<Logged> {
        &self.lanes[member.map_or(0, |member| member + 1)]
    }

    fn lane(&mut self, message: &Message) -> &mut VecDeque<Logged> {
        let owner = |roster: &Arc<Roster>| {
            roster.owner_of_device(message.sender).or_else(|| roster.owner_of(&message.body.topic))
        };
        &mut self.lanes[self.roster.as_ref().and_then(owner).map_or(0, |member| member + 1)]
    }

    fn logged(&mut self, message: &Message) -> Option<&mut Logged> {
        let lane = self.lane(message);
        // Ids rise by one or more, so this is the place unless other lanes have had messages since.
        let guess = lane.len().checked_sub(1 + lane.back()?.message.id.0.checked_sub(message.id.0)? as usize);
        let guess = guess.filter(|at| lane[*at].message.id == message.id);
        let at = guess.or_else(|| lane.binary_search_by_key(&message.id, |logged| logged.message.id).ok())?;
        lane.get_mut(at)
    }
}

impl Observer for Feed {
    fn see(&mut self, event: &Event) -> Result<()> {
        self.events += 1;
        match event.kind {
            EventKind::Message(End::Sent, message) => {
                let (room, lane) = (self.room, self.lane(message));
                if lane.len() == room {
                    lane.pop_front();
                }
                let message = message.clone();
                lane.push_back(Logged {
                    message,
                    first_receiver: None,
                    receivers: 0,
                    harms: SmallVec::new(),
                    status: None,
                });
            }
            EventKind::Message(End::Received, message) => {
                if let Some(logged) = self.logged(message) {
                    logged.first_receiver.get_or_insert(event.client.id);
                    logged.receivers += 1;
                    logged.status = message.body.status();
                }
            }
            EventKind::Harmed { message, harm, .. } => {
                if let Some(logged) = self.logged(message)
                    && logged.harms.iter().all(|known| known.word() != harm.word())
                {
                    logged.harms.push(harm);
                }
            }
            _ => {}
        }
        Ok(())
    }
}
