//! What is to happen, by time and then in the order it was scheduled.

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use smallvec::SmallVec;

use super::hub::Timer;
use super::packet::Delivery;
use crate::device::Alarm;
use crate::judge::TestAction;
use crate::lang::{ErrorKind, Time};
use crate::mqtt::{ClientId, Message};
use crate::network::Ticket;

const MOST_WAITING: usize = 20_000_000;

pub(super) enum Task {
    Wake(ClientId, super::stage::Life, Alarm),
    TestAction(Box<TestAction>),
    /// A message reaches the broker. A copy or a repeat is not `original`.
    Publish {
        message: Rc<Message>,
        original: bool,
    },
    Deliver(ClientId, Delivery),
    Release(Ticket),
    Timer(ClientId, Timer, u64),
}

impl Task {
    pub(super) fn message(&mut self) -> Option<&mut Rc<Message>> {
        match self {
            Self::Publish { message, .. } | Self::Deliver(_, Delivery { message, .. }) => Some(message),
            _ => None,
        }
    }

    /// The same arrival once more, as `duplicate` makes it.
    pub(super) fn copy(&self) -> Option<Self> {
        match self {
            Self::Publish { message, .. } => Some(Self::Publish { message: message.clone(), original: false }),
            Self::Deliver(client, delivery) => Some(Self::Deliver(*client, delivery.clone())),
            _ => None,
        }
    }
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

    /// The next task of this instant, if it is `wanted`.
    pub(super) fn pop_if(&mut self, wanted: impl FnOnce(&Task) -> bool) -> Option<Task> {
        self.present.front().filter(|task| wanted(task))?;
        self.waiting -= 1;
        self.present.pop_front()
    }

    /// Counts one thing that a device does without time passing. Says what is wrong if it is one too many.
    pub(super) fn spend(&mut self) -> Result<(), (ErrorKind, String)> {
        if self.waiting > MOST_WAITING {
            return Err((
                ErrorKind::Other,
                format!("more than {MOST_WAITING} messages and timers are waiting at once"),
            ));
        }
        let endless = || {
            format!(
                "the devices have acted {} times without time passing, and seem to answer each other forever",
                self.full_allowance
            )
        };
        self.allowance = self.allowance.checked_sub(1).ok_or_else(|| (ErrorKind::Loop, endless()))?;
        Ok(())
    }
}
