//! Takes a log out of its gzip or ZIP wrapping, and names the containers that hold no text.

use std::io::{self, Cursor, ErrorKind, Read};

use flate2::read::MultiGzDecoder;
use zip::ZipArchive;

use crate::lang::counted;

pub(super) type ByteSource = Box<dyn Read + Send>;

/// The most that is held in memory, after unpacking.
pub(super) const LARGEST: u64 = 512 << 20;

const NOT_TEXT: [(&[u8], &str); 9] = [
    (b"%PDF-", "a PDF document; export the data as CSV"),
    (b"\xd0\xcf\x11\xe0", "an Excel workbook; save it as CSV"),
    (b"SQLite format 3\0", "an SQLite database; export the data as CSV"),
    (b"\xfd7zXZ\0", "an xz archive; unpack it first"),
    (b"\x28\xb5\x2f\xfd", "a Zstandard archive; unpack it first"),
    (b"7z\xbc\xaf", "a 7-Zip archive; unpack it first"),
    (b"\xd4\xc3\xb2\xa1", "a packet capture; record the messages with an MQTT client"),
    (b"\x0a\x0d\x0d\x0a", "a packet capture; record the messages with an MQTT client"),
    (b"\x89PNG", "an image"),
];

/// The first bytes of the content, and the source of the rest.
pub(super) fn unpack(mut source: ByteSource) -> io::Result<(Vec<u8>, ByteSource)> {
    const DEEPEST: usize = 2;
    for _ in 0..=DEEPEST {
        let start = first_bytes(&mut source)?;
        if start.starts_with(b"\x1f\x8b") {
            source = Box::new(Gzip(MultiGzDecoder::new(Cursor::new(start).chain(source))));
        } else if start.starts_with(b"PK\x03\x04") || start.starts_with(b"PK\x05\x06") {
            source = Box::new(Cursor::new(unzip(read_all(Cursor::new(start).chain(source), LARGEST)?)?));
        } else if let Some((_, what)) = NOT_TEXT.iter().find(|(magic, _)| start.starts_with(magic)) {
            return Err(invalid_data(format!("the file is binary: it is {what}")));
        } else {
            return Ok((start, source));
        }
    }
    Err(invalid_data("the file is an archive inside an archive inside another; unpack it first"))
}

/// Enough to tell a container by, without waiting past the first line of a live pipe.
fn first_bytes(source: &mut ByteSource) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    while start.len() < 16 && !start.contains(&b'\n') && read_more(source, &mut start)? > 0 {}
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

pub(super) fn read_all(source: impl Read, most: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if source.take(most + 1).read_to_end(&mut bytes)? as u64 > most {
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

/// The one log in an archive. Entries are never named, because exports are often called after the patient.
fn unzip(bytes: Vec<u8>) -> io::Result<Vec<u8>> {
    let damaged = |error| invalid_data(format!("the ZIP archive is truncated, damaged or locked: {error}"));
    let mut archive = ZipArchive::new(Cursor::new(bytes)).map_err(damaged)?;
    let mut files = Vec::new();
    for (index, name) in archive.file_names().enumerate() {
        let name = name.map_err(damaged)?.to_lowercase();
        if name == "[content_types].xml" || name == "meta-inf/manifest.xml" {
            return Err(invalid_data("the file is a spreadsheet or an office document; save it as CSV"));
        }
        let base = name.rsplit(['/', '\\']).next().unwrap_or_default();
        if !(base.is_empty() || base.starts_with('.') || name.starts_with("__macosx/")) {
            let is_log =
                [".csv", ".tsv", ".txt", ".json", ".jsonl", ".xml", ".gz"].iter().any(|end| base.ends_with(end));
            files.push((index, is_log && !base.starts_with("readme") && !base.starts_with("licen")));
        }
    }
    if files.iter().any(|(_, is_log)| *is_log) {
        files.retain(|(_, is_log)| *is_log);
    }
    let [(index, _)] = files[..] else {
        let held = counted(files.len(), "file");
        return Err(invalid_data(format!("the ZIP archive holds {held}, not one; unpack it and name the log to read")));
    };
    read_all(archive.by_index(index).map_err(damaged)?, LARGEST)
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
