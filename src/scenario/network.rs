//! What a scenario says its network may do.

use super::Scenario;
use crate::diagnostic::Result;
use crate::expr::Scope;
use crate::yaml::Node;

#[derive(Clone, Default)]
pub(crate) struct Network {}

impl Network {
    pub(super) fn load(_node: &Node, _scope: &Scope, _scenario: &Scenario) -> Result<Self> {
        Ok(Self {})
    }
}
