//! A file or a pipe, read as UTF-8 whatever it was packed and encoded in.

use std::io::{self, BufRead, ErrorKind, Read};

use super::archive::{self, ByteSource};
use super::encoding::{self, Decoder};
use super::{Lines, TextEncoding};
use crate::lang::{Diagnostic, Result};

/// A file or a pipe, unpacked and decoded as it is read.
pub(crate) struct TextInput {
    name: String,
    source: ByteSource,
    decoder: Decoder,
    raw: Vec<u8>,
    text: String,
    /// How much of `text` has been consumed.
    used: usize,
    ended: bool,
}

impl TextInput {
    /// `raw` is what has been read from `source` already. With no `encoding`, it is detected.
    pub(super) fn new(
        name: String,
        mut raw: Vec<u8>,
        source: ByteSource,
        encoding: Option<TextEncoding>,
    ) -> Result<Self> {
        let (mut decoder, mut text) = (Decoder::new(encoding), String::new());
        decoder.decode(&mut raw, &mut text, false);
        let mut input = Self { name, source, decoder, raw, text, used: 0, ended: false };
        if input.peek()?.trim_ascii().is_empty() && input.ended {
            return Err(super::unrecognised("the file is empty").in_file(&input.name));
        }
        encoding::refuse_binary(&input.name, &input.text)?;
        Ok(input)
    }

    /// If what has been read so far is in an encoding that the detector often mistakes.
    pub(crate) fn doubtful_encoding(&self) -> Option<Diagnostic> {
        let message =
            format!("the file is not UTF-8, and was read as {}, which is a guess", self.decoder.guess()?.name());
        let help =
            "if its text comes out wrong, say `--encoding windows-1251` or the like (in a scenario, `encoding:`)";
        Some(Diagnostic::new(message).in_file(&self.name).help(help))
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    /// What has arrived and is unread: at least the first line that is not blank, or 64 KB of it.
    pub(crate) fn peek(&mut self) -> Result<&[u8]> {
        let has_line = |bytes: &[u8]| bytes.trim_ascii_start().iter().any(|byte| matches!(byte, b'\n' | b'\r'));
        while !self.ended && self.unread().len() < 64 << 10 && !has_line(self.unread()) {
            self.refill().map_err(|error| unreadable(&self.name, &error))?;
        }
        Ok(self.unread())
    }

    /// All that is unread, for formats that are decided from the whole file.
    pub(crate) fn read_whole(&mut self) -> Result<String> {
        let bytes = archive::read_all(&mut *self, archive::LARGEST).map_err(|error| unreadable(&self.name, &error))?;
        String::from_utf8(bytes).map_err(|_| Diagnostic::new("the file is not text").in_file(&self.name))
    }

    pub(crate) fn into_lines(self) -> Lines<Self> {
        Lines::new(&self.name.clone(), self)
    }

    fn unread(&self) -> &[u8] {
        &self.text.as_bytes()[self.used..]
    }

    fn refill(&mut self) -> io::Result<()> {
        if self.used == self.text.len() {
            self.text.clear();
            self.used = 0;
        }
        self.ended = archive::read_more(&mut self.source, &mut self.raw)? == 0;
        self.decoder.decode(&mut self.raw, &mut self.text, self.ended);
        Ok(())
    }
}

impl BufRead for TextInput {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.unread().is_empty() && !self.ended {
            self.refill()?;
        }
        Ok(self.unread())
    }

    fn consume(&mut self, amount: usize) {
        self.used = (self.used + amount).min(self.text.len());
    }
}

impl Read for TextInput {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let amount = self.fill_buf()?.read(into)?;
        self.consume(amount);
        Ok(amount)
    }
}

pub(crate) fn unreadable(name: &str, error: &io::Error) -> Diagnostic {
    match error.kind() {
        ErrorKind::InvalidData => Diagnostic::new(error.to_string()).in_file(name),
        _ => Diagnostic::new(format!("cannot read `{name}`: {error}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::{FileOptions, InputFile};

    /// Gives a byte at a time, and then fails where a live pipe would wait.
    struct SlowPipe(&'static [u8]);

    impl Read for SlowPipe {
        fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
            if self.0.is_empty() { Err(ErrorKind::WouldBlock.into()) } else { self.0.read(&mut into[..1]) }
        }
    }

    #[test]
    fn peeking_waits_for_one_line_and_no_more() {
        let pipe = Box::new(SlowPipe("\na 温度\n".as_bytes()));
        let mut input = InputFile::new("pipe", pipe, &FileOptions::default()).into_text().unwrap();
        assert_eq!(input.peek().unwrap(), "\na 温度\n".as_bytes());
        assert_eq!(input.fill_buf().unwrap(), "\na 温度\n".as_bytes());
    }

    #[test]
    fn a_file_of_blank_lines_is_empty() {
        for bytes in [&b""[..], b"\xef\xbb\xbf", b" \r\n\r\n"] {
            assert_eq!(InputFile::of_bytes("a", bytes).into_text().err().unwrap().message(), "the file is empty");
        }
    }
}
