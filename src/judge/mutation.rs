//! What a mutation study found, of scenarios or of a model. A study of scenarios is saved in this form, so no key
//! is ever renamed or removed.

mod score;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;
use strum::IntoStaticStr;

use super::{Judge, Outcome, Verdict};
use crate::lang::Patch;

pub(crate) use score::KillFilter;

pub(crate) const VERSION: u32 = 1;

/// The result of a study: a record for each mutant, and what the mutants were tried against.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub(crate) struct Findings {
    pub(crate) mqrig_mutation: u32,
    /// Stands for the files, flags and choices that the study was made with.
    pub(crate) fingerprint: String,
    pub(crate) seed: u64,
    /// Such as `2/3`.
    pub(crate) shard: String,
    /// How many mutants the whole study has.
    pub(crate) planned: usize,
    /// The kinds that the scenarios have.
    pub(crate) judges: Vec<Judge>,
    pub(crate) scenarios: Vec<StudyScenario>,
    pub(crate) mutants: Vec<Record>,
    /// The text of each file that has a mutant.
    pub(crate) sources: BTreeMap<String, String>,
    #[serde(skip)]
    pub(crate) model: ModelStudy,
}

/// A scenario, as a study's test case.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct StudyScenario {
    pub(crate) name: String,
    pub(crate) file: String,
    /// As it declares, or if no scenario of the study does, the most states that one device enters.
    pub(crate) path_length: Option<u64>,
}

/// One mutant, and what became of it.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub(crate) struct Record {
    /// Its position in the whole study.
    pub(crate) number: usize,
    pub(crate) id: String,
    pub(crate) target: String,
    pub(crate) operator: String,
    pub(crate) description: String,
    pub(crate) status: Status,
    /// Why it is marked, or what the solver made of it.
    pub(crate) reason: Option<String>,
    /// The first scenario that it broke down in. It then counts for no judge.
    pub(crate) crash: Option<Crash>,
    pub(crate) killed_by: Names,
    pub(crate) caught: Vec<Catch>,
    /// The scenarios that it was not tried in, because it had been killed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) skipped: Vec<usize>,
    /// Inputs that tell it from the original. A model may have millions in all, so their text is shared.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) witness: Option<Vec<SmolStr>>,
    /// The scenario that was written to kill it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) solution: Option<String>,
    pub(crate) executions: u64,
    pub(crate) messages: u64,
    pub(crate) location: Option<Location>,
    pub(crate) diff: String,
    /// A diff of a Node-RED node's own code, which people are shown in its place.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) excerpt: Option<String>,
    #[serde(skip)]
    pub(crate) model: ModelRecord,
}

/// Whether a mutant was caught, or could be.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
#[serde(rename_all = "lowercase")]
pub(crate) enum Status {
    Killed,
    Survived,
    /// Proved so.
    Equivalent,
    /// Declared equivalent by a person.
    Marked,
    #[default]
    Unknown,
}

/// How a mutant broke down.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct Crash {
    pub(crate) scenario: usize,
    pub(crate) loops: bool,
    pub(crate) reason: String,
}

/// Judges, by kind.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub(crate) struct Names {
    pub(crate) acceptance: Vec<String>,
    pub(crate) monitors: Vec<String>,
    pub(crate) contracts: Vec<String>,
}

/// The judges that failed in one scenario.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct Catch {
    pub(crate) scenario: usize,
    #[serde(flatten)]
    pub(crate) by: Names,
}

/// The text that a mutant replaces. Lines and columns count from 1, and the end is not included.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct Location {
    pub(crate) file: String,
    pub(crate) start: (usize, usize),
    pub(crate) end: (usize, usize),
    pub(crate) replacement: String,
}

impl Status {
    pub(crate) fn word(self) -> &'static str {
        self.into()
    }
}

impl From<Patch<'_>> for Location {
    fn from(patch: Patch) -> Self {
        let (start, end) = (patch.position(patch.span.start), patch.position(patch.span.end));
        Self { file: patch.file.into(), start, end, replacement: patch.replacement }
    }
}

impl Names {
    pub(crate) fn failed_in(outcome: &Outcome) -> Self {
        let mut names = Self::default();
        let failed = outcome.judgements().filter(|(_, judgement)| judgement.verdict == Verdict::Fail);
        for (judge, judgement) in failed {
            names.add(judge, &judgement.name);
        }
        names
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (Judge, &str)> {
        let kinds = Judge::ALL.into_iter().zip([&self.acceptance, &self.monitors, &self.contracts]);
        kinds.flat_map(|(judge, names)| names.iter().map(move |name| (judge, name.as_str())))
    }

    fn add(&mut self, judge: Judge, name: &str) {
        let names = match judge {
            Judge::Acceptance => &mut self.acceptance,
            Judge::Monitor => &mut self.monitors,
            Judge::Contract => &mut self.contracts,
        };
        if !names.iter().any(|known| known == name) {
            names.push(name.to_owned());
        }
    }

    /// Whether a judge of this kind is among them, or with `None` of any kind.
    pub(crate) fn has(&self, judge: Option<Judge>) -> bool {
        self.iter().any(|(kind, _)| judge.is_none_or(|judge| judge == kind))
    }
}

impl Record {
    /// Notes the judges that failed in a scenario, if any did.
    pub(crate) fn add_catch(&mut self, scenario: usize, by: Names) {
        for (judge, name) in by.iter() {
            self.killed_by.add(judge, name);
        }
        if by.has(None) {
            self.caught.push(Catch { scenario, by });
        }
    }

    /// Whether it is one of those that a detection rate is out of.
    pub(crate) fn counts(&self) -> bool {
        self.crash.is_none() && !matches!(self.status, Status::Equivalent | Status::Marked)
    }

    pub(crate) fn is_alive(&self) -> bool {
        matches!(self.status, Status::Survived | Status::Unknown)
    }

    /// Why it broke down, or else why it has its status.
    pub(crate) fn why(&self) -> Option<&str> {
        self.crash.as_ref().map(|crash| crash.reason.as_str()).or(self.reason.as_deref())
    }

    /// Without the diff's header.
    pub(crate) fn diff_lines(&self) -> impl Iterator<Item = &str> {
        self.excerpt.as_ref().unwrap_or(&self.diff).lines().skip(if self.location.is_some() { 3 } else { 0 })
    }

    /// Its status, or how it broke down.
    pub(crate) fn fate(&self) -> &'static str {
        match &self.crash {
            Some(crash) if crash.loops => "looped",
            Some(_) => "crashed",
            None => self.status.word(),
        }
    }

    /// Such as `cloud.yaml:26`.
    pub(crate) fn place(&self) -> String {
        self.location.as_ref().map(|location| format!("{}:{}", location.file, location.start.0)).unwrap_or_default()
    }
}

impl Findings {
    pub(crate) fn is_complete(&self) -> bool {
        self.mutants.len() == self.planned
    }

    /// Whether each mutant that counts was tried in every scenario. If not, no scenario's own kills are known.
    pub(crate) fn is_full(&self) -> bool {
        self.mutants.iter().all(|mutant| mutant.skipped.is_empty() || !mutant.counts())
    }

    /// Refuses what no study could have written, so that the reports need not check.
    pub(crate) fn check(&self) -> Result<(), String> {
        let is_foreign = |mutant: &&Record| {
            let mut scenarios =
                mutant.caught.iter().map(|catch| catch.scenario).chain(mutant.crash.iter().map(|crash| crash.scenario));
            mutant.number >= self.planned || scenarios.any(|scenario| scenario >= self.scenarios.len())
        };
        match self.mutants.iter().find(is_foreign) {
            Some(mutant) => Err(format!("the mutant `{}` is not of this study", mutant.id)),
            None => Ok(()),
        }
    }

    pub(crate) fn add(&mut self, mutant: Record) {
        self.mutants.insert(self.mutants.partition_point(|earlier| earlier.number < mutant.number), mutant);
    }

    /// Takes in another part of the same study.
    pub(crate) fn absorb(&mut self, other: Self) {
        self.mutants.extend(other.mutants);
        self.mutants.sort_by_key(|mutant| mutant.number);
        self.mutants.dedup_by_key(|mutant| mutant.number);
        self.sources.extend(other.sources);
    }

    /// Each mutant whose fate is not what it was in `earlier`, with both fates. One that is in only one is `absent`.
    pub(crate) fn changes<'f>(&'f self, earlier: &'f Self) -> Vec<(&'f Record, &'static str, &'static str)> {
        let index = |findings: &'f Self| {
            findings.mutants.iter().map(|mutant| (&mutant.id, mutant.fate())).collect::<BTreeMap<_, _>>()
        };
        let (now, then) = (index(self), index(earlier));
        let gone = earlier.mutants.iter().filter(|mutant| !now.contains_key(&mutant.id));
        let fate =
            |fates: &BTreeMap<_, &'static str>, mutant: &'f Record| fates.get(&mutant.id).copied().unwrap_or("absent");
        let all = self.mutants.iter().chain(gone).map(|mutant| (mutant, fate(&then, mutant), fate(&now, mutant)));
        all.filter(|(_, then, now)| then != now).collect()
    }

    /// A model with no mutant that counts has a full score.
    pub(crate) fn model_score(&self, kills: usize) -> f64 {
        self.percent(kills, None).unwrap_or(100.0)
    }
}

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
