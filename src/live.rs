//! All that touches the outside: the gateway, services, rumqttd, the user's broker, and the loop that paces a run.

mod clock;
mod codec;
mod embedded;
#[cfg(any(test, feature = "fuzz"))]
#[path = "../tests/fuzz/gateway.rs"]
pub(crate) mod fuzz;
mod gateway;
mod listener;
mod outside;
mod pace;
mod pacer;
pub(crate) mod playback;
mod process;
mod recorder;
mod remote;
mod request;
mod service;
mod tls;
mod upstream;

pub(crate) use embedded::Embedded;
pub(crate) use gateway::Gateway;
pub(crate) use listener::Listener;
pub(crate) use pace::{Pace, Speed};
pub(crate) use pacer::{ClockPlan, Pacer};
pub(crate) use recorder::{Recorder, Tap};
pub(crate) use remote::{LeftRetained, Remote};
pub(crate) use request::run_command;
pub(crate) use upstream::{Address, Trust, Upstream};
