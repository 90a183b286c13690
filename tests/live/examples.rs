//! The systems with real services: each passes, and each of its service's bugs is caught by the judge meant for it.
//! Each does the same on the rig's clock, with its own timers, and on the wall's, with shorter ones. So run them one at
//! a time.

use crate::rig::{Folder, mqrig};

/// For the wall's clock.
const SHORTENED: [(&str, &str); 3] =
    [("home-automation", "timeout=1s"), ("device-shadow", "silence=2s"), ("trackers", "period=2s")];

/// The names of the judges that fail, with `|` between. They must be the same on both clocks.
#[track_caller]
fn failures(example: &str, bug: &str) -> String {
    let (path, bug) = (format!("scenarios/{example}"), format!("bug={bug}"));
    let (_, shortened) = SHORTENED.iter().find(|(name, _)| *name == example).unwrap();
    let [on_rig, on_wall] =
        [("rig", &[][..]), ("wall", &["--clock", "wall", "--set", shortened])].map(|(clock, flags)| {
            let run = mqrig(&[&["run", &path, "--json", "--set", &bug], flags].concat()).json()["runs"][0].take();
            assert_eq!((&run["clock"], &run["warnings"]), (&clock.into(), &serde_json::json!([])));
            let judges = ["acceptance", "monitors"].into_iter().flat_map(|kind| run[kind].as_array().unwrap());
            let failed = judges.filter(|judge| judge["verdict"] == "fail");
            let failed = failed.map(|judge| judge["name"].as_str().unwrap()).collect::<Vec<_>>().join("|");
            assert_eq!(run["verdict"], if failed.is_empty() { "pass" } else { "fail" });
            failed
        });
    assert_eq!(on_rig, on_wall);
    on_rig
}

#[test]
fn the_examples_load() {
    for example in ["scenarios/home-automation", "scenarios/device-shadow", "scenarios/trackers"] {
        mqrig(&["lint", "--strict", example, &format!("{example}/parts")]).exits(0);
    }
}

#[test]
#[ignore = "needs paho-mqtt"]
fn the_home_automation_passes_and_its_bugs_are_caught() {
    mqrig(&["run", "scenarios/home-automation", "--strict"]).exits(0).says("1 cancelled");
    assert_eq!(failures("home-automation", "none"), "");
    let hall = "the hall light follows motion, and keeps its brightness";
    let porch = "the porch light catches up once it is plugged in again";
    assert_eq!(failures("home-automation", "cold_start"), format!("{hall}|{porch}"));
    assert_eq!(failures("home-automation", "full_commands"), hall);
    assert_eq!(failures("home-automation", "forgets"), porch);
}

#[test]
#[ignore = "needs paho-mqtt"]
fn a_light_that_is_silent_without_going_offline_still_owes_its_answer() {
    mqrig(&["run", "scenarios/home-automation", "--fault", "drop topic zigbee2mqtt/light_0/set"])
        .exits(1)
        .says("FAIL monitor     a command is answered");
}

#[test]
#[ignore = "needs paho-mqtt"]
fn the_device_shadow_passes_and_its_bugs_are_caught() {
    mqrig(&["run", "scenarios/device-shadow", "--strict"]).exits(0);
    for (bug, judge) in [
        ("none", ""),
        ("wrong_token", "each update is accepted under its own token"),
        ("milliseconds", "replies have the documented shape, and the real time in seconds"),
        ("impatient", "a thermostat is marked offline after a silence, and no sooner"),
        ("no_commit", "a wish made over HTTP reaches the thermostat and the database"),
    ] {
        assert_eq!(failures("device-shadow", bug), judge);
    }
}

#[test]
#[ignore = "needs paho-mqtt and grpcio-tools"]
fn exhaustively_the_trackers_pass_and_their_historians_bugs_are_caught() {
    mqrig(&["run", "scenarios/trackers", "--strict"]).exits(0).says("1000 events rightly preceded");
    let (readings, online) = ("every reading is stored once", "every tracker ends up online");
    for (bug, judge) in [("none", ""), ("skips_history", readings), ("doubles", readings), ("any_death", online)] {
        assert_eq!(failures("trackers", bug), judge);
    }
}

#[test]
#[ignore = "needs paho-mqtt and grpcio-tools"]
fn a_tracker_whose_will_keeps_an_old_number_is_caught() {
    let (folder, part) = (Folder::with_project(), "scenarios/trackers/parts/tracker.yaml");
    let stale = folder.read(part).replacen(r#"long_value: "${life}""#, "long_value: 7", 1);
    let flags = ["run", "scenarios/trackers", "--set", "trackers=10"];
    folder.with(part, stale).mqrig(&flags).exits(1).says("FAIL monitor     a death bears the number of its birth");
}
