//! The same relations in the interpreter, a state and a value at a time: to replay a witness, and as a second opinion.

use indexmap::IndexMap;
use rustc_hash::FxHashSet;

use super::flow::Flow;
use super::ports::{Gate, Ports};
use super::run::{Run, Way};
use super::sort::Sort;
use super::{IMPLEMENTATION, Input, Lens, Pair, Reason, Response, SPECIFICATION, Verdict, Witness, over_budget};
use crate::lang::{Duration, Value};

const MOST_INPUTS: usize = 1_000_000;
/// Of states kept, summed over every set of them.
const MOST_STATES: usize = 2_000_000;
/// What one step of the interpreter takes from the budget. It lasts about as long as this many of the solver's.
const COST: u64 = 25;

/// One run of the implementation, and all those of the specification that have matched it.
#[derive(Clone)]
pub(super) struct Node<'m> {
    pub(super) own: Run<'m>,
    pub(super) allowed: Vec<Run<'m>>,
}

enum End<'m> {
    Parted(Witness),
    /// The nodes at the greatest depth.
    Together(Vec<Node<'m>>),
}

impl Pair<'_> {
    fn has_same_state(&self, allowed: &Run, own: &Run) -> bool {
        self.twins
            .iter()
            .all(|[a, b]| allowed.value(&self.slots[SPECIFICATION][*a]) == own.value(&self.slots[IMPLEMENTATION][*b]))
    }

    /// What tells `runs[side]` from the other.
    fn contrast(&self, runs: [&Run; 2], side: usize) -> String {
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
        (
            !allowed.is_empty() && !allowed.iter().any(|way| is_alike(&way)),
            format!("{place} the {own_name} {ours}, and the {other} {theirs}"),
        )
    }
}

/// Breadth first. `inputs` gives those to try at a depth and a node, or `None` where the search ends.
fn explore<'m>(
    pair: &Pair<'m>,
    lens: Lens,
    merges: bool,
    inputs: impl Fn(usize, &Node) -> Option<Vec<Input>>,
) -> Result<End<'m>, Reason> {
    let matches = |allowed: &Way, own: &Way| {
        allowed.response == own.response
            && (!lens.states || own.response.crash.is_some() || pair.has_same_state(&allowed.run, &own.run))
    };
    let [allowed, own] = pair.starts.clone().map(|mut run| {
        let (shown, crash) =
            run.shown().map_or_else(|stuck| (Vec::new(), Some(stuck.message().into())), |shown| (shown, None));
        Way { response: Response { shown, crash, sends: Vec::new() }, run, is_skipped: false, is_refused: false }
    });
    if !matches(&allowed, &own) {
        return Ok(End::Parted(Witness { reason: pair.explain(&own, &[allowed], None).1, ..Witness::default() }));
    }
    let mut trail: Vec<(Option<usize>, Input, Response)> = Vec::new();
    let mut layer = vec![(None, Node { own: own.run, allowed: vec![allowed.run] })];
    let (mut seen, mut kept, mut spent) = (FxHashSet::default(), 0, 0);
    for depth in 0.. {
        let mut next = Vec::new();
        for (origin, node) in &layer {
            let Some(inputs) = inputs(depth, node) else {
                return Ok(End::Together(layer.into_iter().map(|it| it.1).collect()));
            };
            for input in inputs {
                let mut allowed = Vec::new();
                node.allowed.iter().try_for_each(|run| run.ways(&input).map(|ways| allowed.extend(ways)))?;
                spent += COST * (1 + allowed.len() as u64);
                if merges && spent > pair.setup.budget {
                    return Err(over_budget(&pair.setup));
                }
                if !lens.blocks
                    && allowed.iter().any(|way| way.response.crash.is_some() || way.is_skipped && !pair.setup.is_device)
                {
                    continue;
                }
                allowed.retain(|way| !(lens.blocks && way.is_refused));
                for own in node.own.ways(&input)?.into_iter().filter(|way| !(lens.blocks && way.is_refused)) {
                    let matching = allowed.iter().filter(|way| matches(way, &own));
                    let mut runs: IndexMap<String, &Run> =
                        matching.map(|way| (way.run.key(&pair.slots[SPECIFICATION]), &way.run)).collect();
                    if runs.is_empty() {
                        let (is_sent, reason) = pair.explain(&own, &allowed, Some(&input));
                        let back = std::iter::successors(*origin, |at: &usize| trail[*at].0);
                        let steps = back.map(|at| (trail[at].1.clone(), trail[at].2.clone()));
                        let steps: Vec<_> = [(input, own.response)].into_iter().chain(steps).collect();
                        let (inputs, responses) = steps.into_iter().rev().unzip();
                        return Ok(End::Parted(Witness { inputs, responses, is_sent, reason }));
                    }
                    runs.sort_keys();
                    let key = runs.keys().fold(own.run.key(&pair.slots[IMPLEMENTATION]), |key, run| key + run);
                    if own.response.crash.is_none() && seen.insert(key) {
                        kept += runs.len();
                        next.push((
                            Some(trail.len()),
                            Node { own: own.run, allowed: runs.into_values().cloned().collect() },
                        ));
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
    Ok(End::Together(Vec::new()))
}

fn follow<'m>(pair: &Pair<'m>, lens: Lens, inputs: &[Input]) -> Result<End<'m>, Reason> {
    explore(pair, lens, false, |depth, _| inputs.get(depth).map(|input| vec![input.clone()]))
}

/// Where the two can be after `inputs`, or `None` if they can part on the way.
pub(super) fn after<'m>(pair: &Pair<'m>, lens: Lens, inputs: &[Input]) -> Result<Option<Vec<Node<'m>>>, Reason> {
    Ok(if let End::Together(nodes) = follow(pair, lens, inputs)? { Some(nodes) } else { None })
}

/// A run on `inputs`, or on the first of them, in which the two part.
pub(super) fn replay(pair: &Pair, lens: Lens, inputs: &[Input]) -> Result<Option<Witness>, Reason> {
    Ok(if let End::Parted(witness) = follow(pair, lens, inputs)? { Some(witness) } else { None })
}

/// Every value of every input but time, and why those are not all if they are not.
fn every_input(pair: &Pair) -> Result<(Vec<Input>, Option<Reason>), Reason> {
    let (ports, mut inputs) = (Ports::of(pair, &Flow::of(pair.machines), 0)?, Vec::new());
    for port in ports.ports.iter().filter(|port| port.gate != Gate::Wait) {
        let (leaves, mut rows) = (port.shape.leaves(), vec![Vec::new()]);
        for leaf in &leaves {
            let values: Vec<Value> = match &ports.leaves[*leaf].sort {
                Sort::Whole { low, high, .. } => (*low..=*high).take(MOST_INPUTS + 1).map(Value::Int).collect(),
                Sort::Cases(values) => values.clone(),
            };
            if inputs.len() + rows.len() * values.len() > MOST_INPUTS {
                return Err(format!("there are more than {MOST_INPUTS} different inputs"));
            }
            rows = rows
                .iter()
                .flat_map(|row| values.iter().map(move |it| [row, std::slice::from_ref(it)].concat()))
                .collect();
        }
        let place = |leaf| leaves.iter().position(|known| *known == leaf).unwrap_or(0);
        inputs.extend(rows.iter().map(|row| port.input(|leaf| row[place(leaf)].clone())));
    }
    Ok((inputs, ports.doubt))
}

/// Tries every value in every state. Time passes by `unit`, or by up to `stride` of them in one input.
pub(super) fn decide(pair: &Pair, lens: Lens, unit: Duration, stride: u64) -> Verdict {
    let search = || {
        let ((inputs, doubt), prelude) = (every_input(pair)?, pair.prelude());
        let tried = |depth: usize, node: &Node| {
            let left = node.allowed.iter().chain([&node.own]).filter_map(Run::until_timer).min();
            let waits = left.into_iter().flat_map(|left| {
                let units = left.micros().div_ceil(unit.micros()).clamp(1, stride);
                (1..=units).map(move |units| Input::Wait(unit.times(units).min(left)))
            });
            Some(
                prelude.get(depth).map_or_else(|| inputs.iter().cloned().chain(waits).collect(), |it| vec![it.clone()]),
            )
        };
        Ok(match explore(pair, lens, true, tried)? {
            End::Parted(witness) => Verdict::Fails(Box::new(witness)),
            End::Together(_) => doubt.or(pair.doubt()).map_or(Verdict::Holds, Verdict::Unknown),
        })
    };
    search().unwrap_or_else(Verdict::Unknown)
}
