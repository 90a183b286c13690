//! Recognises each maker's table, by its headings where we know the language and else by its structure.

use super::Unit;
use crate::data::table::{Row, TableShape, TimeColumns, keyword};
use crate::lang::decimal::any_number;
use crate::lang::{Diagnostic, Result, stamp};

pub(super) const XDRIP: &str = "xdrip_csv";
pub(super) const PLAIN: &str = "plain_csv";

/// Where a table keeps its readings.
pub(super) struct GlucoseLayout {
    pub(super) format: &'static str,
    pub(super) width: usize,
    pub(super) time: TimeColumns,
    pub(super) value: usize,
    pub(super) unit: Option<Unit>,
    pub(super) unit_column: Option<usize>,
    pub(super) subject: Option<usize>,
    pub(super) readings: RowFilter,
}

/// Which rows are sensor readings.
pub(super) enum RowFilter {
    All,
    WithValue,
    /// Those with this word in this column.
    Labelled(usize, &'static str),
    /// Those with a 0 in this column.
    TypeZero(usize),
}

impl GlucoseLayout {
    pub(super) fn is_reading(&self, row: &Row) -> bool {
        match self.readings {
            RowFilter::All => true,
            RowFilter::WithValue => !row.cell(self.value).is_empty(),
            RowFilter::Labelled(column, label) => keyword(row.cell(column)) == label,
            RowFilter::TypeZero(column) => any_number(row.cell(column)) == Some(0.0),
        }
    }

    /// The layout of a maker's export, if this is the header of one.
    pub(super) fn of_export(header: &Row, body: &[Row]) -> Option<Self> {
        let table = Headings::new(header.cells().collect(), body);
        let makers = [Headings::xdrip, Headings::carelink, Headings::dexcom, Headings::libre, Headings::tidepool];
        makers.iter().find_map(|maker| maker(&table))
    }

    /// The layout of any other table with times and glucose values.
    pub(super) fn of_plain(file: &str, shape: &TableShape) -> Result<Option<Self>> {
        let table = Headings::new(shape.headings(), &shape.body);
        if shape.header.is_none() {
            return Ok(table.headless(shape));
        }
        let Some(value) = table.glucose_column(file)? else { return Ok(None) };
        let named = table.named(&["time", "timestamp", "date"]).map(|main| TimeColumns { main, clock: None });
        let Some(time) = shape.time_columns().or(named) else { return Ok(None) };
        let subject =
            table.named(&["subject", "subjectid", "patient", "patientid", "participant", "ptid", "usubjid", "id"]);
        let plain = Self { subject, unit_column: table.named(&["unit", "units"]), ..table.layout(PLAIN, time, value) };
        let unit = Some(Unit::MgPerDl);
        Ok(Some(match table.keys[value].as_str() {
            "gl" => Self { format: "iglu_csv", unit, ..plain },
            "cgm" if table.named(&["bg"]).is_some() => Self { format: "simglucose_csv", unit, ..plain },
            "sgv" => {
                let time = table.named(&["date"]).filter(|date| table.holds_epochs(*date)).map_or(time, only);
                Self { unit, ..table.layout("nightscout_table", time, value) }
            }
            _ => plain,
        }))
    }
}

fn only(main: usize) -> TimeColumns {
    TimeColumns { main, clock: None }
}

fn names_glucose(key: &str) -> bool {
    ["gluc", "gluk", "glyc", "glic", "glyk", "bloodsugar", "zucker"].iter().any(|stem| key.contains(stem))
}

/// A possible header, and the first rows under it.
struct Headings<'a> {
    headings: Vec<&'a str>,
    keys: Vec<String>,
    units: Vec<Option<Unit>>,
    body: &'a [Row],
}

impl<'a> Headings<'a> {
    fn new(headings: Vec<&'a str>, body: &'a [Row]) -> Self {
        let keys = headings.iter().map(|heading| keyword(heading)).collect();
        let units = headings.iter().map(|heading| Unit::named_in(heading)).collect();
        Self { headings, keys, units, body }
    }

    /// The column with the earliest of these names.
    fn named(&self, names: &[&str]) -> Option<usize> {
        names.iter().find_map(|name| self.keys.iter().position(|key| key == name))
    }

    fn has_unit(&self, column: usize) -> bool {
        self.units.get(column).is_some_and(Option::is_some)
    }

    fn with_unit(&self, wanted: impl Fn(&str) -> bool) -> Option<usize> {
        (0..self.keys.len()).find(|column| self.has_unit(*column) && wanted(&self.keys[*column]))
    }

    fn holds_epochs(&self, column: usize) -> bool {
        self.body.iter().filter(|row| stamp::epoch(row.cell(column)).is_some()).count() * 2 > self.body.len()
    }

    fn layout(&self, format: &'static str, time: TimeColumns, value: usize) -> GlucoseLayout {
        let (width, unit) = (self.keys.len(), self.units[value]);
        GlucoseLayout { format, width, time, value, unit, unit_column: None, subject: None, readings: RowFilter::All }
    }

    fn xdrip(&self) -> Option<GlucoseLayout> {
        let value = self.named(&["udtcgms"])?;
        let time = TimeColumns { main: self.named(&["day"])?, clock: Some(self.named(&["time"])?) };
        let layout = self.layout(XDRIP, time, value);
        Some(GlucoseLayout { unit: Some(Unit::MgPerDl), readings: RowFilter::WithValue, ..layout })
    }

    fn carelink(&self) -> Option<GlucoseLayout> {
        let signal = self.keys.iter().position(|key| key.contains("isig"));
        let by_name = self.with_unit(|key| key.starts_with("sensorglu"));
        let by_name = signal.or(self.named(&["index"])).and(by_name);
        let value = by_name.or_else(|| signal?.checked_sub(1).filter(|before| self.has_unit(*before)))?;
        let by_name = self.named(&["date", "datum"]).zip(self.named(&["time", "zeit", "uhrzeit"]));
        let (main, clock) = by_name.or(signal.map(|_| (1, 2)))?;
        let time = TimeColumns { main, clock: Some(clock) };
        Some(GlucoseLayout { readings: RowFilter::WithValue, ..self.layout("carelink_csv", time, value) })
    }

    fn dexcom(&self) -> Option<GlucoseLayout> {
        let value = self.with_unit(|_| true)?;
        let stamp = self.keys.iter().position(|key| key.contains("thhmm"));
        let seen = self.body.iter().find_map(|row| row.cells().position(|cell| cell.eq_ignore_ascii_case("egv")));
        let kind = seen.or_else(|| stamp.and(self.named(&["eventtype", "ereignisart"])));
        let kind = kind.or(stamp.filter(|stamp| *stamp == 1 && value == 7).map(|_| 2))?;
        let time = stamp.map(only).or_else(|| TimeColumns::among(&self.headings, self.body))?;
        let layout = self.layout("dexcom_clarity_csv", time, value);
        Some(GlucoseLayout { readings: RowFilter::Labelled(kind, "egv"), ..layout })
    }

    /// Both exports have the time, the record type, the automatic reading and the scan side by side.
    fn libre(&self) -> Option<GlucoseLayout> {
        let historic = self.with_unit(|key| key.contains("historic") || key.contains("verlauf"));
        let by_name = self.named(&["recordtype", "aufzeichnungstyp"]).zip(historic);
        let (kind, value) = by_name.or_else(|| {
            let value = self.with_unit(|_| true).filter(|value| *value >= 3 && self.has_unit(value + 1))?;
            let is_type = |row: &&Row| any_number(row.cell(value - 1)).is_some_and(|kind| kind < 20.0);
            let scans_apart = self.body.iter().all(|row| row.cell(value).is_empty() || row.cell(value + 1).is_empty());
            let typed = self.body.iter().filter(is_type).count() * 2 >= self.body.len();
            (typed && scans_apart).then_some((value - 1, value))
        })?;
        let time = if value > kind { kind.checked_sub(1)? } else { kind + 1 };
        let time = self.named(&["devicetimestamp", "gerätezeitstempel", "time"]).unwrap_or(time);
        let format = if time == 1 || self.named(&["id"]).is_some() { "libre_desktop_tsv" } else { "libreview_csv" };
        Some(GlucoseLayout { readings: RowFilter::TypeZero(kind), ..self.layout(format, only(time), value) })
    }

    fn tidepool(&self) -> Option<GlucoseLayout> {
        let (kind, value, time) = (self.named(&["type"])?, self.named(&["value"])?, self.named(&["time"])?);
        let is_known = |row: &Row| ["cbg", "smbg", "basal", "bolus"].contains(&&*keyword(row.cell(kind)));
        (self.named(&["devicetime", "uploadid"]).is_some() || self.body.iter().any(is_known)).then(|| GlucoseLayout {
            unit_column: self.named(&["units"]),
            readings: RowFilter::Labelled(kind, "cbg"),
            ..self.layout("tidepool_csv", only(time), value)
        })
    }

    /// Nightscout's date, Unix time and value, or else just a time and a value.
    fn headless(&self, shape: &TableShape) -> Option<GlucoseLayout> {
        let is_entry = |row: &&Row| any_number(row.cell(0)).is_none() && stamp::epoch(row.cell(1)).is_some();
        if shape.width >= 3 && self.body.iter().filter(is_entry).count() * 2 >= self.body.len() {
            return Some(GlucoseLayout { unit: Some(Unit::MgPerDl), ..self.layout("nightscout_table", only(1), 2) });
        }
        let time = shape.time_columns()?;
        let mut others = (0..shape.width).filter(|column| *column != time.main && Some(*column) != time.clock);
        let (Some(value), None) = (others.next(), others.next()) else { return None };
        Some(self.layout(PLAIN, time, value))
    }

    /// The one column of glucose values, or of several the one from a sensor.
    fn glucose_column(&self, file: &str) -> Result<Option<usize>> {
        let has_numbers =
            |column: usize| self.body.is_empty() || self.body.iter().any(|row| any_number(row.cell(column)).is_some());
        let bare = |column: usize| {
            self.keys[column].trim_end_matches("mgdl").trim_end_matches("mmoll").trim_end_matches("mmol")
        };
        let is_glucose = |column: &usize| {
            let key = bare(*column);
            let is_other = ["time", "date", "rate", "trend"].iter().any(|word| key.contains(word));
            names_glucose(key) && !is_other || ["gl", "cgm", "sgv", "sg", "bg"].contains(&key)
        };
        let is_measured = |column: &usize| self.has_unit(*column) && !self.keys[*column].contains("keto");
        let is_value = |column: &usize| ["value", "reading", "level", "wert"].contains(&bare(*column));
        let tests: [&dyn Fn(&usize) -> bool; 3] = [&is_glucose, &is_measured, &is_value];
        let matching = |test| (0..self.keys.len()).filter(test).collect::<Vec<_>>();
        let Some(mut found) = tests.into_iter().map(matching).find(|found| !found.is_empty()) else { return Ok(None) };
        let from_sensor =
            |column: usize| bare(column).contains("sensor") || ["gl", "cgm", "sgv", "sg"].contains(&bare(column));
        for better in [&has_numbers as &dyn Fn(usize) -> bool, &from_sensor] {
            if found.iter().any(|column| better(*column)) {
                found.retain(|column| better(*column));
            }
        }
        let [first, second, ..] = found[..] else { return Ok(found.first().copied()) };
        let message = format!("columns {} and {} could each hold the sensor's readings", first + 1, second + 1);
        Err(Diagnostic::new(message).in_file(file).help("put `sensor` in the heading of the right one"))
    }
}
