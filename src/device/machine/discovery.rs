//! How devices find each other: a retained announcement on `discovery/KIND/NAME`, which a will withdraws.

use serde::Deserialize;
use smol_str::SmolStr;

use super::{ConnectionSettings, LoadContext, MachineText, Owner, Send, SendText, Variable};
use crate::lang::{At, Content, Domain, Expression, Node, Pattern, Result, Scope, Template, Type, Value, is_name};

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Peers")]
pub(super) struct PeersText {
    kind: Option<Node>,
    topic: Option<Node>,
    #[serde(rename = "if")]
    filter: Option<Node>,
}

/// The peers of one kind that a device holds, in the order they were bound.
#[derive(Clone, Debug)]
pub(crate) struct Peers {
    /// The list that holds them.
    pub(crate) variable: usize,
    /// Its first capture is a peer's name.
    pub(crate) topics: Pattern,
    /// Reads `peer`.
    pub(crate) filter: Option<Expression>,
}

fn topic(kind: &Node, last: &str, scope: &Scope) -> Result<Node> {
    match scope.constant(kind)? {
        Value::Text(word) if is_name(&word.replace('-', "_")) => {
            Ok(Node::scalar(&kind.place, Value::text(format!("discovery/{word}/{last}"))))
        }
        _ => Err(kind.expected("a kind of device, in letters, digits, `-` and `_`")),
    }
}

impl Peers {
    /// Adds its list to `variables` and to `scope`.
    pub(super) fn load(
        name: &At<SmolStr>,
        text: &PeersText,
        variables: &mut Vec<Variable>,
        scope: &mut Scope,
    ) -> Result<Self> {
        let node = match (&text.kind, &text.topic) {
            (Some(kind), None) => topic(kind, "+name", scope)?,
            (None, Some(topic)) => topic.clone(),
            _ => return Err(name.place.error("peers are found by `kind:` or by `topic:`").help("give one of the two")),
        };
        let topics = Pattern::read(&node, scope, 0)?;
        if topics.shape().names().count() != 1 {
            let wanted = "a topic that captures the peer's name and nothing else, as in `lamps/+name/info`";
            return Err(node.expected(wanted));
        }
        let mut inner = scope.clone();
        inner.add_local("peer", Type::Any);
        let filter = text.filter.as_ref().map(|filter| Expression::condition(filter, &inner)).transpose()?;
        let (ty, empty) =
            (Type::list(Type::Any), Node { place: name.place.clone(), content: Content::List([].into()) });
        scope.add_variable(name, ty.clone())?;
        let start = Template::read(&empty, scope)?;
        variables.push(Variable { name: name.value.clone(), start, domain: Domain::Of(ty), nullable: false });
        Ok(Self { variable: variables.len() - 1, topics, filter })
    }
}

/// The announcement of a device of the fleet called `name`. Its withdrawal becomes the will.
pub(super) fn announcement(
    text: &MachineText,
    name: &str,
    connection: &mut ConnectionSettings,
    scope: &Scope,
    context: &LoadContext,
) -> Result<Option<Send>> {
    let Some(node) = &text.announce else { return Ok(None) };
    if !matches!(node.content, Content::Map(_)) {
        return Err(node.expected("the fields that it announces, such as `{location: hall}`, or `{}`"));
    }
    if connection.will.is_some() || connection.through.is_some() {
        let message =
            "an announcement is withdrawn by a will, so this device can have no other `will:`, and no `through:`";
        let help = "send a retained message yourself, and let peers name its `topic:`";
        return Err(node.place.error(message).help(help));
    }
    let own = if scope.given(&text.count)?.is_some() { format!("{name}-${{i}}") } else { name.into() };
    let topic = topic(node.get("kind").unwrap_or(&Node::scalar(&node.place, Value::text(name))), &own, scope)?;
    let send =
        Send { qos: 1, retain: true, ..context.send(&SendText::plain(topic, node.clone()), scope, Owner::Device)? };
    connection.will = Some(Send { payload: None, ..send.clone() });
    Ok(Some(send))
}
