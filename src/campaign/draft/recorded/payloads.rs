//! Declares a stream's payload, and proposes a monitor for its fields, ranges and flags.

use indexmap::IndexMap;

use super::margin::{round_length, round_range};
use super::monitors::Sender;
use super::stream::{Column, Source, Stream, Subject};
use super::traffic::Traffic;
use crate::campaign::draft::text::{Proposal, all_of, block, key, plain};
use crate::campaign::export::spelling::term;
use crate::lang::{Duration, Moment, Value, counted, stamp};

const MOST_DECLARED: usize = 24;
const MOST_CHECKED: usize = 8;
const DEEPEST: usize = 3;
const FEWEST_MESSAGES: usize = 3;
/// A range from fewer would say little.
const FEWEST_VALUES: usize = 4;
/// A time further than this from its message's is the time of something else.
const FURTHEST: Duration = Duration::from_secs(60);

/// An entry of `messages:`, unless its payloads have nothing in common.
pub(super) fn declaration(stream: &Stream) -> Option<Vec<String>> {
    let payloads: Vec<&Value> = stream.messages.iter().map(|message| message.body.payload.value()).collect();
    let lines = declared(&plain(&stream.name()), &payloads, 0);
    (!lines[0].ends_with(": any")).then_some(lines)
}

fn declared(name: &str, values: &[&Value], depth: usize) -> Vec<String> {
    let kind = |value: &&Value| match value {
        Value::Bool(_) => "bool",
        Value::Int(_) | Value::Large(_) | Value::Float(_) => "number",
        Value::Text(_) => "text",
        Value::List(_) => "list",
        _ => "any",
    };
    let mut fields: IndexMap<&str, Vec<&Value>> = IndexMap::new();
    for value in values {
        if let Value::Record(own) = value {
            for (name, value) in own.iter() {
                fields.entry(name).or_default().extend(Some(value).filter(|value| **value != Value::Null));
            }
        }
    }
    let are_records = values.iter().all(|value| matches!(value, Value::Record(_)));
    let can_be_named = !fields.keys().any(|name| name.ends_with('?'));
    if are_records && can_be_named && depth < DEEPEST && (1..=MOST_DECLARED).contains(&fields.len()) {
        let field = |(name, own): (&&str, &Vec<&Value>)| {
            declared(&key(&format!("{name}{}", if own.len() < values.len() { "?" } else { "" })), own, depth + 1)
        };
        return block(name, fields.iter().flat_map(field).collect());
    }
    let first = values.first().map_or("any", kind);
    vec![format!("{name}: {}", if values.iter().all(|value| kind(value) == first) { first } else { "any" })]
}

/// One thing that was true of every message, and what was seen of it.
struct Claim {
    condition: String,
    evidence: String,
}

/// That a field which gave the time of sending still does, in the same unit.
fn time_claim(column: &Column, stream: &Stream, traffic: &Traffic) -> Option<Claim> {
    let own = column.spelt(Subject::Message);
    let origin = traffic.origin?;
    let furthest = |read: &dyn Fn(&Value) -> Option<Moment>| {
        let mut furthest = Duration::ZERO;
        for (value, message) in column.present().zip(&stream.messages) {
            let sent = (origin + message.sent_at.elapsed()).unix_micros();
            furthest = furthest.max(Duration::from_micros(read(value)?.unix_micros().abs_diff(sent)));
        }
        Some(furthest).filter(|furthest| *furthest <= FURTHEST)
    };
    let in_units =
        |micros: f64| furthest(&|value| Some(Moment::from_unix_micros((value.as_number()? * micros) as i64)));
    // With no zone, a date would be read as UTC on a machine that meant its own.
    let has_zone = |text: &&str| {
        text.ends_with('Z')
            || text.rsplit_once(['+', '-']).is_some_and(|(_, zone)| zone.len() <= 5 && text.contains(':'))
    };
    let (difference, per_second, furthest) = if let Some(furthest) = in_units(1e6) {
        (format!("{own} - unix_s()"), 1, furthest)
    } else if let Some(furthest) = in_units(1e3) {
        (format!("{own} - unix_ms()"), 1000, furthest)
    } else {
        (
            format!("parse_time({own}) - unix_ms()"),
            1000,
            furthest(&|value| stamp::moment(value.as_text().filter(has_zone)?))?,
        )
    };
    let limit = round_length(furthest.times(3).max(FURTHEST));
    Some(Claim {
        condition: format!("abs({difference}) <= {}", limit.micros() / 1_000_000 * per_second),
        evidence: format!(
            "{} was the time of sending, to within {}s",
            column.name(),
            furthest.seconds().ceil().max(1.0)
        ),
    })
}

fn value_claim(column: &Column) -> Option<Claim> {
    let (own, name) = (column.spelt(Subject::Message), column.name());
    if column.values.len() < FEWEST_VALUES {
        return None;
    }
    if let Some(choices @ [Value::Text(_), _, ..]) = column.choices().as_deref()
        && choices.len() * 2 <= column.values.len()
    {
        let words: Vec<String> = choices.iter().filter_map(|choice| term(choice)).collect();
        let evidence = format!("{name} had only these {} values", words.len());
        return Some(Claim { condition: format!("{own} in [{}]", words.join(", ")), evidence });
    }
    let numbers = column.present().filter_map(Value::as_number);
    let (low, high) = (numbers.clone().reduce(f64::min)?, numbers.clone().reduce(f64::max)?);
    let (lower, upper) = round_range(low, high);
    if !column.is_quantity() {
        None
    } else if low < high && low >= 0.0 && numbers.is_sorted() {
        let evidence = format!("{name} only rose, from {low} to {high}, so it has no upper limit");
        Some(Claim { condition: format!("{own} >= 0"), evidence })
    } else {
        let seen = if low == high { format!("was always {low}") } else { format!("ran from {low} to {high}") };
        Some(Claim { condition: format!("{own} >= {lower} and {own} <= {upper}"), evidence: format!("{name} {seen}") })
    }
}

/// That its messages keep the fields and flags that they all had, with values like those. `copied` come from requests.
pub(super) fn usual_values(stream: &Stream, sender: Sender, copied: &[&Column], traffic: &Traffic) -> Option<Proposal> {
    let (mut claims, mut merely_present) = (Vec::new(), Vec::new());
    for column in stream.columns.iter().filter(|it| matches!(it.source, Source::Field(_)) && it.is_complete()) {
        let is_copied = copied.iter().any(|other| std::ptr::eq(*other, column));
        let has = format!("has({})", column.spelt(Subject::Message));
        match time_claim(column, stream, traffic).or_else(|| value_claim(column)) {
            _ if is_copied => {}
            Some(claim) if column.is_inner() => {
                claims.push(Claim { condition: format!("{has} and {}", claim.condition), ..claim })
            }
            Some(claim) => claims.push(claim),
            None if column.is_inner() => merely_present.push(has),
            None => {}
        }
    }
    claims.truncate(MOST_CHECKED);
    merely_present.truncate(MOST_CHECKED - claims.len());
    let bodies = || stream.messages.iter().map(|message| &message.body);
    // In a capture the flags depend on how it was recorded, so only a program's own are judged.
    let is_own = sender != Sender::Unknown;
    let is_retained = is_own && bodies().all(|body| body.retain);
    let mut flags = Vec::new();
    if is_retained {
        flags.push(Claim { condition: "packet.retain".into(), evidence: "each was retained".into() });
    }
    if is_own && let Some(qos @ 1..) = bodies().map(|body| body.qos).min() {
        flags.push(Claim { condition: format!("packet.qos >= {qos}"), evidence: format!("none was below QoS {qos}") });
    }
    let mut evidence: Vec<&str> = claims.iter().map(|claim| claim.evidence.as_str()).collect();
    if !merely_present.is_empty() {
        evidence.push("each had these fields");
    }
    evidence.extend(flags.iter().map(|claim| claim.evidence.as_str()));
    // Retained messages are few by nature, and a later subscriber has nothing else to go by.
    let is_too_few = stream.messages.len() < FEWEST_MESSAGES && !is_retained;
    if evidence.is_empty() || is_too_few {
        return None;
    }
    let conditions = |claims: &[Claim]| claims.iter().map(|claim| claim.condition.clone()).collect();
    let conditions = [conditions(&claims), merely_present, conditions(&flags)].concat();
    Some(Proposal::new(
        format!("{} has its usual values", stream.name()),
        format!("In {}, {}.", counted(stream.messages.len(), "message"), evidence.join("; ")),
        [block("always", vec![stream.unnamed_sent()]), all_of("holds", &conditions)].concat(),
    ))
}
