//! A test rig for MQTT systems.

mod capture;
mod cli;
mod diagnostic;
mod glucose;
mod output;
mod report;
mod series;
mod table;
mod text;
mod time;
mod value;

pub use cli::main;
