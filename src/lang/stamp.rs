//! One written date or time, with each meaning that it could have.

mod zone;

use jiff::civil::{Date, Time};
use jiff::tz::Offset;
use smallvec::SmallVec;

use self::DatePart::{Digits, Month};
use self::zone::Zone;
use super::Moment;
use super::decimal::any_number;

pub(crate) const SECOND: i64 = 1_000_000;
pub(crate) const DAY: i64 = 86_400 * SECOND;
/// The number that spreadsheets give to 1970-01-01.
const SERIAL_1970: f64 = 25_569.0;
/// Spreadsheets' numbers for the days from 1954 to 2064.
pub(crate) const SERIALS: std::ops::Range<f64> = 20_000.0..60_000.0;

/// The starts of the months' names in English, German, French, Spanish, Italian, Portuguese and Dutch.
const MONTHS: [&[&str]; 12] = [
    &["jan", "ene", "gen"],
    &["feb", "fév", "fev"],
    &["mar", "mär", "mrz", "maa", "mrt"],
    &["apr", "avr", "abr"],
    &["may", "mai", "mag", "mei"],
    &["jun", "juin", "giu"],
    &["jul", "juil", "lug"],
    &["aug", "aoû", "ago"],
    &["sep", "set"],
    &["oct", "okt", "ott", "out"],
    &["nov"],
    &["dec", "dez", "déc", "dic"],
];

/// A written date, as the moment that it would be in each order of its parts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Stamp {
    pub(crate) day_first: Option<Moment>,
    pub(crate) month_first: Option<Moment>,
    /// Also open when the year has two digits.
    pub(crate) year_first: Option<Moment>,
    pub(crate) has_clock: bool,
    /// Its zone is an abbreviation that is unknown, or that several places use.
    pub(crate) has_doubtful_zone: bool,
}

/// A date and time that can mean only one thing, such as `2025-03-01 14:30`.
pub(crate) fn moment(text: &str) -> Option<Moment> {
    let stamp = Stamp::parse(text.trim()).filter(|stamp| !stamp.has_doubtful_zone)?;
    if stamp.day_first == stamp.year_first && stamp.month_first == stamp.year_first { stamp.year_first } else { None }
}

/// Unix time from 1973 on. Its size tells seconds from milli-, micro- and nanoseconds.
pub(crate) fn epoch(text: &str) -> Option<Moment> {
    let size = any_number(text).filter(|size| (1e8..1e19).contains(size))?;
    let nanos_each: i128 = 1000_i128.pow([1e11, 1e14, 1e17].iter().filter(|below| size < **below).count() as u32);
    // A float has too few digits for the microseconds of a date.
    let (whole, fraction) = text.split_once(['.', ',']).unwrap_or((text, ""));
    let micros = match whole.parse::<i128>() {
        Ok(whole) if whole >= 100_000_000 && fraction.bytes().all(|byte| byte.is_ascii_digit()) => {
            (whole * nanos_each + i128::from(millionths(fraction)) * nanos_each / 1_000_000) / 1_000
        }
        _ => (size * nanos_each as f64 / 1e3).round() as i128,
    };
    i64::try_from(micros).ok().map(Moment::from_unix_micros)
}

/// A spreadsheet's count of days, to the nearest second.
pub(crate) fn serial(days: f64) -> Option<Moment> {
    SERIALS.contains(&days).then(|| Moment::from_unix_micros(((days - SERIAL_1970) * 86_400.0).round() as i64 * SECOND))
}

/// A time of day with no date, in microseconds from midnight.
pub(crate) fn time_of_day(text: &str) -> Option<i64> {
    let mut scanner = Scanner(text);
    let clock = scanner.clock()?;
    (scanner.0.is_empty() && text.contains(':')).then_some(clock)
}

fn millionths(digits: &str) -> i64 {
    digits.bytes().chain([b'0'; 6]).take(6).fold(0, |sum, digit| sum * 10 + i64::from(digit & 0xf))
}

enum DatePart<'a> {
    Digits(&'a str),
    Month(i8),
}

impl Stamp {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        Self::parse_in_order(text).or_else(|| Self::parse_in_order(&with_year_moved(text)?))
    }

    fn parse_in_order(text: &str) -> Option<Self> {
        let mut scanner = Scanner(text);
        let days = scanner.date()?;
        scanner.skip(|c| c.is_whitespace() || ",._日Tt".contains(c));
        let has_clock = !scanner.0.is_empty();
        let since_midnight = if has_clock { scanner.clock()? } else { 0 };
        let zone = scanner.zone()?;
        let [day_first, month_first, year_first] = days.map(|day| zone.moment(day? + since_midnight));
        let has_doubtful_zone = matches!(zone, Zone::Doubtful(_));
        let is_date = day_first.or(month_first).or(year_first).is_some();
        is_date.then_some(Self { day_first, month_first, year_first, has_clock, has_doubtful_zone })
    }
}

/// The `date` command and Java put the year last: `Fri Mar 14 08:00:00 CET 2025`.
fn with_year_moved(text: &str) -> Option<String> {
    let (rest, year) = text.rsplit_once(' ').filter(|(_, year)| year.len() == 4)?;
    let (day, clock) = rest.split_at(rest[..rest.find(':')?].rfind(' ')?);
    Some(format!("{day} {year}{clock}"))
}

fn midnight(year: &str, month: i8, day: &str) -> Option<i64> {
    let year = match (year.len(), year.parse::<i16>().ok()?) {
        (4, year @ 1800..3000) => year,
        (2, year @ ..69) => 2000 + year,
        (2, year) => 1900 + year,
        _ => return None,
    };
    let date = if day.len() <= 2 { Date::new(year, month, day.parse().ok()?).ok()? } else { return None };
    Some(Offset::UTC.to_timestamp(date.to_datetime(Time::midnight())).ok()?.as_microsecond())
}

/// The text that is still to be read.
struct Scanner<'a>(&'a str);

impl<'a> Scanner<'a> {
    fn skip(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let (taken, rest) = self.0.split_at(self.0.find(|c| !wanted(c)).unwrap_or(self.0.len()));
        self.0 = rest;
        taken
    }

    fn digits(&mut self) -> &'a str {
        self.skip(|c| c.is_ascii_digit())
    }

    /// The digits after one of `marks`, if both are there.
    fn digits_after(&mut self, marks: &[char]) -> Option<&'a str> {
        self.0 = self.0.strip_prefix(marks).filter(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))?;
        Some(self.digits())
    }

    /// Takes the first of `words` that the text starts with, if any.
    fn any_word(&mut self, words: &[&str]) -> bool {
        let starts = |word: &&&str| self.0.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
        let Some(word) = words.iter().find(starts) else { return false };
        self.0 = &self.0[word.len()..];
        true
    }

    /// Midnight of the day, read day first, month first and year first.
    fn date(&mut self) -> Option<[Option<i64>; 3]> {
        if self.any_word(&["mon", "tue", "wed", "thu", "fri", "sat", "sun"]) {
            self.skip(char::is_alphabetic);
        }
        let mut parts = SmallVec::<[DatePart; 3]>::new();
        while parts.len() < 3 {
            if !parts.is_empty() || self.0.starts_with([',', ' ']) {
                self.skip(|c| c.is_whitespace() || "-/.,年月".contains(c));
            }
            let whole = self.0;
            let digits = self.digits();
            if parts.is_empty() && matches!(digits.len(), 8 | 14) {
                self.0 = &whole[8..];
                return Some([midnight(&digits[..4], digits[4..6].parse().ok()?, &digits[6..8]); 3]);
            }
            // A spreadsheet's day number, joined to a column of clock times.
            if parts.is_empty() && digits.len() == 5 && self.0.starts_with(' ') && self.0.contains(':') {
                return Some([serial(digits.parse().ok()?).map(Moment::unix_micros); 3]);
            }
            parts.push(if digits.is_empty() { Month(self.month()?) } else { Digits(digits) });
        }
        let day = |year, month: &str, day| midnight(year, month.parse().ok()?, day);
        Some(match parts[..] {
            [Digits(year), Digits(b), Digits(c)] if year.len() == 4 => [day(year, b, c); 3],
            [Digits(a), Digits(b), Digits(c)] => [day(c, b, a), day(c, a, b), day(a, b, c)],
            [Digits(year), Month(month), Digits(day)] if year.len() == 4 => [midnight(year, month, day); 3],
            [Digits(day), Month(month), Digits(year)] | [Month(month), Digits(day), Digits(year)] => {
                [midnight(year, month, day); 3]
            }
            _ => return None,
        })
    }

    fn month(&mut self) -> Option<i8> {
        let name = self.skip(char::is_alphabetic).to_lowercase();
        let index = MONTHS.iter().position(|starts| starts.iter().any(|start| name.starts_with(start)))?;
        Some(index as i8 + 1)
    }

    fn clock(&mut self) -> Option<i64> {
        let first = self.digits();
        let (hour, minute, second) = match first.len() {
            6 => (&first[..2], &first[2..4], Some(&first[4..])),
            1 | 2 => (first, self.digits_after(&[':', '.'])?, self.digits_after(&[':', '.'])),
            _ => return None,
        };
        // MQTTX puts a colon before the milliseconds.
        let fraction = second.and_then(|_| self.digits_after(&['.', ',', ':'])).map_or(0, millionths);
        let sixtieths = |text: &str, most| text.parse::<i64>().ok().filter(|part| text.len() == 2 && *part <= most);
        let (minute, second) = (sixtieths(minute, 59)?, sixtieths(second.unwrap_or("00"), 60)?);
        self.skip(char::is_whitespace);
        let is_zone = self.0.bytes().take_while(u8::is_ascii_alphabetic).count() > 2;
        let am = !is_zone && self.any_word(&["am", "a.m.", "a. m."]);
        let pm = !is_zone && self.any_word(&["pm", "p.m.", "p. m."]);
        let hour = match (hour.parse::<i64>().ok()?, am, pm) {
            (hour @ ..=12, true, false) => hour % 12,
            (hour @ ..=12, false, true) => hour % 12 + 12,
            (hour @ ..24, false, false) => hour,
            (24, false, false) if minute + second == 0 => 24,
            _ => return None,
        };
        Some(((hour * 60 + minute) * 60 + second) * SECOND + fraction)
    }

    /// All that follows the clock. An offset decides, and a name may follow it: `+0100 CET`, `Z[Europe/Rome]`.
    fn zone(mut self) -> Option<Zone> {
        self.skip(char::is_whitespace);
        if self.0.is_empty() {
            return Some(Zone::Offset(0));
        }
        if let Some(zone) = Zone::named(self.0) {
            return Some(zone);
        }
        let offset = self.offset()?;
        let name = self.0.trim_start();
        let is_name = name.is_empty() || name.starts_with(['(', '[']) || Zone::named(name).is_some();
        is_name.then_some(Zone::Offset(offset))
    }

    /// How far ahead of UTC. mosquitto writes both a `Z` and an offset, and means the offset.
    fn offset(&mut self) -> Option<i64> {
        let is_utc = self.any_word(&["z", "utc", "gmt"]);
        let sign = if self.0.starts_with('+') { 1 } else { -1 };
        let Some(digits) = self.digits_after(&['+', '-', '\u{2212}']) else { return is_utc.then_some(0) };
        let (hours, minutes) = match digits.len() {
            4 => digits.split_at(2),
            _ => (digits, self.digits_after(&[':']).unwrap_or("0")),
        };
        let (hours, minutes) = (hours.parse::<i64>().ok()?, minutes.parse::<i64>().ok()?);
        (hours <= 14 && minutes < 60).then(|| sign * (hours * 60 + minutes) * 60 * SECOND)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_spellings_name_the_same_moment() {
        for text in [
            "2024-03-01T14:05:00",
            "2024/3/1 2:05 PM",
            "2024.03.01 14.05",
            "20240301T140500Z",
            "2024-03-01 19:35:00+05:30",
            "2024-03-01T15:05:00.000000Z+0100",
            "2024-03-01 14:05:00:000",
            "Fri, 01 Mar 2024 14:05:00 GMT",
            "March 1, 2024 2:05 p.m.",
            "1. März 2024, 14:05",
            "2024年3月1日 14:05",
            "45352 14:05",
            "2024-03-01 15:05:00 CET",
            "2024-03-01 9:05 AM EST",
            "2024-03-01 09:05 America/New_York",
            "2024-03-01T15:05[Europe/Berlin]",
            "2024-03-01T15:05:00+01:00[Europe/Berlin]",
            "2024-03-01 19:35:00 +0530 IST",
            "Fri Mar 01 2024 15:05:00 GMT+0100 (Central European Standard Time)",
            "Sat Mar  2 01:05:00 AEDT 2024",
        ] {
            assert_eq!(moment(text).map(|at| at.to_string()).as_deref(), Some("2024-03-01T14:05:00"), "{text}");
        }
    }

    #[test]
    fn what_is_impossible_or_ambiguous_is_no_moment() {
        for text in
            ["", "01/02/2024", "2023-02-29", "2024-03-01 13:00 AM", "2024-03-01 10:0", "2024-03-01 10:00 IST", "1.2.3"]
        {
            assert_eq!(moment(text), None, "{text}");
        }
    }

    #[test]
    fn a_place_has_the_offset_of_the_season() {
        assert_eq!(moment("2024-07-01 16:05 Europe/Berlin"), moment("2024-07-01 14:05"));
        assert_eq!(moment("2024-07-01 16:05 CEST"), moment("2024-07-01 14:05"));
        assert_eq!(moment("2024-07-01 16:05 Europe/Nowhere"), None);
    }

    #[test]
    fn unix_time_may_have_its_thousands_set_apart() {
        for text in ["1,700,000,000,000", "1.700.000.000,0", "1.7e9"] {
            assert_eq!(epoch(text), Some(Moment::from_unix_micros(1_700_000_000_000_000)), "{text}");
        }
    }

    #[test]
    fn unix_time_is_exact_in_every_unit() {
        for text in ["1700000000.123456789", "1700000000123.456", "1700000000123456", "1700000000123456789"] {
            assert_eq!(epoch(text), Some(Moment::from_unix_micros(1_700_000_000_123_456)), "{text}");
        }
    }
}
