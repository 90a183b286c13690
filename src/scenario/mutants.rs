//! What a scenario says of its own mutation study.

use serde::Deserialize;

use super::sources::Sources;
use super::{Scenario, load};
use crate::lang::{Many, Node, Result, Scope};
use crate::network::Fault;

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Mutants")]
pub(super) struct MutantsText {
    #[serde(default)]
    network: Many<Node>,
    path_length: Option<Node>,
}

/// A scenario's `mutants:` section, once loaded.
#[derive(Clone, Default)]
pub(crate) struct Mutants {
    /// In place of those derived for each link.
    pub(crate) network: Vec<Fault>,
    /// How many of a model's transitions it covers.
    pub(crate) path_length: Option<u64>,
}

impl Mutants {
    pub(super) fn load(sources: &Sources, scope: &Scope, scenario: &Scenario) -> Result<Self> {
        let mut mutants = Self::default();
        for text in sources.iter().filter_map(|source| source.mutants.as_ref()) {
            for node in &text.network.0 {
                mutants.network.extend(load::known_fault(node, scope, scenario)?);
            }
            if let Some(node) = &text.path_length {
                mutants.path_length = Some(scope.whole(node, "path_length", 0..=i64::MAX)? as u64);
            }
        }
        Ok(mutants)
    }
}
