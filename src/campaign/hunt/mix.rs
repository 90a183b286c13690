//! The second stage of a hunt: several faults at random.

use super::site::{BaselineTraffic, FaultSite, TICK};
use crate::lang::{Dice, Duration, Time};
use crate::mqtt::End;
use crate::network::{Fault, FaultType};
use crate::scenario::Scenario;

/// Faults that led somewhere new, and the messages that came just after them.
pub(super) struct CorpusEntry {
    pub(super) faults: Vec<Fault>,
    pub(super) later_sites: Vec<FaultSite>,
}

struct Mixer<'m> {
    scenario: &'m Scenario,
    traffic: &'m BaselineTraffic,
    /// Each mix has only some kinds of fault, since one kind can hide what another would show.
    kinds: Vec<FaultType>,
    dice: &'m mut Dice,
}

fn pick<'t, T>(items: &'t [T], dice: &mut Dice) -> Option<&'t T> {
    if items.is_empty() { None } else { Some(&items[dice.position(items.len())]) }
}

/// A kill that the scenario has not asked for is tried only by itself.
pub(super) fn may_mix(scenario: &Scenario, kind: FaultType) -> bool {
    kind != FaultType::Kill || scenario.network.names_faults
}

/// Three in four build on an entry of the corpus, and the rest start afresh.
pub(super) fn draw(
    scenario: &Scenario,
    traffic: &BaselineTraffic,
    corpus: &[CorpusEntry],
    dice: &mut Dice,
) -> Vec<Fault> {
    const TRIES: usize = 20;
    let network = &scenario.network;
    // Of two entries, the one with fewer faults has more room to grow.
    let entry = [pick(corpus, dice), pick(corpus, dice)].into_iter().flatten().min_by_key(|entry| entry.faults.len());
    let entry = if entry.is_some() && dice.position(4) > 0 { entry } else { None };
    let mut faults = entry.map(|entry| entry.faults.clone()).unwrap_or_default();
    if faults.len() >= network.at_once {
        faults.remove(dice.position(faults.len()));
    }
    let room = network.at_once - faults.len();
    let wanted = faults.len() + (1 + usize::from(entry.is_none()) + dice.position(room)).min(room);
    let all: Vec<FaultType> = network.fault_types.iter().copied().filter(|kind| may_mix(scenario, *kind)).collect();
    let mut kinds = Vec::new();
    for &kind in &all {
        if dice.position(2) == 0 {
            kinds.push(kind);
        }
    }
    let mut mixer = Mixer { scenario, traffic, kinds, dice };
    for tried in 0..TRIES + wanted {
        if faults.len() == wanted {
            break;
        }
        if tried == TRIES / 2 + wanted {
            mixer.kinds.clone_from(&all);
        }
        let later_sites = entry.map_or(&[][..], |entry| &entry.later_sites);
        if let Some(fault) = mixer.fault(later_sites)
            && !faults.contains(&fault)
        {
            faults.push(fault);
        }
    }
    faults
}

impl Mixer<'_> {
    fn one_in(&mut self, count: usize) -> bool {
        self.dice.position(count) == 0
    }

    /// `None` if the kind of fault and the site that it drew do not go together.
    fn fault(&mut self, later_sites: &[FaultSite]) -> Option<Fault> {
        let (scenario, traffic, kind) = (self.scenario, self.traffic, *pick(&self.kinds, self.dice)?);
        let longest_outage = scenario.longest_outage();
        let cuts_power = matches!(kind, FaultType::Kill | FaultType::Reboot);
        if kind.is_outage() && !cuts_power && (traffic.groups.is_empty() || self.one_in(8)) {
            let (client, at) = (pick(&traffic.clients, self.dice)?, Time::ZERO + self.up_to(traffic.end.elapsed()));
            return Some(Fault::of(kind, self.up_to(longest_outage), End::Sent, client).at(at));
        }
        let site = match pick(later_sites, self.dice) {
            Some(site) if !self.one_in(4) => site,
            _ => pick(pick(&traffic.groups, self.dice)?, self.dice)?,
        };
        if !site.admits(kind, scenario) {
            return None;
        }
        Some(match kind {
            FaultType::Fail
            | FaultType::Drop
            | FaultType::Duplicate
            | FaultType::Corrupt
            | FaultType::Cut
            | FaultType::Split
            | FaultType::WithholdConnack
            | FaultType::WithholdSuback
            | FaultType::WithholdPingresp => site.fault(kind, Duration::ZERO),
            FaultType::Lag | FaultType::Throttle => site.fault(kind, self.up_to(scenario.longest_delay())),
            FaultType::Reorder => site.fault(kind, scenario.longest_delay()),
            FaultType::Withhold => pick(&site.lost_acknowledgements(), self.dice)?.clone(),
            FaultType::Delay => {
                let delay = if self.one_in(3) {
                    self.up_to(scenario.longest_delay())
                } else {
                    *pick(&traffic.boundaries(scenario, site.at), self.dice)?
                };
                if self.one_in(4) { Fault::of(kind, delay, site.end, &site.client) } else { site.fault(kind, delay) }
            }
            _ => {
                let length = match self.dice.position(4) {
                    0 | 1 if !kind.needs_length() => Duration::ZERO,
                    2 => longest_outage,
                    _ => self.up_to(longest_outage),
                };
                let at = match self.dice.position(4) {
                    0 => site.at,
                    1 => site.at + TICK,
                    2 => site.at.before(self.up_to(longest_outage)),
                    _ => site.at + self.up_to(scenario.longest_delay()),
                };
                site.fault(kind, length).at(at)
            }
        })
    }

    /// A whole number of ticks, and at least one, unless `longest` is less.
    fn up_to(&mut self, longest: Duration) -> Duration {
        TICK.times(1 + self.dice.up_to(longest).micros() / TICK.micros()).min(longest)
    }
}
