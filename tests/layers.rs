//! The architecture's rules, as `docs/architecture.md` gives them.

mod rig;

use std::collections::{BTreeMap, BTreeSet};

use rig::{files_under, project};

/// Each top-level module's source, without its unit tests.
fn modules() -> BTreeMap<String, String> {
    let mut modules = BTreeMap::<String, String>::new();
    for file in files_under(&project().join("src"), ".rs").iter().filter(|file| !file.ends_with("tests.rs")) {
        let name = file
            .strip_prefix(project().join("src"))
            .unwrap()
            .iter()
            .next()
            .unwrap()
            .to_str()
            .unwrap()
            .trim_end_matches(".rs");
        let source = std::fs::read_to_string(file).unwrap();
        modules.entry(name.into()).or_default().push_str(source.split("#[cfg(test)]\nmod tests {").next().unwrap());
    }
    modules.retain(|name, _| name != "lib" && name != "main");
    modules
}

/// The layer of each module, from the table in the docs.
fn layers() -> BTreeMap<String, usize> {
    let page = std::fs::read_to_string(project().join("docs/architecture.md")).unwrap();
    let rows =
        page.lines().skip_while(|line| !line.starts_with("| Layer")).skip(2).take_while(|line| line.starts_with('|'));
    rows.enumerate()
        .flat_map(|(layer, row)| row.split('`').skip(1).step_by(2).map(move |name| (name.to_owned(), layer)))
        .collect()
}

fn uses(source: &str) -> BTreeSet<&str> {
    let after = |rest| match str::strip_prefix(rest, '{') {
        Some(group) => group.split('}').next().unwrap().split(',').map(str::trim).collect(),
        None => vec![rest],
    };
    source
        .split("crate::")
        .skip(1)
        .flat_map(after)
        .filter_map(|path: &str| path.split(|c: char| !c.is_alphanumeric() && c != '_').next())
        .collect()
}

#[test]
fn a_module_uses_only_its_own_layer_and_those_before_without_cycles() {
    let (modules, layers) = (modules(), layers());
    assert_eq!(modules.keys().collect::<Vec<_>>(), layers.keys().collect::<Vec<_>>());
    let mut left: BTreeMap<&str, BTreeSet<&str>> =
        modules.iter().map(|(name, source)| (name.as_str(), uses(source))).collect();
    for (name, used) in &left {
        used.iter().for_each(|used| assert!(layers[*used] <= layers[*name], "{name} uses {used}"));
    }
    while !left.is_empty() {
        let free = left.iter().find(|(name, used)| used.iter().all(|used| used == *name || !left.contains_key(used)));
        let free = *free.unwrap_or_else(|| panic!("there is a cycle among {:?}", left.keys())).0;
        left.remove(free);
    }
}

#[test]
fn each_large_dependency_is_known_to_one_module() {
    let owners = [
        ("rumqttd::", "live"),
        ("tokio::", "live"),
        ("mqtt_proto::", "live"),
        ("ratatui::", "dashboard"),
        ("serde_yaml::", "yaml"),
    ];
    for (name, source) in modules() {
        owners.iter().for_each(|(dependency, owner)| {
            assert!(name == *owner || !source.contains(dependency), "{name} names {dependency}")
        });
    }
}

#[test]
fn the_pure_parts_do_no_io_and_read_no_clock() {
    let layers = layers();
    for (name, source) in modules().iter().filter(|(name, _)| layers[*name] == layers["device"] || *name == "expr") {
        for forbidden in ["std::fs", "std::io", "std::net", "std::time", "std::thread", "println!"] {
            assert!(!source.contains(forbidden), "{name} uses {forbidden}");
        }
    }
}
