//! The label on a transition, as diagrams spell it.

use std::fmt;

/// What a label says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum EdgeLabel<'l> {
    Internal,
    Input(&'l str),
    Output(&'l str),
    Exchange(&'l str, &'l str),
    /// An action that is not said to be an input or an output.
    Plain(&'l str),
}

/// Splits at the first `separator` that is outside any brackets.
pub(super) fn split_outside<'t>(text: &'t str, separator: &str) -> Option<(&'t str, &'t str)> {
    let mut depth = 0_usize;
    for (at, c) in text.char_indices() {
        if depth == 0 && text[at..].starts_with(separator) {
            return Some((text[..at].trim(), text[at + separator.len()..].trim()));
        }
        match c {
            '[' | '(' => depth += 1,
            ']' | ')' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    None
}

impl<'l> EdgeLabel<'l> {
    /// From an input and an output, either of which may be empty.
    pub(crate) fn of(input: &'l str, output: &'l str) -> Self {
        match (input, output) {
            ("", "") => Self::Internal,
            (_, "") => Self::Input(input),
            ("", _) => Self::Output(output),
            _ => Self::Exchange(input, output),
        }
    }

    /// `?a`, `a?`, `!x`, `x!`, `tau`, or a plain name.
    pub(super) fn marked(text: &'l str) -> Self {
        let text = text.trim();
        let (mark, name) = match (text.strip_prefix(['?', '!']), text.strip_suffix(['?', '!'])) {
            (Some(name), _) => (&text[..1], name.trim()),
            (None, Some(name)) => (&text[name.len()..], name.trim()),
            (None, None) => ("", text),
        };
        match (mark, name) {
            ("", "tau" | "τ") => Self::Internal,
            ("", _) | (_, "") => Self::Plain(text),
            ("?", _) => Self::Input(name),
            _ => Self::Output(name),
        }
    }

    /// `input / output` with its spaces, so that a side may hold a topic.
    pub(crate) fn spaced(text: &'l str) -> Option<Self> {
        let text = text.trim();
        if let Some(output) = text.strip_prefix("/ ") {
            return Some(Self::of("", output.trim()));
        }
        let (input, output) = split_outside(text, " / ").or_else(|| Some((text.strip_suffix(" /")?.trim(), "")))?;
        Some(Self::of(input, output))
    }

    /// Any of the spellings.
    pub(super) fn read(text: &'l str) -> Self {
        match (Self::spaced(text), split_outside(text, "/")) {
            (Some(label), _) => label,
            (None, Some((input, output))) if !input.is_empty() => Self::of(input, output),
            _ => Self::marked(text),
        }
    }

    /// The input or plain action, and the output.
    pub(super) fn sides(self) -> (Option<&'l str>, Option<&'l str>) {
        match self {
            Self::Internal => (None, None),
            Self::Input(name) | Self::Plain(name) => (Some(name), None),
            Self::Output(name) => (None, Some(name)),
            Self::Exchange(input, output) => (Some(input), Some(output)),
        }
    }
}

impl fmt::Display for EdgeLabel<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Internal => write!(out, "tau"),
            Self::Input(name) if name.contains('/') => write!(out, "{name} /"),
            Self::Input(name) => write!(out, "?{name}"),
            Self::Output(name) if name.contains('/') => write!(out, "/ {name}"),
            Self::Output(name) => write!(out, "!{name}"),
            Self::Exchange(input, output) => write!(out, "{input} / {output}"),
            Self::Plain(name) => write!(out, "{name}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::EdgeLabel::*;
    use super::*;

    #[test]
    fn each_spelling_is_read_and_what_is_written_reads_back() {
        for (text, label) in [
            ("a/x", Exchange("a", "x")),
            ("a/x/y", Exchange("a", "x/y")),
            ("?a/!x", Exchange("?a", "!x")),
            ("a/", Input("a")),
            ("a?", Input("a")),
            ("x !", Output("x")),
            ("τ", Internal),
            ("home/door / home/lamp", Exchange("home/door", "home/lamp")),
            ("home/door /", Input("home/door")),
            ("/ home/lamp", Output("home/lamp")),
            ("go [n / 2 > 1] / x", Exchange("go [n / 2 > 1]", "x")),
            ("?go [n / 2 > 1]", Input("go [n / 2 > 1]")),
            ("put(1/2)", Plain("put(1/2)")),
            ("SEND !1", Plain("SEND !1")),
            ("?", Plain("?")),
        ] {
            assert_eq!(EdgeLabel::read(text), label, "{text}");
            assert_eq!(EdgeLabel::read(&label.to_string()), label, "{text}");
        }
    }
}
