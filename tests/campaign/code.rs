//! Mutation of a service's own source.
#![cfg(unix)]

use std::process::Stdio;

use serde_json::{Value as Json, json};

use crate::rig::server::wait_until;
use crate::rig::{Folder, command, files_under, mqrig};

const SCRIPT: &str = "echo ready\necho sum $((1 + 2))\necho unread\nexec sleep 60\n";

/// A service that needs only `sh`, two scenarios for it, and a patch for each of these changes to `file`.
fn project(start: &str, file: &str, changes: &[(&str, &str, &str)]) -> Folder {
    let scenario = |name| {
        format!(
            "mqrig: 1
name: {name}
services: {{svc: {{command: {start}, folder: ../app, ready: {{log: unread}}}}}}
acceptance: {{adds: [{{expect: {{logged: svc, if: msg == \"sum 3\"}}, within: 300ms}}]}}"
        )
    };
    let mut folder = Folder::new().with(&format!("app/{file}"), SCRIPT);
    for (name, old, new) in changes {
        let diff = similar::TextDiff::from_lines(SCRIPT, &SCRIPT.replace(old, new))
            .unified_diff()
            .header(&format!("a/app/{file}"), &format!("b/app/{file}"))
            .to_string();
        folder = folder.with(&format!("bugs/{name}.patch"), format!("diff --git a/app/{file} b/app/{file}\n{diff}"));
    }
    folder.with("tests/a.yaml", scenario("first")).with("tests/b.yaml", scenario("second"))
}

const CHANGES: [(&str, &str, &str); 3] =
    [("1-minus", "+", "-"), ("2-quiet", "ready", "steady"), ("3-dies", "echo ready", "exit 7")];

/// Each mutant's description, status, and how many scenarios it was run in.
fn fates(study: &Json) -> Vec<String> {
    let fate = |mutant: &Json| {
        let status = if mutant["crash"].is_null() { mutant["status"].as_str().unwrap() } else { "crashed" };
        format!("{} {status} {}", mutant["description"].as_str().unwrap(), mutant["executions"])
    };
    study["mutants"].as_array().unwrap().iter().map(fate).collect()
}

#[test]
fn scenarios_are_skipped_after_a_kill_unless_the_full_table_is_asked_for() {
    let folder = project("sh svc.sh", "svc.sh", &CHANGES);
    let quick = folder.mqrig(&["mutate", "tests", "--patches", "bugs", "--json"]).exits(0).json();
    assert_eq!(fates(&quick), ["1-minus killed 1", "2-quiet survived 2", "3-dies crashed 1"]);
    assert_eq!(json!([quick["full"], quick["score"], quick["mutants"][0]["target"]]), json!([false, 50.0, "svc"]));
    let full = folder.mqrig(&["mutate", "tests", "--patches", "bugs", "--json", "--full"]).json();
    assert_eq!((&full["full"], fates(&full)[0].as_str()), (&json!(true), "1-minus killed 2"));
    assert_eq!(folder.read("app/svc.sh"), SCRIPT);
}

#[test]
fn each_mutant_is_built_in_the_copy_and_one_that_does_not_build_counts_for_nothing() {
    let folder = project("sh built", "source", &[CHANGES[0], ("2-broken", "echo ready", "((("), CHANGES[1]]);
    let build = ["--build", "sh -n source && cp source built"];
    let study =
        folder.mqrig(&[&["mutate", "tests", "--patches", "bugs", "--json", "--jobs", "1"], &build[..]].concat());
    assert_eq!(fates(&study.exits(0).json()), ["1-minus killed 1", "2-broken crashed 0", "2-quiet survived 2"]);
    assert!(!folder.path().join("app/built").exists());
    folder.mqrig(&["mutate", "tests", "--patches", "bugs", "--build", "echo no way; false"]).exits(2).says("no way");
}

#[test]
fn a_build_that_goes_by_the_files_times_sees_each_mutant_and_nothing_else() {
    let folder = project("sh built", "source", &CHANGES[..2]).with("app/built", SCRIPT);
    let build = "if [ -n \"$(find source -newer built)\" ]; then cp source built; fi";
    let study = folder.mqrig(&["mutate", "tests", "--patches", "bugs", "--json", "--jobs", "1", "--build", build]);
    assert_eq!(fates(&study.exits(0).json()), ["1-minus killed 1", "2-quiet survived 2"]);
}

#[test]
fn a_link_in_node_modules_leads_to_the_copy() {
    let folder =
        project("sh node_modules/@own/svc.sh", "svc.sh", &CHANGES[..1]).with("app/node_modules/@own/other/x", "");
    std::os::unix::fs::symlink("../../svc.sh", folder.path().join("app/node_modules/@own/svc.sh")).unwrap();
    assert_eq!(fates(&folder.mqrig(&["mutate", "tests", "--patches", "bugs", "--json"]).json()), ["1-minus killed 1"]);
}

#[test]
fn code_that_the_service_does_not_run_is_refused() {
    let folder = project("sh other.sh", "svc.sh", &CHANGES).with("app/other.sh", SCRIPT);
    folder.mqrig(&["mutate", "tests", "--patches", "bugs"]).exits(2).says("holds nonsense").says("svc.sh");
}

#[test]
fn a_command_that_names_its_file_in_full_runs_the_copy() {
    let folder = project("sh HERE/app/svc.sh", "svc.sh", &CHANGES[..1]);
    let named = folder.read("tests/a.yaml").replace("HERE", folder.path().canonicalize().unwrap().to_str().unwrap());
    let study = folder.with("tests/a.yaml", named).mqrig(&["mutate", "tests/a.yaml", "--patches", "bugs", "--json"]);
    assert_eq!(fates(&study.json()), ["1-minus killed 1"]);
}

#[test]
fn marks_shards_and_reports_work_as_for_devices() {
    let folder = project("sh svc.sh", "svc.sh", &CHANGES);
    let study = |flags: &[&str]| folder.mqrig(&[&["mutate", "tests", "--patches", "bugs"], flags].concat());
    let id = study(&["--list", "--json"]).json()["mutants"][1]["id"].as_str().unwrap().to_owned();
    study(&["--mutant", &id, "--mark", "nobody reads it"]).exits(0).says("+echo steady");
    let shards = ["1/2", "2/2"].map(|shard| study(&["--shard", shard, "--json"]).out);
    let folder = folder.with("a", &shards[0]).with("b", &shards[1]);
    folder
        .mqrig(&["report", "a", "b", "--html", "r.html", "--stryker", "s.json"])
        .says("1 killed, 1 marked, 1 crashed");
    assert!(folder.read("r.html").contains("nobody reads it") && folder.read("s.json").contains("echo unread"));
    folder.mqrig(&["mutate", "tests", "--patches", "bugs", "--html", "app/svc.sh"]).exits(2).says("inputs");
}

#[test]
fn what_cannot_be_mutated_is_named() {
    let folder = project("sh svc.sh", "svc.sh", &CHANGES).with("app/f.json", "{}").with("app/e.py", "# nothing\n");
    for (file, complaint) in [
        ("app/svc.sh", "`--patches FOLDER`"),
        ("app/gone.py", "cannot read `app/gone.py`"),
        ("app", "it is not a file"),
        ("app/f.json", "no Node-RED flows file"),
        ("app/e.py", "nothing to mutate"),
    ] {
        folder.mqrig(&["mutate", "tests", "--code", file]).exits(2).says(complaint);
    }
    folder.mqrig(&["mutate", "tests", "--patches", "app"]).exits(2).says("no `.patch`");
    let edited = folder.with("app/svc.sh", SCRIPT.replace("1 + 2", "2 + 1"));
    edited.mqrig(&["mutate", "tests", "--patches", "bugs"]).exits(2).says("does not apply").says("1-minus.patch");
    mqrig(&["mutate", "scenarios/bugs", "--code", "scenarios/audit/naive.py"])
        .exits(2)
        .says("no scenario starts a service");
}

#[test]
fn a_study_that_is_killed_outright_leaves_the_source_as_it_was() {
    // The mutant says that it is running, and never gets ready.
    let folder = project("sh svc.sh", "svc.sh", &[("stuck", "echo ready", "touch $SIGN; exec sleep 60")]);
    let (sign, scratch) = (Folder::new(), Folder::new());
    let contents =
        || Vec::from_iter(files_under(folder.path(), "").into_iter().map(|file| (std::fs::read(&file).unwrap(), file)));
    let before = contents();
    let mut study = command(folder.path(), &["mutate", "tests", "--patches", "bugs"]);
    study.env("SIGN", sign.path().join("running")).env("TMPDIR", scratch.path()).stdout(Stdio::null());
    let mut study = study.spawn().unwrap();
    wait_until("the mutant runs", || sign.path().join("running").exists());
    study.kill().and_then(|()| study.wait()).unwrap();
    assert_eq!(contents(), before);
}

#[test]
#[ignore = "needs paho-mqtt"]
fn a_python_service_has_the_survivors_that_its_scenario_leaves() {
    let folder = Folder::new();
    folder.mqrig(&["init", "demo", "--starter", "python"]).exits(0);
    let study = |flags: &[&str]| {
        folder.mqrig(&[&["mutate", "demo", "--code", "demo/controller.py", "--json"], flags].concat()).json()
    };
    // The readings are 28, 30, 32 and 34.
    let shifted = fates(&study(&["--operators", "relational,increment-constant,remove-send"]));
    assert!(shifted.contains(&"`celsius > 30` becomes `celsius >= 30` killed 1".into()), "{shifted:?}");
    assert!(shifted.contains(&"`celsius > 30` becomes `celsius > 31` survived 1".into()), "{shifted:?}");
    let ids =
        |study: Json| Vec::from_iter(study["mutants"].as_array().unwrap().iter().map(|mutant| mutant["id"].clone()));
    let before = ids(study(&["--list"]));
    let moved =
        folder.read("demo/controller.py").replace("import os\n", "import os\n\n# A remark.\n").replace('\n', "\r\n");
    std::fs::write(folder.path().join("demo/controller.py"), format!("\u{feff}{moved}")).unwrap();
    assert_eq!(ids(study(&["--list"])), before);
}

#[test]
#[ignore = "needs MQTT.js"]
fn a_javascript_module_is_mutated_where_its_program_requires_it() {
    let main = "const client = require('mqtt').connect(process.env.MQTT_URL), {isHot} = require('./lib/rule');
client.on('connect', () => client.subscribe('room/+/temp'));
client.on('message', (topic, body) => isHot(JSON.parse(body).celsius) && client.publish(topic.replace('temp', 'fan'), '{\"run\":true}'));";
    let folder = Folder::new();
    folder.mqrig(&["init", "demo", "--starter", "python"]).exits(0);
    let scenario = folder.read("demo/scenario.yaml").replace("python3 controller.py", "node main.js");
    let folder = folder.with("demo/scenario.yaml", scenario).with("demo/main.js", main);
    let folder = folder.with("demo/lib/rule.js", "exports.isHot = c => c > 30;\n");
    let flags =
        ["mutate", "demo", "--code", "demo/lib/rule.js", "--json", "--operators", "relational,increment-constant"];
    assert_eq!(
        fates(&folder.mqrig(&flags).json()),
        ["`c > 30` becomes `c >= 30` killed 1", "`c > 30` becomes `c > 31` survived 1"]
    );
}

#[test]
#[ignore = "needs Node-RED"]
fn the_rules_of_a_switch_node_and_the_code_of_a_function_node_are_mutated() {
    let (path, flows) = ("scenarios/starters/node-red", "scenarios/starters/node-red/flows.json");
    let operators = "increment-constant,guard-true,remove-send";
    let study = mqrig(&["mutate", path, "--code", flows, "--operators", operators, "--json"]).json();
    let ends: Vec<_> = fates(&study).iter().map(|fate| fate.split_once(" becomes ").unwrap().1.to_owned()).collect();
    assert_eq!(ends, ["`payload.celsius > 31` survived 1", "`true` killed 1", "`null` killed 1"]);
}

#[test]
#[ignore = "needs Node-RED and paho-mqtt"]
fn exhaustively_a_log_on_the_boundaries_kills_each_survivor_of_diamhs_paths_but_the_equivalent_one() {
    // So many critical readings, and then so many others. Five are discarded after each dose.
    let stretches = [(3, 17), (4, 5), (15, 5 + 5), (16, 4 + 5), (0, 20)];
    let readings = stretches.iter().flat_map(|(critical, others)| [vec![200; *critical], vec![100; *others]].concat());
    let rows: String = readings
        .enumerate()
        .map(|(at, mgdl)| format!("2025-01-01 {:02}:{:02}:00,{mgdl}\n", at / 12, at % 12 * 5))
        .collect();
    let folder = Folder::with_project().with("edges.csv", format!("time,mgdl\n{rows}"));
    let of_flow = "94d06eb0 4c5cbb4a fc36533a 279914b9 f69cbc5a 5f24a694 a1aa39d6 6586c755 12629b40";
    let of_python = "7e8b2210 55275809 f7e23ed9 ae9d75c8 84b67540";
    for (cloud, file, ids, left) in [("node-red", "flows.json", of_flow, 1), ("python", "cloud.py", of_python, 0)] {
        let (replay, code) =
            (format!("scenarios/diamh/{cloud}/replay.yaml"), format!("scenarios/diamh/{cloud}/{file}"));
        let ids = Vec::from_iter(ids.split(' ').map(|id| format!("cloud-{id}")));
        let flags = ["--set", "log=edges.csv", "--set", "period=10s", "--mutant", &ids.join(","), "--json"];
        let study = folder.mqrig(&[&["mutate", &replay, "--code", &code], &flags[..]].concat()).exits(0).json();
        let alive = study["mutants"].as_array().unwrap().iter().filter(|mutant| mutant["status"] != "killed");
        assert_eq!(Vec::from_iter(alive.map(|mutant| mutant["id"].as_str().unwrap())), ids[..left]);
        assert_eq!(study["totals"]["counted"], ids.len());
    }
}

#[test]
fn a_service_can_take_the_place_of_an_included_device() {
    mqrig(&["lint", "--strict", "scenarios/diamh/node-red/paths", "scenarios/diamh/python/paths"]).exits(0);
    let folder = Folder::new().with("part.yaml", "mqrig: 1\ndevices: {cloud: {}}");
    let folder = folder.with("s.yaml", "mqrig: 1\ninclude: part.yaml\nwithout: clod");
    folder.mqrig(&["lint", "s.yaml"]).exits(2).says("did you mean `cloud`?");
}
