//! A change to one node, worked out as a change to the file's text that leaves the rest as it was written.

use smol_str::SmolStr;

use super::{Content, Node, Place, offset_in_spelling, parse};
use crate::lang::{Span, Value};

/// A change to one node of a YAML file.
#[derive(Clone, Debug)]
pub(crate) struct Edit {
    place: Place,
    /// From `place` down to the node that changes.
    path: Vec<PathStep>,
    kind: EditKind,
}

/// One step of a path from a node down to another.
#[derive(Clone, Debug)]
pub(crate) enum PathStep {
    Key(SmolStr),
    /// Of a list, or of one item that stands for a list.
    Item(usize),
}

#[derive(Clone, Debug)]
enum EditKind {
    /// A part of the scalar that reads `old`.
    Within {
        old: SmolStr,
        span: Span,
        new: String,
    },
    Scalar(String),
    /// A value in a map, or in a list an item that becomes `{name: new}`.
    Named {
        name: SmolStr,
        new: String,
    },
    Remove,
}

/// An edit, in bytes of a file.
pub(crate) struct Patch<'e> {
    pub(crate) file: &'e str,
    pub(crate) source: &'e str,
    pub(crate) span: Span,
    pub(crate) replacement: String,
}

impl Edit {
    pub(crate) fn within(place: &Place, old: &SmolStr, span: Span, new: String) -> Self {
        Self { place: place.clone(), path: Vec::new(), kind: EditKind::Within { old: old.clone(), span, new } }
    }

    pub(crate) fn named(place: &Place, name: &SmolStr, new: String) -> Self {
        Self { place: place.clone(), path: Vec::new(), kind: EditKind::Named { name: name.clone(), new } }
    }

    pub(crate) fn replacing(place: &Place, path: Vec<PathStep>, new: String) -> Self {
        Self { place: place.clone(), path, kind: EditKind::Scalar(new) }
    }

    pub(crate) fn removing(place: &Place, path: Vec<PathStep>) -> Self {
        Self { place: place.clone(), path, kind: EditKind::Remove }
    }

    pub(crate) fn file(&self) -> &str {
        self.place.file()
    }

    /// Its file's name and text.
    pub(crate) fn source(&self) -> (&str, &str) {
        (self.place.file(), self.place.source())
    }

    /// Slow, as it reads the file again.
    pub(crate) fn patch(&self) -> Option<Patch<'_>> {
        let source = &self.place.document.text;
        let (span, replacement) = match &self.kind {
            EditKind::Within { old, span, new } => self.substitute(old, *span, new)?,
            EditKind::Scalar(new) => (extent(&self.find()?.0)?, spelling(new)),
            EditKind::Named { name, new } => {
                let span = extent(&self.find()?.0)?;
                let has_key = source[..span.start].trim_end().ends_with(&format!("{name}:"));
                (span, if has_key { spelling(new) } else { format!("{{{name}: {}}}", spelling(new)) })
            }
            EditKind::Remove => {
                let (node, start) = self.find()?;
                (with_separator(source, Span::new(start.offset()?, extent(&node)?.end)), String::new())
            }
        };
        source.get(span.start..span.end)?;
        Some(Patch { file: self.file(), source, span, replacement })
    }

    fn substitute(&self, old: &str, span: Span, new: &str) -> Option<(Span, String)> {
        let start = self.place.offset()?;
        let written = &self.place.document.text[start..];
        let whole = format!("{}{new}{}", &old[..span.start], &old[span.end..]);
        let new = match written.chars().next()? {
            '\'' => new.replace('\'', "''"),
            '"' => new.replace('\\', "\\\\").replace('"', "\\\""),
            '|' | '>' => new.into(),
            _ if !written.starts_with(old.split_whitespace().next()?) || whole.starts_with(['"', '\'', '[']) => {
                return Some((extent(&self.find()?.0)?, spelling(&whole)));
            }
            _ if span.of(old) == old => return Some((extent(&self.find()?.0)?, new.into())),
            _ => new.into(),
        };
        let (at, last) = old[..span.end].trim_end().char_indices().last()?;
        let find = |offset| start + offset_in_spelling(written, old, offset);
        Some((Span::new(find(span.start), find(at) + last.len_utf8()), new))
    }

    /// The node, and where its entry starts: at its key, if it has one.
    fn find(&self) -> Option<(Node, Place)> {
        let mut node = at_position(&parse::tree(&self.place.document).ok()?, self.place.ordinal)?.clone();
        let mut start = node.place.clone();
        for step in &self.path {
            (start, node) = match (step, &node.content) {
                (PathStep::Key(key), Content::Map(entries)) => entries
                    .iter()
                    .find(|(name, _)| name.value == *key)
                    .map(|(key, node)| (key.place.clone(), node.clone()))?,
                (PathStep::Item(at), Content::List(items)) => (items.get(*at)?.place.clone(), items[*at].clone()),
                (PathStep::Item(0), _) => continue,
                _ => return None,
            };
        }
        Some((node, start))
    }
}

impl Patch<'_> {
    /// In unified form, which `patch` can apply.
    pub(crate) fn diff(&self) -> String {
        let applied = self.applied();
        let diff = similar::TextDiff::from_lines(self.source, &applied);
        diff.unified_diff().context_radius(1).header(self.file, self.file).to_string()
    }

    fn applied(&self) -> String {
        self.span.replace(self.source, &self.replacement)
    }

    /// The line and column of a byte, from 1.
    pub(crate) fn position(&self, offset: usize) -> (usize, usize) {
        let before = &self.source[..offset];
        (before.matches('\n').count() + 1, before.rsplit('\n').next().unwrap_or("").chars().count() + 1)
    }
}

fn at_position(node: &Node, ordinal: usize) -> Option<&Node> {
    match &node.content {
        _ if node.place.ordinal == ordinal => Some(node),
        Content::Scalar(_) => None,
        Content::List(items) => items.iter().find_map(|item| at_position(item, ordinal)),
        Content::Map(entries) => entries.iter().find_map(|(_, value)| at_position(value, ordinal)),
    }
}

/// Text as a scalar that reads back the same in any context.
fn spelling(text: &str) -> String {
    let is_plain = text.starts_with(|c: char| c.is_alphanumeric() || c == '(')
        && !text.contains([',', '[', ']', '{', '}', '#', ':', '\n'])
        && !text.eq_ignore_ascii_case("null");
    if is_plain { text.into() } else { serde_json::Value::from(text).to_string() }
}

/// The bytes that spell a node.
fn extent(node: &Node) -> Option<Span> {
    let start = node.place.offset()?;
    let source = &node.place.document.text;
    let written = &source[start..];
    let last = match &node.content {
        Content::Scalar(value) => return Some(Span::new(start, start + scalar_length(written, value)?)),
        Content::List(items) => items.last(),
        Content::Map(entries) => entries.last().map(|(_, value)| value),
    };
    // What an alias stands for is written somewhere else.
    let end = last.map_or(Some(start), |last| Some(extent(last)?.end)).filter(|end| *end >= start)?;
    let closer = if written.starts_with(['{', '[']) { source[end..].find(['}', ']'])? + 1 } else { 0 };
    Some(Span::new(start, end + closer))
}

fn scalar_length(written: &str, value: &Value) -> Option<usize> {
    let mut bytes = written.bytes().enumerate().peekable();
    let Some((_, quote @ (b'"' | b'\''))) = bytes.next() else {
        return Some(match value {
            Value::Text(text) => offset_in_spelling(written, text, text.len()),
            _ => written.find(|c: char| c.is_whitespace() || ",]}".contains(c)).unwrap_or(written.len()),
        });
    };
    loop {
        match bytes.next()? {
            (_, b'\\') if quote == b'"' => _ = bytes.next(),
            (_, b'\'') if quote == b'\'' && bytes.next_if(|(_, next)| *next == b'\'').is_some() => {}
            (at, byte) if byte == quote => return Some(at + 1),
            _ => {}
        }
    }
}

/// Widens an entry to what must go with it: its own lines, or a comma.
fn with_separator(source: &str, entry: Span) -> Span {
    let (before, after) = (&source[..entry.start], &source[entry.end..]);
    let line_start = before.rfind('\n').map_or(0, |at| at + 1);
    let line_end = after.find('\n').map_or(source.len(), |at| entry.end + at + 1);
    let next = |rest: &str| source.len() - rest.trim_start().len();
    let lead = before[line_start..].trim();
    let is_key = !source[entry.start..].starts_with('{');
    if let Some(rest) = after.trim_start().strip_prefix(',') {
        return Span::new(entry.start, next(rest));
    }
    if after.trim_start().starts_with(['}', ']'])
        && let Some(earlier) = before.trim_end().strip_suffix(',')
    {
        return Span::new(earlier.len(), entry.end);
    }
    let following = next(&source[line_end..]);
    let column = following - source[..following].rfind('\n').map_or(0, |at| at + 1);
    match lead {
        "-" if is_key && following < source.len() && column == entry.start - line_start => {
            Span::new(entry.start, following)
        }
        "" | "-" => Span::new(line_start, line_end),
        _ => entry,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn without(source: &str, path: &[&str]) -> String {
        let root = Node::parse("a.yaml", source.into()).unwrap();
        let steps = path.iter().map(|step| step.parse().map_or_else(|_| PathStep::Key((*step).into()), PathStep::Item));
        Edit::removing(&root.place, steps.collect()).patch().unwrap().applied()
    }

    #[test]
    fn a_removed_entry_takes_its_lines_or_its_comma() {
        assert_eq!(without("a:\n  b: [1, {c: 2}]  # why\n  d: 3\n", &["a", "b"]), "a:\n  d: 3\n");
        assert_eq!(without("a: {b: 'it''s', d: 3}\n", &["a", "b"]), "a: {d: 3}\n");
        assert_eq!(without("a: {b: 1, d: \"é\\\"\"}\n", &["a", "d"]), "a: {b: 1}\n");
        assert_eq!(without("a: {b: 1}\n", &["a", "b"]), "a: {}\n");
        assert_eq!(without("- b: 1\n  d: 3\n", &["0", "b"]), "- d: 3\n");
        assert_eq!(without("- b: 1\n  d: 3\n- e: 4\n", &["0"]), "- e: 4\n");
        assert_eq!(without("a:\r\n  b: 1\r\nd: 3\r\n", &["a", "0"]), "d: 3\r\n");
    }

    #[test]
    fn a_part_of_a_string_is_replaced_however_the_string_is_spelt() {
        for (source, expected) in [
            ("if: a and b # c\n", "if: a == \"x\" b # c\n"),
            ("if: \"a and b\"\n", "if: \"a == \\\"x\\\" b\"\n"),
            ("if: >-\n  a and\n  b\n", "if: >-\n  a == \"x\"\n  b\n"),
        ] {
            let root = Node::parse("a.yaml", source.into()).unwrap();
            let node = root.get("if").unwrap();
            let edit = Edit::within(&node.place, &node.text().unwrap(), Span::new(2, 5), "== \"x\"".into());
            assert_eq!(edit.patch().unwrap().applied(), expected);
        }
    }
}
