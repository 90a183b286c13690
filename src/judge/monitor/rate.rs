//! Counts in a sliding window. Silence is the case of at least one in every window.

use std::collections::{BTreeSet, VecDeque};

use rustc_hash::FxHashMap;
use smol_str::SmolStr;

use super::event_pattern::key_of;
use super::{EventPattern, Interest, Matched, MonitorContext, Observation, OwnedObservation, PropertyChecker};
use crate::judge::breach::Violation::{Forbidden, Overdue};
use crate::judge::{Finding, Patience};
use crate::lang::{Duration, Level, Time, counted};

/// `count:` or `silence:`.
#[derive(Clone, Debug)]
pub(super) struct Rate {
    pub(super) event: EventPattern,
    pub(super) at_least: usize,
    pub(super) at_most: Option<usize>,
    /// With none, the window is the whole run.
    pub(super) per: Option<Duration>,
    /// The captured values that are owed from the start. Any other is owed from its first message.
    pub(super) expected: Vec<Vec<SmolStr>>,
}

pub(super) struct RateChecker<'s> {
    rate: &'s Rate,
    windows: Vec<Window>,
    by_key: FxHashMap<SmolStr, usize>,
    deadlines: BTreeSet<(Time, usize)>,
    /// Nothing is expected by name and nothing has come, which is a silence too, from this time.
    awaits_any: Option<Time>,
    /// The windows that have not yet lasted for `per`, oldest first, each with the time at which it will have.
    young: VecDeque<(Time, usize)>,
    /// How many windows are judged.
    judged: usize,
}

#[derive(Default)]
struct Window {
    captures: Vec<SmolStr>,
    /// When the count began, or began again after a violation.
    since: Time,
    /// For `at_least`: every message that may count, even if its `if:` could not be worked out.
    possible: Tally,
    /// For `at_most`: those that surely count.
    certain: Tally,
    /// Whether it has had the chance to break each of its bounds.
    is_judged: bool,
    last: Option<OwnedObservation>,
    deadline: Option<Time>,
}

#[derive(Default)]
struct Tally {
    total: u64,
    /// The latest times, as many as a bound needs.
    times: VecDeque<Time>,
}

impl Tally {
    fn add(&mut self, at: Time, kept: usize) {
        self.total += 1;
        self.times.push_back(at);
        if self.times.len() > kept {
            self.times.pop_front();
        }
    }

    /// The time of the message that is `count` from the end.
    fn back(&self, count: usize) -> Option<Time> {
        self.times.get(self.times.len().checked_sub(count)?).copied()
    }
}

impl Rate {
    pub(super) fn lengthen(&mut self, Patience { total, held }: Patience) {
        let Some(per) = self.per else { return };
        let by = match self.at_least {
            1.. => total,
            0 if !self.event.kind.has_message() => return,
            // Messages that were held up come closer together.
            0 if held < per => {
                self.per = Some(per.saturating_sub(held));
                return;
            }
            0 => held,
        };
        // A longer window may hold more.
        let windows = (per + by).micros().div_ceil(per.micros().max(1)) as usize;
        (self.per, self.at_most) = (Some(per + by), self.at_most.map(|most| most.saturating_mul(windows)));
    }

    pub(super) fn checker(&self) -> RateChecker<'_> {
        let mut windows = RateChecker {
            rate: self,
            windows: Vec::new(),
            by_key: FxHashMap::default(),
            deadlines: BTreeSet::new(),
            awaits_any: (self.expected.is_empty() && self.at_least > 0).then_some(Time::ZERO),
            young: VecDeque::new(),
            judged: 0,
        };
        for captures in &self.expected {
            let at = windows.find(&captures.iter().map(SmolStr::as_str).collect::<Vec<_>>(), Time::ZERO);
            windows.arm(at);
        }
        windows
    }

    fn describe(&self, captures: &[SmolStr]) -> String {
        self.event.describe_on(&self.topic(captures))
    }

    fn topic(&self, captures: &[SmolStr]) -> String {
        let mut captures = captures.iter();
        let levels =
            self.event.topic.shape().levels().iter().map(|level| match level.name().and_then(|_| captures.next()) {
                Some(text) => Level::Exact(text.clone()),
                None => level.clone(),
            });
        levels.map(|level| level.to_string()).collect::<Vec<_>>().join("/")
    }

    fn too_few(&self, at: Time, captures: &[SmolStr], count: u64, last: Option<&OwnedObservation>) -> Finding {
        let span = self.per.map_or("in the whole run".into(), |per| format!("for {per}"));
        let reason = match count {
            0 => format!("nothing {} {span}", self.describe(captures)),
            _ => format!("only {count} of {} {} {span}", self.at_least, self.describe(captures)),
        };
        Finding::new(at, reason.clone()).witness_any(last).clue(at, reason)
    }
}

impl RateChecker<'_> {
    fn find(&mut self, captures: &[&str], now: Time) -> usize {
        *self.by_key.entry(key_of(captures)).or_insert_with(|| {
            let captures = captures.iter().map(SmolStr::new).collect();
            self.windows.push(Window { captures, since: now, ..Window::default() });
            if let Rate { at_least: 1.., per: Some(per), .. } = *self.rate {
                self.young.push_back((now + per, self.windows.len() - 1));
            }
            self.windows.len() - 1
        })
    }

    /// After any message, and after the start, `at_least` more are due within `per`.
    fn arm(&mut self, at: usize) {
        let Rate { at_least: least @ 1.., per: Some(per), .. } = *self.rate else { return };
        let window = &mut self.windows[at];
        let oldest = window.possible.back(least).unwrap_or_default().max(window.since);
        if let Some(old) = window.deadline.replace(oldest + per) {
            self.deadlines.remove(&(old, at));
        }
        self.deadlines.insert((oldest + per, at));
    }

    /// From now on its messages count as checked, and so do those that it has had.
    fn mark_judged(&mut self, at: usize, context: &mut MonitorContext) {
        self.windows[at].is_judged = true;
        self.judged += 1;
        context.checked += self.windows[at].certain.total;
    }

    fn check_most(&self, window: &Window, seen: Observation, context: &mut MonitorContext) {
        let rate = self.rate;
        let Some(most) = rate.at_most else { return };
        let is_too_many = match rate.per {
            // The window leaves out its start, so one message every `per` is one in each.
            Some(per) => most == 0 || window.certain.back(most).is_some_and(|first| seen.at < first + per),
            None => window.certain.total >= most as u64,
        };
        if is_too_many {
            context.untimely(seen.topic(), Forbidden(seen.at), rate.per.unwrap_or_default(), seen.at, || {
                let span = rate.per.map_or("in the whole run".into(), |per| format!("within {per}"));
                let reason = format!("more than {most} {} {span}", rate.describe(&window.captures));
                Finding::new(seen.at, reason).witness_any(&window.last).witness(seen)
            });
        }
    }
}

impl PropertyChecker for RateChecker<'_> {
    fn interests(&self) -> Vec<Interest<'_>> {
        vec![self.rate.event.interest()]
    }

    fn see(&mut self, seen: Observation, _: Matched, context: &mut MonitorContext) {
        let rate = self.rate;
        let admitted @ (Some(true) | None) = rate.event.spot(seen, context) else { return };
        let captures = rate.event.topic.shape().captures(seen.topic()).unwrap_or_default();
        self.awaits_any = None;
        let at = self.find(&captures, seen.at);
        if admitted.is_some() {
            self.check_most(&self.windows[at], seen, context);
        }
        let window = &mut self.windows[at];
        if window.deadline.is_none() {
            window.since = seen.at;
        }
        let kept = |bound: usize| if rate.per.is_some() { bound } else { 0 };
        window.possible.add(seen.at, kept(rate.at_least));
        if admitted.is_some() {
            window.certain.add(seen.at, kept(rate.at_most.unwrap_or(0)));
            context.checked += u64::from(window.is_judged);
        }
        window.last = Some(seen.keep());
        let has_enough = rate.at_least == 0 || rate.per.is_none() && window.certain.total >= rate.at_least as u64;
        if has_enough && !window.is_judged {
            self.mark_judged(at, context);
        }
        self.arm(at);
    }

    fn close(&mut self, now: Time, context: &mut MonitorContext) {
        while let Some(&(grown, at)) = self.young.front()
            && grown <= now
        {
            self.young.pop_front();
            self.mark_judged(at, context);
        }
        let per = self.rate.per.unwrap_or_default();
        while let Some(deadline) = self.next_deadline().filter(|deadline| *deadline <= now) {
            let overdue = Overdue(deadline.before(per));
            let Some((_, at)) = self.deadlines.pop_first() else {
                self.awaits_any =
                    context.missing("", overdue, per, deadline, || self.rate.too_few(deadline, &[], 0, None));
                continue;
            };
            let window = &mut self.windows[at];
            window.deadline = None;
            let count = window.possible.times.iter().filter(|time| **time + per > deadline).count();
            let topic = self.rate.topic(&window.captures);
            let next_start = context.missing(&topic, overdue, per, deadline, || {
                self.rate.too_few(deadline, &window.captures, count as u64, window.last.as_ref())
            });
            // A silence that it could not vouch for may go on until it can.
            if let Some(since) = next_start {
                window.since = since;
                self.arm(at);
            }
        }
    }

    fn finish(&mut self, end: Time, context: &mut MonitorContext) {
        let Rate { at_least, per: None, .. } = *self.rate else { return };
        if self.awaits_any.is_some() {
            context.never_came("", Overdue(Time::ZERO), || self.rate.too_few(end, &[], 0, None));
        }
        for window in self.windows.iter().filter(|window| window.possible.total < at_least as u64) {
            let topic = self.rate.topic(&window.captures);
            context.never_came(&topic, Overdue(Time::ZERO), || {
                self.rate.too_few(end, &window.captures, window.possible.total, window.last.as_ref())
            });
        }
    }

    fn next_deadline(&self) -> Option<Time> {
        match (self.rate.per, self.awaits_any) {
            (Some(per), Some(since)) => Some(since + per),
            _ => self.deadlines.first().map(|(deadline, _)| *deadline),
        }
    }

    fn next_milestone(&self) -> Option<Time> {
        self.young.front().map(|(grown, _)| *grown)
    }

    fn pending(&self) -> usize {
        if self.rate.at_least == 0 { 0 } else { self.windows.len() - self.judged }
    }

    fn summary(&self, checked: u64) -> String {
        let is_silent = self.windows.iter().all(|window| window.possible.total == 0);
        match (checked, self.rate.per) {
            (0, _) if is_silent => format!("nothing {}", self.rate.event.describe_any()),
            (0, Some(per)) => format!("no window of {per} has closed"),
            (0, None) => format!("fewer than {} so far", self.rate.at_least),
            _ if self.judged > 1 => {
                format!("{} from {} sources, all within bounds", counted(checked, "message"), self.judged)
            }
            _ => format!("{}, within bounds", counted(checked, "message")),
        }
    }
}
