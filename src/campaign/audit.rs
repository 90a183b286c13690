//! An audit: puts any MQTT program through a fixed list of checks. It first watches the program with no fault, and then
//! writes and runs scenarios that fit what it saw.

mod case;
mod checks;
mod plan;
mod survey;
mod witness;

use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rayon::prelude::*;

use super::execute::Execution;
use super::export::spelling;
use super::{BrokerChoice, Campaign, RunSpec};
use crate::data::{Files, Output, cannot_write};
use crate::judge::{ClockKind, Clue, Verdict};
use crate::lang::{Diagnostic, Duration, Result, command_line};
use crate::live::Listener;
use crate::scenario::{ClockChoice, Purpose, Scenario};
use case::Case;
use survey::Survey;
use witness::Witness;

pub(crate) use checks::Check;

/// What the scenarios call the program.
const PROGRAM: &str = "program";
const PATIENCE: Duration = Duration::from_secs(300);
/// A program that cannot find the broker should not be waited for as long as one that is backing off.
const TO_START: Duration = Duration::from_secs(60);

/// What to audit, and how.
pub(crate) struct Audit {
    /// Empty for a device that a person starts.
    pub(crate) command: Vec<String>,
    /// Where the program connects, if it cannot be told.
    pub(crate) port: Option<u16>,
    pub(crate) bind: Option<IpAddr>,
    pub(crate) clock: Option<ClockChoice>,
    pub(crate) seed: u64,
    /// How long the program may take to connect, and to come back.
    pub(crate) patience: Option<Duration>,
    pub(crate) checks: Vec<Check>,
    pub(crate) stop: Arc<AtomicBool>,
    /// A device's port, which stays open from one run to the next.
    pub(crate) listener: Option<Listener>,
}

/// What an audit found.
pub(crate) struct AuditOutcome {
    /// The command, or where the device connected.
    pub(crate) subject: String,
    pub(crate) clock: ClockKind,
    /// Why that is the wall's, if the rig's was tried.
    pub(crate) clock_reason: Option<String>,
    /// What the program does when nothing goes wrong.
    pub(crate) habits: String,
    pub(crate) checks: Vec<CheckOutcome>,
    pub(crate) warnings: Vec<Diagnostic>,
    pub(crate) is_complete: bool,
    cases: Vec<Case>,
}

pub(crate) struct CheckOutcome {
    pub(crate) check: Check,
    pub(crate) finding: CaseOutcome,
    pub(crate) again: String,
}

/// What one scenario showed.
#[derive(Clone)]
pub(crate) struct CaseOutcome {
    pub(crate) verdict: Verdict,
    pub(crate) reason: String,
    /// For a failure, what led to it and the last that the program printed.
    pub(crate) evidence: Vec<Clue>,
    pub(crate) output: Vec<String>,
}

impl CaseOutcome {
    fn plain(verdict: Verdict, reason: impl Into<String>) -> Self {
        Self { verdict, reason: reason.into(), evidence: Vec::new(), output: Vec::new() }
    }

    /// The first failure, or else all that passed, or else the first reason why nothing could be judged.
    fn of_all(check: Check, cases: &[&Self]) -> Self {
        let verdict = Verdict::of_all(cases.iter().map(|case| case.verdict));
        let mut deciding = cases.iter().filter(|case| case.verdict == verdict);
        if verdict == Verdict::Pass {
            let passes: Vec<&str> = deciding.map(|case| &*case.reason).collect();
            let open = cases.iter().find(|case| case.verdict == Verdict::Inconclusive);
            let open = open.map(|case| format!("; not judged: {}", case.reason)).unwrap_or_default();
            return Self::plain(verdict, format!("{}{}{open}", check.praise(), passes.join(", ")));
        }
        deciding.next().map_or_else(|| Self::plain(verdict, "it was not tried"), |case| (*case).clone())
    }
}

impl AuditOutcome {
    pub(crate) fn verdict(&self) -> Verdict {
        Verdict::of_all(self.checks.iter().map(|checked| checked.finding.verdict))
    }
}

impl Audit {
    fn is_of_a_device(&self) -> bool {
        self.command.is_empty()
    }

    fn patience(&self) -> Duration {
        self.patience.unwrap_or(PATIENCE)
    }

    fn time_to_start(&self) -> Duration {
        self.patience.unwrap_or(if self.is_of_a_device() { PATIENCE } else { TO_START })
    }

    /// `progress` is told how many runs are done, and how many there are.
    pub(crate) fn run(&self, progress: &(dyn Fn(usize, usize) + Sync), on_fallback: fn(&str)) -> Result<AuditOutcome> {
        let survey = Survey::take(self, on_fallback)?;
        let plans: Vec<_> = self.checks.iter().map(|check| (*check, plan::cases(*check, &survey, self))).collect();
        let cases: Vec<Case> = plans.iter().flat_map(|(_, cases)| cases.iter().flatten()).cloned().collect();
        let tried = self.try_all(&cases, survey.clock, progress)?;
        let mut checks = Vec::new();
        for (check, plan) in plans {
            let mut own = Vec::new();
            for (case, (found, _)) in cases.iter().zip(&tried) {
                if case.check == check && (found.verdict == Verdict::Fail || !case.is_silent()) {
                    own.push(found);
                }
            }
            let finding = plan.err().unwrap_or_else(|| CaseOutcome::of_all(check, &own));
            checks.push(CheckOutcome { check, finding, again: self.again(check, survey.clock) });
        }
        let mut warnings = survey.warnings.clone();
        for warning in tried.into_iter().flat_map(|(_, warnings)| warnings) {
            if warnings.iter().all(|known| known.message() != warning.message()) {
                warnings.push(warning);
            }
        }
        let words = self.command.iter().map(|word| crate::lang::shell_word(word)).collect::<Vec<_>>();
        Ok(AuditOutcome {
            subject: if self.is_of_a_device() {
                format!("the device at port {}", self.port.unwrap_or(0))
            } else {
                words.join(" ")
            },
            clock: survey.clock,
            habits: survey.to_string(),
            clock_reason: survey.clock_reason,
            checks,
            warnings,
            is_complete: !self.stop.load(Ordering::Relaxed),
            cases,
        })
    }

    fn campaign(&self, cases: &[Case], clock: ClockChoice) -> Result<Campaign> {
        let load = |case: &Case| {
            let path = PathBuf::from(case.file_name());
            Scenario::load(&path, &[], Purpose::Run, Files::supplying(&path, case.text(self, clock, None)))
        };
        let scenarios = cases.iter().map(load).collect::<Result<_>>()?;
        Ok(Campaign {
            seed: self.seed,
            broker: Some(BrokerChoice::Memory),
            stop: self.stop.clone(),
            listener: self.listener.as_ref().map(Listener::share).transpose()?,
            ..Campaign::of(scenarios)
        })
    }

    fn try_all(
        &self,
        cases: &[Case],
        clock: ClockKind,
        progress: &(dyn Fn(usize, usize) + Sync),
    ) -> Result<Vec<(CaseOutcome, Vec<Diagnostic>)>> {
        let campaign = self.campaign(cases, choice_of(clock))?;
        let done = std::sync::atomic::AtomicUsize::new(0);
        let has_gone = AtomicBool::new(false);
        let try_one = |(number, case): (usize, &Case)| {
            let tried = self.try_case(&campaign, number, case, &has_gone);
            progress(done.fetch_add(1, Ordering::Relaxed) + 1, cases.len());
            tried
        };
        progress(0, cases.len());
        let jobs = self.port.is_some().then_some(1);
        campaign
            .pool(jobs, cases.len())?
            .install(|| cases.par_iter().enumerate().with_max_len(1).map(try_one).collect())
    }

    /// `has_gone` is set once a device has been waited for in vain.
    fn try_case(
        &self,
        campaign: &Campaign,
        number: usize,
        case: &Case,
        has_gone: &AtomicBool,
    ) -> Result<(CaseOutcome, Vec<Diagnostic>)> {
        const GONE: &str = "the device did not come back after an earlier run; restart it, and repeat this check";
        let untried = |verdict, reason: &str| Ok((CaseOutcome::plain(verdict, reason), Vec::new()));
        if campaign.is_stopped() {
            return untried(Verdict::Inconclusive, "the audit was stopped");
        }
        if has_gone.load(Ordering::Relaxed) {
            return untried(Verdict::Inconclusive, GONE);
        }
        let mut witness = Witness::of(case);
        let outcome = match RunSpec::new(campaign, number, Vec::new()).execute(Some(&mut witness))? {
            Execution::Aborted(_) if self.is_of_a_device() => {
                has_gone.store(true, Ordering::Relaxed);
                // Each run ends by closing the connection.
                if case.check == Check::Reconnects {
                    let reason =
                        format!("after a closed connection, it did not connect again within {}", self.patience());
                    return untried(Verdict::Fail, &reason);
                }
                return untried(Verdict::Inconclusive, GONE);
            }
            Execution::Aborted(error) => {
                return untried(Verdict::Inconclusive, &format!("it could not be tried: {}", error.message()));
            }
            execution => execution.outcome()?,
        };
        let mut found = case.judge(&outcome, &witness);
        if found.verdict == Verdict::Fail
            && let Some(control) = case.control()
        {
            let control = [control];
            let (plain, _) =
                self.try_case(&self.campaign(&control, campaign.scenarios[number].clock)?, 0, &control[0], has_gone)?;
            if plain.verdict == Verdict::Fail {
                found = CaseOutcome::plain(
                    Verdict::Inconclusive,
                    format!("{}, but it does no better without that", found.reason),
                );
            }
        }
        Ok((found, survey::doubts(&outcome)))
    }

    fn again(&self, check: Check, clock: ClockKind) -> String {
        let mut words = vec!["audit".into(), "--check".into(), check.id().into()];
        let mut flag = |name: &str, value: &dyn std::fmt::Display| words.extend([name.into(), value.to_string()]);
        if let Some(port) = self.port {
            flag("--port", &port);
        }
        if let Some(bind) = self.bind {
            flag("--bind", &bind);
        }
        if self.clock.is_some() {
            flag("--clock", &choice_of(clock));
        }
        if self.seed != 1 {
            flag("--seed", &self.seed);
        }
        if let Some(patience) = self.patience {
            flag("--patience", &patience);
        }
        if !self.is_of_a_device() {
            words.push("--".into());
        }
        command_line(words.into_iter().chain(self.command.iter().cloned()))
    }

    /// Writes each scenario that was tried into `folder`, and returns how many there are.
    pub(crate) fn save(&self, outcome: &AuditOutcome, folder: &Path) -> Result<usize> {
        std::fs::create_dir_all(folder).map_err(|error| cannot_write(folder, &error))?;
        let way_back = spelling::relative(folder, Path::new(".")).map_err(|error| cannot_write(folder, &error))?;
        for case in &outcome.cases {
            let text = case.text(self, choice_of(outcome.clock), Some(&way_back));
            Output::create(&folder.join(case.file_name()), [])?.put(text.as_bytes())?;
        }
        Ok(outcome.cases.len())
    }
}

fn choice_of(clock: ClockKind) -> ClockChoice {
    if clock == ClockKind::Rig { ClockChoice::Rig } else { ClockChoice::Wall }
}
