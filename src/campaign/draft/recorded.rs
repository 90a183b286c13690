//! A scenario from a recording. With a program, devices replay what it subscribes to and monitors judge what it sends.
//! With none, monitors judge all of the traffic. With no recording, the program's own traffic stands in for one.

mod answers;
mod condition;
mod margin;
mod monitors;
mod pairing;
mod payloads;
mod periods;
mod replay;
mod stream;
mod survey;
#[cfg(test)]
mod tests;
mod topics;
mod traffic;

use super::program::Home;
use super::text::{Proposal, block, comment, fresh_name, item, plain, section, some_of};
use super::{Draft, Drafter, Program, SCENARIO};
use crate::data::TextInput;
use crate::judge::{Outcome, Verdict};
use crate::lang::{Diagnostic, Duration, Filter, Result, counted};
use monitors::Sender;
use replay::Replay;
use stream::Stream;
use survey::{LONGEST_ON_WALL, Survey};
use traffic::Traffic;

/// `messages:` would be hard to read with more.
const MOST_DECLARED: usize = 20;

pub(super) fn draft(drafter: &Drafter, input: Option<TextInput>) -> Result<Draft> {
    let mut warnings = Vec::new();
    let recorded = input.map(|input| Traffic::read(input, &mut warnings)).transpose()?;
    match (&drafter.program, recorded) {
        (Some(program), recorded) => for_program(drafter, program, recorded, warnings),
        (None, Some(traffic)) => for_check(&drafter.source_name(), &traffic, warnings),
        (None, None) => Err(Diagnostic::new("there is nothing to write a scenario from")),
    }
}

fn extent(traffic: &Traffic) -> String {
    let count = counted(traffic.messages.len(), "message");
    if traffic.origin.is_some() { format!("{count} in {}", margin::measured(traffic.end.elapsed())) } else { count }
}

fn declarations<'s>(streams: impl Iterator<Item = &'s Stream<'s>>) -> String {
    section("messages", streams.filter_map(payloads::declaration).take(MOST_DECLARED).collect())
}

fn monitors_section(proposals: &[Proposal]) -> String {
    section("monitors", proposals.iter().map(Proposal::lines).collect())
}

fn names_in_force(proposals: &[Proposal]) -> Vec<String> {
    proposals.iter().filter(|it| it.objection.is_none()).map(|it| it.name.clone()).collect()
}

fn for_check(source: &str, traffic: &Traffic, mut warnings: Vec<Diagnostic>) -> Result<Draft> {
    let mut streams = Stream::all_of(traffic, |_| false, &[]);
    // The broker's own statistics say nothing of the system.
    streams.retain(|stream| !stream.name().starts_with("$SYS/"));
    let judged: Vec<_> = streams.iter().map(|stream| (stream, Sender::Unknown)).collect();
    let (proposals, _) = monitors::propose(&judged, &Vec::from_iter(&streams), traffic)?;
    if proposals.is_empty() {
        let error = Diagnostic::new(format!("in {}, there is no answer, period or range to be seen", extent(traffic)));
        return Err(error.in_file(source).help("record for longer, or name the program after `--`"));
    }
    if traffic.origin.is_none() {
        let warning = Diagnostic::new("this recording has no times, so no monitor has a deadline or a period");
        warnings.push(warning.in_file(source).help("record with `mqrig record`, or with `mosquitto_sub -F %j`"));
    }
    let heading = format!(
        "Written by `mqrig init` from {source}: {}. Each monitor holds on all of it. They describe what happened, so \
         edit them until they say what should.",
        extent(traffic)
    );
    let text = format!(
        "{}\nmqrig: 1\nname: {}\n{}{}",
        comment(&heading).join("\n"),
        plain(&format!("the traffic is as in {source}")),
        declarations(streams.iter()),
        monitors_section(&proposals)
    );
    let files = vec![(SCENARIO.into(), text)];
    Ok(Draft { files, monitors: names_in_force(&proposals), is_only_monitors: true, warnings })
}

fn for_program(
    drafter: &Drafter,
    program: &Program,
    mut recorded: Option<Traffic>,
    mut warnings: Vec<Diagnostic>,
) -> Result<Draft> {
    let (service, source) = (program.name(), drafter.source_name());
    let survey = Survey::take(drafter, program, recorded.as_mut())?;
    let is_input = |topic: &str| survey.is_input(topic);
    let rehearsed = Traffic::rehearsed(&survey.last);
    let recording = recorded.as_ref().unwrap_or(&rehearsed);
    let replay = Replay::of(recording, is_input);
    if recorded.is_some() && replay.is_empty() && survey.last.seen.published().next().is_none() {
        return Err(survey.mismatch(recording).in_file(&source));
    }
    let recorded_streams = Stream::all_of(recording, is_input, &survey.filters);
    let (inputs, others): (Vec<&Stream>, Vec<_>) = recorded_streams.iter().partition(|stream| stream.is_input);
    let (outputs, ignored): (Vec<&Stream>, Vec<_>) = others.into_iter().partition(|it| survey.sender_of(it).is_some());

    // A recording that was made without the program says nothing of what it sends, but the replay does.
    let rehearsed_streams =
        if outputs.is_empty() { Stream::all_of(&rehearsed, is_input, &survey.filters) } else { Vec::new() };
    let (evidence, streams) =
        if outputs.is_empty() { (&rehearsed, &rehearsed_streams) } else { (recording, &recorded_streams) };
    let judged: Vec<_> = streams.iter().filter_map(|stream| Some((stream, survey.sender_of(stream)?))).collect();
    let requests: Vec<_> = streams.iter().filter(|stream| stream.is_input).collect();
    let (mut proposals, longest_deadline) = monitors::propose(&judged, &requests, evidence)?;

    let mut heading = match &recorded {
        Some(traffic) => format!(
            "Written by `mqrig init` from {source}: {}. The devices replay what {service} subscribes to.",
            extent(traffic)
        ),
        None => format!("Written by `mqrig init`, after watching {service} with nothing around it."),
    };
    heading += match (&recorded, outputs.is_empty()) {
        (Some(_), true) => " The recording has nothing that it sends, so the monitors come from a replay.",
        (Some(_), false) => " Each monitor holds on the whole recording.",
        (None, _) => "",
    };
    heading += " The monitors describe what happened, so edit them until they say what should.";
    if !ignored.is_empty() {
        let names: Vec<String> = ignored.iter().map(|stream| stream.name()).collect();
        heading += &format!(" Left out, since {service} neither took nor sent them in a replay: {}.", some_of(&names));
    }
    let world = [
        replay.retained_section(),
        declarations(inputs.iter().copied().chain(judged.iter().map(|(stream, _)| *stream))),
        if recorded.is_some() { replay.devices(&inputs, &service) } else { senders(&survey.filters, &service) },
    ];
    let opening = format!(
        "{}\nmqrig: 1\nname: {}\nduration: {}\n",
        comment(&heading).join("\n"),
        plain(&format!(
            "{service} does as {}",
            if recorded.is_some() { format!("in {source}") } else { "it did".into() }
        )),
        Duration::from_secs((recording.end.elapsed() + longest_deadline).seconds().ceil().max(1.0) as u64)
    );
    let files = |home: Home, proposals: &[Proposal]| -> Result<Vec<(String, String)>> {
        let services = program.sections(home, &survey.awaited(recorded.as_ref()))?;
        let text = format!("{opening}{services}{}{}", world.concat(), monitors_section(proposals));
        Ok([(SCENARIO.into(), text)].into_iter().chain(replay.file()).collect())
    };

    (drafter.tell)("trying the scenario on the program");
    let trial = drafter.rehearse(&files(survey.last.seen.home(), &proposals)?, LONGEST_ON_WALL)?;
    warnings.extend(object_to_failures(&mut proposals, &trial.outcome, &service));
    if names_in_force(&proposals).is_empty() {
        let keys = [block("count", vec![format!("connected: {service}")]), vec!["at_least: 1".into()]].concat();
        proposals.push(Proposal::new(format!("{service} connects"), "The run also fails if it crashes.".into(), keys));
        if judged.is_empty() && recorded.is_some() {
            let warning =
                Diagnostic::new(format!("{service} sent no message in the replay, so there is little to judge"));
            warnings.push(warning.help("if it writes to a database or calls a URL, add a test or a device for that"));
        }
    }
    let files = files(Home::Final(drafter.folder), &proposals)?;
    Ok(Draft { files, monitors: names_in_force(&proposals), is_only_monitors: false, warnings })
}

/// Makes comments of the monitors that the program fails, since a replay may lack what it needs. Returns the warnings.
fn object_to_failures(proposals: &mut [Proposal], trial: &Outcome, service: &str) -> Vec<Diagnostic> {
    let mut warnings = Vec::new();
    if let Some(crash) = trial.crash() {
        let output: Vec<String> = trial.services.iter().flat_map(|service| service.tail()).cloned().collect();
        warnings.push(Diagnostic::new(format!("the scenario fails as it stands: {crash}")).quoting(&output));
        return warnings;
    }
    if !trial.complete {
        let message = format!("the scenario runs in real time, so only its first {LONGEST_ON_WALL} were tried");
        warnings.push(Diagnostic::new(message).help("shorten its `duration:` to shorten a run"));
    }
    for (proposal, judgement) in proposals.iter_mut().zip(&trial.monitors) {
        if judgement.verdict == Verdict::Fail || (judgement.verdict == Verdict::Inconclusive && trial.complete) {
            let reason = &judgement.reason;
            let message =
                format!("`{}` holds on the recording, but not on {service} in a replay: {reason}", proposal.name);
            let help = "it is only a comment in the scenario; either this is a bug, or the program needs more than MQTT to do as it did";
            warnings.push(Diagnostic::new(message).help(help));
            proposal.objection = Some(format!("in a replay, {reason}"));
        }
    }
    warnings
}

/// For each subscription, a device that sends there whatever a test gives it.
fn senders(filters: &[Filter], service: &str) -> String {
    let (mut taken, mut devices) = (vec![service.to_owned()], Vec::new());
    for filter in filters.iter().take(MOST_DECLARED) {
        let topic = filter.to_string().replace(['+', '#'], "1");
        let name = fresh_name(&filter.to_string(), "device", &taken);
        let send = block("send", vec![format!("topic: {}", plain(&topic)), "payload: ${input}".into()]);
        let mut lines = block(&plain(&name), block("rules", item([vec!["action: send".into()], send].concat())));
        lines[0] += &format!("  # a test's step can be: {{act: {name}.send, with: PAYLOAD}}");
        devices.push(lines);
        taken.push(name);
    }
    section("devices", devices)
}
