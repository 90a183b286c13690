//! The relations on the examples that separate them, and the walk and the trees against the decided relation.

use proptest::prelude::*;

use super::*;
use crate::lang::{Dice, property_tests};
use crate::model::Automaton;
use crate::model::automaton::samples::{random_system, written};

const SPECTRUM: [Relation; 5] =
    [Relation::Traces, Relation::Completed, Relation::Failures, Relation::FailureTraces, Relation::Bisim];

fn witness(implementation: &Automaton, specification: &Automaton, relation: Relation) -> Option<String> {
    Comparison::of(implementation, specification, relation).unwrap().difference.map(|it| it.witness.join(" "))
}

/// The coarsest relation that fails, and its witness.
fn first_to_fail(implementation: &str, specification: &str) -> Option<(Relation, String)> {
    let fails = |relation| Some((relation, witness(&written(implementation), &written(specification), relation)?));
    SPECTRUM.into_iter().find_map(fails)
}

#[test]
fn each_relation_sees_what_the_one_before_it_misses() {
    let cases = [
        ("0 ?a 1, 1 ?c 2", "0 ?a 1, 1 ?b 2", Relation::Traces, "?a ?c"),
        ("0 ?a 1, 1 ?b 2, 0 ?a 3", "0 ?a 1, 1 ?b 2", Relation::Completed, "?a stops"),
        ("0 ?a 1, 1 ?b 2, 0 ?a 3, 3 ?c 2", "0 ?a 1, 1 ?b 2, 1 ?c 2", Relation::Failures, "?a refuses all but ?b"),
        (
            "0 ?a 1, 1 ?b 9, 1 ?c 2, 2 ?d 9, 0 ?a 3, 3 ?f 9, 3 ?c 4, 4 ?e 9",
            "0 ?a 1, 1 ?b 9, 1 ?c 2, 2 ?e 9, 0 ?a 3, 3 ?f 9, 3 ?c 4, 4 ?d 9",
            Relation::FailureTraces,
            "?a refuses all but ?b, ?c ?c ?d",
        ),
        (
            "0 ?a 1, 1 ?b 2, 2 ?c 9, 1 ?b 3, 3 ?d 9",
            "0 ?a 1, 1 ?b 2, 2 ?c 9, 0 ?a 4, 4 ?b 3, 3 ?d 9",
            Relation::Bisim,
            "?a ?b ?c",
        ),
    ];
    for (implementation, specification, relation, witness) in cases {
        assert_eq!(first_to_fail(implementation, specification), Some((relation, witness.into())));
    }
}

#[test]
fn an_internal_step_that_decides_nothing_is_not_seen() {
    assert_eq!(first_to_fail("0 ?a 1, 1 tau 2, 2 !x 0", "0 ?a 1, 1 !x 0"), None);
}

#[test]
fn ioco_lets_an_implementation_do_anything_after_an_unspecified_input() {
    let ioco =
        |implementation, specification| witness(&written(implementation), &written(specification), Relation::Ioco);
    assert_eq!(ioco("0 ?a 1, 1 !x 0, 0 ?b 2, 2 !y 0", "0 ?a 1, 1 !x 0"), None);
    assert_eq!(ioco("0 a/x 0, 0 b/y 0", "0 a/x 0, 0 a/y 0"), None);
    assert_eq!(ioco("0 a/z 0", "0 a/x 0, 0 a/y 0").unwrap(), "a");
}

#[test]
fn endless_internal_steps_look_like_quiescence() {
    let (spinning, answering) = (written("0 ?a 1, 1 tau 2, 2 tau 1"), written("0 ?a 1, 1 !x 0"));
    assert_eq!(witness(&spinning, &answering, Relation::Ioco).unwrap(), "?a quiescence");
}

fn walk(implementation: &Automaton, specification: &Automaton, seed: u64) -> Walk {
    let system = &mut Simulated::new(implementation, specification, seed);
    Walk::take(specification, system, Bounds { seed, steps: 150, runs: 20 }).unwrap()
}

fn passes(mut tree: &Tree, system: &mut Simulated, specification: &Automaton) -> bool {
    while let Tree::Node { give, on } = tree {
        let heard = match give {
            Some((name, next)) => {
                let input = specification.inputs.iter().position(|input| input.name == *name).unwrap();
                let Some(heard) = system.give(input, false).unwrap() else {
                    tree = next;
                    continue;
                };
                heard.text
            }
            None => system.listen().unwrap().map_or(QUIESCENCE.into(), |heard| heard.text),
        };
        let Some((_, next)) = on.iter().find(|(output, _)| *output == heard) else { return false };
        tree = next;
    }
    true
}

#[test]
fn walks_and_trees_never_fail_a_conforming_system_and_catch_most_others() {
    let dice = &mut Dice::stream(1, &[]);
    let (mut conforming, mut faulty, mut caught_walking, mut caught_by_trees) = (0, 0, 0, 0);
    for seed in 0..600 {
        let implementation = random_system(dice, true);
        let specification = if seed % 4 == 0 { implementation.clone() } else { random_system(dice, false) };
        let fails_walk = walk(&implementation, &specification, seed).failure.is_some();
        let fails = |tree| !passes(tree, &mut Simulated::new(&implementation, &specification, seed), &specification);
        let fails_a_tree = Tree::derive(&specification, 5, 6, seed).iter().any(fails);
        if witness(&implementation, &specification, Relation::Ioco).is_none() {
            assert!(!fails_walk && !fails_a_tree, "{implementation:?}\n{specification:?}");
            conforming += 1;
        } else {
            faulty += 1;
            caught_walking += usize::from(fails_walk);
            caught_by_trees += usize::from(fails_a_tree);
        }
    }
    assert!(conforming > 150 && faulty > 200, "{conforming} {faulty}");
    assert!(
        caught_walking * 10 > faulty * 9 && caught_by_trees * 10 > faulty * 7,
        "{caught_walking} {caught_by_trees} {faulty}"
    );
}

#[test]
fn a_walk_steers_down_a_corridor_that_chance_would_not_find() {
    let corridor: Vec<String> = (0..40).map(|at| format!("{at} a/x {}, {at} b/x 0", at + 1)).collect();
    let model = written(&corridor.join(", "));
    let bounds = Bounds { seed: 1, steps: 3000, runs: 5 };
    assert!(!Walk::take(&model, &mut Simulated::new(&model, &model, 1), bounds).unwrap().coverage.0.contains(&false));
}

#[test]
fn a_walk_gives_up_on_an_output_that_the_system_never_picks() {
    let specification = written("0 ?a 1, 1 !x 0, 1 !y 0, 0 ?b 2, 2 ?b 3, 3 !x 0");
    let walk = walk(&written("0 ?a 1, 1 !x 0, 0 ?b 2, 2 ?b 1"), &specification, 1);
    assert_eq!(walk.coverage.0, [true, true, false, true, true, true]);
}

proptest! {
    #![proptest_config(property_tests())]

    #[test]
    fn each_relation_implies_the_coarser_ones_and_holds_of_a_machine_and_itself(seed: u64) {
        let dice = &mut Dice::stream(seed, &[]);
        let (one, other) = (random_system(dice, false), random_system(dice, false));
        let holds = SPECTRUM.map(|relation| witness(&one, &other, relation).is_none());
        prop_assert!(holds.windows(2).all(|pair| pair[0] || !pair[1]), "{:?}", holds);
        let both_ways = holds[0] && witness(&other, &one, Relation::Traces).is_none();
        prop_assert_eq!(witness(&one, &other, Relation::Equivalent).is_none(), both_ways);
        for relation in SPECTRUM.into_iter().chain([Relation::Ioco]) {
            prop_assert_eq!(witness(&one, &one, relation), None);
        }
    }
}
