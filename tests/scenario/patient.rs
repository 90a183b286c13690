//! The simulated patient, and the loops around them.

use serde_json::Value;

use crate::rig::{Folder, Ran, mqrig, verdicts};

fn command(name: &str, file: &str, flags: &str) -> Ran {
    let path = format!("scenarios/patient/{file}");
    mqrig(&[&[name, &path, "--json"], &flags.split_whitespace().collect::<Vec<_>>()[..]].concat())
}

fn run(file: &str, flags: &str) -> Value {
    command("run", file, &format!("--strict {flags}")).exits(0).json()["runs"][0].take()
}

/// The figures are SciPy's, from `solve_ivp` at a tolerance of 1e-10 on the model's equations as published.
#[test]
fn the_body_answers_a_meal_and_a_dose_as_hovorkas_model_does() {
    for (grams, units, expected) in [
        (50, 0, [8.837, 12.459, 15.913, 14.965, 11.071]),
        (50, 3, [8.379, 9.521, 6.710, 3.311, 4.282]),
        (0, 2, [5.738, 4.517, 2.357, 2.279, 4.259]),
    ] {
        for (length, mmol) in ["30m", "1h", "2h", "4h", "8h"].into_iter().zip(expected) {
            let run = run("meal.yaml", &format!("--set grams={grams} --set units={units} --set length={length}"));
            let found = run["shown"]["body"]["mmol"].as_f64().unwrap();
            assert!((found - mmol).abs() < 0.001, "{grams} g, {units} U, {length}: {found}");
        }
    }
}

#[test]
fn any_patient_starts_at_rest_and_the_seed_decides_who_they_are() {
    let mmol =
        |flags: &str| run("meal.yaml", &format!("--set variation=0.2 {flags}"))["shown"]["body"]["mmol"].as_f64();
    for resting in [4.5, 6.0, 11.0] {
        let found = mmol(&format!("--set grams=0 --set units=0 --set resting={resting}")).unwrap();
        assert!((found - resting).abs() < 1e-6, "{found}");
    }
    assert_eq!(mmol("--seed 1"), mmol("--seed 1"));
    assert_ne!(mmol("--seed 1"), mmol("--seed 2"));
}

#[test]
fn diamh_keeps_its_patients_safe_with_no_fault() {
    let week = run("diamh.yaml", "--set length=7d");
    assert_eq!(verdicts(&week["acceptance"]), "pass pass");
    assert!(week["shown"]["pump"]["units"].as_u64().unwrap() > 20);
    assert_eq!(verdicts(&run("population.yaml", "--set patients=5")["contracts"]), "pass pass");
}

#[test]
fn a_fault_bends_the_true_glucose_that_is_charted_beside_the_phones() {
    let folder = Folder::with_project();
    let highest = |faults: &[&str]| {
        let words = ["run", "scenarios/patient/diamh.yaml", "--json", "--html", "run.html"];
        let plot = folder.mqrig(&[&words, faults].concat()).json()["runs"][0]["plots"][0].take();
        let (own, beside) = (&plot["series"], &plot["beside"][0]);
        let names = [&own["name"], &beside["name"], &plot["marks"][0][0], &plot["marks"][1][0]];
        assert_eq!(names, ["body.mgdl", "phone.glucose", "meal", "dose"]);
        assert!(own["flows"] == true && beside["flows"].is_null());
        let points = own["points"].as_str().unwrap().split(' ');
        points.map(|point| point.split_once(':').unwrap().1.parse::<f64>().unwrap()).fold(0.0, f64::max)
    };
    assert!(highest(&["--fault", "drop to pump"]) > highest(&[]) + 30.0);
}

#[test]
fn a_hunt_finds_the_double_dose_that_causes_a_low_and_not_once_the_pump_is_mended() {
    let hunt = command("hunt", "diamh.yaml", "--lasting --first --runs 200 --set checks_ids=false").exits(1);
    hunt.says("never below 54 mg/dL").says("duplicate");
    let mended = mqrig(&["run", "scenarios/patient/diamh.yaml", "--fault", "duplicate to pump"]).exits(0);
    assert_eq!(mended.err, "");
}

#[test]
#[ignore = "slow in a debug build"]
fn exhaustively_no_fault_makes_the_mended_pump_cause_a_low() {
    command("hunt", "diamh.yaml", "--lasting").exits(0);
}

#[test]
#[ignore = "needs Node and oref0"]
fn oref0_keeps_its_patient_safe_for_a_week_but_not_through_a_long_outage() {
    assert_eq!(verdicts(&run("oref0/loop.yaml", "--clock rig --set length=7d")["acceptance"]), "pass pass");
    let flags = ["run", "scenarios/patient/oref0/loop.yaml", "--fault", "disconnect controller at 7h for 17h"];
    mqrig(&flags).exits(1).says("FAIL acceptance  never below 54 mg/dL");
}
