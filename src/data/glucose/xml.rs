//! Finds the readings in Apple Health's export and in the OhioT1DM data set. The XML is streamed, as it can be vast.

use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};
use smol_str::SmolStr;

use super::raw::{RawReading, RawReadings};
use super::{SkipReason, Unit};
use crate::data::table::{Cell, unreadable, unrecognised};
use crate::data::{DateOrder, TextInput};
use crate::lang::{Diagnostic, Result};

const APPLE: &str = "apple_health_xml";
const OHIO: &str = "ohio_xml";

/// What has been found so far.
#[derive(Default)]
struct XmlReadings {
    raw: RawReadings,
    subject: SmolStr,
    /// Apple's last reading with its time and its app, until its metadata has been seen.
    pending: Option<(SmolStr, RawReading, SmolStr)>,
    first_app: Option<SmolStr>,
    has_other_app: bool,
}

pub(super) fn read(input: TextInput) -> Result<RawReadings> {
    let file = input.name().to_owned();
    let (mut reader, mut buffer) = (Reader::from_reader(input), Vec::new());
    // For each element that is open, whether it is `glucose_level`.
    let mut open = Vec::new();
    let (mut found, mut line) = (XmlReadings::default(), 1);
    loop {
        line += memchr::memchr_iter(b'\n', &buffer).count() as u64;
        buffer.clear();
        let why = match reader.read_event_into(&mut buffer) {
            Ok(Event::Start(element)) => {
                found.see(&element, open.last() == Some(&true), line);
                open.push(element.local_name().into_inner() == "glucose_level");
                continue;
            }
            Ok(Event::Empty(element)) => {
                found.see(&element, open.last() == Some(&true), line);
                continue;
            }
            Ok(Event::End(_)) => {
                open.pop();
                continue;
            }
            Ok(Event::Eof) if open.is_empty() => break,
            Ok(Event::Eof) | Err(quick_xml::Error::Syntax(_)) => "the file is truncated: its XML stops before the end",
            Err(quick_xml::Error::Io(error)) => return Err(unreadable(&file, &error)),
            Err(_) => "this is not valid XML",
            Ok(_) => continue,
        };
        let error = if found.raw.format.is_empty() { unrecognised(why) } else { Diagnostic::new(why) };
        return Err(error.at_line(file, line));
    }
    found.keep_pending();
    if found.raw.format.is_empty() {
        let help = "it should be Apple Health's `export.xml`, or an OhioT1DM file";
        return Err(unrecognised("this XML has no `HealthData` or `glucose_level` element").in_file(file).help(help));
    }
    if found.has_other_app {
        let message = "the readings come from several apps, and all were taken as one sensor's";
        found.raw.warnings.push(Diagnostic::new(message).in_file(file));
    }
    Ok(found.raw)
}

impl XmlReadings {
    fn see(&mut self, element: &BytesStart, is_in_glucose_level: bool, line: u64) {
        let attribute = |name: &str| -> SmolStr {
            element.try_get_attribute(name).ok().flatten().map(|found| found.value.trim().into()).unwrap_or_default()
        };
        let reading =
            |unit| RawReading { value: Cell::new(line, attribute("value")), unit, subject: self.subject.clone() };
        match element.local_name().into_inner() {
            "HealthData" => self.raw.format = APPLE,
            "Record" if attribute("type") == "HKQuantityTypeIdentifierBloodGlucose" => {
                let reading = reading(Unit::named_in(&attribute("unit")));
                self.keep_pending();
                self.pending = Some((attribute("startDate"), reading, attribute("sourceName")));
            }
            "Record" => {
                self.keep_pending();
                self.raw.leave_out(line, SkipReason::OtherRecord);
            }
            // Only finger sticks are typed in, or tied to a meal.
            "MetadataEntry" if attribute("value") != "0" => {
                if ["HKWasUserEntered", "HKBloodGlucoseMealTime"].contains(&&*attribute("key"))
                    && let Some((time, reading, _)) = self.pending.take()
                {
                    self.raw.add_other_record(reading.value.line, time);
                }
            }
            "MetadataEntry" => {}
            "patient" => self.subject = attribute("id"),
            "glucose_level" => (self.raw.format, self.raw.dates) = (OHIO, Some(DateOrder::DayFirst)),
            "event" if is_in_glucose_level => self.raw.add(attribute("ts"), reading(Some(Unit::MgPerDl))),
            "event" => self.raw.add_other_record(line, attribute("ts")),
            _ => self.keep_pending(),
        }
    }

    fn keep_pending(&mut self) {
        if let Some((time, reading, app)) = self.pending.take() {
            self.has_other_app |= *self.first_app.get_or_insert_with(|| app.clone()) != app;
            self.raw.add(time, reading);
        }
    }
}
