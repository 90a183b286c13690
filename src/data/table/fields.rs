//! The fields of JSON records, which may be nested, and which of them holds the time.

use indexmap::IndexSet;
use smol_str::{SmolStr, ToSmolStr, format_smolstr};

use super::TimeColumns;
use crate::lang::{Result, Value};

/// How many records, how many of their fields and how many levels are looked at.
const SAMPLE: usize = 50;
const WIDEST: usize = 1000;
const DEEPEST: usize = 6;

/// The value at a path such as `result.received_at` or `points.0.time`. A name may itself hold points.
pub(crate) fn field_at<'v>(value: &'v Value, path: &str) -> Option<&'v Value> {
    let child = |name: &str| match value {
        Value::List(items) => items.get(name.parse::<usize>().ok()?),
        _ => value.field(name),
    };
    child(path).or_else(|| path.match_indices('.').find_map(|(at, _)| field_at(child(&path[..at])?, &path[at + 1..])))
}

/// A field as a table's cell would hold it. Programs write numbers as numbers or as text.
pub(crate) fn field_text(record: &Value, path: &str) -> SmolStr {
    match field_at(record, path) {
        None | Some(Value::Null) => SmolStr::default(),
        Some(Value::Text(text)) => text.trim().into(),
        Some(other) => other.to_smolstr(),
    }
}

/// The paths in the first records, a level at a time. A list is entered at its first item.
pub(crate) fn paths_by_level(records: &[Value]) -> Vec<Vec<SmolStr>> {
    let mut levels = Vec::new();
    let mut parents: Vec<_> = records.iter().take(SAMPLE).map(|record| (SmolStr::default(), record)).collect();
    while !parents.is_empty() && levels.len() < DEEPEST {
        let (mut paths, mut children) = (IndexSet::new(), Vec::new());
        for (prefix, parent) in parents {
            let named: Vec<(&str, &Value)> = match parent {
                Value::Record(fields) => fields.iter().map(|(name, value)| (name.as_str(), value)).collect(),
                Value::List(items) => items.iter().take(1).map(|first| ("0", first)).collect(),
                _ => continue,
            };
            for (name, child) in named {
                let path = format_smolstr!("{prefix}{name}");
                if paths.len() < WIDEST || paths.contains(&path) {
                    children.push((format_smolstr!("{path}."), child));
                    paths.insert(path);
                }
            }
        }
        levels.push(Vec::from_iter(paths));
        parents = children;
    }
    levels
}

/// Where records keep their time: in one field, or as a date in one and a time of day in another.
pub(crate) struct TimeFields {
    main: SmolStr,
    clock: Option<SmolStr>,
}

impl TimeFields {
    /// The time that is nested least deeply. A nested one that never changes is some other date.
    pub(crate) fn find(records: &[Value], levels: &[Vec<SmolStr>]) -> Option<Self> {
        levels.iter().enumerate().find_map(|(depth, paths)| {
            let changes = |path: &&SmolStr| {
                records.iter().take(SAMPLE).any(|record| field_at(record, path) != field_at(&records[0], path))
            };
            let paths: Vec<_> = paths.iter().filter(|path| depth == 0 || records.len() == 1 || changes(path)).collect();
            let (headings, sample) = as_table(records, &paths);
            let columns = TimeColumns::find(&headings, sample.len(), |row, column| &sample[row][column])?;
            Some(Self::of(columns, &paths))
        })
    }

    /// The field that the user named.
    pub(crate) fn named(records: &[Value], levels: &[Vec<SmolStr>], wanted: &str) -> Result<Self> {
        let mut paths: Vec<_> = levels.iter().flatten().collect();
        let exact = SmolStr::new(wanted);
        if !paths.contains(&&exact) && records.iter().any(|record| field_at(record, wanted).is_some()) {
            paths.push(&exact);
        }
        let main = super::column_named(&paths, wanted)?;
        let (headings, sample) = as_table(records, &paths);
        Ok(Self::of(TimeColumns::around(main, &headings, sample.len(), |row, column| &sample[row][column]), &paths))
    }

    fn of(columns: TimeColumns, paths: &[&SmolStr]) -> Self {
        Self { main: paths[columns.main].clone(), clock: columns.clock.map(|clock| paths[clock].clone()) }
    }

    pub(crate) fn heading(&self) -> &str {
        last_name(&self.main)
    }

    pub(crate) fn text(&self, record: &Value) -> SmolStr {
        let clock = self.clock.as_ref().map(|clock| field_text(record, clock));
        super::shape::joined_time(&field_text(record, &self.main), clock.as_deref())
    }
}

fn last_name(path: &str) -> &str {
    path.rsplit('.').next().unwrap_or(path)
}

fn as_table<'p>(records: &[Value], paths: &[&'p SmolStr]) -> (Vec<&'p str>, Vec<Vec<SmolStr>>) {
    let cell = |record: &Value, path: &str| match field_at(record, path) {
        Some(Value::Record(_) | Value::List(_)) => SmolStr::default(),
        _ => field_text(record, path),
    };
    let row = |record| paths.iter().map(|path| cell(record, path)).collect();
    (paths.iter().map(|path| last_name(path)).collect(), records.iter().take(SAMPLE).map(row).collect())
}
