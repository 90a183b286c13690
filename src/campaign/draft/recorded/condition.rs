//! Finds a simple condition that tells some of a stream's messages from the rest.

use rustc_hash::FxHashSet;

use super::stream::{Column, Stream, Subject};
use crate::campaign::export::spelling::term;
use crate::lang::Value;

/// A test of one column.
pub(super) struct Condition<'c> {
    pub(super) column: &'c Column,
    test: Test,
}

/// What came of one message.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Label {
    /// The effect with this number, which other messages may share.
    Yes(usize),
    No,
    Unknown,
}

enum Test {
    Has,
    Is(Value),
    /// The true threshold is somewhere between the least value that passes and the greatest that does not.
    Above {
        least: f64,
        beyond: f64,
    },
    Below {
        most: f64,
        beyond: f64,
    },
}

impl<'c> Condition<'c> {
    /// One that is true of no message labelled `No`, and accounts for two thirds or more of the effects.
    pub(super) fn separating(stream: &'c Stream, labels: &[Label]) -> Option<Self> {
        let with = |has_effect: bool| {
            (0..labels.len())
                .filter(move |at| labels[*at] != Label::Unknown && (labels[*at] != Label::No) == has_effect)
        };
        let effects = |of: &dyn Fn(usize) -> bool| {
            FxHashSet::from_iter(with(true).filter(|at| of(*at)).map(|at| labels[at])).len()
        };
        let wanted = effects(&|_| true);
        let mut best: Option<(_, Self)> = None;
        // Fields come last, and are tried first: a level would tie the condition to the things that were recorded.
        let (levels, fields): (Vec<&Column>, Vec<_>) = stream.columns.iter().partition(|column| column.is_level());
        for column in fields.into_iter().chain(levels) {
            let mut tests = Vec::new();
            if column.is_inner() {
                tests.push(Test::Has);
            }
            tests.extend(column.choices().into_iter().flatten().cloned().map(Test::Is));
            if column.is_quantity() {
                let numbers = |label| with(label).filter_map(|at| column.values[at].as_ref()?.as_number());
                if let (Some(low), Some(high)) = (numbers(false).reduce(f64::min), numbers(false).reduce(f64::max)) {
                    let least = numbers(true).filter(|number| *number > high).reduce(f64::min);
                    tests.extend(least.map(|least| Test::Above { least, beyond: high }));
                    let most = numbers(true).filter(|number| *number < low).reduce(f64::max);
                    tests.extend(most.map(|most| Test::Below { most, beyond: low }));
                }
            }
            // A value that only ever rises splits early messages from late ones, whatever the cause.
            let is_varied = !column.present().filter_map(Value::as_number).is_sorted();
            for test in tests {
                let condition = Self { column, test };
                let covered = effects(&|at| condition.holds(at));
                let merit = (covered, is_varied || !condition.is_threshold());
                let is_better = best.as_ref().is_none_or(|(known, _)| merit > *known);
                if covered >= 2 && covered * 3 >= wanted * 2 && is_better && !with(false).any(|at| condition.holds(at))
                {
                    best = Some((merit, condition));
                }
            }
        }
        best.map(|(_, condition)| condition)
    }

    fn is_threshold(&self) -> bool {
        matches!(self.test, Test::Above { .. } | Test::Below { .. })
    }

    /// Of the stream's message at this place.
    pub(super) fn holds(&self, at: usize) -> bool {
        let Some(value) = &self.column.values[at] else { return false };
        match &self.test {
            Test::Has => true,
            Test::Is(wanted) => value == wanted,
            Test::Above { least, .. } => value.as_number() >= Some(*least),
            Test::Below { most, .. } => value.as_number().is_some_and(|number| number <= *most),
        }
    }

    /// True only where the recording shows that it is enough.
    pub(super) fn sufficient(&self, subject: Subject) -> String {
        match &self.test {
            Test::Has => format!("has({})", self.column.spelt(subject)),
            Test::Is(value) => self.compared(subject, "==", &term(value).unwrap_or_default()),
            Test::Above { least, .. } => self.compared(subject, ">=", least),
            Test::Below { most, .. } => self.compared(subject, "<=", most),
        }
    }

    /// False only where the recording shows that it is not enough.
    pub(super) fn necessary(&self, subject: Subject) -> String {
        match &self.test {
            Test::Above { beyond, .. } => self.compared(subject, ">", beyond),
            Test::Below { beyond, .. } => self.compared(subject, "<", beyond),
            _ => self.sufficient(subject),
        }
    }

    fn compared(&self, subject: Subject, operator: &str, value: &dyn std::fmt::Display) -> String {
        let own = self.column.spelt(subject);
        let guard = if self.column.is_complete() { String::new() } else { format!("has({own}) and ") };
        format!("{guard}{own} {operator} {value}")
    }

    /// What the recording leaves open, as a sentence with a space before it.
    pub(super) fn doubt(&self) -> String {
        match self.test {
            Test::Above { least: high, beyond: low } | Test::Below { most: low, beyond: high } => {
                format!(" The threshold lies between {low} and {high}.")
            }
            _ => String::new(),
        }
    }
}
