//! A full disk, a closed pipe or a sudden end leaves each file whole: as it was, or as it should be.
#![cfg(unix)]

use std::process::{Command, Stdio};

use crate::rig::server::{Server, wait_until};
use crate::rig::{Folder, Ran, command, files_under};

const PORCH: &str = include_str!("../frozen/mutation/porch.yaml");
const ENDLESS: &str = "mqrig: 1
duration: 9999d
devices: {clock: {rules: [{every: 1s, send: {topic: t}}]}}
monitors: {quiet: {never: {sent: t, if: 'false'}}}
";

fn with_old(names: &[&str]) -> Folder {
    let folder = Folder::new()
        .with("porch.yaml", PORCH)
        .with("endless.yaml", ENDLESS)
        .with("log.csv", "time,mgdl\n2025-01-01 00:00,99\n");
    names.iter().fold(folder, |folder, name| folder.with(name, "mqrig: 1\n"))
}

fn drafts(folder: &Folder) -> Vec<std::path::PathBuf> {
    files_under(folder.path(), "").into_iter().filter(|file| file.to_string_lossy().contains("/.mqrig-")).collect()
}

/// Each command that writes a file, with `out` for that file.
const WRITERS: [&str; 8] = [
    "run porch.yaml --junit out",
    "run porch.yaml --html out",
    "run porch.yaml --trace out",
    "glucose log.csv --csv out",
    "mutate porch.yaml --html out",
    "mutate porch.yaml --stryker out",
    "mutate porch.yaml --save ./out",
    "mutate porch.yaml --mutant light-115d7960 --mark why --study out",
];

#[test]
fn on_a_full_disk_the_old_file_stays_and_no_draft_does() {
    for writer in WRITERS {
        let folder = with_old(&["out"]);
        let script = format!("trap '' XFSZ; ulimit -f 0; exec \"$0\" {writer}");
        Ran::of(Command::new("sh").args(["-c", &script, env!("CARGO_BIN_EXE_mqrig")]).current_dir(folder.path()))
            .exits(3)
            .says("cannot write");
        assert_eq!((folder.read("out").as_str(), drafts(&folder)), ("mqrig: 1\n", vec![]), "{writer}");
    }
}

#[test]
fn a_place_that_cannot_be_written_is_reported() {
    for writer in WRITERS.map(|writer| writer.replace("out", "file/out")) {
        with_old(&["file"]).mqrig(&writer.split(' ').collect::<Vec<_>>()).exits(3).says("cannot write");
    }
}

#[test]
fn no_output_replaces_an_input() {
    for writer in &WRITERS[..7] {
        let (folder, input) = (with_old(&[]), writer.split(' ').nth(1).unwrap());
        let before = folder.read(input);
        folder.mqrig(&writer.replace("out", input).split(' ').collect::<Vec<_>>()).exits(2).says("inputs");
        assert_eq!(folder.read(input), before);
    }
}

#[test]
fn a_closed_pipe_changes_neither_the_files_nor_the_exit_code() {
    let folder = with_old(&[]);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut run = command(folder.path(), &["run", "porch.yaml", "--fault", "drop to light", "--junit", "out"]);
    assert_eq!(run.stdout(writer).stderr(Stdio::null()).status().unwrap().code(), Some(1));
    assert!(folder.read("out").ends_with("</testsuites>\n"));
}

fn stopped_by(signal: &str) -> Folder {
    let folder = with_old(&["trace", "junit"]);
    let mut run =
        Server::start(&mut command(folder.path(), &["run", "endless.yaml", "--trace", "trace", "--junit", "junit"]));
    wait_until("the trace has begun", || {
        drafts(&folder).iter().any(|draft| draft.metadata().is_ok_and(|draft| draft.len() > 0))
    });
    run.signal(signal);
    run.end();
    folder
}

#[test]
fn ctrl_c_finishes_the_trace_and_the_report() {
    let folder = stopped_by("INT");
    assert!(
        folder.read("trace").lines().last().unwrap().contains("stopped")
            && folder.read("junit").ends_with("</testsuites>\n")
    );
    assert!(folder.read("junit").contains(r#"errors="1""#) && folder.read("junit").contains("it was interrupted"));
    folder.mqrig(&["check", "endless.yaml", "trace"]).exits(0).says("PASS monitor");
}

#[test]
fn kill_leaves_the_old_files_and_a_draft_of_the_trace_that_can_be_judged() {
    let folder = stopped_by("KILL");
    assert_eq!([folder.read("trace"), folder.read("junit")], ["mqrig: 1\n"; 2]);
    let draft = drafts(&folder).into_iter().max_by_key(|draft| draft.metadata().unwrap().len()).unwrap();
    folder.mqrig(&["check", "endless.yaml", draft.to_str().unwrap()]).exits(0).says("PASS monitor");
}
