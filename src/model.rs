//! What `mqrig model` runs: automata, test generation, conformance and the solver.

pub(crate) mod automaton;
mod binding;
pub(crate) mod conform;
pub(crate) mod generate;
mod load;
mod search;
pub(crate) mod symbolic;

pub(crate) use load::Model;
