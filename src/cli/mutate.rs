//! `mqrig mutate`.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use clap::ValueEnum;

use super::flags::{Reporting, Running, Solving};
use super::interrupt::Interrupt;
use super::scoring::Scoring;
use super::{Ending, console, progress};
use crate::campaign::study::{Study, StudyFile};
use crate::campaign::{Shard, solve, study};
use crate::dashboard::Matrix;
use crate::data::output::Output;
use crate::device::mutate::Operator;
use crate::judge::Verdict;
use crate::judge::mutation::{Findings, Status};
use crate::judge::outcome::Results;
use crate::lang::{Diagnostic, Result, counted, suggest};
use crate::live::Speed;
use crate::report;

const SAVE_EVERY: Duration = Duration::from_secs(5);
const FRAME: Duration = Duration::from_millis(50);

/// Seed faults in the devices and the network, and show which judges catch each
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  mqrig mutate demo --watch\n  \
    mqrig mutate demo --mutant ID --mark 'it is never read before it is set'")]
pub(super) struct Options {
    /// Scenario files, or folders that hold them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Use only these operators [default: the study file's, or all]
    #[arg(long, value_enum, value_name = "O,...", value_delimiter = ',')]
    operators: Vec<Operator>,
    /// Mutate only these devices, or `network`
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
    solving: Solving,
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
    /// How many mutants to try at once [default: one for each core, or 1 where there are services]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Simulated seconds for each real one [default: `max`, or 1 where there are services]
    #[arg(long, value_name = "N|max")]
    speed: Option<Speed>,
    /// Show the matrix of mutants and scenarios as it fills in
    #[arg(long, conflicts_with = "json")]
    watch: bool,
    /// Also write the results as one self-contained page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    scoring: Scoring,
    #[command(flatten)]
    running: Running,
    #[command(flatten)]
    reporting: Reporting,
}

pub(super) fn run(options: Options) -> Result<Ending> {
    let book = options.study_file.clone().unwrap_or_else(|| StudyFile::beside(&options.paths[0]));
    if options.study_file.is_some() && options.mark.is_none() && !book.exists() {
        return Err(Diagnostic::new(format!("there is no study file `{}`", book.display())));
    }
    let (study_file, mut warnings) = (StudyFile::open(&book)?, Vec::new());
    // A study file serves a whole folder, so for one file of it some entries have nothing to name.
    let is_whole = options.paths.iter().all(|path| path.is_dir()) || options.study_file.is_some();
    let more = study_file.more_scenarios().filter(|path| is_whole && !options.paths.contains(path));
    let mut scenarios = options.running.load(&options.paths.iter().cloned().chain(more).collect::<Vec<_>>())?;
    study::disable(&mut scenarios, &study_file.disabled.0, &mut |unknown| warnings.extend(is_whole.then_some(unknown)));
    if scenarios.iter().all(|scenario| scenario.judge_names().next().is_none()) {
        return Err(Diagnostic::new("there is no judge to catch a mutant")
            .help("add `acceptance:` or `monitors:`, or enable one"));
    }
    let campaign = options.running.clone().campaign(scenarios)?.at_speed(options.speed)?;
    if campaign.trace.is_some() && options.ids.len() != 1 {
        return Err(Diagnostic::new("`--trace` can follow only one mutant").help("name it with `--mutant`"));
    }
    let [saved, earlier] =
        [&options.save, &options.scoring.compare].map(|name| name.as_ref().map(|name| StudyFile::results(&book, name)));
    let mut taken: Vec<&Path> = campaign.inputs().chain([book.as_path()]).collect();
    saved.iter().try_for_each(|saved| Output::create(saved, taken.clone()).map(drop))?;
    taken.extend(saved.as_deref());
    let board = options.scoring.open(options.html.as_deref(), earlier, &taken)?;

    let interrupt = Interrupt::catch()?;
    let mut study = Study::plan(&campaign, options.jobs.map(usize::from), interrupt.flag())?;
    if study.baselines.iter().any(|run| run.verdict() == Verdict::Fail || !run.complete) {
        let results = Results::new(study.baselines, false);
        match options.reporting.json {
            true => console::print_json(&report::json::results(&results))?,
            false => console::print(report::plain::results(&results))?,
        }
        console::note("no mutant was tried: the scenarios must first pass as they are");
        return Ok(interrupt.or(Ending::Failed));
    }
    for (id, _) in study_file
        .marks
        .0
        .iter()
        .filter(|(id, _)| is_whole && study.candidates.iter().all(|known| known.id != id.value))
    {
        warnings.push(
            id.place.error("there is no longer such a mutant").help("what it changes has been edited; remove the mark"),
        );
    }
    options.select(&mut study, &study_file)?;
    let folder = options.out.clone().unwrap_or_else(|| book.with_file_name("solved"));
    study.solving = options.solve.then_some(solve::Solving { folder, budget: options.solving.budget });
    let shard = options.shard.unwrap_or(Shard::WHOLE);
    if options.list {
        let mutants: Vec<_> =
            (0..study.candidates.len()).filter(|at| shard.takes(*at)).map(|at| study.describe(at)).collect();
        return match options.reporting.json {
            true => console::print_json(&serde_json::json!({"executions": 0, "mutants": mutants})),
            false => console::print(report::mutation::list(&mutants)),
        }
        .map(|()| Ending::NothingFailed);
    }
    let mut findings = study.findings(shard);
    if let Some(saved) = saved.as_ref().filter(|saved| options.resume && saved.exists()) {
        resume(&mut findings, saved)?;
    }
    options.carry_out(&study, &mut findings, &study_file, saved.as_deref(), &interrupt)?;
    let study_file = match &options.mark {
        Some(reason) => mark(&findings, &book, reason)?,
        None => study_file,
    };
    warnings.extend(study_file.apply_marks(&mut findings));
    saved.iter().try_for_each(|saved| save(&findings, saved))?;
    board.write(&findings, !options.ids.is_empty(), &warnings, &options.reporting).map(|ending| interrupt.or(ending))
}

impl Options {
    fn select(&self, study: &mut Study, study_file: &StudyFile) -> Result<()> {
        let names = || Operator::value_variants().iter().map(|operator| operator.name());
        let chosen = study_file.operators.0.iter().map(|name| {
            let unknown = |_| {
                name.place.error(format!("there is no operator `{}`", name.value)).maybe_help(suggest(name, names()))
            };
            Operator::from_str(name, false).map_err(unknown)
        });
        let chosen = chosen.collect::<Result<Vec<_>>>()?;
        let operators = if self.operators.is_empty() && self.ids.is_empty() { &chosen } else { &self.operators };
        let targets: indexmap::IndexSet<&String> = study.candidates.iter().map(|candidate| &candidate.target).collect();
        if let Some(unknown) = self.targets.iter().find(|target| !targets.contains(target)) {
            return Err(
                Diagnostic::new(format!("there is no mutant of `{unknown}`")).maybe_help(suggest(unknown, targets))
            );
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
        match study.candidates.is_empty() {
            true => Err(Diagnostic::new("there is no such mutant to try").help("choose more operators or targets")),
            false => Ok(()),
        }
    }

    /// Tries the mutants that `findings` lacks, on other threads, while this one shows and saves them.
    fn carry_out(
        &self,
        study: &Study,
        findings: &mut Findings,
        study_file: &StudyFile,
        saved: Option<&Path>,
        interrupt: &Interrupt,
    ) -> Result<()> {
        let shard = self.shard.unwrap_or(Shard::WHOLE);
        let is_done = |number: &usize| findings.mutants.binary_search_by_key(number, |mutant| mutant.number).is_ok();
        let numbers: Vec<usize> =
            (0..findings.planned).filter(|number| shard.takes(*number) && !is_done(number)).collect();
        let total = numbers.len() + findings.mutants.len();
        let (stop, jobs, (sender, records)) = (interrupt.flag(), self.jobs.map(usize::from), mpsc::channel());
        let mut matrix = (self.watch && console::has_screen()).then(|| Matrix::open(total)).transpose()?;
        let bar = matrix.is_none().then(|| progress::bar(total as u64, "mutants"));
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
                    matrix.iter_mut().try_for_each(|matrix| matrix.show(findings, stop))?;
                    bar.iter().for_each(|bar| bar.set_position(findings.mutants.len() as u64));
                }
                if let Some(saved) = saved.filter(|_| last_saved.elapsed() > SAVE_EVERY) {
                    save(findings, saved)?;
                    last_saved = Instant::now();
                }
            }
        };
        let ended = std::thread::scope(|scope| {
            let worker = scope.spawn(move || study.run(&numbers, jobs, stop, |record| drop(sender.send(record))));
            let followed = follow(findings).inspect_err(|_| stop.store(true, Ordering::Relaxed));
            followed.and(worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        });
        study_file.apply_marks(findings);
        saved.iter().try_for_each(|saved| save(findings, saved))?;
        ended.and_then(|()| matrix.map_or(Ok(()), |matrix| matrix.linger(findings, stop)))
    }
}

fn save(findings: &Findings, path: &Path) -> Result<()> {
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

fn mark(findings: &Findings, book: &Path, reason: &str) -> Result<StudyFile> {
    if reason.trim().is_empty() {
        return Err(Diagnostic::new("a mark needs a reason").help("say why no test can tell the difference"));
    }
    if let Some(mutant) = findings.mutants.iter().find(|mutant| mutant.status != Status::Survived) {
        return Err(Diagnostic::new(format!(
            "`{}` is {}, and only a survivor can be marked",
            mutant.id,
            mutant.fate()
        )));
    }
    let mutants: Vec<_> =
        findings.mutants.iter().map(|mutant| (mutant.id.as_str(), mutant.description.as_str())).collect();
    StudyFile::mark(book, &mutants, reason)?;
    StudyFile::open(book)
}
