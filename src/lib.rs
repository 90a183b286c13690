//! A test rig for MQTT systems. `docs/architecture.md` explains the modules and their layers.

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
mod generate;
mod glucose;
mod judge;
mod live;
mod model;
mod mutate;
mod outcome;
mod output;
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
