//! The architecture's rules, as `docs/architecture.md` gives them.

use std::collections::BTreeSet;

use crate::rig::{files_under, project};

/// One file of `src/`, without its unit tests.
struct Source {
    path: String,
    text: String,
}

impl Source {
    fn module(&self) -> &str {
        self.path.split(['/', '.']).next().unwrap()
    }

    fn is_under(&self, folder: &str) -> bool {
        self.path.strip_prefix(folder).is_some_and(|rest| rest.starts_with(['/', '.']))
    }

    /// The top-level modules that it names.
    fn uses(&self) -> BTreeSet<&str> {
        let heads = |rest| match str::strip_prefix(rest, '{') {
            Some(group) => group.split('}').next().unwrap().split(',').map(str::trim).collect(),
            None => vec![rest],
        };
        let paths = self.text.split("crate::").skip(1).flat_map(heads);
        let names = paths.filter_map(|path: &str| path.split(|c: char| !c.is_alphanumeric() && c != '_').next());
        names.filter(|name| name.starts_with(char::is_lowercase)).collect()
    }
}

fn sources() -> Vec<Source> {
    let src = project().join("src");
    let mut sources = Vec::new();
    for file in files_under(&src, ".rs") {
        let path = file.strip_prefix(&src).unwrap().to_str().unwrap().replace('\\', "/");
        if !path.ends_with("tests.rs") && path != "lib.rs" && path != "main.rs" {
            let whole = std::fs::read_to_string(&file).unwrap();
            sources.push(Source { path, text: whole.split("#[cfg(test)]\nmod tests {").next().unwrap().into() });
        }
    }
    sources
}

fn architecture() -> String {
    std::fs::read_to_string(project().join("docs/architecture.md")).unwrap()
}

/// The modules in the order of the table in the docs.
fn layers() -> Vec<String> {
    let page = architecture();
    let rows =
        page.lines().skip_while(|line| !line.starts_with("| Layer")).skip(2).take_while(|line| line.starts_with('|'));
    rows.map(|row| row.split('`').nth(1).unwrap().to_owned()).collect()
}

#[test]
fn a_module_uses_only_those_before_it_so_there_are_no_cycles() {
    let (sources, layers) = (sources(), layers());
    assert_eq!(
        sources.iter().map(Source::module).collect::<BTreeSet<_>>(),
        layers.iter().map(String::as_str).collect::<BTreeSet<_>>()
    );
    let layer = |module: &str| layers.iter().position(|name| name == module).unwrap();
    for source in &sources {
        for used in source.uses() {
            assert!(layer(used) <= layer(source.module()), "{} uses {used}", source.path);
        }
    }
}

#[test]
fn every_file_that_the_page_names_exists() {
    let page = architecture();
    let paths: Vec<&str> = page.split('`').filter(|text| text.ends_with(".rs") && !text.contains(' ')).collect();
    assert!(paths.len() > 20, "{paths:?}");
    for path in paths {
        assert!(project().join("src").join(path).exists() || project().join(path).exists(), "{path}");
    }
}

#[test]
fn each_large_dependency_is_known_to_one_module() {
    let owners = [
        ("rumqttd::", "live"),
        ("tokio::", "live"),
        ("mqtt_proto::", "live"),
        ("ratatui::", "dashboard"),
        ("serde_yaml::", "lang/yaml"),
        ("clap::", "cli"),
        ("calamine::", "data/table/workbook"),
    ];
    for source in sources() {
        for (dependency, owner) in owners {
            assert!(source.is_under(owner) || !source.text.contains(dependency), "{} names {dependency}", source.path);
        }
    }
}

#[test]
fn the_pure_parts_do_no_io_and_read_no_clock() {
    let pure = [
        "lang/expr",
        "mqtt",
        "network",
        "device/interpreter",
        "device/mutate",
        "judge",
        "engine",
        "model/generate",
        "model/conform",
        "model/symbolic",
    ];
    for source in sources().iter().filter(|source| pure.iter().any(|folder| source.is_under(folder))) {
        for forbidden in ["std::fs", "std::io", "std::net", "std::time", "std::thread", "println!"] {
            assert!(!source.text.contains(forbidden), "{} uses {forbidden}", source.path);
        }
    }
}

#[test]
fn unsafe_code_is_only_in_the_shim_and_the_module_that_shares_memory_with_it() {
    for source in sources() {
        let may_have_it = source.is_under("live/clock/shim") || source.is_under("live/clock/memory");
        assert!(may_have_it || !source.text.contains("unsafe_code"), "{} allows unsafe code", source.path);
    }
    assert!(std::fs::read_to_string(project().join("Cargo.toml")).unwrap().contains("unsafe_code = \"deny\""));
}
