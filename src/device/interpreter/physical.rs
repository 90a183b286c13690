//! A device's part in physics: its `when:` rules, and the variables that change from outside its rules.

use smallvec::SmallVec;

use super::{Act, Alarm, Interpreter, Reaction};
use crate::lang::{Cause, Env, EvalResult, Time, Value};

impl Interpreter<'_> {
    /// Asks to be woken at once for each `when:` that has come true.
    pub(super) fn notice(&mut self, now: Time, out: &mut Reaction) -> EvalResult {
        for (rule, condition) in self.machine.conditions() {
            let holds = self.is_in(&self.machine.rules[rule].body.states)
                && match condition.holds(&mut self.view(now)) {
                    Err(error) if error.cause() == Cause::Data => false,
                    other => other?,
                };
            let turns = &mut self.clocks[rule].count;
            if holds != (*turns % 2 == 1) {
                *turns += 1;
                if holds {
                    out.acts.push(Act::Wake(now, Alarm { clock: rule, count: *turns }));
                }
            }
        }
        Ok(())
    }

    /// Adds the gaps of its `when:` rules and of the comparisons on its screen.
    pub(crate) fn note_gaps(&self, env: &mut Env, gaps: &mut Vec<f64>) {
        for (rule, condition) in self.machine.conditions() {
            if self.is_in(&self.machine.rules[rule].body.states) {
                condition.note_gaps(env, gaps);
            }
        }
        for (_, shown) in self.machine.shows.iter().filter(|(_, shown)| shown.has_comparison()) {
            shown.note_gaps(env, gaps);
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
