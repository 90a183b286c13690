//! Gathers a scenario's file and those that it includes, each once.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use smol_str::SmolStr;

use super::chart::ChartText;
use super::outside::{GatewayText, ServiceText};
use crate::data::{Files, folder_of};
use crate::device::{LoadContext, MachineText};
use crate::lang::{
    At, Content, Diagnostic, Domain, Filter, Many, Named, Node, Place, Result, Scope, check_version, suggest,
};

const MOST_FILES: usize = 1000;
const DEEPEST: usize = 32;

/// A scenario, a part of one, or a model.
#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Scenario")]
pub(super) struct SourceFile {
    /// The version of the format: 1.
    #[serde(rename = "mqrig")]
    #[schemars(with = "u32")]
    version: Node,
    /// The default is the file's name.
    pub(super) name: Option<Node>,
    /// Files whose sections are added to this one's.
    #[serde(default)]
    include: Many<Node>,
    /// The only devices that are taken from the included files.
    isolate: Option<Many<At<String>>>,
    /// Devices of the included files that are left out, so that a service can take their place.
    #[serde(default)]
    without: Many<At<String>>,
    /// Without it, a run ends when its logs and tests have finished.
    pub(super) duration: Option<Node>,
    /// The clock that services go by: `rig`, `wall` (the default) or `auto`.
    pub(super) clock: Option<Node>,
    /// The date at time 0, such as 2025-03-01T23:59:50Z.
    pub(super) calendar: Option<Node>,
    /// Names and defaults, which `--set NAME=VALUE` overrides.
    #[serde(default)]
    pub(super) params: Named<Node>,
    /// The fields of the payloads on each topic.
    #[serde(default)]
    pub(super) messages: Named<Node>,
    /// Binary formats and schemas, by topic.
    #[serde(default)]
    #[schemars(with = "Named<crate::lang::OrShort<crate::device::FormatText>>")]
    pub(super) payloads: Named<Node>,
    /// Simulated devices, by name.
    #[serde(default)]
    pub(super) devices: Named<MachineText>,
    /// Your own programs, by name.
    #[serde(default)]
    pub(super) services: Named<ServiceText>,
    /// Runs the system many times over, once for each member.
    pub(super) members: Option<super::members::MembersText>,
    /// Messages that the broker starts with.
    pub(super) retained: Option<Node>,
    /// The built-in broker's settings, or the command that starts your own.
    #[schemars(with = "Option<super::broker::BrokerText>")]
    pub(super) broker: Option<Node>,
    /// The port that outside clients connect to.
    pub(super) gateway: Option<GatewayText>,
    /// Such as `delay 2s from sensor`.
    #[serde(default)]
    pub(super) faults: Many<Node>,
    /// What `mqrig hunt` may do to the network.
    #[schemars(with = "Option<super::network::NetworkText>")]
    pub(super) network: Option<Node>,
    /// Values that unfold into cases.
    pattern: Option<At<super::pattern::PatternText>>,
    /// Tests of what a person sees: a list of steps for each name.
    #[serde(default)]
    #[schemars(with = "Named<Vec<super::pattern::AnyStep>>")]
    pub(super) acceptance: Named<Vec<Node>>,
    /// Judges of what crosses the wire, by name.
    #[serde(default)]
    #[schemars(with = "Named<crate::judge::MonitorText>")]
    pub(super) monitors: Named<Node>,
    /// Settings for `mqrig mutate`.
    pub(super) mutants: Option<super::mutants::MutantsText>,
    /// What the dashboard draws.
    pub(super) chart: Option<ChartText>,
    /// How a model's inputs and outputs are this system's messages.
    #[schemars(with = "Option<super::binding::BindingText>")]
    pub(super) binding: Option<Node>,
    /// What makes a file a model.
    #[schemars(with = "Option<MachineText>")]
    pub(super) machine: Option<Node>,
}

/// Each file comes after those that it includes, so the scenario's own is last.
pub(super) struct Sources(Vec<(PathBuf, SourceFile)>);

/// For editors, most of which know draft 7.
pub(crate) fn schema() -> schemars::Schema {
    schemars::generate::SchemaSettings::draft07().into_generator().into_root_schema_for::<SourceFile>()
}

fn check_devices(names: &[At<String>], included: &[(PathBuf, SourceFile)]) -> Result<()> {
    let known: Vec<&SmolStr> =
        included.iter().flat_map(|(_, source)| &source.devices.0).map(|(name, _)| &name.value).collect();
    let Some(name) = names.iter().find(|name| !known.iter().any(|known| **known == name.value)) else { return Ok(()) };
    Err(name.place.error(format!("no included file has a device `{}`", name.value)).maybe_help(suggest(name, known)))
}

impl Sources {
    pub(super) fn gather(path: &Path, files: &mut Files) -> Result<Self> {
        let mut sources = Self(Vec::new());
        let root = files.yaml(path)?;
        sources.add(files.identity(path), &root, files, &mut Vec::new())?;
        sources.isolate()?;
        sources.leave_out()?;
        Ok(sources)
    }

    /// Leaves the included files only their parameters, their payloads and the devices that `isolate:` names.
    fn isolate(&mut self) -> Result<()> {
        let Some(((_, own), included)) = self.0.split_last_mut() else { return Ok(()) };
        let Some(Many(names)) = &own.isolate else { return Ok(()) };
        check_devices(names, included)?;
        for (_, source) in included {
            source.devices.0.retain(|(device, _)| names.iter().any(|name| name.value == device.value));
            (source.services, source.faults, source.acceptance, source.monitors) = Default::default();
            (source.duration, source.retained, source.gateway, source.network) = Default::default();
            (source.pattern, source.mutants, source.chart, source.binding, source.broker) = Default::default();
        }
        Ok(())
    }

    /// Takes the devices that a file's `without:` names out of the files before it.
    fn leave_out(&mut self) -> Result<()> {
        for count in 1..=self.0.len() {
            let Some(((_, own), earlier)) = self.0[..count].split_last_mut() else { continue };
            check_devices(&own.without.0, earlier)?;
            for (_, source) in earlier {
                source.devices.0.retain(|(device, _)| own.without.0.iter().all(|name| name.value != device.value));
            }
        }
        Ok(())
    }

    fn add(&mut self, identity: PathBuf, root: &Node, files: &mut Files, including: &mut Vec<PathBuf>) -> Result<()> {
        check_version(root, "a scenario")?;
        let source: SourceFile = root.read()?;
        including.push(identity);
        let machines = source.monitors.0.iter().filter_map(|(_, monitor)| monitor.get("machine"));
        let models = machines.filter(|node| node.text().is_ok());
        for node in source.include.0.iter().chain(models) {
            let path = path_of(node)?;
            let identity = files.identity(&path);
            if including.contains(&identity) {
                return Err(node.place.error("this file includes itself, by way of this one"));
            }
            if including.len() == DEEPEST || self.0.len() == MOST_FILES {
                let message = format!("a scenario can include at most {MOST_FILES} files, {DEEPEST} deep");
                return Err(node.place.error(message));
            }
            if !self.0.iter().any(|(known, _)| *known == identity) {
                let located =
                    |error: Diagnostic| if error.location().is_some() { error } else { node.place.point(error) };
                self.add(identity, &files.yaml(&path).map_err(located)?, files, including)?;
            }
        }
        self.0.extend(including.pop().map(|identity| (identity, source)));
        Ok(())
    }

    pub(super) fn own(&self) -> &SourceFile {
        &self.0[self.0.len() - 1].1
    }

    /// The top of the scenario's own file.
    pub(super) fn place(&self) -> &Place {
        &self.own().version.place
    }

    pub(super) fn pattern(&self) -> Option<&At<super::pattern::PatternText>> {
        self.last(|source| &source.pattern)
    }

    /// A key that only one file's value counts for: the last that gives it.
    pub(super) fn last<T>(&self, key: impl Fn(&SourceFile) -> &Option<T>) -> Option<&T> {
        self.iter().rev().find_map(|source| key(source).as_ref())
    }

    /// The scenario's `name:`, or else that of its file at `path`.
    pub(super) fn name(&self, path: &Path, scope: &Scope) -> Result<String> {
        Ok(match &self.own().name {
            Some(name) => scope.constant(name)?.to_string(),
            None => path.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
        })
    }

    pub(super) fn load_messages(&self, context: &mut LoadContext) -> Result<()> {
        for (topic, node) in self.section("message", |source| &source.messages)? {
            let text = context.scope.constant(&Node::of_key(topic))?.to_string();
            let filter = Filter::parse(&text).map_err(|why| topic.place.error(why))?;
            context.messages.push((filter, Domain::read(node, &context.scope)?));
        }
        Ok(())
    }

    pub(super) fn iter(&self) -> impl DoubleEndedIterator<Item = &SourceFile> {
        self.0.iter().map(|(_, source)| source)
    }

    /// The entries of one section from every file. No name may be given twice.
    pub(super) fn section<'p, T: 'p>(
        &'p self,
        noun: &str,
        of: impl Fn(&'p SourceFile) -> &'p Named<T>,
    ) -> Result<Vec<&'p (At<SmolStr>, T)>> {
        let entries: Vec<_> = self.iter().flat_map(|source| &of(source).0).collect();
        let mut first = rustc_hash::FxHashMap::default();
        for (name, _) in &entries {
            if let Some(file) = first.insert(&name.value, name.place.file()) {
                return Err(name.place.error(format!("there is already a {noun} called `{}`, in {file}", name.value)));
            }
        }
        Ok(entries)
    }

    /// The machine that a monitor's `machine:` holds, or names by its file.
    pub(super) fn machine(&self, node: &Node, files: &Files) -> Result<Node> {
        if matches!(node.content, Content::Map(_)) {
            return Ok(node.clone());
        }
        let identity = files.identity(&path_of(node)?);
        let machine =
            self.0.iter().find(|(known, _)| *known == identity).and_then(|(_, source)| source.machine.clone());
        machine.ok_or_else(|| node.place.error("this file has no `machine:`"))
    }
}

impl Named<Node> {
    /// Loads the value of each name.
    pub(super) fn load_each<N: From<SmolStr>, T>(&self, load: impl Fn(&Node) -> Result<T>) -> Result<Vec<(N, T)>> {
        self.0.iter().map(|(name, node)| Ok((name.value.clone().into(), load(node)?))).collect()
    }
}

fn path_of(node: &Node) -> Result<PathBuf> {
    let path = folder_of(node.place.file()).join(node.text()?.as_str());
    // Past a symbolic link, `..` does not undo the name before it.
    let tidy = crate::data::files::tidy(&path);
    Ok(if tidy.canonicalize().ok() == path.canonicalize().ok() { tidy } else { path })
}
