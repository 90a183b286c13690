//! A step that expects a condition of what the devices show.

use super::{RunningTest, Step, TestView, Timing};
use crate::judge::breach::Violation;
use crate::judge::uncertainty::{Uncertainties, Uncertainty};
use crate::judge::{Clue, Finding, Verdict};
use crate::lang::{Cause, Duration, EvalError, Expression, Time};
use crate::mqtt::ClientId;

impl RunningTest<'_> {
    /// When a step of this length is over. One that began late ends when it would have.
    pub(super) fn held_until(&self, length: Duration) -> Time {
        self.since + length.saturating_sub(self.behind)
    }

    /// How long a `throughout` may be false. With no grace, patience lets it come true late, but never lapse.
    pub(super) fn grace(&self, grace: Duration) -> Duration {
        if grace == Duration::ZERO && self.has_held { grace } else { grace + self.test.patience.total }
    }

    /// An expectation of something that is still blank does not hold.
    fn holds(&mut self, condition: &Expression, view: TestView) -> Result<bool, EvalError> {
        if let Some(held) = self.last_check {
            return Ok(held);
        }
        let env = &mut view.env(&self.kept);
        let weighed = match self.watching.as_mut().and_then(|watching| watching.of_step(self.step)) {
            Some(watch) => watch.weigh(env),
            None => condition.weigh(env),
        };
        let weighed = match weighed {
            Err(error) if error.cause() == Cause::Data => Some(false),
            other => other?,
        };
        self.has_judged |= weighed.is_some();
        let held = weighed.unwrap_or(true);
        self.last_check = Some(held);
        Ok(held)
    }

    pub(super) fn try_to_pass(&mut self, view: TestView) -> Result<bool, EvalError> {
        let Some(Step::Expect(condition, timing)) = self.current() else { return Ok(false) };
        let (allowed, is_due) = match *timing {
            Timing::Within(length) => (length, true),
            Timing::Throughout { length: Some(length), .. } => (length, self.held_until(length) <= view.now),
            Timing::Throughout { length: None, .. } => return Ok(false),
        };
        let passes = is_due && self.holds(condition, view)?;
        if passes {
            if self.has_judged {
                self.met.push(Clue { at: view.now, text: format!("saw `{}`", condition.text().trim()) });
            } else {
                self.vacuous.get_or_insert(condition);
            }
            self.pass_step(allowed, view.now);
        }
        Ok(passes)
    }

    pub(super) fn judge_condition(&mut self, view: TestView, uncertainties: &Uncertainties) -> Result<(), EvalError> {
        let Some(Step::Expect(condition, timing)) = self.current() else { return Ok(()) };
        let text = || condition.text().trim();
        let reason = match *timing {
            Timing::Within(length) if view.now < self.due(length) => return Ok(()),
            Timing::Within(Duration::ZERO) => format!("`{}` did not hold", text()),
            Timing::Within(length) => format!("`{}` did not come true within {length}", text()),
            Timing::Throughout { grace, .. } => {
                self.lapse = if self.holds(condition, view)? { None } else { self.lapse.or(Some(view.now)) };
                self.has_held |= self.lapse.is_none();
                if self.lapse.is_none_or(|lapse| view.now < lapse + self.grace(grace)) {
                    return Ok(());
                }
                match grace {
                    Duration::ZERO => format!("`{}` did not stay true", text()),
                    _ => format!("`{}` was false for longer than {grace}", text()),
                }
            }
        };
        // Lag in the second before a short deadline may have held up what was expected.
        let since = self.lapse.unwrap_or(self.since).min(view.now.before(Duration::from_secs(1)));
        let (Timing::Within(allowed) | Timing::Throughout { grace: allowed, .. }) = *timing;
        let is_forbidden = self.has_held && allowed == Duration::ZERO;
        let violation = if is_forbidden { Violation::Forbidden } else { Violation::Overdue };
        self.note_violation(violation, self.lapse.unwrap_or(self.since));
        let finding = self.finding(condition, reason, view);
        self.fail(finding, uncertainties.lag_between(since, view.now).or(uncertainties.of_length(allowed)));
        if uncertainties.resolution > Duration::ZERO {
            self.second_look = Some((condition, view.now + uncertainties.resolution));
        }
        Ok(())
    }

    /// Faster than life, a failure that mends in less time than can be measured is only inconclusive.
    pub(super) fn look_again(&mut self, view: TestView, uncertainties: &Uncertainties) -> Result<(), EvalError> {
        let Some((condition, until)) = self.second_look else { return Ok(()) };
        let has_mended = self.holds(condition, view)?;
        if has_mended && let Some((_, finding)) = self.failure.take_if(|(verdict, _)| *verdict == Verdict::Fail) {
            self.fail(finding, Some(Uncertainty::TooShort(uncertainties.resolution)));
        }
        if has_mended || view.now >= until {
            self.second_look = None;
        }
        Ok(())
    }

    fn finding(&mut self, condition: &Expression, reason: String, view: TestView) -> Finding {
        const MOST_SHOWN: usize = 6;
        let read = condition.shown_read(&mut view.env(&self.kept));
        let mut seen: Vec<String> =
            read.iter().take(MOST_SHOWN).map(|shown| format!("{} is {}", shown.name, shown.value.quoted())).collect();
        if read.len() > MOST_SHOWN {
            seen.push(format!("and {} more", read.len() - MOST_SHOWN));
        }
        let mut finding = Finding::new(view.now, reason);
        finding.evidence.extend(self.met.last().cloned());
        finding.devices = read.iter().map(|shown| ClientId(shown.device)).collect();
        let own_name = |name: &str| name.rsplit('.').next().unwrap_or(name).to_owned();
        self.breach.shown = read.iter().map(|shown| (ClientId(shown.device), own_name(&shown.name))).collect();
        let expected = format!("step {} expects `{}`", self.step + 1, condition.text().trim());
        let saw = if seen.is_empty() { "it is not so".into() } else { format!("but {}", seen.join(", ")) };
        finding.clue(self.lapse.unwrap_or(self.since), expected).clue(view.now, saw)
    }
}
