//! Pairs one stream's messages with those of another that follow them, and tells answers from coincidences.

use rustc_hash::{FxHashMap, FxHashSet};

use super::condition::{Condition, Label};
use super::stream::{Column, Source, Stream};
use super::traffic::Traffic;
use crate::lang::{Duration, Value};

const LONGEST_WAIT: Duration = Duration::from_secs(600);
/// How many messages are looked at to guess whether two columns hold the same names.
const SAMPLED: usize = 200;

/// A column of the request, and one of the answer that repeats it.
pub(super) type Link<'s> = (&'s Column, &'s Column);

/// A way in which `answers` may answer `requests`.
pub(super) struct Pairing<'s> {
    pub(super) requests: &'s Stream<'s>,
    pub(super) answers: &'s Stream<'s>,
    /// What each pair has in common.
    pub(super) links: Vec<Link<'s>>,
    /// Which requests are answered, if not all are.
    pub(super) condition: Option<Condition<'s>>,
    /// Whether each request that meets the condition is answered. If not, there is no telling which will be.
    pub(super) is_reliable: bool,
    /// Each request that counts and its answer, by their places.
    pub(super) pairs: Vec<(usize, usize)>,
    pub(super) slowest: Duration,
    /// The answers that came soon after a request that counts.
    pub(super) explained: FxHashSet<usize>,
}

/// What follows what, among messages that agree on some links.
struct Succession {
    /// For each request, the next answer.
    next: Vec<Option<usize>>,
    /// For each answer, the last request.
    last: Vec<Option<usize>>,
    /// How many different values the answers have for the links.
    keys: usize,
}

/// Whether a column's values are each used about once.
pub(super) fn is_id(column: &Column) -> bool {
    !column.is_level()
        && column.distinct * 5 >= column.present().count() * 4
        && column.distinct > 1
        && !column.is_quantity()
}

fn are_same(link: Link, request: usize, answer: usize) -> bool {
    match (&link.0.values[request], &link.1.values[answer]) {
        (Some(a), Some(b)) if link.0.is_level() || link.1.is_level() => a.to_string() == b.to_string(),
        (Some(a), Some(b)) => a == b,
        _ => false,
    }
}

/// The pairs of columns where most of the answer's values are among the request's.
fn possible_links<'s>(requests: &'s Stream, answers: &'s Stream) -> Vec<Link<'s>> {
    let mut links = Vec::new();
    for own in &requests.columns {
        let known: FxHashSet<String> = own.present().take(10 * SAMPLED).map(Value::to_string).collect();
        for other in &answers.columns {
            let is_correlation = |column: &Column| column.source == Source::CorrelationData;
            let sample = other.present().take(SAMPLED);
            let found = sample.clone().filter(|value| known.contains(&value.to_string())).count();
            let is_informative = other.distinct > 1 || (own.is_level() && other.is_level());
            if found * 2 >= sample.count() && is_informative && is_correlation(own) == is_correlation(other) {
                links.push((own, other));
            }
        }
    }
    links
}

impl Succession {
    fn of(requests: &Stream, answers: &Stream, links: &[Link]) -> Self {
        let key = |columns: &mut dyn Iterator<Item = &Column>, at: usize| -> Option<Vec<String>> {
            columns.map(|column| column.values[at].as_ref().map(Value::to_string)).collect()
        };
        let mut succession =
            Self { next: vec![None; requests.messages.len()], last: vec![None; answers.messages.len()], keys: 0 };
        // By key: the last request, and those that no answer has followed yet.
        let mut open: FxHashMap<Vec<String>, (usize, Vec<usize>)> = FxHashMap::default();
        let mut keys = FxHashSet::default();
        let mut earlier = requests.messages.iter().enumerate().peekable();
        for (at, answer) in answers.messages.iter().enumerate() {
            while let Some((request, _)) = earlier.next_if(|(_, request)| request.id < answer.id) {
                if let Some(key) = key(&mut links.iter().map(|link| link.0), request) {
                    let (last, waiting) = open.entry(key).or_default();
                    *last = request;
                    waiting.push(request);
                }
            }
            let Some(key) = key(&mut links.iter().map(|link| link.1), at) else { continue };
            if let Some((last, waiting)) = open.get_mut(&key) {
                succession.last[at] = Some(*last);
                for request in waiting.drain(..) {
                    succession.next[request] = Some(at);
                }
            }
            keys.insert(key);
        }
        Self { keys: keys.len(), ..succession }
    }
}

/// The lengths after which the next is far longer, and the longest. Each may be where answers end and chance begins.
fn natural_limits(mut waits: Vec<Duration>) -> Vec<Duration> {
    waits.sort_unstable();
    let is_break = |pair: &&[Duration]| pair[1] > pair[0].times(3) + Duration::from_micros(20_000);
    let mut limits: Vec<_> = waits.windows(2).filter(is_break).map(|pair| pair[0]).collect();
    limits.extend(waits.last());
    limits
}

impl<'s> Pairing<'s> {
    /// The best way in which the one stream answers the other, if there is any.
    pub(super) fn find(requests: &'s Stream<'s>, answers: &'s Stream<'s>, traffic: &Traffic) -> Option<Self> {
        let possible = possible_links(requests, answers);
        let names = |link: &&Link| link.0.is_level() || link.1.is_level() || is_id(link.0) || link.0.is_named_as_id();
        let mut keys: Vec<Vec<Link>> = possible.iter().filter(names).map(|link| vec![*link]).collect();
        let levels: Vec<Link> =
            possible.iter().filter(|link| link.0.is_level() && link.1.is_level()).copied().collect();
        if levels.len() > 1 {
            keys.push(levels);
        }
        keys.push(Vec::new());
        let mut best: Option<Self> = None;
        for key in keys {
            let succession = Succession::of(requests, answers, &key);
            let wait =
                |request: usize, answer: usize| answers.messages[answer].sent_at - requests.messages[request].sent_at;
            let all = succession.next.iter().enumerate().filter_map(|(request, next)| Some((request, (*next)?)));
            // An earlier request counts only if there are answers enough for it to have had its own.
            let has_enough = succession.last.iter().flatten().count() >= all.clone().count();
            let counted = all.filter(|(request, answer)| has_enough || succession.last[*answer] == Some(*request));
            for limit in natural_limits(counted.map(|(request, answer)| wait(request, answer)).collect()) {
                let Some(mut pairing) = Self::within(requests, answers, &succession, limit, traffic) else { continue };
                pairing.link(&key, &possible);
                if best.as_ref().is_none_or(|best| pairing.merit() > best.merit()) {
                    best = Some(pairing);
                }
            }
        }
        best
    }

    fn within(
        requests: &'s Stream<'s>,
        answers: &'s Stream<'s>,
        succession: &Succession,
        limit: Duration,
        traffic: &Traffic,
    ) -> Option<Self> {
        let wait =
            |request: usize, answer: usize| answers.messages[answer].sent_at - requests.messages[request].sent_at;
        let label = |(request, next): (usize, &Option<usize>)| {
            let sent = requests.messages[request].sent_at;
            match next {
                _ if requests.messages[request].id.0 <= traffic.stored as u64 => Label::Unknown,
                Some(answer) if wait(request, *answer) <= limit => Label::Yes(*answer),
                _ if traffic.is_cut(sent, sent + limit + Duration::from_micros(1)) => Label::Unknown,
                _ => Label::No,
            }
        };
        let labels: Vec<Label> = succession.next.iter().enumerate().map(label).collect();
        let is_always = !labels.contains(&Label::No);
        let condition = if is_always { None } else { Condition::separating(requests, &labels) };
        let counts = |request: usize| {
            matches!(labels[request], Label::Yes(_)) && condition.as_ref().is_none_or(|it| it.holds(request))
        };
        let pairs: Vec<(usize, usize)> =
            (0..labels.len()).filter(|at| counts(*at)).filter_map(|at| Some((at, succession.next[at]?))).collect();
        let mut waits: Vec<Duration> = pairs.iter().map(|(request, answer)| wait(*request, *answer)).collect();
        waits.sort_unstable();
        // How likely it is that any moment at all would have an answer as soon after it as most requests do.
        let usual = waits.get(waits.len() * 9 / 10)?.seconds().max(0.001);
        let rate = answers.messages.len() as f64 / succession.keys as f64 / traffic.end.seconds().max(1.0);
        let chance = usual * rate;
        let cases = FxHashSet::from_iter(pairs.iter().map(|pair| pair.1)).len();
        // Answers that keep to their own thing's name are a sign in themselves.
        let tolerated = if succession.keys > 1 { 0.05 } else { 0.001 };
        let is_chance = chance > 1.0 / 3.0 || chance.powf(cases as f64) > tolerated;
        if is_chance || (cases < 2 && !is_always) || limit > LONGEST_WAIT {
            return None;
        }
        let is_explained = |answer: &usize| {
            succession.last[*answer].is_some_and(|request| counts(request) && wait(request, *answer) <= limit)
        };
        let explained =
            (0..answers.messages.len()).filter(is_explained).chain(pairs.iter().map(|pair| pair.1)).collect();
        let (is_reliable, slowest) = (is_always || condition.is_some(), *waits.last()?);
        Some(Self { requests, answers, links: Vec::new(), condition, is_reliable, pairs, slowest, explained })
    }

    /// Keeps `key`, and whichever other links every pair bears out.
    fn link(&mut self, key: &[Link<'s>], possible: &[Link<'s>]) {
        self.links = key.to_vec();
        for link in possible {
            let is_new = self.links.iter().all(|known| !std::ptr::eq(known.1, link.1));
            let first = &link.1.values[self.pairs[0].1];
            let varies = self.pairs.iter().any(|(_, answer)| link.1.values[*answer] != *first);
            if is_new && varies && self.pairs.iter().all(|(request, answer)| are_same(*link, *request, *answer)) {
                self.links.push(*link);
            }
        }
    }

    /// Whether it accounts for every message of its answers.
    pub(super) fn explains_all(&self) -> bool {
        self.explained.len() == self.answers.messages.len()
    }

    /// Whether more joins the two streams than their times, if the answers come regularly anyway.
    pub(super) fn is_more_than_in_step(&self, are_periodic: bool) -> bool {
        let shares_fields = self.links.iter().any(|link| !link.0.is_level() || !link.1.is_level());
        let follows_each = self.explains_all() && self.slowest > Duration::ZERO && !self.links.is_empty();
        let is_telling = shares_fields || self.condition.is_some();
        let is_enough = self.pairs.len() >= if is_telling { 2 } else { 3 };
        is_enough && (is_telling || !are_periodic || follows_each)
    }

    /// Each link outweighs a few more pairs, which may be chance.
    pub(super) fn merit(&self) -> impl Ord + use<> {
        let weight = self.explained.len() * (2 + self.links.len().min(3));
        (self.is_reliable, weight, self.links.len(), self.condition.is_none(), std::cmp::Reverse(self.slowest))
    }
}
