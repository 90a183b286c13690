//! The same relations in the interpreter, a state and a value at a time: to replay a witness, and as a second opinion.

use indexmap::IndexMap;
use rustc_hash::FxHashSet;

use super::flow::Flow;
use super::ports::{InputKind, Ports};
use super::run::{MachineRun, Way};
use super::sort::Sort;
use super::{
    IMPLEMENTATION, Input, Lens, Pair, Response, SPECIFICATION, SolverVerdict, Undecided, Witness, over_budget,
};
use crate::lang::{Duration, Value};
use crate::model::search::extended;

const MOST_INPUTS: usize = 1_000_000;
/// Of states kept, summed over every set of them.
const MOST_STATES: usize = 2_000_000;
/// What one step of the interpreter takes from the budget. It lasts about as long as this many of the solver's.
const COST: u64 = 25;

/// One run of the implementation, and all those of the specification that have matched it.
#[derive(Clone)]
pub(super) struct SearchNode<'m> {
    pub(super) own: MachineRun<'m>,
    pub(super) allowed: Vec<MachineRun<'m>>,
}

enum Exploration<'m> {
    Parted(Witness),
    /// The nodes at the greatest depth.
    Together(Vec<SearchNode<'m>>),
}

impl Pair<'_> {
    fn has_same_state(&self, allowed: &MachineRun, own: &MachineRun) -> bool {
        let [specified, implemented] = &self.slots;
        self.twins.iter().all(|[a, b]| allowed.value(&specified[*a]) == own.value(&implemented[*b]))
    }

    /// What tells `runs[side]` from the other.
    fn contrast(&self, runs: [&MachineRun; 2], side: usize) -> String {
        let slots = |twin: &[usize; 2]| [0, 1].map(|side| &self.slots[side][twin[side]]);
        let differing = self.twins.iter().map(slots).filter(|[a, b]| runs[0].value(a) != runs[1].value(b));
        let words: Vec<String> = differing.filter_map(|slots| runs[side].spell(slots[side])).collect();
        if words.is_empty() { "its timers in another order".into() } else { format!("`{}`", words.join(", ")) }
    }

    /// Says how `own` differs from each of `allowed`, of which none matches it.
    fn explain(&self, own: &Way, allowed: &[Way], input: Option<&Input>) -> (bool, String) {
        let sends = |way: &Way| match &way.response.crash {
            Some(why) => format!("stops because {why}"),
            None if way.response.sends.is_empty() => "sends nothing".into(),
            None => format!("sends `{}`", way.response.words()),
        };
        let is_alike = |way: &&Way| {
            way.response.crash.is_some() == own.response.crash.is_some() && way.response.sends_as(&own.response)
        };
        let place = if input.is_some() { "here" } else { "at the start" };
        let (ours, theirs) = match allowed.iter().find(is_alike) {
            None if allowed.is_empty() => {
                (format!("can take `{}`", input.map(Input::to_string).unwrap_or_default()), "cannot".into())
            }
            None => {
                let theirs: indexmap::IndexSet<String> = allowed.iter().map(sends).collect();
                let manner = if theirs.contains(&sends(own)) { " with another QoS or retain flag" } else { "" };
                (sends(own) + manner, Vec::from_iter(theirs).join(" or "))
            }
            Some(alike) => match own.response.shown.iter().zip(&alike.response.shown).find(|(a, b)| a != b) {
                Some(((name, ours), (_, theirs))) => (format!("shows {name} = {}", ours.quoted()), theirs.quoted()),
                None => {
                    let runs = [&alike.run, &own.run];
                    (format!("has {}", self.contrast(runs, IMPLEMENTATION)), self.contrast(runs, SPECIFICATION))
                }
            },
        };
        let (own_name, other) =
            if self.setup.is_device { ("mutant", "original") } else { ("implementation", "specification") };
        let is_sent = !allowed.is_empty() && !allowed.iter().any(|way| is_alike(&way));
        (is_sent, format!("{place} the {own_name} {ours}, and the {other} {theirs}"))
    }
}

/// Breadth first. `inputs` gives those to try at a depth and a node, or `None` where the search ends.
fn explore<'m>(
    pair: &Pair<'m>,
    lens: Lens,
    merges: bool,
    inputs: impl Fn(usize, &SearchNode) -> Option<Vec<Input>>,
) -> Result<Exploration<'m>, Undecided> {
    let matches = |allowed: &Way, own: &Way| {
        allowed.response == own.response
            && (!lens.states || own.response.crash.is_some() || pair.has_same_state(&allowed.run, &own.run))
    };
    let [allowed, own] = pair.starts.clone().map(|mut run| {
        let (shown, crash) =
            run.shown().map_or_else(|error| (Vec::new(), Some(error.message().into())), |shown| (shown, None));
        Way { response: Response { shown, crash, sends: Vec::new() }, run, is_skipped: false, is_refused: false }
    });
    if !matches(&allowed, &own) {
        let (_, reason) = pair.explain(&own, &[allowed], None);
        return Ok(Exploration::Parted(Witness { reason, ..Witness::default() }));
    }
    let mut trail: Vec<(Option<usize>, Input, Response)> = Vec::new();
    let mut layer = vec![(None, SearchNode { own: own.run, allowed: vec![allowed.run] })];
    let (mut seen, mut kept, mut spent) = (FxHashSet::default(), 0, 0);
    for depth in 0.. {
        let mut next = Vec::new();
        for (origin, node) in &layer {
            let Some(inputs) = inputs(depth, node) else {
                return Ok(Exploration::Together(layer.into_iter().map(|it| it.1).collect()));
            };
            for input in inputs {
                let mut allowed = Vec::new();
                for run in &node.allowed {
                    allowed.extend(run.ways(&input)?);
                }
                spent += COST * (1 + allowed.len() as u64);
                if merges && spent > pair.setup.budget {
                    return Err(over_budget(&pair.setup));
                }
                let is_undefined = |way: &Way| way.response.crash.is_some() || way.is_skipped && !pair.setup.is_device;
                if !lens.blocks && allowed.iter().any(is_undefined) {
                    continue;
                }
                allowed.retain(|way| !(lens.blocks && way.is_refused));
                for own in node.own.ways(&input)?.into_iter().filter(|way| !(lens.blocks && way.is_refused)) {
                    let matching = allowed.iter().filter(|way| matches(way, &own));
                    let mut runs: IndexMap<String, &MachineRun> =
                        matching.map(|way| (way.run.key(&pair.slots[SPECIFICATION]), &way.run)).collect();
                    if runs.is_empty() {
                        let (is_sent, reason) = pair.explain(&own, &allowed, Some(&input));
                        let back = std::iter::successors(*origin, |at: &usize| trail[*at].0);
                        let steps = back.map(|at| (trail[at].1.clone(), trail[at].2.clone()));
                        let steps: Vec<_> = [(input, own.response)].into_iter().chain(steps).collect();
                        let (inputs, responses) = steps.into_iter().rev().unzip();
                        return Ok(Exploration::Parted(Witness { inputs, responses, is_sent, reason }));
                    }
                    runs.sort_keys();
                    let key = runs.keys().fold(own.run.key(&pair.slots[IMPLEMENTATION]), |key, run| key + run);
                    if own.response.crash.is_none() && seen.insert(key) {
                        kept += runs.len();
                        let allowed = runs.into_values().cloned().collect();
                        next.push((Some(trail.len()), SearchNode { own: own.run, allowed }));
                        trail.push((*origin, input.clone(), own.response));
                    }
                }
                if kept > MOST_STATES {
                    return Err(format!("there was no answer within {MOST_STATES} states"));
                }
            }
        }
        if next.is_empty() {
            break;
        }
        if !merges {
            seen.clear();
        }
        layer = next;
    }
    Ok(Exploration::Together(Vec::new()))
}

fn follow<'m>(pair: &Pair<'m>, lens: Lens, inputs: &[Input]) -> Result<Exploration<'m>, Undecided> {
    explore(pair, lens, false, |depth, _| inputs.get(depth).map(|input| vec![input.clone()]))
}

/// Where the two can be after `inputs`, or `None` if they can part on the way.
pub(super) fn after<'m>(
    pair: &Pair<'m>,
    lens: Lens,
    inputs: &[Input],
) -> Result<Option<Vec<SearchNode<'m>>>, Undecided> {
    Ok(if let Exploration::Together(nodes) = follow(pair, lens, inputs)? { Some(nodes) } else { None })
}

/// A run on `inputs`, or on the first of them, in which the two part.
pub(super) fn replay(pair: &Pair, lens: Lens, inputs: &[Input]) -> Result<Option<Witness>, Undecided> {
    Ok(if let Exploration::Parted(witness) = follow(pair, lens, inputs)? { Some(witness) } else { None })
}

/// Every value of every input but time, and why those are not all if they are not.
fn every_input(pair: &Pair) -> Result<(Vec<Input>, Option<Undecided>), Undecided> {
    let (ports, mut inputs) = (Ports::of(pair, &Flow::of(pair.machines), 0)?, Vec::new());
    for port in ports.ports.iter().filter(|port| port.kind != InputKind::Wait) {
        let (leaves, mut rows) = (port.shape.leaves(), vec![Vec::new()]);
        for leaf in &leaves {
            let values: Vec<Value> = match &ports.leaves[*leaf].sort {
                Sort::Whole { low, high, .. } => (*low..=*high).take(MOST_INPUTS + 1).map(Value::Int).collect(),
                Sort::Cases(values) => values.clone(),
            };
            if inputs.len() + rows.len() * values.len() > MOST_INPUTS {
                return Err(format!("there are more than {MOST_INPUTS} different inputs"));
            }
            rows = extended(&rows, &values).collect();
        }
        let place = |leaf| leaves.iter().position(|known| *known == leaf).unwrap_or(0);
        inputs.extend(rows.iter().map(|row| port.input(|leaf| row[place(leaf)].clone())));
    }
    Ok((inputs, ports.unproved))
}

/// Tries every value in every state. Time passes by `unit`, or by up to `stride` of them in one input.
pub(super) fn decide(pair: &Pair, lens: Lens, unit: Duration, stride: u64) -> SolverVerdict {
    let search = || {
        let ((inputs, unproved), prelude) = (every_input(pair)?, pair.prelude());
        let tried = |depth: usize, node: &SearchNode| {
            if let Some(input) = prelude.get(depth) {
                return Some(vec![input.clone()]);
            }
            let mut inputs = inputs.clone();
            if let Some(left) = node.allowed.iter().chain([&node.own]).filter_map(MachineRun::until_timer).min() {
                let units = left.micros().div_ceil(unit.micros()).clamp(1, stride);
                inputs.extend((1..=units).map(|units| Input::Wait(unit.times(units).min(left))));
            }
            Some(inputs)
        };
        Ok(match explore(pair, lens, true, tried)? {
            Exploration::Parted(witness) => SolverVerdict::Fails(Box::new(witness)),
            Exploration::Together(_) => SolverVerdict::holds_unless(unproved.or(pair.unproved())),
        })
    };
    search().unwrap_or_else(SolverVerdict::Unknown)
}
