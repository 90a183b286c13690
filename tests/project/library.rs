//! The Rust API, as another crate sees it.

use std::time::Duration;

use crate::rig::Folder;
use mqrig::{Context, Device, Report, Rig};

const LAMPS: &str = "mqrig: 1
params: {longest: 3}
devices:
  lamp:
    count: 2
    vars: {lit: false}
    show: [lit]
    rules: [{action: press}]
acceptance:
  it goes out by itself:
    - {act: 'lamp[1].press', with: 3}
    - {expect: 'lamp[1].lit and not lamp[0].lit', throughout: 2999ms}
    - {expect: 'not lamp[1].lit', within: 1ms}
monitors:
  it says so: {always: {sent: lamp/1}, holds: msg <= longest}
";

struct Lamp(usize, &'static str);

impl Device for Lamp {
    fn act(&mut self, context: &mut Context, _: &str, seconds: &str) {
        context.set(self.1, true);
        context.wake_after(Duration::from_secs(seconds.parse().unwrap()), 7);
    }

    fn wake(&mut self, context: &mut Context, token: u64) {
        context.set(self.1, token != 7);
        context.send_with(&format!("lamp/{}", self.0), context.now().as_secs().to_string(), 1, true);
    }
}

fn run(with: impl Fn(Rig) -> Rig) -> Result<Report, mqrig::Error> {
    let folder = Folder::new().with("s.yaml", LAMPS);
    with(Rig::new(folder.path().join("s.yaml"))).run()
}

#[test]
fn a_rust_device_has_a_position_timers_actions_and_a_screen() {
    let lamps = |rig: Rig| rig.device("lamp", |position| Lamp(position, "lit"));
    let report = run(lamps).unwrap();
    assert!(report.passed(), "{report}");
    let report = run(|rig| lamps(rig).set("longest", 2)).unwrap();
    assert_eq!(report.failures(), ["it says so"]);
    assert!(
        report.to_string().contains("FAIL monitor     it says so") && report.to_json().contains(r#""verdict":"fail""#)
    );
}

#[test]
fn mistakes_are_errors_that_say_what_to_do() {
    let error = |with: fn(Rig) -> Rig| run(with).unwrap_err().to_string();
    assert!(error(|rig| rig.device("lamp", |at| Lamp(at, "lid"))).contains("did you mean `lit`?"));
    assert!(error(|rig| rig.device("lamb", |at| Lamp(at, "lit"))).contains("did you mean `lamp`?"));
    assert!(error(|rig| rig.fault("delay 2s from nobody")).contains("nobody"));
}
