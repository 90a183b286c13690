//! Contracts: they see a device's state around each rule, and its peers as they announce themselves.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;

use super::stalls::Stalls;
use super::{Counts, Finding, Judgement, Verdict};
use crate::device::machine::{Clause, Contract, Machine, Trigger};
use crate::device::{Call, Interpreter, position_of};
use crate::lang::expr::{Env, EvalError};
use crate::lang::{Duration, Time, Value, counted, one_line};
use crate::mqtt::{ClientId, ClientInfo};

/// Those of one name are one judge, however many rules and devices have it.
#[derive(Default)]
pub(crate) struct Contracts<'s> {
    tallies: IndexMap<&'s str, Tally>,
    /// Those that are false, and have time to settle.
    open: BTreeMap<Key, Open>,
    deadlines: BTreeSet<(Time, Key)>,
    opened: u64,
    stalls: Stalls,
}

/// A device, the contract's position in its machine, and for an `ensures` which of the rule's calls it is.
type Key = (ClientId, usize, u64);

struct Open {
    since: Time,
    locals: Vec<Value>,
}

#[derive(Default)]
struct Tally {
    counts: Counts,
    failure: Option<Finding>,
    doubt: Option<Finding>,
}

impl<'s> Contracts<'s> {
    pub(crate) fn new(machines: impl Iterator<Item = &'s Machine>) -> Self {
        let names = machines.flat_map(|machine| &machine.contracts).map(|contract| contract.name.as_str());
        Self { tallies: names.map(|name| (name, Tally::default())).collect(), ..Self::default() }
    }

    /// Looks at a device that has just started or reacted, by the `calls` of its rules.
    pub(crate) fn see(
        &mut self,
        client: &ClientInfo,
        device: &Interpreter<'s>,
        calls: impl Iterator<Item = Call>,
        now: Time,
    ) {
        let machine = device.machine();
        for call in calls {
            let (own, past) = call.locals.split_at(call.own_locals);
            for (at, contract) in machine.contracts.iter().enumerate() {
                let (state, variables, locals) = match contract.clause {
                    Clause::Requires(rule) if rule == call.rule => (past[0].as_text(), &past[2..], own),
                    Clause::Ensures(rule) if rule == call.rule => (
                        machine.states.get(call.state_after).map(|name| name.as_str()),
                        &call.variables_after[..],
                        &call.locals[..],
                    ),
                    _ => continue,
                };
                let env = &mut Env { state: state.unwrap_or_default(), variables, locals, ..device.view(now) };
                self.opened += 1;
                self.check(contract, (client.id, at, self.opened), client, env);
            }
        }
        let open: Vec<Key> = self.open_in(client.id).collect();
        for key in open {
            let (contract, locals) = (&machine.contracts[key.1], self.locals(key, device));
            if let Ok(truth @ (Some(true) | None)) =
                contract.condition.weigh(&mut Env { locals: &locals, ..device.view(now) })
            {
                self.settle(key, contract);
                self.tally(contract).counts.checked +=
                    u64::from(truth.is_some() && contract.clause != Clause::Invariant);
            }
        }
        for (at, contract) in machine.contracts.iter().enumerate() {
            if contract.clause == Clause::Invariant && !self.open.contains_key(&(client.id, at, 0)) {
                self.check(contract, (client.id, at, 0), client, &mut device.view(now));
            }
        }
    }

    fn tally(&mut self, contract: &'s Contract) -> &mut Tally {
        self.tallies.entry(&contract.name).or_default()
    }

    fn open_in(&self, device: ClientId) -> impl Iterator<Item = Key> {
        self.open.range((device, 0, 0)..=(device, usize::MAX, u64::MAX)).map(|(key, _)| *key)
    }

    fn check(&mut self, contract: &'s Contract, key: Key, client: &ClientInfo, env: &mut Env) {
        let weighed = contract.condition.weigh(env);
        if let Ok(Some(true) | None) = weighed {
            self.tally(contract).counts.checked += u64::from(matches!(weighed, Ok(Some(_))));
            return;
        }
        // An invariant stays open after it has failed, so that one lapse is one violation.
        if contract.settling > Duration::ZERO || contract.clause == Clause::Invariant {
            self.open.insert(key, Open { since: env.now, locals: env.locals.to_vec() });
        }
        if contract.settling > Duration::ZERO {
            self.deadlines.insert((env.now + contract.settling, key));
            self.tally(contract).counts.pending += 1;
        } else {
            self.accuse(contract, client, env.now, weighed.err(), env);
        }
    }

    fn settle(&mut self, key: Key, contract: &'s Contract) {
        let Some(open) = self.open.remove(&key) else { return };
        let was_pending = self.deadlines.remove(&(open.since + contract.settling, key));
        self.tally(contract).counts.pending -= u64::from(was_pending);
    }

    /// What the rule brought, but with `peer` as it is now.
    fn locals(&self, key: Key, device: &Interpreter) -> Vec<Value> {
        let (machine, mut locals) = (device.machine(), self.open[&key].locals.clone());
        if let Clause::Ensures(rule) = machine.contracts[key.1].clause
            && let Trigger::Peer { list, .. } = *machine.rules[rule].trigger
            && let Some(at) = position_of(&locals[0], device.peers(list))
        {
            locals[0] = device.peers(list)[at].clone();
        }
        locals
    }

    fn accuse(
        &mut self,
        contract: &'s Contract,
        client: &ClientInfo,
        since: Time,
        stuck: Option<EvalError>,
        env: &mut Env,
    ) {
        let (now, lag) = (env.now, self.stalls.lag_that_matters(since, env.now));
        let tally = self.tally(contract);
        let is_doubt = stuck.is_some() || lag.is_some();
        tally.counts.violations += u64::from(!is_doubt);
        (if is_doubt { &mut tally.doubt } else { &mut tally.failure }).get_or_insert_with(|| {
            let text = one_line(contract.condition.text());
            let reason = match (stuck, contract.clause, contract.settling) {
                (Some(stuck), ..) => format!("it cannot be worked out in {}: {}", client.name, stuck.message()),
                (_, Clause::Requires(_), _) => format!("it did not hold as {}'s rule fired", client.name),
                (_, Clause::Ensures(_), Duration::ZERO) => format!("it did not hold after {}'s rule", client.name),
                (_, Clause::Ensures(_), length) => {
                    format!("it did not come true within {length} of {}'s rule", client.name)
                }
                (_, _, Duration::ZERO) => format!("it became false in {}", client.name),
                (_, _, length) => format!("it was false in {} for longer than {length}", client.name),
            };
            let finding = Finding { devices: vec![client.id], ..Finding::new(now, reason) };
            let finding = finding.clue(since, format!("{} must have `{text}`", client.name));
            let finding =
                contract.condition.parts(env).into_iter().fold(finding, |finding, part| finding.clue(now, part));
            lag.into_iter().fold(finding, Finding::with_lag)
        });
    }

    /// A device that has been removed owes nothing more.
    pub(crate) fn forget(&mut self, device: ClientId, machine: &'s Machine) {
        let open: Vec<Key> = self.open_in(device).collect();
        open.into_iter().for_each(|key| self.settle(key, &machine.contracts[key.1]));
    }

    pub(crate) fn next_deadline(&self) -> Option<Time> {
        self.deadlines.first().map(|(deadline, _)| *deadline)
    }

    /// Judges what is due, at an instant that has no events left.
    pub(crate) fn close(&mut self, now: Time, clients: &[ClientInfo], devices: &[Interpreter<'s>]) {
        while let Some((_, key)) =
            self.next_deadline().filter(|due| *due <= now).and_then(|_| self.deadlines.pop_first())
        {
            let device = &devices[key.0.0];
            let (contract, locals) = (&device.machine().contracts[key.1], self.locals(key, device));
            let env = &mut Env { locals: &locals, ..device.view(now) };
            self.tally(contract).counts.pending -= 1;
            match contract.condition.weigh(env) {
                Ok(Some(true) | None) => drop(self.open.remove(&key)),
                weighed => self.accuse(contract, &clients[key.0.0], self.open[&key].since, weighed.err(), env),
            }
            if contract.clause != Clause::Invariant {
                self.open.remove(&key);
            }
        }
    }

    pub(crate) fn note_stall(&mut self, from: Time, until: Time) {
        self.stalls.note(from, until);
    }

    pub(crate) fn explain(&mut self, mut explain: impl FnMut(&mut Finding)) {
        let findings = self.tallies.values_mut().flat_map(|tally| [&mut tally.failure, &mut tally.doubt]).flatten();
        findings.for_each(|finding| finding.explain(&mut explain));
    }

    pub(crate) fn judgements(&self) -> Vec<Judgement> {
        let judgement = |(name, tally): (&&str, &Tally)| {
            let plain = |verdict, reason| Judgement::plain(name, verdict, reason, tally.counts);
            match (&tally.failure, &tally.doubt, tally.counts) {
                (Some(failure), ..) => failure.judgement(name, Verdict::Fail, tally.counts),
                (_, Some(doubt), _) => doubt.judgement(name, Verdict::Inconclusive, tally.counts),
                (.., Counts { checked: 0, pending: 0, .. }) => {
                    plain(Verdict::Inconclusive, "its premise never held".into())
                }
                (.., Counts { checked: 0, .. }) => plain(Verdict::Inconclusive, "it has yet to settle".into()),
                (.., Counts { checked, .. }) => plain(Verdict::Pass, format!("it held {}", counted(checked, "time"))),
            }
        };
        self.tallies.iter().map(judgement).collect()
    }
}
