//! Turns UTF-8, UTF-16 or Windows-1252 into UTF-8, a piece at a time.

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

use crate::lang::{Diagnostic, Result};

const BINARY: &str = "the file is binary, not text";

pub(super) enum Decoder {
    /// UTF-8, with Windows-1252 for each byte that is not. A stream cannot wait for its end to choose.
    Bytes,
    Utf16(encoding_rs::Decoder),
}

impl Decoder {
    /// Chooses by a file's first bytes, and takes any byte-order mark off them.
    pub(super) fn choose(start: &mut Vec<u8>) -> Result<Self, &'static str> {
        if start.starts_with(b"\xff\xfe\0\0") || start.starts_with(b"\0\0\xfe\xff") {
            return Err("the file is in UTF-32; save it as UTF-8");
        }
        let (encoding, mark) = Encoding::for_bom(start).unwrap_or_else(|| (unmarked(start), 0));
        start.drain(..mark);
        if encoding != UTF_8 {
            return Ok(Self::Utf16(encoding.new_decoder_without_bom_handling()));
        }
        // A logger that loses power leaves zeros after its text. One random byte in ten is a control code.
        let text = &start[..start.iter().rposition(|byte| *byte != 0).map_or(start.len(), |last| last + 1)];
        let controls = text.iter().filter(|byte| matches!(byte, 0..=8 | 14..=25 | 28..=31)).count();
        if controls * 25 > text.len() { Err(BINARY) } else { Ok(Self::Bytes) }
    }

    /// Moves `raw` to `text`, except for a character whose other bytes are still to come.
    pub(super) fn decode(&mut self, raw: &mut Vec<u8>, text: &mut String, last: bool) {
        let mut waiting = 0;
        match self {
            Self::Utf16(decoder) => {
                text.reserve(raw.len() * 2 + 16);
                let _ = decoder.decode_to_string(raw, text, last);
            }
            Self::Bytes => {
                let mut pieces = raw.utf8_chunks().peekable();
                while let Some(piece) = pieces.next() {
                    text.push_str(piece.valid());
                    if pieces.peek().is_none() && !last {
                        waiting = piece.invalid().len();
                    } else {
                        text.push_str(&WINDOWS_1252.decode_without_bom_handling(piece.invalid()).0);
                    }
                }
            }
        }
        raw.drain(..raw.len() - waiting);
    }
}

/// UTF-16 with no mark shows in the zero half of each Latin letter.
fn unmarked(start: &[u8]) -> &'static Encoding {
    let pairs = start.len() / 2;
    let mostly = |letter: usize| {
        let latin = |pair: &&[u8]| pair[1 - letter] == 0 && matches!(pair[letter], b'\t' | b'\n' | b'\r' | b' '..);
        start.chunks_exact(2).filter(latin).count() * 4 > pairs * 3
    };
    [UTF_16LE, UTF_16BE].into_iter().enumerate().find(|(letter, _)| mostly(*letter)).map_or(UTF_8, |(_, found)| found)
}

/// A whole small file as text.
pub(crate) fn decode_text(name: &str, bytes: &[u8]) -> Result<String> {
    let refuse = |why: &str| Diagnostic::new(why).in_file(name);
    let (mut raw, mut text) = (bytes.to_vec(), String::new());
    Decoder::choose(&mut raw).map_err(refuse)?.decode(&mut raw, &mut text, true);
    if text.contains('\0') { Err(refuse(BINARY)) } else { Ok(text) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_encoding_gives_the_same_text() {
        let text = "Gerät: 5 €\n";
        let little: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big: Vec<u8> = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
        for bytes in [
            [b"\xef\xbb\xbf", text.as_bytes()].concat(),
            [b"\xff\xfe", &little[..]].concat(),
            [b"\xfe\xff", &big[..]].concat(),
            b"Ger\xe4t: 5 \x80\n".to_vec(),
            little,
            big,
        ] {
            assert_eq!(decode_text("a", &bytes).unwrap(), text);
        }
    }

    #[test]
    fn binary_is_refused() {
        for bytes in [&b"\x7fELF\x02\x01\x01\0\0\0"[..], &[0; 64]] {
            assert_eq!(decode_text("a", bytes).unwrap_err().message(), BINARY);
        }
    }
}
