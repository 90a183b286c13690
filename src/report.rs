//! Results, written for people and for other programs.

pub(crate) mod glucose;
pub(crate) mod json;
pub(crate) mod model;
pub(crate) mod plain;
