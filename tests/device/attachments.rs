//! Devices that read and act on each other with no message.

use serde_json::json;

use crate::rig::{Folder, play, times, trace, verdicts};

const TANK: &str = "duration: 10m
devices:
  gauge:
    attached_to: tank
    rules: [{when: tank.litres >= 12, send: {topic: full, payload: '${tank.litres}'}}]
    invariant: {no spill: tank.litres <= 15}
  tap:
    attached_to: tank
    states: [open, shut]
    show: [state]
    rules: [{received: full, goto: shut, act: tank.draw, with: 2}]
  tank:
    attached_to: tap
    vars: {litres: 0}
    show: [litres]
    flow: {per: 1m, rates: {litres: 4 if tap.state == open else 0}}
    rules: [{action: draw, set: {litres: '${litres - input}'}}]
monitors: {all: {count: {sent: '#'}, at_most: 1}}
";

#[test]
fn a_late_message_has_physical_consequences_and_nothing_physical_is_a_message() {
    let outcome = |flags: &[&str]| {
        let run = play(TANK, flags);
        (run["shown"]["tank"]["litres"].as_f64().unwrap(), verdicts(&run["contracts"]), verdicts(&run["monitors"]))
    };
    assert_eq!(outcome(&[]), (10.0, "pass".into(), "pass".into()));
    assert_eq!(outcome(&["--fault", "delay 1m to *"]), (14.0, "fail@225.000001".into(), "pass".into()));
    assert_eq!(outcome(&["--fault", "drop"]).0, 40.0);
    assert_eq!(times(&trace(TANK, &[]), "tank", "connected"), "");
}

#[test]
fn a_link_holds_while_the_device_at_either_end_reboots() {
    let scenario = "duration: 4m
devices:
  pump: {vars: {speed: 1}, show: [speed], rules: [{after: 0s, set: {speed: 3}, send: {topic: t}}]}
  tank: {attached_to: pump, vars: {x: 0}, show: [x], flow: {per: 1m, rates: {x: pump.speed}}, rules: [received: t]}";
    for (device, litres) in [("pump", 8.0), ("tank", 12.0)] {
        let run = play(scenario, &["--fault", &format!("reboot {device} at 1m for 2m")]);
        assert_eq!(run["shown"]["tank"]["x"].as_f64(), Some(litres));
    }
}

#[test]
fn a_fault_cannot_name_a_device_that_is_only_physical() {
    let folder = Folder::new().with("s.yaml", format!("mqrig: 1\n{TANK}"));
    for fault in ["reboot tank at 1m", "drop to tank"] {
        folder.mqrig(&["run", "s.yaml", "--fault", fault]).exits(2).says("`tank` is not on the network");
    }
}

#[test]
fn rates_that_read_each_other_are_solved_together_whatever_their_units() {
    let scenario = "duration: 90s
devices:
  a: {attached_to: b, vars: {x: 10}, show: {twice: 2 * x}, flow: {per: 1m, rates: {x: b.x - x}}}
  b: {attached_to: a, vars: {x: 0}, show: [x], flow: {per: 1h, rates: {x: 60 * (a.twice / 2 - x)}}}";
    let found = play(scenario, &[])["shown"]["b"]["x"].as_f64().unwrap();
    assert!((found - (5.0 - 5.0 * (-3.0_f64).exp())).abs() < 1e-6, "{found}");
}

#[test]
fn a_fleet_is_attached_one_to_one_or_as_an_expression_says() {
    let reader = |count, attachment| {
        format!(
            "{{count: {count}, attached_to: {attachment}, vars: {{seen: 0}}, show: [seen], rules: [{{after: 1m, set: {{seen: '${{room.x}}'}}}}]}}"
        )
    };
    let scenario = format!(
        "duration: 1m\ndevices:\n  room: {{count: 2, vars: {{x: 0}}, show: [x], flow: {{per: 1m, rates: {{x: i + 1}}}}}}
  own: {}\n  shared: {}",
        reader(2, "room"),
        reader(3, "{room: 'room[floor(i / 2)]'}")
    );
    let shown = &play(&scenario, &[])["shown"];
    let seen = ["own-0", "own-1", "shared-0", "shared-1", "shared-2"].map(|name| shown[name]["seen"].as_f64());
    assert_eq!(json!(seen), json!([1.0, 2.0, 1.0, 1.0, 2.0]));
}

#[test]
fn mistakes_in_attachments_are_located_errors() {
    for (device, complaint) in [
        ("{attached_to: dor}", "did you mean `door`?"),
        ("{count: 3, attached_to: lamp}", "there are 2 of `lamp`, and 3 of this device"),
        ("{attached_to: {lamp: 1}}", "one device"),
        ("{rules: [{after: 1s, act: door.open}]}", "not attached to `door`"),
        ("{attached_to: door, rules: [{after: 1s, act: door.opne}]}", "did you mean `open`?"),
        ("{attached_to: door, rules: [{after: 1s, if: door.hidden > 0}]}", "no field `hidden`"),
        ("{attached_to: door, rules: [{after: 1s, set: {door: 1}}]}", "cannot be set"),
        ("{attached_to: d, rules: [{after: 1s, act: d.go}, {action: go, act: d.go}]}", "answer each other forever"),
    ] {
        let others = "door: {vars: {hidden: 0}, rules: [action: open]}\n  lamp: {count: 2}";
        let folder =
            Folder::new().with("s.yaml", format!("mqrig: 1\nduration: 2s\ndevices:\n  {others}\n  d: {device}"));
        folder.mqrig(&["run", "s.yaml"]).exits(2).says("s.yaml").says(complaint);
    }
}
