//! The failures that a hunt has found, and which new ones are worth shrinking.

use super::Tried;
use super::shrink::{self, Example, Way};
use super::triage::{FailureKind, Triage};
use crate::campaign::FailureSource;
use crate::lang::Result;
use crate::network::{Fault, FaultType};

/// For each judge's lasting failures.
const MOST_SHRUNK: usize = 8;
const MOST_SHOWN: usize = 3;

/// One judge that a hunt made fail with one kind of failure, and the smallest faults that do it.
pub(crate) struct HuntFailure {
    pub(crate) source: FailureSource,
    /// `None` if it could not be diagnosed.
    pub(crate) kind: Option<FailureKind>,
    /// How many of the runs it failed.
    pub(crate) runs: u64,
    /// The smallest first. No two have the same kinds of fault.
    pub(crate) ways: Vec<Way>,
    shrunk: usize,
}

/// How many ways to fail each judge are worth shrinking, besides any lasting one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Variety {
    OneWay,
    OneOfEachKind,
    SeveralWays,
}

/// In the order they were found.
#[derive(Default)]
pub(crate) struct Failures(Vec<HuntFailure>);

impl Failures {
    /// A failure with no diagnosis is left out, if its judge has failed with one too.
    pub(crate) fn iter(&self) -> impl Iterator<Item = &HuntFailure> {
        let is_diagnosed =
            |source: &FailureSource| self.0.iter().any(|other| other.source == *source && other.kind.is_some());
        self.0.iter().filter(move |failure| failure.kind.is_some() || !is_diagnosed(&failure.source))
    }

    /// How many have failed.
    pub(super) fn judges(&self) -> usize {
        (0..self.0.len()).filter(|at| self.0[..*at].iter().all(|earlier| earlier.source != self.0[*at].source)).count()
    }

    /// Adds a failure of the run with no fault added, which has nothing to shrink.
    pub(super) fn add_unprovoked(&mut self, source: FailureSource, example: Example) {
        let (kind, way) = (example.kind_of(&source), Way { example, repeats: true, is_shrunk: true });
        self.0.push(HuntFailure { source, kind, runs: 1, ways: vec![way], shrunk: 0 });
    }

    /// Counts a failure, and says whether it is worth shrinking. It is not if a known one needs no other types of fault.
    pub(super) fn count(
        &mut self,
        source: &FailureSource,
        kind: Option<FailureKind>,
        faults: &[Fault],
        variety: Variety,
    ) -> bool {
        let is_lasting = kind == Some(FailureKind::Lasting);
        let mut known = self.0.iter().position(|own| own.source == *source && own.kind == kind);
        if known.is_none() && variety == Variety::OneWay && !is_lasting {
            known = self.0.iter().position(|own| own.source == *source);
        }
        let Some(failure) = known.map(|at| &mut self.0[at]) else { return true };
        failure.runs += 1;
        let (first, has_room) = (&failure.ways[0], failure.shrunk < MOST_SHRUNK);
        let is_wanted = has_room && (!first.repeats || is_lasting && variety == Variety::SeveralWays);
        let is_known = failure.ways.iter().any(|known| known.repeats && is_within(known.faults(), faults));
        !is_known && (is_wanted || faults.len() < first.faults().len())
    }

    /// Shrinks a failure, and keeps it if that is news.
    pub(super) fn shrink(
        &mut self,
        triage: Triage,
        source: &FailureSource,
        found: Example,
        tried: &mut Tried,
    ) -> Result<()> {
        let kind = found.kind_of(source);
        // One bug often fails several judges, and runs with outside programs are dear.
        let mut known = self.0.iter().filter(|other| other.source != *source).flat_map(|other| &other.ways);
        let serves = |way: &&Way| way.example.kind_of(source) == kind && is_within(way.faults(), &found.trial.added);
        let way = match known.find(serves) {
            Some(way) if kind.is_some() && triage.scenario().is_live() => way.clone(),
            _ => shrink::shrink(triage, source, found, tried)?,
        };
        let kind = way.example.kind_of(source);
        let Some(failure) = self.0.iter_mut().find(|own| own.source == *source && own.kind == kind) else {
            self.0.push(HuntFailure { source: source.clone(), kind, runs: 1, ways: vec![way], shrunk: 1 });
            return Ok(());
        };
        failure.shrunk += 1;
        let ways = &mut failure.ways;
        ways.retain(|known| known.repeats || !way.repeats);
        if !ways.iter().any(|known| !way.repeats || is_within(known.faults(), way.faults())) {
            ways.retain(|known| !is_within(way.faults(), known.faults()));
            ways.push(way);
            ways.sort_by_key(|way| rank(way.faults(), way.repeats));
            ways.truncate(if kind == Some(FailureKind::Lasting) { MOST_SHOWN } else { 1 });
        }
        Ok(())
    }

    /// The one with the fewest faults, which may be none.
    pub(crate) fn smallest(&self) -> Option<&HuntFailure> {
        self.iter().min_by_key(|failure| failure.rank())
    }
}

impl HuntFailure {
    pub(crate) fn rank(&self) -> Rank {
        rank(self.ways[0].faults(), self.ways[0].repeats)
    }
}

/// The least is the smallest failure.
pub(crate) type Rank = (bool, usize, Vec<FaultType>);

pub(crate) fn rank(faults: &[Fault], repeats: bool) -> Rank {
    (!repeats, faults.len(), types_of(faults))
}

pub(super) fn types_of(faults: &[Fault]) -> Vec<FaultType> {
    let mut types: Vec<FaultType> = faults.iter().map(Fault::fault_type).collect();
    types.sort();
    types
}

/// Whether `many` has at least as many faults of each type as `few`.
fn is_within(few: &[Fault], many: &[Fault]) -> bool {
    let mut many = types_of(many).into_iter();
    types_of(few).into_iter().all(|own| many.any(|other| other == own))
}
