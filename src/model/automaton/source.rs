//! The text of a file in another tool's format, and errors that point into it.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::data::decode_text;
use crate::lang::{Diagnostic, Excerpt, Result, Span};

const LARGEST: u64 = 256 << 20;

/// A file's name and its text, with `\n` for every line ending.
pub(crate) struct Source {
    pub(crate) file: String,
    pub(crate) text: String,
}

impl Source {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let file = path.display().to_string();
        let mut bytes = Vec::new();
        let read = File::open(path).and_then(|opened| opened.take(LARGEST + 1).read_to_end(&mut bytes));
        read.map_err(|error| Diagnostic::new(format!("cannot read `{file}`: {error}")))?;
        if bytes.len() as u64 > LARGEST {
            return Err(Diagnostic::new(format!("this file is larger than {} MB", LARGEST >> 20)).in_file(file));
        }
        let text = if bytes.is_empty() { String::new() } else { decode_text(&file, &bytes)? };
        if text.trim().is_empty() {
            return Err(Diagnostic::new("this file is empty").at_line(file, 1));
        }
        Ok(Self { file, text: text.replace("\r\n", "\n").replace('\r', "\n") })
    }

    /// Points at `part`, which is a slice of the text.
    pub(crate) fn error(&self, part: &str, message: impl Into<String>) -> Diagnostic {
        let offset = (part.as_ptr() as usize).wrapping_sub(self.text.as_ptr() as usize);
        let start = if self.text.is_char_boundary(offset) { offset } else { 0 };
        let excerpt = Excerpt {
            width: part.lines().next().unwrap_or_default().chars().count(),
            ..Excerpt::of(&self.text, Span::new(start, start))
        };
        Diagnostic::new(message).at(&self.file, excerpt)
    }

    /// Explains an error that came from reading the whole text as JSON.
    pub(crate) fn not_json(&self, error: &serde_json::Error) -> Diagnostic {
        let line = self.text.lines().nth(error.line().saturating_sub(1)).unwrap_or(self.end());
        let at = line.char_indices().map(|(at, _)| at).take_while(|at| *at < error.column()).last().unwrap_or(0);
        let whole = error.to_string();
        let cause = whole.split(" at line ").next().unwrap_or(&whole);
        let kind = if error.is_data() { "this JSON is not of the expected form" } else { "this is not valid JSON" };
        self.error(&line[at..at], format!("{kind}: {cause}"))
    }

    /// The empty slice after the last thing written.
    pub(crate) fn end(&self) -> &str {
        &self.text[self.text.trim_end().len()..][..0]
    }
}
