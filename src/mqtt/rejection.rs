//! Why a CONNACK says no.

use std::fmt;
use std::str::FromStr;

use crate::lang::suggest;

/// A reason code of MQTT 5. It is also given to earlier versions, which have fewer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Rejection(pub(crate) u8);

/// The first five are the return codes 1 to 5 of MQTT 3.1.1.
const NAMES: [(u8, &str); 11] = [
    (0x84, "bad_version"),
    (0x85, "bad_client_id"),
    (0x88, "unavailable"),
    (0x86, "bad_password"),
    (0x87, "not_authorized"),
    (0x89, "busy"),
    (0x8a, "banned"),
    (0x97, "quota_exceeded"),
    (0x9a, "retain_not_supported"),
    (0x9b, "qos_not_supported"),
    (0x9f, "rate_exceeded"),
];
/// The other codes that MQTT 5 lets a CONNACK have.
const UNNAMED: [u8; 10] = [0x80, 0x81, 0x82, 0x83, 0x8c, 0x90, 0x95, 0x99, 0x9c, 0x9d];

impl Rejection {
    pub(crate) const BAD_VERSION: Self = Self(0x84);
    pub(crate) const BAD_CLIENT_ID: Self = Self(0x85);
    pub(crate) const UNAVAILABLE: Self = Self(0x88);
    pub(crate) const NOT_AUTHORIZED: Self = Self(0x87);

    pub(crate) fn of_return_code(code: u8) -> Option<Self> {
        NAMES[..5].get(usize::from(code).checked_sub(1)?).map(|(code, _)| Self(*code))
    }

    pub(crate) fn is_about_login(self) -> bool {
        matches!(self.0, 0x86 | 0x87)
    }

    /// The nearest that MQTT 3.1.1 has.
    pub(crate) fn return_code(self) -> u8 {
        match NAMES[..5].iter().position(|(code, _)| *code == self.0) {
            Some(position) => position as u8 + 1,
            None if matches!(self.0, 0x8a | 0x8c) => 5,
            None => 3,
        }
    }
}

impl FromStr for Rejection {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = text.strip_prefix("0x").map_or_else(|| text.parse(), |digits| u8::from_str_radix(digits, 16)).ok();
        for (code, name) in NAMES.into_iter().chain(UNNAMED.map(|code| (code, ""))) {
            if number == Some(code) || !name.is_empty() && name == text {
                return Ok(Self(code));
            }
        }
        let help = || suggest(text, NAMES.map(|(_, name)| name)).unwrap_or_default();
        number.and_then(Self::of_return_code).ok_or_else(help)
    }
}

impl fmt::Display for Rejection {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match NAMES.iter().find(|(code, _)| *code == self.0) {
            Some((_, name)) => out.write_str(name),
            None => write!(out, "{:#x}", self.0),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reason_is_read_by_its_name_or_by_its_code_in_either_version() {
        for text in ["not_authorized", "5", "135", "0x87"] {
            assert_eq!(text.parse(), Ok(Rejection::NOT_AUTHORIZED));
        }
        assert_eq!(
            ["bad_password", "busy", "banned"].map(|text| text.parse::<Rejection>().unwrap().return_code()),
            [4, 3, 5]
        );
        assert!(["0", "6", "0x8b", ""].iter().all(|text| text.parse::<Rejection>().is_err()));
    }
}
