//! Which clock a scenario's programs go by, and the date on it.

use std::str::FromStr;

use super::outside::text;
use super::{Scenario, Service};
use crate::lang::{Diagnostic, Moment, Node, Result, Scope, stamp};
use crate::network::Fault;

/// The value of `clock:` or `--clock`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum ClockChoice {
    Rig,
    #[default]
    Wall,
    /// The rig's, unless a program cannot be put on it.
    Auto,
}

impl FromStr for ClockChoice {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let known = [Self::Rig, Self::Wall, Self::Auto].into_iter().find(|choice| choice.to_string() == text);
        known.ok_or("give `rig`, `wall` or `auto`")
    }
}

impl Scenario {
    pub(super) fn load_clock(&mut self, clock: Option<Node>, calendar: Option<Node>, scope: &Scope) -> Result<()> {
        if let Some(node) = scope.given(&clock)? {
            self.clock = text(node, scope)?.parse().map_err(|_| node.expected("`rig`, `wall` or `auto`"))?;
        }
        if let Some(node) = scope.given(&calendar)? {
            let date = stamp::moment(&text(node, scope)?).filter(|date| *date >= Moment::from_unix_micros(0));
            self.calendar =
                Some(date.ok_or_else(|| node.expected("a date from 1970 to 2999, such as 2025-03-01T23:59:50Z"))?);
        }
        Ok(())
    }

    /// Refuses what cannot be done to programs that read the wall's clock.
    pub(crate) fn check_on_wall(&self, faults: &[Fault]) -> Result<()> {
        let names =
            |fault: &Fault, service: &Service| fault.client().is_some_and(|who| who.is(&self.clients[service.id.0]));
        let is_skewed = |service| faults.iter().any(|fault| fault.is_skew() && names(fault, service));
        if self.calendar.is_some() && !self.services.is_empty() {
            return Err(Self::needs_rig_clock("`calendar:` in a scenario with services").in_file(&self.file));
        }
        if self.services.iter().any(is_skewed) {
            return Err(Self::needs_rig_clock("`skew` on a service").in_file(&self.file));
        }
        Ok(())
    }

    pub(crate) fn needs_rig_clock(what: &str) -> Diagnostic {
        Diagnostic::new(format!("{what} needs the rig's clock, since on the wall's a program sees the real date"))
            .help("choose that with `clock: rig` or `--clock rig`, or leave this out to run in real time")
    }
}
