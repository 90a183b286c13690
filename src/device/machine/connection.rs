//! How a simulated device holds its connection to the broker.

use serde::Deserialize;

use super::{LoadContext, LoginTemplate, LoginText, Owner, Send, SendText, Variable};
use crate::lang::{At, Domain, Duration, Node, Result, Scope, Template, Type};
use crate::mqtt::Buffer;

const LARGEST_BUFFER: i64 = 1_000_000;

#[derive(Default, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Connection")]
pub(super) struct ConnectionText {
    keep_alive: Option<Node>,
    persistent: Option<Node>,
    will: Option<SendText>,
    reconnect_after: Option<Node>,
    reconnect_at_most: Option<Node>,
    client_id: Option<Node>,
    connect_after: Option<Node>,
    buffer: Option<Node>,
    when_full: Option<Node>,
    through: Option<Node>,
    /// This and the rest are for your own broker.
    username: Option<Node>,
    password: Option<Node>,
    password_env: Option<Node>,
    certificate: Option<Node>,
    key: Option<Node>,
    version: Option<Node>,
}

/// A device's `connection:` settings.
#[derive(Clone, Debug)]
pub(crate) struct ConnectionSettings {
    /// Zero turns it off.
    pub(crate) keep_alive: Duration,
    /// Whether the broker keeps its session while it is away.
    pub(crate) persistent: bool,
    pub(crate) will: Option<Send>,
    /// The first wait before it tries again, and the longest that doubling makes it. With none, it never tries.
    pub(crate) back_off: Option<(Duration, Duration)>,
    pub(crate) client_id: Option<At<Template>>,
    /// The name of the device whose connection it shares.
    pub(crate) through: Option<At<Template>>,
    /// The sleep that it starts in.
    pub(crate) at_first: Option<Power<Template>>,
    /// Whether it only answers HTTP or is only physical, and so sleeps for ever.
    pub(crate) is_unused: bool,
    pub(crate) buffer: Option<Buffer>,
    pub(crate) login: LoginTemplate,
}

/// What a device does to its own connection.
#[derive(Clone, Debug)]
pub(crate) enum Power<Length> {
    /// With no length, until it is woken.
    Sleep(Option<Length>),
    Wake,
}

/// Text that is worked out at load for each device of a fleet.
pub(super) fn per_device(node: &Option<Node>, name: &str, context: &LoadContext) -> Result<Option<At<Template>>> {
    let mut scope = context.scope.clone();
    scope.add_position();
    let read = |node: &Node| {
        Ok(At { place: node.place.clone(), value: Template::within(node, &scope, name, &Domain::Of(Type::Text))? })
    };
    node.as_ref().map(read).transpose()
}

impl ConnectionText {
    /// A device that has a `client_id:` reads it as a variable of that name.
    pub(super) fn declare_id(&self, scope: &mut Scope, context: &LoadContext) -> Result<Option<Variable>> {
        let Some(At { place, value: start }) = per_device(&self.client_id, "client_id", context)? else {
            return Ok(None);
        };
        scope.add_variable(&At { place, value: "client_id".into() }, Type::Text)?;
        Ok(Some(Variable { name: "client_id".into(), start, domain: Domain::Of(Type::Text), nullable: false }))
    }

    fn buffer(&self, scope: &Scope) -> Result<Option<Buffer>> {
        let drops_oldest = match &self.when_full {
            Some(node) if self.buffer.is_none() => return Err(node.place.error("`when_full:` goes with `buffer:`")),
            Some(node) => match scope.constant(node)?.as_text() {
                Some(word @ ("drop_oldest" | "drop_newest")) => word == "drop_oldest",
                _ => return Err(node.expected("`drop_oldest` or `drop_newest`")),
            },
            None => true,
        };
        let room =
            scope.given(&self.buffer)?.map(|node| scope.whole(node, "buffer", 0..=LARGEST_BUFFER)).transpose()?;
        Ok(room.map(|room| Buffer { room: room as usize, drops_oldest }))
    }

    fn login(&self) -> LoginText {
        LoginText {
            username: self.username.clone(),
            password: self.password.clone(),
            password_env: self.password_env.clone(),
            certificate: self.certificate.clone(),
            key: self.key.clone(),
            version: self.version.clone(),
        }
    }

    fn check_bridged(&self) -> Result<()> {
        let own = [&self.keep_alive, &self.persistent, &self.reconnect_after, &self.reconnect_at_most];
        let mut own = own
            .into_iter()
            .chain([&self.connect_after, &self.buffer, &self.username, &self.certificate, &self.version])
            .flatten();
        match (&self.through, own.next().or(self.will.as_ref().map(|will| &will.topic))) {
            (Some(_), Some(node)) => Err(node.place.error(NO_CONNECTION).help("set this on its bridge")),
            _ => Ok(()),
        }
    }
}

pub(super) const NO_CONNECTION: &str = "a device with `through:` has no connection of its own";

impl ConnectionSettings {
    pub(super) fn load(text: &ConnectionText, scope: &Scope, context: &LoadContext) -> Result<Self> {
        let first = match &text.reconnect_after {
            Some(node) if scope.constant(node)?.as_text() == Some("never") => None,
            Some(node) => Some(scope.period(node)?),
            None => Some(Duration::from_secs(1)),
        };
        let longest = scope.optional_duration(&text.reconnect_at_most)?.unwrap_or(Duration::from_secs(60));
        text.check_bridged()?;
        let at_first = match &text.connect_after {
            Some(node) if node.text().is_ok_and(|word| word == "never") => Some(Power::Sleep(None)),
            Some(node) => Some(Power::Sleep(Some(Template::length(node, &Owner::Device.running(scope))?))),
            None => None,
        };
        let will = |will| context.send(will, &Owner::Device.running(scope), Owner::Device);
        Ok(Self {
            at_first,
            is_unused: false,
            client_id: per_device(&text.client_id, "client_id", context)?,
            through: per_device(&text.through, "through", context)?,
            buffer: text.buffer(scope)?,
            login: LoginTemplate::load(&text.login(), context)?,
            keep_alive: scope.optional_duration(&text.keep_alive)?.unwrap_or(Duration::from_secs(60)),
            persistent: scope.flag(&text.persistent)?,
            will: text.will.as_ref().map(will).transpose()?,
            back_off: first.map(|first| (first, longest.max(first))),
        })
    }
}
