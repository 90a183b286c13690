//! The first stage of a hunt: each fault on each message.

mod likeliest;

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use super::habits::Habits;
use super::site::{BaselineTraffic, FaultSite, TICK};
use crate::lang::{Dice, Duration, Time};
use crate::mqtt::End;
use crate::network::{Fault, FaultType};
use crate::scenario::Scenario;

/// The groups of sites take turns, so that a small budget still reaches each.
pub(super) fn all(scenario: &Scenario, traffic: &BaselineTraffic, habits: &Habits, dice: &mut Dice) -> Vec<Vec<Fault>> {
    let times: FxHashMap<_, _> =
        traffic.groups.iter().flatten().map(|site| ((site.end, &site.client, site.nth_on_link), site.at)).collect();
    let mut turns: Vec<(usize, &FaultSite)> = Vec::new();
    for group in &traffic.groups {
        let mut left: Vec<&FaultSite> = group.iter().collect();
        turns.push((0, left.remove(0)));
        for turn in 1..group.len() {
            let drawn = dice.position(left.len());
            turns.push((turn, left.swap_remove(drawn)));
        }
    }
    turns.sort_by_key(|(turn, _)| *turn);
    let mut singles = if scenario.is_live() { likeliest::all(scenario, traffic, habits, &turns) } else { Vec::new() };
    for (_, site) in turns {
        let next = times.get(&(site.end, &site.client, site.nth_on_link + 1));
        let is_followed = next.is_some_and(|next| *next - site.at < scenario.longest_delay());
        singles.extend(at_site(scenario, traffic, site, is_followed));
    }
    // A client that only ever leaves a will has no site.
    let halfway = Time::from_micros(traffic.end.micros() / 2);
    let kinds: BTreeSet<FaultType> = scenario.network.fault_types.iter().copied().collect();
    for client in &traffic.clients {
        for kind in kinds.range(FaultType::Disconnect..FaultType::Kill) {
            singles.push(vec![Fault::of(*kind, scenario.longest_outage(), End::Sent, client).at(halfway)]);
        }
    }
    let mut seen = FxHashSet::default();
    singles.retain(|faults| seen.insert(faults.iter().map(Fault::to_string).collect::<String>()));
    singles
}

fn at_site(scenario: &Scenario, traffic: &BaselineTraffic, site: &FaultSite, is_followed: bool) -> Vec<Vec<Fault>> {
    let (network, just_after) = (&scenario.network, site.at + TICK);
    let can_reconnect = network.at_once > 1 && site.admits(FaultType::Disconnect, scenario);
    let mut singles = Vec::new();
    for &kind in network.fault_types.iter().filter(|kind| site.admits(**kind, scenario)) {
        let fault = |size| vec![site.fault(kind, size)];
        match kind {
            FaultType::Fail
            | FaultType::Drop
            | FaultType::Duplicate
            | FaultType::Corrupt
            | FaultType::Cut
            | FaultType::Split
            | FaultType::WithholdPingresp => singles.push(fault(Duration::ZERO)),
            FaultType::Lag | FaultType::Throttle => singles.push(fault(scenario.longest_delay())),
            // These come only with a new connection, so one is made if the network may.
            FaultType::WithholdConnack | FaultType::WithholdSuback => {
                let cut = can_reconnect.then(|| site.fault(FaultType::Disconnect, Duration::ZERO));
                singles.push(fault(Duration::ZERO).into_iter().chain(cut).collect());
            }
            FaultType::Reorder if is_followed => singles.push(fault(scenario.longest_delay())),
            FaultType::Reorder => {}
            FaultType::Delay => {
                singles.extend(traffic.boundaries(scenario, site.at).into_iter().map(fault));
                singles.push(vec![Fault::of(kind, scenario.longest_delay(), site.end, &site.client)]);
            }
            // A lost acknowledgement shows only at the next connect, so one follows.
            FaultType::Withhold => {
                let cut = can_reconnect.then(|| site.fault(FaultType::Disconnect, Duration::ZERO).at(just_after));
                let lost = site.lost_acknowledgements().into_iter();
                singles.extend(lost.map(|lost| [lost].into_iter().chain(cut.clone()).collect()));
            }
            FaultType::Refuse | FaultType::Reject | FaultType::Blackhole | FaultType::Flap | FaultType::Skew => {
                singles.push(fault(scenario.longest_outage()));
            }
            FaultType::Disconnect
            | FaultType::Reset
            | FaultType::HalfOpen
            | FaultType::Restart
            | FaultType::Kill
            | FaultType::Reboot => {
                let afterwards = site.fault(kind, Duration::ZERO).at(just_after);
                singles.extend([fault(Duration::ZERO), fault(scenario.longest_outage()), vec![afterwards]]);
            }
        }
    }
    singles
}
