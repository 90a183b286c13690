//! The parts of the notation that the solver does not encode.
//!
//! Each pattern here names every field and variant, so that nothing can be added to the notation and be passed over.

use std::fmt::Write;

use super::layout::lengths;
use crate::device::{Effect, Machine, Send, Trigger, Variable};
use crate::lang::ExprKind::*;
use crate::lang::{Expr, Expression, Template, Value};

/// Where the solver's reading of an expression ends.
#[derive(Debug, PartialEq)]
enum Operand {
    Known(Value),
    /// The state or a variable.
    Memory,
    Position,
    /// It reads the clock, is random or loops.
    Opaque,
}

fn operands<'e>(expressions: impl IntoIterator<Item = &'e Expression>) -> Vec<Operand> {
    fn under(expression: &Expression, expr: &Expr) -> Vec<Operand> {
        match (expression.known(expr), &expr.kind) {
            (Some(value), _) => vec![Operand::Known(value)],
            (_, Variable(_) | State) => vec![Operand::Memory],
            (_, Position) => vec![Operand::Position],
            (_, Now | Shown(..) | Each { .. }) => vec![Operand::Opaque],
            (_, Call(..)) if expr.as_operation().is_none() => vec![Operand::Opaque],
            _ => expr.operands().iter().flat_map(|operand| under(expression, operand)).collect(),
        }
    }
    expressions.into_iter().flat_map(|expression| under(expression, &expression.root)).collect()
}

/// What it cannot search at all.
pub(super) fn obstacle(machine: &Machine) -> Option<&'static str> {
    // Contracts judge a device, and are no part of what it does.
    let Machine {
        rules,
        peers,
        announcement,
        flow,
        attachments,
        states: _,
        variables: _,
        shows: _,
        timers: _,
        connection: _,
        http: _,
        contracts: _,
    } = machine;
    if flow.is_some() {
        return Some("a quantity that flows");
    }
    if !attachments.is_empty() {
        return Some("a device that is attached to another");
    }
    if !peers.is_empty() || announcement.is_some() {
        return Some("a device that announces itself or has peers");
    }
    let of_triggers = rules.iter().find_map(|rule| match &*rule.trigger {
        Trigger::Replay { .. } => Some("a rule that replays a log"),
        Trigger::Requested(_) => Some("a rule that answers HTTP"),
        Trigger::When(_) => Some("a rule with `when:`"),
        Trigger::Peer { .. } => Some("a rule about peers"),
        Trigger::Received { pattern: _, qos: _, declared: _ }
        | Trigger::Every { .. }
        | Trigger::After { .. }
        | Trigger::Timeout(_)
        | Trigger::Connection(_)
        | Trigger::Action(_) => None,
    });
    let of_effects = |effect: &Effect| match effect {
        Effect::Power(_) => Some("a device that sleeps"),
        Effect::Respond(_) => Some("a rule that answers HTTP"),
        Effect::Act { .. } => Some("a device that is attached to another"),
        Effect::Each { .. } => Some("a `for:` loop"),
        Effect::Send(Send { envelope: Some(_), .. }) => Some("a message with properties or computed flags"),
        Effect::Send(Send { formats: Some(_), .. }) => Some("a payload in a declared format"),
        Effect::Send(Send { topic: _, payload: _, qos: _, retain: _, envelope: None, formats: None })
        | Effect::Set { .. }
        | Effect::Goto(_)
        | Effect::StartTimer(..)
        | Effect::StopTimer(_)
        | Effect::Do(_)
        | Effect::Choose(_)
        | Effect::Either(_) => None,
    };
    of_triggers.or_else(|| machine.effects().into_iter().find_map(of_effects))
}

/// What the diagrams leave out, so that they can find a witness but prove nothing.
pub(super) fn omission(machine: &Machine) -> Option<&'static str> {
    let is_opaque = |template: &Template| operands(template.expressions()).contains(&Operand::Opaque);
    let is_unsteady = machine.rules.iter().any(|rule| {
        matches!(*rule.trigger, Trigger::After { jitter: Some(_), .. } | Trigger::Every { jitter: Some(_), .. })
            || lengths(&rule.trigger).into_iter().any(is_opaque)
    });
    let will = machine.connection.will.iter();
    let will =
        will.flat_map(|will| will.payload.iter().flat_map(Template::expressions).chain([will.topic.expression()]));
    if is_unsteady {
        Some("a timer of random length")
    } else if machine.variables.iter().any(|variable| is_opaque(&variable.start)) {
        Some("a variable that starts at random or by the clock")
    } else {
        let varies = operands(will).iter().any(|operand| matches!(operand, Operand::Memory | Operand::Opaque));
        varies.then_some("a will that depends on the state")
    }
}

/// Two loadings of one text with the same likeness behave alike, whatever their parameters. Also says whether it
/// depends on the device's position in its fleet.
pub(crate) fn likeness(machine: &Machine) -> (String, bool) {
    let mut text = String::new();
    let mut parts: Vec<&Expression> = machine.shows.iter().map(|(_, shown)| shown).collect();
    for Variable { name, start, domain, nullable } in &machine.variables {
        let _ = write!(text, "{name} {domain:?} {nullable}");
        parts.extend(start.expressions());
    }
    parts.extend(machine.rates().iter().map(|(_, rate)| rate).chain(machine.conditions().map(|(_, when)| when)));
    for rule in &machine.rules {
        let _ = write!(text, "{} {}", rule.body.place.file(), rule.body.place.position());
        parts.extend(rule.body.expressions());
        parts.extend(lengths(&rule.trigger).into_iter().flat_map(Template::expressions));
        if let Trigger::Received { pattern, declared, .. } = &*rule.trigger {
            let _ = write!(text, "{declared:?}");
            parts.push(pattern.expression());
        }
    }
    let (texts, operands) = (Vec::from_iter(parts.iter().map(|part| part.text())), operands(parts));
    (format!("{text}{texts:?}{operands:?}"), operands.contains(&Operand::Position))
}
