//! Real exports give the figures that were worked out for them elsewhere.

use serde_json::Value;

#[track_caller]
fn assert_agrees(found: &Value, expected: &Value, what: &str) {
    match expected {
        Value::Object(fields) => {
            for (key, expected) in fields.iter().filter(|(key, _)| *key != "note") {
                assert_agrees(&found[key], expected, &format!("{what} {key}"));
            }
        }
        Value::Number(number) => {
            let error = (found.as_f64().unwrap() - number.as_f64().unwrap()).abs();
            assert!(error < 0.0015, "{what}: {found}, not {expected}");
        }
        _ => assert_eq!(found, expected, "{what}"),
    }
}

#[test]
#[ignore = "needs the corpus"]
fn every_export_gives_its_expected_figures_and_so_does_its_clean_csv() {
    let expected = std::fs::read_to_string(crate::rig::corpus("glucose/expected.json")).unwrap();
    let expected: serde_json::Map<String, Value> = serde_json::from_str(&expected).unwrap();
    assert!(!expected.is_empty());
    for (name, mut figures) in expected {
        let (folder, path) = (crate::rig::Folder::new(), crate::rig::corpus(&format!("glucose/{name}")));
        let ran = folder.mqrig(&["glucose", path.to_str().unwrap(), "--json", "--csv", "clean.csv"]).exits(0);
        assert_agrees(&ran.json(), &figures, &name);
        assert!(
            ran.err.is_empty() || ran.err.contains("may be real lows") || ran.json()["subjects"] != 1,
            "{name}: {}",
            ran.err
        );
        figures["format"] = "plain_csv".into();
        assert_agrees(&folder.mqrig(&["glucose", "clean.csv", "--json"]).exits(0).json(), &figures, &name);
    }
}
