//! The examples and links in the README and the manual.
//!
//! A block whose first line is `# NAME` or `// NAME` is saved as that file, and every `yaml` block is linted. In a
//! `console` block, each line that starts with `$ ` is run and the lines after it must appear in its output, in order;
//! `...` stands for anything. Each page has a folder of its own.
//!
//! `cargo test` runs a page up to the first command that needs more than Rust. `.ci/wheel` runs such pages whole, and
//! the guide, as someone who has only the wheel would.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::rig::{Folder, Ran, files_under, project};

fn pages() -> impl Iterator<Item = PathBuf> {
    files_under(&project().join("docs"), ".md").into_iter().chain([project().join("README.md")])
}

/// Each block of code on a page, after its language.
fn blocks(page: &str) -> impl Iterator<Item = (&str, &str)> {
    page.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap())
}

/// Each command of a `console` block, with what it is shown to print.
fn commands(block: &str) -> Vec<(&str, Vec<&str>)> {
    let mut commands = Vec::new();
    for line in block.lines() {
        match line.strip_prefix("$ ") {
            Some(command) => commands.push((command, Vec::new())),
            None => commands.last_mut().expect("the block starts with a command").1.push(line),
        }
    }
    commands
}

fn words(line: &str) -> Vec<&str> {
    line.split('\'')
        .enumerate()
        .flat_map(|(at, part)| if at % 2 == 1 { vec![part] } else { part.split_whitespace().collect() })
        .collect()
}

fn needs_only_rust(command: &str) -> bool {
    let starts_a_program = |word: &&str| ["python", "python3", "node", "node-red"].contains(word);
    command.starts_with("mqrig ") && !words(command).iter().any(starts_a_program)
}

/// Whose `mqrig` the examples use.
enum Installed {
    Cargo,
    /// This file has been installed in the virtual environment that is first on the PATH.
    Wheel(String),
}

impl Installed {
    /// `None` if it lacks what the command needs.
    fn run(&self, folder: &Folder, command: &str) -> Option<Ran> {
        let Self::Wheel(wheel) = self else {
            return needs_only_rust(command).then(|| folder.mqrig(&words(command)[1..]));
        };
        let is_mqrig = |word: &str| command.starts_with("pip install ") && (word == "." || word.ends_with(".whl"));
        let script: Vec<_> = command.split(' ').map(|word| if is_mqrig(word) { "\"$0\"" } else { word }).collect();
        let mut shell = Command::new("sh");
        shell.args(["-c", &script.join(" "), wheel]).current_dir(folder.path()).env("NO_COLOR", "1");
        let ran = Ran::of(shell.stdin(Stdio::null()));
        assert!(!ran.err.contains("taking the wall's clock"), "{command}\n{}", ran.err);
        Some(ran)
    }

    /// Returns how many commands it ran.
    fn follow(&self, page: &Path) -> usize {
        let (mut folder, mut count) = (Folder::with_project(), 0);
        for (language, block) in blocks(&std::fs::read_to_string(page).unwrap()) {
            let first = block.lines().next().unwrap_or_default();
            let name = first.strip_prefix("# ").or(first.strip_prefix("// "));
            match (language, name.filter(|name| name.contains('.') && !name.contains(' '))) {
                ("console", _) => {
                    for (command, expected) in commands(block) {
                        let Some(ran) = self.run(&folder, command) else { return count };
                        self.check(command, &expected, &ran);
                        count += 1;
                    }
                }
                ("yaml", name) if !name.is_some_and(|name| name.starts_with(".github")) => {
                    let (name, version) =
                        (name.unwrap_or("example.yaml"), if block.contains("mqrig: 1") { "" } else { "mqrig: 1\n" });
                    folder = folder.with(name, format!("{version}{block}"));
                    self.run(&folder, &format!("mqrig lint {name}")).unwrap().exits(0);
                }
                (_, Some(name)) => folder = folder.with(name, block.split_once('\n').unwrap().1),
                _ => {}
            }
        }
        count
    }

    fn check(&self, command: &str, expected: &[&str], ran: &Ran) {
        let output = format!("{}{}", ran.err, ran.out);
        let shows = |word: &str| expected.iter().any(|line| line.contains(word));
        let may_fail = matches!(self, Self::Cargo) || shows("FAIL") || shows("failed");
        assert!(ran.code == 0 || ran.code == 1 && may_fail || shows("error"), "{command}\n{output}");
        let mut rest = output.as_str();
        for piece in expected.iter().flat_map(|line| line.split("...")).map(str::trim).filter(|piece| !piece.is_empty())
        {
            rest = rest.split_once(piece).unwrap_or_else(|| panic!("{command}\nlacks `{piece}`:\n{output}")).1;
        }
    }
}

#[test]
fn every_example_runs_and_prints_what_it_shows() {
    let commands: usize = pages().map(|page| Installed::Cargo.follow(&page)).sum();
    assert!(commands >= 8, "only {commands} commands were found");
}

#[test]
#[ignore = "needs the environment that .ci/wheel makes"]
fn from_the_wheel_the_guide_and_the_pages_that_need_python_or_node_work_from_top_to_bottom() {
    let installed = Installed::Wheel(std::env::var("MQRIG_WHEEL").expect("run this through .ci/wheel"));
    let needs_more = |page: &PathBuf| {
        let text = std::fs::read_to_string(page).unwrap();
        let mut sessions = blocks(&text).filter(|(language, _)| *language == "console");
        sessions.any(|(_, block)| commands(block).iter().any(|(command, _)| !needs_only_rust(command)))
    };
    // It goes first, so that it has only the packages that it installs itself.
    let guide = project().join("docs/getting-started/guide.md");
    for page in [guide.clone()].into_iter().chain(pages().filter(|page| *page != guide && needs_more(page))) {
        let count = installed.follow(&page);
        println!("{count} commands of {}", page.display());
        assert!(count > 0);
    }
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
