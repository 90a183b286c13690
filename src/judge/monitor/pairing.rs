//! What an answer must have in common with its trigger, as a number to look obligations up by.
//!
//! An `if:` such as `msg.id == trigger.id` can hold only where both sides have the same digest.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use crate::lang::{Env, EvalError, Expression, Value};

/// Those conditions of an `if:` that tell which trigger an answer is for.
#[derive(Default)]
pub(super) struct Pairing(Vec<Conjunct>);

/// One of the conditions that `and` joins.
enum Conjunct {
    Equal {
        trigger: Expression,
        answer: Expression,
    },
    /// It does not depend on the trigger.
    OfAnswer(Expression),
}

impl Pairing {
    /// The first `outer` locals of `guard` are the trigger's.
    pub(super) fn of(guard: &Expression, outer: usize) -> Self {
        let is_of_answer = |side: &Expression| !side.reads_first_locals(outer);
        let is_of_trigger = |side: &Expression| !side.reads_later_locals(outer) && !side.reads_clock();
        let conjunct = |condition: Expression| match condition.equated() {
            _ if is_of_answer(&condition) => Some(Conjunct::OfAnswer(condition)),
            // The guard is tried for each order.
            Some([trigger, answer] | [answer, trigger]) if is_of_trigger(&trigger) && is_of_answer(&answer) => {
                Some(Conjunct::Equal { trigger, answer })
            }
            _ => None,
        };
        let mut conjuncts: Vec<Conjunct> = guard.conjuncts().into_iter().filter_map(conjunct).collect();
        while conjuncts.pop_if(|last| matches!(last, Conjunct::OfAnswer(_))).is_some() {}
        Self(conjuncts)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub(super) fn of_trigger(&self, start: u64, env: &mut Env) -> Result<u64, EvalError> {
        self.0.iter().try_fold(start, |all, conjunct| match conjunct {
            Conjunct::Equal { trigger, .. } => Ok(join(all, &trigger.eval(env)?)),
            Conjunct::OfAnswer(_) => Ok(all),
        })
    }

    /// `None` if it answers no trigger at all.
    pub(super) fn of_answer(&self, mut all: u64, env: &mut Env) -> Result<Option<u64>, EvalError> {
        for conjunct in &self.0 {
            match conjunct {
                Conjunct::Equal { answer, .. } => all = join(all, &answer.eval(env)?),
                Conjunct::OfAnswer(condition) if condition.holds(env)? => {}
                Conjunct::OfAnswer(_) => return Ok(None),
            }
        }
        Ok(Some(all))
    }
}

fn join(all: u64, value: &Value) -> u64 {
    FxBuildHasher.hash_one((all, value.digest()))
}
