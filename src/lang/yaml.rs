//! YAML as a tree whose nodes know where they came from, so that any later mistake can be pointed at.

mod edit;
mod parse;
mod schema;
mod shape;

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::FxHashMap;
use smol_str::SmolStr;

use super::{Diagnostic, Excerpt, Mistake, Result, Span, Value};

pub(crate) use edit::{Edit, Patch, PathStep};
pub(crate) use schema::{Either, OrShort};
pub(crate) use shape::{At, Many, Named};

struct Document {
    name: String,
    text: String,
    /// Where the nodes that have been looked for start, by ordinal.
    offsets: Mutex<FxHashMap<usize, Option<usize>>>,
}

/// A node's file and position. The line is worked out only when an error needs it.
#[derive(Clone)]
pub(crate) struct Place {
    document: Arc<Document>,
    /// How many nodes, keys included, come before this one.
    ordinal: usize,
}

/// A YAML value, with the place where it was written.
#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub(crate) place: Place,
    pub(crate) content: Content,
}

/// What a node holds.
#[derive(Clone, Debug)]
pub(crate) enum Content {
    Scalar(Value),
    List(Arc<[Node]>),
    Map(Arc<[(At<SmolStr>, Node)]>),
}

impl Node {
    pub(crate) fn parse(name: &str, text: String) -> Result<Self> {
        parse::tree(&Arc::new(Document { name: name.to_owned(), text, offsets: Mutex::default() }))
    }

    /// A node that stands in `place` for a value worked out from what is written there.
    pub(crate) fn scalar(place: &Place, value: Value) -> Self {
        Self { place: place.clone(), content: Content::Scalar(value) }
    }

    pub(crate) fn of_key(key: &At<SmolStr>) -> Self {
        Self::scalar(&key.place, Value::Text(key.value.clone()))
    }

    pub(crate) fn get(&self, key: &str) -> Option<&Node> {
        match &self.content {
            Content::Map(entries) => entries.iter().find(|(name, _)| name.value == key).map(|(_, node)| node),
            _ => None,
        }
    }

    /// The text of a string, a number or a boolean.
    pub(crate) fn text(&self) -> Result<SmolStr> {
        match &self.content {
            Content::Scalar(Value::Text(text)) => Ok(text.clone()),
            Content::Scalar(Value::Null) | Content::List(_) | Content::Map(_) => Err(self.expected("text")),
            Content::Scalar(other) => Ok(other.to_string().into()),
        }
    }

    pub(crate) fn to_json(&self) -> serde_json::Value {
        match &self.content {
            Content::Scalar(value) => serde_json::to_value(value).unwrap_or_default(),
            Content::List(items) => items.iter().map(Self::to_json).collect(),
            Content::Map(entries) => entries.iter().map(|(name, node)| (name.to_string(), node.to_json())).collect(),
        }
    }

    pub(crate) fn is_null(&self) -> bool {
        matches!(self.content, Content::Scalar(Value::Null))
    }

    pub(crate) fn expected(&self, wanted: impl fmt::Display) -> Diagnostic {
        let (found, help) = match &self.content {
            Content::Scalar(Value::Null) => ("nothing".into(), Some("text that starts with `#` or `!` needs quotes")),
            Content::Scalar(value) => (value.quoted(), None),
            Content::List(_) => ("a list".into(), None),
            Content::Map(_) => ("keys and values".into(), Some("text that holds `: ` or starts with `{` needs quotes")),
        };
        let help = if wanted.to_string() == "text" { help.map(str::to_owned) } else { None };
        self.place.error(format!("expected {wanted}, found {found}")).maybe_help(help)
    }
}

impl Place {
    pub(super) fn nowhere() -> Self {
        let document = Document { name: String::new(), text: String::new(), offsets: Mutex::default() };
        Self { document: Arc::new(document), ordinal: 0 }
    }

    pub(crate) fn file(&self) -> &str {
        &self.document.name
    }

    /// The text of its whole file.
    pub(crate) fn source(&self) -> &str {
        &self.document.text
    }

    /// Orders the nodes of one file as they were written.
    pub(crate) fn position(&self) -> usize {
        self.ordinal
    }

    /// The byte at which the node starts.
    fn offset(&self) -> Option<usize> {
        let offsets = || self.document.offsets.lock().unwrap_or_else(PoisonError::into_inner);
        let known = offsets().get(&self.ordinal).copied();
        let offset = known.unwrap_or_else(|| parse::offset_of(self));
        offsets().insert(self.ordinal, offset);
        offset
    }

    pub(crate) fn error(&self, message: impl Into<String>) -> Diagnostic {
        self.point(Diagnostic::new(message))
    }

    /// Points `diagnostic` at this node.
    pub(crate) fn point(&self, diagnostic: Diagnostic) -> Diagnostic {
        self.document.mark(diagnostic, self.offset().map(|start| self.document.word_at(start)))
    }

    /// Points at a mistake in `text`, which is this node's string.
    pub(crate) fn blame(&self, text: &str, mistake: Mistake) -> Diagnostic {
        let span = self.offset().map(|start| {
            let source = &self.document.text;
            let find = |offset| start + offset_in_spelling(&source[start..], text, offset);
            let from = find(mistake.span.start);
            Span::new(from, from + mistake.span.of(text).len())
        });
        self.document.mark(Diagnostic::new(mistake.message), span).maybe_help(mistake.help)
    }
}

/// `what` is the kind of file, such as "a scenario".
pub(crate) fn check_version(root: &Node, what: &str) -> Result<()> {
    const VERSION: i64 = 1;
    let help = format!("{what} starts with the line `mqrig: {VERSION}`");
    match root.get("mqrig") {
        Some(Node { content: Content::Scalar(Value::Int(VERSION)), .. }) => Ok(()),
        Some(Node { content: Content::Scalar(Value::Int(version @ 2..)), place }) => Err(place
            .error(format!("this file is of version {version}, and this mqrig reads version {VERSION}"))
            .help("install a newer mqrig")),
        Some(other) => Err(other.expected("the format's version").help(help)),
        None if root.is_null() => Err(Diagnostic::new("this file is empty").at_line(root.place.file(), 1).help(help)),
        None => Err(root.place.error("this file does not say which version of the format it is in").help(help)),
    }
}

/// Where byte `offset` of a string is in its YAML spelling, which may add quotes, escapes and line breaks.
fn offset_in_spelling(spelling: &str, text: &str, offset: usize) -> usize {
    let body = match spelling.bytes().next() {
        Some(b'|' | b'>') => spelling.find('\n').unwrap_or(0),
        Some(b'"' | b'\'') => 1,
        _ => 0,
    };
    let mut at = body;
    for (index, wanted) in text.char_indices().filter(|(_, c)| !c.is_whitespace()) {
        let Some(found) = spelling[at..].find(wanted) else { return 0 };
        if index >= offset {
            return at + found;
        }
        at += found + wanted.len_utf8();
    }
    at
}

impl Document {
    /// The key or value that starts at `start`, as far as its line shows it.
    fn word_at(&self, start: usize) -> Span {
        let line = self.text[start..].lines().next().unwrap_or("");
        let end = [": ", " #", ", "].iter().filter_map(|stop| line.find(stop)).min().unwrap_or(line.len());
        Span::new(start, start + line[..end].trim_end().trim_end_matches(':').len())
    }

    fn mark(&self, diagnostic: Diagnostic, span: Option<Span>) -> Diagnostic {
        match span {
            Some(span) if self.text.is_char_boundary(span.start) => {
                diagnostic.at(&self.name, Excerpt::of(&self.text, span))
            }
            _ => diagnostic.in_file(&self.name),
        }
    }
}

impl fmt::Debug for Place {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}#{}", self.document.name, self.ordinal)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Node> {
        Node::parse("a.yaml", text.to_owned())
    }

    #[test]
    fn a_mistake_inside_a_string_is_found_however_the_string_is_spelt() {
        let cases = [
            ("é: 1\nif: a and bad\n", "a.yaml:2:11"),
            ("if: 'a and bad'\n", "a.yaml:1:12"),
            ("if: >\n  a and\n  bad\n", "a.yaml:3:3"),
            ("x: 1\r\nif: a and bad\r\n", "a.yaml:2:11"),
        ];
        for (source, location) in cases {
            let root = parse(source).unwrap();
            let node = root.get("if").unwrap();
            let error = node.place.blame(&node.text().unwrap(), Mistake::new(Span::new(6, 9), "bad"));
            assert_eq!(error.location(), Some(location), "{source}");
        }
    }

    #[test]
    fn a_repeated_key_is_refused_where_it_repeats() {
        assert_eq!(parse("a: 1\nb: 2\na: 3\n").unwrap_err().location(), Some("a.yaml:3:1"));
    }

    #[test]
    fn merge_keys_fill_in_what_is_not_written() {
        let root = parse("base: &base {a: 1, b: 2}\nmine: {<<: *base, b: 3}\n").unwrap();
        let text = |key| root.get("mine").unwrap().get(key).unwrap().text().unwrap();
        assert_eq!((text("a"), text("b")), ("1".into(), "3".into()));
    }

    #[test]
    fn aliases_cannot_blow_up() {
        let mut source = format!("a: &a [{}]\n", "x,".repeat(3000));
        source += &format!("b: [{}]\n", "*a,".repeat(3000));
        assert!(parse(&source).unwrap_err().message().contains("too many"));
    }

    #[test]
    fn a_leading_exclamation_mark_is_explained() {
        assert!(parse("if: !running\n").unwrap_err().to_string().contains("`not`"));
    }
}
