//! Reads a fault from its one line of words.

use std::str::FromStr;

use super::{Fault, FaultKind, Outage, Picks};
use crate::lang::{Duration, Filter, Mistake, Span, Time, suggest};
use crate::mqtt::{Ack, ClientPattern, End};

const KINDS: [&str; 12] = [
    "delay",
    "jitter",
    "drop",
    "duplicate",
    "reorder",
    "corrupt",
    "withhold",
    "disconnect",
    "blackhole",
    "restart",
    "kill",
    "skew",
];
const OPTIONS: [&str; 12] =
    ["at", "from", "to", "topic", "qos", "every", "first", "nth", "after", "for", "jitter", "within"];

/// A name or a topic as one word.
pub(super) fn quoted(word: impl ToString) -> String {
    let word = word.to_string();
    if word.contains(char::is_whitespace) { format!("\"{word}\"") } else { word }
}

struct Words<'a> {
    text: &'a str,
    /// That of the last word taken.
    span: Span,
}

impl<'a> Words<'a> {
    fn next(&mut self) -> Option<&'a str> {
        let rest = self.text[self.span.end..].trim_start();
        let start = self.text.len() - rest.len();
        let (word, length) = match rest.strip_prefix('"').and_then(|inner| inner.split_once('"')) {
            Some((word, _)) => (word, word.len() + 2),
            None => rest.split_whitespace().next().map(|word| (word, word.len()))?,
        };
        self.span = Span::new(start, start + length);
        Some(word)
    }

    fn mistake(&self, message: impl Into<String>) -> Mistake {
        Mistake::new(self.span, message)
    }

    fn need(&mut self, what: &str) -> Result<&'a str, Mistake> {
        self.next().ok_or_else(|| self.mistake(format!("`{}` needs {what} after it", self.span.of(self.text))))
    }

    fn duration(&mut self) -> Result<Duration, Mistake> {
        self.need("a length of time, such as `2s`,")?.parse().map_err(|why| self.mistake(why))
    }

    fn length(&mut self) -> Result<Duration, Mistake> {
        let length = self.duration()?;
        if length == Duration::ZERO { Err(self.mistake("this must be longer than zero")) } else { Ok(length) }
    }

    /// `by` and a length of time with a sign, in microseconds.
    fn offset(&mut self) -> Result<i64, Mistake> {
        if self.next() != Some("by") {
            return Err(self.mistake("`skew` needs to know by how much").help("write `skew NAME by -2h`"));
        }
        let word = self.need("a length of time, such as `-2h`,")?;
        let length: Duration =
            word.strip_prefix(['-', '+']).unwrap_or(word).parse().map_err(|why| self.mistake(why))?;
        Ok(length.micros() as i64 * if word.starts_with('-') { -1 } else { 1 })
    }

    fn count(&mut self) -> Result<u64, Mistake> {
        let count = self.need("a number of messages")?.parse().ok().filter(|count| *count > 0);
        count.ok_or_else(|| self.mistake("this must be a number of messages, from 1 up"))
    }

    fn percent(&self, number: &str) -> Result<f64, Mistake> {
        let percent = number.parse().ok().filter(|percent| (0.0..=100.0).contains(percent));
        percent.ok_or_else(|| self.mistake("this must be a share from `0%` to `100%`"))
    }
}

impl FromStr for Fault {
    type Err = Mistake;

    fn from_str(text: &str) -> Result<Self, Mistake> {
        let mut words = Words { text, span: Span::default() };
        let verb =
            words.next().ok_or_else(|| words.mistake("a fault cannot be empty").help("try `delay 2s from DEVICE`"))?;
        let verb_span = words.span;
        let mut leg = None;
        let kind = match verb {
            "delay" => FaultKind::Delay { mean: words.duration()?, jitter: Duration::ZERO },
            "jitter" => FaultKind::Jitter(words.length()?),
            "drop" => FaultKind::Drop,
            "duplicate" => FaultKind::Duplicate,
            "reorder" => FaultKind::Reorder(Duration::ZERO),
            "corrupt" => FaultKind::Corrupt,
            "withhold" => {
                let word = words.need("a packet, such as `puback`,")?;
                let Some(ack) = Ack::ALL.into_iter().find(|ack| ack.word() == word) else {
                    let mistake = words.mistake(format!("`{word}` is not an acknowledgement"));
                    return Err(mistake.maybe_help(suggest(word, Ack::ALL.map(Ack::word))));
                };
                FaultKind::Withhold(ack)
            }
            "disconnect" | "blackhole" | "restart" | "kill" | "skew" => {
                let target = words.need("a name")?;
                let outage = match (verb, target) {
                    (_, "at" | "after" | "by" | "for" | "from" | "to") => {
                        return Err(words.mistake(format!("the name comes right after `{verb}`")));
                    }
                    ("disconnect", _) => Outage::Disconnect,
                    ("blackhole", _) => Outage::Blackhole,
                    ("skew", _) => Outage::Skew(words.offset()?),
                    ("restart", "broker") => Outage::Restart,
                    _ => Outage::Kill,
                };
                leg = (outage != Outage::Restart).then(|| (End::Sent, ClientPattern::new(target)));
                FaultKind::Outage { outage, is_brief: matches!(verb, "disconnect" | "restart") }
            }
            _ => {
                return Err(words.mistake(format!("`{verb}` is not a kind of fault")).maybe_help(suggest(verb, KINDS)));
            }
        };
        let mut fault = Self {
            kind,
            picks: Picks::All,
            leg,
            topics: None,
            qos: None,
            leg_qos: None,
            after: Time::ZERO,
            length: None,
        };
        let mut settled = Vec::new();
        while let Some(word) = words.next() {
            let span = words.span;
            let setting = fault.take_option(word, &mut words)?;
            if settled.contains(&setting) {
                return Err(Mistake::new(span, format!("this fault already has {setting}")).help("write two faults"));
            }
            settled.push(setting);
        }
        if fault.kind == FaultKind::Reorder(Duration::ZERO) {
            return Err(Mistake::new(verb_span, "`reorder` needs to know how long it may hold a message")
                .help("add `within 2s`"));
        }
        Ok(fault)
    }
}

impl Fault {
    /// Returns what the option settles, which no other may settle again.
    fn take_option(&mut self, word: &str, words: &mut Words) -> Result<&'static str, Mistake> {
        let picks = match (word, &mut self.kind) {
            (_, FaultKind::Outage { .. }) if !matches!(word, "at" | "after" | "for") => {
                let mistake = words.mistake(format!("`{word}` is not part of this kind of fault"));
                return Err(mistake.help("it takes `at` and `for`"));
            }
            ("topic", FaultKind::Withhold(_)) => return Err(words.mistake("an acknowledgement has no topic")),
            ("qos", FaultKind::Withhold(_)) => return Err(words.mistake("the packet's name says which QoS it is for")),
            ("qos", _) => {
                let qos = words.need("`0`, `1` or `2`")?.parse().ok().filter(|qos| *qos <= 2);
                self.qos = Some(qos.ok_or_else(|| words.mistake("this must be `0`, `1` or `2`"))?);
                return Ok("a `qos`");
            }
            ("from" | "to", _) => {
                let end = if word == "from" { End::Sent } else { End::Received };
                self.leg = Some((end, ClientPattern::new(words.need("a device")?)));
                return Ok("a `from` or a `to`");
            }
            ("topic", _) => {
                self.topics = Some(Filter::parse(words.need("a topic")?).map_err(|why| words.mistake(why))?);
                return Ok("a `topic`");
            }
            ("after" | "at", _) => {
                self.after = Time::ZERO + words.duration()?;
                return Ok("a start");
            }
            ("for", _) => {
                self.length = Some(words.length()?);
                return Ok("a `for`");
            }
            ("jitter", FaultKind::Delay { jitter, .. }) => {
                *jitter = words.duration()?;
                return Ok("a `jitter`");
            }
            ("within", FaultKind::Reorder(within)) => {
                *within = words.length()?;
                return Ok("a `within`");
            }
            ("jitter", _) => return Err(words.mistake("`jitter` goes with `delay`")),
            ("within", _) => return Err(words.mistake("`within` goes with `reorder`")),
            ("every", _) => Picks::Every(words.count()?),
            ("first", _) => Picks::First(words.count()?),
            ("nth", _) => Picks::Nth(words.count()?),
            _ => match word.strip_suffix('%') {
                Some(number) => Picks::Percent(words.percent(number)?),
                None if word.parse::<f64>().is_ok() => {
                    let help = format!("write `{word}%`, `every {word}`, `first {word}` or `nth {word}`");
                    return Err(words.mistake("a number alone does not say which messages").help(help));
                }
                None => {
                    let mistake = words.mistake(format!("`{word}` is not part of a fault"));
                    return Err(mistake.maybe_help(suggest(word, OPTIONS)));
                }
            },
        };
        self.picks = picks;
        Ok("a choice of messages")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fault_prints_as_it_was_written() {
        let faults = [
            "delay 2s from sensor",
            "delay 300ms jitter 100ms to pump",
            "jitter 50ms",
            "disconnect pump at 40s for 5s",
            "blackhole cloud at 1m for 30s",
            "withhold puback first 1 to cloud",
            "restart broker at 2m for 5s",
            "restart cloud at 2s",
            "kill cloud at 2s",
            "skew sensor by -2h at 1m",
            "skew cloud by 1.5s at 0s for 1h",
            "duplicate 5% to pump",
            "duplicate nth 2 to pump",
            "reorder 20% within 2s from sensor",
            "drop 0.5% topic room/+/temp after 30s for 10s",
            "drop first 3 to fan-*",
            "drop 5% to pump qos 0",
            "delay 4s nth 7 from sensor",
            "corrupt every 7 topic \"living room/#\"",
        ];
        for text in faults {
            assert_eq!(text.parse::<Fault>().unwrap().to_string(), text);
        }
    }

    #[test]
    fn a_bad_fault_is_marked_at_the_bad_word() {
        let cases = [
            ("dealy 2s", "dealy"),
            ("delay 2 from a", "2"),
            ("drop every 0", "0"),
            ("drop 101%", "101%"),
            ("drop NaN%", "NaN%"),
            ("drop from a to b", "to"),
            ("drop 5% nth 2", "nth"),
            ("drop from", "from"),
            ("drop qos 3", "3"),
            ("disconnect at 4s", "at"),
            ("disconnect a every 2", "every"),
            ("withhold suback", "suback"),
            ("reorder 5%", "reorder"),
            ("drop topic a/#/b", "a/#/b"),
            ("drop jitter 1s", "jitter"),
            ("skew a at 1s", "at"),
            ("skew a by --2h", "--2h"),
        ];
        for (text, word) in cases {
            assert_eq!(text.parse::<Fault>().unwrap_err().span.of(text), word, "{text}");
        }
    }
}
