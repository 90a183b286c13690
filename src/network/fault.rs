//! Network faults: what each does, and to which messages.

mod build;
mod condition;
mod fate;
mod index;
mod parse;
mod print;
mod rate;
mod schedule;

use crate::lang::{Duration, Filter, Time};
use crate::mqtt::{ClientInfo, ClientPattern, End, Rejection, Response, Sessions};
use condition::Condition;
use rate::Rate;

pub(crate) use build::FaultType;
pub(crate) use fate::{Faults, Leg, Ticket};

/// The status that `fail` gives, unless it is told another.
const UNAVAILABLE: u16 = 503;

/// One line of `faults:`, or one `--fault`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Fault {
    kind: FaultKind,
    picks: Picks,
    /// How many messages in a row are hit, once one is picked.
    burst: u64,
    /// With no client named, a fault acts on every client, in its kind's usual direction.
    leg: Option<(End, ClientPattern)>,
    topics: Option<Filter>,
    /// That which the message was sent with.
    qos: Option<u8>,
    /// That which it has on the fault's leg. Only `margins` sets this, so it has no spelling.
    leg_qos: Option<u8>,
    condition: Option<Condition>,
    after: Time,
    length: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum FaultKind {
    Delay(Spread),
    /// By any time up to this.
    Jitter(Duration),
    Drop,
    /// An HTTP request is answered with this status.
    Fail(u16),
    Duplicate,
    /// Held until the next message has passed it, or for this long.
    Reorder(Duration),
    /// One bit of the payload is flipped.
    Corrupt,
    /// Every packet is late, and none overtakes another.
    Lag(Spread),
    Throttle(Rate),
    /// The connection ends in the middle of the message's packet.
    Cut,
    /// Each packet arrives a byte at a time.
    Split,
    Withhold(Response),
    /// With no `for`, it is over as soon as it has begun if `is_brief`, and otherwise never.
    Outage {
        outage: Outage,
        is_brief: bool,
    },
}

/// Any time from `mean - jitter` to `mean + jitter`, but not below zero.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Spread {
    mean: Duration,
    jitter: Duration,
}

/// What happens to a connection or a program for a while.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outage {
    Disconnect,
    Blackhole,
    /// The client's port is closed.
    Refuse,
    Reject(Rejection),
    /// The connection that is open goes silent for good.
    HalfOpen,
    Reset,
    /// A disconnect that lasts for `down`, again and again.
    Flap {
        every: Duration,
        down: Duration,
    },
    /// Of the broker.
    Restart(Sessions),
    /// Of a service.
    Kill,
    /// A power cut, of a device or a service.
    Reboot,
    /// The calendar of a device or a service is ahead by so many microseconds.
    Skew(i64),
}

/// Which of the matching messages are hit, counted from 1 for each client.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Picks {
    All,
    Percent(f64),
    Every(u64),
    First(u64),
    Nth(u64),
}

impl FaultKind {
    /// Whether it acts on a message that the broker has handed to the link, and not on packets.
    fn is_on_transits(self) -> bool {
        matches!(
            self,
            Self::Delay(_) | Self::Jitter(_) | Self::Drop | Self::Duplicate | Self::Reorder(_) | Self::Corrupt
        )
    }

    fn is_on_requests(self) -> bool {
        matches!(self, Self::Delay(_) | Self::Jitter(_) | Self::Drop | Self::Fail(_))
    }

    /// Whether it has a meaning only on the way to a client.
    fn is_only_to_clients(self) -> bool {
        matches!(self, Self::Split | Self::Withhold(Response::ConnAck | Response::SubAck | Response::PingResp))
    }
}

impl Outage {
    pub(crate) fn closes_port(self) -> bool {
        matches!(self, Self::Refuse | Self::Restart(_))
    }
}

impl Fault {
    /// On everything, from the start.
    fn new(kind: FaultKind, leg: Option<(End, ClientPattern)>) -> Self {
        Self {
            kind,
            picks: Picks::All,
            burst: 1,
            leg,
            topics: None,
            qos: None,
            leg_qos: None,
            condition: None,
            after: Time::ZERO,
            length: None,
        }
    }

    pub(crate) fn client(&self) -> Option<&ClientPattern> {
        self.leg.as_ref().map(|(_, who)| who)
    }

    pub(crate) fn names(&self, client: &ClientInfo) -> bool {
        self.client().is_none_or(|who| who.is(client))
    }

    /// The end of a message's journey that it acts next to.
    fn end_of_journey(&self) -> End {
        match &self.leg {
            Some((end, _)) => *end,
            None if matches!(self.kind, FaultKind::Fail(_)) || self.kind.is_only_to_clients() => End::Received,
            None => End::Sent,
        }
    }

    /// Whether it can act on HTTP requests. One that could be meant for MQTT does so only if it names the device.
    pub(crate) fn suits_requests(&self) -> bool {
        let is_aimed = self.leg.is_some() || matches!(self.kind, FaultKind::Fail(_));
        self.kind.is_on_requests() && self.qos.is_none() && is_aimed
    }

    /// The same fault, acting no earlier than `start`. `None` if it would be over by then.
    ///
    /// With no `after`, its `for` counts from `start`.
    pub(crate) fn starting(&self, start: Time) -> Option<Self> {
        let after = self.after.max(start);
        let length = if self.after == Time::ZERO && !matches!(self.outage(), Some(Outage::Flap { .. })) {
            self.length
        } else {
            self.length.map(|length| (self.after + length) - after)
        };
        (length != Some(Duration::ZERO)).then(|| Self { after, length, ..self.clone() })
    }

    pub(crate) fn start(&self) -> Time {
        self.after
    }

    /// The first instant at which it has stopped acting.
    pub(crate) fn end(&self) -> Option<Time> {
        let is_brief = matches!(self.kind, FaultKind::Outage { is_brief: true, .. });
        self.length.map(|length| self.after + length).or(is_brief.then_some(self.after))
    }

    pub(crate) fn outage(&self) -> Option<Outage> {
        if let FaultKind::Outage { outage, .. } = self.kind { Some(outage) } else { None }
    }

    pub(crate) fn is_skew(&self) -> bool {
        matches!(self.outage(), Some(Outage::Skew(_)))
    }

    pub(crate) fn cuts_power(&self) -> bool {
        matches!(self.outage(), Some(Outage::Kill | Outage::Reboot))
    }

    /// Whether a client may lose its connection by it.
    pub(crate) fn may_cut_off(&self) -> bool {
        self.outage().is_some() && !self.is_skew()
            || self.is_silent()
            || matches!(self.kind, FaultKind::Withhold(Response::SubAck))
    }

    /// Whether a client may go on sending, unaware that its connection is lost.
    pub(crate) fn is_silent(&self) -> bool {
        self.needs_pings() || self.kind == FaultKind::Cut || self.outage() == Some(Outage::Blackhole)
    }

    /// Whether a client may never get a connection that lasts.
    pub(crate) fn cuts_off_for_good(&self) -> bool {
        let is_once = self.outage() == Some(Outage::HalfOpen) || matches!(self.picks, Picks::First(_) | Picks::Nth(_));
        self.may_cut_off() && self.end().is_none() && !is_once
    }

    /// Whether it closes a port for any length of time.
    pub(crate) fn closes_port(&self) -> bool {
        self.outage().is_some_and(Outage::closes_port) && self.end() != Some(self.after)
    }

    /// Whether a connection's packets must pass through the link's pipes on its account.
    pub(crate) fn is_on_wire(&self) -> bool {
        self.needs_pings() || matches!(self.kind, FaultKind::Cut | FaultKind::Split)
    }

    /// Whether a client may notice it only by its keep-alive.
    pub(super) fn needs_pings(&self) -> bool {
        match self.kind {
            FaultKind::Lag(_) | FaultKind::Throttle(_) => true,
            FaultKind::Withhold(response) => matches!(response, Response::ConnAck | Response::PingResp),
            _ => self.outage() == Some(Outage::HalfOpen),
        }
    }

    fn is_active(&self, now: Time) -> bool {
        self.after <= now && self.end().is_none_or(|end| now < end)
    }
}
