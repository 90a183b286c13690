//! Groups topics into patterns, such as `room/+room/temp`, by finding the levels that name one thing among many.

use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};
use smol_str::SmolStr;

use crate::campaign::draft::text::fresh_name;
use crate::lang::{Filter, Level, Value};

/// What is known of one topic.
pub(super) struct Topic<'t> {
    pub(super) name: &'t str,
    /// An input and another topic never share a pattern.
    pub(super) is_input: bool,
    /// Its first payload.
    pub(super) payload: &'t Value,
}

/// A topic's levels, with `None` for a wildcard.
type Shape<'t> = Vec<Option<&'t str>>;

/// Each pattern, with the topics that it takes by their places. No topic matches two.
pub(super) fn group(topics: &[Topic], subscriptions: &[Filter]) -> Vec<(Filter, Vec<usize>)> {
    let levels: Vec<Vec<&str>> = topics.iter().map(|topic| topic.name.split('/').collect()).collect();
    let mut shapes: Vec<Shape> = levels.iter().map(|own| own.iter().copied().map(Some).collect()).collect();
    for (topic, shape) in topics.iter().zip(&mut shapes) {
        let matching = subscriptions.iter().filter(|filter| topic.is_input && filter.matches(topic.name));
        if let Some(filter) = matching.min_by_key(|filter| filter.levels().iter().filter(|it| is_one(it)).count()) {
            for (level, own) in filter.levels().iter().zip(shape) {
                if is_one(level) {
                    *own = None;
                }
            }
        }
    }
    let under_wildcards = levels.iter().flatten().zip(shapes.iter().flatten()).filter(|(_, own)| own.is_none());
    let names: FxHashSet<&str> = under_wildcards.map(|(level, _)| *level).collect();
    for position in 0..levels.iter().map(Vec::len).max().unwrap_or(0) {
        merge_siblings(topics, &names, &mut shapes, position);
    }
    widen_known_names(&levels, &mut shapes);
    undo_overlaps(topics, &levels, &mut shapes);
    let mut groups: IndexMap<&Shape, Vec<usize>> = IndexMap::new();
    for (number, shape) in shapes.iter().enumerate() {
        groups.entry(shape).or_default().push(number);
    }
    groups.into_iter().map(|(shape, members)| (named(shape, &members, &levels), members)).collect()
}

fn is_one(level: &Level) -> bool {
    matches!(level, Level::One(_))
}

/// Whether it is spelt as serial numbers and addresses are.
fn is_numbered(level: &str) -> bool {
    level.contains(|c: char| c.is_ascii_digit())
}

/// The fields of a record, or else only the kind of value.
fn signature(payload: &Value) -> Vec<&str> {
    let Value::Record(fields) = payload else { return vec![if payload.as_number().is_some() { "0" } else { "" }] };
    let mut names: Vec<&str> = fields.iter().map(|(name, _)| name.as_str()).collect();
    names.sort_unstable();
    names
}

/// Makes `position` a wildcard among topics that differ only there and carry the same sort of payload.
/// `names` are known to be those of things.
fn merge_siblings<'t>(topics: &[Topic<'t>], names: &FxHashSet<&str>, shapes: &mut [Shape<'t>], position: usize) {
    let mut families: FxHashMap<_, Vec<(usize, &str)>> = FxHashMap::default();
    for (number, (topic, shape)) in topics.iter().zip(&*shapes).enumerate() {
        let Some(Some(level)) = shape.get(position) else { continue };
        // The first level mostly says what kind of message it is. So does the last, where the payload is one value.
        let may_be_kind = position == 0 || (position + 1 == shape.len() && !matches!(topic.payload, Value::Record(_)));
        let may_be_kind = may_be_kind && !names.contains(level);
        if (may_be_kind && !is_numbered(level)) || level.starts_with('$') {
            continue;
        }
        // `co2` and `pm25` are numbered, but are not two of a kind.
        let stem = may_be_kind.then(|| level.replace(|c: char| c.is_ascii_hexdigit(), ""));
        let mut rest = shape.clone();
        rest[position] = None;
        families.entry((topic.is_input, rest, signature(topic.payload), stem)).or_default().push((number, level));
    }
    for family in families.values().filter(|family| family.iter().any(|(_, level)| *level != family[0].1)) {
        for (number, _) in family {
            shapes[*number][position] = None;
        }
    }
}

/// A name that is under a wildcard in one topic is under one in the others too, as in a reply that came only once.
fn widen_known_names(levels: &[Vec<&str>], shapes: &mut [Shape]) {
    // A word or a bare number may mean something else elsewhere, so it counts only after the same level.
    let context = |own: &[&'_ str], position: usize| {
        let is_distinct = is_numbered(own[position]) && own[position].len() > 3;
        let before = if is_distinct { None } else { own[..position].last() };
        (own[position].to_owned(), before.map(|before| before.to_string()))
    };
    let mut known = FxHashSet::default();
    for (own, shape) in levels.iter().zip(&*shapes) {
        known.extend((0..own.len()).filter(|at| shape[*at].is_none()).map(|at| context(own, at)));
    }
    for (own, shape) in levels.iter().zip(shapes) {
        for (position, level) in shape.iter_mut().enumerate() {
            if known.contains(&context(own, position)) {
                *level = None;
            }
        }
    }
}

/// Spells out the topics of each pattern that would also take a topic of another.
fn undo_overlaps<'t>(topics: &[Topic], levels: &[Vec<&'t str>], shapes: &mut [Shape<'t>]) {
    loop {
        let mut wide: FxHashMap<&Shape, bool> = FxHashMap::default();
        for (topic, shape) in topics.iter().zip(&*shapes).filter(|(_, shape)| shape.contains(&None)) {
            wide.insert(shape, topic.is_input);
        }
        let mut masks: Vec<Vec<bool>> = wide.keys().map(|shape| shape.iter().map(Option::is_none).collect()).collect();
        masks.sort();
        masks.dedup();
        let mut greedy: FxHashSet<Shape> = FxHashSet::default();
        for (number, own) in levels.iter().enumerate() {
            for mask in masks.iter().filter(|mask| mask.len() == own.len()) {
                let masked: Shape = own.iter().zip(mask).map(|(level, is_wild)| (!is_wild).then_some(*level)).collect();
                let is_own = |is_input: &bool| masked == shapes[number] && *is_input == topics[number].is_input;
                if wide.get(&masked).is_some_and(|is_input| !is_own(is_input)) {
                    greedy.insert(masked);
                }
            }
        }
        if greedy.is_empty() {
            return;
        }
        for (own, shape) in levels.iter().zip(&mut *shapes).filter(|(_, shape)| greedy.contains(*shape)) {
            *shape = own.iter().copied().map(Some).collect();
        }
    }
}

/// A wildcard is named after what its values start with, as `lamp` for `lamp-1`, or else after the level before it.
fn named(shape: &Shape, members: &[usize], levels: &[Vec<&str>]) -> Filter {
    let mut taken = Vec::new();
    let mut pattern = Vec::new();
    for (position, level) in shape.iter().enumerate() {
        if let Some(level) = level {
            pattern.push(Level::Exact(SmolStr::new(level)));
            continue;
        }
        let stem = |member: &usize| levels[*member][position].trim_end_matches(|c: char| !c.is_alphabetic());
        let first = stem(&members[0]);
        let is_stem = first.len() > 2 && !is_numbered(first) && first != levels[members[0]][position];
        let before = shape[..position].last().copied().flatten().filter(|before| !is_numbered(before));
        let before = before.map(|word| if word.ends_with("ss") { word } else { word.trim_end_matches('s') });
        let word = if is_stem && members.iter().all(|member| stem(member) == first) { Some(first) } else { before };
        let name = fresh_name(&word.unwrap_or_default().to_lowercase(), "name", &taken);
        pattern.push(Level::One(Some(SmolStr::new(&name))));
        taken.push(name);
    }
    Filter::of(pattern).expect("its wildcards have different names")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lang::Payload;

    /// A topic is an input if it is subscribed to, unless it starts with `!`.
    fn patterns(messages: &[(&str, &str)], subscriptions: &[&str]) -> Vec<String> {
        let filters: Vec<Filter> = subscriptions.iter().map(|filter| Filter::parse(filter).unwrap()).collect();
        let payloads: Vec<Payload> = messages.iter().map(|(_, text)| Payload::from_bytes(text.as_bytes())).collect();
        let topics = messages.iter().zip(&payloads).map(|((name, _), payload)| Topic {
            name: name.trim_start_matches('!'),
            is_input: !name.starts_with('!') && filters.iter().any(|filter| filter.matches(name)),
            payload: payload.value(),
        });
        group(&topics.collect::<Vec<_>>(), &filters)
            .iter()
            .map(|(filter, _)| crate::campaign::draft::text::capturing(filter))
            .collect()
    }

    #[test]
    fn things_of_a_kind_share_a_pattern_and_kinds_of_message_do_not() {
        let home = ["rooms/hall/temp", "rooms/porch/temp", "rooms/hall/co2", "rooms/hall/pm25", "rooms/porch/fan"];
        assert_eq!(
            patterns(&home.map(|topic| (topic, "1")), &[]),
            ["rooms/+room/temp", "rooms/+room/co2", "rooms/+room/pm25", "rooms/+room/fan"]
        );
        let lamps = [("cmd/lamp-1", "ON"), ("cmd/lamp-2", "ON"), ("state/lamp-2", "ON")];
        assert_eq!(patterns(&lamps, &[]), ["cmd/+lamp", "state/+lamp"]);
        let replies = [("job/accepted", r#"{"id":1}"#), ("job/rejected", r#"{"code":1}"#)];
        assert_eq!(patterns(&replies, &[]), ["job/accepted", "job/rejected"]);
    }

    #[test]
    fn a_subscription_tells_where_the_names_are() {
        let messages = [("door/front/ring", "1"), ("door/front/chime", "1")];
        assert_eq!(patterns(&messages, &["door/+/ring"]), ["door/+door/ring", "door/+door/chime"]);
        let messages =
            ["doors/front/contact", "doors/back/contact", "house/front", "house/back"].map(|it| (it, "open"));
        assert_eq!(patterns(&messages, &["doors/+/contact"]), ["doors/+door/contact", "house/+house"]);
    }

    #[test]
    fn a_pattern_of_inputs_never_takes_an_output() {
        let messages = [("home/a", "1"), ("home/b", "1"), ("!home/sum", "2")];
        assert_eq!(patterns(&messages, &["home/+"]), ["home/a", "home/b", "home/sum"]);
    }
}
