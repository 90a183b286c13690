//! Builds faults in code, and makes them smaller, as hunts and studies do.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

use super::{Fault, FaultKind, Outage, Picks};
use crate::lang::{Duration, Filter, Time};
use crate::mqtt::{Ack, ClientPattern, End};

/// The simplest to explain come first.
#[derive(
    Clone, Copy, Debug, Deserialize, Serialize, PartialEq, Eq, PartialOrd, Ord, Hash, JsonSchema, IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[schemars(rename = "Sort")]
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
    Skew,
}

impl FaultType {
    pub(crate) fn word(self) -> &'static str {
        self.into()
    }

    pub(crate) fn is_outage(self) -> bool {
        matches!(self, Self::Disconnect | Self::Blackhole | Self::Restart | Self::Kill | Self::Skew)
    }
}

impl Fault {
    /// On every message of one link, or for an outage on its client, from the start. `size` is how long it
    /// delays, holds or lasts.
    pub(crate) fn of(fault_type: FaultType, size: Duration, end: End, client: &str) -> Self {
        let outage =
            |outage| FaultKind::Outage { outage, is_brief: !matches!(outage, Outage::Blackhole | Outage::Skew(_)) };
        let kind = match fault_type {
            FaultType::Drop => FaultKind::Drop,
            FaultType::Duplicate => FaultKind::Duplicate,
            FaultType::Reorder => FaultKind::Reorder(size),
            FaultType::Delay => FaultKind::Delay { mean: size, jitter: Duration::ZERO },
            FaultType::Corrupt => FaultKind::Corrupt,
            FaultType::Withhold => FaultKind::Withhold(Ack::Puback),
            FaultType::Disconnect => outage(Outage::Disconnect),
            FaultType::Blackhole => outage(Outage::Blackhole),
            FaultType::Restart => outage(Outage::Restart),
            FaultType::Kill => outage(Outage::Kill),
            FaultType::Skew => outage(Outage::Skew(1)),
        };
        let leg = (fault_type != FaultType::Restart)
            .then(|| (if fault_type.is_outage() { End::Sent } else { end }, ClientPattern::new(client)));
        Self { kind, picks: Picks::All, leg, topics: None, qos: None, leg_qos: None, after: Time::ZERO, length: None }
            .with_size(size)
    }

    pub(crate) fn withholding(ack: Ack, end: End, client: &str) -> Self {
        Self { kind: FaultKind::Withhold(ack), ..Self::of(FaultType::Withhold, Duration::ZERO, end, client) }
    }

    pub(crate) fn on_nth(self, nth: u64) -> Self {
        Self { picks: if nth == 1 { Picks::First(1) } else { Picks::Nth(nth) }, ..self }
    }

    pub(crate) fn on_percent(self, percent: f64) -> Self {
        Self { picks: Picks::Percent(percent), ..self }
    }

    pub(crate) fn on_leg_qos(self, leg_qos: Option<u8>) -> Self {
        Self { leg_qos, ..self }
    }

    /// `None` if a line of words cannot name that topic.
    pub(crate) fn on_topic(&self, topic: &str) -> Option<Self> {
        if topic.contains(|c: char| c == '"' || c.is_control()) {
            return None;
        }
        let topics = Filter::parse(topic).ok()?;
        Some(Self { topics: Some(topics), ..self.clone() })
    }

    pub(crate) fn at(self, after: Time) -> Self {
        Self { after, ..self }
    }

    pub(crate) fn fault_type(&self) -> FaultType {
        match self.kind {
            FaultKind::Drop => FaultType::Drop,
            FaultKind::Duplicate => FaultType::Duplicate,
            FaultKind::Reorder(_) => FaultType::Reorder,
            FaultKind::Delay { .. } | FaultKind::Jitter(_) => FaultType::Delay,
            FaultKind::Corrupt => FaultType::Corrupt,
            FaultKind::Withhold(_) => FaultType::Withhold,
            FaultKind::Outage { outage: Outage::Disconnect, .. } => FaultType::Disconnect,
            FaultKind::Outage { outage: Outage::Blackhole, .. } => FaultType::Blackhole,
            FaultKind::Outage { outage: Outage::Restart, .. } => FaultType::Restart,
            FaultKind::Outage { outage: Outage::Kill, .. } => FaultType::Kill,
            FaultKind::Outage { outage: Outage::Skew(_), .. } => FaultType::Skew,
        }
    }

    /// How long it delays, holds or lasts, or how far it skews. Zero if it does none of these.
    pub(crate) fn size(&self) -> Duration {
        match self.kind {
            FaultKind::Delay { mean: size, .. } | FaultKind::Jitter(size) | FaultKind::Reorder(size) => size,
            FaultKind::Outage { outage: Outage::Skew(micros), .. } => Duration::from_micros(micros.unsigned_abs()),
            FaultKind::Outage { .. } => self.length.unwrap_or_default(),
            _ => Duration::ZERO,
        }
    }

    /// Whether it is still a fault with a size of zero.
    pub(crate) fn can_be_brief(&self) -> bool {
        matches!(self.kind, FaultKind::Outage { is_brief: true, .. })
    }

    pub(crate) fn with_size(mut self, size: Duration) -> Self {
        match &mut self.kind {
            FaultKind::Delay { mean: own, .. } | FaultKind::Jitter(own) | FaultKind::Reorder(own) => *own = size,
            FaultKind::Outage { outage: Outage::Skew(micros), .. } => *micros = micros.signum() * size.micros() as i64,
            FaultKind::Outage { .. } => self.length = Some(size).filter(|size| *size > Duration::ZERO),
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
        for fault_type in
            [Drop, Duplicate, Reorder, Delay, Corrupt, Withhold, Disconnect, Blackhole, Restart, Kill, Skew]
        {
            let mut fault =
                Fault::of(fault_type, Duration::from_secs(2), End::Received, "a b").at(Time::from_micros(1500));
            if !fault_type.is_outage() && fault_type != Withhold {
                fault = fault.on_nth(3).on_topic("living room/x").unwrap();
            }
            for fault in fault.plainer().into_iter().chain([fault]) {
                assert_eq!((fault.to_string().parse(), fault.fault_type()), (Ok(fault.clone()), fault_type));
            }
        }
    }
}
