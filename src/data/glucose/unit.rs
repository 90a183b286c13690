//! The two units of glucose, and how a heading or the values themselves show which is meant.

use std::fmt;

use serde::de::{Deserialize, Deserializer, Error};

use crate::data::table::Cell;
use crate::lang::{Diagnostic, Result};

/// A unit of glucose concentration.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unit {
    MgPerDl,
    MmolPerL,
}

const HELP: &str = "say which with `--unit mg/dL` or `--unit mmol/L` (in a scenario, `unit: mmol/L`)";

impl Unit {
    pub(crate) const ALL: [Self; 2] = [Self::MgPerDl, Self::MmolPerL];

    pub(crate) fn short_name(self) -> &'static str {
        if self == Self::MgPerDl { "mgdl" } else { "mmol" }
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::MgPerDl => "mg/dL",
            Self::MmolPerL => "mmol/L",
        }
    }

    /// Rounded far below any sensor's precision, so that it prints without a tail of float error.
    pub(super) fn to_mgdl(self, value: f64) -> f64 {
        let mgdl = if self == Self::MmolPerL { value * 18.0182 } else { value };
        (mgdl * 1e6).round() / 1e6
    }

    /// The unit that a heading mentions. A rate, such as `mg/dL/min`, is not one.
    pub(super) fn named_in(heading: &str) -> Option<Self> {
        let heading = heading.to_lowercase().replace([' ', '_'], "");
        let says = |spellings: &[&str]| spellings.iter().any(|spelling| heading.contains(spelling));
        if says(&["/dl/", "/l/", "/дл/", "/л/"]) {
            None
        } else if says(&["mg/dl", "mgdl", "мг/дл"]) {
            Some(Self::MgPerDl)
        } else {
            says(&["mmol", "ммоль"]).then_some(Self::MmolPerL)
        }
    }

    /// The unit of values that the file labels with `declared`. `middle` is their median, found in `cell`.
    pub(super) fn decide(
        file: &str,
        declared: Option<Self>,
        given: Option<Self>,
        (middle, cell): (f64, &Cell),
    ) -> Result<Self> {
        // Sensors report from 2.2 to 27.8 mmol/L, which is 40 to 500 mg/dL.
        let evident = match middle {
            ..25.0 => Some(Self::MmolPerL),
            35.0.. => Some(Self::MgPerDl),
            _ => None,
        };
        let text = &cell.text;
        let why = match (declared, given, evident) {
            (Some(declared), Some(given), Some(evident)) if declared != given && declared == evident => {
                format!("the file says {declared}, and values such as `{text}` agree, so it is not in {given}")
            }
            (_, Some(given), _) => return Ok(given),
            (Some(declared), None, Some(evident)) if declared != evident => {
                format!("the file is labelled {declared}, but values such as `{text}` look like {evident}")
            }
            (Some(unit), None, _) | (None, None, Some(unit)) => return Ok(unit),
            (None, None, None) => format!("the file names no unit, and `{text}` could be mg/dL or mmol/L"),
        };
        Err(Diagnostic::new(why).at_line(file, cell.line).help(HELP))
    }
}

impl fmt::Display for Unit {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(self.name())
    }
}

impl<'de> Deserialize<'de> for Unit {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let text = String::deserialize(input)?;
        let is_meant =
            |unit: &Self| [unit.name(), unit.short_name()].iter().any(|name| name.eq_ignore_ascii_case(&text));
        Self::ALL.into_iter().find(is_meant).ok_or_else(|| Error::unknown_variant(&text, &["mg/dL", "mmol/L"]))
    }
}
