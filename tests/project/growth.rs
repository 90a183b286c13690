//! What is indexed, numbered or kept only beyond some size gives the same results as at a small one.

use serde_json::{Value, json};

use crate::rig::{play, verdicts};

/// Sensors that each send their number once, at an instant of their own.
fn sensors(count: usize) -> Value {
    let send = json!({"topic": "s/${i}", "payload": "${i}"});
    json!({"count": count, "rules": [{"after": "${i + 1}ms", "send": send}]})
}

/// With the keys of `scenario` written as YAML.
fn run(scenario: &Value) -> Value {
    let lines = scenario.as_object().unwrap().iter().map(|(key, value)| format!("{key}: {value}\n"));
    play(&lines.collect::<String>(), &[])
}

#[test]
fn each_of_many_faults_and_monitors_keeps_to_its_own_device() {
    let monitor = |n| json!({"when": {"sent": "s/+n", "by": format!("sensor-{n}")}, "then": {"received": "s/${n}"}, "within": "1s"});
    let fault = |n| match n % 4 {
        0 => format!("delay 2s from sensor-{n}"),
        1 => format!("delay 500ms to hub topic s/{n}"),
        2 => format!("disconnect sensor-{n} at 0s for 1m"),
        _ => format!("lag 100ms from sensor-{n}"),
    };
    let run = run(&json!({
        "duration": "5s",
        "devices": {"sensor": sensors(80), "hub": {"rules": [{"received": "s/+"}]}},
        "monitors": Value::Object((0..80).map(|n| (format!("m{n}"), monitor(n))).collect()),
        "faults": Vec::from_iter((0..80).map(fault)),
    }));
    let fails = verdicts(&run["monitors"]).split(' ').map(|verdict| verdict.starts_with("fail")).collect::<Vec<_>>();
    assert_eq!(fails, Vec::from_iter((0..80).map(|n| n % 2 == 0)));
}

#[test]
fn many_rules_fire_in_the_order_written_and_each_timer_finds_its_own() {
    let mut rules = vec![json!({"received": "s/+n", "if": "n == '7'", "set": {"log": "${log + ['first']}"}})];
    for n in 0..80 {
        rules.push(json!({"received": format!("s/{n}"), "start_timer": {format!("t{n}"): "1s"}}));
        rules.push(json!({"timeout": format!("t{n}"), "set": {"total": format!("${{total + {n}}}")}}));
    }
    rules.push(json!({"received": "s/7", "set": {"log": "${log + ['exact']}"}}));
    rules.push(json!({"received": "#", "if": "msg == 7", "set": {"log": "${log + ['last']}"}}));
    let hub = json!({"vars": {"log": [], "total": 0}, "show": ["log", "total"], "rules": rules});
    let run = run(&json!({"duration": "5s", "devices": {"sensor": sensors(80), "hub": hub}}));
    assert_eq!(run["shown"]["hub"], json!({"log": ["first", "exact", "last"], "total": 3160}));
}

#[test]
fn topics_that_come_too_late_for_a_number_are_routed_harmed_and_judged_alike() {
    let run = run(&json!({
        "duration": "10s",
        "devices": {
            "asker": {"rules": [{"every": "1ms", "if": "tick <= 6000", "send": {"topic": "ask/${tick}"}}]},
            "teller": {"rules": [{"received": "ask/+n", "send": {"topic": "tell/${n}"}}]},
        },
        "monitors": {"told": {"when": {"sent": "ask/+n"}, "then": {"sent": "tell/${n}"}, "within": "1s"}},
        "faults": ["drop topic ask/10", "drop topic ask/5990"],
    }));
    assert_eq!((&run["monitors"][0]["checked"], &run["monitors"][0]["violations"]), (&json!(5998), &json!(2)));
}

#[test]
fn a_slip_is_noticed_among_many_topics_that_come_later_or_never() {
    let never = |topic: String| json!({"never": {"sent": topic, "if": "msg < 0"}});
    let mut monitors: serde_json::Map<_, _> = (0..80).map(|n| (format!("m{n}"), never(format!("s/{n}")))).collect();
    monitors.insert("slip".into(), never("ofline".into()));
    let early = json!({"rules": [{"after": "0s", "send": {"topic": "offline", "payload": 1}}]});
    for count in [80, 1] {
        let devices = json!({"sensor": sensors(count), "early": early});
        let run = run(&json!({"duration": "1s", "devices": devices, "monitors": monitors}));
        assert!(run["warnings"].to_string().contains("nothing was sent on ofline"), "{}", run["warnings"]);
    }
}

#[test]
fn an_answer_may_have_more_levels_than_its_pattern_or_start_with_a_dollar() {
    for (when, then, answer) in [
        ("ask/#rest", "tell/${rest}/done", "tell/$x/y/done"),
        ("ask/+a/+b", "${a}/done", "$x/done"),
        ("ask/#", "tell/${trigger.to}", "tell/a/b"),
    ] {
        let send = json!([{"topic": "ask/$x/y", "payload": {"to": "a/b"}}, {"topic": answer}]);
        let run = run(&json!({
            "duration": "5s",
            "devices": {"both": {"rules": [{"after": "1s", "send": send}]}},
            "monitors": {"told": {"when": {"sent": when}, "then": {"sent": then}, "within": "1s"}},
        }));
        assert_eq!(verdicts(&run["monitors"]), "pass", "{then}");
    }
}
