//! Chooses a few monitors among all that the traffic suggests, and keeps those that hold on the whole of it.

use super::stream::{Column, Stream};
use super::traffic::Traffic;
use super::{answers, payloads, periods};
use crate::campaign::draft::SCENARIO;
use crate::campaign::draft::rehearsal::scratch;
use crate::campaign::draft::text::{Proposal, name_apart, section};
use crate::data::TextInput;
use crate::judge::Verdict;
use crate::lang::{Diagnostic, Duration, Result};

const MOST_MONITORS: usize = 12;
/// Each pair of streams is compared, so only the busiest are.
const MOST_STREAMS: usize = 40;

/// Whose messages a stream holds.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sender {
    Program,
    /// The program, even when it gets no message.
    ProgramsTimer,
    Unknown,
}

/// Monitors on `judged`, whose messages may answer `requests`, and the longest deadline among them.
pub(super) fn propose<'s>(
    judged: &[(&'s Stream<'s>, Sender)],
    requests: &[&'s Stream<'s>],
    traffic: &Traffic,
) -> Result<(Vec<Proposal>, Duration)> {
    let requests = &requests[..requests.len().min(MOST_STREAMS)];
    // In the order in which they are given room.
    let (mut responses, mut unasked, mut values, mut precedences) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    let mut longest = Duration::ZERO;
    for (stream, sender) in judged.iter().take(MOST_STREAMS) {
        let period = periods::period(stream, traffic);
        let mut causes = answers::causes(stream, requests, *sender == Sender::ProgramsTimer, traffic);
        if *sender == Sender::Unknown {
            // Two sensors can report in step for ever, so an answer must have something to do with its request.
            causes.retain(|cause| {
                traffic.origin.is_some() && cause.is_reliable && cause.is_more_than_in_step(period.is_some())
            });
        }
        let before = responses.len();
        responses.extend(causes.iter().filter_map(|cause| cause.response(traffic)));
        precedences.extend(causes.iter().filter_map(|cause| cause.precedence(traffic)));
        longest = causes.iter().map(|cause| cause.deadline()).fold(longest, Duration::max);
        match period {
            Some(period) if !causes.iter().any(|cause| cause.explains_all()) => unasked.push(period),
            _ if responses.len() == before && *sender != Sender::Unknown => unasked.push(periods::presence(stream)),
            _ => {}
        }
        let copied: Vec<&Column> = causes.iter().flat_map(|cause| &cause.links).map(|link| link.1).collect();
        values.extend(payloads::usual_values(stream, *sender, &copied, traffic));
    }
    let mut kinds = [responses, precedences, unasked, values];
    let mut all = kinds.concat();
    name_apart(&mut all);
    let mut renamed = all.into_iter();
    for proposal in kinds.iter_mut().flatten() {
        *proposal = renamed.next().expect("there are as many as before");
    }
    let holding = those_that_hold(&kinds.concat(), traffic)?;
    for kind in &mut kinds {
        kind.retain(|proposal| holding.contains(&proposal.name));
    }
    // The kind with the most gives one up, so that each kind has its share.
    while kinds.iter().map(Vec::len).sum::<usize>() > MOST_MONITORS {
        kinds.iter_mut().max_by_key(|kind| kind.len()).and_then(Vec::pop);
    }
    Ok((kinds.concat(), longest))
}

/// Judges the traffic as `check` would.
fn those_that_hold(proposals: &[Proposal], traffic: &Traffic) -> Result<Vec<String>> {
    if proposals.is_empty() {
        return Ok(Vec::new());
    }
    let text = format!("mqrig: 1\n{}", section("monitors", proposals.iter().map(Proposal::lines).collect()));
    let (_folder, path) = scratch(&[(SCENARIO.into(), text)])?;
    let capture = TextInput::new("", Box::new(std::io::Cursor::new(traffic.whole_capture())), None)?;
    let outcome = crate::campaign::check(&path, &path, &[], capture).map_err(Diagnostic::unplaced)?;
    // What a gap in the recording leaves in doubt was not counted as evidence either.
    let holds = |verdict| verdict == Verdict::Pass || (verdict == Verdict::Inconclusive && traffic.has_gaps());
    Ok(outcome.monitors.into_iter().filter(|monitor| holds(monitor.verdict)).map(|monitor| monitor.name).collect())
}
