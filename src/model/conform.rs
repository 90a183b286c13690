//! Whether an implementation conforms to a specification: decided between two models, or tested on a system.

mod bisimulation;
mod lts;
mod relation;
mod simulated;
#[cfg(test)]
mod tests;
mod tracker;
mod tree;
mod walk;

pub(crate) use relation::{Comparison, Counterexample, Relation};
pub(crate) use simulated::Simulated;
pub(crate) use tree::Tree;
pub(crate) use walk::{Bounds, System, SystemOutput, Walk, WalkStep};

/// How the absence of any output is written.
pub(crate) const QUIESCENCE: &str = "quiescence";
