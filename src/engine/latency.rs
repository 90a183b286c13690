//! How long messages take, for each link between two kinds of device.

use hdrhistogram::Histogram;
use rustc_hash::FxHashMap;
use smol_str::SmolStr;

use crate::judge::outcome::Latency;
use crate::lang::Duration;
use crate::mqtt::{ClientId, ClientInfo, Role};

pub(super) struct Latencies {
    kinds: Vec<SmolStr>,
    kind_of: Vec<u32>,
    links: FxHashMap<(u32, u32), Link>,
}

#[derive(Default)]
struct Link {
    /// Most simulated messages take no time, and are only counted.
    instant: u64,
    slower: Option<Histogram<u64>>,
    /// Exact, where a histogram rounds up.
    max: Duration,
}

fn histogram() -> Histogram<u64> {
    Histogram::new(3).expect("three digits is a precision that it has")
}

impl Latencies {
    pub(super) fn new(clients: &[ClientInfo]) -> Self {
        let mut latencies = Self { kinds: Vec::new(), kind_of: Vec::new(), links: FxHashMap::default() };
        clients.iter().for_each(|client| latencies.admit(client));
        latencies
    }

    /// Clients come in the order of their ids. Past the first few kinds, guests are counted together.
    pub(super) fn admit(&mut self, client: &ClientInfo) {
        const MOST_KINDS: usize = 32;
        let kind = if client.role == Role::Guest && self.kinds.len() >= MOST_KINDS { "others" } else { &client.kind };
        let known = self.kinds.iter().rposition(|known| known == kind);
        self.kind_of.push(known.unwrap_or(self.kinds.len()) as u32);
        self.kinds.extend(known.is_none().then(|| kind.into()));
    }

    pub(super) fn record(&mut self, from: ClientId, to: ClientId, taken: Duration) {
        let link = self.links.entry((self.kind_of[from.0], self.kind_of[to.0])).or_default();
        if taken == Duration::ZERO {
            link.instant += 1;
            return;
        }
        link.max = taken.max(link.max);
        let histogram = link.slower.get_or_insert_with(histogram);
        if histogram.record(taken.micros()).is_err() {
            histogram.saturating_record(taken.micros());
        }
    }

    /// In the order the devices were declared.
    pub(super) fn summary(&self) -> Vec<Latency> {
        let mut links: Vec<_> = self.links.iter().collect();
        links.sort_by_key(|(link, _)| **link);
        let summarise = |((from, to), Link { instant, slower, max }): (&(u32, u32), &Link)| {
            let mut histogram = slower.clone().unwrap_or_else(histogram);
            histogram.saturating_record_n(0, *instant);
            let at = |quantile| Duration::from_micros(histogram.value_at_quantile(quantile)).min(*max);
            let (from, to) = (self.kinds[*from as usize].clone(), self.kinds[*to as usize].clone());
            Latency { from, to, count: histogram.len(), p50: at(0.5), p90: at(0.9), p99: at(0.99), max: *max }
        };
        links.into_iter().map(summarise).collect()
    }
}
