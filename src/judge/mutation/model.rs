//! What `mqrig model mutants` adds to a study: whole suites are scored, and each mutant is decided apart from them.

use super::{Findings, Status};

/// The part of a study that only a model has.
#[derive(Clone, Debug, Default)]
pub(crate) struct ModelStudy {
    pub(crate) operators: Vec<String>,
    pub(crate) suites: Vec<SuiteSize>,
    pub(crate) is_sample: bool,
}

/// A suite that is scored.
#[derive(Clone, Debug)]
pub(crate) struct SuiteSize {
    pub(crate) name: String,
    pub(crate) tests: usize,
    pub(crate) symbols: usize,
}

/// The part of a record that only a model's mutant has.
#[derive(Clone, Debug, Default)]
pub(crate) struct ModelRecord {
    /// For each suite, the number of a test that kills it, from 1.
    pub(crate) killing_tests: Vec<Option<usize>>,
    pub(crate) refines: Option<bool>,
    /// Whether the suites kill it only if its own choices go that way.
    pub(crate) by_chance: bool,
}

impl ModelRecord {
    /// `conforms` is `None` where that is not known. With no suite, a witness is as good as a kill.
    pub(crate) fn status(&self, conforms: Option<bool>) -> Status {
        match conforms {
            _ if self.killing_tests.iter().any(Option::is_some) => Status::Killed,
            Some(false) if self.killing_tests.is_empty() => Status::Killed,
            Some(false) => Status::Survived,
            Some(true) => Status::Equivalent,
            None => Status::Unknown,
        }
    }
}

impl Findings {
    /// A model with no mutant that counts has a full score.
    pub(crate) fn model_score(&self, kills: usize) -> f64 {
        self.percent(kills, None).unwrap_or(100.0)
    }
}
