//! Faulty copies of a Mealy machine, by the operators of Fabbri et al. A mutant ignores an input that it has lost.

use rustc_hash::FxHashMap;
use strum::{EnumMessage, IntoStaticStr, VariantArray};

use crate::model::{Automaton, Mealy, MealyCell, SILENCE};

/// Stands for any response that the model does not give at that point.
const WRONG: usize = usize::MAX;

/// An arc is all the inputs that take one state to another with the same response.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumMessage, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum ArcOperator {
    ArcMissing,
    WrongStart,
    EventMissing,
    EventExchanged,
    EventExtra,
    StateExtra,
    StateMissing,
    OutputExchanged,
    OutputMissing,
    OutputExtra,
    DestinationExchanged,
}

/// A faulty Mealy machine, kept as the cells in which it differs.
pub(super) struct ArcMutant {
    pub(super) id: String,
    pub(super) start: usize,
    /// By position in the table, which may have one more row. Each is a target and a response.
    pub(super) changes: FxHashMap<usize, (usize, usize)>,
}

impl ArcOperator {
    pub(crate) fn word(self) -> String {
        <&str>::from(self).into()
    }

    /// How many places it may apply at, and in how many ways at each.
    fn extent(self, automaton: &Automaton, table: &Mealy) -> (usize, usize) {
        let ways = match self {
            Self::WrongStart | Self::StateMissing => return (table.states, 1),
            Self::ArcMissing | Self::EventMissing | Self::OutputMissing => 1,
            Self::EventExchanged | Self::EventExtra | Self::StateExtra => table.inputs,
            Self::OutputExchanged => table.responses.len(),
            Self::OutputExtra => automaton.outputs.len(),
            Self::DestinationExchanged => table.states,
        };
        (automaton.edges.len(), ways)
    }

    /// Its mutants are numbered below this, with gaps.
    pub(super) fn candidates(self, automaton: &Automaton, table: &Mealy) -> usize {
        let (places, ways) = self.extent(automaton, table);
        places * ways
    }

    pub(super) fn mutant(self, automaton: &Automaton, table: &Mealy, number: usize) -> Option<ArcMutant> {
        let ways = self.extent(automaton, table).1;
        let (place, way) = (number / ways, number % ways);
        let state_name = |state: usize| &automaton.states[state].name;
        if let Self::WrongStart | Self::StateMissing = self {
            let id = format!("{}:{}", self.word(), state_name(place));
            let entering = automaton.edges.iter().filter(|edge| self == Self::StateMissing && edge.to == place);
            let lost = entering.filter_map(|edge| Some((edge.from * table.inputs + edge.input?, (edge.from, SILENCE))));
            let start = if self == Self::WrongStart { place } else { table.start };
            return (place != table.start).then(|| ArcMutant { id, start, changes: lost.collect() });
        }
        let (from, input) = (automaton.edges[place].from, automaton.edges[place].input?);
        let MealyCell { to, response, .. } = table.cell(from, input)?;
        let arc = table.row(from).filter(|(_, cell)| (cell.to, cell.response) == (to, response));
        let arc: Vec<usize> = arc.map(|(input, _)| input).collect();
        let at = |input: usize| from * table.inputs + input;
        let (ignored, taken) = ((from, SILENCE), (to, response));
        let input_name = || automaton.inputs[way].name.clone();
        let (detail, changes) = match self {
            Self::ArcMissing if arc[0] == input => (None, arc.iter().map(|input| (at(*input), ignored)).collect()),
            Self::EventMissing if arc.len() > 1 => (None, vec![(at(input), ignored)]),
            Self::EventExchanged if !arc.contains(&way) => {
                (Some(input_name()), vec![(at(input), ignored), (at(way), taken)])
            }
            Self::EventExtra if arc[0] == input && !arc.contains(&way) => (Some(input_name()), vec![(at(way), taken)]),
            // The arc leads to a copy of its target, which answers one input wrongly.
            Self::StateExtra if table.cell(to, way).is_some() => {
                let copy = table.row(to).map(|(input, cell)| {
                    (table.cells.len() + input, (cell.to, if input == way { WRONG } else { cell.response }))
                });
                (Some(input_name()), copy.chain([(at(input), (table.states, response))]).collect())
            }
            Self::OutputExchanged if response != SILENCE && way != SILENCE && way != response => {
                (Some(automaton.spell(&table.responses[way])), vec![(at(input), (to, way))])
            }
            Self::OutputMissing if response != SILENCE => (None, vec![(at(input), (to, SILENCE))]),
            Self::OutputExtra => (Some(automaton.spell(&[way])), vec![(at(input), (to, WRONG))]),
            Self::DestinationExchanged if way != to => {
                (Some(state_name(way).clone()), vec![(at(input), (way, response))])
            }
            _ => return None,
        };
        let parts = [self.word(), state_name(from).clone(), automaton.inputs[input].name.clone()];
        let id = parts.into_iter().chain(detail).collect::<Vec<_>>().join(":");
        Some(ArcMutant { id, start: table.start, changes: changes.into_iter().collect() })
    }
}

impl ArcMutant {
    /// The next state and the response.
    pub(super) fn step(&self, table: &Mealy, state: usize, input: usize) -> (usize, usize) {
        let at = state * table.inputs + input;
        let unchanged = || table.cells.get(at).copied().flatten().map(|cell| (cell.to, cell.response));
        self.changes.get(&at).copied().or_else(unchanged).unwrap_or((state, SILENCE))
    }
}
