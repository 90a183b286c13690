//! Plants a mutant in a copy of the service, builds that, and runs scenarios on it.

use std::time::Duration as Wall;

use super::workspace::Workspace;
use super::{Code, CodeMutant};
use crate::campaign::execute::Execution;
use crate::campaign::study::worker::RunCounts;
use crate::campaign::{Campaign, RunSpec};
use crate::engine::Observer;
use crate::judge::{Answer, Verdict};
use crate::lang::{Diagnostic, Result};
use crate::live::run_command;

/// It is no program in any language.
const NONSENSE: &str = ")( mqrig has put this here, to see whether this copy of the file is read\n";

/// One thread's copy of the code.
pub(in crate::campaign::study) struct CodeRunner<'c> {
    campaign: &'c Campaign,
    code: &'c Code,
    workspace: Workspace<'c>,
    /// The numbers of the files that are not as the user's are.
    changed: Vec<usize>,
    is_used: bool,
}

impl<'c> CodeRunner<'c> {
    pub(in crate::campaign::study) fn new(campaign: &'c Campaign, code: &'c Code) -> Result<Self> {
        Ok(Self { campaign, code, workspace: code.project.copy()?, changed: Vec::new(), is_used: false })
    }

    /// With none, the code is left as it is. The inner error is why it does not build.
    pub(in crate::campaign::study) fn plant(&mut self, mutant: Option<&CodeMutant>) -> Result<Result<()>> {
        let changes = mutant.iter().flat_map(|mutant| &mutant.0);
        self.write(changes.map(|(file, change)| (*file, change.applied_to(&self.code.files[*file].text))).collect())
    }

    fn write(&mut self, texts: Vec<(usize, String)>) -> Result<Result<()>> {
        // What one mutant has written must not reach the next. But a build is far quicker where it has been done before.
        if self.is_used && self.code.build.is_none() {
            *self = Self::new(self.campaign, self.code)?;
        }
        self.is_used = true;
        for file in self.changed.drain(..).map(|number| &self.code.files[number]) {
            self.workspace.write(&file.path, &file.text)?;
        }
        for (number, text) in texts {
            self.workspace.write(&self.code.files[number].path, &text)?;
            self.changed.push(number);
        }
        let Some(line) = &self.code.build else { return Ok(Ok(())) };
        let folder = self.workspace.path_of(&self.code.files[self.changed.first().copied().unwrap_or(0)].folder);
        Ok(match run_command(line, &folder, &self.campaign.stop)? {
            Answer::Ran { code: 0, .. } => Ok(()),
            Answer::Ran { code, output, errors } => {
                let lines: Vec<String> = output.lines().chain(errors.lines()).map(str::to_owned).collect();
                Err(Diagnostic::new(format!("it does not build: `{line}` gave exit code {code}"))
                    .quoting(&lines[lines.len().saturating_sub(15)..]))
            }
            other => Err(Diagnostic::new(format!("it does not build: {other}"))),
        })
    }

    /// Runs the `number`th scenario on the code as it is now, for at most `longest` on the rig's clock.
    pub(in crate::campaign::study) fn execute(
        &self,
        number: usize,
        longest: Option<Wall>,
        observer: &mut dyn Observer,
    ) -> Result<Execution> {
        let scenario = &self.workspace.relocate(&self.campaign.scenarios[number]);
        let longest = if self.campaign.is_on_wall(scenario) { None } else { longest };
        let spec = RunSpec {
            scenario,
            longest,
            gathers_evidence: self.changed.is_empty(),
            ..RunSpec::new(self.campaign, number, Vec::new())
        };
        Ok(match spec.execute(Some(observer))? {
            // It never gets ready, say.
            Execution::Aborted(error) if !self.changed.is_empty() => Execution::Crashed(error),
            execution => execution,
        })
    }

    /// Spoils each file in turn, and refuses one that no scenario notices, since all its mutants would survive.
    pub(in crate::campaign::study) fn check_files_are_used(&mut self, originals: &[RunCounts]) -> Result<()> {
        for (at, file) in self.code.files.iter().enumerate() {
            let is_built = self.write(vec![(at, NONSENSE.into())])?.is_ok();
            if is_built && self.passes_all(&file.scenarios, originals)? {
                let message = format!(
                    "every scenario passes even if the copy of this file that `{}` is given holds nonsense",
                    file.service
                );
                let help = "mutants run in a copy of the service's folder, so start the program from there and not from \
                    where it is installed; if it is compiled, give `--build`";
                return Err(Diagnostic::new(message).in_file(&file.name).help(help));
            }
        }
        Ok(())
    }

    fn passes_all(&self, scenarios: &[usize], originals: &[RunCounts]) -> Result<bool> {
        for &number in scenarios {
            match self.execute(number, Some(originals[number].longest()), &mut RunCounts::default())? {
                Execution::Judged(outcome) if outcome.complete && outcome.verdict() == Verdict::Pass => {}
                _ => return Ok(false),
            }
        }
        Ok(true)
    }
}
