//! Lets an explorer steer a machine's choices, and see which branches it took and how narrowly.

use super::Interpreter;
use crate::device::Branch;
use crate::lang::{Expression, GuardMargin, Locals, Time, Value};

/// Steers one step's choices and records its branches, each by its position in its file.
#[derive(Clone, Default)]
pub(crate) struct BranchProbe {
    /// For each `either:` in turn, which branch to pick and how many were open.
    picks: Vec<(usize, usize)>,
    picked: usize,
    pub(crate) taken: Vec<usize>,
    /// With the branch, and the state that the machine was in.
    pub(crate) margins: Vec<(usize, usize, GuardMargin)>,
}

impl BranchProbe {
    /// A probe that makes the next combination of picks, until all have been made.
    pub(crate) fn successor(&self) -> Option<Self> {
        let last = self.picks.iter().rposition(|(pick, open)| pick + 1 < *open)?;
        let mut picks = self.picks[..=last].to_vec();
        picks[last].0 += 1;
        Some(Self { picks, ..Self::default() })
    }
}

impl Interpreter<'_> {
    /// How often an `every:` rule has come round.
    pub(crate) fn ticks(&self, rule: usize) -> u64 {
        self.clocks[rule].count
    }

    /// Its state's number, and its variables.
    pub(crate) fn memory(&self) -> (usize, &[Value]) {
        (self.state, &self.variables)
    }

    pub(super) fn pick(&mut self, open: usize) -> usize {
        let Some(probe) = &mut self.probe else { return self.dice.position(open) };
        if probe.picked == probe.picks.len() {
            probe.picks.push((0, open));
        }
        probe.picked += 1;
        probe.picks[probe.picked - 1].0
    }

    #[cold]
    pub(super) fn measure(&mut self, branch: &Branch, guard: &Expression, now: Time, locals: Locals) {
        let (state, margins) = (self.state, guard.margins(&mut self.env(now, locals)));
        if let Some(probe) = &mut self.probe {
            probe.margins.extend(margins.into_iter().map(|margin| (branch.place.position(), state, margin)));
        }
    }
}
