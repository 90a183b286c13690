//! The JUnit and HTML reports.

use crate::rig::Folder;
use quick_xml::events::Event;

const HOSTILE: &str = r#"mqrig: 1
name: <script>"&'</script>
devices: {d: {vars: {n: 1}, show: [n], rules: [{after: 1s, send: {topic: "t/<script>", payload: "]]>\e<script>"}}]}}
acceptance: {passes: [{wait: 2s}, {expect: d.n == 1}]}
monitors:
  "<script>\a": {never: {sent: t/+}}
  unused: {never: {sent: other}}
"#;

#[test]
fn junit_has_a_case_for_each_judge_and_keeps_text_as_text() {
    let folder = Folder::new().with("s.yaml", HOSTILE);
    folder.mqrig(&["run", "s.yaml", "--junit", "out/j.xml"]).exits(1);
    let xml = folder.read("out/j.xml");
    let mut reader = quick_xml::Reader::from_str(&xml);
    let events = std::iter::from_fn(|| Some(reader.read_event().unwrap()).filter(|event| *event != Event::Eof));
    let tags: Vec<_> = events
        .filter_map(|event| {
            if let Event::Start(tag) | Event::Empty(tag) = event { Some(format!("{:?}", tag.name())) } else { None }
        })
        .collect();
    let expected = ["testsuites", "testsuite", "testcase", "testcase", "failure", "testcase", "skipped", "system-out"];
    assert!(
        tags.len() == expected.len() && tags.iter().zip(expected).all(|(tag, name)| tag.contains(name)),
        "{tags:?}"
    );
    assert!(xml.contains(r#"tests="3" failures="1" errors="0" skipped="1""#) && !xml.contains(['\x1b', '\x07']));
}

#[test]
fn the_page_stands_alone_and_keeps_text_as_text() {
    let folder = Folder::new().with("s.yaml", HOSTILE);
    folder.mqrig(&["run", "s.yaml", "--html", "r.html"]).exits(1);
    let page = folder.read("r.html");
    assert!(
        ["Sequence diagram", "Chart", "d.n", "&lt;script&gt;", "only the monitors"]
            .iter()
            .all(|words| page.contains(words))
    );
    assert!(["<script", "src=", "http:", "https:"].iter().all(|words| !page.contains(words)));
}

#[test]
fn a_report_replaces_neither_an_input_nor_another_output() {
    let folder = Folder::new().with("s.yaml", HOSTILE);
    folder.mqrig(&["run", "s.yaml", "--html", "./s.yaml"]).exits(2);
    folder.mqrig(&["run", "s.yaml", "--html", "x", "--junit", "x"]).exits(2);
    folder.mqrig(&["run", "s.yaml", "--html", "x", "--trace", "x"]).exits(2);
    folder.mqrig(&["run", "s.yaml", "--junit", "s.yaml/x"]).exits(3).says("cannot write");
    assert_eq!(folder.read("s.yaml"), HOSTILE);
}

#[test]
fn saved_results_give_the_page_that_the_run_would_have_written() {
    let scenario = "mqrig: 1
duration: 9s
devices:
  a: {rules: [{every: 2s, send: {topic: t, payload: '${tick / 3}'}}]}
  b: {vars: {last: 0}, show: [last], rules: [{received: t, set: {last: '${msg}'}}]}
faults: [disconnect b at 3s for 2s, drop to a]
monitors:
  arrives: {when: {sent: t}, then: {received: t, if: msg == trigger}, within: 3s}
  misspelt: {never: {sent: t, by: c}}";
    let folder = Folder::new().with("s.yaml", scenario);
    folder.mqrig(&["run", "s.yaml", "--html", "direct.html"]).exits(1);
    let saved = folder.mqrig(&["run", "s.yaml", "--json"]).out;
    let folder = folder.with("saved.json", saved);
    folder.mqrig(&["report", "saved.json", "--html", "later.html"]).exits(1);
    let page = folder.read("direct.html");
    assert_eq!(folder.read("later.html"), page);
    let warned = Folder::new().with("s.yaml", scenario.replace("disconnect b at 3s for 2s, ", ""));
    let saved = warned.mqrig(&["run", "s.yaml", "--json", "--strict"]).exits(1).out;
    warned.with("saved.json", saved).mqrig(&["report", "saved.json"]).exits(1);
    for part in ["Sequence diagram", "aria-label=\"Chart\"", ">b disconnected (fault)<", ">b connected<"] {
        assert!(page.contains(part), "{part}");
    }
}

#[test]
fn a_list_names_the_judges_that_the_run_reports() {
    let listed = crate::rig::mqrig(&["run", "scenarios/home/more", "--list", "--json"]).exits(0).json();
    let ran = crate::rig::mqrig(&["run", "scenarios/home/more", "--json"]).json();
    assert!(listed["cases"][0]["contracts"][0].is_string());
    for (at, run) in ran["runs"].as_array().unwrap().iter().enumerate() {
        for kind in ["acceptance", "monitors", "contracts", "services"] {
            let names = run[kind].as_array().unwrap().iter().map(|judge| judge["name"].clone());
            assert_eq!(listed["cases"][at][kind], names.collect::<serde_json::Value>());
        }
    }
}
