//! Writes a fault in the words that parse.

use std::fmt;

use super::parse::quoted;
use super::{Fault, FaultKind, Outage, Picks, Spread, UNAVAILABLE};
use crate::lang::{Duration, Time};
use crate::mqtt::{Rejection, Sessions};

impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            FaultKind::Delay(spread) => write!(out, "delay {spread}"),
            FaultKind::Jitter(most) => write!(out, "jitter {most}"),
            FaultKind::Drop => write!(out, "drop"),
            FaultKind::Fail(_) => write!(out, "fail"),
            FaultKind::Duplicate => write!(out, "duplicate"),
            FaultKind::Reorder(_) => write!(out, "reorder"),
            FaultKind::Corrupt => write!(out, "corrupt"),
            FaultKind::Lag(spread) => write!(out, "lag {spread}"),
            FaultKind::Throttle(rate) => write!(out, "throttle {rate}"),
            FaultKind::Cut => write!(out, "cut"),
            FaultKind::Split => write!(out, "split"),
            FaultKind::Withhold(response) => write!(out, "withhold {}", response.word()),
            FaultKind::Outage { outage, is_brief } => return self.write_outage(outage, is_brief, out),
        }?;
        self.write_picks(out)?;
        if let FaultKind::Reorder(within) = self.kind {
            write!(out, " within {within}")?;
        }
        if let Some((end, who)) = &self.leg {
            write!(out, " {} {}", end.preposition(), quoted(who))?;
        }
        if let Some(topics) = &self.topics {
            write!(out, " topic {}", quoted(topics))?;
        }
        if let Some(qos) = self.qos {
            write!(out, " qos {qos}")?;
        }
        if self.after != Time::ZERO {
            write!(out, " after {}", self.after.elapsed())?;
        }
        if let Some(length) = self.length {
            write!(out, " for {length}")?;
        }
        if let FaultKind::Fail(status) = self.kind
            && status != UNAVAILABLE
        {
            write!(out, " with {status}")?;
        }
        if let Some(condition) = &self.condition {
            write!(out, " if {condition}")?;
        }
        Ok(())
    }
}

impl Fault {
    fn write_picks(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.picks {
            Picks::All => Ok(()),
            Picks::Percent(percent) => write!(out, " {percent}%"),
            Picks::Every(count) => write!(out, " every {count}"),
            Picks::First(count) => write!(out, " first {count}"),
            Picks::Nth(count) => write!(out, " nth {count}"),
        }?;
        if self.burst > 1 {
            write!(out, " in bursts of {}", self.burst)?;
        }
        Ok(())
    }

    fn write_outage(&self, outage: Outage, is_brief: bool, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = match outage {
            Outage::Disconnect => "disconnect",
            Outage::Blackhole => "blackhole",
            Outage::Refuse => "refuse",
            Outage::Reject(_) => "reject",
            Outage::HalfOpen => "half-open",
            Outage::Reset => "reset",
            Outage::Flap { .. } => "flap",
            Outage::Kill if !is_brief => "kill",
            Outage::Kill | Outage::Restart(_) => "restart",
            Outage::Reboot => "reboot",
            Outage::Skew(_) => "skew",
        };
        write!(out, "{verb} {}", self.client().map_or("broker".into(), quoted))?;
        match outage {
            Outage::Flap { every, down } => return self.write_flap(every, down, out),
            Outage::Skew(micros) => {
                let sign = if micros < 0 { "-" } else { "" };
                write!(out, " by {sign}{}", Duration::from_micros(micros.unsigned_abs()))?;
            }
            _ => self.write_picks(out)?,
        }
        write!(out, " at {}", self.after.elapsed())?;
        if let Some(length) = self.length {
            write!(out, " for {length}")?;
        }
        match outage {
            Outage::Reject(reason) if reason != Rejection::UNAVAILABLE => write!(out, " with {reason}"),
            Outage::Restart(Sessions::Kept) => write!(out, " keeping sessions"),
            _ => Ok(()),
        }
    }

    fn write_flap(&self, every: Duration, down: Duration, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, " every {every}")?;
        if down > Duration::ZERO {
            write!(out, " for {down}")?;
        }
        if self.after != Time::ZERO {
            write!(out, " after {}", self.after.elapsed())?;
        }
        if let Some(end) = self.end() {
            write!(out, " until {}", end.elapsed())?;
        }
        Ok(())
    }
}

impl fmt::Display for Spread {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}", self.mean)?;
        if self.jitter > Duration::ZERO {
            write!(out, " jitter {}", self.jitter)?;
        }
        Ok(())
    }
}
