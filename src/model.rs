//! What `mqrig model` runs: automata, test generation, conformance and the solver.

mod automaton;
mod binding;
pub(crate) mod conform;
pub(crate) mod generate;
mod load;
mod search;
pub(crate) mod symbolic;

pub(crate) use automaton::{
    Arrow, Automaton, AutomatonProperties, Coverage, CoverageCase, Edge, EdgeLabel, Form, Mealy, MealyCell, Partition,
    PropertyAnswer, SILENCE, Source, Symbol, UnfoldingCut,
};
pub(crate) use load::Model;
