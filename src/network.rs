//! The network between each client and the broker, and its faults.

mod fault;
mod link;

pub(crate) use fault::{Fault, FaultType, Faults, Outage};
pub(crate) use link::{Link, LinkOutput, LinkTimer, Passage, READ_AHEAD};
