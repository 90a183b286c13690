//! The one place that calls serde_yaml, which gives no spans and does not bound aliases.
//!
//! Both are mended by numbering nodes as they are visited: too high a number is refused, and a visit
//! that fails on purpose at a given number reports that node's position.

use std::cell::Cell;
use std::fmt;
use std::sync::Arc;

use rustc_hash::FxHashSet;
use serde::de::{self, DeserializeSeed, EnumAccess, MapAccess, SeqAccess, Visitor};
use smol_str::SmolStr;

use super::{At, Content, Document, Node, Place};
use crate::lang::{Diagnostic, Result, Span, Value};

/// Counted with aliases expanded, as are the bytes of text.
const MOST_NODES: usize = 1_000_000;
const MOST_TEXT: usize = 64 << 20;
/// The scanner takes quadratic time in the depth of `[` and `{`, before any visitor can refuse.
const DEEPEST_BRACKETS: usize = 1000;

pub(super) fn tree(document: &Arc<Document>) -> Result<Node> {
    refuse_deep_brackets(document)?;
    let builder = TreeBuilder::new(document, None);
    builder.run().map_err(|error| builder.failure.take().unwrap_or(ParseFailure::Syntax).explain(document, &error))
}

/// The byte at which a node starts.
pub(super) fn offset_of(place: &Place) -> Option<usize> {
    let error = TreeBuilder::new(&place.document, Some(place.ordinal)).run().err()?;
    offset(&place.document, &error)
}

fn offset(document: &Document, error: &serde_yaml::Error) -> Option<usize> {
    let location = error.location()?;
    let line: usize = document.text.split_inclusive('\n').take(location.line() - 1).map(str::len).sum();
    Some(line + document.text[line..].chars().take(location.column() - 1).map(char::len_utf8).sum::<usize>())
}

fn refuse_deep_brackets(document: &Document) -> Result<()> {
    let mut depth = 0_usize;
    for (at, byte) in document.text.bytes().enumerate() {
        match byte {
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > DEEPEST_BRACKETS {
            let message = format!("more than {DEEPEST_BRACKETS} brackets are open here");
            return Err(document.mark(Diagnostic::new(message), Some(Span::new(at, at + 1))));
        }
    }
    Ok(())
}

enum ParseFailure {
    Syntax,
    TooBig,
    Tag,
    NotFinite,
    BadKey(Place, String),
}

impl ParseFailure {
    fn explain(self, document: &Document, error: &serde_yaml::Error) -> Diagnostic {
        let span = offset(document, error).map(|start| document.word_at(start));
        let diagnostic = match self {
            Self::BadKey(place, message) => return place.error(message),
            Self::TooBig => Diagnostic::new("this file holds too many values once its aliases are expanded")
                .help(format!("the most is {MOST_NODES} values and {} MB of text", MOST_TEXT >> 20)),
            Self::Tag => {
                Diagnostic::new("YAML reads a leading `!` as a tag").help("write `not`, or put the text in quotes")
            }
            Self::NotFinite => Diagnostic::new("a number must be finite"),
            Self::Syntax if error.to_string().starts_with("recursion limit") => {
                Diagnostic::new("lists and keys can nest at most 128 deep")
            }
            Self::Syntax => {
                let whole = error.to_string();
                let cause = whole.split(" at line ").next().unwrap_or(&whole);
                let line = error.location().and_then(|at| document.text.lines().nth(at.line() - 1)).unwrap_or("");
                Diagnostic::new(format!("this is not valid YAML: {cause}")).maybe_help(syntax_help(&whole, line))
            }
        };
        document.mark(diagnostic, span)
    }
}

fn syntax_help(cause: &str, line: &str) -> Option<String> {
    let help = if line.trim_start_matches(' ').starts_with('\t') {
        "indent with spaces, not tabs"
    } else if cause.contains("flow") && line.contains("${") {
        "inside `{...}` or `[...]`, put text that holds `${...}` in quotes"
    } else if cause.contains("mapping values") {
        "check the indentation, and put text that holds `: ` in quotes"
    } else if cause.contains("alias") || cause.contains("anchor") {
        "put text that starts with `*` or `&` in quotes"
    } else {
        return None;
    };
    Some(help.to_owned())
}

struct TreeBuilder<'a> {
    document: &'a Arc<Document>,
    stop_at: Option<usize>,
    nodes: Cell<usize>,
    text: Cell<usize>,
    failure: Cell<Option<ParseFailure>>,
}

impl<'a> TreeBuilder<'a> {
    fn new(document: &'a Arc<Document>, stop_at: Option<usize>) -> Self {
        Self { document, stop_at, nodes: Cell::new(0), text: Cell::new(0), failure: Cell::new(None) }
    }

    fn run(&self) -> Result<Node, serde_yaml::Error> {
        self.deserialize(serde_yaml::Deserializer::from_str(&self.document.text))
    }

    fn refuse<E: de::Error>(&self, failure: ParseFailure) -> E {
        self.failure.set(Some(failure));
        E::custom("refused")
    }

    fn enter<E: de::Error>(&self) -> Result<Place, E> {
        let ordinal = self.nodes.replace(self.nodes.get() + 1);
        if self.stop_at == Some(ordinal) {
            return Err(E::custom("found"));
        }
        if ordinal >= MOST_NODES || self.text.get() > MOST_TEXT {
            return Err(self.refuse(ParseFailure::TooBig));
        }
        Ok(Place { document: self.document.clone(), ordinal })
    }

    fn scalar<E: de::Error>(&self, value: Value) -> Result<Node, E> {
        Ok(Node { place: self.enter()?, content: Content::Scalar(value) })
    }
}

impl<'de> DeserializeSeed<'de> for &TreeBuilder<'_> {
    type Value = Node;

    fn deserialize<D: de::Deserializer<'de>>(self, input: D) -> Result<Node, D::Error> {
        input.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &TreeBuilder<'_> {
    type Value = Node;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a value of ordinary size")
    }

    fn visit_unit<E: de::Error>(self) -> Result<Node, E> {
        self.scalar(Value::Null)
    }

    fn visit_none<E: de::Error>(self) -> Result<Node, E> {
        self.scalar(Value::Null)
    }

    fn visit_bool<E: de::Error>(self, flag: bool) -> Result<Node, E> {
        self.scalar(Value::Bool(flag))
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Node, E> {
        self.scalar(Value::Int(number))
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Node, E> {
        self.scalar(number.into())
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Node, E> {
        if number.is_finite() { self.scalar(Value::Float(number)) } else { Err(self.refuse(ParseFailure::NotFinite)) }
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Node, E> {
        self.text.set(self.text.get() + text.len());
        self.scalar(Value::text(text))
    }

    fn visit_enum<A: EnumAccess<'de>>(self, _: A) -> Result<Node, A::Error> {
        Err(self.refuse(ParseFailure::Tag))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut input: A) -> Result<Node, A::Error> {
        let place = self.enter()?;
        let mut items = Vec::new();
        while let Some(item) = input.next_element_seed(self)? {
            items.push(item);
        }
        Ok(Node { place, content: Content::List(items.into()) })
    }

    fn visit_map<A: MapAccess<'de>>(self, mut input: A) -> Result<Node, A::Error> {
        let place = self.enter()?;
        let (mut written, mut merged) = (Vec::new(), Vec::new());
        let mut names = FxHashSet::<SmolStr>::default();
        while let Some((key, value)) = input.next_entry_seed(self, self)? {
            let bad_key = |message: String| self.refuse(ParseFailure::BadKey(key.place.clone(), message));
            let name = match &key.content {
                Content::Scalar(name) => SmolStr::from(name.to_string()),
                _ => return Err(bad_key("a key must be text; if this is a value, put it in quotes".into())),
            };
            if name == "<<" {
                merged.extend(entries_to_merge(&value).ok_or_else(|| bad_key("`<<` merges only maps".into()))?);
            } else if names.insert(name.clone()) {
                written.push((At { place: key.place, value: name }, value));
            } else {
                return Err(bad_key(format!("`{name}` is written twice here")));
            }
        }
        // A key that is written here, or in an earlier map, wins over one that is merged.
        merged.retain(|(name, _)| names.insert(name.value.clone()));
        merged.append(&mut written);
        Ok(Node { place, content: Content::Map(merged.into()) })
    }
}

fn entries_to_merge(node: &Node) -> Option<Vec<(At<SmolStr>, Node)>> {
    match &node.content {
        Content::Map(entries) => Some(entries.to_vec()),
        Content::List(maps) => Some(maps.iter().map(entries_to_merge).collect::<Option<Vec<_>>>()?.concat()),
        Content::Scalar(_) => None,
    }
}
