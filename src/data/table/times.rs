//! Reads a whole column of times, deciding from all of it what no single cell can tell.

use std::ops::RangeInclusive;

use strum::{EnumMessage, IntoStaticStr, VariantArray};

use super::shape::words;
use super::{Cell, DecimalMarks};
use crate::lang::decimal::{Decimal, is_number, number};
use crate::lang::stamp::{DAY, SECOND, SERIALS, Stamp, epoch, serial, time_of_day};
use crate::lang::{Diagnostic, Duration, Moment, Result};

/// How to read a date such as 01/02/2025.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize, EnumMessage, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case")]
#[serde(rename_all = "kebab-case")]
pub(crate) enum DateOrder {
    DayFirst,
    MonthFirst,
}

const HELP: &str = "say which with `--dates day-first` or `--dates month-first` (in a scenario, `dates: day-first`)";

/// A longer jump between two times shows a clock that was not set.
pub(crate) const FAR_APART: Duration = Duration::from_secs(10 * 366 * 86_400);

/// A column of times, read as moments.
pub(crate) struct Times {
    /// One for each cell, or none where it could not be read.
    pub(crate) moments: Vec<Option<Moment>>,
    /// False for times with no date, which count from `Moment::ORIGIN`.
    pub(crate) calendar: bool,
    pub(crate) warning: Option<Diagnostic>,
}

impl Times {
    /// The heading matters to plain numbers only: it can give their unit, or say that they are dates.
    pub(crate) fn read(file: &str, heading: &str, cells: &[Cell], order: Option<DateOrder>) -> Result<Self> {
        let stamps: Vec<_> = cells.iter().map(|cell| Stamp::parse(&cell.text)).collect();
        let undated = || cells.iter().zip(&stamps).filter(|(_, stamp)| stamp.is_none()).map(|(cell, _)| &cell.text);
        let dated = stamps.iter().flatten().count();
        if undated().filter(|text| is_number(text)).count() > dated {
            return from_numbers(file, heading, cells);
        }
        if undated().filter_map(|text| time_of_day(text)).count() > dated {
            return Ok(from_clock(cells));
        }
        let meaning = choose_order(file, cells, &stamps, order)?;
        let mut times = Self::dated(stamps.iter().map(|stamp| stamp.as_ref().and_then(meaning)).collect());
        if let Some(row) = stamps.iter().position(|stamp| stamp.is_some_and(|stamp| stamp.has_doubtful_zone))
            && let Some(at) = times.moments[row]
        {
            let message = format!("the zone in `{}` has no single meaning, and it was read as {at}Z", cells[row].text);
            let help =
                "if that is wrong, write the zone as an offset such as `+08:00`, or a name such as `Asia/Manila`";
            times.warning = Some(Diagnostic::new(message).at_line(file, cells[row].line).help(help));
        }
        Ok(times)
    }

    fn dated(moments: Vec<Option<Moment>>) -> Self {
        Self { moments, calendar: true, warning: None }
    }

    fn undated(moments: Vec<Option<Moment>>) -> Self {
        Self { moments, calendar: false, warning: None }
    }
}

/// The stretch with the most times, up to any jump of decades that is also far longer than the usual step.
pub(crate) fn usual_span(times: impl Iterator<Item = Moment>) -> RangeInclusive<Moment> {
    let mut times: Vec<_> = times.collect();
    times.sort_unstable();
    let mut steps: Vec<_> = times.windows(2).map(|pair| pair[1] - pair[0]).collect();
    steps.sort_unstable();
    let usual = steps.get(steps.len().saturating_sub(1) / 2).copied().unwrap_or_default();
    let stretches = times.chunk_by(|earlier, later| *later - *earlier <= FAR_APART.max(usual.times(100)));
    match stretches.max_by_key(|stretch| stretch.len()) {
        Some(stretch) => stretch[0]..=stretch[stretch.len() - 1],
        None => Moment::ORIGIN..=Moment::ORIGIN,
    }
}

type Meaning = fn(&Stamp) -> Option<Moment>;

const DAY_FIRST: Meaning = |stamp| stamp.day_first;
const MONTH_FIRST: Meaning = |stamp| stamp.month_first;
const YEAR_FIRST: Meaning = |stamp| stamp.year_first;

fn choose_order(file: &str, cells: &[Cell], stamps: &[Option<Stamp>], given: Option<DateOrder>) -> Result<Meaning> {
    let first = |wanted: fn(&Stamp) -> bool| {
        cells.iter().zip(stamps).find_map(|(cell, stamp)| stamp.as_ref().is_some_and(wanted).then_some(cell))
    };
    let refuse = |cell: &Cell, why: &str| {
        Err(Diagnostic::new(format!("the date `{}` {why}", cell.text)).at_line(file, cell.line).help(HELP))
    };
    let Some(open) = first(|stamp| stamp.day_first != stamp.month_first || stamp.day_first.is_none()) else {
        return Ok(DAY_FIRST);
    };
    let only_day = first(|stamp| stamp.day_first.is_some() && stamp.month_first.is_none());
    let only_month = first(|stamp| stamp.day_first.is_none() && stamp.month_first.is_some());
    match (given, only_day, only_month) {
        (Some(DateOrder::DayFirst), None, Some(cell)) => return refuse(cell, "cannot have its day first"),
        (Some(DateOrder::MonthFirst), Some(cell), None) => return refuse(cell, "cannot have its month first"),
        (Some(DateOrder::DayFirst), ..) => return Ok(DAY_FIRST),
        (Some(DateOrder::MonthFirst), ..) => return Ok(MONTH_FIRST),
        (None, Some(day), Some(month)) => {
            return refuse(day, &format!("has its day first, but `{}` on line {} its month", month.text, month.line));
        }
        _ => {}
    }
    let [by_day, by_month, by_year] = [DAY_FIRST, MONTH_FIRST, YEAR_FIRST].map(|meaning| midnights(stamps, meaning));
    Ok(match (only_day, only_month) {
        _ if by_year > 2 * by_day.max(by_month) => YEAR_FIRST,
        (Some(_), _) => DAY_FIRST,
        (_, Some(_)) => MONTH_FIRST,
        _ if by_day > 2 * by_month => DAY_FIRST,
        _ if by_month > 2 * by_day => MONTH_FIRST,
        // No locale writes dots with the month first.
        _ if open.text.trim_start_matches(|c: char| c.is_ascii_digit()).starts_with('.') => DAY_FIRST,
        _ => return refuse(open, "could have its day or its month first, and nothing in the file tells which"),
    })
}

/// How often the log runs on through midnight when read this way. The wrong way, it jumps by months.
fn midnights(stamps: &[Option<Stamp>], meaning: Meaning) -> usize {
    let mut times: Vec<_> = stamps.iter().flatten().filter_map(meaning).map(Moment::unix_micros).collect();
    times.sort_unstable();
    let runs_on = |pair: &&[i64]| pair[0].div_euclid(DAY) != pair[1].div_euclid(DAY) && pair[1] - pair[0] <= DAY / 2;
    times.windows(2).filter(runs_on).count()
}

/// Times of day, in the order written. A step of over half a day passes midnight, forwards or backwards.
fn from_clock(cells: &[Cell]) -> Times {
    let mut last: Option<i64> = None;
    let mut place = |clock: i64| {
        let at = last.map_or(clock, |last| last + (clock - last + DAY / 2).rem_euclid(DAY) - DAY / 2);
        last = Some(at);
        after_origin(at)
    };
    Times::undated(cells.iter().map(|cell| time_of_day(&cell.text).map(&mut place)).collect())
}

fn after_origin(micros: i64) -> Moment {
    Moment::from_unix_micros(Moment::ORIGIN.unix_micros().saturating_add(micros))
}

fn from_numbers(file: &str, heading: &str, cells: &[Cell]) -> Result<Times> {
    let mut marks = DecimalMarks::default();
    for cell in cells {
        marks.see(cell.line, &cell.text);
    }
    let with_comma = marks.ambiguous.as_ref().is_some_and(|cell| cell.text.contains(','));
    let decimal = match (marks.proven(file)?, &marks.ambiguous) {
        (Some(decimal), _) => decimal,
        (None, _) if with_comma && !marks.has_unmarked => Decimal::Comma,
        (None, Some(cell)) if with_comma => {
            return Err(
                DecimalMarks::ambiguous(file, cell).help("save the times with a decimal point and no other marks")
            );
        }
        (None, None) if cells.iter().all(|cell| number(&cell.text, Decimal::Point).is_none()) => Decimal::Comma,
        (None, _) => Decimal::Point,
    };
    let sizes: Vec<_> = cells.iter().map(|cell| number(&cell.text, decimal)).collect();
    let numbered = || cells.iter().zip(&sizes).filter_map(|(cell, size)| Some((cell, (*size)?)));
    let each = |read: &dyn Fn(f64) -> Option<Moment>| sizes.iter().map(|size| size.and_then(read)).collect();
    let words = words(heading);
    let unit = words.iter().find_map(|word| micros_in(word));
    // A device that has been up for days counts as many milliseconds as 1973 has seconds.
    let least_epoch = 1e8 * unit.map_or(1.0, |micros| (SECOND as f64 / micros).max(1.0));
    if numbered().filter(|(_, size)| *size >= least_epoch).count() * 2 > numbered().count() {
        let rounded = |cell: &Cell| cell.text.find(['e', 'E']).is_some_and(|digits| digits <= 7);
        if let Some((cell, _)) = numbered().next()
            && numbered().all(|(cell, _)| rounded(cell))
        {
            let message = format!("a spreadsheet has rounded the time `{}`, and its minutes are lost", cell.text);
            return Err(Diagnostic::new(message).at_line(file, cell.line).help("use the file as it was exported"));
        }
        return Ok(Times::dated(cells.iter().map(|cell| epoch(&cell.text)).collect()));
    }
    let could_be_days = unit.is_none() && numbered().all(|(_, size)| SERIALS.contains(&size));
    if could_be_days && let Some((cell, _)) = numbered().next() {
        if words.iter().any(|word| word.starts_with("dat")) {
            return Ok(Times::dated(each(&serial)));
        }
        let message = format!("the time `{}` could be a spreadsheet's number for a date, or seconds", cell.text);
        return Err(Diagnostic::new(message).at_line(file, cell.line).help("name its column `date` or `seconds`"));
    }
    let unit = unit.unwrap_or(SECOND as f64);
    let elapsed =
        |size: f64| Some(size * unit).filter(|micros| micros.abs() < 1e16).map(|micros| micros.round() as i64);
    Ok(Times::undated(each(&|size| elapsed(size).map(after_origin))))
}

/// The length of the unit of time that a word in a heading names.
pub(super) fn micros_in(word: &str) -> Option<f64> {
    Some(match word {
        "ns" | "nanos" | "nanoseconds" => 1e-3,
        "us" | "µs" | "micros" | "microseconds" => 1.0,
        "ms" | "msec" | "millis" | "milliseconds" => 1e3,
        "s" | "sec" | "secs" | "second" | "seconds" => 1e6,
        "min" | "mins" | "minute" | "minutes" => 60e6,
        "h" | "hr" | "hour" | "hours" => 3_600e6,
        "days" => 86_400e6,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(heading: &str, texts: &[&str]) -> Result<Vec<String>> {
        let cells: Vec<_> = texts.iter().zip(1..).map(|(text, line)| Cell::new(line, *text)).collect();
        Ok(Times::read("a", heading, &cells, None)?.moments.iter().map(|at| at.unwrap().to_string()).collect())
    }

    #[test]
    fn running_on_through_midnight_settles_the_order() {
        assert_eq!(read("", &["4/11/15 23:55", "4/12/15 0:00"]).unwrap()[0], "2015-04-11T23:55:00");
        assert_eq!(read("", &["4/11/15 23:55", "5/11/15 0:00"]).unwrap()[0], "2015-11-04T23:55:00");
        assert_eq!(read("", &["24/03/01 23:55", "24/03/02 0:00"]).unwrap()[0], "2024-03-01T23:55:00");
    }

    #[test]
    fn one_reading_a_day_or_a_month_cannot_be_told_apart() {
        assert!(read("", &["01/02/2024", "01/03/2024"]).unwrap_err().message().contains("`01/02/2024`"));
    }

    #[test]
    fn a_file_with_both_orders_is_refused() {
        assert!(read("", &["13/02/2024", "02/14/2024"]).unwrap_err().message().contains("on line 2"));
    }

    #[test]
    fn a_heading_says_what_plain_numbers_count() {
        assert_eq!(read("Time (ms)", &["1500"]).unwrap(), ["2025-01-01T00:00:01.5"]);
        assert_eq!(read("millis", &["172800000"]).unwrap(), ["2025-01-03T00:00:00"]);
        assert_eq!(read("date", &["45352.5"]).unwrap(), ["2024-03-01T12:00:00"]);
        assert!(read("time", &["45352.5"]).is_err());
    }

    #[test]
    fn unix_time_that_a_spreadsheet_rounded_is_refused() {
        assert!(read("", &["1.62276E+12", "1.62276E+12"]).unwrap_err().message().contains("rounded"));
    }

    #[test]
    fn only_a_jump_that_dwarfs_the_usual_step_ends_the_usual_span() {
        let year = |year: i64| Moment::from_unix_micros(year * 366 * DAY);
        let span = |times: &[Moment]| usual_span(times.iter().copied());
        let (first, last) = (year(55), year(55).shifted(SECOND));
        assert_eq!(span(&[first, year(0), last]), first..=last);
        assert_eq!(span(&[first, last, year(64)]), first..=year(64));
        assert_eq!(span(&[year(0), year(20), year(50)]), year(0)..=year(50));
    }

    #[test]
    fn times_of_day_run_on_past_midnight() {
        assert_eq!(read("", &["23:59:30", "00:00:10"]).unwrap()[1], "2025-01-02T00:00:10");
    }
}
