//! One scenario of an audit: its text, and what its judges' verdicts say about the check.

use super::witness::Witness;
use super::{Audit, CaseOutcome, Check, PROGRAM};
use crate::campaign::export::spelling::{literal, remark, section};
use crate::engine::RESENT_WITHOUT_DUP;
use crate::judge::{Judgement, Outcome, Verdict};
use crate::lang::{Duration, Time, counted};
use crate::scenario::ClockChoice;

/// What goes wrong so shortly before a program is found to have ended is put down to its ending.
const TO_END: Duration = Duration::from_micros(200_000);

#[derive(Clone)]
pub(super) struct Case {
    pub(super) check: Check,
    /// Tells it from the check's other cases.
    name: String,
    /// What befalls the program, such as "after a reset".
    situation: String,
    duration: Option<Duration>,
    faults: Vec<String>,
    judges: Vec<CaseJudge>,
    success: Success,
    /// The verdict if the program ends.
    on_ending: Verdict,
    /// A failure counts only if the same case passes without this.
    cause: Option<Cause>,
    /// Why it can show a failure but not a pass.
    doubt: Option<&'static str>,
    /// More attempts to connect than this fail it.
    pub(super) most_attempts: Option<usize>,
}

/// What a case does to the program, and its control does not.
#[derive(Clone, Copy)]
pub(super) enum Cause {
    Fault,
    Message,
}

/// A test or a monitor. Where several fail, the first decides.
#[derive(Clone)]
struct CaseJudge {
    /// What must hold, which is its name in the scenario.
    claim: String,
    /// A test's steps, or a monitor's keys.
    body: JudgeBody,
    /// What the program did, if it fails. With none, the judge's own words are used.
    complaint: Option<String>,
    /// Whether its failure means only that the check cannot be judged.
    is_premise: bool,
}

#[derive(Clone)]
enum JudgeBody {
    Test(Vec<String>),
    Monitor(String),
}

/// How a pass is told.
#[derive(Clone)]
enum Success {
    Text(String),
    /// By how soon the program had a connection again.
    Return,
    /// By how often it tried to connect.
    Attempts,
}

impl Case {
    pub(super) fn new(check: Check, name: &str, situation: impl Into<String>) -> Self {
        Self {
            check,
            name: name.into(),
            situation: situation.into(),
            duration: None,
            faults: Vec::new(),
            judges: Vec::new(),
            success: Success::Return,
            on_ending: Verdict::Fail,
            cause: None,
            doubt: None,
            most_attempts: None,
        }
    }

    pub(super) fn lasting(self, duration: Duration) -> Self {
        Self { duration: Some(duration), ..self }
    }

    pub(super) fn saying(self, success: impl Into<String>) -> Self {
        Self { success: Success::Text(success.into()), ..self }
    }

    pub(super) fn if_it_ends(self, on_ending: Verdict) -> Self {
        Self { on_ending, ..self }
    }

    pub(super) fn with_control(self, cause: Cause) -> Self {
        Self { cause: Some(cause), ..self }
    }

    pub(super) fn doubting(self, doubt: Option<&'static str>) -> Self {
        Self { doubt, ..self }
    }

    /// Whether it only backs up another case, so that nothing need be said of it unless it fails.
    pub(super) fn is_silent(&self) -> bool {
        matches!(&self.success, Success::Text(text) if text.is_empty())
    }

    pub(super) fn counting_attempts(self, most: usize) -> Self {
        Self { success: Success::Attempts, most_attempts: Some(most), ..self }
    }

    pub(super) fn fault(mut self, fault: String) -> Self {
        self.faults.push(fault);
        self
    }

    /// The same without its cause, if it has one.
    pub(super) fn control(&self) -> Option<Self> {
        let mut control = Self { cause: None, ..self.clone() };
        match self.cause? {
            Cause::Fault => control.faults.clear(),
            Cause::Message => {
                for judge in &mut control.judges {
                    if let JudgeBody::Test(steps) = &mut judge.body {
                        steps.retain(|step| !step.starts_with("send:") && !step.starts_with("{expect: {received:"));
                    }
                }
            }
        }
        Some(control)
    }

    fn judged_by(mut self, claim: &str, body: JudgeBody) -> Self {
        self.judges.push(CaseJudge { claim: claim.into(), body, complaint: None, is_premise: false });
        self
    }

    pub(super) fn test(self, claim: &str, steps: impl IntoIterator<Item = String>) -> Self {
        self.judged_by(claim, JudgeBody::Test(steps.into_iter().collect()))
    }

    pub(super) fn monitor(self, claim: &str, keys: String) -> Self {
        self.judged_by(claim, JudgeBody::Monitor(keys))
    }

    /// Says what the program did if the last judge fails.
    pub(super) fn or_fails(mut self, complaint: impl Into<String>) -> Self {
        if let Some(judge) = self.judges.last_mut() {
            judge.complaint = Some(complaint.into());
        }
        self
    }

    /// Likewise, where the check then cannot be judged.
    pub(super) fn or_is_moot(self, complaint: impl Into<String>) -> Self {
        let mut case = self.or_fails(complaint).if_it_ends(Verdict::Inconclusive);
        if let Some(judge) = case.judges.last_mut() {
            judge.is_premise = true;
        }
        case
    }

    pub(super) fn file_name(&self) -> String {
        let dash = if self.name.is_empty() { "" } else { "-" };
        format!("{}{dash}{}.yaml", self.check.id(), self.name)
    }

    /// `folder` is the way from where the file will be to where the command is to run.
    pub(super) fn text(&self, audit: &Audit, clock: ClockChoice, folder: Option<&str>) -> String {
        let mut service = vec![format!("{PROGRAM}:")];
        if !audit.is_of_a_device() {
            let words: Vec<String> = audit.command.iter().map(|word| literal(word)).collect();
            service.push(format!("  command: [{}]", words.join(", ")));
            service.extend(
                folder.filter(|folder| !folder.is_empty()).map(|folder| format!("  folder: {}", literal(folder))),
            );
        }
        service.extend(audit.port.map(|port| format!("  port: {port}")));
        service.extend(audit.bind.map(|bind| format!("  bind: \"{bind}\"")));
        service.push(format!("  ready: {{within: {}}}", audit.time_to_start()));
        let (mut tests, mut monitors) = (Vec::new(), Vec::new());
        for CaseJudge { claim, body, .. } in &self.judges {
            match body {
                JudgeBody::Test(steps) => {
                    tests.push(format!("{claim}:"));
                    tests.extend(steps.iter().map(|step| format!("  - {step}")));
                }
                JudgeBody::Monitor(keys) => monitors.push(format!("{claim}: {{{keys}}}")),
            }
        }
        let mut lines = vec![
            format!("# Written by `mqrig audit`. {}", remark(self.check.why())),
            "mqrig: 1".into(),
            format!("name: {}", literal(format!("{} {}", self.check.id(), self.situation).trim())),
            format!("clock: {clock}"),
        ];
        lines.extend(self.duration.map(|duration| format!("duration: {duration}")));
        lines.extend(section("services:", service));
        lines.extend(section("faults:", self.faults.iter().map(|fault| format!("- {fault}"))));
        lines.extend(section("acceptance:", tests));
        lines.extend(section("monitors:", monitors));
        lines.join("\n") + "\n"
    }

    pub(super) fn judge(&self, outcome: &Outcome, witness: &Witness) -> CaseOutcome {
        let (verdict, what) = self.weigh(outcome, witness);
        if verdict == Verdict::Pass {
            return CaseOutcome::plain(verdict, what);
        }
        let mut found = CaseOutcome::plain(verdict, format!("{}, {what}", self.situation).trim_start_matches(", "));
        if verdict == Verdict::Fail {
            found.evidence = witness.evidence();
            found.output = outcome.services.iter().flat_map(|service| service.tail()).cloned().collect();
        }
        found
    }

    fn weigh(&self, outcome: &Outcome, witness: &Witness) -> (Verdict, String) {
        let judgement =
            |judge: &CaseJudge| outcome.judgements().map(|(_, own)| own).find(|own| own.name == judge.claim);
        let judged: Vec<(&CaseJudge, &Judgement)> =
            self.judges.iter().filter_map(|judge| Some((judge, judgement(judge)?))).collect();
        let ended_at = witness.ended.as_ref().map_or(Time::NEVER, |(at, _)| *at);
        let has_failed = |(_, own): &&(&CaseJudge, &Judgement)| {
            own.verdict == Verdict::Fail && own.at < Some(ended_at.before(TO_END))
        };
        let failure = judged.iter().find(has_failed);
        // A fault that found the program away has tested nothing. Only the first must have: the others may not apply.
        if outcome.faults.first().is_some_and(|(_, hits)| *hits == 0) && (outcome.complete || witness.ended.is_some()) {
            return (Verdict::Inconclusive, "the fault found nothing to act on".into());
        }
        if let (Check::FollowsProtocol, Some(what)) = (self.check, &witness.violation) {
            return (Verdict::Fail, format!("it {what}"));
        }
        if self.check == Check::Resends && witness.violation.as_deref() == Some(RESENT_WITHOUT_DUP) {
            return (Verdict::Inconclusive, format!("it {RESENT_WITHOUT_DUP}"));
        }
        if let Some((judge, own)) = failure {
            let what = judge.complaint.clone().unwrap_or_else(|| own.reason.replacen(PROGRAM, "it", 1));
            return (if judge.is_premise { Verdict::Inconclusive } else { Verdict::Fail }, what);
        }
        // It may have ended for having done all that it had to.
        let has_passed = judged.iter().all(|(_, own)| own.verdict == Verdict::Pass) && self.most_attempts.is_none();
        let has_crashed = outcome.services.iter().any(|service| service.crash.is_some());
        match &witness.ended {
            Some(_) if has_passed && !has_crashed => {}
            Some((_, status)) if self.on_ending == Verdict::Fail => {
                return (Verdict::Fail, format!("it ended ({status})"));
            }
            Some((_, status)) => {
                return (Verdict::Inconclusive, format!("it ended ({status}) before this could be judged"));
            }
            None if self.most_attempts.is_some() && witness.attempts.is_empty() && outcome.complete => {
                return (Verdict::Inconclusive, "it made no attempt to connect".into());
            }
            None if !outcome.complete => return (Verdict::Inconclusive, "the audit was stopped".into()),
            _ => {}
        }
        // A monitor that had nothing to judge is no doubt, but a judge that could not vouch for a failure is.
        match judged.iter().find(|(_, own)| own.verdict == Verdict::Inconclusive && !own.evidence.is_empty()) {
            Some((_, own)) => (Verdict::Inconclusive, own.reason.clone()),
            None if outcome.verdict() == Verdict::Inconclusive => {
                (Verdict::Inconclusive, "it gave nothing to judge".into())
            }
            None => match self.doubt {
                Some(doubt) => (Verdict::Inconclusive, doubt.into()),
                None => (Verdict::Pass, self.praise(witness)),
            },
        }
    }

    fn praise(&self, witness: &Witness) -> String {
        match &self.success {
            Success::Text(text) if self.cause.is_some() && witness.has_lost_connection => {
                format!("{text} (though it dropped its connection)")
            }
            Success::Text(text) => text.clone(),
            Success::Return => {
                let taken = witness.back_at.unwrap_or_default() - witness.fault_at.unwrap_or_default();
                format!("{} {}", to_a_tenth(taken), self.situation)
            }
            Success::Attempts => {
                let waits: Vec<Duration> = witness.attempts.windows(2).map(|pair| pair[1] - pair[0]).collect();
                let is_steady = waits.len() > 2 && waits[waits.len() - 1].times(2) < waits[0].times(3);
                let steady = if is_steady { " (at a steady rate)" } else { "" };
                format!("{} {}{steady}", counted(witness.attempts.len(), "time"), self.situation)
            }
        }
    }
}

fn to_a_tenth(length: Duration) -> Duration {
    Duration::from_micros((length.micros() + 50_000) / 100_000 * 100_000)
}
