//! Puts one person's readings in order, and weeds out the repeats and those from a clock that was not set.

use rustc_hash::FxHashSet;
use smol_str::SmolStr;

use super::{Reading, SkipReason, Subject};
use crate::data::table::{LineTally, usual_span};
use crate::lang::Duration;

/// Two uploads of one reading are at most so far apart.
const CLOSE: Duration = Duration::from_secs(30);
/// Uploaders round differently, in mg/dL.
const SAME_VALUE: f64 = 1.0;

/// Readings with their lines, in the order of the file.
#[derive(Default)]
pub(super) struct Series(Vec<(u64, Reading)>);

impl Series {
    pub(super) fn add(&mut self, line: u64, reading: Reading) {
        self.0.push((line, reading));
    }

    /// `crowded` gets the readings that are kept although they are close to others, if they are many.
    pub(super) fn into_subject(
        mut self,
        id: SmolStr,
        mut leave_out: impl FnMut(u64, SkipReason),
        crowded: &mut LineTally,
    ) -> Subject {
        self.0.sort_by_key(|(_, reading)| reading.at);
        let usual = usual_span(self.0.iter().map(|(_, reading)| reading.at));
        let waits = || self.0.windows(2).map(|pair| pair[1].1.at - pair[0].1.at).filter(|wait| *wait > Duration::ZERO);
        // With up to four uploaders, a quarter of the waits are still the sensor's own step.
        let is_slow = waits().filter(|wait| *wait > CLOSE).count() * 5 >= waits().count();
        let (mut readings, mut seen, mut close) = (Vec::<Reading>::new(), FxHashSet::default(), LineTally::default());
        for &(line, reading) in &self.0 {
            let is_close = |last: &&Reading| is_slow && last.at != reading.at && reading.at - last.at <= CLOSE;
            let neighbour = readings.last().filter(is_close);
            if !usual.contains(&reading.at) {
                leave_out(line, SkipReason::StrayTime);
            } else if !seen.insert((reading.at, reading.mgdl.to_bits())) {
                leave_out(line, SkipReason::Duplicate);
            } else if neighbour.is_some_and(|last| (last.mgdl - reading.mgdl).abs() <= SAME_VALUE) {
                leave_out(line, SkipReason::UploadedTwice);
            } else {
                if neighbour.is_some() {
                    close.add(line);
                }
                readings.push(reading);
            }
        }
        if close.count as usize * 4 >= readings.len() {
            crowded.merge(close);
        }
        Subject { id, readings }
    }
}
