#![doc = include_str!("../docs/library.md")]
#![warn(missing_docs)]

mod automaton;
mod campaign;
mod capture;
mod cli;
mod conform;
mod dashboard;
mod device;
mod diagnostic;
mod engine;
mod expr;
mod fault;
mod files;
#[cfg(any(test, feature = "fuzz"))]
mod fuzz;
mod generate;
mod glucose;
mod judge;
mod library;
mod live;
mod model;
mod mutate;
mod outcome;
mod output;
mod plugin;
mod random;
mod readings;
mod recording;
mod report;
mod scenario;
mod series;
mod symbolic;
mod table;
mod text;
mod time;
mod topic;
mod trace;
mod value;
mod yaml;

pub use cli::main;
pub use library::{Error, Report, Rig};
pub use plugin::{Context, Device};
