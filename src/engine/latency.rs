//! How long messages take, from each kind of client to each other.

use std::rc::Rc;

use hdrhistogram::Histogram;
use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxBuildHasher;
use smol_str::SmolStr;

use crate::judge::Latency;
use crate::lang::Duration;
use crate::mqtt::{ClientId, ClientInfo, Role};

const MOST_KINDS: usize = 32;

/// The times from sending to receiving, by the kinds of the two clients.
#[derive(Default)]
pub(super) struct Latencies {
    kinds: IndexSet<SmolStr, FxBuildHasher>,
    kind_of: Vec<u32>,
    pairs: IndexMap<(u32, u32), PairLatency, FxBuildHasher>,
    /// By the kind of receiver, the pair that it was last in, which is mostly its next too.
    last_pair: Vec<usize>,
}

#[derive(Default)]
struct PairLatency {
    /// Most simulated messages take no time, and are only counted.
    instant: u64,
    slower: Option<Histogram<u64>>,
    /// Exact, where a histogram rounds up.
    max: Duration,
}

fn histogram() -> Histogram<u64> {
    Histogram::new(3).expect("three digits is a precision that it has")
}

impl PairLatency {
    #[inline(never)]
    fn record(&mut self, taken: Duration) {
        self.max = taken.max(self.max);
        let histogram = self.slower.get_or_insert_with(histogram);
        if histogram.record(taken.micros()).is_err() {
            histogram.saturating_record(taken.micros());
        }
    }
}

impl Latencies {
    /// Past the first few kinds, guests are counted together.
    #[cold]
    fn add_new_clients(&mut self, clients: &[Rc<ClientInfo>]) {
        for client in &clients[self.kind_of.len()..] {
            let kind =
                if client.role == Role::Guest && self.kinds.len() >= MOST_KINDS { "others" } else { &client.kind };
            self.kind_of.push(self.kinds.insert_full(kind.into()).0 as u32);
        }
        self.last_pair.resize(self.kinds.len(), 0);
    }

    #[inline]
    pub(super) fn record(&mut self, from: ClientId, to: ClientId, taken: Duration, clients: &[Rc<ClientInfo>]) {
        if self.kind_of.len() < clients.len() {
            self.add_new_clients(clients);
        }
        let kinds = (self.kind_of[from.0], self.kind_of[to.0]);
        let last = &mut self.last_pair[kinds.1 as usize];
        let pair = match self.pairs.get_index_mut(*last) {
            Some((known, pair)) if *known == kinds => pair,
            _ => {
                let entry = self.pairs.entry(kinds);
                *last = entry.index();
                entry.or_default()
            }
        };
        if taken == Duration::ZERO {
            pair.instant += 1;
        } else {
            pair.record(taken);
        }
    }

    /// In the order the devices were declared.
    pub(super) fn summary(&self) -> Vec<Latency> {
        let mut pairs: Vec<_> = self.pairs.iter().collect();
        pairs.sort_by_key(|(pair, _)| **pair);
        let summarise = |((from, to), PairLatency { instant, slower, max }): (&(u32, u32), &PairLatency)| {
            let mut all = slower.clone();
            if let Some(all) = &mut all {
                all.saturating_record_n(0, *instant);
            }
            let count = all.as_ref().map_or(*instant, Histogram::len);
            let at = |quantile| {
                Duration::from_micros(all.as_ref().map_or(0, |all| all.value_at_quantile(quantile))).min(*max)
            };
            let (from, to) = (self.kinds[*from as usize].clone(), self.kinds[*to as usize].clone());
            Latency { from, to, count, p50: at(0.5), p90: at(0.9), p99: at(0.99), max: *max }
        };
        pairs.into_iter().map(summarise).collect()
    }
}
