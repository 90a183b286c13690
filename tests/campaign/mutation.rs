//! `mqrig mutate`, and `mqrig report` on what it saves.

use crate::rig::{Folder, Ran, corpus, mqrig, project};
use serde_json::{Value, json};

const PORCH: &str = include_str!("../frozen/mutation/porch.yaml");
const UNREAD: &str = "light-115d7960";

fn porch() -> Folder {
    Folder::new().with("porch.yaml", PORCH)
}

fn study(folder: &Folder, flags: &[&str]) -> Value {
    folder.mqrig(&[&["mutate", "porch.yaml", "--json"], flags].concat()).exits(0).json()
}

fn mutants(study: &Value) -> &[Value] {
    study["mutants"].as_array().unwrap()
}

#[track_caller]
fn mutant<'s>(study: &'s Value, words: &str) -> &'s Value {
    mutants(study).iter().find(|mutant| mutant["description"].as_str().unwrap().contains(words)).expect(words)
}

#[test]
fn each_mutant_names_the_judges_that_catch_it() {
    let study = study(&porch(), &[]);
    let (test, monitor) = ("motion in the dark turns it on", "it tells the house");
    let by = |words| mutant(&study, words)["killed_by"].clone();
    assert_eq!(by("the assignment to `on` is removed"), json!({"acceptance": [test], "monitors": [], "contracts": []}));
    assert_eq!(
        by("the send on `porch/light` is removed"),
        json!({"acceptance": [], "monitors": [monitor], "contracts": []})
    );
    assert_eq!(by("drop first 1 to light"), json!({"acceptance": [test], "monitors": [monitor], "contracts": []}));
    assert_eq!(mutant(&study, "drop first 1 to light")["target"], "network");
    assert_eq!(mutant(&study, "msg.lux <= 50")["status"], "survived");
    assert_eq!(study["executions"], mutants(&study).len());
}

#[test]
fn no_mutant_is_tried_unless_the_original_passes() {
    porch().mqrig(&["mutate", "porch.yaml", "--fault", "drop to light"]).exits(1).says("must first pass");
}

#[test]
fn a_mutant_that_crashes_or_loops_counts_for_no_judge() {
    let scenario = "mqrig: 1
devices:
  echo:
    vars: {n: 0, share: 0}
    show: [n]
    rules:
      - received: ping
        if: n < 1
        set: {n: '${n + 1}', share: '${10 / n}'}
        send: {topic: ping}
acceptance:
  once: [{send: {topic: ping}}, {expect: echo.n == 1}]
";
    let study = study(&Folder::new().with("porch.yaml", scenario), &[]);
    let (endless, divided) =
        (mutant(&study, "`n < 1` becomes `true`"), mutant(&study, "the assignment to `n` is removed"));
    assert_eq!((&endless["crash"]["loops"], &divided["crash"]["loops"]), (&json!(true), &json!(false)));
    assert_eq!((&endless["killed_by"]["acceptance"], &divided["killed_by"]["acceptance"]), (&json!([]), &json!([])));
}

/// The text of a mutant's file with its edit made.
fn edited(study: &Value, location: &Value) -> String {
    let source = study["sources"][location["file"].as_str().unwrap()].as_str().unwrap();
    let offset = |end: &Value| {
        let [line, column] = [0, 1].map(|at| end[at].as_u64().unwrap() as usize - 1);
        source.split_inclusive('\n').take(line).map(str::len).sum::<usize>() + column
    };
    let (start, end) = (offset(&location["start"]), offset(&location["end"]));
    [&source[..start], location["replacement"].as_str().unwrap(), &source[end..]].concat()
}

/// Returns how many of the edits are refused at load.
fn each_diff_is_its_mutant(mut folder: Folder, file: &str) -> usize {
    let study = folder.mqrig(&["mutate", file, "--json"]).exits(0).json();
    let located: Vec<_> =
        mutants(&study).iter().filter(|mutant| mutant["target"] != "network" && mutant["crash"].is_null()).collect();
    assert!(located.len() > 15);
    let mut refused = 0;
    for mutant in located {
        let path = mutant["location"]["file"].as_str().unwrap();
        folder = folder.with(path, edited(&study, &mutant["location"]));
        let ran = folder.mqrig(&["run", file, "--json"]);
        folder = folder.with(path, study["sources"][path].as_str().unwrap());
        if ran.code == 2 {
            refused += 1;
            continue;
        }
        let run = ran.json()["runs"][0].take();
        for kind in ["acceptance", "monitors", "contracts"] {
            let failed = run[kind].as_array().unwrap().iter().filter(|judge| judge["verdict"] == "fail");
            assert_eq!(
                failed.map(|judge| judge["name"].clone()).collect::<Value>(),
                mutant["killed_by"][kind],
                "{}",
                mutant["diff"]
            );
        }
    }
    refused
}

#[test]
fn making_a_mutants_edit_by_hand_fails_the_same_judges() {
    assert_eq!(each_diff_is_its_mutant(porch(), "porch.yaml"), 0);
}

#[test]
#[ignore = "slow in a debug build"]
fn exhaustively_making_a_diamh_mutants_edit_by_hand_fails_the_same_judges() {
    let path = "scenarios/diamh/path-07-problematic-more-insulin-normal.yaml";
    // Two doses outside their declared range, and two screens that no longer show a state.
    assert_eq!(each_diff_is_its_mutant(Folder::with_project(), path), 4);
}

#[test]
fn shards_one_job_and_a_resumed_run_all_give_the_plain_result() {
    let mut folder = porch();
    let whole = study(&folder, &[]);
    assert_eq!(study(&folder, &["--jobs", "1"]), whole);
    for shard in 1..=3 {
        let part = study(&folder, &["--shard", &format!("{shard}/3")]);
        folder = folder.with(&format!("{shard}.json"), part.to_string());
    }
    assert_eq!(folder.mqrig(&["report", "3.json", "1.json", "2.json", "--json"]).exits(0).json(), whole);
    folder.mqrig(&["report", "1.json", "3.json"]).exits(2).says("shard 2/3 is missing");
    folder.mqrig(&["report", "1.json", "1.json"]).exits(2).says("given twice");

    let mut unfinished = whole.clone();
    unfinished["mutants"].as_array_mut().unwrap().truncate(7);
    let folder = folder.with("mutation/night.json", unfinished.to_string());
    folder.mqrig(&["report", "mutation/night.json"]).exits(2).says("unfinished");
    let resumed =
        folder.mqrig(&["mutate", "porch.yaml", "--json", "--save", "night", "--resume"]).says("after 7 mutants");
    assert_eq!(resumed.json(), whole);
    let folder = folder.with("porch.yaml", PORCH.replace("50", "60"));
    folder.mqrig(&["mutate", "porch.yaml", "--save", "night", "--resume"]).exits(2).says("cannot be resumed");
}

#[test]
fn shards_of_a_run_merge_into_the_whole() {
    let run =
        |flags: &[&str]| mqrig(&[&["run", "scenarios/diamh", "--json", "--fault", "delay 2s to pump"], flags].concat());
    let folder =
        Folder::new().with("1.json", run(&["--shard", "1/2"]).out).with("2.json", run(&["--shard", "2/2"]).out);
    assert_eq!(
        folder.mqrig(&["report", "2.json", "1.json", "--json", "--junit", "j.xml"]).exits(1).json(),
        run(&[]).json()
    );
    assert!(folder.read("j.xml").contains("<failure"));
}

#[test]
fn a_mark_and_its_id_outlive_edits_elsewhere_in_the_file() {
    let folder = porch();
    folder.mqrig(&["mutate", "porch.yaml", "--mutant", UNREAD, "--mark", "nothing reads \"it\": ever"]).exits(0);
    let other_rule = "    rules:\n      - received: porch/off\n        set: {on: false}\n";
    let folder = folder.with("porch.yaml", format!("# A remark.\n{}", PORCH.replace("    rules:\n", other_rule)));
    let study = study(&folder, &[]);
    let marked = mutant(&study, "the assignment to `visits` is removed");
    assert_eq!((&marked["status"], &marked["reason"]), (&json!("marked"), &json!("nothing reads \"it\": ever")));
    let killed = mutant(&study, "the send on `porch/light` is removed")["id"].as_str().unwrap();
    folder.mqrig(&["mutate", "porch.yaml", "--mutant", killed, "--mark", "no"]).exits(2).says("only a survivor");
}

#[test]
fn disabling_a_judge_shows_in_a_comparison_and_can_miss_the_minimum_score() {
    let folder = porch();
    folder.mqrig(&["mutate", "porch.yaml", "--save", "before", "--min-score", "45"]).exits(0);
    let folder = folder.with("mutation/study.yaml", "mqrig: 1\ndisabled: it tells*\n");
    folder
        .mqrig(&["mutate", "porch.yaml", "--compare", "before", "--min-score", "45"])
        .exits(1)
        .says("killed -> survived")
        .says("2 mutants changed");
}

#[test]
fn the_frozen_study_file_and_results_are_still_read() {
    let folder = porch().with("mutation/study.yaml", include_str!("../frozen/mutation/study.yaml"));
    let (now, then) =
        (study(&folder, &[]), serde_json::from_str::<Value>(include_str!("../frozen/mutation/first.json")).unwrap());
    assert!(crate::rig::holds_all_of(&now["mutants"], &then["mutants"]), "{now:#}");
    mqrig(&["report", "tests/frozen/mutation/first.json"]).exits(0).says("1 marked");
    mqrig(&["report", "tests/frozen/results.json"]).says("overloads are cut");
}

#[test]
fn names_stay_text_in_the_page() {
    let folder = Folder::new().with("porch.yaml", PORCH.replace("a porch light", "<script>alert(1)</script>"));
    study(&folder, &["--html", "study.html"]);
    let page = folder.read("study.html");
    assert!(page.contains("&lt;script&gt;") && !page.contains("<script"), "{page}");
}

#[test]
#[ignore = "needs the npm package mutation-testing-report-schema, in the folder that NODE_PATH names"]
fn the_stryker_report_fits_its_schema() {
    let folder = porch();
    study(&folder, &["--stryker", "stryker.json"]);
    let print =
        "console.log(JSON.stringify(require('mutation-testing-report-schema/mutation-testing-report-schema.json')))";
    let schema = Ran::of(std::process::Command::new("node").args(["-e", print])).exits(0).json();
    let report: Value = serde_json::from_str(&folder.read("stryker.json")).unwrap();
    jsonschema::validate(&schema, &report).unwrap();
    assert_eq!(report["files"]["porch.yaml"]["mutants"].as_array().unwrap().len(), 19);
}

#[test]
#[ignore = "reads the corpus"]
fn it_works_unchanged_on_the_fans() {
    let study = mqrig(&["mutate", corpus("examples/fans.yaml").to_str().unwrap(), "--json"]).exits(0).json();
    assert_eq!(mutant(&study, "the send on `room/${room}/fan` is removed")["status"], "killed");
}

#[test]
#[ignore = "slow in a debug build"]
fn exhaustively_the_manual_has_diamhs_table_as_it_is() {
    let ran = mqrig(&["mutate", "scenarios/diamh"]).exits(0);
    let page = std::fs::read_to_string(project().join("docs/case-studies/mutation-diamh.md")).unwrap();
    let quoted = page.split("```text\n").nth(1).unwrap().split("```").next().unwrap();
    assert!(quoted.lines().count() > 15);
    for line in quoted.lines() {
        assert!(ran.out.contains(line), "no `{line}` in:\n{}", ran.out);
    }
}
