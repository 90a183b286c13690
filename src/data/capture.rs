//! MQTT traffic that other tools recorded, read a message at a time.

mod delimited;
mod json;
mod mqttx;
#[cfg(test)]
mod tests;
mod verbose;

use smol_str::SmolStr;

use crate::data::table;
use crate::data::table::{Input, Lines, Tally};
use crate::lang::{Diagnostic, Duration, Moment, Payload, Result, decimal, stamp};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Record {
    /// Never before the record before it.
    pub(crate) at: Option<Moment>,
    pub(crate) topic: SmolStr,
    pub(crate) payload: Payload,
    pub(crate) qos: u8,
    pub(crate) retain: bool,
}

/// One way of saving messages.
trait Form: Send {
    /// The next message and its line.
    fn next(&mut self, notes: &mut Notes) -> Result<Option<(u64, Record)>>;
}

/// A form that had to be read whole.
impl Form for std::vec::IntoIter<(u64, Record)> {
    fn next(&mut self, _: &mut Notes) -> Result<Option<(u64, Record)>> {
        Ok(Iterator::next(self))
    }
}

/// What could not be taken as it stood.
#[derive(Default)]
struct Notes {
    blank: Tally,
    stray: Tally,
    altered: Tally,
    backwards: Tally,
    cut_off: Option<u64>,
}

pub(crate) struct Reader {
    file: String,
    format: &'static str,
    form: Box<dyn Form>,
    notes: Notes,
    first: Option<(u64, Record)>,
    latest: Option<Moment>,
    /// How far the recorder's clock has been set back so far.
    set_back: Duration,
}

impl Reader {
    pub(crate) fn new(input: Input) -> Result<Self> {
        let (file, mut notes) = (input.name().to_owned(), Notes::default());
        let (format, mut form) = recognise(input, &mut notes)?;
        let Some(first) = form.next(&mut notes)? else {
            let why = if notes.cut_off.is_some() { "it is truncated in its first one" } else { "it has only a header" };
            return Err(Diagnostic::new(format!("the capture holds no messages: {why}")).in_file(file));
        };
        Ok(Self { file, format, form, notes, first: Some(first), latest: None, set_back: Duration::ZERO })
    }

    pub(crate) fn format(&self) -> &'static str {
        self.format
    }

    pub(crate) fn next_record(&mut self) -> Result<Option<Record>> {
        let next = if self.first.is_some() { self.first.take() } else { self.form.next(&mut self.notes)? };
        Ok(next.map(|(line, record)| Record { at: record.at.map(|at| self.steadied(at, line)), ..record }))
    }

    /// A slight step back is jitter. After a larger one, later messages keep the time between them.
    fn steadied(&mut self, written: Moment, line: u64) -> Moment {
        let at = written + self.set_back;
        let latest = self.latest.unwrap_or(at);
        if at < latest {
            self.notes.backwards.add(line);
        }
        if latest - at > Duration::from_secs(1) {
            self.set_back = self.set_back + (latest - at);
        }
        *self.latest.insert(at.max(latest))
    }

    /// Complete once the last record has been read.
    pub(crate) fn warnings(&self) -> Vec<Diagnostic> {
        let (file, Notes { blank, stray, altered, backwards, cut_off }) = (&self.file, &self.notes);
        let use_hex = |warning: Diagnostic| warning.help(r"`-F '%U\t%q\t%r\t%t\t%x'` records any payload");
        let lost = |lines: &str| format!("skipped {lines}, which `-F %J` leaves for a payload that is not JSON");
        let unlike = |payloads: &str| format!("found {payloads} of another length than was recorded, probably binary");
        let back = |times: &str| format!("the clock goes backwards {times}; the messages keep the order of the file");
        let warnings = [
            blank.warning(file, "blank line", lost).map(use_hex),
            altered.warning(file, "payload", unlike).map(use_hex),
            stray.warning(file, "line", |lines| format!("skipped {lines} with no message")),
            backwards.warning(file, "time", back),
            cut_off.map(|line| table::cut_off(file, line)),
        ];
        warnings.into_iter().flatten().collect()
    }
}

fn recognise(mut input: Input, notes: &mut Notes) -> Result<(&'static str, Box<dyn Form>)> {
    /// How far down a title may push the first message.
    const TITLE: usize = 20;
    let start = String::from_utf8_lossy(input.peek()?).into_owned();
    let file = input.name().to_owned();
    let is_json = table::json::starts(&start);
    let mut ahead = Lines::new(&file, start.as_bytes());
    // The line after any title. Blank lines from there on may each be a lost message.
    let mut top = 1;
    let mut seen = 0;
    while seen < TITLE && ahead.advance()? {
        let line = ahead.text();
        if json::is_line(line) {
            return Ok(("mosquitto_json", Box::new(json::JsonLines(from_line(input, top, notes)?))));
        }
        if let Some(delimiter) = mqttx::delimiter_of_header(line) {
            let text = input.read_whole()?;
            let mut lines = Lines::new(&file, text.as_bytes());
            while lines.number() + 1 < ahead.number() && lines.advance()? {}
            return Ok(("mqttx_csv", Box::new(mqttx::table(lines, delimiter, notes)?.into_iter())));
        }
        if line.starts_with(['[', '{']) && is_json {
            break;
        }
        if !line.trim().is_empty() {
            (seen, top) = (seen + 1, ahead.number() + 1);
        }
    }
    if is_json {
        let (format, records) = json::document(&file, &input.read_whole()?, notes)?;
        return Ok((format, Box::new(records.into_iter())));
    }
    if let Some((columns, delimiter, line)) = delimited::recognise(&start) {
        let lines = from_line(input, line, notes)?;
        return Ok((columns.format(), Box::new(delimited::Delimited::new(lines, delimiter, columns))));
    }
    if let Some(timed) = verbose::recognise(&start) {
        let form = verbose::Verbose { lines: Lines::new(&file, input), timed };
        return Ok((if timed { "mosquitto_timed" } else { "mosquitto_verbose" }, Box::new(form)));
    }
    let help = "it should be a trace, or come from `mosquitto_sub -v` or `-F %j`, MQTTX or mqtt-recorder";
    Err(Diagnostic::new("this file is not a recording of MQTT messages in any known form").in_file(file).help(help))
}

/// The lines from `first` on. Any text above it is noted.
fn from_line(input: Input, first: u64, notes: &mut Notes) -> Result<Lines<Input>> {
    let file = input.name().to_owned();
    let mut lines = Lines::new(&file, input);
    while lines.number() + 1 < first && lines.advance()? {
        if !lines.text().trim().is_empty() {
            notes.stray.add(lines.number());
        }
    }
    Ok(lines)
}

/// A name that a message can be published on.
fn topic(text: &str) -> Option<SmolStr> {
    (!text.is_empty() && !text.contains(['+', '#', '\0'])).then(|| text.into())
}

fn qos(text: &str) -> Option<u8> {
    if let [digit @ b'0'..=b'2'] = text.as_bytes() {
        return Some(digit - b'0');
    }
    let number = decimal::number(text, decimal::Decimal::Point)?;
    (0..=2).find(|qos| f64::from(*qos) == number)
}

fn retain(text: &str) -> Option<bool> {
    let is = |words: [&str; 3]| words.iter().any(|word| text.eq_ignore_ascii_case(word));
    if is(["1", "1.0", "true"]) { Some(true) } else { is(["0", "0.0", "false"]).then_some(false) }
}

fn time(text: &str) -> Option<Moment> {
    unix_time(text).or_else(|| stamp::moment(text)).or_else(|| stamp::epoch(text))
}

/// Seconds and a fraction, as `mosquitto_sub` writes them, without trying every other way to write a time.
fn unix_time(text: &str) -> Option<Moment> {
    let (whole @ [b'1'..=b'9', ..], [b'.', fraction @ ..]) = text.as_bytes().split_at_checked(10)? else { return None };
    let digits = whole.iter().chain(fraction.iter().chain(&[b'0'; 6]).take(6));
    let micros = || digits.fold(0, |micros, digit| micros * 10 + i64::from(digit - b'0'));
    whole.iter().chain(fraction).all(u8::is_ascii_digit).then(|| Moment::from_unix_micros(micros()))
}

/// Whether a payload shows by itself that nothing was cut from its end.
fn is_closed(payload: &Payload) -> bool {
    matches!(payload.value(), crate::lang::Value::Record(_) | crate::lang::Value::List(_))
}
