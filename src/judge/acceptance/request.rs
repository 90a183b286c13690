//! A command or an HTTP request that a test or a service makes, and its response.

use std::fmt;
use std::path::PathBuf;

use crate::lang::{Duration, Place, Type, Value, command_line, shorten};

/// A request, with where it was written and how long it may take.
#[derive(Clone, Debug)]
pub(crate) struct Question {
    pub(crate) place: Place,
    pub(crate) request: Request,
    /// On the wall's clock.
    pub(crate) timeout: Duration,
}

/// A program with its arguments, or an HTTP request.
#[derive(Clone, Debug)]
pub(crate) enum Request {
    Run { words: Vec<String>, folder: PathBuf, env: Vec<(String, String)>, stdin: Vec<u8> },
    Http { method: String, url: String, headers: Vec<(String, String)>, body: Option<Vec<u8>> },
}

/// The response to a request.
#[derive(Clone, Debug)]
pub(crate) enum Answer {
    /// A signal's number is added to 128, as a shell does.
    Ran { code: i32, output: String, errors: String },
    /// The headers' names are in lower case.
    Replied { status: u16, headers: Vec<(String, String)>, body: String },
    /// With the reason.
    None(String),
}

/// Tells which try of which step of which test an answer is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct RequestId {
    pub(super) test: usize,
    pub(super) step: usize,
    pub(super) attempt: u64,
}

/// The names that an answer brings to `expect:`, in the order of `Answer::locals`.
pub(super) const OF_A_COMMAND: [(&str, Type); 4] =
    [("exit_code", Type::Number), ("output", Type::Text), ("errors", Type::Text), ("json", Type::Any)];
pub(super) const OF_A_REQUEST: [(&str, Type); 4] =
    [("status", Type::Number), ("body", Type::Text), ("headers", Type::Any), ("json", Type::Any)];

impl Answer {
    pub(crate) fn is_success(&self) -> bool {
        matches!(self, Self::Ran { code: 0, .. } | Self::Replied { status: 200..300, .. })
    }

    pub(super) fn locals(&self) -> Option<[Value; 4]> {
        let json = |text: &str| serde_json::from_str(text).unwrap_or_default();
        match self {
            Self::Ran { code, output, errors } => Some([
                Value::Int((*code).into()),
                Value::text(output.trim_end()),
                Value::text(errors.trim_end()),
                json(output),
            ]),
            Self::Replied { status, headers, body } => Some([
                Value::Int((*status).into()),
                Value::text(body),
                Value::Record(headers.iter().map(|(name, value)| (name.into(), Value::text(value))).collect()),
                json(body),
            ]),
            Self::None(_) => None,
        }
    }
}

/// Without headers, environment or a URL's password, which is where secrets go.
impl fmt::Display for Request {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = match self {
            Self::Run { words, .. } => match &words[..] {
                [shell, flag, line] if shell == "sh" && flag == "-ec" => line.trim().replace('\n', "; "),
                _ => command_line(words.iter().cloned()).trim_start_matches("mqrig ").to_owned(),
            },
            Self::Http { method, url, .. } => match url::Url::parse(url) {
                Ok(mut url) if url.password().is_some() => {
                    let is_removed = url.set_password(None).is_ok();
                    format!("{method} {}", if is_removed { url.as_str() } else { "" })
                }
                _ => format!("{method} {url}"),
            },
        };
        out.write_str(&shorten(&text, 200))
    }
}

impl fmt::Display for Answer {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut quote = |start: String, text: &str| match crate::lang::one_line(text) {
            text if text.is_empty() => out.write_str(&start),
            text => write!(out, "{start}: {}", shorten(&text, 500)),
        };
        match self {
            Self::Ran { code: 0, output, .. } => quote("exit code 0".into(), output),
            // A program's last words say most about why it failed.
            Self::Ran { code, output, errors } => {
                let lines: Vec<&str> = output.lines().chain(errors.lines()).collect();
                quote(format!("exit code {code}"), &lines[lines.len().saturating_sub(4)..].join(" | "))
            }
            Self::Replied { status, body, .. } => quote(format!("status {status}"), body),
            Self::None(why) => quote("no answer".into(), why),
        }
    }
}
