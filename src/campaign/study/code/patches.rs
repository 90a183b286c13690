//! Mutants that a person has written, as a folder of patches.

use std::path::{Path, PathBuf};

use diffy::patch_set::{FileOperation, ParseOptions, PatchSet};

use super::read_source;
use crate::campaign::entries_of;
use crate::lang::{Diagnostic, Result};

/// A patch, as the text that it gives each file.
pub(super) struct Patched {
    pub(super) name: String,
    pub(super) files: Vec<(PathBuf, String)>,
}

/// In the order of their names. The paths in them may start from any of `bases`.
pub(super) fn read_all(folder: &Path, bases: &[&Path]) -> Result<Vec<Patched>> {
    let mut paths = entries_of(folder)?;
    paths.retain(|path| path.extension().is_some_and(|ending| ending == "patch" || ending == "diff"));
    if paths.is_empty() {
        let error = Diagnostic::new(format!("there is no `.patch` or `.diff` file directly in `{}`", folder.display()));
        return Err(error.help("make a mistake in the source, and save what `git diff` prints"));
    }
    paths.iter().map(|path| read(path, bases).map_err(|error| error.in_file(path.display()))).collect()
}

fn read(path: &Path, bases: &[&Path]) -> Result<Patched> {
    let (text, mut files) = (read_source(path)?, Vec::new());
    let help = "save what `git diff` or `diff -u` prints";
    for part in PatchSet::parse(&text, ParseOptions::unidiff()) {
        let part = part.map_err(|error| Diagnostic::new(format!("this is no patch: {error}")).help(help))?;
        let (FileOperation::Modify { original, modified }, Some(patch)) = (part.operation(), part.patch().as_text())
        else {
            return Err(Diagnostic::new("a patch can only change files that are there, and not add or remove one"));
        };
        let mut found = candidates([original, modified], bases).filter(|file| file.is_file()).peekable();
        let Some(first) = found.peek().cloned() else {
            let error = Diagnostic::new(format!("there is no file `{original}`"));
            return Err(
                error.help("a patch's paths start from the service's folder, the current one, or one above these")
            );
        };
        let applied = |file: PathBuf| Some((diffy::apply(&read_source(&file).ok()?, patch).ok()?, file));
        let Some((changed, file)) = found.find_map(applied) else {
            let error = Diagnostic::new(format!("this patch does not apply to `{}`", first.display()));
            return Err(
                error.help("the lines that it changes have been edited, or their endings differ; make it again")
            );
        };
        files.push((file, changed));
    }
    if files.is_empty() {
        return Err(Diagnostic::new("this patch changes nothing").help(help));
    }
    Ok(Patched { name: path.file_stem().unwrap_or_default().to_string_lossy().into_owned(), files })
}

/// The files that a patch may mean by the two names in its header, the nearest first.
fn candidates<'p>(names: [&'p str; 2], bases: &'p [&Path]) -> impl Iterator<Item = PathBuf> {
    // Git starts each name with a folder of its own.
    let shortened = names.map(|name| name.split_once('/').map_or(name, |(_, rest)| rest));
    // `diff -u x.orig x` names the file last, and `diff -u x x.new` first.
    let mut names: Vec<&str> = names.into_iter().chain(shortened).collect();
    names.sort_by_key(|name| name.len());
    let folders = bases.iter().filter_map(|base| base.canonicalize().ok());
    let above = folders.flat_map(|folder| Vec::from_iter(folder.ancestors().skip(1).map(Path::to_owned)));
    let folders = bases.iter().map(|base| base.to_path_buf()).chain(above);
    folders
        .flat_map(move |folder| names.clone().into_iter().map(move |name| crate::data::files::tidy(&folder.join(name))))
}
