//! Reads a fault from its one line of words.

use std::str::FromStr;

use super::{Condition, Fault, FaultKind, Outage, Picks, Spread, UNAVAILABLE};
use crate::lang::{Duration, Filter, Mistake, Span, Time, suggest};
use crate::mqtt::{ClientPattern, End, Rejection, Response, Sessions};

const ON_MESSAGES: [&str; 12] = [
    "delay",
    "jitter",
    "drop",
    "fail",
    "duplicate",
    "reorder",
    "corrupt",
    "lag",
    "throttle",
    "cut",
    "split",
    "withhold",
];
const OUTAGES: [&str; 11] =
    ["disconnect", "blackhole", "refuse", "reject", "half-open", "reset", "flap", "restart", "kill", "reboot", "skew"];
const OPTIONS: [&str; 17] = [
    "at", "from", "to", "topic", "qos", "every", "first", "nth", "in", "after", "for", "until", "jitter", "within",
    "with", "keeping", "if",
];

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

    /// The other words of `phrase`.
    fn expect(&mut self, rest: &[&str], phrase: &str) -> Result<(), Mistake> {
        if rest.iter().all(|word| self.next() == Some(word)) {
            return Ok(());
        }
        Err(self.mistake(format!("write `{phrase}`")))
    }

    /// All the rest of the line.
    fn condition(&mut self) -> Result<Condition, Mistake> {
        let rest = self.text[self.span.end..].trim_start();
        if rest.is_empty() {
            return Err(self.mistake("`if` needs a condition, such as `msg.mgdl > 300`, after it"));
        }
        let start = self.text.len() - rest.len();
        self.span = Span::new(start, self.text.len());
        Condition::parse(rest.trim_end()).map_err(|mistake| {
            let is_option = OPTIONS.contains(&mistake.span.of(rest));
            let mistake = Mistake { span: Span::new(start + mistake.span.start, start + mistake.span.end), ..mistake };
            if is_option { mistake.help("`if` takes the rest of the line, so put it last") } else { mistake }
        })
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
        let mut fault =
            if OUTAGES.contains(&verb) { outage(verb, &mut words)? } else { Self::new(kind(verb, &mut words)?, None) };
        let mut settled = Vec::new();
        while let Some(word) = words.next() {
            let span = words.span;
            check_option(fault.kind, word, &words)?;
            let setting = fault.take_option(word, &mut words)?;
            if settled.contains(&setting) {
                return Err(Mistake::new(span, format!("this fault already has {setting}")).help("write two faults"));
            }
            settled.push(setting);
        }
        fault.finish().map_err(|(message, help)| Mistake::new(verb_span, message).help(help))
    }
}

fn kind(verb: &str, words: &mut Words) -> Result<FaultKind, Mistake> {
    Ok(match verb {
        "delay" => FaultKind::Delay(Spread { mean: words.duration()?, jitter: Duration::ZERO }),
        "jitter" => FaultKind::Jitter(words.length()?),
        "drop" => FaultKind::Drop,
        "fail" => FaultKind::Fail(UNAVAILABLE),
        "duplicate" => FaultKind::Duplicate,
        "reorder" => FaultKind::Reorder(Duration::ZERO),
        "corrupt" => FaultKind::Corrupt,
        "lag" => FaultKind::Lag(Spread { mean: words.duration()?, jitter: Duration::ZERO }),
        "throttle" => {
            FaultKind::Throttle(words.need("a rate, such as `2kB/s`,")?.parse().map_err(|why| words.mistake(why))?)
        }
        "cut" => FaultKind::Cut,
        "split" => FaultKind::Split,
        "withhold" => {
            let word = words.need("a packet, such as `puback`,")?;
            let Some(response) = Response::all().find(|response| response.word() == word) else {
                let mistake = words.mistake(format!("`{word}` is not an acknowledgement"));
                return Err(mistake.maybe_help(suggest(word, Response::all().map(Response::word))));
            };
            FaultKind::Withhold(response)
        }
        _ => {
            let help = suggest(verb, ON_MESSAGES.into_iter().chain(OUTAGES));
            return Err(words.mistake(format!("`{verb}` is not a kind of fault")).maybe_help(help));
        }
    })
}

fn outage(verb: &str, words: &mut Words) -> Result<Fault, Mistake> {
    let target = words.need("a name")?;
    let (outage, is_brief) = match (verb, target) {
        (_, "at" | "after" | "by" | "for" | "from" | "to") | ("flap", "every") => {
            return Err(words.mistake(format!("the name comes right after `{verb}`")));
        }
        ("disconnect", _) => (Outage::Disconnect, true),
        ("blackhole", _) => (Outage::Blackhole, false),
        ("refuse", _) => (Outage::Refuse, false),
        ("reject", _) => (Outage::Reject(Rejection::UNAVAILABLE), false),
        ("half-open", _) => (Outage::HalfOpen, true),
        ("reset", _) => (Outage::Reset, true),
        ("flap", _) => (Outage::Flap { every: Duration::ZERO, down: Duration::ZERO }, false),
        ("reboot", _) => (Outage::Reboot, true),
        ("skew", _) => (Outage::Skew(words.offset()?), false),
        ("restart", "broker") => {
            return Ok(Fault::new(FaultKind::Outage { outage: Outage::Restart(Sessions::Lost), is_brief: true }, None));
        }
        _ => (Outage::Kill, verb == "restart"),
    };
    Ok(Fault::new(FaultKind::Outage { outage, is_brief }, Some((End::Sent, ClientPattern::new(target)))))
}

/// Refuses an option that this kind of fault has no use for.
fn check_option(kind: FaultKind, word: &str, words: &Words) -> Result<(), Mistake> {
    let taken: &[&str] = match (kind, word) {
        (_, "from") if kind.is_only_to_clients() => {
            return Err(words.mistake("this fault acts on what the broker sends").help("write `to NAME`"));
        }
        (FaultKind::Withhold(_), "topic" | "if") => {
            return Err(words.mistake("an acknowledgement has no topic and no payload"));
        }
        (FaultKind::Withhold(_), "qos") => return Err(words.mistake("the packet's name says which QoS it is for")),
        (FaultKind::Fail(_), "qos") => return Err(words.mistake("an HTTP request has no QoS")),
        (FaultKind::Lag(_), _) => &["jitter", "from", "to", "after", "for"],
        (FaultKind::Throttle(_), _) => &["from", "to", "after", "for"],
        (FaultKind::Split, _) => &["to", "after", "for"],
        (FaultKind::Outage { outage, .. }, _) => match outage {
            Outage::HalfOpen | Outage::Reset => &["at"],
            Outage::Reject(_) => &["at", "for", "first", "with"],
            Outage::Flap { .. } => &["every", "for", "after", "until"],
            Outage::Restart(_) => &["at", "for", "keeping"],
            _ => &["at", "for"],
        },
        _ => return Ok(()),
    };
    if taken.contains(&word) || matches!(word, "at" | "after") {
        return Ok(());
    }
    let mut taken: Vec<String> = taken.iter().map(|word| format!("`{word}`")).collect();
    let last = taken.pop().unwrap_or_default();
    let taken = if taken.is_empty() { last } else { format!("{} and {last}", taken.join(", ")) };
    Err(words.mistake(format!("`{word}` is not part of this kind of fault")).help(format!("it takes {taken}")))
}

impl Fault {
    /// Returns what the option settles, which no other may settle again.
    fn take_option(&mut self, word: &str, words: &mut Words) -> Result<&'static str, Mistake> {
        if let FaultKind::Outage { outage, .. } = &mut self.kind {
            match (word, outage) {
                ("every", Outage::Flap { every, .. }) => {
                    *every = words.length()?;
                    return Ok("an `every`");
                }
                ("for", Outage::Flap { down, .. }) => {
                    *down = words.length()?;
                    return Ok("a `for`");
                }
                ("until", Outage::Flap { .. }) => {
                    // `finish` takes the start off it.
                    self.length = Some(words.length()?);
                    return Ok("an `until`");
                }
                ("with", Outage::Reject(reason)) => {
                    let code = words.need("a reason, such as `not_authorized`,")?;
                    let unknown = |help| words.mistake(format!("a CONNACK has no reason `{code}`")).help(help);
                    *reason = code.parse().map_err(unknown)?;
                    return Ok("a `with`");
                }
                ("keeping", Outage::Restart(sessions)) => {
                    words.expect(&["sessions"], "keeping sessions")?;
                    *sessions = Sessions::Kept;
                    return Ok("a `keeping`");
                }
                _ => {}
            }
        }
        match (word, &mut self.kind) {
            ("qos", _) => {
                let qos = words.need("`0`, `1` or `2`")?.parse().ok().filter(|qos| *qos <= 2);
                self.qos = Some(qos.ok_or_else(|| words.mistake("this must be `0`, `1` or `2`"))?);
                Ok("a `qos`")
            }
            ("from" | "to", _) => {
                let end = if word == "from" { End::Sent } else { End::Received };
                self.leg = Some((end, ClientPattern::new(words.need("a device")?)));
                Ok("a `from` or a `to`")
            }
            ("topic", _) => {
                self.topics = Some(Filter::parse(words.need("a topic")?).map_err(|why| words.mistake(why))?);
                Ok("a `topic`")
            }
            ("if", _) => {
                self.condition = Some(words.condition()?);
                Ok("an `if`")
            }
            ("in", _) => {
                words.expect(&["bursts", "of"], "in bursts of 10")?;
                self.burst = words.count()?;
                Ok("bursts")
            }
            ("after" | "at", _) => {
                self.after = Time::ZERO + words.duration()?;
                Ok("a start")
            }
            ("for", _) => {
                self.length = Some(words.length()?);
                Ok("a `for`")
            }
            ("jitter", FaultKind::Delay(spread) | FaultKind::Lag(spread)) => {
                spread.jitter = words.duration()?;
                Ok("a `jitter`")
            }
            ("within", FaultKind::Reorder(within)) => {
                *within = words.length()?;
                Ok("a `within`")
            }
            ("with", FaultKind::Fail(status)) => {
                let given = words.need("a status, such as `500`,")?.parse().ok().filter(|it| (400..600).contains(it));
                *status = given.ok_or_else(|| words.mistake("this must be an HTTP status from 400 to 599"))?;
                Ok("a `with`")
            }
            ("with", _) => Err(words.mistake("`with` goes with `fail` or `reject`")),
            ("jitter", _) => Err(words.mistake("`jitter` goes with `delay` or `lag`")),
            ("within", _) => Err(words.mistake("`within` goes with `reorder`")),
            ("until", _) => Err(words.mistake("`until` goes with `flap`").help("say how long it lasts, with `for`")),
            _ => {
                self.picks = picks(word, words)?;
                Ok("a choice of messages")
            }
        }
    }

    /// Checks what only the whole line can show. An error comes with its help.
    fn finish(mut self) -> Result<Self, (&'static str, &'static str)> {
        if self.kind == FaultKind::Reorder(Duration::ZERO) {
            return Err(("`reorder` needs to know how long it may hold a message", "add `within 2s`"));
        }
        if self.burst > 1 && matches!(self.picks, Picks::All | Picks::First(_)) {
            return Err(("bursts need to know when to begin", "add a share such as `5%`, or `every` or `nth`"));
        }
        if let Some(Outage::Flap { every, down }) = self.outage() {
            if every <= down {
                return Err(("`flap` needs a period that is longer than each outage", "write `every 1m for 5s`"));
            }
            self.length = self.length.map(|until| until.saturating_sub(self.after.elapsed()));
            if self.length == Some(Duration::ZERO) {
                return Err(("this fault would end before it began", "make `until` later than `after`"));
            }
        }
        Ok(self)
    }
}

fn picks(word: &str, words: &mut Words) -> Result<Picks, Mistake> {
    match (word, word.strip_suffix('%')) {
        ("every", _) => words.count().map(Picks::Every),
        ("first", _) => words.count().map(Picks::First),
        ("nth", _) => words.count().map(Picks::Nth),
        (_, Some(number)) => words.percent(number).map(Picks::Percent),
        _ if word.parse::<f64>().is_ok() => {
            let help = format!("write `{word}%`, `every {word}`, `first {word}` or `nth {word}`");
            Err(words.mistake("a number alone does not say which messages").help(help))
        }
        _ => {
            let others = OPTIONS.into_iter().filter(|option| *option != word);
            Err(words.mistake(format!("`{word}` is not part of a fault")).maybe_help(suggest(word, others)))
        }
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
            "fail first 1 to pager",
            "fail 10% from pager topic \"POST /alerts\" with 429 if request.query.key == 'a'",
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
            "lag 300ms jitter 50ms to pump",
            "throttle 2kB/s from camera after 1m for 10s",
            "drop 5% in bursts of 10 from sensor",
            "drop from sensor after 1s if msg.mgdl > 300 and topic != 'a b'",
            "refuse cloud at 0s for 5s",
            "reject cloud at 10s for 1m",
            "reject cloud first 2 at 10s with not_authorized",
            "half-open cloud at 10s",
            "reset cloud at 10s",
            "cut nth 3 to cloud",
            "split to cloud",
            "withhold connack first 1 to cloud",
            "flap pump every 1m for 5s",
            "flap pump every 1m after 10s until 1h",
            "reboot pump at 1m for 20s",
            "restart broker at 2m keeping sessions",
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
            ("fail to pager with 200", "200"),
            ("fail qos 1", "qos"),
            ("drop with 500", "with"),
            ("disconnect at 4s", "at"),
            ("disconnect a every 2", "every"),
            ("withhold unsuback", "unsuback"),
            ("withhold connack from a", "from"),
            ("lag 1s topic a", "topic"),
            ("throttle 2kb/s", "2kb/s"),
            ("drop in bursts of 3", "drop"),
            ("drop 5% in runs of 3", "runs"),
            ("drop if mgs.a > 1", "mgs"),
            ("drop if msg > 1 from a", "from"),
            ("half-open a for 1s", "for"),
            ("reject a with 7", "7"),
            ("flap a for 5s", "flap"),
            ("flap a every 1m after 2m until 1m", "flap"),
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
