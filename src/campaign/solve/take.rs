//! One run in memory, with all that one fleet sent and showed in it.

use std::sync::atomic::AtomicBool;

use smol_str::SmolStr;

use crate::campaign::{Campaign, RunSpec};
use crate::device::mutate::Mutant;
use crate::engine::Observer;
use crate::judge::Verdict;
use crate::judge::mutation::Names;
use crate::judge::outcome::Outcome;
use crate::lang::{Result, Time, Value};
use crate::mqtt::{End, Event, EventKind, Publication};
use crate::network::Fault;
use crate::scenario::Scenario;

/// Of the messages that are kept, and of the changes to screens. The runs are compared only so far.
const MOST_KEPT: usize = 200_000;

pub(super) struct Take {
    /// The error is why it broke down.
    outcome: Result<Outcome>,
    pub(super) sent: Vec<Seen<Publication>>,
    pub(super) shown: Vec<Seen<(SmolStr, Value)>>,
}

#[derive(PartialEq)]
pub(super) struct Seen<T> {
    pub(super) at: Time,
    client: SmolStr,
    pub(super) what: T,
}

/// The first thing that tells two takes apart.
pub(super) struct Difference {
    pub(super) words: String,
    /// They differ only on topics that nobody listens to.
    pub(super) is_unheard: bool,
    /// They send on the same topics at the same times, but not the same messages.
    pub(super) is_in_content: bool,
}

struct Recorder<'r> {
    fleet: &'r str,
    sent: Vec<Seen<Publication>>,
    shown: Vec<Seen<(SmolStr, Value)>>,
}

impl Observer for Recorder<'_> {
    fn see(&mut self, event: &Event) -> Result<()> {
        let (at, client) = (event.at, event.client.name.clone());
        match event.kind {
            _ if event.client.kind != self.fleet => {}
            EventKind::Message(End::Sent, message) if self.sent.len() < MOST_KEPT => {
                self.sent.push(Seen { at, client, what: message.body.clone() });
            }
            EventKind::Shown { name, value } if self.shown.len() < MOST_KEPT => {
                self.shown.push(Seen { at, client, what: (name.into(), value.clone()) });
            }
            _ => {}
        }
        Ok(())
    }
}

impl Seen<Publication> {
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
fn parting<T>(ours: &[T], theirs: &[T], is_same: impl Fn(&T, &T) -> bool) -> Option<usize> {
    let shared = ours.iter().zip(theirs).take_while(|(a, b)| is_same(a, b)).count();
    (shared < ours.len().max(theirs.len())).then_some(shared)
}

impl Take {
    /// With `mutant` in the fleet of this name.
    pub(super) fn of(
        scenario: &Scenario,
        fleet: &str,
        mutant: Option<&Mutant>,
        faults: &[Fault],
        seed: u64,
        stop: &AtomicBool,
    ) -> Result<Self> {
        let mut scenario = scenario.clone();
        if let Some((mutant, fleet)) = mutant.zip(scenario.fleets.iter_mut().find(|known| known.name == fleet)) {
            mutant.plant(&mut fleet.machine);
        }
        let campaign = Campaign { seed, no_faults: true, ..Campaign::of(vec![scenario]) };
        let mut recorder = Recorder { fleet, sent: Vec::new(), shown: Vec::new() };
        let spec = RunSpec { gathers_evidence: false, ..RunSpec::new(&campaign, 0, faults.to_vec()) };
        let outcome = spec.execute(stop, Some(&mut recorder))?.outcome_or_crash()?;
        Ok(Self { outcome, sent: recorder.sent, shown: recorder.shown })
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
        parting(&self.sent, &other.sent, Seen::is).is_none()
    }

    /// What the device of `change` shows as `name`, once that instant is over.
    fn on_screen(&self, change: &Seen<(SmolStr, Value)>, name: &str) -> &Value {
        let so_far = &self.shown[..self.shown.partition_point(|seen| seen.at <= change.at)];
        let last = so_far.iter().rfind(|seen| seen.client == change.client && seen.what.0 == name);
        last.map_or(&Value::Null, |seen| &seen.what.1)
    }

    /// The first change, in either take, that leaves the two screens different; or else the first that they do not share.
    fn first_on_screen<'t>(&'t self, other: &'t Self) -> Option<(&'t Seen<(SmolStr, Value)>, &'t str)> {
        const MOST_COMPARED: usize = 1000;
        let from = parting(&self.shown, &other.shown, PartialEq::eq)?;
        let mut changes: Vec<_> =
            [self, other].iter().flat_map(|take| take.shown[from..].iter().take(MOST_COMPARED)).collect();
        changes.sort_by_key(|change| change.at);
        let lasts = |change: &&&Seen<_>| {
            let Seen { what: (name, _), .. }: &Seen<(SmolStr, Value)> = change;
            self.on_screen(change, name) != other.on_screen(change, name)
        };
        changes.iter().find(lasts).or(changes.first()).map(|change| (*change, change.what.0.as_str()))
    }

    /// This is the original's take.
    pub(super) fn difference(&self, mutated: &Self, is_heard: impl Fn(&str) -> bool) -> Option<Difference> {
        let contrast = |verb, [original, mutant]: [Option<String>; 2]| {
            let [original, mutant] = [original, mutant].map(|words| words.unwrap_or("nothing more".into()));
            format!("the mutant {verb} {mutant}, and the original {original}")
        };
        let on_screen = parting(&self.shown, &mutated.shown, PartialEq::eq);
        let Some(at) = parting(&self.sent, &mutated.sent, Seen::is) else {
            let (place, name) = self.first_on_screen(mutated)?;
            let shown = |take: &Self| Some(format!("{name} = {}", take.on_screen(place, name).quoted()));
            return Some(Difference {
                words: format!("at {}, {}", place.at, contrast("shows", [self, mutated].map(shown))),
                is_unheard: false,
                is_in_content: false,
            });
        };
        let heard =
            [self, mutated].map(|take| take.sent.iter().filter(|seen| is_heard(&seen.what.topic)).collect::<Vec<_>>());
        Some(Difference {
            words: contrast("sends", [self, mutated].map(|take| take.sent.get(at).map(Seen::words))),
            is_unheard: on_screen.is_none() && parting(&heard[0], &heard[1], |a, b| a.is(b)).is_none(),
            is_in_content: on_screen.is_none() && parting(&self.sent, &mutated.sent, Seen::is_timed_as).is_none(),
        })
    }
}
