//! The parts of a run that are real: here, and only here, the rig talks to a broker.

mod embedded;

pub(crate) use embedded::Embedded;
