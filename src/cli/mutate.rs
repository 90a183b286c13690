//! `mqrig mutate`.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use clap::ValueEnum;
use indicatif::ProgressBar;

use super::flags::{Reporting, RunFlags, SolverFlags, SpeedFlag};
use super::interrupt::Interrupt;
use super::scoring::Scoring;
use super::{Ending, console};
use crate::campaign::study::{self, Code, CodeChoice, Study, StudyFile};
use crate::campaign::{Shard, solve};
use crate::dashboard::Matrix;
use crate::data::Output;
use crate::judge::mutation::{Findings, Status};
use crate::judge::{Results, Verdict};
use crate::lang::{Diagnostic, MutationOperator, Result, counted, suggest};
use crate::report;

const SAVE_EVERY: Duration = Duration::from_secs(5);
const FRAME: Duration = Duration::from_millis(50);

/// Seed faults in the devices and the network, or in a service's code, and show which judges catch each
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  mqrig mutate demo --watch\n  \
    mqrig mutate demo --code demo/controller.py\n  \
    mqrig mutate demo --mutant ID --mark 'it is never read before it is set'")]
#[command(group(clap::ArgGroup::new("source").multiple(true).conflicts_with("solve")))]
pub(super) struct Options {
    /// Scenario files, or folders that hold them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Mutate this Python, JavaScript or Node-RED file of a service, and not the devices; it can be given again
    #[arg(long, value_name = "FILE", group = "source")]
    code: Vec<PathBuf>,
    /// Take each `.patch` or `.diff` in this folder as a mutant of a service, in any language
    #[arg(long, value_name = "FOLDER", group = "source")]
    patches: Option<PathBuf>,
    /// Run this in the copy of the service's folder, once each mutant is in it
    #[arg(long, value_name = "COMMAND", requires = "source")]
    build: Option<String>,
    /// Try mutated code in every scenario, even after a kill
    #[arg(long)]
    full: bool,
    /// Use only these operators [default: the study file's, or all]
    #[arg(long, value_enum, value_name = "O,...", value_delimiter = ',')]
    operators: Vec<MutationOperator>,
    /// Mutate only these devices or services, or `network`
    #[arg(long = "target", value_name = "NAME,...", value_delimiter = ',')]
    targets: Vec<String>,
    /// Try only these mutants, and tell what becomes of each
    #[arg(long = "mutant", value_name = "ID,...", value_delimiter = ',')]
    ids: Vec<String>,
    /// List the mutants, and try none
    #[arg(long, conflicts_with_all = ["mark", "save", "watch", "html", "stryker", "compare", "min_score"])]
    list: bool,
    /// Record in the study file that the --mutant is equivalent, for this reason
    #[arg(long, value_name = "REASON", requires = "ids", conflicts_with = "shard")]
    mark: Option<String>,
    /// Prove each device mutant that survives equivalent, or write a scenario that kills it
    #[arg(long, conflicts_with_all = ["list", "mark"])]
    solve: bool,
    /// The folder for those scenarios [default: `solved`, beside the study file]
    #[arg(long, value_name = "FOLDER", requires = "solve")]
    out: Option<PathBuf>,
    #[command(flatten)]
    solving: SolverFlags,
    /// The file of choices and marks [default: mutation/study.yaml beside the scenarios]
    #[arg(long = "study", value_name = "FILE")]
    study_file: Option<PathBuf>,
    /// Keep the results, as they come, under this name beside the study file
    #[arg(long, value_name = "NAME|FILE")]
    save: Option<String>,
    /// Go on from what an interrupted --save has kept
    #[arg(long, requires = "save")]
    resume: bool,
    /// Try only the Kth of N parts; `mqrig report` merges them
    #[arg(long, value_name = "K/N")]
    shard: Option<Shard>,
    /// How many mutants to try at once [default: one for each core, and more on the wall's clock]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    #[command(flatten)]
    pace: SpeedFlag,
    /// Show the matrix of mutants and scenarios as it fills in
    #[arg(long, conflicts_with = "json")]
    watch: bool,
    /// Also write the results as one self-contained page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    scoring: Scoring,
    #[command(flatten)]
    running: RunFlags,
    #[command(flatten)]
    reporting: Reporting,
}

pub(super) fn run(options: Options) -> Result<Ending> {
    let study_path = options.study_file.clone().unwrap_or_else(|| StudyFile::beside(&options.paths[0]));
    if options.study_file.is_some() && options.mark.is_none() && !study_path.exists() {
        return Err(Diagnostic::new(format!("there is no study file `{}`", study_path.display())));
    }
    let study_file = StudyFile::open(&study_path)?;
    let is_whole = options.paths.iter().all(|path| path.is_dir()) || options.study_file.is_some();
    let more = study_file.more_scenarios().filter(|path| is_whole && !options.paths.contains(path));
    let mut scenarios = options.running.load(&options.paths.iter().cloned().chain(more).collect::<Vec<_>>())?;
    let mut warnings = study::disable(&mut scenarios, &study_file.disabled.0);
    if scenarios.iter().all(|scenario| scenario.judge_names().next().is_none()) {
        return Err(Diagnostic::new("there is no judge to catch a mutant")
            .help("add `acceptance:` or `monitors:`, or enable one"));
    }
    let campaign = options.running.campaign(scenarios)?.at_speed(options.pace.speed)?;
    if campaign.trace.is_some() && options.ids.len() != 1 {
        return Err(Diagnostic::new("`--trace` can follow only one mutant").help("name it with `--mutant`"));
    }
    let [saved, earlier] = [&options.save, &options.scoring.compare]
        .map(|name| name.as_ref().map(|name| StudyFile::results(&study_path, name)));
    let choice =
        CodeChoice { files: &options.code, patches: options.patches.as_deref(), build: options.build.as_deref() };
    let code = Code::open(&choice, &campaign.scenarios)?;
    let sources = code.iter().flat_map(Code::paths);
    let mut taken: Vec<&Path> = campaign.inputs().chain(sources).chain([study_path.as_path()]).collect();
    if let Some(saved) = &saved {
        Output::create(saved, taken.clone())?;
        taken.push(saved);
    }
    let reports = options.scoring.open(options.html.as_deref(), earlier, &taken)?;

    let interrupt = Interrupt::catch(campaign.stop.clone())?;
    let (jobs, of_code) = (options.jobs.map(usize::from), code.as_ref().map(|code| code.warnings.clone()));
    let mut study = match code {
        Some(code) => Study::plan_code(&campaign, code, jobs)?,
        None => Study::plan(&campaign, jobs)?,
    };
    study.is_full |= options.full;
    if study.baselines.iter().any(|run| run.verdict() == Verdict::Fail || !run.complete) {
        let results = Results::new(study.baselines, false);
        options.reporting.print(|| report::json::results(&results), || report::plain::results(&results))?;
        console::note("no mutant was tried: the scenarios must first pass as they are");
        return Ok(interrupt.or(Ending::Failed));
    }
    warnings.extend(study.stale_marks(&study_file));
    // A study file serves a whole folder, so for one file of it some entries have nothing to name.
    if !is_whole {
        warnings.clear();
    }
    warnings.extend(of_code.into_iter().flatten());
    options.select(&mut study, &study_file)?;
    let folder = options.out.clone().unwrap_or_else(|| study_path.with_file_name("solved"));
    study.solving = options.solve.then_some(solve::SolveSettings { folder, budget: options.solving.budget });
    let shard = options.shard.unwrap_or(Shard::WHOLE);
    if options.list {
        let mutants: Vec<_> =
            (0..study.candidates.len()).filter(|at| shard.takes(*at)).map(|at| study.describe(at)).collect();
        let json = || serde_json::json!({"executions": 0, "mutants": mutants});
        options.reporting.print(json, || report::mutation::list(&mutants))?;
        return Ok(Ending::NothingFailed);
    }
    study.check_code()?;
    let mut findings = study.findings(shard);
    if let Some(saved) = saved.as_ref().filter(|saved| options.resume && saved.exists()) {
        resume(&mut findings, saved)?;
    }
    options.try_mutants(&study, &mut findings, &study_file, saved.as_deref())?;
    let study_file = match &options.mark {
        Some(reason) => mark(&findings, &study_path, reason)?,
        None => study_file,
    };
    warnings.extend(study_file.apply_marks(&mut findings));
    save(&findings, saved.as_deref())?;
    Ok(interrupt.or(reports.write(&findings, !options.ids.is_empty(), &warnings, &options.reporting)?))
}

impl Options {
    fn select(&self, study: &mut Study, study_file: &StudyFile) -> Result<()> {
        let names = || MutationOperator::value_variants().iter().map(|operator| operator.name());
        let chosen = study_file.operators.0.iter().map(|name| {
            let unknown = |_| {
                name.place.error(format!("there is no operator `{}`", name.value)).maybe_help(suggest(name, names()))
            };
            MutationOperator::from_str(name, false).map_err(unknown)
        });
        let chosen = chosen.collect::<Result<Vec<_>>>()?;
        let operators = if self.operators.is_empty() && self.ids.is_empty() { &chosen } else { &self.operators };
        let targets: indexmap::IndexSet<&String> = study.candidates.iter().map(|candidate| &candidate.target).collect();
        if let Some(unknown) = self.targets.iter().find(|target| !targets.contains(target)) {
            let error = Diagnostic::new(format!("there is no mutant of `{unknown}`"));
            return Err(error.maybe_help(suggest(unknown, targets)));
        }
        if let Some(unknown) = self.ids.iter().find(|id| study.candidates.iter().all(|candidate| candidate.id != **id))
        {
            return Err(Diagnostic::new(format!("there is no mutant `{unknown}`")).help("`--list` shows them all"));
        }
        study.candidates.retain(|candidate| {
            (operators.is_empty() || operators.contains(&candidate.operator))
                && (self.targets.is_empty() || self.targets.contains(&candidate.target))
                && (self.ids.is_empty() || self.ids.contains(&candidate.id))
        });
        if study.candidates.is_empty() {
            return Err(Diagnostic::new("there is no such mutant to try").help("choose more operators or targets"));
        }
        Ok(())
    }

    /// Tries the mutants that `findings` lacks, on other threads, while this one shows and saves them.
    fn try_mutants(
        &self,
        study: &Study,
        findings: &mut Findings,
        study_file: &StudyFile,
        saved: Option<&Path>,
    ) -> Result<()> {
        let shard = self.shard.unwrap_or(Shard::WHOLE);
        let is_done = |number: &usize| findings.mutants.binary_search_by_key(number, |mutant| mutant.number).is_ok();
        let numbers: Vec<usize> =
            (0..findings.planned).filter(|number| shard.takes(*number) && !is_done(number)).collect();
        let total = numbers.len() + findings.mutants.len();
        let (stop, jobs, (sender, records)) = (&*study.campaign.stop, self.jobs.map(usize::from), mpsc::channel());
        let mut matrix = if self.watch && console::has_screen() { Some(Matrix::open(total)?) } else { None };
        let bar = if matrix.is_none() { console::progress_bar(total as u64, "mutants") } else { ProgressBar::hidden() };
        if matrix.is_none() {
            console::note_now_and_then(&bar);
        }
        let mut follow = |findings: &mut Findings| {
            let (mut last_saved, mut last_shown) = (Instant::now(), Instant::now());
            loop {
                match records.recv_timeout(FRAME) {
                    Ok(record) => findings.add(record),
                    Err(mpsc::RecvTimeoutError::Timeout) => {}
                    Err(mpsc::RecvTimeoutError::Disconnected) => return Ok(()),
                }
                if last_shown.elapsed() >= FRAME {
                    last_shown = Instant::now();
                    study_file.apply_marks(findings);
                    if let Some(matrix) = &mut matrix {
                        matrix.show(findings, stop)?;
                    }
                    bar.set_position(findings.mutants.len() as u64);
                }
                if last_saved.elapsed() > SAVE_EVERY {
                    save(findings, saved)?;
                    last_saved = Instant::now();
                }
            }
        };
        let ended = std::thread::scope(|scope| {
            let worker = scope.spawn(move || study.run(&numbers, jobs, |record| _ = sender.send(record)));
            let followed = follow(findings);
            if followed.is_err() {
                stop.store(true, Ordering::Relaxed);
            }
            followed.and(worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        });
        study_file.apply_marks(findings);
        save(findings, saved)?;
        ended?;
        if let Some(matrix) = matrix {
            matrix.wait_for_quit(findings, stop)?;
        }
        Ok(())
    }
}

fn save(findings: &Findings, path: Option<&Path>) -> Result<()> {
    let Some(path) = path else { return Ok(()) };
    Output::create(path, [])?.put(format!("{:#}\n", report::mutation::json::findings(findings, None)).as_bytes())
}

fn resume(findings: &mut Findings, path: &Path) -> Result<()> {
    let earlier = report::saved::read_study(path)?;
    if (&earlier.fingerprint, &earlier.shard, earlier.planned)
        != (&findings.fingerprint, &findings.shard, findings.planned)
    {
        let error = Diagnostic::new("this study was made from other files or flags, so it cannot be resumed");
        return Err(error.in_file(path.display()).help("leave out `--resume` to start again"));
    }
    console::note(format_args!("resuming after {}", counted(earlier.mutants.len(), "mutant")));
    findings.absorb(earlier);
    Ok(())
}

fn mark(findings: &Findings, study_path: &Path, reason: &str) -> Result<StudyFile> {
    if reason.trim().is_empty() {
        return Err(Diagnostic::new("a mark needs a reason").help("say why no test can tell the difference"));
    }
    if let Some(mutant) = findings.mutants.iter().find(|mutant| mutant.status != Status::Survived) {
        let message = format!("`{}` is {}, and only a survivor can be marked", mutant.id, mutant.fate());
        return Err(Diagnostic::new(message));
    }
    let mutants: Vec<_> =
        findings.mutants.iter().map(|mutant| (mutant.id.as_str(), mutant.description.as_str())).collect();
    StudyFile::mark(study_path, &mutants, reason)?;
    StudyFile::open(study_path)
}
