//! Chooses a few monitors among all that the traffic suggests, and keeps those that hold on the whole of it.

use super::pairing::Pairing;
use super::stream::{Column, Stream};
use super::traffic::Traffic;
use super::{answers, payloads, periods};
use crate::campaign::draft::SCENARIO;
use crate::campaign::draft::rehearsal::scratch;
use crate::campaign::draft::text::{Proposal, name_apart, section};
use crate::data::InputFile;
use crate::judge::Verdict;
use crate::lang::{Diagnostic, Duration, Filter, Result};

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

/// Some traffic, the streams in it that are to be judged, and those that they may answer.
pub(super) struct Evidence<'s> {
    pub(super) traffic: &'s Traffic,
    pub(super) judged: Vec<(&'s Stream<'s>, Sender)>,
    pub(super) requests: Vec<&'s Stream<'s>>,
}

/// In the order in which they are written.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Response,
    Precedence,
    Unasked,
    Values,
}

#[derive(Default)]
pub(super) struct Proposed {
    pub(super) monitors: Vec<Proposal>,
    /// No monitor's is longer.
    pub(super) longest_deadline: Duration,
    /// The streams that bring answers.
    pub(super) answered: Vec<Filter>,
}

pub(super) fn propose(evidence: &[Evidence]) -> Result<Proposed> {
    let (mut all, mut proposed) = (Vec::new(), Proposed::default());
    for evidence in evidence {
        let mut found = Vec::new();
        for (stream, sender) in evidence.judged.iter().take(MOST_STREAMS) {
            for cause in evidence.suggest(stream, *sender, &mut found) {
                proposed.longest_deadline = proposed.longest_deadline.max(cause.deadline());
                proposed.answered.push(cause.requests.filter.clone());
            }
        }
        let (kinds, mut proposals): (Vec<Kind>, Vec<Proposal>) = found.into_iter().unzip();
        name_apart(&mut proposals);
        // A capture cannot hold HTTP, so only the trial on the program judges that.
        let is_http = evidence.judged.iter().any(|(stream, _)| stream.is_http());
        let holding = if is_http { vec![true; proposals.len()] } else { which_hold(&proposals, evidence.traffic)? };
        all.extend(kinds.into_iter().zip(proposals).zip(holding).filter(|(_, holds)| *holds).map(|(found, _)| found));
    }
    all.sort_by_key(|(kind, _)| *kind);
    let mut kinds: Vec<&[_]> = all.chunk_by(|a, b| a.0 == b.0).collect();
    // The kind with the most gives one up, so that each kind has its share.
    for _ in MOST_MONITORS..all.len() {
        if let Some(most) = kinds.iter_mut().max_by_key(|kind| kind.len()) {
            *most = &most[..most.len() - 1];
        }
    }
    Ok(Proposed { monitors: kinds.concat().into_iter().map(|(_, proposal)| proposal).collect(), ..proposed })
}

impl<'s> Evidence<'s> {
    /// Adds the monitors for one stream, and returns what it answers.
    fn suggest(&self, stream: &'s Stream<'s>, sender: Sender, found: &mut Vec<(Kind, Proposal)>) -> Vec<Pairing<'s>> {
        let (traffic, requests) = (self.traffic, &self.requests[..self.requests.len().min(MOST_STREAMS)]);
        let period = periods::period(stream, traffic);
        let mut causes = answers::causes(stream, requests, sender == Sender::ProgramsTimer, traffic);
        if sender == Sender::Unknown {
            // Two sensors can report in step for ever, so an answer must have something to do with its request.
            causes.retain(|cause| {
                traffic.origin.is_some() && cause.is_reliable && cause.is_more_than_in_step(period.is_some())
            });
        }
        for cause in &causes {
            found.extend(cause.response(traffic).map(|it| (Kind::Response, it)));
            found.extend(cause.precedence(traffic).map(|it| (Kind::Precedence, it)));
        }
        match period {
            Some(period) if !causes.iter().any(|cause| cause.explains_all()) => found.push((Kind::Unasked, period)),
            _ if sender == Sender::Unknown || causes.iter().any(|cause| cause.is_reliable) => {}
            _ => found.push((Kind::Unasked, periods::presence(stream))),
        }
        let copied: Vec<&Column> = causes.iter().flat_map(|cause| &cause.links).map(|link| link.1).collect();
        found.extend(payloads::usual_values(stream, sender, &copied, traffic).map(|it| (Kind::Values, it)));
        causes
    }
}

/// Judges the traffic as `check` would.
fn which_hold(proposals: &[Proposal], traffic: &Traffic) -> Result<Vec<bool>> {
    if proposals.is_empty() {
        return Ok(Vec::new());
    }
    let text = format!("mqrig: 1\n{}", section("monitors", proposals.iter().map(Proposal::lines).collect()));
    let (_folder, path) = scratch(&[(SCENARIO.into(), text)])?;
    let capture = InputFile::of_bytes("", traffic.whole_capture()).into_text()?;
    let outcome = crate::campaign::check(&path, &path, &[], capture).map_err(Diagnostic::unplaced)?;
    // What a gap in the recording leaves in doubt was not counted as evidence either.
    let holds = |verdict| verdict == Verdict::Pass || (verdict == Verdict::Inconclusive && traffic.has_gaps());
    Ok(outcome.monitors.iter().map(|monitor| holds(monitor.verdict)).collect())
}
