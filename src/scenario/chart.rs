//! What a scenario asks to have charted.

use serde::Deserialize;
use smol_str::SmolStr;

use crate::lang::{Expression, Many, Named, Node, Result, Scope};
use crate::mqtt::ClientId;

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Chart")]
pub(super) struct ChartText {
    value: Node,
    #[serde(default)]
    beside: Many<Node>,
    #[serde(default)]
    lines: Named<Node>,
    #[serde(default)]
    marks: Named<Node>,
}

/// The value that the dashboard and the HTML report plot first.
#[derive(Clone, Debug)]
pub(crate) struct Chart {
    pub(crate) value: Readout,
    /// Other numbers on the same scale.
    pub(crate) beside: Vec<Readout>,
    /// Level lines, such as a threshold.
    pub(crate) lines: Vec<(SmolStr, f64)>,
    /// Each marks the instants at which a shown value changes, or for a flag the stretches where it is true.
    pub(crate) marks: Vec<(SmolStr, Readout)>,
}

/// One thing that one device shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Readout {
    pub(crate) device: ClientId,
    pub(crate) at: usize,
}

impl Chart {
    pub(super) fn load(text: &ChartText, scope: &Scope) -> Result<Self> {
        let readout = |node: &Node| match Expression::bare(node, scope)?.as_shown() {
            Some((device, at)) => Ok(Readout { device: ClientId(device), at }),
            None => Err(node.expected("one thing that a device shows, such as `fan[0].speed`")),
        };
        let level = |node: &Node| scope.constant(node)?.as_number().ok_or_else(|| node.expected("a number"));
        Ok(Self {
            value: readout(&text.value)?,
            beside: text.beside.0.iter().map(readout).collect::<Result<_>>()?,
            lines: text.lines.load_each(level)?,
            marks: text.marks.load_each(readout)?,
        })
    }
}
