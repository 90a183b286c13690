//! What is to happen, by time and then in the order it was scheduled.

use std::collections::{BTreeMap, VecDeque};
use std::hash::{Hash, Hasher};
use std::rc::Rc;

use smallvec::SmallVec;

use super::devices::{FlowTask, Presence};
use super::transport::Exchange;
use crate::device::{Alarm, HttpResponse};
use crate::judge::TestAction;
use crate::lang::{ErrorKind, Time};
use crate::mqtt::{BrokerTimer, ClientId, Delivery, Message, Transit};
use crate::network::LinkTimer;

const MOST_WAITING: usize = 20_000_000;

/// One thing for the engine to do.
#[repr(u64)]
pub(super) enum Task {
    DeviceTimer(ClientId, Presence, Alarm),
    /// With the client's epoch.
    ClientTimer(ClientId, u64),
    Flow(FlowTask),
    LinkTimer(LinkTimer),
    BrokerTimer(BrokerTimer),
    TestAction(Box<TestAction>),
    Route {
        message: Rc<Message>,
        is_original: bool,
    },
    Deliver(ClientId, Delivery),
    /// An HTTP request reaches its device.
    Request(Box<Exchange>),
    /// Its answer reaches its caller.
    Answer(Box<Exchange>, Box<HttpResponse>),
}

impl From<Transit> for Task {
    fn from(transit: Transit) -> Self {
        match transit {
            Transit::Inbound { message, is_original, .. } => Self::Route { message, is_original },
            Transit::Outbound { client, delivery, .. } => Self::Deliver(client, delivery),
        }
    }
}

type Tasks = SmallVec<[Task; 1]>;

/// The run's clock, and the tasks that are waiting on it.
#[derive(Default)]
pub(super) struct Queue {
    now: Time,
    present: VecDeque<Task>,
    future: BTreeMap<Time, Tasks>,
    /// One more instant, which is not in `future`. Many runs have only one at a time, and never need the map.
    lone: Option<(Time, Tasks)>,
    waiting: usize,
    /// How many more things the devices may do in this instant.
    allowance: usize,
    full_allowance: usize,
}

impl Queue {
    pub(super) fn new(clients: usize) -> Self {
        let allowance = 100_000 + 100 * clients;
        Self { allowance, full_allowance: allowance, ..Self::default() }
    }

    pub(super) fn now(&self) -> Time {
        self.now
    }

    pub(super) fn next(&self) -> Option<Time> {
        let mapped = self.future.first_key_value().map(|(at, _)| *at);
        Time::earlier(self.lone.as_ref().map(|(at, _)| *at), mapped)
    }

    pub(super) fn has_present(&self) -> bool {
        !self.present.is_empty()
    }

    pub(super) fn advance(&mut self, now: Time) {
        self.now = now;
        self.allowance = self.full_allowance;
        let mut tasks = match self.lone.take_if(|(at, _)| *at == now) {
            Some((_, tasks)) => tasks,
            None => self
                .future
                .first_entry()
                .filter(|entry| *entry.key() == now)
                .map(|entry| entry.remove())
                .unwrap_or_default(),
        };
        if tasks.spilled() {
            self.present.extend(tasks.into_vec());
        } else if let Some(only) = tasks.pop() {
            self.present.push_back(only);
        }
    }

    #[inline(always)]
    pub(super) fn push(&mut self, at: Time, task: Task) {
        self.waiting += 1;
        if at <= self.now { self.present.push_back(task) } else { self.push_future(at, task) }
    }

    fn push_future(&mut self, at: Time, task: Task) {
        match &mut self.lone {
            Some((lone, tasks)) if *lone == at => tasks.push(task),
            None if self.future.is_empty() => self.lone = Some((at, Tasks::from_buf([task]))),
            _ => self.future.entry(at).or_default().push(task),
        }
    }

    /// The next task of this instant, if it is `wanted`.
    pub(super) fn pop_if(&mut self, wanted: impl FnOnce(&Task) -> bool) -> Option<Task> {
        if !wanted(self.present.front()?) {
            return None;
        }
        self.waiting -= 1;
        self.present.pop_front()
    }

    /// Takes out the messages that are waiting to be routed, now or later.
    pub(super) fn take_unrouted(&mut self) -> Vec<Rc<Message>> {
        let mut unrouted = Vec::new();
        let mut stays = |task: &Task| {
            let Task::Route { message, .. } = task else { return true };
            unrouted.push(message.clone());
            false
        };
        self.present.retain(&mut stays);
        self.future.extend(self.lone.take());
        for tasks in self.future.values_mut() {
            tasks.retain(|task| stays(task));
        }
        self.waiting -= unrouted.len();
        unrouted
    }

    /// Between instants. `None` if anything waits but the devices' timers.
    pub(super) fn add_to_digest(&self, digest: &mut impl Hasher) -> Option<()> {
        let mut instants: Vec<(&Time, &Tasks)> =
            self.lone.iter().map(|(at, tasks)| (at, tasks)).chain(&self.future).collect();
        instants.sort_by_key(|(at, _)| **at);
        for (at, tasks) in instants {
            for task in tasks {
                let Task::DeviceTimer(device, presence, alarm) = task else { return None };
                (at, device, presence, alarm).hash(digest);
            }
        }
        Some(())
    }

    /// Counts one thing that a device does without time passing. Says what is wrong if it is one too many.
    #[inline(always)]
    pub(super) fn spend(&mut self) -> Result<(), (ErrorKind, String)> {
        if self.waiting > MOST_WAITING || self.allowance == 0 {
            return Err(self.excess());
        }
        self.allowance -= 1;
        Ok(())
    }

    #[cold]
    fn excess(&self) -> (ErrorKind, String) {
        if self.waiting > MOST_WAITING {
            return (ErrorKind::Other, format!("more than {MOST_WAITING} messages and timers are waiting at once"));
        }
        let acted = format!("the devices have acted {} times without time passing", self.full_allowance);
        (ErrorKind::Loop, acted + ", and seem to answer each other forever")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tasks_come_by_time_and_then_in_the_order_they_were_scheduled() {
        let mut queue = Queue::new(0);
        for (micros, number) in [(20, 1), (10, 2), (20, 3), (10, 4)] {
            queue.push(Time::from_micros(micros), Task::ClientTimer(ClientId(0), number));
        }
        let mut order = Vec::new();
        while let Some(next) = queue.next() {
            queue.advance(next);
            // One for a time that has passed goes behind those of this instant.
            queue.push(Time::ZERO, Task::ClientTimer(ClientId(0), 0));
            while let Some(Task::ClientTimer(_, number)) = queue.pop_if(|_| true) {
                order.push(number);
            }
        }
        assert_eq!(order, [2, 4, 0, 1, 3, 0]);
    }
}
