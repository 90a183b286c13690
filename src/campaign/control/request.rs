//! Reads the requests of the control channel, one from each line.

use std::io::{BufRead, Read};

use serde::Deserialize;

use crate::lang::{Diagnostic, Mistake, Payload, Result, topic};
use crate::mqtt::Publication;
use crate::network::Fault;

/// The largest payload that a test may publish, and a line with room for it in hexadecimal.
const LARGEST_PAYLOAD: usize = 16 << 20;
const LONGEST_LINE: usize = 64 << 20;

pub(super) enum Request {
    AddFault(Fault),
    RemoveFault(u64),
    ListFaults,
    Publish(Publication),
    Stop,
}

/// A request as it is written.
#[derive(Deserialize)]
#[serde(tag = "do", rename_all = "snake_case", deny_unknown_fields)]
enum RequestLine {
    AddFault {
        fault: String,
    },
    RemoveFault {
        id: u64,
    },
    ListFaults {},
    Publish {
        topic: String,
        text: Option<String>,
        hex: Option<String>,
        #[serde(default)]
        qos: u64,
        #[serde(default)]
        retain: bool,
    },
    Stop {},
}

/// For each line of its input, the request or why it is none. It ends when the input ends or fails.
pub(super) struct Requests<R>(R);

impl<R: BufRead> Requests<R> {
    pub(super) fn new(input: R) -> Self {
        Self(input)
    }
}

impl<R: BufRead> Iterator for Requests<R> {
    type Item = Result<Request>;

    fn next(&mut self) -> Option<Self::Item> {
        let (Self(input), mut line) = (self, Vec::new());
        let length = input.by_ref().take(LONGEST_LINE as u64).read_until(b'\n', &mut line).ok()?;
        if length == LONGEST_LINE && !line.ends_with(b"\n") {
            input.skip_until(b'\n').ok()?;
            return Some(Err(Diagnostic::new("a request must be shorter than 64 MB")));
        }
        (length > 0).then(|| parse(&line))
    }
}

fn parse(line: &[u8]) -> Result<Request> {
    let malformed = |why: &dyn std::fmt::Display| {
        Diagnostic::new(format!("this line is not a request: {why}"))
            .help(r#"write one object on each line, such as {"do": "add_fault", "fault": "drop 10%"}"#)
    };
    // Some runtimes on Windows begin a stream with a byte order mark.
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii();
    if !line.starts_with(b"{") {
        return Err(malformed(&"it does not start with `{`"));
    }
    Ok(match serde_json::from_slice(line).map_err(|error| malformed(&error))? {
        RequestLine::AddFault { fault } => {
            let explain = |mistake: Mistake| Diagnostic::new(mistake.message).maybe_help(mistake.help);
            Request::AddFault(fault.parse().map_err(explain)?)
        }
        RequestLine::RemoveFault { id } => Request::RemoveFault(id),
        RequestLine::ListFaults {} => Request::ListFaults,
        RequestLine::Stop {} => Request::Stop,
        RequestLine::Publish { topic, text, hex, qos, retain } => {
            topic::check(&topic).map_err(Diagnostic::new)?;
            if qos > 2 {
                return Err(Diagnostic::new("`qos` must be 0, 1 or 2"));
            }
            Request::Publish(Publication::new(topic.into(), payload(text, hex)?, qos as u8, retain))
        }
    })
}

fn payload(text: Option<String>, hex: Option<String>) -> Result<Payload> {
    let bytes = match (text, hex) {
        (Some(_), Some(_)) => return Err(Diagnostic::new("a message has `text` or `hex`, and not both")),
        (None, Some(hex)) => hex::decode(hex).map_err(|_| Diagnostic::new("`hex` is not hexadecimal"))?,
        (text, None) => text.unwrap_or_default().into_bytes(),
    };
    if bytes.len() > LARGEST_PAYLOAD {
        return Err(Diagnostic::new("a payload may be at most 16 MB"));
    }
    Ok(Payload::from_bytes(&bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What each line is read as, or why it is refused.
    fn read(input: impl Read) -> Vec<String> {
        let describe = |request: Result<Request>| match request {
            Ok(Request::AddFault(fault)) => fault.to_string(),
            Ok(Request::RemoveFault(id)) => format!("remove {id}"),
            Ok(Request::ListFaults) => "list".into(),
            Ok(Request::Stop) => "stop".into(),
            Ok(Request::Publish(body)) => {
                format!("{} {:?} {} {}", body.topic, body.payload.bytes(), body.qos, body.retain)
            }
            Err(error) => error.message().into(),
        };
        Requests::new(std::io::BufReader::new(input)).map(describe).collect()
    }

    #[test]
    fn a_line_may_start_with_a_byte_order_mark_and_end_in_any_way() {
        let input = "\u{feff}{\"do\":\"list_faults\"}\r\n{\"id\":2,\"do\":\"remove_fault\"}";
        assert_eq!(read(input.as_bytes()), ["list", "remove 2"]);
    }

    #[test]
    fn a_payload_is_text_or_hex_or_empty() {
        let input = r#"{"do":"publish","topic":"a","text":"1 ","qos":2}
            {"do":"publish","topic":"a","hex":"ff00","retain":true}
            {"do":"publish","topic":"a"}"#;
        assert_eq!(read(input.as_bytes()), ["a [49, 32] 2 false", "a [255, 0] 0 true", "a [] 0 false"]);
    }

    #[test]
    fn a_bad_line_is_refused_with_its_reason() {
        for (line, reason) in [
            (&b"\n"[..], "does not start with `{`"),
            (br#"["remove_fault", 1]"#, "does not start with `{`"),
            (b"{\"do\":\"\xff\"}", "invalid unicode"),
            (br#"{"fault":"drop"}"#, "missing field `do`"),
            (br#"{"do":"fault"}"#, "expected one of `add_fault`"),
            (br#"{"do":"list_faults","all":true}"#, "unknown field `all`"),
            (br#"{"do":"add_fault","fault":"dorp"}"#, "dorp"),
            (br#"{"do":"publish","topic":"a","payload":1}"#, "unknown field `payload`"),
            (br#"{"do":"publish","topic":"a/#"}"#, "only for receiving"),
            (br#"{"do":"publish","topic":"a","qos":256}"#, "0, 1 or 2"),
            (br#"{"do":"publish","topic":"a","hex":"f"}"#, "not hexadecimal"),
            (br#"{"do":"publish","topic":"a","hex":"","text":""}"#, "not both"),
        ] {
            assert!(read(line)[0].contains(reason), "{:?} lacks {reason}", read(line));
        }
    }

    #[test]
    fn a_line_that_is_too_long_is_skipped_whole() {
        let input = std::io::repeat(b'x').take(LONGEST_LINE as u64 + 9).chain(&b"\n{\"do\":\"list_faults\"}\n"[..]);
        assert_eq!(read(input), ["a request must be shorter than 64 MB", "list"]);
    }
}
