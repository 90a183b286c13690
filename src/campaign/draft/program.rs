//! The user's program, as a service of the scenario.

use std::path::Path;

use super::text::{block, fresh_name, list, plain, section};
use crate::campaign::export::spelling;
use crate::data::cannot_write;
use crate::lang::{Diagnostic, Result};
use crate::scenario::ClockChoice;

/// More would make `ready:` hard to read.
const MOST_AWAITED: usize = 8;

/// A command, which is run in the current folder.
pub(crate) struct Program {
    pub(crate) command: Vec<String>,
    /// Where it connects, if it cannot be told.
    pub(crate) port: Option<u16>,
    pub(crate) clock: ClockChoice,
}

/// Where a scenario is: in the folder that the user named, or in a scratch folder to be tried.
#[derive(Clone, Copy)]
pub(super) enum Home<'h> {
    Final(&'h Path),
    Scratch(ClockChoice),
}

impl Program {
    /// After its script, or else after the program itself.
    pub(super) fn name(&self) -> String {
        const SCRIPTS: [&str; 9] = ["py", "js", "mjs", "cjs", "ts", "rb", "pl", "sh", "jar"];
        let mut words = self.command.iter().flat_map(|word| word.split_whitespace());
        let is_script = |word: &&str| word.rsplit_once('.').is_some_and(|(_, ending)| SCRIPTS.contains(&ending));
        let module = self.command.windows(2).find(|pair| pair[0].contains("python") && pair[1] == "-m");
        let module = module.and(self.command.iter().skip_while(|word| *word != "-m").nth(1)).map(String::as_str);
        let first = words.clone().find(|word| *word != "env" && !word.contains('='));
        let word = module.or_else(|| words.find(is_script)).or(first).unwrap_or_default();
        let stem = Path::new(word).file_stem().unwrap_or_default().to_string_lossy();
        fresh_name(if ["run", "start", "main", "index"].contains(&&*stem) { "" } else { &stem }, "service", &[])
    }

    /// Its own name, and then those of the devices whose addresses its command asks for.
    pub(super) fn names(&self) -> Vec<String> {
        let mut names = vec![self.name()];
        for after in self.command.iter().flat_map(|word| word.split("$MQRIG_URL_").skip(1)) {
            let name = after.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next().unwrap_or_default();
            if !name.is_empty() && !names.contains(&name.to_lowercase()) {
                names.push(name.to_lowercase());
            }
        }
        names
    }

    /// The `devices:` section: these, and those that answer its HTTP requests.
    pub(super) fn devices_section(&self, mut devices: Vec<Vec<String>>) -> String {
        for name in &self.names()[1..] {
            devices.push(block(&plain(name), vec!["http: true  # it answers each request with 200".into()]));
        }
        section("devices", devices)
    }

    /// The `clock:` line and the `services:` section. The run starts once it has subscribed to `awaited`.
    pub(super) fn sections(&self, home: Home, awaited: &[String]) -> Result<String> {
        let (clock, folder) = match home {
            Home::Final(folder) => {
                std::fs::create_dir_all(folder).map_err(|error| cannot_write(folder, &error))?;
                (self.clock, spelling::relative(folder, Path::new(".")))
            }
            Home::Scratch(clock) => (clock, std::env::current_dir().map(|folder| folder.display().to_string())),
        };
        let folder = folder.map_err(|error| Diagnostic::new(format!("cannot find the current folder: {error}")))?;
        let mut keys = vec![format!("command: {}", list(&self.command))];
        if !folder.is_empty() {
            keys.push(format!("folder: {}", plain(&folder)));
        }
        keys.extend(self.port.map(|port| format!("port: {port}")));
        if !awaited.is_empty() {
            keys.extend(block("ready", vec![format!("subscribed: {}", list(awaited.iter().take(MOST_AWAITED)))]));
        }
        Ok(format!("clock: {clock}\n{}", section("services", vec![block(&self.name(), keys)])))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_service_is_named_after_its_script() {
        let name = |line: &str| {
            let command = line.split('|').map(String::from).collect();
            Program { command, port: None, clock: ClockChoice::Auto }.name()
        };
        assert_eq!(name("python3|src/fan-control.py|--fast"), "fan_control");
        assert_eq!(name("env|A=1|./bin/bridge"), "bridge");
        assert_eq!(name("python3|-m|pump|run.sh"), "pump");
        assert_eq!(name("sh|-c|cd app && node hub.js"), "hub");
        assert_eq!(name("./run.sh"), "service");
        assert_eq!(name("./7"), "service");
    }

    #[test]
    fn each_url_that_a_command_asks_for_is_a_device() {
        let command = ["app", "--to=$MQRIG_URL_PAGER/a,$MQRIG_URL_MY_DB", "$MQRIG_URL_PAGER"].map(String::from).into();
        assert_eq!(Program { command, port: None, clock: ClockChoice::Auto }.names(), ["app", "pager", "my_db"]);
    }
}
