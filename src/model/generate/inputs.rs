//! Picks the concrete inputs that stand for all the others: both sides of each boundary that a machine draws.

use indexmap::IndexMap;
use smol_str::SmolStr;

use crate::device::{Interpreter, Rule, Trigger};
use crate::lang::{Domain, Expression, Filter, Level, Payload, Read, Result, Type, Value};
use crate::model::Symbol;
use crate::model::search::{extended, sorted_set};
use crate::mqtt::Publication;

pub(super) const MOST_INPUTS: usize = 1000;
/// A range with no more values than this is tried in full, unless it is only ever compared with constants.
const SMALL_RANGE: i64 = 32;
/// Stands in for the missing end of a range.
const FAR: i64 = 1_000_000_000_000;
/// Fractional numbers are tried this many times more finely than whole ones.
const FINENESS: f64 = 1000.0;

/// The rules that one topic or action fires.
struct InputGroup<'m> {
    /// `None` for an action.
    levels: Option<Vec<Level>>,
    rules: Vec<&'m Rule>,
    domain: Domain,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum InputPart {
    Level(usize),
    Field(Vec<SmolStr>),
}

/// What the rules do with one slot.
#[derive(Default)]
struct Use {
    reads: usize,
    /// Those that read nothing else.
    comparisons: Vec<(Read, Expression)>,
}

struct Sampler<'s> {
    uses: IndexMap<InputPart, Use>,
    /// All that the machine compares anything with, which matter to a value that it stores.
    constants: &'s [Value],
    left_out: bool,
}

/// The inputs, and whether any that could make a difference were left out.
pub(super) fn sample(
    device: &Interpreter,
    messages: &[(Filter, Domain)],
    captures: &[(SmolStr, SmolStr)],
) -> Result<(Vec<Symbol>, bool)> {
    let rules = &device.machine().rules;
    let comparisons = rules.iter().flat_map(|rule| rule.body.expressions()).flat_map(|part| part.comparisons());
    let constants: Vec<Value> = comparisons.flat_map(|comparison| comparison.constants()).collect();
    let (mut inputs, mut left_out) = (IndexMap::new(), false);
    for (name, group) in groups(device, messages) {
        let place = &group.rules[0].trigger.place;
        let mut sampler = Sampler { uses: group.uses(), constants: &constants, left_out: false };
        let payloads = sampler.values(&group.domain, &[]).map_err(|why| {
            place.error(why).help(format!("declare `{name}` under `messages:`, with narrow ranges or lists of choices"))
        })?;
        let topics = group.levels.as_ref().map(|levels| sampler.topics(levels, captures));
        if inputs.len() + payloads.len() * topics.as_ref().map_or(1, Vec::len) > MOST_INPUTS {
            return Err(place.error(too_many()).help("declare narrower ranges under `messages:`"));
        }
        for payload in payloads {
            let symbols = match &topics {
                Some(topics) => topics.iter().map(|topic| message(topic, &payload)).collect(),
                None => vec![Symbol::action(&name, &payload)],
            };
            inputs.extend(symbols.into_iter().map(|symbol| (symbol.name.clone(), symbol)));
        }
        left_out |= sampler.left_out;
    }
    Ok((inputs.into_values().collect(), left_out))
}

fn too_many() -> String {
    format!("this model needs more than {MOST_INPUTS} different inputs")
}

pub(super) fn message(topic: &str, value: &Value) -> Symbol {
    let payload = if *value == Value::Null { Payload::from_bytes(&[]) } else { Payload::from_value(value.clone()) };
    Symbol::message(Publication::new(topic.into(), payload, 0, false))
}

fn groups<'m>(device: &Interpreter<'m>, messages: &[(Filter, Domain)]) -> IndexMap<String, InputGroup<'m>> {
    let (mut groups, mut subscriptions) = (IndexMap::new(), device.subscriptions());
    for rule in &device.machine().rules {
        let (name, levels, domain) = match &rule.trigger.value {
            Trigger::Received { declared, .. } => {
                let (filter, _) = subscriptions.next().expect("each such rule has subscribed");
                (filter.to_string(), Some(filter.levels().to_vec()), declared.as_ref())
            }
            Trigger::Action(name) => {
                let declared = messages.iter().find(|(filter, _)| filter.to_string() == *name);
                (name.to_string(), None, declared.map(|(_, domain)| domain))
            }
            _ => continue,
        };
        let domain = domain.cloned().unwrap_or(Domain::Of(Type::Any));
        groups.entry(name).or_insert(InputGroup { levels, rules: Vec::new(), domain }).rules.push(rule);
    }
    groups
}

impl InputGroup<'_> {
    fn uses(&self) -> IndexMap<InputPart, Use> {
        let mut uses = IndexMap::<InputPart, Use>::new();
        for rule in &self.rules {
            // The locals are the payload, the topic, and then the captures.
            let part = |read: &Read| match (&rule.trigger.value, read.local) {
                (_, 0) => Some(InputPart::Field(read.path.clone())),
                (Trigger::Received { pattern, .. }, 2..) => {
                    let named = pattern.shape().levels().iter().enumerate().filter(|(_, level)| level.name().is_some());
                    named.map(|(at, _)| InputPart::Level(at)).nth(read.local - 2)
                }
                _ => None,
            };
            for expression in rule.body.expressions() {
                for part in expression.reads().iter().filter_map(part) {
                    uses.entry(part).or_default().reads += 1;
                }
                for comparison in expression.comparisons() {
                    if let Some((part, read)) = comparison.only_read().and_then(|read| Some((part(&read)?, read))) {
                        uses.entry(part).or_default().comparisons.push((read, comparison));
                    }
                }
            }
        }
        uses
    }
}

impl Use {
    fn constants(&self) -> Vec<Value> {
        self.comparisons.iter().flat_map(|(_, comparison)| comparison.constants()).collect()
    }

    /// Whether the value is stored, sent on, or compared with something that varies.
    fn escapes(&self) -> bool {
        self.reads > self.comparisons.len()
    }
}

/// The texts among `values`, and one that is none of them.
fn texts_and_another(values: &[Value], mut another: String) -> Vec<String> {
    let mut texts = sorted_set(values.iter().filter_map(Value::as_text).map(str::to_owned));
    while texts.contains(&another) {
        another.push('x');
    }
    texts.push(another);
    texts
}

impl Sampler<'_> {
    fn topics(&self, levels: &[Level], captures: &[(SmolStr, SmolStr)]) -> Vec<String> {
        let mut topics = vec![Vec::new()];
        for (at, level) in levels.iter().enumerate() {
            let bound = captures.iter().find(|(name, _)| Some(name) == level.name());
            let compared = self.uses.get(&InputPart::Level(at)).map(Use::constants).unwrap_or_default();
            let mut texts = match (level, bound) {
                (Level::Exact(text), _) | (_, Some((_, text))) => vec![text.to_string()],
                _ => texts_and_another(&compared, "1".into()),
            };
            texts.retain(|text| !text.contains(['+', '#']));
            topics = extended(&topics, &texts).take(MOST_INPUTS + 1).collect();
        }
        topics.into_iter().map(|levels| levels.join("/")).collect()
    }

    /// Null stands for a value that is absent.
    fn values(&mut self, domain: &Domain, path: &[SmolStr]) -> Result<Vec<Value>, String> {
        let mut fields: IndexMap<SmolStr, (Domain, bool)> = IndexMap::new();
        if let Domain::Record(declared) = domain {
            fields.extend(declared.iter().map(|field| (field.name.clone(), (field.domain.clone(), field.optional))));
        }
        for part in self.uses.keys() {
            if let InputPart::Field(read) = part
                && let Some([name, ..]) = read.strip_prefix(path)
            {
                fields.entry(name.clone()).or_insert((Domain::Of(Type::Any), false));
            }
        }
        if fields.is_empty() && !matches!(domain, Domain::Record(_)) {
            return self.scalars(domain, path);
        }
        let mut records: Vec<Vec<(SmolStr, Value)>> = vec![Vec::new()];
        for (name, (domain, is_optional)) in fields {
            let path = [path, std::slice::from_ref(&name)].concat();
            let mut values = self.values(&domain, &path)?;
            if is_optional && self.uses.contains_key(&InputPart::Field(path)) {
                values.push(Value::Null);
            }
            if records.len() * values.len() > MOST_INPUTS {
                return Err(too_many());
            }
            let fields: Vec<_> = values.into_iter().map(|value| (name.clone(), value)).collect();
            records = extended(&records, &fields).collect();
            if is_optional {
                for record in &mut records {
                    record.pop_if(|(_, value)| *value == Value::Null);
                }
            }
        }
        Ok(records.into_iter().map(|fields| Value::Record(fields.into())).collect())
    }

    fn scalars(&mut self, domain: &Domain, path: &[SmolStr]) -> Result<Vec<Value>, String> {
        let unused = Use::default();
        let used = self.uses.get(&InputPart::Field(path.to_vec())).unwrap_or(&unused);
        let own = used.constants();
        let relevant = if used.escapes() { self.constants } else { &own };
        let domain = match domain {
            Domain::Of(Type::Any) => {
                &Domain::Of(own.iter().map(Type::of).find(|ty| *ty != Type::Any).unwrap_or(Type::Any))
            }
            declared => declared,
        };
        let is_fractional = relevant.iter().any(|value| value.as_whole().is_none() && value.as_number().is_some());
        let fine = |end: &Option<f64>, round: fn(f64) -> f64| end.map(|end| round(end * FINENESS) as i64);
        let (mut values, is_all) = match domain {
            Domain::OneOf(choices) => (choices.to_vec(), true),
            Domain::Of(Type::Bool) => (vec![Value::Bool(false), Value::Bool(true)], true),
            Domain::Of(Type::Text) => {
                (texts_and_another(relevant, "text".into()).into_iter().map(Value::text).collect(), false)
            }
            Domain::Whole(low, high) => numbers(*low, *high, 1.0, used, relevant),
            Domain::Real(low, high) => numbers(fine(low, f64::ceil), fine(high, f64::floor), FINENESS, used, relevant),
            Domain::Of(Type::Number) => numbers(None, None, if is_fractional { FINENESS } else { 1.0 }, used, relevant),
            Domain::Of(Type::List(_)) if used.reads == 0 => (vec![Value::List([].into())], true),
            Domain::Of(Type::Any) if used.reads == 0 => (vec![Value::Null], true),
            _ if path.is_empty() => return Err("there is no telling which values to try for this input".into()),
            _ => return Err(format!("there is no telling which values to try for the field `{}`", path.join("."))),
        };
        values.truncate(if used.reads == 0 { 1 } else { usize::MAX });
        self.left_out |= used.reads > 0 && !is_all;
        Ok(values)
    }
}

/// Works in steps of `1 / scale`. Also says whether the values are all that there are.
fn numbers(low: Option<i64>, high: Option<i64>, scale: f64, used: &Use, constants: &[Value]) -> (Vec<Value>, bool) {
    let first = low.unwrap_or(high.unwrap_or(0).min(0).saturating_sub(FAR));
    let last = high.unwrap_or(first.max(0).saturating_add(FAR)).max(first);
    let value = |step: i64| if scale == 1.0 { Value::Int(step) } else { Value::number(step as f64 / scale) };
    let usual = 0.clamp(first, last);
    let near = |constant: &Value| constant.as_number().map(|number| (number * scale).round() as i64);
    let around = |step: i64| [step.saturating_sub(1), step, step.saturating_add(1)];
    let mut steps: Vec<i64> = Vec::new();
    for (read, comparison) in &used.comparisons {
        let outcome = |step| comparison.outcome(read, value(step));
        // Bisection finds where `2 * x + 1 > 9` turns. The constants and the first few values catch `in` and `%`.
        let mut suspects: Vec<i64> = comparison.constants().iter().filter_map(near).flat_map(around).collect();
        for (mut from, to) in [(first, usual), (usual, last)] {
            for _ in 0..2 {
                let Some(turn) = turning_point(from, to, |step| outcome(step) != outcome(from)) else { break };
                suspects.push(turn);
                from = turn;
            }
        }
        let turns = |step: &i64| {
            first < *step && *step <= last && outcome(step - 1).map(|it| it.1) != outcome(*step).map(|it| it.1)
        };
        suspects.retain(turns);
        if suspects.is_empty() {
            suspects.extend((usual..usual.saturating_add(FINENESS as i64)).find(turns));
        }
        steps.extend(suspects.into_iter().flat_map(|step| [step - 1, step]));
    }
    if used.escapes() && last.saturating_sub(first) < SMALL_RANGE {
        steps.extend(first..=last);
    } else if used.escapes() {
        steps.extend(constants.iter().filter_map(near).flat_map(around));
        steps.extend([usual, usual.saturating_add(1)].into_iter().chain(low).chain(high));
    }
    steps.retain(|step| (first..=last).contains(step));
    if steps.is_empty() {
        steps.push(usual);
    }
    let steps = sorted_set(steps);
    let is_all = scale == 1.0 && steps.len() as i64 > last.saturating_sub(first);
    (steps.into_iter().map(value).collect(), is_all)
}

/// A step after `from` at which `differs` begins to hold.
fn turning_point(mut from: i64, mut to: i64, differs: impl Fn(i64) -> bool) -> Option<i64> {
    if from >= to || !differs(to) {
        return None;
    }
    while from + 1 < to {
        let middle = from.midpoint(to);
        if differs(middle) { to = middle } else { from = middle }
    }
    Some(to)
}
