//! Finds the readings in a table of no known maker. A column is glucose only if its heading, its unit or the user says so.

use indexmap::IndexSet;

use super::layout::{GlucoseLayout, Headings, PLAIN, RowFilter, only};
use super::{Evidence, GlucoseOptions, Unit};
use crate::data::table::{Row, TableShape, TableText, keyword, unrecognised, words};
use crate::lang::decimal::is_number;
use crate::lang::{Diagnostic, Result, shorten, stamp};

const COLUMN_HELP: &str =
    "say which column holds glucose, by heading or position, with `--column 2` (in a scenario, `column: 2`)";

/// Headings with one of these in them are about something else, whatever their unit.
const OTHER_STEMS: [&str; 15] = [
    "time",
    "date",
    "rate",
    "trend",
    "keto",
    "lactat",
    "cholest",
    "triglyc",
    "creatin",
    "target",
    "threshold",
    "sensitiv",
    "serial",
    "input",
    "calibrat",
];
const SENSOR_WORDS: [&str; 5] = ["sensor", "cgm", "sgv", "egv", "gl"];
/// Labels of rows that a person measured or typed in.
const MANUAL_STEMS: [&str; 12] =
    ["manu", "meter", "finger", "strip", "capillar", "calibrat", "kalibr", "scan", "smbg", "bolus", "insulin", "carb"];
const MANUAL_LABELS: [&str; 4] = ["bg", "bgm", "mbg", "cal"];

/// A table whose columns are being chosen.
pub(super) struct PlainTable<'a> {
    file: &'a str,
    text: TableText<'a>,
    shape: &'a TableShape,
    table: Headings<'a>,
    pub(super) warnings: Vec<Diagnostic>,
}

impl<'a> PlainTable<'a> {
    pub(super) fn new(file: &'a str, text: TableText<'a>, shape: &'a TableShape) -> Self {
        Self { file, text, shape, table: Headings::new(shape.headings(), &shape.body), warnings: Vec::new() }
    }

    pub(super) fn layout(&mut self, options: &GlucoseOptions) -> Result<GlucoseLayout> {
        let (table, unit) = (&self.table, Some(Unit::MgPerDl));
        if options.column.is_none() && self.is_nightscouts() {
            return Ok(GlucoseLayout { unit, ..table.layout("nightscout_table", only(1), 2) });
        }
        let Some(time) = self.shape.time_columns().or(table.named(&["time", "timestamp", "date"]).map(only)) else {
            return Err(self.no_table());
        };
        let is_free = |column: &usize| *column != time.main && Some(*column) != time.clock;
        let numeric: Vec<_> =
            (0..table.keys.len()).filter(is_free).filter(|column| self.has_numbers(*column)).collect();
        let (value, evidence) = self.glucose_column(&numeric, options)?;
        let subjects =
            ["subject", "subjectid", "patient", "patientid", "participant", "ptid", "usubjid", "entityid", "id"];
        let mut plain = GlucoseLayout {
            evidence,
            subject: table.named(&subjects),
            unit_column: self.unit_column(),
            ..table.layout(PLAIN, time, value)
        };
        match table.keys[value].as_str() {
            "gl" => (plain.format, plain.unit) = ("iglu_csv", unit),
            "cgm" if table.named(&["bg"]).is_some() => (plain.format, plain.unit) = ("simglucose_csv", unit),
            "sgv" => {
                let time = table.named(&["date"]).filter(|date| self.holds_epochs(*date)).map_or(time, only);
                return Ok(GlucoseLayout { unit, ..table.layout("nightscout_table", time, value) });
            }
            _ => {}
        }
        if !self.is_named_glucose(value) && !table.has_unit(value) {
            plain.readings.extend(self.rows_in_glucose_units(value)?);
        }
        plain.readings.extend(self.rows_of_the_sensor(value));
        Ok(plain)
    }

    /// With no header: a date, Unix time, the value and its trend.
    fn is_nightscouts(&self) -> bool {
        let has_trend = |row: &Row| {
            let trend = keyword(row.cell(3));
            ["flat", "none", "notcomputable"].contains(&&*trend) || trend.ends_with("up") || trend.ends_with("down")
        };
        self.shape.header.is_none() && self.holds_epochs(1) && self.shape.body.iter().any(has_trend)
    }

    fn holds_epochs(&self, column: usize) -> bool {
        let body = &self.shape.body;
        body.iter().filter(|row| stamp::epoch(row.cell(column)).is_some()).count() * 2 > body.len()
    }

    fn has_numbers(&self, column: usize) -> bool {
        self.shape.body.is_empty() || self.shape.body.iter().any(|row| is_number(row.cell(column)))
    }

    fn no_table(&self) -> Diagnostic {
        let help = "it should be a sensor app's export with its header, or a table with columns such as `time,mgdl`";
        unrecognised("no table of times and glucose values was found in this file").in_file(self.file).help(help)
    }

    /// A heading as a keyword, without its unit.
    fn bare(&self, column: usize) -> &str {
        self.table.keys[column].trim_end_matches("mgdl").trim_end_matches("mmoll").trim_end_matches("mmol")
    }

    fn is_named_sensor(&self, column: usize) -> bool {
        self.bare(column) == "sg"
            || words(self.table.headings[column]).iter().any(|word| SENSOR_WORDS.contains(&&**word))
    }

    fn is_named_glucose(&self, column: usize) -> bool {
        let stems = ["gluc", "gluk", "glyc", "glic", "glyk", "bloodsugar", "zucker", "глюкоз", "血糖"];
        let is_short_name = |word: &String| word != "sensor" && SENSOR_WORDS.contains(&&**word);
        let words = words(self.table.headings[column]);
        stems.iter().any(|stem| self.bare(column).contains(stem))
            || ["sg", "bg"].contains(&self.bare(column))
            || (words.iter().any(is_short_name) && !words.contains(&"id".into()))
    }

    fn evidence(&self, column: usize) -> Option<Evidence> {
        let (is_named, has_unit) = (self.is_named_glucose(column), self.table.has_unit(column));
        if OTHER_STEMS.iter().any(|stem| self.bare(column).contains(stem)) || !(is_named || has_unit) {
            None
        } else if self.is_named_sensor(column) || self.table.keys[column].contains("sensor") {
            Some(Evidence::Sensor)
        } else {
            Some(if is_named { Evidence::Name } else { Evidence::Unit })
        }
    }

    /// `numeric` are the columns of numbers, other than the time.
    fn glucose_column(&self, numeric: &[usize], options: &GlucoseOptions) -> Result<(usize, Evidence)> {
        if let Some(wanted) = &options.column {
            let missing = || unrecognised(format!("the log has no column `{wanted}`")).in_file(self.file);
            let column = self.table.picked(wanted).ok_or_else(|| missing().help(self.choices(numeric)))?;
            return Ok((column, Evidence::Sensor));
        }
        let rank = |column: usize| Some((numeric.contains(&column), self.evidence(column)?));
        let all = 0..self.table.keys.len();
        if let Some(best @ (_, evidence)) = all.clone().filter_map(rank).max() {
            let found: Vec<_> = all.filter(|column| rank(*column) == Some(best)).collect();
            let [first, second, ..] = found[..] else { return Ok((found[0], evidence)) };
            let message = format!("columns {} and {} could each hold the sensor's readings", first + 1, second + 1);
            let error = if evidence == Evidence::Sensor { Diagnostic::new(message) } else { unrecognised(message) };
            return Err(error.in_file(self.file).help(self.choices(&found)));
        }
        let is_value =
            |column: &&usize| ["value", "reading", "level", "wert", "valeur", "valor"].contains(&self.bare(**column));
        let value = numeric.iter().find(is_value).or(if numeric.len() == 1 { numeric.first() } else { None });
        if let Some(&value) = value
            && (self.rows_in_glucose_units(value)?.is_some() || options.unit.is_some())
        {
            return Ok((value, Evidence::Unit));
        }
        if numeric.is_empty() {
            return Err(self.no_table());
        }
        Err(self.no_table().context("since no column has the name or the unit of glucose").help(self.choices(numeric)))
    }

    /// Only columns of numbers are named, as a title that was taken for the header may name the patient.
    fn choices(&self, columns: &[usize]) -> String {
        let name = |column: &usize| match self.table.headings[*column] {
            "" => (column + 1).to_string(),
            heading => format!("`{}`", shorten(heading, 40)),
        };
        let names: Vec<_> = columns.iter().take(10).map(name).collect();
        if names.is_empty() { COLUMN_HELP.into() } else { format!("{COLUMN_HELP}; it could be {}", names.join(" or ")) }
    }

    fn unit_column(&self) -> Option<usize> {
        let names = ["unit", "units", "unitofmeasurement", "uom", "einheit", "unité", "unidad", "unità", "eenheid"];
        let is_unit = |cell: &str| cell.len() <= "mmol / L".len() && Unit::named_in(cell).is_some();
        let by_content = || self.shape.body.iter().find_map(|row| row.cells().position(is_unit));
        self.table.named(&names).or_else(by_content)
    }

    /// The different texts in a column, among all the rows that have a value.
    fn labels(&self, column: usize, value: usize) -> IndexSet<String> {
        const MOST: usize = 1000;
        let (mut rows, mut row) = (self.text.rows(self.file, self.shape.delimiter), Row::default());
        let mut labels = IndexSet::new();
        while labels.len() < MOST && rows.read(&mut row).unwrap_or(false) {
            if self.shape.holds(&row) && !row.cell(value).is_empty() && !labels.contains(row.cell(column)) {
                labels.insert(row.cell(column).to_owned());
            }
        }
        labels
    }

    /// A diary keeps glucose, insulin and food in one column, and each row's unit in another.
    fn rows_in_glucose_units(&self, value: usize) -> Result<Option<RowFilter>> {
        let Some(column) = self.unit_column() else { return Ok(None) };
        let (own, mut others): (Vec<_>, Vec<_>) =
            self.labels(column, value).into_iter().partition(|label| Unit::named_in(label).is_some());
        if !own.is_empty() {
            return Ok(Some(RowFilter::Labelled(column, own.iter().map(|label| keyword(label)).collect())));
        }
        others.retain(|label| !label.is_empty() && !is_number(label));
        if others.is_empty() {
            return Ok(None);
        }
        let units = shorten(&format!("`{}`", others.join("`, `")), 60).into_owned();
        let error = unrecognised(format!("this log holds no glucose: the units of its values are {units}"));
        Err(error.in_file(self.file).help("a glucose log's values are in mg/dL or mmol/L"))
    }

    /// An export that we do not know may mix finger sticks with the sensor's readings.
    fn rows_of_the_sensor(&mut self, value: usize) -> Option<RowFilter> {
        let endings = ["type", "typ", "kind", "event", "ereignis", "source", "method", "description"];
        let names_kind = |column: &usize| endings.iter().any(|ending| self.table.keys[*column].ends_with(ending));
        let with_labels = |column| (column, self.labels(column, value).iter().map(|label| keyword(label)).collect());
        let mut columns = (0..self.table.keys.len()).filter(names_kind).map(with_labels);
        let (column, labels): (usize, IndexSet<String>) =
            columns.find(|(_, labels): &(_, IndexSet<_>)| labels.len() > 1)?;
        let is_manual =
            |label: &String| MANUAL_LABELS.contains(&&**label) || MANUAL_STEMS.iter().any(|stem| label.contains(stem));
        let (manual, kept): (Vec<_>, Vec<_>) = labels.into_iter().partition(is_manual);
        if kept.len() != 1 {
            let message =
                format!("column {} shows several kinds of row that were taken as sensor readings", column + 1);
            self.warnings.push(Diagnostic::new(message).in_file(self.file).help("remove the rows that are not"));
        }
        if kept.is_empty() { None } else { Some(RowFilter::Unlabelled(column, manual)) }
    }
}
