//! Proposes monitors for answers: that they come in time, say the right thing, and come only when asked for.

use indexmap::IndexSet;

use super::condition::{Condition, Label};
use super::margin::{measured, round_length};
use super::pairing::{Link, Pairing, is_id};
use super::stream::{Source, Stream, Subject};
use super::traffic::Traffic;
use crate::campaign::draft::text::{Proposal, all_of, block, escaped, key};
use crate::campaign::export::spelling::term;
use crate::lang::{Duration, Level, counted};

/// A deadline is at least so many times the slowest answer.
const MARGIN: u64 = 3;
const MOST_CAUSES: usize = 2;
const MOST_CONDITIONS: usize = 5;

/// The few kinds of request that best explain `answers`. One that `is_timed` goes by a timer, unless an id shows otherwise.
pub(super) fn causes<'s>(
    answers: &'s Stream<'s>,
    requests: &[&'s Stream<'s>],
    is_timed: bool,
    traffic: &Traffic,
) -> Vec<Pairing<'s>> {
    let others = requests.iter().filter(|requests| requests.filter != answers.filter);
    let mut found: Vec<Pairing> = others.filter_map(|requests| Pairing::find(requests, answers, traffic)).collect();
    found.retain(|pairing| pairing.is_reliable || pairing.explains_all());
    found.retain(|pairing| !is_timed || pairing.links.iter().any(|link| is_id(link.0)));
    found.sort_by_key(|pairing| std::cmp::Reverse(pairing.merit()));
    let mut chosen: Vec<Pairing> = Vec::new();
    for pairing in found {
        let is_known = |answer: &&usize| chosen.iter().any(|earlier| earlier.explained.contains(answer));
        if chosen.len() < MOST_CAUSES && pairing.explained.iter().filter(is_known).count() * 2 < pairing.explained.len()
        {
            chosen.push(pairing);
        }
    }
    chosen
}

/// The event on `stream` that goes with a `when` event. Each link has the `when` event's column first.
fn counterpart(stream: &Stream, links: &[Link]) -> (String, Vec<String>) {
    let exact = |level: &Level| if let Level::Exact(text) = level { escaped(text) } else { "+".into() };
    let mut levels: Vec<String> = stream.filter.levels().iter().map(exact).collect();
    let mut conditions = Vec::new();
    for (known, own) in links {
        let (known_text, own_text) = (known.spelt(Subject::Trigger), own.spelt(Subject::Message));
        match own.source {
            Source::Level(position, _) if levels[position] != "+" => {}
            Source::Level(position, _) => levels[position] = format!("${{{known_text}}}"),
            _ if known.is_level() && own.present().any(|value| value.as_text().is_none()) => {
                conditions.push(format!("text({own_text}) == {known_text}"));
            }
            _ => conditions.push(format!("{own_text} == {known_text}")),
        }
    }
    (stream.event(&key(&levels.join("/"))), conditions)
}

fn each_of(count: usize) -> String {
    if count == 1 { "The one message".into() } else { format!("Each of {count} messages") }
}

fn event(name: &str, sent: String, conditions: &[String]) -> Vec<String> {
    block(name, [vec![sent], all_of("if", conditions)].concat())
}

impl Pairing<'_> {
    pub(super) fn deadline(&self) -> Duration {
        round_length(self.slowest.times(MARGIN))
    }

    fn timing(&self, traffic: &Traffic) -> String {
        match traffic.origin {
            None => "The recording has no times, so the deadline is a guess.".into(),
            Some(_) => {
                let (slowest, spare) = (measured(self.slowest), self.deadline().saturating_sub(measured(self.slowest)));
                format!("The slowest took {slowest}, which leaves {spare} to spare.")
            }
        }
    }

    fn matching(&self) -> String {
        let names: IndexSet<String> = self.links.iter().map(|link| link.0.name().replace("the ", "")).collect();
        match &Vec::from_iter(names)[..] {
            [] => String::new(),
            [only] => format!(" with the same {only}"),
            [most @ .., last] => format!(" with the same {} and {last}", most.join(", ")),
        }
    }

    /// What the answers' words and flags always are, or what in the request decides them.
    fn contents(&self) -> Vec<String> {
        let mut conditions = Vec::new();
        for column in self.answers.columns.iter().filter(|column| !column.is_level()) {
            let is_linked = self.links.iter().any(|link| std::ptr::eq(link.1, column));
            if is_linked || self.pairs.iter().any(|(_, answer)| column.values[*answer].is_none()) {
                continue;
            }
            for choice in column.choices().into_iter().flatten().filter(|choice| choice.as_text() != Some("")) {
                let claim = format!("{} == {}", column.spelt(Subject::Message), term(choice).unwrap_or_default());
                let mut labels = vec![Label::Unknown; self.requests.messages.len()];
                for (request, answer) in &self.pairs {
                    let is_chosen = column.values[*answer].as_ref() == Some(choice);
                    labels[*request] = if is_chosen { Label::Yes(*answer) } else { Label::No };
                }
                if !labels.contains(&Label::No) {
                    conditions.push(claim);
                } else if let Some(cause) = Condition::separating(self.requests, &labels) {
                    conditions.push(format!("({} implies {claim})", cause.sufficient(Subject::Trigger)));
                }
            }
        }
        conditions.truncate(MOST_CONDITIONS);
        conditions
    }

    /// That each request is answered.
    pub(super) fn response(&self, traffic: &Traffic) -> Option<Proposal> {
        if !self.is_reliable {
            return None;
        }
        let (requests, answers) = (self.requests.name(), self.answers.name());
        let condition = Vec::from_iter(self.condition.as_ref().map(|condition| condition.sufficient(Subject::Message)));
        let (sent, mut conditions) = counterpart(self.answers, &self.links);
        conditions.extend(self.contents());
        let keys = [
            event("when", self.requests.sent(), &condition),
            event("then", sent, &conditions),
            vec![format!("within: {}", self.deadline())],
        ];
        let (count, total) = (self.pairs.len(), self.requests.messages.len());
        let which = match &self.condition {
            Some(_) => format!("Of {}, {count} met the condition, and each of those", counted(total, "message")),
            None => each_of(count),
        };
        let doubt = self.condition.as_ref().map(Condition::doubt).unwrap_or_default();
        let evidence = format!("{which} had an answer{}. {}{doubt}", self.matching(), self.timing(traffic));
        Some(Proposal::new(format!("{requests} is answered on {answers}"), evidence, keys.concat()))
    }

    /// That nothing else brings an answer, where `response` does not say so much already.
    pub(super) fn precedence(&self, traffic: &Traffic) -> Option<Proposal> {
        let condition = self.condition.as_ref();
        if !self.explains_all() || condition.map_or(self.is_reliable, |condition| condition.column.is_level()) {
            return None;
        }
        let links: Vec<Link> = self.links.iter().map(|(request, answer)| (*answer, *request)).collect();
        let (sent, mut conditions) = counterpart(self.requests, &links);
        conditions.extend(condition.map(|condition| condition.necessary(Subject::Message)));
        let keys = [
            event("when", self.answers.sent(), &[]),
            event("preceded_by", sent, &conditions),
            vec![format!("within: {}", self.deadline())],
        ];
        let each = each_of(self.explained.len());
        let evidence = format!("{each} followed such a message{}. {}", self.matching(), self.timing(traffic));
        let name = format!("{} comes only in answer to {}", self.answers.name(), self.requests.name());
        Some(Proposal::new(name, evidence, keys.concat()))
    }
}
