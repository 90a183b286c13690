//! What the dashboard remembers of a run: the latest messages, and the history of shown numbers.

use std::collections::VecDeque;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::diagnostic::Result;
use crate::engine::Observer;
use crate::scenario::{Readout, Scenario};
use crate::time::Time;
use crate::trace::{ClientId, End, Event, Harm, Message, What};
use crate::value::Value;

const MESSAGES_KEPT: usize = 200;
const POINTS_KEPT: usize = 8192;
/// Of each kind of device, how many have their numbers charted and their state listed.
pub(super) const DEVICES_FOLLOWED: usize = 50;

pub(super) struct Feed {
    pub(super) events: u64,
    /// Oldest first, with consecutive ids.
    pub(super) messages: VecDeque<Logged>,
    /// Everything that can be charted, the scenario's own choice first.
    pub(super) series: Vec<Series>,
    /// For each device that is followed, its series.
    series_of: FxHashMap<ClientId, SmallVec<[usize; 4]>>,
}

pub(super) struct Logged {
    pub(super) message: Rc<Message>,
    pub(super) first_receiver: Option<ClientId>,
    pub(super) receivers: usize,
    pub(super) harms: SmallVec<[Harm; 1]>,
}

pub(super) struct Series {
    pub(super) readout: Readout,
    pub(super) name: String,
    field: smol_str::SmolStr,
    pub(super) is_flag: bool,
    /// Each change. A flag is 0 or 1.
    pub(super) points: Vec<(Time, f64)>,
}

impl Feed {
    pub(super) fn new(scenario: &Scenario) -> Self {
        let charted = scenario
            .chart
            .iter()
            .flat_map(|chart| [chart.value].into_iter().chain(chart.marks.iter().map(|(_, mark)| *mark)));
        let followed = scenario.fleets.iter().flat_map(|fleet| {
            let devices = fleet.devices.clone().take(DEVICES_FOLLOWED);
            devices.flat_map(|device| {
                (0..fleet.machine.shows.len()).map(move |at| Readout { device: ClientId(device), at })
            })
        });
        let mut feed =
            Self { events: 0, messages: VecDeque::new(), series: Vec::new(), series_of: FxHashMap::default() };
        for readout in charted.chain(followed) {
            let Some(fleet) = scenario.fleets.iter().find(|fleet| fleet.devices.contains(&readout.device.0)) else {
                continue;
            };
            if feed.find(readout).is_none() {
                let (name, field) =
                    (fleet.screen().spell(readout.device.0, readout.at), fleet.machine.shows[readout.at].0.clone());
                feed.series_of.entry(readout.device).or_default().push(feed.series.len());
                feed.series.push(Series { readout, name, field, is_flag: false, points: Vec::new() });
            }
        }
        feed
    }

    pub(super) fn find(&self, readout: Readout) -> Option<&Series> {
        self.series_of.get(&readout.device)?.iter().map(|at| &self.series[*at]).find(|series| series.readout == readout)
    }

    fn logged(&mut self, message: &Message) -> Option<&mut Logged> {
        let position = message.id.0.checked_sub(self.messages.front()?.message.id.0)?;
        self.messages.get_mut(position as usize)
    }
}

impl Observer for Feed {
    fn see(&mut self, event: &Event) -> Result<()> {
        self.events += 1;
        match event.what {
            What::Message(End::Sent, message) => {
                if self.messages.len() == MESSAGES_KEPT {
                    self.messages.pop_front();
                }
                self.messages.push_back(Logged {
                    message: message.clone(),
                    first_receiver: None,
                    receivers: 0,
                    harms: SmallVec::new(),
                });
            }
            What::Message(End::Received, message) => {
                if let Some(logged) = self.logged(message) {
                    logged.first_receiver.get_or_insert(event.client.id);
                    logged.receivers += 1;
                }
            }
            What::Harmed { message, harm, .. } => {
                let is_new = |logged: &&mut Logged| logged.harms.iter().all(|known| known.word() != harm.word());
                self.logged(message).filter(is_new).into_iter().for_each(|logged| logged.harms.push(harm));
            }
            What::Shown { name, value } => {
                let followed = self.series_of.get(&event.client.id).into_iter().flatten();
                if let Some(at) = followed.copied().find(|at| self.series[*at].field == name) {
                    self.series[at].note(event.at, value);
                }
            }
            What::Entered(_) | What::Acted(_) => {}
        }
        Ok(())
    }
}

impl Series {
    fn note(&mut self, at: Time, value: &Value) {
        self.is_flag = matches!(value, Value::Bool(_));
        let number = match value {
            Value::Bool(flag) => Some(f64::from(*flag)),
            Value::Duration(micros) => Some(*micros as f64 / 1e6),
            other => other.as_number(),
        };
        self.points.extend(number.map(|number| (at, number)));
        if self.points.len() == POINTS_KEPT {
            self.thin();
        }
    }

    /// Keeps the lowest, the highest and the last point of each slice of time, which is all that a screen can show.
    fn thin(&mut self) {
        let last = self.points.last().map_or(0, |(at, _)| at.micros());
        let slice = |at: Time| at.micros() / (last / (POINTS_KEPT as u64 / 8) + 1);
        let mut kept = Vec::new();
        for points in self.points.chunk_by(|a, b| slice(a.0) == slice(b.0)) {
            let by_height = |a: &usize, b: &usize| points[*a].1.total_cmp(&points[*b].1);
            let mut chosen = vec![points.len() - 1];
            chosen.extend(
                [(0..points.len()).min_by(by_height), (0..points.len()).max_by(by_height)].into_iter().flatten(),
            );
            chosen.sort_unstable();
            chosen.dedup();
            kept.extend(chosen.into_iter().map(|at| points[at]));
        }
        self.points = kept;
    }
}
