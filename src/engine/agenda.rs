//! What is to happen, by time and then in the order it was scheduled.

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use smallvec::SmallVec;
use smol_str::SmolStr;

use crate::device::Alarm;
use crate::fault::Ticket;
use crate::time::Time;
use crate::trace::{ClientId, Message};
use crate::value::Value;

const MOST_WAITING: usize = 20_000_000;

pub(super) enum Task {
    Wake(ClientId, Alarm),
    /// A person's action, with its input.
    Act(Box<(ClientId, SmolStr, Value)>),
    /// A message reaches the broker.
    Publish {
        message: Rc<Message>,
        original: bool,
    },
    Deliver(ClientId, Rc<Message>),
    Release(Ticket),
    Inject(Box<crate::trace::Publication>),
}

pub(super) struct Agenda {
    now: Time,
    present: VecDeque<Task>,
    future: BTreeMap<Time, SmallVec<[Task; 1]>>,
    waiting: usize,
    /// How many more things the devices may do in this instant.
    allowance: usize,
    full_allowance: usize,
}

impl Agenda {
    pub(super) fn new(clients: usize) -> Self {
        let allowance = 100_000 + 100 * clients;
        Self {
            now: Time::ZERO,
            present: VecDeque::new(),
            future: BTreeMap::new(),
            waiting: 0,
            allowance,
            full_allowance: allowance,
        }
    }

    pub(super) fn now(&self) -> Time {
        self.now
    }

    pub(super) fn next(&self) -> Option<Time> {
        self.future.keys().next().copied()
    }

    pub(super) fn advance(&mut self, now: Time) {
        self.now = now;
        self.allowance = self.full_allowance;
        if let Some(entry) = self.future.first_entry().filter(|entry| *entry.key() == now) {
            self.present.extend(entry.remove());
        }
    }

    pub(super) fn push(&mut self, at: Time, task: Task) {
        self.waiting += 1;
        if at <= self.now { self.present.push_back(task) } else { self.future.entry(at).or_default().push(task) }
    }

    /// The next task of this instant.
    pub(super) fn pop(&mut self) -> Option<Task> {
        self.present.pop_front().inspect(|_| self.waiting -= 1)
    }

    /// Counts one thing that a device does without time passing. Says what is wrong if it is one too many.
    pub(super) fn spend(&mut self) -> Result<(), String> {
        if self.waiting > MOST_WAITING {
            return Err(format!("more than {MOST_WAITING} messages and timers are waiting at once"));
        }
        let endless = || {
            format!(
                "the devices have acted {} times without time passing, and seem to answer each other forever",
                self.full_allowance
            )
        };
        self.allowance = self.allowance.checked_sub(1).ok_or_else(endless)?;
        Ok(())
    }
}
