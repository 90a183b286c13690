//! Decides a relation between two machines, by a breadth-first search of the states that they may be in together.

use std::collections::BTreeMap;

use indexmap::IndexSet;
use strum::{EnumMessage, IntoStaticStr, VariantArray};

use super::bisimulation;
use super::lts::{Label, Lts, States};
use crate::lang::{Diagnostic, Result};
use crate::model::search::{Found, steps_to};
use crate::model::{Automaton, Symbol};

/// Of states looked at, summed over every set of them.
pub(super) const BUDGET: usize = 20_000_000;
const MOST_PAIRS: usize = 1_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumMessage, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Relation {
    /// The same traces; for Mealy machines, the same outputs for all inputs
    Equivalent,
    /// Every trace of IMPL is one of SPEC
    Traces,
    /// As traces, and IMPL comes to a stop only where SPEC can
    Completed,
    /// As traces, and after each trace IMPL refuses only what SPEC can
    Failures,
    /// As failures, with refusals anywhere along a trace
    FailureTraces,
    /// Each can match every move of the other; internal steps are not seen
    Bisim,
    /// After each trace of SPEC, IMPL gives only outputs and silences that SPEC allows
    Ioco,
    /// Each step that IMPL can come to is one of SPEC, for all values of their data
    Refines,
}

/// The answer to whether two models are in a relation.
pub(crate) struct Comparison {
    pub(crate) relation: Relation,
    pub(crate) difference: Option<Counterexample>,
    /// For ioco, which presumes that there is none: a state of the implementation that refuses an input.
    pub(crate) refusal: Option<String>,
}

/// A shortest trace that breaks a relation, and how it does.
pub(crate) struct Counterexample {
    pub(crate) witness: Vec<String>,
    pub(crate) reason: String,
}

#[derive(Clone)]
enum Move {
    Do(usize),
    /// Refusing all that this state does.
    Refuse(usize),
}

impl Relation {
    pub(crate) fn word(self) -> String {
        <&str>::from(self).into()
    }
}

impl Comparison {
    pub(crate) fn of(implementation: &Automaton, specification: &Automaton, relation: Relation) -> Result<Self> {
        for (own, other) in [(implementation, specification), (specification, implementation)] {
            own.require_whole()?;
            if relation == Relation::Ioco {
                own.require_directions("ioco")?;
            }
            require_one_spelling(own, other)?;
        }
        let lts = Lts::of([implementation, specification], relation == Relation::Ioco);
        let start_outputs = [implementation, specification].map(|it| it.diagram.state_outputs.get(it.start));
        let difference = match (start_outputs, relation) {
            ([Some(own), Some(allowed)], _) if own != allowed => {
                let reason = format!("the implementation starts with `{own}`, and the specification with `{allowed}`");
                Ok(Some(Counterexample { witness: Vec::new(), reason }))
            }
            (_, Relation::Bisim) => bisimulation::difference(&lts),
            _ => search(&lts, relation),
        };
        let difference = difference.map_err(|error| error.in_file(&specification.file))?;
        let refusal = if relation == Relation::Ioco { refusal(implementation, specification) } else { None };
        Ok(Self { relation, difference, refusal })
    }
}

/// Refuses a plain `a` where the other machine has `?a` or `!a`, since they would differ in spelling alone.
fn require_one_spelling(own: &Automaton, other: &Automaton) -> Result<()> {
    let mut directed = IndexSet::new();
    for symbol in other.inputs.iter().chain(&other.outputs).filter(|symbol| !symbol.is_plain()) {
        directed.insert(&symbol.name);
    }
    for symbol in other.inputs.iter().filter(|symbol| symbol.is_plain()) {
        directed.swap_remove(&symbol.name);
    }
    match own.inputs.iter().find(|symbol| symbol.is_plain() && directed.contains(&symbol.name)) {
        Some(Symbol { name, .. }) => Err(own
            .error(format!("`{name}` is neither an input nor an output here, but it is one in `{}`", other.file))
            .help("mark inputs and outputs in both files, or in neither")),
        None => Ok(()),
    }
}

pub(super) fn over_budget() -> Diagnostic {
    Diagnostic::new("these machines can be in too many combinations of states to compare")
        .help("compare smaller parts, or test one against the other with `mqrig model walk --against`")
}

fn refusal(implementation: &Automaton, specification: &Automaton) -> Option<String> {
    let inputs = implementation.inputs.iter().chain(&specification.inputs).map(|input| input.name.as_str());
    let inputs: IndexSet<&str> = inputs.collect();
    implementation.reachable().into_iter().find_map(|state| {
        let (mut closure, mut accepted, mut next) = (IndexSet::from([state]), vec![false; inputs.len()], 0);
        while next < closure.len() && accepted.contains(&false) {
            for (_, edge) in implementation.leaving(closure[next]) {
                if let Some(input) = edge.input {
                    accepted[input] = true;
                } else if edge.is_internal() {
                    closure.insert(edge.to);
                }
            }
            next += 1;
        }
        let input = inputs[accepted.iter().position(|accepted| !accepted)?];
        Some(format!("state `{}` does not accept `{input}`", implementation.states[state].name))
    })
}

fn search(lts: &Lts, relation: Relation) -> Result<Option<Counterexample>> {
    let start = lts.starts.map(|start| lts.closure(vec![start]));
    let mut found = Found::<[States; 2], Move>::from_iter([(start, None)]);
    let (mut next, mut spent) = (0, 0);
    while let Some((pair, _)) = found.get_index(next) {
        let [own, allowed] = pair.each_ref().map(|states| lts.after(states));
        let mut onward: Vec<([States; 2], Move)> = Vec::new();
        let mut fault = unmatched(lts, relation, &own, &allowed).map(|(label, why)| (lts.labels[label].word(), why));
        if matches!(relation, Relation::Completed | Relation::Failures | Relation::FailureTraces) {
            let offers =
                pair.each_ref().map(|states| states.iter().map(|it| (*it, lts.offers(*it))).collect::<Vec<_>>());
            spent += pair[0].len() * (pair[0].len() + pair[1].len());
            for (state, offered) in offers[0].iter().filter(|it| relation != Relation::Completed || it.1.is_empty()) {
                let refusing = offers.each_ref().map(|offers| -> States {
                    let within = offers.iter().filter(|(_, other)| other.iter().all(|label| offered.contains(label)));
                    within.map(|(state, _)| *state).collect()
                });
                if refusing[1].is_empty() {
                    let word = refusal_word(lts, *state);
                    let why = format!("here the implementation {word}, and the specification cannot");
                    fault = fault.or(Some((word, why)));
                    break;
                }
                if relation == Relation::FailureTraces {
                    onward.push((refusing, Move::Refuse(*state)));
                }
            }
        }
        if let Some((last, reason)) = fault {
            let words = steps_to(&found, next).into_iter().map(|step| match step {
                Move::Do(label) => lts.labels[label].word(),
                Move::Refuse(state) => refusal_word(lts, state),
            });
            return Ok(Some(Counterexample { witness: words.chain([last]).collect(), reason }));
        }
        let shared =
            own.into_iter().filter_map(|(label, to)| Some(([to, allowed.get(&label)?.clone()], Move::Do(label))));
        for (pair, step) in shared.chain(onward) {
            spent += pair[0].len() + pair[1].len();
            found.entry(pair).or_insert(Some((next, step)));
        }
        if spent > BUDGET || found.len() > MOST_PAIRS {
            return Err(over_budget());
        }
        next += 1;
    }
    Ok(None)
}

fn refusal_word(lts: &Lts, state: usize) -> String {
    let offered: Vec<String> = lts.offers(state).into_iter().map(|label| lts.labels[label].in_full()).collect();
    if offered.is_empty() { "stops".into() } else { format!("refuses all but {}", offered.join(", ")) }
}

type Next = BTreeMap<usize, States>;

/// A label that one side can do and the other cannot, where the relation forbids that.
fn unmatched(lts: &Lts, relation: Relation, own: &Next, allowed: &Next) -> Option<(usize, String)> {
    // What a side may do in place of `label`: other answers to the same input, or other outputs.
    let instead = |label: usize, side: &Next| -> Vec<String> {
        let rivals = side.keys().map(|other| &lts.labels[*other]).filter(|other| match (&lts.labels[label], other) {
            (Label::Exchange(input, _), Label::Exchange(other, _)) => input == other,
            (Label::Output(_) | Label::Quiescence, Label::Output(_) | Label::Quiescence) => true,
            _ => false,
        });
        rivals.map(|rival| format!("`{}`", rival.in_full())).collect()
    };
    let explain = |label: usize, doer: &str, other: &str, side: &Next| {
        let (done, rivals) = (lts.labels[label].in_full(), instead(label, side));
        let otherwise = if rivals.is_empty() { "cannot".into() } else { format!("only {}", rivals.join(" or ")) };
        (label, format!("here the {doer} can do `{done}`, and the {other} {otherwise}"))
    };
    let is_judged = |label: usize| match lts.labels[label] {
        _ if relation != Relation::Ioco => true,
        Label::Input(_) => false,
        Label::Exchange(..) => !instead(label, allowed).is_empty(),
        _ => true,
    };
    let extra = own.keys().find(|label| !allowed.contains_key(label) && is_judged(**label));
    let missing = allowed.keys().find(|label| relation == Relation::Equivalent && !own.contains_key(label));
    match extra {
        Some(label) => Some(explain(*label, "implementation", "specification", allowed)),
        None => missing.map(|label| explain(*label, "specification", "implementation", own)),
    }
}
