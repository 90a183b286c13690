//! What must be true of a device: always, before one of its rules, or after it.

use serde::Deserialize;
use smol_str::SmolStr;

use crate::lang::{Content, Duration, Expression, Node, Result, Scope, one_line};

/// A condition that a device must meet.
#[derive(Clone, Debug)]
pub(crate) struct Contract {
    pub(crate) name: SmolStr,
    pub(crate) clause: Clause,
    pub(crate) condition: Expression,
    /// How long it may be false while things settle.
    pub(crate) settling: Duration,
}

/// When a contract is judged: always, or before or after the rule with this number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Clause {
    Invariant,
    Requires(usize),
    Ensures(usize),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ContractText {
    expect: Node,
    within: Option<Node>,
}

impl Contract {
    /// One contract, a list of them, or names with one for each. One with no name goes by its text.
    pub(super) fn load_all(node: &Option<Node>, clause: Clause, scope: &Scope) -> Result<Vec<Self>> {
        let Some(node) = node else { return Ok(Vec::new()) };
        let scope = scope.for_contract(matches!(clause, Clause::Ensures(_)));
        let load = |name: Option<&SmolStr>, node: &Node| {
            let text = match node.content {
                Content::Map(_) => node.read()?,
                _ => ContractText { expect: node.clone(), within: None },
            };
            if let (Some(within), Clause::Requires(_)) = (&text.within, clause) {
                return Err(within.place.error("`requires:` is judged as the rule fires, so it has no `within:`"));
            }
            let condition = Expression::condition(&text.expect, &scope)?;
            let spelling = || one_line(condition.text()).into();
            let settling = scope.optional_duration(&text.within)?.unwrap_or_default();
            Ok(Self { name: name.cloned().unwrap_or_else(spelling), clause, condition, settling })
        };
        match &node.content {
            Content::List(items) => items.iter().map(|item| load(None, item)).collect(),
            Content::Map(named) if node.get("expect").is_none() && node.get("within").is_none() => {
                named.iter().map(|(name, node)| load(Some(name), node)).collect()
            }
            _ => Ok(vec![load(None, node)?]),
        }
    }
}
