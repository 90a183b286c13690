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
mod service;
mod stream;
mod survey;
#[cfg(test)]
mod tests;
mod topics;
mod traffic;

use super::text::{Proposal, comment, plain, section};
use super::{Draft, Drafter, SCENARIO};
use crate::data::TextInput;
use crate::lang::{Diagnostic, Result, counted};
use monitors::{Evidence, Sender};
use stream::Stream;
use traffic::Traffic;

/// `messages:` would be hard to read with more.
const MOST_DECLARED: usize = 20;

pub(super) fn draft(drafter: &Drafter, input: Option<TextInput>) -> Result<Draft> {
    let mut warnings = Vec::new();
    let recorded = input.map(|input| Traffic::read(input, &mut warnings)).transpose()?;
    match (&drafter.program, recorded) {
        (Some(program), recorded) => service::draft(drafter, program, recorded, warnings),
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
    let proposals = monitors::propose(&[Evidence { traffic, judged, requests: streams.iter().collect() }])?.monitors;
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
