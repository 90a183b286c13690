//! A trace: the JSON Lines file that keeps a run's events.

mod read;
mod write;

use serde::{Deserialize, Serialize};

use crate::lang::{Moment, Value};

pub(crate) use read::{TraceLine, TraceReader};
pub(crate) use write::TraceWriter;

const VERSION: u32 = 1;

/// A trace's first line.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct TraceHeader {
    pub(crate) scenario: String,
    pub(crate) seed: u64,
    /// The calendar at time zero, in microseconds from 1970.
    pub(crate) origin_us: i64,
    /// A record. Lengths of time are spelt as text.
    pub(crate) params: Value,
    pub(crate) faults: Vec<String>,
    /// Whether it is what one subscriber saw, and not a run.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_capture: bool,
    /// Whether it has a line for each acknowledgement.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) has_acknowledgements: bool,
    /// Which of the other kinds of event that a run can do without are all there, such as `connecting`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) has_events: Vec<String>,
    /// The shortest time that could be measured, if outside programs ran faster than life.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) resolution_us: Option<u64>,
}

impl TraceHeader {
    /// For what one subscriber saw, from `origin` on.
    pub(crate) fn of_capture(origin: Moment) -> Self {
        Self {
            scenario: "recording".into(),
            seed: 1,
            origin_us: origin.unix_micros(),
            params: Value::Record([].into()),
            faults: Vec::new(),
            is_capture: true,
            has_acknowledgements: false,
            has_events: Vec::new(),
            resolution_us: None,
        }
    }
}
