//! Contracts: they see a device's state around each rule, and its peers as they announce themselves.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;

use super::breach::Violation;
use super::uncertainty::Uncertainties;
use super::{Breach, Counts, Finding, Judgement, Verdict};
use crate::device::{Call, Clause, Contract, Interpreter, Machine, Trigger, position_of};
use crate::lang::{Duration, Env, EvalError, Gaps, Locals, Time, Value, counted, one_line};
use crate::mqtt::{ClientId, ClientInfo};

/// Judges a run's contracts. Those of one name are one judge, however many rules and devices have it.
#[derive(Default)]
pub(crate) struct Contracts<'s> {
    records: IndexMap<&'s str, ContractRecord>,
    /// Those that are false, and have time to settle.
    open: BTreeMap<CheckKey, OpenCheck>,
    deadlines: BTreeSet<(Time, CheckKey)>,
    opened: u64,
    uncertainties: Uncertainties,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct CheckKey {
    device: ClientId,
    /// The contract's position in the device's machine.
    at: usize,
    /// Which call of a rule it is for. 0 for an invariant.
    call: u64,
}

struct OpenCheck {
    since: Time,
    locals: Vec<Value>,
}

#[derive(Default)]
struct ContractRecord {
    counts: Counts,
    failure: Option<Finding>,
    breach: Breach,
    inconclusive: Option<Finding>,
    /// Whether it has been false, and come true in the time that it had to settle.
    has_settled: bool,
}

impl<'s> Contracts<'s> {
    pub(crate) fn new(machines: impl Iterator<Item = &'s Machine>) -> Self {
        let names = machines.flat_map(|machine| &machine.contracts).map(|contract| contract.name.as_str());
        Self { records: names.map(|name| (name, ContractRecord::default())).collect(), ..Self::default() }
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
                let env = &mut Env {
                    state: state.unwrap_or_default(),
                    variables,
                    locals: Locals::of(locals),
                    ..device.view(now)
                };
                self.opened += 1;
                self.check(contract, CheckKey { device: client.id, at, call: self.opened }, client, env);
            }
        }
        for key in self.open_in(client.id) {
            let (contract, locals) = (&machine.contracts[key.at], self.locals(key, device));
            let weighed = contract.condition.weigh(&mut Env { locals: Locals::of(&locals), ..device.view(now) });
            if let Ok(truth @ (Some(true) | None)) = weighed {
                self.settle(key, contract);
                self.record(contract).has_settled = true;
                self.record(contract).counts.checked +=
                    u64::from(truth.is_some() && contract.clause != Clause::Invariant);
            }
        }
        for (at, contract) in machine.contracts.iter().enumerate() {
            let key = CheckKey { device: client.id, at, call: 0 };
            if contract.clause == Clause::Invariant && !self.open.contains_key(&key) {
                self.check(contract, key, client, &mut device.view(now));
            }
        }
    }

    fn record(&mut self, contract: &'s Contract) -> &mut ContractRecord {
        self.records.entry(&contract.name).or_default()
    }

    fn open_in(&self, device: ClientId) -> Vec<CheckKey> {
        let keys = self.open.range(CheckKey { device, at: 0, call: 0 }..).map(|(key, _)| *key);
        keys.take_while(|key| key.device == device).collect()
    }

    fn check(&mut self, contract: &'s Contract, key: CheckKey, client: &ClientInfo, env: &mut Env) {
        let weighed = contract.condition.weigh(env);
        if let Ok(Some(true) | None) = weighed {
            self.record(contract).counts.checked += u64::from(matches!(weighed, Ok(Some(_))));
            return;
        }
        // An invariant stays open after it has failed, so that one lapse is one violation.
        if contract.settling > Duration::ZERO || contract.clause == Clause::Invariant {
            self.open.insert(key, OpenCheck { since: env.now, locals: env.locals.to_vec() });
        }
        if contract.settling > Duration::ZERO {
            self.deadlines.insert((env.now + contract.settling, key));
            self.record(contract).counts.pending += 1;
        } else {
            self.fail(contract, client, env.now, weighed.err(), env);
        }
    }

    fn settle(&mut self, key: CheckKey, contract: &'s Contract) {
        let Some(open) = self.open.remove(&key) else { return };
        let was_pending = self.deadlines.remove(&(open.since + contract.settling, key));
        self.record(contract).counts.pending -= u64::from(was_pending);
    }

    /// What the rule brought, but with `peer` as it is now.
    fn locals(&self, key: CheckKey, device: &Interpreter) -> Vec<Value> {
        let (machine, mut locals) = (device.machine(), self.open[&key].locals.clone());
        if let Clause::Ensures(rule) = machine.contracts[key.at].clause
            && let Trigger::Peer { list, .. } = *machine.rules[rule].trigger
            && let Some(at) = position_of(&locals[0], device.peers(list))
        {
            locals[0] = device.peers(list)[at].clone();
        }
        locals
    }

    fn fail(
        &mut self,
        contract: &'s Contract,
        client: &ClientInfo,
        since: Time,
        error: Option<EvalError>,
        env: &mut Env,
    ) {
        let (now, uncertainty) = (env.now, self.uncertainties.of_bound(env.now - since, env.now));
        let record = self.record(contract);
        let is_violation = error.is_none() && uncertainty.is_none();
        if is_violation {
            record.counts.violations += 1;
            record.breach.add(if now > since { Violation::Overdue(since) } else { Violation::Forbidden(now) });
        }
        let first = if is_violation { &mut record.failure } else { &mut record.inconclusive };
        first.get_or_insert_with(|| {
            let text = one_line(contract.condition.text());
            let reason = match (error, contract.clause, contract.settling) {
                (Some(error), ..) => format!("it cannot be worked out in {}: {}", client.name, error.message()),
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
            uncertainty.into_iter().fold(finding, Finding::uncertain)
        });
    }

    /// Adds the gaps of a device's invariants, and of the contracts that it has yet to meet.
    pub(crate) fn note_gaps(&self, id: ClientId, device: &Interpreter, env: &mut Env, gaps: &mut Gaps) {
        let contracts = &device.machine().contracts;
        for contract in contracts.iter().filter(|contract| contract.clause == Clause::Invariant) {
            contract.condition.note_gaps(env, gaps);
        }
        for key in self.open_in(id).into_iter().filter(|key| key.call > 0) {
            let locals = &self.locals(key, device);
            contracts[key.at].condition.note_gaps(&mut Env { locals: Locals::of(locals), dice: None, ..*env }, gaps);
        }
    }

    /// A device that has been removed owes nothing more.
    pub(crate) fn forget(&mut self, device: ClientId, machine: &'s Machine) {
        for key in self.open_in(device) {
            self.settle(key, &machine.contracts[key.at]);
        }
    }

    pub(crate) fn next_deadline(&self) -> Option<Time> {
        self.deadlines.first().map(|(deadline, _)| *deadline)
    }

    /// The devices that `close` will look at.
    pub(crate) fn due_by(&self, now: Time) -> Vec<ClientId> {
        self.deadlines.iter().take_while(|(due, _)| *due <= now).map(|(_, key)| key.device).collect()
    }

    /// Judges what is due, at an instant that has no events left.
    pub(crate) fn close(&mut self, now: Time, clients: &[ClientInfo], devices: &[Interpreter<'s>]) {
        while self.next_deadline().is_some_and(|due| due <= now)
            && let Some((_, key)) = self.deadlines.pop_first()
        {
            let device = &devices[key.device.0];
            let (contract, locals) = (&device.machine().contracts[key.at], self.locals(key, device));
            let env = &mut Env { locals: Locals::of(&locals), ..device.view(now) };
            self.record(contract).counts.pending -= 1;
            let weighed = contract.condition.weigh(env);
            let holds = matches!(weighed, Ok(Some(true) | None));
            if !holds {
                self.fail(contract, &clients[key.device.0], self.open[&key].since, weighed.err(), env);
            }
            if holds || contract.clause != Clause::Invariant {
                self.open.remove(&key);
            }
        }
    }

    pub(crate) fn note_stall(&mut self, from: Time, until: Time) {
        self.uncertainties.note_stall(from, until);
    }

    pub(crate) fn set_resolution(&mut self, resolution: Duration) {
        self.uncertainties.resolution = resolution;
    }

    pub(crate) fn explain(&mut self, mut explain: impl FnMut(&mut Finding)) {
        for finding in
            self.records.values_mut().flat_map(|record| [&mut record.failure, &mut record.inconclusive]).flatten()
        {
            finding.explain(&mut explain);
        }
    }

    pub(crate) fn judgements(&self) -> Vec<Judgement> {
        let judgement = |(name, record): (&&str, &ContractRecord)| {
            let plain = |verdict, reason| Judgement::plain(name, verdict, reason, record.counts);
            match (&record.failure, &record.inconclusive, record.counts) {
                (Some(failure), ..) => {
                    Judgement { breach: record.breach.clone(), ..failure.judgement(name, Verdict::Fail, record.counts) }
                }
                (_, Some(inconclusive), _) => inconclusive.judgement(name, Verdict::Inconclusive, record.counts),
                (.., Counts { checked: 0, pending: 0, .. }) => {
                    plain(Verdict::Inconclusive, "its premise never held".into())
                }
                (.., Counts { checked, pending: 0, .. }) => {
                    plain(Verdict::Pass, format!("it held {}", counted(checked, "time")))
                }
                (.., Counts { checked: checked @ 1.., pending, .. }) if record.has_settled => {
                    plain(Verdict::Pass, format!("it held {}; {pending} pending", counted(checked, "time")))
                }
                _ => plain(Verdict::Inconclusive, "it has yet to settle".into()),
            }
        };
        self.records.iter().map(judgement).collect()
    }
}
