//! A study's network mutants: those that its scenarios list, or else a few for each link that carried messages.

use indexmap::IndexMap;

use super::{Candidate, Mutation, NETWORK};
use crate::campaign::Campaign;
use crate::device::mutate;
use crate::judge::{Monitor, Outcome};
use crate::lang::{Duration, MutationOperator};
use crate::network::Fault;

const SPARSE: u64 = 5;

pub(super) fn candidates(campaign: &Campaign, baselines: &[Outcome]) -> Vec<Candidate> {
    let listed: Vec<Fault> = campaign.scenarios.iter().flat_map(|scenario| scenario.mutants.network.clone()).collect();
    let faults = if listed.is_empty() { derived(campaign, baselines) } else { listed };
    let faults: IndexMap<String, Fault> = faults.into_iter().map(|fault| (fault.to_string(), fault)).collect();
    let candidate = |(description, fault): (String, Fault)| {
        let fitting =
            campaign.scenarios.iter().enumerate().filter(|(_, scenario)| scenario.check_fault(&fault).is_ok());
        Candidate {
            id: mutate::id(NETWORK, &[&description]),
            target: NETWORK.into(),
            operator: match description.split(' ').next() {
                Some("delay") => MutationOperator::Delay,
                Some("drop") => MutationOperator::Drop,
                Some("duplicate") => MutationOperator::Duplicate,
                _ => MutationOperator::OtherFault,
            },
            mutations: fitting.map(|(number, _)| (number, Mutation::Network(fault.clone().into()))).collect(),
            description,
        }
    };
    faults.into_iter().map(candidate).filter(|candidate| !candidate.mutations.is_empty()).collect()
}

/// On each client's way to the broker and from it: a delay of twice the longest deadline, losses, and a repeat.
fn derived(campaign: &Campaign, baselines: &[Outcome]) -> Vec<Fault> {
    let deadlines = campaign.scenarios.iter().flat_map(|scenario| &scenario.monitors).map(Monitor::deadline);
    let delay =
        deadlines.max().filter(|deadline| *deadline > Duration::ZERO).unwrap_or(Duration::from_secs(1)).times(2);
    let mut legs: IndexMap<String, u64> = IndexMap::new();
    for (scenario, outcome) in campaign.scenarios.iter().zip(baselines) {
        let members =
            |kind| scenario.clients[..scenario.tester().0].iter().filter(|client| client.kind == kind).count() as u64;
        for link in &outcome.latency {
            for (way, kind) in [("from", &link.from), ("to", &link.to)] {
                if let Some(each) = link.count.checked_div(members(kind.as_str())) {
                    let most = legs.entry(format!("{way} {kind}")).or_default();
                    *most = each.max(*most);
                }
            }
        }
    }
    let mut faults = Vec::new();
    for (leg, messages) in legs {
        faults.extend([format!("delay {delay} {leg}"), format!("drop first 1 {leg}")]);
        if messages >= SPARSE {
            faults.push(format!("drop every {SPARSE} {leg}"));
        }
        faults.push(format!("duplicate {leg}"));
    }
    faults.iter().filter_map(|fault| fault.parse().ok()).collect()
}
