//! Notes what the program does in one of an audit's runs, to say in plain words what happened.

use std::collections::VecDeque;

use super::Case;
use crate::engine::Observer;
use crate::judge::Clue;
use crate::lang::{Result, Time};
use crate::mqtt::{End, Event, EventKind};

const CLUES_KEPT: usize = 8;

#[derive(Default)]
pub(super) struct Witness {
    /// The latest events that bear on its connection, each with how often it came in a row.
    clues: VecDeque<(Clue, usize)>,
    /// When it tried to connect, from the first fault on.
    pub(super) attempts: Vec<Time>,
    /// With so many, the verdict is settled.
    most_attempts: Option<usize>,
    /// The first time that it got a connection again, or one at all after a fault.
    pub(super) back_at: Option<Time>,
    pub(super) fault_at: Option<Time>,
    /// When it ended, and with which status.
    pub(super) ended: Option<(Time, String)>,
    pub(super) has_lost_connection: bool,
    /// The first rule that it broke.
    pub(super) violation: Option<String>,
}

impl Witness {
    pub(super) fn of(case: &Case) -> Self {
        Self { most_attempts: case.most_attempts, ..Self::default() }
    }

    pub(super) fn evidence(&self) -> Vec<Clue> {
        let clue = |(first, times): &(Clue, usize)| match times {
            1 => first.clone(),
            _ => Clue { at: first.at, text: format!("{}, {times} times from here on", first.text) },
        };
        self.clues.iter().map(clue).collect()
    }
}

impl Observer for Witness {
    fn see(&mut self, event: &Event) -> Result<()> {
        if self.stops_at() != Time::NEVER {
            return Ok(());
        }
        match event.kind {
            EventKind::Outage { begins: true, .. } | EventKind::Withheld { .. } => {
                _ = self.fault_at.get_or_insert(event.at)
            }
            EventKind::Connecting(_) if self.fault_at.is_some() => self.attempts.push(event.at),
            EventKind::Connected { .. } if self.fault_at.is_some() => _ = self.back_at.get_or_insert(event.at),
            EventKind::Disconnected(reason) => self.has_lost_connection |= reason != "goodbye",
            EventKind::Exited(status) => self.ended = Some((event.at, status.into())),
            EventKind::Violation(what) => _ = self.violation.get_or_insert_with(|| what.into()),
            EventKind::Message(End::Sent, _) | EventKind::Acknowledged(_) | EventKind::Harmed { .. } => return Ok(()),
            _ => {}
        }
        let text = event.to_string();
        match self.clues.back_mut() {
            Some((last, times)) if last.text == text => *times += 1,
            _ => self.clues.push_back((Clue { at: event.at, text }, 1)),
        }
        if self.clues.len() > CLUES_KEPT {
            self.clues.pop_front();
        }
        Ok(())
    }

    fn stops_at(&self) -> Time {
        let has_hammered = self.most_attempts.is_some_and(|most| self.attempts.len() > most);
        if self.ended.is_some() || has_hammered { Time::ZERO } else { Time::NEVER }
    }
}
