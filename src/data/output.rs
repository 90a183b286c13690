//! Files that the rig writes: each appears whole or not at all, and never in place of an input.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use crate::lang::{Diagnostic, Result};

/// A file that is being written. It takes its place only when finished.
pub(crate) struct Output {
    path: PathBuf,
    writer: BufWriter<File>,
    /// The file being written beside `path`. A pipe or a device is written directly.
    draft: Option<TempPath>,
    keeps_a_part: bool,
}

impl Output {
    pub(crate) fn create<'a>(path: &Path, inputs: impl IntoIterator<Item = &'a Path>) -> Result<Self> {
        let real = fs::canonicalize(path).ok();
        if real.is_some() && inputs.into_iter().any(|input| fs::canonicalize(input).ok() == real) {
            let message = format!("`{}` is one of this command's inputs", path.display());
            return Err(Diagnostic::new(message).help("write to another file"));
        }
        Self::open(real.unwrap_or_else(|| path.to_owned())).map_err(|error| cannot_write(path, &error))
    }

    /// For those of `wanted` that have a path. None may be one of `taken`, or named twice.
    pub(crate) fn create_each<T, const N: usize>(
        wanted: [(Option<&Path>, T); N],
        taken: &[&Path],
    ) -> Result<Vec<(Self, T)>> {
        let mut outputs: Vec<(Self, T)> = Vec::new();
        for (path, with) in wanted.into_iter().filter_map(|(path, with)| Some((path?, with))) {
            let output = Self::create(path, taken.iter().copied())?;
            let mut others = outputs.iter().map(|(other, _)| other.path.as_path()).chain(taken.iter().copied());
            if output.draft.is_some() && others.any(|other| resolved(other) == resolved(path)) {
                return Err(Diagnostic::new(format!("`{}` is named for two things", path.display()))
                    .help("write to another file"));
            }
            outputs.push((output, with));
        }
        Ok(outputs)
    }

    /// Writes all that the file is to hold, and finishes it.
    pub(crate) fn put(mut self, bytes: &[u8]) -> Result<()> {
        self.write_all(bytes).map_err(|error| self.failed(&error))?;
        self.finish()
    }

    fn open(path: PathBuf) -> io::Result<Self> {
        if fs::metadata(&path).is_ok_and(|found| !found.is_file()) {
            let writer = BufWriter::new(File::options().write(true).open(&path)?);
            return Ok(Self { path, writer, draft: None, keeps_a_part: false });
        }
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        fs::create_dir_all(folder)?;
        // Opened by us, so that the file gets the user's usual permissions and not a temporary file's.
        let draft = tempfile::Builder::new().prefix(".mqrig-").make_in(folder, |draft| File::create_new(draft))?;
        let (file, draft) = draft.into_parts();
        Ok(Self { path, writer: BufWriter::with_capacity(1 << 16, file), draft: Some(draft), keeps_a_part: false })
    }

    /// For the record of what cannot be run again, of which even a part is worth having.
    pub(crate) fn keeping_a_part(self) -> Self {
        Self { keeps_a_part: true, ..self }
    }

    /// Explains an error that came from writing to this file, and gives the file up. A part that is to be kept goes
    /// in the file's place if that is free, and otherwise stays beside it.
    pub(crate) fn failed(&mut self, error: &io::Error) -> Diagnostic {
        let failure = cannot_write(&self.path, error);
        let Some(draft) = self.draft.take() else { return failure };
        if !self.keeps_a_part {
            return failure;
        }
        let kept = match draft.persist_noclobber(&self.path) {
            Ok(()) => Ok(self.path.clone()),
            Err(refusal) => refusal.path.keep(),
        };
        failure.maybe_help(kept.ok().map(|path| format!("what was written so far is in `{}`", path.display())))
    }

    /// Puts the file in its place. Dropping an `Output` instead leaves what was there before.
    pub(crate) fn finish(mut self) -> Result<()> {
        self.persist().map_err(|error| self.failed(&error))
    }

    fn persist(&mut self) -> io::Result<()> {
        self.writer.flush()?;
        if self.draft.is_some() {
            self.writer.get_ref().sync_all()?;
        }
        // Taken only now, so that `failed` still has it if syncing fails.
        if let Some(draft) = self.draft.take() {
            draft.persist(&self.path).map_err(|failure| failure.error)?;
        }
        Ok(())
    }
}

/// The same for every spelling of a path, whether or not its file is there yet.
fn resolved(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let real = path.parent().and_then(|folder| fs::canonicalize(folder).ok()).zip(path.file_name());
    real.map(|(folder, name)| folder.join(name)).unwrap_or_else(|| path.clone())
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}

pub(crate) fn cannot_write(path: &Path, error: &io::Error) -> Diagnostic {
    Diagnostic::rig(format!("cannot write `{}`: {error}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unfinished_output_leaves_the_old_file_and_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out.txt");
        fs::write(&path, "old").unwrap();
        let mut output = Output::create(&path, []).unwrap();
        output.write_all(b"new").unwrap();
        drop(output);
        assert_eq!(fs::read_to_string(&path).unwrap(), "old");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }

    #[test]
    fn an_input_is_not_overwritten_under_another_spelling() {
        let folder = tempfile::tempdir().unwrap();
        let input = folder.path().join("log.csv");
        fs::write(&input, "data").unwrap();
        let refusal = Output::create(&folder.path().join("./log.csv"), [input.as_path()]).err().unwrap();
        assert!(refusal.message().contains("inputs"));
    }
}
