//! Test patterns: sets of values, alternative steps and bounded repetition, unfolded into named cases.

mod pairwise;
mod steps;

use serde::Deserialize;
use smol_str::SmolStr;
use wildmatch::WildMatch;

use super::sources::Sources;
use super::{Setting, parameter};
use crate::data::Files;
use crate::device::LoadContext;
use crate::lang::{At, Content, Diagnostic, Env, Expression, Locals, Named, Node, Place, Result, Scope, Type, Value};

pub(super) use steps::{AnyStep, Unfolding};

/// Before the filter and any reduction.
const MOST_COMBINATIONS: usize = 100_000;
const MOST_CASES: usize = 10_000;

#[derive(Default, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Pattern")]
pub(super) struct PatternText {
    #[serde(default)]
    values: Named<Node>,
    #[serde(rename = "if")]
    filter: Option<Node>,
    pairwise: Option<Node>,
}

/// Which cases are wanted.
#[derive(Clone, Default)]
pub(crate) struct Selection {
    /// Names or globs. With none, all.
    pub(crate) names: Vec<String>,
    pub(crate) pairwise: bool,
}

/// One combination of a pattern's choices.
#[derive(Default)]
pub(super) struct Case {
    /// Each value and each pick, in order. There are none if the scenario is no pattern.
    choices: Vec<(SmolStr, String)>,
    /// The parameters that it gives a value.
    pub(super) values: Vec<(At<SmolStr>, Node)>,
    /// Which way it goes at each `pick:` and `repeat:`.
    pub(super) picks: Vec<usize>,
}

/// Moves to the next combination, and returns which digit rose. Each digit is its value and its base.
fn count_up(digits: &mut [(usize, usize)]) -> Option<usize> {
    let last = digits.iter().rposition(|(position, of)| position + 1 < *of)?;
    digits[last].0 += 1;
    for (position, _) in &mut digits[last + 1..] {
        *position = 0;
    }
    Some(last)
}

fn too_many(place: &Place) -> Diagnostic {
    let error = place.error(format!("this pattern has more than {MOST_COMBINATIONS} combinations"));
    error.help("list fewer values, repeat less, or split it in two")
}

/// The members of a list, or of a range such as `3..5`.
fn members(node: &Node, scope: &Scope) -> Result<Vec<Node>> {
    let whole = |end: &str| end.trim().parse::<i64>().ok();
    let values: Vec<Value> = match &node.content {
        Content::List(items) if !items.is_empty() => return Ok(items.to_vec()),
        _ => match scope.constant(node)? {
            Value::List(items) => items.to_vec(),
            Value::Text(text) => match text.split_once("..").and_then(|(low, high)| whole(low).zip(whole(high))) {
                Some((low, high)) if high.saturating_sub(low) >= MOST_COMBINATIONS as i64 => {
                    return Err(too_many(&node.place));
                }
                Some((low, high)) => (low..=high).map(Value::Int).collect(),
                None => Vec::new(),
            },
            _ => Vec::new(),
        },
    };
    if values.is_empty() {
        return Err(node.expected("a list of values, or a range such as `3..5`"));
    }
    Ok(values.into_iter().map(|value| Node::scalar(&node.place, value)).collect())
}

impl Case {
    pub(super) fn name(&self) -> Option<String> {
        let words: Vec<String> = self.choices.iter().map(|(name, value)| format!("{name}={value}")).collect();
        (!words.is_empty()).then(|| words.join(","))
    }

    /// The first of every choice, whatever the filter says.
    pub(super) fn first(sources: &Sources) -> Result<Self> {
        let first =
            |(name, node): &(At<SmolStr>, Node)| Ok((name.clone(), members(node, &Scope::default())?.swap_remove(0)));
        let values = sources.pattern().into_iter().flat_map(|pattern| &pattern.values.0);
        Ok(Self { values: values.map(first).collect::<Result<_>>()?, ..Self::default() })
    }

    pub(super) fn all(sources: &Sources, settings: &[Setting], selection: &Selection) -> Result<Vec<Self>> {
        let (none, place) =
            (PatternText::default(), sources.pattern().map_or(sources.place(), |pattern| &pattern.place));
        let text = sources.pattern().map_or(&none, |pattern| &pattern.value);
        let mut sets = Vec::new();
        for (name, node) in &text.values.0 {
            let mut set = members(node, &Scope::default())?;
            if settings.iter().any(|setting| setting.name == name.value) {
                set.truncate(1);
            }
            sets.push(set);
        }
        if sets.iter().fold(1_usize, |product, set| product.saturating_mul(set.len())) > MOST_COMBINATIONS {
            return Err(too_many(place));
        }
        let mut digits: Vec<_> = sets.iter().map(|set| (0, set.len())).collect();
        let (mut cases, mut room, mut is_pairwise) = (Vec::new(), MOST_COMBINATIONS, selection.pairwise);
        loop {
            let chosen = text.values.0.iter().zip(sets.iter().zip(&digits));
            let values: Vec<_> = chosen.map(|((name, _), (set, (at, _)))| (name.clone(), set[*at].clone())).collect();
            let mut files = Files::default();
            let mut context = LoadContext::new(&mut files);
            let params = parameter::resolve(sources, &values, settings, &mut context)?;
            is_pairwise |= context.scope.flag(&text.pairwise)?;
            let spelt = |name: &SmolStr| (name.clone(), params.field(name).map(Value::to_string).unwrap_or_default());
            let stem =
                Self { choices: values.iter().map(|(name, _)| spelt(name)).collect(), values, picks: Vec::new() };
            stem.branch(sources, text, &context.scope, &mut |case| {
                room = room.checked_sub(1).ok_or_else(|| too_many(place))?;
                cases.extend(case);
                Ok(())
            })?;
            if count_up(&mut digits).is_none() {
                break;
            }
        }
        if let Some(filter) = &text.filter
            && cases.is_empty()
        {
            return Err(filter.place.error("this filter leaves no case"));
        }
        let mut names = rustc_hash::FxHashSet::default();
        if let Some(name) = cases.iter().filter_map(Self::name).find(|name| !names.insert(name.clone())) {
            return Err(place.error(format!("two cases would be called `{name}`")).help("list each value once"));
        }
        match selection.choose(cases, is_pairwise) {
            cases if cases.len() <= MOST_CASES => Ok(cases),
            cases => {
                let error =
                    place.error(format!("this pattern has {} cases, and the most is {MOST_CASES}", cases.len()));
                Err(error.help("add `pairwise: true` or an `if:`, or choose some with `--case`"))
            }
        }
    }

    /// Hands over each way through the tests' steps, or `None` for one that the filter refuses.
    fn branch(
        &self,
        sources: &Sources,
        text: &PatternText,
        scope: &Scope,
        take: &mut dyn FnMut(Option<Self>) -> Result<()>,
    ) -> Result<()> {
        let tests = || sources.iter().flat_map(|source| &source.acceptance.0).map(|(_, steps)| steps);
        let mut names = indexmap::IndexMap::new();
        for steps in tests() {
            steps::names(steps, false, &mut names);
        }
        let mut inner = scope.clone();
        for name in names.keys() {
            inner.add_local(name, Type::Any);
        }
        let filter = text.filter.as_ref().map(|filter| Expression::condition(filter, &inner)).transpose()?;
        let mut picks = Vec::new();
        loop {
            let mut unfolding = Unfolding::new(&picks);
            for steps in tests() {
                unfolding.test(steps, scope)?;
            }
            let picked = |(name, is_many): (&SmolStr, &bool)| {
                let mut values =
                    unfolding.choices.iter().filter(|(own, _)| own == name).map(|(_, value)| value.clone());
                if *is_many { Value::List(values.collect()) } else { values.next().unwrap_or_default() }
            };
            let locals: Vec<Value> = names.iter().map(picked).collect();
            let env = &mut Env { locals: Locals::of(&locals), ..Env::default() };
            let is_kept = filter.as_ref().map_or(Ok(true), |filter| filter.holds(env))?;
            let own = unfolding.choices.iter().map(|(name, value)| (name.clone(), value.to_string()));
            let choices = self.choices.iter().cloned().chain(own).collect();
            take(is_kept.then(|| Self { choices, values: self.values.clone(), picks: picks.clone() }))?;
            let mut digits = unfolding.digits;
            let Some(last) = count_up(&mut digits) else { return Ok(()) };
            picks = digits[..=last].iter().map(|(position, _)| *position).collect();
        }
    }
}

impl Selection {
    /// A case that is asked for by name is found whether or not the reduction would keep it.
    fn choose(&self, mut cases: Vec<Case>, is_pairwise: bool) -> Vec<Case> {
        if !self.names.is_empty() {
            cases.retain(|case| {
                case.name().is_some_and(|name| self.names.iter().any(|wanted| Self::fits(wanted, &name)))
            });
        }
        if self.pairwise || is_pairwise && self.names.is_empty() {
            let mut kept =
                pairwise::reduce(&cases.iter().map(|case| &case.choices[..]).collect::<Vec<_>>()).into_iter();
            cases.retain(|_| kept.next() == Some(true));
        }
        cases
    }

    pub(crate) fn fits(wanted: &str, name: &str) -> bool {
        wanted == name || WildMatch::new(wanted).matches(name)
    }
}
