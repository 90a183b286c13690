//! Gives each slot of two machines, and each value that an input brings, its bits.

use super::flow::{Flow, Holder};
use super::logic::{Bdd, BitRole, Logic, MOST_BITS};
use super::ports::{InputKind, Ports};
use super::run::MachineRun;
use super::slot::{Slot, SlotKind};
use super::sort::{Sort, landmarks};
use super::term::Term;
use super::{Pair, Undecided};
use crate::device::{Effect, Machine, Trigger, Variable};
use crate::lang::{Domain, Env, Template, Type, Value};

/// Of a timer whose length is computed: about a year.
const LONGEST_COMPUTED: i64 = (1 << 45) - 1;
/// How many times timers may fire in one instant, besides once each.
pub(super) const SPARE_ROUNDS: usize = 3;

/// The bits that hold one slot, or one leaf of an input.
pub(super) struct Register {
    pub(super) sort: Sort,
    /// Their numbers, lowest first.
    pub(super) bits: Vec<usize>,
    /// The whole constants that its values meet.
    pub(super) constants: Vec<i64>,
}

/// The meaning of every bit in the diagrams of two machines.
pub(super) struct BitLayout {
    pub(super) logic: Logic,
    pub(super) ports: Ports,
    /// For each side and slot.
    pub(super) memory: [Vec<Register>; 2],
    /// For each leaf.
    pub(super) inputs: Vec<Register>,
    pub(super) picks: [Vec<usize>; 2],
}

/// Registers of one bundle have their bits interleaved.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Bundle {
    States,
    Group(usize),
    Alone(String),
    Clocks,
}

impl Register {
    pub(super) fn now(&self, logic: &Logic) -> Vec<Bdd> {
        self.bits.iter().map(|bit| logic.bit(*bit)).collect()
    }

    pub(super) fn term(&self, logic: &Logic) -> Term {
        self.sort.term(logic, &self.now(logic))
    }

    pub(super) fn valid(&self, logic: &Logic) -> Bdd {
        self.sort.valid(logic, &self.now(logic))
    }

    pub(super) fn holding(&self, logic: &Logic, value: &Value) -> Option<Bdd> {
        Some(logic.cube(self.bits.iter().copied().zip(self.sort.bits_of(value)?)))
    }
}

/// Those that an `after:` or an `every:` waits for.
pub(super) fn lengths(trigger: &Trigger) -> Vec<&Template> {
    match trigger {
        Trigger::After { delay, .. } => vec![delay],
        Trigger::Every { period, first, .. } => first.iter().chain([period]).collect(),
        _ => Vec::new(),
    }
}

/// The most microseconds that any of a machine's timers can have left.
pub(super) fn longest_timer(machine: &Machine) -> i64 {
    let of_rules = machine.rules.iter().flat_map(|rule| lengths(&rule.trigger));
    let started = machine.effects().into_iter().filter_map(|effect| match effect {
        Effect::StartTimer(_, length) => Some(length),
        _ => None,
    });
    let micros = |length: &Template| {
        if !length.head.is_constant() {
            return LONGEST_COMPUTED;
        }
        length.eval_length(&mut Env::default()).map_or(1, |length| length.micros().max(1) as i64)
    };
    of_rules.chain(started).map(micros).max().unwrap_or(0)
}

/// With no range to go by, it holds the values that can flow into it. Any other is beyond the solver.
fn sort_of(variable: &Variable, start: Value, flow: &Flow, ports: &Ports) -> Sort {
    let sort = Sort::exactly(&variable.domain).unwrap_or_else(|| {
        let holder = Holder::Variable(variable.name.clone());
        let (mut values, mut takes_wholes) = (flow.group(&holder).constants, false);
        let group = flow.number(&holder);
        for leaf in ports.leaves.iter().filter(|leaf| !leaf.is_presence && flow.number(&leaf.holder) == group) {
            match &leaf.sort {
                Sort::Cases(cases) => values.extend(cases.iter().cloned()),
                Sort::Whole { .. } => takes_wholes = true,
            }
        }
        if flow.number(&Holder::Topic) == group {
            for port in &ports.ports {
                let InputKind::Topic(topic) = &port.kind else { continue };
                values.extend(topic.split('/').chain([topic.as_str()]).map(Value::text));
            }
        }
        values.push(start);
        values.retain(|value| *value != Value::Null && variable.admit(value).is_ok());
        let may_be_number = matches!(variable.domain, Domain::Real(..) | Domain::Of(Type::Number | Type::Any));
        if !may_be_number || !takes_wholes && values.iter().any(|value| value.as_whole().is_none()) {
            return Sort::cases(values);
        }
        match variable.domain {
            Domain::Real(low, high) => {
                let low = low.map_or(i64::MIN, |low| low.ceil() as i64);
                Sort::whole(low, high.map_or(i64::MAX, |high| high.floor() as i64).max(low))
            }
            _ => Sort::whole(i64::MIN, i64::MAX),
        }
    });
    if variable.nullable { sort.or_null() } else { sort }
}

fn picks_needed(machine: &Machine, slots: &[Slot]) -> usize {
    let rounds = 1 + SPARE_ROUNDS + slots.iter().filter(|slot| matches!(slot.kind, SlotKind::Remaining(_))).count();
    let sites = machine.effects().into_iter().filter(|effect| matches!(effect, Effect::Either(_)));
    rounds * sites.map(|site| Sort::whole(0, site.branches().len() as i64 - 1).width()).sum::<usize>()
}

impl BitLayout {
    pub(super) fn of(pair: &Pair) -> Result<Self, Undecided> {
        let (flow, longest) =
            (Flow::of(pair.machines), pair.machines.map(longest_timer).into_iter().max().unwrap_or(0));
        // All the values of its bits, so that a timer a little longer has the same layout.
        let longest = i64::MAX.checked_shr(longest.leading_zeros().saturating_sub(1)).unwrap_or(0);
        let ports = Ports::of(pair, &flow, longest)?;
        let mut wanted: Vec<(Bundle, BitRole, Register)> = Vec::new();
        let mut want = |bundle, role, sort, mut constants: Vec<Value>, ends: &[Value]| {
            constants.retain(|constant| !ends.contains(constant));
            let constants = constants.iter().filter_map(Value::as_whole).collect();
            wanted.push((bundle, role, Register { sort, bits: Vec::new(), constants }));
        };
        let bundle = |holder: &Holder| flow.number(holder).map_or(Bundle::Alone(format!("{holder:?}")), Bundle::Group);
        for (side, machine) in pair.machines.into_iter().enumerate() {
            for slot in &pair.slots[side] {
                let (role, start) = (BitRole::Now(side), pair.starts[side].value(slot));
                match slot.kind {
                    SlotKind::State => {
                        let states = [start].into_iter().chain(machine.states.iter().cloned().map(Value::Text));
                        want(Bundle::States, role, Sort::cases(states), Vec::new(), &[]);
                    }
                    SlotKind::Variable(at) => {
                        let (variable, holder) = (&machine.variables[at], Holder::Variable(slot.name.as_str().into()));
                        let sort = sort_of(variable, start, &flow, &ports);
                        want(bundle(&holder), role, sort, flow.group(&holder).constants, &landmarks(&variable.domain));
                    }
                    SlotKind::Ticks(_) => {
                        let constants = flow.group(&Holder::Tick).constants;
                        want(bundle(&Holder::Tick), role, Sort::whole(0, i64::MAX - 1), constants, &[]);
                    }
                    SlotKind::Remaining(_) => want(Bundle::Clocks, role, Sort::whole(0, longest), Vec::new(), &[]),
                    SlotKind::Earlier(..) => {
                        let flags = Sort::Cases(vec![Value::Bool(false), Value::Bool(true)]);
                        want(Bundle::Alone(slot.name.clone()), role, flags, Vec::new(), &[]);
                    }
                }
            }
        }
        for leaf in &ports.leaves {
            let bundle = if leaf.holder == Holder::Part(usize::MAX) { Bundle::Clocks } else { bundle(&leaf.holder) };
            want(bundle, BitRole::Input, leaf.sort.clone(), flow.group(&leaf.holder).constants, &[]);
        }
        let mut roles = Vec::new();
        let picks = [0, 1].map(|side| {
            let first = roles.len();
            roles.resize(first + picks_needed(pair.machines[side], &pair.slots[side]), BitRole::Pick(side));
            (first..roles.len()).collect()
        });
        interleave(&mut wanted, &mut roles);
        if roles.len() > MOST_BITS {
            return Err(format!("the two machines need more than {MOST_BITS} bits"));
        }
        let mut registers = wanted.into_iter().map(|(.., register)| register);
        let memory = pair.slots.each_ref().map(|slots| registers.by_ref().take(slots.len()).collect());
        Ok(Self { logic: Logic::new(roles, pair.setup.budget), memory, inputs: registers.collect(), picks, ports })
    }

    /// Two with the same signature give each bit the same meaning.
    pub(super) fn signature(&self) -> String {
        let registers: Vec<_> =
            self.memory.iter().flatten().chain(&self.inputs).map(|it| (&it.sort, &it.bits)).collect();
        format!("{registers:?} {:?} {:?}", self.picks, self.ports.ports)
    }

    /// The set that holds just the state of `run`.
    pub(super) fn state(&self, pair: &Pair, side: usize, run: &MachineRun) -> Result<Bdd, Undecided> {
        let holding = |(slot, register): (&Slot, &Register)| {
            let unfit = || format!("the solver cannot hold {} in `{}`", run.value(slot).quoted(), slot.name);
            register.holding(&self.logic, &run.value(slot)).ok_or_else(unfit)
        };
        Ok(self.logic.all(pair.slots[side].iter().zip(&self.memory[side]).map(holding).collect::<Result<Vec<_>, _>>()?))
    }
}

/// Narrow bundles come first, since they tend to decide what happens to the wide ones. High bits come first in each.
fn interleave(wanted: &mut [(Bundle, BitRole, Register)], roles: &mut Vec<BitRole>) {
    let mut widths = std::collections::BTreeMap::<Bundle, usize>::new();
    for (bundle, _, register) in wanted.iter() {
        let width = widths.entry(bundle.clone()).or_default();
        *width = register.sort.width().max(*width);
    }
    let mut bundles: Vec<(Bundle, usize)> = widths.into_iter().collect();
    bundles.sort_by_key(|(bundle, width)| (*bundle != Bundle::States, *width));
    for (bundle, width) in bundles {
        for place in (0..width).rev() {
            for (_, role, register) in wanted.iter_mut().filter(|it| it.0 == bundle && place < it.2.sort.width()) {
                register.bits.insert(0, roles.len());
                roles.push(*role);
                if let BitRole::Now(side) = role {
                    roles.push(BitRole::Next(*side));
                }
            }
        }
    }
}
