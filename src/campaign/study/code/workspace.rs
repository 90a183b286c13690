//! A copy of the user's project, in which mutants are planted. The user's own files are only ever read.
//!
//! The copy stands at the project's own path, under a scratch folder. All that is beside the folders on that path is
//! linked, so a program finds what lies outside its project just where it would.

use std::fs;
use std::io;
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::judge::{Question, Request};
use crate::lang::{Diagnostic, Result};
use crate::scenario::Scenario;

const MOST_FILES: usize = 100_000;
const MOST_BYTES: u64 = 1 << 30;

/// What to copy. Its paths are canonical.
pub(super) struct Project {
    /// None is in another.
    trees: Vec<PathBuf>,
    mutated: Vec<PathBuf>,
    /// Whether a build will write in it.
    is_built: bool,
}

/// One copy, which is removed when this is dropped.
pub(super) struct Workspace<'p> {
    project: &'p Project,
    scratch: tempfile::TempDir,
    files: usize,
    bytes: u64,
    /// The time that the file which was written last was given.
    written: SystemTime,
}

pub(super) fn canonical(path: &Path) -> Result<PathBuf> {
    let found = Path::new(".").join(path).canonicalize();
    found.map_err(|error| Diagnostic::new(format!("cannot read `{}`: {error}", path.display())))
}

#[cfg(unix)]
use std::os::unix::fs::symlink;

#[cfg(not(unix))]
fn symlink(_: impl AsRef<Path>, _: impl AsRef<Path>) -> io::Result<()> {
    Err(io::Error::other("the rig can start services only on Unix"))
}

/// With its time, by which a build tells what is up to date.
fn copy_file(from: &Path, to: &Path) -> io::Result<u64> {
    let bytes = fs::copy(from, to)?;
    fs::File::open(to)?.set_modified(fs::metadata(from)?.modified()?)?;
    Ok(bytes)
}

/// Whether npm has installed this folder. Those around it are copied, since they may hold links to the user's own.
fn is_package(folder: &Path) -> bool {
    let starts =
        |path: &Path, sign| path.file_name().is_some_and(|name| name.as_encoded_bytes().first() == Some(&sign));
    let holder = folder.parent().and_then(|parent| if starts(parent, b'@') { parent.parent() } else { Some(parent) });
    holder.is_some_and(|holder| holder.ends_with("node_modules")) && !starts(folder, b'@') && !folder.ends_with(".bin")
}

impl Project {
    /// Each of `files` comes with the folder that its service runs in.
    pub(super) fn of(files: &[(&Path, &Path)], is_built: bool) -> Self {
        let crowded = [std::env::home_dir(), Some(std::env::temp_dir())].map(|path| canonical(&path?).ok());
        let mut trees = Vec::new();
        for (file, folder) in files {
            let is_a_project = |shared: &&Path| !crowded.iter().flatten().any(|own| own.starts_with(shared));
            match folder.ancestors().find(|shared| file.starts_with(shared)).filter(is_a_project) {
                Some(shared) => trees.push(shared.to_owned()),
                None => trees.extend([file.parent().unwrap_or(folder).to_owned(), folder.to_path_buf()]),
            }
        }
        trees.sort();
        trees.dedup_by(|inner, outer| inner.starts_with(outer));
        Self { trees, mutated: files.iter().map(|(file, _)| file.to_path_buf()).collect(), is_built }
    }

    pub(super) fn copy(&self) -> Result<Workspace<'_>> {
        let failed = |error: io::Error| Diagnostic::rig(format!("cannot copy the service's files: {error}"));
        let scratch = tempfile::Builder::new().prefix("mqrig-mutant-").tempdir().map_err(failed)?;
        let mut workspace = Workspace { project: self, scratch, files: 0, bytes: 0, written: SystemTime::now() };
        workspace.mirror(Path::new("/")).map_err(failed)?;
        Ok(workspace)
    }
}

impl Workspace<'_> {
    /// Where a canonical path is in the copy.
    pub(super) fn path_of(&self, path: &Path) -> PathBuf {
        self.scratch
            .path()
            .join(PathBuf::from_iter(path.components().filter(|part| matches!(part, Component::Normal(_)))))
    }

    /// Makes a folder on the way to the trees.
    fn mirror(&mut self, folder: &Path) -> io::Result<()> {
        let trees = &self.project.trees;
        if trees.iter().any(|tree| tree == folder) {
            return self.copy_folder(folder, folder);
        }
        fs::create_dir_all(self.path_of(folder))?;
        let mut onward: Vec<&Path> =
            trees.iter().flat_map(|tree| tree.ancestors()).filter(|it| it.parent() == Some(folder)).collect();
        onward.dedup();
        // A folder may be open to pass through, and closed to list.
        for entry in fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()) {
            if !onward.contains(&entry.as_path()) {
                symlink(&entry, self.path_of(&entry))?;
            }
        }
        onward.into_iter().try_for_each(|next| self.mirror(next))
    }

    fn copy_folder(&mut self, folder: &Path, tree: &Path) -> io::Result<()> {
        let named = |path: &Path| {
            let name = path.display().to_string();
            move |error: io::Error| io::Error::other(format!("{name}: {error}"))
        };
        fs::create_dir_all(self.path_of(folder))?;
        for entry in fs::read_dir(folder).map_err(named(folder))? {
            let (path, kind) = entry.and_then(|entry| Ok((entry.path(), entry.file_type()?)))?;
            let copy = self.path_of(&path);
            let is_mutated = self.project.mutated.iter().any(|file| file.starts_with(&path));
            let is_scratch = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"mqrig-mutant-"));
            if kind.is_symlink() {
                let target = fs::read_link(&path)?;
                symlink(if target.starts_with(tree) { self.path_of(&target) } else { target }, copy)?;
            } else if kind.is_file() {
                (self.files, self.bytes) =
                    (self.files + 1, self.bytes + copy_file(&path, &copy).map_err(named(&path))?);
            } else if !kind.is_dir() || is_scratch || path.ends_with("__pycache__") || path.ends_with(".git") {
                continue;
            } else if is_mutated {
                self.copy_folder(&path, tree)?;
            } else if is_package(&path) || path.join("pyvenv.cfg").exists() {
                symlink(&path, copy)?;
            } else if !path.join("CACHEDIR.TAG").exists() {
                self.copy_folder(&path, tree)?;
            } else if !self.project.is_built {
                // Such as Cargo's `target`, which a build makes afresh.
                symlink(&path, copy)?;
            }
            if self.files > MOST_FILES || self.bytes > MOST_BYTES {
                let advice = "keep the service and its scenario in a smaller folder, or set the service's `folder:`";
                return Err(io::Error::other(format!(
                    "`{}` holds over {MOST_FILES} files or 1 GB; {advice}",
                    tree.display()
                )));
            }
        }
        Ok(())
    }

    /// `file` is one of those to be mutated.
    pub(super) fn write(&mut self, file: &Path, text: &str) -> Result<()> {
        let copy = self.path_of(file);
        // Later than all that is built from it, even for a tool that goes by whole seconds, as Python does.
        self.written = self.written.max(SystemTime::now()) + Duration::from_secs(1);
        // It may be read-only, or a program that others run.
        let written = fs::metadata(&copy).and_then(|old| {
            fs::remove_file(&copy)?;
            fs::write(&copy, text)?;
            fs::File::open(&copy)?.set_modified(self.written)?;
            fs::set_permissions(&copy, old.permissions())
        });
        written.map_err(|error| Diagnostic::rig(format!("cannot write `{}`: {error}", copy.display())))
    }

    /// The same scenario, with its services running in the copy. Its tests' commands are left where they are.
    pub(super) fn relocate(&self, scenario: &Scenario) -> Scenario {
        let mut moved = scenario.clone();
        for service in &mut moved.services {
            self.move_folder(&mut service.folder);
            for text in service.command.iter_mut().chain(service.env.iter_mut().map(|(_, value)| value)) {
                self.move_paths(text);
            }
            let questions = [&mut service.setup, &mut service.teardown].into_iter().flatten();
            for Question { request, .. } in questions.chain(&mut service.ready.questions) {
                if let Request::Run { words, folder, .. } = request {
                    self.move_folder(folder);
                    words.iter_mut().for_each(|word| self.move_paths(word));
                }
            }
        }
        moved
    }

    fn move_folder(&self, folder: &mut PathBuf) {
        if let Ok(real) = canonical(folder) {
            *folder = self.path_of(&real);
        }
    }

    /// Those that are written in full.
    fn move_paths(&self, text: &mut String) {
        for tree in self.project.trees.iter().map(|tree| tree.to_string_lossy()) {
            let starts = text.match_indices(&*tree).map(|(at, _)| at);
            let is_whole = |at: &usize| *at == 0 || text[..*at].ends_with([' ', '=', ':', '"', '\'']);
            for at in Vec::from_iter(starts.filter(is_whole)).into_iter().rev() {
                text.insert_str(at, &self.scratch.path().to_string_lossy());
            }
        }
    }
}
