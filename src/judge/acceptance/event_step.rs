//! A step that expects an event, such as a message, and not something that a device shows.

use super::{RunningTest, Step, TestView};
use crate::judge::breach::Violation;
use crate::judge::monitor::ExpectedEvent;
use crate::judge::uncertainty::{Uncertainties, Uncertainty};
use crate::judge::{Finding, ObservationKind};
use crate::lang::{Duration, EvalError};
use crate::mqtt::Event;

impl<'s> RunningTest<'s> {
    /// Those of the steps from this number on.
    fn expected_from(&self, step: usize) -> impl Iterator<Item = &'s ExpectedEvent> + use<'s> {
        self.test.steps[step.min(self.test.steps.len())..].iter().filter_map(Step::event)
    }

    pub(super) fn see(&mut self, event: &Event) {
        let is_waiting = matches!(self.current(), Some(Step::Wait(_) | Step::WaitUntil(_)));
        if self.current().is_some() && !(is_waiting && self.next_wake() > Some(event.at)) {
            self.inbox.see(event, self.expected_from(self.step));
        }
    }

    /// Returns whether the step has passed.
    pub(super) fn take_event(&mut self, view: TestView) -> Result<bool, EvalError> {
        let Some(Step::ExpectEvent(expected, within)) = self.current() else { return Ok(false) };
        let is_last = self.expected_from(self.step + 1).next().is_none();
        let Some(clue) = self.inbox.take(expected, is_last, &mut view.env(&self.kept))? else { return Ok(false) };
        self.met.push(clue);
        self.pass_step(*within, view.now);
        Ok(true)
    }

    pub(super) fn judge_event(&mut self, view: TestView, uncertainties: &Uncertainties) {
        let Some(&Step::ExpectEvent(ref expected, within)) = self.current() else { return };
        if view.now < self.due(within) {
            return;
        }
        let event = expected.describe(&mut view.env(&self.kept));
        let span = if within > Duration::ZERO { format!(" within {within}") } else { String::new() };
        let mut finding = Finding::new(view.now, format!("nothing {event}{span}"));
        finding.evidence.extend(self.met.last().cloned());
        let finding = finding.clue(self.since, format!("step {} expects something {event}", self.step + 1));
        let finding = self.inbox.explain(finding).clue(view.now, format!("nothing {event}"));
        let since = self.since.min(view.now.before(Duration::from_secs(1)));
        let uncertainty = if self.inbox.has_overflowed {
            Some(Uncertainty::TooManyEvents)
        } else if uncertainties.misses_attempts && expected.kind() == ObservationKind::Connecting {
            Some(Uncertainty::ClosedPort)
        } else if uncertainties.misses_denials && expected.kind() == ObservationKind::Denied {
            Some(Uncertainty::Unconfirmed)
        } else {
            uncertainties.lag_between(since, view.now).or(uncertainties.of_length(within))
        };
        self.note_violation(Violation::Overdue, self.since);
        self.fail(finding, uncertainty);
    }
}
