//! The vocabulary that everything else is written in: time, values, topics, expressions, YAML and diagnostics.

pub(crate) mod decimal;
mod diagnostic;
pub(crate) mod expr;
mod random;
pub(crate) mod set_cover;
pub(crate) mod stamp;
mod text;
mod time;
pub(crate) mod topic;
pub(crate) mod value;
pub(crate) mod yaml;

pub(crate) use diagnostic::{Blame, Diagnostic, ErrorKind, Excerpt, Mistake, Result, Span, suggest};
#[cfg(test)]
pub(crate) use random::property_tests;
pub(crate) use random::{Dice, digest};
pub(crate) use text::{command_line, counted, figure, one_line, printable, printable_json, shell_word, shorten};
pub(crate) use time::{Duration, Moment, Time};
pub(crate) use topic::Filter;
pub(crate) use value::{Payload, Value};
