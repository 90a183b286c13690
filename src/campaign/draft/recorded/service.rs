//! A scenario around the user's program, which has been tried on it.

use super::monitors::{self, Proposed};
use super::replay::Replay;
use super::stream::Stream;
use super::survey::{LONGEST_ON_WALL, Survey};
use super::traffic::Traffic;
use super::{MOST_DECLARED, declarations, extent, monitors_section, names_in_force};
use crate::campaign::draft::program::Home;
use crate::campaign::draft::text::{Proposal, block, comment, fresh_name, item, plain, some_of};
use crate::campaign::draft::{Draft, Drafter, Program, SCENARIO};
use crate::judge::{Outcome, Verdict};
use crate::lang::{Diagnostic, Duration, ErrorKind, Filter, Result};

/// An input that came no more often than this is likely a setting, which needs no answer.
const FEW: usize = 4;

/// All of a scenario but its service.
struct Outline {
    /// The lines before the service, and those between it and the monitors.
    opening: String,
    world: String,
    inputs: Option<(String, String)>,
    proposals: Vec<Proposal>,
    /// The inputs that are never seen to be answered.
    unanswered: Vec<String>,
}

pub(super) fn draft(
    drafter: &Drafter,
    program: &Program,
    mut recorded: Option<Traffic>,
    mut warnings: Vec<Diagnostic>,
) -> Result<Draft> {
    let (service, source) = (program.name(), drafter.source_name());
    let survey = Survey::take(drafter, program, recorded.as_mut())?;
    let is_silent = survey.last.seen.published().next().is_none();
    if let Some(traffic) = &recorded {
        match survey.mismatch(traffic).map(|mismatch| mismatch.in_file(&source)) {
            Some(mismatch) if is_silent => return Err(mismatch),
            mismatch => warnings.extend(mismatch),
        }
    }
    let mut outline = Outline::of(&survey, recorded.as_ref(), program, &source)?;
    if !outline.unanswered.is_empty() {
        let (topics, help) = (
            some_of(&outline.unanswered),
            "if they make it call a URL, give it one such as '$MQRIG_URL_HOOK/alerts' in the command",
        );
        warnings.push(
            Diagnostic::new(format!("no monitor judges what {service} does with {topics}, since no answer was seen"))
                .help(help),
        );
    }
    let awaited = survey.awaited(recorded.as_ref());
    (drafter.tell)("trying the scenario on the program");
    let trial =
        drafter.rehearse(&outline.files(&program.sections(survey.last.seen.home(), &awaited)?), LONGEST_ON_WALL)?;
    // Such as a call to a server outside the run, of which each later run would warn too.
    warnings.extend(
        trial.outcome.warnings.iter().filter(|it| it.kind() == ErrorKind::Inexact).cloned().map(Diagnostic::unplaced),
    );
    warnings.extend(object_to_failures(&mut outline.proposals, &trial.outcome, &service));
    if names_in_force(&outline.proposals).is_empty() {
        let keys = [block("count", vec![format!("connected: {service}")]), vec!["at_least: 1".into()]].concat();
        outline.proposals.push(Proposal::new(
            format!("{service} connects"),
            "The run also fails if it crashes.".into(),
            keys,
        ));
    }
    let files = outline.files(&program.sections(Home::Final(drafter.folder), &awaited)?);
    Ok(Draft { files, monitors: names_in_force(&outline.proposals), is_only_monitors: false, warnings })
}

impl Outline {
    fn of(survey: &Survey, recorded: Option<&Traffic>, program: &Program, source: &str) -> Result<Self> {
        let service = &program.name();
        let is_input = |topic: &str| survey.is_input(topic);
        let rehearsed = Traffic::rehearsed(&survey.last);
        let recording = recorded.unwrap_or(&rehearsed);
        let recorded_streams = Stream::all_of(recording, is_input, &survey.filters);
        let (inputs, others): (Vec<&Stream>, Vec<_>) = recorded_streams.iter().partition(|stream| stream.is_input);
        let (outputs, ignored): (Vec<&Stream>, Vec<_>) =
            others.into_iter().partition(|it| survey.sender_of(it).is_some());

        // A recording has no HTTP, and one that was made without the program has nothing that it sends. The replay has.
        let rehearsed_streams = Stream::all_of(&rehearsed, is_input, &survey.filters);
        let (traffic, streams) =
            if outputs.is_empty() { (&rehearsed, &rehearsed_streams) } else { (recording, &recorded_streams) };
        let (of_messages, of_calls) = (
            survey.evidence(traffic, streams, |stream| !stream.is_http()),
            survey.evidence(&rehearsed, &rehearsed_streams, Stream::is_http),
        );
        let messages = declarations(inputs.iter().copied().chain(of_messages.judged.iter().map(|(stream, _)| *stream)));
        let Proposed { monitors: proposals, longest_deadline, answered } = monitors::propose(&[of_messages, of_calls])?;

        let replay = Replay::of(recording, is_input);
        let is_unanswered = |stream: &&&Stream| {
            stream.messages.len() > FEW && !answered.iter().any(|filter| filter.overlaps(&stream.filter))
        };
        let unanswered = inputs.iter().filter(is_unanswered).map(|stream| stream.name()).collect();
        let (heading, name, devices) = match recorded {
            Some(traffic) => (
                heading(&format!("{source}: {}", extent(traffic)), service, !outputs.is_empty(), &ignored),
                format!("{service} does as in {source}"),
                replay.devices(&inputs, program.names()),
            ),
            None => (
                format!("Written by `mqrig init`, after watching {service} with nothing around it."),
                format!("{service} keeps working"),
                senders(&survey.filters, program.names()),
            ),
        };
        let length = Duration::from_secs((recording.end.elapsed() + longest_deadline).seconds().ceil().max(1.0) as u64);
        Ok(Self {
            opening: format!(
                "{}\nmqrig: 1\nname: {}\nduration: {length}\n",
                comment(&heading).join("\n"),
                plain(&name)
            ),
            world: [replay.retained_section(), messages, program.devices_section(devices)].concat(),
            inputs: replay.file(),
            proposals,
            unanswered,
        })
    }

    fn files(&self, services: &str) -> Vec<(String, String)> {
        let text = [&self.opening, services, &self.world, &monitors_section(&self.proposals)].concat();
        [(SCENARIO.into(), text)].into_iter().chain(self.inputs.clone()).collect()
    }
}

fn heading(recording: &str, service: &str, has_outputs: bool, ignored: &[&Stream]) -> String {
    let mut heading =
        format!("Written by `mqrig init` from {recording}. The devices replay what {service} subscribes to. ");
    heading += if has_outputs {
        "Each monitor of its messages holds on the whole recording."
    } else {
        "The recording has nothing that it sends, so the monitors come from a replay."
    };
    heading += " They describe what happened, so edit them until they say what should.";
    if !ignored.is_empty() {
        let names: Vec<String> = ignored.iter().map(|stream| stream.name()).collect();
        heading += &format!(" Left out, since {service} neither took nor sent them in a replay: {}.", some_of(&names));
    }
    heading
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
            let help = "it is written as a comment: either this is a bug, or the replay lacks what the program had";
            warnings.push(Diagnostic::new(message).help(help));
            proposal.objection = Some(format!("in a replay, {reason}"));
        }
    }
    warnings
}

/// For each subscription, a device that sends there whatever a test gives it.
fn senders(filters: &[Filter], mut taken: Vec<String>) -> Vec<Vec<String>> {
    let mut devices = Vec::new();
    for filter in filters.iter().take(MOST_DECLARED) {
        let topic = filter.to_string().replace(['+', '#'], "1");
        let name = fresh_name(&filter.to_string(), "device", &taken);
        let send = block("send", vec![format!("topic: {}", plain(&topic)), "payload: ${input}".into()]);
        let mut lines = block(&plain(&name), block("rules", item([vec!["action: send".into()], send].concat())));
        lines[0] += &format!("  # a test's step can be: {{act: {name}.send, with: PAYLOAD}}");
        devices.push(lines);
        taken.push(name);
    }
    devices
}
