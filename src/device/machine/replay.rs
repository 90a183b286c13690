//! A log as a rule's trigger: which rows each device gets, and when.

mod source;

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::LoadContext;
use super::text::ReplayText;
use crate::lang::{Content, Diagnostic, Duration, Env, Filter, Moment, Node, Result, Scope, Template, Value, stamp};
use crate::mqtt::Publication;
use source::{LogSource, SubjectKey, TimedRows};

/// A `replay:` trigger, with its logs read.
#[derive(Clone, Debug)]
pub(crate) struct Replay {
    /// One for each device of the fleet, with how many of its rows are left out.
    logs: Vec<(Arc<ReplayLog>, u64)>,
    period: Option<Duration>,
    pub(crate) looping: bool,
    /// For a capture, the topics that are replayed.
    pub(crate) topics: Option<Filter>,
}

#[derive(Debug)]
struct ReplayLog {
    /// The calendar at the start of the replay, where the log knows it.
    origin: Option<Moment>,
    /// Never empty.
    rows: Vec<(Duration, ReplayRow)>,
    /// From one start to the next, when looping.
    lap: Duration,
}

/// What a log gives a rule each time that it fires.
#[derive(Clone, Debug)]
pub(crate) enum ReplayRow {
    Fields(Value),
    Message(Box<Publication>),
}

/// One end of a window: so long into the log, or a date and time.
#[derive(Clone, Copy)]
enum Bound {
    Into(Duration),
    On(Moment),
}

impl Replay {
    /// Reads the logs, and adds the names that a row brings to `scope`.
    pub(super) fn load(node: &Node, count: usize, context: &mut LoadContext, scope: &mut Scope) -> Result<Self> {
        let text = match node.content {
            Content::Map(_) => node.read()?,
            _ => ReplayText { table: Some(node.clone()), ..ReplayText::default() },
        };
        let period = scope.given(&text.period)?.map(|period| scope.period(period)).transpose()?;
        let window = (bound(&text.from, scope)?, bound(&text.to, scope)?);
        let looping = scope.flag(&text.looping)?;
        let mut source = LogSource::new(&text, node, period.is_some(), context)?;
        let mut per_device = context.scope.clone();
        per_device.add_position();
        let file = Template::read(source.file, &per_device)?;
        let read = |node: &Option<Node>| node.as_ref().map(|node| Template::read(node, &per_device)).transpose();
        let (subject, skip) = (read(&text.subject)?, text.skip.as_ref().zip(read(&text.skip)?));
        let mut loaded = FxHashMap::default();
        let mut logs = Vec::new();
        for position in 0..count.max(1) {
            let env = &mut Env { position, ..Env::default() };
            let Value::Text(path) = file.eval(env)? else {
                let help = "if it is a parameter, give it with `--set`";
                return Err(source.file.place.error("this does not name a file").help(help));
            };
            let subject = SubjectKey::new(subject.as_ref().map(|subject| subject.eval(env)).transpose()?, position);
            let key = (path.clone(), subject.clone());
            if !loaded.contains_key(&key) {
                let rows = source.read(&context.folder(source.file).join(path.as_str()), &subject, context)?;
                let log = ReplayLog::cut(rows, window).map_err(|error| node.place.point(error))?;
                loaded.insert(key.clone(), Arc::new(log));
            }
            let log = loaded[&key].clone();
            let skipped = skip.as_ref().map(|(node, skip)| log.check_skip(&skip.eval(env)?, node)).transpose()?;
            logs.push((log, skipped.unwrap_or(0)));
        }
        if looping && period.is_none() && logs.iter().any(|(log, _)| log.lap == Duration::ZERO) {
            return Err(node.place.error("this log takes no time, so it cannot loop").help("give it a `period:`"));
        }
        source.declare(context, scope)?;
        Ok(Self { logs, period, looping, topics: source.topics() })
    }

    /// The row that device `position` replays after `done` others, and how long after the start.
    pub(crate) fn row(&self, position: usize, done: u64) -> Option<(Duration, &ReplayRow)> {
        let (log, skipped) = &self.logs[position];
        let (laps, index) = ((done + skipped) / log.rows.len() as u64, (done + skipped) % log.rows.len() as u64);
        let (offset, row) = &log.rows[index as usize];
        let own = || Duration::from_micros((log.lap.times(laps) + *offset).micros() - log.start(*skipped).micros());
        let offset = self.period.map_or_else(own, |period| period.times(done));
        (laps == 0 || self.looping).then_some((offset, row))
    }

    /// How long one pass of the longest log takes.
    pub(crate) fn length(&self) -> Duration {
        let last_row = |(position, (log, skipped)): (usize, &(Arc<ReplayLog>, u64))| {
            self.row(position, log.rows.len() as u64 - 1 - skipped)
        };
        self.logs.iter().enumerate().filter_map(last_row).map(|(length, _)| length).max().unwrap_or_default()
    }

    pub(crate) fn origin(&self) -> Option<Moment> {
        let (log, skipped) = &self.logs[0];
        log.origin.map(|origin| origin + log.start(*skipped))
    }
}

fn bound(node: &Option<Node>, scope: &Scope) -> Result<Option<Bound>> {
    let Some(node) = scope.given(node)? else { return Ok(None) };
    let text = scope.constant(node)?.to_string();
    let bound = text.parse().map(Bound::Into).ok().or_else(|| stamp::moment(&text).map(Bound::On));
    bound.map(Some).ok_or_else(|| node.expected("a length of time such as `2h`, or a date such as `2025-01-31 08:00`"))
}

impl ReplayLog {
    /// How far into it the replay starts.
    fn start(&self, skipped: u64) -> Duration {
        if skipped == 0 { Duration::ZERO } else { self.rows[skipped as usize].0 }
    }

    fn check_skip(&self, skip: &Value, node: &Node) -> Result<u64> {
        let rows = self.rows.len() as i64;
        let fitting = skip.as_whole().filter(|skip| (0..rows).contains(skip)).or((*skip == Value::Null).then_some(0));
        let unfit =
            || node.place.error(format!("this log can skip from 0 to {} rows, not {}", rows - 1, skip.quoted()));
        fitting.map(|skip| skip as u64).ok_or_else(unfit)
    }

    /// Keeps the rows in the window, both ends included, and counts time from the window's start.
    fn cut(TimedRows { start, calendar, mut rows }: TimedRows, window: (Option<Bound>, Option<Bound>)) -> Result<Self> {
        let moment = |bound: Option<Bound>| match bound {
            Some(Bound::Into(offset)) => Ok(Some(start + offset)),
            Some(Bound::On(_)) if !calendar => {
                Err(Diagnostic::new("this log has no dates").help("give the window as lengths of time"))
            }
            Some(Bound::On(moment)) => Ok(Some(moment)),
            None => Ok(None),
        };
        let (from, to) = (moment(window.0)?.unwrap_or(start).max(start), moment(window.1)?);
        let last = rows.last().map_or(start, |(at, _)| *at);
        rows.retain(|(at, _)| from <= *at && to.is_none_or(|to| *at <= to));
        let rows: Vec<_> = rows.into_iter().map(|(at, row)| (at - from, row)).collect();
        let Some((length, _)) = rows.last() else {
            let help =
                if calendar { format!("it runs from {start} to {last}") } else { format!("it lasts {}", last - start) };
            return Err(Diagnostic::new("no row of the log is within this window").help(help));
        };
        let mut steps: Vec<u64> =
            rows.windows(2).map(|pair| pair[1].0.micros() - pair[0].0.micros()).filter(|step| *step > 0).collect();
        steps.sort_unstable();
        let usual_step = Duration::from_micros(steps.get(steps.len() / 2).copied().unwrap_or(0));
        Ok(Self { origin: calendar.then_some(from), lap: *length + usual_step, rows })
    }
}
