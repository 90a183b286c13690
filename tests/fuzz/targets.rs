//! What `just fuzz` feeds bytes to. A target may refuse them, but never panic or hang.
//!
//! The side effects of runs are never carried out, so no input can start a program or make a request.

use std::path::PathBuf;
use std::sync::LazyLock;

use serde_json::json;

use crate::data::{Files, InputFile, Recording, TraceWriter, glucose, series};
use crate::engine::{Observer, Run};
use crate::lang::{
    Diagnostic, Dice, Env, Expression, Locals, Node, Pattern, Payload, Result, Scope, Template, Type, Value,
};
use crate::model::{AutomatonProperties, Model};
use crate::mqtt::{Event, Memory};
use crate::network::Fault;
use crate::scenario::{Purpose, Scenario};
use crate::{campaign, report};

type Target = fn(&[u8]) -> Result<()>;

/// Each has a folder of the same name in `tests/fuzz`.
const TARGETS: [(&str, Target); 9] = [
    ("capture", capture),
    ("expression", expression),
    ("fault", fault),
    ("gateway", gateway),
    ("log", log),
    ("model", model),
    ("payload", payload),
    ("protocol", protocol),
    ("scenario", scenario),
];

#[cfg(all(feature = "fuzz", not(test)))]
libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    static NAME: LazyLock<String> = LazyLock::new(|| std::env::var("MQRIG_FUZZ").unwrap_or_default());
    let (_, target) = TARGETS.iter().find(|(name, _)| *name == *NAME).expect("MQRIG_FUZZ names a target");
    shown(target(bytes));
});

/// Laying out an error is as likely to go wrong as finding it.
fn shown<T>(result: Result<T>) -> Option<T> {
    result.map_err(|error| error.to_string()).ok()
}

fn in_project(path: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn system() -> &'static Scenario {
    static SYSTEM: LazyLock<Scenario> = LazyLock::new(|| {
        Scenario::load(&in_project("tests/fuzz/system.yaml"), &[], Purpose::Run, Files::default()).expect("it is sound")
    });
    &SYSTEM
}

fn with_file<T>(name: &str, bytes: &[u8], work: impl FnOnce(PathBuf) -> T) -> T {
    let folder = tempfile::tempdir().expect("a scratch folder");
    std::fs::write(folder.path().join(name), bytes).expect("room for a file");
    work(folder.path().join(name))
}

fn input(bytes: &[u8]) -> InputFile {
    InputFile::of_bytes("input", bytes)
}

/// Writes a trace to nowhere.
struct NullTrace;

impl Observer for NullTrace {
    fn see(&mut self, event: &Event) -> Result<()> {
        TraceWriter::new(std::io::sink()).event(event).expect("every event can be written");
        Ok(())
    }
}

fn start(scenario: &Scenario, faults: Vec<Fault>) -> Result<Run<'_>> {
    Run::new(scenario, 1, scenario.origin(), faults, Box::new(Memory))
}

fn play(scenario: &Scenario, faults: Vec<Fault>) -> Result<()> {
    let mut run = start(scenario, faults)?;
    for _ in 0..40 {
        run.step(&mut NullTrace)?;
    }
    for warning in run.outcome().warnings {
        _ = warning.to_string();
    }
    Ok(())
}

fn expression(bytes: &[u8]) -> Result<()> {
    let node = Node::parse("input", json!(String::from_utf8_lossy(bytes)).to_string())?;
    let mut scope = Scope::default().with_clock().with_dice();
    scope.add_local("msg", Type::Any);
    let locals =
        &[Payload::from_bytes(br#"{"n": -7, "x": 1e300, "l": [1, "\u00e9", null], "t": "a/b"}"#).value().clone()];
    let env = &mut Env { locals: Locals::of(locals), dice: Some(&mut Dice::stream(1, &[])), ..Env::default() };
    shown(Template::read(&node, &scope).and_then(|template| Ok(template.eval(env)?.quoted())));
    shown(Pattern::read(&node, &scope, 1).and_then(|pattern| Ok(pattern.eval_filter(env)?)));
    Expression::bare(&node, &scope)?.eval(env)?.quoted();
    Ok(())
}

/// One on each line. What a report prints must repeat the run.
fn fault(bytes: &[u8]) -> Result<()> {
    let read = |line: &str| {
        let fault: Fault = line.parse().map_err(|mistake: crate::lang::Mistake| mistake.within("input", line))?;
        let again = fault.to_string().parse::<Fault>().ok().map(|fault| fault.to_string());
        assert_eq!(again, Some(fault.to_string()), "from `{line}`");
        system().check_fault(&fault)?;
        Ok(fault)
    };
    play(system(), String::from_utf8_lossy(bytes).lines().take(8).map(read).collect::<Result<_>>()?)
}

fn scenario(bytes: &[u8]) -> Result<()> {
    let version: &[u8] = if memchr::memmem::find(bytes, b"mqrig").is_some() { b"" } else { b"mqrig: 1\n" };
    let load = |path: PathBuf| Scenario::load(&path, &[], Purpose::Run, Files::default());
    let scenario = with_file("s.yaml", &[version, bytes].concat(), load)?;
    // A large fleet is slow with good reason.
    if scenario.clients.len() > 20 { Ok(()) } else { play(&scenario, scenario.faults.clone()) }
}

/// Four lines: the events that come, a trace expression, and the definitions of `A` and `B(n)`.
fn protocol(bytes: &[u8]) -> Result<()> {
    let text = String::from_utf8_lossy(bytes);
    let mut lines = text.lines();
    let [events, trace, a, b] = std::array::from_fn(|_| lines.next().unwrap_or("empty"));
    let rule = |(at, byte): (usize, u8)| {
        let topic = ["a", "b", "c"][usize::from(byte) % 3];
        json!({"after": format!("{}s", at + 1), "send": {"topic": topic, "payload": byte / 3 % 3}})
    };
    let event = |topic: &str| json!({"sent": topic, "with": {"x": "msg"}});
    let written = json!({
        "duration": "1m",
        "devices": {"d": {"rules": events.bytes().take(24).enumerate().map(rule).collect::<Vec<_>>()}},
        "monitors": {"m": {
            "events": {"a(x)": event("a"), "b(x)": event("b"), "c": {"sent": "c"}},
            "trace": trace,
            "where": {"A": a, "B(n)": b},
            "must_finish": true,
            "most_alternatives": 50,
        }},
        "mqrig": 1,
    });
    scenario(written.to_string().as_bytes())
}

fn model(bytes: &[u8]) -> Result<()> {
    let name = match bytes.trim_ascii_start() {
        [b'{', ..] => "m.json",
        [b'd', b'e', b's', ..] => "m.aut",
        _ if memchr::memmem::find(bytes, b"mqrig:").is_some() => "m.yaml",
        _ => "m.dot",
    };
    let automaton = with_file(name, bytes, |path| Model::load(&path, &[], 50)?.unfold(&[], &mut []))?;
    automaton.require_whole()?;
    report::model::info(&automaton, &AutomatonProperties::of(&automaton));
    Ok(())
}

fn log(bytes: &[u8]) -> Result<()> {
    shown(series::read(input(bytes), &series::SeriesOptions::default()));
    let log = glucose::read(input(bytes), &glucose::GlucoseOptions::default())?;
    let subject = log.pick(None)?;
    let _ = (report::glucose::text(&log, subject), report::glucose::json(&log, subject));
    Ok(())
}

/// Also our own traces.
fn capture(bytes: &[u8]) -> Result<()> {
    let mut recording = Recording::open(input(bytes).into_text()?)?;
    while recording.next_line()?.is_some() {}
    campaign::check(&in_project("tests/fuzz/monitors.yaml"), "input".as_ref(), &[], input(bytes).into_text()?)?;
    Ok(())
}

/// In each format. What decodes must survive being encoded again, if it can be.
fn payload(bytes: &[u8]) -> Result<()> {
    for topic in ["as/json", "as/cbor", "as/packed", "as/protobuf"] {
        let mut payload = Payload::from_bytes(bytes);
        system().formats.decode(topic, &mut payload);
        let format = system().formats.of(topic).ok_or_else(|| Diagnostic::new("no format"))?;
        let is_sound = payload.is_valid() == Some(true) && !matches!(payload.value(), Value::Bytes(_) | Value::Text(_));
        if is_sound && let Ok(again) = format.encode(payload.value()) {
            assert_eq!(again.is_valid(), Some(true), "{topic}: {payload}");
        }
    }
    Ok(())
}

fn gateway(bytes: &[u8]) -> Result<()> {
    let faults = ["blackhole a at 20s for 5s", "withhold puback every 3 to b", "restart broker at 1m for 1s"];
    let mut run = start(system(), faults.iter().map(|fault| fault.parse().expect("it is sound")).collect())?;
    crate::live::fuzz::converse(bytes, &mut run, &mut NullTrace)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Those called `sample` are sound, so that fuzzing starts past the first check. The others once broke something.
    #[test]
    fn no_kept_input_breaks_its_target() {
        for (name, target) in TARGETS {
            let folder = std::fs::read_dir(in_project("tests/fuzz").join(name)).unwrap();
            for path in folder.map(|entry| entry.unwrap().path()) {
                println!("{}", path.display());
                let result = target(&std::fs::read(&path).unwrap());
                assert!(result.is_ok() || !path.to_string_lossy().contains("/sample"), "{}", result.unwrap_err());
                shown(result);
            }
        }
    }
}
