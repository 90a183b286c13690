//! Seeds faults in a machine, one at a time. Each mutant knows the edit to the user's file that would make it.

mod rule;

use std::path::Path;

use rustc_hash::FxHashMap;
use smol_str::SmolStr;

use super::{Machine, Rule, Variable};
use crate::lang::{Edit, Env, Expression, MutationOperator, Template, Type, Variant, digest};

/// A machine with one seeded fault, kept as the part that differs.
pub(crate) struct Mutant {
    /// Made from what the mutant changes and what encloses that, so that edits elsewhere leave it alone.
    pub(crate) id: String,
    pub(crate) operator: MutationOperator,
    /// Such as "`n > 3` becomes `n >= 3`".
    pub(crate) description: String,
    pub(crate) edit: Edit,
    part: MachinePart,
}

/// What stands in place of the machine's own.
#[derive(Clone)]
pub(crate) enum MachinePart {
    Variable(usize, Variable),
    Shown(usize, Expression),
    Rate(usize, Expression),
    Rule(usize, Box<Rule>),
    /// What it announces.
    Announced(Template),
    /// The filter on a list of peers.
    Filter(usize, Option<Expression>),
}

impl Mutant {
    /// `machine` is the one that this was made from.
    pub(crate) fn apply(&self, machine: &Machine) -> Machine {
        let mut machine = machine.clone();
        self.plant(&mut machine);
        machine
    }

    /// As `apply`, in place. Returns the part that was displaced, which `MachinePart::swap` puts back.
    pub(crate) fn plant(&self, machine: &mut Machine) -> MachinePart {
        self.part.clone().swap(machine)
    }
}

impl MachinePart {
    pub(crate) fn swap(mut self, machine: &mut Machine) -> Self {
        match &mut self {
            Self::Variable(at, variable) => std::mem::swap(variable, &mut machine.variables[*at]),
            Self::Shown(at, shown) => std::mem::swap(shown, &mut machine.shows[*at].1),
            Self::Rate(at, rate) => {
                if let Some(flow) = &mut machine.flow {
                    std::mem::swap(rate, &mut flow.rates[*at].1);
                }
            }
            Self::Announced(fields) => {
                if let Some(own) = machine.announcement.as_mut().and_then(|send| send.payload.as_mut()) {
                    std::mem::swap(fields, own);
                }
            }
            Self::Filter(at, filter) => std::mem::swap(filter, &mut machine.peers[*at].filter),
            Self::Rule(at, rule) => std::mem::swap(&mut **rule, &mut machine.rules[*at]),
        }
        self
    }
}

/// An id, for the mutant of `target` that these words tell apart from the others.
pub(crate) fn id(target: &str, words: &[&str]) -> String {
    format!("{target}-{:08x}", digest(words.iter().map(|word| word.as_bytes())) >> 32)
}

/// Numbers the mutants that would otherwise have the same id.
#[derive(Default)]
pub(crate) struct Ids(FxHashMap<String, usize>);

impl Ids {
    /// As `id`.
    pub(crate) fn next(&mut self, target: &str, words: &[&str]) -> String {
        let id = id(target, words);
        let twins = self.0.entry(id.clone()).or_default();
        *twins += 1;
        if *twins > 1 { format!("{id}-{twins}") } else { id }
    }
}

/// Every mutant of the machine called `target`, in the order of its variables, its screen, its rates and its rules.
pub(crate) fn mutants(target: &str, machine: &Machine) -> Vec<Mutant> {
    let mut ids = Ids::default();
    let name = |Variant { mutation, words, context, edit, value }: Variant<MachinePart>| {
        let file = Path::new(edit.file()).file_name().unwrap_or_default().to_string_lossy();
        let id = ids.next(target, &[&file, &mutation.name(), &words.split_whitespace().collect::<String>(), &context]);
        Mutant { id, operator: mutation, description: words, edit, part: value }
    };
    let declared = starts(machine).chain(screen(machine)).chain(announced(machine)).chain(filters(machine));
    declared.chain(rates(machine)).chain(rule::variants(machine)).map(name).collect()
}

/// The choices of a variable, as the words that may stand for each other.
fn choices(variable: &Variable) -> Vec<(&str, SmolStr)> {
    let Type::Choice(choices) = variable.domain.ty() else { return Vec::new() };
    choices.iter().map(|choice| (variable.name.as_str(), choice.clone())).collect()
}

/// Other values for a variable, but for those that would be refused at load.
fn values(variable: &Variable, value: &Template) -> Vec<Variant<Template>> {
    let mut variants = value.variants(&variable.name, &variable.domain.ty(), &choices(variable));
    variants.retain(|variant| variant.value.as_constant().is_none_or(|value| variable.admit(value).is_ok()));
    variants
}

fn starts(machine: &Machine) -> impl Iterator<Item = Variant<MachinePart>> {
    let own = &machine.variables[..machine.variables.len() - machine.attachments.len()];
    own.iter().enumerate().flat_map(|(at, variable)| {
        values(variable, &variable.start).into_iter().map(move |variant| {
            let words = format!("the start of `{}`: {}", variable.name, variant.words);
            Variant { words, ..variant }.map(|start| MachinePart::Variable(at, Variable { start, ..variable.clone() }))
        })
    })
}

fn rates(machine: &Machine) -> impl Iterator<Item = Variant<MachinePart>> {
    machine.rates().iter().enumerate().flat_map(|(at, (variable, rate))| {
        let name = &machine.variables[*variable].name;
        rate.variants().into_iter().map(move |variant| {
            let words = format!("the rate of `{name}`: {}", variant.words);
            Variant { words, ..variant }.map(|rate| MachinePart::Rate(at, rate))
        })
    })
}

fn announced(machine: &Machine) -> impl Iterator<Item = Variant<MachinePart>> {
    let fields = machine.announcement.iter().flat_map(|send| &send.payload);
    let variants = fields.flat_map(|fields| fields.variants("announce", &Type::Any, &[]));
    variants.map(|variant| variant.inside("announce").map(MachinePart::Announced))
}

fn filters(machine: &Machine) -> impl Iterator<Item = Variant<MachinePart>> {
    machine.peers.iter().enumerate().flat_map(|(at, peers)| {
        let variants = peers.filter.iter().flat_map(Expression::guard_variants);
        variants.map(move |variant| variant.map(|filter| MachinePart::Filter(at, Some(filter))))
    })
}

fn screen(machine: &Machine) -> impl Iterator<Item = Variant<MachinePart>> {
    let starts: Vec<_> = machine.variables.iter().map(|variable| variable.start.as_constant()).collect();
    let variables: Vec<_> = starts.iter().map(|start| start.cloned().unwrap_or_default()).collect();
    machine.shows.iter().enumerate().flat_map(move |(at, (name, shown))| {
        let state = machine.states.first().map_or("", |state| state);
        let is_known = starts.iter().enumerate().all(|(slot, start)| start.is_some() || !shown.reads_variable(slot));
        let start = shown.eval(&mut Env { state, variables: &variables, ..Env::default() }).unwrap_or_default();
        let variants = shown.shown_variants(name, is_known.then_some(start));
        variants.into_iter().map(move |variant| variant.map(|shown| MachinePart::Shown(at, shown)))
    })
}
