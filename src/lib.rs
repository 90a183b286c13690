//! A test rig for MQTT systems.

mod cli;
mod diagnostic;
mod output;
mod text;
mod time;
mod value;

pub use cli::main;
