//! Numbers written with either decimal mark.

use strum::{EnumMessage, IntoStaticStr, VariantArray};

/// The mark that starts a fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize, EnumMessage, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case")]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Decimal {
    Point,
    Comma,
}

/// A finite number. Thousands may be set apart by spaces, apostrophes or the other mark.
pub(crate) fn number(text: &str, decimal: Decimal) -> Option<f64> {
    if text.contains(|c| narrow(c) != c) {
        return number(&text.chars().map(narrow).collect::<String>(), decimal);
    }
    let (mark, other) = if decimal == Decimal::Point { ('.', ',') } else { (',', '.') };
    let (sign, digits) = match text.strip_prefix(['-', '\u{2212}']) {
        Some(digits) => (-1.0, digits),
        None => (1.0, text.strip_prefix('+').unwrap_or(text)),
    };
    if !digits.starts_with(|c: char| c.is_ascii_digit() || c == mark) {
        return None;
    }
    let between = [other, ' ', '\u{a0}', '\u{202f}', '\'', '’'];
    let (whole, fraction) = digits.split_once(mark).unwrap_or((digits, ""));
    let size: f64 = if whole.contains(between) {
        let mut groups = whole.split(between);
        let leads = groups.next().is_some_and(|first| first.len() <= 3 && !first.starts_with('0'));
        if !leads || !groups.all(|group| group.len() == 3) {
            return None;
        }
        format!("{}.{fraction}", whole.replace(between, "")).parse().ok()?
    } else if decimal == Decimal::Comma && digits.contains(',') {
        format!("{whole}.{fraction}").parse().ok()?
    } else {
        digits.parse().ok()?
    };
    size.is_finite().then_some(sign * size)
}

/// The ordinary form of a full-width letter or digit, as East Asian keyboards type them.
pub(crate) fn narrow(c: char) -> char {
    if ('！'..='～').contains(&c) { char::from((u32::from(c) - 0xfee0) as u8) } else { c }
}

/// A number with either mark. One that reads both ways is read with a point.
pub(crate) fn any_number(text: &str) -> Option<f64> {
    number(text, Decimal::Point).or_else(|| number(text, Decimal::Comma))
}

pub(crate) fn is_number(text: &str) -> bool {
    any_number(text).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_read_as_each_locale_writes_them() {
        for text in ["-1234.5", "−1,234.5", "-1'234.5", "-1.2345e3", "－１２３４．５"] {
            assert_eq!(number(text, Decimal::Point), Some(-1234.5), "{text}");
        }
        for text in ["1234,5", "+1.234,5", "1\u{a0}234,5", "1,2345E+03"] {
            assert_eq!(number(text, Decimal::Comma), Some(1234.5), "{text}");
        }
    }

    #[test]
    fn what_only_looks_like_a_number_is_not_one() {
        for text in ["", ".", "NaN", "inf", "1e999", "5,2", "0,123", "1.2.3", "12 34", "--1", "5 kg"] {
            assert_eq!(number(text, Decimal::Point), None, "{text}");
        }
    }
}
