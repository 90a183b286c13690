//! `members:` makes many of a system that is written for one: each has its own devices and values of parameters.

use std::ops::Range;
use std::sync::Arc;

use serde::Deserialize;
use smol_str::SmolStr;

use super::Scenario;
use super::sources::Sources;
use crate::device::LoadContext;
use crate::judge::Roster;
use crate::lang::{At, Env, Many, Named, Node, Pattern, Result, Scope, Template, Type, Value, suggest};

const MOST_MEMBERS: i64 = 1_000_000;

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Members")]
pub(super) struct MembersText {
    called: Option<Node>,
    count: Node,
    topics: Node,
    #[serde(default)]
    params: Named<Node>,
    #[serde(default)]
    shared: Many<At<String>>,
}

/// Gives each member its devices as they are loaded, and then makes the roster.
pub(super) struct MemberLoader<'t> {
    text: &'t MembersText,
    count: usize,
    fleets: Vec<(SmolStr, Range<usize>)>,
    /// The parameters as a member's devices see them.
    scope: Scope,
    folders: rustc_hash::FxHashMap<SmolStr, std::path::PathBuf>,
}

impl<'t> MemberLoader<'t> {
    pub(super) fn load(sources: &'t Sources, params: &Value, context: &LoadContext) -> Result<Option<Self>> {
        let Some(text) = sources.last(|source| &source.members) else { return Ok(None) };
        let count = context.scope.whole(&text.count, "count", 1..=MOST_MEMBERS)? as usize;
        let devices = || sources.iter().flat_map(|source| &source.devices.0).map(|(name, _)| &name.value);
        if let Some(name) = text.shared.0.iter().find(|name| devices().all(|device| *device != name.value)) {
            let error = name.place.error(format!("no device is called `{}`", name.value));
            return Err(error.maybe_help(suggest(name, devices())));
        }
        let mut members =
            Self { text, count, fleets: Vec::new(), scope: context.scope.clone(), folders: context.folders.clone() };
        let mut given = context.scope.clone();
        given.add_position();
        for (name, node) in &text.params.0 {
            let Some(usual) = params.field(name) else {
                let known = super::Setting::all_in(params).into_iter().map(|setting| setting.name);
                let error = name.place.error(format!("`{}` is not a parameter", name.value));
                return Err(error.help("declare it under `params:`").maybe_help(suggest(name, known)));
            };
            let template = Template::initial(node, &given)?;
            let value = |position| template.eval(&mut Env { position, ..Env::default() });
            let values: Vec<Value> = (0..count).map(value).collect::<Result<_, _>>()?;
            let wanted = Type::of(usual);
            if !matches!(usual, Value::Text(_))
                && let Some(odd) = values.iter().find(|value| !Type::of(value).meets(&wanted))
            {
                let message = format!("the parameter `{}` must be {wanted}, not {}", name.value, odd.quoted());
                return Err(node.place.error(message));
            }
            members.scope.vary_parameter(name, values);
            members.folders.insert(name.value.clone(), context.folder(node).to_owned());
        }
        Ok(Some(members))
    }

    /// Gives each member a device of this kind, numbered from `first`, and returns how many that makes.
    pub(super) fn enrol(&mut self, name: &At<SmolStr>, first: usize, given: Option<i64>, room: i64) -> Result<i64> {
        let count = self.count as i64;
        if let Some(given) = given.filter(|given| *given != count) {
            let error = name.place.error(format!("there are {given} of `{}`, for {count} members", name.value));
            return Err(error.help("leave out its `count:`, or list it under `shared:`"));
        }
        if count > room {
            let most = first as i64 + room;
            return Err(self.text.count.place.error(format!("so many members would have more than {most} devices")));
        }
        self.fleets.push((name.value.clone(), first..first + self.count));
        Ok(count)
    }

    pub(super) fn share(&self, name: &str) -> bool {
        self.text.shared.0.iter().any(|shared| shared.value == name)
    }

    /// Exchanges the usual parameters for the members' own, or back.
    pub(super) fn swap(&mut self, context: &mut LoadContext) {
        std::mem::swap(&mut self.scope, &mut context.scope);
        std::mem::swap(&mut self.folders, &mut context.folders);
    }

    pub(super) fn roster(mut self) -> Result<Arc<Roster>> {
        let called = self.text.called.as_ref().map(|called| self.scope.constant(called)).transpose()?;
        self.scope.add_position();
        let topics = Pattern::read(&self.text.topics, &self.scope, 0)?;
        let mut by_key = rustc_hash::FxHashMap::default();
        for position in 0..self.count {
            if let Some(other) = by_key.insert(topics.key(&mut Env { position, ..Env::default() })?, position) {
                let error =
                    self.text.topics.place.error(format!("members {other} and {position} have the same topics"));
                return Err(error.help("make a level depend on `i`, as in `room/${i}/#`"));
            }
        }
        let called =
            called.map_or_else(|| "member".into(), |called| crate::lang::printable(&called.to_string()).into());
        Ok(Arc::new(Roster { called, count: self.count, fleets: self.fleets, topics, by_key }))
    }
}

impl Scenario {
    /// Adds what the first member's devices show, each under its plain name.
    pub(super) fn as_first_member(&self, mut screens: Scope) -> Scope {
        for (name, _) in self.roster.iter().flat_map(|roster| &roster.fleets) {
            let Some(fleet) = self.fleets.iter().find(|fleet| fleet.name == *name) else { continue };
            let mut screen = fleet.screen();
            (screen.is_fleet, screen.devices.end) = (false, screen.devices.start + 1);
            screens.add_screen(screen);
        }
        screens
    }
}
