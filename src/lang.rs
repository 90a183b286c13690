//! The vocabulary that everything else is written in: time, values, topics, expressions, YAML and diagnostics.

mod agenda;
pub(crate) mod decimal;
mod diagnostic;
mod expr;
mod random;
pub(crate) mod set_cover;
pub(crate) mod stamp;
mod text;
mod time;
pub(crate) mod topic;
mod value;
mod yaml;

pub(crate) use agenda::Agenda;
pub(crate) use diagnostic::{Blame, Diagnostic, ErrorKind, Excerpt, Mistake, Result, Span, suggest};
pub(crate) use expr::{
    Cause, Domain, Env, EvalError, EvalResult, Expr, ExprKind, Expression, Gaps, GuardMargin, HasPacket, Locals,
    MOST_ALTERNATIVES, MessageLocals, MutationOperator, Nesting, Operation, Operator, PacketPart, Pattern, Read, Scope,
    Screen, Template, Type, Variant, Watch, WatchPart, each_variant, gap_between, packet,
};
#[cfg(test)]
pub(crate) use random::property_tests;
pub(crate) use random::{Dice, digest};
pub(crate) use text::{command_line, counted, figure, one_line, printable, printable_json, shell_word, shorten};
pub(crate) use time::{Duration, Moment, Time};
pub(crate) use topic::{Captures, Filter, Index, Level, PerTopic, TopicId, Topics, is_name};
pub(crate) use value::{
    Encoding, Formats, HttpRequest, Packing, Payload, PayloadFormat, PayloadLayout, Properties, Value,
};
pub(crate) use yaml::{At, Content, Edit, Either, Many, Named, Node, OrShort, Patch, PathStep, Place, check_version};
