//! Patterns, and the cases that they unfold into.

use crate::rig::{Folder, Ran};

fn run(pattern: &str, steps: &str, flags: &[&str]) -> (Ran, Folder) {
    let device = "devices: {d: {vars: {sum: 0}, show: [sum], rules: [{action: add, set: {sum: '${sum + input}'}}]}}";
    let folder =
        Folder::new().with("s.yaml", format!("mqrig: 1\n{device}\npattern: {pattern}\nacceptance: {{t: [{steps}]}}\n"));
    (folder.mqrig(&[&["run", "s.yaml"], flags].concat()), folder)
}

fn cases(pattern: &str, steps: &str, flags: &[&str]) -> Vec<String> {
    let listed = run(pattern, steps, &[&["--list", "--json"], flags].concat()).0.exits(0).json();
    listed["cases"].as_array().unwrap().iter().map(|case| case["case"].as_str().unwrap().to_owned()).collect()
}

const ADD: &str = "{pick: n, from: [1, 2]}, {act: d.add, with: '${n}'}";

#[test]
fn values_ways_and_repeats_unfold_in_order() {
    let steps = format!("{{pick: way, from: {{rest: [], work: [{{repeat: 1..2, steps: [{ADD}]}}]}}}}");
    let work = ["1,n=1", "1,n=2", "2,n=1,n=1", "2,n=1,n=2", "2,n=2,n=1", "2,n=2,n=2"]
        .map(|rest| format!("way=work,times={rest}"));
    let each = |a| ["way=rest".to_owned()].into_iter().chain(work.clone()).map(move |rest| format!("a={a},{rest}"));
    assert_eq!(cases("{values: {a: 7..8}}", &steps, &[]), each(7).chain(each(8)).collect::<Vec<_>>());
    assert_eq!(
        cases("{values: {a: 7..8}, if: 'sum(n) == a - 4'}", &steps, &["--set", "a=8"]),
        ["a=8,way=work,times=2,n=2,n=2"]
    );
}

#[test]
fn each_case_runs_its_own_steps_is_a_junit_case_and_can_be_run_again_by_name() {
    let (ran, folder) =
        run("{}", &format!("{{repeat: 2, steps: [{ADD}]}}, {{expect: d.sum < 4}}"), &["--junit", "j.xml"]);
    ran.exits(1)
        .says("unfolds into 4 cases")
        .says("3 passed, 1 failed")
        .says("mqrig run s.yaml --case n=2,n=2 --seed 1");
    let junit = folder.read("j.xml");
    assert_eq!((junit.matches("<testcase").count(), junit.matches("<failure").count()), (4, 1));
    assert!(junit.contains(r#"name="n=2,n=2"><failure"#), "{junit}");
    folder.mqrig(&["run", "s.yaml", "--case", "n=2,n=2"]).exits(1).says("d.sum is 4");
    folder.mqrig(&["run", "s.yaml", "--case", "n=1,*"]).exits(0).says("2 passed");
    folder.mqrig(&["run", "s.yaml", "--case", "n=3"]).exits(2).says("there is no case `n=3`");
}

#[test]
fn pairwise_keeps_few_cases_and_any_other_can_still_be_named() {
    let pattern = "{values: {a: 1..3, b: 1..3, c: 1..3, e: 1..3}, pairwise: true}";
    let kept = cases(pattern, "{wait: 1s}", &[]);
    assert!((9..=12).contains(&kept.len()) && !kept.contains(&"a=1,b=1,c=1,e=2".into()), "{kept:?}");
    assert_eq!(cases(pattern, "{wait: 1s}", &["--case", "a=1,b=1,c=1,e=2"]).len(), 1);
}

#[test]
fn a_pattern_that_explodes_or_is_empty_is_refused() {
    for (pattern, steps, complaint) in [
        ("{values: {a: 1..1000, b: 1..1000}}", "{wait: 1s}", "more than 100000 combinations"),
        ("{values: {a: 1..9000000000000}}", "{wait: 1s}", "more than 100000 combinations"),
        ("{}", "{repeat: 1000, steps: [{repeat: 1000, steps: [{wait: 1s}]}]}", "more than 100000 steps"),
        ("{values: {a: [1, 1]}}", "{wait: 1s}", "two cases would be called `a=1`"),
        ("{values: {a: []}}", "{wait: 1s}", "a list of values"),
        ("{values: {a: [1]}, if: a > 1}", "{wait: 1s}", "leaves no case"),
    ] {
        run(pattern, steps, &[]).0.exits(2).says(complaint).says("s.yaml:");
    }
}
