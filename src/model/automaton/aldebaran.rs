//! Reads an Aldebaran `.aut` file: `des (start, transitions, states)`, then one `(from, label, to)` a line.

use super::builder::AutomatonBuilder;
use super::{Automaton, EdgeLabel, Source};
use crate::lang::{Result, counted};

const MOST_STATES: usize = 1_000_000;

pub(super) fn read(source: &Source) -> Result<Automaton> {
    let mut lines = source.text.lines().map(str::trim).filter(|line| !line.is_empty());
    let header = lines.next().unwrap_or_default();
    let [start, transitions, states] = header.strip_prefix("des").and_then(triple).ok_or_else(|| {
        source.error(header, "this is not an Aldebaran header").help("write `des (start, transitions, states)`")
    })?;
    let number = |text: &str| text.parse::<usize>().map_err(|_| source.error(text, "expected a whole number"));
    let count = number(states)?;
    if count > MOST_STATES {
        return Err(source.error(states, format!("a machine can have at most {MOST_STATES} states")));
    }
    let state = |text: &str| match number(text)? {
        state if state < count => Ok(state),
        state => Err(source
            .error(text, format!("there is no state {state}"))
            .help(format!("the header declares {}, numbered from 0", counted(count, "state")))),
    };
    let (start, declared) = (state(start)?, number(transitions)?);
    let mut builder = AutomatonBuilder::default();
    for state in 0..count {
        builder.state(&state.to_string());
    }
    let mut found = 0;
    for line in lines {
        let malformed = || source.error(line, "this is not a transition").help("write `(from, \"?label\", to)`");
        let [from, label, to] = triple(line).ok_or_else(malformed)?;
        let text = match label.strip_prefix('"') {
            Some(rest) => rest.strip_suffix('"').ok_or_else(|| source.error(label, "this quote is never closed"))?,
            None => label,
        };
        if text.trim().is_empty() {
            return Err(source.error(label, "this label is empty").help("write `tau` for an internal step"));
        }
        // CADP writes an internal step as `i`.
        builder.edge(state(from)?, EdgeLabel::marked(if text == "i" { "tau" } else { text }), state(to)?);
        found += 1;
    }
    if found != declared {
        let message = format!("the header declares {}, and the file has {found}", counted(declared, "transition"));
        return Err(source.error(transitions, message).help("if the file was not cut short, correct the header"));
    }
    Ok(builder.finish(&source.file, start))
}

/// The middle part may hold commas.
fn triple(text: &str) -> Option<[&str; 3]> {
    let (first, rest) = text.trim().strip_prefix('(')?.strip_suffix(')')?.split_once(',')?;
    let (middle, last) = rest.rsplit_once(',')?;
    Some([first, middle, last].map(str::trim))
}
