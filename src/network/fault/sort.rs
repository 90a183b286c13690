//! Faults by sort, for those who make them without words: to build one, and to make it smaller.

use serde::{Deserialize, Serialize};

use super::{Fault, Kind, Outage, Picks};
use crate::lang::{Duration, Filter, Time};
use crate::mqtt::{Ack, ClientPattern, End};

/// The simplest to explain come first.
#[derive(Clone, Copy, Debug, Deserialize, Serialize, PartialEq, Eq, PartialOrd, Ord, Hash, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum FaultType {
    Drop,
    Duplicate,
    Reorder,
    Delay,
    Corrupt,
    Withhold,
    Disconnect,
    Blackhole,
    Restart,
    Kill,
}

impl FaultType {
    pub(crate) fn word(self) -> &'static str {
        ["drop", "duplicate", "reorder", "delay", "corrupt", "withhold", "disconnect", "blackhole", "restart", "kill"]
            [self as usize]
    }

    pub(crate) fn is_outage(self) -> bool {
        self >= Self::Disconnect
    }
}

impl Fault {
    /// On every message of one link, or for an outage on its client, from the start. `size` is how long it
    /// delays, holds or lasts.
    pub(crate) fn of(sort: FaultType, size: Duration, end: End, client: &str) -> Self {
        let outage = |outage| Kind::Outage { outage, is_brief: outage != Outage::Blackhole };
        let kind = match sort {
            FaultType::Drop => Kind::Drop,
            FaultType::Duplicate => Kind::Duplicate,
            FaultType::Reorder => Kind::Reorder(size),
            FaultType::Delay => Kind::Delay { mean: size, jitter: Duration::ZERO },
            FaultType::Corrupt => Kind::Corrupt,
            FaultType::Withhold => Kind::Withhold(Ack::Puback),
            FaultType::Disconnect => outage(Outage::Disconnect),
            FaultType::Blackhole => outage(Outage::Blackhole),
            FaultType::Restart => outage(Outage::Restart),
            FaultType::Kill => outage(Outage::Kill),
        };
        let leg = (sort != FaultType::Restart)
            .then(|| (if sort.is_outage() { End::Sent } else { end }, ClientPattern::new(client)));
        Self { kind, picks: Picks::All, leg, topics: None, qos: None, after: Time::ZERO, length: None }.with_size(size)
    }

    pub(crate) fn withholding(ack: Ack, end: End, client: &str) -> Self {
        Self { kind: Kind::Withhold(ack), ..Self::of(FaultType::Withhold, Duration::ZERO, end, client) }
    }

    pub(crate) fn on_nth(self, nth: u64) -> Self {
        Self { picks: if nth == 1 { Picks::First(1) } else { Picks::Nth(nth) }, ..self }
    }

    pub(crate) fn on_percent(self, percent: f64) -> Self {
        Self { picks: Picks::Percent(percent), ..self }
    }

    pub(crate) fn on_qos(self, qos: Option<u8>) -> Self {
        Self { qos, ..self }
    }

    /// `None` if a line of words cannot name that topic.
    pub(crate) fn on_topic(&self, topic: &str) -> Option<Self> {
        let topics = Filter::parse(topic).ok().filter(|_| !topic.contains(|c: char| c == '"' || c.is_control()))?;
        Some(Self { topics: Some(topics), ..self.clone() })
    }

    pub(crate) fn at(self, after: Time) -> Self {
        Self { after, ..self }
    }

    pub(crate) fn sort(&self) -> FaultType {
        match self.kind {
            Kind::Drop => FaultType::Drop,
            Kind::Duplicate => FaultType::Duplicate,
            Kind::Reorder(_) => FaultType::Reorder,
            Kind::Delay { .. } | Kind::Jitter(_) => FaultType::Delay,
            Kind::Corrupt => FaultType::Corrupt,
            Kind::Withhold(_) => FaultType::Withhold,
            Kind::Outage { outage: Outage::Disconnect, .. } => FaultType::Disconnect,
            Kind::Outage { outage: Outage::Blackhole, .. } => FaultType::Blackhole,
            Kind::Outage { outage: Outage::Restart, .. } => FaultType::Restart,
            Kind::Outage { outage: Outage::Kill, .. } => FaultType::Kill,
        }
    }

    /// How long it delays, holds or lasts. Zero if it does none of these.
    pub(crate) fn size(&self) -> Duration {
        match self.kind {
            Kind::Delay { mean: size, .. } | Kind::Jitter(size) | Kind::Reorder(size) => size,
            Kind::Outage { .. } => self.length.unwrap_or_default(),
            _ => Duration::ZERO,
        }
    }

    /// Whether it is still a fault with a size of zero.
    pub(crate) fn can_be_brief(&self) -> bool {
        matches!(self.kind, Kind::Outage { is_brief: true, .. })
    }

    pub(crate) fn with_size(mut self, size: Duration) -> Self {
        match &mut self.kind {
            Kind::Delay { mean: own, .. } | Kind::Jitter(own) | Kind::Reorder(own) => *own = size,
            Kind::Outage { .. } => self.length = Some(size).filter(|size| *size > Duration::ZERO),
            _ => {}
        }
        self
    }

    pub(crate) fn hits_every_message(&self) -> bool {
        self.picks == Picks::All && self.outage().is_none()
    }

    /// Faults that are no larger and are easier to read, the easiest first.
    pub(crate) fn plainer(&self) -> Vec<Self> {
        let mut plainer = Vec::new();
        if let Picks::Nth(_) = self.picks {
            plainer.push(self.clone().on_nth(1));
        }
        if self.topics.is_some() && self.picks != Picks::All {
            plainer.push(Self { topics: None, ..self.clone() });
        }
        if self.outage().is_none() && self.after > Time::ZERO {
            plainer.push(self.clone().at(Time::ZERO));
        }
        let start = self.after.micros();
        for unit in [1_000_000, 100_000].into_iter().take_while(|unit| !start.is_multiple_of(*unit)) {
            let rounded = [start - start % unit, start.next_multiple_of(unit)];
            plainer.extend(rounded.map(|start| self.clone().at(Time::from_micros(start))));
        }
        plainer
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fault_that_is_built_is_the_one_that_its_words_give() {
        use FaultType::*;
        for sort in [Drop, Duplicate, Reorder, Delay, Corrupt, Withhold, Disconnect, Blackhole, Restart, Kill] {
            let mut fault = Fault::of(sort, Duration::from_secs(2), End::Received, "a b").at(Time::from_micros(1500));
            if !sort.is_outage() && sort != Withhold {
                fault = fault.on_nth(3).on_topic("living room/x").unwrap();
            }
            for fault in fault.plainer().into_iter().chain([fault]) {
                assert_eq!((fault.to_string().parse(), fault.sort()), (Ok(fault.clone()), sort));
            }
        }
    }
}
