//! A device's `attached_to:`: the devices that it reads and acts on with no message.

use std::sync::Arc;

use smol_str::SmolStr;

use super::{LoadContext, Machine, MachineText, Variable};
use crate::lang::{
    At, Content, Domain, Env, Expression, Many, Named, Node, Result, Scope, Screen, Template, Type, Value, suggest,
};

/// A physical link to another device.
#[derive(Clone, Debug)]
pub(crate) struct Attachment {
    /// The variable that holds a record of what the other shows.
    pub(crate) variable: usize,
    /// For each device of this fleet, the other's number.
    pub(crate) targets: Arc<[usize]>,
    pub(super) actions: Vec<SmolStr>,
}

impl MachineText {
    /// What others can be told of it before it is loaded, since two devices may be attached to each other.
    pub(crate) fn outline(&self, name: &SmolStr, devices: std::ops::Range<usize>, is_fleet: bool) -> Result<Screen> {
        let mut shows = Vec::new();
        for (name, node) in super::load::shown_nodes(&self.show)? {
            let is_state = node.text().is_ok_and(|text| text == "state");
            let states = || self.states.iter().map(|state| SmolStr::new(&state.value)).collect();
            shows.push((name.value, if is_state { Type::Choice(states()) } else { Type::Any }));
        }
        let actions = self.rules.iter().filter_map(|rule| rule.action.as_ref()).map(Node::text);
        Ok(Screen { name: name.clone(), devices, is_fleet, shows, actions: actions.collect::<Result<_>>()? })
    }
}

impl Attachment {
    /// For a fleet of `count`. Each becomes a variable.
    pub(super) fn load_all(
        node: &Node,
        count: usize,
        variables: &mut Vec<Variable>,
        scope: &mut Scope,
        context: &LoadContext,
    ) -> Result<Vec<Self>> {
        let mut found = Vec::new();
        if let Content::Map(_) = node.content {
            for (name, node) in node.read::<Named<Node>>()?.0 {
                found.push((name, computed(&node, count, context)?));
            }
        } else {
            for node in node.read::<Many<Node>>()?.0 {
                let name = At { place: node.place.clone(), value: node.text()?.replace('-', "_").into() };
                found.push((name, named(&node, count, &context.outlines)?));
            }
        }
        let mut attachments = Vec::new();
        for (name, (Screen { shows, actions, .. }, targets)) in found {
            scope.add_variable(&name, Type::Record(shows.as_slice().into()))?;
            attachments.push(Self { variable: variables.len(), targets, actions: actions.clone() });
            let start = Template::read(&Node::scalar(&name.place, Value::Null), scope)?;
            variables.push(Variable { name: name.value, start, domain: Domain::Of(Type::Any), nullable: true });
        }
        Ok(attachments)
    }
}

/// The kind of device, and for each position the number of one.
type Targets<'s> = (&'s Screen, Arc<[usize]>);

/// A single device, or in a fleet of the same size each one's counterpart.
fn named<'s>(node: &Node, count: usize, outlines: &'s [Screen]) -> Result<Targets<'s>> {
    let name = node.text()?;
    let Some(outline) = outlines.iter().find(|outline| outline.name == name) else {
        let help = suggest(&name, outlines.iter().map(|outline| &outline.name));
        return Err(node.place.error(format!("no device is called `{name}`")).maybe_help(help));
    };
    match outline.devices.len() {
        size if size == count => Ok((outline, outline.devices.clone().collect())),
        1 => Ok((outline, vec![outline.devices.start; count].into())),
        size => Err(node
            .place
            .error(format!("there are {size} of `{name}`, and {count} of this device"))
            .help(format!("say which, as in `attached_to: {{own: \"{name}[0]\"}}`; it can depend on `i`"))),
    }
}

/// From an expression such as `room[floor(i / 4)]`.
fn computed<'s>(node: &Node, count: usize, context: &'s LoadContext) -> Result<Targets<'s>> {
    if context.outlines.iter().any(|outline| node.text().is_ok_and(|name| name == outline.name)) {
        return named(node, count, &context.outlines);
    }
    let mut scope = context.scope.clone();
    scope.add_position();
    for outline in &context.outlines {
        scope.add_screen(outline.clone());
    }
    let device = Expression::bare(node, &scope)?;
    let is_its = |outline: &&Screen| matches!(device.ty(), Type::Device(screen) if screen.name == outline.name);
    let outline = context.outlines.iter().find(is_its).ok_or_else(|| node.expected("one device, as in `room[i]`"))?;
    let mut targets = Vec::new();
    for position in 0..count {
        targets.extend(device.eval(&mut Env { position, ..Env::default() })?.as_whole().map(|id| id as usize));
    }
    Ok((outline, targets.into()))
}

impl Machine {
    /// The attachment and the action that `act: room.heat` names.
    pub(super) fn attached_action(&self, node: &Node) -> Result<(usize, At<SmolStr>)> {
        let text = node.text()?;
        let malformed = || node.expected("an attached device and an action, as in `door.open`");
        let (device, action) = text.rsplit_once('.').ok_or_else(malformed)?;
        let is_named = |attachment: &Attachment| self.variables[attachment.variable].name == device.replace('-', "_");
        let Some(at) = self.attachments.iter().position(is_named) else {
            let error = node.place.error(format!("this device is not attached to `{device}`"));
            return Err(error.help(format!("give it `attached_to: {device}`")));
        };
        let actions = &self.attachments[at].actions;
        if !actions.iter().any(|known| known == action) {
            let error = node.place.error(format!("`{device}` has no action `{action}`"));
            return Err(error
                .help(format!("give it a rule with `action: {action}`"))
                .maybe_help(suggest(action, actions)));
        }
        Ok((at, At { place: node.place.clone(), value: action.into() }))
    }
}
