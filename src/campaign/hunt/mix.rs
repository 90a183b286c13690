//! The second stage of a hunt: several faults at random.

use super::site::{Site, TICK, Terrain};
use crate::lang::{Dice, Duration, Time};
use crate::mqtt::End;
use crate::network::{Fault, FaultType};
use crate::scenario::Scenario;

/// Faults that led somewhere new, and the messages that came just after they struck.
pub(super) struct Lead {
    pub(super) faults: Vec<Fault>,
    pub(super) aftermath: Vec<Site>,
}

struct Mixer<'m> {
    scenario: &'m Scenario,
    terrain: &'m Terrain,
    /// Each mix has only some sorts on, since one sort can hide what another would show.
    sorts: Vec<FaultType>,
    dice: &'m mut Dice,
}

fn pick<'t, T>(items: &'t [T], dice: &mut Dice) -> Option<&'t T> {
    (!items.is_empty()).then(|| &items[dice.position(items.len())])
}

/// Three in four build on a lead, and the rest start afresh.
pub(super) fn draw(scenario: &Scenario, terrain: &Terrain, leads: &[Lead], dice: &mut Dice) -> Vec<Fault> {
    const TRIES: usize = 20;
    let network = &scenario.network;
    // Of two leads, the one with fewer faults has more room to grow.
    let lead = [pick(leads, dice), pick(leads, dice)].into_iter().flatten().min_by_key(|lead| lead.faults.len());
    let lead = lead.filter(|_| dice.position(4) > 0);
    let mut faults = lead.map(|lead| lead.faults.clone()).unwrap_or_default();
    if faults.len() >= network.at_once {
        faults.remove(dice.position(faults.len()));
    }
    let room = network.at_once - faults.len();
    let wanted = faults.len() + (1 + usize::from(lead.is_none()) + dice.position(room)).min(room);
    let sorts = network.sorts.iter().copied().filter(|_| dice.position(2) == 0).collect();
    let mut mixer = Mixer { scenario, terrain, sorts, dice };
    for tried in 0..TRIES + wanted {
        if faults.len() == wanted {
            break;
        }
        if tried == TRIES / 2 + wanted {
            mixer.sorts.clone_from(&network.sorts);
        }
        let aftermath = lead.map_or(&[][..], |lead| &lead.aftermath);
        faults.extend(mixer.fault(aftermath).filter(|fault| !faults.contains(fault)));
    }
    faults
}

impl Mixer<'_> {
    fn one_in(&mut self, count: usize) -> bool {
        self.dice.position(count) == 0
    }

    /// `None` if the sort and the site that it drew do not go together.
    fn fault(&mut self, aftermath: &[Site]) -> Option<Fault> {
        let (scenario, terrain, sort) = (self.scenario, self.terrain, *pick(&self.sorts, self.dice)?);
        let longest_outage = scenario.network.longest_outage;
        if sort.is_outage() && sort != FaultType::Kill && (terrain.groups.is_empty() || self.one_in(8)) {
            let (client, at) = (pick(&terrain.clients, self.dice)?, Time::ZERO + self.up_to(terrain.end.elapsed()));
            return Some(Fault::of(sort, self.up_to(longest_outage), End::Sent, client).at(at));
        }
        let site = match pick(aftermath, self.dice) {
            Some(site) if !self.one_in(4) => site,
            _ => pick(pick(&terrain.groups, self.dice)?, self.dice)?,
        };
        site.admits(sort, scenario).then_some(())?;
        Some(match sort {
            FaultType::Drop | FaultType::Duplicate | FaultType::Corrupt => site.strike(sort, Duration::ZERO),
            FaultType::Reorder => site.strike(sort, scenario.longest_delay()),
            FaultType::Withhold => pick(&site.lost_acknowledgements(), self.dice)?.clone(),
            FaultType::Delay => {
                let delay = match self.one_in(3) {
                    true => self.up_to(scenario.longest_delay()),
                    false => *pick(&terrain.boundaries(scenario, site.at), self.dice)?,
                };
                if self.one_in(4) { Fault::of(sort, delay, site.end, &site.client) } else { site.strike(sort, delay) }
            }
            FaultType::Disconnect | FaultType::Blackhole | FaultType::Restart | FaultType::Kill => {
                let length = match self.dice.position(4) {
                    0 | 1 if sort != FaultType::Blackhole => Duration::ZERO,
                    2 => longest_outage,
                    _ => self.up_to(longest_outage),
                };
                let at = match self.dice.position(4) {
                    0 => site.at,
                    1 => site.at + TICK,
                    2 => site.at.before(self.up_to(longest_outage)),
                    _ => site.at + self.up_to(scenario.longest_delay()),
                };
                site.strike(sort, length).at(at)
            }
        })
    }

    /// A whole number of ticks, and at least one, unless `longest` is less.
    fn up_to(&mut self, longest: Duration) -> Duration {
        TICK.times(1 + self.dice.up_to(longest).micros() / TICK.micros()).min(longest)
    }
}
