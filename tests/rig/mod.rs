//! Runs the built binary as a user would.

pub(crate) mod server;
pub(crate) mod wire;

use std::path::{Path, PathBuf};
use std::process::Command;

/// The exit code and output of a finished command.
pub(crate) struct Ran {
    pub(crate) code: i32,
    pub(crate) out: String,
    pub(crate) err: String,
}

impl Ran {
    pub(crate) fn of(command: &mut Command) -> Self {
        let output = command.output().expect("the command starts");
        let text = |bytes| String::from_utf8(bytes).expect("output is UTF-8");
        Self { code: output.status.code().expect("no signal"), out: text(output.stdout), err: text(output.stderr) }
    }

    #[track_caller]
    pub(crate) fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "stdout:\n{}\nstderr:\n{}", self.out, self.err);
        self
    }

    #[track_caller]
    pub(crate) fn says(self, words: &str) -> Self {
        assert!(self.out.contains(words) || self.err.contains(words), "no `{words}` in:\n{}\n{}", self.out, self.err);
        self
    }

    #[track_caller]
    pub(crate) fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.out).unwrap_or_else(|error| panic!("{error}:\n{}\n{}", self.out, self.err))
    }
}

pub(crate) fn project() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// A file among the samples that others made, which only the corpus tests read.
pub(crate) fn corpus(path: &str) -> PathBuf {
    let root = std::env::var_os("MQRIG_CORPUS").map_or_else(|| project().join("../shared"), PathBuf::from);
    assert!(root.is_dir(), "set MQRIG_CORPUS to the folder of samples");
    root.join(path)
}

pub(crate) fn command(folder: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_mqrig"));
    command.current_dir(folder).args(arguments).env("NO_COLOR", "1");
    command
}

/// Runs in the project's folder.
pub(crate) fn mqrig(arguments: &[&str]) -> Ran {
    Ran::of(&mut command(project(), arguments))
}

/// A scratch folder to write files in and run from.
pub(crate) struct Folder(tempfile::TempDir);

impl Folder {
    pub(crate) fn new() -> Self {
        Self(tempfile::tempdir().expect("a scratch folder"))
    }

    /// With a copy of the project's scenarios and data.
    pub(crate) fn with_project() -> Self {
        let files = ["scenarios", "glucose-data", "tests/frozen"]
            .iter()
            .flat_map(|folder| files_under(&project().join(folder), ""));
        files.fold(Self::new(), |folder, file| {
            folder.with(file.strip_prefix(project()).unwrap().to_str().unwrap(), std::fs::read(&file).unwrap())
        })
    }

    pub(crate) fn with(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        let path = self.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
        self
    }

    pub(crate) fn path(&self) -> &Path {
        self.0.path()
    }

    pub(crate) fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path().join(name)).unwrap()
    }

    pub(crate) fn mqrig(&self, arguments: &[&str]) -> Ran {
        Ran::of(&mut command(self.path(), arguments))
    }
}

/// Runs a scenario given as text, without its first line, and returns its run's JSON.
#[track_caller]
pub(crate) fn play(scenario: &str, flags: &[&str]) -> serde_json::Value {
    let folder = Folder::new().with("s.yaml", format!("mqrig: 1\n{scenario}"));
    folder.mqrig(&[&["run", "s.yaml", "--json"], flags].concat()).json()["runs"][0].take()
}

/// As `play`, with the events of its trace.
#[track_caller]
pub(crate) fn trace(scenario: &str, flags: &[&str]) -> Vec<serde_json::Value> {
    let folder = Folder::new().with("s.yaml", format!("mqrig: 1\n{scenario}"));
    let ran = folder.mqrig(&[&["run", "s.yaml", "--trace", "t.jsonl"], flags].concat());
    assert!(ran.code < 2, "{}", ran.err);
    events(&folder.read("t.jsonl"))
}

pub(crate) fn events(trace: &str) -> Vec<serde_json::Value> {
    trace.lines().skip(1).map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// A `--fault` for each.
pub(crate) fn fault_flags<'a>(faults: &[&'a str]) -> Vec<&'a str> {
    faults.iter().flat_map(|fault| ["--fault", fault]).collect()
}

/// When `client` had each event of this kind, in seconds, with spaces between.
pub(crate) fn times(events: &[serde_json::Value], client: &str, kind: &str) -> String {
    let own =
        events.iter().filter(|event| event["event"] == kind && (event["client"] == client || event["fleet"] == client));
    own.map(|event| (event["us"].as_f64().unwrap() / 1e6).to_string()).collect::<Vec<_>>().join(" ")
}

/// Each message that `client` received, as `milliseconds:payload`, with spaces between.
pub(crate) fn received(events: &[serde_json::Value], client: &str) -> String {
    let mine = events.iter().filter(|event| event["event"] == "received" && event["client"] == client);
    let payload =
        |event: &serde_json::Value| event["text"].as_str().map_or_else(|| event["payload"].to_string(), str::to_owned);
    mine.map(|event| format!("{}:{}", event["us"].as_u64().unwrap() / 1000, payload(event)))
        .collect::<Vec<_>>()
        .join(" ")
}

/// The verdicts of one kind of judge, each with the time of a failure: `pass fail@61`.
pub(crate) fn verdicts(judges: &serde_json::Value) -> String {
    let verdict = |judge: &serde_json::Value| match judge["verdict"].as_str().unwrap() {
        "fail" => format!("fail@{}", judge["at_seconds"].as_f64().unwrap()),
        other => other.to_owned(),
    };
    judges.as_array().unwrap().iter().map(verdict).collect::<Vec<_>>().join(" ")
}

/// The files under `folder` whose names end in `ending`, at any depth, in order.
pub(crate) fn files_under(folder: &Path, ending: &str) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<PathBuf> =
        paths.flat_map(|path| if path.is_dir() { files_under(&path, ending) } else { vec![path] }).collect();
    files.retain(|file| file.to_string_lossy().ends_with(ending));
    files.sort();
    files
}

/// The doses that DiaMH's rules call for, counted without the rig's engine.
pub(crate) fn doses_for(log: &Path) -> u64 {
    let folder = Folder::new();
    folder.mqrig(&["glucose", log.to_str().unwrap(), "--csv", "clean.csv"]).exits(0);
    let clean = folder.read("clean.csv");
    let mut critical =
        clean.lines().filter_map(|line| line.split(',').nth(1)?.parse::<f64>().ok()).map(|mgdl| mgdl.round() > 160.0);
    let (mut doses, mut is_normal) = (0, true);
    loop {
        let mut count = 0;
        for _ in 0..20 {
            let Some(is_critical) = critical.next() else { return doses };
            count += u32::from(is_critical);
            if is_normal && count == 4 {
                break;
            }
        }
        is_normal = count < 4;
        if !is_normal {
            doses += 1;
            critical.nth(4);
        }
    }
}

/// Whether `now` has every key of `then` with the same value, at any depth. It may have more keys.
pub(crate) fn holds_all_of(now: &serde_json::Value, then: &serde_json::Value) -> bool {
    match (now, then) {
        (serde_json::Value::Object(now), serde_json::Value::Object(then)) => {
            then.iter().all(|(key, then)| now.get(key).is_some_and(|now| holds_all_of(now, then)))
        }
        (serde_json::Value::Array(now), serde_json::Value::Array(then)) => {
            now.len() == then.len() && now.iter().zip(then).all(|(now, then)| holds_all_of(now, then))
        }
        _ => now == then,
    }
}

pub(crate) fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    std::io::Write::write_all(&mut encoder, bytes).unwrap();
    encoder.finish().unwrap()
}

/// An archive of files, each with its name.
pub(crate) fn zip(files: &[(&str, impl AsRef<[u8]>)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, content) in files {
        archive.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        std::io::Write::write_all(&mut archive, content.as_ref()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// A workbook, from the name and the `<row>` elements of each sheet, and one shared string.
pub(crate) fn xlsx(sheets: &[(&str, &str)], shared: &str) -> Vec<u8> {
    const KIND: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let link = |id: &str, kind, to: &str| format!(r#"<Relationship Id="{id}" Type="{KIND}/{kind}" Target="{to}"/>"#);
    let paths: Vec<String> = sheets.iter().map(|(name, _)| format!("xl/worksheets/{name}.xml")).collect();
    let (mut listed, mut links, mut files) = (String::new(), String::new(), Vec::new());
    for ((name, rows), path) in sheets.iter().zip(&paths) {
        listed += &format!(r#"<sheet name="{name}" r:id="{name}"/>"#);
        links += &link(name, "worksheet", &path["xl/".len()..]);
        files.push((path.as_str(), format!("<worksheet><sheetData>{rows}</sheetData></worksheet>")));
    }
    files.extend([
        ("[Content_Types].xml", "<Types/>".into()),
        ("_rels/.rels", format!("<Relationships>{}</Relationships>", link("w", "officeDocument", "xl/workbook.xml"))),
        ("xl/workbook.xml", format!(r#"<workbook xmlns:r="{KIND}"><sheets>{listed}</sheets></workbook>"#)),
        ("xl/_rels/workbook.xml.rels", format!("<Relationships>{links}</Relationships>")),
        ("xl/sharedStrings.xml", format!("<sst><si><t>{shared}</t></si></sst>")),
    ]);
    zip(&files)
}
