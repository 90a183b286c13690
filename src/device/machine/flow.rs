//! A device's `flow:`: the rates at which its variables change between events.

use serde::Deserialize;

use super::Variable;
use crate::lang::{Domain, Duration, Expression, Named, Node, Result, Scope, Type, suggest};

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Flow")]
pub(super) struct FlowText {
    /// The unit of time of the rates, such as `1m`.
    per: Node,
    /// For each variable that flows, how much it changes in that time.
    rates: Named<Node>,
    /// The error that one step may add, as a share of each value. The default is 1e-8.
    tolerance: Option<Node>,
}

/// Differential equations for some of a device's variables.
#[derive(Clone, Debug)]
pub(crate) struct Flow {
    pub(crate) per: Duration,
    pub(crate) tolerance: f64,
    /// Each variable's number, and its rate.
    pub(crate) rates: Vec<(usize, Expression)>,
}

impl Flow {
    pub(super) fn load(text: &FlowText, variables: &[Variable], scope: &Scope) -> Result<Self> {
        let (per, scope, mut rates) = (scope.period(&text.per)?, scope.clone().with_clock(), Vec::new());
        for (name, node) in &text.rates.0 {
            let Some(variable) = variables.iter().position(|variable| variable.name == name.value) else {
                let error = name.place.error(format!("there is no variable `{}`", name.value));
                let meant = suggest(name, variables.iter().map(|variable| &variable.name));
                return Err(error.help("declare it under `vars:`").maybe_help(meant));
            };
            let Variable { domain, nullable, .. } = &variables[variable];
            if *nullable || !matches!(domain, Domain::Real(..) | Domain::Of(Type::Number | Type::Any)) {
                let help = "start it at a number, and write any range with points, as in `0.0..100.0`";
                let error = name.place.error(format!("`{}` cannot flow, since it cannot hold a fraction", name.value));
                return Err(error.help(help));
            }
            let rate = Expression::bare(node, &scope)?;
            if !rate.ty().meets(&Type::Number) {
                return Err(node.place.error(format!("a rate is a number, but this is {}", rate.ty())));
            }
            rates.push((variable, rate));
        }
        if rates.is_empty() {
            return Err(text.per.place.error("nothing flows").help("give a variable a rate, under `rates:`"));
        }
        let mut tolerance = 1e-8;
        if let Some(node) = &text.tolerance {
            let given = scope.constant(node)?.as_number().filter(|given| (1e-12..=1e-3).contains(given));
            tolerance = given.ok_or_else(|| node.expected("a number from 1e-12 to 1e-3"))?;
        }
        Ok(Self { per, tolerance, rates })
    }
}
