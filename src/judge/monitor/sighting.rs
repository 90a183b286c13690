//! An event that a monitor looks for: `sent:` or `received:` on a topic, narrowed by `by:` and `if:`.

use serde::Deserialize;
use smol_str::SmolStr;

use super::{Desk, Seen, Sight};
use crate::device::machine::LoadContext;
use crate::lang::expr::{EvalError, Expression, Pattern, Scope, Type};
use crate::lang::topic::Captures;
use crate::lang::yaml::{At, Node};
use crate::lang::{Result, Value};
use crate::mqtt::{ClientPattern, Role};

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Event")]
pub(super) struct SightingText {
    /// A topic, in which `+name` captures a level.
    sent: Option<Node>,
    /// A topic, in which `+name` captures a level.
    received: Option<Node>,
    connected: Option<Node>,
    disconnected: Option<Node>,
    /// A client, a fleet or a glob.
    by: Option<Node>,
    /// A condition on `msg`.
    #[serde(rename = "if")]
    guard: Option<Node>,
}

#[derive(Clone, Debug)]
pub(super) struct Sighting {
    pub(super) sight: Sight,
    pub(super) pattern: Pattern,
    by: Option<By>,
    guard: Option<Expression>,
}

#[derive(Clone, Debug)]
enum By {
    Fixed(At<ClientPattern>),
    Computed(Expression),
}

/// A fixed `by:`.
pub(super) fn who(node: &Node, scope: &Scope) -> Result<At<ClientPattern>> {
    Ok(At { place: node.place.clone(), value: ClientPattern::new(&scope.constant(node)?.to_string()) })
}

impl Sight {
    fn payload_type(self, pattern: &Pattern, context: &LoadContext) -> Type {
        match self {
            Self::Sent | Self::Received => context.payload_type(pattern.shape()),
            Self::Connected => Type::Record([("resumed".into(), Type::Bool)].into()),
            Self::Disconnected => Type::Record([("reason".into(), Type::Text)].into()),
        }
    }
}

impl Sighting {
    /// Returns also the scope that its `if:` has: `outer`, then `msg`, `topic`, the captures and `packet`.
    pub(super) fn load(text: &At<SightingText>, outer: &Scope, context: &LoadContext) -> Result<(Self, Scope)> {
        let (sight, mut topic) = match (&text.sent, &text.received, &text.connected, &text.disconnected) {
            (Some(topic), None, None, None) => (Sight::Sent, topic.clone()),
            (None, Some(topic), None, None) => (Sight::Received, topic.clone()),
            (None, None, Some(name), None) => (Sight::Connected, name.clone()),
            (None, None, None, Some(name)) => (Sight::Disconnected, name.clone()),
            _ => {
                return Err(text
                    .place
                    .error("an event has one of `sent:`, `received:`, `connected:` and `disconnected:`"));
            }
        };
        let mut pattern = Pattern::read(&topic, outer, outer.locals())?;
        let mut by = text.by.clone();
        if matches!(sight, Sight::Connected | Sight::Disconnected) && !pattern.has_wildcards() && !pattern.is_computed()
        {
            // A plain name may be a fleet's or a glob, which is what `by:` understands.
            let anyone = Node::scalar(&topic.place, Value::text("#"));
            by = Some(std::mem::replace(&mut topic, anyone));
            pattern = Pattern::read(&topic, outer, 0)?;
        }
        let mut scope = outer.clone().with_clock();
        scope.add_local("msg", sight.payload_type(&pattern, context));
        scope.add_local("topic", Type::Text);
        pattern.declare_captures(&mut scope)?;
        scope.add_packet("packet");
        let by = by.as_ref().map(|node| match Expression::embedded(node, &scope, &Type::Any)? {
            name if name.is_constant() => who(node, &scope).map(By::Fixed),
            name => Ok(By::Computed(name)),
        });
        let guard = text.guard.as_ref().map(|guard| Expression::condition(guard, &scope));
        Ok((Self { sight, pattern, by: by.transpose()?, guard: guard.transpose()? }, scope))
    }

    pub(super) fn sent(pattern: Pattern) -> Self {
        Self { sight: Sight::Sent, pattern, by: None, guard: None }
    }

    /// The scope in which other events refer to this one: `trigger`, its captures and `trigger_packet`.
    pub(super) fn as_trigger(&self, context: &LoadContext) -> Result<Scope> {
        let mut scope = context.scope.clone();
        scope.add_local("trigger", self.sight.payload_type(&self.pattern, context));
        self.pattern.declare_captures(&mut scope)?;
        scope.add_packet("trigger_packet");
        Ok(scope)
    }

    /// Makes the desk's locals those of `as_trigger`.
    pub(super) fn set_trigger(&self, seen: Seen, desk: &mut Desk) {
        Self::set_trigger_with(
            seen,
            &self.pattern.shape().captures(&seen.message.body.topic).unwrap_or_default(),
            desk,
        );
    }

    pub(super) fn set_trigger_with(seen: Seen, captures: &[&str], desk: &mut Desk) {
        desk.locals.clear();
        desk.locals.push(seen.message.body.payload.value().clone());
        desk.locals.extend(captures.iter().map(|text| Value::text(*text)));
        desk.locals.push(seen.message.body.packet());
    }

    pub(super) fn trigger_locals(&self) -> usize {
        2 + self.pattern.shape().names().count()
    }

    fn expressions(&self) -> impl Iterator<Item = &Expression> {
        self.guard.iter().chain(if let Some(By::Computed(name)) = &self.by { Some(name) } else { None })
    }

    pub(super) fn guard(&self) -> Option<&Expression> {
        self.guard.as_ref()
    }

    pub(super) fn is_of_messages(&self) -> bool {
        matches!(self.sight, Sight::Sent | Sight::Received)
    }

    pub(super) fn named_client(&self) -> Option<&At<ClientPattern>> {
        if let Some(By::Fixed(who)) = &self.by { Some(who) } else { None }
    }

    pub(super) fn needs_client(&self) -> bool {
        self.by.is_some() || !self.is_of_messages()
    }

    pub(super) fn reads_clock(&self) -> bool {
        self.expressions().any(Expression::reads_clock)
    }

    pub(super) fn reads_first_locals(&self, count: usize) -> bool {
        self.expressions().any(|expression| expression.reads_first_locals(count))
    }

    /// Whether `admits` has anything to work out.
    pub(super) fn is_conditional(&self) -> bool {
        self.expressions().next().is_some()
    }

    /// Whether it is the right kind of event, at the right client. A guest counts only as a sender, unless named.
    pub(super) fn is_at(&self, seen: Seen) -> bool {
        seen.sight == self.sight
            && match &self.by {
                Some(By::Fixed(who)) => seen.client.is_some_and(|client| who.is(client)),
                Some(By::Computed(_)) => true,
                None => seen.sight == Sight::Sent || seen.client.is_none_or(|client| client.role != Role::Guest),
            }
    }

    /// The captures, if all but the conditions match.
    pub(super) fn captures<'a>(&self, seen: Seen<'a>) -> Option<Captures<'a>> {
        self.is_at(seen).then(|| self.pattern.shape().captures(&seen.message.body.topic))?
    }

    /// Pushes this event's locals after those on the desk.
    pub(super) fn push_locals(seen: Seen, captures: &[&str], desk: &mut Desk) {
        let body = &seen.message.body;
        desk.locals.push(body.payload.value().clone());
        desk.locals.push(Value::Text(body.topic.clone()));
        desk.locals.extend(captures.iter().map(|text| Value::text(*text)));
        desk.locals.push(seen.message.body.packet());
    }

    /// Works out the conditions, with the outer locals on the desk. `None`, and a doubt, if they cannot be.
    pub(super) fn admits(&self, seen: Seen, captures: &[&str], desk: &mut Desk) -> Option<bool> {
        if !self.is_conditional() {
            return Some(true);
        }
        let outer = desk.locals.len();
        Self::push_locals(seen, captures, desk);
        let admitted = self.conditions_hold(seen, desk);
        desk.locals.truncate(outer);
        admitted.map_err(|stuck| desk.doubt(seen, &stuck)).ok()
    }

    fn conditions_hold(&self, seen: Seen, desk: &Desk) -> Result<bool, EvalError> {
        let env = &mut desk.env(seen.at);
        if let Some(By::Computed(name)) = &self.by {
            let who = ClientPattern::new(&name.eval(env)?.to_string());
            if !seen.client.is_some_and(|client| who.is(client)) {
                return Ok(false);
            }
        }
        self.guard.as_ref().map_or(Ok(true), |guard| guard.holds(env))
    }

    /// For an event with no trigger: its captures, and what `admits` says.
    pub(super) fn spot<'a>(&self, seen: Seen<'a>, desk: &mut Desk) -> Option<(Captures<'a>, Option<bool>)> {
        let captures = self.captures(seen)?;
        desk.locals.clear();
        let admitted = self.admits(seen, &captures, desk);
        Some((captures, admitted))
    }

    /// Such as "received on room/0/fan by fan where `msg.run`", with the trigger's locals on the desk.
    pub(super) fn describe(&self, desk: &Desk) -> String {
        let topic = self.pattern.render(&mut desk.env(crate::lang::Time::ZERO));
        self.describe_on(&topic.unwrap_or_else(|_| self.pattern.expression().text().into()))
    }

    pub(super) fn describe_on(&self, topic: &str) -> String {
        let by = match &self.by {
            Some(By::Fixed(who)) => format!(" by {}", who.value),
            Some(By::Computed(name)) => format!(" by {}", name.text()),
            None => String::new(),
        };
        let guard = self.guard.as_ref().map(|guard| format!(" where `{}`", guard.text().trim())).unwrap_or_default();
        match (self.sight, &self.by) {
            (Sight::Sent, _) => format!("sent on {topic}{by}{guard}"),
            (Sight::Received, _) => format!("received on {topic}{by}{guard}"),
            (Sight::Connected, Some(By::Fixed(who))) => format!("connected as {}{guard}", who.value),
            (Sight::Connected, _) => format!("connected as {topic}{guard}"),
            (Sight::Disconnected, Some(By::Fixed(who))) => format!("disconnected as {}{guard}", who.value),
            (Sight::Disconnected, _) => format!("disconnected as {topic}{guard}"),
        }
    }

    /// Such as "sent on room/+room/temp", as it was written.
    pub(super) fn describe_any(&self) -> String {
        self.describe_on(&self.pattern.shape().to_string())
    }
}

/// Captured values as one key. Only the last can hold a `/`.
pub(super) fn key_of(captures: &[&str]) -> SmolStr {
    match captures {
        [only] => SmolStr::new(only),
        _ => captures.join("/").into(),
    }
}
