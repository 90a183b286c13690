//! Recognises each maker's table, by its headings where we know the language and else by its structure.

use super::{Evidence, Unit};
use crate::data::table::{self, Row, TimeColumns, keyword};
use crate::lang::decimal::any_number;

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
    /// A sensor reading is a row that passes them all.
    pub(super) readings: Vec<RowFilter>,
    pub(super) evidence: Evidence,
}

/// A test of whether a row is a sensor reading.
pub(super) enum RowFilter {
    WithValue,
    /// It has one of these keywords in this column.
    Labelled(usize, Vec<String>),
    /// It has none of them.
    Unlabelled(usize, Vec<String>),
    /// It has a 0 in this column.
    TypeZero(usize),
}

impl GlucoseLayout {
    pub(super) fn is_reading(&self, row: &Row) -> bool {
        self.readings.iter().all(|filter| match filter {
            RowFilter::WithValue => !row.cell(self.value).is_empty(),
            RowFilter::Labelled(column, labels) => labels.contains(&keyword(row.cell(*column))),
            RowFilter::Unlabelled(column, labels) => !labels.contains(&keyword(row.cell(*column))),
            RowFilter::TypeZero(column) => any_number(row.cell(*column)) == Some(0.0),
        })
    }

    /// The layout of a maker's export, if this is the header of one. Its readings must be in any `column` named.
    pub(super) fn of_export(header: &Row, body: &[Row], column: Option<&str>) -> Option<Self> {
        let table = Headings::new(header.cells().collect(), body);
        let makers = [
            Headings::xdrip,
            Headings::carelink,
            Headings::tandem,
            Headings::dexcom,
            Headings::libre,
            Headings::tidepool,
        ];
        let layout = makers.iter().find_map(|maker| maker(&table))?;
        column.is_none_or(|wanted| table.picked(wanted) == Some(layout.value)).then_some(layout)
    }
}

pub(super) fn only(main: usize) -> TimeColumns {
    TimeColumns { main, clock: None }
}

fn labelled(column: usize, label: &str) -> Vec<RowFilter> {
    vec![RowFilter::Labelled(column, vec![label.into()])]
}

/// A possible header, and the first rows under it.
pub(super) struct Headings<'a> {
    pub(super) headings: Vec<&'a str>,
    pub(super) keys: Vec<String>,
    units: Vec<Option<Unit>>,
    body: &'a [Row],
}

impl<'a> Headings<'a> {
    pub(super) fn new(headings: Vec<&'a str>, body: &'a [Row]) -> Self {
        let keys = headings.iter().map(|heading| keyword(heading)).collect();
        let units = headings.iter().map(|heading| Unit::named_in(heading)).collect();
        Self { headings, keys, units, body }
    }

    /// The column with the earliest of these names.
    pub(super) fn named(&self, names: &[&str]) -> Option<usize> {
        names.iter().find_map(|name| self.keys.iter().position(|key| key == name))
    }

    /// The column that the user named, by its heading or its position from 1.
    pub(super) fn picked(&self, wanted: &str) -> Option<usize> {
        table::column_named(&self.headings, wanted).ok().or(table::index_at_position(wanted, self.keys.len()))
    }

    pub(super) fn has_unit(&self, column: usize) -> bool {
        self.units.get(column).is_some_and(Option::is_some)
    }

    fn with_unit(&self, wanted: impl Fn(&str) -> bool) -> Option<usize> {
        (0..self.keys.len()).find(|column| self.has_unit(*column) && wanted(&self.keys[*column]))
    }

    pub(super) fn layout(&self, format: &'static str, time: TimeColumns, value: usize) -> GlucoseLayout {
        let (width, unit) = (self.keys.len(), self.units[value]);
        let (readings, evidence) = (Vec::new(), Evidence::Sensor);
        GlucoseLayout { format, width, time, value, unit, unit_column: None, subject: None, readings, evidence }
    }

    fn xdrip(&self) -> Option<GlucoseLayout> {
        let value = self.named(&["udtcgms"])?;
        let time = TimeColumns { main: self.named(&["day"])?, clock: Some(self.named(&["time"])?) };
        let layout = self.layout(XDRIP, time, value);
        Some(GlucoseLayout { unit: Some(Unit::MgPerDl), readings: vec![RowFilter::WithValue], ..layout })
    }

    fn carelink(&self) -> Option<GlucoseLayout> {
        let signal = self.keys.iter().position(|key| key.contains("isig"));
        let by_name = self.with_unit(|key| key.starts_with("sensorglu"));
        let by_name = signal.or(self.named(&["index"])).and(by_name);
        let value = by_name.or_else(|| signal?.checked_sub(1).filter(|before| self.has_unit(*before)))?;
        let by_name = self.named(&["date", "datum"]).zip(self.named(&["time", "zeit", "uhrzeit"]));
        let (main, clock) = by_name.or(signal.map(|_| (1, 2)))?;
        let time = TimeColumns { main, clock: Some(clock) };
        Some(GlucoseLayout { readings: vec![RowFilter::WithValue], ..self.layout("carelink_csv", time, value) })
    }

    /// t:connect, and Tandem Source after it.
    fn tandem(&self) -> Option<GlucoseLayout> {
        let (time, kind) = (self.named(&["eventdatetime"])?, self.named(&["description"])?);
        let value = self.keys.iter().position(|key| key.starts_with("readings"))?;
        Some(GlucoseLayout { readings: labelled(kind, "egv"), ..self.layout("tandem_csv", only(time), value) })
    }

    fn dexcom(&self) -> Option<GlucoseLayout> {
        let value = self.with_unit(|_| true)?;
        let stamp = self.keys.iter().position(|key| key.contains("thhmm"));
        let seen = self.body.iter().find_map(|row| row.cells().position(|cell| cell.eq_ignore_ascii_case("egv")));
        let kind = seen.or_else(|| stamp.and(self.named(&["eventtype", "ereignisart"])));
        let kind = kind.or(stamp.filter(|stamp| *stamp == 1 && value == 7).map(|_| 2))?;
        let time = stamp.map(only).or_else(|| TimeColumns::among(&self.headings, self.body))?;
        let layout = self.layout("dexcom_clarity_csv", time, value);
        Some(GlucoseLayout { readings: labelled(kind, "egv"), ..layout })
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
        Some(GlucoseLayout { readings: vec![RowFilter::TypeZero(kind)], ..self.layout(format, only(time), value) })
    }

    fn tidepool(&self) -> Option<GlucoseLayout> {
        let (kind, value, time) = (self.named(&["type"])?, self.named(&["value"])?, self.named(&["time"])?);
        let is_known = |row: &Row| ["cbg", "smbg", "basal", "bolus"].contains(&&*keyword(row.cell(kind)));
        (self.named(&["devicetime", "uploadid"]).is_some() || self.body.iter().any(is_known)).then(|| GlucoseLayout {
            unit_column: self.named(&["units"]),
            readings: labelled(kind, "cbg"),
            ..self.layout("tidepool_csv", only(time), value)
        })
    }
}
