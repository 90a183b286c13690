#![doc = include_str!("../docs/how-to/library.md")]
#![warn(missing_docs)]

mod campaign;
mod cli;
mod dashboard;
mod data;
mod device;
mod engine;
#[cfg(any(test, feature = "fuzz"))]
#[path = "../tests/fuzz/targets.rs"]
mod fuzz;
mod judge;
mod lang;
mod library;
mod live;
mod model;
mod mqtt;
mod network;
mod report;
mod scenario;

pub use cli::main;
pub use device::plugin::{Context, Device};
pub use library::{Error, Report, Rig};
