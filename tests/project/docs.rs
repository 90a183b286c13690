//! The examples and links in the README and the manual.
//!
//! A `yaml` block whose first line is `# NAME.yaml` is saved under that name, and a `text` block whose first
//! line is `# NAME` likewise. Every `yaml` block is linted. In a `console` block, each `$ mqrig` line is run and
//! the lines after it must appear in its output, in order; `...` stands for anything.

use std::path::{Path, PathBuf};

use crate::rig::{Folder, files_under, project};

fn pages() -> impl Iterator<Item = PathBuf> {
    files_under(&project().join("docs"), ".md").into_iter().chain([project().join("README.md")])
}

fn words(line: &str) -> Vec<&str> {
    line.split('\'')
        .enumerate()
        .flat_map(|(at, part)| if at % 2 == 1 { vec![part] } else { part.split_whitespace().collect() })
        .collect()
}

fn run_session(folder: &Folder, block: &str) -> usize {
    let commands: Vec<&str> = block.split("$ mqrig ").skip(1).collect();
    for session in &commands {
        let (command, expected) = session.split_once('\n').unwrap_or((session, ""));
        let ran = folder.mqrig(&words(command));
        let output = format!("{}{}", ran.err, ran.out);
        assert!(ran.code < 2 || expected.contains("error"), "mqrig {command}\n{output}");
        let mut rest = output.as_str();
        for piece in
            expected.lines().flat_map(|line| line.split("...")).map(str::trim).filter(|piece| !piece.is_empty())
        {
            rest = rest.split_once(piece).unwrap_or_else(|| panic!("mqrig {command}\nlacks `{piece}`:\n{output}")).1;
        }
    }
    commands.len()
}

#[test]
fn every_example_runs_and_prints_what_it_shows() {
    let mut commands = 0;
    for page in pages() {
        let mut folder = Folder::with_project();
        for block in std::fs::read_to_string(&page).unwrap().split("```").skip(1).step_by(2) {
            let (language, block) = block.split_once('\n').unwrap();
            let name = block
                .lines()
                .next()
                .and_then(|line| line.strip_prefix("# "))
                .filter(|name| name.contains('.') && !name.contains(' '));
            match (language, name) {
                ("console", _) => commands += run_session(&folder, block),
                ("yaml", name) if !name.is_some_and(|name| name.starts_with(".github")) => {
                    let version = if block.contains("mqrig: 1") { "" } else { "mqrig: 1\n" };
                    folder = folder.with(name.unwrap_or("example.yaml"), format!("{version}{block}"));
                    folder.mqrig(&["lint", name.unwrap_or("example.yaml")]).exits(0);
                }
                (_, Some(name)) => folder = folder.with(name, block.split_once('\n').unwrap().1),
                _ => {}
            }
        }
    }
    assert!(commands >= 8, "only {commands} commands were found");
}

/// The files that a page links to, each with its anchor if it has one.
fn links(page: &Path) -> Vec<(PathBuf, Option<String>)> {
    let text = std::fs::read_to_string(page).unwrap();
    let links = text.split("](").skip(1).filter_map(|rest| rest.split(')').next());
    let resolve = |link: &str| {
        let mut parts = link.split('#');
        let path = parts.next().unwrap();
        let file = if path.is_empty() { page.to_owned() } else { page.with_file_name(path) };
        (file, parts.next().map(str::to_owned))
    };
    links.filter(|link| !link.contains("://")).map(resolve).collect()
}

/// The anchors that GitHub makes of a page's headings.
fn anchors(page: &Path) -> Vec<String> {
    let text = std::fs::read_to_string(page).unwrap();
    let headings = text.split("```").step_by(2).flat_map(str::lines).filter(|line| line.starts_with('#'));
    let is_dropped = |letter: char| !letter.is_alphanumeric() && !" -_".contains(letter);
    headings.map(|heading| heading.replace(is_dropped, "").trim().replace(' ', "-").to_lowercase()).collect()
}

#[test]
fn every_link_within_the_project_leads_to_a_file_and_a_heading() {
    for page in pages() {
        for (file, anchor) in links(&page) {
            assert!(file.exists(), "{page:?} links to {file:?}");
            if let Some(anchor) = anchor {
                assert!(anchors(&file).contains(&anchor), "{page:?} links to #{anchor}, which {file:?} lacks");
            }
        }
    }
}

#[test]
fn the_index_lists_every_page() {
    let index = project().join("docs/README.md");
    let listed = links(&index);
    for page in files_under(&project().join("docs"), ".md") {
        assert!(page == index || listed.iter().any(|(file, _)| *file == page), "the index lacks {page:?}");
    }
}
