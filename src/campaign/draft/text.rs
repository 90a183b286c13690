//! The pieces of a scenario as a person would write them: block style, few quotes, and comments.

use serde_json::{Map, Value as Json};

use crate::campaign::export::spelling::{quoted, remark, term};
use crate::lang::{Content, Filter, Level, Node, Scope, Value, is_name};

const WIDTH: usize = 110;

/// A monitor, with why it is proposed.
#[derive(Clone)]
pub(super) struct Proposal {
    pub(super) name: String,
    pub(super) evidence: String,
    pub(super) keys: Vec<String>,
    /// Why it is only a comment, if it is.
    pub(super) objection: Option<String>,
}

impl Proposal {
    pub(super) fn new(name: String, evidence: String, keys: Vec<String>) -> Self {
        Self { name: remark(&name), evidence, keys, objection: None }
    }

    pub(super) fn lines(&self) -> Vec<String> {
        let body = block(&key(&self.name), self.keys.clone());
        match &self.objection {
            None => [comment(&self.evidence), body].concat(),
            Some(objection) => {
                let body = body.iter().map(|line| format!("# {line}")).collect();
                [comment(&format!("{} Left out: {objection}.", self.evidence)), body].concat()
            }
        }
    }
}

/// Numbers the proposals that have an earlier one's name.
pub(super) fn name_apart(proposals: &mut [Proposal]) {
    for at in (0..proposals.len()).rev() {
        let earlier = proposals[..at].iter().filter(|other| other.name == proposals[at].name).count();
        if earlier > 0 {
            proposals[at].name += &format!(" ({})", earlier + 1);
        }
    }
}

/// As a key, or where nothing is worked out. It has quotes only if YAML needs them.
pub(super) fn key(text: &str) -> String {
    let reads_back = |node: Node| matches!(node.get(text).map(|value| &value.content), Some(Content::Scalar(Value::Text(own))) if own == text);
    let is_plain = remark(text) == text && Node::parse("", format!("{text}: {text}")).is_ok_and(reads_back);
    if is_plain { text.into() } else { quoted(text) }
}

/// Users' text, for a place where `${...}` would be worked out.
pub(super) fn escaped(text: &str) -> String {
    text.replace("${", "$${")
}

pub(super) fn plain(text: &str) -> String {
    key(&escaped(text))
}

/// A topic pattern, with the names of its wildcards.
pub(super) fn capturing(filter: &Filter) -> String {
    let level = |level: &Level| format!("{level}{}", level.name().map_or("", |name| name.as_str()));
    plain(&filter.levels().iter().map(level).collect::<Vec<_>>().join("/"))
}

/// Users' texts, as a list on one line.
pub(super) fn list<T: AsRef<str>>(items: impl IntoIterator<Item = T>) -> String {
    let spell = |item: &str| if item.contains(['[', ']', '{', '}', ',', ':', '?']) { quoted(item) } else { key(item) };
    format!("[{}]", items.into_iter().map(|item| spell(&escaped(item.as_ref()))).collect::<Vec<_>>().join(", "))
}

pub(super) fn block(name: &str, lines: Vec<String>) -> Vec<String> {
    [format!("{name}:")].into_iter().chain(lines.iter().map(|line| format!("  {line}"))).collect()
}

/// One item of a list.
pub(super) fn item(lines: Vec<String>) -> Vec<String> {
    lines.iter().enumerate().map(|(at, line)| format!("{} {line}", if at == 0 { '-' } else { ' ' })).collect()
}

/// A value that is to be sent as it is.
pub(super) fn constant(value: &Json) -> Json {
    match value {
        Json::String(text) => escaped(text).into(),
        Json::Array(items) => items.iter().map(constant).collect(),
        Json::Object(fields) => fields.iter().map(|(name, field)| (name.clone(), constant(field))).collect(),
        other => other.clone(),
    }
}

fn inline(value: &Json) -> String {
    match value {
        Json::String(text) => quoted(text),
        Json::Array(items) => format!("[{}]", items.iter().map(inline).collect::<Vec<_>>().join(", ")),
        Json::Object(fields) => {
            let fields = fields.iter().map(|(name, field)| format!("{}: {}", quoted(name), inline(field)));
            format!("{{{}}}", fields.collect::<Vec<_>>().join(", "))
        }
        other => other.to_string(),
    }
}

/// The lines of a key that has this value.
pub(super) fn entry(name: &str, value: &Json) -> Vec<String> {
    let entries =
        |fields: &Map<String, Json>| fields.iter().flat_map(|(name, field)| entry(&key(name), field)).collect();
    match value {
        Json::Object(fields) if !fields.is_empty() => block(name, entries(fields)),
        Json::Array(items) if items.iter().any(Json::is_object) => {
            let each = |one: &Json| match one.as_object().filter(|fields| !fields.is_empty()) {
                Some(fields) => item(entries(fields)),
                None => item(vec![inline(one)]),
            };
            block(name, items.iter().flat_map(each).collect())
        }
        Json::String(text) => vec![format!("{name}: {}", key(text))],
        other => vec![format!("{name}: {}", inline(other))],
    }
}

/// A key whose value is all of these conditions, or nothing if there are none.
pub(super) fn all_of(name: &str, conditions: &[String]) -> Vec<String> {
    let whole = conditions.join(" and ");
    if conditions.is_empty() {
        Vec::new()
    } else if whole.len() < 80 {
        vec![format!("{name}: {}", key(&whole))]
    } else {
        let line = |(at, condition)| format!("  {}{condition}", if at == 0 { "" } else { "and " });
        [format!("{name}: >-")].into_iter().chain(conditions.iter().enumerate().map(line)).collect()
    }
}

pub(super) fn comment(text: &str) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in remark(text).split_whitespace() {
        match lines.last_mut() {
            Some(line) if line.len() + word.len() < WIDTH => *line += &format!(" {word}"),
            _ => lines.push(format!("# {word}")),
        }
    }
    lines
}

/// A top-level key with its entries, or nothing if it has none. Entries of several lines are set apart.
pub(super) fn section(name: &str, entries: Vec<Vec<String>>) -> String {
    let is_airy = entries.iter().any(|entry| entry.len() > 3);
    let indented = |entry: &Vec<String>| entry.iter().map(|line| format!("  {line}\n")).collect::<String>();
    let body = entries.iter().map(indented).collect::<Vec<_>>().join(if is_airy { "\n" } else { "" });
    let is_all_comment = entries.iter().flatten().all(|line| line.starts_with('#'));
    match (body.is_empty(), is_all_comment) {
        (true, _) => body,
        (_, true) => format!("\n# {name}:\n{body}"),
        _ => format!("\n{name}:\n{body}"),
    }
}

/// The first few, and how many more there are.
pub(super) fn some_of(names: &[String]) -> String {
    const SHOWN: usize = 5;
    match names.len().checked_sub(SHOWN) {
        Some(more @ 1..) => format!("{} and {more} more", names[..SHOWN].join(", ")),
        _ => names.join(", "),
    }
}

/// A name like `text` that expressions can spell and that is none of `taken`, or else one like `otherwise`.
pub(super) fn fresh_name(text: &str, otherwise: &str, taken: &[String]) -> String {
    let words: Vec<&str> = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let stem = match words.join("_") {
        stem if !is_name(&stem) || stem.len() > 40 => otherwise.into(),
        stem if Scope::reserves(&stem) => format!("{stem}_{otherwise}"),
        stem => stem,
    };
    let mut name = stem.clone();
    for number in 2.. {
        if !taken.contains(&name) {
            break;
        }
        name = format!("{stem}{number}");
    }
    name
}

/// A field of `subject`, as an expression reads it.
pub(super) fn field<T: AsRef<str>>(subject: &str, path: &[T]) -> String {
    let step = |name: &str| match term(&Value::text(name)) {
        Some(term) if !is_name(name) || Scope::is_keyword(name) => format!("[{term}]"),
        _ => format!(".{name}"),
    };
    path.iter().fold(subject.into(), |so_far, name| so_far + &step(name.as_ref()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_has_quotes_only_if_yaml_would_misread_it() {
        assert_eq!(["room/+/temp", "$aws/#", "on"].map(key), ["room/+/temp", "$aws/#", "on"]);
        for text in ["#", "12", "true", "a: b", "a #b", "*x", " a", "", "a\nb", "{a}"] {
            assert_eq!(key(text), quoted(text));
        }
        assert_eq!(list(["a,b", "${x}", "c"]), r#"["a,b", "$${x}", c]"#);
    }

    #[test]
    fn a_name_is_one_that_expressions_can_spell() {
        let taken = ["room".to_owned()];
        let names = ["living-room", "room", "msg", "9", "é"].map(|text| fresh_name(text, "id", &taken));
        assert_eq!(names, ["living_room", "room2", "msg_id", "id", "id"]);
        assert_eq!(field("msg", &["a", "b c", "in"]), "msg.a['b c']['in']");
    }
}
