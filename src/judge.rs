//! The judges of a run. Each has its own view, and none sees the faults.

mod acceptance;
mod breach;
mod contract;
mod monitor;
pub(crate) mod mutation;
mod outcome;
mod patience;
mod roster;
mod uncertainty;

use serde::{Deserialize, Serialize};

use crate::lang::{Expression, Time, one_line};
use crate::mqtt::{ClientId, MessageId};

pub(crate) use acceptance::{
    Answer, Change, Question, Request, RequestId, StepForm, Test, TestAction, TestLine, Tests,
};
pub(crate) use breach::Breach;
pub(crate) use contract::Contracts;
pub(crate) use monitor::{Monitor, MonitorText, Monitors, ObservationKind, View};
pub(crate) use outcome::{ClockKind, Judge, Latency, Messages, Outcome, Plot, Results, Seeds, Series, ServiceReport};
pub(crate) use patience::Patience;
pub(crate) use roster::{FailedMember, Members, Roster};
pub(crate) use uncertainty::UNSEEN_ATTEMPTS;

/// What a judge decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Verdict {
    Pass,
    Fail,
    Inconclusive,
}

impl Verdict {
    /// Fail if any fails, pass if none fails and one passes.
    pub(crate) fn of_all(verdicts: impl IntoIterator<Item = Verdict>) -> Self {
        verdicts.into_iter().fold(Self::Inconclusive, |all, one| match (all, one) {
            (Self::Fail, _) | (_, Self::Inconclusive) => all,
            _ => one,
        })
    }
}

/// What one judge makes of the run so far.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct Judgement {
    pub(crate) name: String,
    pub(crate) verdict: Verdict,
    /// When the verdict was reached, if at any one instant.
    #[serde(rename = "at_seconds")]
    pub(crate) at: Option<Time>,
    pub(crate) reason: String,
    #[serde(flatten)]
    pub(crate) counts: Counts,
    pub(crate) evidence: Vec<Clue>,
    /// The fault that may be behind a failure.
    pub(crate) cause: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) hops: Vec<Hop>,
    #[serde(skip)]
    pub(crate) breach: Breach,
}

/// A row of a sequence diagram: what passed between a client and the broker, around the time of a failure.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct Hop {
    #[serde(rename = "at_seconds")]
    pub(crate) at: Time,
    pub(crate) client: smol_str::SmolStr,
    pub(crate) kind: HopKind,
    pub(crate) text: String,
    /// What a fault did to it, such as `dropped`.
    pub(crate) harm: Option<smol_str::SmolStr>,
    /// Whether it belongs to the failure, or only came near it.
    #[serde(rename = "concerned")]
    pub(crate) is_concerned: bool,
    /// Whether it is an HTTP request, which never meets the broker.
    #[serde(rename = "http", default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_http: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum HopKind {
    Sent,
    Received,
    Connected,
    Disconnected,
}

/// How much a judge has looked at.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
pub(crate) struct Counts {
    /// What was found to be right: expectations met, obligations settled, messages looked at.
    pub(crate) checked: u64,
    pub(crate) violations: u64,
    /// What is still owed, and still in time.
    pub(crate) pending: u64,
}

/// One line of the evidence for a verdict.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub(crate) struct Clue {
    #[serde(rename = "at_seconds")]
    pub(crate) at: Time,
    pub(crate) text: String,
}

/// A failure, or a reason to be inconclusive, with what the judge saw of it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Finding {
    pub(crate) at: Time,
    pub(crate) reason: String,
    pub(crate) evidence: Vec<Clue>,
    /// The chains of messages and the devices that it concerns, by which the engine finds more evidence.
    pub(crate) chains: Vec<MessageId>,
    pub(crate) devices: Vec<ClientId>,
    /// Whether its judge looks at HTTP requests.
    pub(crate) is_about_requests: bool,
    pub(crate) cause: Option<String>,
    pub(crate) hops: Vec<Hop>,
    explained: bool,
}

impl Finding {
    fn new(at: Time, reason: String) -> Self {
        Self { at, reason, ..Self::default() }
    }

    fn clue(mut self, at: Time, text: String) -> Self {
        self.evidence.push(Clue { at, text });
        self
    }

    /// Says why this is only inconclusive.
    fn uncertain(mut self, uncertainty: uncertainty::Uncertainty) -> Self {
        self.reason += &format!(", but {uncertainty}");
        self
    }

    /// Lets `explain` add to this, once.
    fn explain(&mut self, explain: &mut impl FnMut(&mut Finding)) {
        if !self.explained {
            self.explained = true;
            explain(self);
        }
    }

    fn judgement(&self, name: &str, verdict: Verdict, counts: Counts) -> Judgement {
        let Self { at, reason, evidence, cause, hops, .. } = self.clone();
        let breach = Breach::default();
        Judgement { name: name.into(), verdict, at: Some(at), reason, evidence, cause, counts, hops, breach }
    }
}

impl Judgement {
    pub(crate) fn plain(name: &str, verdict: Verdict, reason: String, counts: Counts) -> Self {
        Self { at: None, ..Finding::new(Time::ZERO, reason).judgement(name, verdict, counts) }
    }
}

/// Why a condition that held only for want of a premise, or of an item for its `forall`, is no pass.
fn never_applied(condition: &Expression) -> String {
    format!("`{}` never had anything to judge", one_line(condition.text()))
}
