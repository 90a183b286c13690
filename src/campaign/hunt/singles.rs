//! The first stage of a hunt: each fault on each message.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use super::site::{Site, TICK, Terrain};
use crate::lang::{Dice, Duration, Time};
use crate::mqtt::End;
use crate::network::{Fault, FaultType};
use crate::scenario::Scenario;

/// The groups of sites take turns, so that a small budget still reaches each.
pub(super) fn all(scenario: &Scenario, terrain: &Terrain, dice: &mut Dice) -> Vec<Vec<Fault>> {
    let times: FxHashMap<_, _> =
        terrain.groups.iter().flatten().map(|site| ((site.end, &site.client, site.nth_on_link), site.at)).collect();
    let mut turns: Vec<(usize, &Site)> = Vec::new();
    for group in &terrain.groups {
        let mut left: Vec<&Site> = group.iter().collect();
        turns.push((0, left.remove(0)));
        turns.extend((1..group.len()).map(|turn| (turn, left.swap_remove(dice.position(left.len())))));
    }
    turns.sort_by_key(|(turn, _)| *turn);
    let mut singles = Vec::new();
    for (_, site) in turns {
        let next = times.get(&(site.end, &site.client, site.nth_on_link + 1));
        let is_followed = next.is_some_and(|next| *next - site.at < scenario.longest_delay());
        singles.extend(at_site(scenario, terrain, site, is_followed));
    }
    // A client that only ever leaves a will has no site.
    let halfway = Time::from_micros(terrain.end.micros() / 2);
    let sorts: BTreeSet<FaultType> = scenario.network.sorts.iter().copied().collect();
    for client in &terrain.clients {
        let cuts = sorts.range(FaultType::Disconnect..FaultType::Kill);
        singles.extend(
            cuts.map(|sort| vec![Fault::of(*sort, scenario.network.longest_outage, End::Sent, client).at(halfway)]),
        );
    }
    let mut seen = FxHashSet::default();
    singles.retain(|faults| seen.insert(faults.iter().map(Fault::to_string).collect::<String>()));
    singles
}

fn at_site(scenario: &Scenario, terrain: &Terrain, site: &Site, is_followed: bool) -> Vec<Vec<Fault>> {
    let (network, just_after) = (&scenario.network, site.at + TICK);
    let mut singles = Vec::new();
    for &sort in network.sorts.iter().filter(|sort| site.admits(**sort, scenario)) {
        let strike = |size| vec![site.strike(sort, size)];
        match sort {
            FaultType::Drop | FaultType::Duplicate | FaultType::Corrupt => singles.push(strike(Duration::ZERO)),
            FaultType::Reorder => singles.extend(is_followed.then(|| strike(scenario.longest_delay()))),
            FaultType::Delay => {
                singles.extend(terrain.boundaries(scenario, site.at).into_iter().map(strike));
                singles.push(vec![Fault::of(sort, scenario.longest_delay(), site.end, &site.client)]);
            }
            // A lost acknowledgement shows only at the next connect, so one follows.
            FaultType::Withhold => {
                let can_reconnect = network.at_once > 1 && site.admits(FaultType::Disconnect, scenario);
                let cut = can_reconnect.then(|| site.strike(FaultType::Disconnect, Duration::ZERO).at(just_after));
                let lost = site.lost_acknowledgements().into_iter();
                singles.extend(lost.map(|lost| [lost].into_iter().chain(cut.clone()).collect()));
            }
            FaultType::Blackhole => singles.push(strike(network.longest_outage)),
            FaultType::Disconnect | FaultType::Restart | FaultType::Kill => {
                let afterwards = site.strike(sort, Duration::ZERO).at(just_after);
                singles.extend([strike(Duration::ZERO), strike(network.longest_outage), vec![afterwards]]);
            }
        }
    }
    singles
}
