//! All that a machine remembers between two inputs, as a flat list.

use crate::device::{Machine, Trigger};

/// What a slot holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum SlotKind {
    State,
    Variable(usize),
    /// The microseconds that a clock has left, or 0. Clocks are numbered as a device does: rules, then named timers.
    Remaining(usize),
    /// How often an `every:` rule has come round.
    Ticks(usize),
    /// Whether two clocks will run out together, and the first was set before the second.
    Earlier(usize, usize),
}

/// One thing that a machine remembers.
#[derive(Clone)]
pub(super) struct Slot {
    /// Two machines have a slot in common if they have its name.
    pub(super) name: String,
    pub(super) kind: SlotKind,
}

/// The state comes first, and then the variables in their order.
pub(super) fn slots(machine: &Machine) -> Vec<Slot> {
    let names = |states: &mut dyn Iterator<Item = usize>| {
        let mut names: Vec<&str> = states.map(|state| machine.states[state].as_str()).collect();
        names.sort_unstable();
        names.join(", ")
    };
    let slot = |name: String, kind| Slot { name, kind };
    let mut slots = vec![slot(format!("one of {}", names(&mut (0..machine.states.len()))), SlotKind::State)];
    slots
        .extend(machine.variables.iter().enumerate().map(|(at, it)| slot(it.name.to_string(), SlotKind::Variable(at))));
    let mut clocks: Vec<(String, usize)> = Vec::new();
    for (at, rule) in machine.rules.iter().enumerate() {
        let mut name = match (&*rule.trigger, &rule.body.states) {
            (Trigger::After { .. }, Some(states)) => format!("`after:` of {}", names(&mut states.iter().copied())),
            (Trigger::After { .. }, None) => "`after:`".into(),
            (Trigger::Every { .. }, _) => "`every:`".into(),
            _ => continue,
        };
        while clocks.iter().any(|(known, _)| *known == name) {
            name.push('\'');
        }
        let has_tick = matches!(*rule.trigger, Trigger::Every { .. });
        if has_tick && rule.body.expressions().iter().any(|it| it.reads_first_locals(1)) {
            slots.push(slot(format!("ticks of {name}"), SlotKind::Ticks(at)));
        }
        clocks.push((name, at));
    }
    clocks.extend(machine.timers.iter().zip(machine.rules.len()..).map(|(name, at)| (format!("timer {name}"), at)));
    clocks.sort();
    for (at, (name, clock)) in clocks.iter().enumerate() {
        slots.push(slot(name.clone(), SlotKind::Remaining(*clock)));
        let earlier = |(other, first): &(String, usize)| {
            slot(format!("{other} before {name}"), SlotKind::Earlier(*first, *clock))
        };
        slots.extend(clocks[..at].iter().map(earlier));
    }
    slots
}

/// The positions of the slots that two machines have in common.
pub(super) fn twins([first, second]: &[Vec<Slot>; 2]) -> Vec<[usize; 2]> {
    let twin = |(at, slot): (usize, &Slot)| Some([at, second.iter().position(|other| other.name == slot.name)?]);
    first.iter().enumerate().filter_map(twin).collect()
}
