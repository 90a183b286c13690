//! The `trace:`, `events:` and `where:` of a monitor.

use smol_str::SmolStr;

use super::grammar::{Grammar, Signature};
use super::parse::{KEYWORDS, MOST_VARIABLES, parse};
use super::{EventPattern, EventType, Parameter, Protocol};
use crate::device::LoadContext;
use crate::lang::{At, Content, Expression, Named, Node, Result, Type, is_name, suggest};

impl Protocol {
    pub(in crate::judge::monitor) fn load(
        trace: &Node,
        events: &At<Named<Node>>,
        definitions: &Named<Node>,
        most_alternatives: usize,
        must_finish: bool,
        context: &LoadContext,
    ) -> Result<Self> {
        if events.0.is_empty() {
            return Err(events.place.error("a trace expression needs at least one event"));
        }
        let mut grammar = Grammar::default();
        for (name, _) in &events.0 {
            grammar.events.push(signature(name, &grammar)?);
        }
        for (name, _) in &definitions.0 {
            grammar.definitions.push(signature(name, &grammar)?);
        }
        for ((name, node), Signature { parameters, .. }) in definitions.0.iter().zip(grammar.definitions.clone()) {
            let mut scope = context.scope.clone();
            for parameter in &parameters {
                scope.check_name(parameter, &name.place)?;
                scope.add_local(parameter, Type::Any);
            }
            let body = parse(node, &parameters, &context.scope, &mut grammar)?;
            grammar.bodies.push(body);
        }
        grammar.root = parse(trace, &[], &context.scope, &mut grammar)?;
        if let Some(endless) = grammar.analyse() {
            let message = format!("`{}` comes back to itself before any event", grammar.definitions[endless].name);
            return Err(definitions.0[endless].0.place.error(message).help("put an event first, or repeat with `*`"));
        }
        let types = events.0.iter().zip(&grammar.events);
        let mut events: Vec<EventType> =
            types.map(|((name, node), signature)| event(name, node, signature, context)).collect::<Result<_>>()?;
        let is_key = |name: &&SmolStr| {
            events.iter().all(|event| capture(&event.pattern, name).is_some())
                && grammar.events.iter().all(|event| !event.parameters.contains(name))
        };
        let key: Vec<SmolStr> = events[0].pattern.topic.shape().names().filter(is_key).cloned().collect();
        for event in &mut events {
            event.key = key.iter().filter_map(|name| capture(&event.pattern, name)).collect();
        }
        Ok(Self { events, grammar, key, most_alternatives, must_finish })
    }
}

fn capture(pattern: &EventPattern, name: &str) -> Option<usize> {
    pattern.topic.shape().names().position(|captured| captured == name)
}

/// Reads `name` or `name(a, b)`.
fn signature(text: &At<SmolStr>, grammar: &Grammar) -> Result<Signature> {
    let (name, parameters) = match text.strip_suffix(')').and_then(|start| start.split_once('(')) {
        Some((name, list)) => (name.trim(), list.split(',').map(|parameter| parameter.trim().into()).collect()),
        None => (text.as_str(), Vec::<SmolStr>::new()),
    };
    let why = if !is_name(name) || !parameters.iter().all(|parameter| is_name(parameter)) {
        "write a name, or a name with parameters, as in `release(id)`".into()
    } else if KEYWORDS.contains(&name) {
        "that word has a meaning of its own in trace expressions".into()
    } else if grammar.events.iter().chain(&grammar.definitions).any(|known| known.name == name) {
        "an event or a definition already has that name".into()
    } else if parameters.len() > MOST_VARIABLES {
        format!("it can have at most {MOST_VARIABLES} parameters")
    } else {
        return Ok(Signature { name: name.into(), parameters });
    };
    Err(text.place.error(format!("`{}` cannot be used as a name", text.value)).help(why))
}

/// An event as other monitors have it, and a `with:` for the parameters that its topic does not capture.
fn event(name: &At<SmolStr>, node: &Node, signature: &Signature, context: &LoadContext) -> Result<EventType> {
    let mut plain = node.clone();
    if let Content::Map(entries) = &mut plain.content {
        *entries = entries.iter().filter(|(key, _)| key.value != "with").cloned().collect();
    }
    let (pattern, scope) = EventPattern::load(&plain.read()?, &context.scope, context)?;
    let given: Named<Node> = node.get("with").map(Node::read).transpose()?.unwrap_or_default();
    if let Some((stray, _)) = given.0.iter().find(|(key, _)| !signature.parameters.contains(key)) {
        let message = format!("`{}` has no parameter called `{}`", signature.name, stray.value);
        return Err(stray.place.error(message).maybe_help(suggest(stray, &signature.parameters)));
    }
    let parameter = |parameter: &SmolStr| match given.0.iter().find(|(key, _)| key.value == *parameter) {
        Some((_, value)) => Expression::bare(value, &scope).map(Parameter::Computed),
        None => capture(&pattern, parameter).map(Parameter::Capture).ok_or_else(|| {
            let help = format!("capture `+{parameter}` in the topic, or add `with: {{{parameter}: msg.{parameter}}}`");
            name.place.error(format!("nothing gives `{parameter}` its value")).help(help)
        }),
    };
    let parameters = signature.parameters.iter().map(parameter).collect::<Result<_>>()?;
    Ok(EventType { pattern, parameters, key: Vec::new() })
}
