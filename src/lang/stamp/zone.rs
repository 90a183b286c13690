//! Time zones by name. The IANA database is built in, so a log gives the same times on every machine.

use jiff::tz::{TimeZone, TimeZoneDatabase};

use super::SECOND;
use crate::lang::Moment;

/// Each offset in minutes, with its abbreviations.
const ABBREVIATIONS: [(i64, &[&str]); 26] = [
    (-600, &["HST"]),
    (-540, &["AKST"]),
    (-480, &["PST", "AKDT"]),
    (-420, &["MST", "PDT"]),
    (-360, &["CST", "MDT"]),
    (-300, &["EST", "CDT"]),
    (-240, &["AST", "EDT"]),
    (-210, &["NST"]),
    (-180, &["ADT", "BRT", "ART"]),
    (-150, &["NDT"]),
    (0, &["UTC", "GMT", "WET"]),
    (60, &["CET", "MEZ", "BST", "WEST", "WAT"]),
    (120, &["CEST", "MESZ", "EET", "SAST", "CAT"]),
    (180, &["EEST", "MSK", "EAT", "IDT"]),
    (300, &["PKT"]),
    (330, &["IST"]),
    (345, &["NPT"]),
    (420, &["WIB", "ICT"]),
    (480, &["AWST", "HKT", "SGT", "WITA"]),
    (540, &["JST", "KST", "WIT"]),
    (570, &["ACST"]),
    (600, &["AEST"]),
    (630, &["ACDT"]),
    (660, &["AEDT"]),
    (720, &["NZST"]),
    (780, &["NZDT"]),
];

/// These also stand for the time in China, Ireland or Israel, Arabia, and the Philippines.
const SHARED: [&str; 4] = ["CST", "IST", "AST", "PST"];

/// What a written time is local to. Offsets are microseconds ahead of UTC.
pub(super) enum Zone {
    Offset(i64),
    /// The commonest meaning of an abbreviation that has several, or 0 for one that is unknown.
    Doubtful(i64),
    Place(TimeZone),
}

impl Zone {
    /// An abbreviation such as `CET`, or a name such as `Europe/Berlin`. Either may be in brackets.
    pub(super) fn named(text: &str) -> Option<Self> {
        let name = text.trim_matches(['[', ']', '(', ')']);
        if name.contains('/') {
            return TimeZoneDatabase::bundled().get(name).ok().map(Self::Place);
        }
        if !(3..=5).contains(&name.len()) || !name.bytes().all(|byte| byte.is_ascii_uppercase()) {
            return None;
        }
        match ABBREVIATIONS.iter().find(|(_, names)| names.contains(&name)) {
            Some((minutes, _)) if SHARED.contains(&name) => Some(Self::Doubtful(minutes * 60 * SECOND)),
            Some((minutes, _)) => Some(Self::Offset(minutes * 60 * SECOND)),
            None => name.ends_with('T').then_some(Self::Doubtful(0)),
        }
    }

    /// The moment at which its clocks show `local`, counted as Unix time is. Of a repeated hour, the first.
    pub(super) fn moment(&self, local: i64) -> Option<Moment> {
        let micros = match self {
            Self::Offset(offset) | Self::Doubtful(offset) => local - offset,
            Self::Place(zone) => zone.to_timestamp(Moment::from_unix_micros(local).civil()).ok()?.as_microsecond(),
        };
        Some(Moment::from_unix_micros(micros))
    }
}
