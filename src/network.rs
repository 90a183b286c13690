//! The network between each client and the broker, and its faults.

mod fault;

pub(crate) use fault::{Fault, FaultType, Faults, Outage, Ticket};
