//! Reads a flat Mermaid state diagram.

use std::borrow::Cow;

use super::drawing::{Drawing, DrawnEdge, DrawnNode};
use super::{Automaton, Source};
use crate::lang::Result;

/// Stands for the start before an arrow, and for the end after one.
const TERMINAL: &str = "[*]";

pub(super) fn read(source: &Source) -> Result<Automaton> {
    let mut lines = source.text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("%%"));
    let header = lines.next().unwrap_or(source.end());
    if !matches!(header, "stateDiagram" | "stateDiagram-v2") {
        return Err(source.error(header, "this is not a Mermaid state diagram").help("start with `stateDiagram-v2`"));
    }
    let (mut drawing, mut mark) = (Drawing::default(), None);
    for line in lines.filter(|line| !line.starts_with("direction ")) {
        let mut node = |id| {
            let id = str::trim(id);
            if id != TERMINAL && (id.is_empty() || !id.chars().all(|c| c.is_alphanumeric() || "_.".contains(c))) {
                let help = "mqrig reads `state \"name\" as id`, `id: name`, `[*] --> id` and `id --> id: label`";
                return Err(source.error(line, "this is not a state or a transition").help(help));
            }
            Ok(drawing.node(id.into(), DrawnNode::default()))
        };
        let named = line.strip_prefix("state \"").and_then(|rest| rest.rsplit_once("\" as "));
        let (head, text) = named.map(|(name, id)| (id, name)).or(line.split_once(':')).unwrap_or((line, ""));
        if text.starts_with("::") {
            return Err(source
                .error(text, "mqrig does not read Mermaid's styles")
                .help("remove the `:::` and its class"));
        }
        match head.split_once("-->") {
            Some((_, to)) if to.trim() == TERMINAL => {}
            Some((from, to)) => {
                let edge = DrawnEdge { from: node(from)?, to: node(to)?, label: unescaped(text), place: line };
                if from.trim() != TERMINAL {
                    drawing.edges.push(edge);
                } else if mark.replace(edge).is_some() {
                    return Err(source.error(line, "a machine has one start"));
                }
            }
            None => {
                let number = node(head)?;
                drawing.nodes[number].label = unescaped(text);
            }
        }
    }
    let unstarted = || source.error(source.end(), "no state is the start").help("add `[*] --> STATE`");
    drawing.machine(source, &mark.ok_or_else(unstarted)?)
}

/// With a character for each entity code, such as `#59;`.
fn unescaped(text: &str) -> Cow<'_, str> {
    let mut pieces = text.trim().split('#');
    let mut plain = Cow::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        let coded = piece.split_once(';').and_then(|(code, rest)| Some((char::from_u32(code.parse().ok()?)?, rest)));
        let (first, rest) = coded.unwrap_or(('#', piece));
        plain.to_mut().push(first);
        plain.to_mut().push_str(rest);
    }
    plain
}
