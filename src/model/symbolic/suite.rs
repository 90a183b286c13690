//! Adaptive test cases: each gives its inputs in turn, and judges what it hears by all that the specification allows.

use indexmap::IndexMap;

use super::run::{MachineRun, Way};
use super::slot::{Slot, slots};
use super::{Input, Response, Undecided};
use crate::device::Machine;
use crate::lang::Duration;

/// Of the states that a machine may be in during a test.
const MOST_RUNS: usize = 10_000;

/// A test whose verdict depends on which of the allowed responses come.
pub(crate) struct AdaptiveTest {
    pub(crate) steps: Vec<AdaptiveStep>,
}

/// One input of a test, with the allowed responses. Any other fails the test.
pub(crate) struct AdaptiveStep {
    pub(crate) input: Input,
    /// The test goes on after these, and passes if this step is its last. The first is the witness's own.
    pub(crate) onward: Vec<Response>,
    /// These are allowed too, but leave the specification where the rest of the test does not apply.
    pub(crate) inconclusive: Vec<Response>,
    /// How long until the specification's next timer, before the input.
    pub(crate) calm: Option<Duration>,
}

/// How a test does against a mutant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kill {
    Never,
    /// It depends on how the mutant's `either:` goes.
    Sometimes,
    Always,
}

/// Messages on different topics may overtake each other, so only those on one topic have an order.
fn as_heard(response: &Response) -> Response {
    let mut heard = response.clone();
    heard.sends.sort_by(|a, b| a.topic.cmp(&b.topic));
    heard
}

fn is_among(response: &Response, listed: &[Response]) -> bool {
    let heard = as_heard(response);
    listed.iter().any(|listed| as_heard(listed) == heard)
}

fn ways<'m>(runs: &[MachineRun<'m>], input: &Input) -> Result<Vec<Way<'m>>, Undecided> {
    let mut all = Vec::new();
    for run in runs {
        all.extend(run.ways(input)?);
        if all.len() > MOST_RUNS {
            return Err(format!("a machine may be in more than {MOST_RUNS} states during a test"));
        }
    }
    Ok(all)
}

/// The distinct states that the ways with one of these responses lead to.
fn leading<'m>(ways: &[Way<'m>], responses: &[Response], slots: &[Slot]) -> IndexMap<String, MachineRun<'m>> {
    let listed = ways.iter().filter(|way| is_among(&way.response, responses));
    listed.map(|way| (way.run.key(slots), way.run.clone())).collect()
}

fn start(machine: &Machine) -> Result<Vec<MachineRun<'_>>, Undecided> {
    MachineRun::start(machine, 0, false).map(|run| vec![run]).map_err(|error| error.message().into())
}

impl AdaptiveTest {
    /// It hopes for `outputs`, and beyond those for the first that the specification has. An error has its step's number.
    pub(crate) fn along(model: &Machine, inputs: &[Input], outputs: &[String]) -> Result<Self, (usize, Undecided)> {
        let (slots, mut runs, mut steps) = (slots(model), start(model).map_err(|why| (0, why))?, Vec::new());
        for (at, input) in inputs.iter().enumerate() {
            let calm = runs.iter().filter_map(MachineRun::until_timer).min();
            let ways = ways(&runs, input).map_err(|why| (at, why))?;
            if let Some(why) = ways.iter().find_map(|way| way.response.crash.as_ref()) {
                return Err((at, format!("the model stops at `{input}`: {why}")));
            }
            if ways.iter().any(|way| way.is_skipped) {
                return Err((at, format!("the model cannot use `{input}`")));
            }
            let is_hoped = |way: &&Way| outputs.get(at).is_none_or(|words| way.response.words() == *words);
            let Some(hoped) = ways.iter().find(is_hoped) else {
                return Err((at, format!("the model answers `{input}` with `{}` here", ways[0].response.words())));
            };
            let (mut onward, mut inconclusive) = (vec![hoped.response.clone()], Vec::new());
            let goal = leading(&ways, &onward, &slots);
            for way in &ways {
                if !is_among(&way.response, &onward) && !is_among(&way.response, &inconclusive) {
                    let reached = leading(&ways, std::slice::from_ref(&way.response), &slots);
                    let rejoins = at + 1 == inputs.len() || reached.keys().all(|key| goal.contains_key(key));
                    if rejoins { &mut onward } else { &mut inconclusive }.push(way.response.clone());
                }
            }
            runs = leading(&ways, &onward, &slots).into_values().collect();
            steps.push(AdaptiveStep { input: input.clone(), onward, inconclusive, calm });
        }
        Ok(Self { steps })
    }

    /// Runs it against every run of `mutant`.
    pub(super) fn kills(&self, mutant: &Machine) -> Result<Kill, Undecided> {
        let Ok(mut runs) = start(mutant) else { return Ok(Kill::Always) };
        let (slots, mut has_failed, mut has_escaped) = (slots(mutant), false, false);
        for step in &self.steps {
            let ways = ways(&runs, &step.input)?;
            for way in ways.iter().filter(|way| !is_among(&way.response, &step.onward)) {
                if is_among(&way.response, &step.inconclusive) { has_escaped = true } else { has_failed = true }
            }
            runs = leading(&ways, &step.onward, &slots).into_values().collect();
        }
        Ok(match (has_failed, has_escaped || !runs.is_empty()) {
            (false, _) => Kill::Never,
            (true, true) => Kill::Sometimes,
            (true, false) => Kill::Always,
        })
    }
}

/// A few tests that together do as well as all. `kills` has a row for each test, and a column for each mutant.
pub(super) fn cover(tests: &[AdaptiveTest], kills: &[Vec<Kill>]) -> Vec<usize> {
    let mutants = 0..kills.first().map_or(0, Vec::len);
    let best: Vec<Kill> =
        mutants.clone().map(|at| kills.iter().map(|row| row[at]).max().unwrap_or(Kill::Never)).collect();
    let serves = |test: usize, mutant: usize| kills[test][mutant] == best[mutant];
    let needy: Vec<usize> = mutants.filter(|at| best[*at] > Kill::Never).collect();
    let served = |test| needy.iter().filter(move |mutant| serves(test, **mutant));
    let worth = |test: usize, added: &[_]| (added.len(), std::cmp::Reverse(tests[test].steps.len()));
    let mut chosen = crate::lang::set_cover::greedy(tests.len(), served, worth);
    // Later choices can make an earlier one needless.
    for test in chosen.clone() {
        if needy.iter().all(|mutant| chosen.iter().any(|other| *other != test && serves(*other, *mutant))) {
            chosen.retain(|other| *other != test);
        }
    }
    chosen.sort_by_key(|test| (tests[*test].steps.len(), *test));
    chosen
}
