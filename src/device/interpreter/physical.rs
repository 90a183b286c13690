//! A device's part in physics: its `when:` rules, and the variables that change from outside its rules.

use smallvec::SmallVec;

use super::{Act, Interpreter, Reaction, Stimulus};
use crate::lang::{Cause, EvalResult, Gaps, Time, Value};

/// The bits of a `when:` rule's count.
const HOLDS: u64 = 1;
const IS_DUE: u64 = 2;

impl Interpreter<'_> {
    /// After a stimulus, or at the start: finds the `when:` rules that have come true.
    pub(super) fn notice(&mut self, stimulus: Option<Stimulus>, now: Time, out: &mut Reaction) -> EvalResult {
        for (rule, condition) in self.machine.conditions() {
            let holds = self.is_in(&self.machine.rules[rule].body.states)
                && match condition.holds(&mut self.view(now)) {
                    Err(error) if error.cause() == Cause::Data => false,
                    other => other?,
                };
            let has_turned = holds && self.clocks[rule].count & HOLDS == 0;
            let is_due = has_turned || self.is_due(rule) && !matches!(stimulus, Some(Stimulus::Crossed));
            self.clocks[rule].count = u64::from(holds) * HOLDS + u64::from(is_due) * IS_DUE;
            if has_turned {
                out.acts.push(Act::Notice);
            }
        }
        Ok(())
    }

    pub(super) fn is_due(&self, rule: usize) -> bool {
        self.clocks[rule].count & IS_DUE != 0
    }

    /// Adds the gaps of its `when:` rules.
    pub(crate) fn note_gaps(&self, now: Time, gaps: &mut Gaps) {
        for (rule, condition) in self.machine.conditions() {
            if self.is_in(&self.machine.rules[rule].body.states) {
                condition.note_gaps(&mut self.view(now), gaps);
            }
        }
    }

    pub(crate) fn note_screen_gaps(&self, gaps: &mut Gaps) {
        for (_, shown) in &self.machine.shows {
            shown.note_gaps(&mut self.view(Time::ZERO), gaps);
        }
    }

    /// For each attachment, the variable that stands for it and the device at its end.
    pub(crate) fn attached(&self) -> impl Iterator<Item = (usize, usize)> {
        self.machine.attachments.iter().map(|attachment| (attachment.variable, attachment.targets[self.position]))
    }

    pub(in crate::device) fn overwrite(&mut self, variable: usize, value: Value) {
        self.variables[variable] = value;
    }

    /// Takes over the quantities of the device that it was before it lost its power.
    pub(crate) fn keep_quantities(&mut self, before: &Self) {
        for (variable, _) in self.machine.rates() {
            self.variables[*variable] = before.variables[*variable].clone();
        }
    }

    /// What a device that is attached to it sees.
    pub(in crate::device) fn screen_as_record(&self) -> EvalResult<Value> {
        let mut fields = SmallVec::<[_; 8]>::new();
        for (at, (name, _)) in self.machine.shows.iter().enumerate() {
            fields.push((name.clone(), self.shown(at)?));
        }
        Ok(Value::Record(fields.into_iter().collect()))
    }
}
