//! The three kinds of file that a device can replay, each read into rows.

use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use smol_str::SmolStr;

use super::ReplayRow;
use crate::data::{FileOptions, Recording, encoding_named, glucose, series};
use crate::device::machine::LoadContext;
use crate::device::machine::text::ReplayText;
use crate::lang::{Env, Filter, Moment, Node, Pattern, Result, Scope, Type, Value, counted};

/// The file that a `replay:` names, and how to read it.
pub(super) struct LogSource<'a> {
    pub(super) file: &'a Node,
    format: LogKind,
    options: FileOptions,
}

enum LogKind {
    /// With the columns of every file read so far.
    Table(series::SeriesOptions, Vec<SmolStr>),
    /// With the last file read, from which a fleet may take one subject each.
    Glucose(glucose::GlucoseOptions, Option<(PathBuf, glucose::GlucoseLog)>),
    Capture {
        pattern: Option<Pattern>,
        topics: Filter,
        has_period: bool,
    },
}

/// A file's rows, each with its time.
pub(super) struct TimedRows {
    /// The file's first moment. A filter does not move it, so devices that share a capture stay in step.
    pub(super) start: Moment,
    pub(super) calendar: bool,
    pub(super) rows: Vec<(Moment, ReplayRow)>,
}

/// Whose readings a device takes from a glucose log.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum SubjectKey {
    First,
    Named(String),
    Nth(usize),
}

impl SubjectKey {
    pub(super) fn new(given: Option<Value>, position: usize) -> Self {
        match given {
            None | Some(Value::Null) => Self::First,
            Some(Value::Text(word)) if word == "each" => Self::Nth(position),
            Some(id) => Self::Named(id.to_string()),
        }
    }
}

impl<'a> LogSource<'a> {
    pub(super) fn new(text: &'a ReplayText, node: &Node, has_period: bool, context: &LoadContext) -> Result<Self> {
        let scope = &context.scope;
        let (dates, decimal) = (option(&text.dates, scope)?, option(&text.decimal, scope)?);
        let (file, format, misplaced) = match (&text.table, &text.glucose, &text.capture) {
            (Some(file), None, None) => {
                let mut types = Vec::new();
                for (name, node) in text.types.iter().flat_map(|types| &types.value.0) {
                    types.push((name.value.clone(), constant(node, scope)?));
                }
                let time = spelt(&text.time, scope)?;
                let options = series::SeriesOptions { time, types, dates, decimal, untimed: has_period };
                (file, LogKind::Table(options, Vec::new()), vec![&text.unit, &text.subject, &text.topic, &text.column])
            }
            (None, Some(file), None) => {
                let (column, unit) = (spelt(&text.column, scope)?, option(&text.unit, scope)?);
                let options = glucose::GlucoseOptions { column, dates, decimal, unit };
                (file, LogKind::Glucose(options, None), vec![&text.time, &text.topic])
            }
            (None, None, Some(file)) => {
                let pattern = text.topic.as_ref().map(|topic| Pattern::read(topic, scope, 0)).transpose()?;
                let topics = match &pattern {
                    Some(pattern) => pattern.eval_filter(&mut Env::default())?,
                    None => Filter::everything(),
                };
                let misplaced = vec![&text.time, &text.unit, &text.subject, &text.dates, &text.decimal, &text.column];
                (file, LogKind::Capture { pattern, topics, has_period }, misplaced)
            }
            _ => return Err(node.place.error("name one file, after `table:`, `glucose:` or `capture:`")),
        };
        let mut misplaced: Vec<_> = misplaced.into_iter().flatten().map(|node| &node.place).collect();
        if text.table.is_none() {
            misplaced.extend(text.types.as_ref().map(|types| &types.place));
        }
        if let Some(place) = misplaced.first() {
            return Err(place.error("this option does not apply to this kind of log"));
        }
        let parse =
            |node: &Node| encoding_named(&scope.constant(node)?.to_string()).map_err(|why| node.place.error(why));
        let encoding = scope.given(&text.encoding)?.map(parse).transpose()?;
        Ok(Self { file, format, options: FileOptions { encoding, part: spelt(&text.part, scope)? } })
    }

    pub(super) fn topics(&self) -> Option<Filter> {
        if let LogKind::Capture { topics, .. } = &self.format { Some(topics.clone()) } else { None }
    }

    /// Adds the names that a row brings, once every file is read.
    pub(super) fn declare(&self, context: &LoadContext, scope: &mut Scope) -> Result<()> {
        match &self.format {
            LogKind::Table(_, columns) => {
                scope.add_local("row", Type::Record(columns.iter().map(|name| (name.clone(), Type::Any)).collect()))
            }
            LogKind::Glucose(..) => scope.add_local("row", Type::Record([("mgdl".into(), Type::Number)].into())),
            LogKind::Capture { pattern, topics, .. } => {
                scope.add_local("msg", context.payload_type(topics));
                scope.add_local("topic", Type::Text);
                if let Some(pattern) = pattern {
                    pattern.declare_captures(scope)?;
                }
                scope.add_packet("packet");
            }
        }
        Ok(())
    }

    pub(super) fn read(&mut self, path: &Path, subject: &SubjectKey, context: &mut LoadContext) -> Result<TimedRows> {
        let place = &self.file.place;
        let open = |context: &mut LoadContext| match context.files.open(path, &self.options) {
            Err(_) if !path.exists() => {
                let help = "a path in a scenario starts from that file's folder";
                Err(place.error(format!("there is no log at `{}`", path.display())).help(help))
            }
            opened => opened,
        };
        match &mut self.format {
            LogKind::Table(options, columns) => {
                let series = series::read(open(context)?, options)?;
                context.warnings.extend(series.warnings);
                let fresh: Vec<_> = series.columns.into_iter().filter(|column| !columns.contains(column)).collect();
                columns.extend(fresh);
                let rows: Vec<_> = series.rows.into_iter().map(|row| (row.at, ReplayRow::Fields(row.fields))).collect();
                Ok(TimedRows { start: rows[0].0, calendar: series.calendar, rows })
            }
            LogKind::Glucose(options, last) => {
                let log = match last {
                    Some((read, log)) if read == path => log,
                    _ => &mut last.insert((path.to_owned(), glucose::read(open(context)?, options)?)).1,
                };
                context.warnings.append(&mut log.warnings);
                if *subject == SubjectKey::First {
                    context.warnings.extend(log.choice_of_subject());
                }
                let held = counted(log.subjects.len(), "subject");
                let too_few = || place.error(format!("this log holds {held}, too few for the fleet"));
                let subject = match subject {
                    SubjectKey::First => log.pick(None)?,
                    SubjectKey::Named(id) => log.pick(Some(id))?,
                    SubjectKey::Nth(at) => log.subjects.get(*at).ok_or_else(too_few)?,
                };
                let row = |mgdl| ReplayRow::Fields(Value::Record([("mgdl".into(), Value::number(mgdl))].into()));
                let rows: Vec<_> = subject.readings.iter().map(|reading| (reading.at, row(reading.mgdl))).collect();
                Ok(TimedRows { start: rows[0].0, calendar: true, rows })
            }
            LogKind::Capture { pattern, topics, has_period } => {
                let mut recording = Recording::open(open(context)?.into_text()?)?;
                if recording.origin().is_none() && !*has_period {
                    return Err(place.error("this capture has no times").help("give it a `period:`"));
                }
                let start = recording.origin().unwrap_or(Moment::ORIGIN);
                let mut rows = Vec::new();
                while let Some((at, mut body)) = recording.next_sent()? {
                    if pattern.is_none() || topics.matches(&body.topic) {
                        crate::lang::topic::check(&body.topic).map_err(|why| place.error(why))?;
                        context.formats.decode(&body.topic, &mut body.payload);
                        rows.push((start + at.elapsed(), ReplayRow::Message(Box::new(body))));
                    }
                }
                context.warnings.extend(recording.warnings());
                if rows.is_empty() {
                    return Err(place.error(format!("this capture has no message on `{topics}`")));
                }
                Ok(TimedRows { start, calendar: recording.origin().is_some(), rows })
            }
        }
    }
}

/// An option that may come from a parameter.
fn option<T: DeserializeOwned>(node: &Option<Node>, scope: &Scope) -> Result<Option<T>> {
    scope.given(node)?.map(|node| constant(node, scope)).transpose()
}

fn constant<T: DeserializeOwned>(node: &Node, scope: &Scope) -> Result<T> {
    Node::scalar(&node.place, scope.constant(node)?).read()
}

/// An option that is a name or a position.
fn spelt(node: &Option<Node>, scope: &Scope) -> Result<Option<String>> {
    scope.given(node)?.map(|node| Ok(scope.constant(node)?.to_string())).transpose()
}
