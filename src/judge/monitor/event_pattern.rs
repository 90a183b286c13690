//! An event that a judge looks for, such as `sent:` on a topic, narrowed by `by:` and `if:`.

use serde::Deserialize;
use smol_str::SmolStr;
use strum::VariantNames;

use super::{Interest, MonitorContext, Observation, ObservationKind};
use crate::device::LoadContext;
use crate::lang::{
    At, Env, EvalError, EvalResult, Expression, MessageLocals, Node, Pattern, Result, Scope, Time, Type, Value,
};
use crate::mqtt::{ClientPattern, Reason, Role};

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Event")]
pub(in crate::judge) struct EventPatternText {
    /// A topic, in which `+name` captures a level.
    sent: Option<Node>,
    /// A topic, in which `+name` captures a level.
    received: Option<Node>,
    /// A topic. The receiver has acknowledged a message at QoS 1 or 2.
    acknowledged: Option<Node>,
    /// A topic. The sender has sent a message again that was never acknowledged.
    resent: Option<Node>,
    /// An HTTP request, such as `POST /alerts`. A service makes it.
    requested: Option<Node>,
    /// An HTTP request. A device answers it with a status from 200 to 299.
    served: Option<Node>,
    /// An HTTP request. The service gets an answer, whose status is `request.status`.
    answered: Option<Node>,
    /// A topic that a client was not allowed to publish on, subscribe to or receive.
    denied: Option<Node>,
    /// A client. It tries to connect.
    connecting: Option<Node>,
    /// A client. A CONNACK has said no to it.
    rejected: Option<Node>,
    connected: Option<Node>,
    disconnected: Option<Node>,
    /// A client, with the filter in `msg.filter`.
    subscribed: Option<Node>,
    /// A client that has broken a rule of MQTT.
    violation: Option<Node>,
    /// A service, with a line of its output in `msg`.
    logged: Option<Node>,
    /// A client, a fleet or a glob.
    by: Option<Node>,
    /// A condition on `msg`.
    #[serde(rename = "if")]
    guard: Option<Node>,
}

/// Picks out the observations that a monitor is about.
#[derive(Clone, Debug)]
pub(super) struct EventPattern {
    pub(super) kind: ObservationKind,
    pub(super) topic: Pattern,
    by: Option<By>,
    pub(super) guard: Option<Expression>,
    /// The paths from `msg` that the monitor reads of it, unless they are declared and so were checked at load.
    pub(super) fields: Option<Vec<Vec<SmolStr>>>,
}

#[derive(Clone, Debug)]
enum By {
    Fixed(At<ClientPattern>),
    Computed(Expression),
}

/// What an event's conditions make of an observation on its topic.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fit {
    Fits,
    OtherClient,
    GuardIsFalse,
}

/// A fixed `by:`.
pub(super) fn fixed_by(node: &Node, scope: &Scope) -> Result<At<ClientPattern>> {
    Ok(At { place: node.place.clone(), value: ClientPattern::new(&scope.constant(node)?.to_string()) })
}

impl ObservationKind {
    fn payload_type(self, pattern: &Pattern, context: &LoadContext) -> Type {
        let record = |name: &str, ty| Type::Record([(name.into(), ty)].into());
        match self {
            Self::Sent | Self::Received | Self::Acknowledged | Self::Resent => context.payload_type(pattern.shape()),
            Self::Requested | Self::Served | Self::Answered => Type::Any,
            Self::Denied => record("action", Type::Choice(["publish", "subscribe", "receive"].map(Into::into).into())),
            Self::Connecting => Type::Record([].into()),
            Self::Rejected => record("reason", Type::Text),
            Self::Connected => record("resumed", Type::Bool),
            Self::Subscribed => record("filter", Type::Text),
            Self::Violation | Self::Logged => Type::Text,
            Self::Disconnected => {
                let mut reasons: Vec<SmolStr> = Reason::VARIANTS.iter().copied().map(SmolStr::new).collect();
                reasons.dedup();
                record("reason", Type::Choice(reasons.into()))
            }
        }
    }
}

impl EventPattern {
    /// Whether it asks for more than a kind and a topic.
    pub(super) fn is_choosy(&self) -> bool {
        self.by.is_some() || self.guard.is_some()
    }

    /// Returns also the scope that its `if:` has: `outer`, then `msg`, `topic`, the captures and `packet`.
    pub(super) fn load(text: &At<EventPatternText>, outer: &Scope, context: &LoadContext) -> Result<(Self, Scope)> {
        let topics = [
            (ObservationKind::Sent, &text.sent),
            (ObservationKind::Received, &text.received),
            (ObservationKind::Acknowledged, &text.acknowledged),
            (ObservationKind::Resent, &text.resent),
            (ObservationKind::Requested, &text.requested),
            (ObservationKind::Served, &text.served),
            (ObservationKind::Answered, &text.answered),
            (ObservationKind::Denied, &text.denied),
            (ObservationKind::Connecting, &text.connecting),
            (ObservationKind::Rejected, &text.rejected),
            (ObservationKind::Connected, &text.connected),
            (ObservationKind::Disconnected, &text.disconnected),
            (ObservationKind::Subscribed, &text.subscribed),
            (ObservationKind::Violation, &text.violation),
            (ObservationKind::Logged, &text.logged),
        ];
        let mut given = topics.into_iter().filter_map(|(kind, topic)| Some((kind, topic.clone()?)));
        let (Some((kind, mut topic)), None) = (given.next(), given.next()) else {
            let kinds = topics.map(|(kind, _)| format!("`{}:`", kind.word())).join(", ");
            return Err(text.place.error(format!("an event has one of {kinds}")));
        };
        let read = if kind.is_of_requests() { Pattern::of_requests } else { Pattern::read };
        let mut pattern = read(&topic, outer, outer.locals())?;
        let mut by = text.by.clone();
        if !kind.has_topic() && !pattern.has_wildcards() && !pattern.is_computed() {
            // A plain name may be a fleet's or a glob, which is what `by:` understands.
            let anyone = Node::scalar(&topic.place, Value::text("#"));
            by = Some(std::mem::replace(&mut topic, anyone));
            pattern = Pattern::read(&topic, outer, 0)?;
        }
        let mut scope = outer.clone().with_clock();
        let payload_type = kind.payload_type(&pattern, context);
        let is_declared = payload_type != Type::Any;
        scope.add_local("msg", payload_type);
        scope.add_local("topic", Type::Text);
        pattern.declare_captures(&mut scope)?;
        if kind.is_of_requests() {
            scope.add_request("request");
        } else {
            scope.add_packet("packet");
        }
        let by = by.as_ref().map(|node| match Expression::embedded(node, &scope, &Type::Any)? {
            name if name.is_constant() => fixed_by(node, &scope).map(By::Fixed),
            name => Ok(By::Computed(name)),
        });
        let guard = text.guard.as_ref().map(|guard| Expression::condition(guard, &scope)).transpose()?;
        let fields = (!is_declared).then(|| guard.iter().flat_map(|guard| guard.fields_of(outer.locals())).collect());
        Ok((Self { kind, topic: pattern, by: by.transpose()?, guard, fields }, scope))
    }

    pub(super) fn sent(topic: Pattern) -> Self {
        Self { kind: ObservationKind::Sent, topic, by: None, guard: None, fields: None }
    }

    /// The scope in which other events refer to this one: `trigger`, its captures and `trigger_packet`.
    pub(super) fn as_trigger(&self, context: &LoadContext) -> Result<Scope> {
        let mut scope = context.scope.clone();
        scope.add_local("trigger", self.kind.payload_type(&self.topic, context));
        self.topic.declare_captures(&mut scope)?;
        if self.kind.is_of_requests() {
            scope.add_request("trigger_request");
        } else {
            scope.add_packet("trigger_packet");
        }
        Ok(scope)
    }

    /// The event's own, for an observation on its topic.
    #[inline]
    pub(super) fn locals<'a>(&'a self, seen: Observation<'a>) -> MessageLocals<'a> {
        seen.message.body.locals(Some(self.topic.shape()))
    }

    /// Those of `as_trigger`. Where they only keep the places of locals that are not read, any observation will do.
    #[inline]
    pub(super) fn trigger_locals<'a>(&'a self, seen: Observation<'a>) -> MessageLocals<'a> {
        self.locals(seen).without_topic()
    }

    pub(super) fn trigger_local_count(&self) -> usize {
        2 + self.topic.shape().name_count()
    }

    fn expressions(&self) -> impl Iterator<Item = &Expression> {
        self.guard.iter().chain(if let Some(By::Computed(name)) = &self.by { Some(name) } else { None })
    }

    pub(super) fn is_of_messages(&self) -> bool {
        self.kind.has_topic()
    }

    pub(super) fn named_client(&self) -> Option<&At<ClientPattern>> {
        if let Some(By::Fixed(clients)) = &self.by { Some(clients) } else { None }
    }

    pub(super) fn needs_client(&self) -> bool {
        self.by.is_some() || !matches!(self.kind, ObservationKind::Sent | ObservationKind::Received)
    }

    pub(super) fn reads_clock(&self) -> bool {
        self.expressions().any(Expression::reads_clock)
    }

    pub(super) fn reads_first_locals(&self, count: usize) -> bool {
        self.expressions().any(|expression| expression.reads_first_locals(count))
    }

    /// Whether `fit` has anything to work out.
    pub(super) fn is_conditional(&self) -> bool {
        self.guard.is_some() || matches!(self.by, Some(By::Computed(_)))
    }

    /// Whether it is the right kind of event, at the right client.
    pub(super) fn is_at(&self, seen: Observation) -> bool {
        seen.kind == self.kind && self.may_be_by(seen)
    }

    /// A guest counts only as a sender, unless it is named.
    #[inline]
    pub(super) fn may_be_by(&self, seen: Observation) -> bool {
        match &self.by {
            Some(By::Fixed(clients)) => seen.client.is_some_and(|client| clients.is(client)),
            Some(By::Computed(_)) => true,
            None => seen.kind == ObservationKind::Sent || seen.client.is_none_or(|client| client.role != Role::Guest),
        }
    }

    pub(super) fn interest(&self) -> Interest<'_> {
        let clients = self.named_client().map(|clients| &clients.value);
        Interest { kind: self.kind, clients, topics: Some(self.topic.shape().clone()) }
    }

    /// With the event's own locals in `env`.
    #[inline]
    pub(super) fn evaluate(&self, seen: Observation, env: &mut Env) -> EvalResult<Fit> {
        if let Some(By::Computed(name)) = &self.by
            && !is_by(name, seen, env)?
        {
            return Ok(Fit::OtherClient);
        }
        match &self.guard {
            Some(guard) if !guard.holds(env)? => Ok(Fit::GuardIsFalse),
            _ => Ok(Fit::Fits),
        }
    }

    /// Evaluates the conditions of an event that refers to a trigger.
    #[inline]
    pub(super) fn fit_after(
        &self,
        trigger: MessageLocals,
        seen: Observation,
        context: &MonitorContext,
    ) -> EvalResult<Fit> {
        self.evaluate(seen, &mut context.env(seen.at, &[trigger, self.locals(seen)]))
    }

    /// Whether `error` comes of what the message holds, and not of its trigger.
    pub(super) fn blames_message(&self, error: &EvalError, trigger: MessageLocals, context: &MonitorContext) -> bool {
        let messages = [trigger];
        let env = context.env(Time::ZERO, &messages);
        self.expressions().any(|expression| expression.blames_later_locals(error, trigger.count(), &env))
    }

    /// Whether an observation of its kind and on its topic is this event, which has no trigger. That is `None` if it
    /// cannot be worked out, which makes the monitor inconclusive.
    #[inline]
    pub(super) fn spot(&self, seen: Observation, context: &mut MonitorContext) -> Option<bool> {
        if !self.may_be_by(seen) {
            return Some(false);
        }
        if !self.is_conditional() {
            return Some(true);
        }
        match self.evaluate(seen, &mut context.env(seen.at, &[self.locals(seen)])) {
            Ok(fit) => Some(fit == Fit::Fits),
            Err(error) => {
                context.cannot_judge(seen, &error);
                None
            }
        }
    }

    /// Such as "received on room/0/fan by fan where `msg.run`".
    pub(super) fn describe(&self, trigger: MessageLocals, context: &MonitorContext) -> String {
        let topic = self.topic.render(&mut context.env(Time::ZERO, &[trigger]));
        self.describe_on(&topic.unwrap_or_else(|_| self.topic.expression().text().into()))
    }

    pub(super) fn describe_on(&self, topic: &str) -> String {
        let by = match &self.by {
            Some(By::Fixed(clients)) => format!(" by {}", clients.value),
            Some(By::Computed(name)) => format!(" by {}", name.text()),
            None => String::new(),
        };
        let guard = self.guard.as_ref().map(|guard| format!(" where `{}`", guard.text().trim())).unwrap_or_default();
        let who = self.named_client().map_or(topic.into(), |clients| clients.value.to_string());
        match self.kind {
            kind if kind.is_of_requests() => {
                format!("{} on {}{by}{guard}", kind.word(), topic.strip_prefix('+').unwrap_or(topic))
            }
            kind if kind.has_topic() => format!("{} on {topic}{by}{guard}", kind.word()),
            ObservationKind::Logged => format!("logged by {who}{guard}"),
            ObservationKind::Violation => format!("against MQTT's rules by {who}{guard}"),
            kind => format!("{} as {who}{guard}", kind.word()),
        }
    }

    /// Such as "sent on room/+room/temp", as it was written.
    pub(super) fn describe_any(&self) -> String {
        self.describe_on(&self.topic.shape().to_string())
    }
}

#[inline(never)]
fn is_by(name: &Expression, seen: Observation, env: &mut Env) -> EvalResult<bool> {
    let clients = ClientPattern::new(&name.eval(env)?.to_string());
    Ok(seen.client.is_some_and(|client| clients.is(client)))
}

/// Captured values as one key. Only the last can hold a `/`.
pub(super) fn key_of(captures: &[&str]) -> SmolStr {
    match captures {
        [only] => SmolStr::new(only),
        _ => captures.join("/").into(),
    }
}
