//! Notices a service that is handed a message at QoS 1 or 2 and does not acknowledge it. The message counts as
//! received all the same, so a frozen program could otherwise pass for a working one.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use smol_str::SmolStr;

use crate::lang::{Diagnostic, Duration, Time, counted, shorten};
use crate::mqtt::ConnectionId;

/// A message that has waited less when its connection or the run ends may simply have come too late.
const PATIENCE: Duration = Duration::from_secs(1);
/// As long on the wall in a run that is faster than life, whose resolution is 20 ms on the wall.
const PATIENCE_IN_RESOLUTIONS: u64 = 50;

/// What the services have yet to acknowledge, as seen at their own end of the link, where no fault can hide it.
#[derive(Default)]
pub(in crate::engine) struct Unacknowledged {
    /// With the service's name, and by packet id.
    open: FxHashMap<ConnectionId, (SmolStr, FxHashMap<u16, HandedOver>)>,
    /// Those of connections that have closed, by service.
    closed: BTreeMap<SmolStr, Overdue>,
    /// The shortest time that can be measured at the run's speed.
    pub(in crate::engine) resolution: Duration,
}

/// When a message was handed over, and its topic.
type HandedOver = (Time, SmolStr);

#[derive(Clone)]
struct Overdue {
    count: u64,
    first: HandedOver,
}

impl Unacknowledged {
    pub(super) fn add(&mut self, connection: ConnectionId, service: &SmolStr, id: u16, topic: &SmolStr, now: Time) {
        let (_, waiting) = self.open.entry(connection).or_insert_with(|| (service.clone(), FxHashMap::default()));
        waiting.insert(id, (now, topic.clone()));
    }

    pub(super) fn settle(&mut self, connection: ConnectionId, id: u16) {
        if let Some((_, waiting)) = self.open.get_mut(&connection) {
            waiting.remove(&id);
        }
    }

    pub(super) fn close(&mut self, connection: ConnectionId, now: Time) {
        if let Some((service, waiting)) = self.open.remove(&connection) {
            let due = self.due_before(now);
            add_overdue(&mut self.closed, &service, waiting.values(), due);
        }
    }

    fn due_before(&self, now: Time) -> Time {
        now.before(PATIENCE.max(self.resolution.times(PATIENCE_IN_RESOLUTIONS)))
    }

    pub(in crate::engine) fn warnings(&self, end: Time) -> Vec<Diagnostic> {
        let mut all = self.closed.clone();
        for (service, waiting) in self.open.values() {
            add_overdue(&mut all, service, waiting.values(), self.due_before(end));
        }
        let warning = |(service, Overdue { count, first: (at, topic) })| {
            let (messages, topic) = (counted(count, "message"), shorten(&topic, 200));
            Diagnostic::new(format!(
                "the service `{service}` never acknowledged {messages}, the first on {topic} at {at}"
            ))
            .help("`received:` means that a message was handed to it; `acknowledged:` shows that it was read")
        };
        all.into_iter().map(warning).collect()
    }
}

fn add_overdue<'w>(
    all: &mut BTreeMap<SmolStr, Overdue>,
    service: &SmolStr,
    waiting: impl Iterator<Item = &'w HandedOver>,
    due: Time,
) {
    for message in waiting.filter(|(at, _)| *at < due) {
        let overdue = all.entry(service.clone()).or_insert_with(|| Overdue { count: 0, first: message.clone() });
        overdue.count += 1;
        if *message < overdue.first {
            overdue.first = message.clone();
        }
    }
}
