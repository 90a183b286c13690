//! Turns bytes into text. encoding_rs decodes, and chardetng names the encoding if the user has not.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

use crate::lang::{Diagnostic, Result};

/// chardetng takes a country's domain as its hint, and any in Western Europe favours Windows-1252.
const REGION: &[u8] = b"de";
const LONGEST_SAMPLE: usize = 32;
/// A few letters are not enough to tell the other encodings apart.
const TRUSTED: [TextEncoding; 4] = [UTF_8, UTF_16LE, UTF_16BE, WINDOWS_1252];

/// The encoding of a text file.
pub(crate) type TextEncoding = &'static Encoding;

pub(crate) fn encoding_named(label: &str) -> Result<TextEncoding, String> {
    let known = "`utf-8`, `windows-1252`, `utf-16le` or `shift_jis`";
    let encoding = Encoding::for_label_no_replacement(label.as_bytes());
    encoding.ok_or_else(|| format!("`{label}` is not an encoding: write a WHATWG label such as {known}"))
}

/// Decodes a stream a piece at a time.
pub(super) struct Decoder {
    /// `None` while the encoding is not known, which ASCII does not need.
    known: Option<encoding_rs::Decoder>,
    is_named: bool,
}

impl Decoder {
    /// A byte-order mark overrides both `encoding` and detection.
    pub(super) fn new(encoding: Option<TextEncoding>) -> Self {
        Self { known: encoding.map(Encoding::new_decoder), is_named: encoding.is_some() }
    }

    /// The encoding, if it was detected and may be wrong.
    pub(super) fn guess(&self) -> Option<TextEncoding> {
        let encoding = self.known.as_ref()?.encoding();
        if self.is_named || TRUSTED.contains(&encoding) { None } else { Some(encoding) }
    }

    /// Moves `raw` to `text`, except for bytes that cannot be read until more have come.
    pub(super) fn decode(&mut self, raw: &mut Vec<u8>, text: &mut String, last: bool) {
        if self.known.is_none() {
            // The sample is the first run of other bytes and the byte after it. A pipe cannot wait for more,
            // and with more the detector takes a repeated `µg` for Chinese.
            let ascii = Encoding::ascii_valid_up_to(raw);
            let sample = raw[ascii..].split_inclusive(u8::is_ascii).next().unwrap_or_default();
            if !last && sample.len() < LONGEST_SAMPLE && !sample.last().is_some_and(u8::is_ascii) {
                text.push_str(&UTF_8.decode(&raw[..ascii]).0);
                raw.drain(..ascii);
                return;
            }
            let guess = detected(&sample[..sample.len().min(LONGEST_SAMPLE)], sample.len() < LONGEST_SAMPLE);
            self.known = Some(guess.new_decoder());
        }
        if let Some(decoder) = &mut self.known {
            text.reserve(decoder.max_utf8_buffer_length(raw.len()).unwrap_or_default());
            let _ = decoder.decode_to_string(raw, text, last);
            raw.clear();
        }
    }
}

fn detected(bytes: &[u8], is_all: bool) -> TextEncoding {
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(bytes, is_all);
    detector.guess(Some(REGION), Utf8Detection::Allow)
}

/// Refuses a file whose start is full of control codes, as one random byte in ten is.
pub(super) fn refuse_binary(name: &str, start: &str) -> Result<()> {
    // A logger that loses power leaves zeros after its text.
    let text = Some(start.trim_end_matches('\0')).filter(|text| !text.is_empty()).unwrap_or(start);
    let controls = text.bytes().filter(|byte| matches!(byte, 0..=8 | 14..=25 | 28..=31)).count();
    if controls * 25 > text.chars().count() { Err(binary(name)) } else { Ok(()) }
}

fn binary(name: &str) -> Diagnostic {
    let help = "if it is text, save it as UTF-8, or for a log say `--encoding utf-16le` (in a scenario, `encoding:`)";
    super::unrecognised("the file is binary, not text").in_file(name).help(help)
}

/// A whole scenario, model or saved result as text. These have no option to name an encoding.
pub(crate) fn decode_text(name: &str, bytes: &[u8]) -> Result<String> {
    let mut decoder = Decoder::new(None);
    let mut text = String::new();
    decoder.decode(&mut bytes.to_vec(), &mut text, true);
    refuse_binary(name, &text)?;
    if text.contains('\0') {
        return Err(binary(name));
    }
    // The decoder went by the first word, and here there is all the text to go by.
    let mut guess = decoder.known.map_or(UTF_8, |decoder| decoder.encoding());
    if guess == WINDOWS_1252 {
        guess = detected(bytes, true);
    }
    if !TRUSTED.contains(&guess) {
        let line = 1 + memchr::memchr_iter(b'\n', &bytes[..Encoding::ascii_valid_up_to(bytes)]).count();
        let message = format!("this file's encoding is not UTF-8, but a code page (perhaps {})", guess.name());
        return Err(Diagnostic::new(message).at_line(name, line as u64).help("save it as UTF-8"));
    }
    Ok(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// As from a pipe that gives a byte at a time.
    fn streamed(label: &str, bytes: &[u8]) -> String {
        let (mut decoder, mut raw, mut text) = (Decoder::new(encoding_named(label).ok()), Vec::new(), String::new());
        for (count, byte) in (1..).zip(bytes) {
            raw.push(*byte);
            decoder.decode(&mut raw, &mut text, count == bytes.len());
        }
        text
    }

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
            text.into(),
        ] {
            assert_eq!([decode_text("a", &bytes).unwrap(), streamed("", &bytes)], [text; 2]);
        }
        assert_eq!([streamed("utf-16le", &little), streamed("utf-16be", &big)], [text; 2]);
    }

    #[test]
    fn a_few_western_letters_are_not_taken_for_another_code_page() {
        for text in ["21°C\n", "µg/m³,µg/m³,µg/m³\n", "não\n", "Køkken\n", "Größe\n", "£5\n", "café"] {
            assert_eq!(streamed("", &encoding_rs::WINDOWS_1252.encode(text).0), text);
        }
    }

    #[test]
    fn a_scenario_in_a_code_page_that_cannot_be_told_is_refused() {
        for text in ["mqrig: 1\ntopic: дом/свет\n", "mqrig: 1\n# кухня\n"] {
            let refusal = decode_text("a", &encoding_rs::WINDOWS_1251.encode(text).0).unwrap_err();
            assert!(refusal.message().contains("encoding is not UTF-8") && refusal.location() == Some("a:2"));
        }
    }

    #[test]
    fn binary_is_refused() {
        for bytes in [&b"\x7fELF\x02\x01\x01\0\0\0"[..], &[0; 64]] {
            assert_eq!(decode_text("a", bytes).unwrap_err().message(), "the file is binary, not text");
        }
    }
}
