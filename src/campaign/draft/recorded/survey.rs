//! Learns which of a recording's topics a program takes and which it sends, by replaying them to it.

use rustc_hash::{FxHashMap, FxHashSet};
use smol_str::SmolStr;

use super::margin::measured;
use super::monitors::{Evidence, Sender};
use super::replay::Replay;
use super::stream::Stream;
use super::traffic::Traffic;
use crate::campaign::draft::rehearsal::{Rehearsal, filter_of};
use crate::campaign::draft::text::some_of;
use crate::campaign::draft::{Drafter, Program, SCENARIO};
use crate::lang::{Diagnostic, Duration, Filter, Result, counted};

/// How long the user is kept waiting for one run in real time.
pub(super) const LONGEST_ON_WALL: Duration = Duration::from_secs(20);
/// A message can make it subscribe to more, and one of those again.
const MOST_REPLAYS: usize = 3;
const FOR_LAST_ANSWERS: Duration = Duration::from_secs(2);

pub(super) struct Survey {
    /// All that it subscribed to.
    pub(super) filters: Vec<Filter>,
    /// The subscriptions that it makes before any message comes.
    at_start: Vec<SmolStr>,
    published: FxHashSet<SmolStr>,
    /// The topics on which it sent again and again with nothing around it.
    timed: Vec<SmolStr>,
    pub(super) last: Rehearsal,
}

impl Survey {
    /// A recording with no times is given some.
    pub(super) fn take(drafter: &Drafter, program: &Program, recorded: Option<&mut Traffic>) -> Result<Self> {
        let alone = drafter.watch_alone(program)?;
        let mut counts: FxHashMap<&SmolStr, usize> = FxHashMap::default();
        for topic in alone.seen.published() {
            *counts.entry(topic).or_default() += 1;
        }
        let timed = counts.into_iter().filter(|(_, count)| *count > 2).map(|(topic, _)| topic.clone()).collect();
        let at_start = alone.seen.subscriptions.iter().cloned().collect();
        let mut survey = Self { filters: Vec::new(), at_start, published: FxHashSet::default(), timed, last: alone };
        survey.learn();
        let Some(traffic) = recorded else { return Ok(survey) };
        let mut replayed = FxHashSet::default();
        for _ in 0..MOST_REPLAYS {
            if traffic.origin.is_none() {
                traffic.space_out(|message| survey.is_input(&message.body.topic));
            }
            let inputs = traffic.messages.iter().filter(|message| survey.is_input(&message.body.topic));
            let inputs: FxHashSet<_> = inputs.map(|message| message.id).collect();
            if inputs == replayed {
                break;
            }
            let (count, length) = (counted(inputs.len(), "message"), measured(traffic.end.elapsed()));
            (drafter.tell)(&format!("replaying {count} over {length}, to see what it sends"));
            survey.last = drafter.rehearse(&survey.replay_files(program, traffic)?, LONGEST_ON_WALL)?;
            survey.learn();
            replayed = inputs;
        }
        Ok(survey)
    }

    fn learn(&mut self) {
        for filter in self.last.seen.subscriptions.iter().filter_map(|subscription| filter_of(subscription)) {
            if !self.filters.contains(&filter) {
                self.filters.push(filter);
            }
        }
        self.published.extend(self.last.seen.published().cloned());
    }

    /// In real time, a long recording is hurried.
    fn replay_files(&self, program: &Program, traffic: &Traffic) -> Result<Vec<(String, String)>> {
        let replay = Replay::of(traffic, |topic| self.is_input(topic));
        let (mut length, mut period) = (traffic.end.elapsed(), None);
        let (room, count) = (LONGEST_ON_WALL.saturating_sub(FOR_LAST_ANSWERS), replay.replayed.len().max(1) as u64);
        if self.last.seen.is_on_wall && length > room {
            let step = Duration::from_micros((room.micros() / count).clamp(1, 100_000));
            (length, period) = (step.times(count), Some(step));
        }
        let text = format!(
            "mqrig: 1\nduration: {}\n{}{}{}",
            length + FOR_LAST_ANSWERS,
            program.sections(self.last.seen.home(), &self.awaited(Some(traffic)))?,
            replay.retained_section(),
            program.devices_section(replay.single_device(&program.names(), period))
        );
        Ok([(SCENARIO.into(), text)].into_iter().chain(replay.file()).collect())
    }

    /// A program may hear itself, and what it sends is no input.
    pub(super) fn is_input(&self, topic: &str) -> bool {
        !self.published.contains(topic) && self.filters.iter().any(|filter| filter.matches(topic))
    }

    /// `None` if the program sends nothing there.
    pub(super) fn sender_of(&self, stream: &Stream) -> Option<Sender> {
        let is_there = |topic: &SmolStr| !stream.is_input && stream.filter.matches(topic);
        if self.timed.iter().any(is_there) {
            Some(Sender::ProgramsTimer)
        } else {
            self.published.iter().any(is_there).then_some(Sender::Program)
        }
    }

    /// What `traffic` shows of those of the program's streams that are `wanted`.
    pub(super) fn evidence<'s>(
        &self,
        traffic: &'s Traffic,
        streams: &'s [Stream<'s>],
        wanted: fn(&Stream<'s>) -> bool,
    ) -> Evidence<'s> {
        let judged = streams.iter().filter(|it| wanted(it)).filter_map(|it| Some((it, self.sender_of(it)?))).collect();
        Evidence { traffic, judged, requests: streams.iter().filter(|stream| stream.is_input).collect() }
    }

    /// The subscriptions to wait for. One that takes nothing recorded may have a new name on each run.
    pub(super) fn awaited(&self, traffic: Option<&Traffic>) -> Vec<String> {
        let topics = traffic.map(Traffic::topics);
        let is_used = |filter: Filter| topics.as_ref().is_none_or(|all| all.iter().any(|topic| filter.matches(topic)));
        self.at_start.iter().filter(|it| filter_of(it).is_some_and(is_used)).map(SmolStr::to_string).collect()
    }

    /// What to say if the program takes none of the recorded messages.
    pub(super) fn mismatch(&self, traffic: &Traffic) -> Option<Diagnostic> {
        let topics = traffic.topics();
        if topics.iter().any(|topic| self.is_input(topic)) {
            return None;
        }
        let filters: Vec<String> = self.filters.iter().map(Filter::to_string).collect();
        let wanted = if filters.is_empty() { "nothing".into() } else { some_of(&filters) };
        let topics: Vec<String> = topics.into_iter().map(String::from).collect();
        let mismatch = Diagnostic::new(format!("the program subscribed to {wanted}, so no recorded message is for it"));
        Some(mismatch.help(format!("the recording has {}", some_of(&topics))))
    }
}
