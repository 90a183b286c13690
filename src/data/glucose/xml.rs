//! Finds the readings of the OhioT1DM data set's XML.

use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};
use smol_str::SmolStr;

use super::Unit;
use super::raw::{RawReading, RawReadings};
use crate::data::DateOrder;
use crate::data::table::{Cell, LineCounter};
use crate::lang::{Diagnostic, Result};

pub(super) fn read(file: &str, text: &str) -> Result<RawReadings> {
    let mut raw = RawReadings::new("ohio_xml");
    raw.dates = Some(DateOrder::DayFirst);
    let mut reader = Reader::from_str(text);
    // For each element that is open, whether it is `glucose_level`.
    let mut open = Vec::new();
    let (mut subject, mut recognised) = (SmolStr::default(), false);
    let mut lines = LineCounter::new(text, 1);
    loop {
        let event = reader.read_event();
        let position = reader.buffer_position() as usize;
        let line = lines.line_at(position);
        let refuse = |why: &str| Err(Diagnostic::new(why).at_line(file, line));
        let (element, has_content) = match event {
            Ok(Event::Start(element)) => (element, true),
            Ok(Event::Empty(element)) => (element, false),
            Ok(Event::End(_)) => {
                open.pop();
                continue;
            }
            Ok(Event::Eof) if open.is_empty() => break,
            Ok(Event::Eof) | Err(quick_xml::Error::Syntax(_)) if position >= text.len() => {
                return refuse("the file is truncated: its XML stops before the end");
            }
            Ok(Event::Eof) | Err(_) => return refuse("this is not valid XML"),
            Ok(_) => continue,
        };
        let name = element.local_name().into_inner();
        match (name, open.last()) {
            ("patient", _) => subject = attribute(&element, "id"),
            ("glucose_level", _) => recognised = true,
            ("event", Some(true)) => {
                let value = Cell::new(line, attribute(&element, "value"));
                let entry = RawReading { value, unit: Some(Unit::MgPerDl), subject: subject.clone() };
                raw.add(attribute(&element, "ts"), entry);
            }
            ("event", _) => raw.add_other_record(line, attribute(&element, "ts")),
            _ => {}
        }
        if has_content {
            open.push(name == "glucose_level");
        }
    }
    if !recognised {
        return Err(Diagnostic::new("this XML has no `glucose_level` element, as OhioT1DM files do").in_file(file));
    }
    Ok(raw)
}

fn attribute(element: &BytesStart, name: &str) -> SmolStr {
    element.try_get_attribute(name).ok().flatten().map(|found| found.value.trim().into()).unwrap_or_default()
}
