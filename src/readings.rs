//! The history of the numbers that devices show, kept small enough to chart however long the run.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use smol_str::SmolStr;

use crate::outcome::{Plot, Series};
use crate::scenario::{Readout, Scenario};
use crate::time::Time;
use crate::trace::{ClientId, Event, What};
use crate::value::Value;

const POINTS_KEPT: usize = 8192;
/// Of each kind of device, how many have their numbers kept.
pub(crate) const DEVICES_FOLLOWED: usize = 50;

pub(crate) struct Readings {
    /// The scenario's own choice first.
    followed: Vec<(Readout, SmolStr, Series)>,
    by_device: FxHashMap<ClientId, SmallVec<[usize; 4]>>,
}

impl Readings {
    pub(crate) fn new(scenario: &Scenario) -> Self {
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
        let mut readings = Self { followed: Vec::new(), by_device: FxHashMap::default() };
        for readout in charted.chain(followed) {
            let Some(fleet) = scenario.fleets.iter().find(|fleet| fleet.devices.contains(&readout.device.0)) else {
                continue;
            };
            if readings.find(readout).is_none() {
                let series = Series {
                    name: fleet.screen().spell(readout.device.0, readout.at),
                    is_flag: false,
                    points: Vec::new(),
                };
                readings.by_device.entry(readout.device).or_default().push(readings.followed.len());
                readings.followed.push((readout, fleet.machine.shows[readout.at].0.clone(), series));
            }
        }
        readings
    }

    fn find(&self, wanted: Readout) -> Option<&Series> {
        let mut candidates = self.by_device.get(&wanted.device)?.iter().map(|at| &self.followed[*at]);
        candidates.find(|(readout, ..)| *readout == wanted).map(|(.., series)| series)
    }

    pub(crate) fn note(&mut self, event: &Event) {
        let What::Shown { name, value } = event.what else { return };
        let mut candidates = self.by_device.get(&event.client.id).into_iter().flatten().copied();
        let Some(at) = candidates.find(|at| self.followed[*at].1 == name) else { return };
        let series = &mut self.followed[at].2;
        series.is_flag = matches!(value, Value::Bool(_));
        let number = match value {
            Value::Bool(flag) => Some(f64::from(*flag)),
            Value::Duration(micros) => Some(*micros as f64 / 1e6),
            other => other.as_number(),
        };
        series.points.extend(number.map(|number| (event.at, number)));
        if series.points.len() == POINTS_KEPT {
            series.points = thinned(&series.points);
        }
    }

    fn drawable(&self) -> impl Iterator<Item = &(Readout, SmolStr, Series)> {
        self.followed.iter().filter(|(.., series)| !series.points.is_empty())
    }

    /// The `number`th chart that has anything in it, counting round and round.
    pub(crate) fn plot(&self, scenario: &Scenario, number: usize) -> Option<Plot> {
        let (readout, _, series) = self.drawable().nth(number % self.drawable().count().max(1))?;
        let chart = scenario.chart.as_ref().filter(|chart| chart.value == *readout);
        let marks = chart
            .iter()
            .flat_map(|chart| &chart.marks)
            .filter_map(|(name, mark)| Some((name.clone(), self.find(*mark)?.clone())));
        Some(Plot {
            series: series.clone(),
            lines: chart.map(|chart| chart.lines.clone()).unwrap_or_default(),
            marks: marks.collect(),
        })
    }

    /// The first few, for a report.
    pub(crate) fn plots(&self, scenario: &Scenario) -> Vec<Plot> {
        const MOST_PLOTS: usize = 12;
        (0..self.drawable().count().min(MOST_PLOTS)).filter_map(|number| self.plot(scenario, number)).collect()
    }
}

/// Keeps the lowest, the highest and the last point of each slice of time, which is all that a chart can show.
fn thinned(points: &[(Time, f64)]) -> Vec<(Time, f64)> {
    let last = points.last().map_or(0, |(at, _)| at.micros());
    let slice = |at: Time| at.micros() / (last / (POINTS_KEPT as u64 / 8) + 1);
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
