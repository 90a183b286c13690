//! Reads a Mealy machine in Graphviz DOT, as AALpy and LearnLib write it.

use std::borrow::Cow;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::builder::{AutomatonBuilder, action};
use super::{Automaton, Source};
use crate::lang::{Diagnostic, Result};

/// Each token is the slice of the file that spells it, with its quotes. The end of the file is an empty one.
struct DotParser<'s> {
    source: &'s Source,
    /// Last first.
    tokens: Vec<&'s str>,
    /// By id, with its label.
    nodes: IndexMap<Cow<'s, str>, Option<Cow<'s, str>>, FxBuildHasher>,
    /// The two ends, the arrow between them, and the label.
    edges: Vec<(usize, usize, &'s str, Option<&'s str>)>,
}

pub(super) fn read(source: &Source) -> Result<Automaton> {
    let mut tokens = tokens(source)?;
    tokens.reverse();
    let mut parser = DotParser { source, tokens, nodes: IndexMap::default(), edges: Vec::new() };
    parser.graph()?;
    parser.machine()
}

fn tokens(source: &Source) -> Result<Vec<&str>> {
    let is_plain = |c: char| c.is_alphanumeric() || matches!(c, '_' | '.');
    let (mut tokens, mut rest) = (Vec::new(), source.text.trim_start());
    while let Some(first) = rest.chars().next() {
        let open = |what| source.error(&rest[..1], format!("this {what} is never closed"));
        let length = match first {
            _ if rest.starts_with("//") || first == '#' => rest.find('\n').unwrap_or(rest.len()),
            _ if rest.starts_with("/*") => rest[2..].find("*/").ok_or_else(|| open("comment"))? + 4,
            _ if rest.starts_with("->") || rest.starts_with("--") => 2,
            '"' => {
                let mut is_escaped = true;
                let closes = |c| {
                    let was_escaped = is_escaped;
                    is_escaped = c == '\\' && !was_escaped;
                    c == '"' && !was_escaped
                };
                rest.find(closes).ok_or_else(|| open("quote"))? + 1
            }
            '<' => {
                let mut depth = 0;
                let closes = |c| {
                    depth += i64::from(c == '<') - i64::from(c == '>');
                    depth == 0
                };
                rest.find(closes).ok_or_else(|| open("`<`"))? + 1
            }
            '-' => rest[1..].find(|c| !is_plain(c)).map_or(rest.len(), |at| at + 1),
            _ => rest.find(|c| !is_plain(c)).unwrap_or(rest.len()).max(first.len_utf8()),
        };
        if !["//", "/*", "#"].iter().any(|comment| rest.starts_with(comment)) {
            tokens.push(&rest[..length]);
        }
        rest = rest[length..].trim_start();
    }
    Ok(tokens)
}

fn unquoted(token: &str) -> Cow<'_, str> {
    let inner = token.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(token);
    if !inner.contains('\\') {
        return inner.into();
    }
    let pieces = inner.split("\\\\").map(|piece| piece.replace("\\\"", "\"").replace("\\\n", ""));
    pieces.collect::<Vec<_>>().join("\\").into()
}

/// The inputs and the output in `in / out`, or in the HTML label `<in | in<br/>out>`.
fn halves(token: &str) -> Option<(Vec<String>, String)> {
    let Some(html) = token.strip_prefix('<').and_then(|rest| rest.strip_suffix('>')) else {
        let text = unquoted(token);
        return text.split_once('/').map(|(input, output)| (vec![input.trim().into()], output.trim().into()));
    };
    let plain = |text: &str| {
        text.trim().replace("&lt;", "<").replace("&gt;", ">").replace("&quot;", "\"").replace("&amp;", "&")
    };
    let (inputs, output) = match html.split_once("<br") {
        Some((inputs, rest)) => (inputs, rest.split_once('>')?.1),
        None if html.contains('<') => return None,
        None => html.split_once('/')?,
    };
    Some((inputs.split(" | ").map(plain).collect(), plain(output)))
}

impl<'s> DotParser<'s> {
    fn peek(&self) -> &'s str {
        self.tokens.last().copied().unwrap_or(self.source.end())
    }

    fn eat(&mut self, wanted: &str) -> bool {
        self.tokens.pop_if(|token| token.eq_ignore_ascii_case(wanted)).is_some()
    }

    fn expected(&self, wanted: &str) -> Diagnostic {
        let found = match self.peek() {
            "" => "the end of the file".into(),
            token => format!("`{}`", crate::lang::shorten(token, 40)),
        };
        self.source.error(self.peek(), format!("expected {wanted}, found {found}"))
    }

    fn name(&mut self, wanted: &str) -> Result<&'s str> {
        let is_name = |token: &mut &str| {
            !matches!(*token, "->" | "--") && token.starts_with(|c: char| c.is_alphanumeric() || "_.-\"<".contains(c))
        };
        self.tokens.pop_if(is_name).ok_or_else(|| self.expected(wanted))
    }

    fn graph(&mut self) -> Result<()> {
        self.eat("strict");
        if !self.eat("digraph") {
            return Err(self.expected("`digraph`"));
        }
        self.name("").ok();
        if !self.eat("{") {
            return Err(self.expected("`{`"));
        }
        let mut depth = 1;
        while depth > 0 {
            if self.eat("}") {
                depth -= 1;
            } else if self.eat("{") {
                depth += 1;
            } else if self.eat("subgraph") {
                self.name("").ok();
            } else if self.eat("node") || self.eat("edge") || self.eat("graph") {
                self.label()?;
            } else if !self.eat(";") {
                self.statement()?;
            }
        }
        if self.tokens.is_empty() { Ok(()) } else { Err(self.expected("nothing after the graph")) }
    }

    fn statement(&mut self) -> Result<()> {
        let first = self.name("a state or `}`")?;
        if self.eat("=") {
            self.name("a value")?;
            return Ok(());
        }
        let (mut from, mut hops) = (self.node(first)?, Vec::new());
        while let Some(arrow) = self.tokens.pop_if(|token| *token == "->") {
            let to = self.name("a state").and_then(|name| self.node(name))?;
            hops.push((std::mem::replace(&mut from, to), to, arrow));
        }
        let label = self.label()?;
        if hops.is_empty() && label.is_some() {
            self.nodes[from] = label.map(unquoted);
        }
        self.edges.extend(hops.into_iter().map(|(from, to, arrow)| (from, to, arrow, label)));
        Ok(())
    }

    fn node(&mut self, id: &'s str) -> Result<usize> {
        while self.eat(":") {
            self.name("a port")?;
        }
        let entry = self.nodes.entry(unquoted(id));
        let number = entry.index();
        entry.or_default();
        Ok(number)
    }

    /// Reads any attributes, of which only the label matters.
    fn label(&mut self) -> Result<Option<&'s str>> {
        let mut label = None;
        while self.eat("[") {
            while !self.eat("]") {
                let key = self.name("an attribute or `]`")?;
                if !self.eat("=") {
                    return Err(self.expected("`=`").help("put a label in quotes: `label=\"input/output\"`"));
                }
                let value = self.name("a value")?;
                label = if unquoted(key) == "label" { Some(value) } else { label };
                let _ = self.eat(",") || self.eat(";");
            }
        }
        Ok(label)
    }

    fn machine(self) -> Result<Automaton> {
        let Self { source, nodes, edges, .. } = self;
        let targets: FxHashSet<usize> = edges.iter().map(|(_, to, ..)| *to).collect();
        let is_blank = |label: &Option<&str>| label.is_none_or(|label| unquoted(label).trim().is_empty());
        let (marks, edges): (Vec<_>, Vec<_>) = edges.into_iter().partition(|(from, _, _, label)| {
            nodes.keys()[*from].starts_with("__start") || is_blank(label) && !targets.contains(from)
        });
        let (marker, start) = match marks[..] {
            [(marker, start, ..)] if marker != start && !targets.contains(&marker) => (marker, start),
            [_, (_, _, arrow, _), ..] | [(_, _, arrow, _)] => {
                let help = "keep one edge from `__start0`, and label every other `input/output`";
                return Err(source.error(arrow, "a machine has one start").help(help));
            }
            [] => return Err(source.error(source.end(), "no state is the start").help("add `__start0 -> STATE`")),
        };
        let labels: Vec<&Cow<str>> =
            nodes.iter().map(|(id, label)| label.as_ref().filter(|label| !label.is_empty()).unwrap_or(id)).collect();
        let are_distinct = labels.iter().collect::<FxHashSet<_>>().len() == labels.len();
        let names = if are_distinct { labels } else { nodes.keys().collect() };
        let mut builder = AutomatonBuilder::default();
        for node in (0..names.len()).filter(|node| *node != marker) {
            builder.state(names[node]);
        }
        for (from, to, arrow, label) in edges {
            let (from, to) = (builder.state(names[from]), builder.state(names[to]));
            let unlabelled = || {
                let error = source.error(label.unwrap_or(arrow), "this edge does not say its input and output");
                error.help("label it `input/output`, or one of `?input`, `!output` and `tau`")
            };
            let token = label.ok_or_else(unlabelled)?;
            match halves(token) {
                Some((inputs, _)) if inputs.iter().any(String::is_empty) => return Err(unlabelled()),
                Some((inputs, output)) => {
                    let output = Some(output.as_str()).filter(|output| !output.is_empty());
                    for input in &inputs {
                        builder.edge(from, (Some(input), output), to);
                    }
                }
                None => builder.edge(from, action(&unquoted(token)).ok_or_else(unlabelled)?, to),
            }
        }
        let start = builder.state(names[start]);
        Ok(builder.finish(&source.file, start))
    }
}
