//! Results, written for people and for other programs.

pub(crate) mod glucose;
