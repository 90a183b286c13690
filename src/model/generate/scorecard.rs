//! What became of each mutant of a model, whichever way it was decided, and the scores of the suites.

use serde::Serialize;

use super::{Operator, Study, Suite};
use crate::judge::mutation::Status;
use crate::model::automaton::Automaton;

pub(crate) struct Scorecard<'s> {
    pub(crate) operators: Vec<String>,
    pub(crate) suites: Vec<Entrant>,
    pub(crate) mutants: Vec<Row<'s>>,
    pub(crate) is_sample: bool,
}

/// A suite that is scored.
pub(crate) struct Entrant {
    pub(crate) name: String,
    pub(crate) tests: usize,
    pub(crate) symbols: usize,
}

#[derive(Default, Serialize)]
pub(crate) struct Row<'s> {
    pub(crate) id: &'s str,
    pub(crate) operator: String,
    pub(crate) status: Status,
    pub(crate) witness: Option<Vec<&'s str>>,
    /// For each suite, the number of a test that kills it, from 1.
    pub(crate) killed_by: Vec<Option<usize>>,
    /// What a test would see, or why it is unknown or marked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) reason: Option<&'s str>,
    /// The rest are for a mutant of a model's text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) description: Option<&'s str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) place: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) refines: Option<bool>,
    /// Whether the suites kill it only if its own choices go that way.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) by_chance: bool,
}

impl Row<'_> {
    /// Gives it its status, by whether it conforms where that is known. With no suite, a witness is as good as a kill.
    pub(crate) fn judged(self, conforms: Option<bool>) -> Self {
        let status = match conforms {
            _ if self.killed_by.iter().any(Option::is_some) => Status::Killed,
            Some(false) if self.killed_by.is_empty() => Status::Killed,
            Some(false) => Status::Survived,
            Some(true) => Status::Equivalent,
            None => Status::Unknown,
        };
        Self { status, ..self }
    }
}

impl<'s> Scorecard<'s> {
    pub(crate) fn of(automaton: &'s Automaton, operators: &[Operator], suites: &[Suite], study: &'s Study) -> Self {
        let mutants = study.mutants.iter().map(|mutant| {
            let names = |word: &Vec<usize>| word.iter().map(|input| automaton.inputs[*input].name.as_str()).collect();
            let row = Row {
                id: &mutant.id,
                operator: mutant.operator.word(),
                witness: mutant.witness.as_ref().map(names),
                killed_by: mutant.killers.iter().map(|test| test.map(|test| test + 1)).collect(),
                ..Row::default()
            };
            row.judged(Some(mutant.witness.is_none()))
        });
        let entrant =
            |suite: &Suite| Entrant { name: suite.name.clone(), tests: suite.tests.len(), symbols: suite.symbols() };
        Self {
            operators: operators.iter().map(|operator| operator.word()).collect(),
            suites: suites.iter().map(entrant).collect(),
            mutants: mutants.collect(),
            is_sample: study.is_sample,
        }
    }

    pub(crate) fn count(&self, status: Status) -> usize {
        self.mutants.iter().filter(|mutant| mutant.status == status).count()
    }

    pub(crate) fn killed_by(&self, suite: usize) -> usize {
        self.mutants.iter().filter(|mutant| mutant.killed_by[suite].is_some()).count()
    }

    /// As a percentage of the mutants that are not held to be equivalent.
    pub(crate) fn score(&self, killed: usize) -> f64 {
        match self.mutants.len() - self.count(Status::Equivalent) - self.count(Status::Marked) {
            0 => 100.0,
            differing => 100.0 * killed as f64 / differing as f64,
        }
    }
}
