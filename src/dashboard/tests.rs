use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::buffer::Buffer;
use ratatui::crossterm::event::KeyCode;
use ratatui::style::Color;

use super::*;
use crate::campaign::{self, Runner};

fn load(file: &str, copies: usize) -> Campaign {
    let path = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(file);
    let scenarios = campaign::load_all(&vec![path; copies], &[], &Default::default()).unwrap();
    Campaign { keeps_readings: true, ..Campaign::of(scenarios) }
}

fn campaign(copies: usize) -> Campaign {
    load("scenarios/greenhouse/greenhouse.yaml", copies)
}

struct Person<'c>(Player<'c>, Controls);

impl<'c> Person<'c> {
    fn new(campaign: &'c Campaign) -> Self {
        Self(Player::new(campaign).unwrap(), Controls::default())
    }

    /// A line feed is Enter, and `↓` the arrow.
    fn types(&mut self, keys: &str) -> &mut Self {
        for key in keys.chars() {
            let code = match key {
                '\n' => KeyCode::Enter,
                '↓' => KeyCode::Down,
                '\x1b' => KeyCode::Esc,
                _ => KeyCode::Char(key),
            };
            self.1.press(code.into(), &mut self.0).unwrap();
        }
        self
    }

    fn waits(&mut self) -> &mut Self {
        while !self.0.is_paused && !self.0.is_finished() {
            self.0.play(FRAME).unwrap();
        }
        self
    }

    fn buffer(&self, width: u16, height: u16, has_colour: bool) -> Buffer {
        let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
        terminal.draw(|frame| pane::draw(frame, &Snapshot::of(&self.0), &self.1, has_colour)).unwrap().buffer.clone()
    }

    #[track_caller]
    fn sees(&mut self, words: &[&str]) -> &mut Self {
        let buffer = self.buffer(80, 24, true);
        let rows = buffer.content.chunks(80).map(|row| row.iter().map(|cell| cell.symbol()).collect::<String>() + "\n");
        let screen: String = rows.collect();
        for words in words {
            assert!(screen.contains(words), "no `{words}` in\n{screen}");
        }
        self
    }
}

#[test]
fn a_disagreement_is_plain_to_see_and_its_evidence_opens() {
    Person::new(&campaign(1))
        .types("fdelay 2s to controller\n")
        .waits()
        .sees(&[
            "PASS the first valve",
            "FAIL a dry bed",
            "CAUGHT ONLY HERE",
            "NOTICED NOTHING",
            "DELAYED 2s",
            "2.0s",
            "probe[0].moisture",
        ])
        .types("\n")
        .sees(&["120.000s  probe-0 sent bed/0/moisture", "cause?", "--fault"]);
}

#[test]
fn faults_changed_by_hand_repeat_exactly() {
    let campaign = campaign(1);
    let mut person = Person::new(&campaign);
    person.types("sssfdrop 50% from probe\nssssssssf↓\nssx\n ").waits();
    let by_hand = person.0.finish(None).unwrap().remove(0);
    assert!(by_hand.again.contains("--fault 'drop 50% from probe after 1m1s for "), "{}", by_hand.again);
    let faults = by_hand.faults.iter().map(|(fault, _)| fault.parse().unwrap()).collect();
    let again = Runner::start(&campaign, 0, faults).unwrap().play(None).unwrap();
    assert!(by_hand.faults.len() == 2 && by_hand.faults.iter().all(|(_, hits)| *hits > 0));
    let gist = |run: &Outcome| {
        let judged: Vec<_> =
            run.judgements().map(|(_, judged)| (judged.verdict, &judged.evidence, judged.counts)).collect();
        format!("{:?}", (judged, run.messages, &run.shown, &run.faults, &run.latency))
    };
    assert_eq!(gist(&by_hand), gist(&again));
}

#[test]
fn a_bad_fault_is_explained_where_it_was_typed() {
    Person::new(&campaign(1))
        .types("fdrop to vlave\n")
        .sees(&["no device is called `vlave`", "`valve`?"])
        .types("\x1b")
        .sees(&["faults: none"]);
}

#[test]
fn pausing_stepping_speed_and_restart_show_in_the_header() {
    let campaign = campaign(1);
    let mut person = Person::new(&campaign);
    person.types(" ").waits().sees(&["paused  0:00.0"]).types("ss").sees(&["paused  0:30.0"]);
    person.types(" ").waits().sees(&["finished  10:00.0"]).types("r-").sees(&["▶ 5000000x 0:00.0"]);
}

#[test]
fn a_folder_has_a_row_for_each_scenario_and_keeps_a_fault_for_the_next() {
    let campaign = campaign(2);
    let mut person = Person::new(&campaign);
    person.types("fdelay 2s to valve\n").waits().sees(&[
        "Scenario 2 of 2",
        "PASS 1/1    ≠  FAIL 1/2",
        "by acceptance: 0, by monitors: 2",
    ]);
}

#[test]
fn every_size_can_be_drawn_and_no_colour_means_none() {
    for copies in [1, 3] {
        let campaign = campaign(copies);
        let mut person = Person::new(&campaign);
        person.types("fdrop 30%\n").waits();
        for keys in ["", "?", "\n", "f", "x"] {
            person.types("\x1b").types(keys);
            for (width, height) in [(0, 0), (1, 1), (49, 30), (50, 12), (51, 13), (80, 24), (250, 70)] {
                let cells = person.buffer(width, height, false).content;
                assert!(cells.iter().all(|cell| (cell.fg, cell.bg) == (Color::Reset, Color::Reset)));
            }
        }
    }
}

#[test]
fn with_members_it_goes_to_the_first_that_fails_and_then_where_it_is_told() {
    let campaign = load("src/dashboard/ward.yaml", 1);
    let mut person = Person::new(&campaign);
    person.sees(&["none of 70 patients failed  patient 0"]).types("N").sees(&["patient 69"]).types("g\n");
    person.types("fdrop nth 2 from sensor-64\nfdrop nth 3 from sensor-7\n").waits();
    person.sees(&[
        "2 of 70 patients failed  patient 64  FAIL 5:01",
        "phone[64].glucose",
        "sensor-64",
        "ward/64/glucose",
    ]);
    person.types("n").sees(&["patient 7 ", "DROPPED ward/7/sensor"]).types("\n").sees(&["sensor-7 sent ward/7/sensor"]);
    person.types("\x1bn").sees(&["patient 64"]).types("g339\n").sees(&["patient 33 ", "phone-33", "phone[33].glucose"]);
    for (width, height) in [(50, 12), (91, 13), (250, 70)] {
        person.buffer(width, height, false);
    }
}

#[test]
fn a_binary_payload_is_shown_by_its_fields() {
    Person::new(&load("tests/frozen/payloads/scenario.yaml", 1)).waits().sees(&[r#"{"level":2}"#]);
}

#[test]
fn a_fault_added_by_key_bends_the_true_value_that_is_charted_beside_the_believed_one() {
    let campaign = load("src/dashboard/tank.yaml", 1);
    let highest = |keys: &str| {
        let mut person = Person::new(&campaign);
        person.types(keys).types("++++++++++++").waits().sees(&["tank.litres", "gauge.litres", " rain ", " draw "]);
        let plot = person.0.runner.readings().unwrap().plot(&campaign.scenarios[0], None, 0).unwrap();
        assert!(plot.series.flows && !plot.beside[0].flows);
        plot.range().1
    };
    assert!(highest("fdrop to pump\n") > highest("") + 30.0);
}
