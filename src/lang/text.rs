//! Users' text, made safe and short enough to show.

use std::borrow::Cow;

/// Spells out the characters that would move a terminal's cursor or reorder its line.
pub(crate) fn printable(text: &str) -> Cow<'_, str> {
    let acts = |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(acts) {
        return Cow::Borrowed(text);
    }
    let mut safe = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        if acts(c) { safe.extend(c.escape_default()) } else { safe.push(c) }
    }
    Cow::Owned(safe)
}

/// JSON may hold some controls raw, and a terminal may act on them.
pub(crate) fn printable_json(json: String) -> String {
    let controls: std::collections::BTreeSet<char> =
        json.chars().filter(|c| ('\u{7f}'..='\u{9f}').contains(c)).collect();
    controls.into_iter().fold(json, |json, c| json.replace(c, &format!("\\u{:04x}", u32::from(c))))
}

/// At most `most` characters, ending in an ellipsis if any were cut.
pub(crate) fn shorten(text: &str, most: usize) -> Cow<'_, str> {
    if text.chars().nth(most).is_none() {
        return Cow::Borrowed(text);
    }
    Cow::Owned(text.chars().take(most.saturating_sub(1)).chain(['…']).collect())
}

/// With one space for each run of spaces and line breaks.
pub(crate) fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// "1 reading", "2 readings".
pub(crate) fn counted(count: impl TryInto<u64>, noun: &str) -> String {
    match count.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        count => format!("{count} {noun}s"),
    }
}

/// A number in about five characters, for a chart's scale.
pub(crate) fn figure(value: f64) -> String {
    match value.abs() {
        1e5.. => format!("{value:.0e}"),
        size if size >= 100.0 || value.fract() == 0.0 => format!("{value:.0}"),
        10.0.. => format!("{value:.1}"),
        _ => format!("{value:.2}"),
    }
}

/// An `mqrig` command, ready to be pasted.
pub(crate) fn command_line(words: impl IntoIterator<Item = String>) -> String {
    words.into_iter().fold("mqrig".into(), |line, word| format!("{line} {}", shell_word(&word)))
}

/// One word that a POSIX shell reads back as `text`.
pub(crate) fn shell_word(text: &str) -> Cow<'_, str> {
    let plain = |c: char| c.is_ascii_alphanumeric() || "_-./=:,+@%".contains(c);
    if !text.is_empty() && text.chars().all(plain) {
        return Cow::Borrowed(text);
    }
    if printable(text) == text {
        return Cow::Owned(format!("'{}'", text.replace('\'', r"'\''")));
    }
    let escaped: String = text.bytes().map(|byte| format!("\\x{byte:02x}")).collect();
    Cow::Owned(format!("$'{escaped}'"))
}

/// As `==`. Names and topics are short, and for those this beats a call to compare them.
#[inline(always)]
pub(super) fn same_text(a: &str, b: &str) -> bool {
    fn ends_agree<const N: usize>(a: &[u8], b: &[u8]) -> bool {
        a.first_chunk::<N>() == b.first_chunk() && a.last_chunk::<N>() == b.last_chunk()
    }
    let (a, b) = (a.as_bytes(), b.as_bytes());
    a.len() == b.len()
        && match a.len() {
            0..4 => a.iter().zip(b).all(|(a, b)| a == b),
            4..8 => ends_agree::<4>(a, b),
            8..16 => ends_agree::<8>(a, b),
            16..=32 => ends_agree::<16>(a, b),
            _ => a == b,
        }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_codes_are_spelt_out() {
        assert_eq!(printable("a\u{1b}[2J\né"), "a\\u{1b}[2J\\né");
    }

    #[test]
    fn shell_words_keep_their_text_inert() {
        assert_eq!(shell_word("log=a/b.csv"), "log=a/b.csv");
        assert_eq!(shell_word("it's $(x) *"), r"'it'\''s $(x) *'");
        assert_eq!(shell_word("a\n"), r"$'\x61\x0a'");
    }

    #[test]
    fn texts_that_differ_anywhere_are_not_the_same() {
        for length in 0..40 {
            let text = "a".repeat(length);
            assert!(same_text(&text, &text) && !same_text(&text, &"a".repeat(length + 1)));
            for at in 0..length {
                assert!(!same_text(&text, &format!("{}b{}", &text[..at], &text[at + 1..])));
            }
        }
    }
}
