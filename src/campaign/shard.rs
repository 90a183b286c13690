//! One of N equal parts of a campaign, and the threads that work through it.

use std::fmt;
use std::str::FromStr;

use super::BrokerChoice;
use crate::lang::{Diagnostic, Result};
use crate::scenario::Scenario;

/// The `K/N` of `--shard`. Items are dealt out in turn, so that slow neighbours are spread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Shard {
    /// From 1.
    pub(crate) number: usize,
    pub(crate) of: usize,
}

impl Shard {
    pub(crate) const WHOLE: Self = Self { number: 1, of: 1 };

    /// Whether the item at `position`, from 0, is this shard's.
    pub(crate) fn takes(self, position: usize) -> bool {
        position % self.of == self.number - 1
    }

    /// The shards that `present` lacks. The error is why they cannot be parts of one campaign.
    pub(crate) fn missing(present: &[Self]) -> Result<Vec<Self>, String> {
        let of = present.first().map_or(1, |shard| shard.of);
        for (at, shard) in present.iter().enumerate() {
            if shard.of != of {
                return Err(format!("shards {} and {shard} are not parts of the same whole", present[0]));
            }
            if present[..at].contains(shard) {
                return Err(format!("shard {shard} is given twice"));
            }
        }
        Ok((1..=of).map(|number| Self { number, of }).filter(|shard| !present.contains(shard)).collect())
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const MOST: usize = 100_000;
        let (number, of) = text.split_once('/').unwrap_or_default();
        match (number.parse(), of.parse()) {
            (Ok(number), Ok(of @ ..=MOST)) if (1..=of).contains(&number) => Ok(Self { number, of }),
            _ => Err("write K/N, where K is from 1 to N, such as 2/3"),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}/{}", self.number, self.of)
    }
}

impl super::Campaign {
    /// Threads for `work` runs. Runs that share a broker would disturb each other. Where there are outside programs,
    /// there are more threads than cores, and `Admission` holds their runs back.
    pub(crate) fn pool(&self, jobs: Option<usize>, work: usize) -> Result<rayon::ThreadPool> {
        let shares_broker = |scenario: &Scenario| match self.broker_of(scenario) {
            BrokerChoice::Remote(..) => true,
            BrokerChoice::Started => scenario.broker.program.as_ref().is_some_and(|program| program.port != 0),
            BrokerChoice::Memory | BrokerChoice::Embedded => false,
        };
        let jobs = if self.scenarios.iter().any(shares_broker) { Some(1) } else { jobs };
        let mut threads = std::thread::available_parallelism().map_or(1, usize::from);
        if self.scenarios.iter().any(Scenario::is_open) {
            self.admission.set_cores(jobs.unwrap_or(threads));
            threads *= super::admission::RUNS_FOR_A_CORE;
        }
        let jobs = jobs.unwrap_or(threads).min(work).max(1);
        let pool = rayon::ThreadPoolBuilder::new().num_threads(jobs).stack_size(8 << 20).build();
        pool.map_err(|error| Diagnostic::rig(format!("cannot start {jobs} threads: {error}")))
    }
}
