//! Judges a recording with a scenario's monitors, a message at a time.

use std::path::Path;
use std::rc::Rc;

use crate::data::{Files, Recording, TextInput, TraceLine};
use crate::judge::{Messages, Monitors, ObservationKind, Outcome, View};
use crate::lang::{Diagnostic, Duration, Moment, Result, Time, Topics, command_line};
use crate::mqtt::{End, Event, EventKind, Role};
use crate::scenario::{Purpose, Scenario, Setting};

/// A trace's own parameters come first, and `settings` override them.
pub(crate) fn check(path: &Path, file: &Path, settings: &[Setting], input: TextInput) -> Result<Outcome> {
    let mut recording = Recording::open(input)?;
    let recorded = recording.header().map(|header| Setting::all_in(&header.params)).unwrap_or_default();
    let scenario = Scenario::load(path, &[&recorded, settings].concat(), Purpose::Check, Files::default())?;
    super::check_settings(std::slice::from_ref(&scenario), settings)?;
    if scenario.monitors.is_empty() {
        return Err(Diagnostic::new("this scenario has no monitors to judge with")
            .in_file(&scenario.file)
            .help("add `monitors:`"));
    }
    let view = if recording.is_run() { View::Whole } else { View::Capture { timed: recording.origin().is_some() } };
    let (origin, topics) = (recording.origin().unwrap_or(Moment::ORIGIN), Topics::new(scenario.monitors.len()));
    let mut monitors = Monitors::new(&scenario.monitors, &[], &topics, origin, view);
    if !recording.header().is_some_and(|header| header.has_acknowledgements) {
        monitors.do_without(ObservationKind::Acknowledged, "it needs acknowledgements, and this recording has none");
    }
    for kind in ObservationKind::OPTIONAL {
        if recording.is_run()
            && !recording.header().is_some_and(|header| header.has_events.contains(&kind.word().into()))
        {
            monitors.do_without(kind, "it needs a kind of event that the recorded run left out");
        }
    }
    for part in recording.lacks() {
        monitors.do_without_part(*part);
    }
    if let Some(resolution) = recording.resolution() {
        monitors.set_resolution(resolution);
    }
    let mut messages = Messages::default();
    let mut now = Time::ZERO;
    while let Some((at, mut line)) = recording.next_line()? {
        if let TraceLine::Message { message, .. } | TraceLine::AboutMessage { message, .. } = &mut line
            && !message.body.is_request()
        {
            message.body.topic_id = topics.id(&message.body.topic);
            scenario.formats.decode(&message.body.topic, &mut message.body.payload);
        }
        if at > std::mem::replace(&mut now, at) {
            monitors.close(just_before(at));
        }
        match line {
            TraceLine::Message { seen: Some((end, client)), message } => {
                let is_guest = end == End::Received && client.role == Role::Guest;
                *if end == End::Sent { &mut messages.sent } else { &mut messages.received } += u64::from(!is_guest);
                monitors.see_event(&Event { at, client: &client, kind: EventKind::Message(end, &Rc::new(message)) });
            }
            TraceLine::Message { seen: None, message } => {
                (messages.sent, messages.received) = (messages.sent + 1, messages.received + 1);
                monitors.see_captured(at, &Rc::new(message));
            }
            TraceLine::AboutMessage { client, message, kind } => {
                let message = Rc::new(message);
                if let EventKind::Message(end, _) = kind(&message) {
                    *if end == End::Sent { &mut messages.sent } else { &mut messages.received } += 1;
                }
                monitors.see_event(&Event { at, client: &client, kind: kind(&message) });
            }
            TraceLine::AboutClient { client, text, kind } => {
                monitors.see_event(&Event { at, client: &client, kind: kind(&text) });
            }
            TraceLine::Lagged { from, until } => monitors.note_stall(from, until),
            TraceLine::Dropped(topic) => monitors.note_would_be_receiver(&topic),
            TraceLine::Gap { from, until } => monitors.note_gap(from, until),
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
        recording: Some(recording.format().into()),
        simulated: end,
        complete: true,
        messages,
        monitors: monitors.judgements(),
        members: monitors.members(),
        warnings: [
            scenario.warnings.clone(),
            recording.warnings(),
            monitors.unknown_clients(),
            monitors.misspellings(),
        ]
        .concat(),
        scenario: scenario.name.clone(),
        file: scenario.file.clone(),
        ..Outcome::default()
    })
}

fn just_before(time: Time) -> Time {
    time.before(Duration::from_micros(1))
}
