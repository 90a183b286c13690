//! Notices a topic or a field that a monitor names, that never comes, and that is one slip away from one that does.
//!
//! Where a monitor can do without it, as with an `unless` or a `has`, no verdict would show the slip.

use std::collections::BTreeSet;
use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use smol_str::SmolStr;

use super::event_pattern::EventPattern;
use crate::lang::{Diagnostic, Filter, Index, Level, Value, shorten};
use crate::mqtt::Publication;

const MOST_REMEMBERED: usize = 65_536;
/// While more topics than this are unseen, those that come are kept, to be compared with the few that are left.
const MOST_COMPARED: usize = 64;

/// Each event is known by its position in `suspects`.
pub(super) struct Spelling<'s> {
    suspects: Vec<Suspect<'s>>,
    by_topic: Index<usize>,
    /// How many name something that has yet to come.
    open_count: usize,
    /// Those on whose topic nothing has come.
    unseen: BTreeSet<usize>,
    /// The topics that came while too many were unseen, each with whether it is a request's.
    uncompared: Vec<(SmolStr, bool)>,
    /// The digests of topics that have nothing more to tell.
    exhausted: FxHashSet<u64>,
}

struct Suspect<'s> {
    event: &'s EventPattern,
    /// `None` once a message has been sent on its topic.
    topic: Option<Unseen>,
    /// The paths from `msg` that no message on its topic has had.
    fields: Vec<(&'s [SmolStr], Unseen)>,
}

/// A name that has not come, with one like it that has.
#[derive(Default)]
struct Unseen {
    meant: Option<SmolStr>,
}

impl<'s> Spelling<'s> {
    pub(super) fn new(events: impl Iterator<Item = &'s EventPattern>) -> Self {
        let suspect = |event: &'s EventPattern| {
            let fields = event.fields.iter().flatten().map(|path| (&path[..], Unseen::default())).collect();
            Suspect { event, topic: Some(Unseen::default()), fields }
        };
        let suspects: Vec<Suspect> = events.filter(|event| event.is_of_messages()).map(suspect).collect();
        let mut by_topic = Index::default();
        for (number, suspect) in suspects.iter().enumerate() {
            by_topic.entries(suspect.event.topic.shape()).push(number);
        }
        let (open_count, unseen) = (suspects.len(), (0..suspects.len()).collect());
        Self { suspects, by_topic, open_count, unseen, uncompared: Vec::new(), exhausted: FxHashSet::default() }
    }

    #[inline]
    pub(super) fn see(&mut self, body: &Publication) {
        if self.open_count > 0 && !self.exhausted.contains(&FxBuildHasher.hash_one(body.topic.as_str())) {
            self.examine(body);
        }
    }

    #[cold]
    fn examine(&mut self, body: &Publication) {
        let (mut matched, mut may_tell_more) = (Vec::new(), false);
        self.by_topic.each_match(&body.topic, |number| matched.push(*number));
        for number in matched {
            let suspect = &mut self.suspects[number];
            if body.is_request() != suspect.event.kind.is_of_requests() || suspect.is_cleared() {
                continue;
            }
            suspect.see(body);
            self.unseen.remove(&number);
            may_tell_more |= !suspect.is_cleared();
            self.open_count -= usize::from(suspect.is_cleared());
        }
        if self.uncompared.len() < MOST_REMEMBERED {
            self.uncompared.push((body.topic.clone(), body.is_request()));
        }
        if self.unseen.len() <= MOST_COMPARED {
            for &number in &self.unseen {
                let suspect = &mut self.suspects[number];
                suspect.topic = Some(Unseen { meant: suspect.meant_level(&self.uncompared) });
            }
            self.uncompared.clear();
        }
        if !may_tell_more && self.exhausted.len() < MOST_REMEMBERED {
            self.exhausted.insert(FxBuildHasher.hash_one(body.topic.as_str()));
        }
    }

    /// For each unseen suspect, the first of those topics that is one slip away. Only those that differ from it in one
    /// level are tried.
    fn uncompared_by_suspect(&self) -> FxHashMap<usize, &(SmolStr, bool)> {
        let (mut near, mut found) = (Index::default(), FxHashMap::default());
        if self.uncompared.is_empty() {
            return found;
        }
        for &number in &self.unseen {
            let levels = self.suspects[number].event.topic.shape().levels();
            for at in (0..levels.len()).filter(|at| matches!(levels[*at], Level::Exact(_))) {
                if let Ok(filter) = Filter::of([&levels[..at], &[Level::One(None)], &levels[at + 1..]].concat()) {
                    near.entries(&filter).push(number);
                }
            }
        }
        for topic in &self.uncompared {
            near.each_match(&topic.0, |number| {
                if !found.contains_key(number) && self.suspects[*number].meant_level([topic]).is_some() {
                    found.insert(*number, topic);
                }
            });
        }
        found
    }

    pub(super) fn warnings(&self) -> Vec<Diagnostic> {
        let (mut warnings, alike) = (Vec::new(), self.uncompared_by_suspect());
        for (number, suspect @ Suspect { event, fields, .. }) in self.suspects.iter().enumerate() {
            let mut warn = |message: String, meant: &str| {
                warnings.push(event.topic.error(message).help(format!("did you mean `{}`?", shorten(meant, 200))));
            };
            let shape = event.topic.shape();
            if let Some(meant) = suspect.meant_level(alike.get(&number).copied()) {
                let verb = if event.kind.is_of_requests() { "requested" } else { "sent" };
                warn(format!("nothing was {verb} on {shape}"), &meant);
            }
            for (path, Unseen { meant }) in fields {
                if let Some(meant) = meant {
                    warn(format!("no message on {shape} had `msg.{}`", path.join(".")), meant);
                }
            }
        }
        warnings
    }
}

impl Suspect<'_> {
    fn is_cleared(&self) -> bool {
        self.topic.is_none() && self.fields.is_empty()
    }

    /// For a message on its topic.
    fn see(&mut self, body: &Publication) {
        self.topic = None;
        self.fields.retain_mut(|(path, unseen)| !unseen.is_found(path, body.payload.value()));
    }

    /// While its topic is unseen: the level that it seems to have misspelt, as it knows already or from these topics.
    fn meant_level<'t>(&self, topics: impl IntoIterator<Item = &'t (SmolStr, bool)>) -> Option<SmolStr> {
        let mut alike = topics.into_iter().filter(|(_, is_request)| *is_request == self.event.kind.is_of_requests());
        let find =
            || alike.find_map(|(topic, _)| meant_level(self.event.topic.shape().levels(), topic)).map(SmolStr::new);
        self.topic.as_ref()?.meant.clone().or_else(find)
    }
}

impl Unseen {
    /// Whether `value` has this path. If not, looks for a name like the one that it lacks.
    fn is_found(&mut self, path: &[SmolStr], mut value: &Value) -> bool {
        for name in path {
            let Value::Record(fields) = value else { return false };
            let Some(inner) = value.field(name) else {
                if self.meant.is_none() {
                    self.meant = fields.iter().map(|(other, _)| other).find(|other| is_a_slip(name, other)).cloned();
                }
                return false;
            };
            value = inner;
        }
        true
    }
}

/// The level of `topic` that `levels` would match but for a slip in it.
fn meant_level<'t>(levels: &[Level], topic: &'t str) -> Option<&'t str> {
    let (mut parts, mut meant) = (topic.split('/'), None);
    for level in levels {
        match (level, parts.next()) {
            (Level::Rest(_), _) => return meant,
            (Level::One(_), Some(_)) => {}
            (Level::Exact(written), Some(part)) if written == part => {}
            (Level::Exact(written), Some(part)) if meant.is_none() && is_a_slip(written, part) => meant = Some(part),
            _ => return None,
        }
    }
    if parts.next().is_some() { None } else { meant }
}

/// Whether two names differ only in case, or by one letter that was added, left out, changed or swapped.
/// Short names, digits, and first and last letters often differ on purpose: `stale` and `state`, `pm1` and `pm10`,
/// `NDATA` and `DDATA`, `accelX` and `accelY`.
fn is_a_slip(written: &str, meant: &str) -> bool {
    const SHORTEST: usize = 4;
    const SHORTEST_TO_CHANGE: usize = 7;
    if written.eq_ignore_ascii_case(meant) {
        return true;
    }
    let (a, b) = (written.as_bytes(), meant.as_bytes());
    let start = a.iter().zip(b).take_while(|(a, b)| a == b).count();
    let end = a[start..].iter().rev().zip(b[start..].iter().rev()).take_while(|(a, b)| a == b).count();
    let is_one_edit = match (&a[start..a.len() - end], &b[start..b.len() - end]) {
        ([], [letter]) | ([letter], []) => !letter.is_ascii_digit(),
        ([old], [new]) => {
            start > 0 && end > 0 && a.len() >= SHORTEST_TO_CHANGE && !old.is_ascii_digit() && !new.is_ascii_digit()
        }
        ([a, b], [c, d]) => (a, b) == (d, c) && !a.is_ascii_digit(),
        _ => false,
    };
    is_one_edit && a.len().max(b.len()) >= SHORTEST
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slip_is_told_from_a_different_name() {
        for (written, meant) in
            [("ofline", "offline"), ("sett", "set"), ("Temp", "temp"), ("tmep", "temp"), ("celcius", "celsius")]
        {
            assert!(is_a_slip(written, meant), "{written}");
        }
        for (written, other) in [
            ("get", "set"),
            ("stale", "state"),
            ("channelA", "channelB"),
            ("pm1", "pm10"),
            ("NDATA", "DDATA"),
            ("room1", "room2"),
            ("online", "offline"),
            ("1012", "1021"),
        ] {
            assert!(!is_a_slip(written, other), "{written}");
        }
    }
}
