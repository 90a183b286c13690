//! The parts of a run that are real: brokers, sockets and programs.

mod codec;
mod embedded;
mod errand;
#[cfg(any(test, feature = "fuzz"))]
pub(crate) mod fuzz;
mod gateway;
mod outside;
mod pace;
mod process;
mod remote;
mod service;
mod tls;
mod upstream;

pub(crate) use embedded::Embedded;
pub(crate) use gateway::{Gateway, Listener};
pub(crate) use outside::{Outside, Waiting};
pub(crate) use pace::{Pace, Speed};
pub(crate) use remote::Remote;
pub(crate) use service::Services;
pub(crate) use upstream::{Address, Trust, Upstream};
