//! MQTT traffic that other tools recorded, read a message at a time.

mod delimited;
mod json;
mod mqttx;
mod properties;
#[cfg(test)]
mod tests;
mod topic_end;
mod verbose;
mod zigbee2mqtt;

use smol_str::SmolStr;

use super::TextInput;
use super::table::{self, FAR_APART, LineTally, Lines};
use crate::lang::{Diagnostic, Duration, Moment, PacketPart, Payload, Result, Value, decimal, stamp};
use crate::mqtt::Publication;

/// One message of a capture.
#[derive(Clone, Debug)]
pub(crate) struct CapturedMessage {
    /// Never before the record before it.
    pub(crate) at: Option<Moment>,
    pub(crate) body: Publication,
}

impl CapturedMessage {
    /// From the text of its topic, QoS and retain flag. An error names the one that cannot be read.
    fn parse(at: Option<Moment>, [name, level, flag]: [&str; 3], payload: Payload) -> Result<Self, &'static str> {
        let (topic, qos) = (topic(name).ok_or("topic")?, qos(level).ok_or("QoS")?);
        Ok(Self { at, body: Publication::new(topic, payload, qos, retain(flag).ok_or("retain flag")?) })
    }
}

/// A form of capture.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum CaptureFormat {
    MosquittoJson,
    MosquittoHex,
    MosquittoVerbose,
    MosquittoTimed,
    MqttxJson,
    MqttxCsv,
    MqttRecorderCsv,
    HomeAssistantDump,
    #[strum(serialize = "zigbee2mqtt_log")]
    Zigbee2mqttLog,
}

impl CaptureFormat {
    /// What the form does not record of each packet.
    pub(crate) fn lacks(self) -> &'static [PacketPart] {
        match self {
            Self::MosquittoJson | Self::MqttxJson => &[],
            Self::MosquittoHex | Self::MqttxCsv | Self::MqttRecorderCsv => &[PacketPart::Properties],
            Self::MosquittoVerbose | Self::MosquittoTimed | Self::HomeAssistantDump | Self::Zigbee2mqttLog => {
                &[PacketPart::Flags, PacketPart::Properties]
            }
        }
    }
}

/// A message with its line.
type Numbered = (u64, CapturedMessage);

/// Reads one format of capture.
trait FormatReader: Send {
    fn next(&mut self, anomalies: &mut Anomalies) -> Result<Option<Numbered>>;
}

/// A format that had to be read whole.
impl FormatReader for std::vec::IntoIter<Numbered> {
    fn next(&mut self, _: &mut Anomalies) -> Result<Option<Numbered>> {
        Ok(Iterator::next(self))
    }
}

/// The lines that were skipped or mended, to be warned of.
#[derive(Default)]
struct Anomalies {
    blank: LineTally,
    stray: LineTally,
    altered: LineTally,
    backwards: LineTally,
    leaps: LineTally,
    /// Where the topic may go on past its first space.
    unclear: LineTally,
    cut_off: Option<u64>,
}

/// Reads a capture of any known format, a message at a time.
pub(crate) struct CaptureReader {
    file: String,
    pub(crate) format: CaptureFormat,
    reader: Box<dyn FormatReader>,
    anomalies: Anomalies,
    encoding_warning: Option<Diagnostic>,
    first: Option<Numbered>,
    latest: Option<Moment>,
    /// What undoes the jumps of the recorder's clock so far, in microseconds.
    correction: i64,
}

impl CaptureReader {
    pub(crate) fn new(input: TextInput) -> Result<Self> {
        let (file, mut anomalies) = (input.name().to_owned(), Anomalies::default());
        let encoding_warning = input.doubtful_encoding();
        let (format, mut reader) = recognise(input, &mut anomalies)?;
        let Some(first) = reader.next(&mut anomalies)? else {
            let why =
                if anomalies.cut_off.is_some() { "it is truncated in its first one" } else { "it has only a header" };
            return Err(Diagnostic::new(format!("the capture holds no messages: {why}")).in_file(file));
        };
        Ok(Self { file, format, reader, anomalies, encoding_warning, first: Some(first), latest: None, correction: 0 })
    }

    /// The first message's time, until that message is read.
    pub(crate) fn start(&self) -> Option<Moment> {
        self.first.as_ref()?.1.at
    }

    pub(crate) fn next_record(&mut self) -> Result<Option<CapturedMessage>> {
        let next = if self.first.is_some() { self.first.take() } else { self.reader.next(&mut self.anomalies)? };
        Ok(next.map(|(line, record)| CapturedMessage { at: record.at.map(|at| self.monotonic(at, line)), ..record }))
    }

    /// A slight step back is jitter. After a larger one, or a leap of years, later messages keep the time between them.
    fn monotonic(&mut self, written: Moment, line: u64) -> Moment {
        let at = written.shifted(self.correction);
        let latest = self.latest.unwrap_or(at);
        if at < latest {
            self.anomalies.backwards.add(line);
        }
        if at - latest > FAR_APART {
            self.anomalies.leaps.add(line);
        }
        if latest - at > Duration::from_secs(1) || at - latest > FAR_APART {
            self.correction = latest.unix_micros().saturating_sub(written.unix_micros());
            return latest;
        }
        *self.latest.insert(at.max(latest))
    }

    /// Complete once the last record has been read.
    pub(crate) fn warnings(&self) -> Vec<Diagnostic> {
        let (file, Anomalies { blank, stray, altered, backwards, leaps, unclear, cut_off }) =
            (&self.file, &self.anomalies);
        let use_hex = |warning: Diagnostic| warning.help(r"`-F '%U\t%q\t%r\t%t\t%x'` records any topic and payload");
        let lost = |lines: &str| format!("skipped {lines}, which `-F %J` leaves for a payload that is not JSON");
        let unlike = |payloads: &str| format!("found {payloads} of another length than was recorded, probably binary");
        let back = |times: &str| format!("the clock goes backwards {times}; the messages keep the order of the file");
        let leapt =
            |times: &str| format!("the clock leaps over ten years {times}, as when it is set; no time passes then");
        let cut = |lines: &str| format!("ended the topic at the first space in {lines} where it could go on");
        let warnings = [
            self.encoding_warning.clone(),
            unclear.warning(file, "line", cut).map(use_hex),
            leaps.warning(file, "time", leapt),
            blank.warning(file, "blank line", lost).map(use_hex),
            altered.warning(file, "payload", unlike).map(use_hex),
            stray.warning(file, "line", |lines| format!("skipped {lines} with no message")),
            backwards.warning(file, "time", back),
            cut_off.map(|line| table::cut_off(file, line)),
        ];
        warnings.into_iter().flatten().collect()
    }
}

fn recognise(mut input: TextInput, anomalies: &mut Anomalies) -> Result<(CaptureFormat, Box<dyn FormatReader>)> {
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
            return Ok((CaptureFormat::MosquittoJson, Box::new(json::JsonLines(from_line(input, top, anomalies)?))));
        }
        if let Some(delimiter) = mqttx::delimiter_of_header(line) {
            let text = input.read_whole()?;
            let mut lines = Lines::new(&file, text.as_bytes());
            while lines.number() + 1 < ahead.number() && lines.advance()? {}
            return Ok((CaptureFormat::MqttxCsv, Box::new(mqttx::table(lines, delimiter, anomalies)?.into_iter())));
        }
        if line.starts_with(['[', '{']) && is_json {
            break;
        }
        if !line.trim().is_empty() {
            (seen, top) = (seen + 1, ahead.number() + 1);
        }
    }
    if is_json {
        let (format, records) = json::document(&file, &input.read_whole()?, anomalies)?;
        return Ok((format, Box::new(records.into_iter())));
    }
    if zigbee2mqtt::recognises(&start) {
        return Ok((CaptureFormat::Zigbee2mqttLog, Box::new(zigbee2mqtt::Log::new(input.into_lines()))));
    }
    if let Some((columns, delimiter, line)) = delimited::recognise(&start) {
        let lines = from_line(input, line, anomalies)?;
        return Ok((columns.format(), Box::new(delimited::Delimited::new(lines, delimiter, columns))));
    }
    if let Some(form) = verbose::recognise(&start) {
        return Ok((form.format(), Box::new(verbose::Verbose::new(input.into_lines(), form))));
    }
    let help = "it should be a trace, or come from `mosquitto_sub -v` or `-F %j`, MQTTX, mqtt-recorder, \
        Home Assistant's `mqtt.dump` or Zigbee2MQTT's log";
    Err(Diagnostic::new("this file is not a recording of MQTT messages in any known form").in_file(file).help(help))
}

/// The lines from `first` on. Any text above it is noted.
fn from_line(input: TextInput, first: u64, anomalies: &mut Anomalies) -> Result<Lines<TextInput>> {
    let mut lines = input.into_lines();
    while lines.number() + 1 < first && lines.advance()? {
        if !lines.text().trim().is_empty() {
            anomalies.stray.add(lines.number());
        }
    }
    Ok(lines)
}

fn unreadable(file: &str, line: u64, part: &str) -> Diagnostic {
    Diagnostic::new(format!("this message's {part} cannot be read")).at_line(file, line)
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
    matches!(payload.value(), Value::Record(_) | Value::List(_))
}
