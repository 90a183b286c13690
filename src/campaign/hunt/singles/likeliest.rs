//! The first tries on real programs: what most often breaks them, in that order.

use crate::campaign::hunt::habits::Habits;
use crate::campaign::hunt::site::{BaselineTraffic, FaultSite, TICK};
use crate::lang::{Duration, Time};
use crate::mqtt::End;
use crate::network::{Fault, FaultType};
use crate::scenario::Scenario;

/// A round has so many of the messages that services receive, and as many of the others.
const IN_A_ROUND: usize = 3;
const ROUNDS: usize = 4;

type Way = fn(&Tries, &FaultSite) -> Vec<Vec<Fault>>;

struct Tries<'t> {
    scenario: &'t Scenario,
    traffic: &'t BaselineTraffic,
    habits: &'t Habits,
}

/// `turns` has the sites of each group's first turn, then those of the second, and so on.
pub(super) fn all(
    scenario: &Scenario,
    traffic: &BaselineTraffic,
    habits: &Habits,
    turns: &[(usize, &FaultSite)],
) -> Vec<Vec<Fault>> {
    // What the first two break stays broken, so they need not be tried at each message.
    const WAYS: [(Way, usize); 6] = [
        (reconnect, 1),
        (forgotten_session, 1),
        (redelivery, IN_A_ROUND),
        (queued_command, 2 * IN_A_ROUND),
        (restart, IN_A_ROUND),
        (late_will, IN_A_ROUND),
    ];
    let is_service = |site: &FaultSite| scenario.services.iter().any(|service| service.name == site.client);
    let (requests, messages): (Vec<&FaultSite>, Vec<_>) =
        turns.iter().map(|(_, site)| *site).partition(|site| site.is_http);
    let (inputs, mut others): (Vec<&FaultSite>, Vec<_>) =
        messages.into_iter().partition(|site| is_service(site) && site.end == End::Received);
    others.retain(|site| !is_service(site) || inputs.is_empty());
    let (tries, mut all) = (Tries { scenario, traffic, habits }, Vec::new());
    for round in 0..ROUNDS {
        for site in requests.chunks(IN_A_ROUND).nth(round).unwrap_or_default() {
            let kinds = [FaultType::Fail, FaultType::Drop].into_iter().filter(|kind| site.admits(*kind, scenario));
            all.extend(kinds.map(|kind| vec![site.fault(kind, Duration::ZERO)]));
        }
        let sites = [&inputs, &others].map(|sites| sites.chunks(IN_A_ROUND).nth(round).unwrap_or_default()).concat();
        for (way, most) in WAYS {
            for site in sites.iter().take(most) {
                let is_allowed = |faults: &Vec<Fault>| {
                    faults.len() <= scenario.network.at_once
                        && faults.iter().all(|own| site.admits(own.fault_type(), scenario))
                };
                all.extend(way(&tries, site).into_iter().filter(is_allowed));
            }
        }
    }
    all
}

impl Tries<'_> {
    /// Just after the message before this one, which leaves the most time to recover before it.
    fn lull_before(&self, site: &FaultSite) -> Time {
        self.traffic.instant_before(site.at) + TICK
    }
}

/// Also when all has long been quiet, which is when a retained message that comes again does harm.
fn reconnect(tries: &Tries, site: &FaultSite) -> Vec<Vec<Fault>> {
    let times = [tries.lull_before(site), tries.traffic.quietest_from(site.at)];
    times.map(|at| vec![site.fault(FaultType::Disconnect, Duration::ZERO).at(at)]).into()
}

fn forgotten_session(tries: &Tries, site: &FaultSite) -> Vec<Vec<Fault>> {
    vec![vec![site.fault(FaultType::Restart, Duration::ZERO).at(tries.lull_before(site))]]
}

fn redelivery(_: &Tries, site: &FaultSite) -> Vec<Vec<Fault>> {
    let cut = site.fault(FaultType::Disconnect, Duration::ZERO).at(site.at + TICK);
    let unacknowledged = site.lost_acknowledgements().into_iter().take(1).chain([cut]).collect();
    vec![vec![site.fault(FaultType::Duplicate, Duration::ZERO)], unacknowledged]
}

fn queued_command(tries: &Tries, site: &FaultSite) -> Vec<Vec<Fault>> {
    vec![vec![site.fault(FaultType::Disconnect, tries.scenario.longest_outage())]]
}

fn restart(_: &Tries, site: &FaultSite) -> Vec<Vec<Fault>> {
    vec![vec![site.fault(FaultType::Kill, Duration::ZERO).at(site.at + TICK)]]
}

/// A client with a will reconnects, and its will reaches the receiver of this message only after that.
fn late_will(tries: &Tries, site: &FaultSite) -> Vec<Vec<Fault>> {
    let (scenario, at) = (tries.scenario, site.at + TICK);
    let may_leave = |name| site.end == End::Received && site.client != name && tries.traffic.clients.contains(&name);
    let schedule = |name: &str| {
        let delay = Fault::of(FaultType::Delay, scenario.longest_delay(), End::Received, &site.client);
        vec![Fault::of(FaultType::Disconnect, Duration::ZERO, End::Sent, name).at(at), delay.on_nth(1).at(at)]
    };
    tries.habits.with_wills.iter().filter(|(_, name)| may_leave(name.clone())).map(|(_, name)| schedule(name)).collect()
}
