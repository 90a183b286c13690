//! A fault's `if`.

use std::fmt;
use std::sync::Arc;

use crate::lang::{Env, Expression, HasPacket, Locals, Mistake, Scope, Type, Value};
use crate::mqtt::Publication;

/// A condition on `msg`, `topic`, and `packet` or `request`.
#[derive(Clone, Debug)]
pub(super) struct Condition(Arc<Expression>);

impl Condition {
    pub(super) fn parse(text: &str) -> Result<Self, Mistake> {
        let mut scope = Scope::default();
        scope.add_local("msg", Type::Any);
        scope.add_local("topic", Type::Text);
        scope.add_packet("packet");
        scope.add_request("request");
        Expression::condition_in_line(text, &scope).map(Arc::new).map(Self)
    }

    /// It does not hold of a message that lacks what it reads.
    pub(super) fn holds(&self, message: &Publication) -> bool {
        let locals: Vec<Value> = message.locals(None).values().chain([message.packet()]).collect();
        self.0.holds(&mut Env { locals: Locals::of(&locals), ..Env::default() }).unwrap_or(false)
    }
}

impl PartialEq for Condition {
    fn eq(&self, other: &Self) -> bool {
        self.0.text() == other.0.text()
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.0.text())
    }
}
