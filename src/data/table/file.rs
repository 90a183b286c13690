//! A file or a pipe that is yet to be read, and the choice among its parts.

use std::fs::File;
use std::io;
use std::path::Path;

use super::archive::{self, ByteSource, Part, Reading};
use super::input::unreadable;
use super::{TextEncoding, TextInput, index_at_position};
use crate::lang::{Diagnostic, Result, counted};

pub(crate) const PART_HELP: &str = "pick one by name or position with `--part 2` (in a scenario, `part: 2`)";

/// How to get text out of a file.
#[derive(Clone, Debug, Default)]
pub(crate) struct FileOptions {
    /// Detected if not given.
    pub(crate) encoding: Option<TextEncoding>,
    /// A file in an archive or a sheet of a workbook, by its name or its position from 1.
    pub(crate) part: Option<String>,
}

/// An open file or pipe, which may be an archive or a workbook.
pub(crate) struct InputFile {
    name: String,
    source: ByteSource,
    options: FileOptions,
}

/// One part of a file. Errors call it by its position, because exports are often named after the patient.
pub(crate) struct TextPart {
    pub(crate) name: String,
    pub(crate) text: Result<TextInput>,
}

impl InputFile {
    pub(crate) fn new(name: &str, source: ByteSource, options: &FileOptions) -> Self {
        Self { name: name.to_owned(), source, options: options.clone() }
    }

    pub(crate) fn open(path: &Path, options: &FileOptions) -> Result<Self> {
        let name = path.display().to_string();
        let file = File::open(path).map_err(|error| unreadable(&name, &error))?;
        Ok(Self::new(&name, Box::new(file), options))
    }

    /// `-` is standard input.
    pub(crate) fn open_or_stdin(path: &Path, options: &FileOptions) -> Result<Self> {
        if path == Path::new("-") {
            return Ok(Self::new("standard input", Box::new(io::stdin()), options));
        }
        Self::open(path, options)
    }

    pub(crate) fn of_bytes(name: &str, bytes: impl Into<Vec<u8>>) -> Self {
        Self::new(name, Box::new(io::Cursor::new(bytes.into())), &FileOptions::default())
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    /// The text of its only part, or of the one that was picked.
    pub(crate) fn into_text(self) -> Result<TextInput> {
        let name = self.name.clone();
        let mut parts = self.unpack(Reading::Streamed)?;
        match (parts.next(), parts.len()) {
            (Some(only), 0) => only.text,
            (_, others) => {
                let message = format!("the file holds {} files or sheets, and only one can be read", others + 1);
                Err(Diagnostic::new(message).in_file(name).help(PART_HELP))
            }
        }
    }

    /// Every part, or the one that was picked. There is at least one.
    pub(in crate::data) fn into_parts(self) -> Result<impl ExactSizeIterator<Item = TextPart>> {
        self.unpack(Reading::Whole)
    }

    fn unpack(self, reading: Reading) -> Result<impl ExactSizeIterator<Item = TextPart>> {
        let Self { name: file, source, options } = self;
        let parts = archive::unpack(source, reading).map_err(|error| unreadable(&file, &error))?;
        let count = parts.len();
        if count == 0 {
            return Err(Diagnostic::new("the file is empty: it holds no file or sheet with data").in_file(file));
        }
        let wanted =
            options.part.map(|wanted| pick(&parts, &wanted)).transpose().map_err(|error| error.in_file(&file))?;
        let mut parts: Vec<_> = parts.into_iter().enumerate().collect();
        parts.retain(|(index, _)| wanted.is_none_or(|wanted| wanted == *index));
        Ok(parts.into_iter().map(move |(index, Part { name, start, rest })| {
            let place = if count == 1 { file.clone() } else { format!("{file} (part {})", index + 1) };
            TextPart { name, text: TextInput::new(place, start, rest, options.encoding) }
        }))
    }
}

/// By its whole name, or the name without its folders, or else by position.
fn pick(parts: &[Part], wanted: &str) -> Result<usize> {
    let is_called = |name: &str| name.to_lowercase() == wanted.to_lowercase();
    let by_name = parts.iter().position(|part| is_called(&part.name));
    let by_base = || parts.iter().position(|part| part.name.rsplit(['/', '\\']).next().is_some_and(is_called));
    by_name.or_else(by_base).or(index_at_position(wanted, parts.len())).ok_or_else(|| {
        let held = counted(parts.len(), "part");
        Diagnostic::new(format!("the file has {held}, and `{wanted}` is not the name or position of one"))
            .help("a part is a file in an archive, or a sheet of a workbook")
    })
}
