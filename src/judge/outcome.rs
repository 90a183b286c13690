//! What came of a run, and of several: the one thing that every report is written from.

mod json;

use indexmap::IndexMap;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::{Judgement, Members, Verdict};
use crate::lang::{Diagnostic, Duration, Time, Value};

/// What came of one run. `--json` prints these fields in this order, and `mqrig report` reads them back.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(remote = "Self")]
pub(crate) struct Outcome {
    pub(crate) scenario: String,
    pub(crate) file: String,
    /// The format of the recording that was judged, if this was no run.
    pub(crate) recording: Option<String>,
    /// Which of its file's pattern it is.
    pub(crate) case: Option<String>,
    pub(crate) seed: u64,
    /// `None` if this was no run.
    #[serde(default)]
    pub(crate) clock: Option<ClockKind>,
    /// Why `clock: auto` took the wall's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) clock_reason: Option<String>,
    /// False while the run is going, or if it was stopped.
    pub(crate) complete: bool,
    #[serde(rename = "simulated_seconds")]
    pub(crate) simulated: Time,
    pub(crate) messages: Messages,
    pub(crate) acceptance: Vec<Judgement>,
    pub(crate) monitors: Vec<Judgement>,
    #[serde(default)]
    pub(crate) contracts: Vec<Judgement>,
    pub(crate) members: Option<Members>,
    /// What each of the first devices shows at the end.
    #[serde(serialize_with = "json::write_shown", deserialize_with = "json::read_shown")]
    pub(crate) shown: Vec<(SmolStr, Value)>,
    /// Each fault, with how many messages it hit.
    #[serde(serialize_with = "json::write_faults", deserialize_with = "json::read_faults")]
    pub(crate) faults: Vec<(String, u64)>,
    pub(crate) latency: Vec<Latency>,
    #[serde(default)]
    pub(crate) services: Vec<ServiceReport>,
    /// Kept only where a report may draw them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) plots: Vec<Plot>,
    #[serde(default)]
    pub(crate) warnings: Vec<Diagnostic>,
    /// The command that repeats the run.
    pub(crate) again: String,
    /// In a hunt's report: the kind of its failure, and why it is of that kind.
    #[serde(skip)]
    pub(crate) diagnosis: Option<(&'static str, String)>,
    /// Whether a page shows it only on request.
    #[serde(skip)]
    pub(crate) is_folded: bool,
}

/// The clock that a run went by. With no outside programs, that is the rig's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ClockKind {
    Rig,
    Wall,
}

/// How many messages a run had.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
pub(crate) struct Messages {
    pub(crate) sent: u64,
    pub(crate) received: u64,
    pub(crate) dropped: u64,
}

/// How a service fared.
#[derive(Clone, Debug)]
pub(crate) struct ServiceReport {
    pub(crate) name: SmolStr,
    /// When and how it ended badly, by no fault's doing.
    pub(crate) crash: Option<(Time, String)>,
    /// The last lines that it printed.
    pub(crate) output: Vec<String>,
}

impl ServiceReport {
    pub(crate) fn tail(&self) -> &[String] {
        &self.output[self.output.len().saturating_sub(15)..]
    }

    pub(crate) fn complaint(&self) -> Option<String> {
        self.crash.as_ref().map(|(at, status)| format!("crashed at {at} ({status})"))
    }
}

/// One shown number over time, with level lines across it and marks beneath.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct Plot {
    /// Whose it is, where the scenario has members.
    pub(crate) member: Option<usize>,
    pub(crate) series: Series,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) beside: Vec<Series>,
    pub(crate) lines: Vec<(SmolStr, f64)>,
    pub(crate) marks: Vec<(SmolStr, Series)>,
}

/// One shown number or flag over time.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct Series {
    pub(crate) name: String,
    pub(crate) is_flag: bool,
    /// Whether it moves smoothly from one point to the next.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) flows: bool,
    /// Each change. A flag is 0 or 1.
    #[serde(serialize_with = "json::write_points", deserialize_with = "json::read_points")]
    pub(crate) points: Vec<(Time, f64)>,
}

impl Plot {
    /// Its own series, and then those beside it.
    pub(crate) fn curves(&self) -> impl Iterator<Item = &Series> {
        [&self.series].into_iter().chain(&self.beside)
    }

    /// The lowest and the highest that must fit, which are never the same.
    pub(crate) fn range(&self) -> (f64, f64) {
        let points = self.curves().flat_map(|series| &series.points);
        let heights = points.map(|(_, value)| *value).chain(self.lines.iter().map(|(_, level)| *level));
        let (low, high) = heights.fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)));
        (low, if high > low { high } else { low + 1.0 })
    }
}

impl Series {
    /// As marks up to `end`: the stretches in which a flag is up, or the instants at which a number changes.
    pub(crate) fn spans(&self, end: Time) -> impl Iterator<Item = (Time, Time)> {
        let ends = self.points.iter().skip(1).map(|(at, _)| *at).chain([end]);
        self.points.iter().zip(ends).enumerate().filter_map(|(number, ((at, value), until))| {
            if self.is_flag { (*value > 0.0).then_some((*at, until)) } else { (number > 0).then_some((*at, *at)) }
        })
    }
}

/// From sending to receiving, between two kinds of device.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct Latency {
    pub(crate) from: SmolStr,
    pub(crate) to: SmolStr,
    #[serde(rename = "messages")]
    pub(crate) count: u64,
    #[serde(rename = "p50_seconds")]
    pub(crate) p50: Duration,
    #[serde(rename = "p90_seconds")]
    pub(crate) p90: Duration,
    #[serde(rename = "p99_seconds")]
    pub(crate) p99: Duration,
    #[serde(rename = "max_seconds")]
    pub(crate) max: Duration,
}

/// A kind of judge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Judge {
    Acceptance,
    Monitor,
    Contract,
}

impl Judge {
    pub(crate) const ALL: [Self; 3] = [Self::Acceptance, Self::Monitor, Self::Contract];

    pub(crate) fn word(self) -> &'static str {
        ["acceptance", "monitor", "contract"][self as usize]
    }

    /// As a scenario and the JSON name the kind.
    pub(crate) fn key(self) -> &'static str {
        ["acceptance", "monitors", "contracts"][self as usize]
    }

    /// Its title in a report, and what it can see.
    pub(crate) fn heading(self) -> (&'static str, &'static str) {
        match self {
            Self::Acceptance => ("Acceptance", "what a person sees"),
            Self::Monitor => ("Monitors", "what crosses the wire"),
            Self::Contract => ("Contracts", "what a device holds"),
        }
    }

    /// Those that a report on `runs` sets side by side. Contracts appear only where there are some.
    pub(crate) fn shown_for<'r>(runs: impl IntoIterator<Item = &'r Outcome>) -> &'static [Self] {
        &Self::ALL[..2 + usize::from(runs.into_iter().any(|run| !run.contracts.is_empty()))]
    }

    pub(crate) fn plural(self) -> &'static str {
        ["acceptance tests", "monitors", "contracts"][self as usize]
    }
}

impl Outcome {
    /// For a list in which its scenario has other seeds too.
    pub(crate) fn named_with_seed(&self) -> Self {
        let name = |name: &String| format!("{name}, seed {}", self.seed);
        Self { scenario: name(&self.scenario), case: self.case.as_ref().map(name), ..self.clone() }
    }

    /// A crash is the likeliest cause of each failure that follows it.
    pub(crate) fn set_services(&mut self, services: Vec<ServiceReport>) {
        let crashes = services.iter().filter_map(|service| Some((service.crash.as_ref()?.0, service)));
        if let Some((at, service)) = crashes.min_by_key(|(at, _)| *at) {
            let all = [&mut self.acceptance, &mut self.monitors, &mut self.contracts].into_iter().flatten();
            for failure in all.filter(|judgement| judgement.verdict == Verdict::Fail && judgement.at >= Some(at)) {
                failure.cause = service.complaint().map(|complaint| format!("{} {complaint}", service.name));
            }
        }
        self.services = services;
    }

    /// In words, the crash of the first service that had one.
    pub(crate) fn crash(&self) -> Option<String> {
        self.services.iter().find_map(|service| Some(format!("{} {}", service.name, service.complaint()?)))
    }

    pub(crate) fn judged_by(&self, judge: Judge) -> &[Judgement] {
        [&self.acceptance, &self.monitors, &self.contracts][judge as usize]
    }

    pub(crate) fn judgements(&self) -> impl Iterator<Item = (Judge, &Judgement)> {
        Judge::ALL.into_iter().flat_map(|judge| self.judged_by(judge).iter().map(move |judgement| (judge, judgement)))
    }

    pub(crate) fn verdict(&self) -> Verdict {
        let crashes = self.services.iter().filter_map(|service| service.crash.as_ref().map(|_| Verdict::Fail));
        Verdict::of_all(self.judgements().map(|(_, judgement)| judgement.verdict).chain(crashes))
    }

    pub(crate) fn verdict_of(&self, judge: Judge) -> Verdict {
        Verdict::of_all(self.judged_by(judge).iter().map(|judgement| judgement.verdict))
    }

    /// The kind of judge that alone has seen a failure, if the scenario has other kinds too.
    pub(crate) fn only_failing_judge(&self) -> Option<Judge> {
        let present = Judge::ALL.into_iter().filter(|judge| !self.judged_by(*judge).is_empty());
        let (failing, others): (Vec<_>, Vec<_>) = present.partition(|judge| self.verdict_of(*judge) == Verdict::Fail);
        (failing.len() == 1 && !others.is_empty()).then(|| failing[0])
    }
}

/// The runs of one command.
pub(crate) struct Results {
    pub(crate) runs: Vec<Outcome>,
    pub(crate) warnings: Vec<Diagnostic>,
    /// Whether a warning is a failure.
    pub(crate) strict: bool,
    /// Such as `2/3`, if the runs are a part of their campaign.
    pub(crate) shard: Option<String>,
}

/// One scenario's runs, on however many seeds. There is at least one.
pub(crate) struct Seeds<'r>(pub(crate) Vec<&'r Outcome>);

impl<'r> Seeds<'r> {
    pub(crate) fn with(&self, verdict: Verdict) -> impl Iterator<Item = &'r Outcome> {
        self.0.iter().copied().filter(move |run| run.verdict() == verdict)
    }

    pub(crate) fn pass_rate(&self) -> f64 {
        self.with(Verdict::Pass).count() as f64 / self.0.len() as f64
    }

    pub(crate) fn verdict(&self) -> Verdict {
        Verdict::of_all(self.0.iter().map(|run| run.verdict()))
    }
}

impl Results {
    pub(crate) fn by_scenario(&self) -> Vec<Seeds<'_>> {
        let mut scenarios: IndexMap<_, Vec<&Outcome>> = IndexMap::new();
        for run in &self.runs {
            scenarios.entry((&run.file, &run.scenario, &run.case)).or_default().push(run);
        }
        scenarios.into_values().map(Seeds).collect()
    }

    /// Whether no judge passed or failed in any run.
    pub(crate) fn has_judged_nothing(&self) -> bool {
        self.runs.iter().all(|run| run.verdict() == Verdict::Inconclusive)
    }

    pub(crate) fn has_many_seeds(&self) -> bool {
        self.runs.iter().any(|run| run.seed != self.runs[0].seed)
    }

    pub(crate) fn new(runs: Vec<Outcome>, strict: bool) -> Self {
        let mut warnings: Vec<Diagnostic> = runs.iter().flat_map(|run| run.warnings.clone()).collect();
        let judgements: Vec<_> = runs.iter().filter(|run| run.complete).flat_map(Outcome::judgements).collect();
        let (open, decided): (Vec<_>, Vec<_>) =
            judgements.into_iter().partition(|(_, judgement)| judgement.verdict == Verdict::Inconclusive);
        let decided: FxHashSet<_> = decided.iter().map(|(judge, judgement)| (judge.key(), &judgement.name)).collect();
        for (judge, Judgement { name, reason, .. }) in open {
            if !decided.contains(&(judge.key(), name)) {
                let noun = if judge == Judge::Acceptance { "test" } else { judge.word() };
                warnings.push(Diagnostic::new(format!("the {noun} `{name}` was inconclusive: {reason}")));
            }
        }
        let faults = runs.iter().filter(|run| run.complete).flat_map(|run| &run.faults);
        let fired: FxHashSet<_> = faults.clone().filter(|(_, hits)| *hits > 0).map(|(fault, _)| fault).collect();
        for (fault, _) in faults.filter(|(fault, _)| !fired.contains(fault)) {
            warnings.push(Diagnostic::new(format!("the fault `{fault}` never fired")).help("nothing matched it"));
        }
        let mut unjudged: Vec<&str> =
            runs.iter().filter(|run| run.judgements().next().is_none()).map(|run| run.file.as_str()).collect();
        unjudged.dedup();
        if !unjudged.is_empty() {
            let warning = Diagnostic::new(format!("nothing judges {}", unjudged.join(", ")));
            warnings.push(warning.help("add `acceptance:` or `monitors:`"));
        }
        let mut told = FxHashSet::default();
        warnings.retain(|warning| told.insert(warning.to_string()));
        Self { runs, warnings, strict, shard: None }
    }

    pub(crate) fn verdict(&self) -> Verdict {
        let warned = (self.strict && !self.warnings.is_empty()).then_some(Verdict::Fail);
        Verdict::of_all(self.runs.iter().map(Outcome::verdict).chain(warned))
    }
}
