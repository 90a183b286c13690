//! MQTT topics, and the filters that select them.

mod index;
mod intern;

use std::fmt;
use std::sync::Arc;

use smallvec::SmallVec;
use smol_str::{SmolStr, SmolStrBuilder};

use super::text::same_text;

pub(crate) use index::Index;
pub(crate) use intern::{PerTopic, TopicId, Topics};

/// MQTT's own limit, less room for the prefix that the embedded broker is given.
const LONGEST: usize = 65_500;

/// Refuses what MQTT does not allow a message to be published on.
pub(crate) fn check(topic: &str) -> Result<(), String> {
    if (1..LONGEST).contains(&topic.len()) && topic.bytes().all(|byte| byte > b'+') {
        return Ok(());
    }
    if topic.bytes().any(|byte| matches!(byte, b'+' | b'#')) {
        return Err(format!("a message cannot be sent on `{topic}`: `+` and `#` are only for receiving"));
    }
    check_text(topic)
}

fn check_text(text: &str) -> Result<(), String> {
    match text.len() {
        0 => Err("a topic cannot be empty".into()),
        LONGEST.. => Err(format!("a topic must be shorter than {LONGEST} bytes")),
        _ if text.as_bytes().contains(&0) => Err("a topic cannot hold a NUL character".into()),
        _ => Ok(()),
    }
}

/// An MQTT filter whose wildcards may have names, as in `room/+room/temp`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Filter {
    /// As a broker takes it, without the names.
    text: SmolStr,
    levels: Arc<[Level]>,
    has_wildcards: bool,
    /// How many of the wildcards have names.
    named: u32,
}

/// One level of a filter.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Level {
    Exact(SmolStr),
    /// `+`
    One(Option<SmolStr>),
    /// `#`, which also matches no level at all.
    Rest(Option<SmolStr>),
}

/// The text under each named wildcard, in order.
pub(crate) type Captures<'a> = SmallVec<[&'a str; 4]>;

impl Level {
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        let name = |name: &str| match name {
            "" => Ok(None),
            _ if is_name(name) => Ok(Some(SmolStr::new(name))),
            _ => Err(format!("`{text}` is not a wildcard: write `+`, `#`, or one with a name such as `+room`")),
        };
        match (text.strip_prefix('+'), text.strip_prefix('#')) {
            (Some(rest), _) => name(rest).map(Self::One),
            (_, Some(rest)) => name(rest).map(Self::Rest),
            _ if text.contains(['+', '#']) => Err(format!("in `{text}`, a wildcard must be a whole topic level")),
            _ => Ok(Self::Exact(text.into())),
        }
    }

    /// As a broker takes it, without the name.
    fn text(&self) -> &str {
        match self {
            Self::Exact(text) => text,
            Self::One(_) => "+",
            Self::Rest(_) => "#",
        }
    }

    pub(crate) fn name(&self) -> Option<&SmolStr> {
        match self {
            Self::Exact(_) => None,
            Self::One(name) | Self::Rest(name) => name.as_ref(),
        }
    }
}

/// Whether expressions can spell `text` as a name.
pub(crate) fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_alphabetic() || c == '_') && text.chars().all(|c| c.is_alphanumeric() || c == '_')
}

impl Filter {
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        check_text(text)?;
        Self::of(text.split('/').map(Level::parse).collect::<Result<_, _>>()?)
    }

    /// `#`
    pub(crate) fn everything() -> Self {
        Self::new([Level::Rest(None)].into())
    }

    fn new(levels: Arc<[Level]>) -> Self {
        let mut text = SmolStrBuilder::new();
        for (at, level) in levels.iter().enumerate() {
            if at > 0 {
                text.push('/');
            }
            text.push_str(level.text());
        }
        let has_wildcards = levels.iter().any(|level| !matches!(level, Level::Exact(_)));
        let named = levels.iter().filter_map(Level::name).count() as u32;
        Self { levels, text: text.finish(), has_wildcards, named }
    }

    pub(crate) fn of(levels: Vec<Level>) -> Result<Self, String> {
        let filter = Self::new(levels.into());
        if filter.levels.iter().rev().skip(1).any(|level| matches!(level, Level::Rest(_))) {
            return Err("`#` can only be a topic's last level".into());
        }
        let names: Vec<_> = filter.names().collect();
        match (0..names.len()).find(|at| names[..*at].contains(&names[*at])) {
            Some(at) => Err(format!("two wildcards are both named `{}`", names[at])),
            None => Ok(filter),
        }
    }

    /// Without those that another covers.
    pub(crate) fn widest(filters: Vec<Self>) -> Vec<Self> {
        let mut widest: Vec<Self> = Vec::new();
        for filter in filters {
            if !widest.iter().any(|wider| wider.covers(&filter)) {
                widest.retain(|narrower| !filter.covers(narrower));
                widest.push(filter);
            }
        }
        widest
    }

    pub(crate) fn levels(&self) -> &[Level] {
        &self.levels
    }

    /// As a broker knows it.
    pub(crate) fn unnamed(&self) -> Self {
        if self.named == 0 {
            return self.clone();
        }
        let unnamed = |level: &Level| match level {
            Level::Exact(_) => level.clone(),
            Level::One(_) => Level::One(None),
            Level::Rest(_) => Level::Rest(None),
        };
        Self::new(self.levels.iter().map(unnamed).collect())
    }

    /// The one topic that it matches, if it has no wildcards.
    pub(crate) fn as_topic(&self) -> Option<&SmolStr> {
        if self.has_wildcards { None } else { Some(&self.text) }
    }

    /// What every topic that it matches starts with.
    pub(crate) fn fixed_start(&self) -> String {
        let exact = self.levels.iter().take_while(|level| matches!(level, Level::Exact(_)));
        exact.map(Level::to_string).collect::<Vec<_>>().join("/")
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &SmolStr> {
        self.levels.iter().filter_map(Level::name)
    }

    pub(crate) fn name_count(&self) -> usize {
        self.named as usize
    }

    #[inline]
    pub(crate) fn matches(&self, topic: &str) -> bool {
        if self.has_wildcards {
            wildcards_match(self.text.as_bytes(), topic.as_bytes())
        } else {
            same_text(&self.text, topic)
        }
    }

    pub(crate) fn captures<'a>(&self, topic: &'a str) -> Option<Captures<'a>> {
        self.matches(topic).then(|| (0..self.name_count()).map(|number| self.capture(topic, number)).collect())
    }

    /// The text under the named wildcard with this number, in a topic that it matches.
    pub(crate) fn capture<'a>(&self, topic: &'a str, mut number: usize) -> &'a str {
        let mut rest = Some(topic);
        for level in &*self.levels {
            match level {
                Level::Exact(exact) => rest = rest.and_then(|rest| rest.get(exact.len() + 1..)),
                Level::One(name) => {
                    let text = next_level(&mut rest);
                    if name.is_some() && number == 0 {
                        return text.unwrap_or_default();
                    }
                    number -= usize::from(name.is_some());
                }
                Level::Rest(_) => break,
            }
        }
        rest.unwrap_or_default()
    }

    /// Whether it starts with `$`, which no wildcard matches.
    fn is_reserved(&self) -> bool {
        matches!(self.levels.first(), Some(Level::Exact(first)) if first.starts_with('$'))
    }

    /// Whether some topic matches both.
    pub(crate) fn overlaps(&self, other: &Filter) -> bool {
        if self.is_reserved() != other.is_reserved() {
            return false;
        }
        let (mut own, mut others) = (self.levels.iter(), other.levels.iter());
        loop {
            match (own.next(), others.next()) {
                (Some(Level::Rest(_)), _) | (_, Some(Level::Rest(_))) | (None, None) => return true,
                (Some(Level::Exact(a)), Some(Level::Exact(b))) if a != b => return false,
                (Some(_), Some(_)) => {}
                (None, _) | (_, None) => return false,
            }
        }
    }

    /// Whether every topic that `other` matches is one that this matches.
    pub(crate) fn covers(&self, other: &Filter) -> bool {
        if other.is_reserved() && !matches!(self.levels.first(), Some(Level::Exact(_))) {
            return false;
        }
        let mut others = other.levels.iter();
        for level in &*self.levels {
            match (level, others.next()) {
                (Level::Rest(_), _) => return true,
                (Level::One(_), Some(Level::One(_) | Level::Exact(_))) => {}
                (Level::Exact(a), Some(Level::Exact(b))) if a == b => {}
                _ => return false,
            }
        }
        others.next().is_none()
    }
}

/// A byte at a time, since levels are too short for anything cleverer.
fn wildcards_match(filter: &[u8], topic: &[u8]) -> bool {
    if matches!((filter, topic), ([b'+' | b'#', ..], [b'$', ..])) {
        return false;
    }
    let mut at = 0;
    for (position, &byte) in filter.iter().enumerate() {
        if byte == b'+' {
            while at < topic.len() && topic[at] != b'/' {
                at += 1;
            }
        } else if at < topic.len() && topic[at] == byte {
            at += 1;
        } else {
            return byte == b'#' || at == topic.len() && filter[position..] == *b"/#";
        }
    }
    at == topic.len() || filter.ends_with(b"#")
}

/// Takes the first level off `rest`, which is `None` once there are no more.
#[inline]
fn next_level<'a>(rest: &mut Option<&'a str>) -> Option<&'a str> {
    let text = rest.take()?;
    let Some(slash) = text.bytes().position(|byte| byte == b'/') else { return Some(text) };
    *rest = Some(&text[slash + 1..]);
    Some(&text[..slash])
}

impl fmt::Display for Level {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.text())
    }
}

impl fmt::Display for Filter {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn matches(filter: &str, topic: &str) -> bool {
        Filter::parse(filter).unwrap().matches(topic)
    }

    #[test]
    fn wildcards_match_as_mqtt_says() {
        for (filter, topic) in
            [("a/#", "a"), ("a/#", "a/b/c"), ("a/+", "a/"), ("+/+", "/a"), ("$SYS/#", "$SYS/x"), ("+/a", "é/a")]
        {
            assert!(matches(filter, topic), "{filter} on {topic}");
        }
        for (filter, topic) in [("a/+", "a"), ("+", "/a"), ("#", "$SYS/x"), ("+/x", "$SYS/x"), ("a", "a/"), ("a", "A")]
        {
            assert!(!matches(filter, topic), "{filter} on {topic}");
        }
    }

    proptest! {
        #![proptest_config(crate::lang::property_tests())]

        #[test]
        fn a_filter_matches_the_topics_that_it_covers(
            filter in r"(a|ab|\$s|\+)(/(a|ab||\+)){0,2}(/#)?|/?#",
            topic in r"(a|ab|\$s|/)(/(a|ab|)){0,3}",
        ) {
            let filter = Filter::parse(&filter).unwrap();
            prop_assert_eq!(filter.matches(&topic), filter.covers(&Filter::parse(&topic).unwrap()));
        }
    }

    #[test]
    fn named_wildcards_capture() {
        let filter = Filter::parse("+/+room/#rest").unwrap();
        assert_eq!(filter.captures("x/7/a/b").unwrap()[..], ["7", "a/b"]);
        assert_eq!(filter.to_string(), "+/+/#");
    }

    #[test]
    fn malformed_filters_are_refused() {
        for filter in ["", "a/#/b", "a+/b", "a/+1", "+x/+x", "a\0"] {
            assert!(Filter::parse(filter).is_err(), "{filter:?}");
        }
    }
}
