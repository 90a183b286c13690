//! Reads a machine in Graphviz DOT, as AALpy and LearnLib write it.

use std::borrow::Cow;

use rustc_hash::FxHashSet;

use super::drawing::{Drawing, DrawnEdge, DrawnNode};
use super::{Automaton, Source};
use crate::lang::{Diagnostic, Result};

/// Each token is the slice of the file that spells it, with its quotes. The end of the file is an empty one.
struct DotParser<'s> {
    source: &'s Source,
    /// Last first.
    tokens: Vec<&'s str>,
    drawing: Drawing<'s>,
    /// Whether `node [...]` has made new nodes accepting.
    are_accepting: bool,
}

/// The attributes that matter.
#[derive(Default)]
struct DotAttributes<'s> {
    label: Option<&'s str>,
    is_accepting: Option<bool>,
}

pub(super) fn read(source: &Source) -> Result<Automaton> {
    let mut tokens = tokens(source)?;
    tokens.reverse();
    let mut parser = DotParser { source, tokens, drawing: Drawing::default(), are_accepting: false };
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

/// The text of a label. The HTML label `<a | b<br/>out>` stands for two: `a / out` and `b / out`.
fn texts(token: &str) -> Vec<Cow<'_, str>> {
    let Some(html) = token.strip_prefix('<').and_then(|rest| rest.strip_suffix('>')) else {
        return vec![unquoted(token)];
    };
    let plain = |text: &str| {
        text.trim().replace("&lt;", "<").replace("&gt;", ">").replace("&quot;", "\"").replace("&amp;", "&")
    };
    let halves = match html.split_once("<br") {
        Some((inputs, rest)) => rest.split_once('>').map(|(_, output)| (inputs, output)),
        None if html.contains('<') => return vec!["".into()],
        None => html.split_once('/'),
    };
    let Some((inputs, output)) = halves else { return vec![plain(html).into()] };
    inputs.split(" | ").map(|input| format!("{} / {}", plain(input), plain(output)).into()).collect()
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
        // What holds again as each open brace closes.
        let mut outer = vec![false];
        while let Some(&were_accepting) = outer.last() {
            if self.eat("}") {
                self.are_accepting = were_accepting;
                outer.pop();
            } else if self.eat("{") {
                outer.push(self.are_accepting);
            } else if self.eat("subgraph") {
                self.name("").ok();
            } else if self.eat("node") {
                self.are_accepting = self.attributes()?.is_accepting.unwrap_or(self.are_accepting);
            } else if self.eat("edge") || self.eat("graph") {
                self.attributes()?;
            } else if !self.eat(";") && !self.eat(",") {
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
        let DotAttributes { label, is_accepting } = self.attributes()?;
        let labels = label.map_or(vec!["".into()], texts);
        if hops.is_empty() {
            let node = &mut self.drawing.nodes[from];
            node.is_accepting = is_accepting.unwrap_or(node.is_accepting);
            if label.is_some() {
                node.label = labels[0].clone();
            }
        }
        for (from, to, arrow) in hops {
            for text in &labels {
                self.drawing.edges.push(DrawnEdge { from, to, label: text.clone(), place: label.unwrap_or(arrow) });
            }
        }
        Ok(())
    }

    fn node(&mut self, id: &'s str) -> Result<usize> {
        while self.eat(":") {
            self.name("a port")?;
        }
        Ok(self.drawing.node(unquoted(id), DrawnNode { is_accepting: self.are_accepting, ..DrawnNode::default() }))
    }

    fn attributes(&mut self) -> Result<DotAttributes<'s>> {
        let mut attributes = DotAttributes::default();
        while self.eat("[") {
            while !self.eat("]") {
                let key = self.name("an attribute or `]`")?;
                if !self.eat("=") {
                    return Err(self.expected("`=`").help("put a label in quotes: `label=\"input/output\"`"));
                }
                let value = self.name("a value")?;
                match (&*unquoted(key), &*unquoted(value)) {
                    ("label", _) => attributes.label = Some(value),
                    ("shape", "doublecircle") | ("peripheries", "2") => attributes.is_accepting = Some(true),
                    ("shape", _) => attributes.is_accepting = attributes.is_accepting.or(Some(false)),
                    _ => {}
                }
                let _ = self.eat(",") || self.eat(";");
            }
        }
        Ok(attributes)
    }

    fn machine(self) -> Result<Automaton> {
        let Self { source, mut drawing, .. } = self;
        let targets: FxHashSet<usize> = drawing.edges.iter().map(|edge| edge.to).collect();
        let is_mark = |edge: &mut DrawnEdge| {
            drawing.nodes.keys()[edge.from].starts_with("__start")
                || edge.label.trim().is_empty() && !targets.contains(&edge.from)
        };
        let marks: Vec<DrawnEdge> = drawing.edges.extract_if(.., is_mark).collect();
        let leaves = |node: usize| drawing.edges.iter().any(|edge| edge.from == node);
        match &marks[..] {
            [mark] if !targets.contains(&mark.from) && !leaves(mark.from) => drawing.machine(source, mark),
            [_, mark, ..] | [mark] => {
                let help = "keep one edge from `__start0`, and label every other `input/output`";
                Err(source.error(mark.place, "a machine has one start").help(help))
            }
            [] => Err(source.error(source.end(), "no state is the start").help("add `__start0 -> STATE`")),
        }
    }
}
