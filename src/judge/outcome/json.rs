//! The JSON of those parts of an outcome that serde cannot derive field by field.
//!
//! Programs read an outcome's keys, so none is ever renamed or removed.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use serde_json::{Map, Value as Json, json};
use smol_str::SmolStr;

use super::{Outcome, ServiceReport};
use crate::lang::{Diagnostic, Duration, Time, Value};

/// The derived fields, with the verdict after the seed. That is worked out from the rest, so it is never read.
impl Serialize for Outcome {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let mut json = Outcome::serialize(self, serde_json::value::Serializer).map_err(ser::Error::custom)?;
        if let Json::Object(fields) = &mut json
            && let Some(seed) = fields.keys().position(|key| key == "seed")
        {
            fields.shift_insert(seed + 1, "verdict".into(), json!(self.verdict()));
        }
        json.serialize(to)
    }
}

impl<'de> Deserialize<'de> for Outcome {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let mut outcome = Outcome::deserialize(from)?;
        if let Some(members) = &mut outcome.members {
            members.first.truncate(members.failing.len());
            for (failed, member) in members.first.iter_mut().zip(&members.failing) {
                failed.member = *member;
            }
        }
        Ok(outcome)
    }
}

/// Converts a type to and from the one that stands for it in JSON.
macro_rules! json_as {
    ($own:ty, $json:ty, $write:expr, $read:expr) => {
        impl Serialize for $own {
            fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                <$json>::serialize(&$write(self), to)
            }
        }

        impl<'de> Deserialize<'de> for $own {
            fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                <$json>::deserialize(from).map($read)
            }
        }
    };
}

json_as!(Time, Duration, |time: &Time| time.elapsed(), |elapsed| Time::ZERO + elapsed);
json_as!(Duration, f64, |length: &Duration| length.seconds(), from_seconds);
json_as!(Diagnostic, Warning, Warning::of, Warning::into_diagnostic);
json_as!(ServiceReport, SavedService, SavedService::of, SavedService::into_report);

fn from_seconds(seconds: f64) -> Duration {
    Duration::from_micros((seconds * 1e6).round() as u64).min(Duration::LONGEST)
}

#[derive(Deserialize, Serialize)]
struct Warning {
    message: String,
    location: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    help: Option<String>,
}

impl Warning {
    fn of(diagnostic: &Diagnostic) -> Self {
        Self {
            message: diagnostic.message().into(),
            location: diagnostic.location().map(String::from),
            help: diagnostic.advice().map(String::from),
        }
    }

    fn into_diagnostic(self) -> Diagnostic {
        self.location.into_iter().fold(Diagnostic::new(self.message).maybe_help(self.help), Diagnostic::in_file)
    }
}

#[derive(Deserialize, Serialize)]
struct SavedService {
    name: SmolStr,
    #[serde(skip_deserializing)]
    crash: Option<String>,
    crash_seconds: Option<Time>,
    crash_status: Option<String>,
    output: Vec<String>,
}

impl SavedService {
    fn of(report: &ServiceReport) -> Self {
        let (name, output) = (report.name.clone(), report.output.clone());
        let (crash_seconds, crash_status) = report.crash.clone().unzip();
        Self { name, crash: report.complaint(), crash_seconds, crash_status, output }
    }

    fn into_report(self) -> ServiceReport {
        ServiceReport { name: self.name, crash: self.crash_seconds.zip(self.crash_status), output: self.output }
    }
}

#[derive(Deserialize, Serialize)]
struct Hits {
    fault: String,
    hits: u64,
}

pub(super) fn write_faults<S: Serializer>(faults: &[(String, u64)], to: S) -> Result<S::Ok, S::Error> {
    to.collect_seq(faults.iter().cloned().map(|(fault, hits)| Hits { fault, hits }))
}

pub(super) fn read_faults<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<(String, u64)>, D::Error> {
    Ok(Vec::deserialize(from)?.into_iter().map(|Hits { fault, hits }| (fault, hits)).collect())
}

pub(super) fn write_shown<S: Serializer>(shown: &[(SmolStr, Value)], to: S) -> Result<S::Ok, S::Error> {
    to.collect_map(shown.iter().map(|(device, values)| (device.as_str(), values)))
}

pub(super) fn read_shown<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<(SmolStr, Value)>, D::Error> {
    let read = |(device, values): (String, Json)| (device.into(), Value::deserialize(values).unwrap_or_default());
    Ok(Map::deserialize(from)?.into_iter().map(read).collect())
}

/// One text of `microseconds:value` pairs, since as a list thousands of points would take four lines each.
pub(super) fn write_points<S: Serializer>(points: &[(Time, f64)], to: S) -> Result<S::Ok, S::Error> {
    let pairs: Vec<String> = points.iter().map(|(at, value)| format!("{}:{value}", at.micros())).collect();
    to.serialize_str(&pairs.join(" "))
}

pub(super) fn read_points<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<(Time, f64)>, D::Error> {
    let point = |pair: &str| {
        let (micros, value) = pair.split_once(':')?;
        Some((Time::from_micros(micros.parse().ok()?), value.parse().ok().filter(|value: &f64| value.is_finite())?))
    };
    let points: Option<_> = String::deserialize(from)?.split_whitespace().map(point).collect();
    points.ok_or_else(|| de::Error::custom("a chart's points are damaged"))
}
