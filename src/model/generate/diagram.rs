//! Names a machine's branches, and gathers its transitions, updates and boundaries as an unfolding meets them.

use indexmap::IndexMap;

use crate::device::{Branch, BranchProbe, Effect, Machine, Trigger};
use crate::lang::GuardMargin;
use crate::model::{Arrow, Automaton, CoverageCase, Edge, EdgeLabel};

/// Makes the diagram of a machine while it is unfolded.
#[derive(Default)]
pub(super) struct DiagramBuilder<'m> {
    /// By position in the file.
    branches: IndexMap<usize, Described<'m>>,
    /// By the state left and the branches with `goto`, with the state entered.
    arrows: IndexMap<(usize, Vec<usize>), usize>,
    /// By branch and state, and for a boundary by comparison and side, with the narrowest margin seen.
    cases: IndexMap<CaseKey, Option<GuardMargin>>,
    /// For each edge, the gap by which it met each of its cases.
    gaps: Vec<Vec<f64>>,
}

type CaseKey = (usize, usize, Option<(usize, i8)>);

struct Described<'m> {
    branch: &'m Branch,
    label: String,
    /// Where it can apply.
    states: Vec<usize>,
    goto: Option<usize>,
}

fn trigger_text(machine: &Machine, trigger: &Trigger) -> String {
    match trigger {
        Trigger::Received { pattern, .. } | Trigger::Requested(pattern) => pattern.expression().text().to_owned(),
        Trigger::Action(name) => name.to_string(),
        Trigger::Every { period, .. } => format!("every {}", period.texts().concat()),
        Trigger::After { delay, .. } => format!("after {}", delay.texts().concat()),
        Trigger::Timeout(timer) => format!("timeout {}", machine.timers[*timer]),
        _ => String::new(),
    }
}

impl<'m> DiagramBuilder<'m> {
    pub(super) fn of(machine: &'m Machine) -> Self {
        let mut diagram = Self::default();
        let all: Vec<usize> = (0..machine.states.len().max(1)).collect();
        for rule in &machine.rules {
            diagram.describe(&rule.body, &trigger_text(machine, &rule.trigger), &all);
        }
        diagram
    }

    fn describe(&mut self, branch: &'m Branch, cause: &str, states: &[usize]) {
        let guard = branch.guard.as_ref().map(|guard| format!(" [{}]", guard.text().trim()));
        let cause = format!("{cause}{}", guard.unwrap_or_default());
        let mut states = states.to_vec();
        states.retain(|state| branch.states.as_ref().is_none_or(|listed| listed.contains(state)));
        let (mut topics, mut goto) = (Vec::new(), None);
        for effect in &branch.effects {
            match effect {
                Effect::Send(send) => topics.push(send.topic.expression().text()),
                Effect::Goto(state) => goto = Some(*state),
                _ => {}
            }
            for inner in effect.branches() {
                self.describe(inner, &cause, &states);
            }
        }
        let label = if topics.is_empty() { cause } else { format!("{cause} / {}", topics.join("; ")) };
        self.branches.insert(branch.place.position(), Described { branch, label, states, goto });
    }

    /// Notes on the next edge what the probe saw as the machine went from one of its states to another.
    pub(super) fn mark(&mut self, edge: &mut Edge, probe: BranchProbe, from: usize, to: usize) {
        let (moves, others): (Vec<usize>, Vec<usize>) =
            probe.taken.iter().partition(|branch| self.branches[*branch].goto.is_some());
        if !moves.is_empty() {
            edge.arrow = Some(self.arrows.insert_full((from, moves), to).0);
        }
        let mut gaps = Vec::new();
        for branch in others {
            if self.branches[&branch].branch.effects.iter().any(|effect| effect.branches().is_empty()) {
                edge.cases.push(self.cases.insert_full((branch, from, None), None).0);
                gaps.push(0.0);
            }
        }
        for (branch, state, margin) in probe.margins {
            let entry = self.cases.entry((branch, state, Some((margin.span.start, margin.side))));
            edge.cases.push(entry.index());
            gaps.push(margin.gap);
            let narrowest = entry.or_default();
            if narrowest.as_ref().is_none_or(|known| margin.gap < known.gap) {
                *narrowest = Some(margin);
            }
        }
        self.gaps.push(gaps);
    }

    /// Fills in the diagram, and leaves each boundary to the edges that come nearest to it.
    pub(super) fn finish(mut self, automaton: &mut Automaton) {
        for (edge, gaps) in automaton.edges.iter_mut().zip(&self.gaps) {
            let mut gaps = gaps.iter();
            edge.cases.retain(|case| gaps.next() == Some(&self.cases[*case].as_ref().map_or(0.0, |margin| margin.gap)));
        }
        for (position, described) in &self.branches {
            let is_taken = self.arrows.keys().any(|(_, moves)| moves.contains(position));
            if let (Some(to), false) = (described.goto, is_taken) {
                self.arrows.extend(described.states.iter().map(|from| ((*from, vec![*position]), to)));
            }
        }
        let diagram = &mut automaton.diagram;
        for ((from, moves), to) in self.arrows {
            let labels: Vec<&str> = moves.iter().map(|branch| self.branches[branch].label.as_str()).collect();
            let label = labels.join(", then ");
            let caption = EdgeLabel::spaced(&label).unwrap_or(EdgeLabel::of(label.trim(), "")).to_string();
            diagram.arrows.push(Arrow { from, label, caption, to });
        }
        for ((branch, state, _), margin) in self.cases {
            let (described, state) = (&self.branches[&branch], &diagram.states[state]);
            let label = match (&margin, &described.branch.guard) {
                (Some(margin), Some(guard)) => {
                    format!("in {state}, `{}` with {}", margin.span.of(guard.text()), margin.value)
                }
                _ => format!("in {state}, {}", described.label),
            };
            diagram.cases.push(CoverageCase { label, is_boundary: margin.is_some() });
        }
    }
}
