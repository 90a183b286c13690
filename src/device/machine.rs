//! The one notation for devices and specifications: states, variables, and rules that react.

mod attachment;
mod connection;
mod context;
mod contract;
mod discovery;
mod envelope;
mod flow;
mod load;
mod login;
mod payloads;
mod replay;
mod respond;
mod rule;
mod send;
mod text;

use std::sync::Arc;

use smol_str::SmolStr;

use crate::lang::{At, Domain, Expression, Pattern, Place, Template, Value};
use envelope::Envelope;
use respond::Respond;

pub(crate) use attachment::Attachment;
pub(crate) use connection::{ConnectionSettings, Power};
pub(crate) use context::{LoadContext, Owner};
pub(crate) use contract::{Clause, Contract};
pub(crate) use discovery::Peers;
pub(crate) use flow::Flow;
pub(crate) use login::{Login, LoginTemplate, LoginText, Password};
pub(crate) use payloads::FormatText;
pub(crate) use replay::{Replay, ReplayRow};
pub(crate) use respond::HttpResponse;
pub(crate) use send::{ConstantParts, Send};
pub(crate) use text::{MachineText, SendText};

/// A device or a specification, checked and ready to run.
#[derive(Clone, Debug)]
pub(crate) struct Machine {
    /// It starts in the first. A machine may have none.
    pub(crate) states: Arc<[SmolStr]>,
    pub(crate) variables: Vec<Variable>,
    pub(crate) flow: Option<Flow>,
    pub(crate) attachments: Vec<Attachment>,
    pub(crate) shows: Vec<(SmolStr, Expression)>,
    /// The names that `start_timer` and `timeout` share.
    pub(crate) timers: Vec<SmolStr>,
    pub(crate) rules: Vec<Rule>,
    pub(crate) connection: ConnectionSettings,
    /// Where it says that it answers HTTP, if it does.
    pub(crate) http: Option<Place>,
    pub(crate) peers: Vec<Peers>,
    /// Sent on connecting, and whenever it changes.
    pub(crate) announcement: Option<Send>,
    pub(crate) contracts: Vec<Contract>,
}

/// One of a machine's variables, with its start and the values that it may hold.
#[derive(Clone, Debug)]
pub(crate) struct Variable {
    pub(crate) name: SmolStr,
    pub(crate) start: Template,
    pub(crate) domain: Domain,
    /// One that starts as null may be null again.
    pub(crate) nullable: bool,
}

/// A trigger, and what happens when it fires.
#[derive(Clone, Debug)]
pub(crate) struct Rule {
    pub(crate) trigger: At<Trigger>,
    pub(crate) body: Branch,
}

/// What makes a rule fire. Each brings its locals, in this order.
#[derive(Clone, Debug)]
pub(crate) enum Trigger {
    /// `msg`, `topic`, the captures and `packet`.
    Received {
        pattern: Pattern,
        qos: u8,
        declared: Option<Domain>,
    },
    /// `msg`, `topic`, the captures and `request`.
    Requested(Pattern),
    /// `tick`.
    Every {
        period: Template,
        first: Option<Template>,
        jitter: Option<Template>,
    },
    /// Counted from entering one of the rule's states, or from the start if it names none.
    After {
        delay: Template,
        jitter: Option<Template>,
    },
    Timeout(usize),
    /// The condition comes true, or is true as the device starts or comes into the rule's states.
    When(Expression),
    /// The device's own connection comes up, or goes down.
    Connection(bool),
    /// `peer`, which has just joined or left the list of peers with this number.
    Peer {
        list: usize,
        joins: bool,
    },
    /// `input`.
    Action(SmolStr),
    /// `tick`, then `row`, or for a capture `msg`, `topic` and the captures.
    Replay {
        replay: Replay,
        first: Option<Template>,
    },
}

/// Effects, and the conditions under which they happen.
#[derive(Clone, Debug)]
pub(crate) struct Branch {
    pub(crate) place: Place,
    pub(crate) states: Option<Vec<usize>>,
    pub(crate) guard: Option<Expression>,
    pub(crate) effects: Vec<Effect>,
}

/// One thing that a rule does.
#[derive(Clone, Debug)]
pub(crate) enum Effect {
    /// `from_outside` if the value depends on a message or a log's row.
    Set {
        variable: usize,
        value: Template,
        from_outside: bool,
    },
    Send(Send),
    Respond(Box<Respond>),
    /// On the device at the end of the attachment with this number.
    Act {
        attachment: usize,
        action: At<SmolStr>,
        input: Option<Template>,
    },
    Goto(usize),
    StartTimer(usize, Template),
    StopTimer(usize),
    Power(Power<Template>),
    /// Each branch that applies, in turn.
    Do(Vec<Branch>),
    /// The first branch that applies.
    Choose(Vec<Branch>),
    /// Any one of the branches that apply.
    Either(Vec<Branch>),
    /// The one branch, for each item of the list. The item's position and the item follow the first `locals` locals.
    Each {
        list: Expression,
        locals: usize,
        branches: Vec<Branch>,
    },
}

impl Variable {
    #[inline(always)]
    pub(crate) fn admit(&self, value: &Value) -> Result<(), String> {
        if self.nullable && matches!(value, Value::Null) { Ok(()) } else { self.domain.check(&self.name, value) }
    }
}

impl Effect {
    pub(crate) fn branches(&self) -> &[Branch] {
        match self {
            Self::Do(branches) | Self::Choose(branches) | Self::Either(branches) | Self::Each { branches, .. } => {
                branches
            }
            _ => &[],
        }
    }
}

impl Branch {
    /// Its guard and all that its effects compute, however deeply nested.
    pub(crate) fn expressions(&self) -> Vec<&Expression> {
        let mut all: Vec<&Expression> = self.guard.iter().collect();
        for effect in &self.effects {
            match effect {
                Effect::Set { value, .. } | Effect::StartTimer(_, value) | Effect::Power(Power::Sleep(Some(value))) => {
                    all.extend(value.expressions())
                }
                Effect::Send(send) => {
                    all.push(send.topic.expression());
                    all.extend(send.payload.iter().flat_map(Template::expressions));
                    all.extend(send.envelope.iter().flat_map(Envelope::expressions));
                }
                Effect::Act { input, .. } => all.extend(input.iter().flat_map(Template::expressions)),
                Effect::Respond(respond) => all.extend(respond.expressions()),
                Effect::Each { list, branches, .. } => {
                    all.extend([list].into_iter().chain(branches.iter().flat_map(Branch::expressions)))
                }
                _ => all.extend(effect.branches().iter().flat_map(Branch::expressions)),
            }
        }
        all
    }
}

impl Machine {
    /// Every effect of every rule, however deeply nested.
    pub(crate) fn effects(&self) -> Vec<&Effect> {
        let mut effects: Vec<&Effect> = self.rules.iter().flat_map(|rule| &rule.body.effects).collect();
        let mut next = 0;
        while let Some(effect) = effects.get(next) {
            effects.extend(effect.branches().iter().flat_map(|branch| &branch.effects));
            next += 1;
        }
        effects
    }

    pub(crate) fn rates(&self) -> &[(usize, Expression)] {
        self.flow.as_ref().map_or(&[], |flow| &flow.rates)
    }

    /// Whether the value of one of its expressions changes with its own flow.
    pub(crate) fn flows(&self, expression: &Expression) -> bool {
        self.rates().iter().any(|(variable, _)| expression.reads_variable(*variable))
    }

    pub(crate) fn is_physical(&self) -> bool {
        self.flow.is_some() || !self.attachments.is_empty()
    }

    /// Whether it speaks neither MQTT nor HTTP, so that no fault can touch it.
    pub(crate) fn is_only_physical(&self) -> bool {
        self.connection.is_unused && self.http.is_none()
    }

    /// Each `when:`, with its rule's number.
    pub(crate) fn conditions(&self) -> impl Iterator<Item = (usize, &Expression)> {
        self.rules.iter().enumerate().filter_map(|(number, rule)| match &rule.trigger.value {
            Trigger::When(condition) => Some((number, condition)),
            _ => None,
        })
    }

    pub(crate) fn replays(&self) -> impl Iterator<Item = (&Replay, &At<Trigger>)> {
        self.rules.iter().filter_map(|rule| match &rule.trigger.value {
            Trigger::Replay { replay, .. } => Some((replay, &rule.trigger)),
            _ => None,
        })
    }

    pub(crate) fn actions(&self) -> impl Iterator<Item = &SmolStr> {
        let triggers = self.rules.iter().map(|rule| &rule.trigger.value);
        triggers.filter_map(|trigger| if let Trigger::Action(name) = trigger { Some(name) } else { None })
    }
}
