//! Builds faults in code, and makes them smaller, as hunts and studies do.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

use super::{Fault, FaultKind, Outage, Picks, Rate, Spread, UNAVAILABLE};
use crate::lang::{Duration, Filter, Time};
use crate::mqtt::{Ack, ClientPattern, End, Rejection, Response, Sessions};

/// The size of a throttle is how long so many bytes take, which is about the least that a message has.
const SAMPLE_BYTES: usize = 10;

/// The simplest to explain come first.
#[derive(
    Clone, Copy, Debug, Deserialize, Serialize, PartialEq, Eq, PartialOrd, Ord, Hash, JsonSchema, IntoStaticStr,
)]
#[cfg_attr(test, derive(strum::EnumIter))]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[schemars(rename = "Sort")]
pub(crate) enum FaultType {
    Fail,
    Drop,
    Duplicate,
    Reorder,
    Delay,
    Corrupt,
    Withhold,
    Lag,
    Throttle,
    Split,
    Cut,
    WithholdConnack,
    WithholdSuback,
    WithholdPingresp,
    Disconnect,
    Reset,
    Refuse,
    Reject,
    Blackhole,
    HalfOpen,
    Flap,
    Restart,
    Kill,
    Reboot,
    Skew,
}

impl FaultType {
    pub(crate) fn word(self) -> &'static str {
        self.into()
    }

    pub(crate) fn is_outage(self) -> bool {
        self >= Self::Disconnect
    }

    /// Whether it withholds a packet that answers no message.
    pub(crate) fn withholds_from_connection(self) -> bool {
        matches!(self, Self::WithholdConnack | Self::WithholdSuback | Self::WithholdPingresp)
    }

    /// Whether it acts only for as long as it is told to last.
    pub(crate) fn needs_length(self) -> bool {
        matches!(self, Self::Refuse | Self::Reject | Self::Blackhole | Self::Flap | Self::Skew)
    }
}

impl Fault {
    /// On every message of one link, or for an outage on its client, from the start. `size` is how long it
    /// delays, holds or lasts.
    pub(crate) fn of(fault_type: FaultType, size: Duration, end: End, client: &str) -> Self {
        let outage = |outage| FaultKind::Outage { outage, is_brief: !fault_type.needs_length() };
        let spread = Spread { mean: size, jitter: Duration::ZERO };
        let kind = match fault_type {
            FaultType::Fail => FaultKind::Fail(UNAVAILABLE),
            FaultType::Drop => FaultKind::Drop,
            FaultType::Duplicate => FaultKind::Duplicate,
            FaultType::Reorder => FaultKind::Reorder(size),
            FaultType::Delay => FaultKind::Delay(spread),
            FaultType::Corrupt => FaultKind::Corrupt,
            FaultType::Withhold => FaultKind::Withhold(Response::Ack(Ack::Puback)),
            FaultType::Lag => FaultKind::Lag(spread),
            FaultType::Throttle => FaultKind::Throttle(Rate::of(SAMPLE_BYTES, size)),
            FaultType::Split => FaultKind::Split,
            FaultType::Cut => FaultKind::Cut,
            FaultType::WithholdConnack => FaultKind::Withhold(Response::ConnAck),
            FaultType::WithholdSuback => FaultKind::Withhold(Response::SubAck),
            FaultType::WithholdPingresp => FaultKind::Withhold(Response::PingResp),
            FaultType::Disconnect => outage(Outage::Disconnect),
            FaultType::Reset => outage(Outage::Reset),
            FaultType::Refuse => outage(Outage::Refuse),
            FaultType::Reject => outage(Outage::Reject(Rejection::UNAVAILABLE)),
            FaultType::Blackhole => outage(Outage::Blackhole),
            FaultType::HalfOpen => outage(Outage::HalfOpen),
            FaultType::Flap => outage(Outage::Flap { every: size + size.max(Duration::from_secs(1)), down: size }),
            FaultType::Restart => outage(Outage::Restart(Sessions::Lost)),
            FaultType::Kill => outage(Outage::Kill),
            FaultType::Reboot => outage(Outage::Reboot),
            FaultType::Skew => outage(Outage::Skew(1)),
        };
        let end = match kind {
            FaultKind::Outage { .. } => End::Sent,
            _ if kind.is_only_to_clients() => End::Received,
            _ => end,
        };
        let leg = (fault_type != FaultType::Restart).then(|| (end, ClientPattern::new(client)));
        Self::new(kind, leg).with_size(size)
    }

    pub(crate) fn withholding(ack: Ack, end: End, client: &str) -> Self {
        Self::new(FaultKind::Withhold(Response::Ack(ack)), Some((end, ClientPattern::new(client))))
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

    pub(crate) fn between(self, after: Time, until: Time) -> Self {
        Self { after, length: Some(until - after), ..self }
    }

    pub(crate) fn fault_type(&self) -> FaultType {
        match self.kind {
            FaultKind::Fail(_) => FaultType::Fail,
            FaultKind::Drop => FaultType::Drop,
            FaultKind::Duplicate => FaultType::Duplicate,
            FaultKind::Reorder(_) => FaultType::Reorder,
            FaultKind::Delay(_) | FaultKind::Jitter(_) => FaultType::Delay,
            FaultKind::Corrupt => FaultType::Corrupt,
            FaultKind::Lag(_) => FaultType::Lag,
            FaultKind::Throttle(_) => FaultType::Throttle,
            FaultKind::Split => FaultType::Split,
            FaultKind::Cut => FaultType::Cut,
            FaultKind::Withhold(Response::Ack(_)) => FaultType::Withhold,
            FaultKind::Withhold(Response::ConnAck) => FaultType::WithholdConnack,
            FaultKind::Withhold(Response::SubAck) => FaultType::WithholdSuback,
            FaultKind::Withhold(Response::PingResp) => FaultType::WithholdPingresp,
            FaultKind::Outage { outage, .. } => match outage {
                Outage::Disconnect => FaultType::Disconnect,
                Outage::Reset => FaultType::Reset,
                Outage::Refuse => FaultType::Refuse,
                Outage::Reject(_) => FaultType::Reject,
                Outage::Blackhole => FaultType::Blackhole,
                Outage::HalfOpen => FaultType::HalfOpen,
                Outage::Flap { .. } => FaultType::Flap,
                Outage::Restart(_) => FaultType::Restart,
                Outage::Kill => FaultType::Kill,
                Outage::Reboot => FaultType::Reboot,
                Outage::Skew(_) => FaultType::Skew,
            },
        }
    }

    /// How long it delays, holds or lasts, or how far it skews. Zero if it does none of these.
    pub(crate) fn size(&self) -> Duration {
        match self.kind {
            FaultKind::Delay(Spread { mean: size, .. }) | FaultKind::Lag(Spread { mean: size, .. }) => size,
            FaultKind::Jitter(size) | FaultKind::Reorder(size) => size,
            FaultKind::Throttle(rate) => rate.time_for(SAMPLE_BYTES),
            FaultKind::Outage { outage: Outage::Flap { down, .. }, .. } => down,
            FaultKind::Outage { outage: Outage::Skew(micros), .. } => Duration::from_micros(micros.unsigned_abs()),
            FaultKind::Outage { .. } => self.length.unwrap_or_default(),
            _ => Duration::ZERO,
        }
    }

    /// The longest that it may keep a judge waiting, in a run where it applies `hits` times.
    pub(crate) fn longest_hold(&self, hits: u64, keep_alive: Duration) -> Duration {
        // One answer may cross the link several times.
        const MOST_CROSSINGS: u64 = 10;
        // A client pings after one period, and gives up after another.
        let noticing = keep_alive.times(2);
        match self.kind {
            _ if hits == 0 || self.is_skew() => Duration::ZERO,
            FaultKind::Withhold(Response::Ack(_)) => Duration::ZERO,
            FaultKind::Withhold(_) | FaultKind::Outage { outage: Outage::HalfOpen, .. } => noticing,
            FaultKind::Outage { .. } => self.size(),
            FaultKind::Throttle(_) => self.size().times(SAMPLE_BYTES as u64 * hits.min(MOST_CROSSINGS)),
            _ => self.size().times(hits.min(MOST_CROSSINGS)),
        }
    }

    /// Whether it is still a fault with a size of zero.
    pub(crate) fn can_be_brief(&self) -> bool {
        matches!(self.kind, FaultKind::Outage { is_brief: true, .. })
    }

    /// A flap keeps the time that it is up for between its outages.
    pub(crate) fn with_size(mut self, size: Duration) -> Self {
        match &mut self.kind {
            FaultKind::Delay(Spread { mean: own, .. }) | FaultKind::Lag(Spread { mean: own, .. }) => *own = size,
            FaultKind::Jitter(own) | FaultKind::Reorder(own) => *own = size,
            FaultKind::Throttle(rate) => *rate = Rate::of(SAMPLE_BYTES, size),
            FaultKind::Outage { outage: Outage::Flap { every, down }, .. } => {
                (*every, *down) = (every.saturating_sub(*down) + size, size);
            }
            FaultKind::Outage { outage: Outage::Skew(micros), .. } => *micros = micros.signum() * size.micros() as i64,
            FaultKind::Outage { outage: Outage::HalfOpen | Outage::Reset, .. } => {}
            FaultKind::Outage { .. } => self.length = (size > Duration::ZERO).then_some(size),
            _ => {}
        }
        self
    }

    /// Whether it could be narrowed to one of the messages or responses that it hits.
    pub(crate) fn hits_every_message(&self) -> bool {
        let can_pick = self.kind.is_on_transits()
            || matches!(self.kind, FaultKind::Fail(_) | FaultKind::Cut | FaultKind::Withhold(_));
        self.picks == Picks::All && can_pick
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
        for fault_type in <FaultType as strum::IntoEnumIterator>::iter() {
            let mut fault =
                Fault::of(fault_type, Duration::from_secs(2), End::Received, "a b").at(Time::from_micros(1500));
            if fault_type < Withhold || fault_type == Cut {
                fault = fault.on_nth(3).on_topic("living room/x").unwrap();
            }
            for fault in fault.plainer().into_iter().chain([fault]) {
                assert_eq!((fault.to_string().parse(), fault.fault_type()), (Ok(fault.clone()), fault_type));
            }
        }
    }
}
