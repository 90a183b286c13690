//! Finds the space that ends the topic in a line of `mosquitto_sub -v`, where topic and payload may both hold others.

use rustc_hash::FxHashSet;
use serde::de::IgnoredAny;
use smol_str::SmolStr;

use crate::lang::decimal::is_number;

/// What is printed for an empty payload.
pub(super) const EMPTY: &str = "(null)";
/// A topic is taken to have at most so many spaces.
const MOST_SPACES: usize = 12;
const MOST_KNOWN: usize = 10_000;

/// A line cut in two.
pub(super) struct Split<'a> {
    pub(super) topic: &'a str,
    pub(super) payload: &'a str,
    /// Whether it ends in a plain value, with words before that could be the topic's.
    pub(super) is_unclear: bool,
}

/// The topics with spaces that earlier lines have shown.
#[derive(Default)]
pub(super) struct SpacedTopics(FxHashSet<SmolStr>);

impl SpacedTopics {
    pub(super) fn split<'a>(&mut self, line: &'a str) -> Option<Split<'a>> {
        let at = |space: usize, is_unclear| Split { topic: &line[..space], payload: &line[space + 1..], is_unclear };
        let first = line.find(' ')?;
        // A name has none of the punctuation of a sentence or of JSON.
        let end =
            line[first..].find([':', '=', ',', ';', '"', '{', '[', '<', '#', '+']).map_or(line.len(), |at| first + at);
        let spaces = || line[..end].match_indices(' ').map(|(space, _)| space).take(MOST_SPACES + 1);
        if spaces().count() == 1 {
            return Some(at(first, false));
        }
        let last = spaces().last().unwrap_or(first);
        let word_before = line[..last].rsplit(' ').next().unwrap_or_default();
        let is_one_word = !line[last + 1..].contains(' ');
        if is_json(&line[last + 1..]) || (is_one_word && ends_in_level(word_before)) {
            if self.0.len() < MOST_KNOWN {
                self.0.insert(line[..last].into());
            }
            return Some(at(last, false));
        }
        let known = spaces().filter(|space| self.0.contains(&line[..*space])).last();
        Some(known.map_or_else(|| at(first, is_one_word && is_value(&line[last + 1..])), |space| at(space, false)))
    }
}

/// An object or a list, the first line of an indented one, or no payload at all.
fn is_json(text: &str) -> bool {
    let text = text.trim_end();
    matches!(text, "{" | "[" | EMPTY)
        || (text.starts_with(['{', '[']) && serde_json::from_str::<IgnoredAny>(text).is_ok())
}

/// Such as `Room/set`, but not a path, a date or `km/h`.
fn ends_in_level(word: &str) -> bool {
    word.rsplit_once('/').is_some_and(|(before, level)| {
        !before.is_empty() && !before.starts_with('/') && level.len() > 1 && level.contains(char::is_alphabetic)
    })
}

fn is_value(word: &str) -> bool {
    let words = ["on", "off", "true", "false", "online", "offline", "open", "closed"];
    is_number(word) || words.iter().any(|known| word.eq_ignore_ascii_case(known))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_topic_goes_on_past_a_space_only_on_evidence() {
        let mut topics = SpacedTopics::default();
        for expected in [
            "home/Living|Room 20.5?",
            r#"home/Living Room|{"a": "b c"}"#,
            "home/Living Room|20.5",
            "home/Living Room|too hot",
            "home/Lamp 1/set|ON",
            "Front door|(null)",
            "home/Bob's (old) lamp|[1, 2]",
            "hub/status|up and running",
            r#"hub/log|got: {"a": 1}"#,
            "hub/log|GET /api/state failed",
            "car/speed|5 km/h",
            "hub/log|[boot] started",
        ] {
            let line = expected.replace('|', " ").replace('?', "");
            let Split { topic, payload, is_unclear } = topics.split(&line).unwrap();
            assert_eq!(format!("{topic}|{payload}{}", if is_unclear { "?" } else { "" }), expected);
        }
    }
}
