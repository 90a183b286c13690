//! One run in memory, with all that one fleet sent and showed in it.

use smol_str::SmolStr;

use crate::campaign::{Campaign, RunSpec};
use crate::engine::Observer;
use crate::judge::mutation::Names;
use crate::judge::{Outcome, Verdict};
use crate::lang::{Result, Time, Value};
use crate::mqtt::{End, Event, EventKind, Publication};

/// At most this many messages are kept, and as many changes to screens. Runs are compared only that far.
const MOST_KEPT: usize = 200_000;

/// What one fleet sent and showed in a run, and how the run ended.
pub(super) struct FleetHistory {
    fleet: SmolStr,
    /// The error is why it broke down.
    outcome: Result<Outcome>,
    pub(super) sent: Vec<Timed<Publication>>,
    pub(super) shown: Vec<Timed<(SmolStr, Value)>>,
}

/// What a client did, and when.
#[derive(PartialEq)]
pub(super) struct Timed<T> {
    pub(super) at: Time,
    client: SmolStr,
    pub(super) what: T,
}

/// The first thing that tells two histories apart.
pub(super) struct Divergence {
    pub(super) words: String,
    /// They differ only on topics that nobody listens to.
    pub(super) is_unheard: bool,
    /// They send on the same topics at the same times, but not the same messages.
    pub(super) is_in_content: bool,
}

impl Observer for FleetHistory {
    fn see(&mut self, event: &Event) -> Result<()> {
        let (at, client) = (event.at, event.client.name.clone());
        match event.kind {
            _ if event.client.kind != self.fleet => {}
            EventKind::Message(End::Sent, message) if self.sent.len() < MOST_KEPT => {
                self.sent.push(Timed { at, client, what: message.body.clone() });
            }
            EventKind::Shown { name, value } if self.shown.len() < MOST_KEPT => {
                self.shown.push(Timed { at, client, what: (name.into(), value.clone()) });
            }
            _ => {}
        }
        Ok(())
    }
}

impl Timed<Publication> {
    fn is_timed_as(&self, other: &Self) -> bool {
        (self.at, &self.client, &self.what.topic) == (other.at, &other.client, &other.what.topic)
    }

    fn is(&self, other: &Self) -> bool {
        let (a, b) = (&self.what, &other.what);
        self.is_timed_as(other)
            && (a.payload.value(), a.qos, a.retain, &a.properties)
                == (b.payload.value(), b.qos, b.retain, &b.properties)
    }

    fn words(&self) -> String {
        format!("`{}`{} at {}", self.what, if self.what.retain { ", retained," } else { "" }, self.at)
    }
}

/// Where two lists first differ.
fn first_difference<T>(ours: &[T], theirs: &[T], is_same: impl Fn(&T, &T) -> bool) -> Option<usize> {
    let shared = ours.iter().zip(theirs).take_while(|(a, b)| is_same(a, b)).count();
    (shared < ours.len().max(theirs.len())).then_some(shared)
}

impl FleetHistory {
    /// Runs the campaign's first scenario.
    pub(super) fn of(campaign: &Campaign, fleet: &str) -> Result<Self> {
        let mut history =
            Self { fleet: fleet.into(), outcome: Ok(Outcome::default()), sent: Vec::new(), shown: Vec::new() };
        let spec = RunSpec { gathers_evidence: false, ..RunSpec::new(campaign, 0, Vec::new()) };
        history.outcome = spec.execute(Some(&mut history))?.outcome_or_crash()?;
        Ok(history)
    }

    pub(super) fn of_client(mut self, name: &str) -> Self {
        self.sent.retain(|seen| seen.client == name);
        self.shown.retain(|seen| seen.client == name);
        self
    }

    pub(super) fn passes(&self) -> bool {
        self.outcome.as_ref().is_ok_and(|outcome| outcome.complete && outcome.verdict() == Verdict::Pass)
    }

    pub(super) fn crash(&self) -> Option<&str> {
        self.outcome.as_ref().err().map(|error| error.message())
    }

    pub(super) fn failed(&self) -> Names {
        self.outcome.as_ref().map(Names::failed_in).unwrap_or_default()
    }

    pub(super) fn sends_as(&self, other: &Self) -> bool {
        first_difference(&self.sent, &other.sent, Timed::is).is_none()
    }

    /// What the device of `change` shows as `name`, once that instant is over.
    fn on_screen(&self, change: &Timed<(SmolStr, Value)>, name: &str) -> &Value {
        let so_far = &self.shown[..self.shown.partition_point(|seen| seen.at <= change.at)];
        let last = so_far.iter().rfind(|seen| seen.client == change.client && seen.what.0 == name);
        last.map_or(&Value::Null, |seen| &seen.what.1)
    }

    /// The first change, in either history, that leaves the two screens different; or else the first that they do not share.
    fn first_on_screen<'t>(&'t self, other: &'t Self) -> Option<(&'t Timed<(SmolStr, Value)>, &'t str)> {
        const MOST_COMPARED: usize = 1000;
        let from = first_difference(&self.shown, &other.shown, PartialEq::eq)?;
        let mut changes: Vec<_> =
            [self, other].iter().flat_map(|history| history.shown[from..].iter().take(MOST_COMPARED)).collect();
        changes.sort_by_key(|change| change.at);
        let lasts = |it: &&&Timed<(SmolStr, Value)>| self.on_screen(it, &it.what.0) != other.on_screen(it, &it.what.0);
        changes.iter().find(lasts).or(changes.first()).map(|change| (*change, change.what.0.as_str()))
    }

    /// `self` is the original's history.
    pub(super) fn difference(&self, mutated: &Self, is_heard: impl Fn(&str) -> bool) -> Option<Divergence> {
        let contrast = |verb, [original, mutant]: [Option<String>; 2]| {
            let [original, mutant] = [original, mutant].map(|words| words.unwrap_or("nothing more".into()));
            format!("the mutant {verb} {mutant}, and the original {original}")
        };
        let on_screen = first_difference(&self.shown, &mutated.shown, PartialEq::eq);
        let Some(at) = first_difference(&self.sent, &mutated.sent, Timed::is) else {
            let (place, name) = self.first_on_screen(mutated)?;
            let shown = |history: &Self| Some(format!("{name} = {}", history.on_screen(place, name).quoted()));
            let words = format!("at {}, {}", place.at, contrast("shows", [self, mutated].map(shown)));
            return Some(Divergence { words, is_unheard: false, is_in_content: false });
        };
        let heard = [self, mutated]
            .map(|history| history.sent.iter().filter(|seen| is_heard(&seen.what.topic)).collect::<Vec<_>>());
        Some(Divergence {
            words: contrast("sends", [self, mutated].map(|history| history.sent.get(at).map(Timed::words))),
            is_unheard: on_screen.is_none() && first_difference(&heard[0], &heard[1], |a, b| a.is(b)).is_none(),
            is_in_content: on_screen.is_none()
                && first_difference(&self.sent, &mutated.sent, Timed::is_timed_as).is_none(),
        })
    }
}
