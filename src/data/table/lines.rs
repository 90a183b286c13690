//! Numbered lines of bounded length, whichever way they end.

use std::io::BufRead;

use super::input::unreadable;
use crate::lang::{Diagnostic, Result};

pub(super) const LONGEST: usize = 16 << 20;

/// Reads numbered lines one at a time, into one buffer.
pub(crate) struct Lines<R> {
    name: String,
    reader: R,
    text: String,
    number: u64,
    /// The byte that ended this line. A line feed after a carriage return is taken later, so as not to wait for it.
    end: Option<u8>,
    break_before: &'static str,
    again: bool,
}

impl<R: BufRead> Lines<R> {
    pub(crate) fn new(name: &str, reader: R) -> Self {
        let name = name.to_owned();
        Self { name, reader, text: String::new(), number: 0, end: None, break_before: "", again: false }
    }

    /// For a reader that starts part of the way through a file.
    pub(super) fn starting_at(self, line: u64) -> Self {
        Self { number: line - 1, ..self }
    }

    /// Moves to the next line, if there is one.
    pub(crate) fn advance(&mut self) -> Result<bool> {
        if std::mem::take(&mut self.again) {
            return Ok(true);
        }
        let mut bytes = std::mem::take(&mut self.text).into_bytes();
        bytes.clear();
        self.break_before = if self.end.take() == Some(b'\r') { "\r" } else { "\n" };
        while self.end.is_none() {
            let ready = self.reader.fill_buf().map_err(|error| unreadable(&self.name, &error))?;
            if bytes.is_empty() && self.break_before == "\r" && ready.first() == Some(&b'\n') {
                self.break_before = "\r\n";
                self.reader.consume(1);
                continue;
            }
            if ready.is_empty() {
                break;
            }
            let length = memchr::memchr2(b'\n', b'\r', ready).unwrap_or(ready.len());
            if bytes.len() + length > LONGEST {
                let message = format!("this line is longer than {} MB", LONGEST >> 20);
                return Err(Diagnostic::new(message).at_line(&self.name, self.number + 1));
            }
            bytes.extend_from_slice(&ready[..length]);
            self.end = ready.get(length).copied();
            self.reader.consume(length + usize::from(self.end.is_some()));
        }
        // What a logger that lost power, or DOS, leaves after the last line.
        while self.end.is_none() && matches!(bytes.last(), Some(0 | 0x1a)) {
            bytes.pop();
        }
        if bytes.is_empty() && self.end.is_none() {
            return Ok(false);
        }
        self.number += 1;
        self.text = String::from_utf8(bytes).map_err(|_| self.error("this line is not text"))?;
        Ok(true)
    }

    /// Makes the next `advance` stay on this line.
    pub(crate) fn put_back(&mut self) {
        self.again = true;
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    pub(crate) fn number(&self) -> u64 {
        self.number
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    /// False for a last line with no line end, which may have been cut short.
    pub(crate) fn is_ended(&self) -> bool {
        self.end.is_some()
    }

    /// How the line before this one ended.
    pub(crate) fn break_before(&self) -> &'static str {
        self.break_before
    }

    pub(crate) fn error(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(message).at_line(&self.name, self.number)
    }
}

/// Gives the line of a place in a text. It counts forwards only, so that numbering every record reads the text once.
pub(crate) struct LineCounter<'a> {
    text: &'a [u8],
    at: usize,
    line: u64,
}

impl<'a> LineCounter<'a> {
    pub(crate) fn new(text: &'a str, first_line: u64) -> Self {
        Self { text: text.as_bytes(), at: 0, line: first_line }
    }

    pub(crate) fn line_at(&mut self, offset: usize) -> u64 {
        let offset = offset.clamp(self.at, self.text.len());
        self.line += memchr::memchr_iter(b'\n', &self.text[self.at..offset]).count() as u64;
        self.at = offset;
        self.line
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufReader, repeat};

    use super::*;

    #[test]
    fn every_kind_of_line_end_counts_once() {
        let mut lines = Lines::new("a", BufReader::with_capacity(1, &b"a\r\n\nb\rc\nd"[..]));
        let mut seen = Vec::new();
        while lines.advance().unwrap() {
            seen.push(format!("{}{}{}", lines.number(), lines.text(), if lines.is_ended() { "." } else { "" }));
        }
        assert_eq!(seen, ["1a.", "2.", "3b.", "4c.", "5d"]);
    }

    #[test]
    fn an_endless_line_is_refused() {
        let refusal = Lines::new("a", BufReader::new(repeat(b'x'))).advance().unwrap_err();
        assert_eq!(refusal.message(), "this line is longer than 16 MB");
    }
}
