//! Takes logs out of gzip, ZIP and workbooks, and names the containers that hold no text.

use std::io::{self, Cursor, ErrorKind, Read};

use flate2::read::MultiGzDecoder;
use zip::ZipArchive;

use super::workbook;

pub(super) type ByteSource = Box<dyn Read + Send>;

/// The most that is held in memory, after unpacking.
pub(super) const LARGEST: u64 = 512 << 20;

const NOT_TEXT: [(&[u8], &str); 8] = [
    (b"%PDF-", "a PDF document; export the data as CSV"),
    (b"SQLite format 3\0", "an SQLite database; export the data as CSV"),
    (b"\xfd7zXZ\0", "an xz archive; unpack it first"),
    (b"\x28\xb5\x2f\xfd", "a Zstandard archive; unpack it first"),
    (b"7z\xbc\xaf", "a 7-Zip archive; unpack it first"),
    (b"\xd4\xc3\xb2\xa1", "a packet capture; record the messages with an MQTT client"),
    (b"\x0a\x0d\x0d\x0a", "a packet capture; record the messages with an MQTT client"),
    (b"\x89PNG", "an image"),
];

const LOG_ENDINGS: [&str; 12] =
    [".csv", ".tsv", ".txt", ".log", ".json", ".jsonl", ".ndjson", ".xml", ".gz", ".xls", ".xlsx", ".xlsm"];

/// A file in an archive, a sheet of a workbook, or all of any other file.
pub(super) struct Part {
    /// Empty for a whole file.
    pub(super) name: String,
    /// The first bytes, and the source of the rest.
    pub(super) start: Vec<u8>,
    pub(super) rest: ByteSource,
}

/// How the text is going to be read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reading {
    /// A line at a time, so gzip may expand to any size.
    Streamed,
    Whole,
}

/// How many more bytes a file may expand to. They are counted before they are held.
pub(super) struct Allowance(u64);

impl Allowance {
    pub(super) fn left(&self) -> u64 {
        self.0
    }

    pub(super) fn spend(&mut self, bytes: u64) -> io::Result<()> {
        self.0 = self.0.checked_sub(bytes).ok_or_else(too_large)?;
        Ok(())
    }
}

pub(super) fn too_large() -> io::Error {
    let size = LARGEST >> 20;
    invalid_data(format!("the file expands to more than {size} MB, too much to read whole; unpack it, or split it"))
}

struct Unpacker {
    reading: Reading,
    allowance: Allowance,
    parts: Vec<Part>,
}

pub(super) fn unpack(source: ByteSource, reading: Reading) -> io::Result<Vec<Part>> {
    let mut unpacker = Unpacker { reading, allowance: Allowance(LARGEST), parts: Vec::new() };
    unpacker.add("", source, 0)?;
    Ok(unpacker.parts)
}

impl Unpacker {
    fn add(&mut self, name: &str, mut rest: ByteSource, depth: usize) -> io::Result<()> {
        const DEEPEST: usize = 2;
        if depth > DEEPEST {
            return Err(invalid_data("the file is an archive inside an archive inside another; unpack it first"));
        }
        let start = first_bytes(&mut rest)?;
        if start.starts_with(b"\x1f\x8b") {
            let text = self.gunzip(Cursor::new(start).chain(rest))?;
            self.add(name, text, depth + 1)
        } else if start.starts_with(b"PK\x03\x04") || start.starts_with(b"PK\x05\x06") {
            self.unzip(name, &read_all(Cursor::new(start).chain(rest), LARGEST)?, depth)
        } else if start.starts_with(b"\xd0\xcf\x11\xe0") {
            let sheets = workbook::xls(&read_all(Cursor::new(start).chain(rest), LARGEST)?, &mut self.allowance)?;
            self.add_sheets(name, sheets);
            Ok(())
        } else if let Some((_, what)) = NOT_TEXT.iter().find(|(magic, _)| start.starts_with(magic)) {
            Err(invalid_data(format!("the file is binary: it is {what}")))
        } else {
            self.parts.push(Part { name: name.to_owned(), start, rest });
            Ok(())
        }
    }

    fn gunzip(&mut self, packed: impl Read + Send + 'static) -> io::Result<ByteSource> {
        if self.reading == Reading::Streamed {
            return Ok(Box::new(Gzip(MultiGzDecoder::new(packed))));
        }
        let packed = read_all(packed, LARGEST)?;
        let mut text = Gzip(MultiGzDecoder::new(&packed[..])).take(self.allowance.left() + 1);
        self.allowance.spend(io::copy(&mut text, &mut io::sink())?)?;
        Ok(Box::new(Gzip(MultiGzDecoder::new(Cursor::new(packed)))))
    }

    fn unzip(&mut self, outer: &str, bytes: &[u8], depth: usize) -> io::Result<()> {
        let mut archive = ZipArchive::new(Cursor::new(bytes)).map_err(damaged)?;
        let mut names = Vec::new();
        for name in archive.file_names() {
            names.push(name.map_err(damaged)?.into_owned());
        }
        let is_document = |name: &String| ["[Content_Types].xml", "META-INF/manifest.xml"].contains(&&**name);
        let is_workbook = names.iter().any(is_document);
        let entries = if is_workbook { (0..names.len()).collect() } else { logs_among(&names) };
        for &index in &entries {
            self.allowance.spend(archive.by_index(index).map_err(damaged)?.size())?;
        }
        for index in entries {
            let entry = archive.by_index(index).map_err(damaged)?;
            let size = entry.size();
            // The size is only what the archive claims.
            let mut entry = entry.take(size + 1);
            let mut content = Vec::with_capacity(if is_workbook { 0 } else { size as usize });
            let found =
                if is_workbook { io::copy(&mut entry, &mut io::sink()) } else { io::copy(&mut entry, &mut content) };
            if found.map_err(damaged)? > size {
                return Err(damaged("a file in it expands to more than it declares"));
            }
            if !is_workbook {
                self.add(&within(outer, &names[index]), Box::new(Cursor::new(content)), depth + 1)?;
            }
        }
        if is_workbook {
            let sheets = workbook::xlsx(bytes, &mut self.allowance)?;
            self.add_sheets(outer, sheets);
        }
        Ok(())
    }

    fn add_sheets(&mut self, outer: &str, sheets: Vec<workbook::Sheet>) {
        for workbook::Sheet { name, csv } in sheets {
            let rest = Box::new(Cursor::new(csv));
            // The byte-order mark overrides any encoding that the user named.
            self.parts.push(Part { name: within(outer, &name), start: "\u{feff}".into(), rest });
        }
    }
}

fn within(outer: &str, name: &str) -> String {
    if outer.is_empty() { name.to_owned() } else { format!("{outer}/{name}") }
}

fn damaged(why: impl std::fmt::Display) -> io::Error {
    invalid_data(format!("the ZIP archive is truncated, damaged or locked: {why}"))
}

/// The entries that are named like logs, or else all that are not folders or hidden.
fn logs_among(names: &[String]) -> Vec<usize> {
    let (mut logs, mut others) = (Vec::new(), Vec::new());
    for (index, name) in names.iter().enumerate() {
        let name = name.to_lowercase();
        let base = name.rsplit(['/', '\\']).next().unwrap_or_default();
        if base.is_empty() || base.starts_with('.') || name.starts_with("__macosx/") {
            continue;
        }
        let is_prose = base.starts_with("readme") || base.starts_with("licen");
        if !is_prose && LOG_ENDINGS.iter().any(|ending| base.ends_with(ending)) {
            logs.push(index);
        } else {
            others.push(index);
        }
    }
    if logs.is_empty() { others } else { logs }
}

/// Enough to tell a container by, without waiting past the first line of a live pipe.
fn first_bytes(source: &mut ByteSource) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    while start.len() < 16 && !start.contains(&b'\n') && read_more(source, &mut start)? > 0 {}
    start.shrink_to_fit();
    Ok(start)
}

/// Appends what one read gives.
pub(super) fn read_more(source: &mut ByteSource, bytes: &mut Vec<u8>) -> io::Result<usize> {
    let old = bytes.len();
    bytes.resize(old + (64 << 10), 0);
    loop {
        match source.read(&mut bytes[old..]) {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            result => {
                bytes.truncate(old + *result.as_ref().unwrap_or(&0));
                return result;
            }
        }
    }
}

pub(super) fn read_all(mut source: impl Read, most: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.by_ref().take(most).read_to_end(&mut bytes)?;
    if source.read(&mut [0])? > 0 {
        let message = format!("the file holds more than {} MB, too much to read whole; split it", most >> 20);
        return Err(invalid_data(message));
    }
    Ok(bytes)
}

/// An error whose text is a whole message for the user.
pub(super) fn invalid_data(message: impl Into<String>) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, message.into())
}

struct Gzip<R>(MultiGzDecoder<R>);

impl<R: Read> Read for Gzip<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        self.0.read(into).map_err(|error| match error.kind() {
            ErrorKind::UnexpectedEof => invalid_data("the gzip archive is truncated"),
            ErrorKind::InvalidInput => invalid_data(format!("the gzip archive is damaged: {error}")),
            _ => error,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_endless_source_is_refused_at_the_bound() {
        assert!(read_all(io::repeat(b'a'), 1 << 20).unwrap_err().to_string().contains("more than 1 MB"));
        assert_eq!(read_all(&b"abc"[..], 3).unwrap(), b"abc");
    }
}
