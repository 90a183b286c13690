//! The history of the numbers that devices show, kept small enough to chart however long the run.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use smol_str::SmolStr;

use crate::judge::{Members, Plot, Series};
use crate::lang::{Time, Value};
use crate::mqtt::{ClientId, Event, EventKind};
use crate::scenario::{Readout, Scenario};

const POINTS_KEPT: usize = 8192;
/// Shared out among the members' charts, though each keeps a few at least.
const MEMBERS_POINTS_KEPT: usize = 4_000_000;
const FEWEST_POINTS_KEPT: usize = 32;
/// Of each kind of device, how many have their numbers kept.
pub(crate) const DEVICES_FOLLOWED: usize = 50;

/// The series of points behind each chart.
#[derive(Default)]
pub(crate) struct Readings {
    /// The scenario's own choice first.
    followed: Vec<(Readout, SmolStr, Series)>,
    by_device: FxHashMap<ClientId, SmallVec<[usize; 4]>>,
    /// Where those begin that are followed only for their member's chart.
    first_of_members: usize,
    /// How many points each of those keeps.
    member_points: usize,
}

impl Readings {
    pub(crate) fn new(scenario: &Scenario) -> Self {
        let charted = scenario.chart.iter().flat_map(|chart| {
            let marks = chart.marks.iter().map(|(_, mark)| mark);
            [&chart.value].into_iter().chain(&chart.beside).chain(marks).copied()
        });
        let followed = scenario.fleets.iter().flat_map(|fleet| {
            let devices = fleet.devices.clone().take(DEVICES_FOLLOWED);
            devices.flat_map(|device| {
                (0..fleet.machine.shows.len()).map(move |at| Readout { device: ClientId(device), at })
            })
        });
        let mut readings = Self::default();
        for readout in charted.clone().chain(followed) {
            readings.follow(scenario, readout);
        }
        let first = readings.followed.len();
        for (roster, member) in scenario.roster.iter().flat_map(|roster| (0..roster.count).map(move |at| (roster, at)))
        {
            for readout in charted.clone() {
                readings.follow(scenario, Readout { device: roster.counterpart(readout.device, member), ..readout });
            }
        }
        let share = MEMBERS_POINTS_KEPT / (readings.followed.len() - first).max(1);
        Self { first_of_members: first, member_points: share.clamp(FEWEST_POINTS_KEPT, POINTS_KEPT), ..readings }
    }

    fn follow(&mut self, scenario: &Scenario, readout: Readout) {
        let fleet = scenario.fleets.iter().find(|fleet| fleet.devices.contains(&readout.device.0));
        let (Some(fleet), None) = (fleet, self.find(readout)) else { return };
        let (name, flows) = (
            fleet.screen().spell(readout.device.0, readout.at),
            fleet.machine.flows(&fleet.machine.shows[readout.at].1),
        );
        let series = Series { name, is_flag: false, flows, points: Vec::new() };
        self.by_device.entry(readout.device).or_default().push(self.followed.len());
        self.followed.push((readout, fleet.machine.shows[readout.at].0.clone(), series));
    }

    fn find(&self, wanted: Readout) -> Option<&Series> {
        let mut candidates = self.by_device.get(&wanted.device)?.iter().map(|at| &self.followed[*at]);
        candidates.find(|(readout, ..)| *readout == wanted).map(|(.., series)| series)
    }

    pub(crate) fn note(&mut self, event: &Event) {
        let EventKind::Shown { name, value } = event.kind else { return };
        let mut candidates = self.by_device.get(&event.client.id).into_iter().flatten().copied();
        let Some(at) = candidates.find(|at| self.followed[*at].1 == name) else { return };
        let series = &mut self.followed[at].2;
        series.is_flag = matches!(value, Value::Bool(_));
        let number = match value {
            Value::Bool(flag) => Some(f64::from(*flag)),
            Value::Duration(micros) => Some(*micros as f64 / 1e6),
            other => other.as_number(),
        };
        let Some(number) = number else { return };
        series.points.push((event.at, number));
        if series.points.len() == if at < self.first_of_members { POINTS_KEPT } else { self.member_points } {
            series.points = thinned(&series.points);
        }
    }

    /// Those that have anything in them, or with a `member` just its own and the shared ones.
    fn drawable(&self, scenario: &Scenario, member: Option<usize>) -> Vec<Readout> {
        let mut readouts: Vec<Readout> =
            self.followed[..self.first_of_members].iter().map(|(readout, ..)| *readout).collect();
        if let Some((roster, member)) = scenario.roster.as_ref().zip(member) {
            readouts.retain(|readout| roster.owner_of_device(readout.device).is_none_or(|owner| owner == 0));
            for readout in &mut readouts {
                readout.device = roster.counterpart(readout.device, member);
            }
        }
        readouts.retain(|readout| self.find(*readout).is_some_and(|series| !series.points.is_empty()));
        readouts
    }

    /// The `number`th chart that has anything in it, counting round and round.
    pub(crate) fn plot(&self, scenario: &Scenario, member: Option<usize>, number: usize) -> Option<Plot> {
        let drawable = self.drawable(scenario, member);
        let readout = *drawable.get(number % drawable.len().max(1))?;
        let own = |readout: Readout| match scenario.roster.as_ref().zip(member) {
            Some((roster, member)) => Readout { device: roster.counterpart(readout.device, member), ..readout },
            None => readout,
        };
        let chart = scenario.chart.as_ref().filter(|chart| own(chart.value) == readout);
        let marks = chart
            .iter()
            .flat_map(|chart| &chart.marks)
            .filter_map(|(name, mark)| Some((name.clone(), self.find(own(*mark))?.clone())));
        Some(Plot {
            member,
            series: self.find(readout)?.clone(),
            beside: chart
                .iter()
                .flat_map(|chart| &chart.beside)
                .filter_map(|it| self.find(own(*it)))
                .cloned()
                .collect(),
            lines: chart.map(|chart| chart.lines.clone()).unwrap_or_default(),
            marks: marks.collect(),
        })
    }

    /// For a report: one for each of the first `failing` members, or else the first few.
    pub(crate) fn plots(&self, scenario: &Scenario, failing: &[usize]) -> Vec<Plot> {
        const MOST_PLOTS: usize = 12;
        let usual = if failing.is_empty() { self.drawable(scenario, None).len().min(MOST_PLOTS) } else { 0 };
        let of_members = failing.iter().take(Members::MOST_EXPLAINED).map(|member| (Some(*member), 0));
        let wanted = of_members.chain((0..usual).map(|number| (None, number)));
        wanted.filter_map(|(member, number)| self.plot(scenario, member, number)).collect()
    }
}

/// Keeps the lowest, the highest and the last point of each slice of time, which is all that a chart can show.
fn thinned(points: &[(Time, f64)]) -> Vec<(Time, f64)> {
    let last = points.last().map_or(0, |(at, _)| at.micros());
    let slice = |at: Time| at.micros() / (last / (points.len() as u64 / 8) + 1);
    let mut kept = Vec::new();
    for points in points.chunk_by(|a, b| slice(a.0) == slice(b.0)) {
        let by_height = |a: &usize, b: &usize| points[*a].1.total_cmp(&points[*b].1);
        let mut chosen = vec![points.len() - 1];
        chosen.extend([(0..points.len()).min_by(by_height), (0..points.len()).max_by(by_height)].into_iter().flatten());
        chosen.sort_unstable();
        chosen.dedup();
        kept.extend(chosen.into_iter().map(|at| points[at]));
    }
    kept
}
