//! A deterministic machine as a table, in which all the outputs for one input are one response.

use indexmap::IndexSet;

use super::{Automaton, Partition};
use crate::lang::Result;
use crate::model::search::closure;

/// The response that has no output.
pub(crate) const SILENCE: usize = 0;

const MOST_CELLS: usize = 20_000_000;

/// What one state does on one input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct MealyCell {
    pub(crate) to: usize,
    pub(crate) response: usize,
    /// The automaton's edge that it came from.
    pub(crate) edge: usize,
}

/// The transition table of a deterministic automaton.
#[derive(Clone, Debug)]
pub(crate) struct Mealy {
    pub(crate) states: usize,
    pub(crate) inputs: usize,
    pub(crate) start: usize,
    /// A row for each state.
    pub(crate) cells: Vec<Option<MealyCell>>,
    pub(crate) responses: IndexSet<Vec<usize>>,
}

impl Mealy {
    /// `purpose` names what needs it, for the error.
    pub(crate) fn of(automaton: &Automaton, purpose: &str) -> Result<Self> {
        let refuse = |why: String| {
            let error = automaton.error(format!("{purpose} needs a deterministic Mealy machine, but {why}"));
            error.help("`model tests --method ioco`, `model walk` and `model compare` take any model")
        };
        if let Some(edge) = automaton.edges.iter().find(|edge| edge.input.is_none()) {
            let (state, label) = (&automaton.states[edge.from].name, automaton.label(edge));
            return Err(refuse(format!("state `{state}` can do `{label}` with no input")));
        }
        if let Some(why) = automaton.nondeterminism() {
            return Err(refuse(why));
        }
        let (states, inputs) = (automaton.states.len(), automaton.inputs.len());
        if states.saturating_mul(inputs) > MOST_CELLS {
            return Err(automaton.error(format!("states times inputs can be at most {MOST_CELLS} for {purpose}")));
        }
        let (mut cells, mut responses) = (vec![None; states * inputs], IndexSet::from([Vec::new()]));
        for (number, edge) in automaton.edges.iter().enumerate() {
            let response = responses.insert_full(edge.outputs.clone()).0;
            cells[edge.from * inputs + edge.input.unwrap_or(0)] =
                Some(MealyCell { to: edge.to, response, edge: number });
        }
        Ok(Self { states, inputs, start: automaton.start, cells, responses })
    }

    pub(crate) fn cell(&self, state: usize, input: usize) -> Option<MealyCell> {
        self.cells[state * self.inputs + input]
    }

    /// The inputs that a state specifies, each with its cell.
    pub(crate) fn row(&self, state: usize) -> impl Iterator<Item = (usize, MealyCell)> {
        (0..self.inputs).filter_map(move |input| Some((input, self.cell(state, input)?)))
    }

    /// The cells that a word passes, as far as it is specified.
    pub(crate) fn run(&self, mut state: usize, word: &[usize]) -> impl Iterator<Item = MealyCell> {
        word.iter().map_while(move |input| self.cell(state, *input).inspect(|cell| state = cell.to))
    }

    pub(crate) fn partition(&self) -> Partition {
        let moves = |state| self.row(state).map(|(input, cell)| (cell.response * self.inputs + input, cell.to));
        Partition::of(&(0..self.states).map(|state| moves(state).collect()).collect::<Vec<_>>())
    }

    /// For each state that can be reached, the state and input before it on a shortest way there.
    pub(crate) fn approaches(&self) -> Vec<Option<(usize, usize)>> {
        let mut before = vec![None; self.states];
        for state in closure([self.start], |state| self.row(state).map(|(_, cell)| cell.to)) {
            for (input, cell) in self.row(state).filter(|(_, cell)| cell.to != self.start) {
                before[cell.to].get_or_insert((state, input));
            }
        }
        before
    }

    /// With one state for each group of equivalent ones that can be reached.
    pub(crate) fn minimised(&self) -> Self {
        let partition = self.partition();
        let (mut kept, mut blocks) = (vec![self.start], IndexSet::from([partition.block(self.start)]));
        let (mut cells, mut next) = (Vec::new(), 0);
        while let Some(&state) = kept.get(next) {
            cells.extend((0..self.inputs).map(|input| {
                let cell = self.cell(state, input)?;
                let (to, is_new) = blocks.insert_full(partition.block(cell.to));
                if is_new {
                    kept.push(cell.to);
                }
                Some(MealyCell { to, ..cell })
            }));
            next += 1;
        }
        Self { states: kept.len(), inputs: self.inputs, start: 0, cells, responses: self.responses.clone() }
    }
}
