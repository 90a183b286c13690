//! Judges a recording with a scenario's monitors, a message at a time.

use std::path::Path;
use std::rc::Rc;

use crate::diagnostic::{Diagnostic, Result};
use crate::files::Files;
use crate::judge::{Monitors, Seen, View};
use crate::outcome::{Messages, Outcome};
use crate::recording::{Entry, Recording};
use crate::scenario::{Purpose, Scenario, Setting};
use crate::table::Input;
use crate::text::command_line;
use crate::time::{Moment, Time};
use crate::trace::End;

/// A trace's own parameters come first, and `settings` override them.
pub(crate) fn check(path: &Path, file: &Path, settings: &[Setting], input: Input) -> Result<Outcome> {
    let mut recording = Recording::open(input)?;
    let recorded = recording.header().map(|header| Setting::all_in(&header.params)).unwrap_or_default();
    let scenario = Scenario::load(path, &[&recorded, settings].concat(), Purpose::Check, Files::default())?;
    super::check_settings(std::slice::from_ref(&scenario), settings)?;
    if scenario.monitors.is_empty() {
        return Err(Diagnostic::new("this scenario has no monitors to judge with")
            .in_file(&scenario.file)
            .help("add `monitors:`"));
    }
    let view =
        if recording.header().is_some() { View::Whole } else { View::Capture { timed: recording.origin().is_some() } };
    let mut monitors = Monitors::new(&scenario.monitors, recording.origin().unwrap_or(Moment::ORIGIN), view);
    let mut messages = Messages::default();
    let mut now = Time::ZERO;
    while let Some(Entry { at, seen, message }) = recording.next_entry()? {
        if at > std::mem::replace(&mut now, at) {
            monitors.close(just_before(at));
        }
        let (message, client) = (&Rc::new(message), seen.as_ref().map(|(_, client)| client));
        for end in
            [End::Sent, End::Received].into_iter().filter(|end| seen.as_ref().is_none_or(|(seen, _)| seen == end))
        {
            *if end == End::Sent { &mut messages.sent } else { &mut messages.received } += 1;
            monitors.see(Seen { at, end, client, message });
        }
    }
    messages.dropped = recording.dropped();
    let (end, is_whole) = recording.end();
    if is_whole {
        monitors.finish(end);
    } else if end > Time::ZERO {
        monitors.close(just_before(end));
    }
    let paths = [path, file].map(|path| path.display().to_string());
    Ok(Outcome {
        again: command_line(["check".into()].into_iter().chain(paths).chain(settings.iter().flat_map(Setting::flag))),
        seed: recording.header().map_or(1, |header| header.seed),
        recording: Some(recording.format()),
        simulated: end,
        complete: true,
        messages,
        monitors: monitors.judgements(),
        warnings: scenario.warnings.iter().cloned().chain(recording.warnings()).collect(),
        scenario: scenario.name.clone(),
        file: scenario.file.clone(),
        ..Outcome::default()
    })
}

fn just_before(time: Time) -> Time {
    Time::from_micros(time.micros() - 1)
}
