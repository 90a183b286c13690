//! Errors that end the search: what is wrong, where, and what to do about it.

use std::fmt;

use unicode_width::UnicodeWidthStr;

use super::printable;

pub(crate) type Result<T, E = Diagnostic> = std::result::Result<T, E>;

/// Whose trouble an error is, which decides the exit code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Blame {
    /// Bad usage or a bad file.
    #[default]
    Input,
    /// The rig could not do the run.
    Rig,
}

/// What went wrong, for the callers that act on it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum ErrorKind {
    /// The devices go on acting without end.
    Loop,
    /// A program cannot be put on the rig's clock.
    OffClock,
    /// Something kept the rig's clock from being exact.
    Inexact,
    /// The services took this much of the rig's time to start, so they should have been started that much earlier.
    SlowStart(super::Duration),
    /// A service ended before it was ready.
    EndedEarly,
    /// A service is running, and did not get ready in time.
    NotReady,
    /// A table or a part of a file is not of the kind that is looked for.
    Unrecognised,
    #[default]
    Other,
}

/// An error or a warning, with its place and its help. Boxed, so that a `Result` stays small on the paths that succeed.
#[derive(Clone, Debug)]
pub(crate) struct Diagnostic(Box<Details>);

#[derive(Clone, Debug, Default)]
struct Details {
    blame: Blame,
    kind: ErrorKind,
    message: String,
    location: Option<String>,
    excerpt: Option<Excerpt>,
    help: Option<String>,
    /// What some program printed.
    quoted: Vec<String>,
}

/// A stretch of one line of source. Lines and columns count from 1, in characters.
#[derive(Clone, Debug)]
pub(crate) struct Excerpt {
    pub(crate) line: usize,
    pub(crate) column: usize,
    pub(crate) width: usize,
    pub(crate) text: String,
}

impl Diagnostic {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self(Box::new(Details { message: message.into(), ..Details::default() }))
    }

    pub(crate) fn rig(message: impl Into<String>) -> Self {
        let mut diagnostic = Self::new(message);
        diagnostic.0.blame = Blame::Rig;
        diagnostic
    }

    pub(crate) fn of_kind(mut self, kind: ErrorKind) -> Self {
        self.0.kind = kind;
        self
    }

    pub(crate) fn in_file(mut self, file: impl fmt::Display) -> Self {
        self.0.location = Some(file.to_string());
        self
    }

    /// Names the line without quoting it, for data files whose lines may be private.
    pub(crate) fn at_line(self, file: impl fmt::Display, line: u64) -> Self {
        self.in_file(format_args!("{file}:{line}"))
    }

    pub(crate) fn at(mut self, file: impl fmt::Display, excerpt: Excerpt) -> Self {
        self.0.location = Some(format!("{file}:{}:{}", excerpt.line, excerpt.column));
        self.0.excerpt = Some(excerpt);
        self
    }

    /// For an error in a file that the user has never seen.
    pub(crate) fn unplaced(mut self) -> Self {
        (self.0.location, self.0.excerpt) = (None, None);
        self
    }

    pub(crate) fn quoting(mut self, lines: &[String]) -> Self {
        self.0.quoted = lines.to_vec();
        self
    }

    /// Adds the circumstances to the message.
    pub(crate) fn context(mut self, circumstances: impl fmt::Display) -> Self {
        self.0.message += &format!(", {circumstances}");
        self
    }

    pub(crate) fn help(self, help: impl Into<String>) -> Self {
        self.maybe_help(Some(help.into()))
    }

    pub(crate) fn maybe_help(mut self, help: Option<String>) -> Self {
        self.0.help = help.or(self.0.help.take());
        self
    }

    pub(crate) fn blame(&self) -> Blame {
        self.0.blame
    }

    pub(crate) fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    pub(crate) fn message(&self) -> &str {
        &self.0.message
    }

    /// What `help` gave it.
    pub(crate) fn advice(&self) -> Option<&str> {
        self.0.help.as_deref()
    }

    pub(crate) fn location(&self) -> Option<&str> {
        self.0.location.as_deref()
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Details { message, location, excerpt, help, quoted, .. } = &*self.0;
        write!(out, "{}", printable(message))?;
        let number = excerpt.as_ref().map_or(" ".into(), |excerpt| excerpt.line.to_string());
        let gutter = " ".repeat(number.len());
        if let Some(location) = location {
            write!(out, "\n{gutter}--> {}", printable(location))?;
        }
        if let Some(excerpt) = excerpt {
            let (before, marked, after) = excerpt.pieces();
            write!(out, "\n{gutter} |\n{number} | {before}{marked}{after}\n{gutter} | ")?;
            write!(out, "{}{}", " ".repeat(before.width()), "^".repeat(marked.width().max(1)))?;
        }
        match (help, excerpt) {
            (Some(help), Some(_)) => write!(out, " {}", printable(help)),
            (Some(help), None) => write!(out, "\n  help: {}", printable(help)),
            (None, _) => Ok(()),
        }?;
        for line in quoted {
            write!(out, "\n  > {}", printable(line))?;
        }
        Ok(())
    }
}

impl Excerpt {
    /// Marks what `span` covers of its first line.
    pub(crate) fn of(text: &str, span: Span) -> Self {
        let (before, marked) = (&text[..span.start], text[span.start..].char_indices());
        let line_start = before.rfind('\n').map_or(0, |at| at + 1);
        Self {
            line: before.matches('\n').count() + 1,
            column: before[line_start..].chars().count() + 1,
            width: marked.take_while(|(at, c)| *at < span.end - span.start && *c != '\n').count(),
            text: text[line_start..].lines().next().unwrap_or("").to_owned(),
        }
    }

    /// The text before, under and after the marker, cut down when the line is very long.
    fn pieces(&self) -> (String, String, String) {
        const CONTEXT: usize = 100;
        let start = self.column.saturating_sub(1);
        let piece = |from: usize, length: usize| -> String {
            printable(&self.text.chars().skip(from).take(length).collect::<String>()).into_owned()
        };
        (
            piece(start.saturating_sub(CONTEXT), start.min(CONTEXT)),
            piece(start, self.width.min(CONTEXT)),
            piece(start + self.width.min(CONTEXT), CONTEXT),
        )
    }
}

/// A mistake in a piece of text, such as an expression, whose file is known only to the caller.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Mistake {
    pub(crate) message: String,
    /// In bytes from the start of the text.
    pub(crate) span: Span,
    pub(crate) help: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Span {
    pub(crate) start: usize,
    pub(crate) end: usize,
}

impl Span {
    pub(crate) fn new(start: usize, end: usize) -> Self {
        Self { start, end }
    }

    pub(crate) fn to(self, last: Span) -> Self {
        Self::new(self.start, last.end)
    }

    /// `text`, with `new` in place of what the span covers.
    pub(crate) fn replace(self, text: &str, new: &str) -> String {
        [&text[..self.start], new, &text[self.end..]].concat()
    }

    /// What the span covers in the text that it came from.
    pub(crate) fn of(self, text: &str) -> &str {
        text.get(self.start..self.end).unwrap_or(text)
    }
}

impl Mistake {
    pub(crate) fn new(span: Span, message: impl Into<String>) -> Self {
        Self { message: message.into(), span, help: None }
    }

    pub(crate) fn help(self, help: impl Into<String>) -> Self {
        self.maybe_help(Some(help.into()))
    }

    pub(crate) fn maybe_help(self, help: Option<String>) -> Self {
        Self { help, ..self }
    }

    /// For text that came from somewhere with no lines, such as a flag.
    pub(crate) fn within(self, origin: &str, text: &str) -> Diagnostic {
        let excerpt = Excerpt {
            line: 1,
            column: Span::new(0, self.span.start).of(text).chars().count() + 1,
            width: self.span.of(text).chars().count(),
            text: text.to_owned(),
        };
        Diagnostic::new(self.message).at(origin, excerpt).in_file(origin).maybe_help(self.help)
    }
}

/// The known word that `word` most likely meant, or else the words there are to choose from.
pub(crate) fn suggest<S: AsRef<str>>(word: &str, known: impl IntoIterator<Item = S>) -> Option<String> {
    const MOST_LISTED: usize = 20;
    let known: Vec<S> = known.into_iter().collect();
    let lower = word.to_lowercase();
    let distance = |name: &S| strsim::osa_distance(&lower, &name.as_ref().to_lowercase());
    let nearest = known.iter().min_by_key(|name| distance(name))?;
    if distance(nearest) <= (word.chars().count() / 3).max(1) {
        return Some(format!("did you mean `{}`?", nearest.as_ref()));
    }
    let listed: Vec<_> = known.iter().take(MOST_LISTED).map(|name| format!("`{}`", name.as_ref())).collect();
    let more = if known.len() > MOST_LISTED { ", ..." } else { "" };
    Some(format!("choose from {}{more}", listed.join(", ")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_marker_sits_under_the_mistake_after_wide_characters() {
        let excerpt = Excerpt { line: 37, column: 4, width: 3, text: "温度 bad".into() };
        let shown = Diagnostic::new("wrong").at("a.yaml", excerpt).help("mend it").to_string();
        assert_eq!(shown, "wrong\n  --> a.yaml:37:4\n   |\n37 | 温度 bad\n   |      ^^^ mend it");
    }

    #[test]
    fn a_near_miss_is_corrected_and_a_far_one_gets_the_list() {
        assert_eq!(suggest("runing", ["speed", "running"]).unwrap(), "did you mean `running`?");
        assert_eq!(suggest("colour", ["speed", "on"]).unwrap(), "choose from `speed`, `on`");
        assert_eq!(suggest("colour", [""; 0]), None);
    }
}
