//! The DiaMH case study.

use crate::rig::{Folder, doses_for, events, files_under, mqrig, project};

const PAPERS_FAULTS: [&str; 7] = [
    "delay 2s from sensor",
    "delay 4s from sensor",
    "delay 2s to pump",
    "delay 4s to pump",
    "drop every 5 from sensor",
    "drop every 10 from sensor",
    "drop every 15 from sensor",
];

#[test]
fn each_path_passes_and_takes_the_transitions_that_it_is_named_for() {
    let folder = Folder::new();
    mqrig(&["run", "scenarios/diamh", "--strict", "--trace", folder.path().to_str().unwrap()]).exits(0);
    let route = |trace: &std::path::PathBuf| {
        let entered = events(&std::fs::read_to_string(trace).unwrap())
            .into_iter()
            .filter(|event| event["event"] == "entered" && event["client"] == "cloud");
        entered.map(|event| event["state"].as_str().unwrap()[..1].to_uppercase()).collect::<String>()
    };
    let routes: Vec<String> = files_under(folder.path(), ".jsonl").iter().take(10).map(route).collect();
    // The cloud takes Normal to Normal without a `goto`.
    assert_eq!(routes, ["N", "NM", "NMP", "NMN", "NMPN", "NMPM", "NMPMN", "N", "NMM", "NMPP"]);
}

#[test]
fn each_of_the_papers_faults_fails_a_monitor_and_acceptance_misses_the_short_delays() {
    for fault in PAPERS_FAULTS {
        let runs = mqrig(&["run", "scenarios/diamh", "--json", "--fault", fault]).exits(1).json()["runs"].take();
        let caught = |judges: &str| {
            runs.as_array().unwrap().iter().any(|run| crate::rig::verdicts(&run[judges]).contains("fail"))
        };
        assert_eq!((caught("monitors"), caught("acceptance")), (true, !fault.contains("2s")), "{fault}");
    }
}

#[test]
fn both_buses_and_any_number_of_jobs_give_the_same_traces_and_results() {
    let chaos = ["drop 5%", "delay 300ms jitter 300ms to *", "duplicate 10%", "reorder 10% within 10m", "corrupt 3%"];
    for faults in [&[][..], &chaos] {
        let play = |flags: &[&str]| {
            let folder = Folder::new();
            let mut arguments = vec![
                "run",
                "scenarios/diamh",
                "scenarios/greenhouse",
                "--json",
                "--seed",
                "7",
                "--trace",
                folder.path().to_str().unwrap(),
            ];
            arguments.extend(faults.iter().flat_map(|fault| ["--fault", fault]).chain(flags.iter().copied()));
            let results = mqrig(&arguments).json()["runs"].take();
            (
                results,
                files_under(folder.path(), ".jsonl")
                    .iter()
                    .map(|trace| std::fs::read(trace).unwrap())
                    .collect::<Vec<_>>(),
            )
        };
        let memory = play(&["--jobs", "1"]);
        assert_eq!(memory.1.len(), 13);
        assert!(memory == play(&["--jobs", "3"]) && memory == play(&["--broker", "embedded"]), "{faults:?}");
    }
}

#[test]
fn the_pump_gives_the_doses_that_each_simulated_log_calls_for() {
    let mut total = 0;
    for log in files_under(&project().join("glucose-data"), ".csv") {
        let results =
            mqrig(&["run", "scenarios/diamh/replay.yaml", "--json", "--set", &format!("log={}", log.display())])
                .exits(0)
                .json();
        assert_eq!(results["runs"][0]["shown"]["pump"]["units"], doses_for(&log), "{log:?}");
        total += doses_for(&log);
    }
    assert!(total > 50);
}

#[test]
fn a_log_with_gaps_repeated_times_or_one_reading_passes() {
    let bunched: String = (0..60).map(|n| format!("2025-01-0{} 00:00:00,{}\n", 1 + n / 50 * 5, 161 + n)).collect();
    for (rows, units) in [(bunched.as_str(), 3), ("2025-01-01 00:00:00,90\n", 0)] {
        let folder = Folder::new().with("log.csv", format!("time,mgdl\n{rows}"));
        let scenario = project().join("scenarios/diamh/replay.yaml");
        let results =
            folder.mqrig(&["run", scenario.to_str().unwrap(), "--json", "--set", "log=log.csv"]).exits(0).json();
        assert_eq!(
            (&results["verdict"], &results["runs"][0]["shown"]["pump"]["units"]),
            (&"pass".into(), &units.into())
        );
    }
}

#[test]
fn a_dose_that_arrives_twice_is_given_once() {
    mqrig(&["run", "scenarios/diamh", "--strict", "--fault", "duplicate to pump"]).exits(0);
}
