//! Compares two machines for all values at once: it finds a shortest run in which they part, or proves that there is none.
//!
//! `step` turns each machine into binary decision diagrams, `product` pairs them, and `search` looks for a way to a
//! step that one can take and the other cannot. No witness is given out until `explicit` has replayed it in the interpreter.

mod evaluate;
mod explicit;
mod flow;
mod layout;
mod logic;
pub(crate) mod mutants;
mod number;
mod ports;
mod product;
mod run;
mod search;
mod slot;
mod sort;
mod step;
mod store;
mod subsets;
pub(crate) mod suite;
mod term;
#[cfg(test)]
mod tests;
mod unsupported;

use smol_str::SmolStr;

use crate::device::mutate::MachinePart;
use crate::device::{Effect, Machine, Rule, Trigger};
use crate::lang::{Domain, Duration, Filter};
use product::Product;
use run::MachineRun;
use slot::Slot;
use store::{Reuse, Store};

pub(crate) use product::UnsafeAction;
pub(crate) use run::{Input, Response};
pub(crate) use unsupported::likeness;

/// Steps of the solver, for each search. That is a few seconds.
pub(crate) const BUDGET: u64 = 200_000_000;

/// Why there is no answer.
type Undecided = String;

/// The sides of a pair.
const SPECIFICATION: usize = 0;
const IMPLEMENTATION: usize = 1;

/// How two machines are to be compared.
#[derive(Clone, Copy)]
pub(crate) struct Setup<'s> {
    /// For the inputs of actions.
    pub(crate) messages: &'s [(Filter, Domain)],
    /// The values of named wildcards. The others stand for any level.
    pub(crate) captures: &'s [(SmolStr, SmolStr)],
    /// A device is also judged by what it shows and how it sends.
    pub(crate) is_device: bool,
    /// In its fleet.
    pub(crate) position: usize,
    pub(crate) budget: u64,
}

/// The solver's answer to whether a relation holds.
#[derive(Clone, Debug)]
pub(crate) enum SolverVerdict {
    Holds,
    Fails(Box<Witness>),
    Unknown(Undecided),
}

/// A run in which two machines part.
#[derive(Clone, Debug, Default)]
pub(crate) struct Witness {
    pub(crate) inputs: Vec<Input>,
    /// The implementation's, to each input. The specification can give all but the last.
    pub(crate) responses: Vec<Response>,
    /// Whether the two differ in what they send, and not only in what they show or remember.
    pub(crate) is_sent: bool,
    pub(crate) reason: String,
}

/// All that is said of one machine as the implementation of another.
pub(crate) struct Refinement {
    pub(crate) verdict: SolverVerdict,
    /// Whether the two have the same states, variables and timers, so that those were compared too.
    pub(crate) compares_states: bool,
    /// The actions that break it in some state, whether or not that can be reached.
    pub(crate) changes: Vec<UnsafeAction>,
    /// Where the witness shows nothing in the outputs: whether any inputs would.
    pub(crate) observed: Option<SolverVerdict>,
}

/// What counts as a difference.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Lens {
    /// An action that a machine refuses is no step of it. Otherwise it is a step as the interpreter takes it.
    blocks: bool,
    /// The next state must be the same, and not only the response.
    states: bool,
}

/// Two machines at their start.
struct Pair<'m> {
    machines: [&'m Machine; 2],
    setup: Setup<'m>,
    starts: [MachineRun<'m>; 2],
    slots: [Vec<Slot>; 2],
    /// The slots that they have in common.
    twins: Vec<[usize; 2]>,
}

/// Answers questions about one specification and one implementation.
pub(crate) struct Solver<'m> {
    pair: Pair<'m>,
    product: Product,
}

impl Default for Setup<'_> {
    fn default() -> Self {
        Self { messages: &[], captures: &[], is_device: false, position: 0, budget: BUDGET }
    }
}

impl SolverVerdict {
    fn holds_unless(unproved: Option<Undecided>) -> Self {
        unproved.map_or(Self::Holds, Self::Unknown)
    }
    pub(crate) fn witness(&self) -> Option<&Witness> {
        if let Self::Fails(witness) = self { Some(witness) } else { None }
    }

    /// What differs, or why that is not known.
    pub(crate) fn reason(&self) -> Option<&str> {
        match self {
            Self::Holds => None,
            Self::Fails(witness) => Some(&witness.reason),
            Self::Unknown(reason) => Some(reason),
        }
    }

    /// `None` if it is not known.
    pub(crate) fn holds(&self) -> Option<bool> {
        (!matches!(self, Self::Unknown(_))).then_some(matches!(self, Self::Holds))
    }
}

impl Witness {
    pub(crate) fn words(&self) -> Vec<String> {
        self.inputs.iter().map(ToString::to_string).collect()
    }
}

impl Refinement {
    pub(crate) fn of(specification: &Machine, implementation: &Machine, setup: Setup) -> Self {
        let solver = match Solver::new(specification, implementation, setup) {
            Ok(solver) => solver,
            Err(verdict) => return Self { verdict, compares_states: false, changes: Vec::new(), observed: None },
        };
        let (verdict, compares_states) = (solver.refines(), solver.pair.has_same_slots());
        Self {
            changes: if compares_states { solver.product.changes(&solver.pair) } else { Vec::new() },
            observed: verdict.witness().filter(|witness| !witness.is_sent).map(|_| solver.conforms()),
            verdict,
            compares_states,
        }
    }
}

impl Lens {
    const OUTPUTS: Self = Self { blocks: false, states: false };
}

impl<'m> Pair<'m> {
    fn new(machines: [&'m Machine; 2], setup: Setup<'m>) -> Result<Self, SolverVerdict> {
        if let Some(what) = machines.into_iter().find_map(unsupported::obstacle) {
            return Err(SolverVerdict::Unknown(format!("the solver cannot follow {what}")));
        }
        let starts = match machines.map(|machine| MachineRun::start(machine, setup.position, setup.is_device)) {
            [Ok(specification), Ok(implementation)] => [specification, implementation],
            [Err(error), _] => {
                return Err(SolverVerdict::Unknown(format!("the machine cannot start: {}", error.message())));
            }
            [_, Err(error)] => {
                let reason = format!("the implementation cannot start: {}", error.message());
                return Err(SolverVerdict::Fails(Box::new(Witness { reason, ..Witness::default() })));
            }
        };
        let slots = machines.map(slot::slots);
        Ok(Self { machines, setup, starts, twins: slot::twins(&slots), slots })
    }

    /// Each `received:` rule, with its number and its topics.
    fn listeners(&self, side: usize) -> impl Iterator<Item = (usize, &'m Rule, &Filter)> {
        let rules = self.machines[side].rules.iter().enumerate();
        let rules = rules.filter(|(_, rule)| matches!(*rule.trigger, Trigger::Received { .. }));
        let filters = self.starts[side].stepper.device.subscriptions();
        rules.zip(filters).map(|((number, rule), (filter, _))| (number, rule, filter))
    }

    fn has_same_slots(&self) -> bool {
        self.slots.iter().all(|slots| slots.len() == self.twins.len())
    }

    fn has_choices(&self, side: usize) -> bool {
        self.machines[side].effects().iter().any(|effect| matches!(effect, Effect::Either(_)))
    }

    /// What comes before any search: a device's first connection, and the timers that are due at once.
    fn prelude(&self) -> Vec<Input> {
        let is_due = self.starts.iter().any(|run| run.until_timer() == Some(Duration::ZERO));
        let Machine { rules, connection, .. } = self.machines[SPECIFICATION];
        let connects = connection.at_first.is_none()
            && connection.through.is_none()
            && rules.iter().any(|rule| matches!(*rule.trigger, Trigger::Connection(_)));
        let first = [(connects, Input::Connection(true)), (is_due, Input::Wait(Duration::ZERO))];
        first.into_iter().filter(|(happens, _)| *happens).map(|(_, input)| input).collect()
    }

    /// Why a search that finds nothing proves nothing, if it does not.
    fn unproved(&self) -> Option<Undecided> {
        self.machines.into_iter().find_map(unsupported::omission).map(|what| format!("the solver cannot follow {what}"))
    }

    /// Aichernig and Jöbstl's relation where the two have the same state, and otherwise the same on inputs and outputs alone.
    fn refinement(&self) -> Lens {
        Lens { blocks: true, states: self.has_same_slots() }
    }
}

impl<'m> Solver<'m> {
    /// The error is the answer to every question, where there is one before any search.
    pub(crate) fn new(
        specified: &'m Machine,
        implemented: &'m Machine,
        setup: Setup<'m>,
    ) -> Result<Self, SolverVerdict> {
        let pair = Pair::new([specified, implemented], setup)?;
        Ok(Self { product: Product::of(&pair, None).map_err(SolverVerdict::Unknown)?, pair })
    }

    /// As `new`, for a mutant that has put aside `displaced`. `store` serves one machine and one setup.
    fn of_mutant(
        machines: [&'m Machine; 2],
        displaced: &MachinePart,
        setup: Setup<'m>,
        store: &Store,
    ) -> Result<Self, SolverVerdict> {
        let reuse = match displaced {
            MachinePart::Rule(rule, _) => Some(Reuse { store, rule: Some(*rule) }),
            MachinePart::Variable(..) => Some(Reuse { store, rule: None }),
            _ => None,
        };
        let pair = Pair::new(machines, setup)?;
        Ok(Self { product: Product::of(&pair, reuse).map_err(SolverVerdict::Unknown)?, pair })
    }

    /// Whether each step that the implementation can come to is one of the specification.
    fn refines(&self) -> SolverVerdict {
        self.decide(self.pair.refinement())
    }

    /// Whether every response of the implementation, after any inputs, is one that the specification allows.
    pub(crate) fn conforms(&self) -> SolverVerdict {
        self.decide(Lens::OUTPUTS)
    }

    /// Inputs that expose the implementation whichever way its own choices go, if it has choices.
    fn sure_witness(&self) -> Option<Witness> {
        if !self.pair.has_choices(IMPLEMENTATION) {
            return None;
        }
        let inputs = search::inputs(&self.pair, &self.product, Lens::OUTPUTS, true).ok()??;
        explicit::replay(&self.pair, Lens::OUTPUTS, &inputs).ok()?
    }

    fn decide(&self, lens: Lens) -> SolverVerdict {
        match self.witness(lens) {
            Ok(Some(witness)) => SolverVerdict::Fails(Box::new(witness)),
            Ok(None) => {
                SolverVerdict::holds_unless(self.pair.unproved().or(self.product.layout.ports.unproved.clone()))
            }
            Err(reason) => SolverVerdict::Unknown(reason),
        }
    }

    fn witness(&self, lens: Lens) -> Result<Option<Witness>, Undecided> {
        let Self { pair, product } = self;
        let Some(inputs) = search::inputs(pair, product, lens, false)? else { return Ok(None) };
        if let Some(witness) = explicit::replay(pair, lens, &inputs)? {
            return Ok(Some(witness));
        }
        let unconfirmed =
            || pair.unproved().unwrap_or("the solver's witness shows no difference in the interpreter".into());
        if lens.states || !pair.has_choices(SPECIFICATION) {
            return Err(unconfirmed());
        }
        // One run of the specification could not follow, but another that looks the same could.
        if pair.has_same_slots()
            && matches!(search::inputs(pair, product, Lens { states: true, ..lens }, false), Ok(None))
        {
            return Ok(None);
        }
        let Some(inputs) = subsets::inputs(pair, product, lens)? else { return Ok(None) };
        explicit::replay(pair, lens, &inputs)?.ok_or_else(unconfirmed).map(Some)
    }
}

fn over_budget(setup: &Setup) -> Undecided {
    format!("there was no answer within the budget of {} steps", setup.budget)
}
