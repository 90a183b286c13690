//! Weak bisimilarity, which is the strong kind where there are no internal steps.

use super::Counterexample;
use super::lts::Lts;
use super::relation::{BUDGET, over_budget};
use crate::lang::Result;
use crate::model::Partition;

/// The witness is the shortest game that one side wins however well the other answers.
pub(super) fn difference(lts: &Lts) -> Result<Option<Counterexample>> {
    let (mut moves, mut spent) = (Vec::new(), 0);
    let (internal, has_internal) = (lts.labels.len(), lts.has_internal_steps());
    for state in 0..lts.moves.len() {
        let closure = lts.closure(vec![state]);
        let mut after = lts.after(&closure);
        if has_internal {
            after.insert(internal, closure);
        }
        let weak: Vec<_> = after.iter().flat_map(|(label, targets)| targets.iter().map(|to| (*label, *to))).collect();
        spent += weak.len();
        if spent > BUDGET {
            return Err(over_budget());
        }
        moves.push(weak);
    }
    let partition = Partition::of(&moves);
    let (mut pair, mut witness) = (lts.starts, Vec::new());
    while let Some(distance) = partition.distance(pair[0], pair[1]) {
        let best_answer = |side: usize, label: usize, to: usize| {
            let answers = moves[pair[1 - side]].iter().filter(|(same, _)| *same == label);
            answers.map(|(_, other)| (partition.distance(to, *other).unwrap_or(usize::MAX), *other)).max()
        };
        let attacks = [0, 1].into_iter().flat_map(|side| moves[pair[side]].iter().map(move |step| (side, *step)));
        let (side, label, to, answer) = attacks
            .map(|(side, (label, to))| (side, label, to, best_answer(side, label, to)))
            .find(|(.., answer)| answer.is_none_or(|(left, _)| left < distance))
            .expect("a move parts states that are not bisimilar");
        let label = lts.labels.get_index(label);
        witness.push(label.map_or("tau".into(), |label| label.word()));
        let Some((_, other)) = answer else {
            let [doer, other] = [side, 1 - side].map(|side| ["implementation", "specification"][side]);
            let done = label.map(|label| label.in_full()).unwrap_or_default();
            let reason =
                format!("here the {doer} can be in a state that does `{done}`, and the {other} in one that cannot");
            return Ok(Some(Counterexample { witness, reason }));
        };
        (pair[side], pair[1 - side]) = (to, other);
    }
    Ok(None)
}
